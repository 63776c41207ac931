#include "run/interpreter.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "run/task_description.h"

namespace tenon {

Interpreter::Interpreter(std::shared_ptr<EngineState> engine)
    : budget_(engine->host.Budget().CreateSibling()),
      entry_(&engine->program.entries.front()),
      has_result_(engine->program.labels.size()) {
  workspace_.engine = std::move(engine);
  const auto add_arena = [&](const TensorHandleFactory* factory) {
    if (std::ranges::count(workspace_.arenas, factory, &Workspace::Arena::factory) == 0) {
      workspace_.arenas.push_back({factory, MemoryGroup(*factory)});
    }
  };
  add_arena(&Engine().host);
  for (const BackendEntry& entry : Engine().backends) {
    workspace_.queues.push_back(
        entry.backend != nullptr ? entry.backend->CreateQueue(Engine().weights) : nullptr);
    std::ranges::for_each(entry.factories, add_arena);
  }
  for (const std::string& label : Engine().program.labels) {
    workspace_.wires.emplace_back(label);
  }
  for (const auto& [wire, values] : Engine().program.constants) {
    workspace_.wires[wire].Bind(Memory::FromPointer(values.Data(), values.Info().ByteSize()), {},
                                values.Info());
  }
  ResetState();
  for (const CompiledStage& stage : Engine().stages) {
    executions_.emplace_back(stage.plan_capacity);
  }
}

Interpreter::~Interpreter() {
  Control().Cancel();
  // This may be the only thread that could start a waiting run.
  if (const std::function<void()> waiting = Engine().run_queue.Withdraw(this)) {
    waiting();
  }
  activity_.WaitUntilIdle();
  try {
    Control().Settle();
  } catch (...) {  // NOLINT(bugprone-empty-catch): no one is left to tell of a lost device
  }
}

void Interpreter::SelectSignature(std::string_view name) {
  const Program& program = Engine().program;
  if (name.empty()) {
    entry_ = &program.entries.front();
    signature_ = nullptr;
    return;
  }
  for (const auto& [point, entry] : program.signatures) {
    if (point.signature.name == name) {
      RequireSupported(point.refusal.empty(), "signature '{}': {}", name, point.refusal);
      entry_ = &program.entries[entry];
      signature_ = &point.signature;
      return;
    }
  }
  std::vector<std::string> names;
  for (const Signature& signature : Engine().signatures) {
    names.push_back(Format("'{}'", signature.name));
  }
  Fail(ErrorCode::InvalidArgument, "there is no signature named '{}'; the network has: {}", name,
       names.empty() ? "none" : Join(names));
}

void Interpreter::AppendPlanKey(const Stage& stage) {
  for (const int wire : stage.input_wires) {
    const Shape& shape = workspace_.wires[wire].Info().shape;
    key_.push_back(shape.Rank());
    key_.insert(key_.end(), shape.begin(), shape.end());
  }
  for (const int input : stage.keyed_inputs) {
    const Wire& wire = Await(stage.input_wires[input]);
    const size_t start = key_.size();
    key_.resize(start + DivideRoundingUp(wire.Info().ByteSize(), sizeof(int64_t)));
    wire.CopyTo(key_.data() + start);
  }
}

std::shared_ptr<const Plan> Interpreter::MakePlan(CompiledStage& stage, size_t plan_key_size) {
  std::vector<TensorView> inputs;
  inputs.reserve(stage.stage.input_wires.size());
  for (const int wire : stage.stage.input_wires) {
    inputs.emplace_back(nullptr, workspace_.wires[wire].Info());
  }
  std::vector<Tensor> keyed;
  for (const int input : stage.stage.keyed_inputs) {
    const MutableTensorView values = keyed.emplace_back(inputs[input].Info()).MutableView();
    workspace_.wires[stage.stage.input_wires[input]].CopyTo(values.MutableData());
    inputs[input] = keyed.back().View();
  }
  const CacheKey key(key_.begin(), key_.begin() + static_cast<ptrdiff_t>(plan_key_size));
  return stage.planner.GetPlan(key, inputs);
}

void Interpreter::DescribeOutputs(const Stage& stage, const Plan& plan) {
  for (int output = 0; output < std::ssize(stage.output_wires); ++output) {
    const Value& value = *stage.graph.OutputLayer(output).Input(0);
    workspace_.wires[stage.output_wires[output]].Describe(plan.InfoOf(value));
  }
}

Execution& Interpreter::Select(int stage_index) {
  CompiledStage& stage = Engine().stages[stage_index];
  key_.clear();
  AppendPlanKey(stage.stage);
  const size_t plan_key_size = key_.size();
  AppendBoundaryKey(stage, workspace_.wires, key_);
  if (const auto* cached = executions_[stage_index].Find(key_)) {
    DescribeOutputs(stage.stage, (*cached)->GetPlan());
    return **cached;
  }
  const Profiler::Scope scope(workspace_.profiler, nullptr, [] {
    return ProfileEvent{.kind = ProfileEvent::Kind::Plan, .name = "plan"};
  });
  std::shared_ptr<const Plan> plan = MakePlan(stage, plan_key_size);
  DescribeOutputs(stage.stage, *plan);
  return *executions_[stage_index].Insert(
      key_, std::make_unique<Execution>(workspace_, stage, std::move(plan)));
}

void Interpreter::Prepare(const std::vector<TensorInfo>& inputs) {
  const Instructions& instructions = entry_->instructions;
  const int* first = instructions.empty() ? nullptr : std::get_if<int>(&instructions[0].action);
  if (first == nullptr || !Engine().stages[*first].stage.keyed_inputs.empty()) {
    return;
  }
  const BudgetScope budgeted(budget_.get());
  // Planning describes the wires, so it works on stand-ins, and the real ones keep their tensors.
  std::vector<Wire> wires = workspace_.wires;
  wires.swap(workspace_.wires);
  try {
    for (size_t input = 0; input < inputs.size(); ++input) {
      Inputs()[input].Unbind();
      Inputs()[input].Describe(inputs[input]);
    }
    Select(*first);
  } catch (...) {
    wires.swap(workspace_.wires);
    throw;
  }
  wires.swap(workspace_.wires);
}

void Interpreter::RequireSeparate(const Wire& output) {
  for (const std::span<Wire> wires : {Inputs(), Outputs()}) {
    for (const Wire& other : wires) {
      Require(&other == &output || !other.IsBound() || !output.Overlaps(other),
              "{} overlaps {}: bind it to memory of its own", output.Label(), other.Label());
    }
  }
}

void Interpreter::RunStage(int stage_index) {
  // The stages share the arenas, which this one may replace.
  Control().Settle();
  Execution& execution = Select(stage_index);
  for (const int index : Engine().stages[stage_index].stage.output_wires) {
    Wire& wire = workspace_.wires[index];
    wire.IsBound() ? RequireSeparate(wire) : wire.Provide(Engine().host, Inputs());
  }
  execution.RequireCopiesAllowed();
  try {
    execution.Connect();
  } catch (...) {
    executions_[stage_index].DropLatest();
    throw;
  }
  // A device that imports a dma-buf keeps it coherent itself, and need not wait for the host.
  for (const Boundary& boundary : execution.Boundaries()) {
    const Slot& slot = Engine().stages[stage_index].schedule.slots[boundary.slot];
    if (boundary.obstacle != nullptr || slot.factory == &Engine().host) {
      BeginCpuAccess(boundary.wire);
    }
  }
  execution.Run();
}

void Interpreter::BeginCpuAccess(int index) {
  if (Wire& wire = workspace_.wires[index]; wire.GetMemory().Source() == MemorySource::DmaBuf) {
    Control().Enter(nullptr);
    wire.BeginCpuAccess(std::cmp_greater_equal(index, FirstOutput()));
  }
}

void Interpreter::EndCpuAccess() {
  const size_t ports = Inputs().size() + Outputs().size();
  for (Wire& wire : std::span(workspace_.wires).subspan(entry_->first_wire, ports)) {
    if (wire.HasCpuAccess()) {
      Control().Settle();
      wire.EndCpuAccess();
    }
  }
}

void Interpreter::RunEntry(const RunOptions& options, bool wait, Fence& fence) {
  const Profiler::Scope scope(workspace_.profiler, nullptr, [] {
    return ProfileEvent{.kind = ProfileEvent::Kind::Run, .name = "run"};
  });
  Control().Begin(options);
  const WatchScope watched(&Control());
  const BudgetScope budgeted(budget_.get());
  Perform(entry_->instructions);
  EndCpuAccess();
  if (wait || workspace_.profiler != nullptr) {
    Control().Settle();
  } else {
    fence = Control().Submit();
  }
}

Fence Interpreter::Run(const RunOptions& options, bool wait) {
  for (const Wire& input : Inputs()) {
    Require(input.IsBound(), "{} has not been set", input.Label());
  }
  const auto results = has_result_.begin() + static_cast<ptrdiff_t>(FirstOutput());
  std::fill_n(results, Outputs().size(), false);
  Fence fence;
  try {
    RunEntry(options, wait, fence);
  } catch (...) {
    // The caller may free its buffers now, so nothing must be left working on them.
    try {
      Control().Settle();
    } catch (const Error&) {  // NOLINT(bugprone-empty-catch)
      // The first failure is the one to report.
    }
    EndCpuAccess();
    throw;
  }
  std::fill_n(results, Outputs().size(), true);
  for (const Carried& state : entry_->updated_states) {
    Wire& current = workspace_.wires[state.current];
    Wire& next = workspace_.wires[state.next];
    Control().IsSettled() ? current.Follow(next) : current.Trade(next);
  }
  return fence;
}

std::vector<BoundaryCopy> Interpreter::Copies() {
  std::vector<BoundaryCopy> copies;
  const size_t input_count = Inputs().size();
  for (Executions& executions : executions_) {
    if (executions.Latest() == nullptr) {
      continue;
    }
    for (const Boundary& boundary : (*executions.Latest())->Boundaries()) {
      const size_t index = boundary.wire - entry_->first_wire;
      if (boundary.obstacle != nullptr && index < input_count + Outputs().size()) {
        const Port& port =
            index < input_count ? entry_->inputs[index] : entry_->outputs[index - input_count];
        copies.push_back({port.name, boundary.is_output,
                          workspace_.wires[boundary.wire].Info().ByteSize(), boundary.obstacle});
      }
    }
  }
  return copies;
}

std::map<std::string, int64_t> Interpreter::CountMultiplyAdds() {
  std::map<std::string, int64_t> counts;
  for (size_t stage = 0; stage < executions_.size(); ++stage) {
    const auto* latest = executions_[stage].Latest();
    for (const Task& task : Engine().stages[stage].schedule.tasks) {
      if (latest != nullptr && task.step != nullptr) {
        counts[Engine().backends[task.backend].id] +=
            MultiplyAdds(*task.step, (*latest)->GetPlan());
      }
    }
  }
  return counts;
}

ContextMemory Interpreter::GetMemoryUsage() {
  ContextMemory usage;
  for (Executions& executions : executions_) {
    if (executions.Latest() != nullptr) {
      const ContextMemory stage = (*executions.Latest())->GetMemoryUsage();
      usage.arena_bytes = std::max(usage.arena_bytes, stage.arena_bytes);
      usage.arena_lower_bound = std::max(usage.arena_lower_bound, stage.arena_lower_bound);
    }
  }
  for (const Workspace::Arena& arena : workspace_.arenas) {
    usage.held_bytes += arena.owner.HeldBytes();
  }
  for (const Wire& wire : workspace_.wires) {
    usage.held_bytes += wire.HeldBytes();
  }
  return usage;
}

void Interpreter::Trim() {
  for (Executions& executions : executions_) {
    executions.Clear();
  }
  for (Workspace::Arena& arena : workspace_.arenas) {
    arena.owner.Free();
  }
  for (Wire& wire : workspace_.wires) {
    wire.Trim(workspace_.wires);
  }
}

void Interpreter::SetProfiling(bool on) {
  if (on && !profiler_) {
    profiler_.emplace();
  }
  workspace_.profiler = on ? &*profiler_ : nullptr;
}

std::vector<ProfileEvent> Interpreter::TakeProfile() {
  return profiler_ ? profiler_->Take() : std::vector<ProfileEvent>();
}

void Interpreter::RegisterDebugCallback(DebugCallback callback) {
  workspace_.debug_callback = std::move(callback);
  ++workspace_.debug_revision;
}

}  // namespace tenon
