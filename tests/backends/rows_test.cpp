// The layers whose speed is that of memory: resizing images, statistics, large maxima, and chains
// of arithmetic.
#include <array>
#include <cmath>

#include "backends/harness.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

TensorId FloatInput(Case& c, const Shape& shape, Gaps gaps = Gaps::None) {
  return c.Input(c.Random({DataType::Float32}, shape), gaps);
}

TEST(ImageResizes, MatchForNarrowAndWidePixelsInEitherLayout) {
  CheckCases(42, [](Case& c, int seed) {
    const bool is_planar = seed % 2 == 0;
    const ops::Resize resize{.interpolation = static_cast<ops::Interpolation>(seed / 2 % 3),
                             .antialias = seed / 2 % 3 != 0 && c.OneIn(4)};
    const int64_t channels = is_planar ? 2 : c.OneOf({1, 2, 3, 4, 8, 9, 21, 32, 33});
    const auto shape_of = [&](int64_t height, int64_t width) {
      return is_planar ? Shape{2, channels, height, width} : Shape{2, height, width, channels};
    };
    const int64_t width = c.OneOf({3, 16, 33, 70});
    const Shape result = shape_of(c.OneOf({2, 7, 19}), c.OneOf({5, 15, 17, 48}));
    const Encoding encoding = c.AnyEncoding(c.AnyType());
    const TensorId data =
        c.Input(c.Random(encoding, shape_of(c.OneOf({1, 6, 11}), width)), c.AnyGaps());
    c.Output(c.Add(resize, {data, {}, {}, c.List({result.begin(), result.end()})}), c.AnyGaps());
    c.SetSumLength(8);
    c.ExpectKernel(resize.interpolation == ops::Interpolation::Nearest ? "resize_nearest"
                   : encoding.type == DataType::Float32                ? "resize_f32"
                                                                       : "resize_q8");
  });
}

TEST(ImageResizes, BytesThatGrowByAPowerOfTwoRoundAsFloatsDo) {
  CheckCases(48, [](Case& c, int seed) {
    const bool aligns = seed % 2 == 0;
    const ops::Resize resize{.interpolation = ops::Interpolation::Linear,
                             .mapping = aligns ? ops::CoordinateMapping::AlignCorners
                                               : ops::CoordinateMapping::HalfPixel};
    const Shape shape{2, c.OneOf({2, 3, 6}), c.OneOf({2, 4, 10}), c.OneOf({3, 8, 21, 32, 67})};
    const auto grown = [&](int64_t size) {
      const int64_t factor = c.OneOf({2, 4, 8, 16});
      return aligns ? (size - 1) * factor + 1 : factor > 8 ? size / 2 : size * factor;
    };
    const Encoding encoding = c.AnyEncoding(seed % 4 < 2 ? DataType::Int8 : DataType::UInt8);
    const TensorId data = c.Input(c.Random(encoding, shape), c.AnyGaps());
    const TensorId sizes = c.List({2, grown(shape[1]), grown(shape[2]), shape[3]});
    c.Output(c.Add(resize, {data, {}, {}, sizes}), c.AnyGaps());
    c.ExpectKernel("resize_q8");
  });
}

TEST(Statistics, AVarianceIsOnePassWithItsDifferences) {
  CheckCases(20, [](Case& c, int seed) {
    const std::vector<std::vector<int64_t>> choices{{1}, {2}, {1, 2}, {0, 2}, {0, 1, 2}};
    const Shape shape = seed < 5 ? Shape{1, 301, 129}
                                 : Shape{2, c.Between(1, 20), c.OneOf({1, 3, 15, 16, 17, 64, 133})};
    const ops::Reduce mean{ops::ReduceFunction::Mean, true};
    const TensorId axes = c.List(choices[seed % 5]);
    const TensorId x = FloatInput(c, shape);
    const TensorId means = c.Add(mean, {x, axes});
    const TensorId squares = c.Add(ops::Binary{ops::BinaryFunction::SquaredDifference}, {x, means});
    c.Output(c.Add(ops::Reduce{mean.function, c.OneIn(2)}, {squares, axes}));
    c.Output(means);
    c.ExpectWorkloads(2);
    c.ExpectKernel("variance_f32");
  });
}

TEST(Statistics, DifferencesFromAnotherMeanAreNoVariance) {
  CheckCases(2, [](Case& c, int seed) {
    const ops::Reduce mean{ops::ReduceFunction::Mean, true};
    const TensorId x = FloatInput(c, {5, 7});
    const TensorId means = c.Add(mean, {seed == 0 ? x : FloatInput(c, {5, 1}), c.List({0})});
    const TensorId squares = c.Add(ops::Binary{ops::BinaryFunction::SquaredDifference}, {x, means});
    c.Output(c.Add(mean, {squares, c.List({seed == 0 ? 1 : 0})}));
    c.ExpectWorkloads(3);
  });
}

TEST(Statistics, LongLinesAreReducedInParts) {
  CheckCases(6, [](Case& c, int seed) {
    using enum ops::ReduceFunction;
    const ops::Reduce reduce{seed % 3 == 0 ? Mean : seed % 3 == 1 ? Maximum : Sum};
    const Shape shape = seed < 3 ? Shape{1, 50'001, 1} : Shape{2, 1'501, 24};
    c.Output(c.Add(reduce, {FloatInput(c, shape), c.List({1})}));
    c.SetSumLength(reduce.function == Sum ? shape[1] : 0);
    c.ExpectKernel("reduce_f32");
  });
}

