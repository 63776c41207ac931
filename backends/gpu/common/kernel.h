// A kernel computes one node. It writes its program once, from types and attributes alone, and
// plans launches of it for each set of shapes.
#pragma once

#include <string_view>
#include <vector>

#include "gpu/common/launch.h"
#include "gpu/common/source.h"
#include "gpu/common/text.h"

namespace tenon::gpu {

struct Kernel {
  std::string_view name;
  /// Defines `Run`, which hands each quad of the result to `Finish(row, quad, value)`. That is in
  /// the source already: it applies the epilogue, and stores.
  void (*write)(Source& source, const Node& node);
  void (*plan)(LaunchBuilder& builder, const Node& node);
  /// False where the runtime could make views of the layer instead.
  bool takes_epilogue = true;
  /// Those worth timing, the default first. No result depends on the form.
  std::vector<Form> forms{Form{}};
};

// These throw `Unsupported` for what they cannot compute, as `Kernel::write` may.
Kernel MakeProduct(const Node& node);
Kernel MakeElementwise(const Node& node);
Kernel MakePooling(const Node& node);
Kernel MakeReduction(const Node& node);
Kernel MakeNormalization(const Node& node);
Kernel MakeMask(const Node& node);
Kernel MakeRotaryEmbedding(const Node& node);
Kernel MakeReshape(const Node& node);
Kernel MakeRearrangement(const Node& node);
Kernel MakeResize(const Node& node);
Kernel MakeGather(const Node& node);
Kernel MakeConcatenation(const Node& node);

inline int AxisOf(int axis, const Shape& shape) {
  return axis < 0 ? axis + shape.Rank() : axis;
}

}  // namespace tenon::gpu
