// `GatherElements`, `GatherNd` and the scatters. Each turns its indices into offsets in the data,
// a run at a time, and then moves slices from or to them.
#include <cstring>

#include "cpu/encodings.h"
#include "cpu/movement/strided_copy.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/axes.h"
#include "ops/binary.h"
#include "ops/data_movement.h"
#include "ops/runs.h"

namespace tenon::cpu {
namespace {

/// Finds the slices of the data that a layer's indices pick.
class Picker {
 public:
  explicit Picker(const Request& request)
      : reader_(request.inputs[1].info),
        data_(request.inputs[0].info.shape),
        indices_(request.inputs[1].info.shape),
        strides_(DenseStrides(data_)) {
    const Operator& op = request.layer.Op();
    const auto* gather = op.If<ops::GatherElements>();
    const auto* scatter = op.If<ops::ScatterElements>();
    if (gather != nullptr || scatter != nullptr) {
      axis_ = NormalizeAxis(gather != nullptr ? gather->axis : scatter->axis, data_.Rank());
      axis_stride_ = std::exchange(strides_[*axis_], 0);
      count_ = indices_.ElementCount();
      return;
    }
    const int last = indices_.Rank() - 1;
    batch_axes_ = op.Is<ops::GatherNd>() ? op.As<ops::GatherNd>().batch_axes : 0;
    depth_ = static_cast<int>(indices_[last]);
    count_ = DimensionProduct(indices_, 0, last);
    batch_slices_ = DimensionProduct(indices_, batch_axes_, last);
    length_ = DimensionProduct(data_, batch_axes_ + depth_, data_.Rank());
  }

  int64_t Count() const { return count_; }
  /// Elements in a slice.
  int64_t Length() const { return length_; }

  /// Covers slices [begin, end) with calls of `visit(first, offsets)`. Offsets count elements.
  template <class Visit>
  void ForEachRun(const std::byte* indices, int64_t begin, int64_t end, const Visit& visit) const {
    RunBuffer<int64_t> offsets;
    for (int64_t first = begin; first < end; first += kRunLength) {
      const std::span run(offsets.data(), std::min(kRunLength, end - first));
      axis_ ? FindElements(indices, first, run) : FindSlices(indices, first, run);
      visit(first, std::span<const int64_t>(run));
    }
  }

 private:
  void FindElements(const std::byte* indices, int64_t first, std::span<int64_t> offsets) const {
    reader_.Read(indices, {first, std::ssize(offsets)}, offsets.data());
    const int last = indices_.Rank() - 1;
    const int64_t size = data_[*axis_];
    const int64_t axis_stride = axis_stride_;
    const int64_t step = strides_[last];
    while (!offsets.empty()) {
      int64_t base = 0;
      int64_t rest = first;
      for (int axis = last; axis >= 0 && rest > 0; rest /= indices_[axis--]) {
        base += rest % indices_[axis] * strides_[axis];
      }
      const int64_t count = std::min(std::ssize(offsets), indices_[last] - first % indices_[last]);
      for (int64_t& offset : offsets.first(count)) {
        offset = base + ResolveIndex(offset, size) * axis_stride;
        base += step;
      }
      first += count;
      offsets = offsets.subspan(count);
    }
  }

  void FindSlices(const std::byte* indices, int64_t first, std::span<int64_t> offsets) const {
    for (int64_t index = 0; index < std::ssize(offsets); ++index) {
      offsets[index] =
          batch_axes_ > 0 ? (first + index) / batch_slices_ * strides_[batch_axes_ - 1] : 0;
    }
    RunBuffer<int64_t> positions;
    for (int part = 0; part < depth_; ++part) {
      reader_.Read(indices, {first * depth_ + part, std::ssize(offsets), depth_}, positions.data());
      const int64_t size = data_[batch_axes_ + part];
      const int64_t stride = strides_[batch_axes_ + part];
      for (size_t index = 0; index < offsets.size(); ++index) {
        offsets[index] += ResolveIndex(positions[index], size) * stride;
      }
    }
  }

  RunReader reader_;
  Shape data_;
  Shape indices_;
  /// The data's, but zero along `axis_`.
  Strides strides_;
  int64_t count_ = 0;
  int64_t length_ = 1;
  /// Only where single elements are picked.
  std::optional<int> axis_;
  int64_t axis_stride_ = 0;
  /// Only where slices are.
  int batch_axes_ = 0;
  int depth_ = 0;
  int64_t batch_slices_ = 1;
};

/// Calls `visit` with `bytes`, as a constant if it is the size of an element.
template <class Visit>
void WithSize(int64_t bytes, const Visit& visit) {
  switch (bytes) {
    case 1:
      return visit(std::integral_constant<int64_t, 1>{});
    case 2:
      return visit(std::integral_constant<int64_t, 2>{});
    case 4:
      return visit(std::integral_constant<int64_t, 4>{});
    case 8:
      return visit(std::integral_constant<int64_t, 8>{});
    default:
      return visit(bytes);
  }
}

class GatherSlices final : public Routine {
 public:
  explicit GatherSlices(const Request& request)
      : Routine("gather", request),
        picker_(request),
        element_size_(request.inputs[0].ElementSize()) {}

