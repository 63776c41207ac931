#include "support/allocation_count.h"
#include "support/networks.h"

namespace tenon::testing {
namespace {

constexpr ErrorCode kInvalid = ErrorCode::InvalidArgument;

TEST(Context, AWrongInputIsNamedWithWhatItShouldBe) {
  Context context = Compile(SmallConvolutionalNetwork({1, -1, -1, 3})).CreateContext();
  const Tensor good(Floats({1, 2, 2, 3}));
  const auto set = [&](const PortKey& key, const TensorInfo& info) {
    return [&context, &good, key, info] { context.SetInput(key, {good.Data(), info}); };
  };
  EXPECT_TRUE(Fails([&] { context.Run(); }, kInvalid, "input 'image' has not been set"));
  EXPECT_TRUE(Fails([&] { context.Output(0); }, kInvalid, "no value until a run"));
  EXPECT_TRUE(Fails(set("picture", good.Info()), kInvalid, "the network has: 'image'"));
  EXPECT_TRUE(Fails(set(1, good.Info()), kInvalid, "no input 1"));
  EXPECT_TRUE(Fails(set(0, Floats({1, 3, 2, 2})), kInvalid, "shape [1, ?, ?, 3]"));
  EXPECT_TRUE(Fails(set(0, {DataType::UInt8, {1, 2, 2, 3}}), kInvalid, "must be float32"));
  EXPECT_TRUE(Fails([&] { context.SetInput(0, {nullptr, good.Info()}); }, kInvalid, "null"));
}

TEST(Context, AWarmRunAllocatesNothing) {
  for (const int threads : {1, 2}) {
    const Engine engine = Compile(SmallConvolutionalNetwork({1, -1, -1, 3}), {.threads = threads});
    Context context = engine.CreateContext();
    const std::array inputs = {RandomTensor(Floats({1, 9, 9, 3}), 1),
                               RandomTensor(Floats({1, 96, 96, 3}), 2)};
    const auto allocations_in_runs = [&] {
      const int64_t before = AllocationCount();
      for (const Tensor& input : inputs) {
        context.SetInput("image", input.View());
        context.Run();
        context.Output("scores");
      }
      return AllocationCount() - before;
    };
    EXPECT_GT(allocations_in_runs(), 0);
    allocations_in_runs();
    EXPECT_EQ(allocations_in_runs(), 0);
  }
}

TEST(Context, FollowsChangingShapesWithABoundedCache) {
  const Network network = SmallConvolutionalNetwork({-1, -1, -1, 3});
  const Engine engine = Compile(network, {.plan_cache_size = 3});
  Context context = engine.CreateContext();
  for (const int64_t size : {3, 9, 3, 1, 5, 12, 9, 3}) {
    const Tensor input = RandomTensor(Floats({size % 3, size, 4, 3}), size);
    context.SetInput(0, input.View());
    context.Run();
    EXPECT_TRUE(Matches(context.Output(0), Expected(network, {input})[0].View(), 1e-4));
  }
  EXPECT_EQ(engine.GetMemoryUsage().cached_plans, 3);
}

TEST(Context, ShapesThatDoNotAgreeNameTheLayerAndDoNoHarm) {
  Network network;
  const TensorId a = network.AddInput("a", Floats(Shape::Unranked()));
  const TensorId b = network.AddInput("b", Floats({-1}));
  network.AddOutput("y", network.Add(ops::Binary{}, {a, b}, {.name = "sum"}));
  Context context = Compile(network).CreateContext();
  const Tensor matrix = MakeTensor<float>({1, 2}, {1, 2});
  const Tensor three = MakeTensor<float>({3}, {1, 2, 3});
  context.SetInput("a", matrix.View());
  context.SetInput("b", three.View());
  EXPECT_TRUE(Fails([&] { context.Run(); }, kInvalid, "layer 'sum'"));
  context.SetInput("a", three.View());
  context.Run();
  EXPECT_EQ(ValuesOf<float>(context.Output(0)), (std::vector<float>{2, 4, 6}));
}

TEST(Context, ShapeArithmeticIsPlannedAndNeverRuns) {
  Network network;
  const TensorId x = network.AddInput("x", Floats({-1, -1, 2}));
  const TensorId batch = network.Add(ops::Shape{.end = 1}, {x}, {.name = "batch"});
  const TensorId rest = network.AddConstant(Integers({-1}).View());
  const TensorId shape = network.Add(ops::Concat{}, {batch, rest});
  network.AddOutput("y", network.Add(kNegate, {network.Add(ops::Reshape{}, {x, shape})}));
  // A rewrite would make these sizes a constant.
  const Engine engine = Compile(network, {.optimize = false});
  EXPECT_EQ(PlaceOf(engine, "batch").backend, "");
  Context context = engine.CreateContext();
  const Tensor input(Floats({3, 5, 2}));
  context.SetInput(0, input.View());
  EXPECT_EQ(WorkDone(context), std::vector<std::string>{"Negate"});
  EXPECT_EQ(context.Output(0).GetShape(), (Shape{3, 10}));
}

TEST(Context, AShapeThatDependsOnDataStartsAStage) {
  // y keeps the elements of -x that come before x's largest; z has the shape that an input gives.
  Network network;
  const TensorId x = network.AddInput("x", Floats({4}));
  const TensorId shape = network.AddInput("shape", {DataType::Int64, {2}});
  const TensorId negated = network.Add(kNegate, {x});
  const TensorId end = network.Add(ops::ArgReduce{.keep_axis = true}, {x});
  const TensorId start = network.AddConstant(Integers({0}).View());
  network.AddOutput("y", network.Add(ops::Slice{}, {negated, start, end}));
  network.AddOutput("z", network.Add(ops::Reshape{}, {negated, shape}));
  network.AddOutput("end", end);
  Context context = Compile(network).CreateContext();
  int64_t largest = 0;
  context.BindOutput("end", Memory::FromPointer(&largest, sizeof(largest)), {.allow_copy = false});
  const auto run = [&](const Tensor& values, const Tensor& dimensions) {
    context.SetInput("x", values.View());
    context.SetInput("shape", dimensions.View());
    context.Run();
    return std::pair(ValuesOf<float>(context.Output("y")), context.Output("z").GetShape());
  };
  using Result = std::pair<std::vector<float>, Shape>;
  EXPECT_EQ(run(MakeTensor<float>({4}, {1, 2, 9, 3}), Integers({2, 2})), Result({-1, -2}, {2, 2}));
  EXPECT_EQ(run(MakeTensor<float>({4}, {9, 2, 1, 3}), Integers({1, 4})), Result({}, {1, 4}));
  EXPECT_EQ(run(MakeTensor<float>({4}, {4, 5, 9, 3}), Integers({2, 2})), Result({-4, -5}, {2, 2}));
  EXPECT_EQ(largest, 2);
}

TEST(Context, AnOutputCanBeFedBackAsItsOwnInput) {
  // The state is reversed in each run, which would go wrong in place, and grows by one element.
  Network network;
  const TensorId state = network.AddInput("state", Floats({-1}));
  const auto constant = [&](int64_t value) {
    return network.AddConstant(Integers({value}).View());
  };
  const TensorId reversed =
      network.Add(ops::Slice{}, {state, constant(-1), constant(-1000), constant(0), constant(-1)});
  const TensorId sample = network.AddInput("sample", Floats({1}));
  network.AddOutput("next", network.Add(ops::Concat{}, {reversed, sample}));
  Context context = Compile(network).CreateContext();
  std::vector<float> expected;
  context.SetInput("state", {nullptr, Floats({0})});
  for (int step = 0; step < 40; ++step) {
    const auto value = static_cast<float>(step);
    context.SetInput("sample", TensorView(&value, {1}));
    context.Run();
    std::ranges::reverse(expected);
    expected.push_back(value);
    ASSERT_EQ(ValuesOf<float>(context.Output(0)), expected);
    context.SetInput("state", context.Output(0));
    context.Trim();
  }
}

TEST(Context, InputsConstantsAndRepeatsCanBeOutputs) {
  Network network;
  const TensorId x = network.AddInput("x", Floats({2}));
  network.AddInput("unused", Floats({}));
  const TensorId negated = network.Add(kNegate, {x});
  network.AddOutput("input", x);
  network.AddOutput("constant", network.AddConstant(Integers({7}).View()));
  network.AddOutput("first", negated);
  network.AddOutput("second", negated);
  for (const char* backend : {"reference", "cpu"}) {
    const Engine engine = Compile(network, {.backends = {backend}, .strict = true});
    const std::vector<Tensor> outputs =
        RunOnce(engine, {MakeTensor<float>({2}, {1, 2}), Tensor(Floats({}))});
    EXPECT_EQ(ValuesOf<float>(outputs[0].View()), (std::vector<float>{1, 2}));
    EXPECT_EQ(ValuesOf<int64_t>(outputs[1].View()), std::vector<int64_t>{7});
    EXPECT_EQ(ValuesOf<float>(outputs[2].View()), (std::vector<float>{-1, -2}));
    EXPECT_EQ(ValuesOf<float>(outputs[3].View()), (std::vector<float>{-1, -2}));
    for (const PlacedEdge& edge : engine.GetPlacement().edges) {
      EXPECT_EQ(edge.strategy, EdgeStrategy::DirectCompatibility);
    }
  }
}

TEST(Context, PreparingKeepsTheInputsAndTheLastOutputs) {
  Network network;
  network.AddOutput("y", network.Add(kNegate, {network.AddInput("x", Floats({-1}))}));
  Context context = Compile(network).CreateContext();
  const Tensor input = MakeTensor<float>({1}, {4});
  context.SetInput(0, input.View());
  context.Run();
  context.Prepare({{100}});
  EXPECT_EQ(ValuesOf<float>(context.Output(0)), std::vector<float>{-4});
  context.Run();
  EXPECT_EQ(ValuesOf<float>(context.Output(0)), std::vector<float>{-4});
}

TEST(Context, AnInputNeedsAsManyChannelsAsItHasScales) {
  const Quantization scales({1, 2, 4}, {0, 0, 0}, 0);
  Network network;
  const TensorId x = network.AddInput("x", {DataType::Int8, {Shape::kUnknown}, scales});
  network.AddOutput("y", network.Add(ops::Dequantize{}, {x}));
  const int8_t ones[] = {1, 1, 1, 1};
  Context context = Compile(network).CreateContext();
  EXPECT_TRUE(Fails([&] { context.SetInput(0, {ones, {4}}); }, ErrorCode::InvalidArgument,
                    "input 'x': 3 scales"));
  context.SetInput(0, {ones, {3}});
  context.Run();
  EXPECT_EQ(ValuesOf<float>(context.Output(0)), (std::vector<float>{1, 2, 4}));
}

}  // namespace
}  // namespace tenon::testing
