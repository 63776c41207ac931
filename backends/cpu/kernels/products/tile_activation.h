// The activations that are cheap enough for a tile to apply while its sums are in registers.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

/// It gives the same bits as `FinishFloats`. The default changes nothing.
class TileActivation {
 public:
  TileActivation() = default;
  explicit TileActivation(const Destination& to)
      : kind_(KindOf(*to.floats)),
        lowest_(to.floats->last.clamp.lowest),
        highest_(to.floats->last.clamp.highest),
        slope_(to.floats->last.unary.alpha),
        slopes_(to.factors) {}

  /// Whether it is the whole epilogue, but for a residual before it. If not, it changes nothing.
  bool IsComplete() const { return kind_ != Kind::Other; }

  /// Whether `Bound` is all that it does. That takes two registers at most.
  bool OnlyBounds() const { return kind_ <= Kind::Clamp; }

  template <int kRows, int kVectors>
  [[gnu::always_inline]] void Bound(Floats (&sums)[kRows][kVectors]) const {
    if (kind_ != Kind::None) {
      Map(sums, [lowest = Splat(lowest_)](Floats x, int /*v*/) { return Max(lowest, x); });
    }
    if (kind_ == Kind::Clamp) {
      Map(sums, [highest = Splat(highest_)](Floats x, int /*v*/) { return Min(highest, x); });
    }
  }

  /// Vector `v` of each row starts at `channel` + `v` * `kLanes`, and `count` channels are left.
  template <int kRows, int kVectors>
  [[gnu::always_inline]] void Apply(Floats (&sums)[kRows][kVectors], int64_t channel,
                                    int64_t count) const {
    if (OnlyBounds()) {
      Bound(sums);
    } else if (kind_ == Kind::HardSwish) {
      Map(sums, [](Floats x, int /*v*/) { return HardSwish(x); });
    } else if (kind_ == Kind::Slopes) {
      Floats slopes[kVectors];
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        slopes[v] = slopes_ == nullptr
                        ? Splat(slope_)
                        : LoadUpTo(slopes_ + channel + v * kLanes, count - v * kLanes);
      }
      Map(sums, [&](Floats x, int v) { return Slope(x, slopes[v]); });
    }
  }

 private:
  enum class Kind { None, Floor, Clamp, HardSwish, Slopes, Other };

  template <int kRows, int kVectors, class Function>
  [[gnu::always_inline]] static void Map(Floats (&sums)[kRows][kVectors],
                                         const Function& function) {
    TENON_UNROLL
    for (int r = 0; r < kRows; ++r) {
      TENON_UNROLL
      for (int v = 0; v < kVectors; ++v) {
        sums[r][v] = function(sums[r][v], v);
      }
    }
  }

  static Kind KindOf(const FloatEpilogue& epilogue) {
    const Activation& last = epilogue.last;
    if (epilogue.first.kind != Activation::Kind::None) {
      return Kind::Other;
    }
    switch (last.kind) {
      case Activation::Kind::None:
        return Kind::None;
      case Activation::Kind::Clamp:
        return last.clamp.highest == kInfinity ? Kind::Floor : Kind::Clamp;
      case Activation::Kind::Slopes:
        return Kind::Slopes;
      case Activation::Kind::Unary:
        break;
    }
    return last.unary.function == ops::UnaryFunction::HardSwish   ? Kind::HardSwish
           : last.unary.function == ops::UnaryFunction::LeakyRelu ? Kind::Slopes
                                                                  : Kind::Other;
  }

  Kind kind_ = Kind::None;
  float lowest_ = 0;
  float highest_ = 0;
  /// For every channel, unless each has its own.
  float slope_ = 0;
  const float* slopes_ = nullptr;
};

}  // namespace tenon::cpu::TENON_ISA
