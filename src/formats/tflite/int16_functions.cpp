#include "formats/tflite/int16_functions.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>
#include <numbers>

#include "ops/fixed_point.h"

namespace tenon::tflite {
namespace {

constexpr int kLowest = -32768;
constexpr int kHighest = 32767;
constexpr int kValues = 65536;

/// From one stored value to another.
using Mapping = std::function<int(int)>;

/// Straight lines between 513 points, each moved to halve the error at the middle of its line.
/// `Real` is the precision in which LiteRT finds the points.
template <class Real>
Mapping Interpolate(const std::function<Real(Real)>& function, Real input_scale,
                    int input_zero_point, Real output_scale) {
  constexpr int kLines = 512;
  constexpr int kLineBits = 7;
  const Real first = input_scale * static_cast<Real>(kLowest - input_zero_point);
  const Real last = input_scale * static_cast<Real>(kHighest - input_zero_point);
  const Real width = (last - first) / kLines;
  const Real gain = kValues / (output_scale * kHighest - output_scale * kLowest);
  const auto steps = [&](Real x) { return function(x) * gain; };
  std::array<int, kLines + 1> points{};
  for (int line = 0; line <= kLines; ++line) {
    const Real start = line < kLines ? first + static_cast<Real>(line) * width : last;
    Real point = std::round(steps(start));
    if (line < kLines) {
      const Real chord =
          std::round((point + steps(first + static_cast<Real>(line + 1) * width)) / 2);
      const Real excess = chord - std::round(steps(start + width / 2));
      point -= std::isfinite(excess) ? std::round(excess / 2) : 0;
    }
    points[line] = static_cast<int>(std::fmin(std::fmax(point, kLowest), kHighest));
  }
  return [points](int x) {
    const int line = (x - kLowest) >> kLineBits;
    const int along = (x - kLowest) - (line << kLineBits);
    const int rise = (points[line + 1] - points[line]) * along;
    return points[line] + ((rise + (1 << (kLineBits - 1))) >> kLineBits);
  };
}

/// tanh(x) is 2 sigmoid(2x) - 1, and the sigmoid has a point at every 1/24.
Mapping InterpolateTanh(float input_scale) {
  std::array<int64_t, 256> points{};
  const auto sigmoid = [](double point) { return kValues / (1 + std::exp(-point / 24)); };
  for (int k = 0; k < 256; ++k) {
    const double excess = (sigmoid(k) + sigmoid(k + 1)) / 2 - sigmoid(k + 0.5);
    points[k] = std::min<int64_t>(std::llround(sigmoid(k) - excess / 2), kValues - 1);
  }
  // The input, in 256ths of the distance between points, is x * multiplier >> shift.
  double factor = std::min(input_scale * 2.0 * 24 * 256, 0x1p31);
  int shift = 0;
  for (; factor <= kHighest / 2.0 && shift <= 30; ++shift) {
    factor *= 2;
  }
  return [points, shift, multiplier = static_cast<int64_t>(factor)](int x) {
    const int64_t position = (x * multiplier + ((int64_t{1} << shift) >> 1)) >> shift;
    const int64_t k = std::abs(position) >> 8;
    const int64_t along = std::abs(position) & 255;
    const int64_t value =
        k >= 255 ? (kValues - 1) * 256 : points[k] * 256 + along * (points[k + 1] - points[k]);
    const int64_t magnitude = (value - (1 << 23) + 128) >> 8;
    return static_cast<int>(position < 0 ? -magnitude : magnitude);
  };
}

/// Entry k, counted from the end if it is negative, is `mapping(k)` for k from `first` on.
template <class Stored>
Term LookUp(Node& node, const Mapping& mapping, int first, const Term& indices) {
  const TensorInfo info{DataTypeOf<Stored>(), {kValues}};
  const auto fill = [info, mapping, first] {
    Tensor table(info);
    const std::span<Stored> entries = table.MutableView().template AsMutable<Stored>();
    for (int k = first; k < first + kValues; ++k) {
      entries[static_cast<uint16_t>(k)] = static_cast<Stored>(mapping(k));
    }
    return table;
  };
  return node.AddConstant({info, fill}).Gather(0, indices);
}

bool IsSymmetricInt16(const Encoding& encoding) {
  return encoding.type == DataType::Int16 && encoding.quantization.Count() == 1 &&
         encoding.quantization.ZeroPoint() == 0;
}

bool IsInt16Layer(Node& node) {
  return IsSymmetricInt16(node.Input(0)->Info().GetEncoding()) &&
         IsSymmetricInt16(node.OutputEncoding());
}

/// The output covers [-1, 1), within what LiteRT allows.
bool HasUnitOutput(Node& node) {
  return std::abs(node.OutputEncoding().quantization.Scale() * -kLowest - 1) <= 1e-3;
}

/// Empty for a function that LiteRT does not interpolate in this way.
std::function<float(float)> InterpolatedFunction(ops::UnaryFunction function, float output_scale) {
  using std::numbers::sqrt2_v;
  switch (function) {
    case Exp:
      return [](float x) { return std::exp(x); };
    case Log:
      return [output_scale](float x) { return x > 0 ? std::log(x) : kLowest * output_scale; };
    case ReciprocalSqrt:
      return [output_scale](float x) { return x > 0 ? 1 / std::sqrt(x) : kHighest * output_scale; };
    case Gelu:
      return [](float x) { return x / 2 * std::erfc(-x / sqrt2_v<float>); };
    case GeluTanh:
      return [](float x) {
        constexpr float kGain = sqrt2_v<float> * std::numbers::inv_sqrtpi_v<float>;
        return x / 2 * (1 + std::tanh(kGain * (x + 0.044715F * x * x * x)));
      };
    default:
      return {};
  }
}

}  // namespace

Term InterpolateInt16(Node& node, ops::UnaryFunction function) {
  if (!IsInt16Layer(node)) {
    return nullptr;
  }
  const float input_scale = node.Input(0)->Info().quantization.Scale();
  const float output_scale = node.OutputEncoding().quantization.Scale();
  Mapping mapping;
  if (const auto real = InterpolatedFunction(function, output_scale)) {
    mapping = Interpolate<float>(real, input_scale, 0, output_scale);
  } else if (function == Tanh && HasUnitOutput(node)) {
    mapping = InterpolateTanh(input_scale);
  } else {
    return nullptr;
  }
  return LookUp<int16_t>(node, mapping, kLowest, node.Input(0).Cast(DataType::Int32));
}

Term SoftmaxInt16(Node& node, float beta) {
  if (!IsInt16Layer(node) || !HasUnitOutput(node) || !(beta > 0) || !std::isfinite(beta)) {
    return nullptr;
  }
  // The exponential is known on [-10, 0], and 1 / (1 + x) on [0, 1].
  constexpr double kUnit = 1.0 / (kValues - 1);
  const Mapping exponential =
      Interpolate<double>([](double x) { return std::exp(x); }, 10 * kUnit, kHighest, 2 * kUnit);
  const Mapping reciprocal =
      Interpolate<double>([](double x) { return 1 / (1 + x); }, kUnit, kLowest, 2 * kUnit);
  const auto rescale =
      fixed_point::Multiplier::Of(node.Input(0)->Info().quantization.Scale() * beta / (10 * kUnit));
  const auto of_distance = [exponential, rescale](int distance) {
    const int64_t position = rescale(-distance) + kHighest;
    return exponential(static_cast<int>(std::max<int64_t>(position, kLowest)));
  };
  const Term x = node.Input(0).Cast(DataType::Int32);
  const Term largest = x.Reduce(ops::ReduceFunction::Maximum, {-1});
  const Term terms = LookUp<int32_t>(node, of_distance, 0, largest - x);
  // Each sum is 2^exponent * (1 + fraction), with the fraction in 16 bits.
  const Term sum = terms.Cast(DataType::Int64).Reduce(ops::ReduceFunction::Sum, {-1});
  const Term powers = node.Integers({2}).Apply(ShiftLeft, node.Integers({46}).Count());
  const Term reached = sum.Is(GreaterOrEqual, powers);
  const Term exponent = reached.Cast(DataType::Int64).Reduce(ops::ReduceFunction::Sum, {-1});
  const auto shift_rounding = [&](const Term& value) {
    const Term half = node.Integers({1}).Apply(ShiftLeft, exponent - 1);
    return (value + half).Apply(ShiftRight, exponent);
  };
  const Term fraction = shift_rounding(sum * kValues) - (kValues - kLowest);
  const Term inverse = LookUp<int32_t>(node, reciprocal, kLowest, fraction.AtMost(kHighest));
  const Term y = shift_rounding((terms * inverse).Cast(DataType::Int64));
  return y.AtMost(kHighest).Cast(DataType::Int16);
}

}  // namespace tenon::tflite
