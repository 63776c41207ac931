#include "base/fork.h"

#include <pthread.h>

#include <atomic>

namespace tenon {

uint64_t ProcessGeneration() {
  static std::atomic<uint64_t> generation{1};
  [[maybe_unused]] static const int kRegistered =
      pthread_atfork(nullptr, nullptr, [] { ++generation; });
  return generation.load(std::memory_order_relaxed);
}

}  // namespace tenon
