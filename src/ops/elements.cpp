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
  return IsQuantized() ? quantized::Dequantize(Centered(index), Scale(index)) : Stored(index);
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

void ElementWriter::SetSteps(int64_t index, float steps) const {
  SetStored(index, quantized::RoundSteps(steps, ZeroPoint(index)));
}

}  // namespace tenon
