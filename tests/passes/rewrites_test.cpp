#include <algorithm>
#include <functional>

#include "passes/sample_graph.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

using enum ops::BinaryFunction;
using ops::UnaryFunction;

constexpr int64_t kAny = Shape::kUnknown;

/// An application's operator that negates input 1, and needs no input 0.
struct NegateSecond {
  static const OperatorDefinition& Definition() {
    static constexpr OperatorDefinition kDefinition{
        .name = "NegateSecond",
        .required_inputs = 0,
        .max_inputs = 2,
        .infer = [](const Operator&,
                    const Operands& inputs) { return std::vector{inputs[1].Info()}; },
        .evaluate =
            [](const Operator&, const Operands& inputs,
               std::span<const MutableTensorView> outputs) {
              std::ranges::transform(inputs[1].As<float>(), outputs[0].AsMutable<float>().begin(),
                                     std::negate());
            }};
    return kDefinition;
  }
};

TEST(Rewrites, PassOverALayerWhoseFirstInputIsLeftOut) {
  SampleGraph g;
  const Value* x = g.Add(ops::Transpose{}, {g.Input({2, 3})});
  EXPECT_EQ(g.Optimized({g.Add(NegateSecond{}, {nullptr, x})}), "Transpose NegateSecond");
}

TEST(Identities, AreDropped) {
  SampleGraph g;
  const Value* x = g.Input({.shape = {2, 3}}, {kAny, 3});
  x = g.Add(ops::Cast{}, {x});
  x = g.Add(ops::Reshape{}, {x, g.List({-1, 3})});
  x = g.Add(ops::Transpose{{0, 1}}, {x});
  x = g.Add(ops::Pad{}, {x, g.List({0, 0, 0, 0})});
  x = g.Add(ops::Resize{{1}}, {x, nullptr, nullptr, g.List({3})});
  x = g.Add(ops::Concat{}, {x});
  x = g.Add(ops::Clamp{}, {x});
  x = g.Add(ops::Reinterpret{{DataType::Int32}}, {x});
  x = g.Add(ops::Reinterpret{}, {x});
  EXPECT_EQ(g.Optimized({x}), "");
}

TEST(Identities, AreNotLayersThatOnlyKeepTheShape) {
  SampleGraph g;
  const Value* x = g.Input({4});
  EXPECT_EQ(g.Optimized({g.Add(ops::Pad{}, {x, g.List({1, -1})})}), "Pad");
  EXPECT_EQ(
      g.Optimized({g.Add(ops::Slice{}, {x, g.List({-1}), g.List({-9}), nullptr, g.List({-1})})}),
      "Slice");
  const Value* scale = g.Constant(MakeTensor<float>({1}, {1.2}));
  EXPECT_EQ(g.Optimized({g.Add(ops::Resize{{}, ops::Interpolation::Linear}, {x, nullptr, scale})}),
            "Resize");
  const Value* y = g.Input({.shape = {2, 3}}, {kAny, kAny});
  const Value* swapped = g.Add(ops::Gather{}, {g.Add(ops::Shape{}, {y}), g.List({1, 0})});
  EXPECT_EQ(g.Optimized({g.Add(ops::Reshape{}, {y, swapped})}), "Sizes Reshape");
  const Value* bytes = g.Input({DataType::Int8, {4}, {0.5, 1}}, {4});
  EXPECT_EQ(g.Optimized({g.Add(ops::Cast{DataType::Int8}, {bytes})}), "Cast");
}

TEST(Reshapes, MergeWhereOneCanNameTheShape) {
  SampleGraph g;
  const Value* flat = g.Add(ops::Flatten{}, {g.Input({.shape = {2, 3, 4}}, {kAny, 3, 4})});
  EXPECT_EQ(g.Optimized({g.Add(ops::Unsqueeze{}, {flat, g.List({1})})}), "Reshape");
  const Value* wide = g.Add(ops::Flatten{}, {g.Input({.shape = {2, 3, 4}}, {kAny, kAny, 4})});
  EXPECT_EQ(g.Optimized({g.Add(ops::Reshape{true}, {wide, g.List({0, 0, 1})})}), "Flatten Reshape");
  // This `Squeeze` must still fail for an input whose first dimension is not 1.
  const Value* row = g.Add(ops::Squeeze{}, {g.Input({.shape = {1, 3}}, {kAny, kAny}), g.List({0})});
  EXPECT_EQ(g.Optimized({g.Add(ops::Unsqueeze{}, {row, g.List({1})})}), "Squeeze Unsqueeze");
}

