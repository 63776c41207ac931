#include <gmock/gmock.h>

#include <armnn/ArmNN.hpp>
#include <armnn/StrategyBase.hpp>
#include <armnn/Threadpool.hpp>
#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnOnnxParser/IOnnxParser.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <atomic>
#include <cmath>
#include <future>
#include <numeric>
#include <utility>

#include "support/forking.h"

namespace {

using namespace armnn;
using ::testing::ElementsAre;
using ::testing::FloatNear;
using ::testing::HasSubstr;
using ::testing::Pointwise;
using ::testing::ThrowsMessage;
using Floats = std::vector<float>;

class ArmNn : public ::testing::Test {
 protected:
  static constexpr LayerBindingId kOutput = 70;

  /// Gives `layer` inputs with the ids 0, 1, ... and an output, whose info is left to be inferred.
  IConnectableLayer* Wire(IConnectableLayer* layer, const std::vector<TensorInfo>& inputs) {
    for (unsigned int slot = 0; slot < inputs.size(); ++slot) {
      IOutputSlot& source =
          network_->AddInputLayer(static_cast<int>(slot), slot == 0 ? "x" : nullptr)
              ->GetOutputSlot(0);
      source.SetTensorInfo(inputs[slot]);
      source.Connect(layer->GetInputSlot(slot));
    }
    layer->GetOutputSlot(0).Connect(network_->AddOutputLayer(kOutput, "y")->GetInputSlot(0));
    return layer;
  }

  template <class T>
  void Feed(IConnectableLayer* layer, unsigned int slot, const TensorShape& shape,
            const std::vector<T>& values) {
    const TensorInfo info(shape, std::is_integral_v<T> ? DataType::Signed32 : DataType::Float32);
    network_->AddConstantLayer(ConstTensor(info, values))
        ->GetOutputSlot(0)
        .Connect(layer->GetInputSlot(slot));
  }

  static TensorInfo Info(const TensorShape& shape) { return {shape, DataType::Float32}; }
  IConnectableLayer* WireRelu() {
    return Wire(network_->AddActivationLayer(ActivationFunction::ReLu, "relu"), {Info({2})});
  }

  IOptimizedNetworkPtr Compile(const OptimizerOptionsOpaque& options = {}) {
    return Optimize(*network_, {Compute::CpuAcc, Compute::CpuRef}, runtime_->GetDeviceSpec(),
                    options);
  }
  void Load(const OptimizerOptionsOpaque& options = {}) {
    ASSERT_EQ(runtime_->LoadNetwork(id_, Compile(options)), Status::Success);
  }

  InputTensors In(const Floats& values, LayerBindingId binding = 0) const {
    return {{binding, ConstTensor(runtime_->GetInputTensorInfo(id_, binding), values)}};
  }
  OutputTensors Out(Floats& values, LayerBindingId binding = kOutput) const {
    const TensorInfo info = runtime_->GetOutputTensorInfo(id_, binding);
    values.resize(info.GetNumElements());
    return {{binding, Tensor(info, values.data())}};
  }
  Floats Run(const Floats& input, const OptimizerOptionsOpaque& options = {}) {
    Load(options);
    Floats output;
    EXPECT_EQ(runtime_->EnqueueWorkload(id_, In(input), Out(output)), Status::Success);
    return output;
  }

