#include "formats/onnx/proto.h"

#include <algorithm>

#include "base/check.h"
#include "formats/onnx/fields.h"
#include "lowering/block.h"

namespace tenon::onnx {
namespace {

std::string_view NormalizeDomain(std::string_view domain) {
  return domain == "ai.onnx" ? std::string_view() : domain;
}

template <class Field>
size_t CountFields(std::string_view message, Field id) {
  size_t count = 0;
  for (Fields fields(message); fields.Next();) {
    count += fields.Id<Field>() == id ? 1 : 0;
  }
  return count;
}

/// Reads the current field if it is one of those that hold a tensor's values.
void ReadValues(Fields& fields, TensorProto& tensor) {
  const auto storage = fields.Id<Storage>();
  std::string_view piece;
  switch (storage) {
    case Storage::Raw:
    case Storage::Strings:
      piece = fields.Bytes();
      break;
    case Storage::Floats:
      piece = fields.FixedWidth(sizeof(float));
      break;
    case Storage::Doubles:
      piece = fields.FixedWidth(sizeof(double));
      break;
    case Storage::Int32s:
    case Storage::Int64s:
    case Storage::UInt64s:
      piece = fields.Varints();
      break;
    default:
      break;
  }
  if (!piece.empty()) {
    Require(tensor.pieces.empty() || tensor.storage == storage,
            "a tensor holds its values in two fields");
    tensor.pieces.push_back(piece);
    tensor.storage = storage;
  }
}

TensorProto ReadTensor(std::string_view bytes) {
  enum class Field { Dims = 1, Type = 2, Segment = 3, Name = 8, ExternalData = 13, Location = 14 };
  constexpr uint32_t kKey = 1;
  constexpr uint32_t kValue = 2;
  TensorProto tensor;
  for (Fields fields(bytes); fields.Next();) {
    switch (fields.Id<Field>()) {
      case Field::Dims:
        fields.AppendIntegers(tensor.dimensions);
        break;
      case Field::Type:
        tensor.data_type = fields.Integer();
        break;
      case Field::Segment:
        tensor.is_segment = true;
        break;
      case Field::Name:
        tensor.name = fields.Bytes();
        break;
      case Field::ExternalData: {
        const std::string_view entry = fields.Bytes();
        tensor.external_data.emplace_back(FindBytes(entry, kKey), FindBytes(entry, kValue));
        break;
      }
      case Field::Location:
        tensor.is_external = fields.Integer() != 0;
        break;
      default:
        ReadValues(fields, tensor);
    }
  }
  return tensor;
}

SparseTensorProto ReadSparseTensor(std::string_view bytes) {
  enum class Field { Values = 1, Indices, Dims };
  SparseTensorProto sparse;
  for (Fields fields(bytes); fields.Next();) {
    switch (fields.Id<Field>()) {
      case Field::Values:
        sparse.values = ReadTensor(fields.Bytes());
        break;
      case Field::Indices:
        sparse.indices = ReadTensor(fields.Bytes());
        break;
      case Field::Dims:
        fields.AppendIntegers(sparse.dimensions);
        break;
    }
  }
  return sparse;
}

/// A writer may leave out a single value that is zero or empty.
void CompleteSingleValue(AttributeProto& attribute) {
  const auto complete = [&](auto& list) {
    Require(list.size() <= 1, "the attribute '{}' has a list for a single value", attribute.name);
    list.resize(1);
  };
  if (attribute.type == AttributeType::Float) {
    complete(attribute.floats);
  } else if (attribute.type == AttributeType::Integer) {
    complete(attribute.integers);
  } else if (attribute.type == AttributeType::String) {
    complete(attribute.strings);
  }
}

AttributeProto ReadAttribute(std::string_view bytes) {
  enum class Field {
    Name = 1,
    F,
    I,
    S,
    T,
    G,
    Floats,
    Ints,
    Strings,
    Graphs = 11,
    ValueType = 14,
    Type = 20,
    Reference,
    SparseTensor
  };
  AttributeProto attribute;
  // The oldest files declare no type. The fields from `F` to `Strings` are in the types' order.
  auto implied = AttributeType::Undefined;
  for (Fields fields(bytes); fields.Next();) {
    const auto id = fields.Id<Field>();
    if (id >= Field::F && id <= Field::Strings) {
      implied = static_cast<AttributeType>(static_cast<int>(id) - 1);
    }
    switch (id) {
      case Field::Name:
        attribute.name = fields.Bytes();
        break;
      case Field::F:
      case Field::Floats:
        fields.AppendFloats(attribute.floats);
        break;
      case Field::I:
      case Field::Ints:
        fields.AppendIntegers(attribute.integers);
        break;
      case Field::S:
      case Field::Strings:
        attribute.strings.push_back(fields.Bytes());
        break;
      case Field::T:
      case Field::SparseTensor:
        attribute.tensor = fields.Bytes();
        break;
      case Field::G:
      case Field::Graphs:
        attribute.graphs.push_back(fields.Bytes());
        break;
      case Field::ValueType:
        attribute.value_type = fields.Bytes();
        break;
      case Field::Reference:
        attribute.reference = fields.Bytes();
        break;
      case Field::Type:
        attribute.type = static_cast<AttributeType>(fields.Integer());
        break;
    }
  }
  Require(!attribute.name.empty(), "an attribute has no name");
  if (attribute.type == AttributeType::Undefined) {
    attribute.type = implied;
  }
  CompleteSingleValue(attribute);
  return attribute;
}

NodeProto ReadNode(std::string_view bytes) {
  enum class Field { Input = 1, Output, Name, OpType, Attribute, Domain = 7, Overload };
  NodeProto node;
  for (Fields fields(bytes); fields.Next();) {
    switch (fields.Id<Field>()) {
      case Field::Input:
        node.inputs.reserve(kUsualLength);
        node.inputs.push_back(fields.Bytes());
        break;
      case Field::Output:
        node.outputs.push_back(fields.Bytes());
        break;
      case Field::Name:
        node.name = fields.Bytes();
        break;
      case Field::OpType:
        node.op_type = fields.Bytes();
        break;
      case Field::Attribute:
        if (node.attributes.empty()) {
          node.attributes.reserve(std::min<size_t>(CountFields(bytes, Field::Attribute), 16));
        }
        node.attributes.push_back(ReadAttribute(fields.Bytes()));
        break;
      case Field::Domain:
        node.domain = NormalizeDomain(fields.Bytes());
        break;
      case Field::Overload:
        node.overload = fields.Bytes();
        break;
    }
  }
  Require(!node.op_type.empty(), "node '{}' names no operator", node.name);
  return node;
}

DimensionProto ReadDimension(std::string_view bytes) {
  enum class Field { Value = 1, Parameter };
  DimensionProto dimension;
  for (Fields fields(bytes); fields.Next();) {
    if (fields.Id<Field>() == Field::Value) {
      dimension.size = fields.Integer();
    } else if (fields.Id<Field>() == Field::Parameter) {
      dimension.name = fields.Bytes();
    }
  }
  return dimension;
}

std::vector<DimensionProto> ReadDimensions(std::string_view bytes) {
  enum class Field { Dimension = 1 };
  std::vector<DimensionProto> shape;
  for (Fields fields(bytes); fields.Next();) {
    if (fields.Id<Field>() == Field::Dimension) {
      shape.push_back(ReadDimension(fields.Bytes()));
    }
  }
  return shape;
}

void ReadTensorType(std::string_view bytes, ValueInfoProto& info) {
  enum class Field { ElementType = 1, Shape };
  for (Fields fields(bytes); fields.Next();) {
    if (fields.Id<Field>() == Field::ElementType) {
      info.element_type = fields.Integer();
    } else if (fields.Id<Field>() == Field::Shape) {
      info.shape = ReadDimensions(fields.Bytes());
    }
  }
}

ValueInfoProto ReadType(std::string_view bytes) {
  constexpr uint32_t kSequence = 4;
  constexpr uint32_t kOptional = 9;
  enum class Field { Tensor = 1, Sequence = kSequence, Map, Opaque = 7, SparseTensor, Optional };
  const auto unwrap = [&](uint32_t wrapper) {
    constexpr uint32_t kElementType = 1;
    const std::string_view inner = FindBytes(bytes, wrapper);
    bytes = inner.empty() ? bytes : FindBytes(inner, kElementType);
    return !inner.empty();
  };
  ValueInfoProto info;
  info.is_optional = unwrap(kOptional);
  info.is_sequence = unwrap(kSequence);
  for (Fields fields(bytes); fields.Next();) {
    switch (fields.Id<Field>()) {
      case Field::Tensor:
        info.kind = "tensor";
        ReadTensorType(fields.Bytes(), info);
        break;
      case Field::Sequence:
        info.kind = "nested sequence";
        break;
      case Field::Map:
        info.kind = "map";
        break;
      case Field::Opaque:
        info.kind = "opaque";
        break;
      case Field::SparseTensor:
        info.kind = "sparse tensor";
        break;
      case Field::Optional:
        info.kind = "nested optional";
        break;
    }
  }
  return info;
}

ValueInfoProto ReadValueInfo(std::string_view bytes) {
  constexpr uint32_t kName = 1;
  constexpr uint32_t kType = 2;
  ValueInfoProto info = ReadType(FindBytes(bytes, kType));
  info.name = FindBytes(bytes, kName);
  return info;
}

GraphProto ReadGraph(std::string_view bytes) {
  enum class Field {
    Node = 1,
    Name,
    Initializer = 5,
    Description = 10,
    Input,
    Output,
    ValueInfo,
    Sparse = 15
  };
  GraphProto graph;
  const size_t nodes = CountFields(bytes, Field::Node);
  RequireOperatorCount(nodes);
  graph.nodes.reserve(nodes);
  for (Fields fields(bytes); fields.Next();) {
    switch (fields.Id<Field>()) {
      case Field::Node:
        graph.nodes.push_back(ReadNode(fields.Bytes()));
        break;
      case Field::Name:
        graph.name = fields.Bytes();
        break;
      case Field::Description:
        graph.description = fields.Bytes();
        break;
      case Field::Initializer:
        graph.initializers.push_back(ReadTensor(fields.Bytes()));
        Require(!graph.initializers.back().name.empty(), "an initializer has no name");
        break;
      case Field::Input:
        graph.inputs.push_back(ReadValueInfo(fields.Bytes()));
        Require(!graph.inputs.back().name.empty(), "an input has no name");
        break;
      case Field::Output:
        graph.outputs.push_back(ReadValueInfo(fields.Bytes()));
        Require(!graph.outputs.back().name.empty(), "an output has no name");
        break;
      case Field::ValueInfo:
        graph.value_infos.push_back(ReadValueInfo(fields.Bytes()));
        break;
      case Field::Sparse:
        graph.sparse_initializers.push_back(ReadSparseTensor(fields.Bytes()));
        break;
    }
  }
  return graph;
}

void ReadOpsetImport(std::string_view bytes, std::optional<int64_t>& opset) {
  enum class Field { Domain = 1, Version };
  std::string_view domain;
  int64_t version = 0;
  for (Fields fields(bytes); fields.Next();) {
    if (fields.Id<Field>() == Field::Domain) {
      domain = NormalizeDomain(fields.Bytes());
    } else if (fields.Id<Field>() == Field::Version) {
      version = fields.Integer();
    }
  }
  if (domain.empty()) {
    // The standard binds a node to the highest version that is imported.
    opset = std::max(version, opset.value_or(version));
  }
}

FunctionProto ReadFunction(std::string_view bytes) {
  enum class Field {
    Name = 1,
    Input = 4,
    Output,
    Node = 7,
    Opset = 9,
    Domain,
    Default,
    Overload = 13
  };
  FunctionProto function;
  for (Fields fields(bytes); fields.Next();) {
    switch (fields.Id<Field>()) {
      case Field::Name:
        function.name = fields.Bytes();
        break;
      case Field::Input:
        function.body.inputs.emplace_back().name = fields.Bytes();
        break;
      case Field::Output:
        function.body.outputs.emplace_back().name = fields.Bytes();
        break;
      case Field::Node:
        function.body.nodes.push_back(ReadNode(fields.Bytes()));
        RequireOperatorCount(function.body.nodes.size());
        break;
      case Field::Opset:
        ReadOpsetImport(fields.Bytes(), function.opset);
        break;
      case Field::Domain:
        function.domain = NormalizeDomain(fields.Bytes());
        break;
      case Field::Default:
        function.defaults.push_back(ReadAttribute(fields.Bytes()));
        break;
      case Field::Overload:
        function.overload = fields.Bytes();
        break;
    }
  }
  return function;
}

ModelProto ReadModel(std::string_view bytes) {
  enum class Field {
    IrVersion = 1,
    ProducerName,
    ProducerVersion,
    Domain,
    ModelVersion,
    Description,
    Graph,
    OpsetImport,
    Metadata = 14,
    Function = 25,
  };
  constexpr uint32_t kKey = 1;
  constexpr uint32_t kValue = 2;
  ModelProto model;
  for (Fields fields(bytes); fields.Next();) {
    switch (fields.Id<Field>()) {
      case Field::IrVersion:
        model.ir_version = fields.Integer();
        break;
      case Field::Graph:
        Require(!model.graph, "it has two graphs");
        model.graph = fields.Bytes();
        break;
      case Field::OpsetImport:
        model.imports_opsets = true;
        ReadOpsetImport(fields.Bytes(), model.opset);
        break;
      case Field::Function:
        model.functions.push_back(ReadFunction(fields.Bytes()));
        break;
      case Field::ProducerName:
        model.producer_name = fields.Bytes();
        break;
      case Field::ProducerVersion:
        model.producer_version = fields.Bytes();
        break;
      case Field::Domain:
        model.domain = fields.Bytes();
        break;
      case Field::ModelVersion:
        model.model_version = fields.Integer();
        break;
      case Field::Description:
        model.description = fields.Bytes();
        break;
      case Field::Metadata: {
        const std::string_view entry = fields.Bytes();
        model.metadata.emplace_back(FindBytes(entry, kKey), FindBytes(entry, kValue));
        break;
      }
    }
  }
  return model;
}

}  // namespace

ModelProto ParseModel(std::string_view bytes) {
  return Parse(ReadModel, bytes);
}

GraphProto ParseGraph(std::string_view bytes) {
  return Parse(ReadGraph, bytes);
}

ValueInfoProto ParseType(std::string_view bytes) {
  return Parse(ReadType, bytes);
}

TensorProto ParseTensor(std::string_view bytes) {
  return Parse(ReadTensor, bytes);
}

SparseTensorProto ParseSparseTensor(std::string_view bytes) {
  return Parse(ReadSparseTensor, bytes);
}

}  // namespace tenon::onnx
