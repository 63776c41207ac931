// The four kinds of LSTM. Their states are ordinary inputs and outputs.
#include "formats/armnn/node.h"
#include "lowering/lstm_parts.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/recurrent.h"

namespace tenon::armnn {
namespace {

constexpr ops::MatMul kDense{.transpose_b = true};
constexpr int kHidden = 1;
constexpr int kCell = 2;

/// The ids of fields in a table of parameters, in the order of `ops::Lstm`'s gates.
struct ParameterIds {
  std::vector<int> weights = {9, 0, 1, 2};
  std::vector<int> recurrent_weights = {10, 3, 4, 5};
  std::vector<int> biases = {12, 6, 7, 8};
  std::vector<int> peepholes = {11, 15, 16};
  std::vector<int> normalization = {17, 18, 19, 20};
  /// Its weights, and then its bias.
  int projection = 13;
};

/// Every kind but `QuantizedLstm`, as one `ops::Lstm` over a sequence.
class LstmReader {
 public:
  /// The descriptor's four flags start at `flags_id`.
  LstmReader(Node& node, ParameterIds ids, int flags_id, bool is_integer)
      : node_(node),
        table_(node.Table().Table(2)),
        ids_(std::move(ids)),
        is_integer_(is_integer),
        is_coupled_(node.Flag(flags_id, true)),
        has_peepholes_(node.Flag(flags_id + 1)),
        projects_(node.Flag(flags_id + 2)),
        normalizes_(node.Flag(flags_id + 3)) {}

  bool IsCoupled() const { return is_coupled_; }
  bool Projects() const { return projects_; }
  bool Normalizes() const { return normalizes_; }

  /// The two clips start at the field `clips_id`.
  Terms Read(ops::Lstm lstm, const Term& sequence, int clips_id) {
    lstm.coupling = is_coupled_ ? ops::GateCoupling::InputFromForget : ops::GateCoupling::None;
    lstm.cell_bounds = ReadClip(clips_id);
    lstm.projection_bounds = projects_ ? ReadClip(clips_id + 1) : ops::Clamp{};
    const Term bias = Gates(ids_.biases, 1);
    const Term early_bias = normalizes_ ? nullptr : bias;
    const Term weights = Gates(ids_.weights, 2);
    const Term x = is_integer_ ? SumExactly(sequence, weights, early_bias)
                               : node_.Add(kDense, {Real(sequence), weights, early_bias});
    const Term projection = projects_ ? Parameter(ids_.projection) : nullptr;
    const bool has_projection_bias = projects_ && table_.Has(ids_.projection + 1);
    return node_.AddLayer(
        lstm, {x, Gates(ids_.recurrent_weights, 2), nullptr, State(kHidden), State(kCell),
               has_peepholes_ ? Gates(ids_.peepholes, 1) : nullptr, projection,
               has_projection_bias ? ProjectionBias(lstm, projection) : nullptr,
               normalizes_ ? Gates(ids_.normalization, 1) : nullptr, normalizes_ ? bias : nullptr});
  }

 private:
  ops::Clamp ReadClip(int id) const {
    const float clip = node_.Number(id);
    Require(clip >= 0, "the clip {} is negative", clip);
    return clip > 0 ? ops::Clamp{-clip, clip} : ops::Clamp{};
  }

  Term State(int slot) { return is_integer_ ? node_.Input(slot, 2) : Real(node_.Input(slot, 2)); }

  Term Parameter(int id) {
    Require(table_.Has(id), "parameter {}, which its descriptor calls for, is missing", id);
    const Operand stored = node_.Stored(table_.Table(id));
    const Term values(node_, stored.value);
    if (is_integer_) {
      return values;
    }
    const Term real = Real(values);
    const bool is_scaled_bias =
        values.Type() == DataType::Int32 && stored.declared && !stored.declared->scales.empty();
    return is_scaled_bias ? real * node_.Floats(stored.declared->scales) : real;
  }

  Term ProjectionBias(const ops::Lstm& lstm, const Term& projection) {
    const int id = ids_.projection + 1;
    const Term bias = Parameter(id);
    return is_integer_ ? InUnitsOfSums(bias, ParseConstant(table_.Table(id)).tensor.scales,
                                       lstm.cell_output, projection->Info().quantization)
                       : bias;
  }

  /// The input gate is left out if it follows from the forget gate.
  Term Gates(const std::vector<int>& ids, int rank) {
    Terms gates;
    for (size_t gate = is_coupled_ ? 1 : 0; gate < ids.size(); ++gate) {
      gates.push_back(Parameter(ids[gate]));
      Require(RankOf(gates.back()) == rank && ShapeOf(gates.back()) == ShapeOf(gates[0]),
              "parameter {} cannot have the shape {}", ids[gate], ShapeOf(gates.back()));
    }
    return JoinGates(gates);
  }

