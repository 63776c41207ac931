// The RNN operators and SVDF.
#include "formats/tflite/recurrent.h"

#include "base/arithmetic.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;

constexpr ops::MatMul kDense{.transpose_b = true};

/// From `first`, the inputs are the weights, the recurrent weights, the bias and the state.
const Value* ReadRnnDirection(Node& node, const Direction& direction, int activation_id, int first,
                              int auxiliary_weights = 0) {
  RequireRank(direction.data, 3, "data");
  RequireRank(node.Input(first), 2, "weights");
  RequireSupported(IsFloat(TypeOf(direction.data)), "data of {} is not supported",
                   TypeOf(direction.data));
  const Value* x = node.Add(
      kDense, {direction.data, FloatWeights(node, node.Input(first)), node.Input(first + 2)});
  if (direction.auxiliary != nullptr) {
    const Value* weights = FloatWeights(node, node.Input(auxiliary_weights));
    x = node.Binary(Add, x, node.Add(kDense, {direction.auxiliary, weights}));
  }
  const Values outputs =
      node.AddLayer(ops::Rnn{direction.recurrence, ReadGateActivation(node, activation_id)},
                    {x, FloatWeights(node, node.Input(first + 1)), nullptr,
                     ReadState(node, first + 3, node.InputSize(first, 0))});
  KeepState(node, first + 3, outputs[1]);
  return outputs[0];
}

Values ReadRnn(Node& node) {
  constexpr int kActivation = 0;
  constexpr int kAsymmetricInputs = 1;
  node.Ignore(kAsymmetricInputs);  // Here and below, float data is never quantized on the way in.
  return ReadOneStep(
      node, [&](const Value* x) { return ReadRnnDirection(node, {{}, x}, kActivation, 1); });
}

Values ReadSequenceRnn(Node& node) {
  constexpr Field<bool> kTimeMajor{0};
  constexpr int kActivation = 1;
  constexpr int kAsymmetricInputs = 2;
  node.Ignore(kAsymmetricInputs);
  const Direction direction{{.batch_major = !node.Option(kTimeMajor)}, node.Input(0)};
  return {ReadRnnDirection(node, direction, kActivation, 1)};
}

Values ReadBidirectionalRnn(Node& node) {
  constexpr Field<bool> kTimeMajor{0};
  constexpr int kActivation = 1;
  constexpr Field<bool> kMergeOutputs{2};
  constexpr int kAsymmetricInputs = 3;
  constexpr int kAuxiliary = 9;
  node.Ignore(kAsymmetricInputs);
  const Bidirectional layer{node.Option(kTimeMajor), node.Option(kMergeOutputs), kAuxiliary,
                            node.OptionalInput(kAuxiliary + 1) != nullptr};
  return ReadBothDirections(node, layer, [&](const Direction& direction) {
    const bool is_backward = direction.recurrence.reverse;
    return ReadRnnDirection(node, direction, kActivation, is_backward ? 5 : 1,
                            kAuxiliary + (is_backward ? 2 : 1));
  });
}

/// The newest entry of each filter's memory, in the state's encoding.
const Value* ComputeFeatures(Node& node, const Encoding& state) {
  const Value* x = node.Input(0);
  if (IsFloat(TypeOf(x))) {
    return node.Add(kDense, {x, FloatWeights(node, node.Input(1))});
  }
  const Quantization& data = x->Info().quantization;
  const Quantization& weights = node.Input(1)->Info().quantization;
  RequireSupported(TypeOf(x) == DataType::Int8 && data.Count() == 1 && weights.Count() == 1 &&
                       state.quantization.Count() == 1 &&
                       node.Input(2)->Info().quantization.Count() == 1,
                   "integer data must be int8, and every tensor must have one scale");
  const Value* sums = node.Add(kDense, {x, node.Input(1)}, Encoding{DataType::Int32});
  const Value* reals =
      node.Binary(Multiply, node.Cast(sums, DataType::Float32), data.Scale() * weights.Scale());
  return node.Add(ops::Quantize{state}, {reals});
}

