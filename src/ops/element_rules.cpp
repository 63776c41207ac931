// The operators of shape arithmetic, over expressions. A rule gives an element only where the layer
// cannot fail, since the layers that compute known elements are replaced.
#include <algorithm>
#include <array>
#include <functional>
#include <numeric>
#include <tuple>

#include "graph/dispatch.h"
#include "graph/evaluation.h"
#include "graph/symbols.h"
#include "ops/broadcast.h"
#include "ops/sizes.h"
#include "ops/strided_walk.h"
#include "tenon/error.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

using Site = SymbolicLayer;

/// 1 if a < b, and otherwise 0.
Dimension IsBelow(const Dimension& a, const Dimension& b) {
  if (IsAtMost(b, a)) {
    return 0;
  }
  const bool is_sure = !a.IsUnknown() && !b.IsUnknown() && a.Highest() < b.Lowest();
  return is_sure ? 1 : Least(Greatest(b - a, 0), 1);
}

Dimension Differ(const Dimension& a, const Dimension& b) {
  return (IsBelow(a, b) + IsBelow(b, a)).Within(0, 1);
}

Dimension Converted(const Dimension& number, DataType type) {
  return type == DataType::Int32  ? AsInt32(number)
         : type == DataType::Bool ? Differ(number, 0)
                                  : number;
}

Dimension Compared(ops::Relation relation, const Dimension& a, const Dimension& b) {
  switch (relation) {
    case ops::Relation::Equal:
      return 1 - Differ(a, b);
    case ops::Relation::NotEqual:
      return Differ(a, b);
    case ops::Relation::Less:
      return IsBelow(a, b);
    case ops::Relation::LessOrEqual:
      return 1 - IsBelow(b, a);
    case ops::Relation::Greater:
      return IsBelow(b, a);
    default:
      return 1 - IsBelow(a, b);
  }
}

Dimension Selected(const Dimension& condition, const Dimension& a, const Dimension& b) {
  if (condition.AsNumber()) {
    return condition == 0 ? b : a;
  }
  return (b + condition * (a - b))
      .Within(std::min(a.Lowest(), b.Lowest()), std::max(a.Highest(), b.Highest()));
}

Dimension Computed(ops::BinaryFunction function, const Dimension& a, const Dimension& b,
                   bool are_booleans) {
  const auto quotient = [&](bool rounds_down) {
    if (b.Lowest() <= 0) {
      return Dimension();
    }
    return rounds_down || a.Lowest() >= 0 ? a / b : Greatest(a, 0) / b - Greatest(a * -1, 0) / b;
  };
  using enum ops::BinaryFunction;
  switch (function) {
    case Add:
      return a + b;
    case Subtract:
      return a - b;
    case Multiply:
      return a * b;
    case Divide:
    case FloorDivide:
      return quotient(function == FloorDivide);
    case Modulo:
    case Remainder: {
      const Dimension left = a - quotient(function == Modulo) * b;
      const bool is_natural = b.Lowest() > 0 && (function == Modulo || a.Lowest() >= 0);
      return is_natural ? left.Within(0, b.Highest() - 1) : left;
    }
    case Minimum:
      return Least(a, b);
    case Maximum:
      return Greatest(a, b);
    case BitwiseAnd:
      return are_booleans ? Least(a, b) : Dimension();
    case BitwiseOr:
      return are_booleans ? Greatest(a, b) : Dimension();
    case BitwiseXor:
      return !are_booleans ? Dimension() : b == 1 ? 1 - a : Differ(a, b);
    default:
      return {};
  }
}

/// Applies `function` to the first inputs' elements, broadcast to each position of the result.
template <size_t kInputs>
Dimensions Map(const Site& layer, const auto& function) {
  const TensorInfo& result = layer.Result();
  std::vector<std::array<Dimension, kInputs>> arguments(result.shape.ElementCount());
  for (size_t slot = 0; slot < kInputs; ++slot) {
    const Dimensions own = layer.symbols.ElementsOf(layer.inputs[slot]);
    if (own.empty()) {
      return {};
    }
    StridedWalk walk(result.shape,
                     BroadcastStrides(layer.inputs[slot]->Info().shape, result.shape));
    for (std::array<Dimension, kInputs>& at : arguments) {
      at[slot] = own[walk.Offset()];
      walk.Next();
    }
  }
  Dimensions elements;
  for (const std::array<Dimension, kInputs>& at : arguments) {
    elements.push_back(Converted(std::apply(function, at), result.type));
  }
  return elements;
}

