// What a network knows of its open dimensions, as an application sees it.
#include "support/tensors.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/tenon.h"

namespace tenon::testing {
namespace {

using enum ops::BinaryFunction;
using Names = std::vector<std::string>;

constexpr int64_t kAny = Shape::kUnknown;

class Symbols : public ::testing::Test {
 protected:
  TensorId Input(const std::string& name, const Shape& shape) {
    return network.AddInput(name, {.shape = shape});
  }
  TensorId List(std::initializer_list<int64_t> values) {
    return network.AddConstant(Integers(values).View());
  }
  TensorId Layer(const Operator& op, const std::vector<TensorId>& inputs) {
    return network.Add(op, inputs);
  }
  TensorId Size(TensorId x, int axis) {
    return Layer(ops::Gather{}, {Layer(ops::Shape{}, {x}), List({axis})});
  }

  /// The tensor's dimensions as an output shows them.
  Names Shown(TensorId tensor) const {
    Network copy = network;
    copy.AddOutput("shown", tensor);
    const Port port = copy.Outputs().back();
    Names names = port.dimension_names;
    names.resize(port.info.shape.Rank());
    for (int axis = 0; axis < port.info.shape.Rank(); ++axis) {
      const int64_t size = port.info.shape[axis];
      names[axis] = size == kAny ? names[axis] : std::to_string(size);
    }
    return names;
  }

  std::vector<int64_t> Run(TensorId list, const std::vector<Shape>& shapes) const {
    Network copy = network;
    copy.AddOutput("list", list);
    Context context = Compile(copy, {.strict = true}).CreateContext();
    std::vector<Tensor> inputs;
    for (const Shape& shape : shapes) {
      const Tensor& input = inputs.emplace_back(TensorInfo{.shape = shape});
      context.SetInput(static_cast<int>(inputs.size()) - 1, input.View());
    }
    context.Run();
    return ValuesOf<int64_t>(context.Output(0));
  }