  Node& node_;
  FlatTable table_;
  ParameterIds ids_;
  bool is_integer_;
  bool is_coupled_;
  bool has_peepholes_;
  bool projects_;
  bool normalizes_;
};

/// The activations have NNAPI's numbers.
ops::GateActivation ReadGateActivation(const Node& node) {
  using enum ops::GateFunction;
  switch (node.Size(0)) {
    case 0:
      return {Affine, 1, 0};
    case 1:
      return {Relu};
    case 3:
      return {Clamp, 0, 6};
    case 4:
      return {Tanh};
    case 6:
      return {Sigmoid};
    default:
      Fail(ErrorCode::Unsupported, "activation number {} is not supported", node.Size(0));
  }
}

/// `Lstm` and `UnidirectionalSequenceLstm` compute on real numbers, however they are stored.
Terms ReadRealSequence(Node& node, const Term& sequence, bool batch_major) {
  constexpr int kClips = 1;
  constexpr int kFlags = 3;
  const ops::GateActivation activation = ReadGateActivation(node);
  const ops::Lstm lstm{
      .recurrence = {.batch_major = batch_major}, .candidate = activation, .output = activation};
  return LstmReader(node, {}, kFlags, /*is_integer=*/false).Read(lstm, sequence, kClips);
}

/// `value` as output `slot`, which is by default stored as input `like` is.
Term AsOutput(Node& node, const Term& value, int slot, int like) {
  return Convert(value, node.OutputEncoding(slot, like));
}

Values ReadLstm(Node& node) {
  const Terms results = ReadRealSequence(node, node.Input(0, 2).Unsqueeze({0}), false);
  // The first output is Arm NN's working memory, with room for each gate.
  const Term cell = results[2];
  const int gates = node.Flag(3, true) ? 3 : 4;
  const Term scratch =
      AsOutput(node, cell.Number(0), 0, 0).Expand({cell.Size(0), cell.Size(1) * gates});
  return {scratch, AsOutput(node, results[1], 1, kHidden), AsOutput(node, cell, 2, kCell),
          AsOutput(node, results[1], 3, 0)};
}

Values ReadSequenceLstm(Node& node) {
  constexpr int kTimeMajor = 7;
  const Terms results = ReadRealSequence(node, node.Input(0, 3), !node.Flag(kTimeMajor));
  // In its first releases the layer did not give its states.
  if (node.OutputCount() == 1) {
    return {AsOutput(node, results[0], 0, 0)};
  }
  return {AsOutput(node, results[1], 0, kHidden), AsOutput(node, results[2], 1, kCell),
          AsOutput(node, results[0], 2, 0)};
}

Values ReadQLstm(Node& node) {
  constexpr int kClips = 4;
  constexpr int kGateScales = 6;
  constexpr int kHiddenZeroPoint = 10;
  constexpr int kHiddenScale = 11;
  LstmReader reader(node, {.biases = {11, 6, 7, 8}, .peepholes = {14, 15, 16}, .projection = 12}, 0,
                    /*is_integer=*/true);
  ops::Lstm lstm;
  for (int gate = reader.IsCoupled() ? 1 : 0; reader.Normalizes() && gate < 4; ++gate) {
    lstm.gate_scales.push_back(node.Number(kGateScales + gate));
  }
  if (reader.Projects()) {
    lstm.cell_output = {node.Number(kHiddenScale), node.Signed(kHiddenZeroPoint)};
  }
  const Terms results = reader.Read(lstm, node.Input(0, 2).Unsqueeze({0}), kClips);
  return {results[1], results[2], results[1]};
}

/// Its inputs are the data, the cell state and the hidden state, and it has no descriptor.
Values ReadQuantizedLstm(Node& node) {
  constexpr int kRecurrentWeights = 4;
  constexpr int kBiases = 8;
  const Encoding bytes{DataType::UInt8, {0x1p-7F, 128}};
  const Term x = Convert(node.Input(0, 2), bytes).Append(1, Convert(node.Input(2, 2), bytes));
  const FlatTable table = node.Table().Table(1);
  const auto join = [&](int first) {
    Values gates;
    // The file has the forget gate before the candidate.
    for (const int gate : {0, 2, 1, 3}) {
      gates.push_back(node.StoredValues(table.Table(first + gate)));
      Require(ShapeOf(gates.back()) == ShapeOf(gates[0]), "its gates have different shapes");
    }
    return node.Add(ops::Concat{}, gates);
  };
  const Term weights = join(0).Append(1, join(kRecurrentWeights));
  const Quantization& quantization = weights->Info().quantization;
  RequireSupported(quantization.Count() == 1, "weights with {} are not supported", quantization);
  const Term sums = node.Add(kDense, {x, weights, join(kBiases)}, Encoding{DataType::Int32});
  const Term cell = node.Input(1, 2).Reshape({sums.Size(0), sums.Size(1) / 4});
  const LstmStep step = StepByteLstm(sums, quantization.Scale() * bytes.quantization.Scale(), cell);
  return {step.cell, step.hidden.Reinterpret(bytes)};
}

constexpr Translation kLstmTable[] = {
    {"Lstm", ReadLstm, 7},
    {"QLstm", ReadQLstm, 12},
    {"QuantizedLstm", ReadQuantizedLstm},
    {"UnidirectionalSequenceLstm", ReadSequenceLstm, 8},
};

}  // namespace

constexpr Translations kLstmLayers = kLstmTable;

}  // namespace tenon::armnn
