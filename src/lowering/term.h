// Formulas over a graph's values, for the operators that a reader writes as many layers.
#pragma once

#include <vector>

#include "lowering/lowering.h"

namespace tenon {

class Term;

/// Part of a list of integers, such as a shape: a number, or an int64 vector of the graph's.
class Extent {
 public:
  // NOLINTBEGIN(google-explicit-constructor): a shape lists both kinds
  Extent(int64_t number) : number_(number) {}
  Extent(const Term& vector);
  // NOLINTEND(google-explicit-constructor)

  const Value* In(Lowering& lowering) const;

 private:
  int64_t number_ = 0;
  const Value* vector_ = nullptr;
};

/// A value and the graph that it is in. Each operation adds layers, and needs no dimension to be
/// known. A number in a formula takes the type of the term beside it.
class Term {
 public:
  Term(Lowering& lowering, const Value* value) : lowering_(&lowering), value_(value) {}
  /// The parts joined into one int64 vector.
  static Term List(Lowering& lowering, const std::vector<Extent>& parts);

  // NOLINTNEXTLINE(google-explicit-constructor): a term is a value
  operator const Value*() const { return value_; }
  const Value* Get() const { return value_; }
  Lowering& Builder() const { return *lowering_; }
  DataType Type() const { return TypeOf(value_); }

  /// A layer with this term as its first input.
  Term Apply(const Operator& op, const Values& others = {}) const;
  Term Apply(ops::UnaryFunction function) const;
  Term Apply(ops::BinaryFunction function, const Term& other) const;
  Term Is(ops::Relation relation, const Term& other) const;
  Term Is(ops::Relation relation, double number) const { return Is(relation, Number(number)); }
  /// For a condition.
  Term Select(const Term& if_true, const Term& if_false) const;
  /// A scalar of this term's type.
  Term Number(double number) const;
  Term AtLeast(double lowest) const { return Apply(ops::BinaryFunction::Maximum, Number(lowest)); }
  Term Cast(DataType type) const;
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
  Term Expand(const std::vector<Extent>& shape) const;
  Term Transpose(std::vector<int> permutation) const;
  /// Moves one axis and keeps the order of the others. The rank must be known, unless `from` is 0.
  Term MoveAxis(int from, int to) const;
  Term Unsqueeze(const std::vector<int64_t>& axes) const;
  Term Squeeze(const std::vector<int64_t>& axes) const;
  Term Slice(int axis, const Extent& begin, const Extent& end, int64_t step = 1) const;
  Term Gather(int axis, const Term& indices) const;
  Term Append(int axis, const Term& other) const;
  /// For indices that may not count from the end: a run refuses a negative one.
  Term FromStart() const;

 private:
  Term With(const Value* value) const { return {*lowering_, value}; }

  Lowering* lowering_;
  const Value* value_;
};

Term operator+(const Term& a, const Term& b);
Term operator-(const Term& a, const Term& b);
Term operator*(const Term& a, const Term& b);
Term operator/(const Term& a, const Term& b);
/// For conditions.
Term operator&(const Term& a, const Term& b);

/// A template, so that an integer does not make arithmetic on the value's address a candidate.
template <class T>
concept PlainNumber = std::is_arithmetic_v<T>;

Term operator+(const Term& a, PlainNumber auto b) {
  return a + a.Number(static_cast<double>(b));
}

Term operator-(const Term& a, PlainNumber auto b) {
  return a - a.Number(static_cast<double>(b));
}

Term operator*(const Term& a, PlainNumber auto b) {
  return a * a.Number(static_cast<double>(b));
}

Term operator/(const Term& a, PlainNumber auto b) {
  return a / a.Number(static_cast<double>(b));
}

}  // namespace tenon
