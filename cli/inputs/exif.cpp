#include "inputs/exif.h"

#include <algorithm>
#include <cstdint>

namespace tenon::cli {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kExifPrefix = "Exif\0\0"sv;

/// As much of the range as there is.
std::string_view Part(std::string_view bytes, uint64_t offset, uint64_t size = UINT64_MAX) {
  bytes.remove_prefix(std::min<uint64_t>(offset, bytes.size()));
  return bytes.substr(0, std::min<uint64_t>(size, bytes.size()));
}

/// Zero if the number does not lie within the bytes.
uint64_t Number(std::string_view bytes, uint64_t offset, size_t size, bool big_endian = true) {
  const std::string_view digits = Part(bytes, offset, size);
  uint64_t value = 0;
  for (size_t index = 0; digits.size() == size && index < size; ++index) {
    value = value << 8U | static_cast<uint8_t>(digits[big_endian ? index : size - 1 - index]);
  }
  return value;
}

}  // namespace

std::string_view FindJpegExif(std::string_view file) {
  constexpr uint64_t kMarker = 0xFF;
  constexpr uint64_t kApp1 = 0xE1;
  constexpr uint64_t kStartOfScan = 0xDA;
  // A segment has a marker, a kind, and two bytes of a length that counts them and the data.
  for (std::string_view rest = Part(file, 2); !rest.empty();) {
    const uint64_t kind = Number(rest, 1, 1);
    if (Number(rest, 0, 1) != kMarker || kind == kMarker) {
      rest.remove_prefix(1);  // Padding, which decoders skip too.
      continue;
    }
    const uint64_t length = Number(rest, 2, 2);
    if (kind == kStartOfScan || length < 2) {
      break;
    }
    const std::string_view data = Part(rest, 4, length - 2);
    if (kind == kApp1 && data.starts_with(kExifPrefix)) {
      return data.substr(kExifPrefix.size());
    }
    rest = Part(rest, 2 + length);
  }
  return {};
}

std::string_view FindPngExif(std::string_view file) {
  // A chunk has four bytes each of length, type and, after its data, checksum.
  for (std::string_view rest = Part(file, 8); !rest.empty();) {
    const uint64_t length = Number(rest, 0, 4);
    if (Part(rest, 4, 4) == "eXIf") {
      // Some writers keep JPEG's prefix.
      const std::string_view data = Part(rest, 8, length);
      return data.substr(data.starts_with(kExifPrefix) ? kExifPrefix.size() : 0);
    }
    rest = Part(rest, length + 12);
  }
  return {};
}

int ExifOrientation(std::string_view exif) {
  constexpr int kUpright = 1;
  constexpr uint64_t kOrientationTag = 0x0112;
  constexpr uint64_t kShort = 3;
  constexpr uint64_t kLong = 4;
  constexpr uint64_t kEntrySize = 12;
  const bool big_endian = exif.starts_with("MM\0*"sv);
  if (!big_endian && !exif.starts_with("II*\0"sv)) {
    return kUpright;
  }
  const std::string_view directory = Part(exif, Number(exif, 4, 4, big_endian));
  const uint64_t count = Number(directory, 0, 2, big_endian);
  for (uint64_t index = 0; index < count; ++index) {
    // An entry has a tag, a type, a count, and a value of up to four bytes.
    const std::string_view entry = Part(directory, 2 + index * kEntrySize, kEntrySize);
    const uint64_t type = Number(entry, 2, 2, big_endian);
    if (Number(entry, 0, 2, big_endian) == kOrientationTag && (type == kShort || type == kLong) &&
        Number(entry, 4, 4, big_endian) == 1) {
      const uint64_t value = Number(entry, 8, type == kShort ? 2 : 4, big_endian);
      return value >= 1 && value <= 8 ? static_cast<int>(value) : kUpright;
    }
  }
  return kUpright;
}

}  // namespace tenon::cli