  IRuntimePtr runtime_ = IRuntime::Create({});
  INetworkPtr network_ = INetwork::Create();
  NetworkId id_ = -1;
};

TEST_F(ArmNn, BatchMatMulTransposes) {
  Feed(Wire(network_->AddBatchMatMulLayer({false, true}), {Info({1, 1, 2})}), 1, {1, 3, 2},
       Floats{1, 2, 3, 4, 5, 6});
  EXPECT_THAT(Run({1, 10}), ElementsAre(21, 43, 65));
}

TEST_F(ArmNn, BroadcastToRepeats) {
  Wire(network_->AddBroadcastToLayer(TensorShape{2, 2}), {Info({2, 1})});
  EXPECT_THAT(Run({1, 2}), ElementsAre(1, 1, 2, 2));
}

TEST_F(ArmNn, ChannelShuffleInterleavesGroups) {
  Wire(network_->AddChannelShuffleLayer({2, 1}), {Info({1, 6})});
  EXPECT_THAT(Run({0, 1, 2, 3, 4, 5}), ElementsAre(0, 3, 1, 4, 2, 5));
}

TEST_F(ArmNn, Convolution3dStridesAlongDepth) {
  Convolution3dDescriptor descriptor;
  descriptor.m_StrideZ = 2;
  Feed(Wire(network_->AddConvolution3dLayer(descriptor), {Info({1, 4, 1, 1, 1})}), 1,
       {2, 1, 1, 1, 1}, Floats{1, 10});
  EXPECT_THAT(Run({1, 2, 3, 4}), ElementsAre(21, 43));
}

TEST_F(ArmNn, Pooling3dPoolsAlongDepth) {
  Pooling3dDescriptor descriptor;
  descriptor.m_PoolWidth = descriptor.m_PoolHeight = descriptor.m_StrideX = descriptor.m_StrideY =
      1;
  descriptor.m_PoolDepth = descriptor.m_StrideZ = 2;
  Wire(network_->AddPooling3dLayer(descriptor), {Info({1, 1, 4, 1, 1})});
  EXPECT_THAT(Run({1, 2, 4, 3}), ElementsAre(2, 4));
}

TEST_F(ArmNn, ElementwiseBinaryHasTheNewerOperations) {
  Feed(Wire(network_->AddElementwiseBinaryLayer(BinaryOperation::SqDiff), {Info({2})}), 1, {1},
       Floats{1});
  EXPECT_THAT(Run({3, -2}), ElementsAre(4, 9));
}

TEST_F(ArmNn, GeluIsTheExactOne) {
  Wire(network_->AddActivationLayer(ActivationFunction::Gelu), {Info({1})});
  EXPECT_THAT(Run({1}), ElementsAre(FloatNear(0.8413447F, 1e-6F)));
}

TEST_F(ArmNn, ReduceMultipliesAlongAnAxis) {
  ReduceDescriptor descriptor;
  descriptor.m_vAxis = {0};
  descriptor.m_ReduceOperation = ReduceOperation::Prod;
  Wire(network_->AddReduceLayer(descriptor), {Info({2, 2})});
  EXPECT_THAT(Run({1, 2, 3, 4}), ElementsAre(3, 8));
}

TEST_F(ArmNn, PadReflects) {
  Wire(network_->AddPadLayer({{{1, 2}}, 0, PaddingMode::Reflect}), {Info({3})});
  EXPECT_THAT(Run({1, 2, 3}), ElementsAre(2, 1, 2, 3, 2, 1));
}

TEST_F(ArmNn, ReverseV2Reverses) {
  Feed(Wire(network_->AddReverseV2Layer(), {Info({2, 2})}), 1, {1}, std::vector{1});
  EXPECT_THAT(Run({1, 2, 3, 4}), ElementsAre(2, 1, 4, 3));
}

TEST_F(ArmNn, GatherNdPicksPositions) {
  Feed(Wire(network_->AddGatherNdLayer(), {Info({2, 2})}), 1, {2, 2}, std::vector{1, 0, 0, 1});
  EXPECT_THAT(Run({1, 2, 3, 4}), ElementsAre(3, 2));
}

TEST_F(ArmNn, ScatterNdAdds) {
  IConnectableLayer* layer =
      Wire(network_->AddScatterNdLayer({ScatterNdFunction::Add, true}), {Info({3})});
  Feed(layer, 1, {1, 1}, std::vector{2});
  Feed(layer, 2, {1}, Floats{10});
  EXPECT_THAT(Run({1, 2, 3}), ElementsAre(1, 2, 13));
}

TEST_F(ArmNn, ALayerInfersItsShapes) {
  const IConnectableLayer* tile = Wire(network_->AddTileLayer(TileDescriptor({2})), {Info({2})});
  EXPECT_THAT(tile->InferOutputShapes({{5}}), ElementsAre(TensorShape{10}));
  EXPECT_THAT(Run({1, 2}), ElementsAre(1, 2, 1, 2));
}

class ArmNnDepthwise : public ArmNn {
 protected:
  /// Convolves an NHWC image of two channels, whose pixels count from 1, with weights whose second
  /// element alone is 1. Both forms of weights must fit the channels.
  Floats Convolve(const TensorShape& image, const TensorShape& shape, const TensorShape& output,
                  bool is_constant) {
    DepthwiseConvolution2dDescriptor descriptor;
    descriptor.m_StrideX = descriptor.m_StrideY = 1;
    descriptor.m_DataLayout = DataLayout::NHWC;
    Floats weights(shape.GetNumElements());
    weights[1] = 1;
    const ConstTensor tensor({shape, DataType::Float32, 0, 0, is_constant}, weights);
    Wire(network_->AddDepthwiseConvolution2dLayer(descriptor, tensor, EmptyOptional()),
         {Info(image)})
        ->GetOutputSlot(0)
        .SetTensorInfo(Info(output));
    Floats pixels(image.GetNumElements());
    std::iota(pixels.begin(), pixels.end(), 1.0F);
    return Run(pixels);
  }
};

TEST_F(ArmNnDepthwise, WeightsThatAreMarkedConstantHaveTheChannelsLast) {
  EXPECT_THAT(Convolve({1, 2, 2, 2}, {1, 2, 2, 2}, {1, 1, 1, 2}, true), ElementsAre(0, 2));
}

TEST_F(ArmNnDepthwise, UnmarkedWeightsHaveTheChannelsSecond) {
  EXPECT_THAT(Convolve({1, 2, 2, 2}, {1, 2, 2, 2}, {1, 1, 1, 2}, false), ElementsAre(3, 0));
}

TEST_F(ArmNnDepthwise, TheOutputsShapeCountsBeforeTheMark) {
  EXPECT_THAT(Convolve({1, 2, 2, 2}, {1, 2, 1, 2}, {1, 1, 2, 2}, false), ElementsAre(0, 2, 0, 4));
}

TEST_F(ArmNn, ABuiltNetworksErrorsSpeakOfNoFile) {
  Feed(Wire(network_->AddAdditionLayer("sum"), {Info({2})}), 1, {3}, Floats{1, 2, 3});
  EXPECT_THAT([&] { Compile(); },
              ThrowsMessage<LayerValidationException>(::testing::AllOf(
                  ::testing::StartsWith("the network: "), ::testing::Not(HasSubstr("model")),
                  ::testing::Not(HasSubstr("download")))));
}

TEST_F(ArmNn, ABrokenNetworkIsRefusedWithItsLayer) {
  IConnectableLayer* sum = Wire(network_->AddAdditionLayer("sum"), {Info({2})});
  EXPECT_THAT([&] { Compile(); }, ThrowsMessage<LayerValidationException>(
                                      HasSubstr("slot 1 of the Addition layer 'sum'")));
  sum->GetOutputSlot(0).Connect(sum->GetInputSlot(1));
  EXPECT_THROW(Compile(), GraphValidationException);
  sum->GetOutputSlot(0).Disconnect(sum->GetInputSlot(1));
  Feed(sum, 1, {3}, Floats{1, 2, 3});
  EXPECT_THAT([&] { Compile(); }, ThrowsMessage<LayerValidationException>(HasSubstr("sum")));
  EXPECT_THROW(sum->GetInputSlot(2), InvalidArgumentException);
  EXPECT_THROW(network_->AddInputLayer(0), InvalidArgumentException);
}

TEST_F(ArmNn, WrongBindingsAreRefused) {
  WireRelu();
  EXPECT_THAT(Run({-1, 2}), ElementsAre(0, 2));
  Floats values(3);
  const Floats input{1, 2};
  const auto run = [&](const InputTensors& inputs, const OutputTensors& outputs) {
    runtime_->EnqueueWorkload(id_, inputs, outputs);
  };
  EXPECT_THROW(run({{0, ConstTensor(Info({3}), values)}}, Out(values)), InvalidArgumentException);
  EXPECT_THROW(run({{0, ConstTensor({{2}, DataType::Signed32}, input)}}, Out(values)),
               InvalidArgumentException);
  EXPECT_THROW(run({{9, ConstTensor(Info({2}), input)}}, Out(values)), InvalidArgumentException);
  EXPECT_THROW(run({}, Out(values)), InvalidArgumentException);
  EXPECT_THROW(run(In(input), {}), InvalidArgumentException);
  EXPECT_EQ(runtime_->UnloadNetwork(id_), Status::Success);
  EXPECT_EQ(runtime_->UnloadNetwork(id_), Status::Failure);
  EXPECT_THROW(run({}, {}), InvalidArgumentException);
}

TEST_F(ArmNn, ImportedTensorsAreUsedUntilTheyAreCleared) {
  WireRelu();
  Load();
  Floats input{-1, 2};
  Floats output;
  const auto inputs = runtime_->ImportInputs(id_, In(input), MemorySource::Malloc);
  const auto outputs = runtime_->ImportOutputs(id_, Out(output), MemorySource::Malloc);
  input[0] = 5;
  const auto handle = runtime_->CreateWorkingMemHandle(id_);
  runtime_->Execute(*handle, {}, {}, inputs, outputs);
  EXPECT_THAT(output, ElementsAre(5, 2));
  runtime_->ClearImportedInputs(id_, inputs);
  EXPECT_THROW(runtime_->Execute(*handle, {}, {}, inputs, outputs), InvalidArgumentException);
  EXPECT_THROW(runtime_->ImportInputs(id_, In(input), MemorySource::DmaBufProtected),
               MemoryImportException);
}

TEST_F(ArmNn, AnImportReplacesTheLastOneAndWinsOverAListedTensor) {
  WireRelu();
  Load();
  const Floats first{1, 2};
  const Floats second{3, 4};
  Floats imported;
  Floats listed;
  const auto inputs = runtime_->ImportInputs(id_, In(first), MemorySource::Malloc);
  EXPECT_EQ(runtime_->ImportInputs(id_, In(second), MemorySource::Malloc), inputs);
  const auto outputs = runtime_->ImportOutputs(id_, Out(imported), MemorySource::Malloc);
  runtime_->EnqueueWorkload(id_, {}, Out(listed), inputs, outputs);
  EXPECT_EQ(imported, second);
  EXPECT_THAT(listed, ElementsAre(0, 0));
}

TEST_F(ArmNn, AResultMayBeWrittenOverItsInput) {
  Feed(Wire(network_->AddReverseV2Layer(), {Info({3})}), 1, {1}, std::vector{0});
  Load();
  Floats values{1, 2, 3};
  runtime_->EnqueueWorkload(id_, In(values), Out(values));
  EXPECT_THAT(values, ElementsAre(3, 2, 1));
}

TEST_F(ArmNn, AThreadPoolRunsAllThatIsScheduled) {
  struct Counter : IAsyncExecutionCallback {
    void Notify(Status status, InferenceTimingPair /*times*/) override {
      successes += status == Status::Success ? 1 : 0;
    }
    std::atomic<int> successes = 0;
  };
  WireRelu();
  Load();
  const auto counter = std::make_shared<Counter>();
  std::vector<Floats> inputs(20);
  std::vector<Floats> outputs(20);
  Threadpool pool(2, runtime_.get(),
                  {runtime_->CreateWorkingMemHandle(id_), runtime_->CreateWorkingMemHandle(id_)});
  for (size_t run = 0; run < inputs.size(); ++run) {
    inputs[run] = {static_cast<float>(run), 1};
    pool.Schedule(id_, In(inputs[run]), Out(outputs[run]), static_cast<QosExecPriority>(run % 3),
                  counter);
  }
  pool.TerminateThreadPool();
  EXPECT_EQ(counter->successes, 20);
  EXPECT_EQ(outputs, inputs);
}

TEST_F(ArmNn, AThreadPoolWorksAndEndsInAForkedChild) {
  if (!tenon::testing::kCanFork) {
    GTEST_SKIP();
  }
  struct Gate : IAsyncExecutionCallback {
    void Notify(Status /*status*/, InferenceTimingPair /*times*/) override {
      is_reached.set_value();
      is_open.get_future().wait();
    }
    std::promise<void> is_reached;
    std::promise<void> is_open;
  };
  WireRelu();
  Load();
  auto pool = std::make_unique<Threadpool>(
      1, runtime_.get(), Threadpool::Handles{runtime_->CreateWorkingMemHandle(id_)});
  const Floats input = {-1, 2};
  const auto schedule = [&](Floats& output, IAsyncExecutionCallbackPtr callback) {
    pool->Schedule(id_, In(input), Out(output), QosExecPriority::Medium, std::move(callback));
  };
  const auto gate = std::make_shared<Gate>();
  Floats first;
  Floats queued;
  schedule(first, gate);
  schedule(queued, nullptr);
  gate->is_reached.get_future().wait();
  const Floats unwritten = queued;
  for (const bool schedules : {false, true}) {
    EXPECT_TRUE(tenon::testing::HoldsInChild([&] {
      Floats own;
      if (schedules) {
        schedule(own, nullptr);
      }
      pool.reset();
      return queued == unwritten && (!schedules || own == Floats{0, 2});
    }));
  }
  gate->is_open.set_value();
  pool.reset();
  EXPECT_THAT(queued, ElementsAre(0, 2));
}

TEST_F(ArmNn, ADebugCallbackSeesEachLayersResult) {
  const IConnectableLayer* relu = WireRelu();
  Load({false, true});
  std::map<uint64_t, Floats> seen;
  runtime_->RegisterDebugCallback(
      id_, [&](LayerGuid guid, unsigned int /*slot*/, ITensorHandle* handle) {
        seen[guid].resize(handle->GetShape().GetNumElements());
        handle->CopyOutTo(seen[guid].data());
      });
  Floats output;
  runtime_->EnqueueWorkload(id_, In({-1, 2}), Out(output));
  EXPECT_THAT(seen[relu->GetGuid()], ElementsAre(0, 2));
  EXPECT_THAT(seen[relu->GetInputSlot(0).GetConnection()->GetOwningLayerGuid()],
              ElementsAre(-1, 2));
}

TEST_F(ArmNn, AChildForkedDuringAnotherThreadsRunCanRun) {
  WireRelu();
  Load({false, true});
  std::atomic<bool> is_first = true;
  std::promise<void> is_running;
  std::promise<void> may_go_on;
  runtime_->RegisterDebugCallback(id_, [&](LayerGuid, unsigned int, ITensorHandle*) {
    if (is_first.exchange(false)) {
      is_running.set_value();
      may_go_on.get_future().wait();
    }
  });
  const auto runs_right = [&] {
    Floats output;
    runtime_->EnqueueWorkload(id_, In({-1, 2}), Out(output));
    return output == Floats{0, 2};
  };
  std::future<bool> other = std::async(std::launch::async, runs_right);
  is_running.get_future().wait();
  EXPECT_TRUE(!tenon::testing::kCanFork || tenon::testing::HoldsInChild(runs_right));
  may_go_on.set_value();
  EXPECT_TRUE(other.get());
}

/// Keeps the first writer waiting.
struct StalledBuffer final : std::streambuf {
  int overflow(int letter) override {
    if (!std::exchange(has_stalled, true)) {
      is_writing.set_value();
      may_go_on.get_future().wait();
    }
    return letter;
  }

