// RNN, GRU and LSTM. Each direction is a `MatMul` over all steps, and a recurrent layer.
#include "tenon/ops/recurrent.h"

#include <algorithm>
#include <cctype>
#include <functional>

#include "base/arithmetic.h"
#include "formats/onnx/node.h"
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

/// What the three operators share. A list of `Terms` has an entry for each direction.
class RecurrentNode {
 public:
  /// `recurrent_weights` has ONNX's usual shape.
  RecurrentNode(Node& node, int gates, const Term& recurrent_weights) : node_(node) {
    enum class Direction { Forward, Reverse, Both };
    const auto direction =
        node.Choice<Direction>("direction", {{"forward", Direction::Forward},
                                             {"reverse", Direction::Reverse},
                                             {"bidirectional", Direction::Both}});
    directions_ = direction == Direction::Both ? 2 : 1;
    const int64_t layout = node.Opset() >= 14 ? node.Integer("layout", 0) : 0;
    Require(layout == 0 || layout == 1, "there is no layout {}", layout);
    recurrence_ = {direction == Direction::Reverse, layout == 1,
                   node.Float("clip", ops::Recurrence().clip)};
    if (node.Opset() < 7) {
      node.Ignore("output_sequence");  // It only says whether the first output may be left out.
    }
    RequireRank(node.Input(0), 3, "X");
    RequireRank(recurrent_weights, 3, "R");
    const Shape& shape = ShapeOf(recurrent_weights);
    RequireSupported(node.Has("hidden_size") || (shape.HasRank() && shape[2] != Shape::kUnknown),
                     "without 'hidden_size', the shape of R must be known before a run");
    units_ = node.Has("hidden_size") ? node.Integer("hidden_size") : shape[2];
    Require(units_ > 0, "hidden_size={} is not positive", units_);
    width_ = CheckedMultiply(units_, gates);
    biases_ = Separate(node.OptionalInput(kBias), "B", {directions_, CheckedMultiply(width_, 2)});
  }

  int64_t Units() const { return units_; }

  ops::Recurrence RecurrenceOf(int direction) const {
    return {recurrence_.reverse || direction == 1, recurrence_.batch_major, recurrence_.clip};
  }

