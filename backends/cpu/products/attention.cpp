// Attention, a head at a time. The head's keys and values are packed from where they lie, and then
// a block of queries is scored, weighed and multiplied by the values while its scores are in the
// cache. The whole matrix of scores never exists, nor does any transposed tensor.
#include <cmath>
#include <numeric>

#include "cpu/parallel.h"
#include "cpu/products/gemm_pieces.h"
#include "cpu/routines.h"
#include "tenon/backend/fused_ops.h"

namespace tenon::cpu {
namespace {

Layout Transposed(const Layout& layout, const std::vector<int>& order) {
  Layout moved = layout;
  for (int axis = 0; axis < std::ssize(order); ++axis) {
    moved.info.shape[axis] = layout.info.shape[order[axis]];
    moved.strides[axis] = layout.strides[order[axis]];
  }
  return moved;
}

Layout Untransposed(const Layout& layout, const std::vector<int>& order) {
  std::vector<int> inverse(order.size());
  for (int axis = 0; axis < std::ssize(order); ++axis) {
    inverse[order[axis]] = axis;
  }
  return Transposed(layout, inverse);
}

/// An operand as one matrix for each head, with strides of zero where it broadcasts.
class Matrices {
 public:
  Matrices(const Layout& layout, const Shape& result)
      : heads_(std::span(result.begin(), result.Rank() - 2)),
        strides_(layout.BroadcastTo(result)),
        element_size_(layout.ElementSize()) {}

  int64_t RowStride() const { return strides_[heads_.Rank()]; }
  int64_t ColumnStride() const { return strides_[heads_.Rank() + 1]; }

  /// In bytes.
  int64_t Offset(int64_t head, int64_t row) const {
    int64_t offset = row * RowStride();
    for (int axis = heads_.Rank() - 1; axis >= 0; head /= heads_[axis--]) {
      offset += head % heads_[axis] * strides_[axis];
    }
    return offset * element_size_;
  }

  /// As the right side of a product. Of its strides one is 1, or else it has a single row.
  WeightMatrix AsWeights(const std::byte* data, int64_t head, int64_t rows, int64_t columns) const {
    const int64_t row_stride = rows > 1 ? RowStride() : 1;
    return {data + Offset(head, 0),           columns,    rows,
            columns > 1 ? ColumnStride() : 1, row_stride, nullptr};
  }

 private:
  Shape heads_;
  Strides strides_;
  int64_t element_size_;
};

class Attention final : public Routine {
 public:
  explicit Attention(const Request& request)
      : Attention(request, request.layer.Op().As<ops::Attention>()) {}

  void Run(const Addresses& addresses) const override {
    RunTasks(Pool(), threads_, heads_ * parts_, [&](int64_t index, int thread) {
      const Head head{addresses, index / parts_,
                      addresses.scratch + offset_ + thread * thread_bytes_};
      const int64_t part = index % parts_;
      if (keys_ > 0) {
        Pack(head);
      }
      for (int64_t block = blocks_ * part / parts_; block < blocks_ * (part + 1) / parts_;
           ++block) {
        const int64_t first = block * block_rows_;
        RunBlock(head, first, std::min(block_rows_, queries_ - first));
      }
    });
  }

 private:
  struct Head {
    const Addresses& addresses;
    int64_t index;
    std::byte* scratch;

    template <class Element>
    Element* At(size_t offset) const {
      return reinterpret_cast<Element*>(scratch + offset);
    }
  };

