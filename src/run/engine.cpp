#include "tenon/engine.h"

#include <algorithm>
#include <set>

#include "base/check.h"
#include "base/source_file.h"
#include "compile/options.h"
#include "compile/placement.h"
#include "compile/report.h"
#include "compile/schedule.h"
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

const char* CompilingFails() {
  return "cannot compile the network";
}

}  // namespace

EngineState::EngineState(Network network, const CompileOptions& compile_options,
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
      run_queue(options.concurrent_runs, options.queue_capacity, *thread_pool) {
  weights.OpenBundle(files);
  const auto recall = [&](const Graph& graph) { held_weights.RecallSmallResults(graph); };
  const auto is_finite = [&](const Constant& constant) { return weights.IsFinite(constant); };
  // On a device, the parts of a joined product would be copies.
  const bool regroups_weights = backends[0].id == "cpu" && options.pinned_layers.empty();
  program = BuildProgram(
      TakeGraph(std::move(network)),
      {options.optimize, Float32Layers(backends, options), recall, regroups_weights, is_finite});
  host.SetRoomToSpare(options.max_memory_bytes == 0);
  for (const BackendEntry& entry : backends) {
    for (const TensorHandleFactory* factory : entry.factories) {
      host.RaiseAlignment(factory->GetImportAlignment());
    }
  }
  PlaceLayers(program.stages, backends, options);
  for (Stage& stage : program.stages) {
    for (int id = 0; id < stage.graph.ValueCount(); ++id) {
      if (const Constant* constant = stage.graph.ValueById(id)->GetConstant()) {
        weights.Expect(*constant);
      }
    }
    Schedule(stage, backends, host);
  }
}

EngineState::~EngineState() {
  // Constants in a device's memory must go while its back end is still there.
  TakePrepared();
  held_weights.Clear();
  program.stages.clear();
  weights.Trim();
  delete placement;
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
    for (int index = 0; index < std::ssize(program.stages); ++index) {
      if (interpreter == nullptr || interpreter->Executions()[index].Latest() == nullptr) {
        held_weights.TakeIn(program.stages[index], backends);
      }
    }
  }
  weights.CloseBundle();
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
  std::atomic<const Placement*>& placement = state_->placement;
  if (placement == nullptr) {
    // Without a lock, which a fork would have to wait for: the first thread to finish wins.
    auto report =
        std::make_unique<const Placement>(ReportPlacement(state_->program, state_->backends));
    if (const Placement* none = nullptr; placement.compare_exchange_strong(none, report.get())) {
      return *report.release();
    }
  }
  return *placement;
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
  return Compile(WithContext([&] { return network; }, CompilingFails), options);
}

Engine Compile(Network&& network, const CompileOptions& options) {
  const auto compile = [&] {
    const auto budget = std::make_shared<MemoryBudget>(options.max_memory_bytes);
    const BudgetScope budgeted(budget.get());
    const auto state =
        std::make_shared<EngineState>(WithRunCount(std::move(network)), options, budget);
    state->Prepare();
    return Engine(state);
  };
  return WithContext(compile, CompilingFails);
}

}  // namespace tenon
