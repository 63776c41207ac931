// The RNN operators and SVDF.
#include "formats/tflite/recurrent.h"

#include "base/arithmetic.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/matmul.h"

namespace tenon::tflite {
namespace {

constexpr ops::MatMul kDense{.transpose_b = true};

/// From `first`, the inputs are the weights, the recurrent weights, the bias and the state.
Term ReadRnnDirection(Node& node, const Direction& direction, Activation activation, int first,
                      int auxiliary_weights = 0) {
  RequireRank(direction.data, 3, "data");
  const Term weights = node.Input(first, 2, "weights");
  RequireSupported(IsFloat(TypeOf(direction.data)), "data of {} is not supported",
                   TypeOf(direction.data));
  Term x = node.Add(kDense, {direction.data, FloatWeights(weights), node.Input(first + 2)});
  if (direction.auxiliary != nullptr) {
    x = x + node.Add(kDense, {direction.auxiliary, FloatWeights(node.Input(auxiliary_weights))});
  }
  const Terms outputs = node.AddLayer(ops::Rnn{direction.recurrence, AsGateActivation(activation)},
                                      {x, FloatWeights(node.Input(first + 1)), nullptr,
                                       ReadState(node, first + 3, node.InputSize(first, 0))});
  node.KeepState(first + 3, outputs[1]);
  return outputs[0];
}

Values ReadRnn(Node& node) {
  // Here and below, float data is never quantized on the way in.
  const auto [activation, asymmetric_inputs] = node.Options<Activation, Unread>();
  const Term one_step = node.Input(0, 2, "data").Unsqueeze({0});
  return {ReadRnnDirection(node, {{}, one_step}, activation, 1).Squeeze({0})};
}

Values ReadSequenceRnn(Node& node) {
  const auto [time_major, activation, asymmetric_inputs] = node.Options<bool, Activation, Unread>();
  return {ReadRnnDirection(node, {{.batch_major = !time_major}, node.Input(0)}, activation, 1)};
}

Values ReadBidirectionalRnn(Node& node) {
  constexpr int kAuxiliary = 9;
  const auto [time_major, activation, merges_outputs, asymmetric_inputs] =
      node.Options<bool, Activation, bool, Unread>();
  const Bidirectional layer{time_major, merges_outputs, kAuxiliary,
                            node.OptionalInput(kAuxiliary + 1) != nullptr};
  return ReadBothDirections(node, layer, [&](const Direction& direction) {
    const bool is_backward = direction.recurrence.reverse;
    return ReadRnnDirection(node, direction, activation, is_backward ? 5 : 1,
                            kAuxiliary + (is_backward ? 2 : 1));
  });
}

/// The newest entry of each filter's memory, in the state's encoding.
Term ComputeFeatures(Node& node, const Encoding& state) {
  const Term x = node.Input(0);
  if (IsFloat(x.Type())) {
    return node.Add(kDense, {x, FloatWeights(node.Input(1))});
  }
  const Quantization& data = x->Info().quantization;
  const Quantization& weights = node.Input(1)->Info().quantization;
  RequireSupported(x.Type() == DataType::Int8 && data.Count() == 1 && weights.Count() == 1 &&
                       state.quantization.Count() == 1 &&
                       node.Input(2)->Info().quantization.Count() == 1,
                   "integer data must be int8, and every tensor must have one scale");
  const Term sums = node.Add(kDense, {x, node.Input(1)}, Encoding{DataType::Int32});
  const Term reals = sums.Cast(DataType::Float32) * (data.Scale() * weights.Scale());
  return reals.Apply(ops::Quantize{state});
}

/// Each filter remembers its last few features, and a unit sums the weighted memories of `rank`
/// filters. Nothing is fed back, so ordinary layers do it.
Values ReadSvdf(Node& node) {
  constexpr int kTimeWeights = 2;
  constexpr int kState = 4;
  const auto [rank, activation, asymmetric_inputs] = node.Options<int32_t, Activation, Unread>();
  const bool is_float = IsFloat(node.Input(0, 2, "data").Type());
  RequireRank(node.Input(1), 2, "feature weights");
  Term weights = node.Input(kTimeWeights, 2, "time weights");
  const int64_t filters = node.InputSize(kTimeWeights, 0);
  const int64_t memory = node.InputSize(kTimeWeights, 1);
  Require(rank > 0 && filters % rank == 0, "{} filters do not divide by the rank {}", filters,
          rank);
  const int64_t units = filters / rank;

  Term state =
      ReadState(node, kState, CheckedMultiply(filters, memory)).Reshape({-1, filters, memory});
  const Term newest = ComputeFeatures(node, state->Info().GetEncoding());
  const Term older = state.Slice(2, 1, memory);
  state = older.Append(2, newest.Unsqueeze({2}));
  node.KeepState(kState, state);

  Term bias = node.OptionalInput(3);
  if (is_float) {
    weights = FloatWeights(weights);
  } else {
    if (bias != nullptr) {
      bias = bias.Cast(DataType::Float32) *
             (state->Info().quantization.Scale() * weights->Info().quantization.Scale());
    }
    state = state.Apply(ops::Dequantize{});
    weights = weights.Apply(ops::Dequantize{});
  }
  const Term terms = (state * weights).Reshape({-1, units, rank * memory});
  Term y = node.Add(ops::Reduce{ops::ReduceFunction::Sum}, {terms, node.Integers({2})});
  if (bias != nullptr) {
    y = y + bias.Reshape({units});
  }
  if (is_float) {
    return {Activate(y, activation)};
  }
  // TFLite takes no other activation, and then leaves it to the output's range.
  RequireSupported(activation == Activation::Relu,
                   "with integers, the only activation that is supported is RELU");
  return {y.Apply(ops::Quantize{node.OutputEncoding()})};
}

constexpr Translation kRecurrentTable[] = {
    {"BIDIRECTIONAL_SEQUENCE_RNN", ReadBidirectionalRnn, OptionsTag{70}},
    {"RNN", ReadRnn, OptionsTag{7}},
    {"SVDF", ReadSvdf, OptionsTag{6}},
    {"UNIDIRECTIONAL_SEQUENCE_RNN", ReadSequenceRnn, OptionsTag{31}},
};

}  // namespace

ops::GateActivation AsGateActivation(Activation activation) {
  using enum ops::GateFunction;
  // In the order of the schema's enumeration.
  constexpr ops::GateActivation kActivations[] = {
      {Affine, 1, 0}, {Relu}, {Clamp, -1, 1}, {Clamp, 0, 6}, {Tanh}};
  RequireKnown(activation, Activation::Tanh, "fused activation");
  return kActivations[static_cast<int>(activation)];
}

Term AsSigned(const Term& weights) {
  const Quantization& quantization = weights->Info().quantization;
  return weights.Type() == DataType::UInt8 && quantization.Count() == 1
             ? weights.Reinterpret({DataType::Int8, {quantization.Scale(), 0}})
             : weights;
}

Term FloatWeights(Term weights) {
  if (IsFloat(weights.Type())) {
    return weights.Cast(DataType::Float32);
  }
  weights = AsSigned(weights);
  RequireSupported(weights.Type() == DataType::Int8 && weights->Info().quantization,
                   "weights of {} under float data are not supported", weights->Info());
  return weights.Apply(ops::Dequantize{});
}

Term ReadState(Node& node, int slot, int64_t size) {
  Require(size > 0, "it has no units");
  return node.Input(slot).Reshape({-1, size});
}

Values ReadBothDirections(Node& node, const Bidirectional& layer,
                          const std::function<Term(const Direction&)>& read) {
  const Term x = node.Input(0);
  const Term other = layer.has_auxiliary_weights ? node.Input(layer.auxiliary_slot)
                                                 : node.OptionalInput(layer.auxiliary_slot);
  const Term auxiliary = layer.has_auxiliary_weights ? other : nullptr;
  const Term backward_data = other != nullptr && auxiliary == nullptr ? other : x;
  const Term forward = read({{false, !layer.time_major}, x, auxiliary});
  const Term backward = read({{true, !layer.time_major}, backward_data, auxiliary});
  if (layer.merges_outputs) {
    return {forward.Append(2, backward)};
  }
  return {forward, backward};
}

constexpr Translations kRecurrentOperators = kRecurrentTable;

}  // namespace tenon::tflite
