#include "compile/induction.h"

#include <algorithm>

#include "graph/control.h"
#include "passes/match.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

bool IsCounter(const Value* value) {
  const TensorInfo& info = value->Info();
  return (info.type == DataType::Int32 || info.type == DataType::Int64) && !info.quantization &&
         info.shape.IsKnown() && info.shape.ElementCount() == 1;
}

/// So that no sum or product of two steps overflows.
std::optional<int64_t> IfSmallStep(int64_t step) {
  constexpr int64_t kLargestStep = 1 << 20;
  return step >= -kLargestStep && step <= kLargestStep ? std::optional(step) : std::nullopt;
}

std::optional<int64_t> SmallConstant(const Value* value) {
  if (value->GetConstant() == nullptr || !IsCounter(value)) {
    return std::nullopt;
  }
  const Tensor number = value->GetConstant()->Load();
  return IfSmallStep(value->Info().type == DataType::Int32 ? number.As<int32_t>()[0]
                                                           : number.As<int64_t>()[0]);
}

std::optional<int64_t> StepOfCarried(const Value* current, const Value* next) {
  if (next == current) {
    return 0;
  }
  if (!IsCounter(current) || !IsCounter(next)) {
    return std::nullopt;
  }
  if (const Layer* sum = match::Step(next, ops::BinaryFunction::Add)) {
    const int slot = sum->Input(0) == current ? 0 : 1;
    return sum->Input(slot) == current ? SmallConstant(sum->Input(1 - slot)) : std::nullopt;
  }
  const Layer* difference = match::Step(next, ops::BinaryFunction::Subtract);
  const std::optional<int64_t> less = difference != nullptr && difference->Input(0) == current
                                          ? SmallConstant(difference->Input(1))
                                          : std::nullopt;
  return less ? std::optional(-*less) : std::nullopt;
}

/// An int32 that has wrapped would jump as an int64, so no arithmetic may follow such a cast.
bool KeepsStep(const Layer& layer) {
  const auto is_gather = [](const Layer* reader) { return reader->Op().Is<ops::Gather>(); };
  return layer.Op().GetDefinition().is_reshape ||
         (layer.Op().Is<ops::Cast>() &&
          (layer.Input(0)->Info().type == DataType::Int64 ||
           std::ranges::all_of(layer.Output()->Consumers(), is_gather)));
}

}  // namespace

Induction::Induction(const Graph& body, int carried) : steps_(body.ValueCount()) {
  for (int port = 0; port < std::ssize(body.InputPorts()); ++port) {
    const Value* input = body.InputLayer(port).Output();
    if (port > 0 && port <= carried) {
      steps_[input->Id()] = StepOfCarried(input, body.OutputLayer(port).Input(0));
    } else if (port > 0 || IsCounter(input)) {
      steps_[input->Id()] = port == 0 ? 1 : 0;
    }
  }
  for (const Layer* layer : body.Layers()) {
    if (!layer->Op().Is<ops::Input>() && !layer->Outputs().empty()) {
      const std::optional<int64_t> step = StepOfOutputs(*layer);
      for (const Value* output : layer->Outputs()) {
        steps_[output->Id()] = step;
      }
    }
  }
}

std::optional<int64_t> Induction::StepOfOutputs(const Layer& layer) const {
  const auto is_invariant = [this](const Value* input) { return IsInvariant(input); };
  if (IsControl(layer) || layer.Op().GetDefinition().is_random) {
    return std::nullopt;
  }
  if (std::ranges::all_of(layer.Inputs(), is_invariant)) {
    return 0;
  }
  if (!IsCounter(layer.Output()) || layer.Input(0) == nullptr || !IsCounter(layer.Input(0))) {
    return std::nullopt;
  }
  const std::optional<int64_t> a = StepOf(layer.Input(0));
  const std::optional<int64_t> b = StepOf(layer.Input(1));
  const auto* binary = layer.Op().If<ops::Binary>();
  if (!a || !b || binary == nullptr) {
    return b == 0 && KeepsStep(layer) ? a : std::nullopt;
  }
  using enum ops::BinaryFunction;
  if (binary->function == Add || binary->function == Subtract) {
    return IfSmallStep(binary->function == Add ? *a + *b : *a - *b);
  }
  const std::optional<int64_t> factor = SmallConstant(layer.Input(*a == 0 ? 0 : 1));
  return binary->function == Multiply && factor ? IfSmallStep((*a + *b) * *factor) : std::nullopt;
}

}  // namespace tenon
