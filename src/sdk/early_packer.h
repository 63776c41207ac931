#pragma once

#include <memory>

#include "tenon/backend/layer.h"

namespace tenon {

/// A built-in back end that knows some packings before it knows the shapes.
class EarlyPacker {
 public:
  virtual ~EarlyPacker() = default;

  /// Puts the layer's packed weights into the engine's cache, and returns what keeps them there.
  /// Null if it has none, or if too little is known to choose their packing.
  virtual std::shared_ptr<const void> PackEarly(const Layer& layer) const = 0;
};

}  // namespace tenon
