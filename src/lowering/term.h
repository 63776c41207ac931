// Formulas over a graph's values, in which the readers write their operators.
#pragma once

#include <concepts>
#include <limits>
#include <string>
#include <vector>

#include "lowering/operands.h"
#include "tenon/ops/elementwise.h"
#include "tenon/ops/logic.h"
#include "tenon/ops/reduction.h"

namespace tenon {

class Lowering;
class Term;
struct Terms;

/// The end of a slice that goes as far as its axis does or, negated, back to its start.
constexpr int64_t kToEnd = std::numeric_limits<int64_t>::max();

/// Part of a list of integers, such as a shape: numbers, or int64 values of the graph's.
class Extent {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a shape lists all kinds
  Extent(int64_t number) : numbers_{number} {}
  Extent(std::vector<int64_t> numbers) : numbers_(std::move(numbers)) {}
  Extent(const Term& vector);
  // NOLINTEND(google-explicit-constructor)

 private:
  friend Term;

  std::vector<int64_t> numbers_;
  const Value* vector_ = nullptr;
};

/// A value and the builder that adds layers over it, which must outlive the term. No operation
/// needs a dimension to be known. A number in a formula takes the type of the term beside it.
/// Like a value, a term is null for an input that is left out.
class Term {
 public:
  Term(Lowering& lowering, const Value* value) : lowering_(&lowering), value_(value) {}
  // NOLINTNEXTLINE(google-explicit-constructor): a template, so that the number 0 is not null
  Term(std::same_as<std::nullptr_t> auto /*null*/) {}
  /// The parts joined into one int64 vector.
  static Term List(Lowering& lowering, const std::vector<Extent>& parts);

  // NOLINTNEXTLINE(google-explicit-constructor): a term is a value
  operator const Value*() const { return value_; }
  const Value* operator->() const { return value_; }
  const Value* Get() const { return value_; }
  Lowering& Builder() const { return *lowering_; }
  DataType Type() const { return TypeOf(value_); }

  /// A layer with this term as its first input.
  Term Apply(const Operator& op, const Values& others = {}) const;
  Term Apply(ops::UnaryFunction function) const;
  Term Apply(ops::BinaryFunction function, const Term& other) const;
  Term Apply(ops::BinaryFunction function, double number) const;
  Term Is(ops::Relation relation, const Term& other) const;
  Term Is(ops::Relation relation, double number) const { return Is(relation, Number(number)); }
  /// For a condition.
  Term Select(const Term& if_true, const Term& if_false) const;
  /// This term where the condition holds, and zero elsewhere.
  Term Masked(const Term& condition) const { return condition.Select(*this, Number(0)); }
  /// A scalar of this term's type.
  Term Number(double number) const;
  Term AtLeast(double lowest) const { return Apply(ops::BinaryFunction::Maximum, lowest); }
  Term AtLeast(const Term& lowest) const { return Apply(ops::BinaryFunction::Maximum, lowest); }
  Term AtMost(double highest) const { return Apply(ops::BinaryFunction::Minimum, highest); }
  Term AtMost(const Term& highest) const { return Apply(ops::BinaryFunction::Minimum, highest); }
  /// These two add nothing if the term is already so.
  Term Cast(DataType type) const;
  Term Reinterpret(const Encoding& encoding) const;
  /// The stored numbers, without their quantization.
  Term Plain() const { return Reinterpret({Type()}); }
  /// Quantized numbers as float32, and anything else as it is.
  Term Dequantized() const;
  /// Floats narrower than float32 as float32, and anything else as it is.
  Term Widened() const;
  /// Keeps the reduced axes.
  Term Reduce(ops::ReduceFunction function, const std::vector<int64_t>& axes) const;
  Term Reduce(ops::ReduceFunction function, const Term& axes) const;