/// Runs the operator's own kernel on the elements' positions.
Dimensions Moved(const Site& layer) {
  Dimensions pool;
  std::vector<std::optional<Tensor>> operands;
  for (const Value* input : layer.inputs) {
    const bool is_data = operands.empty() || layer.op.Is<ops::Concat>();
    if (input == nullptr) {
      operands.emplace_back();
    } else if (!IsSizeList(input->Info()) || (!is_data && input->GetConstant() == nullptr)) {
      return {};
    } else if (is_data) {
      Tensor positions(TensorInfo{DataType::Int64, input->Info().shape});
      const std::span<int64_t> numbers = positions.MutableView().AsMutable<int64_t>();
      std::iota(numbers.begin(), numbers.end(), std::ssize(pool));
      std::ranges::move(layer.symbols.ElementsOf(input), std::back_inserter(pool));
      operands.emplace_back(std::move(positions));
    } else {
      operands.emplace_back(input->GetConstant()->Load());
    }
  }
  try {
    const Tensor moved = Evaluate(layer.op, operands)[layer.output];
    Dimensions elements;
    for (const int64_t position : moved.As<int64_t>()) {
      elements.push_back(pool[position]);
    }
    return elements;
  } catch (const Error&) {
    return {};  // An index is out of range, which is for a run to say, if one gets here.
  }
}

Dimensions ReducedElements(const Site& layer, ops::ReduceFunction function) {
  const Dimensions elements = layer.symbols.ElementsOf(layer.inputs[0]);
  const bool has_fixed_axes = !layer.Has(1) || layer.inputs[1]->GetConstant() != nullptr;
  if (elements.empty() || !has_fixed_axes || layer.Result().shape.ElementCount() != 1) {
    return {};
  }
  const auto combine = [function](const Dimension& a, const Dimension& b) {
    return function == ops::ReduceFunction::Sum       ? a + b
           : function == ops::ReduceFunction::Product ? a * b
           : function == ops::ReduceFunction::Minimum ? Least(a, b)
           : function == ops::ReduceFunction::Maximum ? Greatest(a, b)
                                                      : Dimension();
  };
  return {Converted(std::accumulate(elements.begin() + 1, elements.end(), elements[0], combine),
                    layer.Result().type)};
}

Dimensions Measured(const Site& layer, const ops::Shape& op) {
  const Dimensions all = layer.DimensionsOf(0);
  const int rank = static_cast<int>(all.size());
  const auto first = all.begin() + std::clamp(op.begin < 0 ? op.begin + rank : op.begin, 0, rank);
  Dimensions elements(first, first + layer.Result().shape[0]);
  for (Dimension& size : elements) {
    size = op.type == DataType::Int32 ? size.Within(0, INT32_MAX) : size;
  }
  return elements;
}

Dimensions Evaluated(const Site& layer, const ops::Sizes& op) {
  Dimensions elements;
  for (const Dimension& element : op.elements) {
    const auto size_of = [&](Symbol symbol) {
      return layer.DimensionsOf(symbol.tensor)[symbol.axis];
    };
    elements.push_back(element.Substitute(size_of).Within(element.Lowest(), element.Highest()));
  }
  return elements;
}

}  // namespace

Dimensions DeriveElements(const SymbolicLayer& layer) {
  const Operator& op = layer.op;
  const TensorInfo& input = layer.inputs[0] != nullptr ? layer.inputs[0]->Info() : layer.Result();
  if (const auto* shape = op.If<ops::Shape>()) {
    return Measured(layer, *shape);
  }
  if (op.Is<ops::Rank>()) {
    return {input.shape.HasRank() ? input.shape.Rank() : Dimension()};
  }
  if (const auto* sizes = op.If<ops::Sizes>()) {
    return Evaluated(layer, *sizes);
  }
  if (op.Is<ops::Cast>()) {
    return Map<1>(layer, std::identity());
  }
  if (const auto* compare = op.If<ops::Compare>()) {
    return Map<2>(layer, std::bind_front(Compared, compare->relation));
  }
  if (op.Is<ops::Select>()) {
    return Map<3>(layer, Selected);
  }
  if (input.type != layer.Result().type) {
    return {};
  }
  if (const auto* binary = op.If<ops::Binary>()) {
    return Map<2>(layer, [&](const Dimension& a, const Dimension& b) {
      return Computed(binary->function, a, b, input.type == DataType::Bool);
    });
  }
  if (const auto* unary = op.If<ops::Unary>()) {
    return Map<1>(layer, [&](const Dimension& a) {
      return unary->function == ops::UnaryFunction::Negate ? a * -1
             : unary->function == ops::UnaryFunction::Abs  ? Greatest(a, a * -1)
                                                           : Dimension();
    });
  }
  if (const auto* reduce = op.If<ops::Reduce>()) {
    return ReducedElements(layer, reduce->function);
  }
  const bool moves =
      IsOneOf<ops::Concat, ops::Gather, ops::Slice, ops::Split, ops::Transpose, ops::Expand,
              ops::Tile, ops::Reshape, ops::Flatten, ops::Squeeze, ops::Unsqueeze>(op);
  return moves ? Moved(layer) : Dimensions();
}

}  // namespace tenon
