// A transposed convolution whose kernel is as large as its strides expands each pixel into a patch
// of its own. With few output channels, a product for each tap would leave lanes idle and read the
// image as often, so one product makes whole patches, which are then copied into place.
#include "cpu/products/expanding_convolution.h"

#include <cstring>

#include "base/memory_budget.h"
#include "base/strided_copy.h"
#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/gemm_pieces.h"
#include "cpu/products/lookahead_list.h"
#include "cpu/products/packed_weights.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {
namespace {

/// A block's patches stay in the first-level cache.
constexpr int64_t kPatchBlockBytes = 16 * 1024;
constexpr int64_t kMostPatchElements = 256;
/// A block is part of one row.
constexpr int64_t kLeastExpandedWidth = 8;

class ExpandingConvolution final : public Routine {
 public:
  ExpandingConvolution(const Request& request, const WindowAxis& y, const WindowAxis& x)
      : Routine("expanding_f32", request),
        gemm_(Kernels().float_gemm),
        y_(y),
        x_(x),
        strides_(request.inputs[0].AsImage()),
        lines_(request.inputs[0].info.shape[0] * y.input),
        depth_(request.inputs[1].Channels()),
        channels_(request.inputs[1].info.shape[0]),
        columns_(y.kernel * x.kernel * channels_),
        threads_(ThreadsFor(Pool(), static_cast<double>(lines_ * x.input) *
                                        static_cast<double>(depth_ * (columns_ + 8)) / 16)),
        pieces_(std::min(x.input,
                         std::max(DivideRoundingUp<int64_t>(x.input * columns_ * sizeof(float),
                                                            kPatchBlockBytes),
                                  DivideRoundingUp<int64_t>(SharesFor(Pool(), threads_), lines_)))),
        looks_ahead_(request.inputs[0].info.ByteSize() + request.outputs[0].info.ByteSize() >=
                     LookaheadList::kLeastOperandBytes),
        epilogue_(request, channels_),
        weights_(request, WeightFormat(), Scratch()) {
    const int64_t pixels = DivideRoundingUp(x.input, pieces_);
    ScratchLayout thread;
    thread.Reserve(gemm_.scratch_bytes(pixels, depth_));
    pointers_ = thread.Reserve(pixels * sizeof(void*));
    bias_ = thread.Reserve(columns_ * sizeof(float));
    patches_ = thread.Reserve(pixels * columns_ * sizeof(float));
    thread_parts_ = Scratch().ReserveForEach(threads_, thread.Bytes());
  }

  void Run(const Addresses& addresses) const override {
    const PackedWeights::View weights = weights_.Get(Pool(), addresses);
    RunTasks(Pool(), threads_, lines_ * pieces_, [&](int64_t task, int thread) {
      RunBlock(addresses, weights.data, task, thread_parts_.Of(addresses.scratch, thread));
    });
  }

 private:
  /// Some pixels of one row.
  struct Piece {
    int64_t pixels;
    /// In bytes.
    int64_t input_offset;
    int64_t first_result;
  };

  /// The columns are the channels of one tap after another.
  PackedWeights::Format WeightFormat() const {
    const int64_t taps = y_.kernel * x_.kernel;
    return {.name = "whole patches",
            .matrix = {nullptr, channels_, taps * depth_, taps * depth_, 1},
            .matrix_bytes = gemm_.packed_bytes(columns_, depth_),
            .pack = [=, this](const WeightMatrix& weights, std::byte* packed) {
              BudgetedVector<float> by_tap(columns_ * depth_);
              CopyStrided({taps, channels_, depth_}, sizeof(float), weights.data,
                          {depth_, taps * depth_, 1}, by_tap.data(),
                          {channels_ * depth_, depth_, 1});
              PackFloats(gemm_, {by_tap.data(), columns_, depth_, depth_, 1}, packed);
            }};
  }

  Piece PieceOf(int64_t task) const {
    const int64_t line = task / pieces_;
    const int64_t first = x_.input * (task % pieces_) / pieces_;
    return {x_.input * (task % pieces_ + 1) / pieces_ - first,
            (line / y_.input * strides_.image + line % y_.input * strides_.row +
             first * strides_.pixel) *
                static_cast<int64_t>(sizeof(float)),
            line * y_.kernel * x_.output + first * x_.kernel};
  }

