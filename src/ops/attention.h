// Which keys a query of `ops::Attention` sees.
#pragma once

#include <algorithm>
#include <cstdint>
#include <optional>

#include "tenon/backend/fused_ops.h"

namespace tenon {

/// Each query sees some first keys.
class VisibleKeys {
 public:
  /// The masks cover `covered` keys. The other two are the inputs `kLengths` and `kNewKeys`.
  VisibleKeys(const ops::Attention& op, int64_t covered, int64_t length,
              std::optional<int64_t> new_keys)
      : most_(std::clamp<int64_t>(length, 0, covered)), diagonal_(most_) {
    if (op.is_causal) {
      diagonal_ = 1 + (new_keys ? std::min(std::max<int64_t>(length, 0) - *new_keys, most_) : 0);
    }
  }

  int64_t Count(int64_t query) const { return std::clamp<int64_t>(Diagonal(query), 0, most_); }
  /// The same before it is bounded, so it is one more for each next query.
  int64_t Diagonal(int64_t query) const { return diagonal_ + query; }

 private:
  int64_t most_;
  int64_t diagonal_;
};

/// How many of the first `keys` a mask of this known shape covers.
inline int64_t KeysCovered(const ops::Attention& op, const Shape& mask, int64_t keys) {
  return op.pads_masks && mask.Rank() > 0 ? std::min(keys, mask[mask.Rank() - 1]) : keys;
}

}  // namespace tenon
