#pragma once

#include <array>
#include <utility>
#include <vector>

#include "armnn/Optional.hpp"
#include "armnn/Types.hpp"

namespace armnn {

class TensorShape {
 public:
  TensorShape() = default;
  explicit TensorShape(unsigned int rank, bool are_specified = true) {
    SetRank(rank, are_specified);
  }
  explicit TensorShape(Dimensionality dimensionality);
  TensorShape(unsigned int rank, const unsigned int* sizes);
  TensorShape(unsigned int rank, const unsigned int* sizes, const bool* are_specified);
  TensorShape(std::initializer_list<unsigned int> sizes)
      : TensorShape(static_cast<unsigned int>(sizes.size()), sizes.begin()) {}
  TensorShape(std::initializer_list<unsigned int> sizes, std::initializer_list<bool> are_specified);

  unsigned int operator[](unsigned int axis) const;
  unsigned int& operator[](unsigned int axis);
  bool operator==(const TensorShape& other) const;
  bool operator!=(const TensorShape& other) const { return !(*this == other); }

  unsigned int GetNumDimensions() const;
  /// Of the dimensions that are specified.
  unsigned int GetNumElements() const;
  Dimensionality GetDimensionality() const { return dimensionality_; }
  bool GetDimensionSpecificity(unsigned int axis) const;
  bool AreAllDimensionsSpecified() const;
  bool IsAtLeastOneDimensionSpecified() const;
  void SetNumDimensions(unsigned int rank, bool are_specified = false) {
    SetRank(rank, are_specified);
  }
  void SetDimensionSize(unsigned int axis, unsigned int size);

 private:
  void SetRank(unsigned int rank, bool are_specified);

  std::array<unsigned int, MaxNumOfTensorDimensions> sizes_{};
  std::array<bool, MaxNumOfTensorDimensions> are_specified_{};
  unsigned int rank_ = 0;
  Dimensionality dimensionality_ = Dimensionality::Specified;
};

class TensorInfo {
 public:
  TensorInfo() = default;
  TensorInfo(const TensorShape& shape, DataType type, float scale = 1, int32_t offset = 0,
             bool is_constant = false)
      : shape_(shape), type_(type), scale_(scale), offset_(offset), is_constant_(is_constant) {}
  TensorInfo(unsigned int rank, const unsigned int* sizes, DataType type, float scale = 1,
             int32_t offset = 0, bool is_constant = false)
      : TensorInfo(TensorShape(rank, sizes), type, scale, offset, is_constant) {}
  TensorInfo(const TensorShape& shape, DataType type, const std::vector<float>& scales,
             unsigned int axis, bool is_constant = false)
      : shape_(shape), type_(type), axis_(axis), is_constant_(is_constant) {
    SetQuantizationScales(scales);
  }
  TensorInfo(unsigned int rank, const unsigned int* sizes, DataType type,
             const std::vector<float>& scales, unsigned int axis, bool is_constant = false)
      : TensorInfo(TensorShape(rank, sizes), type, scales, axis, is_constant) {}

  bool operator==(const TensorInfo& other) const;
  bool operator!=(const TensorInfo& other) const { return !(*this == other); }
  bool IsTypeSpaceMatch(const TensorInfo& other) const;

  const TensorShape& GetShape() const { return shape_; }
  TensorShape& GetShape() { return shape_; }
  void SetShape(const TensorShape& shape) { shape_ = shape; }
  unsigned int GetNumDimensions() const { return shape_.GetNumDimensions(); }
  unsigned int GetNumElements() const { return shape_.GetNumElements(); }
  unsigned int GetNumBytes() const;
  DataType GetDataType() const { return type_; }
  void SetDataType(DataType type) { type_ = type; }
  bool IsConstant() const { return is_constant_; }
  void SetConstant(bool is_constant = true) { is_constant_ = is_constant; }

  bool IsQuantized() const;
  bool HasMultipleQuantizationScales() const { return !scales_.empty(); }
  bool HasPerAxisQuantization() const {
    return HasMultipleQuantizationScales() || axis_.has_value();
  }
  float GetQuantizationScale() const { return scale_; }
  void SetQuantizationScale(float scale) { SetQuantizationScales({scale}); }
  std::vector<float> GetQuantizationScales() const {
    return scales_.empty() ? std::vector{scale_} : scales_;
  }
  void SetQuantizationScales(const std::vector<float>& scales);
  int32_t GetQuantizationOffset() const { return offset_; }
  void SetQuantizationOffset(int32_t offset) { offset_ = offset; }
  Optional<unsigned int> GetQuantizationDim() const { return axis_; }
  void SetQuantizationDim(const Optional<unsigned int>& axis) { axis_ = axis; }

 private:
  TensorShape shape_;
  DataType type_ = DataType::Float32;
  float scale_ = 1;
  /// Empty unless there are several, so that most copies allocate nothing.
  std::vector<float> scales_;
  int32_t offset_ = 0;
  Optional<unsigned int> axis_;
  bool is_constant_ = false;
};

using BindingPointInfo = std::pair<LayerBindingId, TensorInfo>;

/// It does not own its memory.
template <class Pointer>
class BaseTensor {
 public:
  BaseTensor() = default;
  BaseTensor(TensorInfo info, Pointer memory) : info_(std::move(info)), memory_(memory) {}

  const TensorInfo& GetInfo() const { return info_; }
  TensorInfo& GetInfo() { return info_; }
  const TensorShape& GetShape() const { return info_.GetShape(); }
  TensorShape& GetShape() { return info_.GetShape(); }
  DataType GetDataType() const { return info_.GetDataType(); }
  unsigned int GetNumDimensions() const { return info_.GetNumDimensions(); }
  unsigned int GetNumBytes() const { return info_.GetNumBytes(); }
  unsigned int GetNumElements() const { return info_.GetNumElements(); }
  Pointer GetMemoryArea() const { return memory_; }

 private:
  TensorInfo info_;
  Pointer memory_ = nullptr;
};

class Tensor : public BaseTensor<void*> {
 public:
  using BaseTensor::BaseTensor;
};

/// Its info need not be marked constant, as that of older programs is not.
class ConstTensor : public BaseTensor<const void*> {
 public:
  ConstTensor() { GetInfo().SetConstant(); }
  ConstTensor(const TensorInfo& info, const void* memory) : BaseTensor(info, memory) {}
  ConstTensor(const Tensor& other) : BaseTensor(other.GetInfo(), other.GetMemoryArea()) {}
  template <class Container, class Element = typename Container::value_type>
  ConstTensor(const TensorInfo& info, const Container& values) : BaseTensor(info, values.data()) {
    ConditionalThrow<InvalidArgumentException>(
        values.size() * sizeof(Element) == info.GetNumBytes(),
        "the container's size is not the tensor's");
  }
};

using InputTensors = std::vector<std::pair<LayerBindingId, ConstTensor>>;
using OutputTensors = std::vector<std::pair<LayerBindingId, Tensor>>;

}  // namespace armnn