TEST(Clamps, MergeWithinOneEncoding) {
  SampleGraph g;
  const Value* first = g.Add(ops::Clamp{-0.5, 0.25}, {g.Input({32})});
  for (const ops::Clamp second : {ops::Clamp{0, 6}, ops::Clamp{0.5, 1}, ops::Clamp{0.1, -0.1}}) {
    EXPECT_EQ(g.Optimized({g.Add(second, {first})}), "Clamp");
  }
  EXPECT_EQ(g.Optimized({g.Add(ops::Clamp{0}, {first}), first}), "Clamp Clamp");
  const Value* coarse = g.Add(ops::Clamp{0}, {g.Input({32})}, Encoding{DataType::Int8, {0.25, 0}});
  EXPECT_EQ(g.Optimized({g.Add(ops::Clamp{0, 0.6}, {coarse}, Encoding{})}), "Clamp Clamp");
}

TEST(Activations, AreRecognizedInEachSpelling) {
  SampleGraph g;
  const Value* x = g.Add(ops::Cast{}, {g.Input({DataType::Int8, {256}}, {256})});
  const Value* sigmoid = g.Add(ops::Unary{UnaryFunction::Sigmoid}, {x});
  const Value* gate = g.Add(ops::Unary{UnaryFunction::HardSigmoid, 1.0F / 6, 0.5}, {x});
  const Value* ramp = g.Add(ops::Clamp{0, 6}, {g.Binary(Add, g.Number(3), x)});
  const Value* six = g.Number(6);
  EXPECT_EQ(g.Optimized({g.Binary(Multiply, sigmoid, x)}), "Cast Silu");
  EXPECT_EQ(g.Optimized({g.Binary(Divide, ramp, six)}), "Cast HardSigmoid");
  for (const Value* spelling : {
           g.Binary(Multiply, x, gate),
           g.Binary(Multiply, g.Binary(Divide, ramp, six), x),
           g.Binary(Divide, g.Binary(Multiply, x, ramp), six),
           g.Binary(Multiply, g.Number(1.0F / 6), g.Binary(Multiply, ramp, x)),
           g.Binary(Multiply, ramp, g.Binary(Divide, x, six)),
       }) {
    EXPECT_EQ(g.Optimized({spelling}), "Cast HardSwish");
  }
}

TEST(Activations, AreNotNearMisses) {
  SampleGraph g;
  const Value* x = g.Input({8});
  const Value* sigmoid = g.Add(ops::Unary{UnaryFunction::Sigmoid}, {x});
  EXPECT_EQ(g.Optimized({g.Binary(Multiply, g.Input({8}), sigmoid)}), "Sigmoid Multiply");
  EXPECT_EQ(g.Optimized({g.Binary(Multiply, x, sigmoid), sigmoid}), "Sigmoid Multiply");
  const Value* gate = g.Add(ops::Unary{UnaryFunction::HardSigmoid, 0.2, 0.5}, {x});
  EXPECT_EQ(g.Optimized({g.Binary(Multiply, x, gate)}), "HardSigmoid Multiply");
  const Value* ramp = g.Add(ops::Clamp{0, 6}, {g.Binary(Add, x, g.Number(3))});
  EXPECT_EQ(g.Optimized({g.Binary(Divide, g.Number(6), ramp)}), "Add Clamp Divide");
  EXPECT_EQ(g.Optimized({g.Binary(Multiply, ramp, g.Number(0.1667))}), "Add Clamp Multiply");
  const Value* matrix = g.Constant(MakeTensor<float>({1, 1}, {6}));
  EXPECT_EQ(g.Optimized({g.Binary(Divide, ramp, matrix)}), "Add Clamp Divide");
  const Value* bytes = g.Input({DataType::Int8, {8}, {0.1, 0}}, {8});
  const Value* rounded = g.Add(ops::Unary{UnaryFunction::Sigmoid}, {bytes});
  EXPECT_EQ(g.Optimized({g.Binary(Multiply, bytes, rounded)}), "Sigmoid Multiply");
}

