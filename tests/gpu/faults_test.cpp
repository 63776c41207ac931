#include "gpu/application.h"
#include "gpu/driver_spy.h"
#include "support/forking.h"

namespace tenon::testing {
namespace {

class Faults : public OnEachDevice {
 protected:
  void Run(const CompileOptions& options) const {
    Context context = Compile(network_, options).CreateContext();
    EXPECT_TRUE(RunsRight(context, network_, shape_));
  }

  Shape shape_{1, 6, 5, 3};
  Network network_ = SmallConvolutionalNetwork(shape_);
};

INSTANTIATE_TEST_SUITE_P(Gpu, Faults, Devices());

TEST_P(Faults, AFailedCompileIsAnErrorWithTheDriversWords) {
  const auto application = Application::For(GetParam());
  {
    const ScopedFault fault(Fault::Compile);
    EXPECT_TRUE(Fails([&] { Run(Sharing(*application)); }, ErrorCode::BackendFailure,
                      "could not compile a kernel: "));
  }
  Run(Sharing(*application));
}

TEST_P(Faults, AFailedAllocationLeavesTheEngineUsable) {
  const Engine engine = Compile(network_, Options());
  Context context = engine.CreateContext();
  {
    const ScopedFault fault(Fault::Allocation);
    EXPECT_TRUE(Fails([&] { (void)RunsRight(context, network_, shape_); }, ErrorCode::OutOfMemory,
                      "out of memory"));
  }
  EXPECT_TRUE(RunsRight(context, network_, shape_));
}

TEST_P(Faults, ALostDeviceFailsEveryRunUntilTheModelIsCompiledAgain) {
  Context context = Compile(network_, Options()).CreateContext();
  const auto run = [&] { (void)RunsRight(context, network_, shape_); };
  EXPECT_TRUE(RunsRight(context, network_, shape_));
  {
    const ScopedFault fault(Fault::Launch);
    EXPECT_TRUE(Fails(run, ErrorCode::BackendFailure, "was lost"));
  }
  EXPECT_TRUE(Fails(run, ErrorCode::BackendFailure, "was lost"));
  Run(Options());
}

TEST_P(Faults, AForkedChildIsRefusedAndDoesNotHang) {
  const auto application = Application::For(GetParam());
  for (const CompileOptions& options : {Options(), Sharing(*application)}) {
    std::optional context = Compile(network_, options).CreateContext();
    EXPECT_TRUE(RunsRight(*context, network_, shape_));
    const Tensor input = RandomTensor(Floats(shape_), 1);
    context->SetInput(0, input.View());
    EXPECT_TRUE(HoldsInChild([&] {
      const bool is_refused = Fails([&] { context->Run(); }, ErrorCode::BackendFailure, "forked");
      context.reset();
      return is_refused;
    }));
  }
}

TEST_P(Faults, AnIndexOutOfRangeIsAnErrorInThatRunAlone) {
  Network network;
  const TensorId table = network.AddConstant(RandomTensor(Floats({5, 6}), 1).View());
  const TensorId indices = network.AddInput("indices", {DataType::Int64, {2}});
  network.AddOutput("y", network.Add(ops::Gather{}, {table, indices}));
  Context context = Compile(network, Options()).CreateContext();
  std::vector<int64_t> values(2);
  const TensorView view(values.data(), {DataType::Int64, {2}});
  context.SetInput(0, view);
  for (const int64_t index : {int64_t{5}, int64_t{-6}, int64_t{1} << 32}) {
    values[1] = index;
    EXPECT_TRUE(Fails([&] { context.Run(); }, ErrorCode::InvalidArgument,
                      "index " + std::to_string(index) + " is out of range"));
    values[1] = -5;
    context.Run();
    EXPECT_TRUE(Matches(context.Output(0), Expected(network, {Tensor(view)})[0].View()));
  }
}

TEST_P(Faults, ADeviceIsChosenByIndexOrByName) {
  CompileOptions options = Options();
  const auto choose = [&](const std::string& device) {
    options.devices[GetParam()] = {device};
    return Compile(network_, options).GetPlacement().backends[0].description;
  };
  const std::string first = choose("0");
  EXPECT_EQ(choose(first.substr(1, 7)), first);
  for (const std::string missing : {"99", "no such device"}) {
    EXPECT_TRUE(Fails([&] { choose(missing); }, ErrorCode::InvalidArgument, "0: " + first));
  }
}

}  // namespace

}  // namespace tenon::testing
