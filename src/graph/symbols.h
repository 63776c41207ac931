// What is proved, as each layer is added, about the sizes that only a run will know.
//
// A fact about a value holds in every run in which the layers that compute the value succeed. It
// rests on no other layer, so removing one never makes a fact false, and on no name: two inputs
// whose axes have the same name may differ in a run.
#pragma once

#include <optional>
#include <span>
#include <unordered_map>
#include <vector>

#include "graph/dimension.h"
#include "tenon/backend/layer.h"

namespace tenon {

/// Whether a tensor is of the kind whose elements are followed: a few plain int32s, int64s or
/// bools.
bool IsSizeList(const TensorInfo& info);
/// For a `IsSizeList` tensor, and elements that are numbers which fit it.
void StoreNumbers(std::span<const Dimension> elements, const MutableTensorView& tensor);

/// A graph's facts, by value id. A value has an entry only if it says more than the value's info,
/// so a graph of fixed shapes has none.
class SymbolTable {
 public:
  /// Either may be empty, and their items unknown.
  struct Facts {
    Dimensions dimensions;
    Dimensions elements;
  };

  bool IsEmpty() const { return facts_.empty(); }
  /// None is unknown: an open axis that nothing explains is its own symbol.
  Dimensions DimensionsOf(const Value* value) const;
  /// Empty unless the value is a list of sizes. Any may be unknown.
  Dimensions ElementsOf(const Value* value) const;
  /// The elements, if there are any and none is unknown.
  std::optional<Dimensions> AllElementsOf(const Value* value) const;

  /// The facts for each output of a valid layer, or no entries if there are none. Dimensions that
  /// prove to be numbers are written into `outputs`.
  std::vector<Facts> Derive(const Operator& op, std::span<const Value* const> inputs,
                            std::span<TensorInfo> outputs) const;
  /// Returns the value's contents, if the facts make it a constant.
  std::optional<Constant> Record(const Value& value, Facts facts);

 private:
  bool MayKnowElements(const Operator& op, std::span<const Value* const> inputs) const;

  std::unordered_map<int, Facts> facts_;
};

/// One output of a layer that the operator's shape rule has accepted.
struct SymbolicLayer {
  const SymbolTable& symbols;
  const Operator& op;
  std::span<const Value* const> inputs;
  std::span<const TensorInfo> outputs;
  int output = 0;

  bool Has(int slot) const { return slot < std::ssize(inputs) && inputs[slot] != nullptr; }
  const TensorInfo& Result() const { return outputs[output]; }
  Dimensions DimensionsOf(int slot) const { return symbols.DimensionsOf(inputs[slot]); }
  /// `count` elements, all unknown if the input is left out or has another number of them.
  Dimensions ElementsOf(int slot, size_t count) const;
};

// The rules, which are with the operators. Each is empty for an operator that it does not know.

/// The output's dimensions.
Dimensions DeriveDimensions(const SymbolicLayer& layer);
/// The elements of an output that is a list of sizes.
Dimensions DeriveElements(const SymbolicLayer& layer);

}  // namespace tenon
