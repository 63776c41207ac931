// The part of a context that steers: branches and loops.
#include <cstring>

#include "base/check.h"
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
  for (int64_t iteration = 0; goes_on && iteration < limit; ++iteration) {
    std::memcpy(variables[loop.iteration].Hold(host, {DataType::Int64}), &iteration,
                sizeof(iteration));
    Perform(loop.body);
    goes_on = ReadOne<uint8_t>(loop.next_condition) != 0;
    for (const Loop::Stacked& stacked : loop.stacked) {
      Stack(stacked, iteration);
    }
    for (const Carried& carried : loop.carried) {
      variables[carried.current].Follow(variables[carried.next], true);
    }
  }
}

}  // namespace tenon
