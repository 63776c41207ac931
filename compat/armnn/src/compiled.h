#pragma once

#include "graph.h"
#include "tenon/engine.h"

namespace armnn::detail {

/// What `Optimize` makes. The bindings are in the order of the engine's ports.
struct Compiled {
  /// A layer's result that is an output of the engine only for the debug callback.
  struct Shown {
    LayerGuid layer;
    unsigned int slot;
  };

  tenon::Engine engine;
  std::vector<Binding> inputs;
  std::vector<Binding> outputs;
  /// The engine's outputs after the bound ones.
  std::vector<Shown> shown;
  /// What a strategy visits.
  std::shared_ptr<Graph> outline = std::make_shared<Graph>();
  LayerGuid guid = NewGuid();
  std::shared_ptr<IProfiler> profiler = std::make_shared<IProfiler>();
};

}  // namespace armnn::detail
