// The reference kernels against results that follow from each operator's definition.

#include <limits>

#include "graph/evaluation.h"
#include "support/tensors.h"
#include "tenon/ops.h"

namespace tenon::testing {
namespace {

using ops::BinaryFunction;
using ops::ReduceFunction;
using ops::UnaryFunction;
using Inputs = std::initializer_list<std::optional<Tensor>>;

constexpr float kInfinity = std::numeric_limits<float>::infinity();
constexpr float kNaN = std::numeric_limits<float>::quiet_NaN();
constexpr int64_t kLowest = std::numeric_limits<int64_t>::min();
constexpr int64_t kHighest = std::numeric_limits<int64_t>::max();

template <class T>
Tensor Vector(std::initializer_list<T> values, const Quantization& quantization = {}) {
  return MakeTensor<T>({static_cast<int64_t>(values.size())}, values, quantization);
}

Tensor Floats(std::initializer_list<float> values) {
  return Vector<float>(values);
}

Tensor Floats(const Shape& shape, std::initializer_list<float> values) {
  return MakeTensor<float>(shape, values);
}

/// 1, 2, 3, ...
Tensor Ramp(const Shape& shape) {
  Tensor tensor(TensorInfo{.shape = shape});
  float next = 0;
  for (float& value : tensor.MutableView().AsMutable<float>()) {
    value = ++next;
  }
  return tensor;
}

/// One image of one channel, with one spatial axis.
Tensor Signal(std::initializer_list<float> values) {
  return Floats({1, static_cast<int64_t>(values.size()), 1}, values);
}

Tensor Halves(std::initializer_list<uint16_t> bits) {
  const Tensor stored = Vector<uint16_t>(bits);
  return stored.WithInfo({DataType::Float16, stored.Info().shape});
}

/// Whatever the shape rule claims with one input's values, dimensions or rank hidden must be true.
void ExpectSoundShapes(const Operator& op, Inputs inputs, const Shape& actual) {
  std::vector<const TensorView*> views;
  for (const std::optional<Tensor>& input : inputs) {
    views.push_back(input ? &input->View() : nullptr);
  }
  for (const TensorView*& view : views) {
    const TensorView* known = view;
    if (known == nullptr || known->Info().quantization.IsPerAxis()) {
      continue;
    }
    const Shape& shape = known->GetShape();
    std::vector<Shape> partial_shapes = {shape, Shape::OfRank(shape.Rank()), Shape::Unranked()};
    for (int axis = 0; axis < shape.Rank(); ++axis) {
      partial_shapes.emplace_back(shape)[axis] = Shape::kUnknown;
    }
    for (const Shape& partial : partial_shapes) {
      const TensorView hidden(nullptr, {known->Type(), partial, known->Info().quantization});
      view = &hidden;
      const Shape claimed = InferOutputs(op, Operands(views), std::nullopt)[0].shape;
      EXPECT_TRUE(Fits(actual, claimed)) << ToString(partial) << " gives " << ToString(claimed);
      view = known;
    }
  }
}

/// The result is asked for in the encoding of `expected`.
void Check(const char* name, const Operator& op, Inputs inputs, const Tensor& expected,
           double tolerance = 0) {
  SCOPED_TRACE(name);
  const Tensor actual = Evaluate(op, inputs, expected.Info().GetEncoding())[0];
  EXPECT_TRUE(Matches(actual.View(), expected.View(), tolerance));
  ExpectSoundShapes(op, inputs, expected.Info().shape);
}

void CheckFails(const Operator& op, Inputs inputs, std::string_view words) {
  EXPECT_TRUE(Fails([&] { Evaluate(op, inputs); }, ErrorCode::InvalidArgument, words)) << words;
}

TEST(Kernels, UnaryFunctions) {
  struct Case {
    ops::Unary unary;
    float x;
    float y;
  };
  constexpr auto kCases = std::to_array<Case>({
      {{UnaryFunction::Abs}, -2, 2},
      {{UnaryFunction::Negate}, 2, -2},
      {{UnaryFunction::Exp}, 1, 2.7182818},
      {{UnaryFunction::Log}, 2, 0.6931472},
      {{UnaryFunction::Sqrt}, 9, 3},
      {{UnaryFunction::ReciprocalSqrt}, 16, 0.25},
      {{UnaryFunction::Reciprocal}, -8, -0.125},
      {{UnaryFunction::Floor}, -1.5, -2},
      {{UnaryFunction::Ceil}, -1.5, -1},
      {{UnaryFunction::Round}, 2.5, 2},
      {{UnaryFunction::Sigmoid}, 1, 0.7310586},
      {{UnaryFunction::Sigmoid}, -1000, 0},
      {{UnaryFunction::Tanh}, 1, 0.7615942},
      {{UnaryFunction::Erf}, 1, 0.8427008},
      {{UnaryFunction::LeakyRelu, 0.25}, -2, -0.5},
      {{UnaryFunction::Elu, 2}, -1, -1.2642411},
      {{UnaryFunction::HardSigmoid, 0.25, 0.5}, 1, 0.75},
      {{UnaryFunction::HardSigmoid, 0.25, 0.5}, kNaN, kNaN},
      {{UnaryFunction::HardSwish}, -1.5, -0.375},
      {{UnaryFunction::Silu}, 2, 1.7615942},
      {{UnaryFunction::Gelu}, 1, 0.8413447},
      {{UnaryFunction::GeluTanh}, 1, 0.8411920},
  });
  for (const auto& [unary, x, y] : kCases) {
    Check(Operator(unary).Describe().c_str(), unary, {Floats({x})}, Floats({y}), 3e-7);
  }
  Check("wide integers", ops::Unary{}, {Integers({-kHighest, kLowest, 3})},
        Integers({kHighest, kLowest, 3}));
  Check("quantized", ops::Unary{UnaryFunction::Sigmoid}, {Vector<int8_t>({3, 127}, {1, 3})},
        Vector<int8_t>({0, 127}, {1.0F / 256, -128}));
}

TEST(Kernels, Clamp) {
  Check("floats", ops::Clamp{0, 6}, {Floats({-1, 3, 7, kNaN})}, Floats({0, 3, 6, kNaN}));
  Check("crossed bounds", ops::Clamp{2, 1}, {Floats({0, 3})}, Floats({1, 1}));
  Check("wide integers", ops::Clamp{0}, {Integers({-4, kHighest - 1})},
        Integers({0, kHighest - 1}));
  const Quantization coarse(4, -100);
  Check("bounds are quantized", ops::Clamp{0, 6}, {Vector<int8_t>({-128, -99, 0}, coarse)},
        Vector<int8_t>({-100, -99, -98}, coarse));
}

TEST(Kernels, BinaryFunctions) {
  struct Case {
    BinaryFunction function;
    float real;
    int32_t integer;
  };
  constexpr auto kMinusSevenAndTwo = std::to_array<Case>({
      {BinaryFunction::Add, -5, -5},
      {BinaryFunction::Subtract, -9, -9},
      {BinaryFunction::Multiply, -14, -14},
      {BinaryFunction::Divide, -3.5, -3},
      {BinaryFunction::Power, 49, 49},
      {BinaryFunction::Minimum, -7, -7},
      {BinaryFunction::Maximum, 2, 2},
      {BinaryFunction::SquaredDifference, 81, 81},
      {BinaryFunction::PRelu, -14, -14},
  });
  for (const auto& [function, real, integer] : kMinusSevenAndTwo) {
    const Operator op = ops::Binary{function};
    Check(op.Describe().c_str(), op, {Floats({-7}), Floats({2})}, Floats({real}));
    Check(op.Describe().c_str(), op, {Vector<int32_t>({-7}), Vector<int32_t>({2})},
          Vector<int32_t>({integer}));
  }
  Check("both broadcast", ops::Binary{}, {Floats({2, 1}, {10, 20}), Ramp({3})},
        Floats({2, 3}, {11, 12, 13, 21, 22, 23}));
  Check("empty", ops::Binary{}, {Ramp({0, 1}), Ramp({3})}, Ramp({0, 3}));
  Check("NaN wins", ops::Binary{BinaryFunction::Maximum}, {Floats({kNaN, 1}), Floats({1, kNaN})},
        Floats({kNaN, kNaN}));
}

TEST(Kernels, IntegerArithmeticAtItsLimits) {
  const ops::Binary divide{BinaryFunction::Divide};
  const ops::Binary power{BinaryFunction::Power};
  Check("wraps", ops::Binary{}, {Vector<int8_t>({127}), Vector<int8_t>({1})},
        Vector<int8_t>({-128}));
  Check("lowest by -1", divide, {Integers({kLowest}), Integers({-1})}, Integers({kLowest}));
  Check("unsigned", divide, {Vector<uint64_t>({~0ULL}), Vector<uint64_t>({2})},
        Vector<uint64_t>({kHighest}));
  Check("powers", power, {Integers({3, 2, -1, -1}), Integers({39, -1, -3, -2})},
        Integers({4052555153018976267, 0, -1, 1}));
  CheckFails(divide, {Integers({1}), Integers({0})}, "divided by zero");
  CheckFails(power, {Integers({0}), Integers({-1})}, "negative power");
}

TEST(Kernels, QuantizedArithmeticRoundsTiesToEvenAndSaturates) {
  const Tensor a = Vector<int8_t>({2, 4, 127}, {0.5, 1});   // 0.5, 1.5, 63
  const Tensor b = Vector<int8_t>({-1, -1, 127}, {2, -2});  // 2, 2, 258
  const Quantization output(1, 3);
  Check("add", ops::Binary{}, {a, b}, Vector<int8_t>({5, 7, 127}, output));
  Check("subtract", ops::Binary{BinaryFunction::Subtract}, {a, b},
        Vector<int8_t>({1, 3, -128}, output));
  Check("multiply", ops::Binary{BinaryFunction::Multiply}, {a, b},
        Vector<int8_t>({0, 2, 127}, {2, 0}));
  Check("float result", ops::Binary{}, {a, b}, Floats({2.5, 3.5, 321}));
}

TEST(Kernels, Conversions) {
  Check("saturates", ops::Cast{DataType::Int8}, {Floats({-1.9, 1e9, -kInfinity, kNaN})},
        Vector<int8_t>({-1, 127, -128, 0}));
  Check("to int64", ops::Cast{DataType::Int64}, {Floats({1e30, -1e30})},
        Integers({kHighest, kLowest}));
  Check("wraps", ops::Cast{DataType::UInt8}, {Integers({-1, 257})}, Vector<uint8_t>({255, 1}));
  Check("to bool", ops::Cast{DataType::Bool}, {Floats({0, 0.25})}, Vector<bool>({false, true}));
  Check("rounds once", ops::Cast{}, {Integers({(1LL << 60) + (1LL << 36) + 1})},
        Floats({0x1p60F + 0x1p37F}));
  Check("widens", ops::Cast{}, {Halves({0x3C00, 0xC100})}, Floats({1, -2.5}));
  Check("narrows", ops::Cast{DataType::Float16}, {Floats({1, 1e6})}, Halves({0x3C00, 0x7C00}));

  const Encoding odd{DataType::UInt8, {2, 5}};
  Check("ties", ops::Quantize{odd}, {Floats({1, 3, 5, -1, -3, kInfinity, -100, kNaN})},
        Vector<uint8_t>({5, 7, 7, 5, 3, 255, 0, 5}, odd.quantization));
  Check("requantizes", ops::Quantize{odd}, {Vector<int8_t>({-7, 2}, {1, -8})},
        Vector<uint8_t>({5, 10}, odd.quantization));
  const Quantization columns({1, 0.5}, {0, 1}, 1);
  const Tensor stored = MakeTensor<int8_t>({2, 2}, {1, 5, 3, 9}, columns);
  Check("by axis", ops::Quantize{{DataType::Int8, columns}}, {Ramp({2, 2})}, stored);
  Check("back by axis", ops::Dequantize{}, {stored}, Ramp({2, 2}));
  Check("unsigned", ops::Dequantize{}, {Vector<uint8_t>({0, 255}, odd.quantization)},
        Floats({-10, 500}));
  Check("same bytes", ops::Reinterpret{odd}, {Vector<int8_t>({-1})},
        Vector<uint8_t>({255}, odd.quantization));
}

TEST(Kernels, Convolution) {
  using ops::Convolution;
  using ops::Padding;
  const Tensor data = Ramp({1, 5, 1});
  const Tensor pair = Signal({1, 10});
  Check("same upper", Convolution{{.padding = Padding::SameUpper}}, {data, pair},
        Signal({21, 32, 43, 54, 5}));
  Check("same lower", Convolution{{.padding = Padding::SameLower}}, {data, pair},
        Signal({10, 21, 32, 43, 54}));
  Check("same, dilated", Convolution{{.dilations = {2}, .padding = Padding::SameUpper}},
        {data, pair}, Signal({20, 31, 42, 53, 4}));
  Check("strided", Convolution{{.strides = {2}, .pads_after = {3}}}, {data, pair, Floats({0.5})},
        Signal({21.5, 43.5, 5.5, 0.5}));
  Check("groups", Convolution{.groups = 2},
        {Ramp({1, 2, 2, 2}), Floats({4, 1, 2, 1}, {1, 1, 1, -1, 2, 0, 0, 2})},
        Floats({1, 2, 1, 4}, {4, -2, 4, 8, 12, -2, 12, 16}));
  Check("three axes", Convolution{}, {Ramp({1, 2, 2, 2, 1}), Floats({1, 2, 1, 1, 1}, {1, 10})},
        Floats({1, 1, 2, 2, 1}, {51, 62, 73, 84}));
  Check("a batch", Convolution{}, {Ramp({2, 1, 5}), Ramp({1, 1, 5})}, Floats({2, 1, 1}, {55, 130}));
}

TEST(Kernels, QuantizedConvolution) {
  const Tensor data = MakeTensor<uint8_t>({1, 1, 2}, {130, 126}, {0.5, 128});
  const Tensor weights = MakeTensor<int8_t>({2, 1, 2}, {3, 1, 100, -100}, {{0.25, 1}, {0, 0}, 0});
  const Tensor bias = Vector<int32_t>({1, 0});
  const ops::Convolution op;
  Check("sums", op, {data, weights, bias}, MakeTensor<int32_t>({1, 1, 2}, {5, 400}));
  Check("floats", op, {data, weights, bias}, Floats({1, 1, 2}, {0.625, 200}));
  Check("requantized", op, {data, weights, bias},
        MakeTensor<uint8_t>({1, 1, 2}, {12, 255}, {0.25, 10}));
  Check("float data", op, {Ramp({1, 1, 2}), weights}, Floats({1, 1, 2}, {1.25, -100}));
  Check("padding is the zero point", ops::Convolution{{.pads_before = {1}}},
        {data, MakeTensor<uint8_t>({1, 2, 2}, {9, 9, 8, 5}, {1, 5})},
        MakeTensor<int32_t>({1, 1, 1}, {6}));
  Check("a sum past 32 bits", op,
        {MakeTensor<int16_t>({1, 1, 1}, {2}, {1, 0}), MakeTensor<int8_t>({1, 1, 1}, {3}, {1, 0}),
         Integers({1LL << 33})},
        MakeTensor<int16_t>({1, 1, 1}, {8192}, {0x1p20, 0}));
}

TEST(Kernels, MatMul) {
  using ops::MatMul;
  Check("bias", MatMul{}, {Ramp({2, 3}), Ramp({3, 2}), Floats({0.5, 0})},
        Floats({2, 2}, {22.5, 28, 49.5, 64}));
  Check("transposed a", MatMul{.transpose_a = true}, {Ramp({3, 2}), Ramp({3, 1})},
        Floats({2, 1}, {22, 28}));
  Check("transposed b", MatMul{.transpose_b = true}, {Ramp({3}), Ramp({2, 3})}, Floats({14, 32}));
  Check("vectors", MatMul{}, {Ramp({3}), Ramp({3})}, Floats({}, {14}));
  Check("batches", MatMul{}, {Ramp({2, 1, 1, 2}), Ramp({2, 2, 1})},
        Floats({2, 2, 1, 1}, {5, 11, 11, 25}));
  Check("no depth", MatMul{}, {Ramp({1, 0}), Ramp({0, 2}), Ramp({2})}, Ramp({1, 2}));
  Check("sums in double", MatMul{}, {Floats({1e8, 1, -1e8}), Floats({1, 1, 1})}, Floats({}, {1}));
  Check("float16", MatMul{}, {Halves({0x3C00, 0x4000}), Halves({0x4000, 0x4000})}, Floats({}, {6}));
  Check("column scales", MatMul{},
        {Vector<int8_t>({2, 3}, {1, 1}),
         MakeTensor<int8_t>({2, 2}, {1, 2, 3, 4}, {{1, 2}, {0, 1}, 1})},
        Floats({7, 14}));
}

TEST(Kernels, Pooling) {
  using ops::Pooling;
  constexpr auto kAverage = ops::PoolingFunction::Average;
  const ops::Window padded{.strides = {2}, .pads_before = {1}, .pads_after = {1}};
  Check("padding never wins", Pooling{.kernel = {2}, .window = padded}, {Signal({-1, -2, -3, -4})},
        Signal({-1, -2, -4}));
  Check("no window starts in padding", Pooling{.kernel = {2}, .window = padded, .ceil_mode = true},
        {Ramp({1, 3, 1})}, Signal({1, 3}));
  Check("padding left out", Pooling{kAverage, {3}, padded, true}, {Ramp({1, 4, 1})},
        Signal({1.5, 3, 4}));
  Check("padding counts, overhang does not", Pooling{kAverage, {3}, padded, true, true},
        {Ramp({1, 4, 1})}, Signal({1, 3, 2}));
  Check("dilated", Pooling{kAverage, {2}, {.dilations = {2}}}, {Ramp({1, 3, 2})},
        Floats({1, 1, 2}, {3, 4}));
  Check("NaN wins", Pooling{.kernel = {3}}, {Signal({1, kNaN, 2})}, Signal({kNaN}));
  Check("quantized ties", Pooling{kAverage, {2}},
        {MakeTensor<int8_t>({1, 3, 1}, {1, 2, 3}, {1, 1})},
        MakeTensor<int8_t>({1, 2, 1}, {1, 3}, {1, 1}));
  const Tensor image = Floats({1, 2, 3, 1}, {0, 9, 0, 9, 1, 10});
  Check("indices", ops::MaxPoolingIndices{{.kernel = {2, 2}}}, {image},
        MakeTensor<int64_t>({1, 1, 2, 1}, {1, 5}));
  Check("column major", ops::MaxPoolingIndices{{.kernel = {2, 2}}, true}, {image},
        MakeTensor<int64_t>({1, 1, 2, 1}, {2, 5}));
}

TEST(Kernels, Reshaping) {
  const Tensor data = Ramp({2, 1, 3});
  Check("rest", ops::Reshape{}, {data, Integers({-1, 2})}, Ramp({3, 2}));
  Check("copy", ops::Reshape{true}, {data, Integers({0, -1})}, Ramp({2, 3}));
  Check("zero", ops::Reshape{}, {Ramp({2, 0}), Integers({0, 7})}, Ramp({0, 7}));
  Check("flatten", ops::Flatten{3}, {data}, Ramp({6, 1}));
  Check("squeeze all", ops::Squeeze{}, {data}, Ramp({2, 3}));
  Check("squeeze", ops::Squeeze{}, {Ramp({1, 2, 1}), Integers({-1})}, Ramp({1, 2}));
  Check("unsqueeze", ops::Unsqueeze{}, {Ramp({2, 3}), Integers({-1, 0})}, Ramp({1, 2, 3, 1}));
  Check("shape", ops::Shape{-2, 9}, {data}, Integers({1, 3}));
  Check("no dimensions", ops::Shape{2, 1}, {data}, Integers({}));
  Check("rank", ops::Rank{}, {data}, MakeTensor<int32_t>({}, {3}));
}

TEST(Kernels, Movement) {
  const Tensor data = Ramp({2, 3});
  Check("reverse axes", ops::Transpose{}, {data}, Floats({3, 2}, {1, 4, 2, 5, 3, 6}));
  Check("transpose", ops::Transpose{{2, 0, 1}}, {Ramp({2, 2, 2})},
        Floats({2, 2, 2}, {1, 3, 5, 7, 2, 4, 6, 8}));
  Check("concat", ops::Concat{-1}, {Ramp({2, 1}), Ramp({2, 0}), data},
        Floats({2, 4}, {1, 1, 2, 3, 2, 4, 5, 6}));
  Check("gather", ops::Gather{1}, {data, MakeTensor<int32_t>({1, 2}, {-1, 0})},
        Floats({2, 1, 2}, {3, 1, 6, 4}));
  Check("paired batches", ops::Gather{1, 1}, {data, Integers({2, 0})}, Floats({3, 4}));
  Check("expand", ops::Expand{}, {Ramp({2, 1}), Integers({1, 1, 2})},
        Floats({1, 2, 2}, {1, 1, 2, 2}));
  CheckFails(ops::Gather{}, {data, Integers({2})}, "index 2 is out of range");
  CheckFails(ops::Gather{}, {data, Integers({-3})}, "index -3 is out of range");

  const auto uneven = Evaluate(ops::Split{0, 4}, Inputs{Ramp({5})});
  EXPECT_TRUE(Matches(uneven[1].View(), Floats({3, 4}).View()));
  EXPECT_TRUE(Matches(uneven[2].View(), Floats({5}).View()));
  EXPECT_EQ(uneven[3].Info().shape, Shape{0});
  const auto sized = Evaluate(ops::Split{1, 2}, Inputs{data, Integers({1, -1})});
  EXPECT_TRUE(Matches(sized[1].View(), Floats({2, 2}, {2, 3, 5, 6}).View()));
}

TEST(Kernels, Slice) {
  const auto check = [](int64_t start, int64_t end, int64_t step, const Tensor& expected) {
    Check("a vector", ops::Slice{},
          {Ramp({5}), Integers({start}), Integers({end}), std::nullopt, Integers({step})},
          expected);
  };
  check(1, kHighest, 2, Floats({2, 4}));
  check(-1, kLowest, -2, Floats({5, 3, 1}));
  check(kHighest, 0, -1, Floats({5, 4, 3, 2}));
  check(3, kLowest, kLowest, Floats({4}));
  check(kLowest, -1, kHighest, Floats({1}));
  check(3, 1, 1, Floats({}));
  Check("listed axes", ops::Slice{}, {Ramp({2, 3}), Integers({1}), Integers({3}), Integers({-1})},
        Floats({2, 2}, {2, 3, 5, 6}));
}

TEST(Kernels, Pad) {
  using ops::Pad;
  using ops::PadMode;
  const Tensor data = Ramp({3});
  const Tensor pads = Integers({5, 1});
  Check("reflect", Pad{PadMode::Reflect}, {data, pads}, Floats({2, 1, 2, 3, 2, 1, 2, 3, 2}));
  Check("symmetric", Pad{PadMode::Symmetric}, {data, pads}, Floats({2, 3, 3, 2, 1, 1, 2, 3, 3}));
  Check("edge", Pad{PadMode::Edge}, {data, pads}, Floats({1, 1, 1, 1, 1, 1, 2, 3, 3}));
  Check("wrap", Pad{PadMode::Wrap}, {data, pads}, Floats({2, 3, 1, 2, 3, 1, 2, 3, 1}));
  Check("crop, then wrap", Pad{PadMode::Wrap}, {data, Integers({-1, 2})}, Floats({2, 3, 2, 3}));
  Check("constant", Pad{}, {Ramp({2, 2}), Integers({1, -1}), Floats({9}), Integers({1})},
        Floats({2, 2}, {9, 1, 9, 3}));
  Check("nothing but padding", Pad{}, {Ramp({0}), Integers({1, 1})}, Floats({0, 0}));
  Check("zero point", Pad{}, {Vector<int8_t>({1}, {1, -5}), Integers({0, 1})},
        Vector<int8_t>({1, -5}, {1, -5}));
}

TEST(Kernels, Reduce) {
  struct Case {
    ReduceFunction function;
    float of_1_2_5_6;
    float of_3_4_7_8;
    float of_nothing;
    int64_t of_minus_8_and_3;
  };
  constexpr auto kCases = std::to_array<Case>({
      {ReduceFunction::Sum, 14, 22, 0, -5},
      {ReduceFunction::Mean, 3.5, 5.5, kNaN, -2},
      {ReduceFunction::Product, 60, 672, 1, -24},
      {ReduceFunction::Minimum, 1, 3, kInfinity, -8},
      {ReduceFunction::Maximum, 6, 8, -kInfinity, 3},
  });
  for (const Case& item : kCases) {
    const Operator op = ops::Reduce{item.function};
    SCOPED_TRACE(op.Describe());
    Check("two axes", op, {Ramp({2, 2, 2}), Integers({0, -1, 2})},
          Floats({item.of_1_2_5_6, item.of_3_4_7_8}));
    Check("nothing", op, {Ramp({1, 0}), Integers({1})}, Floats({item.of_nothing}));
    Check("integers", op, {Integers({-8, 3})}, MakeTensor<int64_t>({}, {item.of_minus_8_and_3}));
  }
  Check("no axes", ops::Reduce{}, {Ramp({2}), Integers({})}, Ramp({2}));
  Check("all axes", ops::Reduce{.keep_axes = true, .empty_means_all = true},
        {Ramp({2, 2}), Integers({})}, Floats({1, 1}, {10}));
  const ops::Reduce maximum{ReduceFunction::Maximum};
  Check("NaN wins", maximum, {Floats({1, kNaN, 2})}, Floats({}, {kNaN}));
  Check("no integers", maximum, {Integers({})}, MakeTensor<int64_t>({}, {kLowest}));
  Check("no booleans", maximum, {Vector<bool>({})}, MakeTensor<bool>({}, {false}));
  Check("quantized mean", ops::Reduce{ReduceFunction::Mean}, {Vector<uint8_t>({12, 13}, {2, 10})},
        MakeTensor<uint8_t>({}, {3}, {2, 1}));
}

TEST(Kernels, ArgReduceAndSoftmax) {
  const Tensor ties = Floats({3, 2}, {5, 0, 1, 7, 5, 0});
  Check("first largest", ops::ArgReduce{.axis = 0}, {ties}, Integers({0, 1}));
  Check("last smallest", ops::ArgReduce{true, 0, true, true, DataType::Int32}, {ties},
        MakeTensor<int32_t>({1, 2}, {1, 2}));
  Check("wide integers", ops::ArgReduce{}, {Integers({kHighest - 1, kHighest})},
        MakeTensor<int64_t>({}, {1}));
  constexpr float kLogThree = 1.0986123;
  Check("large inputs", ops::Softmax{0}, {Floats({2, 2}, {1e4, 0, 1e4, kLogThree})},
        Floats({2, 2}, {0.5, 0.25, 0.5, 0.75}), 1e-7);
  Check("logarithm", ops::Softmax{-1, -2, true}, {Floats({0, 500})}, Floats({0, -1000}));
  Check("quantized", ops::Softmax{},
        {MakeTensor<int8_t>({2, 2}, {4, 5, -128, 127}, {kLogThree, 9})},
        MakeTensor<int8_t>({2, 2}, {-64, 64, -128, 127}, {1.0F / 256, -128}));
}

TEST(Kernels, Resize) {
  using ops::CoordinateMapping;
  using ops::NearestRounding;
  using ops::Resize;
  constexpr auto kLinear = ops::Interpolation::Linear;
  const auto check = [](const char* name, const Resize& op, const Tensor& data,
                        const Tensor& result) {
    Check(name, op, {data, std::nullopt, std::nullopt, Integers({result.Info().shape[0]})}, result,
          1e-6);
  };
  check("ties down", {}, Ramp({4}), Floats({1, 3}));
  check("ties up", {.rounding = NearestRounding::HalfUp}, Ramp({4}), Floats({2, 4}));
  check("a tie that a rounded scale would miss", {.rounding = NearestRounding::HalfUp}, Ramp({18}),
        Floats({2, 4, 7, 10, 12, 15, 17}));
  check("ceil", {.mapping = CoordinateMapping::Asymmetric, .rounding = NearestRounding::Ceil},
        Ramp({2}), Floats({1, 2, 2, 2}));
  check("unshifted",
        {.mapping = CoordinateMapping::HalfPixelUnshifted, .rounding = NearestRounding::Floor},
        Ramp({4}), Floats({2, 4}));
  check("linear", {{}, kLinear}, Floats({0, 4}), Floats({0, 1, 3, 4}));
  check("corners", {{}, kLinear, CoordinateMapping::AlignCorners}, Floats({0, 4}),
        Floats({0, 2, 4}));
  check("one output", {{}, kLinear, CoordinateMapping::HalfPixelOrZero}, Ramp({4}), Floats({1}));
  check("cubic", {{}, ops::Interpolation::Cubic, CoordinateMapping::Asymmetric},
        Floats({0, 32, 0, 0}), Floats({0, 19, 32, 19, 0, -3, 0, 0}));
  check("antialias", {.interpolation = kLinear, .antialias = true}, Floats({0, 8, 16, 24}),
        Floats({5, 19}));
  check("exclude outside", {.interpolation = kLinear, .antialias = true, .exclude_outside = true},
        Floats({0, 7, 14, 21}), Floats({5, 16}));
  check("quantized ties", {{}, kLinear}, Vector<uint8_t>({11, 13}, {1, 11}),
        Vector<uint8_t>({11, 11, 13, 13}, {1, 11}));
  Check("symmetric", Resize{{}, kLinear, CoordinateMapping::HalfPixelSymmetric},
        {Ramp({5}), std::nullopt, Floats({0.5})}, Floats({2, 4}));
  Check("two axes", Resize{{-1, 0}, kLinear, CoordinateMapping::Asymmetric},
        {Ramp({2, 2}), Floats({}), Floats({1.5, 2})},
        Floats({4, 3}, {1, 5.0 / 3, 2, 2, 8.0 / 3, 3, 3, 11.0 / 3, 4, 3, 11.0 / 3, 4}), 1e-6);
  Check("crop", Resize{.mapping = CoordinateMapping::CropAndResize, .extrapolation = -1},
        {Ramp({3}), Floats({0.5, 1.5}), Floats({}), Integers({3})}, Floats({2, 3, -1}));
}

}  // namespace
}  // namespace tenon::testing
