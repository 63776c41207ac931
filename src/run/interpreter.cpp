#include "run/interpreter.h"

#include <algorithm>
#include <ranges>

#include "base/arithmetic.h"

namespace tenon {
namespace {

size_t WordsOf(const TensorInfo& info) {
  return DivideRoundingUp(info.ByteSize(), sizeof(int64_t));
}

ProfileEvent DescribePlanning() {
  return {.kind = ProfileEvent::Kind::Plan, .name = "plan"};
}

void DroppingOnFailure(ExecutionCache& cache, const auto& change_latest) {
  try {
    change_latest();
  } catch (...) {
    cache.DropLatest();
    throw;
  }
}

/// Planning describes the variables. For a scope it gets copies, and the real ones keep their
/// tensors.
class StandIns {
 public:
  explicit StandIns(std::vector<Variable>& variables) : variables_(variables), real_(variables) {
    variables_.swap(real_);
  }
  StandIns(const StandIns&) = delete;
  StandIns& operator=(const StandIns&) = delete;
  ~StandIns() { variables_.swap(real_); }

 private:
  std::vector<Variable>& variables_;
  std::vector<Variable> real_;
};

}  // namespace

Interpreter::Interpreter(EngineState& engine)
    : workspace_(engine),
      budget_(engine.host.Budget().CreateSibling()),
      entry_(&engine.program.entries.front()),
      carried_into_(engine.program.carried_into),
      feedback_(engine.program.entries.size()),
      overlaid_(engine.program.labels.size()),
      has_result_(engine.program.labels.size()) {
  const auto add_arena = [&](const TensorHandleFactory* factory) {
    if (std::ranges::count(workspace_.arenas, factory, &Arena::factory) == 0) {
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
    workspace_.variables.emplace_back(label);
  }
  for (const auto& [variable, values] : Engine().program.constants) {
    workspace_.variables[variable].Bind(
        Memory::FromPointer(values.Data(), values.Info().ByteSize()), {}, values.Info());
  }
  ResetState();
  for (const Stage& stage : Engine().program.stages) {
    executions_.emplace_back(workspace_, stage);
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
  const auto names = std::views::transform(
      Engine().signatures, [](const Signature& any) { return Format("'{}'", any.name); });
  Fail(ErrorCode::InvalidArgument, "there is no signature named '{}'; the network has: {}", name,
       names.empty() ? "none" : Join(names));
}

void Interpreter::MakeKey(const Stage& stage) {
  BudgetedVector<int64_t>& shapes = key_.shapes;
  shapes.clear();
  for (const int input : stage.keyed_inputs) {
    const Variable& variable = Await(stage.input_variables[input]);
    const size_t start = shapes.size();
    shapes.resize(start + WordsOf(variable.Info()));
    variable.CopyTo(shapes.data() + start);
  }
  for (const int variable : stage.input_variables) {
    const Shape& shape = workspace_.variables[variable].Info().shape;
    for (const int64_t size : shape) {
      shapes.push_back(size);
    }
    shapes.push_back(shape.Rank());
  }
  key_.boundaries.clear();
  AppendBoundaryKey(stage, workspace_.variables, key_.boundaries);
}

Execution& Interpreter::Plan(int stage_index, bool keeps_latest) {
  const Stage& stage = Engine().program.stages[stage_index];
  stage_inputs_.clear();
  for (const int variable : stage.input_variables) {
    stage_inputs_.emplace_back(nullptr, workspace_.variables[variable].Info());
  }
  const int64_t* values = key_.shapes.data();
  for (const int input : stage.keyed_inputs) {
    stage_inputs_[input] = {values, stage_inputs_[input].Info()};
    values += WordsOf(stage_inputs_[input].Info());
  }
  return executions_[stage_index].Plan(key_, stage_inputs_, keeps_latest);
}

void Interpreter::DescribeOutputs(const Stage& stage, const Shapes& shapes) {
  for (const auto& [tensor, variable, is_output] : stage.Outputs()) {
    workspace_.variables[variable].Describe(shapes.InfoOf(stage.tensors[tensor].value_id));
  }
}

void Interpreter::OverlayUpdates(const Stage& stage, Execution& execution) {
  overlaid_.Clear();
  for (int number = 0; number < std::ssize(stage.updates); ++number) {
    const Update& update = stage.updates[number];
    Variable& current = workspace_.variables[update.variables.current];
    Variable& next = workspace_.variables[update.variables.next];
    if (carried_into_[update.variables.next] == update.variables.current && !next.IsEmpty() &&
        current.IsSoleOwner(Inputs()) && execution.CanUpdateInPlace(number)) {
      next.Overlay(Engine().host, current, update.axis);
      next.Trim(Inputs());
      overlaid_.Add(update.variables.next);
    }
  }
}

void Interpreter::ProvideOutputs(const Stage& stage) {
  for (const int index : stage.output_variables) {
    if (Variable& output = workspace_.variables[index]; output.IsBound()) {
      RequireSeparate(output);
    } else if (!overlaid_.Has(index)) {
      output.Provide(Engine().host, Inputs());
    }
  }
}

Execution& Interpreter::Select(int stage_index) {
  const Stage& stage = Engine().program.stages[stage_index];
  ExecutionCache& cache = executions_[stage_index];
  MakeKey(stage);
  Execution* found = cache.Find(key_);
  const Profiler::Scope scope(found == nullptr ? workspace_.profiler : nullptr, nullptr,
                              DescribePlanning);
  Execution& execution = found != nullptr ? *found : Plan(stage_index, false);
  DescribeOutputs(stage, execution.GetShapes());
  OverlayUpdates(stage, execution);
  DroppingOnFailure(cache, [&] { execution.Fit(); });
  ProvideOutputs(stage);
  for (const Boundary& boundary : execution.Boundaries()) {
    RequireCopyAllowed(boundary, workspace_.variables[boundary.variable]);
  }
  DroppingOnFailure(cache, [&] { execution.Connect(); });
  return execution;
}

std::vector<Shape> Interpreter::Prepare(const std::vector<TensorInfo>& inputs) {
  std::vector<Shape> shapes;
  shapes.reserve(entry_->outputs.size());
  for (const Port& output : entry_->outputs) {
    shapes.push_back(output.info.shape);
  }
  const Instructions& instructions = entry_->instructions;
  const int* first = instructions.empty() ? nullptr : std::get_if<int>(&instructions[0].action);
  if (first == nullptr || !Engine().program.stages[*first].keyed_inputs.empty()) {
    return shapes;
  }
  const Stage& stage = Engine().program.stages[*first];
  const BudgetScope budgeted(budget_.get());
  const StandIns stand_ins(workspace_.variables);
  for (size_t input = 0; input < inputs.size(); ++input) {
    Inputs()[input] = Variable("");
    Inputs()[input].Describe(inputs[input]);
  }
  MakeKey(stage);
  Execution* found = executions_[*first].Find(key_);
  const Profiler::Scope scope(found == nullptr ? workspace_.profiler : nullptr, nullptr,
                              DescribePlanning);
  Execution& execution = found != nullptr ? *found : Plan(*first, true);
  executions_[*first].PinLatest();
  DescribeOutputs(stage, execution.GetShapes());
  DroppingOnFailure(executions_[*first], [&] { execution.Fit(); });
  for (const int variable : stage.output_variables) {
    if (const size_t output = variable - FirstOutput(); output < shapes.size()) {
      shapes[output] = workspace_.variables[variable].Info().shape;
    }
  }
  return shapes;
}

void Interpreter::RequireSeparate(const Variable& output) {
  for (const std::span<Variable> variables : {Inputs(), Outputs()}) {
    for (const Variable& other : variables) {
      Require(&other == &output || !other.IsBound() || !output.Overlaps(other),
              "{} overlaps {}: bind it to memory of its own", output.Label(), other.Label());
    }
  }
}

void Interpreter::RunStage(int stage_index) {
  // The stages share the arenas, which this one may replace.
  Control().Settle();
  Execution& execution = Select(stage_index);
  // A device that imports a dma-buf keeps it coherent itself, and need not wait for the host.
  for (const Boundary& boundary : execution.Boundaries()) {
    const StageTensor& tensor = Engine().program.stages[stage_index].tensors[boundary.tensor];
    if (boundary.obstacle != nullptr || tensor.factory == &Engine().host) {
      BeginCpuAccess(boundary.variable);
    }
  }
  execution.Run();
}

void Interpreter::BeginCpuAccess(int index) {
  if (Variable& variable = workspace_.variables[index];
      variable.GetMemory().Source() == MemorySource::DmaBuf) {
    Control().Enter(nullptr);
    variable.BeginCpuAccess(std::cmp_greater_equal(index, FirstOutput()));
  }
}

void Interpreter::EndCpuAccess() {
  const size_t ports = Inputs().size() + Outputs().size();
  for (Variable& variable :
       std::span(workspace_.variables).subspan(entry_->first_variable, ports)) {
    if (variable.HasCpuAccess()) {
      Control().Settle();
      variable.EndCpuAccess();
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
  RequireFeedbackFits();
  EndCpuAccess();
  if (wait || workspace_.profiler != nullptr) {
    Control().Settle();
  } else {
    fence = Control().Submit();
  }
}

Fence Interpreter::Run(const RunOptions& options, bool wait) {
  for (const Variable& input : Inputs()) {
    Require(input.HasMemory(), "{} has not been set", input.Label());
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
    workspace_.undo_log.Undo();
    EndCpuAccess();
    throw;
  }
  std::fill_n(results, Outputs().size(), true);
  workspace_.undo_log.Clear();
  CarryOver();
  return fence;
}

}  // namespace tenon
