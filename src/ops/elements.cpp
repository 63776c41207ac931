#include "ops/elements.h"

#include "ops/stored_numbers.h"
#include "tenon/backend/quantized.h"

namespace tenon {
namespace {

constexpr int64_t kCyclesPerAccess = 8;

}  // namespace

ElementEncoding::ElementEncoding(const TensorInfo& info)
    : type_(info.type), quantization_(info.quantization) {
  if (quantization_.IsPerAxis()) {
    axis_stride_ = DenseStrides(info.shape)[quantization_.Axis()];
  }
}

double ElementReader::Real(int64_t index) const {
  if (!IsQuantized()) {
    return Stored(index);
  }
  return quantized::Dequantize(WrappingSubtract(Integer(index), ZeroPoint(index)), Scale(index));
}

double ElementReader::Stored(int64_t index) const {
  meter_.Count(kCyclesPerAccess);
  return WithStoredReals(Type(), [&]<class T>(T, auto to_real, auto /*from_real*/) {
    return to_real(LoadElement<T>(data_, index));
  });
}

int64_t ElementReader::Integer(int64_t index) const {
  meter_.Count(kCyclesPerAccess);
  return WithStoredIntegers(Type(), [&]<class T>(T, auto to_integer, auto /*from_integer*/) {
    return to_integer(LoadElement<T>(data_, index));
  });
}

void ElementWriter::SetReal(int64_t index, double value) const {
  if (IsQuantized()) {
    const float steps = quantized::QuantizeSteps(static_cast<float>(value), Scale(index));
    value = quantized::RoundSteps(steps, ZeroPoint(index));
  }
  SetStored(index, value);
}

void ElementWriter::SetStored(int64_t index, double value) const {
  meter_.Count(kCyclesPerAccess);
  WithStoredReals(Type(), [&](auto /*stored*/, auto /*to_real*/, auto from_real) {
    StoreElement(data_, index, from_real(value));
  });
}

void ElementWriter::SetInteger(int64_t index, int64_t value) const {
  meter_.Count(kCyclesPerAccess);
  WithStoredIntegers(Type(), [&](auto /*stored*/, auto /*to_integer*/, auto from_integer) {
    StoreElement(data_, index, from_integer(value));
  });
}

}  // namespace tenon
