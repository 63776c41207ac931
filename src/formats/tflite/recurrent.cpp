// The RNN operators and SVDF.
#include "formats/tflite/recurrent.h"

#include "base/arithmetic.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/matmul.h"

namespace tenon::tflite {
namespace {

constexpr ops::MatMul kDense{.transpose_b = true};

/// From `first`, the inputs are the weights, the recurrent weights, the bias and the state.
Term ReadRnnDirection(Node& node, const Direction& direction, int activation_id, int first,
                      int auxiliary_weights = 0) {
  RequireRank(direction.data, 3, "data");
  RequireRank(node.Input(first), 2, "weights");
  RequireSupported(IsFloat(TypeOf(direction.data)), "data of {} is not supported",
                   TypeOf(direction.data));
  Term x =
      node.Add(kDense, {direction.data, FloatWeights(node.Input(first)), node.Input(first + 2)});
  if (direction.auxiliary != nullptr) {
    const Term weights = FloatWeights(node.Input(auxiliary_weights));
    x = x + node.Add(kDense, {direction.auxiliary, weights});
  }
  const Terms outputs =
      node.AddLayer(ops::Rnn{direction.recurrence, ReadGateActivation(node, activation_id)},
                    {x, FloatWeights(node.Input(first + 1)), nullptr,
                     ReadState(node, first + 3, node.InputSize(first, 0))});
  KeepState(node, first + 3, outputs[1]);
  return outputs[0];
}

Values ReadRnn(Node& node) {
  constexpr int kActivation = 0;
  constexpr int kAsymmetricInputs = 1;
  node.Ignore(kAsymmetricInputs);  // Here and below, float data is never quantized on the way in.
  return ReadOneStep(
      node, [&](const Term& x) { return ReadRnnDirection(node, {{}, x}, kActivation, 1); });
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

  Term state =
      ReadState(node, kState, CheckedMultiply(filters, memory)).Reshape({-1, filters, memory});
  const Term newest = ComputeFeatures(node, state->Info().GetEncoding());
  const Term older = state.Slice(2, 1, memory);
  state = older.Append(2, newest.Unsqueeze({2}));
  KeepState(node, kState, state);

  const bool is_float = IsFloat(node.Input(0).Type());
  Term weights = node.Input(kTimeWeights);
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
    return {node.Activate(y, kActivation)};
  }
  // TFLite takes no other activation, and then leaves it to the output's range.
  RequireSupported(ReadGateActivation(node, kActivation).function == ops::GateFunction::Relu,
                   "with integers, the only activation that is supported is RELU");
  return {y.Apply(ops::Quantize{node.OutputEncoding()})};
}

constexpr Translation kRecurrentTable[] = {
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
  return kActivations[static_cast<int>(node.ReadActivation(id))];
}

Term FloatWeights(Term weights) {
  if (IsFloat(weights.Type())) {
    return weights.Cast(DataType::Float32);
  }
  const Quantization& quantization = weights->Info().quantization;
  if (weights.Type() == DataType::UInt8 && quantization.Count() == 1) {
    // Early converters stored signed weights in tensors that they marked as uint8.
    weights = weights.Reinterpret({DataType::Int8, {quantization.Scale(), 0}});
  }
  RequireSupported(weights.Type() == DataType::Int8 && quantization,
                   "weights of {} under float data are not supported", weights->Info());
  return weights.Apply(ops::Dequantize{});
}

Term ReadState(Node& node, int slot, int64_t size) {
  Require(size > 0, "it has no units");
  return node.Input(slot).Reshape({-1, size});
}

void KeepState(Node& node, int slot, const Term& state) {
  if (node.InputEntry(slot).is_variable) {
    node.Update(slot, state.Reshape({node.Input(slot).Sizes()}));
  }
}

Values ReadOneStep(Node& node, const std::function<Term(const Term&)>& read) {
  RequireRank(node.Input(0), 2, "data");
  return {read(node.Input(0).Unsqueeze({0})).Squeeze({0})};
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
