// Running out of memory: at each allocation in turn, and at the application's own limit.
#include <atomic>
#include <cstdlib>
#include <optional>

#include "formats/sample_models.h"
#include "support/allocation_count.h"
#include "support/networks.h"
#include "support/process.h"

namespace tenon::testing {
namespace {

constexpr int64_t kForGood = int64_t{1} << 40;

/// Calls `action` with a failure at one allocation, or from it on. Returns whether it was reached.
bool Sabotage(int64_t spared, int64_t count, const std::function<void()>& action) {
  const FailingAllocations failing(spared, count);
  std::optional<ErrorCode> code;
  try {
    action();
  } catch (const Error& error) {
    code = error.Code();
  } catch (const std::bad_alloc&) {
    // With no memory at all, not even an `Error` can be made.
    code = count == kForGood ? ErrorCode::OutOfMemory : ErrorCode::InvalidArgument;
  }
  const bool has_struck = failing.HasStruck();
  const FailingAllocations no_more(0, 0);
  EXPECT_EQ(code.value_or(ErrorCode::OutOfMemory), ErrorCode::OutOfMemory) << "at " << spared;
  return has_struck;
}

using Attempt = std::function<bool(const std::function<void()>& action)>;

/// Calls `trial` until its attempt has met no failure. No trial may leave anything behind.
void AtEachAllocation(const std::function<bool(const Attempt& attempt)>& trial) {
  // What is made once in a process is no leak.
  trial([](const auto& action) { return Sabotage(0, 0, action); });
  const int64_t descriptors = OpenDescriptors();
  for (const int64_t count : {int64_t{1}, kForGood}) {
    int64_t spared = 0;
    const Attempt attempt = [&](const auto& action) { return Sabotage(spared, count, action); };
    for (bool has_struck = true; has_struck && !::testing::Test::HasFailure(); ++spared) {
      const int64_t live = LiveAllocations();
      has_struck = trial(attempt);
      EXPECT_EQ(LiveAllocations() - live, 0) << "a leak after allocation " << spared;
    }
    EXPECT_GT(spared, 10);
  }
  EXPECT_EQ(OpenDescriptors(), descriptors);
}

TEST(Exhaustion, LoadingLeaksNothing) {
  const ScratchFolder folder;
  for (const std::string& model : {SampleOnnx(), SampleTflite()}) {
    const std::filesystem::path path = folder.Write("model", model);
    for (const bool copy_file : {false, true}) {
      const LoadOptions options{.copy_file = copy_file};
      AtEachAllocation(
          [&](const Attempt& attempt) { return attempt([&] { Network::Load(path, options); }); });
    }
    EXPECT_EQ(MappingsOf(folder.Path()), 0);
  }
}

TEST(Exhaustion, CompilingLeaksNothingAndLeavesTheNetworkWhole) {
  const Tensor image = RandomTensor(Floats({1, 5, 6, 3}), 1);
  const Network network = SmallConvolutionalNetwork(image.Info().shape);
  const std::vector<Tensor> expected = RunOnce(network, {image});
  const CompileOptions options{.threads = 1};
  for (const Network& subject : {network, SteeredNetwork()}) {
    AtEachAllocation(
        [&](const Attempt& attempt) { return attempt([&] { Compile(subject, options); }); });
  }
  EXPECT_TRUE(Matches(RunOnce(network, {image})[0].View(), expected[0].View()));
}

TEST(Exhaustion, FillingTheCacheLeaksNothingAndSpoilsNoEntry) {
  const ScratchFolder folder;
  Network network;
  const Tensor weights = RandomTensor(Floats({128, 128}), 1);
  const Tensor x = RandomTensor(Floats({1, 128}), 2);
  network.AddOutput("y", network.Add(ops::MatMul{}, {network.AddInput("x", x.Info()),
                                                     network.AddConstant(weights.View())}));
  const std::vector<Tensor> expected = RunOnce(network, {x});
  const CompileOptions options{.threads = 1, .cache_dir = folder.Path() / "cache"};
  AtEachAllocation([&](const Attempt& attempt) {
    std::filesystem::remove_all(options.cache_dir);
    const bool has_struck = attempt([&] { Compile(network, options); });
    EXPECT_TRUE(Matches(RunOnce(network, {x}, options)[0].View(), expected[0].View()));
    EXPECT_EQ(CountEntries(options.cache_dir), 1);
    return has_struck;
  });
  EXPECT_EQ(MappingsOf(folder.Path()), 0);
}

TEST(Exhaustion, AContextRunsAgainAfterAFailedRun) {
  const Network network = SmallConvolutionalNetwork({1, Shape::kUnknown, 6, 3});
  const Tensor small = RandomTensor(Floats({1, 2, 6, 3}), 1);
  const Tensor large = RandomTensor(Floats({1, 9, 6, 3}), 2);
  const std::vector<Tensor> expected = RunOnce(network, {large});
  AtEachAllocation([&](const Attempt& attempt) {
    const Engine engine = Compile(network, {.threads = 1});
    std::optional<Context> context;
    const bool has_struck = attempt([&] {
      context = engine.CreateContext();
      for (const Tensor* input : {&small, &large}) {
        context->SetInput(0, input->View());
        context->Run();
      }
    });
    if (!context) {
      context = engine.CreateContext();
    }
    context->SetInput(0, large.View());
    context->Run();
    EXPECT_TRUE(Matches(context->Output(0), expected[0].View()));
    return has_struck;
  });
}

TEST(Exhaustion, AFailedRunLeavesTheStateAsItWas) {
  const Network network = SteeredNetwork();
  const Tensor x = MakeTensor<float>({2}, {1, 2});
  const Tensor negate = MakeTensor<bool>({}, {true});
  AtEachAllocation([&](const Attempt& attempt) {
    Context context = Compile(network, {.threads = 1}).CreateContext();
    context.SetInput("x", x.View());
    context.SetInput("negate", negate.View());
    bool has_run = false;
    const bool has_struck = attempt([&] {
      context.Run();
      has_run = true;
    });
    if (!has_run) {
      context.Run();
    }
    context.Run();
    EXPECT_EQ(ValuesOf<float>(context.Output("y")), (std::vector<float>{-72, -144}));
    return has_struck;
  });
}

/// Refuses one request.
struct RefusingAllocator final : Allocator {
  void* Allocate(size_t bytes, size_t alignment) override {
    void* memory = nullptr;
    if (spared-- == 0 || posix_memalign(&memory, alignment, bytes) != 0) {
      return nullptr;
    }
    ++live;
    return memory;
  }
  void Free(void* memory, size_t /*bytes*/) noexcept override {
    --live;
    std::free(memory);
  }

