#include "inputs/input_budget.h"

#include "reports/text.h"

namespace tenon::cli {

void InputBudget::Take(const Port& port, const Shape& shape, size_t working_bytes) {
  if (limit_ == 0) {
    return;
  }
  const TensorInfo info{port.info.type, shape};
  const size_t bytes = info.ByteSize();
  const size_t width = SizeOf(info.type);
  if (bytes / width > (limit_ - taken_) / (width + working_bytes)) {
    FailAtMemoryLimit(Format("making input '{}', which is {},", port.name, ToString(info)), limit_);
  }
  taken_ += bytes;
}

}  // namespace tenon::cli
