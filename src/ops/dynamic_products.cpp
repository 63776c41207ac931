#include "ops/dynamic_products.h"

#include <array>

#include "ops/formula.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/elementwise.h"
#include "tenon/ops/quantization.h"

namespace tenon {
namespace {

/// The shapes are those of the same product in floats.
template <class Descriptor>
std::vector<TensorInfo> InferDynamicProduct(const Operator& op, const Operands& inputs) {
  const Operator product = op.As<Descriptor>().product;
  const TensorView data(nullptr, {DataType::Float32, inputs[0].GetShape()});
  const TensorView bias(nullptr,
                        {DataType::Float32, inputs.Has(2) ? inputs[2].GetShape() : Shape()});
  const TensorView weights(nullptr, {DataType::Float32, inputs[1].GetShape()});
  const std::array<const TensorView*, 3> floats{&data, &weights, inputs.Has(2) ? &bias : nullptr};
  return product.GetDefinition().infer(product, Operands(floats));
}

template <class Descriptor>
Formula::Term ScaledProduct(Formula& formula, const Operator& op, const Operands& inputs) {
  using Term = Formula::Term;
  constexpr ops::Binary kMultiply{ops::BinaryFunction::Multiply};
  const Term bias = inputs.Has(2) ? &inputs[2] : nullptr;
  const bool adds_floats = bias != nullptr && bias->Type() == DataType::Float32;
  const Term centered = formula.Apply(ops::DequantizeLinear{DataType::Int16},
                                      {&inputs[0], nullptr, &inputs[ops::kDynamicZeroPoints]});
  const Term sums = formula.Apply(op.As<Descriptor>().product,
                                  {centered, &inputs[1], adds_floats ? nullptr : bias},
                                  Encoding{DataType::Int32});
  Term y = formula.Apply(kMultiply, {formula.Apply(ops::Cast{DataType::Float32}, {sums}),
                                     &inputs[ops::kDynamicScales]});
  if (const Quantization& quantization = inputs[1].Info().quantization) {
    const TensorView scales(quantization.Scales().data(), {std::ssize(quantization.Scales())});
    y = formula.Apply(kMultiply, {y, &scales});
  }
  return adds_floats ? formula.Apply(ops::Binary{}, {y, bias}) : y;
}

template <class Descriptor>
int64_t CountDynamicProduct(const Operator& op, const Operands& inputs,
                            std::span<const TensorInfo> outputs) {
  const Operator product = op.As<Descriptor>().product;
  return product.GetDefinition().count_operations(product, inputs, outputs);
}

template <class Descriptor>
constexpr OperatorDefinition DefineDynamicProduct(std::string_view name) {
  return {.name = name,
          .required_inputs = 2,
          .max_inputs = 5,
          .infer = InferDynamicProduct<Descriptor>,
          .evaluate = Formula::Evaluate<ScaledProduct<Descriptor>>,
          .count_operations = CountDynamicProduct<Descriptor>,
          .is_product = true};
}

}  // namespace

const OperatorDefinition& ops::DynamicMatMul::Definition() {
  static constexpr auto kDefinition = DefineDynamicProduct<DynamicMatMul>("DynamicMatMul");
  return kDefinition;
}

const OperatorDefinition& ops::DynamicConvolution::Definition() {
  static constexpr auto kDefinition =
      DefineDynamicProduct<DynamicConvolution>("DynamicConvolution");
  return kDefinition;
}

bool ops::SuitDynamicProduct(const TensorInfo& weights, int64_t channels) {
  return (weights.type == DataType::Int8 || weights.type == DataType::UInt8) &&
         weights.shape.IsKnown() && weights.shape.ElementCount() > 0 &&
         weights.shape.ElementCount() / channels <= kDeepestDynamicSum;
}

}  // namespace tenon