TEST(ShortRows, AreTakenSideBySide) {
  using enum ops::ReduceFunction;
  const std::vector<int64_t> lengths{1, 2, 3, 7, 8, 9, 16, 21, 48, 49, 63, 64};
  CheckCases(2 * std::ssize(lengths), [&](Case& c, int seed) {
    const Shape shape{c.Between(64, 200), lengths[seed / 2]};
    const TensorId x = FloatInput(c, shape);
    for (const ops::ReduceFunction function : {Mean, Minimum, Maximum}) {
      c.Output(c.Add(ops::Reduce{function}, {x, c.List({1})}));
    }
    c.Output(c.Add(ops::Softmax{1, 1, seed % 2 == 0}, {x}));
    // Rounding makes ties.
    const TensorId whole = c.Add(ops::Unary{ops::UnaryFunction::Floor}, {x});
    ops::ArgReduce search{.axis = 1};
    search.smallest = c.OneIn(2);
    search.last_of_ties = seed % 2 == 0;
    c.Output(c.Add(search, {whole}));
    // Half of these are NaN.
    c.Output(c.Add(search, {c.Add(ops::Unary{ops::UnaryFunction::Sqrt}, {whole})}));
  });
}

TEST(ShortArithmetic, MatchesInEitherSign) {
  using enum ops::BinaryFunction;
  CheckCases(60, [](Case& c, int) {
    const DataType type = c.OneOf({DataType::Int16, DataType::UInt16});
    const auto encoding = [&](float scale) {
      return Encoding{type, {scale, static_cast<int32_t>(c.Between(0, 30'000))}};
    };
    const Shape shape{c.Between(1, 50), c.Between(1, 70)};
    const Shape other{c.OneIn(3) ? 1 : shape[0], c.OneIn(3) ? 1 : shape[1]};
    const TensorId a = c.Input(c.Random(encoding(1e-4F), shape), c.AnyGaps());
    const TensorId b = c.Input(c.Random(encoding(3e-5F), other));
    c.Output(c.Add(ops::Binary{c.OneOf({Add, Subtract, Multiply})},
                   c.OneIn(2) ? std::vector{a, b} : std::vector{b, a}, encoding(1.3e-4F)));
    c.ExpectKernel("binary_q16");
  });
}

TEST(LargeMaxima, AreTakenAlongOneAxisAtATime) {
  CheckCases(16, [](Case& c, int /*seed*/) {
    const int64_t side = c.OneOf({5, 9});
    const ops::Pooling pooling{.kernel = {side + c.Between(0, 1), side},
                               .window = {.strides = {c.Between(1, 2), 1},
                                          .dilations = {c.Between(1, 2), 1},
                                          .pads_before = {side, side / 2},
                                          .pads_after = {side, side / 2}},
                               .ceil_mode = c.OneIn(2)};
    const Shape shape{2, c.Between(1, 9), c.Between(1, 12), c.OneOf({1, 3, 16, 24, 33})};
    c.Output(c.Add(pooling, {c.Input(c.Random(c.AnyEncoding(c.AnyType()), shape), c.AnyGaps())}),
             c.AnyGaps());
    c.ExpectSameBits();
    c.ExpectKernel("pooling_separable");
  });
}

TEST(ArithmeticChains, RunInRegistersWithTheBitsOfTheirLayers) {
  CheckCases(6, [](Case& c, int seed) {
    using enum ops::BinaryFunction;
    const int64_t columns = c.OneOf({64, 65, 127, 128, 215});
    const int64_t rows = 32'768 / columns + 1;
    const auto other = [&] {
      return FloatInput(c,
                        c.OneOf({Shape{columns}, Shape{rows, 1}, Shape{}, Shape{rows, columns}}));
    };
    TensorId x =
        c.Add(ops::Binary{Multiply}, {other(), FloatInput(c, {rows, columns}, c.AnyGaps())});
    x = c.Add(ops::Binary{seed % 2 == 0 ? Subtract : Divide}, {x, other()});
    x = c.Add(ops::Clamp{-0.5F, 2}, {x});
    x = seed % 3 == 0 ? c.Add(ops::Binary{Subtract}, {other(), x}) : x;
    x = c.Add(ops::Unary{ops::UnaryFunction::LeakyRelu, 0.25F}, {x});
    x = c.Add(ops::Binary{Power}, {x, c.Constant(MakeTensor<float>({}, {2}))});
    c.Output(c.Add(ops::Binary{Add}, {other(), x}), c.AnyGaps());
    c.ExpectSameBits();
    c.ExpectKernel(seed % 3 == 0 ? "pieces of arithmetic_f32 + " : "pieces of arithmetic_f32 ");
  });
}

TEST(Powers, MatchOverTheWholeRangeOfFloats) {
  CheckCases(6, [](Case& c, int seed) {
    Tensor bases({DataType::Float32, {1001}});
    float step = -500;
    for (float& value : bases.MutableView().AsMutable<float>()) {
      value = std::exp(step++ / 5.3F);
    }
    const std::array exponents{-0.75F, 0.3F, 1.5F, -2.2F, 40.5F, -1e-9F};
    c.Output(c.Add(ops::Binary{ops::BinaryFunction::Power},
                   {c.Input(bases), c.Constant(MakeTensor<float>({}, {exponents[seed]}))}));
  });
}

}  // namespace
}  // namespace tenon::testing
