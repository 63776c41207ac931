#include "c_api/tensors.h"

#include <algorithm>
#include <array>
#include <string>

#include "c_api/arguments.h"
#include "tenon/error.h"

namespace tenon::c_api {
namespace {

struct TypeCode {
  DataType type;
  tenon_data_type code;
};

constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {DataType::Float32, TENON_FLOAT32},
    {DataType::Float16, TENON_FLOAT16},
    {DataType::BFloat16, TENON_BFLOAT16},
    {DataType::Float64, TENON_FLOAT64},
    {DataType::Int8, TENON_INT8},
    {DataType::UInt8, TENON_UINT8},
    {DataType::Int16, TENON_INT16},
    {DataType::UInt16, TENON_UINT16},
    {DataType::Int32, TENON_INT32},
    {DataType::UInt32, TENON_UINT32},
    {DataType::Int64, TENON_INT64},
    {DataType::UInt64, TENON_UINT64},
    {DataType::Bool, TENON_BOOL},
    {DataType::Float8E4M3FN, TENON_FLOAT8_E4M3FN},
    {DataType::Float8E4M3FNUZ, TENON_FLOAT8_E4M3FNUZ},
    {DataType::Float8E5M2, TENON_FLOAT8_E5M2},
    {DataType::Float8E5M2FNUZ, TENON_FLOAT8_E5M2FNUZ},
    {DataType::Float8E8M0, TENON_FLOAT8_E8M0},
    {DataType::Float6E2M3, TENON_FLOAT6_E2M3},
    {DataType::Float6E3M2, TENON_FLOAT6_E3M2},
    {DataType::Float4E2M1, TENON_FLOAT4_E2M1},
    {DataType::Int4, TENON_INT4},
    {DataType::UInt4, TENON_UINT4},
    {DataType::Int2, TENON_INT2},
    {DataType::UInt2, TENON_UINT2},
});

static_assert(Shape::kUnknown == TENON_UNKNOWN);

DataType ReadType(tenon_data_type code) {
  const auto found = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (found == kTypeCodes.end()) {
    Refuse(std::to_string(code) + " is not a data type");
  }
  return found->type;
}

tenon_data_type CodeOf(DataType type) {
  const auto found = std::ranges::find(kTypeCodes, type, &TypeCode::type);
  if (found == kTypeCodes.end()) {
    throw Error(ErrorCode::Unsupported, "the C interface has no code for " + ToString(type));
  }
  return found->code;
}

template <class T>
const T* DataOrNull(const std::vector<T>& list) {
  return list.empty() ? nullptr : list.data();
}

}  // namespace

Shape ReadShape(const int64_t* dimensions, int32_t rank) {
  if (rank < 0 || rank > Shape::kMaxRank) {
    Refuse("the rank is " + std::to_string(rank) + ", and must be from 0 to " +
           std::to_string(Shape::kMaxRank));
  }
  if (dimensions == nullptr && rank > 0) {
    RefuseNull("shape");
  }
  return Shape(std::span(dimensions, static_cast<size_t>(rank)));
}

TensorView ReadTensor(const tenon_tensor& tensor) {
  const TensorInfo info{ReadType(tensor.type), ReadShape(tensor.shape, tensor.rank)};
  // The context refuses an unknown dimension, and names the input.
  if (info.shape.IsKnown() && info.ByteSize() != tensor.byte_size) {
    Refuse(ToString(info) + " has " + std::to_string(info.ByteSize()) +
           " bytes, and byte_size is " + std::to_string(tensor.byte_size));
  }
  return {tensor.data, info};
}

tenon_tensor DescribeTensor(const TensorView& view, const Shape& shape) {
  return {.struct_size = sizeof(tenon_tensor),
          .data = view.Data(),
          .byte_size = view.Info().ByteSize(),
          .type = CodeOf(view.Type()),
          .rank = shape.Rank(),
          .shape = shape.begin()};
}

PortArrays::PortArrays(const Port& port) : port_(&port) {
  for (const std::string& name : port.dimension_names) {
    dimension_names_.push_back(name.c_str());
  }
  const Quantization& quantization = port.info.quantization;
  for (int64_t index = 0; index < quantization.Count(); ++index) {
    scales_.push_back(quantization.Scale(index));
    zero_points_.push_back(quantization.ZeroPoint(index));
  }
}

tenon_port PortArrays::Describe(const Shape& shape) const {
  const TensorInfo& info = port_->info;
  const bool has_names = std::ssize(dimension_names_) == shape.Rank();
  return {.struct_size = sizeof(tenon_port),
          .name = port_->name.c_str(),
          .type = CodeOf(info.type),
          .rank = shape.HasRank() ? shape.Rank() : TENON_UNKNOWN,
          .shape = shape.begin(),
          .dimension_names = has_names ? DataOrNull(dimension_names_) : nullptr,
          .element_size = static_cast<int32_t>(SizeOf(info.type)),
          .quantization_axis = info.quantization.Axis(),
          .scale_count = scales_.size(),
          .scales = DataOrNull(scales_),
          .zero_points = DataOrNull(zero_points_),
          .role = TENON_PORT_VALUES + static_cast<size_t>(port_->role)};
}

}  // namespace tenon::c_api
