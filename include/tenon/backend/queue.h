#pragma once

#include <chrono>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "tenon/backend/constant.h"
#include "tenon/export.h"
#include "tenon/fence.h"

namespace tenon {

/// What an engine keeps for all its plans and contexts. Any thread may call it.
class TENON_API EngineCache {
 public:
  using Pack = std::function<void(const TensorView& source, std::span<std::byte> packed)>;

  virtual ~EngineCache();

  /// `constant` in the arrangement named `packing`: `bytes` of host memory, aligned to 64. The
  /// first call has `pack` fill them, starting from zeros, and then lets the source go. `packing`
  /// must name all that the result depends on besides the constant.
  virtual std::shared_ptr<const std::byte> GetPacked(const Constant& constant,
                                                     std::string_view packing, size_t bytes,
                                                     const Pack& pack) = 0;

  /// Whether the engine has a `cache_dir`. Without one, the next two do nothing.
  virtual bool KeepsRecords() const { return false; }
  /// What this or an earlier process stored under `key`, whole, or else nothing.
  virtual std::vector<std::byte> FindRecord(std::string_view /*key*/) { return {}; }
  /// Keeps a compiled program or the like, if it can. `key` must name all that it depends on.
  virtual void StoreRecord(std::string_view /*key*/, std::span<const std::byte> /*bytes*/) {}
};

/// The line of work from one context to one back end. The defaults suit a back end whose workloads
/// have finished when `Execute` returns.
class TENON_API Queue {
 public:
  explicit Queue(EngineCache& cache) : cache_(cache) {}
  Queue(const Queue&) = delete;
  Queue& operator=(const Queue&) = delete;
  virtual ~Queue();

  EngineCache& GetCache() const { return cache_; }

  /// Starts the queued work.
  virtual void Flush() {}
  /// Returns once the queued work has ended, and its results can be seen in shared memory.
  virtual void Wait() {}

  /// Marks the present end of the queue.
  virtual uint64_t RecordTimestamp();
  /// When the work before a mark ended. Called once for each mark, after `Wait`.
  virtual std::chrono::steady_clock::time_point ReadTimestamp(uint64_t mark);

  /// Has the device hold later work until `fence` is signalled, and returns true. The default
  /// returns false, and the runtime then waits on the CPU.
  virtual bool WaitForFence(const Fence& fence);
  /// A fence for the work queued so far. The default waits, and returns a signalled one.
  virtual Fence CreateFence();

 private:
  EngineCache& cache_;
};

}  // namespace tenon
