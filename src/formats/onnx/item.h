// Tenon's graphs hold only tensors, so ONNX's sequences and optionals are made of them. A sequence
// whose length is known is just a list, and costs nothing in a run. Any other is packed in two
// tensors, as `PortRole` describes.
#pragma once

#include <optional>
#include <vector>

#include "lowering/block.h"

namespace tenon::onnx {

/// What an ONNX name stands for: a tensor or a sequence, either of which may be optional.
struct Item {
  /// The tensor, or a packed sequence's elements. A listed one has an empty vector of its type.
  /// Null for an input that was left out.
  const Value* values = nullptr;
  /// A packed sequence's shapes, in `Shape::kMaxRank` columns.
  const Value* shapes = nullptr;
  const Value* presence = nullptr;
  std::optional<Values> listed{};
  /// What all of a sequence's tensors fit; empty if it never has one.
  std::optional<Shape> element_shape{};

  bool IsSequence() const { return shapes != nullptr || listed; }
};

using Items = std::vector<Item>;

/// The item as `block` sees it.
Item Capture(Block& block, Item item);

/// An optional's value, with a check in the run that it has one; any other item as it is.
Item Unwrap(Block& block, Item item);
/// Each unwraps the item, and throws unless it is of that kind.
const Value* AsTensor(Block& block, const Item& item);
Item AsSequence(Block& block, const Item& item);
/// `AsTensor`, or null for an input that was left out.
const Value* OptionalTensor(Block& block, const Items& inputs, size_t slot);

Item ListOf(Block& block, DataType type, Values tensors);
Item Pack(Block& block, Item item);
/// An int64 scalar.
const Value* LengthOf(Block& block, const Item& sequence);
// Positions are integers of one element, and may count from the end.
const Value* ElementAt(Block& block, const Item& sequence, const Value* position);
/// A null position is the end.
Item Insert(Block& block, Item sequence, const Value* tensor, const Value* position);
Item Erase(Block& block, Item sequence, const Value* position);

/// How an item passes in or out of a body: as its values, then any shapes, then any presence.
struct Form {
  bool is_sequence = false;
  bool is_optional = false;
  std::optional<Shape> element_shape{};

  bool operator==(const Form&) const = default;
};

Form FormOf(const Item& item);
/// A form that both can take.
Form CommonForm(const Form& a, const Form& b);
Values Flatten(Block& block, std::span<const Item> items, std::span<const Form> forms);
/// Values beyond the forms are tensors.
Items Unflatten(std::span<const Value* const> values, std::span<const Form> forms);

}  // namespace tenon::onnx