  Attention(const Request& request, const ops::Attention& op)
      : Routine("attention_f32", request),
        op_(op),
        gemm_(Kernels().float_gemm),
        result_(Untransposed(request.outputs[0], op.result_order)),
        shape_(result_.info.shape),
        query_(Transposed(request.inputs[0], op.query_order), shape_),
        key_(Transposed(request.inputs[1], op.key_order), shape_),
        value_(Transposed(request.inputs[2], op.value_order), shape_),
        output_(result_, shape_),
        queries_(shape_[shape_.Rank() - 2]),
        width_(shape_[shape_.Rank() - 1]),
        depth_(request.inputs[0].Channels()),
        keys_(request.inputs[2].info.shape[op.value_order[shape_.Rank() - 2]]),
        own_keys_(std::min(keys_, request.inputs[1].info.shape[op.key_order.back()])),
        score_stride_(RoundUp<int64_t>(keys_, gemm_.panel_columns / 2)),
        heads_(shape_.ElementCount() / queries_ / width_) {
    if (request.layer.Input(ops::Attention::kBias) != nullptr) {
      bias_.emplace(request.inputs[ops::Attention::kBias], shape_);
    }
    if (request.layer.Input(ops::Attention::kCondition) != nullptr) {
      condition_.emplace(request.inputs[ops::Attention::kCondition], shape_);
    }
    ChooseBlocks();
    ScratchLayout thread;
    thread.Reserve(gemm_.scratch_bytes(block_rows_, std::max(depth_, keys_)));
    pointers_ = thread.Reserve(block_rows_ * sizeof(void*));
    shares_ = thread.Reserve(block_rows_ * sizeof(float));
    scaled_queries_ = thread.Reserve(CheckedMultiply<size_t>(depth_, block_rows_ * sizeof(float)));
    scores_ = thread.Reserve(CheckedMultiply<size_t>(score_stride_, block_rows_ * sizeof(float)));
    packed_keys_ = thread.Reserve(gemm_.packed_bytes(keys_, depth_));
    packed_values_ = thread.Reserve(gemm_.packed_bytes(width_, keys_));
    thread_bytes_ = thread.Bytes();
    offset_ = Scratch().Reserve(CheckedMultiply(thread_bytes_, threads_));
  }

  /// Threads take whole heads if they can, as each packs what it needs.
  void ChooseBlocks() {
    constexpr int64_t kScoreBytes = 128 * 1024;
    constexpr int64_t kLeastTiles = 4;
    constexpr int64_t kMostTiles = 16;
    const int64_t tile = gemm_.tile_rows;
    const int64_t most =
        std::clamp(kScoreBytes / (4 * tile * std::max<int64_t>(keys_, 1)), kLeastTiles, kMostTiles);
    const int64_t tiles = DivideRoundingUp(queries_, tile);
    block_rows_ = std::min(queries_, DivideRoundingUp(tiles, DivideRoundingUp(tiles, most)) * tile);
    blocks_ = DivideRoundingUp(queries_, block_rows_);
    threads_ = ThreadsFor(Pool(), static_cast<double>(heads_ * (queries_ + kLeastTiles * tile)) *
                                      static_cast<double>(keys_ * (depth_ + width_)) / 16);
    const int64_t shares = SharesFor(Pool(), threads_);
    parts_ = heads_ >= 4 * threads_ ? 1 : std::min(blocks_, shares / std::gcd(heads_, shares));
  }

  void Pack(const Head& head) const {
    const std::span<const std::byte* const> inputs = head.addresses.inputs;
    if (depth_ > 0) {
      PackFloats(gemm_, key_.AsWeights(inputs[1], head.index, depth_, own_keys_),
                 head.scratch + packed_keys_);
    }
    PackFloats(gemm_, value_.AsWeights(inputs[2], head.index, keys_, width_),
               head.scratch + packed_values_);
  }

  /// `rows.a` times `rows.columns` of packed weights.
  void Multiply(const Head& head, const Rows& rows, int64_t depth, size_t weights) const {
    static constexpr FloatEpilogue kPlain{};
    auto* output = static_cast<float*>(rows.output);
    auto* pointers = head.At<const void*>(pointers_);
    for (int64_t row = 0; row < rows.rows; ++row) {
      if (depth == 0) {
        std::fill_n(output + row * rows.output_stride, rows.columns, 0.0F);
      } else {
        pointers[row] = static_cast<const float*>(rows.a.data) + row * rows.a.row_stride;
      }
    }
    GemmBlock block{pointers, rows.rows,    1,  depth,       head.scratch + weights,
                    0,        rows.columns, {}, head.scratch};
    block.destination.output = output;
    block.destination.output_stride = rows.output_stride;
    block.destination.floats = &kPlain;
    if (depth > 0) {
      RunGemm(gemm_, block);
    }
  }

  static RowOperand RowsOf(const Matrices& matrices, const Head& head, int slot, int64_t first) {
    return {head.addresses.inputs[slot] + matrices.Offset(head.index, first), matrices.RowStride(),
            matrices.ColumnStride() == 0};
  }

  RowOperand Queries(const Head& head, int64_t first, int64_t count) const {
    const RowOperand given = RowsOf(query_, head, 0, first);
    if (!op_.ScalesQueries()) {
      return given;
    }
    auto* scaled = head.At<float>(scaled_queries_);
    Kernels().combine_floats(ops::BinaryFunction::Multiply, {},
                             {count, depth_, given, {&op_.scale, 0, true}, scaled, depth_});
    return {scaled, depth_, false};
  }

