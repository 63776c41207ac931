// Which tiles Winograd's method would spoil. It mixes all of a tile's pixels and relies on those
// outside a result's window to cancel, so a result's error follows the size of the whole tile.
//
// Sizes here are energies: sums of squares over pixels and channels, each times its channel's gain.
// An energy is not finite if a pixel is not, or is large enough for the transforms to overflow.
#pragma once

#include "cpu/kernels/products/winograd_rules.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

/// Gathers the energy of a tile of `kRows` x `kSpan` pixels while they are transformed.
///
/// A window is at most three pixels along each axis, also under more taps: some of those may be
/// zero, and a pixel in the middle of a line lies under the taps of all its results.
template <int kRows, int kSpan, int kTaps>
class TileEnergy {
 public:
  /// Notes one vector of a pixel's channels.
  [[gnu::always_inline]] void Add(int row, int column, Floats x) {
    const bool is_in_core = kWindow == 2 ? column % 2 == 1 : column > 0 && column <= kSide;
    const bool is_inner = is_in_core && (kIsLine || (row > 0 && row <= kSide));
    Floats& sum = is_inner ? cores_[(kIsLine ? 0 : (row - 1) / 2 * kCores) + (column - 1) / 2]
                           : rim_[row % 2];
    sum = MultiplyAdd(x, x, sum);
  }

  /// Whether no window is dwarfed by the tile. The cores bound the windows from below, which
  /// settles nearly every tile. Unless the data is sparse, so does the least of the cores in each
  /// lane.
  [[gnu::always_inline]] bool IsEven(const WinogradPixels& all, const TilePixels<float>& pixels,
                                     uint32_t results, int64_t channels) const {
    const uint32_t windows = kIsLine ? UINT32_MAX : results;
    Floats whole = kIsLine ? rim_[0] : rim_[0] + rim_[1];
    Floats used[kAllCores];
    Floats least = cores_[0];
    TENON_UNROLL
    for (int core = 0; core < kAllCores; ++core) {
      const int first_window = core / kCores * 2 * kSide + core % kCores * 2;
      whole += cores_[core];
      used[core] = (windows >> first_window & 1) != 0 ? cores_[core] : cores_[0];
      least = Min(least, used[core]);
    }
    const auto suffices = [bound = whole * (1 / kMostRatio)](Floats energy) {
      return SumOfLanes(energy - bound) >= 0;
    };
    if (suffices(least)) [[likely]] {
      return true;
    }
    bool all_suffice = true;
    TENON_UNROLL
    for (const Floats energy : used) {
      all_suffice &= suffices(energy);
    }
    return all_suffice || AreWindowsEven(all, pixels, windows, channels);
  }

 private:
  static constexpr bool kIsLine = kRows == 1;
  static constexpr int kWindow = kTaps < 3 ? kTaps : 3;
  /// The windows along a side.
  static constexpr int kSide = kSpan - kWindow + 1;
  /// A core is the pixels that two neighbouring windows along each axis have in common.
  static constexpr int kCores = (kSide + 1) / 2;
  static constexpr int kAllCores = kIsLine ? kCores : kCores * kCores;
  static constexpr int kWindowRows = kIsLine ? 1 : kWindow;
  /// Of a tile's energy to a window's. The error is then under 1e-3 of that window's results.
  static constexpr float kMostRatio = 0x1p14F;

  static float SumOfLanes(Floats x) {
    return CombineLanes(x, [](Floats a, Floats b) { return a + b; })[0];
  }

  [[gnu::noinline]] static bool AreWindowsEven(const WinogradPixels& all, TilePixels<float> pixels,
                                               uint32_t windows, int64_t channels) {
    float energies[kRows * kSpan];
    float whole = 0;
    for (int pixel = 0; pixel < kRows * kSpan; ++pixel) {
      Floats sum{};
      for (int64_t channel = 0; channel < channels; channel += kLanes) {
        Floats x = LoadUpTo(pixels.At(pixel, channel), channels - channel);
        if constexpr (kIsLine) {
          x = Slope(x, Splat(all.slope));
        }
        if (all.gains != nullptr) {
          x *= LoadUpTo(all.gains + channel, channels - channel);
        }
        sum = MultiplyAdd(x, x, sum);
      }
      energies[pixel] = SumOfLanes(sum);
      whole += energies[pixel];
    }
    // A window of zeros has no scale of its own, and counts as one of ones.
    const auto ones = static_cast<float>(kWindowRows * kWindow * channels);
    bool is_even = whole < kInfinity;
    for (int window = 0; window < (kIsLine ? 1 : kSide) * kSide; ++window) {
      float energy = 0;
      for (int row = 0; row < kWindowRows; ++row) {
        const float* left = energies + (window / kSide + row) * kSpan + window % kSide;
        for (int column = 0; column < kWindow; ++column) {
          energy += left[column];
        }
      }
      is_even &= (windows >> window & 1) == 0 || whole / kMostRatio <= (energy > 0 ? energy : ones);
    }
    return is_even;
  }

  Floats cores_[kAllCores] = {};
  Floats rim_[2] = {};
};

}  // namespace tenon::cpu::TENON_ISA
