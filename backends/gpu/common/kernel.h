// A kernel computes one node. It writes its program once, from types and attributes alone, and
// plans launches of it for each set of shapes.
#pragma once

#include <memory>
#include <string_view>

#include "gpu/common/launch.h"
#include "gpu/common/source.h"
#include "gpu/common/text.h"

namespace tenon::gpu {

class Kernel {
 public:
  explicit Kernel(const Node& node) : node_(node) {}
  Kernel(const Kernel&) = delete;
  Kernel& operator=(const Kernel&) = delete;
  virtual ~Kernel() = default;

  virtual std::string_view Name() const = 0;
  /// Whether it hands each quad of its result to `Finish(row, quad, value)`, which is in the source
  /// before `Write` is called, and applies the elementwise nodes that follow.
  virtual bool Finishes() const { return true; }
  /// The forms worth timing, the default first. No result depends on the form.
  virtual std::vector<Form> Forms() const { return {Form{}}; }
  /// Throws `Unsupported` for what it cannot compute, as its constructor may.
  virtual void Write(Source& source, const Form& form) const = 0;
  virtual void Plan(LaunchBuilder& builder) const = 0;

 protected:
  const Node& GetNode() const { return node_; }
  const Operand& Data() const { return *node_.inputs[0]; }
  const Operand& Result() const { return *node_.outputs[0]; }

 private:
  const Node& node_;
};

struct KernelOptions {
  bool float16_storage;
};

// Each gives null for another family's operator.
std::unique_ptr<Kernel> MakeProduct(const Node& node, const KernelOptions& options);
std::unique_ptr<Kernel> MakeElementwise(const Node& node);
std::unique_ptr<Kernel> MakePooling(const Node& node);
std::unique_ptr<Kernel> MakeReduction(const Node& node);
std::unique_ptr<Kernel> MakeNormalization(const Node& node);
std::unique_ptr<Kernel> MakeMask(const Node& node);
std::unique_ptr<Kernel> MakeRotaryEmbedding(const Node& node);
std::unique_ptr<Kernel> MakeRearrangement(const Node& node);
std::unique_ptr<Kernel> MakeResize(const Node& node);
std::unique_ptr<Kernel> MakeGather(const Node& node);
std::unique_ptr<Kernel> MakeConcatenation(const Node& node);

template <class Kind, class... Descriptors>
std::unique_ptr<Kernel> MakeFor(const Node& node) {
  return (node.op.Is<Descriptors>() || ...) ? std::make_unique<Kind>(node) : nullptr;
}

inline int AxisOf(int axis, const Shape& shape) {
  return axis < 0 ? axis + shape.Rank() : axis;
}

}  // namespace tenon::gpu
