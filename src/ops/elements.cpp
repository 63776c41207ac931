#include "ops/elements.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <limits>

#include "base/check.h"
#include "base/float16.h"
#include "base/integer_types.h"
#include "base/narrow_types.h"
#include "tenon/backend/quantized.h"

namespace tenon {
namespace {

template <class T>
T Load(const void* data, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(data) + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void Store(void* data, int64_t index, T value) {
  std::memcpy(static_cast<std::byte*>(data) + index * sizeof(T), &value, sizeof(T));
}

bool IsNarrowInteger(DataType type) {
  return IsNarrow(type) && IsInteger(type);
}

uint8_t LowBits(DataType type, int64_t value) {
  return value & ((1 << BitsOf(type)) - 1);
}

uint8_t EncodeNarrow(DataType type, double value) {
  if (IsFloat(type)) {
    return EncodeNarrowFloat({type, false, ops::ExponentRounding::Nearest}, value);
  }
  const IntegerRange range = RangeOf(type);
  return LowBits(type, std::clamp(Saturate<int64_t>(value), range.lowest, range.highest));
}

}  // namespace

ElementScales::ElementScales(const TensorInfo& info) : quantization_(info.quantization) {
  if (quantization_.IsPerAxis()) {
    axis_stride_ = DenseStrides(info.shape)[quantization_.Axis()];
  }
}

double ElementReader::Real(int64_t index) const {
  return IsQuantized() ? quantized::Dequantize(Centered(index), Scale(index)) : Stored(index);
}

double ElementReader::Stored(int64_t index) const {
  CountAccess();
  switch (type_) {
    case DataType::Float32:
      return Load<float>(data_, index);
    case DataType::Float16:
      return Float16ToFloat(Load<uint16_t>(data_, index));
    case DataType::BFloat16:
      return BFloat16ToFloat(Load<uint16_t>(data_, index));
    case DataType::Float64:
      return Load<double>(data_, index);
    case DataType::UInt64:
      return static_cast<double>(Load<uint64_t>(data_, index));
    default:
      return IsNarrow(type_) ? DecodeNarrow(type_, Load<uint8_t>(data_, index))
                             : static_cast<double>(Integer(index));
  }
}

int64_t ElementReader::Integer(int64_t index) const {
  CountAccess();
  if (type_ == DataType::Bool) {
    return Load<uint8_t>(data_, index) != 0 ? 1 : 0;
  }
  if (IsNarrowInteger(type_)) {
    return static_cast<int64_t>(Stored(index));
  }
  return WithIntegerType(type_,
                         [&]<class T>(T) { return static_cast<int64_t>(Load<T>(data_, index)); });
}

int64_t ElementReader::Centered(int64_t index) const {
  return WrappingSubtract(Integer(index), ZeroPoint(index));
}

void ElementWriter::SetReal(int64_t index, double value) const {
  if (IsQuantized()) {
    SetSteps(index, quantized::QuantizeSteps(static_cast<float>(value), Scale(index)));
  } else {
    SetStored(index, value);
  }
}

void ElementWriter::SetStored(int64_t index, double value) const {
  CountAccess();
  switch (type_) {
    case DataType::Float32:
      return Store(data_, index, static_cast<float>(value));
    case DataType::Float16:
      return Store(data_, index, FloatToFloat16(NarrowToOdd(value)));
    case DataType::BFloat16:
      return Store(data_, index, FloatToBFloat16(NarrowToOdd(value)));
    case DataType::Float64:
      return Store(data_, index, value);
    case DataType::Bool:
      return Store<uint8_t>(data_, index, value != 0 ? 1 : 0);
    default:
      if (IsNarrow(type_)) {
        return Store(data_, index, EncodeNarrow(type_, value));
      }
      return WithIntegerType(type_, [&]<class T>(T) { Store(data_, index, Saturate<T>(value)); });
  }
}

void ElementWriter::SetInteger(int64_t index, int64_t value) const {
  CountAccess();
  if (type_ == DataType::Bool) {
    Store<uint8_t>(data_, index, value != 0 ? 1 : 0);
  } else if (IsNarrowInteger(type_)) {
    Store(data_, index, LowBits(type_, value));
  } else {
    WithIntegerType(type_, [&]<class T>(T) { Store(data_, index, static_cast<T>(value)); });
  }
}

void ElementWriter::SetSteps(int64_t index, float steps) const {
  SetStored(index, quantized::RoundSteps(steps, ZeroPoint(index)));
}

}  // namespace tenon
