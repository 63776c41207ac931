// RNN, GRU and LSTM. Each direction is a `MatMul` over all steps, and a recurrent layer.
#include "ops/recurrent.h"

#include <algorithm>
#include <cctype>
#include <functional>
#include <span>

#include "base/arithmetic.h"
#include "formats/onnx/quantization.h"
#include "ops/axes.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"

namespace tenon::onnx {
namespace {

using ops::GateActivation;
using ops::GateFunction;

constexpr int kBias = 3;
constexpr int kLengths = 4;
constexpr int kHidden = 5;
constexpr int kCell = 6;
constexpr int kPeepholes = 7;

constexpr int kLstmGates = 4;

struct ActivationEntry {
  std::string_view name;
  /// With the defaults of alpha and beta.
  GateActivation activation;
  /// It takes an alpha, or both.
  int parameters = 0;
  bool has_defaults = true;
};

constexpr ActivationEntry kActivations[] = {
    {"affine", {GateFunction::Affine, 1, 0}, 2},
    {"elu", {GateFunction::Elu, 1}, 1},
    {"hardsigmoid", {GateFunction::HardSigmoid, 0.2F, 0.5F}, 2},
    {"leakyrelu", {GateFunction::LeakyRelu, 0.01F}, 1},
    {"relu", {GateFunction::Relu}},
    {"scaledtanh", {GateFunction::ScaledTanh}, 2, false},
    {"sigmoid", {GateFunction::Sigmoid}},
    {"softplus", {GateFunction::Softplus}},
    {"softsign", {GateFunction::Softsign}},
    {"tanh", {GateFunction::Tanh}},
    {"thresholdedrelu", {GateFunction::ThresholdedRelu, 1}, 1},
};

/// Exporters differ in their capitals.
const ActivationEntry& FindActivation(std::string_view name) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const ActivationEntry& entry : kActivations) {
    if (std::ranges::equal(entry.name, name, {}, lower, lower)) {
      return entry;
    }
  }
  Fail(ErrorCode::Unsupported, "the activation '{}' is not supported", name);
}

/// Those of all directions in one list. `defaults` are one direction's. Each activation that has an
/// alpha or a beta takes the next of that list.
std::vector<GateActivation> ReadActivations(Node& node,
                                            const std::vector<std::string_view>& defaults,
                                            int directions) {
  std::vector<std::string_view> names = node.StringList("activations");
  const size_t count = defaults.size() * directions;
  for (size_t index = 0; !node.Has("activations") && index < count; ++index) {
    names.push_back(defaults[index % defaults.size()]);
  }
  // RNN's default in the standard is a list of two, which some exporters write out.
  Require(names.size() == count || (count == 1 && names.size() == 2),
          "it has {} activations, and needs {}", names.size(), count);
  const std::vector<float> lists[] = {node.FloatList("activation_alpha"),
                                      node.FloatList("activation_beta")};
  size_t taken[] = {0, 0};
  std::vector<GateActivation> activations;
  for (const std::string_view name : names) {
    const ActivationEntry& entry = FindActivation(name);
    GateActivation& activation = activations.emplace_back(entry.activation);
    for (int which = 0; which < entry.parameters; ++which) {
      if (taken[which] < lists[which].size()) {
        (which == 0 ? activation.alpha : activation.beta) = lists[which][taken[which]++];
      } else {
        Require(entry.has_defaults, "the activation '{}' needs an alpha and a beta", name);
      }
    }
  }
  return activations;
}

int64_t ReadUnits(Node& node, const Term& recurrent_weights) {
  RequireRank(recurrent_weights, 3, "R");
  const Shape& shape = ShapeOf(recurrent_weights);
  RequireSupported(node.Has("hidden_size") || (shape.HasRank() && shape[2] != Shape::kUnknown),
                   "without 'hidden_size', the shape of R must be known before a run");
  const int64_t units = node.Has("hidden_size") ? node.Integer("hidden_size") : shape[2];
  Require(units > 0, "hidden_size={} is not positive", units);
  return units;
}

