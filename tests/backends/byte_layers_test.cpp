// The paths of 8-bit layers that depend on shapes and encodings: windows that are read in place,
// depthwise windows in registers, single rows, tables, and searches and softmax across rows.
#include <algorithm>
#include <cmath>

#include "backends/harness.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

Encoding AnyByteEncoding(Case& c, float scale = 0.02F) {
  return c.AnyEncoding(c.OneOf({DataType::Int8, DataType::UInt8}), scale);
}

/// Half of the weights have a zero point. Some results have steps finer than the sums'.
TensorId AddByteConvolution(Case& c, TensorId data, const Shape& weights,
                            const ops::Convolution& op) {
  const Encoding encoding =
      c.OneIn(2) ? AnyByteEncoding(c, 0.01F) : Encoding{DataType::Int8, {0.01F, 0}};
  const auto depth = static_cast<float>(weights.ElementCount()) / static_cast<float>(weights[0]);
  const TensorId bias =
      c.OneIn(4) ? TensorId{} : c.Constant(c.Random({DataType::Int32}, {weights[0]}));
  return c.Add(op, {data, c.Constant(c.Random(encoding, weights)), bias},
               AnyByteEncoding(c, c.OneIn(10) ? 1e-10F : 0.04F * std::sqrt(depth)));
}

TEST(ByteWindows, MatchAtEveryTileEdge) {
  constexpr int kRows = 9;
  const std::vector<int64_t> widths{1, 8, 15, 16, 17, 32, 33, 48, 49, 63, 64, 65, 96, 112, 130};
  CheckCases(kRows * std::ssize(widths), [&](Case& c, int seed) {
    const int64_t inputs = c.OneOf({1, 3, 4, 16, 64, 65});
    const Shape image{1, 1, 1 + seed % kRows + c.OneOf({0, 0, kRows}), inputs};
    const TensorId data = c.Input(c.Random(AnyByteEncoding(c), image), c.AnyGaps());
    TensorId result = AddByteConvolution(c, data, {widths[seed / kRows], 1, 1, inputs}, {});
    if (c.OneIn(2)) {
      result = c.Add(ops::Clamp{-1, 2}, {result});
    }
    if (c.OneIn(2)) {
      const TensorInfo info = c.InfoOf(result);
      const TensorId other = c.Input(c.Random(c.AnyEncoding(info.type, 0.1F), info.shape));
      result = c.Add(ops::Binary{}, {result, other}, c.AnyEncoding(info.type, 0.2F));
    }
    c.Output(result, c.OneOf({Gaps::None, Gaps::Pixels}));
    c.ExpectKernel("convolution_q8");
  });
}

TEST(ByteWindows, MatchWhereBlocksCrossLinesAndImages) {
  const std::vector<Shape> images{{1, 7, 170, 3}, {2, 3, 341, 1}, {9, 13, 11, 2}, {90, 3, 4, 4}};
  CheckCases(4 * std::ssize(images), [&](Case& c, int seed) {
    const Shape& image = images[seed / 4];
    const ops::Window window{.strides = {c.OneOf({1, 1, 2}), c.OneOf({1, 1, 2})},
                             .dilations = {seed % 4 == 0 ? 2 : 1, seed % 4 == 1 ? 2 : 1},
                             .padding = ops::Padding::SameUpper};
    const TensorId data = c.Input(c.Random(AnyByteEncoding(c), image), c.AnyGaps());
    c.Output(AddByteConvolution(c, data, {2, c.OneOf({1, 3, 3}), 3, image[3]}, {window}));
    c.ExpectKernel("convolution_q8");
  });
}

TEST(ByteWindows, MatchWhereBlocksStartBesideThePaddingOfSkippedColumns) {
  CheckCases(24, [](Case& c, int seed) {
    const int64_t stride = 2 + seed % 2;
    const ops::Window window{
        .strides = {1, stride}, .pads_before = {0, 1}, .pads_after = {0, 4 * stride}};
    const TensorId data = c.Input(c.Random(AnyByteEncoding(c), {1, 250, 1 + seed / 2, 4}));
    c.Output(AddByteConvolution(c, data, {2, 1, 1, 4}, {window}));
    c.ExpectKernel("convolution_q8");
  });
}

TEST(ByteWindows, CorrectForZeroPointsUnderTheLargestSums) {
  CheckCases(4, [](Case& c, int seed) {
    const int64_t depth = seed < 2 ? 16'384 : 16'388;
    Tensor image(TensorInfo{DataType::UInt8, {1, 1, 2, depth}, {0.02F, 250}});
    std::ranges::fill(image.MutableView().AsMutable<uint8_t>(), UINT8_MAX);
    const Encoding weights{DataType::UInt8, {0.01F, seed % 2 * UINT8_MAX}};
    c.Output(c.Add(ops::Convolution{},
                   {c.Input(image), c.Constant(c.Random(weights, {3, 1, 1, depth}))},
                   Encoding{DataType::Int8, {20.0F, 0}}));
    c.ExpectKernel("convolution_q8");
  });
}

TEST(ByteDepthwise, MatchesOverThreeByThreeAtEveryWidthOfChannels) {
  const std::vector<int64_t> widths{2,  4,  8,  15, 16, 17, 24, 31, 32,
                                    33, 48, 63, 64, 65, 80, 96, 136};
  CheckCases(6 * std::ssize(widths), [&](Case& c, int seed) {
    const int64_t channels = widths[seed / 6];
    const int64_t dilation = seed % 3 == 2 ? c.Between(2, 3) : 1;
    const ops::Window window{.strides = {c.Between(1, 2), seed % 3 == 1 ? 2 : 1},
                             .dilations = {c.Between(1, 2), dilation},
                             .pads_before = {c.Between(1, 3), dilation + c.Between(-1, 1)},
                             .pads_after = {3, dilation + 1}};
    const Shape image{c.Between(1, 2), c.Between(1, 5), c.Between(1, 6), channels};
    const TensorId data = c.Input(c.Random(AnyByteEncoding(c), image), c.AnyGaps());
    c.Output(AddByteConvolution(c, data, {channels, 3, 3, 1}, {window, channels}),
             c.OneOf({Gaps::None, Gaps::Pixels}));
    c.ExpectKernel("depthwise_q8");
  });
}

TEST(ByteDepthwise, MatchesWherePixelsShareAVector) {
  CheckCases(60, [](Case& c, int seed) {
    const Shape weights{c.OneOf({4, 8, 16, 24}), c.OneOf({1, 3, 5}), c.Between(3, 6), 1};
    const ops::Window window{.strides = {1, c.Between(1, 2)}, .padding = ops::Padding::SameUpper};
    const TensorId data =
        c.Input(c.Random(AnyByteEncoding(c), {1, 3, 3 + seed % 15, weights[0]}), c.AnyGaps());
    c.Output(AddByteConvolution(c, data, weights, {window, weights[0]}),
             c.OneOf({Gaps::None, Gaps::Pixels}));
    c.ExpectKernel("depthwise_q8");
  });
}

TEST(ByteDepthwise, MatchesWhereEachRowHasOneWindow) {
  CheckCases(24, [](Case& c, int) {
    const Shape weights{c.OneOf({2, 8, 32, 40}), c.OneOf({1, 4, 5, 9}), c.OneOf({1, 1, 2, 5}), 1};
    const int64_t padding = weights[2] > 1 ? c.Between(0, 1) : 0;
    const ops::Window window{.pads_before = {c.Between(0, 2), padding},
                             .pads_after = {c.Between(0, 2), 0}};
    const Shape image{1, weights[1] + c.Between(0, 2), weights[2] - padding, weights[0]};
    const TensorId data = c.Input(c.Random(AnyByteEncoding(c), image), c.AnyGaps());
    c.Output(AddByteConvolution(c, data, weights, {window, weights[0]}));
    c.ExpectKernel("depthwise_q8");
  });
}

TEST(ByteVectors, MatchOverOnePanelAndSeveral) {
  const std::vector<int64_t> widths{1, 16, 17, 32, 33, 64, 65, 96, 97, 128, 129, 230};
  CheckCases(std::ssize(widths), [&](Case& c, int seed) {
    const int64_t depth = c.Between(1, 70);
    const TensorId row = c.Input(c.Random(AnyByteEncoding(c), {1, depth}));
    const Tensor weights = c.Random({DataType::Int8, {0.01F, 0}}, {depth, widths[seed]});
    const Tensor bias = c.Random({DataType::Int32}, {widths[seed]});
    c.Output(c.Add(ops::MatMul{}, {row, c.Constant(weights), c.Constant(bias)},
                   AnyByteEncoding(c, 0.2F)));
    c.ExpectKernel("matmul_q8");
  });
}

TEST(ByteExtremes, MatchOverManyShortRows) {
  const std::vector<int64_t> lengths{1, 2, 7, 8, 15, 16, 21, 31, 32, 33, 128, 129};
  CheckCases(2 * std::ssize(lengths), [&](Case& c, int seed) {
    const TensorId x =
        c.Input(c.Random(AnyByteEncoding(c), {c.Between(15, 40), lengths[seed / 2]}));
    ops::ArgReduce op{.axis = 1};
    op.smallest = c.OneIn(2);
    op.last_of_ties = seed % 2 == 0;
    c.Output(c.Add(op, {x}));
  });
}

TEST(ByteReductions, MatchOverManyRows) {
  using enum ops::ReduceFunction;
  const std::vector<int64_t> lengths{1, 2, 7, 8, 15, 16, 17, 32, 33, 100, 1000};
  const std::vector functions{Sum, Mean, Minimum, Maximum};
  CheckCases(4 * std::ssize(lengths), [&](Case& c, int seed) {
    const Encoding encoding = AnyByteEncoding(c, 0.1F);
    const int64_t length = lengths[seed / 4];
    const ops::Reduce reduce{functions[seed % 4]};
    const TensorId x = c.Input(c.Random(encoding, {c.Between(1, 70), length}));
    const float step = reduce.function == Sum ? 0.1F * static_cast<float>(length) : 0.1F;
    c.Output(c.Add(reduce, {x, c.List({1})}, seed % 4 < 2 ? AnyByteEncoding(c, step) : encoding));
    c.ExpectKernel("reduce_q8");
  });
}

TEST(ByteTables, MatchAroundTheWidthOfAVector) {
  const std::vector<int64_t> widths{7, 8, 15, 16, 31, 32, 33, 63, 64, 65, 120};
  CheckCases(std::ssize(widths), [&](Case& c, int seed) {
    const Encoding encoding = AnyByteEncoding(c, 0.5F);
    const TensorId x = c.Input(c.Random(encoding, {20, widths[seed]}), Gaps::Pixels);
    // Neighbouring entries of this table differ.
    c.Output(c.Add(ops::Unary{ops::UnaryFunction::Sin}, {x}, c.AnyEncoding(encoding.type, 0.01F)));
    c.ExpectKernel("lookup_q8");
  });
}

TEST(ByteSoftmax, MatchesAlongRowsInBlocks) {
  const std::vector<Shape> shapes{{1, 1}, {300, 2}, {7, 16}, {130, 21}, {41, 129}, {5, 5000}};
  CheckCases(2 * std::ssize(shapes), [&](Case& c, int seed) {
    const TensorId x = c.Input(c.Random(AnyByteEncoding(c), shapes[seed / 2]));
    const float step = 2.0F / 255 / static_cast<float>(shapes[seed / 2][1]);
    c.Output(c.Add(ops::Softmax{}, {x}, AnyByteEncoding(c, step)));
    c.ExpectKernel("softmax_q8");
  });
}

TEST(ByteSoftmax, MatchesAcrossRows) {
  const std::vector<int64_t> widths{2, 31, 127, 128, 129, 300};
  CheckCases(std::ssize(widths), [&](Case& c, int seed) {
    const TensorId x =
        c.Input(c.Random(AnyByteEncoding(c), {c.Between(1, 3), c.Between(1, 17), widths[seed]}));
    c.Output(c.Add(ops::Softmax{.axis = 1}, {x}, AnyByteEncoding(c, 0.004F)));
    c.ExpectKernel("softmax_q8");
  });
}

}  // namespace
}  // namespace tenon::testing
