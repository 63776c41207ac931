// Decoding PNG, JPEG and BMP files.
#pragma once

#include <string_view>

#include "tenon/tensor.h"

namespace tenon::cli {

bool IsImage(std::string_view bytes);

/// Returns float32 [height, width, channels] with samples from 0 to 255, turned upright as the
/// file's EXIF data asks. `channels` is 1 for grey, 3 for RGB or 4 for RGBA.
Tensor DecodeImage(std::string_view bytes, int channels);

}  // namespace tenon::cli
