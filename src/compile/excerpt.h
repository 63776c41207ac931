#pragma once

#include <span>
#include <vector>

#include "graph/graph.h"
#include "lowering/lowering.h"

namespace tenon {

/// A new graph that takes what a loop's body takes, and has copies of some of the body's layers.
class Excerpt {
 public:
  explicit Excerpt(Graph& body);

  /// Copies the layers that the values come from. The body must be tidy.
  void CopyWhatLeadsTo(std::span<const Value* const> values);
  /// A constant, an input, or a value that has been copied. Null stays null.
  Term CopyOf(const Value* value);
  /// The layers that are added next are reported as this one of the body's.
  void StandFor(const Layer& layer);

  Graph& GetGraph() { return graph_; }
  Lowering& GetLowering() { return lowering_; }

 private:
  Graph& body_;
  Graph graph_;
  Lowering lowering_{graph_};
  /// By the id of the body's value.
  std::vector<const Value*> copies_;
};

}  // namespace tenon
