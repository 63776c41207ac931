// The public face of a context: checking what the caller passes, and who may call when.
#include "tenon/context.h"

#include <algorithm>
#include <ranges>

#include "base/check.h"
#include "graph/evaluation.h"
#include "run/interpreter.h"
#include "run/run_promise.h"

namespace tenon {
namespace {

int FindPort(const std::vector<Port>& ports, const std::map<std::string, int>* aliases,
             const PortKey& key, const char* side) {
  if (const std::optional<int64_t>& index = key.Index()) {
    Require(*index >= 0 && *index < std::ssize(ports), "there is no {} {}: the network has {}",
            side, *index, ports.size());
    return static_cast<int>(*index);
  }
  if (aliases != nullptr) {
    for (const auto& [alias, index] : *aliases) {
      if (alias == key.Name()) {
        return index;
      }
    }
  }
  const auto found = std::ranges::find(ports, key.Name(), &Port::name);
  if (found == ports.end()) {
    const auto names =
        std::views::transform(ports, [](const Port& port) { return Format("'{}'", port.name); });
    Fail(ErrorCode::InvalidArgument, "there is no {} named '{}'; the network has: {}", side,
         key.Name(), Join(names));
  }
  return static_cast<int>(found - ports.begin());
}

int FindInput(const Interpreter& state, const PortKey& key) {
  const Signature* signature = state.GetSignature();
  return FindPort(state.GetEntry().inputs, signature ? &signature->inputs : nullptr, key, "input");
}

int FindOutput(const Interpreter& state, const PortKey& key) {
  const Signature* signature = state.GetSignature();
  return FindPort(state.GetEntry().outputs, signature ? &signature->outputs : nullptr, key,
                  "output");
}

/// The port's info with the caller's shape.
TensorInfo InputInfo(const Port& port, const Shape& shape) {
  Require(shape.IsKnown() && Fits(shape, port.info.shape),
          "input '{}' must have the shape {}, with every dimension given, and has {}", port.name,
          port.info.shape, shape);
  TensorInfo info{port.info.type, shape, port.info.quantization};
  // A known shape was checked with the network.
  if (!port.info.shape.IsKnown()) {
    WithContext([&] { CheckInfo(info); }, [&] { return Format("input '{}'", port.name); });
  }
  return info;
}

/// Turns the standard library's way to fail into Tenon's.
template <class Action>
decltype(auto) Allocating(const char* purpose, const Action& action) {
  try {
    return action();
  } catch (const std::bad_alloc&) {
    Fail(ErrorCode::OutOfMemory, "cannot {}: out of memory", purpose);
  }
}

Fence RunHere(Interpreter& state, const RunOptions& options, bool wait) {
  const Activity::Scope busy(state.GetActivity());
  state.Control().ForgetCancellation();
  return Allocating("run", [&] { return state.Run(options, wait); });
}

}  // namespace

Context::Context(std::shared_ptr<EngineState> engine) : state_(engine->TakePrepared()) {
  if (state_ == nullptr) {
    state_ = Allocating("create a context", [&] { return std::make_unique<Interpreter>(*engine); });
  }
  state_->KeepAlive(std::move(engine));
}

Context::Context(Context&& other) noexcept = default;

Context& Context::operator=(Context&& other) noexcept {
  Context old(std::move(other));
  state_.swap(old.state_);
  return *this;
}

Context::~Context() {
  if (state_ != nullptr && state_->GetActivity().IsOrphaned()) {
    [[maybe_unused]] const Interpreter* abandoned = state_.release();
  }
}

Interpreter& Context::Idle() const {
  Require(state_ != nullptr, "the context was moved from");
  state_->GetActivity().RequireIdle();
  state_->Control().Settle();  // After `Submit`, a device may still be at work.
  return *state_;
}

void Context::SelectSignature(std::string_view name) {
  Idle().SelectSignature(name);
}

void Context::SetInput(PortKey input, const TensorView& tensor) {
  Interpreter& state = Idle();
  const int index = FindInput(state, input);
  const Port& port = state.GetEntry().inputs[index];
  const TensorInfo& given = tensor.Info();
  Require(given.type == port.info.type, "input '{}' must be {}, and is {}: convert it", port.name,
          port.info, given);
  Require(!given.quantization || given.quantization == port.info.quantization,
          "input '{}' must have {}, and has {}", port.name, port.info.quantization,
          given.quantization);
  const TensorInfo info = InputInfo(port, given.shape);
  const size_t bytes = info.ByteSize();
  Require(tensor.Data() != nullptr || bytes == 0, "input '{}' has a null pointer", port.name);
  state.Inputs()[index].Bind(Memory::FromPointer(tensor.Data(), bytes), {}, info);
}

void Context::BindInput(PortKey input, const Memory& memory, const BindOptions& options) {
  Interpreter& state = Idle();
  const int index = FindInput(state, input);
  const Port& port = state.GetEntry().inputs[index];
  state.Inputs()[index].Bind(memory, options,
                             InputInfo(port, options.shape.value_or(port.info.shape)));
}

void Context::BindOutput(PortKey output, const Memory& memory, const BindOptions& options) {
  Interpreter& state = Idle();
  const int index = FindOutput(state, output);
  const Port& port = state.GetEntry().outputs[index];
  Require(!state.IsFedBack(index), "output '{}' is fed back, and so cannot be bound", port.name);
  Require(memory.IsWritable(), "output '{}' needs memory that can be written", port.name);
  Require(!options.shape || Fits(*options.shape, port.info.shape),
          "output '{}' has the shape {}, and not {}", port.name, port.info.shape,
          options.shape.value_or(Shape()));
  Variable& variable = state.Outputs()[index];
  port.info.shape.IsKnown() ? variable.Bind(memory, options, port.info)
                            : variable.Bind(memory, options);
  state.ForgetResult(index);
}

void Context::UnbindOutput(PortKey output) {
  Interpreter& state = Idle();
  const int index = FindOutput(state, output);
  if (state.Outputs()[index].IsBound()) {
    state.Outputs()[index].Unbind();
    state.ForgetResult(index);
  }
}

void Context::FeedBack(PortKey output, PortKey input) {
  Interpreter& state = Idle();
  Allocating("feed back",
             [&] { state.FeedBack(FindOutput(state, output), FindInput(state, input)); });
  UnbindOutput(output);
}

void Context::Truncate(PortKey input, int axis, int64_t length) {
  Interpreter& state = Idle();
  const int index = FindInput(state, input);
  Variable& variable = state.Inputs()[index];
  Require(variable.HasMemory(), "{} has not been set", variable.Label());
  Shape shape = variable.Info().shape;
  Require(axis >= -shape.Rank() && axis < shape.Rank(), "{} is {}, which has no axis {}",
          variable.Label(), variable.Info(), axis);
  int64_t& size = shape[axis + (axis < 0 ? shape.Rank() : 0)];
  Require(length >= 0 && length <= size, "{} is {}, and axis {} cannot be cut to {}",
          variable.Label(), variable.Info(), axis, length);
  size = length;
  variable.Truncate(InputInfo(state.GetEntry().inputs[index], shape).shape);
}

std::vector<Shape> Context::Prepare(const std::vector<Shape>& input_shapes) {
  Interpreter& state = Idle();
  const std::vector<Port>& ports = state.GetEntry().inputs;
  Require(input_shapes.size() == ports.size(), "the network has {} inputs, and got {} shapes",
          ports.size(), input_shapes.size());
  const Activity::Scope busy(state.GetActivity());
  return Allocating("plan", [&] {
    std::vector<TensorInfo> inputs;
    inputs.reserve(ports.size());
    for (size_t index = 0; index < ports.size(); ++index) {
      inputs.push_back(InputInfo(ports[index], input_shapes[index]));
    }
    return state.Prepare(inputs);
  });
}

void Context::Run(const RunOptions& options) {
  RunHere(Idle(), options, true);
}

Fence Context::Submit(const RunOptions& options) {
  return RunHere(Idle(), options, false);
}

void Context::RunAsync(std::function<void(std::exception_ptr)> done, const RunOptions& options) {
  Interpreter& state = Idle();
  Require(static_cast<bool>(done), "the callback is empty");
  RunQueue::Job job{&state, options.priority, {}, {}};
  job.is_stopped = [&state, deadline = options.deadline] {
    return state.Control().IsCancelled() ||
           (deadline && std::chrono::steady_clock::now() > *deadline);
  };
  job.run = [&state, options, done = std::move(done)] {
    std::exception_ptr failure;
    try {
      Allocating("run", [&] { state.Run(options, true); });
    } catch (...) {
      failure = std::current_exception();
    }
    state.GetActivity().EndAndNotify();
    try {
      done(std::move(failure));
    } catch (...) {  // NOLINT(bugprone-empty-catch): it has no caller to go to
    }
  };
  state.GetActivity().Begin();
  state.Control().ForgetCancellation();
  // The job may end, and its callback drop the context, before `Push` has returned.
  const std::shared_ptr<EngineState> engine = state.SharedEngine();
  try {
    engine->run_queue.Push(std::move(job));
  } catch (...) {
    state.GetActivity().End();
    throw;
  }
}

std::future<void> Context::RunAsync(const RunOptions& options) {
  const auto promise = std::make_shared<RunPromise>();
  std::future<void> future = promise->GetFuture();
  RunAsync([promise](std::exception_ptr failure) { promise->Keep(std::move(failure)); }, options);
  return future;
}

void Context::Cancel() {
  if (state_ != nullptr) {
    state_->Control().Cancel();
  }
}

TensorInfo Context::OutputInfo(PortKey output) const {
  Interpreter& state = Idle();
  const int index = FindOutput(state, output);
  const Variable& variable = state.Outputs()[index];
  Require(state.HasResult(index), "{} has no value until a run succeeds", variable.Label());
  const TensorInfo& info = variable.Info();
  return {info.type, info.shape, state.GetEntry().outputs[index].info.quantization};
}

TensorView Context::Output(PortKey output) const {
  TensorInfo info = OutputInfo(output);
  const Variable& variable = Allocating("read an output", [&]() -> const Variable& {
    return state_->DenseOutput(FindOutput(*state_, output));
  });
  Require(variable.GetMemory().Pointer() != nullptr && IsDense(info.shape, variable.GetStrides()),
          "{} is not dense in host memory: read it where it was bound", variable.Label());
  return {variable.GetMemory().Pointer(), std::move(info)};
}

std::map<std::string, Tensor> Context::SaveState() const {
  return Allocating("save the state", [&] { return Idle().SaveState(); });
}

void Context::RestoreState(const std::map<std::string, Tensor>& states) {
  Allocating("restore the state", [&] { Idle().RestoreState(states); });
}

void Context::ResetState() {
  Allocating("reset the state", [&] { Idle().ResetState(); });
}

void Context::Trim() {
  Interpreter& state = Idle();
  Workspace& workspace = state.GetWorkspace();
  for (ExecutionCache& executions : state.Executions()) {
    executions.Clear();
  }
  for (Arena& arena : workspace.arenas) {
    arena.owner.Free();
  }
  for (Variable& variable : workspace.variables) {
    variable.Trim(workspace.variables);
  }
}

}  // namespace tenon
