#include <bit>
#include <cmath>

#include "cpu/parallel.h"
#include "cpu/routines/folder.h"
#include "cpu/routines/routines.h"
#include "cpu/strided_copy.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

/// Reduces the middle of [outer, length, inner]. Axes that do not lie together are first gathered
/// at the end, in scratch.
class Reduce final : public Routine {
 public:
  explicit Reduce(const Request& request)
      : Routine(IsFloat32(request.inputs[0].info) ? "reduce_f32" : "reduce_q8", request),
        folder_(request, request.layer.Op().As<ops::Reduce>().function),
        element_size_(request.inputs[0].ElementSize()) {
    const Layout& input = request.inputs[0];
    const AxisSet reduced = ResolveReducedAxes(request.layer.Op().As<ops::Reduce>(),
                                               Request::ShapeOperands(request).Get())
                                .value();
    bool is_scattered = false;
    for (int axis = 0; axis < input.info.shape.Rank(); ++axis) {
      const int64_t size = input.info.shape[axis];
      is_scattered |= reduced[axis] && size != 1 && split_.inner != 1;
      (reduced[axis] ? split_.length : split_.length == 1 ? split_.outer : split_.inner) *= size;
    }
    if (is_scattered) {
      GatherAxes(input, reduced);
    }
  }

  void Run(const Addresses& addresses) const override {
    // Threads share out slices of the inner axis too, since a global pooling has no outer one.
    constexpr int64_t kSlice = 128;
    const std::byte* input = addresses.inputs[0];
    if (gather_) {
      gather_->Run(Kernels(), Pool(), input, addresses.scratch);
      input = addresses.scratch;
    }
    const int64_t length = split_.length;
    const int64_t inner = split_.inner;
    const int64_t slices = DivideRoundingUp(inner, kSlice);
    const double cycles = 20 + static_cast<double>(length * std::min(inner, kSlice)) / 4;
    RunRanges(Pool(), split_.outer * slices, cycles, [&](int64_t begin, int64_t end) {
      for (int64_t index = begin; index < end; ++index) {
        const int64_t outer = index / slices;
        const int64_t first = index % slices * kSlice;
        folder_.Run({.function = {},
                     .input = input + (outer * length * inner + first) * element_size_,
                     .rows = 1,
                     .row_stride = 0,
                     .columns = length,
                     .column_stride = inner,
                     .channels = std::min(kSlice, inner - first),
                     .output = addresses.outputs[0] + (outer * inner + first) * element_size_,
                     .windows = 1,
                     .input_step = 0,
                     .output_step = 0},
                    length);
      }
    });
  }

 private:
  void GatherAxes(const Layout& input, AxisSet reduced) {
    Layout ordered{{input.info.type}};
    for (const bool wanted : {false, true}) {
      for (int axis = 0; axis < input.info.shape.Rank(); ++axis) {
        if (reduced[axis] == wanted) {
          ordered.strides[ordered.info.shape.Rank()] = input.strides[axis];
          ordered.info.shape.Append(input.info.shape[axis]);
        }
      }
    }
    gather_.emplace(ordered, DenseStrides(ordered.info.shape));
    Scratch().Reserve(input.info.ByteSize());
    split_ = {split_.outer * split_.inner, split_.length, 1};
  }

  Folder folder_;
  int64_t element_size_;
  AxisSplit split_;
  std::optional<StridedCopy> gather_;
};

/// Gives each value an unsigned rank, so that the wanted element is the one whose rank, followed by
/// the bits of its position, is the largest: a loop of maxima, with no branch to mispredict.
template <class Element>
class ArgReduce final : public Routine {
 public:
  explicit ArgReduce(const Request& request)
      : Routine("arg_reduce", request),
        reduce_(request.layer.Op().As<ops::ArgReduce>()),
        split_(SplitAtAxis(request.inputs[0].info.shape, reduce_.axis)) {}

