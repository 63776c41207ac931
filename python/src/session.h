#pragma once

#include <map>
#include <memory>
#include <optional>
#include <vector>

#include "output_arrays.h"

namespace tenon::python {

/// An engine's inputs or outputs, with their names as Python strings.
class PortTable {
 public:
  /// A port goes by its alias, if it has one.
  PortTable(std::vector<Port> ports, const std::map<std::string, int>& aliases, const char* side);

  int Count() const { return static_cast<int>(names_.size()); }
  const Port& operator[](int index) const { return ports_[index]; }
  nb::handle Name(int index) const { return names_[index]; }
  /// From an index or a name. The error lists the names.
  int Find(nb::handle key) const;
  std::string ListNames() const;

 private:
  std::vector<Port> ports_;
  const char* side_;
  std::vector<nb::object> names_;
  nb::dict indices_;
};

/// The ports of the main graph or of a signature.
struct Interface {
  PortTable inputs;
  PortTable outputs;
};

/// An engine, shared by its Python object and its sessions.
struct SharedEngine {
  SharedEngine(const Engine& compiled, bool is_limited);
  SharedEngine(const SharedEngine&) = delete;
  SharedEngine& operator=(const SharedEngine&) = delete;
  ~SharedEngine();

  std::optional<Engine> engine;
  /// NumPy's memory counts against no limit, so with one a session neither writes to it nor keeps
  /// any.
  bool has_memory_limit;
  /// By signature, with the main graph's under the empty name.
  std::map<std::string, Interface> interfaces;
};

/// A context, and the Python objects whose memory it uses: `_core.Context`. Call it with the GIL
/// held.
class Session {
 public:
  explicit Session(std::shared_ptr<const SharedEngine> engine);

  void SelectSignature(const std::string& name);
  /// The selected signature's.
  const PortTable& Inputs() const { return held_->ports->inputs; }
  const PortTable& Outputs() const { return held_->ports->outputs; }
  /// Throws while another thread is in `Run`.
  Context& Idle();
  void Cancel() { context_.Cancel(); }

  void SetInput(int index, nb::handle values);
  /// From a mapping, a list or a tuple, or a lone value. With `all`, none may be missing.
  void SetInputs(nb::handle inputs, bool all);
  /// Keeps `owner` alive for as long as the port uses its memory.
  void Hold(bool is_output, int index, nb::object owner);
  nb::handle HeldOutput(int index) const { return held_->outputs[index]; }
  /// Binds an output of known shape to a new array, and holds that.
  void BindNewArray(int output);
  nb::object CopyOutput(int output);
  void FeedBack(int output, int input);
  bool IsFedBack(int output) const { return held_->is_fed_back[output]; }
  /// Lets go of every object. All inputs must be set again before the next run.
  void ReleaseAll();
  void Trim();

  /// Runs without the GIL. On the main thread, a signal's handler can interrupt it.
  void Run(RunOptions options);

 private:
  /// The objects that one signature's ports use.
  struct Held {
    const Interface* ports;
    std::vector<nb::object> inputs;
    std::vector<nb::object> outputs;
    std::vector<OutputArrays> results{};
    /// The output that each fed-back input takes.
    std::map<int, int> feedback{};
    std::vector<bool> is_fed_back{};
  };

  std::shared_ptr<const SharedEngine> engine_;
  std::map<std::string, Held> all_held_;
  Held* held_ = nullptr;
  Context context_;
  bool running_ = false;
};

/// From a timeout in seconds.
RunOptions MakeRunOptions(const std::optional<double>& timeout);

}  // namespace tenon::python
