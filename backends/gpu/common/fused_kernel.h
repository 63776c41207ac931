#pragma once

#include <mutex>
#include <vector>

#include "gpu/common/kernel.h"
#include "gpu/common/resources.h"

namespace tenon::gpu {

/// A kernel with its epilogue, the elementwise nodes that are fused into it: one program for each
/// form.
class FusedKernel {
 public:
  /// Throws `Unsupported`, saying why, if no kernel can compute the node.
  FusedKernel(Resources& resources, const Node& node);

  /// Appends `next` to the epilogue and returns true, if it can follow and the kernel has room.
  bool TryToAppend(const Node& next);

  const Kernel& GetKernel() const { return kernel_; }
  /// The kernel's node, and then the epilogue.
  const std::vector<const Node*>& Nodes() const { return nodes_; }

  /// These take an index into the kernel's forms, and make what they return when it is first asked
  /// for.
  const Recipe& GetRecipe(size_t form = 0) const;
  const Program& GetProgram(size_t form = 0) const;
  std::deque<Launch> Plan(Frame& frame, size_t form) const;

 private:
  struct Variant {
    std::optional<Recipe> recipe;
    const Program* program = nullptr;
  };

  Recipe Write(const Form& form) const;

  Resources& resources_;
  Kernel kernel_;
  std::vector<const Node*> nodes_;
  mutable std::recursive_mutex mutex_;
  mutable std::vector<Variant> variants_;
};

}  // namespace tenon::gpu
