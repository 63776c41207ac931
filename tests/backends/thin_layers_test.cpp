// Float layers of few channels: the thin convolution, square depthwise windows, and what stands
// beside them in a mobile network.
#include <cstring>
#include <limits>

#include "backends/harness.h"
#include "backends/targets.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

using ops::UnaryFunction;

/// Adds a layer with weights of `shape`, and mostly a bias.
TensorId AddWeighted(Case& c, const Operator& op, TensorId data, const Shape& shape) {
  const Tensor weights = c.Random({}, shape);
  c.SetSumLength(4 * shape.ElementCount() / shape[0]);
  return c.Add(op, {data, c.OneIn(8) ? c.Input(weights) : c.Constant(weights),
                    c.OneIn(4) ? TensorId{} : c.Constant(c.Random({}, {shape[0]}))});
}

/// One of each kind that tiles apply in registers, one that they do not, or none.
TensorId AddTileActivation(Case& c, TensorId sums) {
  switch (c.Between(0, 6)) {
    case 0:
      return c.Add(ops::Clamp{-1, 2}, {sums});
    case 1:
      return c.Add(ops::Binary{ops::BinaryFunction::PRelu},
                   {sums, c.Constant(c.Random({}, {c.InfoOf(sums).shape[3]}))});
    case 2:
    case 3:
    case 4:
      return c.Add(ops::Unary{c.OneOf(
                       {UnaryFunction::HardSwish, UnaryFunction::Silu, UnaryFunction::Sigmoid})},
                   {sums});
    default:
      return sums;
  }
}

TensorId AddTileEpilogue(Case& c, TensorId sums, Gaps residual_gaps) {
  if (c.OneIn(2)) {
    const TensorId first = c.OneIn(3) ? c.Add(ops::Clamp{-2, 1}, {sums}) : sums;
    sums = c.Add(ops::Binary{ops::BinaryFunction::Add},
                 {first, c.Input(c.Random({}, c.InfoOf(sums).shape), residual_gaps)});
  }
  return AddTileActivation(c, sums);
}

/// Its size is left open, or a small image would not count as thin.
TensorId AddOpenImage(Case& c, const Shape& shape, Gaps gaps) {
  return c.Input(c.Random({}, shape), gaps, Shape{shape[0], -1, -1, shape[3]});
}

TEST(ThinLayers, PointwiseMatchesForEveryPanelAndTile) {
  CheckCases(76, [](Case& c, int seed) {
    const int64_t inputs = c.OneOf({1, 2, 3, 8, 15, 16});
    const Shape image{c.OneOf({1, 2}), c.Between(1, 3), c.OneIn(8) ? 101 : c.Between(1, 17),
                      inputs};
    const int64_t stride = c.OneOf({1, 1, 1, 2});
    const TensorId sums =
        AddWeighted(c, ops::Convolution{{.strides = {stride, stride}}},
                    AddOpenImage(c, image, c.AnyGaps()), {seed + 1, 1, 1, inputs});
    c.Output(AddTileActivation(c, sums), c.OneOf({Gaps::None, Gaps::Pixels}));
    c.ExpectKernel("thin_convolution_f32");
  });
}

TEST(ThinLayers, WindowsMatchAtEveryEdge) {
  CheckCases(80, [](Case& c, int) {
    const Shape weights{c.OneOf({1, 8, 12, 16, 24, 29, 40}), c.OneOf({1, 2, 3, 5}),
                        c.OneOf({1, 2, 3, 5}), c.OneOf({1, 2, 3, 3})};
    const ops::Window window{.strides = {c.Between(1, 2), c.Between(1, 3)},
                             .dilations = {c.Between(1, 2), 1},
                             .pads_before = {c.Between(0, 3), c.OneOf({0, 1, 2, 19})},
                             .pads_after = {c.Between(0, 3), c.OneOf({0, 1, 2, 19})}};
    const Shape image{1, 2 * weights[1] - 1, weights[2] + c.Between(0, 30), weights[3]};
    const TensorId data = AddOpenImage(c, image, c.OneOf({Gaps::None, Gaps::Rows}));
    c.Output(AddTileActivation(c, AddWeighted(c, ops::Convolution{window}, data, weights)));
    c.ExpectKernel("thin_convolution_f32");
  });
}