  /// Those of all directions in one list. `defaults` are one direction's. Each activation that has
  /// an alpha or a beta takes the next of that list.
  std::vector<GateActivation> Activations(std::vector<std::string_view> defaults) {
    std::vector<std::string_view> names = node_.StringList("activations");
    const size_t count = defaults.size() * directions_;
    for (size_t index = 0; !node_.Has("activations") && index < count; ++index) {
      names.push_back(defaults[index % defaults.size()]);
    }
    // RNN's default in the standard is a list of two, which some exporters write out.
    Require(names.size() == count || (count == 1 && names.size() == 2),
            "it has {} activations, and needs {}", names.size(), count);
    const std::vector<float> lists[] = {node_.FloatList("activation_alpha"),
                                        node_.FloatList("activation_beta")};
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

  /// Nulls for an input that was left out. `axis` is that of the directions.
  Terms Separate(const Term& x, std::string_view role, const Shape& expected, int axis = 0) {
    if (x == nullptr) {
      return Terms(directions_, x);
    }
    const Shape& shape = ShapeOf(x);
    Require(!shape.HasRank() || std::ranges::equal(shape, expected, MayBeEqual),
            "the input '{}' has the shape {}, and must have {}", role, shape, expected);
    return directions_ == 2 ? x.Unstack(axis, 2) : Terms{x.Squeeze({axis})};
  }

  Terms InputWeights(const Term& w) {
    return Separate(w, "W", {directions_, width_, Shape::kUnknown});
  }
  Terms RecurrentWeights(const Term& r) { return Separate(r, "R", {directions_, width_, units_}); }
  Terms Peepholes() {
    return Separate(node_.OptionalInput(kPeepholes), "P", {directions_, 3 * units_});
  }

  Terms States(int slot, std::string_view role) {
    const Shape shape = recurrence_.batch_major ? Shape{Shape::kUnknown, directions_, units_}
                                                : Shape{directions_, Shape::kUnknown, units_};
    return Separate(node_.OptionalInput(slot), role, shape, StateAxis());
  }

  /// The bias of the input weights, and that of the recurrent ones. Both may be null.
  Terms Biases(int direction) {
    const Term both = biases_[direction];
    return both == nullptr
               ? Terms(2, nullptr)
               : node_.AddLayer(ops::Split{0, 2}, {both, node_.Integers({width_, width_})});
  }

  Term SummedBias(int direction) {
    const Terms biases = Biases(direction);
    return biases[0] == nullptr ? nullptr : biases[0] + biases[1];
  }

  Term Project(const Term& weights, const Term& bias) {
    return node_.Add(ops::MatMul{.transpose_b = true}, {node_.Input(0), weights, bias});
  }

  /// The node's outputs, from the layer that `add_layer` adds for each direction.
  Values Gather(const std::function<Terms(int)>& add_layer) {
    std::vector<Terms> results;
    results.reserve(directions_);
    for (int direction = 0; direction < directions_; ++direction) {
      results.push_back(add_layer(direction));
    }
    Values outputs;
    for (size_t slot = 0; slot < results[0].size(); ++slot) {
      const int axis = StateAxis() + (slot == 0 ? 1 : 0);
      Values parts;
      for (const Terms& result : results) {
        const Term part = slot == 0 ? result[slot] : ZeroIfEmpty(result[slot]);
        parts.push_back(part.Unsqueeze({axis}));
      }
      outputs.push_back(directions_ == 1 ? parts[0] : node_.Add(ops::Concat{axis}, parts));
    }
    return outputs;
  }

 private:
  int StateAxis() const { return recurrence_.batch_major ? 1 : 0; }

  /// In ONNX Runtime, a sequence of length zero ends with states of zero, whatever it began with.
  Term ZeroIfEmpty(const Term& state) {
    const Term lengths = node_.OptionalInput(kLengths);
    if (lengths == nullptr) {
      return state;
    }
    const Term has_steps = lengths.Reshape({-1, 1}).Is(ops::Relation::Greater, 0);
    return has_steps.Select(state, state.Number(0));
  }

  Node& node_;
  ops::Recurrence recurrence_;
  int directions_ = 1;
  int64_t units_ = 0;
  /// The units of all gates.
  int64_t width_ = 0;
  Terms biases_;
};

Values ReadRnn(Node& node) {
  RecurrentNode shared(node, 1, node.Input(2));
  const auto activations = shared.Activations({"Tanh"});
  const Terms w = shared.InputWeights(node.Input(1));
  const Terms r = shared.RecurrentWeights(node.Input(2));
  const Terms hidden = shared.States(kHidden, "initial_h");
  return shared.Gather([&](int way) {
    return node.AddLayer(ops::Rnn{shared.RecurrenceOf(way), activations[way]},
                         {shared.Project(w[way], shared.SummedBias(way)), r[way],
                          node.OptionalInput(kLengths), hidden[way]});
  });
}

Values ReadGru(Node& node) {
  RecurrentNode shared(node, 3, node.Input(2));
  const auto activations = shared.Activations({"Sigmoid", "Tanh"});
  const bool reset_after = node.Opset() >= 3 && node.Flag("linear_before_reset");
  const Terms w = shared.InputWeights(node.Input(1));
  const Terms r = shared.RecurrentWeights(node.Input(2));
  const Terms hidden = shared.States(kHidden, "initial_h");
  return shared.Gather([&](int way) {
    const ops::Gru gru{shared.RecurrenceOf(way), activations[2 * way], activations[2 * way + 1],
                       reset_after};
    const Terms biases = shared.Biases(way);
    return node.AddLayer(gru, {shared.Project(w[way], biases[0]), r[way],
                               node.OptionalInput(kLengths), hidden[way], biases[1]});
  });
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

Values ReadLstmWith(Node& node, const Term& input_weights, const Term& recurrent_weights) {
  RecurrentNode shared(node, 4, recurrent_weights);
  const auto activations = shared.Activations({"Sigmoid", "Tanh", "Tanh"});
  const bool is_coupled = node.Flag("input_forget");
  const Terms w = shared.InputWeights(input_weights);
  const Terms r = shared.RecurrentWeights(recurrent_weights);
  const Terms peepholes = shared.Peepholes();
  const Terms hidden = shared.States(kHidden, "initial_h");
  const Terms cell = shared.States(kCell, "initial_c");
  // ONNX's order is input, output, forget, candidate.
  using Order = std::vector<int64_t>;
  const Order gates = is_coupled ? Order{0, 3, 1} : Order{0, 2, 3, 1};
  const Order watchers = is_coupled ? Order{0, 1} : Order{0, 2, 1};
  const auto reorder = [&](const Term& x, int rank) {
    return ChooseGates(x, rank, 4, shared.Units(), gates);
  };
  return shared.Gather([&](int way) {
    const ops::Lstm lstm{
        .recurrence = shared.RecurrenceOf(way),
        .gate = activations[3 * way],
        .candidate = activations[3 * way + 1],
        .output = activations[3 * way + 2],
        .coupling = is_coupled ? ops::GateCoupling::ForgetFromInput : ops::GateCoupling::None};
    const Term x = shared.Project(reorder(w[way], 2), reorder(shared.SummedBias(way), 1));
    return node.AddLayer(
        lstm, {x, reorder(r[way], 2), node.OptionalInput(kLengths), hidden[way], cell[way],
               ChooseGates(peepholes[way], 1, 3, shared.Units(), watchers)});
  });
}

Values ReadLstm(Node& node) {
  return ReadLstmWith(node, node.Input(1), node.Input(2));
}

/// Bytes of [directions, inputs, gates] as floats of [directions, gates, inputs]. The scales and
/// the zero points are for each direction, or for each of its columns.
Term WidenWeights(Node& node, int slot, int scale_slot) {
  const Term stored = node.Input(slot);
  const Term scales = node.Input(scale_slot);
  const Term zero_points = node.Input(scale_slot + 1);
  Require(stored.Type() == DataType::Int8 || stored.Type() == DataType::UInt8,
          "input {} is {}, and must be int8 or uint8", slot, stored.Type());
  Require(zero_points.Type() == stored.Type(), "weights of {} have zero points of {}",
          stored.Type(), zero_points.Type());
  RequireRank(stored, 3, slot == 1 ? "W" : "R");
  const auto spread = [&](const Term& x) { return x.Reshape({stored.Size(0), 1, -1}); };
  const Term centered =
      stored.Cast(DataType::Float32) - spread(zero_points.Cast(DataType::Float32));
  return (centered * spread(scales)).Transpose({0, 2, 1});
}

/// The data and the hidden state stay floats, where ONNX Runtime rounds them to 8 bits.
Values ReadDynamicQuantizeLstm(Node& node) {
  constexpr int kInputScale = 8;
  constexpr int kRecurrentScale = 10;
  const Term input_weights = WidenWeights(node, 1, kInputScale);
  return ReadLstmWith(node, input_weights, WidenWeights(node, 2, kRecurrentScale));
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
