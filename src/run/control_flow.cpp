// The part of a context that steers: branches and loops.
#include <cstring>

#include "base/check.h"
#include "run/interpreter.h"

namespace tenon {

const Wire& Interpreter::Await(int index) {
  Control().Enter(nullptr);
  BeginCpuAccess(index);
  return workspace_.wires[index];
}

template <class T>
T Interpreter::ReadOne(int index) {
  const Wire& wire = Await(index);
  Require(wire.Info().shape.ElementCount() == 1, "{} must have one element, and is {}",
          wire.Label(), wire.Info());
  T value{};
  wire.CopyTo(&value);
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
  const Wire& item = workspace_.wires[stacked.item];
  Wire& stack = workspace_.wires[stacked.stack];
  TensorInfo info = item.Info();
  info.shape = {iteration};
  for (const int64_t size : item.Info().shape) {
    info.shape.Append(size);
  }
  Require(iteration == 0 || info == stack.Info(),
          "{} is {} in iteration {}, which does not stack on the {} before it", item.Label(),
          item.Info(), iteration, stack.Info());
  const size_t offset = info.ByteSize();
  ++info.shape[0];
  item.CopyTo(stack.Hold(Engine().host, info, iteration > 0) + offset);
}

void Interpreter::Perform(const Loop& loop) {
  std::vector<Wire>& wires = workspace_.wires;
  const HostFactory& host = Engine().host;
  const auto limit = ReadOne<int64_t>(loop.limit);
  bool goes_on = ReadOne<uint8_t>(loop.first_condition) != 0;
  for (size_t index = 0; index < loop.carried.size(); ++index) {
    const Wire& initial = Await(loop.initial[index]);
    initial.CopyTo(wires[loop.carried[index].current].Hold(host, initial.Info()));
  }
  for (const Loop::Stacked& stacked : loop.stacked) {
    wires[stacked.stack].Hold(host, stacked.empty);
  }
  for (int64_t iteration = 0; goes_on && iteration < limit; ++iteration) {
    std::memcpy(wires[loop.iteration].Hold(host, {DataType::Int64}), &iteration, sizeof(iteration));
    Perform(loop.body);
    goes_on = ReadOne<uint8_t>(loop.next_condition) != 0;
    for (const Loop::Stacked& stacked : loop.stacked) {
      Stack(stacked, iteration);
    }
    for (const Carried& carried : loop.carried) {
      wires[carried.current].Trade(wires[carried.next]);
    }
  }
}

}  // namespace tenon
