// A child that is forked while other threads are in Tenon's calls.
#include <atomic>
#include <cstdlib>
#include <latch>
#include <optional>
#include <thread>

#include "support/forking.h"
#include "support/held_packing.h"
#include "support/networks.h"

namespace tenon::testing {
namespace {

class Fork : public ::testing::Test {
 protected:
  void SetUp() override {
    if (!kCanFork) {
      GTEST_SKIP() << "not under the thread sanitizer";
    }
  }

  bool GivesTheRightResult(const Engine& engine) const {
    Context context = engine.CreateContext();
    context.SetInput(0, input.View());
    context.RunAsync().get();
    return Matches(context.Output(0), expected.View()) &&
           Matches(RunOnce(engine, {input})[0].View(), expected.View());
  }

  const Network network = SmallConvolutionalNetwork({1, Shape::kUnknown, 6, 3});
  const Tensor input = RandomTensor(Floats({1, 5, 6, 3}), 1);
  const Tensor expected = RunOnce(network, {input})[0];
};

TEST_F(Fork, AChildPacksWhatAnotherThreadWasPacking) {
  const HeldPacking held;
  EXPECT_TRUE(HoldsInChild([&] {
    held.engine.Trim();
    return GivesTheRightResult(held.engine) && held.engine.GetMemoryUsage().weight_bytes > 0;
  }));
}

TEST_F(Fork, AChildFindsNoLockHeldWhateverOtherThreadsDo) {
#if defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "a child can find the address sanitizer's own allocator locked";
#endif
  const Engine engine = Compile(network, {.threads = 2, .plan_cache_size = 1});
  std::atomic<bool> is_done{false};
  const auto repeat = [&](auto action) {
    return std::thread([&is_done, action] {
      for (int64_t turn = 0; !is_done; ++turn) {
        action(turn);
      }
    });
  };
  std::array threads = {
      repeat([&](int64_t turn) { engine.CreateContext().Prepare({{1, 1 + turn % 7, 6, 3}}); }),
      repeat([&](int64_t) { EXPECT_TRUE(GivesTheRightResult(engine)); }),
      repeat([&](int64_t) { engine.Trim(); })};
  for (int child = 0; child < 100 && !HasFailure(); ++child) {
    EXPECT_TRUE(HoldsInChild([&] { return GivesTheRightResult(engine); }));
  }
  is_done = true;
  std::ranges::for_each(threads, &std::thread::join);
}

/// Waits for another thread's fork in each call, as an allocator does whose lock a fork holds.
class ForkingAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes, size_t alignment) override {
    AwaitFork();
    void* memory = nullptr;
    return posix_memalign(&memory, alignment, bytes) == 0 ? memory : nullptr;
  }
  void Free(void* memory, size_t /*bytes*/) noexcept override {
    AwaitFork();
    std::free(memory);
  }

 private:
  static void AwaitFork() {
    std::thread([] { HoldsInChild([] { return true; }); }).join();
  }
};

TEST_F(Fork, TheApplicationsAllocatorDelaysNoFork) {
  // In a child, so that a deadlock ends.
  EXPECT_TRUE(HoldsInChild([&] {
    return std::ranges::all_of(std::array{"cpu", "reference"}, [&](const char* backend) {
      const Engine engine = Compile(
          network, {.backends = {backend}, .allocator = std::make_shared<ForkingAllocator>()});
      const bool is_right = Matches(RunOnce(engine, {input})[0].View(),
                                    RunOnce(network, {input}, {.backends = {backend}})[0].View());
      engine.Trim();
      return is_right && engine.GetMemoryUsage().weight_bytes == 0;
    });
  }));
}

TEST_F(Fork, RunsUnderWayFailInTheChildAndGoOnInTheParent) {
  const Engine engine = Compile(network, {.concurrent_runs = 1});
  std::latch started(1);
  std::latch released(1);
  std::optional<Context> running = engine.CreateContext();
  std::optional<Context> waiting = engine.CreateContext();
  running->SetInput(0, input.View());
  waiting->SetInput(0, input.View());
  const auto hold = [&] {
    if (!started.try_wait()) {
      started.count_down();
      released.wait();
    }
    return false;
  };
  std::array futures = {running->RunAsync({.should_cancel = hold}), waiting->RunAsync()};
  started.wait();
  EXPECT_TRUE(HoldsInChild([&] {
    const bool are_refused = Fails([&] { futures[0].get(); }, ErrorCode::Cancelled, "forked") &&
                             Fails([&] { futures[1].get(); }, ErrorCode::Cancelled, "forked") &&
                             Fails([&] { running->Run(); }, ErrorCode::Busy, "forked");
    running.reset();
    *waiting = engine.CreateContext();
    return are_refused && GivesTheRightResult(engine);
  }));
  released.count_down();
  std::ranges::for_each(futures, &std::future<void>::get);
  EXPECT_TRUE(Matches(waiting->Output(0), expected.View()));
}

}  // namespace
}  // namespace tenon::testing
