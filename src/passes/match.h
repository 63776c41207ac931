// Recognising what computes a value: single layers, and expressions in one variable.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "tenon/backend/layer.h"
#include "tenon/ops/elementwise.h"

namespace tenon::match {

/// The layer that computes `value`, if its operator is a `Descriptor`.
template <class Descriptor>
const Layer* Producer(const Value* value) {
  const Layer* layer = value->Producer();
  return layer != nullptr && layer->Op().Is<Descriptor>() ? layer : nullptr;
}

/// Whether the first output is stored as input 0 is.
bool KeepsEncoding(const Layer& layer);

/// The layer that computes `value` with `function` and in its input's encoding, or null.
template <class Descriptor, class Function>
const Layer* Step(const Value* value, Function function) {
  const Layer* layer = Producer<Descriptor>(value);
  const bool matches = layer != nullptr && layer->Op().As<Descriptor>().function == function &&
                       KeepsEncoding(*layer);
  return matches ? layer : nullptr;
}

/// The axis of a reduction that keeps its one, constant axis.
std::optional<int> OnlyAxis(const Layer& reduce);

/// The one element of a float32 constant that has no more than `rank` axes.
std::optional<float> Scalar(const Value* value, int rank);

/// The other operand of the `Binary` layer that is the only use of `value`, if it is a constant
/// with a number for each element of the last axis, and the layer has this function. Otherwise
/// null.
const Value* NextChannelConstant(const Value* value, ops::BinaryFunction function);

/// Whether every input that decides the layer's shapes is a constant.
bool HasConstantShapeOperands(const Layer& layer);

/// What an expression matched.
struct Match {
  const Value* variable = nullptr;
  /// The outermost layer comes first.
  std::vector<const Layer*> layers;
  /// The highest rank among the numbers.
  int number_rank = 0;
};

/// Copies share their parts, as an expression may repeat another many times.
class Expression {
 public:
  using Test = std::function<bool(const Value* value, Match& match)>;

  explicit Expression(Test test) : test_(std::make_shared<const Test>(std::move(test))) {}

  /// Extends the match and returns true, or returns false and leaves it to be rolled back.
  bool operator()(const Value* value, Match& match) const { return (*test_)(value, match); }

 private:
  std::shared_ptr<const Test> test_;
};

/// Any value, but the same one throughout an expression.
Expression Variable();
/// A float constant with one element: `number`, as its type rounds it.
Expression Number(double number);
Expression Unary(const ops::Unary& unary, Expression input);
Expression Clamp(float lowest, float highest, Expression input);
/// The inputs of a sum or a product match in either order.
Expression Binary(ops::BinaryFunction function, Expression a, Expression b);
Expression Either(Expression first, Expression second);

/// Matches only if one function of the variable could replace the layers: they keep its encoding
/// and its shape, and nothing else uses what they compute on the way.
std::optional<Match> Find(const Expression& expression, const Value* value);

}  // namespace tenon::match
