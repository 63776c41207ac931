// Operators that several formats have, and that each take several of Tenon's.
#pragma once

#include "lowering/lowering.h"
#include "tenon/ops/resize.h"

namespace tenon {

/// The positions of the elements that are not zero, as [count, rank].
Term FindNonZero(const Term& x);

/// A new axis of `depth`, with `on` at each of the int64 `indices` and `off` elsewhere.
Term OneHot(const Term& indices, const Term& depth, int axis, const Term& on, const Term& off);

/// Where the channel sits in an image, and where a block's pixel sits within the channel.
enum class BlockLayout {
  ChannelsLast,          ///< [N, H, W, (row, column, C)]
  ChannelsFirst,         ///< [N, (row, column, C), H, W]
  ChannelsFirstGrouped,  ///< [N, (C, row, column), H, W]
};
Term DepthToSpace(const Term& x, int64_t block, BlockLayout layout);
Term SpaceToDepth(const Term& x, int64_t block, BlockLayout layout);

/// From a pair of amounts for each axis to the list that `ops::Pad` takes.
Term PadAmounts(const Term& pairs);

/// For data [N, spatial..., C]. `block` has a size for each spatial axis, and `pairs` the margins
/// by which it is padded or cropped. Both are int64.
Term SpaceToBatch(const Term& data, const Term& block, const Term& pairs);
Term BatchToSpace(const Term& data, const Term& block, const Term& pairs);

/// TensorFlow's resizing of a channels-last image, by its two flags.
ops::Resize ImageResize(bool is_linear, bool align_corners, bool half_pixel_centers);

struct UniqueSlices {
  Term values;
  // These three are int64, as `ops::Unique` describes them, without the padding.
  Term first_positions;
  Term owners;
  Term counts;
};
UniqueSlices FindUnique(const Term& x, int axis, bool sorted);

Term Reverse(const Term& x, const Term& axes);
/// Reverses the first `lengths[b]` steps of each sequence b. A run refuses a length out of range.
Term ReverseSequences(const Term& x, const Term& lengths, int batch_axis, int time_axis);

/// x / (bias + alpha * sum)^beta, where the sum is of the squares from `before` elements before
/// each along `axis` to `after` elements after it.
struct ResponseWindow {
  int axis = 1;
  int64_t before = 0;
  int64_t after = 0;
  double bias = 1;
  double alpha = 1;
  double beta = 1;
};
Term NormalizeLocalResponse(const Term& x, const ResponseWindow& window);

}  // namespace tenon
