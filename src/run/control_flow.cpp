// The part of a context that steers: branches and loops.
#include <array>
#include <cstring>

#include "base/check.h"
#include "compile/look_ahead.h"
#include "run/interpreter.h"

namespace tenon {

const Variable& Interpreter::Await(int index) {
  Control().Enter(nullptr);
  BeginCpuAccess(index);
  return workspace_.variables[index];
}

template <class T>
T Interpreter::ReadOne(int index) {
  const Variable& variable = Await(index);
  Require(variable.Info().shape.ElementCount() == 1, "{} must have one element, and is {}",
          variable.Label(), variable.Info());
  T value{};
  variable.CopyTo(&value);
  return value;
}

void Interpreter::Perform(const Instructions& instructions) {
  for (const Instruction& instruction : instructions) {
    const auto name = [&] {
      return Format("layer '{}' ({})", instruction.layer.name, instruction.layer.op);
    };
    if (const int* stage = std::get_if<int>(&instruction.action)) {
      RunStage(*stage);
    } else if (const auto* branch = std::get_if<Branch>(&instruction.action)) {
      WithContext([&] { Perform(*branch); }, name);
    } else {
      WithContext([&] { Perform(std::get<Loop>(instruction.action)); }, name);
    }
  }
}

void Interpreter::Perform(const Branch& branch) {
  Perform(ReadOne<uint8_t>(branch.condition) != 0 ? branch.if_true : branch.if_false);
}

int64_t Interpreter::BeginBlock(const Loop::LookAhead& ahead) {
  Perform(ahead.instructions);
  for (const auto [stack, item] : ahead.products) {
    const TensorInfo& whole = Await(stack).Info();
    TensorInfo info{whole.type};
    for (int axis = 1; axis < whole.shape.Rank(); ++axis) {
      info.shape.Append(whole.shape[axis]);
    }
    workspace_.variables[item].Hold(Engine().host, info);
  }
  return ReadOne<int64_t>(ahead.covered);
}

void Interpreter::TakeFromBlock(const Loop::LookAhead& ahead, int64_t step) {
  for (const auto [stack, item] : ahead.products) {
    const Variable& target = workspace_.variables[item];
    if (const size_t bytes = target.Bytes(); bytes > 0) {
      const void* block = workspace_.variables[stack].GetMemory().Pointer();
      std::memcpy(target.GetMemory().Pointer(), static_cast<const std::byte*>(block) + step * bytes,
                  bytes);
    }
  }
}

void Interpreter::Stack(const Loop::Stacked& stacked, int64_t iteration) {
  const Variable& item = workspace_.variables[stacked.item];
  Variable& stack = workspace_.variables[stacked.stack];
  TensorInfo info = item.Info();
  info.shape = {iteration};
  for (const int64_t size : item.Info().shape) {
    info.shape.Append(size);
  }
  if (iteration == 0) {
    stack.Hold(Engine().host, info);
  }
  Require(info == stack.Info(),
          "{} is {} in iteration {}, which does not stack on the {} before it", item.Label(),
          item.Info(), iteration, stack.Info());
  stack.Append(Engine().host, item);
}

std::optional<int> Interpreter::RepeatableStage(const Loop& loop) const {
  const int* index = loop.body.size() == 1 ? std::get_if<int>(&loop.body[0].action) : nullptr;
  if (index == nullptr) {
    return std::nullopt;
  }
  const Stage& stage = Engine().program.stages[*index];
  return stage.keyed_inputs.empty() && stage.updates.empty() ? std::optional(*index) : std::nullopt;
}

bool Interpreter::Carry(const Loop& loop) {
  bool is_in_place = true;
  for (const Carried& carried : loop.carried) {
    // With no update in place, a tensor is either copied over one like it or trades its memory.
    Variable& current = workspace_.variables[carried.current];
    const void* before = current.GetMemory().Pointer();
    current.Follow(workspace_.variables[carried.next], true);
    is_in_place = is_in_place && current.GetMemory().Pointer() == before;
  }
  return is_in_place;
}

void Interpreter::Perform(const Loop& loop) {
  std::vector<Variable>& variables = workspace_.variables;
  const HostFactory& host = Engine().host;
  const auto limit = ReadOne<int64_t>(loop.limit);
  bool goes_on = ReadOne<uint8_t>(loop.first_condition) != 0;
  for (size_t index = 0; index < loop.carried.size(); ++index) {
    const Variable& initial = Await(loop.initial[index]);
    initial.CopyTo(variables[loop.carried[index].current].Hold(host, initial.Info()));
  }
  for (const Loop::Stacked& stacked : loop.stacked) {
    variables[stacked.stack].Hold(host, stacked.empty);
  }
  // The iterations that each look-ahead's present block covers.
  std::array<std::pair<int64_t, int64_t>, kMostLookAheads> blocks{};
  std::byte* const number = variables[loop.iteration].Hold(host, {DataType::Int64});
  const std::optional<int> repeatable = RepeatableStage(loop);
  // The last iteration's execution is still connected to the same shapes and memory.
  bool repeats = false;
  for (int64_t iteration = 0; goes_on && iteration < limit; ++iteration) {
    std::memcpy(number, &iteration, sizeof(iteration));
    if (iteration == 0) {
      Perform(loop.invariants);
    }
    for (size_t index = 0; index < loop.look_aheads.size(); ++index) {
      auto& [first, end] = blocks[index];
      if (iteration == end) {
        repeats = false;
        first = iteration;
        end += BeginBlock(loop.look_aheads[index]);
      }
      TakeFromBlock(loop.look_aheads[index], iteration - first);
    }
    if (repeats) {
      executions_[*repeatable].Latest()->Run();
    } else {
      Perform(loop.body);
    }
    Control().Enter(nullptr);
    goes_on = loop.next_condition == kNoVariable || ReadOne<uint8_t>(loop.next_condition) != 0;
    for (const Loop::Stacked& stacked : loop.stacked) {
      Stack(stacked, iteration);
    }
    repeats = Carry(loop) && repeatable;
  }
}

}  // namespace tenon
