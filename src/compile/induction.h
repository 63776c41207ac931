#pragma once

#include <cstdint>
#include <optional>
#include <vector>

#include "graph/graph.h"

namespace tenon {

/// Finds the invariants and the induction variables of a loop's body, which must be tidy.
class Induction {
 public:
  Induction(const Graph& body, int carried);

  /// Whether it is the same in every iteration.
  bool IsInvariant(const Value* value) const { return StepOf(value) == 0; }
  /// What it grows by from each iteration to the next, if that is a known number. Only a single
  /// integer has a step other than zero.
  std::optional<int64_t> StepOf(const Value* value) const {
    return value == nullptr || value->GetConstant() != nullptr ? 0 : steps_[value->Id()];
  }

 private:
  std::optional<int64_t> StepOfOutputs(const Layer& layer) const;

  /// By value id.
  std::vector<std::optional<int64_t>> steps_;
};

}  // namespace tenon
