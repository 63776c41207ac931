#include "base/fork.h"

#include <pthread.h>

#include <chrono>
#include <thread>

namespace tenon {
namespace {

std::atomic<uint64_t> generation{1};
/// Its readers are the delays, and its writer is a thread that forks.
pthread_rwlock_t gate = PTHREAD_RWLOCK_INITIALIZER;

void BeginChild() {
  ++generation;
  // The writer has another thread id here, and so could not unlock it.
  pthread_rwlock_init(&gate, nullptr);
}

[[maybe_unused]] const int kRegistered = pthread_atfork(
    [] { pthread_rwlock_wrlock(&gate); }, [] { pthread_rwlock_unlock(&gate); }, BeginChild);

}  // namespace

uint64_t ProcessGeneration() {
  return generation.load(std::memory_order_relaxed);
}

ForkDelay::ForkDelay() {
  pthread_rwlock_rdlock(&gate);
}

ForkDelay::~ForkDelay() {
  pthread_rwlock_unlock(&gate);
}

void ProcessLock::BackOff(int attempts) {
  constexpr int kYields = 16;
  constexpr std::chrono::microseconds kNap{100};
  attempts < kYields ? std::this_thread::yield() : std::this_thread::sleep_for(kNap);
}

}  // namespace tenon
