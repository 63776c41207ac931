// Launches are dispatches whose memory is not yet known.
#pragma once

#include <deque>
#include <map>
#include <memory>
#include <optional>

#include "gpu/common/layout.h"
#include "gpu/common/source.h"
#include "tenon/backend/workload.h"

namespace tenon::gpu {

/// Where an array lies: in one of the workload's handles, or else in a buffer of its own, or else
/// in the workload's scratch.
struct Location {
  /// Counts the inputs, and then the outputs.
  int handle = -1;
  std::shared_ptr<Buffer> buffer{};
  size_t offset = 0;
  size_t bytes = 0;
};

struct PlacedTensor {
  Layout layout;
  Location location;
};

class Launch {
 public:
  Launch(const Recipe& recipe, int64_t count);

  /// A name that the program does not use is ignored.
  Launch& Set(std::string_view name, int64_t value);
  Launch& Set(const std::string& name, const RowMap& map);
  Launch& Bind(std::string_view name, Location location);
  /// Binds it, and sets its stride and the length of its last axis.
  Launch& Bind(const std::string& name, const PlacedTensor& tensor);

  /// For a copy between `whole` and its part from `start` along `axis`. The runtime may lay the
  /// part there itself, even in memory that cannot be written, and then the launch is left out.
  Launch& SkipIfInPlace(const PlacedTensor& part, const PlacedTensor& whole, int axis,
                        int64_t start);
  /// The two places that `SkipIfInPlace` compares.
  const std::optional<std::array<Location, 2>>& Ends() const { return ends_; }

  /// Throws if a parameter has not been set.
  std::vector<int32_t> Parameters() const;
  const std::vector<Location>& Locations() const { return locations_; }

 private:
  const Recipe* recipe_;
  std::vector<std::optional<int32_t>> parameters_;
  std::vector<Location> locations_;
  std::optional<std::array<Location, 2>> ends_;
};

class DeviceQueue;
class Resources;

/// A workload's tensors, and what its launches have asked for so far.
struct Frame {
  Resources& resources;
  const Specialization& specialization;
  DeviceQueue& queue;
  std::map<const Operand*, PlacedTensor> tensors{};
  size_t scratch_bytes = 0;
  bool reports_status = false;

  Location ReserveScratch(size_t bytes);
};

/// Collects one kernel's launches for one set of shapes.
class LaunchBuilder {
 public:
  LaunchBuilder(Frame& frame, const Node& node, const Recipe& recipe)
      : frame_(frame), node_(node), recipe_(recipe) {}

  const Form& GetForm() const { return recipe_.form; }
  const PlacedTensor& Find(const Operand& operand) const { return frame_.tensors.at(&operand); }
  const Shape& ShapeOf(const Operand& operand) const { return Find(operand).layout.info.shape; }
  /// Of the node's first input and first output.
  const Layout& Data() const { return Find(*node_.inputs[0]).layout; }
  const Layout& Result() const { return Find(*node_.outputs[0]).layout; }
  /// The node's inputs as a shape rule sees them, until the next call.
  Operands Inputs();
  /// Into how many parts to split a sum of `terms`, each of which `sums` invocations take.
  int64_t SplitsFor(int64_t terms, int64_t sums) const;

  Location Scratch(size_t bytes) { return frame_.ReserveScratch(bytes); }
  Location Upload(const std::vector<int32_t>& table) const;
  /// Where a kernel reports an index that is out of range.
  Location Status();

  /// A launch of `count` invocations, with all that the recipe knows filled in.
  Launch& Add(int64_t count);
  /// One for each quad of `result`, with `$quads` set to those of a row.
  Launch& AddForQuads(const Layout& result);
  /// The last launch again, with another count.
  Launch& Repeat(int64_t count);
  std::deque<Launch> Launches() && { return std::move(launches_); }

 private:
  Frame& frame_;
  const Node& node_;
  const Recipe& recipe_;
  std::deque<Launch> launches_;
  std::deque<TensorView> views_;
  std::vector<const TensorView*> pointers_;
};

/// For one invocation. Software renderers silently end its loops after 65,535 turns in all.
inline constexpr int64_t kMostTerms = 8192;

}  // namespace tenon::gpu
