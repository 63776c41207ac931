#include "session.h"

#include <algorithm>
#include <chrono>
#include <ctime>

#include "arrays.h"

namespace tenon::python {
namespace {

/// Runs Python's signal handlers now and then, and keeps what they raise.
class SignalWatch {
 public:
  bool IsInterrupted() {
    if (!is_worth_asking_ || Now() < next_check_) {
      return false;
    }
    const WithGil locked;
    try {
      // Handlers run on the main thread alone, so the others need not take the GIL again.
      const nb::module_ threading = nb::module_::import_("threading");
      is_worth_asking_ = threading.attr("current_thread")().is(threading.attr("main_thread")());
      if (PyErr_CheckSignals() != 0) {
        throw nb::python_error();
      }
    } catch (const nb::python_error&) {
      raised_ = std::current_exception();
    }
    next_check_ = Now() + kInterval;
    return raised_ != nullptr;
  }

  void RethrowRaised() const {
    if (raised_) {
      std::rethrow_exception(raised_);
    }
  }

 private:
  /// Taking the GIL can cost Python's switch interval of 5 ms, so it is as rare as a prompt Ctrl-C
  /// allows.
  static constexpr std::chrono::milliseconds kInterval{40};

  /// A clock that takes a few nanoseconds to read, as it is read before every workload.
  static std::chrono::nanoseconds Now() {
    timespec now{};
    clock_gettime(CLOCK_MONOTONIC_COARSE, &now);
    return std::chrono::seconds(now.tv_sec) + std::chrono::nanoseconds(now.tv_nsec);
  }

