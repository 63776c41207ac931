#include "formats/onnx/item.h"

#include <algorithm>

#include "base/check.h"
#include "formats/onnx/node.h"
#include "graph/evaluation.h"
#include "tenon/ops.h"

namespace tenon::onnx {
namespace {

constexpr int64_t kColumns = Shape::kMaxRank;

/// No tensors along a first axis, with the sizes of `element` as far as those are known.
Term EmptyStack(Block& block, DataType type, const Shape& element) {
  TensorInfo info{type, {0}};
  for (const int64_t size : element) {
    info.shape.Append(std::max<int64_t>(size, 0));
  }
  return block.AddConstant(Constant(Tensor(info)));
}

void Include(std::optional<Shape>& common, const std::optional<Shape>& shape) {
  if (shape) {
    common = CommonShape(common.value_or(*shape), *shape);
  }
}

/// Only known shapes are proved to be equal.
void Include(Elements& elements, const Shape& shape) {
  Include(elements.shape, shape);
  elements.are_alike = elements.are_alike && elements.shape->IsKnown();
}

/// A list of sizes as a row in a table of shapes.
Term RowOf(const Term& sizes) {
  const int64_t rank = ShapeOf(sizes)[0];
  const std::vector<int64_t> filler(kColumns - std::max<int64_t>(rank, 0), -1);
  const Term row = Term::List(sizes.Builder(), {sizes, filler});
  return (rank == Shape::kUnknown ? row.Slice(0, 0, kColumns) : row).Reshape({1, kColumns});
}

Term OffsetsOf(const Term& shapes) {
  const Term counts = shapes.Apply(Abs).Reduce(ops::ReduceFunction::Product, {1});
  const Term ends = counts.Apply(ops::CumulativeSum{}, {counts.Number(0)});
  return (ends - counts).Append(1, ends);
}

/// A sequence whose elements `CanStack`, or that never has any, as a stack of tensors like `shape`.
Item Stack(Block& block, Item item, const Shape& shape) {
  if (!item.listed.empty()) {
    Values parts;
    for (const Value* tensor : item.listed) {
      parts.push_back(item.home->Capture(tensor).Unsqueeze({0}));
    }
    item.values = block.Capture(item.home->Add(ops::Concat{}, std::move(parts)));
  } else if (!item.IsStacked()) {
    item.values = EmptyStack(block, TypeOf(item.values), shape);
  }
  return {.values = item.values, .presence = item.presence, .elements = item.elements};
}

/// A sequence as tensors of a run: stacked if it can be, and else packed.
Item JoinParts(Block& block, const Item& item) {
  return item.elements->CanStack() ? Stack(block, item, *item.elements->shape) : Pack(block, item);
}

/// What has a row for each tensor, in a sequence that is not listed.
Term RowsOf(Block& block, const Item& joined) {
  return block.Capture(joined.IsStacked() ? joined.values : joined.shapes);
}

/// An int64 scalar.
Term AsIndex(const Term& position) {
  Require(IsInteger(position.Type()), "the position is {}, and must be an integer",
          position.Type());
  return position.Cast(DataType::Int64).AsScalar();
}

/// `index`, in a run in which it is at least `-length`, and less than `limit`.
Term InRange(const Term& index, const Term& length, const Term& limit) {
  return index.Checked(index.Is(GreaterOrEqual, 0 - length) & index.Is(Less, limit),
                       "the position is out of range for the sequence");
}

/// Empty unless the sequence is listed and the position is known.
std::optional<int64_t> KnownIndex(const Item& sequence, const Term& position, bool may_be_end) {
  if (!sequence.IsListed() || (position && position->GetConstant() == nullptr)) {
    return std::nullopt;
  }
  const int64_t length = std::ssize(sequence.listed);
  const int64_t last = may_be_end ? length : length - 1;
  const int64_t index = position ? ConstantInteger(position, "position") : last;
  Require(index >= -length && index <= last, "a sequence of {} has no position {}", length, index);
  return index < 0 ? index + length : index;
}

/// Puts `middle`, if any, in place of the rows from `begin` up to `end`, or with none to the last.
Term Splice(const Term& rows, const Term& begin, const Term& end, const Term& middle) {
  Values parts = {middle, end ? rows.Slice(0, end, kToEnd) : nullptr};
  std::erase(parts, nullptr);
  const Term before = rows.Slice(0, 0, begin);
  return parts.empty() ? before : before.Apply(ops::Concat{}, parts);
}

/// The same for the tensors of a sequence that is not listed.
Item Splice(Block& block, Item joined, const Term& begin, const Term& end, const Term& tensor) {
  const Term values = block.Capture(joined.values);
  if (joined.IsStacked()) {
    joined.values = Splice(values, begin, end, tensor ? tensor.Unsqueeze({0}) : nullptr);
    return joined;
  }
  const Term offsets = block.Capture(joined.offsets);
  const Term shapes =
      Splice(block.Capture(joined.shapes), begin, end, tensor ? RowOf(tensor.Sizes()) : nullptr);
  joined.shapes = shapes;
  if (!end) {
    joined.values = values.Slice(0, 0, offsets.Gather(0, begin).Entry(0));
    joined.offsets = offsets.Slice(0, 0, begin);
    return joined;
  }
  const auto start_of = [&](const Term& row) {
    const Term last_end = offsets.Slice(0, 0, row).Reduce(ops::ReduceFunction::Maximum, {0, 1});
    return last_end.AtLeast(0);
  };
  joined.values =
      Splice(values, start_of(begin), start_of(end), tensor ? tensor.AsVector() : nullptr);
  joined.offsets = OffsetsOf(shapes);
  return joined;
}

}  // namespace

Item Capture(Block& block, Item item) {
  for (const Value** part : {&item.values, &item.shapes, &item.offsets, &item.presence}) {
    *part = block.Capture(*part);
  }
  return item;
}

Item Unwrap(Block& block, Item item) {
  Require(item.values != nullptr, "an input is missing");
  const Term presence = block.Capture(std::exchange(item.presence, nullptr));
  if (!presence || KnownCondition(presence) == true) {
    return item;
  }
  // The check is on a bound, as the value may have no elements.
  const Term start = block.Integers({0}).Checked(presence, "the optional has no value");
  if (!item.IsSequence()) {
    return {block.Capture(item.values).Unsqueeze({0}).Slice(0, start, 1).Squeeze({0})};
  }
  item = JoinParts(block, item);
  (item.IsStacked() ? item.values : item.shapes) = RowsOf(block, item).Slice(0, start, kToEnd);
  return item;
}

Term AsTensor(Block& block, const Item& item) {
  Require(!item.IsSequence(), "it is given a sequence in place of a tensor");
  return block.Capture(Unwrap(block, item).values);
}

Item ListOf(Block& block, DataType type, Values tensors) {
  Elements elements;
  for (const Value* tensor : tensors) {
    Require(TypeOf(tensor) == type, "a sequence of {} cannot hold {}", type, TypeOf(tensor));
    Include(elements, ShapeOf(tensor));
  }
  return {.values = EmptyStack(block, type, {}),
          .elements = elements,
          .listed = std::move(tensors),
          .home = &block};
}

Item StackOf(const Term& stack) {
  const Shape& shape = ShapeOf(stack);
  return {.values = stack, .elements = Elements{Shape(std::span(shape.begin() + 1, shape.end()))}};
}

Item SequenceFromPorts(const Term& values, const Term& shapes, const Shape& shape) {
  Lowering& lowering = shapes.Builder();
  const Term amounts = lowering.Integers({0, 0, 0, shape.HasRank() ? kColumns - shape.Rank() : 0});
  const Term padded = shapes.Apply(ops::Pad{}, {amounts, shapes.Number(-1)});
  return {values, padded, OffsetsOf(padded), nullptr, Elements{shape, false}};
}

Item Pack(Block& block, const Item& item) {
  const auto packed = [&](const Term& values, const Term& shapes) {
    return Capture(block, {values, shapes, OffsetsOf(shapes), item.presence, item.elements});
  };
  if (item.IsStacked()) {
    const Term stack = block.Capture(item.values);
    return packed(stack.AsVector(), RowOf(stack.Sizes(1)).Expand({stack.Size(0), kColumns}));
  }
  if (!item.IsListed()) {
    return item;
  }
  Block& home = *item.home;
  Values values = {EmptyStack(home, TypeOf(item.values), {})};
  Values rows = {EmptyStack(home, DataType::Int64, {kColumns})};
  for (const Value* tensor : item.listed) {
    values.push_back(home.Capture(tensor).AsVector());
    rows.push_back(RowOf(home.Capture(tensor).Sizes()));
  }
  return packed(home.Add(ops::Concat{}, std::move(values)),
                home.Add(ops::Concat{}, std::move(rows)));
}

Term LengthOf(Block& block, const Item& sequence) {
  const Term length = sequence.IsListed() ? block.Integers({std::ssize(sequence.listed)})
                                          : RowsOf(block, sequence).Size(0);
  return length.Reshape({});
}

Term ElementAt(Block& block, const Item& sequence, const Term& position) {
  if (const std::optional<int64_t> index = KnownIndex(sequence, position, false)) {
    return block.Capture(sequence.listed[*index]);
  }
  const Item joined = JoinParts(block, sequence);
  const Term rows = RowsOf(block, joined);
  const Shape shape = joined.elements->shape.value_or(Shape::Unranked());
  Term index = AsIndex(position);
  if (joined.IsStacked()) {
    // A `Gather` of no elements does not look at its index.
    if (!shape.IsKnown() || shape.ElementCount() == 0) {
      const Term length = LengthOf(block, joined);
      index = InRange(index, length, length);
    }
    return rows.Gather(0, index);
  }
  const Term row = rows.Gather(0, index);
  const Term span = block.Capture(joined.offsets).Gather(0, index);
  const Term elements = block.Capture(joined.values).Slice(0, span.Entry(0), span.Entry(1));
  if (shape.HasRank()) {
    return elements.Reshape({row.Slice(0, 0, shape.Rank())});
  }
  const Term is_axis = row.Is(GreaterOrEqual, 0);
  return elements.Reshape({row.Slice(0, 0, is_axis.Cast(DataType::Int64).Apply(ops::Reduce{}))});
}

Item Insert(Block& block, Item sequence, const Term& tensor, const Term& position) {
  Require(tensor.Type() == TypeOf(sequence.values), "a sequence of {} cannot hold {}",
          TypeOf(sequence.values), tensor.Type());
  Include(*sequence.elements, ShapeOf(tensor));
  if (const std::optional<int64_t> index = KnownIndex(sequence, position, true)) {
    sequence.listed.insert(sequence.listed.begin() + *index, tensor);
    sequence.home = &block;
    return sequence;
  }
  Item joined = JoinParts(block, sequence);
  if (position) {
    const Term length = LengthOf(block, joined);
    const Term index = InRange(AsIndex(position), length, length + 1);
    return Splice(block, joined, index, index, tensor);
  }
  const Term values = block.Capture(joined.values);
  if (joined.IsStacked()) {
    joined.values = values.Append(0, tensor.Unsqueeze({0}));
    return joined;
  }
  const Term longer = values.Append(0, tensor.AsVector());
  const Term span = Term::List(block, {values.Size(0), longer.Size(0)});
  joined.values = longer;
  joined.shapes = block.Capture(joined.shapes).Append(0, RowOf(tensor.Sizes()));
  joined.offsets = block.Capture(joined.offsets).Append(0, span.Unsqueeze({0}));
  return joined;
}

Item Erase(Block& block, Item sequence, const Term& position) {
  if (const std::optional<int64_t> index = KnownIndex(sequence, position, false)) {
    sequence.listed.erase(sequence.listed.begin() + *index);
    return sequence;
  }
  const Item joined = JoinParts(block, sequence);
  const Term length = LengthOf(block, joined);
  const Term index = InRange(position ? AsIndex(position) : length.Number(-1), length, length);
  if (!position || (position->GetConstant() && ConstantInteger(position, "position") == -1)) {
    return Splice(block, joined, index, nullptr, nullptr);
  }
  const Term begin = index.Wrapped(length);
  return Splice(block, joined, begin, begin + 1, nullptr);
}

std::vector<Form> FormsOf(const Items& items) {
  std::vector<Form> forms;
  for (const Item& item : items) {
    forms.push_back({item.elements, item.presence != nullptr});
  }
  return forms;
}

std::vector<Form> CommonForms(std::vector<Form> forms, std::span<const Item> items) {
  Require(forms.size() == items.size(), "a body gives {} values in place of {}", items.size(),
          forms.size());
  for (size_t index = 0; index < forms.size(); ++index) {
    auto& [elements, is_optional] = forms[index];
    const Item& item = items[index];
    Require(elements.has_value() == item.IsSequence(),
            "a value is a sequence in one place and not in another");
    is_optional = is_optional || item.presence != nullptr;
    if (elements) {
      Include(elements->shape, item.elements->shape);
      elements->are_alike = elements->are_alike && item.elements->are_alike;
    }
  }
  return forms;
}

Values Flatten(Block& block, std::span<const Item> items, std::span<const Form> forms) {
  Values values;
  for (size_t index = 0; index < forms.size(); ++index) {
    Item item = items[index];
    Require(item.values != nullptr, "a value is missing");
    item.elements = forms[index].elements;
    item = item.IsSequence() ? JoinParts(block, item) : item;
    values.push_back(item.values);
    if (item.shapes != nullptr) {
      values.insert(values.end(), {item.shapes, item.offsets});
    }
    if (forms[index].is_optional) {
      values.push_back(item.presence != nullptr ? item.presence : block.Boolean(true));
    }
  }
  return values;
}

Items Unflatten(const Values& values, std::span<const Form> forms) {
  Items items;
  for (auto next = values.begin(); next != values.end();) {
    const Form form = items.size() < forms.size() ? forms[items.size()] : Form();
    Item& item = items.emplace_back(Item{*next++});
    if (form.elements && !form.elements->CanStack()) {
      item.shapes = *next++;
      item.offsets = *next++;
    }
    item.presence = form.is_optional ? *next++ : nullptr;
    item.elements = form.elements;
  }
  return items;
}

}  // namespace tenon::onnx
