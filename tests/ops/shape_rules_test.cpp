// What the shape rules prove from partial knowledge, and what they refuse.

#include <limits>

#include "graph/evaluation.h"
#include "support/tensors.h"
#include "tenon/ops.h"

namespace tenon::testing {
namespace {

constexpr int64_t kAny = Shape::kUnknown;
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

/// A layer's input: left out, described, or a constant.
struct Operand {
  std::optional<TensorView> view{};
  std::optional<Tensor> owner{};
};
using Inputs = std::initializer_list<Operand>;

Operand Of(DataType type, const Shape& shape, const Quantization& quantization = {}) {
  return {TensorView(nullptr, {type, shape, quantization})};
}

Operand Data(const Shape& shape) {
  return Of(DataType::Float32, shape);
}

Operand Known(const Tensor& tensor) {
  return {tensor.View(), tensor};
}

Operand List(std::initializer_list<int64_t> values) {
  return Known(Integers(values));
}

Operand UnknownList(int64_t length) {
  return Of(DataType::Int64, {length});
}

/// Two scales along `axis`.
Operand PerAxis(const Shape& shape, int axis) {
  return Of(DataType::Int8, shape, {{1, 2}, {0, 0}, axis});
}

std::vector<const TensorView*> ViewsOf(Inputs inputs) {
  std::vector<const TensorView*> views;
  for (const Operand& input : inputs) {
    views.push_back(input.view ? &*input.view : nullptr);
  }
  return views;
}

TensorInfo Infer(const Operator& op, Inputs inputs) {
  return InferOutputs(op, Operands(ViewsOf(inputs)), std::nullopt)[0];
}

void Proves(const Operator& op, Inputs inputs, std::string_view shape) {
  EXPECT_EQ(ToString(Infer(op, inputs).shape), shape) << op.Describe();
}

void Rejects(const Operator& op, Inputs inputs, std::string_view words,
             ErrorCode code = ErrorCode::InvalidArgument) {
  EXPECT_TRUE(Fails([&] { Infer(op, inputs); }, code, words)) << words;
}

void Declines(const Operator& op, Inputs inputs, std::string_view words) {
  Rejects(op, inputs, words, ErrorCode::Unsupported);
}

TEST(ShapeRules, ProveWhatTheyCanOfUnknownShapes) {
  const Operand unranked = Data(Shape::Unranked());
  Proves(ops::Binary{}, {Data({kAny, 1, kAny}), Data({5, kAny, 1})}, "[5, ?, ?]");
  Proves(ops::Convolution{}, {Data({kAny, 8, kAny, 3}), Data({4, 3, 3, 3})}, "[?, 6, ?, 4]");
  Proves(ops::Convolution{}, {unranked, Data({4, 3, 3})}, "[?, ?, 4]");
  Proves(ops::Pooling{.kernel = {2, 2}}, {unranked}, "[?, ?, ?, ?]");
  Proves(ops::MatMul{}, {Data({kAny, 2, kAny}), Data({7, 3, 5})}, "[7, 2, 5]");
  Proves(ops::Reshape{}, {unranked, UnknownList(3)}, "[?, ?, ?]");
  Proves(ops::Reshape{}, {Data({6}), UnknownList(kAny)}, "[...]");
  Proves(ops::Reshape{}, {Data({kAny, 6}), List({-1, 2})}, "[?, 2]");
  Proves(ops::Reshape{true}, {Data({kAny, 6, 4}), List({0, -1})}, "[?, 24]");
  Proves(ops::Flatten{}, {Data({kAny, 2, 3})}, "[?, 6]");
  Proves(ops::Squeeze{}, {Data({kAny, 1})}, "[...]");
  Proves(ops::Unsqueeze{}, {Data({2}), UnknownList(2)}, "[?, ?, ?]");
  Proves(ops::Shape{}, {Data({kAny, 2})}, "[2]");
  Proves(ops::Transpose{{1, 0}}, {unranked}, "[?, ?]");
  Proves(ops::Concat{1}, {Data({kAny, 2}), unranked, Data({3, 1})}, "[3, ?]");
  Proves(ops::Split{1, 2}, {Data({4, kAny}), List({3, 2})}, "[4, 3]");
  Proves(ops::Slice{}, {Data({4, 5}), UnknownList(1), UnknownList(1), List({1})}, "[4, ?]");
  Proves(ops::Pad{}, {Data({4, 5}), UnknownList(2), {}, List({0})}, "[?, 5]");
  Proves(ops::Expand{}, {Data({3, 1}), UnknownList(3)}, "[?, 3, ?]");
  Proves(ops::Reduce{}, {unranked}, "[]");
  Proves(ops::Reduce{.keep_axes = true}, {Data({1, 5}), UnknownList(1)}, "[1, ?]");
  Proves(ops::Resize{{1}}, {Data({2, 3}), {}, Data({1})}, "[2, ?]");
}

TEST(ShapeRules, SizeAResize) {
  using ops::AspectRatio;
  Proves(ops::Resize{}, {Data({10, 5}), {}, Known(MakeTensor<float>({2}, {0.7, 0.5}))}, "[7, 2]");
  Proves(ops::Resize{.aspect_ratio = AspectRatio::NotLarger}, {Data({2, 5}), {}, {}, List({7, 8})},
         "[3, 8]");
  Proves(ops::Resize{.aspect_ratio = AspectRatio::NotSmaller}, {Data({2, 5}), {}, {}, List({7, 8})},
         "[7, 18]");
}

TEST(ShapeRules, CarryScalesWithTheirAxis) {
  const auto axis_after = [](const Operator& op, Inputs inputs) {
    return Infer(op, inputs).quantization.Axis();
  };
  EXPECT_EQ(axis_after(ops::Transpose{{1, 2, 0}}, {PerAxis({2, 2, 2}, 0)}), 2);
  EXPECT_EQ(axis_after(ops::Reshape{}, {PerAxis({2, 2, 2}, 2), List({4, 2})}), 1);
  EXPECT_EQ(axis_after(ops::Reshape{}, {PerAxis({2, 2}, 1), List({2, 1, 2, 1})}), 2);
  EXPECT_EQ(axis_after(ops::Unsqueeze{}, {PerAxis({kAny, 2}, 1), List({0})}), 2);
  const Operand rows = PerAxis({2, 3}, 0);
  Declines(ops::Reshape{}, {rows, List({3, 2})}, "dequantize it first");
  Declines(ops::Concat{}, {rows, rows}, "dequantize it first");
  Declines(ops::Split{0, 2}, {rows}, "dequantize it first");
  Declines(ops::Gather{}, {rows, List({1, 0})}, "dequantize it first");
  Declines(ops::Slice{}, {rows, List({0}), List({1})}, "dequantize it first");
  Declines(ops::Binary{}, {rows, rows}, "dequantize it first");
  Declines(ops::MatMul{}, {Data({2}), rows}, "not that of the output channels");
  Declines(ops::Convolution{}, {Data({1, 4, 2}), PerAxis({2, 1, 2}, 2)}, "output channels");
}

TEST(ShapeRules, RefuseWrongTypes) {
  const Operand integers = Of(DataType::Int32, {1, 2, 2});
  const Operand bytes = Of(DataType::Int8, {2}, {1, 0});
  Rejects(ops::Binary{}, {Data({2}), integers}, "one type");
  Rejects(ops::Binary{}, {bytes, Of(DataType::Int8, {2})}, "the other is not");
  Rejects(ops::Binary{}, {Of(DataType::Bool, {}), Of(DataType::Bool, {})}, "takes numbers");
  Declines(ops::Unary{ops::UnaryFunction::Exp}, {integers}, "Exp of int32");
  Rejects(ops::Softmax{}, {integers}, "floats or quantized");
  Declines(ops::Pooling{ops::PoolingFunction::Average, {1}}, {integers}, "needs a quantization");
  Rejects(ops::MatMul{}, {Data({2}), Of(DataType::Float16, {2})}, "weights of that type");
  Rejects(ops::MatMul{}, {bytes, Data({2})}, "integer weights");
  Rejects(ops::MatMul{}, {bytes, bytes, Data({1})}, "bias of float32");
  Rejects(ops::Concat{}, {bytes, Of(DataType::Int8, {2}, {2, 0})}, "one encoding");
  Rejects(ops::Gather{}, {Data({2}), Data({1})}, "int32 or int64");
  Rejects(ops::Pad{}, {Data({2}), List({1, 1}), bytes}, "the constant is int8");
  Rejects(ops::Quantize{}, {Data({2})}, "quantized encoding");
  Rejects(ops::Dequantize{}, {Data({2})}, "quantized tensor");
  Rejects(ops::Reinterpret{}, {bytes}, "differ in width");
  Rejects(ops::Shape{.type = DataType::Int32}, {Data({1LL << 31})}, "does not fit in an int32");
}

TEST(ShapeRules, RefuseBadWindowsAndProducts) {
  using ops::Convolution;
  const Operand data = Data({1, 4, 2});
  const Operand weights = Data({2, 3, 2});
  Rejects(Convolution{{.strides = {0}}}, {data, weights}, "strides must be at least 1");
  Rejects(Convolution{{.strides = {1, 1}}}, {data, weights}, "2 strides for 1 spatial");
  Rejects(Convolution{{.pads_after = {-1}}}, {data, weights}, "pads must be at least 0");
  Rejects(Convolution{{.pads_after = {kHighest}}}, {data, weights}, "overflows");
  Rejects(Convolution{{.dilations = {kHighest}}}, {data, weights}, "overflows");
  Rejects(Convolution{{.dilations = {2}}}, {data, weights}, "a window of 5 does not fit");
  Rejects(Convolution{{.padding = ops::Padding::SameUpper, .pads_after = {1}}}, {data, weights},
          "both explicit and automatic");
  Rejects(Convolution{.groups = 0}, {data, weights}, "number of groups");
  Rejects(Convolution{.groups = 2}, {data, weights}, "has 2 channels");
  Rejects(Convolution{.groups = 2}, {data, Data({3, 1, 1})}, "do not divide");
  Rejects(Convolution{}, {data, weights, Data({3})}, "each of 2 channels");
  Rejects(Convolution{}, {Data({1, 4, 4, 2}), weights}, "data of rank 3");
  Rejects(Convolution{}, {data, Data({})}, "the weights must be");
  Rejects(ops::Pooling{.kernel = {-1}}, {data}, "size of -1");
  Declines(ops::Pooling{.kernel = {1, 1, 1, 1}}, {Data({1, 1, 1, 1, 1, 1})}, "4 spatial axes");
  Rejects(ops::MatMul{}, {Data({2, 3}), Data({2, 3})}, "3 columns meet 2 rows");
  Rejects(ops::MatMul{}, {Data({}), Data({2})}, "vectors or matrices");
}

TEST(ShapeRules, RefuseBadAxesAndSizes) {
  const Operand data = Data({2, 3});
  Rejects(ops::Binary{}, {data, Data({2})}, "do not broadcast");
  Rejects(ops::Reshape{}, {data, List({4, -1})}, "cannot be reshaped");
  Rejects(ops::Reshape{}, {data, List({-1, -1})}, "more than one -1");
  Rejects(ops::Reshape{}, {data, List({-2, -3})}, "negative");
  Rejects(ops::Reshape{}, {Data({0}), List({0, -1})}, "could be any size");
  Rejects(ops::Reshape{}, {data, List({kHighest, 2})}, "overflows");
  Rejects(ops::Reshape{true}, {data, List({2, 3, 0})}, "no dimension 2");
  Declines(ops::Reshape{}, {data, UnknownList(1LL << 40)}, "more than 8 dimensions");
  Rejects(ops::Squeeze{}, {data, List({0})}, "not of size 1");
  Rejects(ops::Unsqueeze{}, {data, List({0, -4})}, "listed twice");
  Rejects(ops::Flatten{3}, {data}, "out of range");
  Rejects(ops::Transpose{{0, 0}}, {data}, "listed twice");
  Rejects(ops::Transpose{{0}}, {data}, "has 1 axes");
  Rejects(ops::Concat{}, {data, Data({2, 4})}, "on axis 1");
  Rejects(ops::Split{1, 2}, {data, List({1, 1})}, "add up to 2");
  Rejects(ops::Split{1, 0}, {data}, "number of parts");
  Rejects(ops::Slice{}, {data, List({0}), List({1}), {}, List({0})}, "step on axis 0 is zero");
  Rejects(ops::Slice{}, {data, List({0}), List({1, 1})}, "the ends must have 1");
  Rejects(ops::Pad{}, {data, List({1, 1})}, "the pads must have 4");
  Rejects(ops::Pad{}, {data, List({-3, 0, 0, 0})}, "crop more");
  Rejects(ops::Pad{ops::PadMode::Edge}, {Data({0}), List({1, 0})}, "no elements to repeat");
  Rejects(ops::Gather{0, 1}, {data, List({0, 0})}, "batch axes");
  Rejects(ops::Expand{}, {data, List({-1, 3})}, "negative");
  Rejects(ops::Reduce{}, {data, List({2})}, "out of range");
  Rejects(ops::ArgReduce{}, {Data({2, 0})}, "no element to choose");
  Rejects(ops::Resize{}, {data}, "needs scales or sizes");
  Rejects(ops::Resize{}, {data, {}, Data({2}), List({1, 1})}, "both scales and sizes");
  Rejects(ops::Resize{{0}}, {data, {}, Known(MakeTensor<float>({1}, {-1}))}, "not a positive");
  Rejects(ops::Resize{{0}}, {data, {}, Known(MakeTensor<float>({1}, {1e30}))}, "a dimension of");
  Rejects(ops::Resize{}, {Data({0}), {}, {}, List({2})}, "an empty axis");
  Rejects(ops::Resize{.mapping = ops::CoordinateMapping::CropAndResize},
          {data, {}, {}, List({1, 1})}, "needs a region");
}

TEST(ShapeRules, CountAMultiplyAddAsTwoOperations) {
  const auto count = [](const Operator& op, Inputs inputs) {
    const std::array outputs = {Infer(op, inputs)};
    return op.GetDefinition().count_operations(op, Operands(ViewsOf(inputs)), outputs);
  };
  EXPECT_EQ(count(ops::Convolution{.groups = 2}, {Data({1, 5, 4}), Data({6, 3, 2})}), 2 * 18 * 6);
  EXPECT_EQ(count(ops::MatMul{}, {Data({7, 2, 3}), Data({3, 5})}), 2 * 70 * 3);
  EXPECT_EQ(count(ops::Transpose{}, {Data({2, 3})}), 0);
}

}  // namespace
}  // namespace tenon::testing
