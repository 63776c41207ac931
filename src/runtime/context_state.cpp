#include "runtime/context_state.h"

#include <algorithm>

#include "base/arithmetic.h"
#include "base/strided_copy.h"

namespace tenon {
namespace {

void CopyDense(const Wire& wire, void* target) {
  const TensorInfo& info = wire.Info();
  RequireSupported(wire.GetMemory().Pointer() != nullptr,
                   "{} decides a shape, so it must be in memory that the host can read",
                   wire.Label());
  CopyStrided(info.shape, SizeOf(info.type), wire.GetMemory().Pointer(), wire.GetStrides(), target,
              DenseStrides(info.shape));
}

}  // namespace

ContextState::ContextState(std::shared_ptr<EngineState> engine)
    : has_result_(engine->outputs.size()) {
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
  for (const Port& input : Engine().inputs) {
    workspace_.wires.emplace_back(Format("input '{}'", input.name));
  }
  for (const Port& output : Engine().outputs) {
    workspace_.wires.emplace_back(Format("output '{}'", output.name));
  }
  workspace_.wires.resize(Engine().staged.wire_count, Wire("a tensor between stages"));
  for (size_t stage = 0; stage < Engine().stages.size(); ++stage) {
    executions_.emplace_back(Engine().options.plan_cache_size);
  }
}

ContextState::~ContextState() {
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

void ContextState::AppendPlanKey(const Stage& stage) {
  for (const int wire : stage.input_wires) {
    const Shape& shape = workspace_.wires[wire].Info().shape;
    key_.push_back(shape.Rank());
    key_.insert(key_.end(), shape.begin(), shape.end());
  }
  for (const int input : stage.keyed_inputs) {
    Control().Enter(nullptr);
    BeginCpuAccess(stage.input_wires[input]);
    const Wire& wire = workspace_.wires[stage.input_wires[input]];
    const size_t start = key_.size();
    key_.resize(start + DivideRoundingUp(wire.Info().ByteSize(), sizeof(int64_t)));
    CopyDense(wire, key_.data() + start);
  }
}

std::shared_ptr<const Plan> ContextState::MakePlan(CompiledStage& stage, size_t plan_key_size) {
  std::vector<TensorView> inputs;
  inputs.reserve(stage.stage.input_wires.size());
  for (const int wire : stage.stage.input_wires) {
    inputs.emplace_back(nullptr, workspace_.wires[wire].Info());
  }
  std::vector<Tensor> keyed;
  for (const int input : stage.stage.keyed_inputs) {
    const MutableTensorView values = keyed.emplace_back(inputs[input].Info()).MutableView();
    CopyDense(workspace_.wires[stage.stage.input_wires[input]], values.MutableData());
    inputs[input] = keyed.back().View();
  }
  const CacheKey key(key_.begin(), key_.begin() + static_cast<ptrdiff_t>(plan_key_size));
  return stage.planner.GetPlan(key, inputs);
}

void ContextState::DescribeOutputs(const Stage& stage, const Plan& plan) {
  for (int output = 0; output < std::ssize(stage.output_wires); ++output) {
    const Value& value = *stage.graph.OutputLayer(output).Input(0);
    workspace_.wires[stage.output_wires[output]].Describe(plan.InfoOf(value));
  }
}

Execution& ContextState::Select(int stage_index) {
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

void ContextState::Prepare(const std::vector<TensorInfo>& inputs) {
  if (!Engine().stages.front().stage.keyed_inputs.empty()) {
    return;
  }
  // Planning describes the wires, so it works on stand-ins, and the real ones keep their tensors.
  std::vector<Wire> wires = workspace_.wires;
  wires.swap(workspace_.wires);
  try {
    for (size_t input = 0; input < inputs.size(); ++input) {
      Inputs()[input].Unbind();
      Inputs()[input].Describe(inputs[input]);
    }
    Select(0);
  } catch (...) {
    wires.swap(workspace_.wires);
    throw;
  }
  wires.swap(workspace_.wires);
}

void ContextState::RequireSeparate(const Wire& output) {
  for (const std::span<Wire> wires : {Inputs(), Outputs()}) {
    for (const Wire& other : wires) {
      Require(&other == &output || !other.IsBound() || !output.Overlaps(other),
              "{} overlaps {}: bind it to memory of its own", output.Label(), other.Label());
    }
  }
}

void ContextState::RunStage(int stage_index) {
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

void ContextState::BeginCpuAccess(int index) {
  if (Wire& wire = workspace_.wires[index]; wire.GetMemory().Source() == MemorySource::DmaBuf) {
    Control().Enter(nullptr);
    wire.BeginCpuAccess(index >= std::ssize(Inputs()));
  }
}

void ContextState::EndCpuAccess() {
  for (Wire& wire : workspace_.wires) {
    if (wire.HasCpuAccess()) {
      Control().Settle();
      wire.EndCpuAccess();
    }
  }
}

void ContextState::RunStages(const RunOptions& options, bool wait, Fence& fence) {
  const Profiler::Scope scope(workspace_.profiler, nullptr, [] {
    return ProfileEvent{.kind = ProfileEvent::Kind::Run, .name = "run"};
  });
  Control().Begin(options);
  for (int stage = 0; stage < std::ssize(executions_); ++stage) {
    // The stages share the arenas, which the next one may replace.
    Control().Settle();
    RunStage(stage);
  }
  EndCpuAccess();
  if (wait || workspace_.profiler != nullptr) {
    Control().Settle();
  } else {
    fence = Control().Submit();
  }
}

Fence ContextState::Run(const RunOptions& options, bool wait) {
  for (const Wire& input : Inputs()) {
    Require(input.IsBound(), "{} has not been set", input.Label());
  }
  std::fill(has_result_.begin(), has_result_.end(), false);
  Fence fence;
  try {
    RunStages(options, wait, fence);
  } catch (...) {
    // The caller may free its buffers now, so nothing must be left working on them.
    Control().Settle();
    EndCpuAccess();
    throw;
  }
  std::fill(has_result_.begin(), has_result_.end(), true);
  return fence;
}

std::vector<BoundaryCopy> ContextState::Copies() {
  std::vector<BoundaryCopy> copies;
  const size_t input_count = Inputs().size();
  for (Executions& executions : executions_) {
    if (executions.Latest() == nullptr) {
      continue;
    }
    for (const Boundary& boundary : (*executions.Latest())->Boundaries()) {
      const size_t wire = boundary.wire;
      if (boundary.obstacle != nullptr && wire < input_count + Outputs().size()) {
        const Port& port =
            wire < input_count ? Engine().inputs[wire] : Engine().outputs[wire - input_count];
        copies.push_back({port.name, boundary.is_output, workspace_.wires[wire].Info().ByteSize(),
                          boundary.obstacle});
      }
    }
  }
  return copies;
}

ContextMemory ContextState::GetMemoryUsage() {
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

void ContextState::Trim() {
  for (Executions& executions : executions_) {
    executions.Clear();
  }
  for (Workspace::Arena& arena : workspace_.arenas) {
    arena.owner.Free();
  }
  for (Wire& wire : workspace_.wires) {
    wire.Trim(Inputs());
  }
}

void ContextState::SetProfiling(bool on) {
  if (on && !profiler_) {
    profiler_.emplace();
  }
  workspace_.profiler = on ? &*profiler_ : nullptr;
}

std::vector<ProfileEvent> ContextState::TakeProfile() {
  return profiler_ ? profiler_->Take() : std::vector<ProfileEvent>();
}

void ContextState::RegisterDebugCallback(DebugCallback callback) {
  workspace_.debug_callback = std::move(callback);
  ++workspace_.debug_revision;
}

}  // namespace tenon
