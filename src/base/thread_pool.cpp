// Layers take microseconds, so a loop must start and end in well under one. Workers therefore spin
// briefly between loops, and the caller never waits for one that has not arrived: it opens a gate,
// works, closes the gate when no task is left, and waits only for those who came in.
#include "tenon/thread_pool.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <algorithm>
#include <atomic>
#include <chrono>
#include <climits>
#include <exception>
#include <system_error>
#include <thread>
#include <utility>

#include "base/check.h"
#include "base/constant_copies.h"
#include "base/core_speeds.h"
#include "base/fork.h"
#include "base/interruption.h"
#include "base/memory_budget.h"
#include "base/usable_cores.h"

namespace tenon {
namespace {

/// Longer than the serial stretches inside a run, and short against a camera's frame.
constexpr std::chrono::microseconds kSpinTime{500};
/// On a busy machine, the thread that is waited for may need this very core.
constexpr std::chrono::microseconds kYieldAfter{20};
constexpr int kSpinsBetweenChecks = 64;
constexpr int kMaxThreads = 1024;
/// A little core has about a third of a big one's speed, and so needs tasks this much smaller.
constexpr int kSharesForUnevenCores = 4;
constexpr size_t kCacheLine = 64;

void Pause() {
#if defined(__x86_64__)
  __builtin_ia32_pause();
#elif defined(__aarch64__)
  asm volatile("isb");
#endif
}

void Futex(std::atomic<uint32_t>& word, int operation, uint32_t value) {
  syscall(SYS_futex, &word, operation, value, nullptr, nullptr, 0);
}

struct Loop {
  const void* task = nullptr;
  void (*call)(const void* task, int64_t index, int thread) = nullptr;
  /// The caller's, which the workers take on.
  Watch* watch = WatchScope::Current();
  MemoryBudget* budget = BudgetScope::Current();
  std::span<const ConstantCopy> copies = CopyScope::Current();
};

/// The worker threads of one process.
class Crew {
 public:
  Crew(int size, const std::vector<int>& cores, const CoreSpeeds& speeds)
      : speeds_(speeds), shares_(size) {
    workers_.reserve(size);
    try {
      for (int thread = 1; thread < size; ++thread) {
        std::thread& worker = workers_.emplace_back([this, thread] { Serve(thread); });
        pthread_setname_np(worker.native_handle(), "tenon-worker");
        KeepToCores(worker, cores);
      }
    } catch (const std::system_error&) {  // NOLINT(bugprone-empty-catch)
      // The system allows no more threads. The others take over the missing ones' shares.
    } catch (...) {
      Stop();
      throw;
    }
  }
  Crew(const Crew&) = delete;
  Crew& operator=(const Crew&) = delete;
  ~Crew() { Stop(); }

  bool IsInThisProcess() const { return generation_ == ProcessGeneration(); }

  void Run(int64_t count, Loop loop) {
    const int64_t size = std::ssize(shares_);
    for (int64_t thread = 0, first = 0; thread < size; ++thread) {
      shares_[thread].next.store(first, std::memory_order_relaxed);
      first += count / size + (thread < count % size ? 1 : 0);
      shares_[thread].end = first;
    }
    loop_ = loop;
    tasks_.store(count, std::memory_order_relaxed);
    gate_.fetch_or(kOpen, std::memory_order_release);
    Announce();
    Work(0);
    gate_.fetch_and(~kOpen, std::memory_order_relaxed);
    AwaitWorkers();
    if (failed_.load(std::memory_order_relaxed)) {
      failed_ = false;
      std::rethrow_exception(std::exchange(failure_, nullptr));
    }
  }

 private:
  static constexpr uint32_t kOpen = 1U << 31;

  struct alignas(kCacheLine) Share {
    std::atomic<int64_t> next{0};
    int64_t end = 0;
  };

  /// Only the caller can learn of some reasons to stop, so it goes on asking for the others.
  void AwaitWorkers() {
    constexpr int kSpins = 1024;
    for (int64_t turn = 0; gate_.load(std::memory_order_acquire) != 0; ++turn) {
      if (turn < kSpins) {
        Pause();
        continue;
      }
      if (!IsInThisProcess()) {
        Fail(ErrorCode::Cancelled, "the run was started before this process was forked");
      }
      std::this_thread::yield();
      KeepingFailure(CheckForStop);
    }
  }

  template <class Action>
  void KeepingFailure(const Action& action) {
    try {
      action();
    } catch (...) {
      if (!failed_.exchange(true)) {
        failure_ = std::current_exception();
      }
    }
  }

  void Stop() {
    stopping_ = true;
    Announce();
    for (std::thread& worker : workers_) {
      worker.join();
    }
  }

  void Announce() {
    ++announcements_;
    if (sleepers_ > 0) {
      Futex(announcements_, FUTEX_WAKE_PRIVATE, INT_MAX);
    }
  }

  /// Returns once there has been an announcement since `seen`.
  uint32_t AwaitAnnouncement(uint32_t seen) {
    const auto start = std::chrono::steady_clock::now();
    for (int spins = 1; announcements_ == seen; ++spins) {
      Pause();
      if (spins % kSpinsBetweenChecks != 0) {
        continue;
      }
      const auto waited = std::chrono::steady_clock::now() - start;
      if (waited > kSpinTime) {
        ++sleepers_;
        Futex(announcements_, FUTEX_WAIT_PRIVATE, seen);
        --sleepers_;
      } else if (waited > kYieldAfter) {
        std::this_thread::yield();
      }
    }
    return announcements_;
  }

