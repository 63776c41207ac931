#pragma once

#include "base/memory_budget.h"
#include "tenon/backend/geometry.h"

namespace tenon {

/// `ComputeResizeTaps` of an axis, charged to the thread's budget for as long as they are kept.
struct BudgetedTaps : ResizeTaps {
  BudgetedTaps(const ops::Resize& resize, const ResizeAxis& axis);

  Charge charge;
};

/// Whether resizing one axis at a time, innermost first, would pass through a tensor far larger
/// than both of these. It may if an inner axis grows and an outer one shrinks.
bool SwellsOnTheWay(const Shape& input, const Shape& output);

}  // namespace tenon