  bool has_stalled = false;
  std::promise<void> is_writing;
  std::promise<void> may_go_on;
};

TEST_F(ArmNn, AChildForkedWhileAnotherThreadPrintsTheProfileCanRun) {
  WireRelu();
  OptimizerOptionsOpaque options;
  options.SetProfilingEnabled(true);
  Run({1, 2}, options);
  StalledBuffer buffer;
  std::ostream stream(&buffer);
  std::future<void> other =
      std::async(std::launch::async, [&] { runtime_->GetProfiler(id_)->Print(stream); });
  buffer.is_writing.get_future().wait();
  const auto runs_right = [&] {
    Floats output;
    runtime_->EnqueueWorkload(id_, In({-1, 2}), Out(output));
    return output == Floats{0, 2};
  };
  EXPECT_TRUE(!tenon::testing::kCanFork || tenon::testing::HoldsInChild(runs_right));
  buffer.may_go_on.set_value();
  other.get();
}

TEST_F(ArmNn, TheProfileAndTheDrawingNameLayersAndFollowHints) {
  WireRelu()->BackendSelectionHint(BackendId("CpuRef"));
  OptimizerOptionsOpaque options;
  options.SetProfilingEnabled(true);
  Run({1, 2}, options);
  std::ostringstream profile;
  runtime_->GetProfiler(id_)->Print(profile);
  EXPECT_THAT(profile.str(), ::testing::ContainsRegex(R"("relu#.*"backend": "reference")"));
  std::ostringstream drawing;
  Compile()->SerializeToDot(drawing);
  EXPECT_THAT(drawing.str(), ::testing::ContainsRegex("relu#.* on reference"));
}

TEST_F(ArmNn, AStrategyVisitsLayersInOrder) {
  struct Lister : StrategyBase<ThrowingStrategy> {
    void ExecuteStrategy(const IConnectableLayer* layer, const BaseDescriptor& /*descriptor*/,
                         const std::vector<ConstTensor>& constants, const char* /*name*/,
                         LayerBindingId id) override {
      text += std::string(GetLayerTypeAsCString(layer->GetType())) + " " +
              std::to_string(constants.size()) + " " + std::to_string(id) + ";";
    }
    std::string text;
  };
  Feed(Wire(network_->AddAdditionLayer(), {Info({1})}), 1, {1}, Floats{1});
  Lister built;
  network_->ExecuteStrategy(built);
  EXPECT_EQ(built.text, "Input 0 0;Constant 1 0;Addition 0 0;Output 0 70;");
  Lister optimized;
  Compile()->ExecuteStrategy(optimized);
  EXPECT_EQ(optimized.text, "Input 0 0;PreCompiled 0 0;Output 0 70;");
}

TEST_F(ArmNn, BackEndsAndOptionsThatAreNotThereAreReported) {
  WireRelu();
  OptimizerOptionsOpaque options;
  options.AddModelOption(
      {"CpuAcc", {{"NumberOfThreads", 1U}, {"FastMathEnabled", true}, {"Turbo", 1}}});
  std::vector<std::string> messages;
  Optimize(*network_, {"EthosNAcc", "CpuAcc"}, runtime_->GetDeviceSpec(), options, messages);
  EXPECT_THAT(messages,
              ElementsAre(HasSubstr("EthosNAcc is not available"), HasSubstr("no option Turbo")));
  EXPECT_THROW(Optimize(*network_, {"EthosNAcc"}, runtime_->GetDeviceSpec()),
               InvalidArgumentException);
  IRuntime::CreationOptions protecting;
  protecting.m_ProtectedMode = true;
  EXPECT_THROW(IRuntime::Create(protecting), BackendCapabilityException);
}

TEST_F(ArmNn, GpuAccIsOneOfTheGpuBackEnds) {
  WireRelu();
  if (runtime_->GetDeviceSpec().GetSupportedBackends().count(Compute::GpuAcc) == 0) {
    GTEST_SKIP() << "this build has no GPU back end";
  }
  std::ostringstream drawing;
  Optimize(*network_, {Compute::GpuAcc}, runtime_->GetDeviceSpec())->SerializeToDot(drawing);
  EXPECT_THAT(drawing.str(), ::testing::ContainsRegex(" on (opencl|gles)"));
}

TEST_F(ArmNn, ACustomAllocatorSuppliesTheMemory) {
  struct Counting : ICustomAllocator {
    void* allocate(size_t size, size_t alignment) override {
      ++live;
      return std::aligned_alloc(alignment, (size + alignment - 1) / alignment * alignment);
    }
    void free(void* memory) override {
      --live;
      std::free(memory);
    }
    MemorySource GetMemorySourceType() override { return MemorySource::Malloc; }
    int live = 0;
  };
  const auto allocator = std::make_shared<Counting>();
  IRuntime::CreationOptions options;
  options.m_CustomAllocatorMap = {{"CpuAcc", allocator}};
  runtime_ = IRuntime::Create(options);
  Feed(Wire(network_->AddFullyConnectedLayer({}), {Info({1, 2})}), 1, {2, 1}, Floats{1, 10});
  EXPECT_THAT(Run({1, 2}), ElementsAre(21));
  EXPECT_GT(allocator->live, 0);
  runtime_->UnloadNetwork(id_);
  EXPECT_EQ(allocator->live, 0);
}

TEST_F(ArmNn, ASavedNetworkKeepsItsBindings) {
  WireRelu();
  const auto save = [&] {
    const auto serializer = armnnSerializer::ISerializer::Create();
    serializer->Serialize(*network_);
    std::ostringstream file;
    EXPECT_TRUE(serializer->SaveSerializedToStream(file));
    return file.str();
  };
  const std::string saved = save();
  std::istringstream file(saved);
  const auto deserializer = armnnDeserializer::IDeserializer::Create();
  network_ = deserializer->CreateNetworkFromBinary(file);
  EXPECT_EQ(deserializer->GetNetworkOutputBindingInfo(0, "y").m_BindingId, kOutput);
  EXPECT_THAT(Run({-1, 2}), ElementsAre(0, 2));
  EXPECT_EQ(save(), saved);
  EXPECT_THROW(deserializer->CreateNetworkFromBinary({saved.begin(), saved.begin() + 40}),
               ParseException);
}

TEST_F(ArmNn, AParsedModelShowsAnOpenBatchAsOneAndTakesAny) {
  const auto parser = armnnOnnxParser::IOnnxParser::Create();
  EXPECT_THROW(parser->CreateNetworkFromBinaryFile("missing.onnx"), FileNotFoundException);
  network_ = parser->CreateNetworkFromBinaryFile(DIGITS_MODEL);
  const auto [input, info] = parser->GetNetworkInputBindingInfo("image");
  EXPECT_EQ(info.GetShape(), (TensorShape{1, 1, 8, 8}));
  EXPECT_THROW(parser->GetNetworkOutputBindingInfo("image"), ParseException);
  Load();
  Floats one;
  runtime_->EnqueueWorkload(id_, In(Floats(64, 0.5F), input), Out(one, 1));
  ASSERT_EQ(one.size(), 10U);
  Floats two(20);
  const Floats images(128, 0.5F);
  runtime_->EnqueueWorkload(id_, {{input, ConstTensor(Info({2, 1, 8, 8}), images)}},
                            {{1, Tensor(Info({2, 10}), two.data())}});
  EXPECT_THAT(Floats(two.begin() + 10, two.end()), Pointwise(FloatNear(1e-5F), one));
  EXPECT_THROW(runtime_->EnqueueWorkload(id_, {{input, ConstTensor(Info({2, 1, 8, 8}), images)}},
                                         Out(one, 1)),
               InvalidArgumentException);
  EXPECT_THROW(armnnSerializer::ISerializer::Create()->Serialize(*network_),
               UnimplementedException);
}

}  // namespace
