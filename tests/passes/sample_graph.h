#pragma once

#include <initializer_list>
#include <string>
#include <vector>

#include "graph/graph.h"
#include "tenon/ops.h"

namespace tenon::testing {

/// A graph with sample inputs, so that its results can be compared before and after `Optimize`.
class SampleGraph {
 public:
  using Values = std::initializer_list<const Value*>;

  /// The graph knows only `declared` of the sample's shape.
  const Value* Input(const TensorInfo& sample, const Shape& declared);
  const Value* Input(const Shape& shape) { return Input({.shape = shape}, shape); }
  /// A constant of random values.
  const Value* Random(const TensorInfo& info);
  const Value* Random(const Shape& shape) { return Random(TensorInfo{.shape = shape}); }
  const Value* Constant(const Tensor& values) { return graph_.AddConstant(values); }
  const Value* Number(float number);
  const Value* List(const std::vector<int64_t>& values) { return graph_.AddIntegers(values); }

  /// Each layer is a source of its own, whose kind is the operator's description.
  const Layer& AddLayer(const Operator& op, Values inputs,
                        const std::optional<Encoding>& output = std::nullopt);
  const Value* Add(const Operator& op, Values inputs,
                   const std::optional<Encoding>& output = std::nullopt) {
    return AddLayer(op, inputs, output).Output();
  }
  const Value* Binary(ops::BinaryFunction function, const Value* a, const Value* b) {
    return Add(ops::Binary{function}, {a, b});
  }

  /// Optimizes a copy with these outputs, and expects the same results of it. Returns its layers'
  /// descriptions, separated by spaces.
  std::string Optimized(const std::vector<const Value*>& outputs);
  /// The copy that `Optimized` last made.
  const Graph& Result() const { return *result_; }

 private:
  std::vector<Tensor> Run(const Graph& graph) const;

  Graph graph_;
  std::optional<Graph> result_;
  std::vector<Tensor> samples_;
  uint32_t seed_ = 0;
};

}  // namespace tenon::testing