TEST(Softmax, IsRecognizedAlongOneAxis) {
  using ops::ReduceFunction;
  SampleGraph g;
  const Value* x = g.Input({3, 3, 3});
  const Value* shifted =
      g.Binary(Subtract, x, g.Add(ops::Reduce{ReduceFunction::Maximum, true}, {x, g.List({1})}));
  const Value* powers = g.Add(ops::Unary{UnaryFunction::Exp}, {shifted});
  const auto sum = [&](int axis, bool keeps_axis = true) {
    return g.Add(ops::Reduce{ReduceFunction::Sum, keeps_axis}, {powers, g.List({axis})});
  };
  EXPECT_EQ(g.Optimized({g.Binary(Divide, powers, sum(1))}), "Softmax");
  EXPECT_EQ(g.Optimized({g.Binary(Divide, powers, sum(-2))}), "Softmax");
  const Value* logarithm = g.Add(ops::Unary{UnaryFunction::Log}, {sum(1)});
  EXPECT_EQ(g.Optimized({g.Binary(Subtract, shifted, logarithm)}), "LogSoftmax");
  for (const Value* other :
       {g.Binary(Divide, powers, sum(2)), g.Binary(Divide, powers, sum(1, false)),
        g.Binary(Divide, shifted, sum(1)), g.Binary(Subtract, x, logarithm)}) {
    EXPECT_EQ(g.Optimized({other}).find("Softmax"), std::string::npos);
  }
}

TEST(ChannelArithmetic, FoldsIntoARecipeThatKnowsItsSources) {
  SampleGraph g;
  const Value* data = g.Input({.shape = {2, 4, 3}}, {kAny, kAny, 3});
  const Value* x = g.Add(ops::Convolution{}, {data, g.Random({5, 2, 3}), g.Random({5})});
  x = g.Binary(Subtract, x, g.Random({1, 1, 5}));
  x = g.Binary(Divide, x, g.Number(3));
  x = g.Binary(Multiply, g.Random({5}), x);
  x = g.Binary(Subtract, g.Random({1, 5}), x);
  ASSERT_EQ(g.Optimized({g.Binary(Add, x, g.Random({5}))}), "Convolution");
  const Layer& folded = *g.Result().OutputLayer(0).Input(0)->Producer();
  EXPECT_EQ(folded.Sources().size(), 6U);
  EXPECT_GT(folded.Input(1)->GetConstant()->Cost(), 0);
}

TEST(ChannelArithmetic, LeavesSharedWeightsAlone) {
  SampleGraph g;
  const Value* x = g.Input({2, 3});
  const Value* weights = g.Random({3, 3});
  const auto scaled = [&](ops::MatMul op) {
    return g.Binary(Multiply, g.Add(op, {x, weights}), g.Random({3}));
  };
  EXPECT_EQ(
      g.Optimized({scaled({}), scaled({.transpose_b = true}), g.Add(ops::MatMul{}, {x, weights})}),
      "MatMul MatMul MatMul");
}

TEST(ChannelArithmetic, StaysWhereItIsNotPerChannelOrNotAlone) {
  SampleGraph g;
  const Value* x = g.Input({3, 3});
  const Value* y = g.Add(ops::MatMul{}, {x, g.Random({3, 3})});
  EXPECT_EQ(g.Optimized({g.Binary(Add, y, g.Random({3, 1}))}), "MatMul Add");
  EXPECT_EQ(g.Optimized({g.Binary(Add, y, g.Random({1, 1, 3}))}), "MatMul Add");
  EXPECT_EQ(g.Optimized({g.Binary(Add, y, g.Random({3})), y}), "MatMul Add");
  EXPECT_EQ(g.Optimized({g.Binary(Divide, g.Random({3}), y)}), "MatMul Divide");
  EXPECT_EQ(g.Optimized({g.Binary(Divide, y, g.Number(0))}), "MatMul Divide");
  const Value* column = g.Add(ops::MatMul{}, {x, g.Random({3, 1})});
  EXPECT_EQ(g.Optimized({g.Binary(Add, column, g.Random({3}))}), "MatMul Add");
  const Value* rows = g.Add(ops::MatMul{}, {x, g.Random({3})});
  EXPECT_EQ(g.Optimized({g.Binary(Multiply, rows, g.Random({3}))}), "MatMul Multiply");
  const Value* hybrid = g.Add(ops::MatMul{}, {x, g.Random({DataType::Int8, {3, 3}, {0.1, 0}})});
  EXPECT_EQ(g.Optimized({g.Binary(Multiply, g.Binary(Add, hybrid, g.Number(1)), g.Number(2))}),
            "MatMul Multiply");
}