  void RunBlock(const Addresses& addresses, const std::byte* weights, int64_t task,
                std::byte* scratch) const {
    const Piece piece = PieceOf(task);
    const Destination to = epilogue_.At(addresses, nullptr, piece.first_result, 0);
    const int64_t pixel_bytes = strides_.pixel * sizeof(float);
    const int64_t result_bytes = to.output_stride * sizeof(float);
    auto** pointers = reinterpret_cast<const void**>(scratch + pointers_);
    PointEvenly(addresses.inputs[0] + piece.input_offset, pixel_bytes, piece.pixels, pointers);
    for (int64_t column = 0; column < columns_ && to.bias != nullptr; column += channels_) {
      std::memcpy(scratch + bias_ + column * sizeof(float), to.bias, channels_ * sizeof(float));
    }
    LookaheadList ahead;
    for (int64_t row = 0; row < y_.kernel && looks_ahead_ && to.output_stride == channels_; ++row) {
      ahead.Add(to.output, row * x_.output * result_bytes,
                (row * x_.output + piece.pixels * x_.kernel) * result_bytes);
    }
    if (looks_ahead_ && strides_.pixel == depth_) {
      const Piece next = PieceOf(task + 1);
      ahead.Add(addresses.inputs[0], next.input_offset,
                next.input_offset + next.pixels * pixel_bytes);
    }
    std::byte* patches = scratch + patches_;
    const int64_t lanes = RoundUp<int64_t>(columns_, gemm_.panel_columns / 2);
    RunGemm(gemm_, {.pointers = pointers,
                    .rows = piece.pixels,
                    .segment_depth = depth_,
                    .weights = weights,
                    .end_column = columns_,
                    .destination = {.output = patches,
                                    .output_stride = columns_,
                                    .bias = to.bias != nullptr ? scratch + bias_ : nullptr},
                    .scratch = scratch,
                    .lookahead = ahead.SpreadOver(piece.pixels * depth_ * lanes)});
    if (to.floats->last.kind != Activation::Kind::None) {
      Kernels().activate(to.floats->last,
                         {1, piece.pixels * columns_, {patches, 0, false}, {}, patches, 0});
    }
    CopyStrided({y_.kernel, piece.pixels, x_.kernel, channels_}, sizeof(float), patches,
                {x_.kernel * channels_, columns_, channels_, 1}, to.output,
                {x_.output * to.output_stride, x_.kernel * to.output_stride, to.output_stride, 1});
  }

  const GemmKernel& gemm_;
  WindowAxis y_;
  WindowAxis x_;
  ImageStrides strides_;
  /// The rows of all the images.
  int64_t lines_;
  int64_t depth_;
  int64_t channels_;
  /// The elements of a patch.
  int64_t columns_;
  int threads_;
  /// Of a row.
  int64_t pieces_;
  bool looks_ahead_;
  Epilogue epilogue_;
  PackedWeights weights_;
  ThreadParts thread_parts_;
  /// Within a thread's scratch, which starts with the GEMM's.
  size_t pointers_ = 0;
  size_t bias_ = 0;
  size_t patches_ = 0;
};

}  // namespace

std::unique_ptr<Routine> PlanExpandingConvolution(const Request& request) {
  const auto* op = request.layer.Op().If<ops::TransposedConvolution>();
  const Shape& data = request.inputs[0].info.shape;
  const Shape& weights = request.inputs[1].info.shape;
  if (op == nullptr || op->groups != 1 || !IsFloat32(request.inputs[0].info) || data.Rank() > 4 ||
      data.ElementCount() == 0 || request.layer.Input(1)->GetConstant() == nullptr ||
      request.fusion.residual != nullptr || request.fusion.slopes != nullptr) {
    return nullptr;
  }
  const auto [z, y, x] = ToVolume(ResolveWindow(*op, data, weights));
  const auto expands = [](const WindowAxis& axis) {
    return axis.kernel == axis.stride && axis.dilation == 1 && axis.pad_before == 0 &&
           axis.output == axis.input * axis.stride;
  };
  const bool idles_lanes = weights[0] < request.resources.kernels.float_gemm.panel_columns / 2;
  return expands(y) && expands(x) && idles_lanes && x.input >= kLeastExpandedWidth &&
                 y.kernel * x.kernel * weights[0] <= kMostPatchElements
             ? std::make_unique<ExpandingConvolution>(request, y, x)
             : nullptr;
}

}  // namespace tenon::cpu
