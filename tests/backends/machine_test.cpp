// What the cpu back end does differently for each kind of core and number of threads.
#include <cstring>

#include "backends/harness.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

/// Expands an image's channels, filters each at stride 2, and projects them again.
Network InvertedBottleneck(Case& c, const Shape& image) {
  Network network;
  const auto convolve = [&](TensorId data, const ops::Convolution& op, const Shape& weights) {
    return network.Add(op, {data, network.AddConstant(c.Random({}, weights).View())});
  };
  TensorId last = network.AddInput("x", {DataType::Float32, image});
  last = convolve(last, {}, {96, 1, 1, image[3]});
  last =
      convolve(last, {{.strides = {2, 2}, .padding = ops::Padding::SameUpper}, 96}, {96, 3, 3, 1});
  network.AddOutput("y", convolve(last, {}, {24, 1, 1, 96}));
  return network;
}

TEST(Machine, NamesTheKindsOfCoreWhenTheGivenOneIsUnknown) {
  Case c(0);
  const ScopedVariable core("TENON_CPU_CORE", "cray");
  EXPECT_TRUE(Fails([&] { Compile(InvertedBottleneck(c, {1, 4, 4, 2})); },
                    ErrorCode::InvalidArgument, "'cray', which is not a kind of core"));
}

TEST(Machine, RefusesACacheSizeThatIsNoNumber) {
  Case c(0);
  for (const std::string variable : {"TENON_CPU_CACHE", "TENON_CPU_LAST_CACHE"}) {
    for (const char* size : {"1M", "0", "-512", "99999999999"}) {
      const ScopedVariable cache(variable.c_str(), size);
      EXPECT_TRUE(Fails([&] { Compile(InvertedBottleneck(c, {1, 4, 4, 2})); },
                        ErrorCode::InvalidArgument,
                        variable + " is '" + size + "', which is not a size"));
    }
  }
}

TEST(Machine, AnImageGoesInStripsOnlyIfTheCacheCannotHoldIt) {
  Case c(0);
  const Tensor image = c.Random({}, {1, 32, 24, 8});
  const Network network = InvertedBottleneck(c, image.Info().shape);
  const size_t expanded_bytes = image.Info().ByteSize() / 8 * 96;
  std::vector<Tensor> results;
  for (const auto& [size, holds_image] : {std::pair("256", false), std::pair("1024", true)}) {
    const ScopedVariable cache("TENON_CPU_CACHE", size);
    Context context = Compile(network, {.threads = 1}).CreateContext();
    context.SetInput(0, image.View());
    context.Run();
    EXPECT_EQ(context.GetMemoryUsage().arena_bytes >= expanded_bytes, holds_image) << size;
    results.emplace_back(context.Output(0));
  }
  EXPECT_EQ(std::memcmp(results[0].Data(), results[1].Data(), results[0].Info().ByteSize()), 0);
}

TEST(Machine, TilesOfTwoPanelsMatchAtEveryEdge) {
  CheckCases(20, [](Case& c, int seed) {
    // One block of rows, or several.
    const int64_t rows = (seed % 5 == 1 ? 48 : 500) + seed;
    const int64_t columns = 64 + 4 * seed + seed % 3;
    const int64_t depth = seed % 2 == 0 ? c.Between(1, 9) : c.Between(127, 135);
    TensorId result = c.Add(ops::MatMul{}, {c.Input(c.Random({}, {rows, depth})),
                                            c.Constant(c.Random({}, {depth, columns})),
                                            c.Constant(c.Random({}, {columns}))});
    if (seed % 4 < 2) {
      result = c.Add(ops::Binary{ops::BinaryFunction::Add},
                     {result, c.Input(c.Random({}, {rows, columns}))});
    }
    c.Output(seed % 3 == 0 ? c.Add(ops::Unary{ops::UnaryFunction::Tanh}, {result})
                           : c.Add(ops::Clamp{0}, {result}));
    c.SetSumLength(depth + 2);
    c.ExpectWorkloads(1);
  });
}

TEST(Machine, StripsSurviveManyThreadsWithTheSameBits) {
  Case c(0);
  const Tensor image = c.Random({}, {1, 112, 56, 8});
  const Network network = InvertedBottleneck(c, image.Info().shape);
  const size_t expanded_bytes = image.Info().ByteSize() / 8 * 96;
  std::optional<Tensor> alone;
  for (const int threads : {1, 4, 8, 16}) {
    Context context = Compile(network, {.threads = threads}).CreateContext();
    context.SetInput(0, image.View());
    context.Run();
    EXPECT_LT(context.GetMemoryUsage().arena_bytes, expanded_bytes) << threads;
    if (threads == 1) {
      alone.emplace(context.Output(0));
    }
    EXPECT_EQ(std::memcmp(alone->Data(), context.Output(0).Data(), alone->Info().ByteSize()), 0);
  }
}

}  // namespace
}  // namespace tenon::testing
