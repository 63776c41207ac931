#include "image_input.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>

#include "conversion.h"
#include "image.h"
#include "text.h"

namespace tenon::cli {
namespace {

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

std::vector<double> PerChannel(std::vector<double> values, int channels, double absent,
                               std::string_view option) {
  if (values.size() > 1 && std::ssize(values) != channels) {
    Fail("{} has {} values and the input has {}; give one value, or one for each channel", option,
         values.size(), Counted(channels, "channel"));
  }
  const double only = values.empty() ? absent : values.front();
  values.resize(channels, only);
  return values;
}

/// A stored value is (sample - mean) / deviation, and for integers is then quantized.
struct SampleMapping {
  std::vector<double> mean;
  std::vector<double> deviation;
  Quantization quantization;
};

SampleMapping ChooseMapping(const TensorInfo& info, PixelScaling scaling, int channels) {
  Quantization quantization = info.quantization;
  if (scaling.mean.empty() && scaling.deviation.empty()) {
    if (SizeOf(info.type) == 1) {
      // An 8-bit input was quantized to cover the range of the pixels, whatever that range was.
      scaling.mean = {info.type == DataType::Int8 ? 128.0 : 0.0};
      quantization = {};
    } else if (IsFloat(info.type) || quantization) {
      scaling.deviation = {255};
    }
  } else if (!scaling.deviation.empty() && std::abs(scaling.deviation.front()) < 1) {
    PrintMessage("--mean and --std apply to samples from 0 to 255: multiply fractions by 255");
  }
  return {PerChannel(scaling.mean, channels, 0, "--mean"),
          PerChannel(scaling.deviation, channels, 1, "--std"), quantization};
}

/// Rounds to the integers that `input` stores, and says if that loses more than the end steps.
void Quantize(std::span<double> values, const Quantization& quantization, const Port& input) {
  const DataType type = input.info.type;
  const bool is_signed = type == DataType::Int8 || type == DataType::Int16 ||
                         type == DataType::Int32 || type == DataType::Int64;
  const double count = std::ldexp(1.0, 8 * static_cast<int>(SizeOf(type)));
  const double lowest = is_signed ? -count / 2 : 0;
  size_t clipped = 0;
  for (double& value : values) {
    const double stored = std::rint(value / quantization.Scale()) + quantization.ZeroPoint();
    value = std::clamp(stored, lowest, lowest + count - 1);
    clipped += std::abs(value - stored) > 1 ? 1 : 0;
  }
  if (clipped > 0) {
    PrintMessage(
        Format("{} of {} samples were clipped to fit input '{}' ({}, {}); check --mean "
               "and --std",
               clipped, values.size(), input.name, ToString(type), ToString(quantization)));
  }
}

Tensor MapSamples(const Tensor& image, const Port& input, const PixelScaling& scaling) {
  const Shape& shape = image.Info().shape;
  const auto channels = static_cast<int>(shape[2]);
  const SampleMapping mapping = ChooseMapping(input.info, scaling, channels);
  std::vector<double> values = RealValues(image.View());
  for (size_t index = 0; index < values.size(); ++index) {
    const size_t channel = index % channels;
    values[index] = (values[index] - mapping.mean[channel]) / mapping.deviation[channel];
  }
  if (IsInteger(input.info.type)) {
    Quantize(values, mapping.quantization, input);
  }
  return Cast(TensorView(values.data(), shape), input.info.type);
}

}  // namespace

Tensor ImageToInput(std::string_view bytes, const Port& input, const PixelScaling& scaling) {
  if (input.info.type == DataType::Bool || IsNarrow(input.info.type) ||
      input.info.quantization.IsPerAxis()) {
    FailLayout(input, "which cannot store an image's samples");
  }
  const Layout layout = FindLayout(input);
  Tensor image = DecodeImage(bytes, layout.channels);
  const Shape shape = ShapeFor(input.info.shape, layout, image.Info().shape);
  const int64_t height = shape[layout.height_axis];
  const int64_t width = shape[layout.height_axis + 1];
  if (image.Info().shape != Shape{height, width, layout.channels}) {
    image = ResizeImage(image.View(), height, width);
  }
  image = MapSamples(image, input, scaling);
  if (layout.channels_first) {
    image = Transpose(image.View(), {2, 0, 1});
  }
  return image.WithInfo({input.info.type, shape, input.info.quantization});
}

}  // namespace tenon::cli