  /// Leaves the weights in place of the scores, each row still to be multiplied by its share.
  void Weigh(const Head& head, int64_t first, int64_t count) const {
    auto* scores = head.At<float>(scores_);
    const float scale = op_.ScalesQueries() ? 1 : op_.scale;
    ScoreRows rows{scores, count, keys_, score_stride_, scale, {}, head.At<float>(shares_)};
    if (bias_) {
      rows.bias = RowsOf(*bias_, head, ops::Attention::kBias, first);
    }
    // The rare forms take passes of their own.
    const RowOperand own{scores, score_stride_, false};
    if (scale != 1 && (condition_ || rows.bias.repeats)) {
      Kernels().combine_floats(ops::BinaryFunction::Multiply, {},
                               {count, keys_, own, {&scale, 0, true}, scores, score_stride_});
      rows.scale = 1;
    }
    if (condition_) {
      const RowOperand fill{&op_.fill, 0, true};
      Kernels().find_selection(sizeof(float))(
          {count, keys_, RowsOf(*condition_, head, ops::Attention::kCondition, first),
           op_.fills_where ? fill : own, scores, score_stride_, op_.fills_where ? own : fill});
    }
    if (rows.bias.repeats) {
      Kernels().combine_floats(
          ops::BinaryFunction::Add, {},
          {count, keys_, own, std::exchange(rows.bias, {}), scores, score_stride_});
    }
    Kernels().weigh_scores(rows);
    for (int64_t row = 0; op_.zeroes_nan && row < count; ++row) {
      if (std::isnan(rows.shares[row])) {
        std::fill_n(scores + row * score_stride_, keys_, 0.0F);
        rows.shares[row] = 1;
      }
    }
  }

  void RunBlock(const Head& head, int64_t first, int64_t count) const {
    auto* scores = head.At<float>(scores_);
    std::byte* output = head.addresses.outputs[0] + output_.Offset(head.index, first);
    const int64_t stride = output_.RowStride();
    if (keys_ > 0) {
      const RowOperand queries = depth_ > 0 ? Queries(head, first, count) : RowOperand{};
      const int64_t columns = RoundUp<int64_t>(own_keys_, gemm_.panel_columns / 2);
      Multiply(head, {count, columns, queries, {}, scores, score_stride_}, depth_, packed_keys_);
      for (int64_t row = 0; own_keys_ < keys_ && row < count; ++row) {
        std::fill_n(scores + row * score_stride_ + 1, keys_ - 1, scores[row * score_stride_]);
      }
      Weigh(head, first, count);
    }
    Multiply(head, {count, width_, {scores, score_stride_, false}, {}, output, stride}, keys_,
             packed_values_);
    if (keys_ > 0) {
      Kernels().combine_floats(ops::BinaryFunction::Multiply, {},
                               {count,
                                width_,
                                {output, stride, false},
                                {head.At<float>(shares_), 1, true},
                                output,
                                stride});
    }
  }

  const ops::Attention& op_;
  const GemmKernel& gemm_;
  /// Before its transposition.
  Layout result_;
  const Shape& shape_;
  Matrices query_;
  Matrices key_;
  Matrices value_;
  Matrices output_;
  std::optional<Matrices> bias_;
  std::optional<Matrices> condition_;
  int64_t queries_;
  int64_t width_;
  int64_t depth_;
  int64_t keys_;
  /// Fewer if a mask broadcasts the scores of a single key.
  int64_t own_keys_;
  /// Whole vectors, so that no load or store of scores spans two lines.
  int64_t score_stride_;
  int64_t heads_;

  int threads_ = 1;
  int64_t block_rows_ = 1;
  int64_t blocks_ = 1;
  /// Tasks for each head.
  int64_t parts_ = 1;
  size_t offset_ = 0;
  size_t thread_bytes_ = 0;
  /// Within a thread's scratch, which starts with the GEMM's.
  size_t pointers_ = 0;
  size_t shares_ = 0;
  size_t scaled_queries_ = 0;
  size_t scores_ = 0;
  size_t packed_keys_ = 0;
  size_t packed_values_ = 0;
};

bool AcceptsRows(int slot, const Layout& layout) {
  return slot >= 0 && layout.Channels() > 1 && layout.HasDenseChannels();
}

}  // namespace

const Implementation kAttention{SupportsAny, Plan<Attention>, AcceptsRows};

}  // namespace tenon::cpu