  std::chrono::nanoseconds next_check_ = Now() + kInterval;
  bool is_worth_asking_ = true;
  std::exception_ptr raised_;
};

}  // namespace

PortTable::PortTable(std::vector<Port> ports, const std::map<std::string, int>& aliases,
                     const char* side)
    : ports_(std::move(ports)), side_(side) {
  for (const auto& [alias, index] : aliases) {
    ports_[index].name = alias;
  }
  for (const Port& port : ports_) {
    const int index = Count();
    indices_[names_.emplace_back(ToText(port.name))] = index;
  }
}

int PortTable::Find(nb::handle key) const {
  int index = -1;
  if (PyUnicode_Check(key.ptr())) {
    PyObject* found = PyDict_GetItem(indices_.ptr(), key.ptr());
    index = found != nullptr ? nb::cast<int>(nb::handle(found)) : -1;
  } else if (!nb::try_cast(key, index)) {
    index = -1;
  }
  if (index < 0 || index >= Count()) {
    FailArgument(std::string("there is no ") + side_ + " " + Repr(key) + "; the network has " +
                 ListNames());
  }
  return index;
}

std::string PortTable::ListNames() const {
  std::string list;
  for (const Port& port : ports_) {
    list += (list.empty() ? "'" : ", '") + port.name + "' " + ToString(port.info);
  }
  return list.empty() ? "none" : list;
}

SharedEngine::SharedEngine(const Engine& compiled, bool is_limited)
    : engine(compiled), has_memory_limit(is_limited) {
  std::vector<Signature> signatures = {{"", {}, {}, compiled.Inputs(), compiled.Outputs()}};
  signatures.insert(signatures.end(), compiled.Signatures().begin(), compiled.Signatures().end());
  for (const Signature& signature : signatures) {
    interfaces.emplace(signature.name,
                       Interface{{signature.input_ports, signature.inputs, "input"},
                                 {signature.output_ports, signature.outputs, "output"}});
  }
}

SharedEngine::~SharedEngine() {
  // The engine waits for its threads, one of which may be about to give up or take the GIL.
  const WithoutGil unlocked;
  engine.reset();
}

Session::Session(std::shared_ptr<const SharedEngine> engine)
    : engine_(std::move(engine)), context_(engine_->engine->CreateContext()) {
  SelectSignature("");
}

void Session::SelectSignature(const std::string& name) {
  Idle().SelectSignature(name);
  const Interface& ports = engine_->interfaces.at(name);
  held_ = &all_held_.try_emplace(name, Held{&ports, {}, {}}).first->second;
  held_->inputs.resize(ports.inputs.Count());
  held_->outputs.resize(ports.outputs.Count());
  held_->results.resize(ports.outputs.Count(), OutputArrays(!engine_->has_memory_limit));
  held_->is_fed_back.resize(ports.outputs.Count());
}

Context& Session::Idle() {
  if (running_) {
    throw Error(ErrorCode::Busy,
                "the context is running, or was when this process was forked: wait for it, or give "
                "each thread and process its own");
  }
  return context_;
}

void Session::SetInput(int index, nb::handle values) {
  Borrowed borrowed = BorrowInput(values, Inputs()[index]);
  Idle().SetInput(index, borrowed.view);
  held_->inputs[index] = std::move(borrowed.array);
}

void Session::SetInputs(nb::handle inputs, bool all) {
  const PortTable& ports = Inputs();
  if (PyList_Check(inputs.ptr()) || PyTuple_Check(inputs.ptr())) {
    const auto count = static_cast<int>(nb::len(inputs));
    if (count > ports.Count()) {
      FailArgument(std::to_string(count) + " inputs were given; the network has " +
                   ports.ListNames());
    }
    for (int index = 0; index < count; ++index) {
      SetInput(index, inputs[index]);
    }
  } else if (PyDict_Check(inputs.ptr())) {
    for (const auto& [key, values] : nb::borrow<nb::dict>(inputs)) {
      SetInput(ports.Find(key), values);
    }
  } else if (nb::hasattr(inputs, "keys")) {
    SetInputs(nb::handle(reinterpret_cast<PyObject*>(&PyDict_Type))(inputs), false);
  } else {
    SetInputs(nb::make_tuple(inputs), false);
  }
  for (int index = 0; all && index < ports.Count(); ++index) {
    if (!held_->inputs[index].is_valid()) {
      FailArgument("input '" + ports[index].name + "' is missing; the network has " +
                   ports.ListNames());
    }
  }
}

void Session::Hold(bool is_output, int index, nb::object owner) {
  (is_output ? held_->outputs : held_->inputs)[index] = std::move(owner);
}

void Session::BindNewArray(int output) {
  BorrowedMemory result = held_->results[output].New(Outputs()[output].info);
  Idle().BindOutput(output, result.memory);
  Hold(true, output, std::move(result.array));
}

nb::object Session::CopyOutput(int output) {
  return held_->results[output].Copy(Idle().Output(output));
}

void Session::FeedBack(int output, int input) {
  Idle().FeedBack(output, input);
  Hold(true, output, {});
  held_->feedback[input] = output;
  held_->is_fed_back.assign(held_->is_fed_back.size(), false);
  for (const auto& [to, from] : held_->feedback) {
    held_->is_fed_back[from] = true;
  }
}

void Session::ReleaseAll() {
  std::ranges::fill(held_->inputs, nb::object());
  std::ranges::fill(held_->outputs, nb::object());
}

void Session::Trim() {
  Idle().Trim();
  for (auto& [signature, held] : all_held_) {
    std::ranges::for_each(held.results, &OutputArrays::Trim);
  }
}

void Session::Run(RunOptions options) {
  Context& context = Idle();
  SignalWatch watch;
  options.should_cancel = [&watch] { return watch.IsInterrupted(); };
  running_ = true;
  try {
    const WithoutGil unlocked;
    context.Run(options);
  } catch (...) {
    running_ = false;
    watch.RethrowRaised();
    throw;
  }
  running_ = false;
  for (const auto& [input, output] : held_->feedback) {
    held_->inputs[input].reset();
  }
}

RunOptions MakeRunOptions(const std::optional<double>& timeout) {
  constexpr double kForever = 1e9;
  RunOptions options;
  // This stops the build when the library gains an option.
  auto& [deadline, priority, wait_for, should_cancel] = options;
  if (timeout && !(*timeout >= 0)) {
    FailArgument("the timeout must not be negative");
  }
  if (timeout && *timeout < kForever) {
    deadline = std::chrono::steady_clock::now() + std::chrono::round<std::chrono::nanoseconds>(
                                                      std::chrono::duration<double>(*timeout));
  }
  return options;
}

}  // namespace tenon::python
