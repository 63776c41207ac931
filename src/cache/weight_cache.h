#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>

#include "base/huge_pages.h"
#include "cache/bundle.h"
#include "cache/disk_cache.h"
#include "cache/turn.h"
#include "sdk/host_memory.h"
#include "sdk/weight_store.h"

namespace tenon {

struct CompileOptions;

/// A handle of `factory` with `values` in it. It imports them if it can, so they must outlive it.
TensorHandle MakeResident(const TensorHandleFactory& factory, const TensorView& values,
                          bool padded);

/// An engine's weights, packed or as they are, shared by all its plans and contexts.
class WeightCache final : public WeightStore {
 public:
  explicit WeightCache(const HostFactory& host) : host_(host) {}
  WeightCache(const HostFactory& host, const CompileOptions& options, ThreadPool& pool);

  std::shared_ptr<const std::byte> GetPacked(const Constant& constant, std::string_view packing,
                                             size_t bytes, const Pack& pack) override;
  std::shared_ptr<const std::byte> GetLasting(const Packing& packing, const Fill& fill) override;
  std::shared_ptr<const std::byte> GetUnaligned(const Constant& constant) override;
  bool KeepsRecords() const override { return disk_.has_value(); }
  std::vector<std::byte> FindRecord(std::string_view key) override;
  void StoreRecord(std::string_view key, std::span<const std::byte> bytes) override;
  /// A handle to `constant` in `factory`'s memory, where it stays while such a handle lives.
  TensorHandle Share(const Constant& constant, const TensorHandleFactory& factory, bool padded);

  /// The constant with its values in memory, and with its own key in the disk cache.
  Constant Copy(const Constant& constant);

  /// Fills the memo of a small constant from the bundle, or else computes it and adds it there.
  void Recall(const Constant& constant);

  /// `tenon::IsFinite`, whose answer the bundle keeps.
  bool IsFinite(const Constant& constant);

  /// Between these two, which `Compile` calls, small entries go to the disk cache too.
  void OpenBundle(std::span<const std::shared_ptr<const SourceFile>> files);
  void CloseBundle();

  /// Call for each constant before the first packing, so that a large model has huge pages at once.
  void Expect(const Constant& constant);
  /// Frees what no workload uses.
  void Trim();
  /// While this is on, new packings are provisional. They stay so until they are asked for with it
  /// off.
  void SetProvisional(bool is_on) { makes_provisional_ = is_on; }
  /// Frees the constant's provisional packings that nothing holds.
  void TrimProvisional(const Constant& constant);
  size_t HeldBytes() const;
  /// The part of those that was allocated, and not by the host factory.
  size_t HugePageBytes() const;

 private:
  // Each entry keeps its constant, so that the identity in its key cannot be reused.
  struct Source {
    Constant constant;
    std::optional<Tensor> values;
    TensorHandle handle;
  };
  struct Packed {
    Constant constant;
    std::optional<Constant> companion;
    std::shared_ptr<const std::byte> data;
    size_t bytes;
    bool is_provisional = false;
    bool is_copy = false;
    bool is_in_huge_pages = false;
  };
  /// The identities of the constant and its companion, and the packing's name.
  using Key = std::tuple<const void*, const void*, std::string>;
  using Packings = std::map<Key, Packed, std::less<>>;
  using Sources = std::map<std::tuple<const void*, const TensorHandleFactory*, bool>, Source>;

  /// Calls `find` with `mutex_` held, and if that finds nothing even in this thread's turn, `make`.
  template <class Find, class Make>
  auto FindOrMake(const Find& find, const Make& make);
  /// `make` fills in the data of an entry that is not there yet.
  template <class Make>
  std::shared_ptr<const std::byte> Get(const Packing& packing, const Make& make);
  /// Null if they are not used for this entry.
  std::shared_ptr<std::byte> AllocateInHugePages(const Packed& entry);
  void PackInMemory(Packed& entry, const Fill& fill);
  /// Whether there is a disk cache, and an entry of this size is worth a file or can be bundled.
  bool IsKeptOnDisk(size_t bytes) const;
  void PackToLast(Packed& entry, std::string_view name, const Fill& fill);
  void PackAsItIs(Packed& entry);
  template <class Load>
  TensorHandle Share(const Constant& constant, const TensorHandleFactory& factory, bool padded,
                     const Load& load);

  const HostFactory& host_;
  ThreadPool* pool_ = nullptr;
  /// For loading and packing, and for `disk_`.
  Turns turns_;
  /// For the heap and the maps, which only gain whole entries. An entry that leaves is destroyed
  /// after the lock's release, as that calls the application's allocator, or a driver.
  mutable std::mutex mutex_;
  std::optional<DiskCache> disk_;
  std::unique_ptr<Bundle> bundle_;
  /// Empty if all memory must come from the host factory.
  std::optional<HugePageHeap> heap_;
  /// All that has been packed or copied in memory, freed or not. They are counted apart, as a copy
  /// and the packing that replaces it would make a small model seem twice as large.
  size_t packed_bytes_ = 0;
  size_t copied_bytes_ = 0;
  size_t expected_bytes_ = 0;
  bool uses_heap_ = false;
  /// It changes only while the engine is compiled.
  bool makes_provisional_ = false;
  Sources sources_;
  Packings packed_;
};

}  // namespace tenon
