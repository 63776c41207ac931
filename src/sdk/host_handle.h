#pragma once

#include "sdk/handle_state.h"
#include "sdk/host_memory.h"

namespace tenon {

/// A handle of the host's factory, as the runtime and `cpu` use it. A token at a new length moves
/// two for each KV cache, so these leave out the checks that their callers have made already.
class HostHandle {
 public:
  explicit HostHandle(const TensorHandle& handle) : state_(*handle.state_) {}

  const Shape& GetShape() const { return state_.info.shape; }
  const Strides& GetStrides() const { return state_.strides; }

  /// It needs no mapping to be held.
  std::byte* Address() const {
    if (state_.backing == Backing::Imported) {
      return static_cast<std::byte*>(state_.imported.Pointer());
    }
    return static_cast<std::byte*>(state_.GetBlock().buffer->Map(true)) +
           state_.Root().offset_in_arena.value_or(0) + state_.offset_in_root;
  }

  /// For a whole tensor outside the arena. It must import its memory again before it is used.
  void Resize(const Shape& shape, const Strides& strides, size_t bytes) const {
    state_.own.RequireUnmapped();
    state_.backing = Backing::None;
    state_.info.shape = shape;
    state_.strides = strides;
    state_.bytes = bytes;
  }

  /// `memory` is aligned, and holds the tensor.
  void Import(const Memory& memory) const {
    state_.own.RequireUnmapped();
    static_cast<const HostFactory&>(state_.factory)
        .ImportBuffer(memory, state_.bytes, state_.own.buffer);
    state_.imported = memory;
    state_.backing = Backing::Imported;
  }

 private:
  using Backing = TensorHandle::State::Backing;

  TensorHandle::State& state_;
};

}  // namespace tenon