  void Run(const Addresses& addresses) const override {
    const auto* input = reinterpret_cast<const Element*>(addresses.inputs[0]);
    const auto cycles = static_cast<double>(split_.length);
    RunRanges(Pool(), split_.outer * split_.inner, cycles, [&](int64_t begin, int64_t end) {
      int64_t outer = begin / split_.inner;
      int64_t inner = begin % split_.inner;
      for (int64_t index = begin; index < end; ++index) {
        const int64_t best = Find(input + outer * split_.length * split_.inner + inner);
        if (reduce_.type == DataType::Int32) {
          reinterpret_cast<int32_t*>(addresses.outputs[0])[index] = static_cast<int32_t>(best);
        } else {
          reinterpret_cast<int64_t*>(addresses.outputs[0])[index] = best;
        }
        if (++inner == split_.inner) {
          inner = 0;
          ++outer;
        }
      }
    });
  }

 private:
  /// `invert` is all ones to rank the smallest first. NaN beats every number either way.
  static uint32_t RankOf(Element value, uint32_t invert) {
    constexpr uint32_t kMiddle = 1U << 31;
    if constexpr (std::is_floating_point_v<Element>) {
      const auto bits = std::bit_cast<uint32_t>(value);
      const uint32_t size = bits & ~kMiddle;
      return std::isnan(value) ? UINT32_MAX
                               : (bits == size ? kMiddle + size : kMiddle - size) ^ invert;
    } else {
      return (static_cast<uint32_t>(int32_t{value}) + kMiddle) ^ invert;
    }
  }

  int64_t Find(const Element* values) const {
    constexpr int64_t kMostPositions = int64_t{1} << 32;
    const uint32_t invert = reduce_.smallest ? UINT32_MAX : 0;
    if (sizeof(Element) == 1 && split_.inner == 1) {
      const auto order = static_cast<uint8_t>(invert ^ (std::is_signed_v<Element> ? 0x80 : 0));
      return Kernels().find_largest_byte(reinterpret_cast<const uint8_t*>(values), split_.length,
                                         order, reduce_.last_of_ties);
    }
    const uint32_t reverse = reduce_.last_of_ties ? 0 : UINT32_MAX;
    int64_t best = 0;
    uint64_t best_rank = 0;
    for (int64_t first = 0; first < split_.length; first += kMostPositions) {
      uint64_t key = 0;
      const int64_t count = std::min(kMostPositions, split_.length - first);
      for (int64_t position = 0; position < count; ++position, values += split_.inner) {
        key = std::max(key, uint64_t{RankOf(*values, invert)} << 32 |
                                (static_cast<uint32_t>(position) ^ reverse));
      }
      if (first == 0 || key >> 32 > best_rank || (reduce_.last_of_ties && key >> 32 == best_rank)) {
        best_rank = key >> 32;
        best = first + (static_cast<uint32_t>(key) ^ reverse);
      }
    }
    return best;
  }

  ops::ArgReduce reduce_;
  AxisSplit split_;
};

auto FindArgReduce(DataType type) -> decltype(Implementation::plan) {
  switch (type) {
    case DataType::Float32:
      return Plan<ArgReduce<float>>;
    case DataType::Int8:
      return Plan<ArgReduce<int8_t>>;
    case DataType::UInt8:
      return Plan<ArgReduce<uint8_t>>;
    case DataType::Int32:
      return Plan<ArgReduce<int32_t>>;
    default:
      return nullptr;
  }
}

Support SupportsArgReduce(const Layer& layer) {
  const TensorInfo& input = layer.Input(0)->Info();
  return FindArgReduce(input.type) != nullptr ? Support::Yes()
                                              : RefuseEncodings(input, layer.Output()->Info());
}

std::unique_ptr<Routine> PlanArgReduce(const Request& request) {
  return FindArgReduce(request.inputs[0].info.type)(request);
}

Support SupportsReduce(const Layer& layer) {
  return Folder::Supports(layer, layer.Op().As<ops::Reduce>().function);
}

}  // namespace

const Implementation kReduce{SupportsReduce, Plan<Reduce>};
const Implementation kArgReduce{SupportsArgReduce, PlanArgReduce};

}  // namespace tenon::cpu
