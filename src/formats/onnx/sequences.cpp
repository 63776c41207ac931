// The operators over sequences and optionals.
#include <algorithm>

#include "formats/onnx/scope.h"
#include "formats/onnx/tensors.h"
#include "tenon/ops.h"

namespace tenon::onnx {
namespace {

/// A tensor that splits into more parts than this does not get a value for each.
constexpr int64_t kMaxListedParts = 1024;

Items SequenceEmpty(Node& node) {
  return {ListOf(node.GetBlock(), node.Type("dtype", DataType::Float32), {})};
}

Items SequenceConstruct(Node& node) {
  return {ListOf(node.GetBlock(), node.Input(0).Type(), node.VariadicInputs())};
}

Items SequenceInsert(Node& node) {
  return {Insert(node.GetBlock(), node.SequenceInput(0), node.Input(1), node.OptionalInput(2))};
}

Items SequenceErase(Node& node) {
  return {Erase(node.GetBlock(), node.SequenceInput(0), node.OptionalInput(1))};
}

/// The tensors of a stack joined along their own axis, or along a new one. They have `rank` axes.
Term ConcatStack(const Term& tensors, int rank, int axis, bool new_axis) {
  const Term stack = tensors.OfRank(rank + 1, "sequence");
  axis = NormalizeAxis(axis, new_axis ? rank + 1 : rank);
  const Term count = stack.Size(0).Checked(stack.Size(0).Is(Greater, 0), "the sequence is empty");
  const Term joined = new_axis ? count : count * stack.Size(axis + 1);
  const Term after = stack.Sizes(new_axis ? axis + 1 : axis + 2);
  return stack.MoveAxis(0, axis).Reshape({stack.Sizes(1, axis + 1), joined, after});
}

Items ConcatFromSequence(Node& node) {
  Block& block = node.GetBlock();
  const Item sequence = node.SequenceInput(0);
  const int axis = node.Axis("axis");
  const bool new_axis = node.Flag("new_axis");
  if (sequence.IsStacked()) {
    const int rank = sequence.elements->shape->Rank();
    return {{ConcatStack(block.Capture(sequence.values), rank, axis, new_axis)}};
  }
  const auto as_part = [&](const Term& x) { return new_axis ? x.Unsqueeze({axis}) : x; };
  if (sequence.IsListed()) {
    Values parts;
    for (const Value* tensor : sequence.listed) {
      parts.push_back(as_part(block.Capture(tensor)));
    }
    return {{block.Add(ops::Concat{axis}, std::move(parts))}};
  }
  const auto step = [&](Block& body, const Term& index, const Items& joined) {
    const Term next = as_part(ElementAt(body, sequence, index + 1));
    return Iteration{{{AsTensor(body, joined[0]).Append(axis, next)}}};
  };
  const Term first = as_part(ElementAt(block, sequence, block.Scalar(0, DataType::Int64)));
  return Repeat(block, LengthOf(block, sequence) - 1, nullptr, {{first}}, step);
}

/// The parts' sizes, from a list of them or from the one size of all but the last.
Term PartSizes(const Term& total, const Term& split) {
  const Term given = split ? split.Cast(DataType::Int64) : total.Number(1);
  if (RankOf(given) > 0) {
    RequireRank(given, 1, "split");
    return given;
  }
  Require(!given->GetConstant() || ConstantInteger(given, "split") > 0, "split must be positive");
  return (total - total.Number(0).Apply(ops::Range{}, {total, given})).AtMost(given);
}

Items SplitToSequence(Node& node) {
  Block& block = node.GetBlock();
  const Term x = node.Input(0);
  const Term split = node.OptionalInput(1);
  const int axis = node.Axis("axis", 0);
  const bool drops_axis = !node.Flag("keepdims", true) && !split;
  const auto finish = [&](const Term& part) { return drops_axis ? part.Squeeze({axis}) : part; };
  const Term sizes = PartSizes(x.Size(axis).Reshape({}), split);
  const bool takes_ones = !split || (RankOf(split) == 0 && split->GetConstant() &&
                                     ConstantInteger(split, "split") == 1);
  if (const int64_t count = ShapeOf(sizes)[0]; count > 0 && count <= kMaxListedParts) {
    Terms parts = block.AddLayer(ops::Split{axis, static_cast<int>(count)}, {x, sizes});
    std::ranges::transform(parts, parts.begin(), finish);
    Item list = ListOf(block, x.Type(), parts);
    list.elements->are_alike = list.elements->are_alike || takes_ones;
    return {list};
  }
  if (takes_ones && Elements{ShapeOf(x)}.CanStack()) {
    const Term stack = x.MoveAxis(axis, 0);
    return {StackOf(drops_axis ? stack : stack.Unsqueeze({NormalizeAxis(axis, RankOf(x)) + 1}))};
  }
  const Term ends = sizes.Apply(ops::CumulativeSum{}, {sizes.Number(0)});
  const Term starts = ends - sizes;
  const auto step = [&](Block& body, const Term& index, const Items& parts) {
    const auto pick = [&](const Term& list) { return body.Capture(list).Gather(0, index); };
    const Term part = body.Capture(x).Slice(axis, pick(starts), pick(ends));
    return Iteration{{Insert(body, parts[0], finish(part), nullptr)}};
  };
  return Repeat(block, sizes.Size(0), nullptr, {ListOf(block, x.Type(), {})}, step);
}

Items Optional(Node& node) {
  Block& block = node.GetBlock();
  Item item;
  if (node.HasInput(0)) {
    node.Ignore("type");
    item = node.ItemInput(0);
  } else if (const ValueInfoProto type = node.TypeAttribute("type"); type.is_sequence) {
    item = ListOf(block, ToTensorInfo(type).type, {});
  } else {
    // A stand-in of the declared rank keeps that rank known where it meets a real tensor.
    TensorInfo info = ToTensorInfo(type);
    info.shape = Shape(std::vector<int64_t>(info.shape.Rank()));
    item.values = block.AddConstant(Constant(Tensor(info)));
  }
  item.presence = block.Boolean(node.HasInput(0));
  return {item};
}

Term OptionalHasElement(Node& node) {
  const Value* presence = node.HasInput(0) ? node.ItemInput(0).presence : nullptr;
  return presence != nullptr ? Term(node, presence) : node.GetBlock().Boolean(node.HasInput(0));
}

Items OptionalGetElement(Node& node) {
  return {Unwrap(node.GetBlock(), node.ItemInput(0))};
}

constexpr Translation kSequenceTable[] = {
    {"ConcatFromSequence", ConcatFromSequence},
    {"Identity", [](Node& node) { return Items{node.ItemInput(0)}; }},
    {"Optional", Optional},
    {"OptionalGetElement", OptionalGetElement},
    {"OptionalHasElement", OptionalHasElement},
    {"SequenceAt",
     [](Node& node) { return ElementAt(node.GetBlock(), node.SequenceInput(0), node.Input(1)); }},
    {"SequenceConstruct", SequenceConstruct},
    {"SequenceEmpty", SequenceEmpty},
    {"SequenceErase", SequenceErase},
    {"SequenceInsert", SequenceInsert},
    {"SequenceLength", [](Node& node) { return LengthOf(node.GetBlock(), node.SequenceInput(0)); }},
    {"SplitToSequence", SplitToSequence},
};

}  // namespace

constexpr Translations kSequenceOperators = kSequenceTable;

}  // namespace tenon::onnx