/// One direction's share of a node. What the node leaves out is null.
struct Direction {
  /// Of `count`.
  int index = 0;
  int count = 1;
  ops::Recurrence recurrence{};
  int64_t units = 0;
  std::span<const GateActivation> activations{};
  Term weights = nullptr;
  Term recurrent_weights = nullptr;
  Term bias = nullptr;
  Term recurrent_bias = nullptr;
  Term lengths = nullptr;
  Term hidden = nullptr;
  Term cell = nullptr;
  Term peepholes = nullptr;

  Term SummedBias() const { return bias ? bias + recurrent_bias : nullptr; }
};

/// A node's outputs, from the layer of each direction.
Values JoinDirections(const std::vector<Terms>& layers, int state_axis, const Term& lengths) {
  Values outputs;
  for (size_t slot = 0; slot < layers[0].size(); ++slot) {
    const int axis = state_axis + (slot == 0 ? 1 : 0);
    Term joined = nullptr;
    for (const Terms& layer : layers) {
      Term part = layer[slot];
      // In ONNX Runtime, a sequence of length zero ends with states of zero, whatever it began
      // with.
      if (slot > 0 && lengths) {
        part = part.Masked(lengths.Reshape({-1, 1}).Is(Greater, 0));
      }
      joined = joined ? joined.Append(axis, part.Unsqueeze({axis})) : part.Unsqueeze({axis});
    }
    outputs.push_back(joined);
  }
  return outputs;
}

/// Reads what the three operators share, and calls `add_layer` for each direction. The weights `w`
/// and `r` have ONNX's usual shapes.
Values ReadRecurrent(Node& node, int gates,
                     const std::vector<std::string_view>& default_activations, const Term& w,
                     const Term& r,
                     const std::function<Terms(Node&, const Direction&)>& add_layer) {
  enum class Travel { Forward, Reverse, Both };
  const auto travel = node.Choice<Travel>("direction", {{"forward", Travel::Forward},
                                                        {"reverse", Travel::Reverse},
                                                        {"bidirectional", Travel::Both}});
  const int count = travel == Travel::Both ? 2 : 1;
  const int64_t layout = node.Opset() >= 14 ? node.Integer("layout", 0) : 0;
  Require(layout == 0 || layout == 1, "there is no layout {}", layout);
  const float clip = node.Float("clip", ops::Recurrence().clip);
  if (node.Opset() < 7) {
    node.Ignore("output_sequence");  // It only says whether the first output may be left out.
  }
  RequireRank(node.Input(0), 3, "X");
  const int64_t units = ReadUnits(node, r);
  const int64_t width = CheckedMultiply(units, gates);
  const std::vector<GateActivation> activations = ReadActivations(node, default_activations, count);

  std::vector<Direction> ways(count);
  const auto share = [&](Term Direction::* member, const Term& x, std::string_view role,
                         const Shape& expected, int axis = 0) {
    if (x == nullptr) {
      return;
    }
    Require(!ShapeOf(x).HasRank() || std::ranges::equal(ShapeOf(x), expected, MayBeEqual),
            "the input '{}' has the shape {}, and must have {}", role, ShapeOf(x), expected);
    const Terms parts = count == 2 ? x.Unstack(axis, 2) : Terms{x.Squeeze({axis})};
    for (int index = 0; index < count; ++index) {
      ways[index].*member = parts[index];
    }
  };
  const int state_axis = static_cast<int>(layout);
  const Shape state =
      layout == 1 ? Shape{Shape::kUnknown, count, units} : Shape{count, Shape::kUnknown, units};
  share(&Direction::bias, node.OptionalInput(kBias), "B", {count, CheckedMultiply(width, 2)});
  share(&Direction::weights, w, "W", {count, width, Shape::kUnknown});
  share(&Direction::recurrent_weights, r, "R", {count, width, units});
  share(&Direction::hidden, node.OptionalInput(kHidden), "initial_h", state, state_axis);
  if (gates == kLstmGates) {
    share(&Direction::cell, node.OptionalInput(kCell), "initial_c", state, state_axis);
    share(&Direction::peepholes, node.OptionalInput(kPeepholes), "P", {count, 3 * units});
  }

  std::vector<Terms> layers;
  for (int index = 0; index < count; ++index) {
    Direction& way = ways[index];
    way.recurrence = {travel == Travel::Reverse || index == 1, layout == 1, clip};
    way.index = index;
    way.count = count;
    way.units = units;
    way.activations = std::span(activations).subspan(index * default_activations.size());
    way.lengths = node.OptionalInput(kLengths);
    if (way.bias) {
      const Terms halves =
          node.AddLayer(ops::Split{0, 2}, {way.bias, node.Integers({width, width})});
      way.bias = halves[0];
      way.recurrent_bias = halves[1];
    }
    layers.push_back(add_layer(node, way));
  }
  return JoinDirections(layers, state_axis, ways[0].lengths);
}

