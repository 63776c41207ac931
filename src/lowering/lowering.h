// The builder with which every reader writes a format's operator as a few of Tenon's.
#pragma once

#include <optional>
#include <span>

#include "lowering/term.h"

namespace tenon {

/// Adds layers and constants to a graph, and hands them out as terms to compute with. Layers over
/// constants fold, so a translation is written once, for values and shapes that may or may not be
/// known.
class Lowering {
 public:
  explicit Lowering(Graph& graph) : graph_(graph) {}

  Term Add(const Operator& op, Values inputs, const std::optional<Encoding>& output = std::nullopt);
  /// `Add`, returning every output.
  Terms AddLayer(const Operator& op, Values inputs,
                 const std::optional<Encoding>& output = std::nullopt);

  Term AddConstant(Constant constant);
  Term Integers(const std::vector<int64_t>& values);
  Term Floats(const std::vector<float>& values);
  Term Scalar(double value, DataType type);

  /// Values that are in the graph already.
  Terms Of(std::span<const Value* const> values);

 private:
  Graph& graph_;
};

}  // namespace tenon