  // Sizes are int64 vectors, and are constants as far as they are known.
  Term Size(int axis) const;
  Term Sizes(int begin = 0, int end = Shape::kMaxRank) const;
  /// The sizes after `axis`, which may count from the end.
  Term SizesAfter(int axis) const { return Sizes(axis == -1 ? Shape::kMaxRank : axis + 1); }
  /// The product of `Sizes`.
  Term Volume(int begin = 0, int end = Shape::kMaxRank) const;
  /// The axes from `first` to the last. A negative `first` lists them as negative numbers.
  Term Axes(int first) const;
  /// 0, 1, ... up to this one int64.
  Term Count() const;
  /// The product of this list of sizes, as a list of one.
  Term Product() const { return Reduce(ops::ReduceFunction::Product, {0}); }

  /// The same with a known rank. Another rank is an error, now or in a run, that names `role`.
  Term OfRank(int rank, std::string_view role) const;
  Term Reshape(const std::vector<Extent>& shape) const;
  /// For a term of one element.
  Term AsScalar() const { return ShapeOf(value_) == Shape() ? *this : Reshape({}); }
  /// The elements in one row.
  Term AsVector() const { return ShapeOf(value_).Rank() == 1 ? *this : Reshape({-1}); }
  Term Expand(const std::vector<Extent>& shape) const;
  /// Adds nothing if the axes are in order.
  Term Transpose(std::vector<int> permutation) const;
  /// Moves one axis and keeps the order of the others. The rank must be known, unless `from` is 0.
  Term MoveAxis(int from, int to) const;
  /// The same for a term that must have this rank, whether that is known or not.
  Term MoveAxis(int from, int to, int rank) const;
  Term Unsqueeze(const std::vector<int64_t>& axes) const;
  /// With `count` more axes of size 1 at the end.
  Term AppendAxes(int count) const;
  Term Squeeze(const std::vector<int64_t>& axes) const;
  Term Slice(int axis, const Extent& begin, const Extent& end, int64_t step = 1) const;
  /// One entry of a list, as a list of one.
  Term Entry(int index) const { return Slice(0, index, index + 1); }
  /// The `count` tensors that lie along an axis, without it.
  Terms Unstack(int axis, int count) const;
  Term Gather(int axis, const Term& indices) const;
  Term Append(int axis, const Term& other) const;

  /// The same term, provided that all of `condition` holds. Otherwise `problem` is the error: now,
  /// if the condition is a constant, or else in a run. An empty term passes every run.
  Term Checked(const Term& condition, std::string problem) const;
  /// For indices that may not count from the end: a run refuses a negative one.
  Term FromStart() const;
  /// For indices that may: the negative ones count from `length`.
  Term Wrapped(const Term& length) const;

 private:
  Lowering* lowering_ = nullptr;
  const Value* value_ = nullptr;
};

struct Terms : std::vector<Term> {
  using vector::vector;

  // NOLINTBEGIN(google-explicit-constructor): terms are values, and may be the parts of a shape
  operator Values() const { return {begin(), end()}; }
  operator std::vector<Extent>() const { return {begin(), end()}; }
  // NOLINTEND(google-explicit-constructor)
};

/// For conditions, and for the bits of integers.
Term operator&(const Term& a, const Term& b);
Term operator|(const Term& a, const Term& b);
Term operator^(const Term& a, const Term& b);

/// A template, so that an integer does not make arithmetic on the value's address a candidate.
template <class T>
concept PlainNumber = std::is_arithmetic_v<T>;
template <class T>
concept TermOrNumber = std::same_as<T, Term> || PlainNumber<T>;

Term operator+(const Term& a, const TermOrNumber auto& b) {
  return a.Apply(ops::BinaryFunction::Add, b);
}

Term operator-(const Term& a, const TermOrNumber auto& b) {
  return a.Apply(ops::BinaryFunction::Subtract, b);
}

Term operator*(const Term& a, const TermOrNumber auto& b) {
  return a.Apply(ops::BinaryFunction::Multiply, b);
}

Term operator/(const Term& a, const TermOrNumber auto& b) {
  return a.Apply(ops::BinaryFunction::Divide, b);
}

Term operator+(PlainNumber auto a, const Term& b) {
  return b.Number(static_cast<double>(a)) + b;
}

Term operator-(PlainNumber auto a, const Term& b) {
  return b.Number(static_cast<double>(a)) - b;
}

Term operator/(PlainNumber auto a, const Term& b) {
  return b.Number(static_cast<double>(a)) / b;
}

}  // namespace tenon