  void Run(const Addresses& addresses) const override {
    const int64_t bytes = picker_.Length() * element_size_;
    const auto copy = [&](int64_t first, std::span<const int64_t> offsets) {
      WithSize(bytes, [offsets, data = addresses.inputs[0], element_size = element_size_,
                       output = addresses.outputs[0] + first * bytes](auto size) {
        for (size_t index = 0; index < offsets.size(); ++index) {
          std::memcpy(output + index * size, data + offsets[index] * element_size, size);
        }
      });
    };
    RunRanges(Pool(), picker_.Count(), 4 + static_cast<double>(bytes) / 8,
              [&](int64_t begin, int64_t end) {
                picker_.ForEachRun(addresses.inputs[1], begin, end, copy);
              });
  }

 private:
  Picker picker_;
  int64_t element_size_;
};

/// Nothing for `Replace`.
std::optional<ops::BinaryFunction> CombinationOf(const Operator& op) {
  using enum ops::BinaryFunction;
  const ops::ScatterFunction function = op.Is<ops::ScatterNd>()
                                            ? op.As<ops::ScatterNd>().function
                                            : op.As<ops::ScatterElements>().function;
  constexpr std::array<std::optional<ops::BinaryFunction>, 5> kFunctions = {
      std::nullopt, Add, Multiply, Minimum, Maximum};
  return kFunctions.at(static_cast<size_t>(function));
}

/// Updates may meet, and must apply in order, so they stay on one thread.
class Scatter final : public Routine {
 public:
  explicit Scatter(const Request& request)
      : Routine("scatter", request),
        picker_(request),
        combination_(CombinationOf(request.layer.Op())),
        info_(request.outputs[0].info),
        copy_(request.inputs[0], request.outputs[0].strides),
        reader_(info_),
        writer_(info_) {}

  void Run(const Addresses& addresses) const override {
    std::byte* output = addresses.outputs[0];
    if (addresses.inputs[0] != output) {
      copy_.Run(Kernels(), Pool(), addresses.inputs[0], output);
    }
    const int64_t bytes = picker_.Length() * static_cast<int64_t>(SizeOf(info_.type));
    picker_.ForEachRun(addresses.inputs[1], 0, picker_.Count(),
                       [&](int64_t first, std::span<const int64_t> offsets) {
                         ForEachPiece(0, std::ssize(offsets), static_cast<double>(bytes) / 4,
                                      [&](int64_t begin, int64_t end) {
                                        Apply(addresses.inputs[2] + (first + begin) * bytes,
                                              offsets.subspan(begin, end - begin), output);
                                      });
                       });
  }

 private:
  void Apply(const std::byte* updates, std::span<const int64_t> offsets, std::byte* output) const {
    if (!combination_) {
      const auto element_size = static_cast<int64_t>(SizeOf(info_.type));
      WithSize(picker_.Length() * element_size, [=](auto size) {
        for (size_t index = 0; index < offsets.size(); ++index) {
          std::memcpy(output + offsets[index] * element_size, updates + index * size, size);
        }
      });
    } else if (IsFloat32(info_)) {
      CombineFloats(reinterpret_cast<const float*>(updates), offsets,
                    reinterpret_cast<float*>(output));
    } else if (IsExact(info_)) {
      CombineInRuns<int64_t>(updates, offsets, output, [&](int64_t a, int64_t b) {
        return ApplyToIntegers(*combination_, a, b, info_.type);
      });
    } else {
      CombineInRuns<double>(updates, offsets, output,
                            [&](double a, double b) { return ApplyToReals(*combination_, a, b); });
    }
  }

  void CombineFloats(const float* updates, std::span<const int64_t> offsets, float* output) const {
    const int64_t length = picker_.Length();
    for (const int64_t offset : offsets) {
      float* slice = output + offset;
      if (length > 1) {
        Kernels().combine_floats(*combination_, {},
                                 {1, length, {slice, 0, false}, {updates, 0, false}, slice, 0});
      } else if (combination_ == ops::BinaryFunction::Add) {
        *slice += *updates;
      } else {
        *slice = static_cast<float>(ApplyToReals(*combination_, *slice, *updates));
      }
      updates += length;
    }
  }

  template <class Number, class Combine>
  void CombineInRuns(const std::byte* updates, std::span<const int64_t> offsets, std::byte* output,
                     const Combine& combine) const {
    const int64_t length = picker_.Length();
    RunBuffer<Number> old;
    RunBuffer<Number> news;
    for (int64_t slice = 0; slice < std::ssize(offsets); ++slice) {
      for (int64_t first = 0; first < length; first += kRunLength) {
        const ElementRun run{offsets[slice] + first, std::min(kRunLength, length - first)};
        reader_.Read(output, run, old.data());
        reader_.Read(updates, {slice * length + first, run.count}, news.data());
        std::transform(old.begin(), old.begin() + run.count, news.begin(), old.begin(), combine);
        writer_.Write(old.data(), output, run);
      }
    }
  }

  Picker picker_;
  std::optional<ops::BinaryFunction> combination_;
  TensorInfo info_;
  StridedCopy copy_;
  RunReader reader_;
  RunWriter writer_;
};

Support SupportsScatter(const Layer& layer) {
  return CombinationOf(layer.Op()) ? SupportGeneric(layer) : Support::Yes();
}

}  // namespace

const Implementation kGatherSlices{SupportsAny, Plan<GatherSlices>};
const Implementation kScatter{
    .supports = SupportsScatter, .plan = Plan<Scatter>, .updates_data = true};

}  // namespace tenon::cpu
