#include "tenon/ops/resize.h"

#include <cmath>
#include <cstring>

#include "ops/data_movement.h"
#include "ops/elements.h"
#include "ops/resize_taps.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"
#include "tenon/backend/geometry.h"
#include "tenon/backend/quantized.h"

namespace tenon {
namespace {

std::vector<TensorInfo> InferResize(const Operator& op, const Operands& inputs) {
  const auto& resize = op.As<ops::Resize>();
  const TensorInfo& input = inputs[0].Info();
  RequireWholeTensorScale(input);
  if (resize.interpolation != ops::Interpolation::Nearest) {
    RequireNumbers(input);
  }
  return {WithShape(input, ResolveResize(resize, inputs).shape)};
}

/// Reads the input around one output position after another.
class Sampler {
 public:
  Sampler(const ops::Resize& resize, const Operands& inputs)
      : Sampler(resize, inputs[0], ResolveResize(resize, inputs)) {}

  void Next() { walk_.Next(); }

  bool IsOutside() const {
    for (int axis = 0; axis < rank_; ++axis) {
      if (taps_[axis].outside[walk_.Position(axis)]) {
        return true;
      }
    }
    return false;
  }

  /// The element that is read if every axis has one tap.
  int64_t NearestIndex() const {
    int64_t index = 0;
    for (int axis = 0; axis < rank_; ++axis) {
      index += taps_[axis].indices[walk_.Position(axis)] * strides_[axis];
    }
    return index;
  }

  /// Interpolates along `axis` and those inside it, in the block that starts at `first`.
  double Real(int axis = 0, int64_t first = 0) const {
    if (axis == rank_) {
      return reader_.Real(first);
    }
    double sum = 0;
    ForEachTap(axis, [&](int64_t offset, double weight) {
      sum += weight * Real(axis + 1, first + offset);
    });
    return sum;
  }

  /// The same over centered values, by the quantized formula.
  float Centered(int axis = 0, int64_t first = 0) const {
    if (axis == rank_) {
      return static_cast<float>(reader_.Centered(first));
    }
    float sum = 0;
    ForEachTap(axis, [&](int64_t offset, double weight) {
      sum = quantized::AddTap(sum, weight, Centered(axis + 1, first + offset));
    });
    return sum;
  }

 private:
  Sampler(const ops::Resize& resize, const TensorView& input, const ResizeGeometry& geometry)
      : reader_(input),
        rank_(geometry.shape.Rank()),
        strides_(DenseStrides(input.GetShape())),
        walk_(geometry.shape) {
    for (int axis = 0; axis < rank_; ++axis) {
      taps_.emplace_back(resize, geometry.axes[axis]);
    }
  }

  template <class Visit>
  void ForEachTap(int axis, const Visit& visit) const {
    const ResizeTaps& taps = taps_[axis];
    const int64_t first = walk_.Position(axis) * taps.count;
    for (int64_t tap = first; tap < first + taps.count; ++tap) {
      visit(taps.indices[tap] * strides_[axis], taps.weights[tap]);
    }
  }

  ElementReader reader_;
  int rank_;
  Strides strides_;
  StridedWalk walk_;
  std::vector<BudgetedTaps> taps_;
};

void EvaluateResize(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const auto& resize = op.As<ops::Resize>();
  const TensorInfo& input = inputs[0].Info();
  const TensorInfo& output = outputs[0].Info();
  const ElementWriter writer(outputs[0]);
  const bool copies = resize.interpolation == ops::Interpolation::Nearest &&
                      input.GetEncoding() == output.GetEncoding();
  const bool rounds = IsExact(output);
  Sampler sampler(resize, inputs);
  const int64_t count = output.shape.ElementCount();
  for (int64_t index = 0; index < count; ++index, sampler.Next()) {
    if (sampler.IsOutside()) {
      writer.SetReal(index, resize.extrapolation);
    } else if (copies) {
      std::memcpy(MutableElementAddress(outputs[0], index),
                  ElementAddress(inputs[0], sampler.NearestIndex()), SizeOf(input.type));
    } else if (input.quantization && output.quantization) {
      const float ratio = quantized::Ratio(input.quantization.Scale(), writer.Scale(index));
      writer.SetSteps(index, sampler.Centered() * ratio);
    } else {
      writer.SetReal(index, rounds ? std::rint(sampler.Real()) : sampler.Real());
    }
  }
}

}  // namespace

const OperatorDefinition& ops::Resize::Definition() {
  // The region decides no shape, but back ends need it as early to lay out their taps.
  static constexpr OperatorDefinition kDefinition{.name = "Resize",
                                                  .max_inputs = 4,
                                                  .shape_operands = 0b1110,
                                                  .can_requantize = true,
                                                  .infer = InferResize,
                                                  .evaluate = EvaluateResize};
  return kDefinition;
}

}  // namespace tenon