  Network network;
};

TEST_F(Symbols, FollowAReshape) {
  const TensorId x = Input("x", {1, kAny, 64});
  const TensorId target = Layer(ops::Concat{}, {Layer(ops::Shape{0, 2}, {x}), List({4, 16})});
  EXPECT_EQ(Shown(Layer(ops::Reshape{}, {x, target})), (Names{"1", "x[1]", "4", "16"}));
  const TensorId y = Input("y", {kAny, kAny, 64});
  EXPECT_EQ(Shown(Layer(ops::Reshape{true}, {y, List({0, -1, 4, 8})})),
            (Names{"y[0]", "2 * y[1]", "4", "8"}));
  const TensorId rest = Layer(ops::Concat{}, {Size(y, 0), Size(y, 1), List({-1, 16})});
  EXPECT_EQ(Shown(Layer(ops::Reshape{true}, {y, rest})), (Names{"y[0]", "y[1]", "4", "16"}));
}

TEST_F(Symbols, DoNotTrustATargetThatMayCopyOrBeTheRest) {
  const TensorId x = Input("x", {kAny, kAny, kAny});
  const TensorId swapped = Layer(ops::Concat{}, {Size(x, 1), Size(x, 0), Size(x, 2)});
  EXPECT_EQ(Shown(Layer(ops::Reshape{}, {x, swapped})), (Names{"x[1]", "x[0]", "x[2]"}));
  const TensorId copied = Layer(ops::Shape{}, {Layer(ops::Reshape{true}, {x, swapped})});
  EXPECT_EQ(Run(copied, {{2, 3, 4}}), (std::vector<int64_t>{3, 2, 4}));
  EXPECT_EQ(Run(copied, {{2, 0, 0}}), (std::vector<int64_t>{2, 2, 0}));
  const TensorId less = Layer(ops::Binary{Subtract}, {Size(x, 0), List({1})});
  EXPECT_EQ(Shown(Layer(ops::Reshape{}, {x, Layer(ops::Concat{}, {less, Size(x, 1)})})),
            (Names{"", "x[1]"}));
}

TEST_F(Symbols, FollowAnExportedExpand) {
  const TensorId x = Input("x", {1, kAny, 1});
  const TensorId sizes = Layer(ops::Concat{}, {Size(Input("y", {kAny}), 0), List({-1, 5})});
  const TensorId is_kept = Layer(ops::Compare{}, {sizes, List({-1})});
  EXPECT_EQ(Shown(Layer(ops::Expand{}, {x, Layer(ops::Select{}, {is_kept, List({1}), sizes})})),
            (Names{"y[0]", "x[1]", "5"}));
}

TEST_F(Symbols, FollowWindowsAndJoins) {
  const TensorId x = Input("x", {kAny, kAny, 3});
  const ops::Pooling halve{.kernel = {2}, .window = {.strides = {2}}};
  EXPECT_EQ(Shown(Layer(halve, {Layer(halve, {x})})), (Names{"x[0]", "x[1] / 4", "3"}));
  EXPECT_EQ(Shown(Layer(ops::Pooling{.kernel = {3}}, {x}))[1], "max(x[1] - 2, 0)");
  // Either part may be empty, and then have any batch.
  EXPECT_EQ(Shown(Layer(ops::Concat{1}, {Input("past", {kAny, kAny, 3}), x})),
            (Names{"", "past[1] + x[1]", "3"}));
}

TEST_F(Symbols, FollowAttention) {
  const TensorId queries = Layer(ops::Normalize{}, {Input("q", {1, kAny, 4, 8})});
  const TensorId keys = Input("k", {1, kAny, 4, 8});
  const std::vector<int> heads_first{0, 2, 1, 3};
  const ops::Attention attention{1, heads_first, {0, 2, 3, 1}, heads_first, heads_first};
  EXPECT_EQ(Shown(Layer(attention, {queries, keys, keys})), (Names{"1", "q[1]", "4", "8"}));
}

TEST_F(Symbols, KeepTheNumbersBesideAnUnknownSize) {
  const TensorId count = network.AddInput("count", {DataType::Int64, {1}});
  const TensorId target = Layer(ops::Concat{}, {count, count, List({4})});
  EXPECT_EQ(Shown(Layer(ops::Reshape{}, {Input("x", {kAny}), target})), (Names{"", "", "4"}));
}

TEST_F(Symbols, WrapAsAnInt32Does) {
  const TensorId size = Size(Input("x", {kAny, 0}), 0);
  const TensorId narrow = Layer(ops::Cast{DataType::Int32}, {size});
  const TensorId wide = Layer(ops::Cast{DataType::Int64}, {narrow});
  EXPECT_EQ(Run(wide, {{7, 0}}), std::vector<int64_t>{7});
  EXPECT_EQ(Run(wide, {{(1LL << 31) + 1, 0}}), std::vector<int64_t>{INT32_MIN + 1});
  const TensorId square = Layer(ops::Binary{Multiply}, {size, size});
  EXPECT_TRUE(
      Fails([&] { Run(square, {{1LL << 33, 0}}); }, ErrorCode::InvalidArgument, "overflow"));
}

TEST_F(Symbols, StillCheckATensorOfWhichOnlyTheShapeIsUsed) {
  const TensorId pairs = Layer(ops::Reshape{}, {Input("x", {kAny}), List({-1, 2})});
  const TensorId size = Size(Layer(ops::Transpose{}, {pairs}), 1);
  EXPECT_EQ(Run(size, {{6}}), std::vector<int64_t>{3});
  EXPECT_TRUE(Fails([&] { Run(size, {{7}}); }, ErrorCode::InvalidArgument, "cannot be reshaped"));
}

TEST_F(Symbols, StillCheckATargetThatTheElementsDecide) {
  const TensorId x = Input("x", {3, 4});
  const TensorId target = Layer(ops::Concat{}, {Size(Input("y", {kAny}), 0), List({4})});
  const TensorId same = Layer(ops::Reshape{true}, {x, target});
  EXPECT_EQ(Shown(same), (Names{"3", "4"}));
  const TensorId largest = Layer(ops::ArgReduce{}, {Layer(ops::Flatten{0}, {same})});
  EXPECT_EQ(Run(largest, {{3, 4}, {3}}), std::vector<int64_t>{0});
  EXPECT_TRUE(Fails([&] { Run(largest, {{3, 4}, {5}}); }, ErrorCode::InvalidArgument,
                    "cannot be reshaped"));
}

TEST_F(Symbols, StayBoundedInALongChain) {
  const TensorId x = Input("x", {kAny, kAny});
  TensorId size = Layer(ops::Binary{Add}, {Size(x, 0), Size(x, 1)});
  int64_t expected = 5;
  for (int step = 0; step < 300; ++step) {
    size = Layer(ops::Binary{Modulo}, {Layer(ops::Binary{Multiply}, {size, size}), List({1009})});
    expected = expected * expected % 1009;
  }
  EXPECT_EQ(Run(size, {{2, 3}}), std::vector<int64_t>{expected});
}

}  // namespace
}  // namespace tenon::testing
