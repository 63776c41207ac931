#include "output_arrays.h"

#include <cstring>
#include <utility>

namespace tenon::python {

bool OutputArrays::IsRecycled(const TensorInfo& info) const {
  // The C library reuses smaller blocks by itself.
  constexpr size_t kLeastBytes = size_t{31} << 20;
  return keeps_blocks_ && info.ByteSize() >= kLeastBytes;
}

BorrowedMemory OutputArrays::New(const TensorInfo& info) {
  if (!IsRecycled(info)) {
    return NewArray(info);
  }
  const size_t bytes = info.ByteSize();
  const auto is_free = [](const BorrowedMemory& block) {
    return !block.array.is_valid() || Py_REFCNT(block.array.ptr()) == 1;
  };
  if (!is_free(blocks_[0])) {
    std::swap(blocks_[0], blocks_[1]);
  }
  BorrowedMemory& block = blocks_[0];
  // A result that the caller keeps should not hold much more memory than it needs.
  if (!is_free(block) || block.memory.Size() < bytes || block.memory.Size() > bytes + bytes / 2) {
    block = {};
    block = NewArray({DataType::UInt8, {static_cast<int64_t>(bytes)}});
  }
  return {ViewAs(block.array, info), block.memory, {}};
}

nb::object OutputArrays::Copy(const TensorView& tensor) {
  if (!IsRecycled(tensor.Info())) {
    return CopyToArray(tensor);
  }
  BorrowedMemory copy = New(tensor.Info());
  std::memcpy(copy.memory.Pointer(), tensor.Data(), tensor.Info().ByteSize());
  return std::move(copy.array);
}

}  // namespace tenon::python
