// How a tensor passes between two handle factories.
#pragma once

#include <span>
#include <string>

#include "tenon/backend/tensor_handle_factory.h"
#include "tenon/placement.h"

namespace tenon {

struct EdgeChoice {
  EdgeStrategy strategy = EdgeStrategy::DirectCompatibility;
  /// The factory whose handle the reader gets.
  const TensorHandleFactory* factory = nullptr;
  /// Whether the reader's factory wants its padded layout.
  bool padded = false;
  /// For `ExportToTarget`, the kind of memory that passes.
  MemorySource source = MemorySource::Malloc;
  /// Empty for `DirectCompatibility`.
  std::string reason{};
};

/// Whether the factory reports this capability, and as true.
bool HasCapability(const TensorHandleFactory& factory, const Layer& layer, const Layer& connected,
                   CapabilityClass capability_class);

/// The cheapest way from `writer`'s tensor, which lies in `from`, to a `reader` that can use any of
/// `candidates`.
EdgeChoice ChooseEdge(const Layer& writer, const TensorHandleFactory& from, bool from_is_padded,
                      const Layer& reader, std::span<const TensorHandleFactory* const> candidates);

/// How `layer`'s tensor in `factory` meets the application's memory, for which `host` stands.
EdgeChoice ChooseBoundaryEdge(const Layer& layer, const TensorHandleFactory& factory, bool padded,
                              const Layer& boundary, const TensorHandleFactory& host);

}  // namespace tenon
