#include "conversions.h"

#include <algorithm>

#include "errors.h"

namespace armnn::detail {
namespace {

using Type = tenon::DataType;

/// In the order of `armnn::DataType`.
constexpr std::array kTypes = {Type::Float16,  Type::Float32, Type::UInt8, Type::Int32,
                               Type::Bool,     Type::Int16,   Type::Int8,  Type::Int8,
                               Type::BFloat16, Type::Int64};

}  // namespace

tenon::DataType ToTenon(DataType type) {
  Require(static_cast<size_t>(type) < kTypes.size(), "there is no data type ",
          static_cast<int>(type));
  return kTypes[static_cast<size_t>(type)];
}

tenon::Shape ToTenon(const TensorShape& shape) {
  if (shape.GetDimensionality() != Dimensionality::Specified) {
    return shape.GetDimensionality() == Dimensionality::Scalar ? tenon::Shape()
                                                               : tenon::Shape::Unranked();
  }
  tenon::Shape result;
  for (unsigned int axis = 0; axis < shape.GetNumDimensions(); ++axis) {
    result.Append(shape.GetDimensionSpecificity(axis) ? shape[axis] : tenon::Shape::kUnknown);
  }
  return result;
}

TensorShape FromTenon(const tenon::Shape& shape) {
  if (!shape.HasRank() || shape.Rank() == 0) {
    return TensorShape(shape.HasRank() ? Dimensionality::Scalar : Dimensionality::NotSpecified);
  }
  TensorShape result(static_cast<unsigned int>(shape.Rank()), false);
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    if (shape[axis] != tenon::Shape::kUnknown) {
      Require(std::in_range<unsigned int>(shape[axis]), ToString(shape),
              " is too large for 32 bits");
      result.SetDimensionSize(axis, shape[axis]);
    }
  }
  return result;
}

TensorInfo FromTenon(const tenon::TensorInfo& info) {
  const auto* const found = std::ranges::find(kTypes, info.type);
  Require<UnimplementedException>(found != kTypes.end(), "Arm NN's API has no type for ",
                                  ToString(info));
  const tenon::Quantization& quantization = info.quantization;
  const bool is_asymmetric = info.type == Type::Int8 && !quantization.IsPerAxis();
  TensorInfo result(
      FromTenon(info.shape),
      is_asymmetric ? DataType::QAsymmS8 : static_cast<DataType>(found - kTypes.begin()),
      quantization.Scale(), quantization.ZeroPoint());
  if (quantization.IsPerAxis()) {
    result.SetQuantizationScales({quantization.Scales().begin(), quantization.Scales().end()});
    result.SetQuantizationDim(static_cast<unsigned int>(quantization.Axis()));
  }
  return result;
}

}  // namespace armnn::detail
