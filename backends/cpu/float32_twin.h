// 16-bit floats are stored as they are, and computed on as float32.
#pragma once

#include <memory>

#include "cpu/routine.h"
#include "graph/graph.h"

namespace tenon::cpu {

/// A layer over again, in a graph of its own, with float32 in place of each 16-bit float. Routines
/// see only the twin, so none of them need know of the narrower types.
class Float32Twin {
 public:
  /// Null unless the layer has 16-bit floats, and `implementation` takes its twin but not itself.
  static std::unique_ptr<Float32Twin> For(const Layer& layer, const Implementation& implementation);

  /// The twin's routine, between conversions. `request` is for the layer itself, and `handles` are
  /// its step's inputs.
  std::unique_ptr<Routine> Plan(const Request& request, const Implementation& implementation,
                                std::span<const Value* const> handles) const;

 private:
  Graph graph_;
  const Layer* layer_ = nullptr;
};

}  // namespace tenon::cpu
