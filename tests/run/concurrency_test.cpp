#include <sched.h>
#include <unistd.h>

#include <filesystem>
#include <latch>
#include <thread>

#include "support/allocation_count.h"
#include "support/forking.h"
#include "support/networks.h"

namespace tenon::testing {
namespace {

class Concurrency : public ::testing::Test {
 protected:
  Context ReadyContext(const Engine& engine) const {
    Context context = engine.CreateContext();
    context.SetInput(0, input.View());
    return context;
  }

  /// Starts a run that stays inside its first workload until `release` is counted down.
  std::future<void> StartAndHold(Context& context) {
    context.RegisterDebugCallback([this](Guid, int, TensorHandle&) {
      if (!std::exchange(held_, true)) {
        started_.count_down();
        release.wait();
      }
    });
    std::future<void> done = context.RunAsync();
    started_.wait();
    return done;
  }

  const Network network = SmallConvolutionalNetwork({1, -1, -1, 3});
  const Tensor input = RandomTensor(Floats({1, 48, 48, 3}), 1);
  const Tensor expected = RunOnce(network, {input}, {.threads = 1})[0];
  std::latch release{1};

 private:
  std::latch started_{1};
  bool held_ = false;
};

TEST_F(Concurrency, ThreadsThatAskAtOnceGetOnePlacement) {
  const Engine engine = Compile(network);
  std::array<const Placement*, 4> placements{};
  std::latch ready(placements.size());
  {
    std::vector<std::jthread> threads;
    threads.reserve(placements.size());
    for (const Placement*& placement : placements) {
      threads.emplace_back([&] {
        ready.arrive_and_wait();
        placement = &engine.GetPlacement();
      });
    }
  }
  EXPECT_EQ(std::ranges::count(placements, &engine.GetPlacement()), placements.size());
  EXPECT_FALSE(engine.GetPlacement().layers.empty());
}

TEST_F(Concurrency, EightContextsGiveTheSingleThreadedBits) {
  std::vector<Tensor> inputs;
  std::vector<Tensor> results;
  for (uint32_t index = 0; index < 3; ++index) {
    inputs.push_back(RandomTensor(Floats({1, 40 + index, 48, 3}), index));
    results.push_back(RunOnce(network, {inputs.back()}, {.threads = 1})[0]);
  }
  // The contexts race to plan and pack, evict each other's plans, and trim.
  const Engine engine = Compile(network, {.threads = 2, .plan_cache_size = 2});
  std::vector<std::jthread> callers;
  callers.reserve(8);
  for (size_t caller = 0; caller < 8; ++caller) {
    callers.emplace_back([&, caller] {
      Context context = engine.CreateContext();
      for (size_t run = caller; run < caller + 6; ++run) {
        context.SetInput(0, inputs[run % 3].View());
        context.Run();
        EXPECT_TRUE(Matches(context.Output(0), results[run % 3].View()));
        engine.Trim();
      }
    });
  }
}

TEST_F(Concurrency, EachContextAddsOnlyItsArenaAndUnderAMegabyte) {
  Network heavy;
  TensorId tensor = heavy.AddInput("x", Floats({1, 48, 48, 3}));
  tensor = heavy.Add(ops::Pooling{.kernel = {8, 8}, .window = {.strides = {8, 8}}}, {tensor});
  for (int layer = 0; layer < 50; ++layer) {
    tensor = heavy.Add(kRelu, {AddConvolution(heavy, tensor, 48, "")});
  }
  heavy.AddOutput("y", tensor);
  const Engine engine = Compile(heavy, {.threads = 2});
  ASSERT_GT(engine.GetMemoryUsage().weight_bytes, 3U << 20);
  std::vector<Context> contexts;
  contexts.reserve(8);
  for (int index = 0; index < 8; ++index) {
    const size_t pooled_before = engine.GetMemoryUsage().total_bytes;
    const int64_t heap_before = AllocatedBytes();
    Context& context = contexts.emplace_back(ReadyContext(engine));
    context.Run();
    EXPECT_EQ(engine.GetMemoryUsage().total_bytes - pooled_before,
              context.GetMemoryUsage().arena_bytes + context.Output(0).Info().ByteSize());
    EXPECT_LT(AllocatedBytes() - heap_before, 1 << 20);
  }
}

TEST_F(Concurrency, EnginesShareAPool) {
  const auto pool = std::make_shared<ThreadPool>(ThreadPoolOptions{.threads = 3});
  Context first = ReadyContext(Compile(network, {.thread_pool = pool}));
  const Engine engine = Compile(network, {.thread_pool = pool});
  EXPECT_EQ(engine.Threads(), 3);
  std::future<void> done = first.RunAsync();
  EXPECT_TRUE(Matches(RunOnce(engine, {input})[0].View(), expected.View()));
  done.get();
  EXPECT_TRUE(Matches(first.Output(0), expected.View()));
}

TEST_F(Concurrency, WaitingRunsStartByPriorityAndTheQueueIsBounded) {
  const Engine engine = Compile(network, {.concurrent_runs = 1, .queue_capacity = 4});
  Context holder = ReadyContext(engine);
  StartAndHold(holder);
  EXPECT_TRUE(Fails([&] { holder.Run(); }, ErrorCode::Busy, "is running"));
  EXPECT_TRUE(Fails([&] { holder.Output(0); }, ErrorCode::Busy, "is running"));

  std::vector<int> order;
  std::latch all_done(4);
  std::vector<Context> contexts;
  for (const int priority : {0, 5, 0, 9}) {
    const auto done = [&, index = std::ssize(contexts)](const std::exception_ptr& error) {
      order.push_back(error ? -1 : static_cast<int>(index));
      all_done.count_down();
    };
    contexts.emplace_back(ReadyContext(engine)).RunAsync(done, {.priority = priority});
  }
  Context extra = ReadyContext(engine);
  EXPECT_TRUE(Fails([&] { extra.RunAsync(); }, ErrorCode::Busy, "4 runs are waiting"));
  release.count_down();
  all_done.wait();
  EXPECT_EQ(order, (std::vector{3, 1, 0, 2}));
  extra.RunAsync().get();
  EXPECT_TRUE(Matches(extra.Output(0), expected.View()));
}

TEST_F(Concurrency, RunningAndWaitingRunsCanBeCancelledAndRunAgain) {
  const Engine engine = Compile(network, {.concurrent_runs = 1});
  Context running = ReadyContext(engine);
  Context waiting = ReadyContext(engine);
  std::array futures = {StartAndHold(running).share(), waiting.RunAsync().share()};
  running.Cancel();
  waiting.Cancel();
  release.count_down();
  for (const std::shared_future<void>& future : futures) {
    EXPECT_TRUE(Fails([&] { future.get(); }, ErrorCode::Cancelled, "cancelled"));
  }
  EXPECT_TRUE(Fails([&] { running.Output(0); }, ErrorCode::InvalidArgument, "no value"));
  running.Cancel();  // With no run under way, this must not reach the next one.
  running.Run();
  EXPECT_TRUE(Matches(running.Output(0), expected.View()));
  waiting.RunAsync().get();  // The one thread has then let go of the errors.
}

TEST_F(Concurrency, CancelledAndLateRunsLeaveTheQueueAheadOfTheirTurn) {
  const Engine engine = Compile(network, {.concurrent_runs = 1, .queue_capacity = 2});
  Context holder = ReadyContext(engine);
  StartAndHold(holder);
  std::vector<std::string> order;
  std::latch all_done(4);
  std::vector<Context> contexts;
  const auto start = [&](const char* name, const RunOptions& options) {
    const auto done = [&, name](const std::exception_ptr& /*error*/) {
      order.emplace_back(name);
      all_done.count_down();
    };
    contexts.emplace_back(ReadyContext(engine)).RunAsync(done, options);
  };
  start("urgent", {.priority = 9});
  start("cancelled", {});
  contexts.back().Cancel();
  start("late", {.deadline = std::chrono::steady_clock::now() - std::chrono::seconds(1)});
  start("plain", {});
  release.count_down();
  all_done.wait();
  EXPECT_EQ(order, (std::vector<std::string>{"cancelled", "late", "urgent", "plain"}));
}

TEST_F(Concurrency, DestroyingAContextDoesNotWaitForItsTurn) {
  const Engine engine = Compile(network, {.concurrent_runs = 1});
  Context holder = ReadyContext(engine);
  const std::future<void> held = StartAndHold(holder);
  std::future<void> abandoned = ReadyContext(engine).RunAsync();
  EXPECT_TRUE(Fails([&] { abandoned.get(); }, ErrorCode::Cancelled, "cancelled"));
  release.count_down();
  held.wait();
}

TEST_F(Concurrency, AsynchronousRunsKeepToThePoolsCores) {
  const auto pool = std::make_shared<ThreadPool>(ThreadPoolOptions{.cores = {sched_getcpu()}});
  Context context = ReadyContext(Compile(network, {.thread_pool = pool}));
  cpu_set_t mask;
  context.RegisterDebugCallback(
      [&](Guid, int, TensorHandle&) { sched_getaffinity(0, sizeof(mask), &mask); });
  context.RunAsync().get();
  EXPECT_EQ(CPU_COUNT(&mask), 1);
}

TEST_F(Concurrency, AMissedDeadlineLeavesTheContextUsable) {
  Context context = ReadyContext(Compile(network));
  const auto now = std::chrono::steady_clock::now();
  EXPECT_TRUE(Fails([&] { context.Run({.deadline = now - std::chrono::seconds(1)}); },
                    ErrorCode::DeadlineExceeded, "deadline"));
  context.Run({.deadline = now + std::chrono::hours(1)});
  EXPECT_TRUE(Matches(context.Output(0), expected.View()));
}

TEST_F(Concurrency, TheCallerIsAskedBeforeEachWorkloadWhetherToStop) {
  Context context = ReadyContext(Compile(network));
  int workloads = 0;
  context.RegisterDebugCallback([&](Guid, int, TensorHandle&) { ++workloads; });
  EXPECT_TRUE(Fails([&] { context.Run({.should_cancel = [&] { return workloads == 2; }}); },
                    ErrorCode::Cancelled, "cancelled"));
  EXPECT_EQ(workloads, 2);
}

TEST_F(Concurrency, ACallbackMayRunTheContextAgainOrDestroyItWithItsEngine) {
  auto context = std::make_unique<Context>(ReadyContext(Compile(network)));
  const auto destroyed = std::make_shared<std::promise<bool>>();
  pid_t last_thread = 0;
  context->RunAsync([&, destroyed](const std::exception_ptr& /*error*/) {
    context->RunAsync([&, destroyed](const std::exception_ptr& /*error*/) {
      const bool right = Matches(context->Output(0), expected.View());
      context.reset();
      last_thread = gettid();
      destroyed->set_value(right);
    });
  });
  EXPECT_TRUE(destroyed->get_future().get());
  // Nothing joins that thread. What it frees as it ends would spoil a later test's count.
  while (std::filesystem::exists("/proc/self/task/" + std::to_string(last_thread))) {
    std::this_thread::yield();
  }
}

TEST_F(Concurrency, AnEngineWorksInAForkedChild) {
  if (!kCanFork) {
    GTEST_SKIP() << "not under the thread sanitizer";
  }
  auto context = std::make_unique<Context>(ReadyContext(Compile(network, {.threads = 2})));
  context->RunAsync().get();
  EXPECT_TRUE(HoldsInChild([&] {
    context->Run();
    context->RunAsync().get();
    const bool right = Matches(context->Output(0), expected.View());
    context.reset();
    return right;
  }));
}

}  // namespace
}  // namespace tenon::testing
