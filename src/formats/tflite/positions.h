// Arithmetic on sizes and positions that may be known only in a run. All of it is in int64.
#pragma once

#include "formats/tflite/node.h"

namespace tenon::tflite {

/// Past the end of any axis and, negated, before its start.
constexpr int64_t kFar = int64_t{1} << 60;

/// The vectors one after another. There may be none.
const Value* Joined(Node& node, Values parts);
/// The sizes on axes [begin, end) as a vector, constant if they are known.
const Value* Sizes(Node& node, const Value* x, int begin, int end);
const Value* Sizes(Node& node, const Value* x);
/// The product of a vector, as a vector of one element.
const Value* Product(Node& node, const Value* sizes);
/// For each axis of `x`, the elements between one index and the next, as a vector of one element.
Values StridesOf(Node& node, const Value* x);

/// Elements [begin, end) of a vector.
const Value* Entries(Node& node, const Value* vector, int64_t begin, int64_t end);
/// A vector laid along `axis`, so that it broadcasts against a tensor of `rank`.
const Value* Along(Node& node, const Value* vector, int axis, int rank);
/// `x` with new axes of size 1.
const Value* WithAxes(Node& node, const Value* x, const std::vector<int64_t>& axes);
/// `x` repeated to fill `shape`, which it must not enlarge.
const Value* Broadcast(Node& node, const Value* x, const Value* shape);
const Value* Choose(Node& node, const Value* condition, const Value* yes, const Value* no);
/// min(max(x, lowest), highest).
const Value* Clamped(Node& node, const Value* x, double lowest, const Value* highest);

/// A tensor seen as [outer, length, inner] around an axis that a run computes.
struct AxisView {
  const Value* data = nullptr;
  /// Counted from the start, as a vector of one element.
  const Value* axis = nullptr;
};
AxisView ViewAround(Node& node, const Value* x, const Value* axis);

}  // namespace tenon::tflite
