// Fourier transforms, sampling at given positions, and the selection of scores and boxes.
#include <algorithm>
#include <array>
#include <cmath>

#include "backends/harness.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

/// Floats in [-1, 1], each changed by `change`.
Tensor ChangedFloats(Case& c, const Shape& shape, const auto& change) {
  Tensor values = c.Random({DataType::Float32}, shape);
  for (float& value : values.MutableView().AsMutable<float>()) {
    value = change(value);
  }
  return values;
}

/// The seed chooses the direction, and whether either side is real.
void AddFourier(Case& c, int seed, int64_t outer, int64_t length, int64_t inner) {
  const ops::FourierTransform op{.inverse = seed % 2 == 1, .one_sided = seed / 2 % 2 == 1};
  const int64_t parts = op.one_sided ? (op.inverse ? 2 : 1) : c.Between(1, 2);
  const int64_t whole = op.one_sided && op.inverse ? length / 2 + 1 : length;
  const int64_t given = c.OneIn(3) ? c.Between(1, whole + 3) : whole;
  const TensorId data = c.Input(c.Random({DataType::Float32}, {outer, given, inner, parts}));
  c.Output(c.Add(op, {data, c.List({length}), c.List({1})}));
  c.SetSumLength(op.inverse ? 0 : std::lround(8 * std::sqrt(length)));
}

TEST(Fourier, ManyLinesMatchAtEveryRadix) {
  constexpr std::array kLengths{1, 2, 3, 8, 15, 16, 17, 20, 63, 122, 400};
  CheckCases(4 * kLengths.size(), [&](Case& c, int seed) {
    const int64_t lines = c.OneOf({5, 7, 8, 9, 15, 16, 17, 33});
    const bool are_adjacent = c.OneIn(3);
    AddFourier(c, seed, are_adjacent ? 2 : lines, kLengths[seed / 4], are_adjacent ? lines : 1);
    c.ExpectKernel("fourier_f32");
  });
}

TEST(Fourier, SpectraOfDoublesMatch) {
  CheckCases(24, [](Case& c, int seed) {
    const int64_t length = int64_t{2} << seed % 12;
    const int64_t given = c.OneIn(2) ? c.Between(1, length + 3) : length;
    const TensorId frames = c.Input(c.Random({DataType::Float64}, {c.Between(1, 17), given, 1}));
    c.Output(c.Add(ops::FourierTransform{.one_sided = true}, {frames, c.List({length})}));
    c.SetSumLength(std::lround(8 * std::sqrt(length)));
    c.ExpectKernel("fourier_f64");
  });
}

TEST(Fourier, OneLongLineMatches) {
  constexpr std::array kLengths{62, 400, 1155, 4800};
  CheckCases(4 * kLengths.size() + 1, [&](Case& c, int seed) {
    const int64_t length = seed == 0 ? 1 << 15 : kLengths[(seed - 1) / 4];
    AddFourier(c, seed, 1, length, length == 4800 ? 2 : 1);
    c.ExpectKernel("fourier_long_f32");
  });
}

TEST(Fourier, LargePrimeFactorsMatch) {
  CheckCases(12, [](Case& c, int seed) {
    AddFourier(c, seed, c.Between(1, 6), c.OneOf({67, 134, 401}), c.Between(1, 2));
    c.ExpectKernel("fourier_chirp_f32");
  });
}

TEST(Fourier, NanAndLoudnessStayInTheirFrame) {
  CheckCases(1, [](Case& c, int /*seed*/) {
    Tensor frames = c.Random({DataType::Float32}, {18, 20, 1});
    const std::span<float> samples = frames.MutableView().AsMutable<float>();
    std::fill_n(&samples[20], 20, NAN);
    std::fill_n(&samples[60], 20, 1e30F);
    const TensorId spectra = c.Add(ops::FourierTransform{.one_sided = true}, {c.Input(frames)});
    c.Output(c.Add(ops::Gather{}, {spectra, c.List({0, 2, 4, 17})}));
    c.SetSumLength(20);
  });
}

TEST(Fourier, AConstantFrameHasAPhaseInEveryBin) {
  for (const Shape& shape : {Shape{9, 20, 1}, Shape{1, 400, 1}}) {
    const std::vector<float> samples(shape.ElementCount(), 0.25F);
    const TensorView frames(samples.data(), shape);
    Network network;
    network.AddOutput("y", network.Add(ops::FourierTransform{.one_sided = true},
                                       {network.AddInput("x", frames.Info())}));
    Context context = Compile(network, {.threads = 1, .strict = true}).CreateContext();
    context.SetInput(0, frames);
    context.Run();
    const std::vector<float> parts = ValuesOf<float>(context.Output(0));
    for (size_t part = 0; part < parts.size(); part += 2) {
      ASSERT_FALSE(std::isnan(parts[part + 1] / parts[part])) << "bin " << part / 2;
    }
  }
}

