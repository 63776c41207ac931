#pragma once

#include <array>
#include <cstdint>
#include <initializer_list>
#include <span>
#include <string>

#include "tenon/export.h"

namespace tenon {

/// A tensor's dimensions, outermost first. Before a run, a dimension may be `kUnknown`, and even
/// the rank may be unknown. Shapes never allocate.
class TENON_API Shape {
 public:
  static constexpr int kMaxRank = 8;
  static constexpr int64_t kUnknown = -1;

  /// The shape of a scalar.
  Shape() = default;
  Shape(std::initializer_list<int64_t> dimensions);
  explicit Shape(std::span<const int64_t> dimensions);

  /// `rank` dimensions, all unknown.
  static Shape OfRank(int rank);
  /// A shape of which nothing is known. It has no dimensions to iterate over.
  static Shape Unranked();

  bool HasRank() const { return has_rank_; }
  /// Zero for a scalar, and for a shape without a rank.
  int Rank() const { return rank_; }
  /// Whether the rank and every dimension are known.
  bool IsKnown() const {
    int64_t signs = 0;
    for (const int64_t size : *this) {
      signs |= size;
    }
    return has_rank_ && signs >= 0;
  }
  /// Throws if a dimension is unknown or the product overflows.
  int64_t ElementCount() const;

  /// `axis` must be in [0, Rank()).
  int64_t operator[](int axis) const { return dimensions_[static_cast<size_t>(axis)]; }
  int64_t& operator[](int axis) { return dimensions_[static_cast<size_t>(axis)]; }
  /// Adds an innermost dimension. Throws past `kMaxRank`, and for a value below `kUnknown`.
  void Append(int64_t dimension) {
    if (!has_rank_ || dimension < kUnknown || rank_ == kMaxRank) {
      FailToAppend(dimension);
    }
    dimensions_[static_cast<size_t>(rank_++)] = dimension;
  }

  const int64_t* begin() const { return dimensions_.data(); }
  const int64_t* end() const { return dimensions_.data() + rank_; }

  bool operator==(const Shape& other) const {
    bool is_equal = rank_ == other.rank_ && has_rank_ == other.has_rank_;
    for (int axis = 0; is_equal && axis < rank_; ++axis) {
      is_equal = (*this)[axis] == other[axis];
    }
    return is_equal;
  }

 private:
  [[noreturn]] void FailToAppend(int64_t dimension) const;

  // These come first, to share a cache line with the dimensions that are in use.
  int rank_ = 0;
  bool has_rank_ = true;
  std::array<int64_t, kMaxRank> dimensions_{};
};

/// "[1, 3, ?, ?]", or "[...]" without a rank.
TENON_API std::string ToString(const Shape& shape);

/// For each axis, the number of elements between one index and the next. Unused entries are zero.
using Strides = std::array<int64_t, Shape::kMaxRank>;

/// Row-major strides without gaps.
TENON_API Strides DenseStrides(const Shape& shape);
/// Whether `strides` address `shape` in row-major order without gaps. Axes of size 1 do not count.
TENON_API bool IsDense(const Shape& shape, const Strides& strides);

}  // namespace tenon
