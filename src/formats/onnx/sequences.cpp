// The operators over sequences and optionals.
#include <algorithm>

#include "formats/onnx/scope.h"
#include "formats/onnx/tensors.h"
#include "tenon/ops.h"

namespace tenon::onnx {
namespace {

/// A tensor that splits into more parts than this is split by a loop, not by a layer for each.
constexpr int64_t kMaxListedParts = 1024;

Items Identity(Node& /*node*/, Scope& /*scope*/, const Items& inputs) {
  return inputs;
}

Items SequenceEmpty(Node& node, Scope& scope, const Items& /*inputs*/) {
  const DataType type = node.Has("dtype") ? ToDataType(node.Integer("dtype")) : DataType::Float32;
  return {ListOf(scope.GetBlock(), type, {})};
}

Items SequenceConstruct(Node& /*node*/, Scope& scope, const Items& inputs) {
  Values tensors;
  for (const Item& input : inputs) {
    tensors.push_back(AsTensor(scope.GetBlock(), input));
  }
  return {ListOf(scope.GetBlock(), TypeOf(tensors[0]), tensors)};
}

Items SequenceLength(Node& /*node*/, Scope& scope, const Items& inputs) {
  return {{LengthOf(scope.GetBlock(), AsSequence(scope.GetBlock(), inputs[0]))}};
}

Items SequenceAt(Node& /*node*/, Scope& scope, const Items& inputs) {
  Block& block = scope.GetBlock();
  return {{ElementAt(block, AsSequence(block, inputs[0]), AsTensor(block, inputs[1]))}};
}

Items SequenceInsert(Node& /*node*/, Scope& scope, const Items& inputs) {
  Block& block = scope.GetBlock();
  return {Insert(block, AsSequence(block, inputs[0]), AsTensor(block, inputs[1]),
                 OptionalTensor(block, inputs, 2))};
}

Items SequenceErase(Node& /*node*/, Scope& scope, const Items& inputs) {
  Block& block = scope.GetBlock();
  const Value* position = OptionalTensor(block, inputs, 1);
  return {Erase(block, AsSequence(block, inputs[0]), position ? position : block.Integers({-1}))};
}

Items ConcatFromSequence(Node& node, Scope& scope, const Items& inputs) {
  Block& block = scope.GetBlock();
  const Item sequence = AsSequence(block, inputs[0]);
  const int axis = node.Axis("axis");
  const bool new_axis = node.Flag("new_axis");
  const auto as_part = [&](Block& where, const Value* x) {
    return new_axis ? where.Add(ops::Unsqueeze{}, {x, where.Integers({axis})}) : x;
  };
  if (sequence.listed) {
    Values parts;
    for (const Value* tensor : *sequence.listed) {
      parts.push_back(as_part(block, tensor));
    }
    return {{block.Add(ops::Concat{axis}, std::move(parts))}};
  }
  const auto step = [&](Block& body, const Value* index, const Items& joined) {
    const Value* next =
        ElementAt(body, Capture(body, sequence), body.Binary(ops::BinaryFunction::Add, index, 1.0));
    return Iteration{nullptr,
                     {{body.Add(ops::Concat{axis}, {joined[0].values, as_part(body, next)})}}};
  };
  const Value* others = block.Binary(ops::BinaryFunction::Subtract, LengthOf(block, sequence), 1.0);
  return Repeat(block, others, nullptr,
                {{as_part(block, ElementAt(block, sequence, block.Integers({0})))}}, step);
}

/// The parts' sizes, from a list of them or from the one size of all but the last.
const Value* PartSizes(Block& block, const Value* total, const Value* split) {
  using enum ops::BinaryFunction;
  const Value* given =
      split ? block.Cast(split, DataType::Int64) : block.Scalar(1, DataType::Int64);
  if (RankOf(given) > 0) {
    RequireRank(given, 1, "split");
    return given;
  }
  Require(!given->GetConstant() || ConstantInteger(given, "split") > 0, "split must be positive");
  const Value* starts = block.Add(ops::Range{}, {block.Scalar(0, DataType::Int64), total, given});
  return block.Binary(Minimum, block.Binary(Subtract, total, starts), given);
}

Items SplitToSequence(Node& node, Scope& scope, const Items& inputs) {
  Block& block = scope.GetBlock();
  const Value* x = AsTensor(block, inputs[0]);
  const Value* split = OptionalTensor(block, inputs, 1);
  const int axis = node.Axis("axis", 0);
  const bool drops_axis = !node.Flag("keepdims", true) && split == nullptr;
  const auto finish = [&](Block& where, const Value* part) {
    return drops_axis ? where.Add(ops::Squeeze{}, {part, where.Integers({axis})}) : part;
  };
  const Value* sizes = PartSizes(block, block.Reshape(block.Dimension(x, axis), {}), split);
  if (const int64_t count = ShapeOf(sizes)[0]; count > 0 && count <= kMaxListedParts) {
    Values parts = block.AddLayer(ops::Split{axis, static_cast<int>(count)}, {x, sizes});
    std::ranges::for_each(parts, [&](const Value*& part) { part = finish(block, part); });
    return {ListOf(block, TypeOf(x), std::move(parts))};
  }
  const Value* ends = block.Add(ops::CumulativeSum{}, {sizes, block.Integers({0})});
  const Value* starts = block.Binary(ops::BinaryFunction::Subtract, ends, sizes);
  const auto step = [&](Block& body, const Value* index, const Items& parts) {
    const auto pick = [&](const Value* list) {
      return body.Add(ops::Gather{}, {body.Capture(list), body.Reshape(index, {1})});
    };
    const Value* part =
        body.Add(ops::Slice{}, {body.Capture(x), pick(starts), pick(ends), body.Integers({axis})});
    return Iteration{nullptr, {Insert(body, parts[0], finish(body, part), nullptr)}};
  };
  return Repeat(block, block.Dimension(sizes, 0), nullptr, {ListOf(block, TypeOf(x), {})}, step);
}

Items Optional(Node& node, Scope& scope, const Items& inputs) {
  Block& block = scope.GetBlock();
  const bool is_present = !inputs.empty() && inputs[0].values != nullptr;
  Item item;
  if (is_present) {
    node.Ignore("type");
    item = inputs[0];
  } else if (const ValueInfoProto type = node.TypeAttribute("type"); type.is_sequence) {
    item = ListOf(block, ToTensorInfo(type).type, {});
  } else {
    // A stand-in of the declared rank keeps that rank known where it meets a real tensor.
    TensorInfo info = ToTensorInfo(type);
    info.shape = Shape(std::vector<int64_t>(info.shape.Rank()));
    item.values = block.AddConstant(Constant(Tensor(info)));
  }
  item.presence = block.Boolean(is_present);
  return {item};
}

Items OptionalHasElement(Node& /*node*/, Scope& scope, const Items& inputs) {
  const Item item = inputs.empty() ? Item() : inputs[0];
  return {{item.presence ? item.presence : scope.GetBlock().Boolean(item.values != nullptr)}};
}

Items OptionalGetElement(Node& /*node*/, Scope& scope, const Items& inputs) {
  return {Unwrap(scope.GetBlock(), inputs[0])};
}

}  // namespace

std::span<const StructuralTranslation> SequenceOperators() {
  static constexpr StructuralTranslation kTable[] = {
      {"ConcatFromSequence", ConcatFromSequence, 1, 1},
      {"Identity", Identity, 1, 1},
      {"Optional", Optional, 0, 1},
      {"OptionalGetElement", OptionalGetElement, 1, 1},
      {"OptionalHasElement", OptionalHasElement, 0, 1},
      {"SequenceAt", SequenceAt, 2, 2},
      {"SequenceConstruct", SequenceConstruct, 1},
      {"SequenceEmpty", SequenceEmpty, 0, 0},
      {"SequenceErase", SequenceErase, 1, 2},
      {"SequenceInsert", SequenceInsert, 2, 3},
      {"SequenceLength", SequenceLength, 1, 1},
      {"SplitToSequence", SplitToSequence, 1, 2},
  };
  return kTable;
}

}  // namespace tenon::onnx
