#include <nanobind/stl/optional.h>
#include <nanobind/stl/string.h>
#include <pthread.h>

#include <algorithm>
#include <atomic>
#include <thread>

#include "reports.h"
#include "session.h"

namespace tenon::python {
namespace {

/// An output of a known shape and at least this size is written straight into its array. A smaller
/// one is quicker to copy than to bind.
constexpr size_t kLeastBoundBytes = size_t{16} << 10;

/// Asynchronous runs whose threads have yet to leave the interpreter, and whether it is closing.
std::atomic<int> unfinished_runs{0};
std::atomic<bool> shutting_down{false};

Engine CompileWith(Network network, const CompileOptions& options, const nb::dict& keywords) {
  AddExtraOutputs(network, keywords);
  const WithoutGil unlocked;
  return Compile(std::move(network), options);
}

/// The sessions in which `engine.run` works: one for each caller at a time. The GIL guards it.
class SessionPool {
 public:
  SessionPool(const Engine& engine, bool has_memory_limit)
      : engine_(std::make_shared<SharedEngine>(engine, has_memory_limit)) {
    for (int index = 0; index < std::ssize(engine.Outputs()); ++index) {
      const TensorInfo& info = engine.Outputs()[index].info;
      if (!has_memory_limit && info.shape.IsKnown() && info.ByteSize() >= kLeastBoundBytes) {
        bound_outputs_.push_back(index);
      }
    }
  }

  /// A session that is the caller's until this ends.
  class Loan {
   public:
    explicit Loan(std::shared_ptr<SessionPool> pool) : pool_(std::move(pool)) {
      if (pool_->idle_.empty()) {
        session_ = std::make_unique<Session>(pool_->engine_);
        pool_->idle_.reserve(++pool_->made_);
      } else {
        session_ = std::move(pool_->idle_.back());
        pool_->idle_.pop_back();
      }
    }
    Loan(const Loan&) = delete;
    Loan& operator=(const Loan&) = delete;
    ~Loan() {
      session_->ReleaseAll();
      if (keep_) {
        pool_->idle_.push_back(std::move(session_));
      } else {
        --pool_->made_;
      }
    }

    Session& Get() const { return *session_; }

    /// A long queue needs a session for each run in it, which must not each keep an arena.
    void DiscardIfSurplus() {
      keep_ = pool_->made_ <= size_t{2} * std::thread::hardware_concurrency();
    }

    void Prepare(nb::handle inputs) const {
      session_->SetInputs(inputs, true);
      if (const auto state = pool_->NextRunCount(); !state.empty()) {
        session_->Idle().RestoreState(state);
      }
      for (const int index : pool_->bound_outputs_) {
        session_->BindNewArray(index);
      }
    }

    nb::dict Results() const {
      const PortTable& outputs = session_->Outputs();
      nb::dict results;
      for (int index = 0; index < outputs.Count(); ++index) {
        const nb::handle bound = session_->HeldOutput(index);
        results[outputs.Name(index)] =
            bound.is_valid() ? nb::borrow(bound) : session_->CopyOutput(index);
      }
      return results;
    }

   private:
    std::shared_ptr<SessionPool> pool_;
    std::unique_ptr<Session> session_;
    bool keep_ = true;
  };

  const std::shared_ptr<const SharedEngine>& Shared() const { return engine_; }
  /// The sessions share one count of runs, so that no two runs draw the same random numbers. This
  /// is the next run's state, or nothing unless the count is the engine's only state.
  std::map<std::string, Tensor> NextRunCount() {
    const std::vector<Port>& states = engine_->engine->States();
    if (states.size() != 1 || states[0].role != PortRole::RunCount) {
      return {};
    }
    const int64_t run = (*runs_)++;
    return {{states[0].name, Tensor(TensorView(&run, {1}))}};
  }

  void ResetRunCount() { *runs_ = 0; }
  void ShareRunCount(const SessionPool& other) { runs_ = other.runs_; }

  void Trim() {
    made_ -= idle_.size();
    idle_.clear();
  }

 private:
  std::shared_ptr<const SharedEngine> engine_;
  std::vector<int> bound_outputs_;
  /// It has room for every session, so that returning one cannot fail.
  std::vector<std::unique_ptr<Session>> idle_;
  size_t made_ = 0;
  std::shared_ptr<int64_t> runs_ = std::make_shared<int64_t>();
};

struct AsynchronousRun {
  void Cancel() const {
    if (*session != nullptr) {
      (*session)->Cancel();
    }
  }

  /// Null once the run has ended.
  std::shared_ptr<Session*> session = std::make_shared<Session*>();
};

/// What an asynchronous run holds. It is made and destroyed with the GIL held.
struct PendingRun {
  PendingRun(std::shared_ptr<SessionPool> pool, nb::object callback)
      : loan(std::in_place, std::move(pool)), done(std::move(callback)) {}

  void Finish(std::exception_ptr error) {
    nb::object results = nb::none();
    try {
      if (!error) {
        results = loan->Results();
      }
    } catch (...) {
      error = std::current_exception();
    }
    *run.session = nullptr;
    loan->DiscardIfSurplus();
    loan.reset();
    try {
      done(results, error ? ToException(error) : nb::none());
    } catch (nb::python_error& raised) {
      raised.discard_as_unraisable(done);
    }
  }