/// Each filter remembers its last few features, and a unit sums the weighted memories of `rank`
/// filters. Nothing is fed back, so ordinary layers do it.
Values ReadSvdf(Node& node) {
  constexpr Field<int32_t> kRank{0};
  constexpr int kActivation = 1;
  constexpr int kAsymmetricInputs = 2;
  constexpr int kTimeWeights = 2;
  constexpr int kState = 4;
  node.Ignore(kAsymmetricInputs);
  RequireRank(node.Input(0), 2, "data");
  RequireRank(node.Input(1), 2, "feature weights");
  RequireRank(node.Input(kTimeWeights), 2, "time weights");
  const int64_t filters = node.InputSize(kTimeWeights, 0);
  const int64_t memory = node.InputSize(kTimeWeights, 1);
  const int64_t rank = node.Option(kRank);
  Require(rank > 0 && filters % rank == 0, "{} filters do not divide by the rank {}", filters,
          rank);
  const int64_t units = filters / rank;

  const Value* state = node.Reshape(ReadState(node, kState, CheckedMultiply(filters, memory)),
                                    {-1, filters, memory});
  const Value* newest = ComputeFeatures(node, state->Info().GetEncoding());
  const Value* older = node.Add(
      ops::Slice{}, {state, node.Integers({1}), node.Integers({memory}), node.Integers({2})});
  state =
      node.Add(ops::Concat{2}, {older, node.Add(ops::Unsqueeze{}, {newest, node.Integers({2})})});
  KeepState(node, kState, state);

  const bool is_float = IsFloat(TypeOf(node.Input(0)));
  const Value* weights = node.Input(kTimeWeights);
  const Value* bias = node.OptionalInput(3);
  if (is_float) {
    weights = FloatWeights(node, weights);
  } else {
    if (bias != nullptr) {
      bias = node.Binary(Multiply, node.Cast(bias, DataType::Float32),
                         state->Info().quantization.Scale() * weights->Info().quantization.Scale());
    }
    state = node.Add(ops::Dequantize{}, {state});
    weights = node.Add(ops::Dequantize{}, {weights});
  }
  const Value* terms =
      node.Reshape(node.Binary(Multiply, state, weights), {-1, units, rank * memory});
  const Value* y = node.Add(ops::Reduce{ops::ReduceFunction::Sum}, {terms, node.Integers({2})});
  if (bias != nullptr) {
    y = node.Binary(Add, y, node.Reshape(bias, {units}));
  }
  if (is_float) {
    return {node.Activate(y, kActivation)};
  }
  // TFLite takes no other activation, and then leaves it to the output's range.
  RequireSupported(ReadGateActivation(node, kActivation).function == ops::GateFunction::Relu,
                   "with integers, the only activation that is supported is RELU");
  return {node.Add(ops::Quantize{node.OutputEncoding()}, {y})};
}

constexpr Translation kTranslations[] = {
    {"BIDIRECTIONAL_SEQUENCE_RNN", ReadBidirectionalRnn, OptionsType::BidirectionalSequenceRnn},
    {"RNN", ReadRnn, OptionsType::Rnn},
    {"SVDF", ReadSvdf, OptionsType::Svdf},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", ReadSequenceRnn, OptionsType::SequenceRnn},
};

}  // namespace

ops::GateActivation ReadGateActivation(Node& node, int id) {
  using enum ops::GateFunction;
  // In the order of the schema's enumeration.
  constexpr ops::GateActivation kActivations[] = {
      {Affine, 1, 0}, {Relu}, {Clamp, -1, 1}, {Clamp, 0, 6}, {Tanh}};
  const uint8_t number = node.Option(Field<uint8_t>{id});
  RequireSupported(number < std::size(kActivations), "fused activation number {} is not supported",
                   static_cast<int>(number));
  return kActivations[number];
}

const Value* FloatWeights(Node& node, const Value* weights) {
  if (IsFloat(TypeOf(weights))) {
    return node.Cast(weights, DataType::Float32);
  }
  const Quantization& quantization = weights->Info().quantization;
  if (TypeOf(weights) == DataType::UInt8 && quantization.Count() == 1) {
    // Early converters stored signed weights in tensors that they marked as uint8.
    weights = node.Reinterpret(weights, {DataType::Int8, {quantization.Scale(), 0}});
  }
  RequireSupported(TypeOf(weights) == DataType::Int8 && quantization,
                   "weights of {} under float data are not supported", weights->Info());
  return node.Add(ops::Dequantize{}, {weights});
}

const Value* ReadState(Node& node, int slot, int64_t size) {
  Require(size > 0, "it has no units");
  return node.Reshape(node.Input(slot), {-1, size});
}

void KeepState(Node& node, int slot, const Value* state) {
  if (node.InputEntry(slot).is_variable) {
    node.Update(slot,
                node.Add(ops::Reshape{}, {state, node.Add(ops::Shape{}, {node.Input(slot)})}));
  }
}

Values ReadOneStep(Node& node, const std::function<const Value*(const Value*)>& read) {
  RequireRank(node.Input(0), 2, "data");
  const Value* first_axis = node.Integers({0});
  const Value* y = read(node.Add(ops::Unsqueeze{}, {node.Input(0), first_axis}));
  return {node.Add(ops::Squeeze{}, {y, first_axis})};
}

Values ReadBothDirections(Node& node, const Bidirectional& layer,
                          const std::function<const Value*(const Direction&)>& read) {
  const Value* x = node.Input(0);
  const Value* other = layer.has_auxiliary_weights ? node.Input(layer.auxiliary_slot)
                                                   : node.OptionalInput(layer.auxiliary_slot);
  const Value* auxiliary = layer.has_auxiliary_weights ? other : nullptr;
  const Value* backward_data = other != nullptr && auxiliary == nullptr ? other : x;
  const Value* forward = read({{false, !layer.time_major}, x, auxiliary});
  const Value* backward = read({{true, !layer.time_major}, backward_data, auxiliary});
  if (layer.merges_outputs) {
    return {node.Add(ops::Concat{2}, {forward, backward})};
  }
  return {forward, backward};
}

std::span<const Translation> RecurrentOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite
