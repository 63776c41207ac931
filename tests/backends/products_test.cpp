// Convolutions and matrix products, alone and with what fuses into them.
#include <cmath>

#include "backends/harness.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

using ops::BinaryFunction;
using ops::UnaryFunction;

constexpr float kWeightScale = 0.01F;

Encoding WeightEncoding(Case& c, DataType data, int64_t channels, int axis) {
  if (IsFloat(data) || c.OneIn(3)) {
    return c.AnyEncoding(data, kWeightScale);
  }
  const bool is_symmetric = !c.OneIn(4);
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  for (int64_t channel = 0; channel < channels; ++channel) {
    const Quantization one = c.AnyEncoding(DataType::Int8, kWeightScale).quantization;
    scales.push_back(one.Scale());
    zero_points.push_back(is_symmetric ? 0 : one.ZeroPoint());
  }
  return {DataType::Int8, {scales, zero_points, axis}};
}

/// Weights that are not constant are packed in every run.
TensorId AddWeights(Case& c, const Tensor& values) {
  return c.OneIn(6) ? c.Input(values) : c.Constant(values);
}

/// Adds the bias, and an encoding that few results saturate.
TensorId AddProduct(Case& c, const Operator& op, TensorId data, TensorId weights, int64_t channels,
                    int64_t depth) {
  const DataType type = c.InfoOf(data).type;
  const bool is_float = IsFloat(type);
  const TensorId bias = c.OneIn(4)
                            ? TensorId{}
                            : c.Constant(c.Random({is_float ? type : DataType::Int32}, {channels}));
  c.SetSumLength(depth);
  const DataType result = is_float ? type : c.OneOf({DataType::Int8, DataType::UInt8});
  return c.Add(op, {data, weights, bias},
               c.AnyEncoding(result, 0.04F * std::sqrt(static_cast<float>(depth))));
}

/// Any of a convolution's sizes, with the kernel and the window given for each spatial axis.
struct ConvolutionSize {
  Shape data;
  std::vector<int64_t> kernel;
  int64_t outputs = 1;
  ops::Convolution op{};
  /// Makes the convolution a transposed one.
  std::optional<std::vector<int64_t>> output_padding{};
};

TensorId AddConvolution(Case& c, TensorId data, const ConvolutionSize& size) {
  Shape weights{size.outputs};
  for (const int64_t length : size.kernel) {
    weights.Append(length);
  }
  weights.Append(size.data[size.data.Rank() - 1] / size.op.groups);
  const Tensor values = c.Random(WeightEncoding(c, c.InfoOf(data).type, size.outputs, 0), weights);
  const Operator op = size.output_padding
                          ? Operator(ops::TransposedConvolution{size.op.window, size.op.groups,
                                                                *size.output_padding})
                          : size.op;
  return AddProduct(c, op, data, AddWeights(c, values), size.outputs,
                    weights.ElementCount() / size.outputs);
}

void CheckConvolution(Case& c, DataType type, const ConvolutionSize& size) {
  const TensorId data = c.Input(c.Random(c.AnyEncoding(type), size.data), c.AnyGaps());
  c.Output(AddConvolution(c, data, size), c.OneOf({Gaps::None, Gaps::Pixels}));
  c.ExpectNoCopies();
}

/// Any window over one or two axes, which may lie wholly in the padding.
ConvolutionSize AnyWindow(Case& c, int64_t channels, int64_t widest) {
  ConvolutionSize size{{c.OneOf({1, 1, 2})}, {}};
  ops::Window& window = size.op.window;
  for (int64_t axes = c.OneOf({1, 2, 2, 2}); axes > 0; --axes) {
    const int64_t kernel = c.OneOf({1, 2, 3, 3, 3, 4, 5, 5, 7});
    const int64_t dilation = c.OneOf({1, 1, 1, 2, 3});
    const int64_t before = c.Between(0, kernel + 1);
    const int64_t after = c.Between(0, kernel + 1);
    const int64_t least = std::max<int64_t>(1, (kernel - 1) * dilation + 1 - before - after);
    size.data.Append(least + c.Between(0, axes == 1 ? widest : 6));
    size.kernel.push_back(kernel);
    window.strides.push_back(c.OneOf({1, 1, 1, 2, 2, 3, 4}));
    window.dilations.push_back(dilation);
    window.pads_before.push_back(before);
    window.pads_after.push_back(after);
  }
  size.data.Append(channels);
  return size;
}

ConvolutionSize Square(int64_t side, int64_t inputs, int64_t outputs, int64_t kernel,
                       int64_t stride = 1, int64_t groups = 1) {
  return {{1, side, side, inputs},
          {kernel, kernel},
          outputs,
          {{.strides = {stride, stride}, .padding = ops::Padding::SameUpper}, groups}};
}

TEST(Convolutions, MatchOverAnyWindowAndGroups) {
  CheckCases(300, [](Case& c, int) {
    const int64_t groups = c.OneOf({1, 1, 1, 2, 3});
    ConvolutionSize size = AnyWindow(c, groups * c.OneOf({1, 2, 3, 3, 5, 8, 16, 17, 21}), 9);
    size.op.groups = groups;
    size.outputs = groups * c.OneOf({1, 3, 4, 8, 9, 16, 20, 24, 33});
    // The bound is that of a direct sum. winograd_test.cpp has that of the other method.
    c.SumDirectly();
    CheckConvolution(c, c.AnyType(), size);
  });
}

TEST(Convolutions, MatchWithGroupsNoWiderThanAVector) {
  CheckCases(90, [](Case& c, int) {
    const int64_t channels = c.OneOf({8, 16, 24, 24, 272});
    ConvolutionSize size = AnyWindow(c, channels, channels > 24 ? 3 : 12);
    size.op.groups = channels / c.OneOf({2, 4, 8});
    size.outputs = channels;
    CheckConvolution(c, DataType::Float32, size);
  });
}

TEST(Convolutions, MatchDepthwiseOverAnyWindowAndMultiplier) {
  CheckCases(400, [](Case& c, int) {
    const int64_t channels = c.OneOf({2, 3, 4, 7, 8, 9, 15, 16, 17, 24, 32, 35});
    ConvolutionSize size = AnyWindow(c, channels, 36);
    size.op.groups = channels;
    size.outputs = channels * c.OneOf({1, 1, 1, 1, 2, 3});
    CheckConvolution(c, c.AnyType(), size);
  });
}

TEST(Convolutions, MatchDepthwiseWhereRowsOfBytesShareAVector) {
  CheckCases(36, [](Case& c, int seed) {
    const int64_t channels = c.OneOf({8, 8, 16, 32, 72});
    const int64_t stride = 1 + seed % 2;
    CheckConvolution(
        c, seed % 4 < 2 ? DataType::Int8 : DataType::UInt8,
        {{1, (1 + seed / 2) * stride, c.Between(1, 9), channels},
         {3, 3},
         channels,
         {{.strides = {stride, stride}, .padding = ops::Padding::SameUpper}, channels}});
  });
}

TEST(Convolutions, MatchDepthwiseWhereDilatedRowsAreLong) {
  CheckCases(60, [](Case& c, int) {
    const int64_t dilation = c.Between(2, 4);
    const int64_t channels = c.OneOf({5, 16, 27});
    const ops::Window window{.dilations = {c.Between(1, 2), dilation},
                             .pads_before = {1, c.Between(0, 3 * dilation)},
                             .pads_after = {1, c.Between(0, 3 * dilation)}};
    const DataType type = c.AnyType();
    const Shape image{1, 3, 12 * dilation + c.Between(0, 9), channels};
    c.Output(c.Add(ops::Convolution{window, channels},
                   {c.Input(c.Random(c.AnyEncoding(type), image), c.AnyGaps()),
                    c.Constant(c.Random(c.AnyEncoding(type), {channels, 3, c.Between(2, 7), 1}))},
                   c.AnyEncoding(type, 0.2F)),
             c.OneOf({Gaps::None, Gaps::Pixels}));
    c.SetSumLength(21);
  });
}

TEST(Convolutions, MatchDepthwiseWhereTapsOrWindowsLieFarApart) {
  CheckCases(40, [](Case& c, int seed) {
    const int64_t far = c.OneOf({9, 40, 3000});
    const int64_t channels = c.OneOf({8, 40, 300});
    const ops::Window window{.strides = {1, seed % 2 == 0 ? far : c.Between(1, 2)},
                             .dilations = {1, seed % 2 == 0 ? c.Between(1, 2) : far},
                             .pads_before = {1, far},
                             .pads_after = {1, far}};
    const TensorId data =
        c.Input(c.Random(c.AnyEncoding(c.AnyType()), {1, 2, c.Between(5, 90), channels}));
    const Tensor weights =
        c.Random(WeightEncoding(c, c.InfoOf(data).type, channels, 0), {channels, 3, 3, 1});
    c.Output(
        AddProduct(c, ops::Convolution{window, channels}, data, c.Constant(weights), channels, 9));
  });
}

TEST(Convolutions, MatchAcrossBlocksAndThreads) {
  ConvolutionSize dilated = Square(37, 48, 48, 3, 1, 48);
  dilated.op.window.dilations = {2, 2};
  const std::vector<ConvolutionSize> sizes = {
      Square(45, 3, 24, 3, 2),      Square(33, 3, 16, 7, 2),
      Square(23, 24, 72, 1),        Square(7, 600, 136, 1),
      Square(5, 280, 40, 3),        Square(9, 72, 40, 3),
      Square(17, 300, 150, 1),      Square(14, 64, 128, 1, 2),
      Square(12, 64, 64, 3, 1, 16), Square(57, 40, 40, 3, 1, 40),
      Square(61, 72, 72, 3, 2, 72), Square(7, 392, 392, 5, 1, 392),
      Square(29, 88, 88, 5, 2, 88), Square(19, 24, 24, 7, 1, 24),
      Square(1, 700, 300, 1),       dilated};
  CheckCases(2 * std::ssize(sizes), [&](Case& c, int seed) {
    CheckConvolution(c, seed % 2 == 0 ? DataType::Float32 : DataType::Int8, sizes[seed / 2]);
  });
}

TEST(Convolutions, GiveTheBiasWhereTheImageIsEmpty) {
  CheckCases(8, [](Case& c, int seed) {
    ConvolutionSize size{{1, 3, 0, 4}, {3, 3}, 4, {{.pads_before = {1, 2}, .pads_after = {1, 2}}}};
    size.op.groups = seed % 2 == 0 ? 1 : 4;
    c.Output(AddConvolution(c, c.Input(c.Random(c.AnyEncoding(c.AnyType()), size.data)), size));
  });
}

TensorId AddMatMul(Case& c, TensorId a, int64_t depth, int64_t columns) {
  const Tensor b = c.Random(WeightEncoding(c, c.InfoOf(a).type, columns, 1), {depth, columns});
  return AddProduct(c, ops::MatMul{}, a, AddWeights(c, b), columns, depth);
}

TEST(MatMuls, MatchAtEveryTileEdge) {
  constexpr int kRows = 14;
  constexpr int kColumns = 34;
  for (const DataType type : {DataType::Float32, DataType::Int8}) {
    CheckCases(kRows * kColumns, [&](Case& c, int seed) {
      const int64_t depth = c.Between(1, 35);
      const TensorId a = c.Input(c.Random(c.AnyEncoding(type), {1 + seed % kRows, depth}));
      c.Output(AddMatMul(c, a, depth, 1 + seed / kRows));
    });
  }
}

TEST(MatMuls, MatchAroundTheDepthOfAPiece) {
  CheckCases(60, [](Case& c, int) {
    const int64_t depth = c.OneOf({256, 512, 1024}) + c.Between(-1, 2);
    const TensorId a =
        c.Input(c.Random(c.AnyEncoding(c.AnyType()), {c.OneOf({1, 1, 7, 13}), depth}));
    c.Output(AddMatMul(c, a, depth, c.OneOf({8, 19, 63, 64, 65, 150})));
  });
}

TEST(MatMuls, MatchWhereBytesArePackedInSeveralParts) {
  CheckCases(12, [](Case& c, int seed) {
    const ops::MatMul op{.transpose_b = seed % 2 == 0};
    const int64_t depth = c.Between(500, 700);
    const int64_t columns = c.Between(500, 700);
    const Shape shape = op.transpose_b ? Shape{columns, depth} : Shape{depth, columns};
    const Encoding encoding = WeightEncoding(c, DataType::Int8, columns, op.transpose_b ? 0 : 1);
    const TensorId data =
        c.Input(c.Random(c.AnyEncoding(DataType::Int8), {c.OneOf({1, 5}), depth}));
    c.Output(AddProduct(c, op, data, c.Constant(c.Random(encoding, shape)), columns, depth));
  });
}

TEST(MatMuls, GiveTheBiasForSumsOfNoBytes) {
  CheckCases(24, [](Case& c, int seed) {
    const DataType type = seed % 2 == 0 ? DataType::Int8 : DataType::UInt8;
    const int64_t columns = c.Between(1, 40);
    const Encoding data_encoding{type, {0.01F, seed % 2 * 128 + seed / 2}};
    const TensorId data = c.Input(c.Random(data_encoding, {c.Between(1, 9), 0}));
    const Tensor weights = c.Random(WeightEncoding(c, DataType::Int8, columns, 1), {0, columns});
    c.Output(AddProduct(c, ops::MatMul{}, data, c.Constant(weights), columns, 1));
  });
}

TEST(MatMuls, MatchWithBatchesTransposesAndVectors) {
  CheckCases(250, [](Case& c, int) {
    const DataType type = c.AnyType();
    const ops::MatMul op{c.OneIn(2), c.OneIn(2)};
    const int64_t depth = c.Between(type == DataType::Float32 ? 0 : 1, 40);
    const Shape batch = c.AnyShape(2, 4);
    const auto operand_shape = [&](int64_t other, bool depth_first) {
      Shape shape;
      for (int axis = static_cast<int>(c.Between(0, 2)); axis < 2; ++axis) {
        shape.Append(c.OneIn(3) ? 1 : batch[axis]);
      }
      shape.Append(depth_first ? depth : other);
      shape.Append(depth_first ? other : depth);
      return c.OneIn(6) ? Shape{depth} : shape;
    };
    const int64_t columns = c.Between(1, 70);
    const Shape a = operand_shape(c.Between(1, 30), op.transpose_a);
    const Shape b = operand_shape(columns, !op.transpose_b);
    const Encoding encoding =
        b.Rank() == 1 ? c.AnyEncoding(type, kWeightScale)
                      : WeightEncoding(c, type, columns, b.Rank() - (op.transpose_b ? 2 : 1));
    const TensorId data = c.Input(c.Random(c.AnyEncoding(type), a));
    const TensorId weights =
        c.OneIn(2) ? c.Input(c.Random(encoding, b)) : c.Constant(c.Random(encoding, b));
    c.Output(
        AddProduct(c, op, data, weights, b.Rank() == 1 ? 1 : columns, std::max<int64_t>(depth, 1)));
  });
}

TEST(MatMuls, SumTheLargestBytesWithoutSaturating) {
  CheckCases(4, [](Case& c, int seed) {
    const auto filled = [](const TensorInfo& info, uint8_t byte) {
      return CopyOf(std::vector(info.ByteSize(), byte).data(), info.ByteSize(), info);
    };
    const TensorId a = c.Input(filled({DataType::UInt8, {1 + seed / 2 * 6, 4099}, {1, 0}}, 255));
    const TensorId b = c.Constant(
        filled({DataType::UInt8, {4099, 17}, {1, seed % 2 * 255}}, seed % 2 == 0 ? 255 : 0));
    c.Output(c.Add(ops::MatMul{}, {a, b}, Encoding{DataType::Int8, {2.2e6F, 0}}));
    // Here the scaled sums lie far beyond int32.
    c.Output(c.Add(ops::MatMul{}, {a, b}, Encoding{DataType::Int8, {1e-4F, 0}}));
  });
}

TEST(MatMuls, ShareAConstantThatTheyReadDifferently) {
  CheckCases(8, [](Case& c, int) {
    const DataType type = c.AnyType();
    const TensorId b = c.Constant(c.Random(c.AnyEncoding(type, kWeightScale), {20, 20}));
    for (const bool transposed : {false, false, true}) {
      const TensorId a = c.Input(c.Random(c.AnyEncoding(type), {3, 20}));
      c.Output(AddProduct(c, ops::MatMul{.transpose_b = transposed}, a, b, 20, 20));
    }
  });
}

TensorId MaybeActivate(Case& c, TensorId x, int64_t channels) {
  if (c.OneIn(3)) {
    return x;
  }
  if (c.InfoOf(x).type != DataType::Float32 || c.OneIn(3)) {
    return c.Add(c.OneOf<ops::Clamp>({{0}, {0, 6}, {-1, 1}, {1, -1}}), {x});
  }
  if (c.OneIn(3)) {
    const Shape slopes = c.OneOf<Shape>({{}, {channels}, {1, channels}});
    return c.Add(ops::Binary{BinaryFunction::PRelu}, {x, c.Constant(c.Random({}, slopes))});
  }
  return c.Add(
      ops::Unary{c.OneOf({UnaryFunction::HardSwish, UnaryFunction::Silu, UnaryFunction::Sigmoid,
                          UnaryFunction::LeakyRelu, UnaryFunction::Gelu}),
                 0.1F},
      {x});
}

TensorId AddResidual(Case& c, TensorId x, TensorId residual) {
  const TensorInfo info = c.InfoOf(x);
  return c.Add(ops::Binary{}, c.OneIn(2) ? std::vector{x, residual} : std::vector{residual, x},
               c.AnyEncoding(info.type, info.quantization.Scale()));
}

TEST(Fusion, TakesActivationsAndAResidual) {
  CheckCases(300, [](Case& c, int) {
    const int64_t channels = c.OneOf({3, 8, 16, 24, 37, 70});
    const bool is_matmul = c.OneIn(3);
    const ConvolutionSize size =
        channels % 8 == 0 && c.OneIn(4)
            ? Square(c.Between(1, 6), channels, channels, 3, 1, channels / 4)
            : Square(c.Between(1, 6), c.Between(1, 20), channels, c.OneOf({1, 3}));
    const TensorId data = c.Input(c.Random(c.AnyEncoding(c.AnyType()), size.data));
    TensorId x =
        is_matmul ? AddMatMul(c, data, size.data[3], channels) : AddConvolution(c, data, size);
    const TensorInfo info = c.InfoOf(x);
    const Tensor residual =
        c.Random(c.AnyEncoding(info.type, info.quantization.Scale()), info.shape);
    const bool is_first = c.OneIn(2);
    x = is_first ? MaybeActivate(c, x, channels) : x;
    x = AddResidual(c, x, c.Input(residual, c.OneOf({Gaps::None, Gaps::Pixels})));
    x = !is_first ? MaybeActivate(c, x, channels) : c.Add(ops::Clamp{0}, {x});
    c.Output(x, c.OneOf({Gaps::None, Gaps::Pixels}));
    c.ExpectWorkloads(1);
  });
}

TEST(Convolutions, MatchByWinogradsMethodWithAllThatFuses) {
  CheckCases(60, [](Case& c, int seed) {
    const int64_t groups = c.OneOf({1, 1, 1, 2});
    const int64_t dilation = c.OneOf({1, 1, 1, 2});
    const bool is_deep = seed % 10 == 0;
    const int64_t inputs = is_deep ? 531 : c.OneOf({48, 53, 64});
    const int64_t outputs = c.OneOf({48, 55, 72});
    const int64_t height = dilation * (is_deep ? 8 : c.OneOf({8, 11, 12, 15}));
    const int64_t width = dilation * (is_deep ? 8 : c.OneOf({8, 12, 19}));
    const std::vector<int64_t> before = {c.Between(0, 3), c.Between(0, 3)};
    const std::vector<int64_t> after = {c.Between(0, 2), c.Between(0, 2)};
    const TensorId data = c.Input(
        c.Random(c.AnyEncoding(c.AnyType()),
                 {is_deep ? 1 : c.OneOf({1, 1, 2}), height + 2 * dilation - before[0] - after[0],
                  width + 2 * dilation - before[1] - after[1], groups * inputs}),
        c.AnyGaps());
    const Tensor weights = c.Random(WeightEncoding(c, c.InfoOf(data).type, groups * outputs, 0),
                                    {groups * outputs, 3, 3, inputs});
    const ops::Convolution op{
        {.dilations = {dilation, dilation}, .pads_before = before, .pads_after = after}, groups};
    TensorId x = AddProduct(c, op, data, c.Constant(weights), groups * outputs, 9 * inputs);
    x = c.OneIn(2) ? MaybeActivate(c, x, groups * outputs) : x;
    if (const TensorInfo info = c.InfoOf(x); c.OneIn(2)) {
      const Tensor residual =
          c.Random(c.AnyEncoding(info.type, info.quantization.Scale()), info.shape);
      x = c.Add(ops::Clamp{0},
                {AddResidual(c, x, c.Input(residual, c.OneOf({Gaps::None, Gaps::Pixels})))});
    }
    c.Output(x, c.OneOf({Gaps::None, Gaps::Pixels}));
    c.ExpectKernel("winograd");
  });
}

/// A transposed convolution, or a forward one over three axes.
ConvolutionSize AnyPhases(Case& c) {
  const int64_t groups = c.OneOf({1, 1, 1, 2, 5, 21});
  ConvolutionSize size{{c.OneOf({1, 1, 2})},
                       {},
                       groups * (groups > 2 ? c.OneOf({1, 1, 2}) : c.OneOf({1, 3, 8, 16, 35}))};
  const int64_t rank = c.OneOf({1, 2, 2, 3});
  if (rank < 3 || c.OneIn(3)) {
    size.output_padding.emplace();
  }
  ops::Window& window = size.op.window;
  for (int64_t axes = rank; axes > 0; --axes) {
    const int64_t kernel = c.Between(1, rank == 1 ? 9 : 4);
    const int64_t dilation = c.OneOf({1, 1, 1, 2, 3});
    const int64_t extent = (kernel - 1) * dilation + 1;
    const int64_t length = c.Between(1, axes == 1 && rank < 3 && c.OneIn(5) ? 230 / rank : 5);
    size.data.Append(size.output_padding ? length : length + extent - 1);
    size.kernel.push_back(kernel);
    window.strides.push_back(c.Between(1, rank == 1 ? 6 : 3));
    window.dilations.push_back(dilation);
    window.pads_before.push_back(c.Between(0, extent / 2));
    window.pads_after.push_back(c.Between(0, (extent - 1) / 2));
    if (size.output_padding) {
      size.output_padding->push_back(c.Between(0, 2));
    }
  }
  size.data.Append(groups * (groups > 2 ? 1 : c.OneOf({1, 3, 8, 19})));
  size.op.groups = groups;
  return size;
}

TEST(Convolutions, MatchTransposedAndInThreeDimensionsWithAllThatFuses) {
  CheckCases(400, [](Case& c, int) {
    const ConvolutionSize size = AnyPhases(c);
    const TensorId data = c.Input(c.Random(c.AnyEncoding(c.AnyType()), size.data), c.AnyGaps());
    TensorId x = MaybeActivate(c, AddConvolution(c, data, size), size.outputs);
    if (const TensorInfo info = c.InfoOf(x); c.OneIn(2) && info.shape.ElementCount() > 0) {
      const Tensor residual =
          c.Random(c.AnyEncoding(info.type, info.quantization.Scale()), info.shape);
      x = AddResidual(c, x, c.Input(residual, c.OneOf({Gaps::None, Gaps::Pixels})));
    }
    c.Output(x, c.OneOf({Gaps::None, Gaps::Pixels}));
    c.ExpectWorkloads(c.InfoOf(x).shape.ElementCount() > 0 ? 1 : 0);
  });
}

TEST(Convolutions, MatchOverTheWindowsOfVolumesOfBytes) {
  CheckCases(60, [](Case& c, int seed) {
    const int64_t groups = c.OneOf({1, 1, 2});
    const std::vector<int64_t> strides{c.Between(1, 2), c.OneOf({1, 1, 2}), c.OneOf({1, 1, 2})};
    const ConvolutionSize size{
        {c.Between(1, 2), c.Between(1, 5), c.Between(1, 9), seed % 10 == 0 ? 170 : c.Between(1, 14),
         groups * c.OneOf({3, 4, 8, 16})},
        {c.Between(1, 3), c.OneOf({1, 3, 3}), 3},
        groups * c.OneOf({5, 16, 24}),
        {{.strides = strides,
          .dilations = {c.Between(1, 2), c.OneOf({1, 1, 2}), 1},
          .padding = ops::Padding::SameUpper},
         groups}};
    const Encoding encoding = c.AnyEncoding(seed % 2 == 0 ? DataType::Int8 : DataType::UInt8);
    c.Output(AddConvolution(c, c.Input(c.Random(encoding, size.data), c.AnyGaps()), size));
  });
}

TEST(Convolutions, MatchTransposedAcrossBlocksAndThreads) {
  std::vector<ConvolutionSize> sizes = {Square(3, 300, 100, 4, 2), Square(19, 24, 40, 3, 2),
                                        Square(50, 40, 40, 4, 2, 40), Square(4, 90, 150, 3)};
  sizes.push_back(
      {{1, 401, 40}, {16}, 24, {{.strides = {8}, .pads_before = {4}, .pads_after = {4}}}});
  CheckCases(2 * std::ssize(sizes), [&](Case& c, int seed) {
    sizes[seed / 2].output_padding.emplace();
    CheckConvolution(c, seed % 2 == 0 ? DataType::Float32 : DataType::Int8, sizes[seed / 2]);
  });
}

TEST(Convolutions, TakeWeightsOfAShapeThatIsUnknownOrEmpty) {
  CheckCases(12, [](Case& c, int seed) {
    const int64_t inputs = c.OneOf({0, 1, 5});
    const TensorId data =
        c.Input(c.Random({}, {1, 6, 7, 2 * inputs}), Gaps::None, Shape::OfRank(4));
    const TensorId weights =
        c.Input(c.Random({}, {c.OneOf({2, 6}), 2, 3, inputs}), Gaps::None, Shape::OfRank(4));
    const Operator op =
        seed % 2 == 0 ? Operator(ops::Convolution{{}, 2}) : ops::TransposedConvolution{{}, 2};
    c.Output(c.Add(op, {data, weights}));
  });
}

TEST(Fusion, TakesActivationsAndAResidualIn16BitFloats) {
  CheckCases(80, [](Case& c, int) {
    const Encoding encoding{c.OneOf({DataType::Float16, DataType::BFloat16})};
    const ConvolutionSize size = c.OneIn(3) ? AnyPhases(c) : Square(c.Between(1, 6), 7, 20, 3);
    const TensorId data = c.Input(c.Random(encoding, size.data), c.AnyGaps());
    TensorId x = c.OneIn(3) ? AddMatMul(c, data, size.data[size.data.Rank() - 1], 9)
                            : AddConvolution(c, data, size);
    x = c.Add(ops::Unary{UnaryFunction::LeakyRelu, 0.1F}, {x});
    x = AddResidual(c, x, c.Input(c.Random(encoding, c.InfoOf(x).shape)));
    c.Output(c.Add(ops::Clamp{-1}, {x}), c.OneOf({Gaps::None, Gaps::Pixels}));
    if (c.InfoOf(x).shape.ElementCount() > 0) {
      // Each port has a cast.
      c.ExpectWorkloads(c.InputCount() + 2);
    }
  });
}

TEST(Fusion, LeavesAnAddThatChangesTheKindOfNumber) {
  CheckCases(8, [](Case& c, int) {
    const ConvolutionSize size = Square(3, 2, 8, 1);
    const TensorId data = c.Input(c.Random(c.AnyEncoding(DataType::Int8), size.data));
    const TensorId x = AddConvolution(c, data, size);
    const TensorId other = c.Input(c.Random(c.InfoOf(x).GetEncoding(), c.InfoOf(x).shape));
    c.Output(
        c.Add(ops::Binary{}, {x, other}, c.OneOf<Encoding>({{}, {DataType::Int16, {0.01F, 0}}})));
    c.ExpectWorkloads(2);
  });
}

TEST(Fusion, TakesAnActivationAlone) {
  CheckCases(120, [](Case& c, int) {
    const int64_t channels = c.OneOf({3, 8, 16, 24, 37});
    const auto size = Square(c.Between(1, 11), channels, channels, 3, 1, c.OneIn(2) ? 1 : channels);
    const TensorId data = c.Input(c.Random(c.AnyEncoding(c.AnyType()), size.data));
    c.Output(MaybeActivate(c, AddConvolution(c, data, size), channels), c.AnyGaps());
    c.ExpectWorkloads(1);
  });
}

TEST(Fusion, SurvivesAResidualThatTurnsOutToBroadcast) {
  CheckCases(80, [](Case& c, int) {
    const DataType type = c.AnyType();
    const ConvolutionSize size = Square(c.OneOf({1, 5}), 6, 19, 3);
    const TensorId data =
        c.Input(c.Random(c.AnyEncoding(type), size.data), Gaps::None, Shape{1, -1, -1, 6});
    TensorId x = MaybeActivate(c, AddConvolution(c, data, size), 19);
    const TensorInfo info = c.InfoOf(x);
    const Shape shape = c.OneOf<Shape>({{1, 1, 1, 19}, {1, 5, 5, 19}, {2, 5, 1, 1}});
    const Tensor residual = c.Random(c.AnyEncoding(info.type, info.quantization.Scale()), shape);
    x = AddResidual(c, x, c.Input(residual, c.AnyGaps(), Shape::OfRank(4)));
    c.Output(c.Add(ops::Clamp{0}, {x}), c.AnyGaps());
    c.ExpectWorkloads(1);
  });
}

TEST(Fusion, OverwritesAResidualOnlyWhereThatIsSafe) {
  CheckCases(40, [](Case& c, int seed) {
    const ConvolutionSize size = Square(c.Between(2, 9), 40, 40, 3);
    const TensorId input = c.Input(c.Random(c.AnyEncoding(c.AnyType()), size.data));
    const TensorId residual = c.Add(ops::Clamp{-0.9F, 0.9F}, {input});
    const TensorId x = AddConvolution(c, seed % 2 == 0 ? residual : input, size);
    const TensorId addend = c.InfoOf(x).type == c.InfoOf(residual).type ? residual : x;
    c.Output(c.Add(ops::Transpose{}, {AddResidual(c, x, addend)}));
  });
}

TEST(Fusion, KeepsAValueThatIsAlsoAnOutput) {
  CheckCases(4, [](Case& c, int) {
    const ConvolutionSize size = Square(5, 3, 8, 3);
    const TensorId x =
        AddConvolution(c, c.Input(c.Random(c.AnyEncoding(c.AnyType()), size.data)), size);
    c.Output(x);
    c.Output(c.Add(ops::Clamp{0}, {x}));
    c.ExpectWorkloads(2);
  });
}

TEST(Fusion, LetsNanThroughAClamp) {
  CheckCases(2, [](Case& c, int seed) {
    const ConvolutionSize size = Square(9, 16, 16, 3, 1, seed == 0 ? 1 : 16);
    Tensor data = c.Random({}, size.data);
    data.MutableView().AsMutable<float>()[333] = NAN;
    c.Output(c.Add(ops::Clamp{0, 6}, {AddConvolution(c, c.Input(data), size)}));
  });
}

TEST(Views, MakeSplittingAndJoiningChannelsFree) {
  CheckCases(60, [](Case& c, int) {
    const int64_t channels = c.OneOf({3, 8, 20});
    const Encoding encoding = c.AnyEncoding(c.AnyType());
    const TensorId whole = c.Input(c.Random(encoding, {1, 7, 7, 4 * channels}));
    const std::vector<TensorId> parts = c.AddLayer(ops::Split{.axis = 3, .count = 4}, {whole});
    const auto convolve = [&](TensorId part, int64_t groups) {
      const Shape shape{channels, 3, 3, channels / groups};
      const TensorId weights = c.Constant(c.Random(c.AnyEncoding(encoding.type, 1e-3F), shape));
      return c.Add(Square(7, channels, channels, 3, 1, groups).op, {part, weights});
    };
    const ops::Pooling pooling{.kernel = {3, 3}, .window = {.padding = ops::Padding::SameUpper}};
    const TensorId joined =
        c.Add(ops::Concat{3}, {c.Add(ops::Binary{}, {convolve(parts[0], 1), parts[1]}),
                               convolve(parts[1], channels), c.Add(pooling, {parts[2]}),
                               c.Add(ops::Unary{UnaryFunction::Tanh}, {parts[3]})});
    c.Output(joined);
    c.SetSumLength(9 * channels);
    c.ExpectWorkloads(4);
  });
}

}  // namespace
}  // namespace tenon::testing
