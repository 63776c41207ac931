#pragma once

#include <atomic>
#include <cstdlib>
#include <latch>
#include <memory>
#include <thread>

#include "support/networks.h"

namespace tenon::testing {

/// An engine whose first run, on another thread, stays in the packing of its weights for as long as
/// this lives.
class HeldPacking {
 public:
  HeldPacking() { gate_->entered.wait(); }
  HeldPacking(const HeldPacking&) = delete;
  HeldPacking& operator=(const HeldPacking&) = delete;
  ~HeldPacking() {
    gate_->released.count_down();
    thread_.join();
  }

 private:
  struct Gate final : Allocator {
    void* Allocate(size_t bytes, size_t alignment) override {
      if (is_first.exchange(false)) {
        entered.count_down();
        released.wait();
      }
      void* memory = nullptr;
      return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
    }
    void Free(void* memory, size_t /*bytes*/) noexcept override { std::free(memory); }

    std::atomic<bool> is_first{true};
    std::latch entered{1};
    std::latch released{1};
  };

  std::shared_ptr<Gate> gate_ = std::make_shared<Gate>();

 public:
  const Network network = SmallConvolutionalNetwork({1, Shape::kUnknown, 6, 3});
  const Tensor input = RandomTensor(Floats({1, 5, 6, 3}), 1);
  const Engine engine = Compile(network, {.threads = 2, .allocator = gate_});

 private:
  std::thread thread_{[this] { RunOnce(engine, {input}); }};
};

}  // namespace tenon::testing
