// Winograd's method along one axis, and over the planes of a volume.
#include <gtest/gtest.h>

#include <array>
#include <cmath>

#include "backends/harness.h"

namespace tenon::testing {
namespace {

/// Ten points round about four times as much as a direct sum does.
constexpr int64_t kRoundingsPerTerm = 4;

struct Line {
  int64_t taps;
  const char* kernel;
};

TensorId AddAnyEpilogue(Case& c, TensorId x) {
  const Shape shape = c.InfoOf(x).shape;
  const auto maybe_activate = [&](bool may_have_slopes) {
    const int64_t choice = c.Between(0, may_have_slopes ? 4 : 3);
    if (choice == 2) {
      x = c.Add(ops::Clamp{0}, {x});
    } else if (choice == 3) {
      x = c.Add(ops::Unary{ops::UnaryFunction::Silu}, {x});
    } else if (choice == 4) {
      x = c.Add(ops::Binary{ops::BinaryFunction::PRelu},
                {x, c.Constant(c.Random({}, {shape[shape.Rank() - 1]}))});
    }
  };
  maybe_activate(true);
  if (c.OneIn(2)) {
    x = c.Add(ops::Binary{},
              {x, c.Input(c.Random({}, shape), c.OneOf({Gaps::None, Gaps::Pixels}))});
    maybe_activate(false);
  }
  return x;
}

/// `results` are the sizes of the result's spatial axes. The padding is random.
void CheckLines(Case& c, const std::vector<int64_t>& results, const std::vector<int64_t>& kernel,
                const std::vector<int64_t>& dilations) {
  const int64_t groups = c.OneIn(8) ? 2 : 1;
  const int64_t inputs = c.OneOf({47, 48, 49});
  const int64_t outputs = groups * c.OneOf({47, 48, 65});
  ops::Convolution op{{.dilations = dilations}, groups};
  Shape data{kernel.size() == 2 && c.OneIn(4) ? 2 : 1};
  Shape weights{outputs};
  for (size_t axis = 0; axis < kernel.size(); ++axis) {
    const int64_t reach = (kernel[axis] - 1) * dilations[axis];
    // Some windows lie wholly in the padding.
    const int64_t most = std::min(reach + 2, (results[axis] + reach - 1) / 2);
    op.window.pads_before.push_back(c.Between(0, most));
    op.window.pads_after.push_back(c.Between(0, most));
    data.Append(results[axis] + reach - op.window.pads_before[axis] - op.window.pads_after[axis]);
    weights.Append(kernel[axis]);
  }
  data.Append(groups * inputs);
  weights.Append(inputs);
  TensorId x = c.Input(c.Random({}, data), c.AnyGaps());
  if (c.OneIn(3)) {
    x = c.Add(ops::Unary{ops::UnaryFunction::LeakyRelu, 0.1F}, {x});
  }
  x = c.Add(op, {x, c.Constant(c.Random({}, weights)),
                 c.OneIn(4) ? TensorId{} : c.Constant(c.Random({}, {outputs}))});
  c.Output(AddAnyEpilogue(c, x), c.OneOf({Gaps::None, Gaps::Pixels}));
  c.SetSumLength(kRoundingsPerTerm * weights.ElementCount() / outputs);
  c.ExpectWorkloads(1);
}

TEST(WinogradLines, MatchByEveryRuleAroundTheEdgesOfTiles) {
  constexpr auto kLines = std::to_array<Line>({{2, "winograd1d_7_2_f32"},
                                               {3, "winograd1d_6_3_f32"},
                                               {4, "winograd1d_6_5_f32"},
                                               {5, "winograd1d_6_5_f32"},
                                               {6, "winograd1d_5_6_f32"},
                                               {7, "winograd1d_4_7_f32"},
                                               {10, "winograd1d_5_6_f32"},
                                               {11, "winograd1d_5_6_f32"}});
  CheckCases(3 * std::ssize(kLines), [&](Case& c, int seed) {
    const Line& line = kLines[seed / 3];
    CheckLines(c, {125 + seed % 3}, {line.taps}, {c.OneOf({1, 1, 2, 3})});
    c.ExpectKernel(line.kernel);
  });
}

TEST(WinogradLines, TakeSmallerTilesWhereThereAreFewResults) {
  CheckCases(6, [](Case& c, int seed) {
    CheckLines(c, {47 + seed / 2}, {seed % 2 == 0 ? 3 : 5}, {1});
    c.ExpectKernel(seed % 2 == 0 ? "winograd1d_4_3_f32" : "winograd1d_4_5_f32");
  });
}

TEST(WinogradLines, MatchWhereSegmentsShareNoPixels) {
  CheckCases(2, [](Case& c, int seed) {
    CheckLines(c, {199 + seed}, {11}, {40});
    c.ExpectKernel("winograd1d");
  });
}

TEST(WinogradLines, MatchAlongEitherAxisOfAnImage) {
  const std::vector<std::vector<int64_t>> kernels = {{1, 7},  {7, 1},  {5, 5}, {3, 5},
                                                     {11, 2}, {2, 11}, {5, 1}, {1, 5}};
  CheckCases(std::ssize(kernels), [&](Case& c, int seed) {
    const int64_t dilation = c.OneOf({1, 1, 2});
    CheckLines(c, {c.Between(10, 12), c.Between(10, 12)}, kernels[seed], {dilation, dilation});
    c.ExpectKernel("winograd1d");
  });
}

TEST(WinogradVolumes, MatchAtAnyStrideDilationAndPaddingOfThePlanes) {
  CheckCases(24, [](Case& c, int seed) {
    const int64_t planes = 1 + seed % 3;
    const int64_t groups = c.OneIn(6) ? 2 : 1;
    const int64_t inputs = c.OneOf({24, 27});
    const int64_t outputs = groups * c.OneOf({32, 41});
    const ops::Window window{.strides = {c.Between(1, 2), 1, 1},
                             .dilations = {c.Between(1, 2), 1, 1},
                             .pads_before = {c.Between(1, 3), 1, c.Between(0, 1)},
                             .pads_after = {planes - 1, c.Between(0, 1), 1}};
    const Shape shape{c.Between(1, 2), c.Between(2, 3), 12, c.Between(11, 12), groups * inputs};
    Tensor volume = c.Random({}, shape);
    // The tiles that read it are summed directly.
    if (seed % 4 == 0) {
      volume.MutableView().AsMutable<float>()[c.Between(0, shape.ElementCount() - 1)] = NAN;
    }
    const TensorId x = c.Add(
        ops::Convolution{window, groups},
        {c.Input(volume, c.AnyGaps()), c.Constant(c.Random({}, {outputs, planes, 3, 3, inputs})),
         c.Constant(c.Random({}, {outputs}))});
    c.Output(AddAnyEpilogue(c, x), c.OneOf({Gaps::None, Gaps::Pixels}));
    c.SetSumLength(kRoundingsPerTerm * planes * 9 * inputs);
    c.ExpectKernel("winograd4_f32");
  });
}

}  // namespace
}  // namespace tenon::testing
