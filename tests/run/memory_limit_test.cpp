// What `max_memory_bytes` covers beside weights and arenas.
#include "support/one_layer.h"

namespace tenon::testing {
namespace {

/// Its inputs, outputs and arena fit in the limit, and its tables or working space do not.
std::vector<OneLayer> GreedyLayers() {
  const ops::Resize linear{.interpolation = ops::Interpolation::Linear};
  const TensorInfo bytes{DataType::UInt8, {1 << 20}};
  return {
      {"linear resize", linear, {Floats({1}), kLeftOut, kLeftOut, Integers({1 << 18})}},
      {"nearest resize",
       ops::Resize{},
       {TensorInfo{DataType::UInt8, {1}}, kLeftOut, kLeftOut, Integers({1 << 20})}},
      {"wide resize",
       ops::Resize{.interpolation = ops::Interpolation::Cubic},
       {TensorInfo{DataType::Float64, {1}}, kLeftOut, kLeftOut, Integers({100'000})}},
      {"Fourier transform", ops::FourierTransform{}, {Floats({1, 1, 1}), Integers({100'001})}},
      {"determinant", ops::Determinant{}, {Floats({800, 800})}},
      {"unique", ops::Unique{}, {Floats({150'000})}},
      {"top k", ops::TopK{}, {bytes, Integers({150'000})}},
      {"suppression",
       ops::NonMaxSuppression{},
       {Floats({1, 600'000, 4}), Floats({1, 1, 600'000}), Integers({1})}},
      {"recurrence", ops::Rnn{}, {Floats({1, 1, 1200}), Floats({1200, 1200})}},
  };
}

constexpr size_t kLimit = size_t{4} << 20;

void ExpectRefusalThatHoldsNothing(const OneLayer& layer, const std::string& backend) {
  SCOPED_TRACE(layer.name + " on " + backend);
  const std::vector<Tensor> inputs = layer.RandomInputs();
  const auto run = [&](size_t limit) {
    const Engine engine =
        Compile(layer.Build(), {.backends = {backend}, .threads = 1, .max_memory_bytes = limit});
    ContextWith(engine, inputs).Run();
    engine.Trim();
    EXPECT_LT(engine.GetMemoryUsage().total_bytes, 1024U);
  };
  EXPECT_TRUE(Fails([&] { run(kLimit); }, ErrorCode::OutOfMemory, "memory limit"));
  run(64 * kLimit);
}

TEST(MemoryLimit, CoversTablesAndWorkingSpace) {
  for (const OneLayer& layer : GreedyLayers()) {
    ExpectRefusalThatHoldsNothing(layer, "reference");
    // This one has a routine that needs little.
    if (layer.name != "top k") {
      ExpectRefusalThatHoldsNothing(layer, "cpu");
    }
  }
  ExpectRefusalThatHoldsNothing(
      {"mirrored padding", ops::Pad{ops::PadMode::Reflect}, {Floats({2}), Integers({0, 100'000})}},
      "cpu");
}

TEST(MemoryLimit, CoversAWeightOnItsWayToBeingPacked) {
  Network network;
  const Tensor stored = RandomTensor(Floats({1024, 1024}), 1);
  const TensorId weights = network.Add(kNegate, {network.AddConstant(stored.View())});
  network.AddOutput(
      "y", network.Add(ops::MatMul{}, {network.AddInput("x", Floats({1, 1024})), weights}));
  const size_t bytes = stored.Info().ByteSize();
  EXPECT_TRUE(Fails([&] { Compile(network, {.max_memory_bytes = bytes * 3 / 2}); },
                    ErrorCode::OutOfMemory, "memory limit"));
  EXPECT_LT(Compile(network, {.max_memory_bytes = bytes * 5 / 2}).GetMemoryUsage().total_bytes,
            bytes * 3 / 2);
}

TEST(MemoryLimit, LeavesOutWhatTheApplicationAllocates) {
  const OneLayer layer{"", kNegate, {Floats({4})}};
  const std::vector<Tensor> inputs = layer.RandomInputs();
  const Engine engine = Compile(layer.Build(), {.max_memory_bytes = kLimit});
  Context context = ContextWith(engine, inputs);
  std::vector<Tensor> kept;
  const auto keep = [&] { kept.emplace_back(Floats({kLimit})); };
  context.RegisterDebugCallback([&](Guid, int, TensorHandle&) { keep(); });
  context.Run();
  keep();
  EXPECT_EQ(kept.size(), 2U);
  EXPECT_LT(engine.GetMemoryUsage().total_bytes, kLimit);
}

}  // namespace
}  // namespace tenon::testing
