#include <atomic>
#include <cstdlib>
#include <random>

#include "support/networks.h"

namespace tenon::testing {
namespace {

using Work = std::vector<std::string>;

constexpr ops::Unary kTanh{ops::UnaryFunction::Tanh};

/// Runs the network on cpu, checks it against `reference`, and returns the context.
Context RunAndCheck(const Network& network, const Tensor& input) {
  Context context = Compile(network, {.strict = true}).CreateContext();
  context.SetInput(0, input.View());
  context.Run();
  const std::vector<Tensor> expected = Expected(network, {input});
  for (size_t output = 0; output < expected.size(); ++output) {
    EXPECT_TRUE(Matches(context.Output(output), expected[output].View(), 1e-4)) << output;
  }
  return context;
}

TEST(Views, MakeChannelConcatenationAndReshapeFree) {
  const Tensor input = RandomTensor(Floats({2, 5, 6, 3}), 1);
  Context context = RunAndCheck(SmallConvolutionalNetwork({2, 5, 6, 3}), input);
  EXPECT_EQ(WorkDone(context),
            (Work{"Convolution+Clamp", "Convolution+Add", "Convolution", "Convolution"}));
}

TEST(Views, MakeSplitsAndSlicesFree) {
  Network network;
  const TensorId x = AddConvolution(network, network.AddInput("x", Floats({1, 4, 5, 3})), 9, "a");
  const std::vector<TensorId> parts = network.AddLayer(ops::Split{.axis = 3, .count = 2}, {x});
  const auto constant = [&](int64_t value) {
    return network.AddConstant(Integers({value}).View());
  };
  const TensorId slice =
      network.Add(ops::Slice{}, {parts[1], constant(1), constant(3), constant(3)});
  network.AddOutput("y", AddConvolution(network, parts[0], 2, "b"));
  network.AddOutput("z", AddConvolution(network, slice, 2, "c"));
  const Tensor input = RandomTensor(Floats({1, 4, 5, 3}), 1);
  Context context = RunAndCheck(network, input);
  EXPECT_EQ(WorkDone(context), Work(3, "Convolution"));
}

TEST(Arena, AChainOfElementwiseLayersRunsInPlaceButNeverOverTheInput) {
  Network network;
  TensorId tensor = network.AddInput("x", Floats({1024}));
  for (int pair = 0; pair < 3; ++pair) {
    tensor = network.Add(kTanh, {network.Add(kNegate, {tensor})});
  }
  network.AddOutput("y", tensor);
  const Tensor input = RandomTensor(Floats({1024}), 1);
  EXPECT_EQ(RunAndCheck(network, input).GetMemoryUsage().arena_bytes, 4096U);
  EXPECT_TRUE(Matches(input.View(), RandomTensor(Floats({1024}), 1).View()));
}

/// Views, in-place layers and outputs in any arrangement, over tensors of shape [2, 3, 4, C].
Network RandomAliasingNetwork(uint32_t seed) {
  std::mt19937 random(seed);
  Network network;
  std::vector<TensorId> tensors = {network.AddInput("x", Floats({2, 3, 4, 4}))};
  const auto pick = [&] {
    return tensors[tensors.size() - 1 - random() % std::min<size_t>(tensors.size(), 4)];
  };
  const auto channels = [&](TensorId tensor) { return network.GetInfo(tensor).shape[3]; };
  const auto list = [&](std::initializer_list<int64_t> values) {
    return network.AddConstant(Integers(values).View());
  };
  for (int layer = 0; layer < 14; ++layer) {
    const TensorId a = pick();
    const TensorId b = pick();
    const auto kind = random() % 7;
    if (kind == 0 && channels(a) + channels(b) < 40) {
      tensors.push_back(network.Add(ops::Concat{3}, {a, b}));
    } else if (kind == 1 && channels(a) > 1) {
      for (const TensorId part : network.AddLayer(ops::Split{3, 2}, {a})) {
        tensors.push_back(part);
      }
    } else if (kind == 2 && channels(a) == channels(b)) {
      tensors.push_back(network.Add(ops::Binary{ops::BinaryFunction::Subtract}, {a, b}));
    } else if (kind == 3) {
      const TensorId flat = network.Add(kNegate, {network.Add(ops::Flatten{}, {a})});
      tensors.push_back(network.Add(ops::Reshape{}, {flat, list({2, 3, 4, -1})}));
    } else if (kind == 4 && channels(a) == channels(b)) {
      const TensorId stacked = network.Add(ops::Concat{0}, {a, b});
      tensors.push_back(network.Add(ops::Slice{}, {stacked, list({1}), list({3})}));
    } else if (kind == 5 && channels(b) < 12) {
      const TensorId features = AddConvolution(network, network.Add(kTanh, {b}), channels(a), "");
      tensors.push_back(network.Add(ops::Binary{}, {features, a}));
    } else {
      tensors.push_back(network.Add(kTanh, {a}));
    }
  }
  network.AddOutput("last", tensors.back());
  for (int output = 0; output < 2; ++output) {
    network.AddOutput(std::to_string(output), tensors[random() % tensors.size()]);
  }
  return network;
}

TEST(Arena, SharingMemoryNeverChangesAResult) {
  const Tensor input = RandomTensor(Floats({2, 3, 4, 4}), 1);
  for (uint32_t seed = 0; seed < 300; ++seed) {
    SCOPED_TRACE(seed);
    const Network network = RandomAliasingNetwork(seed);
    // With every tensor an output of its own, nothing is overwritten.
    Network exposed = network;
    for (const std::string& name : network.TensorNames()) {
      exposed.AddOutput("exposed " + name, exposed.FindTensor(name));
    }
    const std::vector<Tensor> expected = Expected(exposed, {input});
    const Context context = RunAndCheck(network, input);
    for (size_t output = 0; output < network.Outputs().size(); ++output) {
      ASSERT_TRUE(Matches(context.Output(output), expected[output].View(), 1e-4));
    }
  }
}

class CountingAllocator final : public Allocator {
 public:
  void* Allocate(size_t bytes, size_t alignment) override {
    void* memory = nullptr;
    if (refuse || posix_memalign(&memory, alignment, bytes) != 0) {
      return nullptr;
    }
    held += bytes;
    return memory;
  }
  void Free(void* memory, size_t bytes) noexcept override {
    held -= bytes;
    std::free(memory);
  }