  std::optional<SessionPool::Loan> loan;
  nb::object done;
  AsynchronousRun run;
};

class PythonEngine {
 public:
  /// It compiles a copy, since other threads may change the network meanwhile, or takes it if
  /// nobody else has it.
  PythonEngine(Network& network, const nb::dict& keywords, bool takes_network) {
    const CompileOptions options = ToCompileOptions(keywords);
    pool_ = std::make_shared<SessionPool>(
        CompileWith(takes_network ? std::move(network) : Network(network), options, keywords),
        options.max_memory_bytes > 0);
  }

  const Engine& Get() const { return *pool_->Shared()->engine; }
  Session NewContext() const { return Session(pool_->Shared()); }

  /// Whether some port is part of a sequence or an optional; whether runs must take turns; and
  /// whether some state is a tensor of the model's.
  nb::tuple Traits() const {
    const auto count = [](const std::vector<Port>& ports, PortRole role) {
      return static_cast<size_t>(std::ranges::count(ports, role, &Port::role));
    };
    const auto is_all = [&](const std::vector<Port>& ports, PortRole role) {
      return count(ports, role) == ports.size();
    };
    // All the sessions share one count of runs, so that state needs no turns.
    return nb::make_tuple(
        !is_all(Get().Inputs(), PortRole::Values) || !is_all(Get().Outputs(), PortRole::Values),
        !is_all(Get().States(), PortRole::RunCount), count(Get().States(), PortRole::Values) > 0);
  }

  void Trim() {
    pool_->Trim();
    Get().Trim();
  }

  nb::object NextRunCount() { return Report(pool_->NextRunCount()); }
  void ResetRunCount() { pool_->ResetRunCount(); }
  void ShareRunCount(const PythonEngine& other) { pool_->ShareRunCount(*other.pool_); }

  nb::dict Run(nb::handle inputs, const std::optional<double>& timeout) {
    const SessionPool::Loan loan(pool_);
    loan.Prepare(inputs);
    loan.Get().Run(MakeRunOptions(timeout));
    return loan.Results();
  }

  AsynchronousRun RunAsync(nb::handle inputs, int priority, const std::optional<double>& timeout,
                           nb::object done) {
    if (shutting_down) {
      throw Error(ErrorCode::Cancelled, "the interpreter is shutting down: use run");
    }
    auto pending = std::make_unique<PendingRun>(pool_, std::move(done));
    pending->loan->Prepare(inputs);
    AsynchronousRun run = pending->run;
    *run.session = &pending->loan->Get();
    RunOptions options = MakeRunOptions(timeout);
    options.priority = priority;
    options.should_cancel = [] { return shutting_down.load(); };
    const auto finish = [owned = pending.get()](std::exception_ptr error) {
      {
        const WithGil locked;
        std::unique_ptr<PendingRun>(owned)->Finish(std::move(error));
      }
      --unfinished_runs;
    };
    pending->loan->Get().Idle().RunAsync(finish, options);
    // `finish` owns it now, and cannot start before this thread gives up the GIL.
    [[maybe_unused]] const PendingRun* handed_over = pending.release();
    ++unfinished_runs;
    return run;
  }

 private:
  std::shared_ptr<SessionPool> pool_;
};

void FinishAsynchronousRuns() {
  shutting_down = true;
  const WithoutGil unlocked;
  while (unfinished_runs > 0) {
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
}

}  // namespace

void BindEngine(nb::module_& module) {
  using nb::arg;
  pthread_atfork(nullptr, nullptr, [] { unfinished_runs = 0; });
  module.def("finish_asynchronous_runs", FinishAsynchronousRuns);
  nb::class_<AsynchronousRun>(module, "AsynchronousRun").def("cancel", &AsynchronousRun::Cancel);
  nb::class_<PythonEngine>(module, "Engine")
      .def(nb::init<Network&, const nb::dict&, bool>())
      .def("inputs", [](const PythonEngine& self) { return Report(self.Get().Inputs()); })
      .def("outputs", [](const PythonEngine& self) { return Report(self.Get().Outputs()); })
      .def("states", [](const PythonEngine& self) { return Report(self.Get().States()); })
      .def("signatures", [](const PythonEngine& self) { return Report(self.Get().Signatures()); })
      .def("traits", &PythonEngine::Traits)
      .def("placement", [](const PythonEngine& self) { return Report(self.Get().GetPlacement()); })
      .def("threads", [](const PythonEngine& self) { return self.Get().Threads(); })
      .def("file_digest",
           [](const PythonEngine& self) {
             const WithoutGil unlocked;
             return self.Get().FileDigest();
           })
      .def("memory", [](const PythonEngine& self) { return Report(self.Get().GetMemoryUsage()); })
      .def("trim", &PythonEngine::Trim)
      .def("next_run_count", &PythonEngine::NextRunCount)
      .def("reset_run_count", &PythonEngine::ResetRunCount)
      .def("share_run_count", &PythonEngine::ShareRunCount, arg("other"))
      .def("run", &PythonEngine::Run, arg("inputs").none(), arg("timeout").none())
      .def("run_async", &PythonEngine::RunAsync, arg("inputs").none(), arg("priority"),
           arg("timeout").none(), arg("done"))
      .def("create_context", &PythonEngine::NewContext);
}

}  // namespace tenon::python
