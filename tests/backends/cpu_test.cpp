// What the cpu back end promises besides right results.
#include <cfloat>
#include <cstring>

#include "backends/harness.h"
#include "base/float_mode.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

/// One layer on the network's inputs, but for those that are given as constants after them.
Network OneLayer(const Operator& op, const std::vector<TensorInfo>& inputs,
                 const std::vector<Tensor>& constants = {}) {
  Network network;
  std::vector<TensorId> operands;
  operands.reserve(inputs.size() + constants.size());
  for (const TensorInfo& info : inputs) {
    operands.push_back(network.AddInput("x" + std::to_string(operands.size()), info));
  }
  for (const Tensor& constant : constants) {
    operands.push_back(network.AddConstant(constant.View()));
  }
  network.AddOutput("y", network.Add(op, operands));
  return network;
}

TEST(CpuBackend, NamesTheInstructionSetsWhenTheCapIsUnknown) {
  const ScopedVariable cap("TENON_CPU_ISA", "mmx");
  EXPECT_TRUE(Fails([] { Compile(OneLayer(ops::Clamp{}, {{}})); }, ErrorCode::InvalidArgument,
                    "'mmx', which is not an instruction set; unset it, or use one of: portable"));
}

TEST(CpuBackend, RefusesWhatItHasNoKernelForAndSaysWhy) {
  const auto bytes = [](const Shape& shape) { return TensorInfo{DataType::Int8, shape, {1, 0}}; };
  const TensorInfo image{DataType::Float32, {1, 2, 2, 1}};
  const std::vector<std::pair<Network, std::string>> refusals = {
      {OneLayer(ops::TransposedConvolution{{.strides = {300, 300}}}, {image, image}),
       "product of its strides"},
      {OneLayer(ops::Pooling{.kernel = {1}, .window = {.strides = {INT64_MAX / 2}}},
                {{DataType::Float32, {1, 2, 3}}}),
       "is above"},
      {OneLayer(ops::MatMul{}, {{DataType::Float64, {2}}, {DataType::Float64, {2}}}),
       "from float64 to float64"},
      {OneLayer(ops::Clamp{0}, {{DataType::Int8, {2}, {{1, 2}, {0, 0}, 0}}}), "2 scales"},
      {OneLayer(ops::MatMul{}, {{DataType::Float32, {1, 2}}, bytes({2, 2})}), "float32 weights"},
      {OneLayer(ops::TransposedConvolution{}, {bytes({1, 1, 140'000}), bytes({1, 1, 140'000})}),
       "overflow"},
      {OneLayer(ops::TransposedConvolution{}, {bytes({1, 1, 2}), bytes({1, 1, 2})},
                {MakeTensor<int32_t>({1}, {INT32_MAX})}),
       "overflow"},
  };
  for (const auto& refusal : refusals) {
    EXPECT_TRUE(Fails([&] { Compile(refusal.first, {.strict = true, .optimize = false}); },
                      ErrorCode::Unsupported, refusal.second));
  }
}

TEST(CpuBackend, ReportsAnIndexOutOfRange) {
  const Tensor data = MakeTensor<float>({2}, {1, 2});
  const std::vector<Operator> operators = {ops::Gather{}, ops::GatherElements{},
                                           ops::ScatterElements{}, ops::GatherNd{},
                                           ops::ScatterNd{}};
  for (const Operator& op : operators) {
    const bool lists_positions = op.Is<ops::GatherNd>() || op.Is<ops::ScatterNd>();
    const Shape shape = lists_positions ? Shape{2, 1} : Shape{2};
    const std::vector<Tensor> updates(op.GetDefinition().required_inputs - 2, data);
    Context context =
        Compile(OneLayer(op, {data.Info(), {DataType::Int64, shape}}, updates), {.strict = true})
            .CreateContext();
    for (const int64_t index : {int64_t{2}, int64_t{-3}, INT64_MIN, INT64_MAX}) {
      const Tensor indices = MakeTensor<int64_t>(shape, {0, index});
      context.SetInput(0, data.View());
      context.SetInput(1, indices.View());
      EXPECT_TRUE(Fails([&] { context.Run(); }, ErrorCode::InvalidArgument,
                        "index " + std::to_string(index) + " is out of range"));
    }
  }
}

#if defined(__x86_64__) || defined(__aarch64__)
/// Halves the smallest normal number by `op`, and expects `result` on any number of threads, from a
/// caller in either mode, whose mode must stay. The workers start in the other mode.
void ExpectHalfOfSmallest(const Operator& op, float result) {
  const Shape shape{1 << 18, 1};
  const std::vector<float> smallest(shape[0], FLT_MIN);
  const std::vector<float> results(shape[0], result);
  const TensorView input(smallest.data(), shape);
  const Network network = OneLayer(op, {input.Info()}, {MakeTensor<float>({1, 1}, {0.5F})});
  for (const int threads : {1, 3}) {
    for (const bool flushes : {false, true}) {
      const ScopedFloatMode inherited(!flushes);
      Context context = Compile(network, {.threads = threads, .strict = true}).CreateContext();
      context.SetInput(0, input);
      context.Run();
      const ScopedFloatMode own(flushes);
      const FloatMode before = FloatMode::Current();
      context.Run();
      EXPECT_TRUE(FloatMode::Current() == before);
      EXPECT_EQ(std::memcmp(context.Output(0).Data(), results.data(), input.Info().ByteSize()), 0);
    }
  }
}

TEST(CpuBackend, KeepsDenormalsWhateverTheModeOfTheCallerAndTheWorkers) {
  ExpectHalfOfSmallest(ops::Binary{ops::BinaryFunction::Multiply}, FLT_MIN / 2);
}

TEST(CpuBackend, FlushesDenormalsInAProductOnEveryThread) {
  ExpectHalfOfSmallest(ops::MatMul{}, 0);
}
#endif

}  // namespace
}  // namespace tenon::testing
