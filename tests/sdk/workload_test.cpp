#include "tenon/backend/workload.h"

#include "cache/weight_cache.h"
#include "compile/shapes.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

/// Multiplies one float by its descriptor.
class Scale final : public BaseWorkload<float> {
 public:
  Scale(float factor, const WorkloadSetup& setup) : BaseWorkload("scale", factor, setup) {}

  void Execute() override { *output_ = *input_ * GetData(); }

  const TensorHandle* refused = nullptr;

 private:
  void Reconfigure() override {
    input_ = static_cast<const float*>(ScopedMap(*Inputs()[0]).Data());
    output_ = static_cast<float*>(ScopedMap(*Outputs()[0]).Data());
    if (Inputs()[0] == refused) {
      throw Error(ErrorCode::BackendFailure, "the device refuses");
    }
  }

  const float* input_ = nullptr;
  float* output_ = nullptr;
};

class Replacement : public ::testing::Test {
 protected:
  Replacement() { workload.PostAllocationConfigure(nullptr); }

  TensorHandle Over(int index, const TensorInfo& info = {DataType::Float32, {1}}) {
    TensorHandle handle = host.CreateTensorHandle(info, false);
    handle.Import(Memory::FromPointer(&values[index], sizeof(float)));
    return handle;
  }

  HostFactory host;
  WeightCache cache{host};
  Queue queue{cache};
  Stage stage;
  Shapes shapes{stage};
  std::array<float, 4> values = {1, 0, 5, 0};
  TensorHandle input = Over(0);
  TensorHandle output = Over(1);
  std::array<TensorHandle*, 1> inputs = {&input};
  std::array<TensorHandle*, 1> outputs = {&output};
  Scale workload{3, {Guid{7}, inputs, outputs, shapes, queue}};
};

TEST_F(Replacement, TakesEffectInTheNextExecution) {
  TensorHandle new_input = Over(2);
  TensorHandle new_output = Over(3);
  workload.ReplaceInputTensorHandle(&new_input, 0);
  workload.ReplaceOutputTensorHandle(&new_output, 0);
  workload.Execute();
  EXPECT_EQ(values, (std::array<float, 4>{1, 0, 5, 15}));
}

TEST_F(Replacement, AWrongHandleLeavesTheWorkloadAsItWas) {
  const HostFactory other_factory;
  TensorHandle good = Over(2);
  TensorHandle wrong_type = Over(2, {DataType::Int32, {1}});
  TensorHandle wrong_shape = Over(2, {DataType::Float32, {1, 1}});
  TensorHandle wrong_strides(host, input.Info(), {2}, sizeof(float));
  TensorHandle foreign = other_factory.CreateTensorHandle(input.Info(), false);
  TensorHandle empty = host.CreateTensorHandle(input.Info(), false);
  TensorHandle over_input = Over(0);
  TensorHandle over_output = Over(1);
  struct Case {
    TensorHandle* handle;
    int slot;
    const char* words;
  };
  for (const Case& bad : {Case{&good, 1, "slot 1"}, Case{&good, -1, "slot -1"},
                          Case{nullptr, 0, "null"}, Case{&wrong_type, 0, "int32"},
                          Case{&wrong_shape, 0, "[1, 1]"}, Case{&wrong_strides, 0, "strides"},
                          Case{&foreign, 0, "a handle of"}, Case{&empty, 0, "no memory"}}) {
    EXPECT_TRUE(Fails([&] { workload.ReplaceInputTensorHandle(bad.handle, bad.slot); },
                      ErrorCode::InvalidArgument, bad.words));
    EXPECT_TRUE(Fails([&] { workload.ReplaceOutputTensorHandle(bad.handle, bad.slot); },
                      ErrorCode::InvalidArgument, bad.words));
  }
  EXPECT_TRUE(Fails([&] { workload.ReplaceInputTensorHandle(&over_output, 0); },
                    ErrorCode::InvalidArgument, "overlap"));
  EXPECT_TRUE(Fails([&] { workload.ReplaceOutputTensorHandle(&over_input, 0); },
                    ErrorCode::InvalidArgument, "overlap"));
  workload.refused = &good;
  EXPECT_TRUE(Fails([&] { workload.ReplaceInputTensorHandle(&good, 0); }, ErrorCode::BackendFailure,
                    "refuses"));
  workload.Execute();
  EXPECT_EQ(values, (std::array<float, 4>{1, 3, 5, 0}));
}

TEST(WeightCache, PacksOnceAndThenReleasesTheSource) {
  const HostFactory host;
  WeightCache cache(host);
  int loads = 0;
  std::weak_ptr<float> source;
  const Constant constant({DataType::Float32, {1}}, [&] {
    ++loads;
    const auto value = std::make_shared<float>(2);
    source = value;
    return Tensor(TensorView(value.get(), {1}), value);
  });
  const auto pack = [](const TensorView& values, std::span<std::byte> packed) {
    packed[0] = static_cast<std::byte>(values.As<float>()[0]);
  };
  const auto packed = cache.GetPacked(constant, "a", 1, pack);
  EXPECT_EQ(*packed, std::byte{2});
  EXPECT_TRUE(source.expired());
  EXPECT_EQ(cache.GetPacked(constant, "a", 1, pack), packed);
  EXPECT_EQ(loads, 1);

  // A source that a workload also reads as it is must stay.
  const TensorHandle shared = cache.Share(constant, host, false);
  cache.GetPacked(constant, "b", 1, pack);
  cache.Trim();
  EXPECT_FALSE(source.expired());
  EXPECT_EQ(cache.HeldBytes(), 1 + sizeof(float));
}

}  // namespace
}  // namespace tenon::testing
