#include "run/variable.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "base/strided_copy.h"
#include "sdk/handle_state.h"

namespace tenon {
namespace {

/// Under a memory limit, a buffer that is outgrown gains one part in this many.
constexpr int kLeastGrowth = 64;

Strides RowStrides(const TensorInfo& info, const BindOptions& options, const std::string& label) {
  const Shape& shape = info.shape;
  Strides strides = DenseStrides(shape);
  if (options.row_stride == 0) {
    return strides;
  }
  const int axis = options.row_axis + (options.row_axis < 0 ? shape.Rank() : 0);
  Require(axis >= 0 && axis < shape.Rank(), "{} is {}, which has no axis {}: set row_axis", label,
          info, options.row_axis);
  const auto size = static_cast<int64_t>(SizeOf(info.type));
  const auto row_stride = static_cast<int64_t>(options.row_stride);
  Require(row_stride % size == 0 && row_stride / size >= strides[axis],
          "{} has rows of {} bytes, so its row stride must be at least that and a multiple of {}, "
          "and is {}",
          label, strides[axis] * size, size, options.row_stride);
  strides[axis] = row_stride / size;
  for (int outer = axis - 1; outer >= 0; --outer) {
    strides[outer] = CheckedMultiply(strides[outer + 1], shape[outer + 1]);
  }
  return IsDense(shape, strides) ? DenseStrides(shape) : strides;
}

/// Whether no two elements of `shape` meet with these strides, and all lie within `elements`.
bool HasRoom(const Shape& shape, const Strides& strides, int64_t elements) {
  int64_t span = 1;
  for (int axis = shape.Rank() - 1; axis >= 0; --axis) {
    if (shape[axis] > 1) {
      if (strides[axis] < span) {
        return false;
      }
      span = CheckedAdd(span, CheckedMultiply(strides[axis], shape[axis] - 1));
    }
  }
  return span <= elements;
}

}  // namespace

void Variable::Assign(const Memory& memory, const BindOptions& options, const TensorInfo& info,
                      bool bound) {
  const Strides strides = RowStrides(info, options, label_);
  const size_t bytes = SpannedBytes(info, strides);
  Require(!bound || bytes <= memory.Size(), "{} is {} and needs {} bytes, but its memory has {}",
          label_, info, bytes, memory.Size());
  bound_ = bound;
  options_ = options;
  memory_ = memory;
  info_ = info;
  strides_ = strides;
  bytes_ = bytes;
  has_gaps_ = options.row_stride != 0 && !IsDense(info.shape, strides);
}

void Variable::SetExtent(const Shape& shape, const Strides& strides) {
  has_gaps_ = std::ranges::count(shape, 0) == 0 && !IsDense(shape, strides);
  strides_ = has_gaps_ ? strides : DenseStrides(shape);
  info_.shape = shape;
  bytes_ = SpannedBytes(info_, strides_);
}

void Variable::Bind(const Memory& memory, const BindOptions& options) {
  bound_ = true;
  options_ = options;
  memory_ = memory;
  bytes_ = 0;
}

void Variable::Bind(const Memory& memory, const BindOptions& options, const TensorInfo& info) {
  Assign(memory, options, info, true);
}

void Variable::Borrow(const Variable& owner) {
  Bind(owner.memory_, {}, owner.info_);
  SetExtent(owner.info_.shape, owner.strides_);
}

void Variable::Unbind() {
  if (bound_) {
    Bind({}, {});
    bound_ = false;
  }
}

void Variable::Describe(const TensorInfo& info) {
  // An output that grows in each run takes this way.
  if (!bound_ && bytes_ > 0 && info.shape != info_.shape && info.type == info_.type &&
      !info.quantization && !info_.quantization) {
    bytes_ = info.ByteSize();
    strides_ = DenseStrides(info.shape);
    info_.shape = info.shape;
    has_gaps_ = false;
  } else if (bytes_ == 0 || info != info_ || (has_gaps_ && !bound_)) {
    Require(!options_.shape || *options_.shape == info.shape,
            "{} is {}, and was bound with the shape {}", label_, info,
            options_.shape.value_or(Shape()));
    Assign(memory_, options_, info, bound_);
  }
}

bool Variable::OwnBuffer::IsReadBy(const Variable& variable) const {
  const auto start = reinterpret_cast<uintptr_t>(variable.memory_.Pointer());
  return variable.bytes_ > 0 && start - reinterpret_cast<uintptr_t>(data.get()) < bytes;
}

bool Variable::OwnBuffer::IsReadBy(std::span<const Variable> variables) const {
  return std::ranges::any_of(variables, [&](const Variable& other) { return IsReadBy(other); });
}

void Variable::Provide(const HostFactory& host, std::span<const Variable> inputs) {
  if (bound_) {
    return;
  }
  auto free = std::ranges::find_if(
      buffers_, [&](const OwnBuffer& buffer) { return !buffer.IsReadBy(inputs); });
  if (free == buffers_.end()) {
    free = buffers_.emplace(buffers_.end());
  }
  std::rotate(buffers_.begin(), free, free + 1);
  OwnBuffer& buffer = buffers_.front();
  if (buffer.data == nullptr || buffer.bytes < bytes_) {
    // A tensor that grows a little in each run, as a KV cache does, moves only now and then.
    const size_t bytes =
        std::max(bytes_, buffer.bytes + buffer.bytes / (host.HasRoomToSpare() ? 2 : kLeastGrowth));
    memory_ = {};
    buffer = {};
    buffer = {host.Allocate(bytes, host.GetAlignment()), bytes};
  }
  memory_ = Memory::FromPointer(buffer.data.get(), buffer.bytes);
}

std::byte* Variable::Hold(const HostFactory& host, const TensorInfo& info) {
  Describe(info);
  Provide(host, {});
  return buffers_.front().data.get();
}

bool Variable::IsSoleOwner(std::span<const Variable> inputs) const {
  return !bound_ && !buffers_.empty() && buffers_.front().data.get() == memory_.Pointer() &&
         std::ranges::none_of(inputs, [&](const Variable& input) {
           return input.bound_ && buffers_.front().IsReadBy(input);
         });
}

Strides Variable::Reserve(const HostFactory& host, const Shape& grown, std::optional<int> axis) {
  const size_t size = SizeOf(info_.type);
  OwnBuffer& buffer = buffers_.front();
  if (axis ? bytes_ > 0 && HasRoom(grown, strides_, static_cast<int64_t>(buffer.bytes / size))
           : !has_gaps_) {
    return strides_;
  }
  Shape room = grown;
  if (axis) {
    room[*axis] = 1;
    const size_t index_bytes = room.ElementCount() * size;
    // An empty tensor has nothing to move, and may take the whole of its buffer.
    const int64_t free = bytes_ == 0 ? static_cast<int64_t>(buffer.bytes / index_bytes) : 0;
    const int64_t length = info_.shape[*axis];
    room[*axis] = std::max(
        {grown[*axis], length + length / (host.HasRoomToSpare() ? 1 : kLeastGrowth), free});
  }
  const Strides strides = DenseStrides(room);
  if (const size_t bytes = SpannedBytes(info_.type, room, strides);
      bytes_ > 0 || bytes > buffer.bytes) {
    OwnBuffer larger{host.Allocate(bytes, host.GetAlignment()), bytes};
    if (bytes_ > 0) {
      CopyStrided(info_.shape, size, buffer.data.get(), strides_, larger.data.get(), strides);
    }
    buffer = std::move(larger);
    memory_ = Memory::FromPointer(buffer.data.get(), buffer.bytes);
  }
  SetExtent(info_.shape, strides);
  return strides;
}

void Variable::Overlay(const HostFactory& host, Variable& current, std::optional<int> axis) {
  if (axis && *axis < 0) {
    *axis += info_.shape.Rank();
  }
  SetExtent(info_.shape, current.Reserve(host, info_.shape, axis));
  memory_ = current.memory_;
}

void Variable::Append(const HostFactory& host, const Variable& item) {
  Shape grown = info_.shape;
  ++grown[0];
  if (!item.IsEmpty()) {
    Reserve(host, grown, 0);
    item.CopyTo(buffers_.front().data.get() + bytes_);
  }
  SetExtent(grown, DenseStrides(grown));
}

void Variable::Trade(Variable& other) {
  std::swap(memory_, other.memory_);
  std::swap(buffers_, other.buffers_);
  std::swap(info_, other.info_);
  std::swap(strides_, other.strides_);
  std::swap(bytes_, other.bytes_);
  std::swap(has_gaps_, other.has_gaps_);
}

void Variable::Follow(Variable& next, bool may_copy) {
  constexpr size_t kMostCopiedBytes = 8 << 10;
  if (LiesOver(next)) {
    SetExtent(next.info_.shape, next.strides_);
  } else if (may_copy && !bound_ && !has_gaps_ && bytes_ > 0 && bytes_ <= kMostCopiedBytes &&
             info_ == next.info_) {
    std::memcpy(memory_.Pointer(), next.memory_.Pointer(), bytes_);
  } else {
    Unbind();
    Trade(next);
  }
}

void Variable::Show(const Variable& owner) {
  memory_ = owner.memory_;
  info_ = owner.info_;
  strides_ = owner.strides_;
  bytes_ = owner.bytes_;
  has_gaps_ = owner.has_gaps_;
}

void Variable::CloseGaps(const HostFactory& host, std::span<const Variable> inputs) {
  if (has_gaps_ && !bound_) {
    Variable dense("");
    dense.buffers_ = buffers_;
    dense.Describe(info_);
    dense.Provide(host, inputs);
    CopyTo(dense.memory_.Pointer());
    Trade(dense);
  }
}

void Variable::CopyTo(void* target) const {
  if (bytes_ > 0) {
    RequireSupported(memory_.Pointer() != nullptr,
                     "{} steers the run, so it must be in memory that the host can read", label_);
    if (!has_gaps_) {
      return CopyDense(target, memory_.Pointer(), bytes_);
    }
    CopyStrided(info_.shape, SizeOf(info_.type), memory_.Pointer(), strides_, target,
                DenseStrides(info_.shape));
  }
}

void Variable::Trim(std::span<const Variable> variables) {
  std::erase_if(buffers_, [&](const OwnBuffer& buffer) {
    return buffer.data.get() != memory_.Pointer() && !buffer.IsReadBy(variables);
  });
}

void Variable::BeginCpuAccess(bool write) {
  if (!cpu_writes_) {
    memory_.BeginCpuAccess(write);
    cpu_writes_ = write;
  }
}

void Variable::EndCpuAccess() {
  memory_.EndCpuAccess(*std::exchange(cpu_writes_, std::nullopt));
}

size_t Variable::HeldBytes() const {
  size_t bytes = 0;
  for (const OwnBuffer& buffer : buffers_) {
    bytes += buffer.bytes;
  }
  return bytes;
}

}  // namespace tenon