TEST(ThinLayers, TakeAResidual) {
  CheckCases(40, [](Case& c, int) {
    const TensorId data = c.Input(c.Random({}, {1, 5, c.Between(16, 27), 3}));
    const TensorId sums =
        AddWeighted(c, ops::Convolution{{.padding = ops::Padding::SameUpper}}, data,
                    {c.OneOf({2, 8, 16, 21, 40, 44}), 1, c.OneOf({1, 3}), 3});
    c.Output(AddTileEpilogue(c, sums, c.OneOf({Gaps::None, Gaps::Pixels})));
    c.ExpectKernel("thin_convolution_f32");
    c.ExpectWorkloads(1);
  });
}

TEST(ThinLayers, KeepAnInfinityToItsOwnWindows) {
  CheckCases(12, [](Case& c, int seed) {
    Tensor image = c.Random({}, {1, 4, 20, 3});
    image.MutableView().AsMutable<float>()[90 + seed] = std::numeric_limits<float>::infinity();
    c.Output(AddWeighted(c, ops::Convolution{{.padding = ops::Padding::SameUpper}}, c.Input(image),
                         {4 + 4 * (seed / 2), 3, 3, 3}));
    c.ExpectKernel("thin_convolution_f32");
  });
}

TEST(ThinLayers, UpsampleWhereWindowsTileTheResult) {
  CheckCases(30, [](Case& c, int) {
    const Shape weights{c.OneOf({1, 3, 8, 24}), c.Between(1, 3), c.Between(1, 3), c.OneOf({5, 16})};
    const Shape image{c.OneOf({1, 2}), c.Between(1, 3), c.Between(1, 13), weights[3]};
    c.SetSumLength(4 * weights[3]);
    const TensorId sums =
        c.Add(ops::TransposedConvolution{{.strides = {weights[1], weights[2]}}},
              {c.Input(c.Random({}, image), c.AnyGaps()), c.Constant(c.Random({}, weights)),
               c.OneIn(4) ? TensorId{} : c.Constant(c.Random({}, {weights[0]}))});
    c.Output(AddTileEpilogue(c, sums, Gaps::None));
    c.ExpectKernel("thin_upsampling_f32");
  });
}

TEST(ThinLayers, DepthwiseMatchesForEverySquareWindowAndHeight) {
  CheckCases(90, [](Case& c, int seed) {
    const int64_t size = 3 + seed % 5 / 2 * 2;
    const int64_t stride = 1 + seed % 5 % 2;
    const int64_t channels = c.OneOf({2, 4, 8, 12, 16, 19, 24});
    const ops::Window window{.strides = {stride, stride},
                             .pads_before = {c.Between(0, size), c.Between(0, size)},
                             .pads_after = {c.Between(0, 2), c.Between(0, size)}};
    const Shape image{1, size + c.Between(0, 4), size + c.Between(size == 7 ? 7 : 0, 8), channels};
    const TensorId sums =
        AddWeighted(c, ops::Convolution{window, channels},
                    c.Input(c.Random({}, image), c.AnyGaps()), {channels, size, size, 1});
    c.Output(AddTileActivation(c, sums), c.OneOf({Gaps::None, Gaps::Pixels}));
    c.ExpectKernel("depthwise_f32");
  });
}

TEST(ThinLayers, DepthwiseMatchesWherePixelsShareCacheSets) {
  CheckCases(20, [](Case& c, int seed) {
    const int64_t size = 3 + seed % 5 / 2 * 2;
    const int64_t stride = 1 + seed % 5 % 2;
    const ops::Window window{.strides = {stride, stride}, .padding = ops::Padding::SameUpper};
    const Shape image{1, c.Between(1, 4), stride * c.Between(9, 19), 512};
    const TensorId sums = AddWeighted(c, ops::Convolution{window, 512},
                                      c.Input(c.Random({}, image)), {512, size, size, 1});
    c.Output(AddTileActivation(c, sums), c.OneOf({Gaps::None, Gaps::Pixels}));
    c.ExpectKernel("depthwise_f32");
  });
}

TEST(ThinLayers, PadChannelsWithZeros) {
  CheckCases(20, [](Case& c, int) {
    const TensorId data = c.Input(c.Random({}, {2, 3, 5, c.OneOf({8, 9, 16, 28})}),
                                  c.OneOf({Gaps::None, Gaps::Pixels}));
    const std::vector<int64_t> amounts{0, 0, 0, 0, 0, 0, 0, c.OneOf({1, 4, 8, 9, 24})};
    c.Output(c.Add(ops::Pad{}, {data, c.List(amounts)}), c.OneOf({Gaps::None, Gaps::Pixels}));
    c.ExpectSameBits();
    c.ExpectKernel("pad_channels");
  });
}

