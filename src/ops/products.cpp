#include "ops/products.h"

#include <array>
#include <limits>

#include "ops/axes.h"
#include "ops/validation.h"
#include "tenon/backend/quantized.h"

namespace tenon {
namespace {

bool IsByte(DataType type) {
  return type == DataType::Int8 || type == DataType::UInt8;
}

void CheckWeights(const TensorInfo& data, const TensorInfo& weights) {
  if (IsFloat(data.type)) {
    Require(weights.type == data.type || weights.quantization,
            "{} data needs weights of that type or quantized ones, not {}", data.type, weights);
    return;
  }
  Require(IsInteger(weights.type), "{} data needs integer weights, not {}", data.type, weights);
  if (data.quantization || weights.quantization) {
    RequireSupported(SizeOf(data.type) <= 2 && SizeOf(weights.type) <= 2,
                     "quantized products of {} and {} are not supported", data.type, weights.type);
  }
}

void CheckBias(const TensorInfo& data, const TensorInfo& bias, int64_t channels) {
  const bool suits = IsFloat(data.type)
                         ? bias.type == data.type
                         : bias.type == DataType::Int32 || bias.type == DataType::Int64 ||
                               (bias.type == data.type && !data.quantization);
  Require(suits, "a bias of {} does not suit {} data", bias.type, data.type);
  Require(!bias.shape.HasRank() || (bias.shape.Rank() == 1 && MayBeEqual(bias.shape[0], channels)),
          "the bias {} does not have one entry for each of {} channels", bias.shape, channels);
}

double SumFloats(const float* a, int64_t a_stride, const float* b, int64_t b_stride,
                 int64_t count) {
  // Separate sums let one addition start before the last has finished.
  std::array<double, 4> sums{};
  int64_t index = 0;
  for (; index + 4 <= count; index += 4) {
    sums[0] += static_cast<double>(a[index * a_stride]) * b[index * b_stride];
    sums[1] += static_cast<double>(a[(index + 1) * a_stride]) * b[(index + 1) * b_stride];
    sums[2] += static_cast<double>(a[(index + 2) * a_stride]) * b[(index + 2) * b_stride];
    sums[3] += static_cast<double>(a[(index + 3) * a_stride]) * b[(index + 3) * b_stride];
  }
  for (; index < count; ++index) {
    sums[0] += static_cast<double>(a[index * a_stride]) * b[index * b_stride];
  }
  return (sums[0] + sums[1]) + (sums[2] + sums[3]);
}

}  // namespace

void CheckProductOperands(const Operands& inputs, int channel_axis, int64_t channels) {
  const TensorInfo& data = inputs[0].Info();
  const TensorInfo& weights = inputs[1].Info();
  RequireNumbers(data);
  RequireWholeTensorScale(data);
  CheckWeights(data, weights);
  if (weights.quantization.IsPerAxis() && weights.shape.HasRank()) {
    RequireSupported(weights.quantization.Axis() == channel_axis,
                     "the weights {} have {}, which is not that of the output channels", weights,
                     weights.quantization);
  }
  if (inputs.Has(2)) {
    CheckBias(data, inputs[2].Info(), channels);
  }
}

int64_t CountProductOperations(const TensorInfo& output, int64_t depth) {
  int64_t count = 0;
  const bool overflows = __builtin_mul_overflow(output.shape.ElementCount(), depth, &count) ||
                         __builtin_mul_overflow(count, 2, &count);
  return overflows ? std::numeric_limits<int64_t>::max() : count;
}

ProductSum::ProductSum(const Operands& inputs, const MutableTensorView& output)
    : data_(inputs[0]),
      weights_(inputs[1]),
      data_reader_(data_),
      weight_reader_(weights_),
      writer_(output),
      is_real_(IsFloat(data_.Type())),
      is_byte_product_(IsByte(data_.Type()) && IsByte(weights_.Type())),
      data_zero_point_(data_.Info().quantization.ZeroPoint()) {
  if (inputs.Has(2)) {
    bias_reader_.emplace(inputs[2]);
  }
}

void ProductSum::Begin(int64_t channel) {
  channel_ = channel;
  if (is_real_) {
    real_sum_ = bias_reader_ ? bias_reader_->Real(channel) : 0;
  } else {
    integer_sum_ = bias_reader_ ? bias_reader_->Integer(channel) : 0;
    weight_zero_point_ = weights_.Info().quantization.ZeroPoint(channel);
  }
}

void ProductSum::Add(Run data, Run weights, int64_t count) {
  meter_.Count(8 + 2 * count);
  if (is_real_) {
    real_sum_ += SumReals(data, weights, count);
  } else {
    integer_sum_ = WrappingAdd(integer_sum_, SumIntegers(data, weights, count));
  }
}

void ProductSum::Store(int64_t index) const {
  if (is_real_) {
    return writer_.SetReal(index, real_sum_);
  }
  if (writer_.IsExact()) {
    return writer_.SetInteger(index, integer_sum_);
  }
  const float ratio =
      quantized::ProductRatio(data_.Info().quantization.Scale(),
                              weights_.Info().quantization.Scale(channel_), writer_.Scale(index));
  const float steps = quantized::ScaledSteps(integer_sum_, ratio);
  writer_.SetStored(index, writer_.IsQuantized()
                               ? quantized::RoundSteps(steps, writer_.ZeroPoint(index))
                               : steps);
}

double ProductSum::SumReals(Run data, Run weights, int64_t count) const {
  if (weights_.Type() == DataType::Float32 && count > 0) {
    return SumFloats(static_cast<const float*>(data_.Data()) + data.first, data.stride,
                     static_cast<const float*>(weights_.Data()) + weights.first, weights.stride,
                     count);
  }
  double sum = 0;
  for (int64_t index = 0; index < count; ++index) {
    sum += data_reader_.Stored(data.first + index * data.stride) *
           weight_reader_.Real(weights.first + index * weights.stride);
  }
  return sum;
}

template <class Data>
int64_t ProductSum::SumWithBytes(Run data, Run weights, int64_t count) const {
  const auto sum_with = [&](const auto* weight_values) {
    const auto* values = static_cast<const Data*>(data_.Data());
    int64_t sum = 0;
    for (int64_t index = 0; index < count; ++index) {
      sum += (values[data.first + index * data.stride] - data_zero_point_) *
             (weight_values[weights.first + index * weights.stride] - weight_zero_point_);
    }
    return sum;
  };
  return weights_.Type() == DataType::Int8 ? sum_with(static_cast<const int8_t*>(weights_.Data()))
                                           : sum_with(static_cast<const uint8_t*>(weights_.Data()));
}

int64_t ProductSum::SumIntegers(Run data, Run weights, int64_t count) const {
  if (is_byte_product_) {
    return data_.Type() == DataType::Int8 ? SumWithBytes<int8_t>(data, weights, count)
                                          : SumWithBytes<uint8_t>(data, weights, count);
  }
  int64_t sum = 0;
  for (int64_t index = 0; index < count; ++index) {
    const int64_t value = data_reader_.Integer(data.first + index * data.stride);
    const int64_t weight = weight_reader_.Integer(weights.first + index * weights.stride);
    sum = WrappingAdd(sum, WrappingMultiply(value - data_zero_point_, weight - weight_zero_point_));
  }
  return sum;
}

}  // namespace tenon
