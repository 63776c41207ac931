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

/// Hands out parts of a workload's scratch.
class ScratchLayout {
 public:
  explicit ScratchLayout(size_t alignment) : alignment_(alignment) {}

  Location Reserve(size_t bytes);
  size_t Bytes() const { return bytes_; }

 private:
  size_t alignment_;
  size_t bytes_ = 0;
};

class Resources;

/// What a workload knows of its tensors.
struct Frame {
  Resources& resources;
  const Specialization& specialization;
  std::map<const Operand*, PlacedTensor> tensors;
  /// Where a kernel reports an index that is out of range.
  std::function<Location()> status;
};

/// Collects one kernel's launches for one set of shapes.
class LaunchBuilder {
 public:
  LaunchBuilder(const Frame& frame, const Node& node, const Recipe& recipe, ScratchLayout& scratch)
      : frame_(frame), node_(node), recipe_(recipe), scratch_(scratch) {}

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

  Location Scratch(size_t bytes) { return scratch_.Reserve(bytes); }
  Location Upload(const std::vector<int32_t>& table) const;
  Location Status() const { return frame_.status(); }

  /// A launch of `count` invocations, with all that the recipe knows filled in.
  Launch& Add(int64_t count);
  /// One for each quad of `result`, with `$quads` set to those of a row.
  Launch& AddForQuads(const Layout& result);
  /// The last launch again, with another count.
  Launch& Repeat(int64_t count);
  std::deque<Launch> Launches() && { return std::move(launches_); }

 private:
  const Frame& frame_;
  const Node& node_;
  const Recipe& recipe_;
  ScratchLayout& scratch_;
  std::deque<Launch> launches_;
  std::deque<TensorView> views_;
  std::vector<const TensorView*> pointers_;
};

/// For one invocation. Software renderers silently end its loops after 65,535 turns in all.
inline constexpr int64_t kMostTerms = 8192;

}  // namespace tenon::gpu
