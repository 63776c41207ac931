#include "formats/tflite/schema.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "base/check.h"
#include "lowering/block.h"

namespace tenon::tflite {
namespace {

using Bytes = std::span<const std::byte>;

constexpr uint32_t kSchemaVersion = 3;
constexpr int32_t kCustomOperator = 32;
constexpr int8_t kComplex64 = 8;
/// Each use of an operator copies its name.
constexpr size_t kMaxCustomCodeLength = 1024;

struct ElementType {
  std::string_view name;
  std::optional<DataType> type{};
};

/// By code.
constexpr ElementType kElementTypes[] = {
    {"FLOAT32", DataType::Float32},
    {"FLOAT16", DataType::Float16},
    {"INT32", DataType::Int32},
    {"UINT8", DataType::UInt8},
    {"INT64", DataType::Int64},
    {"STRING"},
    {"BOOL", DataType::Bool},
    {"INT16", DataType::Int16},
    {"COMPLEX64", DataType::UInt64},  // See complex.h.
    {"INT8", DataType::Int8},
    {"FLOAT64", DataType::Float64},
    {"COMPLEX128"},
    {"UINT64", DataType::UInt64},
    {"RESOURCE"},
    {"VARIANT"},
    {"UINT32", DataType::UInt32},
    {"UINT16", DataType::UInt16},
    {"INT4", DataType::Int4},
    {"BFLOAT16", DataType::BFloat16},
    {"INT2", DataType::Int2},
    {"UINT4", DataType::UInt4},
    {"FLOAT8_E4M3FN", DataType::Float8E4M3FN},
    {"FLOAT8_E5M2", DataType::Float8E5M2},
};

/// Data is a vector in the FlatBuffer or, in a large model, lies after it at an offset from the
/// start of the file. Offsets 0 and 1 mean that there is none.
Bytes InlineOrAppended(Bytes vector, uint64_t offset, uint64_t size, Bytes file) {
  if (offset <= 1) {
    return vector;
  }
  Require(offset <= file.size() && size <= file.size() - offset,
          "it is truncated: it has {} bytes, and refers to {} at offset {}", file.size(), size,
          offset);
  return file.subspan(offset, size);
}

OperatorCode ReadOperatorCode(const FlatTable& table) {
  const auto [narrow_code, name, version, wide_code] =
      table.Fields<int8_t, std::string_view, Unread, int32_t>();
  // Old files have only the narrow field, and new ones saturate it.
  const int32_t code = std::max<int32_t>(narrow_code, wide_code);
  if (code != kCustomOperator) {
    return {BuiltinOperatorName(code)};
  }
  Require(!name.empty() && name.size() <= kMaxCustomCodeLength,
          "a custom operator has a name of {} bytes", name.size());
  return {std::string(name), true};
}

void ReadBlockScales(const FlatTable& table, TensorEntry& tensor) {
  constexpr int kKnownFields = 3;
  BlockQuantization& blocks = tensor.blocks.emplace();
  std::vector<int32_t> block_shape;
  table.Unpack(blocks.scales, blocks.zero_points, blocks.size, block_shape);
  if (table.FieldCount() > kKnownFields && block_shape != std::vector<int32_t>{1, blocks.size}) {
    tensor.unsupported_kind = "multi-axis blockwise";
  }
}

void ReadQuantization(const FlatTable& table, TensorEntry& tensor) {
  constexpr uint8_t kBlockwise = 2;
  uint8_t details_type = 0;
  FlatTable details;
  table.Unpack(Unread(), Unread(), tensor.scales, tensor.zero_points, details_type, details,
               tensor.quantized_axis);
  if (const std::vector<int64_t>& points = tensor.zero_points;
      points.size() == tensor.scales.size() && points.size() > 1 &&
      std::equal(points.begin() + 1, points.end(), points.begin())) {
    tensor.zero_points = std::vector{points[0]};
  }
  if (details_type == kBlockwise) {
    ReadBlockScales(details, tensor);
  } else if (details_type != 0) {
    tensor.unsupported_kind = "multi-axis or custom-quantized";
  }
}

TensorEntry ReadTensor(const FlatTable& table, const std::vector<Bytes>& buffers) {
  constexpr int kSparsity = 6;
  constexpr Field<uint32_t> kExternalBuffer{10};
  TensorEntry tensor;
  uint32_t buffer = 0;
  FlatTable quantization;
  table.Unpack(tensor.shape, tensor.type, buffer, tensor.name, quantization, tensor.is_variable,
               Unread(), tensor.signature);
  ReadQuantization(quantization, tensor);
  // Buffer 0 stands for none.
  if (buffer != 0) {
    Require(buffer < buffers.size(), "tensor '{}' refers to buffer {} of {}", tensor.name, buffer,
            buffers.size());
    tensor.data = buffers[buffer];
  }
  if (table.Has(kSparsity)) {
    tensor.sparsity = table.Table(kSparsity);
  }
  if (table.Get(kExternalBuffer) != 0) {
    tensor.unsupported_kind = "externally stored";
  }
  return tensor;
}

void CheckIndices(const std::vector<int32_t>& indices, int32_t lowest, size_t count) {
  for (const int32_t index : indices) {
    Require(index >= lowest && std::cmp_less(index, count), "it refers to tensor {} of {}", index,
            count);
  }
}

OperatorEntry ReadOperator(const FlatTable& table, const Model& model, size_t tensors) {
  OperatorEntry entry;
  Bytes custom;
  uint64_t custom_offset = 0;
  uint64_t custom_size = 0;
  table.Unpack(entry.code, entry.inputs, entry.outputs, entry.options_type, entry.options, custom,
               Unread(), Unread(), entry.intermediates, custom_offset, custom_size,
               entry.options2_type, entry.options2);
  Require(entry.code < model.codes.size(), "it refers to operator code {} of {}", entry.code,
          model.codes.size());
  CheckIndices(entry.inputs, -1, tensors);
  CheckIndices(entry.outputs, 0, tensors);
  CheckIndices(entry.intermediates, -1, tensors);
  entry.custom_options =
      model.file.Fetched(InlineOrAppended(custom, custom_offset, custom_size, model.file.Bytes()));
  return entry;
}

Subgraph ReadSubgraph(const FlatTable& table, const Model& model,
                      const std::vector<Bytes>& buffers) {
  Subgraph subgraph;
  FlatTables tensors;
  FlatTables operators;
  table.Unpack(tensors, subgraph.inputs, subgraph.outputs, operators);
  subgraph.tensors.reserve(tensors.size());
  for (const FlatTable& tensor : tensors) {
    subgraph.tensors.push_back(ReadTensor(tensor, buffers));
  }
  CheckIndices(subgraph.inputs, 0, tensors.size());
  CheckIndices(subgraph.outputs, 0, tensors.size());
  RequireOperatorCount(operators.size());
  subgraph.operators.reserve(operators.size());
  for (const FlatTable& entry : operators) {
    subgraph.operators.push_back(ReadOperator(entry, model, tensors.size()));
  }
  return subgraph;
}

SignatureEntry::Tensors ReadAliases(const FlatTables& entries) {
  SignatureEntry::Tensors tensors;
  for (const FlatTable& entry : entries) {
    const auto [alias, tensor] = entry.Fields<std::string_view, uint32_t>();
    tensors.emplace_back(alias, tensor);
  }
  return tensors;
}

SignatureEntry ReadSignature(const FlatTable& table) {
  const auto [inputs, outputs, name, old_tag, subgraph] =
      table.Fields<FlatTables, FlatTables, std::string_view, Unread, uint32_t>();
  return {name, subgraph, ReadAliases(inputs), ReadAliases(outputs)};
}

Shape ToShape(const std::vector<int32_t>& dimensions) {
  Shape shape;
  for (const int32_t dimension : dimensions) {
    shape.Append(dimension);
  }
  return shape;
}

}  // namespace

Model ParseModel(const ModelBytes& file) {
  const FlatTable root = FlatTable::Root(file);
  const auto [version] = root.Fields<uint32_t>();
  RequireSupported(version == kSchemaVersion,
                   "TFLite schema version {} is not supported; convert the model to version {}",
                   version, kSchemaVersion);
  Model model{file, {}, {}, {}, {}, {}};
  FlatTables codes;
  FlatTables subgraphs;
  FlatTables buffer_tables;
  FlatTables metadata;
  FlatTables signatures;
  root.Unpack(Unread(), codes, subgraphs, model.description, buffer_tables, Unread(), metadata,
              signatures);
  for (const FlatTable& code : codes) {
    model.codes.push_back(ReadOperatorCode(code));
  }
  std::vector<Bytes> buffers;
  buffers.reserve(buffer_tables.size());
  for (const FlatTable& buffer : buffer_tables) {
    const auto [data, offset, size] = buffer.Fields<Bytes, uint64_t, uint64_t>();
    buffers.push_back(InlineOrAppended(data, offset, size, file.Bytes()));
  }
  for (const FlatTable& subgraph : subgraphs) {
    model.subgraphs.push_back(ReadSubgraph(subgraph, model, buffers));
  }
  Require(!model.subgraphs.empty(), "it has no subgraph");
  for (const FlatTable& entry : metadata) {
    const auto [name, buffer] = entry.Fields<std::string_view, uint32_t>();
    if (name == "TFLITE_METADATA" && buffer < buffers.size()) {
      model.metadata = file.Fetched(buffers[buffer]);
    }
  }
  for (const FlatTable& signature : signatures) {
    model.signatures.push_back(ReadSignature(signature));
  }
  return model;
}

const Subgraph& Model::SubgraphAt(int64_t index) const {
  Require(index >= 0 && index < std::ssize(subgraphs), "it refers to subgraph {} of {}", index,
          subgraphs.size());
  return subgraphs[index];
}

std::optional<FlatTable> OperatorEntry::FindOptions(OptionsTag tag) const {
  if (tag == SecondUnion(options2_type)) {
    return options2;
  }
  return tag == OptionsTag{options_type} ? std::optional(options) : std::nullopt;
}

bool IsComplex(const TensorEntry& tensor) {
  return tensor.type == kComplex64;
}

Quantization DeclaredQuantization(const TensorEntry& tensor) {
  const size_t count = tensor.scales.size();
  if (count == 0 || (count == 1 && tensor.scales[0] == 0)) {
    return {};
  }
  if (tensor.quantization) {
    return *tensor.quantization;
  }
  std::vector<int32_t> zero_points;
  zero_points.reserve(count);
  for (const int64_t zero_point : tensor.zero_points) {
    Require(std::in_range<int32_t>(zero_point), "the zero point {} is out of range", zero_point);
    zero_points.push_back(static_cast<int32_t>(zero_point));
  }
  if (zero_points.size() <= 1) {
    const int32_t shared = zero_points.empty() ? 0 : zero_points[0];
    zero_points.assign(count, shared);
  }
  // Some published models give a vector the axis of the weights that it goes with.
  const int axis = tensor.shape.size() == 1 ? 0 : tensor.quantized_axis;
  std::vector<float> scales = tensor.scales;
  if (!tensor.data.empty()) {
    std::ranges::replace(scales, 0.0F, kScaleOfZeros);
  }
  return tensor.quantization.emplace(std::move(scales), std::move(zero_points), axis);
}

Encoding EncodingOf(const TensorEntry& tensor) {
  RequireSupported(tensor.unsupported_kind.empty(), "{} tensors are not supported",
                   tensor.unsupported_kind);
  RequireSupported(tensor.type >= 0 && tensor.type < std::ssize(kElementTypes),
                   "element type number {} is not supported", tensor.type);
  const ElementType& element = kElementTypes[tensor.type];
  RequireSupported(element.type.has_value(), "the type {} is not supported", element.name);
  const bool quantizable =
      IsInteger(*element.type) && SizeOf(*element.type) < sizeof(int32_t) && !tensor.blocks;
  return {*element.type, quantizable ? DeclaredQuantization(tensor) : Quantization()};
}

TensorInfo StoredInfoOf(const TensorEntry& tensor) {
  const Encoding encoding = EncodingOf(tensor);
  return {encoding.type, ToShape(tensor.shape), encoding.quantization};
}

TensorInfo SignatureInfoOf(const TensorEntry& tensor) {
  TensorInfo info = StoredInfoOf(tensor);
  if (tensor.signature.size() == tensor.shape.size()) {
    for (int axis = 0; axis < info.shape.Rank(); ++axis) {
      info.shape[axis] = tensor.signature[axis] == -1 ? Shape::kUnknown : info.shape[axis];
    }
  }
  return info;
}

}  // namespace tenon::tflite
