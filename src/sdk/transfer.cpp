#include "sdk/transfer.h"

#include "base/strided_copy.h"
#include "tenon/backend/tensor_handle_factory.h"

namespace tenon {
namespace {

/// Asks with no bytes, which costs nothing.
bool CopiesRanges(TensorHandle& handle) {
  return handle.GetBuffer().Read(0, {});
}

}  // namespace

void Transfer::Write(const void* source, const Strides& strides, TensorHandle& target) {
  const TensorInfo& info = target.Info();
  const size_t size = SizeOf(info.type);
  Buffer& buffer = target.GetBuffer();
  if (target.IsDense() && IsDense(info.shape, strides) &&
      buffer.Write(target.Offset(), {static_cast<const std::byte*>(source), info.ByteSize()})) {
    return;
  }
  // The gaps in a part of a tensor are the rest of it, so only a whole one can be written over.
  if (!target.IsSubTensor() && CopiesRanges(target)) {
    outgoing_.resize(target.ByteSize());
    CopyStrided(info.shape, size, source, strides, outgoing_.data(), target.GetStrides());
    if (buffer.Write(target.Offset(), outgoing_)) {
      return;
    }
  }
  CopyStrided(info.shape, size, source, strides, ScopedMap(target).Data(), target.GetStrides());
}

void Transfer::WithBytes(TensorHandle& source, const auto& use) {
  if (CopiesRanges(source)) {
    incoming_.resize(source.ByteSize());
    if (source.GetBuffer().Read(source.Offset(), incoming_)) {
      return use(incoming_.data());
    }
  }
  use(ScopedMap(source).Data());
}

void Transfer::Read(TensorHandle& source, void* target, const Strides& strides) {
  const TensorInfo& info = source.Info();
  if (source.IsDense() && IsDense(info.shape, strides) &&
      source.GetBuffer().Read(source.Offset(),
                              {static_cast<std::byte*>(target), info.ByteSize()})) {
    return;
  }
  WithBytes(source, [&](const void* data) {
    CopyStrided(info.shape, SizeOf(info.type), data, source.GetStrides(), target, strides);
  });
}

void Transfer::Copy(TensorHandle& source, TensorHandle& target) {
  if (CopiesRanges(source) && !CopiesRanges(target)) {
    return Read(source, ScopedMap(target).Data(), target.GetStrides());
  }
  WithBytes(source, [&](const void* data) { Write(data, source.GetStrides(), target); });
}

}  // namespace tenon
