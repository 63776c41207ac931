// Tenon's graphs hold only tensors, so ONNX's sequences and optionals are made of them. A sequence
// is kept in the first of these ways that is proved to suit it:
//
//   listed   Its length is known. Each tensor stays a value of its own, and costs nothing in a run.
//   stacked  All its tensors have one shape. They are one tensor, along a new first axis.
//   packed   Their elements are one vector, beside tables of the tensors' shapes and offsets.
//
// Looking a tensor up gathers one row, and appending one is a `Concat` onto what is there, so a
// loop does neither at a cost that grows with the sequence.
#pragma once

#include <optional>
#include <vector>

#include "lowering/block.h"

namespace tenon::onnx {

/// What is proved of the tensors of a sequence.
struct Elements {
  /// What they all fit. Empty if the sequence never has one.
  std::optional<Shape> shape{};
  /// In any one run they have the same shape, though it need not be known.
  bool are_alike = true;

  bool CanStack() const {
    return are_alike && shape && shape->HasRank() && shape->Rank() < Shape::kMaxRank;
  }
  bool operator==(const Elements&) const = default;
};

/// What an ONNX name stands for: a tensor or a sequence, either of which may be optional.
struct Item {
  /// The tensor, the stack, or the packed elements. A listed sequence has an empty vector of its
  /// type. Null for an input that was left out.
  const Value* values = nullptr;
  /// A packed sequence's shapes, in `Shape::kMaxRank` columns, with -1 after each last axis.
  const Value* shapes = nullptr;
  /// Where each of its tensors begins and ends among the values, in two columns.
  const Value* offsets = nullptr;
  const Value* presence = nullptr;
  /// Empty for a tensor.
  std::optional<Elements> elements{};
  /// A listed sequence's tensors, and the block that sees them all. They are joined there, and not
  /// in each iteration of a loop inside it.
  Values listed{};
  Block* home = nullptr;

  bool IsSequence() const { return elements.has_value(); }
  bool IsListed() const { return home != nullptr; }
  bool IsStacked() const { return IsSequence() && !IsListed() && shapes == nullptr; }
};

using Items = std::vector<Item>;

/// The item as `block` sees it.
Item Capture(Block& block, Item item);

/// An optional's value, with a check in the run that it has one; any other item as it is.
Item Unwrap(Block& block, Item item);
/// Unwraps the item, and throws if it is a sequence.
Term AsTensor(Block& block, const Item& item);

Item ListOf(Block& block, DataType type, Values tensors);
/// The sequence of the slices along the first axis, which must be of a known rank.
Item StackOf(const Term& stack);
/// From the ports of a model's input, which `PortRole` describes. `shape` fits every tensor.
Item SequenceFromPorts(const Term& values, const Term& shapes, const Shape& shape);
/// A sequence as a packed one, and anything else as it is.
Item Pack(Block& block, const Item& item);

/// An int64 scalar.
Term LengthOf(Block& block, const Item& sequence);
// Positions are integers of one element, and may count from the end. A null one is the end.
Term ElementAt(Block& block, const Item& sequence, const Term& position);
Item Insert(Block& block, Item sequence, const Term& tensor, const Term& position);
Item Erase(Block& block, Item sequence, const Term& position);

/// How an item passes in or out of a body: as its values, then any shapes and offsets, then
/// any presence.
struct Form {
  std::optional<Elements> elements{};
  bool is_optional = false;

  bool operator==(const Form&) const = default;
};

std::vector<Form> FormsOf(const Items& items);
/// The forms, widened so that the items can take them too.
std::vector<Form> CommonForms(std::vector<Form> forms, std::span<const Item> items);
Values Flatten(Block& block, std::span<const Item> items, std::span<const Form> forms);
/// Values beyond the forms are tensors.
Items Unflatten(const Values& values, std::span<const Form> forms);

}  // namespace tenon::onnx
