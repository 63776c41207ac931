#include "ops/integer_lstm.h"

#include <cmath>

#include "base/interruption.h"
#include "base/memory_budget.h"
#include "ops/elements.h"
#include "ops/validation.h"
#include "tenon/backend/quantized.h"

namespace tenon::recurrent {
namespace {

using fixed_point::Curve;
using fixed_point::Multiplier;
using fixed_point::Saturate;
using fixed_point::ShiftRounding;

/// The scale of a Q3, which is what the activations take.
constexpr float kActivationScale = 0x1p-12F;
/// Normalized sums have ten bits after the point.
constexpr int kNormalizedBits = 10;
/// The variance is taken with 2^20 / units, which must not be zero.
constexpr int64_t kMostNormalizedUnits = int64_t{1} << (2 * kNormalizedBits);

/// An input whose scales, if there are several, lie along `axis`.
void CheckSymmetric(const Operands& inputs, int slot, std::string_view role, DataType type,
                    int axis = 0) {
  if (!inputs.Has(slot)) {
    return;
  }
  const Quantization& quantization = inputs[slot].Info().quantization;
  RequireSupported(inputs[slot].Type() == type && quantization,
                   "with integers, {} must be quantized {}, not {}", role, type,
                   inputs[slot].Info());
  RequireSupported(!quantization.IsPerAxis() || quantization.Axis() == axis,
                   "{} may have scales only along axis {}", role, axis);
  for (int64_t index = 0; index < quantization.Count(); ++index) {
    RequireSupported(quantization.ZeroPoint(index) == 0, "{} may have no zero point", role);
  }
}

int CellIntegerBits(const Operands& inputs) {
  // Converters round the power of two as they print or multiply it.
  constexpr double kTolerance = 1e-3;
  const float scale = inputs[kCell].Info().quantization.Scale();
  const double bits = std::log2(static_cast<double>(scale)) + 15;
  const auto nearest = static_cast<int>(std::lround(bits));
  RequireSupported(std::abs(bits - nearest) < kTolerance && nearest >= 0 && nearest <= 6,
                   "the cell state's scale {:g} is not a power of two from 2^-15 to 2^-9", scale);
  return nearest;
}

const Quantization& CellOutputOf(const ops::Lstm& lstm, const Operands& inputs) {
  return lstm.cell_output ? lstm.cell_output : inputs[kHidden].Info().quantization;
}

/// The weights times a vector, less its zero point.
void Multiply(const TensorView& weights, const int8_t* vector, int32_t zero_point, int32_t* sums) {
  const int64_t depth = weights.GetShape()[1];
  const int8_t* row = weights.As<int8_t>().data();
  for (int64_t index = 0; index < weights.GetShape()[0]; ++index, row += depth) {
    CountWork(32 + depth);
    int64_t sum = 0;
    for (int64_t k = 0; k < depth; ++k) {
      sum += row[k] * (vector[k] - zero_point);
    }
    sums[index] = static_cast<int32_t>(sum);
  }
}

}  // namespace

void CheckIntegerLstm(const ops::Lstm& lstm, const Operands& inputs) {
  CheckSymmetric(inputs, kData, "the projected data", DataType::Int32, 2);
  Require(inputs.Has(kHidden) && inputs.Has(kCell), "with integers, both states must be given");
  CheckSymmetric(inputs, kWeights, "the recurrent weights", DataType::Int8);
  CheckSymmetric(inputs, kCell, "the cell state", DataType::Int16);
  CheckSymmetric(inputs, kPeepholes, "the peephole weights", DataType::Int16);
  CheckSymmetric(inputs, kProjection, "the projection", DataType::Int8);
  CheckSymmetric(inputs, kNormalization, "the normalization's weights", DataType::Int16);
  const TensorInfo& hidden = inputs[kHidden].Info();
  RequireSupported(hidden.type == DataType::Int8 && hidden.quantization,
                   "with integers, the hidden state must be quantized int8, not {}", hidden);
  RequireWholeTensorScale(hidden);
  RequireWholeTensorScale(inputs[kCell].Info());
  CellIntegerBits(inputs);
  for (const int slot : {kProjectionBias, kNormalizationBias}) {
    Require(!inputs.Has(slot) || inputs[slot].Type() == DataType::Int32,
            "with integers, a bias must be int32");
  }
  using enum ops::GateFunction;
  RequireSupported(lstm.gate.function == Sigmoid && lstm.candidate.function == Tanh &&
                       lstm.output.function == Tanh && std::isinf(lstm.recurrence.clip),
                   "with integers, only sigmoid and tanh are supported, and no clip of the gates");
  const int scales = inputs.Has(kNormalization) ? GateCount(lstm) : 0;
  Require(std::ssize(lstm.gate_scales) == scales, "it has {} gate scales, and needs {}",
          lstm.gate_scales.size(), scales);
  for (const float scale : lstm.gate_scales) {
    Require(std::isfinite(scale) && scale > 0, "the gate scale {:g} is not positive", scale);
  }
  if (const Shape& cell = inputs[kCell].GetShape(); scales > 0 && cell.HasRank()) {
    RequireSupported(cell[1] <= kMostNormalizedUnits, "{} units are too many to normalize",
                     cell[1]);
  }
  const Quantization& output = CellOutputOf(lstm, inputs);
  Require(!output.IsPerAxis() && std::in_range<int8_t>(output.ZeroPoint()),
          "the cell's output cannot be int8 with {}", output);
}

IntegerCell::IntegerCell(const ops::Lstm& lstm, const Operands& inputs, const Geometry& sizes)
    : units_(sizes.units),
      gates_(sizes.gates),
      coupling_(lstm.coupling),
      cell_integer_bits_(CellIntegerBits(inputs)),
      sigmoid_(Curve::Sigmoid()),
      gate_tanh_(Curve::Tanh(3)),
      cell_tanh_(Curve::Tanh(cell_integer_bits_)),
      output_(Multiplier::Of(0x1p-30F / CellOutputOf(lstm, inputs).Scale())),
      output_zero_point_(CellOutputOf(lstm, inputs).ZeroPoint()),
      hidden_zero_point_(inputs[kHidden].Info().quantization.ZeroPoint()) {
  const auto scale = [&](int slot, int64_t index = 0) {
    return inputs[slot].Info().quantization.Scale(index);
  };
  const auto ratio = [](float a, float b, float result) {
    return Multiplier::Of(quantized::ProductRatio(a, b, result));
  };
  const float cell_scale = std::ldexp(1.0F, cell_integer_bits_ - 15);
  for (int64_t index = 0; index < gates_ * units_; ++index) {
    const int64_t gate = index / units_;
    const float gate_scale = lstm.gate_scales.empty() ? kActivationScale : lstm.gate_scales[gate];
    data_.push_back(ratio(scale(kData, index), 1, gate_scale));
    recurrent_.push_back(ratio(scale(kWeights, index), scale(kHidden), gate_scale));
    if (inputs.Has(kPeepholes) && gate != gates_ - 2) {
      peepholes_.push_back(
          ratio(scale(kPeepholes, std::ssize(peepholes_)), cell_scale, gate_scale));
    }
    if (inputs.Has(kNormalization)) {
      normalization_.push_back(ratio(scale(kNormalization, index), 1, kActivationScale));
    }
  }
  for (int gate = 0; inputs.Has(kNormalization) && gate < gates_; ++gate) {
    const float least = 1e4F * scale(kNormalization, gate * units_);
    least_variances_.push_back(static_cast<int32_t>(std::clamp(least, 1.0F, 0x1p30F)));
  }
  for (int64_t index = 0; inputs.Has(kProjection) && index < sizes.hidden; ++index) {
    projection_.push_back(
        ratio(scale(kProjection, index), CellOutputOf(lstm, inputs).Scale(), scale(kHidden)));
  }
  const auto stored = [&](const ops::Clamp& bounds, int slot, int32_t highest) {
    const auto store = [&](float real) {
      return quantized::RoundSteps(quantized::QuantizeSteps(real, scale(slot)),
                                   inputs[slot].Info().quantization.ZeroPoint(), -highest - 1,
                                   highest);
    };
    return Bounds{store(bounds.lowest), store(bounds.highest)};
  };
  cell_bounds_ = stored(lstm.cell_bounds, kCell, INT16_MAX);
  projection_bounds_ = stored(lstm.projection_bounds, kHidden, INT8_MAX);
}

const int32_t* IntegerCell::SumGate(const Row& row, int gate, int peephole) const {
  const int64_t first = gate * units_;
  int32_t* sums = row.sums + first;
  for (int64_t index = first; index < first + units_; ++index) {
    const int16_t data = Saturate<int16_t>(data_[index](row.x[index]));
    row.sums[index] = Saturate<int16_t>(data + recurrent_[index](row.sums[index]));
  }
  if (row.peepholes != nullptr && peephole >= 0) {
    for (int64_t unit = 0, index = peephole * units_; unit < units_; ++unit, ++index) {
      sums[unit] =
          Saturate<int16_t>(sums[unit] + peepholes_[index](row.peepholes[index] * row.cell[unit]));
    }
  }
  if (row.normalization != nullptr) {
    Normalize(row, gate);
  }
  return sums;
}

void IntegerCell::Normalize(const Row& row, int gate) const {
  constexpr int64_t kUnit = 1 << kNormalizedBits;
  const int64_t first = gate * units_;
  int64_t total = 0;
  int64_t squares = 0;
  for (int64_t index = first; index < first + units_; ++index) {
    total += row.sums[index];
    squares += row.sums[index] * row.sums[index];
  }
  const int64_t mean = total * kUnit / units_;
  const int64_t variance = (squares * (kUnit * kUnit / units_) - mean * mean) / (kUnit * kUnit);
  const Multiplier inverse_deviation =
      Multiplier::InverseRoot(variance < 1 ? least_variances_[gate] : Saturate<int32_t>(variance));
  for (int64_t index = first; index < first + units_; ++index) {
    const int64_t normalized = inverse_deviation(Saturate<int32_t>(row.sums[index] * kUnit - mean));
    const int64_t bias = row.normalization_bias != nullptr ? row.normalization_bias[index] : 0;
    const int64_t weighted =
        ShiftRounding(normalized * row.normalization[index] + bias, kNormalizedBits);
    row.sums[index] = Saturate<int16_t>(normalization_[index](Saturate<int32_t>(weighted)));
  }
}

void IntegerCell::Step(const Row& row) const {
  const int32_t* first = SumGate(row, 0, 0);
  const int32_t* second = coupling_ == ops::GateCoupling::None ? SumGate(row, 1, 1) : nullptr;
  const int32_t* candidates = SumGate(row, gates_ - 2, -1);
  for (int64_t unit = 0; unit < units_; ++unit) {
    int32_t input = sigmoid_(first[unit]);
    int32_t forget = second != nullptr ? sigmoid_(second[unit]) : fixed_point::kOne - input;
    if (coupling_ == ops::GateCoupling::InputFromForget) {
      std::swap(input, forget);
    }
    const int64_t kept = ShiftRounding(forget * row.cell[unit], 15);
    const int64_t added =
        ShiftRounding(input * gate_tanh_(candidates[unit]), 15 + cell_integer_bits_);
    row.cell[unit] =
        static_cast<int16_t>(std::clamp(kept + added, cell_bounds_.lowest, cell_bounds_.highest));
  }
  const int32_t* outputs = SumGate(row, gates_ - 1, gates_ - 2);
  for (int64_t unit = 0; unit < units_; ++unit) {
    const int32_t product = sigmoid_(outputs[unit]) * cell_tanh_(row.cell[unit]);
    row.output[unit] = Saturate<int8_t>(output_(product) + output_zero_point_);
  }
}

void IntegerCell::FinishProjection(const int32_t* sums, const int32_t* bias, int8_t* hidden) const {
  for (size_t index = 0; index < projection_.size(); ++index) {
    const auto sum =
        static_cast<int32_t>(WrappingAdd(sums[index], bias != nullptr ? bias[index] : 0));
    hidden[index] =
        static_cast<int8_t>(std::clamp(projection_[index](sum) + hidden_zero_point_,
                                       projection_bounds_.lowest, projection_bounds_.highest));
  }
}

void EvaluateIntegerLstm(const Operator& op, const Operands& inputs,
                         std::span<const MutableTensorView> outputs) {
  const Geometry sizes = Resolve(op, inputs);
  const auto* lengths = OptionalValues<int32_t>(inputs, kLengths);
  sizes.CheckLengths(lengths);
  const IntegerCell cell(op.As<ops::Lstm>(), inputs, sizes);
  const int32_t zero_point = inputs[kHidden].Info().quantization.ZeroPoint();
  std::ranges::fill(outputs[0].AsMutable<int8_t>(), static_cast<int8_t>(zero_point));
  std::ranges::copy(inputs[kHidden].As<int8_t>(), outputs[1].AsMutable<int8_t>().begin());
  std::ranges::copy(inputs[kCell].As<int16_t>(), outputs[2].AsMutable<int16_t>().begin());
  BudgetedVector<int32_t> sums(std::max(sizes.gates * sizes.units, sizes.hidden));
  BudgetedVector<int8_t> unprojected(sizes.units);
  for (int64_t sequence = 0; sequence < sizes.batch; ++sequence) {
    int8_t* hidden = &outputs[1].AsMutable<int8_t>()[sequence * sizes.hidden];
    const int64_t length = sizes.Length(lengths, sequence);
    for (int64_t turn = 0; turn < length; ++turn) {
      const int64_t row = sizes.Row(sequence, turn, length);
      Multiply(inputs[kWeights], hidden, zero_point, sums.data());
      cell.Step({.x = &inputs[kData].As<int32_t>()[row * sizes.gates * sizes.units],
                 .sums = sums.data(),
                 .peepholes = OptionalValues<int16_t>(inputs, kPeepholes),
                 .normalization = OptionalValues<int16_t>(inputs, kNormalization),
                 .normalization_bias = OptionalValues<int32_t>(inputs, kNormalizationBias),
                 .cell = &outputs[2].AsMutable<int16_t>()[sequence * sizes.units],
                 .output = inputs.Has(kProjection) ? unprojected.data() : hidden});
      if (inputs.Has(kProjection)) {
        Multiply(inputs[kProjection], unprojected.data(), cell.OutputZeroPoint(), sums.data());
        cell.FinishProjection(sums.data(), OptionalValues<int32_t>(inputs, kProjectionBias),
                              hidden);
      }
      std::copy_n(hidden, sizes.hidden, &outputs[0].AsMutable<int8_t>()[row * sizes.hidden]);
    }
  }
}

}  // namespace tenon::recurrent
