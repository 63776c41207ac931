// Reading and writing single elements of any type, so that a reference kernel is written once and
// not once for each type. An index counts elements in row-major order. Each access counts as work
// of the thread that made the reader or writer, so a run can stop in any loop over them.
#pragma once

#include <compare>
#include <cstdint>

#include "base/interruption.h"
#include "tenon/tensor.h"

namespace tenon {

/// Integers or booleans that stand for themselves. Kernels compute on them exactly, and wrap.
inline bool IsExact(const TensorInfo& info) {
  return !IsFloat(info.type) && !info.quantization;
}

/// A tensor's type, and the scale and zero point of each element.
class ElementEncoding {
 public:
  explicit ElementEncoding(const TensorInfo& info);

  DataType Type() const { return type_; }
  bool IsQuantized() const { return static_cast<bool>(quantization_); }
  bool IsPerAxis() const { return quantization_.IsPerAxis(); }
  bool IsExact() const { return !IsFloat(type_) && !IsQuantized(); }
  float Scale(int64_t index) const { return quantization_.Scale(Channel(index)); }
  int32_t ZeroPoint(int64_t index) const { return quantization_.ZeroPoint(Channel(index)); }
  bool operator==(const ElementEncoding&) const = default;

 private:
  int64_t Channel(int64_t index) const {
    return quantization_.IsPerAxis() ? index / axis_stride_ % quantization_.Count() : 0;
  }

  DataType type_;
  Quantization quantization_;
  int64_t axis_stride_ = 1;
};

class ElementReader : public ElementEncoding {
 public:
  explicit ElementReader(const TensorView& tensor)
      : ElementEncoding(tensor.Info()), data_(tensor.Data()) {}

  /// The number that the element stands for.
  double Real(int64_t index) const;
  /// The stored value, whatever the quantization.
  double Stored(int64_t index) const;
  /// The stored value of an integer or a boolean. A uint64 keeps its bits.
  int64_t Integer(int64_t index) const;
  /// Order two results of `Integer`.
  std::strong_ordering Order(int64_t a, int64_t b) const {
    return Type() == DataType::UInt64 ? static_cast<uint64_t>(a) <=> static_cast<uint64_t>(b)
                                      : a <=> b;
  }
  bool IsLess(int64_t a, int64_t b) const { return std::is_lt(Order(a, b)); }

 private:
  const void* data_;
  WorkMeter meter_;
};

class ElementWriter : public ElementEncoding {
 public:
  explicit ElementWriter(const MutableTensorView& tensor)
      : ElementEncoding(tensor.Info()), data_(tensor.MutableData()) {}

  /// Quantizes the number if the tensor is quantized, and otherwise is `SetStored`.
  void SetReal(int64_t index, double value) const;
  /// Floats round to nearest. Integers round toward zero and saturate, with NaN as 0.
  void SetStored(int64_t index, double value) const;
  /// For an integer or a boolean. The value wraps.
  void SetInteger(int64_t index, int64_t value) const;

 private:
  void* data_;
  WorkMeter meter_;
};

// Two's complement arithmetic, which is also right for the bits of a uint64.

inline int64_t WrappingAdd(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) + static_cast<uint64_t>(b));
}

inline int64_t WrappingSubtract(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) - static_cast<uint64_t>(b));
}

inline int64_t WrappingMultiply(int64_t a, int64_t b) {
  return static_cast<int64_t>(static_cast<uint64_t>(a) * static_cast<uint64_t>(b));
}

}  // namespace tenon