  bool Enter() {
    uint32_t gate = gate_.load(std::memory_order_relaxed);
    while ((gate & kOpen) != 0) {
      if (gate_.compare_exchange_weak(gate, gate + 1, std::memory_order_acquire)) {
        return true;
      }
    }
    return false;
  }

  void Serve(int thread) {
    for (uint32_t seen = 0; !stopping_;) {
      seen = AwaitAnnouncement(seen);
      // A thread without a share would only take a task from the cache that has its data.
      if ((thread < tasks_.load(std::memory_order_relaxed) || speeds_.AreUneven()) && Enter()) {
        const WatchScope watched(loop_.watch);
        const BudgetScope budgeted(loop_.budget);
        const CopyScope copied(loop_.copies);
        Work(thread);
        gate_.fetch_sub(1, std::memory_order_release);
      }
    }
  }

  int64_t TasksLeft() const {
    int64_t left = 0;
    for (const Share& share : shares_) {
      left += std::max<int64_t>(0, share.end - share.next.load(std::memory_order_relaxed));
    }
    return left;
  }

  void Work(int thread) {
    // The caller leaves nothing, since the others may never come.
    const int64_t leaves =
        thread != 0 && speeds_.AreUneven() ? speeds_.TasksToLeave(sched_getcpu()) : 0;
    KeepingFailure([&] {
      for (size_t turn = 0; turn < shares_.size(); ++turn) {
        Share& share = shares_[(thread + turn) % shares_.size()];
        while (leaves == 0 || TasksLeft() > leaves) {
          const int64_t index = share.next.fetch_add(1, std::memory_order_relaxed);
          if (index >= share.end) {
            break;
          }
          loop_.call(loop_.task, index, thread);
        }
      }
    });
  }

  const uint64_t generation_ = ProcessGeneration();
  const CoreSpeeds& speeds_;
  std::vector<Share> shares_;
  std::vector<std::thread> workers_;
  std::exception_ptr failure_;
  std::atomic<bool> failed_{false};
  std::atomic<bool> stopping_{false};
  // What a worker needs to join a loop shares one cache line.
  alignas(kCacheLine) std::atomic<uint32_t> announcements_{0};
  std::atomic<int> sleepers_{0};
  /// `kOpen` while the loop takes workers, plus the number that are in it.
  std::atomic<uint32_t> gate_{0};
  std::atomic<int64_t> tasks_{0};
  Loop loop_;
};

int ChooseSize(const ThreadPoolOptions& options) {
  Require(options.threads >= 0 && options.threads <= kMaxThreads,
          "the number of threads must be from 0, for automatic, to {}, and is {}", kMaxThreads,
          options.threads);
  // `sysconf` reads a file.
  const int64_t installed =
      options.cores.empty() ? 0 : std::min<int64_t>(sysconf(_SC_NPROCESSORS_CONF), CPU_SETSIZE);
  for (const int core : options.cores) {
    Require(core >= 0 && core < installed, "there is no core {}: this machine has cores 0 to {}",
            core, installed - 1);
  }
  if (options.threads > 0) {
    return options.threads;
  }
  return options.cores.empty() ? UsableCores() : static_cast<int>(options.cores.size());
}

}  // namespace

class ThreadPool::Implementation {
 public:
  explicit Implementation(const ThreadPoolOptions& options)
      : size(ChooseSize(options)),
        cores(options.cores),
        speeds(size > 1 ? CoreSpeeds::OfThisMachine(cores, size) : CoreSpeeds()) {}
  Implementation(const Implementation&) = delete;
  Implementation& operator=(const Implementation&) = delete;
  ~Implementation() { ForgetCrewOfParent(); }

  /// Returns false if someone else has the workers.
  bool TryRun(int64_t count, Loop loop) {
    const std::unique_lock lock(crew_lock_, std::try_to_lock);
    if (!lock) {
      return false;
    }
    ForgetCrewOfParent();
    if (crew_ == nullptr) {
      crew_ = std::make_unique<Crew>(size, cores.empty() ? CoresForThreads(size) : cores, speeds);
    }
    crew_->Run(count, loop);
    return true;
  }

  const int size;
  const std::vector<int> cores;
  const CoreSpeeds speeds;

 private:
  /// After a fork the workers do not exist, so their crew can be neither stopped nor destroyed.
  void ForgetCrewOfParent() {
    if (crew_ != nullptr && !crew_->IsInThisProcess()) {
      [[maybe_unused]] const Crew* abandoned = crew_.release();
    }
  }

  std::unique_ptr<Crew> crew_;
  ProcessLock crew_lock_;
};

ThreadPool::ThreadPool(const ThreadPoolOptions& options)
    : implementation_(std::make_unique<Implementation>(options)) {}

ThreadPool::~ThreadPool() = default;

int ThreadPool::Size() const {
  return implementation_->size;
}

int ThreadPool::Shares() const {
  return implementation_->speeds.AreUneven() ? kSharesForUnevenCores * Size() : Size();
}

const std::vector<int>& ThreadPool::Cores() const {
  return implementation_->cores;
}

void ThreadPool::Run(int64_t count, const void* task, Call call) {
  if (count > 1 && Size() > 1 && implementation_->TryRun(count, {task, call})) {
    return;
  }
  for (int64_t index = 0; index < count; ++index) {
    call(task, index, 0);
  }
}

}  // namespace tenon
