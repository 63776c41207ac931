#include "lowering/term.h"

#include <algorithm>
#include <numeric>

#include "tenon/ops/assertion.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"
#include "tenon/ops/sequencing.h"

namespace tenon {

Extent::Extent(const Term& vector) : vector_(vector) {}

const Value* Extent::In(Lowering& lowering) const {
  return vector_ != nullptr ? lowering.AsVector(vector_) : lowering.Integers({number_});
}

Term Term::List(Lowering& lowering, const std::vector<Extent>& parts) {
  if (parts.size() < 2) {
    return {lowering, parts.empty() ? lowering.Integers({}) : parts[0].In(lowering)};
  }
  Values vectors;
  for (const Extent& part : parts) {
    vectors.push_back(part.In(lowering));
  }
  return {lowering, lowering.Add(ops::Concat{}, std::move(vectors))};
}

Term Term::Apply(const Operator& op, const Values& others) const {
  Values inputs = {value_};
  inputs.insert(inputs.end(), others.begin(), others.end());
  return With(lowering_->Add(op, std::move(inputs)));
}

Term Term::Apply(ops::UnaryFunction function) const {
  return With(lowering_->Unary(function, value_));
}

Term Term::Apply(ops::BinaryFunction function, const Term& other) const {
  return With(lowering_->Binary(function, value_, other));
}

Term Term::Is(ops::Relation relation, const Term& other) const {
  return With(lowering_->Compare(relation, value_, other));
}

Term Term::Select(const Term& if_true, const Term& if_false) const {
  return Apply(ops::Select{}, {if_true, if_false});
}

Term Term::Number(double number) const {
  return With(lowering_->Scalar(number, Type()));
}

Term Term::Cast(DataType type) const {
  return With(lowering_->Cast(value_, type));
}

Term Term::Widened() const {
  return IsFloat(Type()) && Type() != DataType::Float64 ? Cast(DataType::Float32) : *this;
}

Term Term::Reduce(ops::ReduceFunction function, const std::vector<int64_t>& axes) const {
  return With(lowering_->Reduce(function, value_, axes));
}

Term Term::Reduce(ops::ReduceFunction function, const Term& axes) const {
  return Apply(ops::Reduce{.function = function, .keep_axes = true}, {axes});
}

Term Term::Size(int axis) const {
  if (const Shape& shape = ShapeOf(value_); shape.HasRank()) {
    return With(lowering_->Dimension(value_, ResolveAxis(axis, shape.Rank())));
  }
  return Sizes().Gather(0, List(*lowering_, {axis}));
}

Term Term::Sizes(int begin, int end) const {
  const Term sizes = Apply(ops::Shape{.begin = begin, .end = end});
  const Shape& shape = ShapeOf(value_);
  if (!shape.HasRank() || shape.IsKnown()) {
    return sizes;
  }
  const int first = std::clamp(begin < 0 ? begin + shape.Rank() : begin, 0, shape.Rank());
  const auto* const start = shape.begin() + first;
  const std::vector<int64_t> known(start, start + ShapeOf(sizes)[0]);
  return std::ranges::count(known, Shape::kUnknown) == 0 ? With(lowering_->Integers(known)) : sizes;
}

Term Term::Volume(int begin, int end) const {
  return Sizes(begin, end).Product();
}

Term Term::Axes(int first) const {
  const Shape& shape = ShapeOf(value_);
  const Value* end = first < 0 || shape.HasRank()
                         ? lowering_->Integers({first < 0 ? 0 : shape.Rank()})
                         : Apply(ops::Rank{DataType::Int64}).Get();
  return List(*lowering_, {first}).Apply(ops::Range{}, {end, lowering_->Integers({1})});
}

Term Term::OfRank(int rank, std::string_view role) const {
  RequireRank(value_, rank, role);
  if (ShapeOf(value_).HasRank()) {
    return *this;
  }
  // A list of sizes of a known length gives a rank.
  return Reshape({Sizes().Reshape({rank})});
}

Term Term::Count() const {
  return With(lowering_->Count(value_));
}

Term Term::Reshape(const std::vector<Extent>& shape) const {
  return Apply(ops::Reshape{}, {List(*lowering_, shape)});
}

Term Term::Expand(const std::vector<Extent>& shape) const {
  return Apply(ops::Expand{}, {List(*lowering_, shape)});
}

Term Term::Transpose(std::vector<int> permutation) const {
  return std::ranges::is_sorted(permutation)
             ? *this
             : With(lowering_->Transpose(value_, std::move(permutation)));
}

Term Term::MoveAxis(int from, int to) const {
  if (from == 0 && !ShapeOf(value_).HasRank()) {
    const Term passed = Sizes(1, to == -1 ? Shape::kMaxRank : to + 1);
    const Term rest = SizesAfter(to);
    return Reshape({Size(0), passed.Product(), rest.Product()})
        .Transpose({1, 0, 2})
        .Reshape({passed, Size(0), rest});
  }
  const int rank = RankOf(value_);
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  from = ResolveAxis(from, rank);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + ResolveAxis(to, rank), from);
  return Transpose(std::move(axes));
}

Term Term::Unsqueeze(const std::vector<int64_t>& axes) const {
  return axes.empty() ? *this : Apply(ops::Unsqueeze{}, {lowering_->Integers(axes)});
}

Term Term::Squeeze(const std::vector<int64_t>& axes) const {
  return axes.empty() ? *this : Apply(ops::Squeeze{}, {lowering_->Integers(axes)});
}

Term Term::Slice(int axis, const Extent& begin, const Extent& end, int64_t step) const {
  return Apply(ops::Slice{}, {begin.In(*lowering_), end.In(*lowering_), lowering_->Integers({axis}),
                              lowering_->Integers({step})});
}

Term Term::Gather(int axis, const Term& indices) const {
  return Apply(ops::Gather{.axis = axis}, {indices});
}

Term Term::Append(int axis, const Term& other) const {
  return Apply(ops::Concat{axis}, {other});
}

Term Term::FromStart() const {
  return Apply(ops::Assert{"an index or a length is negative"},
               {Is(ops::Relation::GreaterOrEqual, 0)});
}

Term operator+(const Term& a, const Term& b) {
  return a.Apply(ops::BinaryFunction::Add, b);
}

Term operator-(const Term& a, const Term& b) {
  return a.Apply(ops::BinaryFunction::Subtract, b);
}

Term operator*(const Term& a, const Term& b) {
  return a.Apply(ops::BinaryFunction::Multiply, b);
}

Term operator/(const Term& a, const Term& b) {
  return a.Apply(ops::BinaryFunction::Divide, b);
}

Term operator&(const Term& a, const Term& b) {
  return a.Apply(ops::BinaryFunction::BitwiseAnd, b);
}

}  // namespace tenon
