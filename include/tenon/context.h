#pragma once

#include <chrono>
#include <concepts>
#include <cstddef>
#include <cstdint>
#include <exception>
#include <functional>
#include <future>
#include <map>
#include <memory>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/export.h"
#include "tenon/fence.h"
#include "tenon/memory.h"
#include "tenon/network.h"
#include "tenon/tensor.h"

namespace tenon {

class Interpreter;
class EngineState;
class TensorHandle;

/// Chooses an input or an output by index or by name. For use as an argument only.
class PortKey {
 public:
  // NOLINTBEGIN(google-explicit-constructor): callers write the index or the name alone
  template <std::integral Index>
  PortKey(Index index) : index_(static_cast<int64_t>(index)) {}
  PortKey(std::string_view name) : name_(name) {}
  PortKey(const std::string& name) : name_(name) {}
  PortKey(const char* name) : name_(name == nullptr ? "" : name) {}
  // NOLINTEND(google-explicit-constructor)

  const std::optional<int64_t>& Index() const { return index_; }
  std::string_view Name() const { return name_; }

 private:
  std::optional<int64_t> index_;
  std::string_view name_;
};

/// How a tensor of the port's type lies in bound memory.
struct BindOptions {
  /// Needed for an input whose shape the network leaves open. An output's comes from the run.
  std::optional<Shape> shape{};
  /// Bytes from one row to the next, or 0 if rows have no gap between them.
  size_t row_stride = 0;
  /// The axis that counts rows. The default is the height of a channels-last image.
  int row_axis = -3;
  /// False makes a run fail if the memory cannot be used in place.
  bool allow_copy = true;
};

struct RunOptions {
  /// A run that has not ended by this time stops, and fails with `DeadlineExceeded`.
  std::optional<std::chrono::steady_clock::time_point> deadline{};
  /// Of the asynchronous runs that wait, the one with the highest priority starts first.
  int priority = 0;
  /// Work starts once this is signalled: when a camera or a GPU has finished writing the inputs.
  Fence wait_for{};
  /// Asked before each workload and often during a long one, on the thread that runs. True makes
  /// the run fail with `Cancelled`.
  std::function<bool()> should_cancel{};
};

/// An input or an output that the last run could not use in place.
struct BoundaryCopy {
  std::string port;
  bool is_output = false;
  size_t bytes = 0;
  std::string reason;

  TENON_FIELDS(port, is_output, bytes, reason)
};

struct ContextMemory {
  /// The arenas that the current plan needs, for intermediate tensors and scratch.
  size_t arena_bytes = 0;
  /// The largest sum of those that are live at once: no layout can be smaller.
  size_t arena_lower_bound = 0;
  /// What the context holds now: arenas, which only grow until `Trim`, and outputs.
  size_t held_bytes = 0;

  TENON_FIELDS(arena_bytes, arena_lower_bound, held_bytes)
};

/// A span of time in a profiled run.
struct ProfileEvent {
  enum class Kind {
    Run,       ///< A whole run. The other events lie inside one.
    Plan,      ///< Specialising for new shapes.
    Workload,  ///< One workload, or a copy between back ends.
  };

  Kind kind = Kind::Workload;
  Guid guid{};
  std::string name;
  /// The operators in the workload: "Convolution+Add+Clamp".
  std::string op{};
  std::string backend{};
  std::string kernel{};
  std::vector<SourceLayer> sources{};
  /// The workload's first output.
  TensorInfo output{};
  /// Since profiling was turned on.
  std::chrono::nanoseconds start{};
  std::chrono::nanoseconds duration{};
  /// Arithmetic operations, a multiply-add counting as two.
  int64_t operations = 0;
  /// Bytes in the inputs, weights and outputs.
  int64_t bytes = 0;
  /// What is in use of the arenas while a workload runs: tensors, and its scratch.
  size_t live_bytes = 0;

