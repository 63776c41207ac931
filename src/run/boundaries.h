// Whether a stage can read and write the application's memory in place.
#pragma once

#include <span>
#include <vector>

#include "run/engine_state.h"
#include "run/variable.h"

namespace tenon {

inline constexpr char kGapsObstacle[] = "a layer that uses it cannot take gaps between rows";

/// How an execution passes one of its stage's boundary tensors.
struct Boundary : BoundaryTensor {
  /// Why the values are copied. Null if the tensor lies in the variable's memory.
  const char* obstacle = nullptr;
  /// The variable's, as the execution last saw them. A device's memory has no address, and its
  /// handle may be reused for other memory, so it is imported for each run.
  const void* address = nullptr;
  MemorySource source = MemorySource::Malloc;
  Strides strides{};
  /// Since then. Its workloads will be configured again, wherever it now lies.
  bool is_resized = false;
};

/// Appends what the kinds of bound memory add to `DecideBoundaries`, which is usually nothing.
void AppendBoundaryKey(const Stage& stage, std::span<const Variable> variables,
                       BudgetedVector<int64_t>& key);

/// One for each of the stage's. The variables must have these shapes.
std::vector<Boundary> DecideBoundaries(const Stage& stage, const Shapes& shapes,
                                       std::span<const Variable> variables);

/// Throws unless the boundary is no copy, or one that the variable allows and the host can make.
void RequireCopyAllowed(const Boundary& boundary, const Variable& variable);

}  // namespace tenon
