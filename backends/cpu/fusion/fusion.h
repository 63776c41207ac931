// Which of the layers after another can run inside its kernel.
#pragma once

#include <functional>
#include <vector>

#include "tenon/backend/layer.h"
#include "tenon/ops/elementwise.h"

namespace tenon::cpu {

/// The layers that follow a step's first, in this order. Any may be null. A convolution or a
/// `MatMul` takes all three, and a `Binary` may take a last `Clamp`.
struct Fusion {
  /// An activation. There is none here without an `add`.
  const Layer* first = nullptr;
  const Layer* add = nullptr;
  const Layer* last = nullptr;
  /// The other operand of `add`. Its shape may turn out to differ from the result's.
  const Value* residual = nullptr;
  /// The constant slopes of the activation that is a `PRelu`: one, or one for each channel.
  const Value* slopes = nullptr;
  /// Whether the kernel runs with denormals as zero: see denormals.h.
  bool flushes_denormals = false;
  /// The `SquaredDifference` that comes before a `Reduce`, and whose operands take its data's
  /// place.
  const Layer* differences = nullptr;
};

/// A fused step's inputs are its first layer's, and then these.
inline constexpr int kResidualSlot = 5;
inline constexpr int kSlopesSlot = 6;
/// For a `Reduce` with differences.
inline constexpr int kCentersSlot = 2;

/// Whether a layer is on this back end, and in no step yet.
using IsFree = std::function<bool(const Layer*)>;

/// The layers that one kernel runs. A step is a chain of one or more groups.
struct FusionGroup {
  const Layer* head;
  Fusion fusion{};

  std::vector<const Layer*> Layers() const;
  /// By slot.
  std::vector<const Value*> Operands() const;
  const Value* Output() const {
    const Layer* last = fusion.last != nullptr ? fusion.last : fusion.add;
    return (last != nullptr ? last : head)->Output();
  }
  /// The only reader of that result, if it is free. Otherwise null.
  const Layer* Next(const IsFree& is_free) const;
};

FusionGroup FindGroup(const Layer& head, const IsFree& is_free);

/// The bounds of a `Clamp`, and none for null or another layer.
ops::Clamp BoundsOf(const Layer* layer);

/// Whether the layer is a `Unary`, or a `Binary`, of this function.
template <class Descriptor>
bool Applies(const Layer& layer, decltype(Descriptor::function) function) {
  const auto* op = layer.Op().If<Descriptor>();
  return op != nullptr && op->function == function;
}

inline const Value* OtherOperand(const Layer& binary, const Value* value) {
  return binary.Input(binary.Input(0) == value ? 1 : 0);
}

}  // namespace tenon::cpu