  std::atomic<size_t> held = 0;
  bool refuse = false;
};

TEST(Allocator, SuppliesAllThatIsReportedAndGetsItBackOnTrim) {
  const auto allocator = std::make_shared<CountingAllocator>();
  const Tensor input = RandomTensor(Floats({1, 8, 8, 3}), 1);
  {
    const Engine engine =
        Compile(SmallConvolutionalNetwork({1, 8, 8, 3}), {.allocator = allocator});
    const size_t weights = allocator->held;
    EXPECT_GT(weights, 0U);
    Context context = engine.CreateContext();
    context.SetInput(0, input.View());
    context.Run();
    const Tensor result(context.Output(0));
    EXPECT_EQ(allocator->held, engine.GetMemoryUsage().total_bytes);
    EXPECT_EQ(allocator->held, weights + context.GetMemoryUsage().held_bytes);

    engine.Trim();
    EXPECT_EQ(allocator->held, weights + context.GetMemoryUsage().held_bytes);
    context.Trim();
    engine.Trim();
    EXPECT_EQ(allocator->held, result.Info().ByteSize());
    EXPECT_EQ(engine.GetMemoryUsage().weight_bytes, 0U);
    EXPECT_TRUE(Matches(context.Output(0), result.View()));
    context.Run();
    EXPECT_TRUE(Matches(context.Output(0), result.View()));
  }
  EXPECT_EQ(allocator->held, 0U);
}

TEST(Allocator, ARefusalIsAnErrorAndTheContextRecovers) {
  const auto allocator = std::make_shared<CountingAllocator>();
  const Network network = SmallConvolutionalNetwork({1, -1, 8, 3});
  Context context = Compile(network, {.allocator = allocator}).CreateContext();
  for (const int64_t height : {2, 20}) {
    const Tensor input = RandomTensor(Floats({1, height, 8, 3}), 1);
    context.SetInput(0, input.View());
    allocator->refuse = true;
    EXPECT_TRUE(Fails([&] { context.Run(); }, ErrorCode::OutOfMemory, "cannot allocate"));
    allocator->refuse = false;
    context.Run();
    EXPECT_TRUE(Matches(context.Output(0), Expected(network, {input})[0].View(), 1e-4));
  }
}

}  // namespace
}  // namespace tenon::testing
