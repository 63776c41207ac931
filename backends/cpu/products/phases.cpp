#include "cpu/products/phases.h"

#include <cmath>
#include <cstring>

#include "cpu/encodings.h"
#include "cpu/products/gemm_pieces.h"
#include "cpu/products/product_kernels.h"

namespace tenon::cpu {
namespace {

/// A matrix's phases are followed by a byte that tells whether they are packed.
constexpr size_t kVerdictBytes = 64;

WindowGeometry GeometryOf(const Request& request) {
  const Operator& op = request.layer.Op();
  const Shape& data = request.inputs[0].info.shape;
  const Shape& weights = request.inputs[1].info.shape;
  if (const auto* forward = op.If<ops::Convolution>()) {
    return ResolveWindow(*forward, data, weights);
  }
  WindowGeometry geometry = ResolveWindow(op.As<ops::TransposedConvolution>(), data, weights);
  // A single pixel, as at the start of a generator, is never stepped over. With the kernel's size
  // as its stride, each phase has just the tap that reaches it.
  const Shape& declared = request.layer.Input(0)->Info().shape;
  const WindowGeometry given = geometry;
  double phases = 1;
  for (int axis = 0; axis < geometry.rank && declared.HasRank(); ++axis) {
    WindowAxis& own = geometry.axes[axis];
    if (declared[axis + 1] == 1 && own.dilation == 1) {
      own.stride = std::max(own.stride, own.kernel);
    }
    phases *= static_cast<double>(own.stride);
  }
  return phases <= kMostPhases ? geometry : given;
}

int64_t GroupsOf(const Operator& op) {
  return op.Is<ops::Convolution>() ? op.As<ops::Convolution>().groups
                                   : op.As<ops::TransposedConvolution>().groups;
}

bool IsChannelwise(const Request& request) {
  const int64_t groups = GroupsOf(request.layer.Op());
  return groups > 1 && request.inputs[1].Channels() == 1 &&
         request.inputs[1].info.shape[0] == groups;
}

const GemmKernel& KernelFor(const Request& request) {
  const KernelTable& kernels = request.resources.kernels;
  const bool is_float = IsFloat32(request.inputs[0].info);
  if (IsChannelwise(request)) {
    return is_float ? kernels.float_channelwise : kernels.integer_channelwise;
  }
  return GemmFor(request, request.inputs[1].info.shape[0] / GroupsOf(request.layer.Op()),
                 request.inputs[1].Channels());
}

}  // namespace

Phases::Phases(const Request& request)
    : is_channelwise(IsChannelwise(request)),
      products(is_channelwise ? 1 : GroupsOf(request.layer.Op())),
      columns(request.inputs[1].info.shape[0] / products),
      inputs(request.inputs[1].Channels()),
      element_size(request.inputs[0].ElementSize()),
      kernel(KernelFor(request)),
      axes(ToVolume(GeometryOf(request))),
      kernels_(request.resources.kernels) {
  const bool is_transposed = request.layer.Op().Is<ops::TransposedConvolution>();
  needs_finite_weights_ = is_transposed && IsFloat32(request.inputs[1].info);
  std::ranges::transform(axes, by_axis.begin(), is_transposed ? TransposedPhases : ForwardPhases);
  for (const AxisPhase& z : by_axis[0]) {
    for (const AxisPhase& y : by_axis[1]) {
      for (const AxisPhase& x : by_axis[2]) {
        const int64_t segments = all.emplace_back(Join(z, y, x, packed_bytes)).Segments();
        packed_bytes = CheckedAdd(
            packed_bytes,
            RoundUp<size_t>(kernel.packed_bytes(columns, segments * SegmentDepth()), 64));
        most_segments = std::max(most_segments, segments);
      }
    }
  }
}

Phase Phases::Join(const AxisPhase& z, const AxisPhase& y, const AxisPhase& x,
                   size_t offset) const {
  const int64_t taps = std::ssize(z.taps) * std::ssize(y.taps) * std::ssize(x.taps);
  return {&z, &y, &x, inputs > 0 ? taps : 0, offset};
}

/// A phase's taps are gathered before they are packed. Weights that are packed in each run have
/// room for that at their end, so that packing them allocates nothing.
PackedWeights::Format Phases::WeightFormat(const Request& request) const {
  const bool is_transposed = request.layer.Op().Is<ops::TransposedConvolution>();
  const bool is_constant = request.layer.Input(1)->GetConstant() != nullptr;
  std::string name = is_channelwise ? "channelwise phases" : "phases";
  for (const WindowAxis& axis : axes) {
    name += is_transposed ? Format(" {}/{}", axis.dilation, axis.stride) : "";
  }
  return {.name = name,
          .count = products,
          .matrix = {nullptr, columns, Depth(), Depth(), 1},
          .has_own_channels = true,
          .matrix_bytes = packed_bytes + kVerdictBytes + (is_constant ? 0 : GatheredBytes()),
          .pack = [=, this](const WeightMatrix& weights, std::byte* packed) {
            BudgetedVector<std::byte> gathered(is_constant ? GatheredBytes() : 0);
            PackAll(weights, is_constant ? gathered.data() : packed + packed_bytes + kVerdictBytes,
                    packed);
          }};
}

void Phases::PackAll(const WeightMatrix& weights, std::byte* gathered, std::byte* packed) const {
  FloatRange range{};
  if (needs_finite_weights_) {
    kernels_.find_ranges({1, columns * Depth(), {weights.data, 0, false}, {}, &range, 1});
  }
  const bool may_pack = std::isfinite(range.lowest) && std::isfinite(range.highest);
  packed[packed_bytes] = static_cast<std::byte>(may_pack);
  if (!may_pack) {
    std::memcpy(packed, weights.data, columns * Depth() * sizeof(float));
    return;
  }
  for (const Phase& phase : all) {
    Pack(phase, weights, gathered, packed);
  }
}

void Phases::Pack(const Phase& phase, const WeightMatrix& weights, std::byte* gathered,
                  std::byte* packed) const {
  const int64_t bytes = inputs * element_size;
  std::byte* target = gathered;
  if (phase.taps == 0) {
    std::memset(target, 0, columns * SegmentDepth() * element_size);
  }
  for (int64_t column = 0; column < columns && phase.taps > 0; ++column) {
    for (const AxisPhase::Tap& z : phase.z->taps) {
      for (const AxisPhase::Tap& y : phase.y->taps) {
        const int64_t row = (column * axes[0].kernel + z.index) * axes[1].kernel + y.index;
        for (const AxisPhase::Tap& x : phase.x->taps) {
          const int64_t tap = row * axes[2].kernel + x.index;
          target =
              std::copy_n(static_cast<const std::byte*>(weights.data) + tap * bytes, bytes, target);
        }
      }
    }
  }
  const int64_t depth = phase.Segments() * SegmentDepth();
  PackAtOnce(kernel, {gathered, columns, depth, depth, 1, weights.formats}, packed + phase.weights);
}

}  // namespace tenon::cpu
