// Copies between the host's memory and a handle's, whichever back end that belongs to.
#pragma once

#include <cstddef>

#include "base/memory_budget.h"
#include "tenon/backend/tensor_handle.h"

namespace tenon {

/// It keeps the memory through which a tensor passes if its strides change on the way to or from a
/// device.
class Transfer {
 public:
  void Write(const void* source, const Strides& strides, TensorHandle& target);
  void Read(TensorHandle& source, void* target, const Strides& strides);
  void Copy(TensorHandle& source, TensorHandle& target);

 private:
  /// Calls `use` with the source's bytes as they lie, read into `incoming_` or else mapped.
  void WithBytes(TensorHandle& source, const auto& use);

  BudgetedVector<std::byte> incoming_;
  BudgetedVector<std::byte> outgoing_;
};

}  // namespace tenon
