#pragma once

#include "armnn/MemorySources.hpp"
#include "armnn/Tensor.hpp"

namespace armnn {

/// A tensor that a debug callback is shown, valid during the call.
class ITensorHandle {
 public:
  virtual ~ITensorHandle() = default;

  virtual const void* Map(bool blocking = true) const = 0;
  void* Map(bool blocking = true) { return const_cast<void*>(std::as_const(*this).Map(blocking)); }
  virtual void Unmap() const = 0;
  virtual TensorShape GetShape() const = 0;
  /// In bytes.
  virtual TensorShape GetStrides() const = 0;
  virtual void CopyOutTo(void* memory) const = 0;
};

}  // namespace armnn
