#pragma once

#include <algorithm>

#include "graph.h"
#include "tenon/engine.h"

namespace armnn::detail {

inline bool HasSequenceLstm(const tenon::Placement& placement) {
  return std::ranges::any_of(placement.layers, [](const tenon::PlacedLayer& layer) {
    return std::ranges::count(layer.sources, "UNIDIRECTIONAL_SEQUENCE_LSTM",
                              &tenon::SourceLayer::kind) > 0;
  });
}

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
  /// Arm NN starts a TFLite model's LSTM from zeros in every run.
  bool forgets_state = HasSequenceLstm(engine.GetPlacement());
  /// What a strategy visits.
  std::shared_ptr<Graph> outline = std::make_shared<Graph>();
  LayerGuid guid = NewGuid();
  std::shared_ptr<IProfiler> profiler = std::make_shared<IProfiler>();
};

}  // namespace armnn::detail
