#include "inputs/image_input.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "inputs/conversion.h"
#include "inputs/image.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

/// What resizing and scaling hold for each sample, in floats and doubles.
constexpr size_t kWorkingBytes = 32;

/// Where an image lies in an input. The width's axis follows the height's.
struct Layout {
  int height_axis = 0;
  int channels = 1;
  bool channels_first = false;
};

/// The likeliest first.
constexpr std::array kChannelCounts = {3, 1, 4};

bool IsChannelCount(int64_t size) {
  return std::ranges::count(kChannelCounts, size) > 0;
}

bool HoldsOne(int64_t size) {
  return size == 1 || size == Shape::kUnknown;
}

[[noreturn]] void FailLayout(const Port& input, std::string_view cause) {
  Fail("input '{}' is {}, {}; give it a .npy file instead", input.name, ToString(input.info),
       cause);
}

/// Looks for the channels at either end of the last three axes.
std::optional<Layout> FindChannels(const Port& input) {
  const Shape& shape = input.info.shape;
  const int first = shape.Rank() - 3;
  const int last = shape.Rank() - 1;
  for (const int channels : kChannelCounts) {
    const bool is_first = shape[first] == channels;
    if (!is_first && shape[last] != channels) {
      continue;
    }
    if (shape[first] == shape[last] && channels > 1) {
      FailLayout(input, "so its channels could be first or last");
    }
    if (shape[first] != shape[last] && IsChannelCount(shape[is_first ? last : first]) &&
        !(shape.Rank() == 3 && shape[first] == 1)) {
      PrintMessage(Format("taking input '{}', {}, to have its channels {}", input.name,
                          ToString(input.info), is_first ? "first" : "last"));
    }
    return Layout{is_first ? first + 1 : first, channels, is_first};
  }
  return std::nullopt;
}

Layout FindLayout(const Port& input) {
  const Shape& shape = input.info.shape;
  const int rank = shape.Rank();
  if (rank == 4 && !HoldsOne(shape[0])) {
    FailLayout(input, "which is not one image");
  }
  if (const auto layout = rank == 3 || rank == 4 ? FindChannels(input) : std::nullopt) {
    return *layout;
  }
  const bool is_plane = rank == 2 || (rank == 3 && HoldsOne(shape[0]));
  if (!is_plane || shape[rank - 2] <= 1 || shape[rank - 1] <= 1) {
    FailLayout(input, "which does not look like an image with 1, 3 or 4 channels");
  }
  return {.height_axis = rank - 2};
}

/// The input's shape with an unknown batch as 1, and an unknown height or width as the image's.
Shape ShapeFor(Shape shape, const Layout& layout, const Shape& image) {
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    const int image_axis = axis - layout.height_axis;
    if (shape[axis] == Shape::kUnknown) {
      shape[axis] = image_axis == 0 || image_axis == 1 ? image[image_axis] : 1;
    }
  }
  return shape;
}

void RequireKnownColours(const Port& input, const InputMetadata& metadata) {
  constexpr auto kFormats =
      std::to_array<std::string_view>({"", "gray", "rgb", "bgr", "rgba", "bgra"});
  if (std::ranges::count(kFormats, metadata.pixel_format) == 0) {
    FailLayout(input, Format("in the unknown pixel format '{}'", metadata.pixel_format));
  }
  if (!metadata.gamma.empty() && metadata.gamma != "srgb" && metadata.gamma != "linear") {
    FailLayout(input, Format("with the unknown gamma '{}'", metadata.gamma));
  }
}

/// Undoes sRGB's transfer function, which does not apply to alpha.
void Linearize(std::span<float> samples, size_t channels) {
  for (size_t index = 0; index < samples.size(); ++index) {
    if (index % channels < 3) {
      const double level = samples[index] / 255.0;
      const double light =
          level <= 0.04045 ? level / 12.92 : std::pow((level + 0.055) / 1.055, 2.4);
      samples[index] = static_cast<float>(255 * light);
    }
  }
}

/// `values` is whole pixels, or a single value for all channels.
template <class Values>
void SwapRedAndBlue(Values&& values, size_t channels) {
  for (size_t red = 0; red + 2 < values.size(); red += channels) {
    std::swap(values[red], values[red + 2]);
  }
}

}  // namespace

Tensor ImageToInput(std::string_view bytes, const Port& input, const InputMetadata& metadata,
                    PixelScaling scaling, InputBudget& budget) {
  if (input.info.type == DataType::Bool || IsNarrow(input.info.type) ||
      input.info.quantization.IsPerAxis()) {
    FailLayout(input, "which cannot store an image's samples");
  }
  RequireKnownColours(input, metadata);
  const Layout layout = FindLayout(input);
  Tensor image = DecodeImage(bytes, layout.channels);
  const std::span<float> samples = image.MutableView().AsMutable<float>();
  if (metadata.gamma == "linear") {
    Linearize(samples, layout.channels);
  }
  if (metadata.pixel_format.starts_with("bgr") && layout.channels >= 3) {
    SwapRedAndBlue(samples, layout.channels);
    if (!scaling.name.empty()) {
      SwapRedAndBlue(scaling.mean, layout.channels);
      SwapRedAndBlue(scaling.deviation, layout.channels);
    }
  }
  const Shape shape = ShapeFor(input.info.shape, layout, image.Info().shape);
  const int64_t height = shape[layout.height_axis];
  const int64_t width = shape[layout.height_axis + 1];
  if (shape.ElementCount() > image.Info().shape.ElementCount()) {
    budget.Take(input, shape, kWorkingBytes);
  }
  if (image.Info().shape != Shape{height, width, layout.channels}) {
    image = ResizeImage(image.View(), height, width);
  }
  image = ScaleSamples(image.View(), input, scaling, metadata.scaling);
  if (layout.channels_first) {
    image = Transpose(image.View(), {2, 0, 1});
  }
  return image.WithInfo({input.info.type, shape, input.info.quantization});
}

}  // namespace tenon::cli
