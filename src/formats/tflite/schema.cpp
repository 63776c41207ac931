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

/// Data that is a vector in the FlatBuffer or, in a large model, lies after it at an offset from
/// the start of the file. Offsets 0 and 1 mean that there is none.
Bytes InlineOrAppended(const FlatTable& table, int vector_id, int offset_id, Bytes file) {
  const uint64_t offset = table.Get(Field<uint64_t>{offset_id});
  const uint64_t size = table.Get(Field<uint64_t>{offset_id + 1});
  if (offset <= 1) {
    return table.Bytes(vector_id);
  }
  Require(offset <= file.size() && size <= file.size() - offset,
          "it is truncated: it has {} bytes, and refers to {} at offset {}", file.size(), size,
          offset);
  return file.subspan(offset, size);
}

OperatorCode ReadOperatorCode(const FlatTable& table) {
  constexpr Field<int8_t> kNarrowCode{0};
  constexpr int kCustomCode = 1;
  constexpr Field<int32_t> kWideCode{3};
  // Old files have only the narrow field, and new ones saturate it.
  const int32_t code = std::max<int32_t>(table.Get(kNarrowCode), table.Get(kWideCode));
  if (code != kCustomOperator) {
    return {BuiltinOperatorName(code)};
  }
  const std::string_view name = table.String(kCustomCode);
  Require(!name.empty() && name.size() <= kMaxCustomCodeLength,
          "a custom operator has a name of {} bytes", name.size());
  return {std::string(name), true};
}

void ReadBlockScales(const FlatTable& table, TensorEntry& tensor) {
  constexpr int kKnownFields = 3;
  tensor.blocks = {table.Get(Field<int32_t>{0}), table.Get(Field<int32_t>{1}),
                   table.Get(Field<int32_t>{2})};
  if (table.FieldCount() > kKnownFields &&
      table.List<int32_t>(kKnownFields) != std::vector<int32_t>{1, tensor.blocks->size}) {
    tensor.unsupported_kind = "multi-axis blockwise";
  }
}

void ReadQuantization(const FlatTable& table, TensorEntry& tensor) {
  constexpr int kScales = 2;
  constexpr int kZeroPoints = 3;
  constexpr Field<uint8_t> kDetailsType{4};
  constexpr int kDetails = 5;
  constexpr Field<int32_t> kAxis{6};
  constexpr uint8_t kBlockwise = 2;
  tensor.scales = table.List<float>(kScales);
  tensor.zero_points = table.List<int64_t>(kZeroPoints);
  if (const std::vector<int64_t>& points = tensor.zero_points;
      points.size() == tensor.scales.size() && points.size() > 1 &&
      std::equal(points.begin() + 1, points.end(), points.begin())) {
    tensor.zero_points = std::vector{points[0]};
  }
  tensor.quantized_axis = table.Get(kAxis);
  if (table.Get(kDetailsType) == kBlockwise) {
    ReadBlockScales(table.Table(kDetails), tensor);
  } else if (table.Get(kDetailsType) != 0) {
    tensor.unsupported_kind = "multi-axis or custom-quantized";
  }
}

TensorEntry ReadTensor(const FlatTable& table, const std::vector<Bytes>& buffers) {
  constexpr int kShape = 0;
  constexpr Field<int8_t> kType{1};
  constexpr Field<uint32_t> kBuffer{2};
  constexpr int kName = 3;
  constexpr int kQuantization = 4;
  constexpr Field<bool> kIsVariable{5};
  constexpr int kSparsity = 6;
  constexpr int kSignature = 7;
  constexpr Field<uint32_t> kExternalBuffer{10};
  TensorEntry tensor;
  tensor.name = table.String(kName);
  tensor.type = table.Get(kType);
  tensor.shape = table.List<int32_t>(kShape);
  tensor.signature = table.List<int32_t>(kSignature);
  ReadQuantization(table.Table(kQuantization), tensor);
  // Buffer 0 stands for none.
  if (const uint32_t buffer = table.Get(kBuffer); buffer != 0) {
    Require(buffer < buffers.size(), "tensor '{}' refers to buffer {} of {}", tensor.name, buffer,
            buffers.size());
    tensor.data = buffers[buffer];
  }
  if (table.Has(kSparsity)) {
    tensor.sparsity = table.Table(kSparsity);
  }
  tensor.is_variable = table.Get(kIsVariable);
  if (table.Get(kExternalBuffer) != 0) {
    tensor.unsupported_kind = "externally stored";
  }
  return tensor;
}

std::vector<int32_t> ReadIndices(const FlatTable& table, int id, int32_t lowest, size_t count) {
  std::vector<int32_t> indices = table.List<int32_t>(id);
  for (const int32_t index : indices) {
    Require(index >= lowest && std::cmp_less(index, count), "it refers to tensor {} of {}", index,
            count);
  }
  return indices;
}