Term Project(Node& node, const Term& weights, const Term& bias) {
  return node.Input(0).Apply(ops::MatMul{.transpose_b = true}, {weights, bias});
}

Terms AddRnn(Node& node, const Direction& way) {
  return node.AddLayer(ops::Rnn{way.recurrence, way.activations[0]},
                       {Project(node, way.weights, way.SummedBias()), way.recurrent_weights,
                        way.lengths, way.hidden});
}

Terms AddGru(Node& node, const Direction& way) {
  const bool reset_after = node.Opset() >= 3 && node.Flag("linear_before_reset");
  const ops::Gru gru{way.recurrence, way.activations[0], way.activations[1], reset_after};
  return node.AddLayer(gru, {Project(node, way.weights, way.bias), way.recurrent_weights,
                             way.lengths, way.hidden, way.recurrent_bias});
}

/// Of the `count` gates along the first axis of a vector or a matrix, those listed. Null stays
/// null.
Term ChooseGates(const Term& x, int rank, int64_t count, int64_t units,
                 const std::vector<int64_t>& order) {
  if (x == nullptr) {
    return nullptr;
  }
  const Extent columns = rank == 2 ? Extent(x.Size(1)) : std::vector<int64_t>();
  const Term chosen = x.Reshape({count, units, columns}).Gather(0, x.Builder().Integers(order));
  return chosen.Reshape({std::ssize(order) * units, columns});
}

/// One direction of an LSTM. ONNX's order of gates is input, output, forget, candidate.
struct LstmLayout {
  LstmLayout(Node& node, const Direction& way)
      : lstm{.recurrence = way.recurrence,
             .gate = way.activations[0],
             .candidate = way.activations[1],
             .output = way.activations[2]} {
    std::vector<int64_t> watchers = {0, 2, 1};
    if (node.Flag("input_forget")) {
      lstm.coupling = ops::GateCoupling::ForgetFromInput;
      gates = {0, 3, 1};
      watchers = {0, 1};
    }
    bias = ChooseGates(way.SummedBias(), 1, kLstmGates, way.units, gates);
    peepholes = ChooseGates(way.peepholes, 1, 3, way.units, watchers);
  }

  ops::Lstm lstm;
  /// Where each of the layer's gates is among ONNX's.
  std::vector<int64_t> gates = {0, 2, 3, 1};
  Term bias = nullptr;
  Term peepholes = nullptr;
};

Terms AddLstm(Node& node, const Direction& way) {
  const LstmLayout layout(node, way);
  const auto reorder = [&](const Term& x) {
    return ChooseGates(x, 2, kLstmGates, way.units, layout.gates);
  };
  const Term x = Project(node, reorder(way.weights), layout.bias);
  return node.AddLayer(layout.lstm, {x, reorder(way.recurrent_weights), way.lengths, way.hidden,
                                     way.cell, layout.peepholes});
}

Values ReadRnn(Node& node) {
  return ReadRecurrent(node, 1, {"Tanh"}, node.Input(1), node.Input(2), AddRnn);
}

Values ReadGru(Node& node) {
  return ReadRecurrent(node, 3, {"Sigmoid", "Tanh"}, node.Input(1), node.Input(2), AddGru);
}