TEST(Padding, FoldsIntoAConvolutionIfItIsSpatialZeros) {
  SampleGraph g;
  const Value* x = g.Input({1, 5, 2});
  const Value* pads = g.List({0, 1, 0, 0, 2, 0});
  const auto convolved = [&](const Value* padded, const ops::Window& window = {}) {
    const Value* weights = g.Random({2, 3, padded->Info().shape[2]});
    return g.Optimized({g.Add(ops::Convolution{window}, {padded, weights})});
  };
  const ops::Window same{.strides = {2}, .padding = ops::Padding::SameUpper};
  EXPECT_EQ(convolved(g.Add(ops::Pad{}, {x, pads}), {.pads_before = {1}}), "Convolution");
  EXPECT_EQ(convolved(g.Add(ops::Pad{}, {x, pads, g.Number(0)}), same), "Convolution");
  EXPECT_EQ(convolved(g.Add(ops::Pad{}, {x, pads, g.Number(1)})), "Pad Convolution");
  EXPECT_EQ(convolved(g.Add(ops::Pad{ops::PadMode::Edge}, {x, pads})), "Pad Convolution");
  EXPECT_EQ(convolved(g.Add(ops::Pad{}, {x, g.List({0, -1, 0, 0, 2, 0})})), "Pad Convolution");
  EXPECT_EQ(convolved(g.Add(ops::Pad{}, {x, g.List({0, 0, 1, 0, 0, 0})})), "Pad Convolution");
  const Value* any_length = g.Input({.shape = {1, 5, 2}}, {1, kAny, 2});
  EXPECT_EQ(convolved(g.Add(ops::Pad{}, {any_length, pads}), same), "Pad Convolution");
  const Value* channels_first = g.Add(ops::Pad{}, {x, g.List({0, 0, 1, 0, 0, 2})});
  EXPECT_EQ(convolved(g.Add(ops::Transpose{{0, 2, 1}}, {channels_first})), "Transpose Convolution");
}

TEST(Padding, OfQuantizedDataIsZeroAtTheZeroPoint) {
  SampleGraph g;
  const Value* x = g.Input({DataType::Int8, {1, 5, 2}, {0.1, 7}}, {1, 5, 2});
  const auto padded_with = [&](int8_t stored) {
    const Value* value = g.Constant(MakeTensor<int8_t>({}, {stored}));
    const Value* padded = g.Add(ops::Pad{}, {x, g.List({0, 1, 0, 0, 1, 0}), value});
    const Value* weights = g.Random({DataType::Int8, {2, 3, 2}, {0.1, 0}});
    return g.Optimized({g.Add(ops::Convolution{}, {padded, weights}, Encoding{DataType::Int32})});
  };
  EXPECT_EQ(padded_with(7), "Convolution");
  EXPECT_EQ(padded_with(0), "Pad Convolution");
}

TEST(Padding, FoldsIntoPoolingOnlyWhereItCountsTheSame) {
  SampleGraph g;
  const Value* padded = g.Add(ops::Pad{}, {g.Input({1, 4, 2}), g.List({0, 1, 0, 0, 2, 0})});
  const auto pooled = [&](const ops::Pooling& op) { return g.Optimized({g.Add(op, {padded})}); };
  constexpr auto kAverage = ops::PoolingFunction::Average;
  EXPECT_EQ(pooled({kAverage, {3}}), "AveragePooling");
  EXPECT_EQ(pooled({kAverage, {3}, {.pads_before = {1}}, false, true}), "AveragePooling");
  EXPECT_EQ(pooled({kAverage, {3}, {.pads_before = {1}}}), "Pad AveragePooling");
  EXPECT_EQ(pooled({kAverage, {2}, {.strides = {2}}, true}), "Pad AveragePooling");
  EXPECT_EQ(pooled({.kernel = {3}}), "Pad MaxPooling");
}

}  // namespace
}  // namespace tenon::testing