  TENON_FIELDS(kind, guid, name, op, backend, kernel, sources, output, start, duration, operations,
               bytes, live_bytes)
};

/// Called after a workload has run, for each of its outputs. <tenon/backend/tensor_handle.h> has
/// the handle's class.
using DebugCallback = std::function<void(Guid workload, int slot, TensorHandle& output)>;

/// One caller's working memory, bound buffers and state. One thread may use it at a time; `Cancel`
/// alone may be called from any. It keeps its engine alive.
class TENON_API Context {
 public:
  Context(Context&& other) noexcept;
  Context& operator=(Context&& other) noexcept;
  /// Cancels an asynchronous run, and waits for it. If it has not started, its callback is called
  /// from here.
  ~Context();

  /// Turns all later calls to a signature, whose own names for its ports then work too, or with an
  /// empty name back to the main graph. Each graph keeps its bindings.
  void SelectSignature(std::string_view name);

  /// Borrows `tensor` for every run until the input is set again. It is never written. It may be
  /// one of this context's own outputs, as streaming state is.
  void SetInput(PortKey input, const TensorView& tensor);
  /// Binds the application's memory. Binding other memory of the same shape and strides neither
  /// plans nor allocates.
  void BindInput(PortKey input, const Memory& memory, const BindOptions& options = {});
  void BindOutput(PortKey output, const Memory& memory, const BindOptions& options = {});
  /// Lets the context keep this output in its own memory again.
  void UnbindOutput(PortKey output);

  /// After every run that succeeds, makes `output` the value of `input`, with no copy. Set the
  /// input for the first run, and again to start anew. An output that is the input with something
  /// appended or scattered in, as a KV cache is, is updated in place.
  void FeedBack(PortKey output, PortKey input);
  /// Keeps the first `length` indices along `axis` of an input, usually a fed-back one, and copies
  /// nothing. It takes a KV cache back to an earlier token.
  void Truncate(PortKey input, int axis, int64_t length);

  /// Plans for inputs of these shapes ahead of the first run, as far as shapes alone decide.
  /// Returns the outputs' shapes, with `kUnknown` where only a run can tell.
  std::vector<Shape> Prepare(const std::vector<Shape>& input_shapes);

  /// With shapes that the context has run before, this allocates nothing, though an operator's
  /// reference kernel may. docs/cpp.md says which shapes a context remembers.
  void Run(const RunOptions& options = {});
  /// Queues a run on the engine's own threads. Until it ends, other calls on the context throw
  /// `Busy`, as this one does if the queue is full.
  std::future<void> RunAsync(const RunOptions& options = {});
  /// `done` gets null or the run's error, on an engine thread. It may use the context again.
  void RunAsync(std::function<void(std::exception_ptr)> done, const RunOptions& options = {});
  /// As `Run`, but returns once every back end has its work, with a fence that is signalled when
  /// the outputs are written. It lets a device consume bound outputs with no wait on the CPU.
  Fence Submit(const RunOptions& options = {});
  /// Stops the current run, if any, which fails with `Cancelled`. A queued run that is cancelled or
  /// late leaves its place, and fails as soon as an engine thread is free.
  void Cancel();

  /// The last run's result, valid until the next run. Throws for an output bound with gaps between
  /// its rows or in a device's memory: `OutputInfo` describes those.
  TensorView Output(PortKey output) const;
  TensorInfo OutputInfo(PortKey output) const;
  std::vector<BoundaryCopy> GetCopies() const;

  /// Copies of the states, by name. Only a run that succeeds changes them.
  std::map<std::string, Tensor> SaveState() const;
  /// Takes a copy of every state, from any context of the same network. If it throws, nothing
  /// changes.
  void RestoreState(const std::map<std::string, Tensor>& states);
  /// Returns the states to their first values.
  void ResetState();

  /// The multiply-adds of a run on each back end, by its id, for the shapes that were planned last.
  std::map<std::string, int64_t> CountMultiplyAdds() const;
  ContextMemory GetMemoryUsage() const;
  /// Frees the plans and arenas. Bindings, states and the last outputs stay.
  void Trim();

  /// While it is on, runs record events.
  void SetProfiling(bool on);
  /// Returns the events so far, in order of their start, and forgets them.
  std::vector<ProfileEvent> TakeProfile();
  /// An empty function removes the callback.
  void RegisterDebugCallback(DebugCallback callback);

 private:
  friend class Engine;

  explicit Context(std::shared_ptr<EngineState> engine);
  Interpreter& Idle() const;

  std::unique_ptr<Interpreter> state_;
};

}  // namespace tenon
