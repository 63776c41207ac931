#include "support/networks.h"

namespace tenon::testing {
namespace {

/// An operator that an application might define: each element plus its index times `step`.
struct Ramp {
  float step = 1;

  static const OperatorDefinition& Definition() {
    static constexpr OperatorDefinition kDefinition{
        .name = "Ramp",
        .infer = [](const Operator& /*op*/,
                    const Operands& inputs) { return std::vector{inputs[0].Info()}; },
        .evaluate =
            [](const Operator& op, const Operands& inputs,
               std::span<const MutableTensorView> outputs) {
              const auto x = inputs[0].As<float>();
              for (size_t i = 0; i < x.size(); ++i) {
                outputs[0].AsMutable<float>()[i] =
                    x[i] + static_cast<float>(i) * op.As<Ramp>().step;
              }
            }};
    return kDefinition;
  }
};

TEST(Network, ACopyOutlivesItsOriginalAndGrowsAlone) {
  const std::string name = "a name that is too long to lie within its string";
  auto original = std::make_unique<Network>();
  const TensorId x = original->AddInput("x", Floats({2}));
  TensorId sum = original->Add(kNegate, {x}, {.name = name});
  const auto add_x = [&](Network& network, TensorId total, int times) {
    for (int count = 0; count < times; ++count) {
      total = network.Add(ops::Binary{}, {total, x});
    }
    return total;
  };
  sum = add_x(*original, sum, 5);
  Network copy = *original;
  add_x(*original, sum, 100);
  original.reset();
  copy.AddOutput("y", add_x(copy, sum, 40));
  EXPECT_EQ(copy.SourcesOf(copy.FindTensor(name)).at(0).name, name);

  const Engine engine = Compile(std::move(copy));
  const std::vector<float> ones = {1, 2};
  EXPECT_EQ(RunOnce(engine, {Tensor(TensorView(ones, {2}))})[0].As<float>()[1], 88);
  EXPECT_EQ(engine.GetPlacement().layers.at(0).name, name);
}

TEST(Network, AnInvalidLayerIsNamedAndChangesNothing) {
  Network network;
  const TensorId a = network.AddInput("a", Floats({2, 3}));
  const TensorId b = network.AddInput("b", Floats({4}));
  const auto add = [&](const std::vector<TensorId>& inputs) {
    return [&network, inputs] { network.Add(ops::Binary{}, inputs, {.name = "sum"}); };
  };
  EXPECT_TRUE(Fails(add({a, b}), ErrorCode::InvalidArgument, "layer 'sum'"));
  EXPECT_TRUE(Fails(add({a}), ErrorCode::InvalidArgument, "input 1 is missing"));
  EXPECT_TRUE(Fails(add({a, {77}}), ErrorCode::InvalidArgument, "not one of this network's"));
  EXPECT_TRUE(network.Layers().empty());
  EXPECT_TRUE(
      Fails([&] { network.AddInput("a", Floats({1})); }, ErrorCode::InvalidArgument, "already"));
  EXPECT_TRUE(Fails([&] { Compile(network); }, ErrorCode::InvalidArgument, "no outputs"));
}

TEST(Network, ACopyIsIndependentAndOutlivesItsSource) {
  auto original = std::make_unique<Network>();
  const TensorId x = original->AddInput("x", Floats({2}));
  original->AddOutput("y", original->Add(kNegate, {x}));
  Network copy = *original;
  copy.AddOutput("z", copy.Add(kRelu, {x}));
  EXPECT_EQ(original->Outputs().size(), 1U);
  original.reset();
  const std::vector<Tensor> outputs = RunOnce(copy, {MakeTensor<float>({2}, {1, -2})});
  EXPECT_EQ(ValuesOf<float>(outputs[0].View()), (std::vector<float>{-1, 2}));
  EXPECT_EQ(ValuesOf<float>(outputs[1].View()), (std::vector<float>{1, 0}));
}

TEST(Network, TellsWhichLayerComputesATensor) {
  const Network network = SmallConvolutionalNetwork({1, 2, 2, 3});
  EXPECT_EQ(network.TensorNames().at(1), "stem_relu");
  EXPECT_EQ(network.SourcesOf(network.FindTensor("stem_relu")).at(0).kind, "Clamp");
  EXPECT_TRUE(network.SourcesOf(network.FindTensor("image")).empty());
}

TEST(Network, ConstantsAreCopiedUnlessOwned) {
  std::vector<float> copied = {1, 2};
  const auto owned = std::make_shared<std::vector<float>>(std::vector<float>{10, 20});
  Network network;
  const TensorId a = network.AddConstant(TensorView(copied.data(), {2}));
  const TensorId b = network.AddConstant(TensorView(owned->data(), {2}), owned);
  copied[0] = 99;
  network.AddOutput("y", network.Add(ops::Binary{}, {a, b}));
  EXPECT_GT(owned.use_count(), 1);
  EXPECT_EQ(ValuesOf<float>(RunOnce(network, {})[0].View()), (std::vector<float>{11, 22}));
}

TEST(Network, ALongChainOfLargeConstantsFolds) {
  Network network;
  const Tensor values = RandomTensor(Floats({5000}), 1);
  TensorId tensor = network.AddConstant(values.View());
  for (int layer = 0; layer < 60; ++layer) {
    // Using each result twice would double the work at every step, were it not bounded.
    tensor = network.Add(ops::Binary{ops::BinaryFunction::Maximum}, {tensor, tensor});
  }
  network.AddOutput("y", tensor);
  EXPECT_TRUE(Compile(network).GetPlacement().layers.empty());
  EXPECT_TRUE(Matches(RunOnce(network, {})[0].View(), values.View()));
}

TEST(Network, AnApplicationsOperatorRunsOnReference) {
  Network network;
  const TensorId x = network.AddInput("x", Floats({-1}));
  network.AddOutput("y", network.Add(kRelu, {network.Add(Ramp{10}, {x}, {.name = "ramp"})}));
  const std::vector<Tensor> outputs = RunOnce(network, {MakeTensor<float>({3}, {-1, 2, 3})});
  EXPECT_EQ(ValuesOf<float>(outputs[0].View()), (std::vector<float>{0, 12, 23}));

  const PlacedLayer ramp = PlaceOf(Compile(network), "ramp");
  EXPECT_EQ(ramp.backend, "reference");
  ASSERT_EQ(ramp.refusals.size(), 1U);
  EXPECT_EQ(ramp.refusals[0].backend, "cpu");
  EXPECT_TRUE(Fails([&] { Compile(network, {.strict = true}); }, ErrorCode::Unsupported,
                    "layer 'ramp' (Ramp): cpu:"));
}

}  // namespace
}  // namespace tenon::testing
