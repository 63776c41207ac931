// The LSTM operators. TFLite has a tensor for each gate, and these are joined.
#include <algorithm>
#include <cmath>
#include <limits>
#include <ranges>

#include "formats/tflite/recurrent.h"
#include "lowering/compounds.h"
#include "lowering/lstm_parts.h"
#include "ops/recurrent.h"
#include "tenon/ops/matmul.h"

namespace tenon::tflite {
namespace {

constexpr ops::MatMul kGateProduct{.transpose_b = true};

/// Where one direction's inputs are. In a group with an input for each gate, the input gate's comes
/// first, and is left out if that gate follows from the forget gate.
struct LstmSlots {
  int weights = 1;
  /// The hidden state, and then the cell state.
  int states = 18;
  /// -1 for none.
  int normalization = 20;
  int auxiliary_weights = -1;

  int RecurrentWeights() const { return weights + 4; }
  int Peepholes() const { return weights + 8; }
  int Biases() const { return weights + 11; }
  /// Its weights, and then its bias.
  int Projection() const { return weights + 15; }
};

/// x times int8 weights of [channels, depth], with each row of `x` first rounded to 8 bits.
Term MultiplyHybrid(const Term& x, const Term& weights, const Term& bias, bool is_asymmetric) {
  const Term lowest = x.Reduce(ops::ReduceFunction::Minimum, {-1}).AtMost(0);
  const Term highest = x.Reduce(ops::ReduceFunction::Maximum, {-1}).AtLeast(0);
  // Halves cannot overflow.
  const Term step = is_asymmetric ? (highest / 2 - lowest / 2) / (UINT8_MAX / 2.0)
                                  : highest.AtLeast(0 - lowest) / INT8_MAX;
  const Term scale = step.AtLeast(std::numeric_limits<float>::min());
  const auto round = [&](const Term& real) {
    return (real / scale).Apply(ops::UnaryFunction::Round);
  };
  const Term steps = is_asymmetric ? round(x).AtMost(round(lowest) + UINT8_MAX) : round(x);
  const Term sums = x.Builder().Add(kGateProduct, {steps.Cast(DataType::Int16), weights},
                                    Encoding{DataType::Float32});
  return bias != nullptr ? sums * scale + bias : sums * scale;
}

/// One direction of the full kernel. It reads the options that all three tables begin with.
class LstmReader {
 public:
  LstmReader(Node& node, const LstmSlots& slots, bool is_asymmetric)
      : node_(node),
        slots_(slots),
        is_asymmetric_(is_asymmetric),
        is_float_(IsFloat(node.Input(0).Type())),
        is_coupled_(node.OptionalInput(slots.weights) == nullptr),
        units_(node.InputSize(slots.weights + 3, 0)),
        is_hybrid_(IsHybrid()) {
    RequireSupported(is_float_ || node.Input(0).Type() == DataType::Int8,
                     "data of {} is not supported", node.Input(0).Type());
  }

  Term Read(const Direction& direction) {
    RequireRank(direction.data, 3, "data");
    const bool normalizes =
        slots_.normalization >= 0 && node_.OptionalInput(slots_.normalization + 1) != nullptr;
    const bool watches = node_.OptionalInput(slots_.Peepholes() + 1) != nullptr;
    const Term projection = node_.OptionalInput(slots_.Projection());
    const int64_t size = projection != nullptr ? node_.InputSize(slots_.Projection(), 0) : units_;
    const Term bias = JoinGates(Gates(slots_.Biases(), 4, 1));
    const Term hidden = ReadState(node_, slots_.states, size);
    const Term cell = ReadState(node_, slots_.states + 1, units_);
    ops::Lstm lstm = Describe(direction.recurrence, hidden->Info(), cell->Info());
    if (!is_float_) {
      ReadIntermediates(lstm, normalizes, projection != nullptr);
    }
    // TFLite accepts a bias without a projection, and does not use it.
    const Term projection_bias = node_.OptionalInput(slots_.Projection() + 1);
    using enum ops::DynamicLstm::Rounding;
    const Terms outputs = node_.AddLayer(
        is_hybrid_ ? Operator(ops::DynamicLstm{lstm, is_asymmetric_ ? Asymmetric : Symmetric})
                   : Operator(lstm),
        {Project(direction, normalizes ? nullptr : bias), RecurrentWeights(), nullptr, hidden, cell,
         watches ? JoinGates(Gates(slots_.Peepholes(), 3, 1)) : nullptr,
         projection != nullptr ? AsMatrix(projection) : nullptr,
         projection != nullptr ? projection_bias : nullptr,
         normalizes ? JoinGates(Gates(slots_.normalization, 4, 1)) : nullptr,
         normalizes ? bias : nullptr});
    node_.KeepState(slots_.states, outputs[1]);
    node_.KeepState(slots_.states + 1, outputs[2]);
    return outputs[0];
  }

