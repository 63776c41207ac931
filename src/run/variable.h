#pragma once

#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include "sdk/host_memory.h"
#include "tenon/context.h"

namespace tenon {

/// A tensor outside the arena: an input, an output, a state, or one that a loop carries or that
/// passes between stages. It lies in the application's memory, in a buffer of its own, which may
/// have room to grow, or in the buffer of the variable that it updates.
class Variable {
 public:
  /// `label` is for messages: "input 'image'".
  explicit Variable(std::string label) : label_(std::move(label)) {}

  /// Uses the application's memory from now on.
  void Bind(const Memory& memory, const BindOptions& options);
  /// The same, for a tensor that is known already. If it throws, nothing changes.
  void Bind(const Memory& memory, const BindOptions& options, const TensorInfo& info);
  /// Reads the tensor of `owner` as if the application had bound it.
  void Borrow(const Variable& owner);
  void Unbind();

  /// Sets the tensor that a run is about to write. Bound memory must hold it; other has no gaps.
  void Describe(const TensorInfo& info);
  /// For an unbound variable, provides memory that none of `inputs` is reading. An
  /// output that the application sets as an input thus alternates between two buffers.
  void Provide(const HostFactory& host, std::span<const Variable> inputs);
  /// Makes an unbound variable hold a tensor that the host is about to write, and returns its
  /// memory.
  std::byte* Hold(const HostFactory& host, const TensorInfo& info);

  /// Whether it may be changed in place: its memory is its own, and none of `inputs` reads that.
  bool IsSoleOwner(std::span<const Variable> inputs) const;
  /// In place of `Provide`, lies over `current`, a sole owner, whose tensor becomes the first part
  /// of this one along `axis`, or with none the whole. If there is no room, `current` first moves
  /// to a buffer twice as large. Its extent stays as it is.
  void Overlay(const HostFactory& host, Variable& current, std::optional<int> axis);
  /// Adds `item` as one more index of the first axis.
  void Append(const HostFactory& host, const Variable& item);
  /// Keeps the first indices of each axis, where they are.
  void Truncate(const Shape& shape) { SetExtent(shape, strides_); }

  /// Exchanges the tensors and the buffers of two unbound variables.
  void Trade(Variable& other);
  /// Takes the tensor of `next`. With `may_copy`, a small one is copied: then neither variable
  /// moves, and no workload needs new addresses.
  void Follow(Variable& next, bool may_copy);
  /// Refers to the tensor of `owner` until this one is next written.
  void Show(const Variable& owner);
  /// Moves an unbound tensor that has gaps to memory that none of `inputs` is reading.
  void CloseGaps(const HostFactory& host, std::span<const Variable> inputs);
  /// Copies the tensor, which must be in the host's memory, without gaps.
  void CopyTo(void* target) const;
  /// Frees the buffers that none of `variables` uses.
  void Trim(std::span<const Variable> variables);

  /// See `Memory::BeginCpuAccess`. Beginning again does nothing.
  void BeginCpuAccess(bool write);
  void EndCpuAccess();
  bool HasCpuAccess() const { return cpu_writes_.has_value(); }

  const std::string& Label() const { return label_; }
  bool IsBound() const { return bound_; }
  bool HasMemory() const { return bound_ || memory_.Pointer() != nullptr; }
  const BindOptions& Options() const { return options_; }
  const Memory& GetMemory() const { return memory_; }
  const TensorInfo& Info() const { return info_; }
  const Strides& GetStrides() const { return strides_; }
  bool HasGaps() const { return has_gaps_; }
  size_t Bytes() const { return bytes_; }
  bool IsEmpty() const { return bytes_ == 0; }
  bool LiesOver(const Variable& other) const {
    return !bound_ && !other.bound_ && memory_.Pointer() == other.memory_.Pointer();
  }
  bool Overlaps(const Variable& other) const {
    return memory_.Overlaps(bytes_, other.memory_, other.bytes_);
  }
  size_t HeldBytes() const;

 private:
  struct OwnBuffer {
    std::shared_ptr<std::byte> data;
    size_t bytes = 0;

    bool IsReadBy(const Variable& variable) const;
    bool IsReadBy(std::span<const Variable> variables) const;
  };

  /// Checks that the tensor fits the memory, and only then takes the memory, the options, the info
  /// and whether it is bound.
  void Assign(const Memory& memory, const BindOptions& options, const TensorInfo& info, bool bound);
  void SetExtent(const Shape& shape, const Strides& strides);
  /// Makes room for the tensor to become `grown`, and returns the strides that it will then have.
  Strides Reserve(const HostFactory& host, const Shape& grown, std::optional<int> axis);

  Memory memory_;
  /// From the first element to the end of the last.
  size_t bytes_ = 0;
  bool bound_ = false;
  bool has_gaps_ = false;
  /// Empty unless the CPU has access.
  std::optional<bool> cpu_writes_;
  TensorInfo info_;
  Strides strides_{};
  /// The one that was used last comes first.
  std::vector<OwnBuffer> buffers_;
  BindOptions options_;
  std::string label_;
};

}  // namespace tenon
