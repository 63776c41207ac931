#include <algorithm>

#include "base/arithmetic.h"
#include "ops/validation.h"
#include "tenon/backend/geometry.h"

namespace tenon {
namespace {

/// The taps that read input positions in [begin, end).
TapRange TapsWithin(const WindowAxis& axis, int64_t position, int64_t begin, int64_t end) {
  const int64_t origin = axis.Source(position, 0);
  const auto first_tap_from = [&](int64_t source) {
    const int64_t distance = std::max<int64_t>(source - origin, 0);
    return std::min(DivideRoundingUp(distance, axis.dilation), axis.kernel);
  };
  return {first_tap_from(begin), first_tap_from(end)};
}

/// An entry of one of a window's lists, whose default is also the least that it may be.
int64_t Attribute(const std::vector<int64_t>& list, int axis, int rank, int64_t least,
                  std::string_view what) {
  if (list.empty()) {
    return least;
  }
  Require(std::ssize(list) == rank, "there are {} {} for {} spatial axes", list.size(), what, rank);
  Require(list[axis] >= least, "{} must be at least {}, not {}", what, least, list[axis]);
  return list[axis];
}

int64_t KernelExtent(const WindowAxis& axis) {
  return CheckedAdd(CheckedMultiply(axis.kernel - 1, axis.dilation), 1);
}

void ResolveSamePadding(WindowAxis& axis, ops::Padding padding) {
  axis.output = DivideRoundingUp(axis.input, axis.stride);
  if (axis.output == 0 || axis.kernel == Shape::kUnknown) {
    return;
  }
  const int64_t covered = CheckedAdd((axis.output - 1) * axis.stride, KernelExtent(axis));
  const int64_t total = std::max<int64_t>(covered - axis.input, 0);
  axis.pad_before = padding == ops::Padding::SameUpper ? total / 2 : total - total / 2;
  axis.pad_after = total - axis.pad_before;
}

int64_t CountWindows(const WindowAxis& axis, bool ceil_mode) {
  const int64_t padded = CheckedAdd(CheckedAdd(axis.input, axis.pad_before), axis.pad_after);
  const int64_t room = CheckedAdd(padded, ceil_mode ? axis.stride - 1 : 0) - KernelExtent(axis);
  if (room < 0) {
    Require(axis.input == 0, "a window of {} does not fit an input of {}, padded to {}",
            KernelExtent(axis), axis.input, padded);
    return 0;
  }
  const int64_t last = room / axis.stride;
  const bool starts_after_data = last * axis.stride >= axis.input + axis.pad_before;
  return ceil_mode && starts_after_data ? last : last + 1;
}

}  // namespace

TapRange WindowAxis::TapsInData(int64_t position) const {
  return TapsWithin(*this, position, 0, input);
}

TapRange WindowAxis::TapsInPadding(int64_t position) const {
  return TapsWithin(*this, position, -pad_before, input + pad_after);
}

Shape WindowGeometry::OutputShape(int64_t batch, int64_t channels) const {
  Shape shape{batch};
  for (int axis = 0; axis < rank; ++axis) {
    shape.Append(axes[axis].output);
  }
  shape.Append(channels);
  return shape;
}

WindowGeometry ResolveWindow(const ops::Window& window, const Shape& data,
                             std::span<const int64_t> kernel, bool ceil_mode) {
  Require(!kernel.empty(), "the window has no spatial axes");
  RequireSupported(kernel.size() <= WindowGeometry::kMaxRank,
                   "windows over {} spatial axes are not supported", kernel.size());
  RequireEnumerator(window.padding, ops::Padding::SameLower, "kind of padding");
  const int rank = static_cast<int>(kernel.size());
  Require(!data.HasRank() || data.Rank() == rank + 2,
          "a window over {} spatial axes needs data of rank {}, not {}", rank, rank + 2, data);
  const bool is_explicit = window.padding == ops::Padding::Explicit;
  WindowGeometry geometry{.rank = rank};
  for (int index = 0; index < rank; ++index) {
    WindowAxis& axis = geometry.axes[index];
    axis = {.input = data.HasRank() ? data[index + 1] : Shape::kUnknown,
            .output = Shape::kUnknown,
            .kernel = kernel[index],
            .stride = Attribute(window.strides, index, rank, 1, "strides"),
            .dilation = Attribute(window.dilations, index, rank, 1, "dilations"),
            .pad_before = Attribute(window.pads_before, index, rank, 0, "pads"),
            .pad_after = Attribute(window.pads_after, index, rank, 0, "pads")};
    Require(axis.kernel > 0 || axis.kernel == Shape::kUnknown, "the kernel has a size of {}",
            axis.kernel);
    Require(is_explicit || (axis.pad_before == 0 && axis.pad_after == 0),
            "the window has both explicit and automatic padding");
    if (axis.input == Shape::kUnknown) {
      continue;
    }
    if (!is_explicit) {
      ResolveSamePadding(axis, window.padding);
    } else if (axis.kernel != Shape::kUnknown) {
      axis.output = CountWindows(axis, ceil_mode);
    }
  }
  return geometry;
}

WindowGeometry ResolveWindow(const ops::Convolution& convolution, const Shape& data,
                             const Shape& weights) {
  Require(weights.Rank() >= 3, "the weights must be [outputs, kernel..., inputs], not {}", weights);
  return ResolveWindow(convolution.window, data, {weights.begin() + 1, weights.end() - 1});
}

WindowGeometry ResolveWindow(const ops::Pooling& pooling, const Shape& data) {
  for (const int64_t size : pooling.kernel) {
    Require(size > 0, "the kernel has a size of {}", size);
  }
  return ResolveWindow(pooling.window, data, pooling.kernel, pooling.ceil_mode);
}

WindowGeometry ResolveWindow(const ops::TransposedConvolution& convolution, const Shape& data,
                             const Shape& weights) {
  // With no size to slide over, this validates the window and resolves nothing.
  WindowGeometry geometry =
      ResolveWindow(ops::Convolution{convolution.window}, Shape::OfRank(data.Rank()), weights);
  const ops::Padding padding = convolution.window.padding;
  Require(convolution.output_size.empty() || padding != ops::Padding::Explicit,
          "an output size needs padding that follows from it");
  for (int index = 0; index < geometry.rank; ++index) {
    WindowAxis& axis = geometry.axes[index];
    const int64_t extra =
        Attribute(convolution.output_padding, index, geometry.rank, 0, "output paddings");
    const int64_t size =
        Attribute(convolution.output_size, index, geometry.rank, 0, "output sizes");
    axis.input = data[index + 1];
    if (axis.input == Shape::kUnknown || axis.kernel == Shape::kUnknown) {
      continue;
    }
    const int64_t full = CheckedAdd(CheckedMultiply(axis.input - 1, axis.stride),
                                    CheckedAdd(KernelExtent(axis), extra));
    if (padding == ops::Padding::Explicit) {
      axis.output = CheckedAdd(full, -CheckedAdd(axis.pad_before, axis.pad_after));
      Require(axis.output >= 0, "the padding is more than the {} elements of the result", full);
      continue;
    }
    axis.output = convolution.output_size.empty() ? CheckedMultiply(axis.input, axis.stride) : size;
    const int64_t cut = std::max<int64_t>(CheckedAdd(full, -axis.output), 0);
    axis.pad_before = padding == ops::Padding::SameUpper ? cut / 2 : cut - cut / 2;
    axis.pad_after = cut - axis.pad_before;
  }
  return geometry;
}

}  // namespace tenon
