// A compiled network as the pictures show it: a node for each workload, branch, loop and port.
#pragma once

#include <cstddef>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/placement.h"

namespace tenon::cli {

struct GraphLink {
  /// The index of an earlier node.
  size_t from = 0;
  std::string tensor;
  /// Why the tensor is copied on its way, or empty if it is not.
  std::string copy;
};

struct GraphNode {
  /// The workload's, or zero for a port.
  Guid guid{};
  /// A back end's id, "runtime" or "application".
  std::string side;
  std::string operators;
  std::string name;
  std::string output{};
  std::vector<GraphLink> inputs{};
};

/// In the order of a run, with each input just before its first reader and each output just after
/// its writer. Shape arithmetic never runs, and is left out.
std::vector<GraphNode> BuildGraph(const Placement& placement);

/// "#rrggbb". Those who are colour-blind can tell these apart too.
std::string_view ColourOf(std::string_view side, const Placement& placement);
inline constexpr std::string_view kCopyColour = "#d55e00";

/// Graphviz's language.
std::string ToDot(const Placement& placement);

}  // namespace tenon::cli
