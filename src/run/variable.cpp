#include "run/variable.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/arithmetic.h"
#include "base/strided_copy.h"
#include "sdk/handle_state.h"

namespace tenon {
namespace {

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

}  // namespace

void Wire::Assign(const Memory& memory, const BindOptions& options, const TensorInfo& info,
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
}

void Wire::Bind(const Memory& memory, const BindOptions& options) {
  bound_ = true;
  options_ = options;
  memory_ = memory;
  bytes_ = 0;
}

void Wire::Bind(const Memory& memory, const BindOptions& options, const TensorInfo& info) {
  Assign(memory, options, info, true);
}

void Wire::Unbind() {
  if (bound_) {
    Bind({}, {});
    bound_ = false;
  }
}

void Wire::Describe(const TensorInfo& info) {
  if (bytes_ == 0 || info != info_) {
    Require(!options_.shape || *options_.shape == info.shape,
            "{} is {}, and was bound with the shape {}", label_, info,
            options_.shape.value_or(Shape()));
    Assign(memory_, options_, info, bound_);
  }
}

bool Wire::OwnBuffer::IsReadBy(std::span<const Wire> inputs) const {
  const Memory memory = Memory::FromPointer(data.get(), bytes);
  return std::ranges::any_of(inputs, [&](const Wire& input) {
    return input.memory_.Overlaps(input.bytes_, memory, bytes);
  });
}

void Wire::Provide(const HostFactory& host, std::span<const Wire> inputs) {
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
    // A tensor that grows a little in each run, as a key-value cache does, moves only now and then.
    const size_t bytes = std::max(bytes_, buffer.bytes + buffer.bytes / 2);
    memory_ = {};
    buffer = {};
    buffer = {host.Allocate(bytes, host.GetAlignment()), bytes};
  }
  memory_ = Memory::FromPointer(buffer.data.get(), buffer.bytes);
}

std::byte* Wire::Hold(const HostFactory& host, const TensorInfo& info, bool keep) {
  const OwnBuffer before = keep ? buffers_.front() : OwnBuffer();
  const size_t kept = bytes_;
  Describe(info);
  Provide(host, {});
  std::byte* data = buffers_.front().data.get();
  if (keep && data != before.data.get()) {
    std::memcpy(data, before.data.get(), kept);
  }
  return data;
}

void Wire::Trade(Wire& other) {
  std::swap(memory_, other.memory_);
  std::swap(buffers_, other.buffers_);
  if (info_ != other.info_ || bytes_ != other.bytes_) {
    std::swap(info_, other.info_);
    std::swap(strides_, other.strides_);
    std::swap(bytes_, other.bytes_);
  }
}

void Wire::Follow(Wire& next) {
  constexpr size_t kMostCopiedBytes = 8 << 10;
  if (bytes_ > 0 && bytes_ <= kMostCopiedBytes && info_ == next.info_) {
    std::memcpy(buffers_.front().data.get(), next.memory_.Pointer(), bytes_);
  } else {
    Trade(next);
  }
}

void Wire::CopyTo(void* target) const {
  if (bytes_ > 0) {
    RequireSupported(memory_.Pointer() != nullptr,
                     "{} steers the run, so it must be in memory that the host can read", label_);
    CopyStrided(info_.shape, SizeOf(info_.type), memory_.Pointer(), strides_, target,
                DenseStrides(info_.shape));
  }
}

void Wire::Trim(std::span<const Wire> wires) {
  std::erase_if(buffers_, [&](const OwnBuffer& buffer) {
    return buffer.data.get() != memory_.Pointer() && !buffer.IsReadBy(wires);
  });
}

void Wire::BeginCpuAccess(bool write) {
  if (!cpu_writes_) {
    memory_.BeginCpuAccess(write);
    cpu_writes_ = write;
  }
}

void Wire::EndCpuAccess() {
  memory_.EndCpuAccess(*std::exchange(cpu_writes_, std::nullopt));
}

size_t Wire::HeldBytes() const {
  size_t bytes = 0;
  for (const OwnBuffer& buffer : buffers_) {
    bytes += buffer.bytes;
  }
  return bytes;
}

}  // namespace tenon
