#include "passes/match.h"

#include <algorithm>
#include <utility>

#include "graph/evaluation.h"
#include "ops/elements.h"
#include "tenon/ops/reduction.h"

namespace tenon::match {
namespace {

/// Adds the value's producer to the match and returns its descriptor, or returns null.
template <class Descriptor>
const Descriptor* Enter(const Value* value, Match& match) {
  const Layer* layer = Producer<Descriptor>(value);
  const bool is_inner = !match.layers.empty();
  if (layer == nullptr || !KeepsEncoding(*layer) ||
      (is_inner && value->SoleConsumer() == nullptr)) {
    return nullptr;
  }
  match.layers.push_back(layer);
  return &layer->Op().As<Descriptor>();
}

bool TryOrRollBack(Match& match, const auto& extend) {
  const Value* variable = match.variable;
  const size_t layers = match.layers.size();
  const int number_rank = match.number_rank;
  if (extend()) {
    return true;
  }
  match.variable = variable;
  match.layers.resize(layers);
  match.number_rank = number_rank;
  return false;
}

double RoundedTo(DataType type, double number) {
  double storage = 0;
  const MutableTensorView scalar(&storage, TensorInfo{type});
  ElementWriter(scalar).SetStored(0, number);
  return ElementReader(scalar).Stored(0);
}

}  // namespace

bool KeepsEncoding(const Layer& layer) {
  return layer.Output()->Info().GetEncoding() == layer.Input(0)->Info().GetEncoding();
}

std::optional<int> OnlyAxis(const Layer& reduce) {
  const Value* axes = reduce.Input(1);
  if (!reduce.Op().As<ops::Reduce>().keep_axes || axes == nullptr ||
      axes->GetConstant() == nullptr || axes->Info().shape.ElementCount() != 1) {
    return std::nullopt;
  }
  const Tensor list = axes->GetConstant()->Load();
  const int64_t axis = ElementReader(list.View()).Integer(0);
  return axis >= -Shape::kMaxRank && axis < Shape::kMaxRank ? std::optional<int>(axis)
                                                            : std::nullopt;
}

std::optional<float> Scalar(const Value* value, int rank) {
  const TensorInfo& info = value->Info();
  if (value->GetConstant() == nullptr || info.type != DataType::Float32 ||
      info.shape.ElementCount() != 1 || info.shape.Rank() > rank) {
    return std::nullopt;
  }
  return value->GetConstant()->Load().As<float>()[0];
}

const Value* NextChannelConstant(const Value* value, ops::BinaryFunction function) {
  const Layer* next = value->SoleConsumer();
  if (next == nullptr || next->Outputs().empty() ||
      Step<ops::Binary>(next->Output(), function) == nullptr) {
    return nullptr;
  }
  const Value* other = next->Input(next->Input(0) == value ? 1 : 0);
  const Shape& shape = value->Info().shape;
  const Shape& numbers = other->Info().shape;
  const bool suits = other->GetConstant() != nullptr && numbers.Rank() >= 1 &&
                     other->Info().GetEncoding() == value->Info().GetEncoding() &&
                     numbers.Rank() <= shape.Rank() &&
                     numbers[numbers.Rank() - 1] == shape[shape.Rank() - 1] &&
                     numbers.ElementCount() == shape[shape.Rank() - 1];
  return suits ? other : nullptr;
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

Expression Number(double number) {
  return Expression([number](const Value* value, Match& match) {
    const TensorInfo& info = value->Info();
    if (value->GetConstant() == nullptr || !IsFloat(info.type) || info.shape.ElementCount() != 1) {
      return false;
    }
    match.number_rank = std::max(match.number_rank, info.shape.Rank());
    const Tensor constant = value->GetConstant()->Load();
    return ElementReader(constant.View()).Stored(0) == RoundedTo(info.type, number);
  });
}

Expression Unary(const ops::Unary& unary, Expression input) {
  return Expression([unary, input = std::move(input)](const Value* value, Match& match) {
    const auto* found = Enter<ops::Unary>(value, match);
    return found != nullptr && found->function == unary.function && found->alpha == unary.alpha &&
           found->beta == unary.beta && input(value->Producer()->Input(0), match);
  });
}

Expression Clamp(float lowest, float highest, Expression input) {
  return Expression([lowest, highest, input = std::move(input)](const Value* value, Match& match) {
    const auto* found = Enter<ops::Clamp>(value, match);
    return found != nullptr && found->lowest == lowest && found->highest == highest &&
           input(value->Producer()->Input(0), match);
  });
}

Expression Binary(ops::BinaryFunction function, Expression a, Expression b) {
  return Expression(
      [function, a = std::move(a), b = std::move(b)](const Value* value, Match& match) {
        const auto* found = Enter<ops::Binary>(value, match);
        if (found == nullptr || found->function != function) {
          return false;
        }
        const Layer& layer = *value->Producer();
        if (TryOrRollBack(match,
                          [&] { return a(layer.Input(0), match) && b(layer.Input(1), match); })) {
          return true;
        }
        const bool commutes =
            function == ops::BinaryFunction::Add || function == ops::BinaryFunction::Multiply;
        return commutes && a(layer.Input(1), match) && b(layer.Input(0), match);
      });
}

Expression Either(Expression first, Expression second) {
  return Expression(
      [first = std::move(first), second = std::move(second)](const Value* value, Match& match) {
        return TryOrRollBack(match, [&] { return first(value, match); }) || second(value, match);
      });
}

std::optional<Match> Find(const Expression& expression, const Value* value) {
  Match match;
  if (!expression(value, match) || match.number_rank > match.variable->Info().shape.Rank()) {
    return std::nullopt;
  }
  return match;
}

}  // namespace tenon::match
