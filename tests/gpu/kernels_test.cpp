#include <unistd.h>

#include <filesystem>

#include "gpu/application.h"
#include "gpu/driver_spy.h"

namespace tenon::testing {
namespace {

class DeviceKernels : public OnEachDevice {
 protected:
  void TearDown() override { std::filesystem::remove_all(cache_); }

  std::filesystem::path cache_ =
      std::filesystem::path(::testing::TempDir()) / ("tenon-gpu-" + std::to_string(getpid()));
};

INSTANTIATE_TEST_SUITE_P(Gpu, DeviceKernels, Devices());

TEST_P(DeviceKernels, ANewSizeCompilesNothing) {
  const auto application = Application::For(GetParam());
  const Network network = SmallConvolutionalNetwork({-1, -1, -1, 3});
  Spy().compiled = 0;
  Context context = Compile(network, Sharing(*application)).CreateContext();
  EXPECT_TRUE(RunsRight(context, network, {1, 4, 4, 3}));
  EXPECT_GT(Spy().compiled.exchange(0), 0);
  for (const Shape& shape : {Shape{1, 1, 1, 3}, Shape{3, 17, 9, 3}, Shape{1, 40, 64, 3}}) {
    EXPECT_TRUE(RunsRight(context, network, shape));
  }
  EXPECT_EQ(Spy().compiled, 0);
}

TEST_P(DeviceKernels, ARunWaitsOnce) {
  const Shape shape{1, 6, 5, 3};
  Network network;
  TensorId tensor = network.AddInput("x", Floats(shape));
  for (const char* name : {"a", "b", "c"}) {
    tensor = network.Add(kRelu, {AddConvolution(network, tensor, 7, name)});
  }
  network.AddOutput("y", tensor);
  Context context = Compile(network, Options()).CreateContext();
  EXPECT_TRUE(RunsRight(context, network, shape));
  Spy().waits = 0;
  EXPECT_TRUE(RunsRight(context, network, shape));
  EXPECT_EQ(Spy().waits, 1);
}

TEST_P(DeviceKernels, AnElementwiseChainIsSplicedIntoItsProducer) {
  const Shape shape{1, 6, 5, 7};
  Network network;
  const TensorId input = network.AddInput("x", Floats(shape));
  TensorId tensor = network.Add(ops::Binary{}, {AddConvolution(network, input, 7, "a"), input});
  network.AddOutput("y", network.Add(kNegate, {network.Add(kRelu, {tensor})}));
  const Engine engine = Compile(network, Options());
  for (const PlacedLayer& layer : engine.GetPlacement().layers) {
    EXPECT_EQ(layer.workload, PlaceOf(engine, "a").workload) << layer.op;
  }
  Context context = engine.CreateContext();
  EXPECT_TRUE(RunsRight(context, network, shape));
}

TEST_P(DeviceKernels, AChainRoundsItsFloat16Values) {
  const TensorInfo halves{DataType::Float16, {64}};
  Network network;
  const TensorId input = network.AddInput("x", halves);
  const TensorId square = network.Add(ops::Binary{ops::BinaryFunction::Multiply}, {input, input});
  network.AddOutput("y", network.Add(ops::Cast{DataType::Float32}, {square}));
  const std::vector inputs{RandomTensor(halves, 1)};
  const CompileOptions standing_in{.backends = {"reference", GetParam()}, .optimize = false};
  EXPECT_TRUE(Matches(RunOnce(network, inputs, Options())[0].View(),
                      RunOnce(network, inputs, standing_in)[0].View()));
}

// Software renderers silently end a loop after 65,535 turns.
TEST_P(DeviceKernels, LongSumsAreWhole) {
  constexpr int64_t kLength = 1'200'001;
  Network network;
  const TensorId row = network.AddInput("x", Floats({1, kLength}));
  network.AddOutput("sum", network.Add(ops::Reduce{}, {row}));
  network.AddOutput("dot", network.Add(ops::MatMul{.transpose_b = true}, {row, row}));
  network.AddOutput("softmax", network.Add(ops::Softmax{}, {row}));
  const std::vector<float> ones(kLength, 1);
  const std::vector<Tensor> results =
      RunOnce(network, {Tensor(TensorView(ones.data(), {1, kLength}))}, Options());
  EXPECT_EQ(results[0].As<float>()[0], kLength);
  EXPECT_EQ(results[1].As<float>()[0], kLength);
  EXPECT_FLOAT_EQ(results[2].As<float>().back(), 1.0F / kLength);
}

TEST_P(DeviceKernels, ProgramsAndTuningPersistInTheCache) {
  const auto application = Application::For(GetParam());
  const Shape shape{1, 9, 7, 6};
  Network network;
  network.AddOutput("y", AddConvolution(network, network.AddInput("x", Floats(shape)), 37, "a"));
  const Tensor input = RandomTensor(Floats(shape), 1);
  CompileOptions options = Sharing(*application);
  const Tensor untuned = RunOnce(network, {input}, options)[0];

  std::vector<std::pair<int, int>> progress;
  options.cache_dir = cache_;
  options.tune = true;
  options.on_tuning = [&](int done, int total) { progress.emplace_back(done, total); };
  Spy().compiled = 0;
  EXPECT_TRUE(Matches(RunOnce(network, {input}, options)[0].View(), untuned.View()));
  EXPECT_GT(Spy().compiled.exchange(0), 1);
  EXPECT_EQ(progress, (std::vector<std::pair<int, int>>{{1, 1}}));

  for (const bool tunes : {true, false}) {
    options.tune = tunes;
    EXPECT_TRUE(Matches(RunOnce(network, {input}, options)[0].View(), untuned.View()));
    EXPECT_EQ(Spy().compiled, 0);
  }
}

}  // namespace

}  // namespace tenon::testing
