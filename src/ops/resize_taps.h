#pragma once

#include "base/memory_budget.h"
#include "tenon/backend/geometry.h"

namespace tenon {

/// `ComputeResizeTaps` of an axis, charged to the thread's budget for as long as they are kept.
struct BudgetedTaps : ResizeTaps {
  BudgetedTaps(const ops::Resize& resize, const ResizeAxis& axis);

  Charge charge;
};

}  // namespace tenon