TEST(ThinLayers, InterleaveThreePlanes) {
  CheckCases(36, [](Case& c, int seed) {
    c.Output(c.Add(ops::Transpose{{0, 2, 1}}, {c.Input(c.Random({}, {2, 3, seed + 1}))}));
    c.ExpectSameBits();
  });
}

TEST(ThinLayers, ScaleChannelsInStripsWhicheverOperandComesFirst) {
  CheckCases(2, [](Case& c, int seed) {
    const TensorId image = c.Input(c.Random({}, {2, 100, 64, 8}));
    const TensorId scales = c.Input(c.Random({}, {2, 1, 1, 8}));
    const TensorId scaled =
        c.Add(ops::Binary{ops::BinaryFunction::Multiply},
              seed == 0 ? std::vector{image, scales} : std::vector{scales, image});
    c.SetSumLength(8);
    c.Output(c.Add(ops::Convolution{}, {scaled, c.Constant(c.Random({}, {2, 1, 1, 8}))}));
    c.ExpectKernel("strips of binary_f32");
  });
}

TEST(ThinLayers, CutALongChainWhereItsImageIsNarrow) {
  CheckCases(1, [](Case& c, int) {
    TensorId last = c.Input(c.Random({}, {1, 100, 64, 8}));
    for (const int64_t outputs : {8, 8, 8, 8, 8, 8, 8, 12}) {
      // Two groups, so that the kernel has one name in every instruction set.
      last = c.Add(ops::Convolution{{}, 2}, {last, c.Constant(c.Random({}, {outputs, 1, 1, 4}))});
    }
    c.Output(c.Add(ops::Convolution{{}, 12}, {last, c.Constant(c.Random({}, {12, 1, 1, 1}))}));
    c.SetSumLength(32);
    c.ExpectKernel("strips of convolution_f32 + depthwise_f32");
  });
}

/// A first layer, an inverted residual and a strided block, with every result an output or only
/// the last.
std::pair<Tensor, std::string> RunMobileBlocks(bool keeps_all) {
  Network network;
  uint32_t seed = 0;
  const Tensor image = RandomTensor({DataType::Float32, {1, 3, 200, 170}}, seed);
  TensorId last =
      network.Add(ops::Transpose{{0, 2, 3, 1}}, {network.AddInput("image", image.Info())});
  const auto convolve = [&](const Shape& shape, int64_t stride, UnaryFunction function) {
    if (keeps_all) {
      network.AddOutput(std::to_string(seed), last);
    }
    const Tensor weights = RandomTensor({DataType::Float32, shape}, ++seed);
    const ops::Window window{.strides = {stride, stride}, .padding = ops::Padding::SameUpper};
    last = network.Add(ops::Convolution{window, shape[3] == 1 ? shape[0] : 1},
                       {last, network.AddConstant(weights.View())});
    last = network.Add(ops::Unary{function}, {last});
  };
  convolve({8, 3, 3, 3}, 2, UnaryFunction::HardSwish);
  convolve({8, 3, 3, 1}, 1, UnaryFunction::Silu);
  convolve({24, 1, 1, 8}, 1, UnaryFunction::Sigmoid);
  convolve({24, 5, 5, 1}, 2, UnaryFunction::Silu);
  network.AddOutput("last", last);
  Context context = Compile(network, {.threads = 1}).CreateContext();
  context.SetInput(0, image.View());
  context.SetProfiling(true);
  context.Run();
  std::string kernels;
  for (const ProfileEvent& event : context.TakeProfile()) {
    kernels += event.kernel;
  }
  return {Tensor(context.Output("last")), kernels};
}

TEST(ThinLayers, GiveTheSameBitsInStrips) {
  for (const Target& target : ExpectedTargets()) {
    if (target.has_device) {
      continue;
    }
    const ScopedVariable variant(target.variable, target.description);
    const auto [apart, single_kernels] = RunMobileBlocks(true);
    const auto [together, chain] = RunMobileBlocks(false);
    EXPECT_EQ(single_kernels.find("strips"), std::string::npos) << single_kernels;
    EXPECT_NE(chain.find("strips"), std::string::npos) << chain;
    EXPECT_EQ(std::memcmp(apart.Data(), together.Data(), apart.Info().ByteSize()), 0)
        << target.description;
  }
}

}  // namespace
}  // namespace tenon::testing