TEST(GridSamples, EveryModeMatches) {
  CheckCases(54, [](Case& c, int seed) {
    const ops::GridSample op{static_cast<ops::Interpolation>(seed % 3),
                             static_cast<ops::GridUnits>(seed / 3 % 3),
                             static_cast<ops::GridBorder>(seed / 9 % 3)};
    const int axes = c.OneOf({1, 2, 2, 3});
    Shape data{c.Between(1, 2)};
    for (int axis = 0; axis < axes; ++axis) {
      data.Append(c.Between(1, 6));
    }
    data.Append(c.OneOf({1, 1, 3, 4, 8, 15, 16, 17, 67}));
    const int64_t points = seed == 1 ? 700 : c.OneOf({1, 3, 8, 15, 16, 17, 33});
    const Tensor grid = ChangedFloats(c, {data[0], points, axes}, [&](float x) {
      x *= op.units == ops::GridUnits::Pixels ? 9 : 2.5F;
      return c.OneIn(20)  ? c.OneOf({NAN, INFINITY, -INFINITY, 3e6F + 0.5F, -1e30F})
             : c.OneIn(4) ? std::round(4 * x) / 4
                          : x;
    });
    const Tensor pixels = ChangedFloats(c, data, [&](float x) { return c.OneIn(300) ? NAN : x; });
    c.Output(c.Add(op, {c.Input(pixels), c.Input(grid)}));
    c.SetSumLength(16);
    c.ExpectKernel("grid_sample_f32");
  });
}

TEST(RegionAverages, MatchForBoxesInsideOutsideAndReversed) {
  CheckCases(16, [](Case& c, int seed) {
    const ops::RegionPooling op{.height = c.Between(1, 4),
                                .width = c.Between(1, 4),
                                .scale = 0.5F,
                                .samples = c.OneOf({0, 2, 9}),
                                .half_pixel = seed % 2 == 0};
    const Shape data{2, c.Between(1, 9), c.Between(1, 9), c.OneOf({1, 4, 15, 16, 17, 67})};
    const int64_t boxes = seed == 0 ? 40 : 4;
    std::vector<int64_t> images(boxes);
    std::ranges::generate(images, [&] { return c.Between(0, 1); });
    c.Output(c.Add(op, {c.Input(c.Random({DataType::Float32}, data)),
                        c.Input(ChangedFloats(c, {boxes, 4}, [](float x) { return 8 + 14 * x; })),
                        c.List(images)}));
    c.SetSumLength(4);
    c.ExpectKernel("region_average_f32");
  });
}

/// With many ties, and some that are no ordinary numbers.
Tensor TiedScores(Case& c, const Shape& shape) {
  return ChangedFloats(c, shape, [&](float x) {
    return c.OneIn(30) ? c.OneOf({NAN, INFINITY, -INFINITY, -0.0F}) : std::round(20 * x) / 20;
  });
}

void OutputExactly(Case& c, const std::vector<TensorId>& results, std::string kernel) {
  for (const TensorId result : results) {
    c.Output(result);
  }
  c.ExpectSameBits();
  c.ExpectKernel(std::move(kernel));
}

TEST(Selections, SuppressionTakesTheSameBoxes) {
  CheckCases(32, [](Case& c, int seed) {
    const ops::NonMaxSuppression op{.centered_boxes = c.OneIn(2), .drop_at_limit = c.OneIn(2)};
    const int64_t images = c.Between(1, 2);
    const int64_t boxes = seed % 9 == 0 ? 700 : c.OneOf({1, 15, 16, 17, 63, 64, 65});
    const auto number = [&](float value) { return c.Constant(MakeTensor<float>({1}, {value})); };
    // On a coarse grid, overlaps fall on the limit.
    const Tensor corners = ChangedFloats(
        c, {images, boxes, 4}, [&](float x) { return c.OneIn(200) ? NAN : std::round(6 * x); });
    std::vector<TensorId> inputs{c.Input(corners),
                                 c.Input(TiedScores(c, {images, 3, boxes})),
                                 c.List({c.OneOf({3, 40, 600})}),
                                 number(c.OneOf({0.0F, 0.25F, 0.5F})),
                                 number(c.OneOf({-0.5F, 0.0F, 0.5F})),
                                 number(0.5F)};
    inputs.resize(3 + seed % 4);
    OutputExactly(c, c.AddLayer(op, inputs), "suppression_f32");
  });
}

TEST(Selections, DetectionTakesTheSameBoxes) {
  CheckCases(32, [](Case& c, int seed) {
    const ops::DetectionPostProcess op{.classes = c.OneOf({1, 3, 16, 17, 70}),
                                       .max_detections = c.OneOf({1, 17, 100}),
                                       .per_class = seed % 2 == 1,
                                       .classes_per_detection = c.Between(1, 2),
                                       .detections_per_class = c.OneOf({1, 4, 100}),
                                       .score_threshold = c.OneOf({-INFINITY, 0.0F, 0.9F})};
    const int64_t images = c.Between(1, 2);
    const int64_t boxes = seed < 2 ? 600 : c.Between(1, 40);
    const auto any = [&](const Shape& shape) {
      return c.Input(c.Random({DataType::Float32}, shape));
    };
    OutputExactly(
        c,
        c.AddLayer(op, {any({images, boxes, c.Between(4, 5)}),
                        c.Input(TiedScores(c, {images, boxes, op.classes + c.Between(0, 1)})),
                        any({boxes, 4})}),
        "detection_f32");
  });
}

TEST(Selections, TopKTakesTheSameElements) {
  CheckCases(16, [](Case& c, int seed) {
    const Shape shape{c.Between(1, 4), c.OneOf({1, 15, 16, 17, 64, 511, 513, 3000})};
    const Tensor scores =
        seed % 2 == 0 ? TiedScores(c, shape) : c.Random({DataType::Float32}, shape);
    const int64_t k = std::min<int64_t>(shape[1], c.OneOf({1, 5, 100}));
    OutputExactly(c, c.AddLayer(ops::TopK{.axis = 1}, {c.Input(scores), c.List({k})}), "top_k_f32");
  });
}

}  // namespace
}  // namespace tenon::testing
