#pragma once

#include "tenon/backend/layer.h"

namespace tenon {

/// A built-in back end that knows some packings before it knows the shapes.
class EarlyPacker {
 public:
  virtual ~EarlyPacker() = default;

  /// Puts the layer's packed weights into the engine's cache. Returns false, having done nothing,
  /// if it has none or their packing depends on the shapes.
  virtual bool PackEarly(const Layer& layer) const = 0;
};

}  // namespace tenon
