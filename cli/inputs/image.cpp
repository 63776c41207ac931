#include "inputs/image.h"

#define STB_IMAGE_IMPLEMENTATION
#define STBI_FAILURE_USERMSG
#define STBI_NO_LINEAR
#define STBI_NO_STDIO
#define STBI_ONLY_BMP
#define STBI_ONLY_JPEG
#define STBI_ONLY_PNG
#include <stb_image.h>

#include <algorithm>
#include <array>
#include <memory>

#include "inputs/exif.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kPngMagic = "\x89PNG\r\n\x1a\n";
constexpr std::string_view kJpegMagic = "\xFF\xD8\xFF";
constexpr std::string_view kBmpMagic = "BM";

/// stb_image counts the bytes of an image in an `int`, and a pixel here has eight.
constexpr int64_t kMaxPixels = int64_t{1} << 27;
constexpr int kRgba = 4;

/// What stb_image reads from. It makes up zeros past the end of a file and reports no error, so
/// the source notes whether it was asked for more than it had.
struct Source {
  std::string_view rest;
  bool overrun = false;
};

int ReadSource(void* user, char* data, int size) {
  Source& source = *static_cast<Source*>(user);
  source.overrun = source.overrun || (size > 0 && source.rest.empty());
  const size_t count = source.rest.copy(data, size);
  source.rest.remove_prefix(count);
  return static_cast<int>(count);
}

void SkipSource(void* user, int count) {
  Source& source = *static_cast<Source*>(user);
  source.rest.remove_prefix(std::min(static_cast<size_t>(count), source.rest.size()));
}

int IsSourceEmpty(void* user) {
  return static_cast<Source*>(user)->rest.empty() ? 1 : 0;
}

constexpr stbi_io_callbacks kCallbacks = {ReadSource, SkipSource, IsSourceEmpty};

/// Rows of 16-bit RGBA, as the file stores them.
struct StoredImage {
  int width = 0;
  int height = 0;
  std::unique_ptr<stbi_us, void (*)(void*)> samples{nullptr, stbi_image_free};
};

StoredImage DecodeStored(std::string_view bytes) {
  StoredImage image;
  int channels = 0;
  Source header{bytes};
  if (stbi_info_from_callbacks(&kCallbacks, &header, &image.width, &image.height, &channels) != 0 &&
      std::abs(int64_t{image.width} * image.height) > kMaxPixels) {
    Fail("the image is {}x{}, over the limit of {} pixels; shrink it first", image.width,
         std::abs(int64_t{image.height}), kMaxPixels);
  }
  Source source{bytes};
  image.samples.reset(stbi_load_16_from_callbacks(&kCallbacks, &source, &image.width, &image.height,
                                                  &channels, kRgba));
  if (source.overrun) {
    Fail("the image is truncated; save or copy it again");
  }
  if (image.samples == nullptr || image.width <= 0 || image.height <= 0) {
    const char* reason = image.samples == nullptr ? stbi_failure_reason() : "it has no pixels";
    Fail("the image is damaged, truncated or of an unusual kind ({}); save it again as PNG",
         reason != nullptr ? reason : "no reason known");
  }
  return image;
}

/// How to reach the stored pixel from the upright one: swap the coordinates, then mirror them.
struct Orientation {
  bool swap = false;
  bool mirror_x = false;
  bool mirror_y = false;
};

/// EXIF's orientations 1 to 8.
constexpr auto kOrientations = std::to_array<Orientation>({
    {false, false, false},
    {false, true, false},
    {false, true, true},
    {false, false, true},
    {true, false, false},
    {true, false, true},
    {true, true, true},
    {true, true, false},
});

Orientation ReadOrientation(std::string_view bytes) {
  const std::string_view exif = bytes.starts_with(kPngMagic)    ? FindPngExif(bytes)
                                : bytes.starts_with(kJpegMagic) ? FindJpegExif(bytes)
                                                                : std::string_view();
  return kOrientations[ExifOrientation(exif) - 1];
}

void ConvertPixel(const stbi_us* rgba, int channels, float* result) {
  constexpr double kStepsPerLevel = 65535.0 / 255.0;
  if (channels == 1) {
    // ITU-R BT.601's weights, in integers so that a grey pixel keeps its exact value.
    const int luma = 299 * rgba[0] + 587 * rgba[1] + 114 * rgba[2];
    *result = static_cast<float>(luma / (1000 * kStepsPerLevel));
    return;
  }
  for (int channel = 0; channel < channels; ++channel) {
    result[channel] = static_cast<float>(rgba[channel] / kStepsPerLevel);
  }
}

}  // namespace

bool IsImage(std::string_view bytes) {
  return bytes.starts_with(kPngMagic) || bytes.starts_with(kJpegMagic) ||
         bytes.starts_with(kBmpMagic);
}

Tensor DecodeImage(std::string_view bytes, int channels) {
  const StoredImage stored = DecodeStored(bytes);
  const Orientation orientation = ReadOrientation(bytes);
  const int64_t height = orientation.swap ? stored.width : stored.height;
  const int64_t width = orientation.swap ? stored.height : stored.width;

  Tensor image(TensorInfo{DataType::Float32, {height, width, channels}});
  float* result = image.MutableView().AsMutable<float>().data();
  for (int64_t row = 0; row < height; ++row) {
    for (int64_t column = 0; column < width; ++column) {
      int64_t x = orientation.swap ? row : column;
      int64_t y = orientation.swap ? column : row;
      x = orientation.mirror_x ? stored.width - 1 - x : x;
      y = orientation.mirror_y ? stored.height - 1 - y : y;
      ConvertPixel(stored.samples.get() + (y * stored.width + x) * kRgba, channels, result);
      result += channels;
    }
  }
  return image;
}

}  // namespace tenon::cli
