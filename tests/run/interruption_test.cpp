// Stopping a run inside a layer. A run asks `should_cancel` once at its start and once before each
// workload, so in a network of one layer every further question comes from inside that.
#include <algorithm>
#include <filesystem>
#include <latch>
#include <thread>

#include "support/allocation_count.h"
#include "support/held_packing.h"
#include "support/one_layer.h"
#include "support/process.h"

namespace tenon::testing {
namespace {

RunOptions CancelAtQuestion(int question) {
  return {.should_cancel = [question]() mutable { return --question == 0; }};
}

TensorInfo Doubles(const Shape& shape) {
  return {DataType::Float64, shape};
}

/// Each has, on `cpu`, one task or one row that is long by itself.
std::vector<OneLayer> LongLayers() {
  using ops::PoolingFunction;
  const auto weights = [](const Shape& shape) { return RandomTensor(Floats(shape), 9); };
  const TensorInfo bytes{DataType::Int8, {36, 2048}, Quantization(1.0F, 0)};
  return {
      {"product", ops::MatMul{}, {Floats({36, 2048}), weights({2048, 4100})}},
      {"product of bytes",
       ops::MatMul{},
       {bytes, RandomTensor({DataType::Int8, {2048, 4100}, Quantization(1e-4F, 0)}, 9)}},
      {"product of doubles", ops::MatMul{}, {Doubles({100, 100}), Doubles({100, 100})}},
      {"convolution", ops::Convolution{}, {Floats({1, 40, 40, 15}), weights({32, 9, 9, 15})}},
      {"Winograd", ops::Convolution{}, {Floats({1, 22, 22, 256}), weights({256, 3, 3, 256})}},
      {"depthwise",
       ops::Convolution{.groups = 40},
       {Floats({1, 36, 2000, 40}), weights({40, 31, 31, 1})}},
      {"transposed",
       ops::TransposedConvolution{{.strides = {2, 2}}},
       {Floats({1, 30, 30, 32}), weights({32, 8, 8, 32})}},
      {"recurrence", ops::Rnn{}, {Floats({3000, 1, 64}), weights({64, 64})}},
      {"pooling", ops::Pooling{PoolingFunction::Average, {4000}}, {Floats({1, 12000, 4})}},
      {"pooling of doubles",
       ops::Pooling{PoolingFunction::Max, {1 << 20}},
       {Doubles({1, 1 << 20, 1})}},
      {"power", ops::Binary{ops::BinaryFunction::Power}, {Floats({2, 5 << 20}), Floats({2, 1})}},
      {"softmax of columns", ops::Softmax{.axis = 0}, {Floats({2000, 3001})}},
      {"softmax of one row", ops::Softmax{}, {Floats({(1 << 21) + 5})}},
      {"softmax of long columns", ops::Softmax{.axis = 0}, {Floats({(1 << 20) + 5, 3})}},
      {"sum of one row", ops::Reduce{ops::ReduceFunction::Sum}, {Floats({(1 << 22) + 5})}},
      {"pooling of one window",
       ops::Pooling{PoolingFunction::Max, {1500, 1500}},
       {Floats({1, 1500, 1500, 2})}},
      {"softmax of doubles", ops::Softmax{}, {Doubles({1 << 18})}},
      {"transposition", ops::Transpose{{0, 2, 1}}, {Floats({2, 2200, 2201})}},
      {"expansion", ops::Expand{}, {Floats({2, 1}), Integers({2, 1 << 21})}},
      {"top k", ops::TopK{}, {Floats({100'000}), Integers({100'000})}},
      {"unique", ops::Unique{}, {Floats({20'000})}},
      {"determinant", ops::Determinant{}, {Floats({250, 250})}},
      {"Fourier transform", ops::FourierTransform{}, {Floats({1, 20'001, 1})}},
      {"grid sample",
       ops::GridSample{ops::Interpolation::Cubic},
       {Floats({1, 8, 8, 4}), Floats({1, 600, 600, 2})}},
      {"suppression",
       ops::NonMaxSuppression{},
       {Floats({1, 3000, 4}), Floats({1, 1, 3000}), Integers({3000}), MakeTensor<float>({}, {1})}},
  };
}

TEST(Interruption, EveryLongLayerStopsAndThenRunsAsIfItHadNot) {
  for (const OneLayer& layer : LongLayers()) {
    SCOPED_TRACE(layer.name);
    const Network network = layer.Build();
    const std::vector<Tensor> inputs = layer.RandomInputs();
    Context stopped = ContextWith(Compile(network, {.threads = 1}), inputs);
    EXPECT_TRUE(Fails([&] { stopped.Run(CancelAtQuestion(6)); }, ErrorCode::Cancelled, "layer"));
    stopped.Run({.should_cancel = [] { return false; }});
    // Other threads cut the work elsewhere.
    EXPECT_TRUE(Matches(stopped.Output(0), RunOnce(network, inputs, {.threads = 3})[0].View()));

    Context plain = ContextWith(Compile(network, {.backends = {"reference"}}), inputs);
    EXPECT_TRUE(Fails([&] { plain.Run(CancelAtQuestion(6)); }, ErrorCode::Cancelled, "layer"));
  }
}

TEST(Interruption, LayersThatAreCutIntoPiecesAgreeWithTheReference) {
  const std::vector<OneLayer> layers = {
      {"product", ops::MatMul{}, {Floats({20, 2048}), Floats({2048, 2100})}},
      {"depthwise",
       ops::Convolution{.groups = 3},
       {Floats({1, 36, 2000, 3}), Floats({3, 31, 31, 1})}},
      {"depthwise with a row too long for its kernel",
       ops::Convolution{.groups = 2},
       {Floats({1, 20'000, 2}), Floats({2, 5000, 1})}},
      {"pooling", ops::Pooling{ops::PoolingFunction::Max, {1000}}, {Floats({1, 3000, 2})}},
      {"softmax of columns", ops::Softmax{.axis = 1}, {Floats({2, 3, 700'001})}},
      {"softmax of integers",
       ops::Softmax{.logarithm = true},
       {TensorInfo{DataType::Int16, {300'000}, Quantization(0.5F, 0)}}},
      {"rows", ops::Binary{ops::BinaryFunction::Maximum}, {Doubles({2, 300'000}), Doubles({2, 1})}},
      {"transposition", ops::Transpose{{0, 2, 1}}, {Floats({2, 2200, 2201})}},
      {"recurrence", ops::Rnn{}, {Floats({2, 1, 1500}), Floats({1500, 1500})}},
  };
  for (const OneLayer& layer : layers) {
    const std::vector<Tensor> inputs = layer.RandomInputs();
    EXPECT_TRUE(Matches(RunOnce(layer.Build(), inputs, {.threads = 1})[0].View(),
                        Expected(layer.Build(), inputs)[0].View(), 1e-3))
        << layer.name;
  }
}

/// Two rows, each of which would take many minutes.
class EndlessLayer : public ::testing::Test {
 protected:
  const OneLayer layer{
      "", ops::Pooling{ops::PoolingFunction::Max, {1 << 20}}, {Doubles({2, 1 << 21, 1})}};
  const std::vector<Tensor> inputs = layer.RandomInputs();
  Context context = ContextWith(Compile(layer.Build(), {.threads = 2}), inputs);
};

TEST_F(EndlessLayer, ADeadlineStopsEveryThread) {
  const auto soon = std::chrono::steady_clock::now() + std::chrono::milliseconds(50);
  EXPECT_TRUE(
      Fails([&] { context.Run({.deadline = soon}); }, ErrorCode::DeadlineExceeded, "deadline"));
}

TEST_F(EndlessLayer, AnotherThreadCancelsIt) {
  std::latch inside(1);
  int questions = 0;
  // A plain future lets go of its error in `get`. The queue's thread may then free the error after
  // it is read, ordered only by a count inside libstdc++, which the thread sanitizer cannot see.
  const std::shared_future<void> done = context.RunAsync({.should_cancel = [&] {
    if (++questions == 100) {
      inside.count_down();
    }
    return false;
  }});
  inside.wait();
  context.Cancel();
  EXPECT_TRUE(Fails([&] { done.get(); }, ErrorCode::Cancelled, "cancelled"));
}

TEST_F(EndlessLayer, OnlyTheCallerIsAskedAndWhatItThrowsStopsTheWorkersToo) {
  int questions = 0;
  const auto ask = [&, caller = std::this_thread::get_id()] {
    EXPECT_EQ(std::this_thread::get_id(), caller);
    return ++questions < 1000 ? false : throw std::logic_error("enough");
  };
  EXPECT_THROW(context.Run({.should_cancel = ask}), std::logic_error);
}

TEST(Interruption, ARunStopsAtAnyPointOfItsPlanningAndPacking) {
  Network network;
  const TensorId x = network.AddInput("x", Floats({Shape::kUnknown, 300}));
  const TensorId folded =
      network.Add(ops::Unary{ops::UnaryFunction::Sin},
                  {network.AddConstant(RandomTensor(Floats({300, 400}), 1).View())});
  const TensorId product = network.Add(ops::MatMul{}, {x, folded});
  network.AddOutput(
      "y", network.Add(ops::Resize{.interpolation = ops::Interpolation::Linear},
                       {product, {}, {}, network.AddConstant(Integers({1, 30'000}).View())}));
  const std::vector<Tensor> inputs = {RandomTensor(Floats({1, 300}), 2)};
  const Tensor expected = RunOnce(network, inputs)[0];
  int stops = 0;
  for (bool has_ended = false; !has_ended;) {
    Context context = ContextWith(Compile(network, {.threads = 1}), inputs);
    has_ended = !Fails([&] { context.Run(CancelAtQuestion(++stops)); }, ErrorCode::Cancelled, "");
    context.Run();
    EXPECT_TRUE(Matches(context.Output(0), expected.View())) << stops;
  }
  EXPECT_GT(stops, 12);
}

/// With an open number of rows, so that the first run packs the weights.
Network ProductOfRows(const TensorInfo& row, const TensorInfo& weights) {
  TensorInfo rows = row;
  rows.shape[0] = Shape::kUnknown;
  return OneLayer{"", ops::MatMul{}, {rows, RandomTensor(weights, 9)}}.Build();
}

TEST(Interruption, PackingOneMatrixOfIntegersAsksAllAlong) {
  const Quantization scale(1e-3F, 0);
  const Shape row = {1, 1024};
  const Shape matrix = {1024, 4096};
  const std::vector<std::pair<TensorInfo, TensorInfo>> cases = {
      {{DataType::Int8, row, scale}, {DataType::Int8, matrix, scale}},
      {{DataType::Int16, row, scale}, {DataType::Int8, matrix, scale}},
      {Floats(row), {DataType::Int8, matrix, scale}}};
  for (const auto& [data, weights] : cases) {
    const std::vector<Tensor> inputs = {RandomTensor(data, 1)};
    Context context = ContextWith(Compile(ProductOfRows(data, weights), {.threads = 1}), inputs);
    const auto questions = [&] {
      int count = 0;
      context.Run({.should_cancel = [&] { return ++count < 0; }});
      return count;
    };
    const int with_packing = questions();
    EXPECT_GE(with_packing - questions(), 15) << ToString(data);
  }
}

TEST(Interruption, ARunThatStopsWhileItWritesToTheCacheLeavesNoPartOfAnEntry) {
  const ScratchFolder folder;
  const CompileOptions options{.threads = 1, .cache_dir = folder.Path() / "cache"};
  const TensorInfo weights = Floats({1024, 1536});
  const Network network = ProductOfRows(Floats({1, 1024}), weights);
  const std::vector<Tensor> inputs = {RandomTensor(Floats({1, 1024}), 1)};
  std::filesystem::create_directory(options.cache_dir);
  const auto is_writing = [&] {
    return std::ranges::any_of(
        std::filesystem::directory_iterator(options.cache_dir), [&](const auto& entry) {
          return entry.file_size() > 0 && entry.file_size() < weights.ByteSize();
        });
  };
  Context context = ContextWith(Compile(network, options), inputs);
  EXPECT_TRUE(Fails([&] { context.Run({.should_cancel = is_writing}); }, ErrorCode::Cancelled, ""));
  EXPECT_TRUE(std::filesystem::is_empty(options.cache_dir));
  context.Run();
  EXPECT_TRUE(Matches(context.Output(0), RunOnce(network, inputs)[0].View()));
}

TEST(Interruption, ARunStopsWhileItWaitsForAnotherThreadsPacking) {
  const HeldPacking held;
  Context context = ContextWith(held.engine, {held.input});
  EXPECT_TRUE(Fails([&] { context.Run(CancelAtQuestion(20)); }, ErrorCode::Cancelled, "cancelled"));
}

}  // namespace
}  // namespace tenon::testing