 private:
  /// Whether float32 data meets only whole int8 matrices, of one scale each.
  bool IsHybrid() {
    const auto suits = [&](int slot) {
      const Term given = node_.OptionalInput(slot);
      if (given == nullptr) {
        return true;
      }
      const TensorInfo& info = AsSigned(given)->Info();
      return info.type == DataType::Int8 && info.quantization.Count() == 1 &&
             info.quantization.ZeroPoint() == 0 && info.shape.IsKnown() && info.shape.Rank() == 2 &&
             info.shape[1] > 0 && info.shape[1] <= ops::DynamicLstm::kMostUnits;
    };
    const auto all_suit = [&](int first) {
      return first < 0 || std::ranges::all_of(std::views::iota(first, first + 4), suits);
    };
    return node_.Input(0).Type() == DataType::Float32 && units_ <= ops::DynamicLstm::kMostUnits &&
           all_suit(slots_.weights) && all_suit(slots_.RecurrentWeights()) &&
           all_suit(slots_.auxiliary_weights) && suits(slots_.Projection());
  }

  Term Widened(const Term& x) const { return is_float_ ? FloatWeights(x) : x; }
  Term AsMatrix(const Term& x) const { return is_hybrid_ ? AsSigned(x) : Widened(x); }

  /// The `count` inputs from `first`, less that of a coupled input gate. Any rank passes for -1.
  Terms Gates(int first, int count, int rank) {
    // Converters have left a coupled gate's peepholes and bias in, and TFLite passes over them.
    node_.OptionalInput(first);
    Terms gates;
    for (int slot = first + (is_coupled_ ? 1 : 0); slot < first + count; ++slot) {
      const Term gate = node_.Input(slot);
      Require(rank < 0 || RankOf(gate) == rank, "input {} has the shape {}, and must have rank {}",
              slot, ShapeOf(gate), rank);
      Require(node_.InputSize(slot, 0) == units_,
              "input {} has the shape {}, and there are {} units", slot, ShapeOf(gate), units_);
      gates.push_back(rank == 1 ? Widened(gate) : AsMatrix(gate));
    }
    return gates;
  }

  /// A vector stands for a diagonal matrix.
  Term RecurrentWeights() {
    Terms gates = Gates(slots_.RecurrentWeights(), 4, -1);
    for (Term& gate : gates) {
      if (RankOf(gate) == 1) {
        RequireSupported(is_float_, "diagonal recurrent weights are not supported with integers");
        const Term units = node_.Integers({units_});
        const Term identity = OneHot(units.Count(), units, 1, node_.Floats({1}), node_.Floats({0}));
        gate = identity * gate;
      }
    }
    return JoinGates(gates);
  }

  Term Project(const Direction& direction, const Term& bias) {
    Term weights = JoinGates(Gates(slots_.weights, 4, 2));
    if (!is_float_) {
      return SumExactly(direction.data, weights, bias);
    }
    const auto multiply = [&](const Term& data, const Term& addend) {
      return is_hybrid_ ? MultiplyHybrid(data, weights, addend, is_asymmetric_)
                        : node_.Add(kGateProduct, {data, weights, addend});
    };
    const Term x = multiply(direction.data, bias);
    if (direction.auxiliary == nullptr) {
      return x;
    }
    weights = JoinGates(Gates(slots_.auxiliary_weights, 4, 2));
    return x + multiply(direction.auxiliary, nullptr);
  }

  /// With integers, TFLite rounds a clip down and applies it to the stored values.
  ops::Clamp ReadClip(float clip, const TensorInfo& state) const {
    Require(clip >= 0, "the clip {} is negative", clip);
    const float scale = state.quantization.Scale();
    const auto zero_point = static_cast<float>(state.quantization.ZeroPoint());
    const float highest = state.type == DataType::Int8 ? INT8_MAX : INT16_MAX;
    const float stored = is_float_ ? clip : std::trunc(std::min(clip / scale, highest));
    return stored > 0 ? ops::Clamp{(-stored - zero_point) * scale, (stored - zero_point) * scale}
                      : ops::Clamp{};
  }