OperatorEntry ReadOperator(const FlatTable& table, size_t codes, size_t tensors,
                           const ModelBytes& file) {
  constexpr Field<uint32_t> kCode{0};
  constexpr int kInputs = 1;
  constexpr int kOutputs = 2;
  constexpr Field<uint8_t> kOptionsType{3};
  constexpr int kOptions = 4;
  constexpr int kCustomOptions = 5;
  constexpr int kIntermediates = 8;
  constexpr int kCustomOptionsOffset = 9;
  constexpr Field<uint8_t> kOptions2Type{11};
  constexpr int kOptions2 = 12;
  Require(table.Get(kCode) < codes, "it refers to operator code {} of {}", table.Get(kCode), codes);
  return {.code = table.Get(kCode),
          .inputs = ReadIndices(table, kInputs, -1, tensors),
          .outputs = ReadIndices(table, kOutputs, 0, tensors),
          .intermediates = ReadIndices(table, kIntermediates, -1, tensors),
          .options_type = table.Get(kOptionsType),
          .options = table.Table(kOptions),
          .options2_type = table.Get(kOptions2Type),
          .options2 = table.Table(kOptions2),
          .custom_options = file.Fetched(
              InlineOrAppended(table, kCustomOptions, kCustomOptionsOffset, file.Bytes()))};
}

Subgraph ReadSubgraph(const FlatTable& table, size_t codes, const std::vector<Bytes>& buffers,
                      const ModelBytes& file) {
  constexpr int kTensors = 0;
  constexpr int kInputs = 1;
  constexpr int kOutputs = 2;
  constexpr int kOperators = 3;
  Subgraph subgraph;
  const std::vector<FlatTable> tensor_tables = table.Tables(kTensors);
  subgraph.tensors.reserve(tensor_tables.size());
  for (const FlatTable& tensor : tensor_tables) {
    subgraph.tensors.push_back(ReadTensor(tensor, buffers));
  }
  const size_t tensors = subgraph.tensors.size();
  subgraph.inputs = ReadIndices(table, kInputs, 0, tensors);
  subgraph.outputs = ReadIndices(table, kOutputs, 0, tensors);
  const std::vector<FlatTable> operators = table.Tables(kOperators);
  RequireOperatorCount(operators.size());
  subgraph.operators.reserve(operators.size());
  for (const FlatTable& entry : operators) {
    subgraph.operators.push_back(ReadOperator(entry, codes, tensors, file));
  }
  return subgraph;
}

SignatureEntry::Tensors ReadAliases(const FlatTable& signature, int id) {
  constexpr int kAlias = 0;
  constexpr Field<uint32_t> kTensor{1};
  SignatureEntry::Tensors tensors;
  for (const FlatTable& entry : signature.Tables(id)) {
    tensors.emplace_back(entry.String(kAlias), entry.Get(kTensor));
  }
  return tensors;
}

SignatureEntry ReadSignature(const FlatTable& table) {
  constexpr int kInputs = 0;
  constexpr int kOutputs = 1;
  constexpr int kName = 2;
  constexpr Field<uint32_t> kSubgraph{4};
  return {table.String(kName), table.Get(kSubgraph), ReadAliases(table, kInputs),
          ReadAliases(table, kOutputs)};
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
  constexpr Field<uint32_t> kVersion{0};
  constexpr int kOperatorCodes = 1;
  constexpr int kSubgraphs = 2;
  constexpr int kDescription = 3;
  constexpr int kBuffers = 4;
  constexpr int kMetadata = 6;
  constexpr int kSignatures = 7;
  constexpr int kBufferData = 0;
  constexpr int kBufferOffset = 1;
  const Bytes bytes = file.Bytes();
  const FlatTable root = FlatTable::Root(file);
  RequireSupported(root.Get(kVersion) == kSchemaVersion,
                   "TFLite schema version {} is not supported; convert the model to version {}",
                   root.Get(kVersion), kSchemaVersion);
  Model model{file, {}, {}, {}, {}, {}};
  for (const FlatTable& code : root.Tables(kOperatorCodes)) {
    model.codes.push_back(ReadOperatorCode(code));
  }
  std::vector<Bytes> buffers;
  for (const FlatTable& buffer : root.Tables(kBuffers)) {
    buffers.push_back(InlineOrAppended(buffer, kBufferData, kBufferOffset, bytes));
  }
  for (const FlatTable& subgraph : root.Tables(kSubgraphs)) {
    model.subgraphs.push_back(ReadSubgraph(subgraph, model.codes.size(), buffers, file));
  }
  Require(!model.subgraphs.empty(), "it has no subgraph");
  model.description = root.String(kDescription);
  for (const FlatTable& entry : root.Tables(kMetadata)) {
    const uint32_t buffer = entry.Get(Field<uint32_t>{1});
    if (entry.String(0) == "TFLITE_METADATA" && buffer < buffers.size()) {
      model.metadata = file.Fetched(buffers[buffer]);
    }
  }
  for (const FlatTable& signature : root.Tables(kSignatures)) {
    model.signatures.push_back(ReadSignature(signature));
  }
  return model;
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