  std::atomic<int> spared{0};
  std::atomic<int> live{0};
};

TEST(Exhaustion, AnAllocatorMayRefuseAnyRequest) {
  const Network network = SmallConvolutionalNetwork({1, Shape::kUnknown, 6, 3});
  const Tensor image = RandomTensor(Floats({1, 9, 6, 3}), 1);
  const std::vector<Tensor> expected = RunOnce(network, {image});
  const auto allocator = std::make_shared<RefusingAllocator>();
  allocator->spared = 1000;
  RunOnce(network, {image}, {.allocator = allocator});
  const int requests = 1000 - allocator->spared;
  EXPECT_GE(requests, 6);
  for (int spared = 0; spared < requests; ++spared) {
    allocator->spared = spared;
    {
      Context context = Compile(network, {.allocator = allocator}).CreateContext();
      context.SetInput(0, image.View());
      EXPECT_TRUE(Fails([&] { context.Run(); }, ErrorCode::OutOfMemory, "cannot allocate"));
      context.Run();
      EXPECT_TRUE(Matches(context.Output(0), expected[0].View()));
    }
    EXPECT_EQ(allocator->live, 0);
  }
}

TEST(MemoryLimit, CoversWeights) {
  const Network network = SmallConvolutionalNetwork({1, 5, 6, 3});
  const size_t weights = Compile(network).GetMemoryUsage().total_bytes;
  EXPECT_EQ(Compile(network, {.max_memory_bytes = weights}).GetMemoryUsage().total_bytes, weights);
  EXPECT_TRUE(Fails([&] { Compile(network, {.max_memory_bytes = weights - 1}); },
                    ErrorCode::OutOfMemory, "memory limit"));
}

TEST(MemoryLimit, CoversFoldedConstants) {
  Network network;
  const TensorId ones =
      network.Add(ops::Expand{}, {network.AddConstant(MakeTensor<float>({1}, {1}).View()),
                                  network.AddConstant(Integers({1 << 18}).View())});
  network.AddOutput("y", network.Add(ops::Binary{ops::BinaryFunction::Add},
                                     {network.AddInput("x", Floats({1})), ones}));
  EXPECT_TRUE(Fails([&] { Compile(network, {.max_memory_bytes = 1 << 19}); },
                    ErrorCode::OutOfMemory, "memory limit"));
}

TEST(MemoryLimit, CoversAllContextsTogetherAndLeavesThemUsable) {
  const Network network = SmallConvolutionalNetwork({1, Shape::kUnknown, 6, 3});
  const Tensor small = RandomTensor(Floats({1, 2, 6, 3}), 1);
  const Tensor large = RandomTensor(Floats({1, 400, 6, 3}), 2);
  const auto start = [&](const Engine& engine) {
    Context context = engine.CreateContext();
    context.SetInput(0, large.View());
    return context;
  };
  const Engine unlimited = Compile(network, {.threads = 1});
  Context measured = start(unlimited);
  measured.Run();
  const size_t limit = unlimited.GetMemoryUsage().total_bytes * 3 / 2;

  const Engine engine = Compile(network, {.threads = 1, .max_memory_bytes = limit});
  std::optional<Context> first = start(engine);
  Context second = start(engine);
  first->Run();
  EXPECT_TRUE(Fails([&] { second.Run(); }, ErrorCode::OutOfMemory, "memory limit"));
  EXPECT_LE(engine.GetMemoryUsage().total_bytes, limit);
  first.reset();
  second.Run();
  EXPECT_TRUE(Matches(second.Output(0), measured.Output(0)));
  second.SetInput(0, small.View());
  second.Run();
  EXPECT_TRUE(Matches(second.Output(0), Expected(network, {small})[0].View(), 1e-4));
}

}  // namespace
}  // namespace tenon::testing
