// The shape rules and the definitions of the recurrent operators.
#include "ops/recurrent.h"

#include <algorithm>
#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "ops/axes.h"
#include "ops/integer_lstm.h"
#include "ops/products.h"
#include "ops/validation.h"

namespace tenon {
namespace recurrent {
namespace {

/// A dimension that is a multiple of one of the layer's sizes.
struct Extent {
  int64_t& size;
  int64_t multiple = 1;
};

/// Checks an input against the sizes that are known, and learns the others from it.
void MatchShape(const Operands& inputs, int slot, std::string_view role,
                std::initializer_list<Extent> extents) {
  if (!inputs.Has(slot) || !inputs[slot].GetShape().HasRank()) {
    return;
  }
  const Shape& shape = inputs[slot].GetShape();
  Require(shape.Rank() == std::ssize(extents), "the shape of {} is {}, and must have rank {}", role,
          shape, extents.size());
  int axis = 0;
  for (const auto& [size, multiple] : extents) {
    if (const int64_t actual = shape[axis]; actual != Shape::kUnknown) {
      Require(actual % multiple == 0, "the shape of {} is {}, which does not divide into {} gates",
              role, shape, multiple);
      if (size == Shape::kUnknown) {
        size = actual / multiple;
      }
      Require(actual / multiple == size, "the shape of {} is {}, and must have {} on axis {}", role,
              shape, CheckedMultiply(size, multiple), axis);
    }
    ++axis;
  }
}

void MatchLstmShapes(const Operands& inputs, Geometry& sizes) {
  const Extent all_gates{sizes.units, sizes.gates};
  MatchShape(inputs, kCell, "the cell state", {{sizes.batch}, {sizes.units}});
  MatchShape(inputs, kPeepholes, "the peephole weights", {{sizes.units, sizes.gates - 1}});
  MatchShape(inputs, kProjection, "the projection", {{sizes.hidden}, {sizes.units}});
  MatchShape(inputs, kProjectionBias, "the projection's bias", {{sizes.hidden}});
  MatchShape(inputs, kNormalization, "the normalization's weights", {all_gates});
  MatchShape(inputs, kNormalizationBias, "the normalization's bias", {all_gates});
}

void CheckActivations(std::initializer_list<ops::GateActivation> activations) {
  for (const ops::GateActivation& activation : activations) {
    RequireEnumerator(activation.function, ops::GateFunction::Softplus, "gate function");
    Require(!std::isnan(activation.alpha) && !std::isnan(activation.beta),
            "an activation's alpha or beta is NaN");
  }
}

void CheckFloats(const Operands& inputs) {
  const DataType type = inputs[kData].Type();
  Require(IsFloat(type), "it takes floats, not {}", inputs[kData].Info());
  for (int slot = 0; slot < inputs.Count(); ++slot) {
    if (slot != kLengths && inputs.Has(slot)) {
      Require(inputs[slot].Type() == type, "input {} is {}, and the data is {}", slot,
              inputs[slot].Type(), type);
    }
  }
}

/// The two outputs that all layers have.
std::vector<TensorInfo> DescribeHidden(const Geometry& sizes, const TensorInfo& like) {
  const Shape sequence = sizes.recurrence.batch_major
                             ? Shape{sizes.batch, sizes.steps, sizes.hidden}
                             : Shape{sizes.steps, sizes.batch, sizes.hidden};
  return {WithShape(like, sequence), WithShape(like, {sizes.batch, sizes.hidden})};
}

std::vector<TensorInfo> InferRnn(const Operator& op, const Operands& inputs) {
  CheckActivations({op.As<ops::Rnn>().activation});
  CheckFloats(inputs);
  return DescribeHidden(Resolve(op, inputs), inputs[kData].Info());
}

std::vector<TensorInfo> InferGru(const Operator& op, const Operands& inputs) {
  CheckActivations({op.As<ops::Gru>().gate, op.As<ops::Gru>().candidate});
  CheckFloats(inputs);
  return DescribeHidden(Resolve(op, inputs), inputs[kData].Info());
}

void CheckDynamicLstm(const ops::DynamicLstm& op, const Operands& inputs, const Geometry& sizes) {
  for (int slot = 0; slot < inputs.Count(); ++slot) {
    if (slot == kLengths || !inputs.Has(slot)) {
      continue;
    }
    const TensorInfo& info = inputs[slot].Info();
    const bool is_bytes = (info.type == DataType::Int8 || info.type == DataType::UInt8) &&
                          info.quantization.Axis() == 0;
    Require(slot == kWeights || slot == kProjection ? is_bytes : info.type == DataType::Float32,
            "input {} cannot be {} with {}", slot, info, info.quantization);
  }
  Require(op.rounding != ops::DynamicLstm::Rounding::WholeBatch || !inputs.Has(kProjection),
          "it cannot have a projection");
  Require(std::max(sizes.units, sizes.hidden) <= ops::DynamicLstm::kMostUnits,
          "its sums could overflow");
}

std::vector<TensorInfo> InferLstm(const Operator& op, const Operands& inputs) {
  const ops::Lstm& lstm = *LstmOf(op);
  CheckActivations({lstm.gate, lstm.candidate, lstm.output});
  RequireEnumerator(lstm.coupling, ops::GateCoupling::ForgetFromInput, "coupling");
  for (const ops::Clamp& bounds : {lstm.cell_bounds, lstm.projection_bounds}) {
    Require(bounds.lowest <= bounds.highest, "the bounds {} and {} are not in order", bounds.lowest,
            bounds.highest);
  }
  Require(inputs.Has(kProjection) || !inputs.Has(kProjectionBias),
          "the projection has a bias and no weights");
  Require(inputs.Has(kNormalization) || !inputs.Has(kNormalizationBias),
          "the normalization has a bias and no weights");
  const Geometry sizes = Resolve(op, inputs);
  const bool is_float = IsFloat(inputs[kData].Type());
  if (const auto* dynamic = op.If<ops::DynamicLstm>()) {
    CheckDynamicLstm(*dynamic, inputs, sizes);
  } else if (is_float) {
    CheckFloats(inputs);
    Require(lstm.gate_scales.empty() && !lstm.cell_output,
            "gate_scales and cell_output are only for integers");
  } else {
    CheckIntegerLstm(lstm, inputs);
  }
  auto outputs = DescribeHidden(sizes, inputs[is_float ? kData : kHidden].Info());
  outputs.push_back(WithShape(inputs[is_float ? kData : kCell].Info(), {sizes.batch, sizes.units}));
  return outputs;
}

void EvaluateLayer(const Operator& op, const Operands& inputs,
                   std::span<const MutableTensorView> outputs) {
  (IsFloat(inputs[kData].Type()) ? EvaluateFloats : EvaluateIntegerLstm)(op, inputs, outputs);
}

int64_t CountOperations(const Operator& op, const Operands& inputs,
                        std::span<const TensorInfo> outputs) {
  const Geometry sizes = Resolve(op, inputs);
  return CountProductOperations(outputs[0],
                                (sizes.gates + (inputs.Has(kProjection) ? 1 : 0)) * sizes.units);
}

constexpr OperatorDefinition Define(std::string_view name, int last_slot,
                                    decltype(OperatorDefinition::infer) infer) {
  return {.name = name,
          .required_inputs = 2,
          .max_inputs = last_slot + 1,
          .infer = infer,
          .evaluate = EvaluateLayer,
          .count_operations = CountOperations,
          .is_product = true};
}

}  // namespace

StateRounding StateRounding::Covering(ops::DynamicLstm::Rounding rule, float lowest,
                                      float highest) {
  const bool is_symmetric = rule == ops::DynamicLstm::Rounding::Symmetric;
  const float scale =
      is_symmetric ? std::max(-lowest, highest) / INT8_MAX : (highest - lowest) / UINT8_MAX;
  if (!std::isfinite(scale)) {
    return {std::numeric_limits<float>::quiet_NaN()};
  }
  // Denormals count as zero in a recurrent layer.
  if (!std::isnormal(scale)) {
    return {};
  }
  const float zero_point = is_symmetric ? -INT8_MIN : std::nearbyint(-lowest / scale);
  return {scale, static_cast<int32_t>(std::min<float>(zero_point, UINT8_MAX))};
}

void Geometry::CheckLengths(const int32_t* lengths) const {
  for (int64_t sequence = 0; lengths != nullptr && sequence < batch; ++sequence) {
    Require(lengths[sequence] >= 0 && lengths[sequence] <= steps,
            "sequence {} has the length {}, and there are {} steps", sequence, lengths[sequence],
            steps);
  }
}

Geometry Resolve(const Operator& op, const Operands& inputs) {
  const auto* lstm = LstmOf(op);
  const auto* gru = op.If<ops::Gru>();
  Geometry sizes = lstm != nullptr  ? Geometry{lstm->recurrence, GateCount(*lstm)}
                   : gru != nullptr ? Geometry{gru->recurrence, 3}
                                    : Geometry{op.As<ops::Rnn>().recurrence, 1};
  Require(sizes.recurrence.clip > 0, "the clip {} is not positive", sizes.recurrence.clip);
  if (inputs.Has(kLengths)) {
    Require(inputs[kLengths].Info().GetEncoding() == Encoding{DataType::Int32},
            "the lengths must be plain int32, not {}", inputs[kLengths].Info());
  }
  int64_t& hidden = inputs.Has(kProjection) ? sizes.hidden : sizes.units;
  const bool batch_major = sizes.recurrence.batch_major;
  const Extent all_gates{sizes.units, sizes.gates};
  MatchShape(inputs, kWeights, "the recurrent weights", {all_gates, {hidden}});
  MatchShape(inputs, kData, "the projected data",
             {{batch_major ? sizes.batch : sizes.steps},
              {batch_major ? sizes.steps : sizes.batch},
              all_gates});
  MatchShape(inputs, kLengths, "the lengths", {{sizes.batch}});
  MatchShape(inputs, kHidden, "the hidden state", {{sizes.batch}, {hidden}});
  if (lstm != nullptr) {
    MatchLstmShapes(inputs, sizes);
  } else {
    MatchShape(inputs, kGruBias, "the recurrent bias", {all_gates});
  }
  sizes.hidden = hidden;
  Require(sizes.units != 0 && sizes.hidden != 0, "it has no units");
  return sizes;
}

}  // namespace recurrent

const OperatorDefinition& ops::Rnn::Definition() {
  static constexpr auto kDefinition =
      recurrent::Define("Rnn", recurrent::kHidden, recurrent::InferRnn);
  return kDefinition;
}

const OperatorDefinition& ops::Gru::Definition() {
  static constexpr auto kDefinition =
      recurrent::Define("Gru", recurrent::kGruBias, recurrent::InferGru);
  return kDefinition;
}

const OperatorDefinition& ops::Lstm::Definition() {
  static constexpr auto kDefinition =
      recurrent::Define("Lstm", recurrent::kNormalizationBias, recurrent::InferLstm);
  return kDefinition;
}

const OperatorDefinition& ops::DynamicLstm::Definition() {
  static constexpr auto kDefinition =
      recurrent::Define("DynamicLstm", recurrent::kNormalizationBias, recurrent::InferLstm);
  return kDefinition;
}

}  // namespace tenon
