#include "tenon/engine.h"

#include <algorithm>
#include <set>

#include "base/check.h"
#include "base/source_file.h"
#include "base/usable_cores.h"
#include "compile/options.h"
#include "graph/run_count.h"
#include "run/engine_state.h"
#include "run/interpreter.h"

namespace tenon {
namespace {

CompileOptions Checked(const CompileOptions& options, const Network& network) {
  Require(!network.Outputs().empty(), "the network has no outputs: add one before compiling it");
  CheckOptions(options);
  if (!options.pinned_layers.empty()) {
    std::set<std::string> names;
    for (const SourceLayer& layer : network.Layers()) {
      names.insert(layer.name);
    }
    for (const auto& [name, backend] : options.pinned_layers) {
      Require(names.contains(name), "cannot pin '{}': the network has no layer of that name", name);
    }
  }
  return options;
}

/// Schedules the stages, whose indices are in no order, and reports the layers in that of a run.
void ScheduleAll(const Instructions& instructions, const std::function<void(int)>& schedule,
                 Placement& report) {
  for (const Instruction& instruction : instructions) {
    if (const int* stage = std::get_if<int>(&instruction.action)) {
      schedule(*stage);
      continue;
    }
    report.layers.push_back(instruction.layer);
    report.edges.insert(report.edges.end(), instruction.edges.begin(), instruction.edges.end());
    if (const auto* branch = std::get_if<Branch>(&instruction.action)) {
      ScheduleAll(branch->if_true, schedule, report);
      ScheduleAll(branch->if_false, schedule, report);
    } else {
      ScheduleAll(std::get<Loop>(instruction.action).body, schedule, report);
    }
  }
}

RunQueue MakeRunQueue(const CompileOptions& options, const ThreadPool& pool) {
  const int cores = pool.Cores().empty() ? UsableCores() : static_cast<int>(pool.Cores().size());
  const int runs =
      options.concurrent_runs > 0 ? options.concurrent_runs : std::max(1, cores / pool.Size());
  return {runs, options.queue_capacity, pool.Cores(), std::max({cores, runs, pool.Size()})};
}

}  // namespace

EngineState::EngineState(const Network& network, const CompileOptions& compile_options,
                         std::shared_ptr<MemoryBudget> budget)
    : options(Checked(compile_options, network)),
      states(network.States()),
      signatures(network.Signatures()),
      files(GraphOf(network).GetAnnotations().files),
      thread_pool(options.thread_pool != nullptr
                      ? options.thread_pool
                      : std::make_shared<ThreadPool>(ThreadPoolOptions{options.threads})),
      host(options.allocator, std::move(budget)),
      weights(host, options, *thread_pool),
      backends(StartBackends(options, {*thread_pool,
                                       host,
                                       weights,
                                       options.winograd,
                                       options.prefer_memory,
                                       options.float16_storage,
                                       {},
                                       options.tune,
                                       options.on_tuning})),
      program(BuildProgram(GraphOf(network), {options.optimize, Float32Layers(backends, options)})),
      run_queue(MakeRunQueue(options, *thread_pool)) {
  host.SetRoomToSpare(options.max_memory_bytes == 0);
  for (const BackendEntry& entry : backends) {
    placement.backends.push_back({entry.id, entry.backend != nullptr
                                                ? entry.backend->GetDescription()
                                                : "unavailable: " + entry.failure});
    for (const TensorHandleFactory* factory : entry.factories) {
      host.RaiseAlignment(factory->GetImportAlignment());
    }
  }
  const std::vector<StagePlacement> places = PlaceLayers(program.stages, backends, options);
  std::vector<Schedule> schedules(places.size());
  const auto schedule = [&](int index) {
    schedules[index] =
        BuildSchedule(program.stages[index], places[index], backends, host, placement);
  };
  for (const Entry& entry : program.entries) {
    ScheduleAll(entry.instructions, schedule, placement);
  }
  for (size_t index = 0; index < places.size(); ++index) {
    stages.emplace_back(program.stages[index], std::move(schedules[index]), host);
  }
}

EngineState::~EngineState() {
  // Constants in a device's memory must go while its back end is still there.
  TakePrepared();
  held_weights.Clear();
  stages.clear();
  weights.Trim();
}

void EngineState::Prepare() {
  std::vector<TensorInfo> inputs;
  for (const Port& input : program.entries.front().inputs) {
    inputs.push_back(input.info);
  }
  std::unique_ptr<Interpreter> interpreter;
  if (std::ranges::all_of(inputs, [](const TensorInfo& info) { return info.shape.IsKnown(); })) {
    interpreter = std::make_unique<Interpreter>(*this);
    interpreter->Prepare(inputs);
  }
  if (!options.prefer_memory && !std::ranges::all_of(files, &SourceFile::IsInMemory)) {
    for (int index = 0; index < std::ssize(stages); ++index) {
      if (interpreter == nullptr || !interpreter->HasPlanned(index)) {
        held_weights.TakeIn(stages[index].schedule, backends, program.stages[index].is_in_branch);
      }
    }
  }
  file_digests.Store();
  prepared_ = interpreter.release();
}

std::unique_ptr<Interpreter> EngineState::TakePrepared() {
  return std::unique_ptr<Interpreter>(prepared_.exchange(nullptr));
}

Engine::Engine(std::shared_ptr<EngineState> state) : state_(std::move(state)) {}

Context Engine::CreateContext() const {
  return Context(state_);
}

const std::vector<Port>& Engine::Inputs() const {
  return state_->program.entries.front().inputs;
}

const std::vector<Port>& Engine::Outputs() const {
  return state_->program.entries.front().outputs;
}

const std::vector<Port>& Engine::States() const {
  return state_->states;
}

const std::vector<Signature>& Engine::Signatures() const {
  return state_->signatures;
}

const Placement& Engine::GetPlacement() const {
  return state_->placement;
}

int Engine::Threads() const {
  return state_->thread_pool->Size();
}

std::string Engine::FileDigest() const {
  std::vector<Digest> digests;
  digests.reserve(state_->files.size());
  for (const auto& file : state_->files) {
    digests.push_back(file->ContentDigest(*state_->thread_pool));
  }
  // The order in which a reader meets external files may depend on its options.
  std::ranges::sort(digests);
  const Digest all = DigestOfList<Digest>(digests);
  return Format("{:016x}{:016x}", all[0], all[1]);
}

EngineMemory Engine::GetMemoryUsage() const {
  return {state_->weights.HeldBytes(), state_->host.HeldBytes() + state_->weights.HugePageBytes(),
          state_->executions};
}

void Engine::Trim() const {
  state_->TakePrepared();
  state_->held_weights.Clear();
  state_->weights.Trim();
}

Engine Compile(const Network& network, const CompileOptions& options) {
  const auto compile = [&] {
    const auto budget = std::make_shared<MemoryBudget>(options.max_memory_bytes);
    const BudgetScope budgeted(budget.get());
    const auto state = NeedsRunCount(network)
                           ? std::make_shared<EngineState>(WithRunCount(network), options, budget)
                           : std::make_shared<EngineState>(network, options, budget);
    state->Prepare();
    return Engine(state);
  };
  return WithContext(compile, [] { return "cannot compile the network"; });
}

}  // namespace tenon
