#include "c_api/tensors.h"

#include <string>

#include "c_api/arguments.h"
#include "c_api/reports.h"
#include "tenon/tensor_fields.h"

namespace tenon::c_api {
namespace {

static_assert(Shape::kUnknown == TENON_UNKNOWN);

DataType ReadType(tenon_data_type code) {
  if (code < TENON_FLOAT32 || code > TENON_UINT2) {
    Refuse(std::to_string(code) + " is not a data type");
  }
  return static_cast<DataType>(code - TENON_FLOAT32);
}

const auto* DataOrNull(const auto& list) {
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

tenon_port PortArrays::Describe(const Shape& shape) const {
  // These stop the build when the library reports more.
  const auto& [name, info, dimension_names, role] = *port_;
  const auto& [type, declared_shape, quantization] = info;
  const auto [scales, zero_points, axis] = FieldsOf(quantization);
  const bool has_names = std::ssize(dimension_names) == shape.Rank();
  return {.struct_size = sizeof(tenon_port),
          .name = name.c_str(),
          .type = CodeOf(type),
          .rank = shape.HasRank() ? shape.Rank() : TENON_UNKNOWN,
          .shape = shape.begin(),
          .dimension_names = has_names ? DataOrNull(dimension_names_) : nullptr,
          .element_size = static_cast<int32_t>(SizeOf(type)),
          .quantization_axis = axis.value_or(0),
          .scale_count = scales.size(),
          .scales = DataOrNull(scales),
          .zero_points = DataOrNull(zero_points),
          .role = static_cast<size_t>(CodeOf(role))};
}

}  // namespace tenon::c_api
