// WAV files of integer or floating-point samples.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

namespace tenon::cli {

struct Sound {
  int64_t sample_rate = 0;
  /// The mean of the channels. Full scale is 1.
  std::vector<float> samples;
};

bool IsWav(std::string_view bytes);
Sound DecodeWav(std::string_view bytes);

}  // namespace tenon::cli
