#include "cpu/early_packing.h"

#include <algorithm>
#include <optional>

#include "cpu/routines/product_kernels.h"
#include "cpu/routines/routines.h"
#include "graph/evaluation.h"
#include "ops/dynamic_matmul.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {
namespace {

/// One window of the data.
Shape OneWindow(const ops::Convolution& convolution, const Shape& weights) {
  Shape data = weights;
  data[0] = 1;
  for (int axis = 0; axis < std::ssize(convolution.window.dilations); ++axis) {
    data[axis + 1] = CheckedAdd(
        CheckedMultiply(weights[axis + 1] - 1, convolution.window.dilations[axis]), int64_t{1});
  }
  data[data.Rank() - 1] *= convolution.groups;
  return data;
}

/// Nothing if other data could get another packing.
std::optional<Shape> SmallestData(const Layer& layer) {
  const Value* weights = layer.Input(1);
  if (weights == nullptr || weights->GetConstant() == nullptr ||
      weights->Info().shape.ElementCount() == 0) {
    return std::nullopt;
  }
  const Shape& shape = weights->Info().shape;
  if (const ops::MatMul* matmul = MatMulOf(layer)) {
    return Shape{ResolveMatMul(*matmul, Shape::OfRank(1), shape).depth};
  }
  if (layer.Op().Is<ops::DynamicMatMul>()) {
    return Shape{1, shape[0]};
  }
  const auto* convolution = layer.Op().If<ops::Convolution>();
  return convolution != nullptr && !MaySuitWinograd(layer)
             ? std::optional(OneWindow(*convolution, shape))
             : std::nullopt;
}

/// The layer's values as they are with data of a given shape.
class StandIn final : public Specialization {
 public:
  StandIn(const Layer& layer, const Shape& shape) : layer_(layer), data_(layer.Input(0)->Info()) {
    data_.shape = shape;
  }

  const TensorInfo& InfoOf(const Value& value) const override {
    return &value == layer_.Input(0) ? data_ : value.Info();
  }
  const TensorView* ValuesOf(const Value& /*value*/) const override { return nullptr; }

 private:
  const Layer& layer_;
  TensorInfo data_;
};

}  // namespace

bool PackEarly(const Resources& resources, const Layer& layer) {
  const std::optional<Shape> data = SmallestData(layer);
  if (!data) {
    return false;
  }
  const StandIn stand_in(layer, *data);
  std::vector<Layout> inputs;
  for (const Value* value : layer.Inputs()) {
    if (value != nullptr && !stand_in.InfoOf(*value).shape.IsKnown()) {
      return false;
    }
    inputs.push_back(value != nullptr ? Layout::Dense(stand_in.InfoOf(*value)) : Layout{});
  }
  Layout output;
  const Fusion none;
  const Request request{resources, layer, none, stand_in, inputs, {&output, 1}};
  output = Layout::Dense(
      InferOutputs(layer.Op(), Request::ShapeOperands(request).Get(), layer.OutputEncoding())[0]);
  const ScopedFloatMode mode(/*flushes_denormals=*/false);
  FindImplementation(layer.Op())->plan(request);
  return true;
}

}  // namespace tenon::cpu
