#include "cache/bundle.h"

#include <algorithm>
#include <cstring>

#include "base/arithmetic.h"
#include "base/build_identity.h"
#include "base/memory_budget.h"

namespace tenon {
namespace {

/// As any packing's. The count takes as much.
constexpr size_t kItemAlignment = 64;
/// The record is put together in memory.
constexpr size_t kMostPackedBytes = size_t{8} << 20;

template <class T>
std::span<const T> ListIn(std::span<const std::byte> bytes) {
  return {reinterpret_cast<const T*>(bytes.data()), bytes.size() / sizeof(T)};
}

}  // namespace

std::unique_ptr<Bundle> Bundle::Open(DiskCache& disk,
                                     std::span<const std::shared_ptr<const SourceFile>> files) {
  std::vector<StampedFile> stamped;
  for (const auto& file : files) {
    if (const std::optional<Digest> stamp = file->Stamp()) {
      stamped.push_back({file.get(), *stamp});
    }
  }
  return std::unique_ptr<Bundle>(stamped.empty() ? nullptr : new Bundle(disk, std::move(stamped)));
}

Bundle::Bundle(DiskCache& disk, std::vector<StampedFile> files)
    : disk_(disk),
      files_(std::move(files)),
      key_(BuildIdentity()),
      room_(std::min(kMostPackedBytes, disk.MaxBytes() / 4)) {
  for (const StampedFile& file : files_) {
    key_ = Combine({key_, file.stamp});
  }
  record_ = disk.FindRecord(key_);
  if (record_.size >= kItemAlignment) {
    items_ = ListIn<Item>(record_.View().subspan(kItemAlignment));
    items_ = items_.first(std::min<uint64_t>(items_.size(), ListIn<uint64_t>(record_.View())[0]));
  }
  is_used_.resize(items_.size());
  for (const auto& [file, stamp] : files_) {
    file->Recall(Use(stamp).View());
  }
}

SharedBytes Bundle::BytesOf(const Item& item) const {
  if (item.offset % kItemAlignment != 0 || item.offset > record_.size ||
      item.size > record_.size - item.offset) {
    return {};
  }
  return {{record_.data, record_.data.get() + item.offset}, static_cast<size_t>(item.size)};
}

SharedBytes Bundle::Use(const Digest& key) {
  const auto item = std::ranges::lower_bound(items_, key, {}, &Item::key);
  if (item == items_.end() || item->key != key) {
    return {};
  }
  is_used_[item - items_.begin()] = true;
  return BytesOf(*item);
}

std::shared_ptr<const std::byte> Bundle::Find(const Digest& key, size_t bytes) {
  const SharedBytes found = Use(key);
  if (found.data == nullptr || found.size != bytes) {
    return nullptr;
  }
  room_ -= std::min(room_, bytes);
  // With owners of its own, by whose number the engine knows whether it is in use.
  return {found.data.get(), [record = record_.data](const std::byte*) {}};
}

bool Bundle::Add(const Digest& key, SharedBytes bytes) {
  const bool fits = bytes.size <= room_;
  if (fits) {
    room_ -= bytes.size;
    added_.emplace(key, std::move(bytes));
  }
  return fits;
}

void Bundle::Store() {
  for (const auto& [file, stamp] : files_) {
    const auto saved = std::make_shared<std::vector<std::byte>>(file->SaveDigests(Use(stamp).size));
    if (!saved->empty()) {
      added_.emplace(stamp, SharedBytes{{saved, saved->data()}, saved->size()});
    }
  }
  if (added_.empty()) {
    return;
  }
  // Other options and shapes have packings of their own, which stay if there is room.
  for (size_t index = 0; index < items_.size(); ++index) {
    if (is_used_[index]) {
      added_.emplace(items_[index].key, BytesOf(items_[index]));
    } else {
      Add(items_[index].key, BytesOf(items_[index]));
    }
  }
  try {
    Write();
  } catch (const Error& error) {
    // Past the engine's memory limit, it does without.
    if (error.Code() != ErrorCode::OutOfMemory) {
      throw;
    }
  }
}

void Bundle::Write() const {
  const uint64_t count = added_.size();
  const size_t list_end = kItemAlignment + count * sizeof(Item);
  size_t most_bytes = list_end;
  for (const auto& [key, bytes] : added_) {
    most_bytes += bytes.size + kItemAlignment;
  }
  const Charge charge(most_bytes);
  std::vector<std::byte> record(list_end);
  record.reserve(most_bytes);
  std::memcpy(record.data(), &count, sizeof(count));
  for (size_t place = kItemAlignment; const auto& [key, bytes] : added_) {
    record.resize(RoundUp(record.size(), kItemAlignment));
    const Item item{key, record.size(), bytes.size};
    std::memcpy(&record[place], &item, sizeof(item));
    record.insert(record.end(), bytes.data.get(), bytes.data.get() + bytes.size);
    place += sizeof(item);
  }
  disk_.StoreRecord(key_, record);
}

}  // namespace tenon
