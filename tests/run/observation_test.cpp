#include <sys/mman.h>

#include <set>

#include "support/networks.h"
#include "tenon/backend/tensor_handle.h"

namespace tenon::testing {
namespace {

class Observation : public ::testing::Test {
 protected:
  Observation() { context.SetInput(0, input.View()); }

  const Network network = SmallConvolutionalNetwork({1, 4, 5, 3});
  const Engine engine = Compile(network);
  const Tensor input = RandomTensor(Floats({1, 4, 5, 3}), 1);
  Context context = engine.CreateContext();
};

TEST_F(Observation, EveryLayerAndWorkloadHasItsOwnGuid) {
  std::set<Guid> layers;
  std::set<Guid> workloads;
  for (const PlacedLayer& layer : engine.GetPlacement().layers) {
    EXPECT_TRUE(layers.insert(layer.guid).second);
    workloads.insert(layer.workload);
  }
  for (const Guid workload : workloads) {
    EXPECT_FALSE(layers.contains(workload));
  }
  EXPECT_EQ(PlaceOf(engine, "stem").workload, PlaceOf(engine, "stem_relu").workload);
  EXPECT_NE(PlaceOf(engine, "stem").workload, PlaceOf(engine, "body").workload);
}

TEST_F(Observation, AProfileDescribesEachWorkloadInsideItsRun) {
  context.Trim();  // So that the run plans.
  context.SetProfiling(true);
  context.Run();
  const std::vector<ProfileEvent> events = context.TakeProfile();
  ASSERT_EQ(events.size(), 6U);
  EXPECT_EQ(events[0].kind, ProfileEvent::Kind::Run);
  EXPECT_EQ(events[1].kind, ProfileEvent::Kind::Plan);
  for (const ProfileEvent& event : events) {
    EXPECT_GE(event.start, events[0].start);
    EXPECT_LE(event.start + event.duration, events[0].start + events[0].duration);
  }
  const ProfileEvent& stem = events[2];
  EXPECT_EQ(stem.guid, PlaceOf(engine, "stem").workload);
  EXPECT_EQ(stem.backend, "cpu");
  EXPECT_FALSE(stem.kernel.empty());
  ASSERT_EQ(stem.sources.size(), 2U);
  EXPECT_EQ(stem.sources[0].guid, network.Layers()[0].guid);
  EXPECT_EQ(stem.sources[1].name, "stem_relu");
  EXPECT_EQ(stem.operations, 20 * 8 * (2 * 27 + 1));
  EXPECT_EQ(stem.bytes, 4 * (20 * 3 + 8 * 27 + 8 + 20 * 8));

  context.SetProfiling(false);
  context.Run();
  EXPECT_TRUE(context.TakeProfile().empty());
}

TEST_F(Observation, ADebugCallbackSeesEachOutputAsItIsWritten) {
  context.Run();
  std::map<Guid, Tensor> seen;
  context.RegisterDebugCallback([&](Guid workload, int /*slot*/, TensorHandle& output) {
    seen.emplace(workload, output.IsDense() ? Tensor({ScopedMap(output).Data(), output.Info()})
                                            : Tensor(output.Info()));
  });
  context.Run();
  EXPECT_EQ(seen.size(), 4U);
  Network exposed = network;
  exposed.AddOutput("stem_relu", exposed.FindTensor("stem_relu"));
  EXPECT_TRUE(Matches(seen.at(PlaceOf(engine, "stem").workload).View(),
                      Expected(exposed, {input})[1].View(), 1e-5));

  seen.clear();
  context.RegisterDebugCallback({});
  context.Run();
  EXPECT_TRUE(seen.empty());
}

TEST_F(Observation, ADebugCallbackHasOneStateForAllWorkloads) {
  int last = 0;
  context.RegisterDebugCallback(
      [&last, calls = 0](Guid, int, TensorHandle&) mutable { last = ++calls; });
  context.Run();
  EXPECT_EQ(last, 4);
}

TEST_F(Observation, ADebugCallbackReplacesTheOneBefore) {
  int first = 0;
  int second = 0;
  context.RegisterDebugCallback([&](Guid, int, TensorHandle&) { ++first; });
  context.Run();
  context.RegisterDebugCallback([&](Guid, int, TensorHandle&) { ++second; });
  context.Run();
  EXPECT_EQ(first, 4);
  EXPECT_EQ(second, 4);
}

TEST_F(Observation, ATensorInsideAFusionCanBeRequestedByName) {
  Network exposed = network;
  exposed.AddOutput("stem", exposed.FindTensor("stem"));
  const Tensor before_relu = RunOnce(exposed, {input})[1];
  EXPECT_LT(std::ranges::min(before_relu.As<float>()), 0);
  EXPECT_TRUE(Matches(before_relu.View(), Expected(exposed, {input})[1].View(), 1e-5));
  EXPECT_TRUE(Fails([&] { exposed.FindTensor("stam"); }, ErrorCode::InvalidArgument, "'stam'"));
}

TEST(ShapeLayers, NeverTouchTheirInputsData) {
  Network network;
  const TensorId x = network.AddInput("x", Floats(Shape::Unranked()));
  network.AddOutput("shape", network.Add(ops::Shape{}, {x}, {.name = "shape"}));
  network.AddOutput("rank", network.Add(ops::Rank{}, {x}, {.name = "rank"}));
  void* forbidden = mmap(nullptr, 4096, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
  for (const char* backend : {"cpu", "reference"}) {
    const Engine engine = Compile(network, {.backends = {backend}, .strict = true});
    EXPECT_EQ(PlaceOf(engine, "shape").backend, backend);
    EXPECT_EQ(PlaceOf(engine, "rank").backend, backend);
    Context context = engine.CreateContext();
    context.SetInput(0, {forbidden, Floats({2, 3, 5})});
    context.Run();
    EXPECT_EQ(ValuesOf<int64_t>(context.Output("shape")), (std::vector<int64_t>{2, 3, 5}));
    EXPECT_EQ(ValuesOf<int32_t>(context.Output("rank")), std::vector<int32_t>{3});
  }
  munmap(forbidden, 4096);
}

}  // namespace
}  // namespace tenon::testing
