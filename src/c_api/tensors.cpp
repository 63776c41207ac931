#include "c_api/tensors.h"

#include <string>

#include "c_api/arguments.h"

namespace tenon::c_api {
namespace {

/// C's codes follow the enumeration, from 1.
constexpr tenon_data_type CodeOf(DataType type) {
  return TENON_FLOAT32 + static_cast<tenon_data_type>(type);
}

static_assert(CodeOf(DataType::Bool) == TENON_BOOL && CodeOf(DataType::UInt2) == TENON_UINT2);
static_assert(Shape::kUnknown == TENON_UNKNOWN);

DataType ReadType(tenon_data_type code) {
  if (code < TENON_FLOAT32 || code > TENON_UINT2) {
    Refuse(std::to_string(code) + " is not a data type");
  }
  return static_cast<DataType>(code - TENON_FLOAT32);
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
  const auto& [name, info, dimension_names, role] = *port_;
  const bool has_names = std::ssize(dimension_names) == shape.Rank();
  return {.struct_size = sizeof(tenon_port),
          .name = name.c_str(),
          .type = CodeOf(info.type),
          .rank = shape.HasRank() ? shape.Rank() : TENON_UNKNOWN,
          .shape = shape.begin(),
          .dimension_names = has_names ? DataOrNull(dimension_names_) : nullptr,
          .element_size = static_cast<int32_t>(SizeOf(info.type)),
          .quantization_axis = info.quantization.Axis(),
          .scale_count = scales_.size(),
          .scales = DataOrNull(scales_),
          .zero_points = DataOrNull(zero_points_),
          .role = TENON_PORT_VALUES + static_cast<size_t>(role)};
}

}  // namespace tenon::c_api
