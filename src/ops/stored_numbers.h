// How each type stores a number. Readers and writers of elements and of runs all convert by these.
#pragma once

#include <algorithm>
#include <cstddef>
#include <cstring>

#include "base/float16.h"
#include "base/integer_types.h"
#include "base/narrow_types.h"

namespace tenon {

/// At any alignment.
template <class T>
T LoadElement(const void* data, int64_t index) {
  T value;
  std::memcpy(&value, static_cast<const std::byte*>(data) + index * sizeof(T), sizeof(T));
  return value;
}

template <class T>
void StoreElement(void* data, int64_t index, T value) {
  std::memcpy(static_cast<std::byte*>(data) + index * sizeof(T), &value, sizeof(T));
}

/// The integers of fewer than eight bits, with no branch or call for each.
class NarrowInteger {
 public:
  explicit NarrowInteger(DataType type)
      : mask_((1 << BitsOf(type)) - 1), sign_(IsSignedInteger(type) ? mask_ / 2 + 1 : 0) {}

  int32_t Decode(uint8_t code) const { return ((code & mask_) ^ sign_) - sign_; }
  uint8_t Wrapped(int64_t value) const { return value & mask_; }
  uint8_t Saturated(double value) const {
    return Wrapped(std::clamp(Saturate<int32_t>(value), -sign_, mask_ - sign_));
  }

 private:
  int32_t mask_;
  int32_t sign_;
};

/// Calls `visit(Stored{}, to_real, from_real)`. Floats round to nearest. Integers round toward zero
/// and saturate, with NaN as 0.
template <class Visit>
decltype(auto) WithStoredReals(DataType type, const Visit& visit) {
  const auto widen = [](auto x) { return static_cast<double>(x); };
  switch (type) {
    case DataType::Float32:
      return visit(float{}, widen, [](double x) { return static_cast<float>(x); });
    case DataType::Float64:
      return visit(double{}, widen, widen);
    case DataType::Float16:
      return visit(
          uint16_t{}, [](uint16_t x) -> double { return Float16ToFloat(x); },
          [](double x) { return FloatToFloat16(NarrowToOdd(x)); });
    case DataType::BFloat16:
      return visit(
          uint16_t{}, [](uint16_t x) -> double { return BFloat16ToFloat(x); },
          [](double x) { return FloatToBFloat16(NarrowToOdd(x)); });
    case DataType::Bool:
      return visit(
          uint8_t{}, [](uint8_t x) { return x != 0 ? 1.0 : 0.0; },
          [](double x) { return static_cast<uint8_t>(x != 0); });
    default:
      break;
  }
  if (!IsNarrow(type)) {
    return WithIntegerType(type, [&]<class T>(T stored) {
      return visit(stored, widen, [](double x) { return Saturate<T>(x); });
    });
  }
  if (IsInteger(type)) {
    const NarrowInteger narrow(type);
    return visit(
        uint8_t{}, [=](uint8_t x) -> double { return narrow.Decode(x); },
        [=](double x) { return narrow.Saturated(x); });
  }
  return visit(
      uint8_t{}, [=](uint8_t x) { return DecodeNarrow(type, x); },
      [=](double x) {
        return EncodeNarrowFloat({type, false, ops::ExponentRounding::Nearest}, x);
      });
}

/// The same with int64, for integers and booleans. Values wrap, and a uint64 keeps its bits.
template <class Visit>
decltype(auto) WithStoredIntegers(DataType type, const Visit& visit) {
  if (type == DataType::Bool) {
    return visit(
        uint8_t{}, [](uint8_t x) { return static_cast<int64_t>(x != 0); },
        [](int64_t x) { return static_cast<uint8_t>(x != 0); });
  }
  if (IsNarrow(type) && IsInteger(type)) {
    const NarrowInteger narrow(type);
    return visit(
        uint8_t{}, [=](uint8_t x) -> int64_t { return narrow.Decode(x); },
        [=](int64_t x) { return narrow.Wrapped(x); });
  }
  return WithIntegerType(type, [&]<class T>(T stored) {
    return visit(
        stored, [](T x) { return static_cast<int64_t>(x); },
        [](int64_t x) { return static_cast<T>(x); });
  });
}

}  // namespace tenon
