// ONNX's messages as plain structs. Their strings and weights point into the file.
//
// A graph inside an attribute stays encoded until someone asks for it, so parsing never recurses.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

namespace tenon::onnx {

/// The field of a tensor that holds its values.
enum class Storage {
  None = 0,
  Floats = 4,
  Int32s = 5,
  Strings = 6,
  Int64s = 7,
  Raw = 9,
  Doubles = 10,
  UInt64s = 11,
};

struct TensorProto {
  /// A copy, so that looking it up touches no page among the weights.
  std::string name;
  int64_t data_type = 0;
  std::vector<int64_t> dimensions;
  Storage storage = Storage::None;
  /// The field's bytes, usually in one piece. They may not have been fetched. The integer fields,
  /// which hold 16-bit floats too, have varints.
  std::vector<std::string_view> pieces;
  bool is_external = false;
  std::vector<std::pair<std::string_view, std::string_view>> external_data;
  bool is_segment = false;
};

struct SparseTensorProto {
  /// It has the sparse tensor's name.
  TensorProto values;
  TensorProto indices;
  std::vector<int64_t> dimensions;
};

enum class AttributeType : int64_t {
  Undefined = 0,
  Float = 1,
  Integer = 2,
  String = 3,
  Tensor = 4,
  Graph = 5,
  Floats = 6,
  Integers = 7,
  Strings = 8,
  SparseTensor = 11,
  Type = 13,
};

/// A single value is a list of one.
struct AttributeProto {
  std::string_view name;
  AttributeType type = AttributeType::Undefined;
  std::vector<int64_t> integers;
  std::vector<float> floats;
  std::vector<std::string_view> strings;
  /// For `ParseTensor` or `ParseSparseTensor`, `ParseGraph` and `ParseType`.
  std::string_view tensor;
  std::vector<std::string_view> graphs;
  std::string_view value_type;
  /// In a function: the attribute of the call that this one stands for.
  std::string_view reference;
};

struct NodeProto {
  std::string_view name;
  /// Empty for the standard operators.
  std::string_view domain;
  std::string_view op_type;
  /// Tells apart functions of one name.
  std::string_view overload;
  /// An empty name is an optional input or output left out.
  std::vector<std::string_view> inputs;
  std::vector<std::string_view> outputs;
  std::vector<AttributeProto> attributes;
};

struct DimensionProto {
  /// Negative if it is not known.
  int64_t size = -1;
  std::string_view name;
};

struct ValueInfoProto {
  std::string_view name;
  bool is_optional = false;
  bool is_sequence = false;
  /// Of the value or its elements: "tensor", "map" and so on; empty if no type is declared.
  std::string_view kind;
  int64_t element_type = 0;
  std::optional<std::vector<DimensionProto>> shape;
};

struct GraphProto {
  std::string_view name;
  std::string_view description;
  std::vector<NodeProto> nodes;
  std::vector<TensorProto> initializers;
  std::vector<SparseTensorProto> sparse_initializers;
  std::vector<ValueInfoProto> inputs;
  std::vector<ValueInfoProto> outputs;
  std::vector<ValueInfoProto> value_infos;
};

struct FunctionProto {
  std::string_view domain;
  std::string_view name;
  std::string_view overload;
  /// The version of the standard operators.
  std::optional<int64_t> opset;
  std::vector<AttributeProto> defaults;
  /// Its nodes, and the names of its inputs and outputs.
  GraphProto body;
};

struct ModelProto {
  int64_t ir_version = 0;
  bool imports_opsets = false;
  /// The version of the standard operators.
  std::optional<int64_t> opset;
  /// For `ParseGraph`.
  std::optional<std::string_view> graph;
  std::string_view producer_name;
  std::string_view producer_version;
  std::string_view domain;
  std::string_view description;
  std::optional<int64_t> model_version;
  std::vector<std::pair<std::string_view, std::string_view>> metadata;
  std::vector<FunctionProto> functions;
};

/// Each throws `InvalidArgument` for bytes that are not such a message.
ModelProto ParseModel(std::string_view bytes);
GraphProto ParseGraph(std::string_view bytes);
TensorProto ParseTensor(std::string_view bytes);
SparseTensorProto ParseSparseTensor(std::string_view bytes);
ValueInfoProto ParseType(std::string_view bytes);

}  // namespace tenon::onnx
