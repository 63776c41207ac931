// The activations that are cheap enough for a tile to apply while its sums are in registers.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/tiling.h"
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
      ForEachSum(sums, [lowest = Splat(lowest_)](Floats& x, int, int) { x = Max(lowest, x); });
    }
    if (kind_ == Kind::Clamp) {
      ForEachSum(sums, [highest = Splat(highest_)](Floats& x, int, int) { x = Min(highest, x); });
    }
  }

  /// Each row's vector starts at `channel`, and `count` channels are left.
  template <int kRows>
  [[gnu::always_inline]] void Apply(Floats (&sums)[kRows][1], int64_t channel,
                                    int64_t count) const {
    if (OnlyBounds()) {
      Bound(sums);
    } else if (kind_ == Kind::HardSwish) {
      ForEachSum(sums, [](Floats& x, int, int) { x = HardSwish(x); });
    } else if (kind_ == Kind::Slopes) {
      const Floats slopes = slopes_ == nullptr ? Splat(slope_) : LoadUpTo(slopes_ + channel, count);
      ForEachSum(sums, [=](Floats& x, int, int) { x = Slope(x, slopes); });
    }
  }

 private:
  enum class Kind { None, Floor, Clamp, HardSwish, Slopes, Other };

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
