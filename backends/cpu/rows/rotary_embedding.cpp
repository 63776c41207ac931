#include "base/float16.h"
#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "tenon/backend/fused_ops.h"

namespace tenon::cpu {
namespace {

constexpr int kPositions = ops::RotaryEmbedding::kPositions;

/// Of the data or the result, in either of their forms.
struct HeadStrides {
  HeadStrides(const Layout& layout, int64_t head_size)
      : batch(layout.strides[0]),
        head(layout.info.shape.Rank() == 3 ? head_size : layout.strides[1]),
        token(layout.strides[layout.info.shape.Rank() - 2]) {}

  int64_t Offset(int64_t in_batch, int64_t of_token) const {
    return in_batch * batch + of_token * token;
  }

  int64_t batch;
  int64_t head;
  int64_t token;
};

class RotaryEmbedding final : public Routine {
 public:
  explicit RotaryEmbedding(const Request& request)
      : Routine("rotary_f32", request),
        op_(request.layer.Op().As<ops::RotaryEmbedding>()),
        has_positions_(request.layer.Input(kPositions) != nullptr),
        table_rows_(request.inputs[1].info.shape[0]),
        sizes_(ResolveRotary(op_, request.inputs[0].info.shape,
                             request.inputs[has_positions_ ? kPositions : 1].info.shape)),
        from_(request.inputs[0], sizes_.head_size),
        to_(request.outputs[0], sizes_.head_size),
        token_cycles_(static_cast<double>(sizes_.heads * (sizes_.head_size + 32)) / 4),
        threads_(ThreadsFor(Pool(), token_cycles_ * static_cast<double>(TokenCount()))) {
    if (const DataType type = request.inputs[1].info.type; IsHalf(type)) {
      widen_ = Kernels().find_cast(type, DataType::Float32);
      thread_bytes_ = RoundUp<size_t>(2 * sizes_.pairs * sizeof(float), 64);
      Scratch().Reserve(thread_bytes_ * threads_);
    }
  }

  void Run(const Addresses& addresses) const override {
    const int64_t tasks = std::min<int64_t>(TokenCount(), SharesFor(Pool(), threads_));
    RunTasks(Pool(), threads_, tasks, [&](int64_t task, int thread) {
      auto* scratch = reinterpret_cast<float*>(addresses.scratch + thread * thread_bytes_);
      ForEachPiece(TokenCount() * task / tasks, TokenCount() * (task + 1) / tasks, token_cycles_,
                   [&](int64_t begin, int64_t end) {
                     for (int64_t index = begin; index < end; ++index) {
                       RotateToken(addresses, index / sizes_.tokens, index % sizes_.tokens,
                                   scratch);
                     }
                   });
    });
  }

 private:
  int64_t TokenCount() const { return sizes_.batch * sizes_.tokens; }

  /// A table of 16-bit floats stays narrow, and the row is widened into `scratch`.
  const float* RowOf(const std::byte* table, int64_t row, float* scratch) const {
    const int64_t pairs = sizes_.pairs;
    if (widen_ == nullptr) {
      return reinterpret_cast<const float*>(table) + row * pairs;
    }
    widen_({1, pairs, {table + row * pairs * sizeof(uint16_t), 0, false}, {}, scratch, 0});
    return scratch;
  }

  void RotateToken(const Addresses& addresses, int64_t batch, int64_t token, float* scratch) const {
    int64_t row = batch * sizes_.batch_step + token * sizes_.token_step;
    if (has_positions_) {
      row = reinterpret_cast<const int64_t*>(addresses.inputs[kPositions])[row];
      Require(row >= 0 && row < table_rows_, "the position {} is out of range for a table of {}",
              row, table_rows_);
    }
    const float* cosines = RowOf(addresses.inputs[1], row, scratch);
    const float* sines =
        RowOf(addresses.inputs[2], row, widen_ != nullptr ? scratch + sizes_.pairs : nullptr);
    const float* input =
        reinterpret_cast<const float*>(addresses.inputs[0]) + from_.Offset(batch, token);
    float* output = reinterpret_cast<float*>(addresses.outputs[0]) + to_.Offset(batch, token);
    Kernels().rotate(
        {cosines, sines, sizes_.pairs, op_.interleaved},
        {sizes_.heads, sizes_.head_size, {input, from_.head, false}, {}, output, to_.head});
  }

  ops::RotaryEmbedding op_;
  bool has_positions_;
  int64_t table_rows_;
  RotaryGeometry sizes_;
  HeadStrides from_;
  HeadStrides to_;
  double token_cycles_;
  int threads_;
  RowKernel widen_ = nullptr;
  size_t thread_bytes_ = 0;
};

Support SupportsRotary(const Layer& layer) {
  const TensorInfo& table = layer.Input(1)->Info();
  return IsFloat32(layer.Output()->Info()) && (IsFloat32(table) || IsHalf(table.type))
             ? Support::Yes()
             : Support::No("it rotates float32, by tables of 32 or 16 bits");
}

bool AcceptsHeads(int slot, const Layout& layout) {
  return slot <= 0 && layout.HasDenseChannels();
}

}  // namespace

const Implementation kRotaryEmbedding{.supports = SupportsRotary,
                                      .plan = Plan<RotaryEmbedding>,
                                      .accepts = AcceptsHeads,
                                      .updates_data = true};

}  // namespace tenon::cpu
