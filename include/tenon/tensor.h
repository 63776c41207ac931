#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <utility>

#include "tenon/data_type.h"
#include "tenon/export.h"
#include "tenon/quantization.h"
#include "tenon/shape.h"

namespace tenon {

/// Everything about a tensor but its values.
struct TENON_API TensorInfo {
  DataType type = DataType::Float32;
  Shape shape{};
  Quantization quantization{};

  /// Bytes in the dense tensor. Throws if the shape is not known or the size overflows.
  size_t ByteSize() const;
  Encoding GetEncoding() const { return {type, quantization}; }

  bool operator==(const TensorInfo&) const = default;
};

/// "float32[1, 3, ?, ?]".
TENON_API std::string ToString(const TensorInfo& info);

/// Numbers that lie one after another and know their count.
template <class Values>
concept ElementSpan = requires(Values values) {
  values.size();
  requires std::is_arithmetic_v<std::remove_pointer_t<decltype(values.data())>>;
};

/// A dense row-major tensor in memory that someone else owns.
class TENON_API TensorView {
 public:
  TensorView() = default;
  TensorView(const void* data, TensorInfo info) : data_(data), info_(std::move(info)) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  TensorView(const T* data, const Shape& shape) : data_(data), info_{DataTypeOf<T>(), shape} {}
  /// From a `std::span`, `vector` or `array`. Throws unless it has as many elements as `shape`.
  template <ElementSpan Values>
  TensorView(const Values& values, const Shape& shape) : TensorView(values.data(), shape) {
    RequireCount(values.size());
  }

  const TensorInfo& Info() const { return info_; }
  DataType Type() const { return info_.type; }
  const Shape& GetShape() const { return info_.shape; }
  const void* Data() const { return data_; }

  /// The stored values. Throws unless `T` is the tensor's type.
  template <class T>
  std::span<const T> As() const {
    return {static_cast<const T*>(data_), CountAs(DataTypeOf<T>())};
  }

 protected:
  size_t CountAs(DataType type) const;
  void RequireCount(size_t count) const;

 private:
  const void* data_ = nullptr;
  TensorInfo info_;
};

/// A view through which the values can be written.
class TENON_API MutableTensorView : public TensorView {
 public:
  MutableTensorView() = default;
  MutableTensorView(void* data, TensorInfo info)
      : TensorView(data, std::move(info)), mutable_data_(data) {}
  template <class T>
    requires std::is_arithmetic_v<T>
  MutableTensorView(T* data, const Shape& shape) : TensorView(data, shape), mutable_data_(data) {}
  template <ElementSpan Values>
  MutableTensorView(Values&& values, const Shape& shape) : MutableTensorView(values.data(), shape) {
    RequireCount(values.size());
  }

  void* MutableData() const { return mutable_data_; }

  template <class T>
  std::span<T> AsMutable() const {
    return {static_cast<T*>(mutable_data_), CountAs(DataTypeOf<T>())};
  }

 private:
  void* mutable_data_ = nullptr;
};

/// A view that keeps its memory alive. Copies share the memory, and `Data()` is never null.
class TENON_API Tensor {
 public:
  /// Allocates a tensor of zeros.
  explicit Tensor(TensorInfo info);
  /// Copies `values`.
  explicit Tensor(const TensorView& values);
  /// Refers to `values`, which `owner` keeps alive and unchanged.
  Tensor(TensorView values, std::shared_ptr<const void> owner);

  const TensorView& View() const { return view_; }
  /// Throws for a tensor that refers to another owner's memory.
  MutableTensorView MutableView();
  /// The same bytes under another description of the same size.
  Tensor WithInfo(TensorInfo info) const;

  const TensorInfo& Info() const { return view_.Info(); }
  const void* Data() const { return view_.Data(); }
  template <class T>
  std::span<const T> As() const {
    return view_.As<T>();
  }

 private:
  TensorView view_;
  std::shared_ptr<const void> owner_;
  void* mutable_data_ = nullptr;
};

}  // namespace tenon