  ops::Lstm Describe(const ops::Recurrence& recurrence, const TensorInfo& hidden,
                     const TensorInfo& cell) {
    const auto [activation, cell_clip, projection_clip] = node_.Options<Activation, float, float>();
    return {.recurrence = recurrence,
            .candidate = AsGateActivation(activation),
            .output = AsGateActivation(activation),
            .coupling = is_coupled_ ? ops::GateCoupling::InputFromForget : ops::GateCoupling::None,
            .cell_bounds = ReadClip(cell_clip, cell),
            .projection_bounds = ReadClip(projection_clip, hidden)};
  }

  /// They describe the four gates' sums, and then the cell's output.
  void ReadIntermediates(ops::Lstm& lstm, bool normalizes, bool projects) {
    constexpr int kCellOutput = 4;
    RequireSupported(
        node_.IntermediateCount() == kCellOutput + 1,
        "with integers, only the form with 5 intermediate tensors is supported, not {}",
        node_.IntermediateCount());
    const auto quantization = [&](int index) -> Quantization {
      const TensorEntry& tensor = node_.IntermediateEntry(index);
      Require(tensor.scales.size() == 1 && tensor.zero_points.size() == 1 &&
                  std::in_range<int8_t>(tensor.zero_points[0]),
              "intermediate tensor {} needs one scale and one small zero point", index);
      return {tensor.scales[0], static_cast<int32_t>(tensor.zero_points[0])};
    };
    for (int gate = is_coupled_ ? 1 : 0; normalizes && gate < kCellOutput; ++gate) {
      lstm.gate_scales.push_back(quantization(gate).Scale());
    }
    // On the way to a projection, TFLite subtracts the zero point and does not add it.
    const Quantization output = quantization(kCellOutput);
    lstm.cell_output = {output.Scale(), projects ? -output.ZeroPoint() : output.ZeroPoint()};
  }

  Node& node_;
  LstmSlots slots_;
  bool is_asymmetric_;
  bool is_float_;
  bool is_coupled_;
  int64_t units_;
  bool is_hybrid_;
};

Values ReadLstm(Node& node) {
  enum class Kernel : uint8_t { Full, Basic };
  const auto [activation, cell_clip, projection_clip, kernel, asymmetric_inputs] =
      node.Options<Activation, float, float, Kernel, bool>();
  RequireKnown(kernel, Kernel::Basic, "kernel type");
  if (kernel == Kernel::Basic) {
    RequireSupported(activation == Activation::Tanh && cell_clip == 0 && projection_clip == 0,
                     "the basic kernel is supported only with TANH and without clips");
    return ReadBasicLstm(node);
  }
  const Term one_step = node.Input(0, 2, "data").Unsqueeze({0});
  return {LstmReader(node, {}, asymmetric_inputs).Read({{}, one_step}).Squeeze({0})};
}

Values ReadSequenceLstm(Node& node) {
  // The weights' ranks say for each gate whether they are diagonal.
  const auto [activation, cell_clip, projection_clip, time_major, asymmetric_inputs, diagonal] =
      node.Options<Unread, Unread, Unread, bool, bool, Unread>();
  return {
      LstmReader(node, {}, asymmetric_inputs).Read({{.batch_major = !time_major}, node.Input(0)})};
}

Values ReadBidirectionalLstm(Node& node) {
  constexpr Field<bool> kMergeOutputs{3};
  constexpr Field<bool> kTimeMajor{4, true};
  constexpr Field<bool> kAsymmetricInputs{5};
  constexpr int kAuxiliary = 39;
  constexpr LstmSlots kForward{1, 35, -1, 40};
  constexpr LstmSlots kBackward{18, 37, -1, 44};
  const bool is_asymmetric = node.Option(kAsymmetricInputs);
  RequireSupported(IsFloat(node.Input(0).Type()), "data of {} is not supported",
                   node.Input(0).Type());
  const Bidirectional layer{node.Option(kTimeMajor), node.Option(kMergeOutputs), kAuxiliary,
                            node.OptionalInput(kForward.auxiliary_weights + 1) != nullptr};
  return ReadBothDirections(node, layer, [&](const Direction& direction) {
    return LstmReader(node, direction.recurrence.reverse ? kBackward : kForward, is_asymmetric)
        .Read(direction);
  });
}

constexpr Translation kLstmTable[] = {
    {"BIDIRECTIONAL_SEQUENCE_LSTM", ReadBidirectionalLstm, OptionsTag{69}},
    {"LSTM", ReadLstm, OptionsTag{14}},
    {"UNIDIRECTIONAL_SEQUENCE_LSTM", ReadSequenceLstm, OptionsTag{71}},
};

}  // namespace

constexpr Translations kLstmOperators = kLstmTable;

}  // namespace tenon::tflite
