// Months of use in a few seconds: what the process holds must not grow with them.
#include <malloc.h>

#include <atomic>
#include <thread>

#include "formats/sample_models.h"
#include "support/allocation_count.h"
#include "support/networks.h"
#include "support/process.h"

namespace tenon::testing {
namespace {

constexpr int kThreads = 4;

struct Holdings {
  int64_t descriptors = OpenDescriptors();
  int64_t threads = RunningThreads();
  int64_t blocks = LiveAllocations();
  /// A sanitizer's heap does not show here, and has a check of its own.
  size_t heap_bytes = mallinfo2().uordblks + mallinfo2().hblkhd;
};

void ExpectFlat(const Holdings& before) {
  // A thread that has been joined stays listed for a moment.
  for (int wait = 0; wait < 1000 && RunningThreads() > before.threads; ++wait) {
    std::this_thread::sleep_for(std::chrono::milliseconds(10));
  }
  const Holdings after;
  EXPECT_EQ(after.descriptors, before.descriptors);
  EXPECT_LE(after.threads, before.threads);
  EXPECT_LE(after.blocks, before.blocks);
  // The C library keeps a few freed blocks of each size at hand.
  EXPECT_LE(after.heap_bytes, before.heap_bytes + (256 << 10));
}

/// Calls `step` for each number in the range. Returns how many calls gave false.
int ShareOut(int first, int end, const std::function<bool(int thread, int number)>& step) {
  std::atomic<int> failures{0};
  std::vector<std::jthread> threads;
  threads.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    threads.emplace_back([&, thread] {
      for (int number = first + thread; number < end; number += kThreads) {
        failures += step(thread, number) ? 0 : 1;
      }
    });
  }
  threads.clear();
  return failures;
}

TEST(Endurance, AHundredThousandRunsWithChangingShapes) {
  constexpr int64_t kMostRows = 61;
  constexpr int64_t kMostBatches = 7;
  Network network;
  const TensorId rows = network.AddInput("x", Floats({Shape::kUnknown, Shape::kUnknown, 4}));
  const TensorId weights = network.AddConstant(RandomTensor(Floats({4, 4}), 1).View());
  network.AddOutput("y",
                    network.Add(ops::Softmax{}, {network.Add(ops::MatMul{}, {rows, weights})}));
  const Tensor all = RandomTensor(Floats({kMostBatches, kMostRows, 4}), 2);
  const Tensor expected = Expected(network, {all})[0];

  const Engine engine = Compile(network, {.threads = 2});
  std::vector<Context> contexts;
  contexts.reserve(kThreads);
  for (int thread = 0; thread < kThreads; ++thread) {
    contexts.push_back(engine.CreateContext());
  }
  const auto run = [&](int thread, int number) {
    const Shape shape = {1 + number % kMostBatches, 1 + number % kMostRows, 4};
    contexts[thread].SetInput(0, TensorView(all.Data(), Floats(shape)));
    contexts[thread].Run();
    return std::abs(contexts[thread].Output(0).As<float>().back() -
                    expected.As<float>()[shape.ElementCount() - 1]) < 1e-5F;
  };
  // Each period meets every shape in every context. The last runs leave the caches alike.
  constexpr int kPeriod = kMostRows * kMostBatches * kThreads;
  const auto run_periods = [&](int count) {
    EXPECT_EQ(ShareOut(0, count * kPeriod, run), 0);
    for (int number = 0; number < 20 * kThreads; ++number) {
      run(number % kThreads, number);
    }
  };
  run_periods(1);
  const size_t engine_bytes = engine.GetMemoryUsage().total_bytes;
  const Holdings before;
  run_periods(100'000 / kPeriod + 1);
  ExpectFlat(before);
  EXPECT_EQ(engine.GetMemoryUsage().total_bytes, engine_bytes);
}

TEST(Endurance, AThousandLoadsAndUnloads) {
  // Enough for the weights to be mapped, and cached.
  constexpr int64_t kChannels = 4200;
  const ScratchFolder folder;
  const std::array models = {folder.Write("model.onnx", SampleOnnx(kChannels)),
                             folder.Write("model.tflite", SampleTflite(kChannels))};
  const auto load_and_run = [&](int /*thread*/, int number) {
    const Network network = Network::Load(models[number / 4 % 2], {.copy_file = number % 3 == 0});
    const Engine engine = Compile(
        network, {.threads = 2, .cache_dir = number % 5 < 2 ? folder.Path() / "cache" : ""});
    const float pixels[] = {1, 2, 3, 4};
    Shape image = engine.Inputs()[0].info.shape;
    image[0] = 1;
    Context context = engine.CreateContext();
    context.SetInput(0, TensorView(pixels, image));
    context.RunAsync().get();
    return context.Output(0).As<float>().back() == 10 * kSampleWeight;
  };
  EXPECT_EQ(ShareOut(0, 40, load_and_run), 0);
  const Holdings before;
  EXPECT_EQ(ShareOut(0, 1000, load_and_run), 0);
  ExpectFlat(before);
  EXPECT_GT(CountEntries(folder.Path() / "cache"), 0);
  EXPECT_EQ(MappingsOf(folder.Path()), 0);
}

}  // namespace
}  // namespace tenon::testing
