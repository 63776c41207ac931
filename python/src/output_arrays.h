#pragma once

#include <array>

#include "arrays.h"

namespace tenon::python {

/// Makes the arrays that are returned for one output. The C library maps each huge block afresh,
/// and the kernel takes longer to clear its pages than a layer to fill them. So a huge array is a
/// view of a block that serves again once nothing else refers to it.
class OutputArrays {
 public:
  explicit OutputArrays(bool keeps_blocks) : keeps_blocks_(keeps_blocks) {}

  /// An uninitialized array.
  BorrowedMemory New(const TensorInfo& info);
  nb::object Copy(const TensorView& tensor);
  void Trim() { blocks_.fill({}); }

 private:
  bool IsRecycled(const TensorInfo& info) const;

  bool keeps_blocks_;
  /// Two, since `y = run(x)` holds one result until the next is made. The latest comes first.
  std::array<BorrowedMemory, 2> blocks_;
};

}  // namespace tenon::python
