#include "ops/axes.h"

#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "ops/validation.h"

namespace tenon {

IntegerList::IntegerList(const TensorView& tensor, std::string_view what)
    : data_(tensor.Data()), is_int64_(tensor.Type() == DataType::Int64), what_(what) {
  RequireIndexType(tensor.Type(), what);
  const Shape& shape = tensor.GetShape();
  Require(shape.Rank() <= 1, "{} must be a vector, not {}", what, tensor.Info());
  if (shape.HasRank()) {
    length_ = shape.Rank() == 0 ? 1 : shape[0];
  }
}

int64_t IntegerList::operator[](int64_t index) const {
  Require(IsKnown() && index < length_, "entry {} of {} is not known", index, what_);
  const auto load = [&](auto value) -> int64_t {
    std::memcpy(&value, static_cast<const std::byte*>(data_) + index * sizeof value, sizeof value);
    return value;
  };
  return is_int64_ ? load(int64_t{}) : load(int32_t{});
}

void IntegerList::RequireLength(int64_t length) const {
  Require(MayBeEqual(length_, length), "{} must have {} entries, not {}", what_, length, length_);
}

AxisList::AxisList(const IntegerList& axes, int rank) {
  for (int64_t index = 0; index < axes.Length(); ++index) {
    Append(axes[index], rank);
  }
}

AxisList AxisList::First(int64_t count, int rank) {
  AxisList list;
  for (int64_t axis = 0; axis < count; ++axis) {
    list.Append(axis, rank);
  }
  return list;
}

void AxisList::Append(int64_t axis, int rank) {
  RequireSupported(rank <= Shape::kMaxRank, "tensors of more than {} dimensions are not supported",
                   Shape::kMaxRank);
  const int normalized = NormalizeAxis(axis, rank);
  Require(!members_[normalized], "axis {} is listed twice", normalized);
  members_[normalized] = true;
  axes_[count_++] = normalized;
}

std::optional<AxisList> ListedAxes(const Operands& inputs, int slot, const Shape& shape,
                                   int64_t count) {
  if (!inputs.Has(slot)) {
    const bool is_known = shape.HasRank() && count != Shape::kUnknown;
    return is_known ? std::optional(AxisList::First(count, shape.Rank())) : std::nullopt;
  }
  const IntegerList list(inputs[slot], "the axes");
  const bool is_known = shape.HasRank() && list.IsKnown();
  return is_known ? std::optional(AxisList(list, shape.Rank())) : std::nullopt;
}

std::optional<int64_t> OneInteger(const TensorView& input, std::string_view what) {
  const IntegerList list(input, what);
  list.RequireLength(1);
  return list.IsKnown() ? std::optional(list[0]) : std::nullopt;
}

int64_t OneSize(const TensorView& input, std::string_view what) {
  const std::optional<int64_t> size = OneInteger(input, what);
  Require(size.value_or(0) >= 0, "{} is negative", what);
  return size.value_or(Shape::kUnknown);
}

Shape ShapeOfRank(const TensorView& input, int rank, std::string_view what) {
  const Shape& shape = input.GetShape();
  Require(!shape.HasRank() || shape.Rank() == rank, "{} must have rank {}, not the shape {}", what,
          rank, shape);
  return shape.HasRank() ? shape : Shape::OfRank(rank);
}

int NormalizeAxis(int64_t axis, int rank) {
  Require(axis >= -rank && axis < rank, "axis {} is out of range for rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

int64_t DimensionProduct(const Shape& shape, int begin, int end) {
  int64_t product = 1;
  bool is_known = true;
  for (int axis = begin; axis < end; ++axis) {
    if (shape[axis] == Shape::kUnknown) {
      is_known = false;
    } else {
      product = CheckedMultiply(product, shape[axis]);
    }
  }
  return is_known || product == 0 ? product : Shape::kUnknown;
}

AxisSplit SplitAtAxis(const Shape& shape, int64_t axis) {
  const int middle = NormalizeAxis(axis, shape.Rank());
  return {DimensionProduct(shape, 0, middle), shape[middle],
          DimensionProduct(shape, middle + 1, shape.Rank())};
}

AxisList ResolvePermutation(const ops::Transpose& transpose, int rank) {
  const std::vector<int>& given = transpose.permutation;
  Require(given.empty() || std::ssize(given) == rank,
          "the permutation has {} axes, and the input has {}", given.size(), rank);
  AxisList permutation;
  for (int axis = 0; axis < rank; ++axis) {
    permutation.Append(given.empty() ? rank - 1 - axis : given[axis], rank);
  }
  return permutation;
}

std::optional<AxisSet> ResolveReducedAxes(const ops::Reduce& reduce, const Operands& inputs) {
  const int rank = inputs[0].GetShape().Rank();
  const AxisSet all((1U << rank) - 1);
  if (!inputs.Has(1)) {
    return all;
  }
  const IntegerList axes(inputs[1], "the axes");
  if (!axes.IsKnown()) {
    return std::nullopt;
  }
  AxisSet reduced;
  for (int64_t index = 0; index < axes.Length(); ++index) {
    reduced[NormalizeAxis(axes[index], rank)] = true;
  }
  return reduced.none() && reduce.empty_means_all ? all : reduced;
}

ReducedSplit::ReducedSplit(const Shape& data, AxisSet reduced) {
  for (int axis = 0; axis < data.Rank(); ++axis) {
    is_scattered |= reduced[axis] && data[axis] != 1 && inner != 1;
    (reduced[axis] ? length : length == 1 ? outer : inner) *= data[axis];
  }
  if (!is_scattered) {
    return;
  }
  outer *= std::exchange(inner, 1);
  const Strides dense = DenseStrides(data);
  for (const bool wanted : {false, true}) {
    for (int axis = 0; axis < data.Rank(); ++axis) {
      if (reduced[axis] == wanted) {
        strides[shape.Rank()] = dense[axis];
        shape.Append(data[axis]);
      }
    }
  }
}

}  // namespace tenon
