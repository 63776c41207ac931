// Holds to --max-memory-bytes the inputs whose size the model decides, and no file of the user's.
#pragma once

#include <cstddef>

#include "tenon/network.h"

namespace tenon::cli {

class InputBudget {
 public:
  /// 0 is no limit.
  explicit InputBudget(size_t limit) : limit_(limit) {}

  /// Counts a tensor that is about to be made for `port`, and `working_bytes` for each element
  /// while it is being made. Throws if that would pass the limit.
  void Take(const Port& port, const Shape& shape, size_t working_bytes = 0);

 private:
  size_t limit_;
  size_t taken_ = 0;
};

}  // namespace tenon::cli
