#include "cpu/products/early_packing.h"

#include <algorithm>
#include <map>
#include <optional>

#include "cpu/products/product_kernels.h"
#include "cpu/products/winograd.h"
#include "cpu/routines.h"
#include "graph/evaluation.h"
#include "ops/dynamic_products.h"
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

/// Winograd's packing depends on the size of the images. An open batch is most often 1.
std::optional<Shape> StandInImages(const Resources& resources, const Layer& layer,
                                   const ops::Convolution& convolution) {
  if (resources.winograd && MaySuitLineWinograd(layer)) {
    const Shape data = UsualLineData(layer, OneWindow(convolution, layer.Input(1)->Info().shape));
    return data.ElementCount() > 0 ? std::optional(data) : std::nullopt;
  }
  if (!MaySuitWinograd(layer) || (!resources.winograd && IsFloat(layer.Input(0)->Info().type))) {
    return OneWindow(convolution, layer.Input(1)->Info().shape);
  }
  Shape data = layer.Input(0)->Info().shape;
  if (data.HasRank() && data[0] == Shape::kUnknown) {
    data[0] = 1;
  }
  return data.IsKnown() && data.ElementCount() > 0 ? std::optional(data) : std::nullopt;
}

std::optional<Shape> StandInData(const Resources& resources, const Layer& layer) {
  const Value* weights = layer.Input(1);
  if (weights == nullptr || weights->GetConstant() == nullptr ||
      weights->Info().shape.ElementCount() == 0 ||
      std::ranges::count(layer.Inputs(), layer.Input(0)) > 1) {
    return std::nullopt;
  }
  const Shape& shape = weights->Info().shape;
  if (const ops::MatMul* matmul = MatMulOf(layer)) {
    return Shape{ResolveMatMul(*matmul, Shape::OfRank(1), shape).depth};
  }
  if (const auto* dynamic = layer.Op().If<ops::DynamicConvolution>()) {
    return OneWindow(dynamic->product, shape);
  }
  const auto* convolution = layer.Op().If<ops::Convolution>();
  return convolution != nullptr ? StandInImages(resources, layer, *convolution) : std::nullopt;
}

/// The layer's values as they are with data of a given shape, and one scale for dynamic data.
class StandIn final : public Specialization {
 public:
  StandIn(const Layer& layer, const Shape& shape) {
    Replace(*layer.Input(0), shape);
    if (ops::IsDynamicProduct(layer.Op())) {
      Replace(*layer.Input(ops::kDynamicScales), {});
      Replace(*layer.Input(ops::kDynamicZeroPoints), {});
    }
  }

  const TensorInfo& InfoOf(const Value& value) const override {
    const auto found = replaced_.find(&value);
    return found != replaced_.end() ? found->second : value.Info();
  }
  const TensorView* ValuesOf(const Value& /*value*/) const override { return nullptr; }

 private:
  void Replace(const Value& value, const Shape& shape) {
    replaced_.emplace(&value, value.Info()).first->second.shape = shape;
  }

  std::map<const Value*, TensorInfo> replaced_;
};

}  // namespace

std::unique_ptr<Routine> PlanEarly(const Resources& resources, const Layer& layer) {
  const std::optional<Shape> data = StandInData(resources, layer);
  if (!data) {
    return nullptr;
  }
  const StandIn stand_in(layer, *data);
  std::vector<Layout> inputs;
  for (const Value* value : layer.Inputs()) {
    if (value != nullptr && !stand_in.InfoOf(*value).shape.IsKnown()) {
      return nullptr;
    }
    inputs.push_back(value != nullptr ? Layout::Dense(stand_in.InfoOf(*value)) : Layout{});
  }
  Layout output;
  const Fusion none;
  const Request request{resources, layer, none, stand_in, inputs, {&output, 1}};
  output = Layout::Dense(
      InferOutputs(layer.Op(), Request::ShapeOperands(request).Get(), layer.OutputEncoding())[0]);
  const ScopedFloatMode mode(FloatMode::Standard());
  return FindImplementation(layer.Op())->plan(request);
}

}  // namespace tenon::cpu
