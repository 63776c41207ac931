#include "table_writer.h"

#include "errors.h"

namespace armnn::detail {
namespace {

/// `codes` has the file's number for each enumerator, or -1.
template <class Enum>
uint8_t CodeOf(Enum value, std::initializer_list<int> codes, const char* what) {
  const auto index = static_cast<size_t>(value);
  Require(index < codes.size() && codes.begin()[index] >= 0, "layers cannot have the ", what, " ",
          static_cast<int>(value));
  return codes.begin()[index];
}

}  // namespace

TableOffset TableWriter::TableOf(const std::vector<TableOffset>& fields) {
  const flatbuffers::uoffset_t start = builder_.StartTable();
  for (size_t field = 0; field < fields.size(); ++field) {
    builder_.AddOffset(flatbuffers::FieldIndexToOffset(field), fields[field]);
  }
  return builder_.EndTable(start);
}

uint8_t TableWriter::Encode(DataLayout layout) {
  return CodeOf(layout, {-1, 1, 0, 2, 3}, "DataLayout");
}

uint8_t TableWriter::Encode(DataType type) {
  Require(type != DataType::BFloat16, "layers cannot have BFloat16 tensors");
  return CodeOf(type, {0, 1, 6, 3, 4, 7, 9, 8, -1, 10}, "DataType");
}

uint8_t TableWriter::Encode(ResizeMethod method) {
  return CodeOf(method, {1, 0}, "ResizeMethod");
}

uint8_t TableWriter::Encode(UnaryOperation operation) {
  return CodeOf(operation, {0, 3, 2, 1, 4, 5, 6, 7, 8}, "UnaryOperation");
}

TableOffset TableWriter::Encode(const TensorShape& shape) {
  std::vector<uint32_t> sizes;
  if (shape.GetDimensionality() != Dimensionality::NotSpecified) {
    for (unsigned int axis = 0; axis < shape.GetNumDimensions(); ++axis) {
      sizes.push_back(shape.GetDimensionSpecificity(axis) ? shape[axis] : 0);
    }
  }
  return Encode(sizes);
}

TableOffset TableWriter::Encode(const TensorInfo& info) {
  // A shape that was never given has no dimensions, and is still to be inferred.
  const TensorShape shape = info.GetShape() == TensorShape()
                                ? TensorShape(Dimensionality::NotSpecified)
                                : info.GetShape();
  std::vector<uint8_t> are_specified;
  if (shape.GetDimensionality() != Dimensionality::NotSpecified) {
    for (unsigned int axis = 0; axis < shape.GetNumDimensions(); ++axis) {
      are_specified.push_back(shape.GetDimensionSpecificity(axis) ? 1 : 0);
    }
  }
  const bool is_per_axis = info.HasMultipleQuantizationScales();
  Require(!is_per_axis || info.GetQuantizationDim().has_value(),
          "a tensor has several scales, and no axis for them");
  return Table(shape, info.GetDataType(), info.GetQuantizationScale(), info.GetQuantizationOffset(),
               is_per_axis ? Encode(info.GetQuantizationScales()) : TableOffset(),
               is_per_axis ? info.GetQuantizationDim().value() : 0U,
               static_cast<uint32_t>(shape.GetDimensionality()), are_specified, info.IsConstant());
}

TableOffset TableWriter::Encode(const PermutationVector& permutation) {
  return Encode(std::vector(permutation.begin(), permutation.end()));
}

TableOffset TableWriter::Encode(const PairList& pairs) {
  std::vector<uint32_t> amounts;
  for (const auto& [before, after] : pairs) {
    amounts.insert(amounts.end(), {before, after});
  }
  return Encode(amounts);
}

TableOffset TableWriter::Encode(const std::vector<std::vector<uint32_t>>& lists) {
  std::vector<TableOffset> tables;
  tables.reserve(lists.size());
  for (const std::vector<uint32_t>& list : lists) {
    tables.push_back(Table(list));
  }
  return Encode(tables);
}

}  // namespace armnn::detail
