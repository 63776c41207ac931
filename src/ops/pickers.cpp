#include "ops/pickers.h"

#include <cstring>

#include "base/strided_copy.h"
#include "ops/binary.h"
#include "tenon/ops/indexing.h"

namespace tenon {
namespace {

/// Calls `visit(size, copy)`, where `copy(target, source, size)` suits slices of `bytes`. The size
/// of an element is a constant, and a run can stop in a long copy. What `visit` holds stays in
/// registers.
template <class Visit>
[[gnu::always_inline]] inline void WithCopy(int64_t bytes, const Visit visit) {
  constexpr int64_t kLongCopy = 1 << 20;
  const auto copy = [](void* target, const void* source, int64_t size) {
    std::memcpy(target, source, size);
  };
  switch (bytes) {
    case 1:
      return visit(std::integral_constant<int64_t, 1>{}, copy);
    case 2:
      return visit(std::integral_constant<int64_t, 2>{}, copy);
    case 4:
      return visit(std::integral_constant<int64_t, 4>{}, copy);
    case 8:
      return visit(std::integral_constant<int64_t, 8>{}, copy);
    default:
      return bytes < kLongCopy ? visit(bytes, copy) : visit(bytes, &CopyDense);
  }
}

}  // namespace

AxisPicker::AxisPicker(const ops::Gather& gather, const TensorInfo& data, const TensorInfo& indices)
    : split_(SplitAtAxis(data.shape, gather.axis)),
      batches_(DimensionProduct(data.shape, 0, gather.batch_axes)),
      picks_(indices.shape.ElementCount() / batches_),
      bytes_(split_.inner * static_cast<int64_t>(SizeOf(data.type))),
      is_int64_(indices.type == DataType::Int64) {}

void AxisPicker::Gather(const std::byte* data, const void* indices, std::byte* output,
                        int64_t begin, int64_t end) const {
  WithCopy(bytes_, [&](auto size, auto copy) {
    ForEach(indices, begin, end, [=](int64_t slice, int64_t source) {
      copy(output + slice * size, data + source * size, size);
    });
  });
}

Picker::Picker(const Operator& op, const TensorInfo& data, const TensorInfo& indices)
    : reader_({indices.type}),
      data_(data.shape),
      indices_(indices.shape),
      strides_(DenseStrides(data_)),
      element_size_(static_cast<int64_t>(SizeOf(data.type))) {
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

template <class Index, class Visit>
void Picker::WalkElements(const void* indices, int64_t element, int64_t end,
                          const Visit visit) const {
  const int last = indices_.Rank() - 1;
  const int64_t size = data_[*axis_];
  const int64_t axis_stride = axis_stride_;
  const int64_t step = strides_[last];
  while (element < end) {
    int64_t base = 0;
    int64_t rest = element;
    for (int axis = last; axis >= 0 && rest > 0; rest /= indices_[axis--]) {
      base += rest % indices_[axis] * strides_[axis];
    }
    const int64_t stop = std::min(end, element + indices_[last] - element % indices_[last]);
    for (; element < stop; ++element, base += step) {
      visit(element, base + ResolveIndex(LoadElement<Index>(indices, element), size) * axis_stride);
    }
  }
}

template <class Visit>
void Picker::ForEachElement(const void* indices, int64_t begin, int64_t end,
                            const Visit& visit) const {
  reader_.Type() == DataType::Int64 ? WalkElements<int64_t>(indices, begin, end, visit)
                                    : WalkElements<int32_t>(indices, begin, end, visit);
}

void Picker::Gather(const std::byte* data, const void* indices, std::byte* output, int64_t begin,
                    int64_t end) const {
  if (axis_) {
    return WithCopy(element_size_, [&](auto size, auto copy) {
      ForEachElement(indices, begin, end, [=](int64_t element, int64_t offset) {
        copy(output + element * size, data + offset * size, size);
      });
    });
  }
  ForEachRun(indices, begin, end, [&](int64_t first, std::span<const int64_t> offsets) {
    WithCopy(SliceBytes(), [=, element_size = element_size_](auto size, auto copy) {
      for (int64_t index = 0; index < std::ssize(offsets); ++index) {
        copy(output + (first + index) * size, data + offsets[index] * element_size, size);
      }
    });
  });
}

void Picker::FindElements(const void* indices, int64_t first, std::span<int64_t> offsets) const {
  CountWork(8 * std::ssize(offsets));
  ForEachElement(indices, first, first + std::ssize(offsets),
                 [=](int64_t element, int64_t offset) { offsets[element - first] = offset; });
}

void Picker::FindSlices(const void* indices, int64_t first, std::span<int64_t> offsets) const {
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

std::optional<ops::BinaryFunction> CombinationOf(const Operator& scatter) {
  using enum ops::BinaryFunction;
  const ops::ScatterFunction function = scatter.Is<ops::ScatterNd>()
                                            ? scatter.As<ops::ScatterNd>().function
                                            : scatter.As<ops::ScatterElements>().function;
  constexpr std::array<std::optional<ops::BinaryFunction>, 5> kFunctions = {
      std::nullopt, Add, Multiply, Minimum, Maximum};
  return kFunctions.at(static_cast<size_t>(function));
}

template <class Number, class Combine>
void Scatterer::CombineInRuns(const std::byte* updates, std::span<const int64_t> offsets,
                              std::byte* output, const Combine& combine) const {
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

void Scatterer::Apply(const std::byte* updates, std::span<const int64_t> offsets,
                      std::byte* output) const {
  const DataType type = reader_.Type();
  if (!combination_) {
    WithCopy(picker_.SliceBytes(), [=, element_size = picker_.ElementSize()](auto size, auto copy) {
      for (size_t index = 0; index < offsets.size(); ++index) {
        copy(output + offsets[index] * element_size, updates + index * size, size);
      }
    });
  } else if (type == DataType::Float32 && Length() == 1) {
    for (int64_t index = 0; index < std::ssize(offsets); ++index) {
      const auto old = LoadElement<float>(output, offsets[index]);
      const auto update = LoadElement<float>(updates, index);
      StoreElement(output, offsets[index],
                   combination_ == ops::BinaryFunction::Add
                       ? old + update
                       : static_cast<float>(ApplyToReals(*combination_, old, update)));
    }
  } else if (reader_.IsExact()) {
    CombineInRuns<int64_t>(updates, offsets, output, [&](int64_t a, int64_t b) {
      return ApplyToIntegers(*combination_, a, b, type);
    });
  } else {
    CombineInRuns<double>(updates, offsets, output,
                          [&](double a, double b) { return ApplyToReals(*combination_, a, b); });
  }
}

}  // namespace tenon
