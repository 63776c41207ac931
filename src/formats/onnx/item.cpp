#include "formats/onnx/item.h"

#include <limits>

#include "base/check.h"
#include "graph/evaluation.h"
#include "tenon/ops.h"

namespace tenon::onnx {
namespace {

using enum ops::BinaryFunction;

constexpr int64_t kEnd = std::numeric_limits<int64_t>::max();

const Value* Empty(Block& block, DataType type, const Shape& shape) {
  return block.AddConstant(Constant(Tensor(TensorInfo{type, shape})));
}

const Value* Between(Block& block, const Value* x, const Value* begin, const Value* end) {
  return block.Add(ops::Slice{}, {x, begin, end});
}

/// The tensor's row in a table of shapes.
const Value* RowOf(Block& block, const Value* tensor) {
  const Value* filler = block.Integers(std::vector<int64_t>(Shape::kMaxRank, -1));
  const Value* padded = block.Add(ops::Concat{}, {block.Add(ops::Shape{}, {tensor}), filler});
  const Value* row = Between(block, padded, block.Integers({0}), block.Integers({Shape::kMaxRank}));
  return block.Reshape(row, {1, Shape::kMaxRank});
}

void Include(std::optional<Shape>& common, const std::optional<Shape>& shape) {
  if (shape) {
    common = CommonShape(common.value_or(*shape), *shape);
  }
}

/// Where each tensor starts among the values, and then where the last one ends.
const Value* OffsetsOf(Block& block, const Item& packed) {
  const Value* sizes = block.Reduce(ops::ReduceFunction::Product,
                                    block.Unary(ops::UnaryFunction::Abs, packed.shapes), {1});
  const Value* shifted = block.Add(ops::Concat{}, {block.Integers({0}), block.AsVector(sizes)});
  return block.Add(ops::CumulativeSum{}, {shifted, block.Integers({0})});
}

/// A position from the start as a vector of one. One before the start lands past the end, where
/// looking it up fails.
const Value* FromStart(Block& block, const Item& packed, const Value* position) {
  Require(IsInteger(TypeOf(position)), "the position is {}, and must be an integer",
          TypeOf(position));
  const Value* given = block.Reshape(block.Cast(position, DataType::Int64), {1});
  const Value* wrapped = block.Binary(Add, given, block.Dimension(packed.shapes, 0));
  const auto if_negative = [&](const Value* x, const Value* replacement) {
    return block.Add(ops::Select{}, {block.Compare(ops::Relation::Less, x, 0.0), replacement, x});
  };
  return if_negative(if_negative(given, wrapped), block.Integers({kEnd / 2}));
}

/// Empty unless the sequence is listed and the position is known.
std::optional<int64_t> KnownIndex(const Item& sequence, const Value* position, bool may_be_end) {
  if (!sequence.listed || position->GetConstant() == nullptr) {
    return std::nullopt;
  }
  const int64_t index = ConstantInteger(position, "position");
  const int64_t length = std::ssize(*sequence.listed);
  Require(index >= -length && index < length + (may_be_end ? 1 : 0),
          "a sequence of {} has no position {}", length, index);
  return index < 0 ? index + length : index;
}

/// Puts `inserted`, if any, in place of the tensors from `begin` up to `end`.
Item Splice(Block& block, Item packed, const Value* begin, const Value* end,
            const Value* inserted) {
  const auto splice = [&](const Value* x, const Value* from, const Value* to, const Value* middle) {
    Values parts = {Between(block, x, block.Integers({0}), from), middle,
                    Between(block, x, to, block.Integers({kEnd}))};
    std::erase(parts, nullptr);
    return block.Add(ops::Concat{}, std::move(parts));
  };
  const Value* offsets = OffsetsOf(block, packed);
  packed.values = splice(packed.values, block.Add(ops::Gather{}, {offsets, begin}),
                         block.Add(ops::Gather{}, {offsets, end}),
                         inserted != nullptr ? block.AsVector(inserted) : nullptr);
  packed.shapes =
      splice(packed.shapes, begin, end, inserted != nullptr ? RowOf(block, inserted) : nullptr);
  return packed;
}

/// `x`, in a run in which `presence` holds. The check is on a bound, as `x` may have no elements.
const Value* Provided(Block& block, const Value* x, const Value* presence) {
  const Value* zero = block.Integers({0});
  const Value* start = block.Add(ops::Assert{"the optional has no value"}, {zero, presence});
  const Value* wrapped = block.Add(ops::Unsqueeze{}, {x, zero});
  return block.Add(ops::Squeeze{}, {Between(block, wrapped, start, block.Integers({1})), zero});
}

}  // namespace

Item Capture(Block& block, Item item) {
  for (const Value** part : {&item.values, &item.shapes, &item.presence}) {
    *part = block.Capture(*part);
  }
  if (item.listed) {
    for (const Value*& tensor : *item.listed) {
      tensor = block.Capture(tensor);
    }
  }
  return item;
}

Item Unwrap(Block& block, Item item) {
  Require(item.values != nullptr, "an input is missing");
  const Value* presence = std::exchange(item.presence, nullptr);
  if (presence != nullptr && KnownCondition(presence) != true) {
    Require(KnownCondition(presence) != false, "the optional has no value");
    item = Pack(block, item);
    item.values = Provided(block, item.values, presence);
    item.shapes = item.shapes != nullptr ? Provided(block, item.shapes, presence) : nullptr;
  }
  return item;
}

const Value* AsTensor(Block& block, const Item& item) {
  Require(!item.IsSequence(), "it is given a sequence in place of a tensor");
  return Unwrap(block, item).values;
}

const Value* OptionalTensor(Block& block, const Items& inputs, size_t slot) {
  return slot < inputs.size() && inputs[slot].values ? AsTensor(block, inputs[slot]) : nullptr;
}

Item AsSequence(Block& block, const Item& item) {
  Require(item.IsSequence(), "it is not given a sequence");
  return Unwrap(block, item);
}

Item ListOf(Block& block, DataType type, Values tensors) {
  Item list{Empty(block, type, {0})};
  for (const Value* tensor : tensors) {
    Require(TypeOf(tensor) == type, "a sequence of {} cannot hold {}", type, TypeOf(tensor));
    Include(list.element_shape, ShapeOf(tensor));
  }
  list.listed = std::move(tensors);
  return list;
}

Item Pack(Block& block, Item item) {
  if (item.listed) {
    Values values = {item.values};
    Values rows = {Empty(block, DataType::Int64, {0, Shape::kMaxRank})};
    for (const Value* tensor : *item.listed) {
      values.push_back(block.AsVector(tensor));
      rows.push_back(RowOf(block, tensor));
    }
    item.values = block.Add(ops::Concat{}, std::move(values));
    item.shapes = block.Add(ops::Concat{}, std::move(rows));
    item.listed.reset();
  }
  return item;
}

const Value* LengthOf(Block& block, const Item& sequence) {
  return block.Reshape(sequence.listed ? block.Integers({std::ssize(*sequence.listed)})
                                       : block.Dimension(sequence.shapes, 0),
                       {});
}

const Value* ElementAt(Block& block, const Item& sequence, const Value* position) {
  if (const std::optional<int64_t> index = KnownIndex(sequence, position, false)) {
    return (*sequence.listed)[*index];
  }
  const Item packed = Pack(block, sequence);
  const Value* index = FromStart(block, packed, position);
  const Value* offsets = OffsetsOf(block, packed);
  const Value* elements =
      Between(block, packed.values, block.Add(ops::Gather{}, {offsets, index}),
              block.Add(ops::Gather{}, {offsets, block.Binary(Add, index, 1.0)}));
  const Shape known = packed.element_shape.value_or(Shape::Unranked());
  if (known.IsKnown()) {
    return block.Reshape(elements, {known.begin(), known.end()});
  }
  const Value* row = block.AsVector(block.Add(ops::Gather{}, {packed.shapes, index}));
  const Value* is_axis = block.Compare(ops::Relation::GreaterOrEqual, row, 0.0);
  const Value* rank = known.HasRank() ? block.Integers({known.Rank()})
                                      : block.Reduce(ops::ReduceFunction::Sum,
                                                     block.Cast(is_axis, DataType::Int64), {0});
  return block.Add(ops::Reshape{}, {elements, Between(block, row, block.Integers({0}), rank)});
}

Item Insert(Block& block, Item sequence, const Value* tensor, const Value* position) {
  Require(TypeOf(tensor) == TypeOf(sequence.values), "a sequence of {} cannot hold {}",
          TypeOf(sequence.values), TypeOf(tensor));
  Include(sequence.element_shape, ShapeOf(tensor));
  const Value* place = position != nullptr ? position : LengthOf(block, sequence);
  if (const std::optional<int64_t> index = KnownIndex(sequence, place, true)) {
    sequence.listed->insert(sequence.listed->begin() + *index, tensor);
    return sequence;
  }
  Item packed = Pack(block, sequence);
  if (position != nullptr) {
    const Value* index = FromStart(block, packed, position);
    return Splice(block, packed, index, index, tensor);
  }
  packed.values = block.Add(ops::Concat{}, {packed.values, block.AsVector(tensor)});
  packed.shapes = block.Add(ops::Concat{}, {packed.shapes, RowOf(block, tensor)});
  return packed;
}

Item Erase(Block& block, Item sequence, const Value* position) {
  if (const std::optional<int64_t> index = KnownIndex(sequence, position, false)) {
    sequence.listed->erase(sequence.listed->begin() + *index);
    return sequence;
  }
  const Item packed = Pack(block, sequence);
  const Value* index = FromStart(block, packed, position);
  return Splice(block, packed, index, block.Binary(Add, index, 1.0), nullptr);
}

Form FormOf(const Item& item) {
  return {item.IsSequence(), item.presence != nullptr, item.element_shape};
}

Form CommonForm(const Form& a, const Form& b) {
  Require(a.is_sequence == b.is_sequence, "a value is a sequence in one place and not in another");
  Form common = a;
  common.is_optional = a.is_optional || b.is_optional;
  Include(common.element_shape, b.element_shape);
  return common;
}

Values Flatten(Block& block, std::span<const Item> items, std::span<const Form> forms) {
  Values values;
  for (size_t index = 0; index < forms.size(); ++index) {
    const Item packed = Pack(block, items[index]);
    Require(packed.values != nullptr, "a value is missing");
    values.push_back(packed.values);
    if (forms[index].is_sequence) {
      values.push_back(packed.shapes);
    }
    if (forms[index].is_optional) {
      values.push_back(packed.presence != nullptr ? packed.presence : block.Boolean(true));
    }
  }
  return values;
}

Items Unflatten(std::span<const Value* const> values, std::span<const Form> forms) {
  Items items;
  for (auto next = values.begin(); next != values.end();) {
    const Form form = items.size() < forms.size() ? forms[items.size()] : Form();
    Item& item = items.emplace_back(Item{*next++});
    item.shapes = form.is_sequence ? *next++ : nullptr;
    item.presence = form.is_optional ? *next++ : nullptr;
    item.element_shape = form.element_shape;
  }
  return items;
}

}  // namespace tenon::onnx
