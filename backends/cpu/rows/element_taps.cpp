#include "cpu/rows/element_taps.h"

#include <algorithm>
#include <span>

#include "base/arithmetic.h"
#include "base/interruption.h"

namespace tenon::cpu {

bool ElementTaps::Suits(const KernelTable& kernels, int64_t input_pixels, int64_t output_pixels,
                        int64_t channels) {
  constexpr int64_t kMostElements = 1 << 15;
  return channels <= kernels.lanes / 2 &&
         std::max(input_pixels, output_pixels) * channels <= kMostElements;
}

ElementTaps::ElementTaps(const KernelTable& kernels, const ResizeTaps& taps, int64_t input_pixels,
                         int64_t channels, bool weighs) {
  const int64_t lanes = kernels.lanes;
  const int64_t length = std::ssize(taps.indices) / taps.count * channels;
  firsts_.resize(DivideRoundingUp(length, lanes) * taps.count);
  offsets_.resize(firsts_.size() * lanes);
  weights_.resize(weighs ? offsets_.size() : 0);
  int32_t reach = 0;
  for (int64_t index = 0; index < std::ssize(firsts_); ++index) {
    CountWork(16 * lanes);
    const std::span offsets(&offsets_[index * lanes], lanes);
    for (int64_t lane = 0; lane < lanes; ++lane) {
      // Lanes past the end repeat the last element.
      const int64_t element = std::min(index / taps.count * lanes + lane, length - 1);
      const int64_t tap = element / channels * taps.count + index % taps.count;
      offsets[lane] = static_cast<int32_t>(taps.indices[tap] * channels + element % channels);
      if (weighs) {
        weights_[index * lanes + lane] = static_cast<float>(taps.weights[tap]);
      }
    }
    firsts_[index] = std::ranges::min(offsets);
    for (int32_t& offset : offsets) {
      offset -= firsts_[index];
      reach = std::max(reach, offset);
    }
  }
  blend_ = {
      input_pixels * channels,           length, taps.count, reach, firsts_.data(), offsets_.data(),
      weighs ? weights_.data() : nullptr};
}

}  // namespace tenon::cpu
