// What can be proved about dimensions that only a run will know.
#pragma once

#include <compare>
#include <optional>
#include <unordered_map>
#include <vector>

#include "tenon/backend/layer.h"

namespace tenon {

/// A number, or a dimension of the first tensor that is known to have it.
struct Size {
  /// Null for a number.
  const Value* tensor = nullptr;
  /// The number, or the axis.
  int64_t number = 0;

  bool operator==(const Size& other) const = default;
};

using Sizes = std::vector<Size>;

/// Is shown the layers in their order of execution.
class SizeTracker {
 public:
  /// Empty for an unknown rank.
  Sizes DimensionsOf(const Value* value) const;
  /// The elements of an integer scalar or vector that is made of constants and dimensions.
  std::optional<Sizes> ElementsOf(const Value* value) const;

  /// Returns whether the layer only rearranges such elements.
  bool TrackElements(const Layer& layer);
  void SetElements(const Value* value, Sizes elements) { elements_[value] = std::move(elements); }
  void TrackDimensions(const Layer& layer);

 private:
  std::optional<Sizes> Rearranged(const Layer& layer) const;
  /// A size without a tensor stands for one that is new here.
  Sizes Inherited(const Layer& layer) const;
  Sizes Joined(const Layer& layer) const;
  Sizes Broadcast(const Layer& layer) const;
  Sizes Reshaped(const Layer& layer) const;

  std::unordered_map<const Value*, Sizes> dimensions_;
  std::unordered_map<const Value*, Sizes> elements_;
};

}  // namespace tenon
