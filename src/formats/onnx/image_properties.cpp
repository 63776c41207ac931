#include "formats/onnx/image_properties.h"

#include <algorithm>

#include "base/format.h"

namespace tenon::onnx {
namespace {

struct PixelFormat {
  std::string_view property;
  std::string_view name;
  int channels = 0;
};

constexpr PixelFormat kPixelFormats[] = {{"gray8", "gray", 1},
                                         {"rgb8", "rgb", 3},
                                         {"bgr8", "bgr", 3},
                                         {"rgba8", "rgba", 4},
                                         {"bgra8", "bgra", 4}};

/// What samples of 0 and of 255 become.
struct PixelRange {
  std::string_view property;
  double black = 0;
  double white = 0;
};

constexpr PixelRange kPixelRanges[] = {{"nominalrange_0_255", 0, 255},
                                       {"normalized_0_1", 0, 1},
                                       {"normalized_1_1", -1, 1},
                                       {"nominalrange_16_235", 16, 235}};

std::string LowerCase(std::string_view text) {
  std::string lower(text);
  for (char& letter : lower) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  return lower;
}

/// Empty if the model lacks it. The case of keys and of values means nothing.
std::string Property(const ModelProto& model, std::string_view key) {
  const auto found = std::ranges::find_if(
      model.metadata, [&](const auto& entry) { return LowerCase(entry.first) == key; });
  return found != model.metadata.end() ? LowerCase(found->second) : "";
}

/// This keeps a colour image's range from a mask beside it. Zero channels stand for any number.
bool CouldHold(const Shape& shape, int channels) {
  if (!shape.HasRank()) {
    return true;
  }
  const int rank = shape.Rank();
  if (rank < 3 || (rank == 3 && channels == 1)) {
    return rank >= 2 && channels <= 1;
  }
  const int64_t first = shape[rank - 3];
  const int64_t last = shape[rank - 1];
  const auto counts_channels = [](int64_t size) { return size == 1 || size == 3 || size == 4; };
  // An input may do without the alpha. An open size is the channels, unless the other size is.
  const auto suits = [&](int64_t size, int64_t other) {
    return size == channels || (size == 3 && channels == 4) ||
           (size == Shape::kUnknown && !counts_channels(other));
  };
  return channels == 0 || suits(first, last) || suits(last, first);
}

}  // namespace

std::map<std::string, std::string> InputMetadata(const ModelProto& model,
                                                 const std::vector<Port>& inputs) {
  // A format or a gamma that is not known here is passed on, so that its reader can refuse it.
  std::map<std::string, std::string> image = {
      {"pixel_format", Property(model, "image.bitmappixelformat")},
      {"gamma", Property(model, "image.colorspacegamma")}};
  int channels = 0;
  const auto* format =
      std::ranges::find(kPixelFormats, image["pixel_format"], &PixelFormat::property);
  if (format != std::end(kPixelFormats)) {
    image["pixel_format"] = format->name;
    channels = format->channels;
  }
  const auto* range = std::ranges::find(kPixelRanges, Property(model, "image.nominalpixelrange"),
                                        &PixelRange::property);
  if (range != std::end(kPixelRanges)) {
    const double deviation = 255 / (range->white - range->black);
    image["mean"] = Format("{}", (0 - range->black) * deviation);
    image["std"] = Format("{}", deviation);
  }

  std::map<std::string, std::string> metadata;
  for (size_t index = 0; index < inputs.size(); ++index) {
    for (const auto& [name, value] : image) {
      if (!value.empty() && CouldHold(inputs[index].info.shape, channels)) {
        metadata[Format("input.{}.{}", index, name)] = value;
      }
    }
  }
  return metadata;
}

}  // namespace tenon::onnx
