// Recognising what computes a value: single layers, and formulas in one variable.
#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <vector>

#include "base/fork.h"
#include "tenon/backend/layer.h"
#include "tenon/ops/elementwise.h"
#include "tenon/ops/reduction.h"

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
const Layer* Step(const Value* value, ops::BinaryFunction function);

/// Whether a `Pad` fills with a constant, which is known to be the real number zero.
bool PadsWithZero(const Layer& pad);

/// Whether the layer is a convolution or a matrix product that a run computes in float32.
bool IsFloatProduct(const Layer& layer);

/// Whether it is such a product, with constant float32 weights that no other layer reads, and with
/// no bias or a constant one.
bool HasOwnFloatWeights(const Layer& layer);

/// The axis of a `Slice` that has only one, if its operands are constants.
std::optional<int> SlicedAxis(const Layer& layer);

/// The axis of a product's weights that runs over the result's channels, or -1.
int WeightChannelAxis(const Layer& product);

/// The one element of a float32 constant that has no more than `rank` axes.
std::optional<float> Scalar(const Value* value, int rank);

/// Whether `operand` is a constant with a number for each element of the last axis of `value`, and
/// has its encoding and no more axes.
bool IsChannelConstant(const Value* operand, const Value* value);

/// If the only use of `value` applies `function` to it and a channel constant, adds that layer to
/// `layers`, moves `value` on to its result and returns the constant. Otherwise null.
const Value* TakeChannelConstant(const Value*& value, ops::BinaryFunction function,
                                 std::vector<const Layer*>& layers);

/// Whether every input that decides the layer's shapes is a constant.
bool HasConstantShapeOperands(const Layer& layer);

/// What an expression matched. Other layers may use what these compute on the way.
struct Match {
  const Value* variable = nullptr;
  float parameter = 0;
  /// Of the reductions. It is negative only if the rank is unknown.
  std::optional<int> axis;
  /// The highest rank among the numbers.
  int number_rank = 0;
  /// The outermost layer comes first.
  std::vector<const Layer*> layers;
};

/// Copies share their parts, as an expression may repeat another many times.
class Expression {
 public:
  using Test = std::function<bool(const Value* value, Match& match)>;

  explicit Expression(Test test) : test_(std::make_shared<const Test>(std::move(test))) {}
  /// A float constant with one element: `number`, as its type rounds it.
  Expression(double number);  // NOLINT(google-explicit-constructor): formulas have numbers

  /// Extends the match and returns true, or returns false and leaves it to be rolled back.
  bool operator()(const Value* value, Match& match) const { return (*test_)(value, match); }

 private:
  std::shared_ptr<const Test> test_;
};

/// Any value, but the same one throughout an expression.
Expression Variable();
/// Any float32 constant with one element. An expression has one at most.
Expression Parameter();
Expression Unary(const ops::Unary& unary, const Expression& input);
Expression Clamp(float lowest, float highest, const Expression& input);
/// Along one axis, which it keeps, and which is the same throughout an expression.
Expression Reduce(ops::ReduceFunction function, const Expression& input);
/// The inputs of a sum or a product match in either order.
Expression Binary(ops::BinaryFunction function, const Expression& a, const Expression& b);
Expression operator+(const Expression& a, const Expression& b);
Expression operator-(const Expression& a, const Expression& b);
Expression operator*(const Expression& a, const Expression& b);
Expression operator/(const Expression& a, const Expression& b);
Expression Either(const Expression& first, const Expression& second);

/// The expressions that `kSpell` returns, made on first use.
template <auto kSpell>
const auto& Spelled() {
  const ForkDelay no_fork;
  static const auto kExpressions = kSpell();
  return kExpressions;
}

/// Matches only if one function of the variable could give `value`: the layers keep its encoding,
/// and the numbers add no axes to it.
std::optional<Match> Find(const Expression& expression, const Value* value);

}  // namespace tenon::match
