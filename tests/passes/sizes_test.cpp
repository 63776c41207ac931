#include "passes/sample_graph.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

using enum ops::BinaryFunction;

constexpr int64_t kAny = Shape::kUnknown;

const Value* SizeOf(SampleGraph& g, const Value* x, int axis) {
  return g.Add(ops::Gather{}, {g.Add(ops::Shape{}, {x}), g.List({axis})});
}

TEST(Sizes, AreOneLayerThatReadsTheInputs) {
  SampleGraph g;
  const Value* x = g.Input({.shape = {2, 3, 8}}, {kAny, kAny, 8});
  const auto flattened = [&](const Value* y) {
    const Value* rows = g.Binary(Multiply, SizeOf(g, y, 0), SizeOf(g, y, 1));
    return g.Add(ops::Reshape{}, {y, g.Add(ops::Concat{}, {rows, SizeOf(g, y, 2)})});
  };
  EXPECT_EQ(
      g.Optimized({flattened(g.Add(ops::Unary{}, {x})), flattened(g.Add(ops::Softmax{}, {x}))}),
      "Abs Sizes Reshape Softmax Reshape");
  const Layer& sizes = *g.Result().OutputLayer(1).Input(0)->Producer()->Input(1)->Producer();
  EXPECT_EQ(sizes.Inputs().size(), 1U);
  EXPECT_EQ(sizes.Input(0), g.Result().InputLayer(0).Output());
}

TEST(Sizes, AreConstantsWhereNoOpenLengthMatters) {
  SampleGraph g;
  const Value* x = g.Input({.shape = {2, 3, 8}}, {kAny, kAny, 8});
  EXPECT_EQ(g.Optimized({g.Binary(Divide, SizeOf(g, x, 2), g.List({2}))}), "");
  const Value* heads = g.Add(ops::Concat{}, {g.Add(ops::Shape{0, 2}, {x}), g.List({2, 4})});
  EXPECT_EQ(g.Optimized({g.Add(ops::Reshape{}, {x, heads})}), "Reshape");
  const Layer& split = g.AddLayer(ops::Split{0, 3}, {g.Add(ops::Shape{}, {x})});
  EXPECT_EQ(g.Optimized({split.Output(2), split.Output(0)}), "Sizes");
}

TEST(Sizes, ReadATensorThatNothingExplains) {
  SampleGraph g;
  const Value* x = g.Add(ops::Transpose{}, {g.Input({.shape = {6, 2}}, {kAny, 2})});
  const Value* half = g.Constant(MakeTensor<float>({1}, {0.5}));
  const Value* y = g.Add(ops::Resize{{1}}, {x, nullptr, half});
  EXPECT_EQ(
      g.Optimized({g.Add(ops::Transpose{}, {y}), g.Binary(Add, SizeOf(g, y, 1), g.List({1}))}),
      "Resize Sizes");
}

TEST(Sizes, ProveIdentities) {
  SampleGraph g;
  const Value* x = g.Input({.shape = {2, 3}}, {kAny, kAny});
  const Value* other = g.Input({.shape = {2, 3}}, {kAny, kAny});
  const Value* zero = g.List({0});
  const auto applied = [&](const Value* like) {
    const Value* shape = g.Add(ops::Shape{}, {like});
    return g.Optimized({g.Add(ops::Reshape{}, {x, shape}), g.Add(ops::Expand{}, {x, shape}),
                        g.Add(ops::Slice{}, {x, zero, SizeOf(g, like, 0)})});
  };
  EXPECT_EQ(applied(x), "");
  EXPECT_EQ(applied(other), "Sizes Reshape Expand Sizes Slice");
  EXPECT_EQ(g.Optimized({g.Add(ops::Slice{}, {x, zero, g.List({INT64_MAX})})}), "");
  const Value* holds = g.Add(ops::Compare{ops::Relation::GreaterOrEqual}, {SizeOf(g, x, 0), zero});
  EXPECT_EQ(g.Optimized({g.Add(ops::Assert{}, {x, holds})}), "");
}

TEST(Sizes, ShowReshapesThatOnlyServeAProduct) {
  SampleGraph g;
  const Value* x = g.Input({.shape = {2, 3, 4}}, {kAny, kAny, 4});
  const Value* rows = g.Add(ops::Reshape{true}, {x, g.List({-1, 4})});
  const Value* target = g.Add(ops::Concat{}, {g.Add(ops::Shape{0, 2}, {x}), g.List({5})});
  const Value* product = g.Add(ops::MatMul{}, {rows, g.Random({4, 5})});
  EXPECT_EQ(g.Optimized({g.Add(ops::Reshape{true}, {product, target})}), "MatMul");
}

}  // namespace
}  // namespace tenon::testing
