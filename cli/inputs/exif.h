// Reads the one EXIF tag that the command uses. Like image viewers, it takes damaged metadata for
// none: the pixels are still good.
#pragma once

#include <string_view>

namespace tenon::cli {

/// The EXIF data of a file, from its TIFF header on, or nothing.
std::string_view FindJpegExif(std::string_view file);
std::string_view FindPngExif(std::string_view file);

/// From 1 to 8. Without a valid tag it is 1, which is upright.
int ExifOrientation(std::string_view exif);

}  // namespace tenon::cli
