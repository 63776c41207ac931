#include <sys/eventfd.h>

#include <cstdlib>
#include <filesystem>

#include "support/networks.h"

namespace tenon::testing {
namespace {

namespace fs = std::filesystem;

/// The build puts the plug-ins in test-backends, beside the folder of this program.
fs::path PluginDirectory() {
  return fs::read_symlink("/proc/self/exe").parent_path().parent_path() / "test-backends";
}

CompileOptions With(const std::string& plugin) {
  return {.backends = {plugin, "cpu"}, .backend_directories = {PluginDirectory()}};
}

/// Layers in a row, from "x" to "y".
Network Chain(const Shape& shape, const std::vector<std::pair<std::string, Operator>>& layers) {
  Network network;
  TensorId tensor = network.AddInput("x", Floats(shape));
  for (const auto& [name, op] : layers) {
    tensor = network.Add(op, {tensor}, {.name = name});
  }
  network.AddOutput("y", tensor);
  return network;
}

constexpr ops::Unary kTanh{ops::UnaryFunction::Tanh};

::testing::AssertionResult EdgeIs(const Engine& engine, const std::string& reader,
                                  EdgeStrategy strategy, const std::string& words) {
  for (const PlacedEdge& edge : engine.GetPlacement().edges) {
    if (edge.to_layer == reader) {
      return ::testing::AssertionResult(edge.strategy == strategy &&
                                        edge.reason.find(words) != std::string::npos)
             << ToString(edge.strategy) << ": " << edge.reason;
    }
  }
  return ::testing::AssertionFailure() << "no edge to " << reader;
}

/// Checks three runs, each with other memory and values, and returns what the last one did.
std::vector<std::string> CheckRuns(const Network& network, const Engine& engine,
                                   const std::vector<Shape>& shapes) {
  Context context = engine.CreateContext();
  std::vector<Tensor> inputs;
  for (uint32_t run = 0; run < 3; ++run) {
    inputs.push_back(RandomTensor(Floats(shapes[run % shapes.size()]), run));
    context.SetInput(0, inputs.back().View());
    context.Run();
    const std::vector<Tensor> expected = Expected(network, {inputs.back()});
    for (size_t output = 0; output < expected.size(); ++output) {
      EXPECT_TRUE(Matches(context.Output(output), expected[output].View(), 1e-6));
    }
  }
  return WorkDone(context);
}

TEST(Edges, EachStrategyIsChosenForItsReason) {
  const Network network = Chain({-1, 7}, {{"a", kTanh},
                                          {"clamp", ops::Clamp{-0.5F, 0.5F}},
                                          {"b", kNegate},
                                          {"softmax", ops::Softmax{}},
                                          {"floor", ops::Clamp{.lowest = 0.1F}},
                                          {"c", kTanh},
                                          {"last", ops::Softmax{}},
                                          {"d", kNegate}});
  const Engine engine = Compile(network, With("example"));
  EXPECT_EQ(PlaceOf(engine, "softmax").backend, "example");
  EXPECT_EQ(PlaceOf(engine, "b").backend, "cpu");
  EXPECT_EQ(PlaceOf(engine, "b").refusals.at(0).reason, "it has only Clamp and Softmax");
  EXPECT_TRUE(EdgeIs(engine, "clamp", EdgeStrategy::ExportToTarget, "'lanes' imports host memory"));
  EXPECT_TRUE(EdgeIs(engine, "b", EdgeStrategy::ExportToTarget, "'host' imports host memory"));
  EXPECT_TRUE(EdgeIs(engine, "softmax", EdgeStrategy::CopyToTarget, "'lanes' requires padding"));
  EXPECT_TRUE(EdgeIs(engine, "floor", EdgeStrategy::DirectCompatibility, "both use 'lanes'"));
  EXPECT_TRUE(EdgeIs(engine, "c", EdgeStrategy::ExportToTarget, "from 'lanes'"));
  EXPECT_TRUE(EdgeIs(engine, "d", EdgeStrategy::CopyToTarget, "'lanes' requires padding"));
  // The second shape outgrows the arenas, so the first one's imports must follow them.
  EXPECT_EQ(std::ranges::count(CheckRuns(network, engine, {{3, 7}, {500, 7}}), "Copy"), 3);
}

TEST(Edges, ACapabilityThatIsFalseBlocksNothing) {
  const Network network = Chain({3, 8}, {{"a", kTanh}, {"softmax", ops::Softmax{}}, {"b", kTanh}});
  const Engine engine = Compile(network, With("example"));
  EXPECT_TRUE(EdgeIs(engine, "softmax", EdgeStrategy::ExportToTarget, "imports"));
  EXPECT_EQ(std::ranges::count(CheckRuns(network, engine, {{3, 8}}), "Copy"), 0);
}

TEST(Edges, FlagsAndCapabilitiesCanEachForceACopy) {
  const Network network =
      Chain({5}, {{"a", kTanh}, {"open", kNegate}, {"b", kTanh}, {"private", kNegate}});
  const Engine engine = Compile(network, With("probe"));
  EXPECT_TRUE(EdgeIs(engine, "open", EdgeStrategy::ExportToTarget, "imports"));
  EXPECT_TRUE(EdgeIs(engine, "b", EdgeStrategy::CopyToTarget, "nothing that 'device' exports"));
  EXPECT_TRUE(EdgeIs(engine, "private", EdgeStrategy::CopyToTarget, "disables imports"));
  CheckRuns(network, engine, {{5}});
}

TEST(Edges, AShapeIsReadWithoutACopy) {
  const Network network =
      Chain({-1, 7}, {{"a", kRelu}, {"softmax", ops::Softmax{}}, {"shape", ops::Shape{}}});
  // A rewrite would read the shape from the input.
  CompileOptions options = With("example");
  options.optimize = false;
  EXPECT_EQ(CheckRuns(network, Compile(network, options), {{2, 7}, {3, 7}}),
            (std::vector<std::string>{"Clamp", "Softmax", "Shape"}));
}

TEST(Edges, AnExportedTensorLivesUntilItsImporterHasReadIt) {
  Network network;
  const TensorId a = network.Add(kTanh, {network.AddInput("x", Floats({64}))});
  const TensorId b = network.Add(kTanh, {network.Add(kRelu, {a})});
  network.AddOutput("y", network.Add(ops::Binary{}, {b, network.Add(kNegate, {a})}));
  network.AddOutput("a", a);
  CheckRuns(network, Compile(network, With("probe")), {{64}});
}

TEST(Edges, PaddedInputsAndOutputsAreCopiedAndTheCallerCanTell) {
  const Network network = Chain({2, 5}, {{"softmax", ops::Softmax{}}});
  const Engine engine = Compile(network, With("example"));
  CheckRuns(network, engine, {{2, 5}});
  std::array<float, 10> input{};
  Context context = engine.CreateContext();
  context.BindInput(0, Memory::FromPointer(input.data(), sizeof(input)));
  context.Run();
  ASSERT_EQ(context.GetCopies().size(), 2U);
  EXPECT_EQ(context.GetCopies()[1].port, "y");
  EXPECT_EQ(context.GetCopies()[1].reason, "the back end requires padding");
  context.BindInput(0, Memory::FromPointer(input.data(), sizeof(input)), {.allow_copy = false});
  EXPECT_TRUE(Fails([&] { context.Run(); }, ErrorCode::Unsupported, "'x' must not be copied"));
}

TEST(Device, AWorkloadWithFixedHandlesGetsCopies) {
  const Network network = Chain({4}, {{"fixed", kNegate}});
  EXPECT_EQ(CheckRuns(network, Compile(network, With("probe")), {{4}}),
            (std::vector<std::string>{"Copy", "Negate", "Copy"}));
}

TEST(Device, RunsBetweenTheApplicationsFencesOnItsOwnBuffers) {
  std::array<float, 2> input = {1, 2};
  std::array<float, 2> output = {0, 0};
  const auto in_device = [](std::array<float, 2>& values) {
    return Memory::FromDevice(MemorySource::ClBuffer, reinterpret_cast<uintptr_t>(&values), 8);
  };
  const Network network = Chain({2}, {{"negate", kNegate}});
  Context context = Compile(network, With("probe")).CreateContext();
  context.BindInput(0, in_device(input));
  context.BindOutput(0, in_device(output));
  const int camera = eventfd(0, 0);
  const Fence done = context.Submit({.wait_for = Fence::FromDescriptor(camera)});
  EXPECT_FALSE(done.WaitFor(std::chrono::milliseconds(20)));
  eventfd_write(camera, 1);
  done.Wait();
  EXPECT_TRUE(context.GetCopies().empty());
  EXPECT_EQ(output, (std::array<float, 2>{-1, -2}));
  close(camera);

  Context on_cpu = Compile(network).CreateContext();
  on_cpu.BindInput(0, in_device(input));
  EXPECT_TRUE(Fails([&] { on_cpu.Run(); }, ErrorCode::Unsupported, "in a device's memory"));
}

TEST(Device, IsTimedByItsOwnClock) {
  Context context = Compile(Chain({1}, {{"negate", kNegate}}), With("probe")).CreateContext();
  const Tensor input(Floats({1}));
  context.SetInput(0, input.View());
  context.SetProfiling(true);
  context.Run();
  const std::vector<ProfileEvent> events = context.TakeProfile();
  const auto event = std::ranges::find(events, "device_negate", &ProfileEvent::kernel);
  ASSERT_NE(event, events.end());
  EXPECT_EQ(event->duration, std::chrono::seconds(1));
}

TEST(Device, ItsFaultsAreErrors) {
  EXPECT_TRUE(
      Fails([] { RunOnce(Chain({1}, {{"lost", kNegate}}), {Tensor(Floats({1}))}, With("probe")); },
            ErrorCode::BackendFailure, "the device was lost"));
  EXPECT_TRUE(Fails([] { Compile(Chain({1}, {{"forgotten", kNegate}}), With("probe")); },
                    ErrorCode::BackendFailure, "back end 'probe': its steps do not cover"));
}

TEST(Plugins, AreListedWithTheReasonForEachRefusal) {
  std::map<std::string, BackendStatus> found;
  for (const BackendStatus& status : ListBackends({PluginDirectory()})) {
    found[status.id] = status;
  }
  EXPECT_TRUE(found["cpu"].available && found["reference"].available);
  EXPECT_TRUE(found["example"].available);
  for (const auto& [id, words] : {std::pair{"outdated", "built for SDK version"},
                                  {"foreign", "not a Tenon plug-in"},
                                  {"unavailable", "no driver was found"}}) {
    EXPECT_FALSE(found[id].available);
    EXPECT_NE(found[id].detail.find(words), std::string::npos) << found[id].detail;
  }
}

TEST(Plugins, AnUnavailableOneIsAReportedFallBack) {
  const Network network = Chain({1}, {{"a", kTanh}});
  CompileOptions options = With("unavailable");
  EXPECT_EQ(PlaceOf(Compile(network, options), "a").refusals.at(0).reason,
            "it is unavailable: no driver was found");
  options.backends = {"unavailable"};
  EXPECT_TRUE(Fails([&] { Compile(network, options); }, ErrorCode::BackendFailure, "no driver"));
}

TEST(Plugins, LoadFromTheSearchPathAndNeverFromTheWorkingDirectory) {
  const Network network = Chain({1}, {{"a", kRelu}});
  const fs::path before = fs::current_path();
  fs::current_path(PluginDirectory());
  setenv("TENON_BACKEND_PATH", "::/nowhere:", 1);
  EXPECT_TRUE(Fails([&] { Compile(network, {.backends = {"example"}}); },
                    ErrorCode::InvalidArgument, "there is no back end 'example'"));
  fs::current_path(before);
  setenv("TENON_BACKEND_PATH", ("/nowhere:" + PluginDirectory().string()).c_str(), 1);
  EXPECT_EQ(PlaceOf(Compile(network, {.backends = {"example"}}), "a").backend, "example");
  unsetenv("TENON_BACKEND_PATH");
}

TEST(Pins, OverrideTheOrderOfBackEnds) {
  const Network network = Chain({4}, {{"a", kRelu}, {"b", kTanh}, {"c", kRelu}});
  CompileOptions options{.backend_directories = {PluginDirectory()},
                         .pinned_layers = {{"b", "reference"}, {"c", "example"}}};
  const Engine engine = Compile(network, options);
  EXPECT_EQ(PlaceOf(engine, "a").backend, "cpu");
  EXPECT_EQ(PlaceOf(engine, "b").backend, "reference");
  EXPECT_EQ(PlaceOf(engine, "c").backend, "example");
  CheckRuns(network, engine, {{4}});

  options.pinned_layers = {{"b", "example"}};
  EXPECT_TRUE(Fails([&] { Compile(network, options); }, ErrorCode::Unsupported, "only Clamp"));
  options.pinned_layers = {{"typo", "cpu"}};
  EXPECT_TRUE(Fails([&] { Compile(network, options); }, ErrorCode::InvalidArgument, "'typo'"));
}

}  // namespace
}  // namespace tenon::testing