Values ReadLstm(Node& node) {
  return ReadRecurrent(node, kLstmGates, {"Sigmoid", "Tanh", "Tanh"}, node.Input(1), node.Input(2),
                       AddLstm);
}

/// Bytes of [directions, inputs, gates], with scales and zero points for each direction, or for
/// each of its columns.
Quantized ReadByteWeights(Node& node, int slot, int scale_slot) {
  const Quantized weights{node.Input(slot), {node.Input(scale_slot), node.Input(scale_slot + 1)}};
  RequireBytes(weights);
  RequireRank(weights.values, 3, slot == 1 ? "W" : "R");
  return weights;
}

/// One direction's matrix of [inputs, gates], with the layer's order of gates.
Quantized ShareOfDirection(const Quantized& all, const Direction& way, const LstmLayout& layout) {
  const auto reorder = [&](const Term& x) {
    const Term order = x.Builder().Integers(layout.gates);
    return x.Reshape({x.Size(0), kLstmGates, way.units})
        .Gather(1, order)
        .Reshape({x.Size(0), std::ssize(layout.gates) * way.units});
  };
  const auto of_columns = [&](const Term& list) {
    const Term own = list.Reshape({way.count, -1}).Entry(way.index);
    return HasOneElement(own) ? own.AsScalar()
                              : reorder(own.Expand({1, kLstmGates * way.units})).AsVector();
  };
  return {reorder(all.values.Entry(way.index).Squeeze({0})),
          {of_columns(all.scaling.scale), of_columns(all.scaling.zero_point)}};
}

/// ONNX Runtime takes the range of the steps that the longest sequence has.
Quantized QuantizeSteps(Node& node, const Direction& way) {
  Term x = node.Input(0);
  if (way.lengths != nullptr) {
    const int axis = way.recurrence.batch_major ? 1 : 0;
    const Term longest =
        way.lengths.Cast(DataType::Int64).Reduce(ops::ReduceFunction::Maximum, {0});
    x = x.Masked(x.Size(axis).Count().Is(Less, longest).AppendAxes(2 - axis));
  }
  return QuantizeDynamically(node, x);
}

/// The data is rounded to 8 bits once, and the hidden state in each step. The state stays in floats
/// if no `Quantization` can describe the recurrent weights.
Values ReadDynamicQuantizeLstm(Node& node) {
  constexpr int kInputScale = 8;
  constexpr int kRecurrentScale = 10;
  const Quantized w = ReadByteWeights(node, 1, kInputScale);
  const Quantized r = ReadByteWeights(node, 2, kRecurrentScale);
  Quantized data;
  const auto add_layer = [&](Node& /*node*/, const Direction& way) {
    const LstmLayout layout(node, way);
    data = way.index == 0 ? QuantizeSteps(node, way) : data;
    const Term x = MultiplyToFloat(node, data, ShareOfDirection(w, way, layout), layout.bias);
    const Quantized own = ShareOfDirection(r, way, layout);
    const auto add = [&](const Operator& op, const Term& weights) {
      return node.AddLayer(
          op, {x, weights.Transpose({1, 0}), way.lengths, way.hidden, way.cell, layout.peepholes});
    };
    const auto encoding = FixedEncoding(own.values.Type(), ShapeOf(own.values), own.scaling);
    return encoding && way.units <= ops::DynamicLstm::kMostUnits
               ? add(ops::DynamicLstm{layout.lstm}, own.values.Reinterpret(*encoding))
               : add(layout.lstm, Dequantize(node, own));
  };
  // The transposes only have their shapes checked.
  return ReadRecurrent(node, kLstmGates, {"Sigmoid", "Tanh", "Tanh"}, w.values.Transpose({0, 2, 1}),
                       r.values.Transpose({0, 2, 1}), add_layer);
}

constexpr Translation kRecurrentTable[] = {
    {"GRU", ReadGru},
    {"LSTM", ReadLstm},
    {"RNN", ReadRnn},
    {"com.microsoft.DynamicQuantizeLSTM", ReadDynamicQuantizeLstm},
};

}  // namespace

constexpr Translations kRecurrentOperators = kRecurrentTable;

}  // namespace tenon::onnx
