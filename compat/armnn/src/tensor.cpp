#include "armnn/Tensor.hpp"

#include <algorithm>
#include <numeric>

#include "armnn/TypesUtils.hpp"
#include "errors.h"

namespace armnn {

using detail::Require;

PermutationVector::PermutationVector(const ValueType* mappings, SizeType count) {
  Require(count <= MaxNumOfTensorDimensions && (mappings != nullptr || count == 0),
          "a permutation is null or too long");
  mappings_.assign(mappings, mappings + count);
  std::vector<ValueType> axes(count);
  std::iota(axes.begin(), axes.end(), 0);
  Require(std::ranges::is_permutation(mappings_, axes), "a permutation must name each axis once");
}

PermutationVector::ValueType PermutationVector::operator[](SizeType index) const {
  Require(index < GetSize(), "a permutation has no entry ", index);
  return mappings_[index];
}

bool PermutationVector::IsInverse(const PermutationVector& other) const {
  ValueType axis = 0;
  return GetSize() == other.GetSize() && std::ranges::all_of(other, [&](ValueType mapping) {
           return mappings_[mapping] == axis++;
         });
}

TensorShape::TensorShape(Dimensionality dimensionality) {
  Require(dimensionality != Dimensionality::Specified,
          "a shape that is specified needs its dimensions");
  if (dimensionality == Dimensionality::Scalar) {
    *this = {1};
  }
  dimensionality_ = dimensionality;
}

TensorShape::TensorShape(unsigned int rank, const unsigned int* sizes) : TensorShape(rank) {
  Require(sizes != nullptr, "a shape's sizes are null");
  std::copy_n(sizes, rank, sizes_.begin());
}

TensorShape::TensorShape(unsigned int rank, const unsigned int* sizes, const bool* are_specified)
    : TensorShape(rank, sizes) {
  Require(are_specified != nullptr, "a shape's specificities are null");
  std::copy_n(are_specified, rank, are_specified_.begin());
}

TensorShape::TensorShape(std::initializer_list<unsigned int> sizes,
                         std::initializer_list<bool> are_specified)
    : TensorShape(sizes) {
  Require(sizes.size() == are_specified.size(), "a shape needs one specificity for each size");
  std::ranges::copy(are_specified, are_specified_.begin());
}

void TensorShape::SetRank(unsigned int rank, bool are_specified) {
  Require(rank >= 1 && rank <= MaxNumOfTensorDimensions, "a shape cannot have ", rank,
          " dimensions");
  *this = TensorShape();
  rank_ = rank;
  std::fill_n(are_specified_.begin(), rank, are_specified);
}

unsigned int TensorShape::GetNumDimensions() const {
  Require(dimensionality_ != Dimensionality::NotSpecified, "the shape's rank is not specified");
  return rank_;
}

bool TensorShape::GetDimensionSpecificity(unsigned int axis) const {
  Require(axis < GetNumDimensions(), "a shape of ", rank_, " dimensions has no axis ", axis);
  return are_specified_[axis];
}

unsigned int TensorShape::operator[](unsigned int axis) const {
  Require(GetDimensionSpecificity(axis), "dimension ", axis, " is not specified");
  return sizes_[axis];
}

unsigned int& TensorShape::operator[](unsigned int axis) {
  Require(GetDimensionSpecificity(axis), "dimension ", axis, " is not specified");
  return sizes_[axis];
}

void TensorShape::SetDimensionSize(unsigned int axis, unsigned int size) {
  GetDimensionSpecificity(axis);
  sizes_[axis] = size;
  are_specified_[axis] = true;
}

bool TensorShape::operator==(const TensorShape& other) const {
  return dimensionality_ == other.dimensionality_ && rank_ == other.rank_ &&
         sizes_ == other.sizes_ && are_specified_ == other.are_specified_;
}

bool TensorShape::AreAllDimensionsSpecified() const {
  return std::cmp_equal(std::ranges::count(are_specified_, true), GetNumDimensions());
}

bool TensorShape::IsAtLeastOneDimensionSpecified() const {
  return GetNumDimensions() > 0 && std::ranges::count(are_specified_, true) > 0;
}

unsigned int TensorShape::GetNumElements() const {
  unsigned int count = IsAtLeastOneDimensionSpecified() ? 1 : 0;
  for (unsigned int axis = 0; axis < rank_; ++axis) {
    Require(!are_specified_[axis] || !__builtin_mul_overflow(count, sizes_[axis], &count),
            "a shape has too many elements for 32 bits");
  }
  return count;
}

std::ostream& operator<<(std::ostream& stream, const TensorShape& shape) {
  if (shape.GetDimensionality() == Dimensionality::NotSpecified) {
    return stream << "[Dimensionality Not Specified]";
  }
  stream << "[";
  for (unsigned int axis = 0; axis < shape.GetNumDimensions(); ++axis) {
    stream << (axis > 0 ? "," : "")
           << (shape.GetDimensionSpecificity(axis) ? std::to_string(shape[axis]) : "?");
  }
  return stream << "]";
}

bool TensorInfo::operator==(const TensorInfo& other) const {
  const auto fields = [](const TensorInfo& x) {
    return std::tie(x.shape_, x.type_, x.scale_, x.scales_, x.offset_, x.axis_, x.is_constant_);
  };
  return fields(*this) == fields(other);
}

bool TensorInfo::IsTypeSpaceMatch(const TensorInfo& other) const {
  return type_ == other.type_ && (!IsQuantized() || HasMultipleQuantizationScales() ||
                                  (scale_ == other.scale_ && offset_ == other.offset_));
}

unsigned int TensorInfo::GetNumBytes() const {
  unsigned int bytes = 0;
  Require(!__builtin_mul_overflow(GetNumElements(), GetDataTypeSize(type_), &bytes),
          "a tensor has too many bytes for 32 bits");
  return bytes;
}

bool TensorInfo::IsQuantized() const {
  return IsQuantizedType(type_);
}

void TensorInfo::SetQuantizationScales(const std::vector<float>& scales) {
  scale_ = scales.empty() ? 1 : scales[0];
  scales_ = scales.size() > 1 ? scales : std::vector<float>();
}

void VerifyTensorInfoDataType(const TensorInfo& info, DataType type) {
  Require<Exception>(info.GetDataType() == type, "the tensor ", info.GetShape(), " is ",
                     GetDataTypeName(info.GetDataType()), ", and not ", GetDataTypeName(type));
}

}  // namespace armnn
