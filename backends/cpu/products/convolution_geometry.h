#pragma once

#include <array>
#include <optional>

#include "cpu/fusion/strip_routine.h"
#include "cpu/products/product_kernels.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {

/// Images as a convolution reads them. Row `r` of one lies in place `r % ring_rows`.
struct SourceRows {
  const std::byte* data;
  int64_t image_bytes;
  int64_t ring_rows;
};

/// Where one of a result's pixels lies.
struct PixelPlace {
  int64_t image;
  int64_t line;
  int64_t pixel;
};

/// A convolution in two dimensions. One dimension is a single row. Winograd's method and the window
/// kernel also take three: each plane of the result is then an image.
struct ConvolutionGeometry {
  explicit ConvolutionGeometry(const Request& request)
      : strides(request.inputs[0].AsImage()),
        images(request.inputs[0].info.shape[0]),
        groups(ConvolutionOf(request.layer).groups),
        group_inputs(request.inputs[1].Channels()),
        group_outputs(request.inputs[1].info.shape[0] / groups),
        element_size(request.inputs[0].ElementSize()) {
    const WindowGeometry window = ResolveWindow(
        ConvolutionOf(request.layer), request.inputs[0].info.shape, request.inputs[1].info.shape);
    const auto convert = [](const WindowAxis& axis) {
      // Strides and dilations that are never stepped over should not size any buffer.
      return SlidingAxis{axis.input,
                         axis.output,
                         axis.kernel,
                         axis.output > 1 ? axis.stride : 1,
                         axis.kernel > 1 ? axis.dilation : 1,
                         axis.pad_before};
    };
    const std::array<WindowAxis, 3> axes = ToVolume(window);
    z = convert(axes[0]);
    y = convert(axes[1]);
    x = convert(axes[2]);
    images *= z.output;
  }

  bool IsVolume() const { return z.input != 1 || z.output != 1 || z.kernel != 1 || z.padding != 0; }
  int64_t Taps() const { return z.kernel * y.kernel * x.kernel; }
  int64_t Channels() const { return groups * group_outputs; }
  /// Among all the result's pixels.
  int64_t FirstPixel(int64_t image, int64_t row) const {
    return (image * y.output + row) * x.output;
  }

  /// The elements before the plane that an image's `tap` along `z` reads. None if that is padding.
  std::optional<int64_t> PlaneOffset(int64_t image, int64_t tap) const {
    const int64_t plane = image % z.output * z.stride - z.padding + tap * z.dilation;
    return plane >= 0 && plane < z.input
               ? std::optional(image / z.output * strides.image + plane * strides.plane)
               : std::nullopt;
  }

  /// A small layer has only the first block, and no time for divisions.
  PixelPlace Locate(int64_t pixel) const {
    if (pixel < x.output) {
      return {0, 0, pixel};
    }
    const int64_t line = pixel / x.output;
    return {line / y.output, line % y.output, pixel % x.output};
  }

  SourceRows RowsOf(const std::byte* input, const Strip& strip = {}) const {
    return strip.ring != nullptr ? SourceRows{strip.ring, 0, strip.ring_rows}
                                 : SourceRows{input, strides.image * element_size, INT64_MAX};
  }

  SlidingAxis z{};
  SlidingAxis y{};
  SlidingAxis x{};
  ImageStrides strides;
  int64_t images;
  int64_t groups;
  int64_t group_inputs;
  int64_t group_outputs;
  int64_t element_size;
};

}  // namespace tenon::cpu
