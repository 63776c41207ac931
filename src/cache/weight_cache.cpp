#include "cache/weight_cache.h"

#include <cstring>

#include "base/arithmetic.h"
#include "base/build_identity.h"
#include "base/check.h"
#include "base/interruption.h"
#include "base/strided_copy.h"
#include "graph/constant_memo.h"
#include "graph/constant_recipe.h"
#include "graph/constant_views.h"
#include "sdk/transfer.h"
#include "tenon/engine.h"

namespace tenon {
namespace {

/// Less than this is packed in the time that opening and mapping a file takes.
constexpr size_t kLeastDiskBytes = size_t{64} << 10;
/// From this size on, an entry that a full bundle refuses gets a file even so.
constexpr size_t kLeastOverflowBytes = size_t{16} << 10;
constexpr std::string_view kAsItIs = "tenon unaligned";

Digest LabelKey(std::string_view key) {
  return Combine({DigestOf("label"), DigestOf(key)});
}

void ReadAll(ThreadPool& pool, const Constant& constant, std::span<std::byte> target) {
  const ConstantRecipe& recipe = ConstantRecipe::Of(constant);
  if (!recipe.read) {
    std::memcpy(target.data(), LoadUnaligned(constant).Data(), target.size());
    return;
  }
  const size_t piece = RoundUp(kHugePageBytes, recipe.grain);
  pool.ParallelFor(DivideRoundingUp(target.size(), piece), [&](int64_t index, int /*thread*/) {
    CountWork(static_cast<int64_t>(piece));
    const size_t offset = index * piece;
    recipe.ReadInto(offset, target.subspan(offset, std::min(piece, target.size() - offset)));
  });
}

}  // namespace

TensorHandle MakeResident(const TensorHandleFactory& factory, const TensorView& values,
                          bool padded) {
  const TensorInfo& info = values.Info();
  TensorHandle handle = factory.CreateTensorHandle(info, padded);
  const Memory memory = Memory::FromPointer(values.Data(), info.ByteSize());
  if (!padded && handle.CanBeImported(memory)) {
    handle.Import(memory);
  } else {
    handle.Allocate();
    Transfer().Write(values.Data(), DenseStrides(info.shape), handle);
  }
  return handle;
}

WeightCache::WeightCache(const HostFactory& host, const CompileOptions& options, ThreadPool& pool)
    : host_(host), pool_(&pool) {
  if (!options.cache_dir.empty()) {
    disk_.emplace(options.cache_dir, options.max_cache_bytes, pool);
  }
  if (options.allocator == nullptr && options.max_memory_bytes == 0 && !options.prefer_memory) {
    heap_.emplace();
  }
}

template <class Find, class Make>
auto WeightCache::FindOrMake(const Find& find, const Make& make) {
  const auto look = [&] {
    const ForkSafeGuard lock(mutex_);
    return find();
  };
  if (auto found = look()) {
    return *std::move(found);
  }
  const Turns::Turn turn(turns_);
  auto found = look();
  return found ? *std::move(found) : make();
}

template <class Make>
std::shared_ptr<const std::byte> WeightCache::Get(const Packing& packing, const Make& make) {
  const std::tuple key(packing.constant.Identity(),
                       packing.companion != nullptr ? packing.companion->Identity() : nullptr,
                       packing.name);
  const auto find = [&]() -> std::optional<std::shared_ptr<const std::byte>> {
    const auto found = packed_.find(key);
    if (found == packed_.end()) {
      return std::nullopt;
    }
    Require(found->second.bytes == packing.bytes, "the packing '{}' has {} bytes, and not {}",
            packing.name, found->second.bytes, packing.bytes);
    found->second.is_provisional &= makes_provisional_;
    return found->second.data;
  };
  return FindOrMake(find, [&] {
    Packed entry{packing.constant, std::nullopt, nullptr, packing.bytes, makes_provisional_};
    if (packing.companion != nullptr) {
      entry.companion = *packing.companion;
    }
    make(entry);
    const ForkSafeGuard lock(mutex_);
    return packed_.emplace(Key(key), std::move(entry)).first->second.data;
  });
}

void WeightCache::OpenBundle(std::span<const std::shared_ptr<const SourceFile>> files) {
  bundle_ = disk_ ? Bundle::Open(*disk_, files) : nullptr;
}

void WeightCache::CloseBundle() {
  if (const std::unique_ptr<Bundle> bundle = std::move(bundle_)) {
    bundle->Store();
  }
}

bool WeightCache::IsKeptOnDisk(size_t bytes) const {
  return bytes >= kLeastDiskBytes ? disk_.has_value() : bytes > 0 && bundle_ != nullptr;
}

void WeightCache::Expect(const Constant& constant) {
  const size_t bytes = constant.Info().ByteSize();
  expected_bytes_ += IsKeptOnDisk(bytes) ? 0 : bytes;
}

std::shared_ptr<std::byte> WeightCache::AllocateInHugePages(const Packed& entry) {
  const ForkSafeGuard lock(mutex_);
  size_t& total = entry.is_copy ? copied_bytes_ : packed_bytes_;
  total += entry.bytes;
  const size_t in_all = std::max(total, expected_bytes_);
  uses_heap_ = uses_heap_ || (heap_ && (in_all >= kHugePageBytes || TakeHugePageFor(in_all)));
  return uses_heap_ ? heap_->Allocate(entry.bytes, in_all) : nullptr;
}

void WeightCache::PackInMemory(Packed& entry, const Fill& fill) {
  std::shared_ptr<std::byte> data = AllocateInHugePages(entry);
  entry.is_in_huge_pages = data != nullptr;
  if (data == nullptr) {
    data = host_.Allocate(entry.bytes);
    FillBytes(data.get(), 0, entry.bytes);
  } else if (IsWorthFaultingIn(entry.bytes)) {
    // One part of a packing may write to every page.
    pool_->ParallelFor(DivideRoundingUp(entry.bytes, kHugePageBytes), [&](int64_t page, int) {
      const size_t offset = page * kHugePageBytes;
      FaultIn(data.get() + offset, std::min(kHugePageBytes, entry.bytes - offset));
    });
  }
  fill(data.get());
  entry.data = std::move(data);
}

std::shared_ptr<const std::byte> WeightCache::GetPacked(const Constant& constant,
                                                        std::string_view packing, size_t bytes,
                                                        const Pack& pack) {
  const auto fill = [&](std::byte* packed) {
    {
      TensorHandle source = Share(constant, host_, false, [&] { return constant.Load(); });
      pack({ScopedMap(source).Data(), constant.Info()}, {packed, bytes});
    }
    Sources::node_type unused;
    const ForkSafeGuard lock(mutex_);
    const auto source = sources_.find({constant.Identity(), &host_, false});
    if (source != sources_.end() && !source->second.handle.IsInUse()) {
      unused = sources_.extract(source);
    }
  };
  return Get({constant, nullptr, packing, bytes},
             [&](Packed& entry) { PackInMemory(entry, fill); });
}

void WeightCache::PackToLast(Packed& entry, std::string_view name, const Fill& fill) {
  if (!IsKeptOnDisk(entry.bytes)) {
    return PackInMemory(entry, fill);
  }
  const bool is_small = entry.bytes < kLeastDiskBytes;
  const Digest key = Combine({BuildIdentity(), DigestOf(name), DigestOf(entry.constant, *pool_),
                              entry.companion ? DigestOf(*entry.companion, *pool_) : Digest{}});
  entry.data = is_small ? bundle_->Find(key, entry.bytes) : nullptr;
  const bool may_have_file = entry.bytes >= kLeastOverflowBytes;
  if (entry.data == nullptr && may_have_file) {
    entry.data = disk_->Find(key, entry.bytes);
  }
  if (entry.data != nullptr) {
    return;
  }
  PackInMemory(entry, fill);
  if ((is_small && bundle_->Add(key, {entry.data, entry.bytes})) || !may_have_file) {
    return;
  }
  if (auto mapped = disk_->Store(key, {entry.data.get(), entry.bytes})) {
    entry.data = std::move(mapped);
    entry.is_in_huge_pages = false;
  }
}

std::shared_ptr<const std::byte> WeightCache::GetLasting(const Packing& packing, const Fill& fill) {
  return Get(packing, [&](Packed& entry) { PackToLast(entry, packing.name, fill); });
}

void WeightCache::PackAsItIs(Packed& entry) {
  entry.is_copy = true;
  PackToLast(entry, kAsItIs,
             [&](std::byte* bytes) { ReadAll(*pool_, entry.constant, {bytes, entry.bytes}); });
}

std::shared_ptr<const std::byte> WeightCache::GetUnaligned(const Constant& constant) {
  const Packing packing{constant, nullptr, kAsItIs, constant.Info().ByteSize()};
  return Get(packing, [&](Packed& entry) {
    const ConstantRecipe& recipe = ConstantRecipe::Of(constant);
    if (!recipe.is_stored && (recipe.read || IsKeptOnDisk(entry.bytes))) {
      return PackAsItIs(entry);
    }
    const Tensor values = LoadUnaligned(constant);
    entry.data = {static_cast<const std::byte*>(values.Data()), [values](const std::byte*) {}};
  });
}

Constant WeightCache::Copy(const Constant& constant) {
  const std::shared_ptr<const std::byte> bytes = GetUnaligned(constant);
  return CopyOf(constant, Tensor(TensorView(bytes.get(), constant.Info()), bytes),
                disk_ ? pool_ : nullptr);
}

void WeightCache::Recall(const Constant& constant) {
  const std::shared_ptr<Memo<Tensor>>& memo = ConstantRecipe::Of(constant).memo;
  if (memo == nullptr || bundle_ == nullptr || !IsSmallResult(constant.Info())) {
    return;
  }
  // Even if the memo is filled: the next start may not compute what has filled it.
  Packed entry{constant, std::nullopt, nullptr, constant.Info().ByteSize()};
  PackAsItIs(entry);
  memo->Get([&] { return Tensor(TensorView(entry.data.get(), constant.Info())); });
}

bool WeightCache::IsFinite(const Constant& constant) {
  Packed entry{constant, std::nullopt, nullptr, 1};
  PackToLast(entry, "tenon is finite", [&](std::byte* answer) {
    *answer = static_cast<std::byte>(tenon::IsFinite(constant));
  });
  return *entry.data != std::byte{0};
}

std::vector<std::byte> WeightCache::FindRecord(std::string_view key) {
  const Turns::Turn turn(turns_);
  const SharedBytes record = disk_ ? disk_->FindRecord(LabelKey(key)) : SharedBytes{};
  return {record.data.get(), record.data.get() + record.size};
}

void WeightCache::StoreRecord(std::string_view key, std::span<const std::byte> bytes) {
  const Turns::Turn turn(turns_);
  if (disk_) {
    disk_->StoreRecord(LabelKey(key), bytes);
  }
}

TensorHandle WeightCache::Share(const Constant& constant, const TensorHandleFactory& factory,
                                bool padded) {
  return Share(constant, factory, padded, [&] {
    const size_t bytes = constant.Info().ByteSize();
    if (&factory != &host_ || !IsKeptOnDisk(bytes) || IsFromMemory(constant)) {
      return constant.Load();
    }
    Packed entry{constant, std::nullopt, nullptr, bytes};
    PackAsItIs(entry);
    return Tensor(TensorView(entry.data.get(), constant.Info()), entry.data);
  });
}

template <class Load>
TensorHandle WeightCache::Share(const Constant& constant, const TensorHandleFactory& factory,
                                bool padded, const Load& load) {
  const Sources::key_type key(constant.Identity(), &factory, padded);
  const auto share = [](const Source& source) {
    return TensorHandle(source.handle, source.handle.Info(), source.handle.GetStrides(), 0);
  };
  const auto find = [&] {
    const auto found = sources_.find(key);
    return found != sources_.end() ? std::optional(share(found->second)) : std::nullopt;
  };
  return FindOrMake(find, [&] {
    std::optional<Tensor> values = load();
    TensorHandle handle = MakeResident(factory, values->View(), padded);
    // A handle with memory of its own can import no more, and needs the values no longer.
    if (!handle.CanBeImported(Memory::FromPointer(values->Data(), values->Info().ByteSize()))) {
      values.reset();
    }
    const ForkSafeGuard lock(mutex_);
    return share(sources_.emplace(key, Source{constant, std::move(values), std::move(handle)})
                     .first->second);
  });
}

void WeightCache::Trim() {
  Packings unused_packings;
  Sources unused_sources;
  const ForkSafeGuard lock(mutex_);
  for (auto next = packed_.begin(); next != packed_.end();) {
    if (const auto entry = next++; entry->second.data.use_count() == 1) {
      unused_packings.insert(packed_.extract(entry));
    }
  }
  for (auto next = sources_.begin(); next != sources_.end();) {
    if (const auto source = next++; !source->second.handle.IsInUse()) {
      unused_sources.insert(sources_.extract(source));
    }
  }
}

void WeightCache::TrimProvisional(const Constant& constant) {
  Packings unused;
  const ForkSafeGuard lock(mutex_);
  auto next = packed_.lower_bound(Key(constant.Identity(), nullptr, ""));
  while (next != packed_.end() && next->second.constant.Identity() == constant.Identity()) {
    const auto entry = next++;
    if (entry->second.is_provisional && entry->second.data.use_count() == 1) {
      unused.insert(packed_.extract(entry));
    }
  }
}

size_t WeightCache::HeldBytes() const {
  const ForkSafeGuard lock(mutex_);
  size_t bytes = 0;
  for (const auto& [key, packed] : packed_) {
    bytes += packed.bytes;
  }
  for (const auto& [key, source] : sources_) {
    bytes += source.handle.ByteSize();
  }
  return bytes;
}

size_t WeightCache::HugePageBytes() const {
  const ForkSafeGuard lock(mutex_);
  size_t bytes = 0;
  for (const auto& [key, packed] : packed_) {
    bytes += packed.is_in_huge_pages ? packed.bytes : 0;
  }
  return bytes;
}

}  // namespace tenon
