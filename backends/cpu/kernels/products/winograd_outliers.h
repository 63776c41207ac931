// Which tiles Winograd's method would spoil. It mixes all of a tile's pixels and relies on those
// outside a result's window to cancel, so a result's error follows the size of the whole tile.
//
// Sizes here are energies: sums of squares over pixels and channels, each times its channel's gain.
// An energy is not finite if a pixel is not, or is large enough for the transforms to overflow.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

/// Gathers the energy of a tile of `kSide` x `kSide` results while its pixels are transformed.
template <int kSide>
class TileEnergy {
 public:
  /// Notes one vector of a pixel's channels.
  [[gnu::always_inline]] void Add(int row, int column, Floats x) {
    const bool is_inner = row > 0 && row <= kSide && column > 0 && column <= kSide;
    Floats& sum = is_inner ? cores_[(row - 1) / 2][(column - 1) / 2] : rim_[row % 2];
    sum = MultiplyAdd(x, x, sum);
  }

  /// Whether no window is dwarfed by the tile. The cores bound the windows from below, which
  /// settles nearly every tile. Unless the data is sparse, so does the least of the cores in each
  /// lane.
  [[gnu::always_inline]] bool IsEven(const WinogradPixels& tile, int64_t channels) const {
    Floats whole = rim_[0] + rim_[1];
    Floats used[kCores * kCores];
    Floats least = cores_[0][0];
    TENON_UNROLL
    for (int core = 0; core < kCores * kCores; ++core) {
      const Floats energy = cores_[core / kCores][core % kCores];
      const bool has_results = core / kCores * 2 < tile.rows && core % kCores * 2 < tile.columns;
      whole += energy;
      used[core] = has_results ? energy : cores_[0][0];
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
    return all_suffice || AreWindowsEven(tile, channels);
  }

 private:
  static constexpr int kSpan = kSide + 2;
  /// A core is the 2 x 2 pixels that the windows of 2 x 2 results have in common.
  static constexpr int kCores = kSide / 2;
  /// Of a tile's energy to a window's. The error is then under 1e-3 of that window's results.
  static constexpr float kMostRatio = 0x1p14F;

  static float SumOfLanes(Floats x) {
    return CombineLanes(x, [](Floats a, Floats b) { return a + b; })[0];
  }

  [[gnu::noinline]] static bool AreWindowsEven(const WinogradPixels& tile, int64_t channels) {
    float energies[kSpan * kSpan];
    float whole = 0;
    for (int pixel = 0; pixel < kSpan * kSpan; ++pixel) {
      Floats sum{};
      for (int64_t channel = 0; channel < channels; channel += kLanes) {
        Floats x =
            LoadUpTo(static_cast<const float*>(tile.pixels[pixel]) + channel, channels - channel);
        if (tile.gains != nullptr) {
          x *= LoadUpTo(tile.gains + channel, channels - channel);
        }
        sum = MultiplyAdd(x, x, sum);
      }
      energies[pixel] = SumOfLanes(sum);
      whole += energies[pixel];
    }
    bool is_even = whole < kInfinity;
    for (int64_t row = 0; row < tile.rows; ++row) {
      float columns[kSpan];
      for (int column = 0; column < kSpan; ++column) {
        const float* top = energies + row * kSpan + column;
        columns[column] = top[0] + top[kSpan] + top[2 * kSpan];
      }
      for (int64_t column = 0; column < tile.columns; ++column) {
        // A window of zeros has no scale of its own, and counts as one of ones.
        const float window = columns[column] + columns[column + 1] + columns[column + 2];
        is_even &= whole / kMostRatio <= (window > 0 ? window : static_cast<float>(9 * channels));
      }
    }
    return is_even;
  }

  Floats cores_[kCores][kCores] = {};
  Floats rim_[2] = {};
};

}  // namespace tenon::cpu::TENON_ISA
