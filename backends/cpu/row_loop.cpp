#include "cpu/row_loop.h"

#include "base/arithmetic.h"

namespace tenon::cpu {

RowLoop::RowLoop(const Layout& a, const Layout* b, const Layout& output)
    : element_sizes_{a.ElementSize(), b != nullptr ? b->ElementSize() : 0, output.ElementSize()} {
  const Shape& shape = output.info.shape;
  const Strides a_strides = a.BroadcastTo(shape);
  const Strides b_strides = b != nullptr ? b->BroadcastTo(shape) : Strides{};
  const auto is_column_step = [&](int64_t stride) {
    return stride == 1 || (stride == 0 && b != nullptr);
  };
  for (int index = shape.Rank() - 1; index >= 0; --index) {
    const Axis axis{shape[index], {a_strides[index], b_strides[index], output.strides[index]}};
    Axis& inner = axes_[rank_ - 1];
    const auto continues = [&](int64_t stride, int64_t inner_stride) {
      return stride == inner_stride * inner.count;
    };
    if (axis.count == 1) {
      continue;
    }
    if (inner.count == 1 && axis.strides[2] == 1 && is_column_step(axis.strides[0]) &&
        (b == nullptr || is_column_step(axis.strides[1]))) {
      inner = axis;
    } else if (inner.count > 1 && std::ranges::equal(axis.strides, inner.strides, continues)) {
      inner.count *= axis.count;
    } else {
      axes_[rank_++] = axis;
    }
  }
  // Pieces end on cache lines, so that two threads do not write to one.
  constexpr int64_t kPiece = 256;
  unit_elements_ = rank_ == 1 ? kPiece : axes_[0].count;
  units_ = DivideRoundingUp(shape.ElementCount(), std::max<int64_t>(unit_elements_, 1));
}

Rows RowLoop::Take(int64_t& begin, int64_t end, const std::byte* a, const std::byte* b,
                   std::byte* output) const {
  const Axis& columns = axes_[0];
  const Axis& rows = axes_[1];
  std::array<int64_t, 3> offsets{};
  const auto advance = [&](const Axis& axis, int64_t steps) {
    for (int operand = 0; operand < 3; ++operand) {
      offsets[operand] += steps * axis.strides[operand] * element_sizes_[operand];
    }
  };
  int64_t row_count = 1;
  int64_t column_count = columns.count;
  if (rank_ == 1) {
    advance(columns, begin * unit_elements_);
    column_count = std::min(end * unit_elements_, columns.count) - begin * unit_elements_;
    begin = end;
  } else {
    int64_t rest = begin;
    for (int axis = 1; axis < rank_; rest /= axes_[axis++].count) {
      advance(axes_[axis], rest % axes_[axis].count);
    }
    row_count = std::min(end - begin, rows.count - begin % rows.count);
    begin += row_count;
  }
  return {row_count,
          column_count,
          {a + offsets[0], rows.strides[0], columns.strides[0] == 0},
          {b + offsets[1], rows.strides[1], columns.strides[1] == 0},
          output + offsets[2],
          rows.strides[2]};
}

}  // namespace tenon::cpu
