#include <random>

#include "support/allocation_count.h"
#include "support/networks.h"

namespace tenon::testing {
namespace {

/// Reshapes, slices, splits and concatenations that become views, and layers that run in place.
Network NetworkOfViews() {
  Network network;
  const auto list = [&](std::initializer_list<int64_t> values) {
    return network.AddConstant(Integers(values).View());
  };
  const TensorId x = network.Add(kNegate, {network.AddInput("x", Floats({-1, -1, 4}))});
  const TensorId other = network.Add(kRelu, {network.AddInput("other", Floats({-1, 1, 4}))});
  const TensorId start = network.AddInput("start", {DataType::Int64, {1}});
  const TensorId sum = network.Add(ops::Binary{}, {other, x});
  const TensorId joined =
      network.Add(ops::Concat{.axis = 1}, {network.Add(kRelu, {sum}), network.Add(kNegate, {sum})});
  const TensorId tail = network.Add(ops::Slice{}, {joined, start, list({1000}), list({1})});
  network.AddOutput("tail", network.Add(ops::Softmax{}, {tail}));
  const TensorId flat = network.Add(ops::Reshape{}, {joined, list({-1, 4})});
  network.AddOutput("flat", network.Add(ops::Binary{ops::BinaryFunction::Multiply}, {flat, flat}));
  network.AddOutput("sizes", network.Add(ops::Shape{}, {tail}));
  return network;
}

int PlansIn(const std::vector<ProfileEvent>& events) {
  return static_cast<int>(
      std::ranges::count(events, ProfileEvent::Kind::Plan, &ProfileEvent::kind));
}

TEST(Resizing, GivesWhatANewContextGives) {
  const Network network = NetworkOfViews();
  for (const char* backend : {"cpu", "reference"}) {
    // With room for one plan, every new shape resizes it.
    const Engine engine = Compile(network, {.backends = {backend}, .plan_cache_size = 1});
    Context context = engine.CreateContext();
    std::mt19937 random(1);  // NOLINT(bugprone-random-generator-seed): the test must repeat
    const auto pick = [&](std::initializer_list<int64_t> sizes) {
      return sizes.begin()[random() % sizes.size()];
    };
    for (uint32_t run = 0; run < 300; ++run) {
      const int64_t batch = pick({1, 1, 1, 2, 3});
      const std::vector<Tensor> inputs = {
          RandomTensor(Floats({pick({1, batch}), pick({0, 1, 1, 2, 3, 5, 8, 300}), 4}), run),
          RandomTensor(Floats({batch, 1, 4}), run + 1), Integers({pick({0, 0, 1, -1, 4})})};
      for (size_t index = 0; index < inputs.size(); ++index) {
        context.SetInput(index, inputs[index].View());
      }
      context.Run();
      const std::vector<Tensor> expected = RunOnce(engine, inputs);
      for (size_t index = 0; index < expected.size(); ++index) {
        ASSERT_TRUE(Matches(context.Output(index), expected[index].View())) << run;
      }
    }
  }
}

TEST(Resizing, AChangeThatReachesFewLayersKeepsOnePlan) {
  Network network = SmallConvolutionalNetwork({1, 8, 8, 3});
  network.AddOutput("echo", network.Add(kNegate, {network.AddInput("text", Floats({-1}))}));
  const Engine engine = Compile(network);
  Context context = engine.CreateContext();
  const Tensor image = RandomTensor(Floats({1, 8, 8, 3}), 1);
  const std::vector<float> text(100, 1);
  context.SetInput("image", image.View());
  const auto allocations_at = [&](int64_t length) {
    context.SetInput("text", TensorView(text.data(), {length}));
    const int64_t before = AllocationCount();
    context.Run();
    return AllocationCount() - before;
  };
  const int64_t first = allocations_at(100);
  allocations_at(1);
  for (int64_t length = 2; length < 50; ++length) {
    EXPECT_LT(allocations_at(length), first / 10);
  }
  EXPECT_EQ(engine.GetMemoryUsage().cached_plans, 1);

  // Lengths that come back get plans of their own.
  for (const int64_t length : {60, 70, 60, 70}) {
    allocations_at(length);
  }
  EXPECT_EQ(allocations_at(60) + allocations_at(70), 0);

  // A prepared one is not resized.
  context.Prepare({{1, 8, 8, 3}, {80}});
  allocations_at(81);
  context.SetProfiling(true);
  allocations_at(80);
  EXPECT_EQ(PlansIn(context.TakeProfile()), 0);
}

TEST(Resizing, PreparedShapesAreKeptAndTheirOutputsReported) {
  Context context = Compile(SmallConvolutionalNetwork({1, -1, -1, 3})).CreateContext();
  EXPECT_EQ(context.Prepare({{1, 4, 5, 3}}), (std::vector<Shape>{{1, 240}}));
  EXPECT_EQ(context.Prepare({{1, 2, 2, 3}}), (std::vector<Shape>{{1, 48}}));
  context.SetProfiling(true);
  for (const Shape& shape : {Shape{1, 4, 5, 3}, Shape{1, 2, 2, 3}}) {
    const Tensor input(Floats(shape));
    context.SetInput(0, input.View());
    context.Run();
  }
  EXPECT_EQ(PlansIn(context.TakeProfile()), 0);
}

TEST(Resizing, TheFirstContextTakesThePlanThatCompilingMade) {
  const Engine engine = Compile(SmallConvolutionalNetwork({1, 4, 4, 3}));
  const Tensor input(Floats({1, 4, 4, 3}));
  for (const int plans : {0, 1}) {
    Context context = engine.CreateContext();
    context.SetProfiling(true);
    context.SetInput(0, input.View());
    context.Run();
    EXPECT_EQ(PlansIn(context.TakeProfile()), plans);
  }
}

}  // namespace
}  // namespace tenon::testing
