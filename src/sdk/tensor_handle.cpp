#include "tenon/backend/tensor_handle.h"

#include <utility>

#include "base/arithmetic.h"
#include "sdk/handle_state.h"

namespace tenon {

const char* ImportObstacle(const TensorHandleFactory& factory, const Memory& memory,
                           DataType type) {
  if (!factory.GetImportFlags().Has(memory.Source())) {
    return "the back end cannot import this kind of memory";
  }
  const uintptr_t start = memory.Source() == MemorySource::Malloc
                              ? reinterpret_cast<uintptr_t>(memory.Pointer())
                              : memory.Offset();
  if (start % SizeOf(type) != 0 || start % factory.GetImportAlignment() != 0) {
    return "the memory is not aligned as the back end needs";
  }
  return nullptr;
}

size_t SpannedBytes(DataType type, const Shape& shape, const Strides& strides) {
  int64_t last = 0;
  bool is_plain = shape.HasRank();
  for (int axis = 0; is_plain && axis < shape.Rank(); ++axis) {
    int64_t reach = 0;
    is_plain = shape[axis] > 0 && strides[axis] >= 0 &&
               !__builtin_mul_overflow(shape[axis] - 1, strides[axis], &reach) &&
               !__builtin_add_overflow(last, reach, &last);
  }
  if (!is_plain) {
    Require(shape.ElementCount() == 0, "the strides of {} are negative or too large", shape);
    return 0;
  }
  return CheckedMultiply(CheckedAdd(last, 1), static_cast<int64_t>(SizeOf(type)));
}

TensorHandle::State::State(const TensorHandleFactory& maker, TensorInfo tensor_info,
                           const Strides& tensor_strides, size_t size)
    : bytes(size), factory(maker), strides(tensor_strides), info(std::move(tensor_info)) {}

TensorHandle::State::~State() {
  if (root != nullptr) {
    --root->sub_tensors;
  }
}

Block* TensorHandle::State::FindBlock() {
  State& whole = Root();
  if (whole.backing == Backing::Managed) {
    const bool placed = whole.offset_in_arena && whole.arena->buffer != nullptr &&
                        whole.bytes <= whole.room_in_arena &&
                        *whole.offset_in_arena + whole.bytes <= whole.arena->bytes;
    return placed ? whole.arena.get() : nullptr;
  }
  return whole.backing != Backing::None ? &whole.own : nullptr;
}

Block& TensorHandle::State::GetBlock() {
  Block* block = FindBlock();
  Require(block != nullptr,
          "the tensor {} has no memory: allocate it or its memory group, or import some", info);
  return *block;
}

void TensorHandle::State::RequireBacking(Backing expected, const char* action) const {
  if (root == nullptr && backing == expected) {
    return;
  }
  constexpr std::array kDescriptions = {"has no memory", "has memory of its own",
                                        "is managed by a memory group", "has imported memory"};
  Require(root == nullptr, "cannot {} a sub-tensor: its memory is its parent's", action);
  Fail(ErrorCode::InvalidArgument, "cannot {} a tensor that {}", action,
       kDescriptions.at(static_cast<size_t>(backing)));
}

TensorHandle::TensorHandle(const TensorHandleFactory& factory, TensorInfo info,
                           const Strides& strides, size_t bytes) {
  Require(SpannedBytes(info, strides) <= bytes, "{} bytes cannot hold {} with these strides", bytes,
          info);
  state_ = std::make_shared<State>(factory, std::move(info), strides, bytes);
  state_->handle = this;
}

TensorHandle::TensorHandle(const TensorHandle& parent, TensorInfo info, const Strides& strides,
                           size_t offset) {
  State& outer = parent.Live();
  // A view of the whole has its padding too.
  const bool is_whole = offset == 0 && info == outer.info && strides == outer.strides;
  const size_t bytes = is_whole ? outer.bytes : SpannedBytes(info, strides);
  Require(offset <= outer.bytes && bytes <= outer.bytes - offset && offset % SizeOf(info.type) == 0,
          "a sub-tensor {} at byte {} is misaligned or does not fit in {}", info, offset,
          outer.info);
  state_ = std::make_shared<State>(outer.factory, std::move(info), strides, bytes);
  state_->handle = this;
  state_->parent = parent.state_;
  state_->root = outer.root != nullptr ? outer.root : parent.state_;
  state_->offset_in_root = outer.offset_in_root + offset;
  ++state_->root->sub_tensors;
}

TensorHandle::TensorHandle(TensorHandle&& other) noexcept : state_(std::move(other.state_)) {
  if (state_ != nullptr) {
    state_->handle = this;
  }
}

TensorHandle& TensorHandle::operator=(TensorHandle&& other) noexcept {
  TensorHandle previous(std::move(other));
  std::swap(state_, previous.state_);
  if (state_ != nullptr) {
    state_->handle = this;
  }
  return *this;
}

TensorHandle::~TensorHandle() {
  if (state_ != nullptr) {
    while (state_->maps > 0) {
      Unmap();
    }
    state_->handle = nullptr;
  }
}

TensorHandle::State& TensorHandle::Live() const {
  Require(state_ != nullptr, "the tensor handle was moved from");
  return *state_;
}

const TensorInfo& TensorHandle::Info() const {
  return Live().info;
}

const Strides& TensorHandle::GetStrides() const {
  return Live().strides;
}

bool TensorHandle::IsDense() const {
  return tenon::IsDense(Info().shape, GetStrides());
}

size_t TensorHandle::ByteSize() const {
  return Live().bytes;
}

const TensorHandleFactory& TensorHandle::Factory() const {
  return Live().factory;
}

std::string_view TensorHandle::Target() const {
  return Factory().GetId();
}

bool TensorHandle::IsSubTensor() const {
  return Live().root != nullptr;
}

const TensorHandle* TensorHandle::Parent() const {
  const std::shared_ptr<State> parent = Live().parent.lock();
  return parent != nullptr ? parent->handle : nullptr;
}

void TensorHandle::Resize(const Shape& shape, const Strides& strides, size_t bytes) {
  State& state = Live();
  Require(state.root == nullptr && state.backing != State::Backing::Allocated && state.maps == 0,
          "cannot resize a sub-tensor, or a tensor that is mapped or has memory of its own");
  Require(SpannedBytes(state.info.type, shape, strides) <= bytes,
          "{} bytes cannot hold {} with these strides", bytes, shape);
  if (state.backing == State::Backing::Imported) {
    state.own.RequireUnmapped();
    state.backing = State::Backing::None;
  }
  state.info.shape = shape;
  state.strides = strides;
  state.bytes = bytes;
}

void TensorHandle::Manage(MemoryGroup& group, Lifetime lifetime, size_t spare_bytes) {
  State& state = Live();
  MemoryGroup::State& owner = *group.state_;
  state.RequireBacking(State::Backing::None, "manage");
  Require(&owner.factory == &state.factory, "a memory group of '{}' cannot manage a tensor of '{}'",
          owner.factory.GetId(), Target());
  Require(lifetime.first <= lifetime.last, "a lifetime ends before it starts");
  Require(!owner.members_placed, "the memory group is allocated, and can take no more tensors");
  const size_t alignment = state.factory.GetAlignment();
  const size_t bytes =
      CheckedAdd(CheckedAdd(state.bytes, spare_bytes), alignment - 1) / alignment * alignment;
  owner.members.emplace_back(state_);
  owner.requests.push_back({bytes, lifetime});
  owner.layout.reset();
  state.arena = owner.arena;
  state.room_in_arena = bytes;
  state.backing = State::Backing::Managed;
}

void TensorHandle::Allocate() {
  State& state = Live();
  state.RequireBacking(State::Backing::None, "allocate");
  state.own.buffer = state.factory.AllocateBuffer(std::max<size_t>(state.bytes, 1));
  state.backing = State::Backing::Allocated;
}

void TensorHandle::Free() {
  State& state = Live();
  state.RequireBacking(State::Backing::Allocated, "free");
  state.own.RequireUnmapped();
  state.own.buffer.reset();
  state.backing = State::Backing::None;
}

bool TensorHandle::IsInUse() const {
  const State& state = Live();
  return state.sub_tensors > 0 || state.maps > 0;
}

bool TensorHandle::HasMemory() const {
  return Live().FindBlock() != nullptr;
}

bool TensorHandle::CanBeImported(const Memory& memory) const {
  const State& state = Live();
  const bool is_free =
      state.backing == State::Backing::None || state.backing == State::Backing::Imported;
  return is_free && !IsSubTensor() && memory.Size() >= state.bytes &&
         ImportObstacle(state.factory, memory, state.info.type) == nullptr;
}

void TensorHandle::Import(const Memory& memory) {
  State& state = Live();
  if (state.backing != State::Backing::Imported) {
    state.RequireBacking(State::Backing::None, "import into");
  }
  if (!CanBeImported(memory)) {
    const char* obstacle = ImportObstacle(state.factory, memory, state.info.type);
    Fail(ErrorCode::InvalidArgument, "'{}' cannot import {} of {} bytes for {}: {}", Target(),
         memory.Source(), memory.Size(), state.info,
         obstacle != nullptr ? obstacle : "it is too small");
  }
  state.own.RequireUnmapped();
  state.factory.ImportBuffer(memory, state.bytes, state.own.buffer);
  state.imported = memory;
  state.backing = State::Backing::Imported;
}

void TensorHandle::Unimport() {
  State& state = Live();
  state.RequireBacking(State::Backing::Imported, "unimport");
  state.own.RequireUnmapped();
  // The buffer object stays, unused, so that the next import need not allocate.
  state.imported = {};
  state.backing = State::Backing::None;
}

Memory TensorHandle::Export(MemorySource source) const {
  Require(Factory().GetExportFlags().Has(source), "'{}' cannot export {}", Target(), source);
  return GetBuffer().Export(source).From(Offset());
}

void* TensorHandle::Map(bool blocking) {
  State& state = Live();
  Block& block = state.GetBlock();
  const std::lock_guard lock(block.mutex);
  if (block.maps == 0) {
    block.address = block.buffer->Map(blocking);
    block.synchronized = blocking;
  } else if (blocking && !block.synchronized) {
    block.buffer->WaitForMap();
    block.synchronized = true;
  }
  ++block.maps;
  ++state.maps;
  return static_cast<std::byte*>(block.address) + Offset();
}

void TensorHandle::Unmap() {
  State& state = Live();
  Require(state.maps > 0, "the tensor {} is not mapped", state.info);
  Block& block = state.GetBlock();
  const std::lock_guard lock(block.mutex);
  --state.maps;
  if (--block.maps == 0) {
    block.buffer->Unmap();
  }
}

Buffer& TensorHandle::GetBuffer() const {
  return *Live().GetBlock().buffer;
}

size_t TensorHandle::Offset() const {
  State& state = Live();
  return state.Root().offset_in_arena.value_or(0) + state.offset_in_root;
}

bool TensorHandle::Overlaps(const TensorHandle& other) const {
  State& mine = Live();
  State& theirs = other.Live();
  const Block* block = mine.FindBlock();
  if (&mine.Root() == &theirs.Root() || (block != nullptr && block == theirs.FindBlock())) {
    return mine.bytes > 0 && theirs.bytes > 0 && Offset() < other.Offset() + theirs.bytes &&
           other.Offset() < Offset() + mine.bytes;
  }
  // Different blocks can meet only if one was imported, perhaps from the other.
  const bool i_import = mine.Root().backing == State::Backing::Imported;
  if (!i_import) {
    return theirs.Root().backing == State::Backing::Imported && other.Overlaps(*this);
  }
  const Memory memory = mine.Root().imported.From(Offset());
  if (theirs.Root().backing == State::Backing::Imported) {
    return memory.Overlaps(mine.bytes, theirs.Root().imported.From(other.Offset()), theirs.bytes);
  }
  return other.HasMemory() && theirs.factory.GetExportFlags().Has(memory.Source()) &&
         memory.Overlaps(mine.bytes, other.Export(memory.Source()), theirs.bytes);
}

ScopedMap::~ScopedMap() {
  try {
    handle_.Unmap();
  } catch (const Error&) {  // NOLINT(bugprone-empty-catch): it was unmapped by hand, or moved from
  }
}

}  // namespace tenon
