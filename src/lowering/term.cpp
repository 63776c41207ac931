#include "lowering/term.h"

#include <algorithm>
#include <numeric>
#include <utility>

#include "base/check.h"
#include "lowering/lowering.h"
#include "tenon/ops/assertion.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"
#include "tenon/ops/sequencing.h"

namespace tenon {

Extent::Extent(const Term& vector) : vector_(vector) {}

Term Term::List(Lowering& lowering, const std::vector<Extent>& parts) {
  Terms vectors;
  std::vector<int64_t> numbers;
  for (const Extent& part : parts) {
    numbers.insert(numbers.end(), part.numbers_.begin(), part.numbers_.end());
    if (part.vector_ != nullptr) {
      if (!numbers.empty()) {
        vectors.push_back(lowering.Integers(std::exchange(numbers, {})));
      }
      vectors.push_back(Term(lowering, part.vector_).AsVector());
    }
  }
  if (!numbers.empty() || vectors.empty()) {
    vectors.push_back(lowering.Integers(numbers));
  }
  return vectors.size() == 1 ? vectors[0] : lowering.Add(ops::Concat{}, vectors);
}

Term Term::Apply(const Operator& op, const Values& others) const {
  Values inputs = {value_};
  inputs.insert(inputs.end(), others.begin(), others.end());
  return lowering_->Add(op, std::move(inputs));
}

Term Term::Apply(ops::UnaryFunction function) const {
  return Apply(ops::Unary{function});
}

Term Term::Apply(ops::BinaryFunction function, const Term& other) const {
  return Apply(ops::Binary{function}, {other});
}

Term Term::Apply(ops::BinaryFunction function, double number) const {
  return Apply(function, Number(number));
}

Term Term::Is(ops::Relation relation, const Term& other) const {
  return Apply(ops::Compare{relation}, {other});
}

Term Term::Select(const Term& if_true, const Term& if_false) const {
  return Apply(ops::Select{}, {if_true, if_false});
}

Term Term::Number(double number) const {
  return lowering_->Scalar(number, Type());
}

Term Term::Cast(DataType type) const {
  return value_->Info().GetEncoding() == Encoding{type} ? *this : Apply(ops::Cast{type});
}

Term Term::Reinterpret(const Encoding& encoding) const {
  return value_->Info().GetEncoding() == encoding ? *this : Apply(ops::Reinterpret{encoding});
}

Term Term::Dequantized() const {
  return value_->Info().quantization ? Apply(ops::Dequantize{}) : *this;
}

Term Term::Widened() const {
  return IsFloat(Type()) && Type() != DataType::Float64 ? Cast(DataType::Float32) : *this;
}

Term Term::Reduce(ops::ReduceFunction function, const std::vector<int64_t>& axes) const {
  return Reduce(function, lowering_->Integers(axes));
}

Term Term::Reduce(ops::ReduceFunction function, const Term& axes) const {
  return Apply(ops::Reduce{.function = function, .keep_axes = true}, {axes});
}

Term Term::Size(int axis) const {
  const Shape& shape = ShapeOf(value_);
  if (!shape.HasRank()) {
    return Sizes().Gather(0, lowering_->Integers({axis}));
  }
  axis = NormalizeAxis(axis, shape.Rank());
  return shape[axis] != Shape::kUnknown ? lowering_->Integers({shape[axis]})
                                        : Apply(ops::Shape{.begin = axis, .end = axis + 1});
}

Term Term::Sizes(int begin, int end) const {
  const Term sizes = Apply(ops::Shape{.begin = begin, .end = end});
  // The graph makes known sizes a constant, unless there are none.
  return ShapeOf(sizes) == Shape{0} ? lowering_->Integers({}) : sizes;
}

Term Term::Volume(int begin, int end) const {
  return Sizes(begin, end).Product();
}

Term Term::Axes(int first) const {
  const Shape& shape = ShapeOf(value_);
  const Term end = first < 0 || shape.HasRank()
                       ? lowering_->Integers({first < 0 ? 0 : shape.Rank()})
                       : Apply(ops::Rank{DataType::Int64});
  return lowering_->Integers({first}).Apply(ops::Range{}, {end, lowering_->Integers({1})});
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
  return lowering_->Integers({0}).Apply(ops::Range{}, {value_, lowering_->Integers({1})});
}

Term Term::Reshape(const std::vector<Extent>& shape) const {
  return Apply(ops::Reshape{}, {List(*lowering_, shape)});
}

Term Term::Expand(const std::vector<Extent>& shape) const {
  return Apply(ops::Expand{}, {List(*lowering_, shape)});
}

Term Term::Transpose(std::vector<int> permutation) const {
  return std::ranges::is_sorted(permutation) ? *this
                                             : Apply(ops::Transpose{std::move(permutation)});
}

Term Term::MoveAxis(int from, int to) const {
  if (from == 0 && !ShapeOf(value_).HasRank()) {
    const Term passed = Sizes(1, to == -1 ? Shape::kMaxRank : to + 1);
    const Term rest = SizesAfter(to);
    return Reshape({Size(0), passed.Product(), rest.Product()})
        .Transpose({1, 0, 2})
        .Reshape({passed, Size(0), rest});
  }
  return MoveAxis(from, to, RankOf(value_));
}

Term Term::MoveAxis(int from, int to, int rank) const {
  std::vector<int> axes(rank);
  std::iota(axes.begin(), axes.end(), 0);
  from = NormalizeAxis(from, rank);
  axes.erase(axes.begin() + from);
  axes.insert(axes.begin() + NormalizeAxis(to, rank), from);
  return Transpose(std::move(axes));
}

Term Term::Unsqueeze(const std::vector<int64_t>& axes) const {
  return axes.empty() ? *this : Apply(ops::Unsqueeze{}, {lowering_->Integers(axes)});
}

Term Term::AppendAxes(int count) const {
  std::vector<int64_t> axes(count);
  std::iota(axes.begin(), axes.end(), -count);
  return Unsqueeze(axes);
}

Term Term::Squeeze(const std::vector<int64_t>& axes) const {
  return axes.empty() ? *this : Apply(ops::Squeeze{}, {lowering_->Integers(axes)});
}

Term Term::Slice(int axis, const Extent& begin, const Extent& end, int64_t step) const {
  return Apply(ops::Slice{}, {List(*lowering_, {begin}), List(*lowering_, {end}),
                              lowering_->Integers({axis}), lowering_->Integers({step})});
}

Terms Term::Unstack(int axis, int count) const {
  Terms parts = lowering_->AddLayer(ops::Split{axis, count}, {value_});
  for (Term& part : parts) {
    part = part.Squeeze({axis});
  }
  return parts;
}

Term Term::Gather(int axis, const Term& indices) const {
  return Apply(ops::Gather{.axis = axis}, {indices});
}

Term Term::Append(int axis, const Term& other) const {
  return Apply(ops::Concat{axis}, {other});
}

Term Term::Checked(const Term& condition, std::string problem) const {
  if (condition->GetConstant() == nullptr) {
    return Apply(ops::Assert{std::move(problem)}, {condition});
  }
  const Tensor flags = condition->GetConstant()->Load();
  Require(std::ranges::all_of(flags.As<bool>(), std::identity()), "{}", problem);
  return *this;
}

Term Term::FromStart() const {
  return Checked(Is(ops::Relation::GreaterOrEqual, 0), "an index or a length is negative");
}

Term Term::Wrapped(const Term& length) const {
  return Is(ops::Relation::Less, 0).Select(*this + length, *this);
}

Term operator&(const Term& a, const Term& b) {
  return a.Apply(ops::BinaryFunction::BitwiseAnd, b);
}

Term operator|(const Term& a, const Term& b) {
  return a.Apply(ops::BinaryFunction::BitwiseOr, b);
}

Term operator^(const Term& a, const Term& b) {
  return a.Apply(ops::BinaryFunction::BitwiseXor, b);
}

}  // namespace tenon
