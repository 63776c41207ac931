// Axes, dimensions that may be unknown, and the lists of integers that layers take as inputs.
#pragma once

#include <bitset>
#include <optional>
#include <string_view>

#include "tenon/operator.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reduction.h"

namespace tenon {

/// An input that lists integers: an int32 or int64 vector, or a scalar for a list of one.
class IntegerList {
 public:
  /// `what` names the list in errors. The tensor's values must outlive the list.
  IntegerList(const TensorView& tensor, std::string_view what);

  /// May be `Shape::kUnknown`.
  int64_t Length() const { return length_; }
  /// Whether the length and the values are known.
  bool IsKnown() const { return length_ == 0 || (length_ > 0 && data_ != nullptr); }
  int64_t operator[](int64_t index) const;
  /// Throws if the length is known and differs from a known `length`.
  void RequireLength(int64_t length) const;

 private:
  const void* data_;
  bool is_int64_;
  int64_t length_ = Shape::kUnknown;
  std::string_view what_;
};

/// The value of an input of one integer, if it is known.
std::optional<int64_t> OneInteger(const TensorView& input, std::string_view what);
/// The same for a size, which is `Shape::kUnknown` until then.
int64_t OneSize(const TensorView& input, std::string_view what);
/// The input's shape, which must have `rank` if it has one at all.
Shape ShapeOfRank(const TensorView& input, int rank, std::string_view what);

using AxisSet = std::bitset<Shape::kMaxRank>;

/// Distinct axes in [0, rank), in the order given.
class AxisList {
 public:
  AxisList() = default;
  /// `axes` must be known.
  AxisList(const IntegerList& axes, int rank);
  /// 0, 1, ..., count - 1.
  static AxisList First(int64_t count, int rank);

  /// Throws for an axis that is out of range or already there.
  void Append(int64_t axis, int rank);
  int Count() const { return count_; }
  int operator[](int index) const { return axes_[index]; }
  const int* begin() const { return axes_.data(); }
  const int* end() const { return axes_.data() + count_; }
  bool Contains(int axis) const { return members_[axis]; }
  AxisSet Members() const { return members_; }

 private:
  std::array<int, Shape::kMaxRank> axes_{};
  AxisSet members_;
  int count_ = 0;
};

/// The axes of `shape` that an input lists, if they and its rank are known. Without the input, they
/// are the first `count`, which may be `Shape::kUnknown`.
std::optional<AxisList> ListedAxes(const Operands& inputs, int slot, const Shape& shape,
                                   int64_t count = 0);

/// Counts a negative axis from the end. Throws unless the result is in [0, rank).
int NormalizeAxis(int64_t axis, int rank);

/// The product of the dimensions on axes [begin, end), which may be `Shape::kUnknown`.
int64_t DimensionProduct(const Shape& shape, int begin, int end);

inline Shape OnlyRankOf(const Shape& shape) {
  return shape.HasRank() ? Shape::OfRank(shape.Rank()) : shape;
}

inline bool MayBeEqual(int64_t a, int64_t b) {
  return a == b || a == Shape::kUnknown || b == Shape::kUnknown;
}

/// A known shape seen as [outer, length, inner] around one axis.
struct AxisSplit {
  int64_t outer = 1;
  int64_t length = 1;
  int64_t inner = 1;

  /// The element at `position` on one of the outer * inner lines along the axis.
  int64_t Index(int64_t line, int64_t position) const {
    return (line / inner * length + position) * inner + line % inner;
  }
};
AxisSplit SplitAtAxis(const Shape& shape, int64_t axis);

/// The permutation in full, with no negative axis.
AxisList ResolvePermutation(const ops::Transpose& transpose, int rank);

/// The axes that the layer reduces, if they are known. The data's rank must be.
std::optional<AxisSet> ResolveReducedAxes(const ops::Reduce& reduce, const Operands& inputs);

/// A reduction of dense data, as one over the middle of [outer, length, inner].
struct ReducedSplit : AxisSplit {
  ReducedSplit(const Shape& data, AxisSet reduced);

  /// The reduced axes do not lie together, so the data must first be copied to put them last. That
  /// reads `shape` with `strides`.
  bool is_scattered = false;
  Shape shape;
  Strides strides{};
};

}  // namespace tenon
