#include "cpu/rows/row_loop.h"

#include "base/arithmetic.h"

namespace tenon::cpu {

RowLoop::RowLoop(std::span<const Layout> operands, const Layout& output) {
  const Shape& shape = output.info.shape;
  std::array<Strides, kMostOperands> strides{};
  for (size_t slot = 0; slot < operands.size(); ++slot) {
    strides[slot] = operands[slot].BroadcastTo(shape);
    element_sizes_[slot] = operands[slot].ElementSize();
  }
  element_sizes_.back() = output.ElementSize();
  const auto is_column_step = [&](int64_t stride) {
    return stride == 1 || (stride == 0 && operands.size() > 1);
  };
  for (int index = shape.Rank() - 1; index >= 0; --index) {
    const Axis axis{
        shape[index],
        {strides[0][index], strides[1][index], strides[2][index], output.strides[index]}};
    Axis& inner = axes_[rank_ - 1];
    const auto continues = [&](int64_t stride, int64_t inner_stride) {
      return stride == inner_stride * inner.count;
    };
    if (axis.count == 1) {
      continue;
    }
    if (inner.count == 1 && axis.strides.back() == 1 &&
        std::all_of(axis.strides.begin(), axis.strides.begin() + operands.size(), is_column_step)) {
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

Rows RowLoop::Take(int64_t& begin, int64_t end, const Operands& operands, std::byte* output) const {
  const Axis& columns = axes_[0];
  const Axis& rows = axes_[1];
  PerTensor offsets{};
  const auto advance = [&](const Axis& axis, int64_t steps) {
    for (int operand = 0; operand <= kMostOperands; ++operand) {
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
  const auto operand = [&](int slot) {
    return RowOperand{operands[slot] + offsets[slot], rows.strides[slot],
                      columns.strides[slot] == 0};
  };
  return {row_count,           column_count, operand(0), operand(1), output + offsets.back(),
          rows.strides.back(), operand(2)};
}

Rows RowLoop::SomeColumns(Rows rows, int64_t begin, int64_t end) const {
  const auto offset = [&](int tensor) {
    return begin * axes_[0].strides[tensor] * element_sizes_[tensor];
  };
  int slot = 0;
  for (RowOperand* operand : {&rows.a, &rows.b, &rows.c}) {
    operand->data = static_cast<const std::byte*>(operand->data) + offset(slot++);
  }
  rows.output = static_cast<std::byte*>(rows.output) + offset(kMostOperands);
  rows.columns = end - begin;
  return rows;
}

}  // namespace tenon::cpu
