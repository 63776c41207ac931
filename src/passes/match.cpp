#include "passes/match.h"

#include <algorithm>
#include <tuple>
#include <utility>

#include "graph/constant_propagation.h"
#include "graph/dispatch.h"
#include "graph/evaluation.h"
#include "ops/axes.h"
#include "ops/elements.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops/movement.h"

namespace tenon::match {
namespace {

/// A layer whose operator is a `Descriptor`, and which passes `test(descriptor, layer, match)`.
template <class Descriptor>
Expression LayerOf(auto test) {
  return Expression([test = std::move(test)](const Value* value, Match& match) {
    const Layer* layer = Producer<Descriptor>(value);
    if (layer == nullptr || !KeepsEncoding(*layer) ||
        !test(layer->Op().As<Descriptor>(), *layer, match)) {
      return false;
    }
    match.layers.push_back(layer);
    return true;
  });
}

bool TryOrRollBack(Match& match, const auto& extend) {
  const std::tuple bound(match.variable, match.axis, match.number_rank);
  const size_t layers = match.layers.size();
  if (extend()) {
    return true;
  }
  std::tie(match.variable, match.axis, match.number_rank) = bound;
  match.layers.resize(layers);
  return false;
}

double RoundedTo(DataType type, double number) {
  double storage = 0;
  const MutableTensorView scalar(&storage, TensorInfo{type});
  ElementWriter(scalar).SetStored(0, number);
  return ElementReader(scalar).Stored(0);
}

/// The axis of a reduction, if it has one and that is constant.
std::optional<int> OnlyAxis(const Layer& reduce) {
  const Value* axes = reduce.Input(1);
  if (axes == nullptr || axes->GetConstant() == nullptr || axes->Info().shape.ElementCount() != 1) {
    return std::nullopt;
  }
  const int64_t axis = ElementReader(axes->GetConstant()->Load().View()).Integer(0);
  if (axis < -Shape::kMaxRank || axis >= Shape::kMaxRank) {
    return std::nullopt;
  }
  return axis < 0 ? axis + reduce.Input(0)->Info().shape.Rank() : axis;
}

}  // namespace

bool KeepsEncoding(const Layer& layer) {
  return layer.Output()->Info().GetEncoding() == layer.Input(0)->Info().GetEncoding();
}

const Layer* Step(const Value* value, ops::BinaryFunction function) {
  const Layer* layer = Producer<ops::Binary>(value);
  const bool matches = layer != nullptr && layer->Op().As<ops::Binary>().function == function &&
                       KeepsEncoding(*layer);
  return matches ? layer : nullptr;
}

bool PadsWithZero(const Layer& pad) {
  const auto is_zero = [&](const Constant* fill) {
    return fill != nullptr && ElementReader(fill->Load().View()).Stored(0) ==
                                  pad.Input(0)->Info().quantization.ZeroPoint();
  };
  return pad.Op().As<ops::Pad>().mode == ops::PadMode::Constant &&
         (pad.Input(2) == nullptr || is_zero(pad.Input(2)->GetConstant()));
}

bool IsFloatProduct(const Layer& layer) {
  return IsOneOf<ops::Convolution, ops::TransposedConvolution, ops::MatMul>(layer.Op()) &&
         layer.Input(0)->Info().type == DataType::Float32 && KeepsEncoding(layer) &&
         layer.Output()->GetConstant() == nullptr;
}

bool HasOwnFloatWeights(const Layer& layer) {
  if (!IsFloatProduct(layer)) {
    return false;
  }
  const Value* weights = layer.Input(1);
  const Value* bias = layer.Input(2);
  return weights->GetConstant() != nullptr && weights->SoleConsumer() != nullptr &&
         weights->Info().type == DataType::Float32 && weights->Info().shape.ElementCount() > 0 &&
         (bias == nullptr || bias->GetConstant() != nullptr);
}

std::optional<int> SlicedAxis(const Layer& layer) {
  if (!layer.Op().Is<ops::Slice>() || !HasConstantShapeOperands(layer) ||
      layer.Input(1)->Info().shape.ElementCount() != 1) {
    return std::nullopt;
  }
  const auto axes = ListedAxes(StaticOperands(layer).Get(), 3, layer.Input(0)->Info().shape, 1);
  return axes ? std::optional((*axes)[0]) : std::nullopt;
}

int WeightChannelAxis(const Layer& product) {
  const Shape& weights = product.Input(1)->Info().shape;
  const auto* matmul = product.Op().If<ops::MatMul>();
  return matmul != nullptr ? ColumnAxis(*matmul, weights) : weights.HasRank() ? 0 : -1;
}

std::optional<float> Scalar(const Value* value, int rank) {
  const TensorInfo& info = value->Info();
  if (value->GetConstant() == nullptr || info.type != DataType::Float32 ||
      info.shape.ElementCount() != 1 || info.shape.Rank() > rank) {
    return std::nullopt;
  }
  return value->GetConstant()->Load().As<float>()[0];
}

bool IsChannelConstant(const Value* operand, const Value* value) {
  const Shape& shape = value->Info().shape;
  const Shape& numbers = operand->Info().shape;
  return operand->GetConstant() != nullptr && numbers.Rank() >= 1 &&
         operand->Info().GetEncoding() == value->Info().GetEncoding() &&
         numbers.Rank() <= shape.Rank() && numbers[numbers.Rank() - 1] == shape[shape.Rank() - 1] &&
         numbers.ElementCount() == shape[shape.Rank() - 1];
}

const Value* TakeChannelConstant(const Value*& value, ops::BinaryFunction function,
                                 std::vector<const Layer*>& layers) {
  const Layer* next = value->SoleConsumer();
  if (next == nullptr || next->Outputs().empty() || Step(next->Output(), function) == nullptr) {
    return nullptr;
  }
  const Value* other = next->Input(next->Input(0) == value ? 1 : 0);
  if (!IsChannelConstant(other, value)) {
    return nullptr;
  }
  value = layers.emplace_back(next)->Output();
  return other;
}

bool HasConstantShapeOperands(const Layer& layer) {
  for (int slot = 0; slot < std::ssize(layer.Inputs()); ++slot) {
    const Value* input = layer.Input(slot);
    if (IsShapeOperand(layer.Op(), slot) && input != nullptr && input->GetConstant() == nullptr) {
      return false;
    }
  }
  return true;
}

Expression Variable() {
  return Expression([](const Value* value, Match& match) {
    const Value* bound = std::exchange(match.variable, value);
    return bound == nullptr || bound == value;
  });
}

Expression::Expression(double number)
    : Expression([number](const Value* value, Match& match) {
        const TensorInfo& info = value->Info();
        if (value->GetConstant() == nullptr || !IsFloat(info.type) ||
            info.shape.ElementCount() != 1) {
          return false;
        }
        match.number_rank = std::max(match.number_rank, info.shape.Rank());
        const Tensor constant = value->GetConstant()->Load();
        return ElementReader(constant.View()).Stored(0) == RoundedTo(info.type, number);
      }) {}

Expression Parameter() {
  return Expression([](const Value* value, Match& match) {
    const std::optional<float> number = Scalar(value, Shape::kMaxRank);
    match.parameter = number.value_or(0);
    match.number_rank = std::max(match.number_rank, value->Info().shape.Rank());
    return number.has_value();
  });
}

Expression Unary(const ops::Unary& unary, const Expression& input) {
  return LayerOf<ops::Unary>([=](const ops::Unary& op, const Layer& layer, Match& match) {
    return op.function == unary.function && op.alpha == unary.alpha && op.beta == unary.beta &&
           input(layer.Input(0), match);
  });
}

Expression Clamp(float lowest, float highest, const Expression& input) {
  return LayerOf<ops::Clamp>([=](const ops::Clamp& op, const Layer& layer, Match& match) {
    return op.lowest == lowest && op.highest == highest && input(layer.Input(0), match);
  });
}

Expression Reduce(ops::ReduceFunction function, const Expression& input) {
  return LayerOf<ops::Reduce>([=](const ops::Reduce& op, const Layer& layer, Match& match) {
    const std::optional<int> bound = std::exchange(match.axis, OnlyAxis(layer));
    return op.function == function && op.keep_axes && match.axis &&
           (!bound || bound == match.axis) && input(layer.Input(0), match);
  });
}

Expression Binary(ops::BinaryFunction function, const Expression& a, const Expression& b) {
  const bool commutes =
      function == ops::BinaryFunction::Add || function == ops::BinaryFunction::Multiply;
  return LayerOf<ops::Binary>([=](const ops::Binary& op, const Layer& layer, Match& match) {
    const auto matches_from = [&](int slot) {
      return TryOrRollBack(
          match, [&] { return a(layer.Input(slot), match) && b(layer.Input(1 - slot), match); });
    };
    return op.function == function && (matches_from(0) || (commutes && matches_from(1)));
  });
}

Expression operator+(const Expression& a, const Expression& b) {
  return Binary(ops::BinaryFunction::Add, a, b);
}

Expression operator-(const Expression& a, const Expression& b) {
  return Binary(ops::BinaryFunction::Subtract, a, b);
}

Expression operator*(const Expression& a, const Expression& b) {
  return Binary(ops::BinaryFunction::Multiply, a, b);
}

Expression operator/(const Expression& a, const Expression& b) {
  return Binary(ops::BinaryFunction::Divide, a, b);
}

Expression Either(const Expression& first, const Expression& second) {
  return Expression([=](const Value* value, Match& match) {
    return TryOrRollBack(match, [&] { return first(value, match); }) || second(value, match);
  });
}

std::optional<Match> Find(const Expression& expression, const Value* value) {
  Match match;
  if (!expression(value, match) || match.number_rank > match.variable->Info().shape.Rank()) {
    return std::nullopt;
  }
  std::ranges::reverse(match.layers);
  return match;
}

}  // namespace tenon::match
