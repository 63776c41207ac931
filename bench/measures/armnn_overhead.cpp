// Times one small layer through Arm NN's API and through Tenon's own, in turns.
#include <algorithm>
#include <armnn/ArmNN.hpp>
#include <chrono>
#include <cstdio>

#include "tenon/tenon.h"

namespace {

template <class Run>
double MicrosecondsOfEach(const Run& run) {
  constexpr int kRuns = 10'000;
  const auto start = std::chrono::steady_clock::now();
  for (int index = 0; index < kRuns; ++index) {
    run();
  }
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
             .count() /
         kRuns;
}

void Compare() {
  std::vector<float> input(16);
  std::vector<float> output(16);

  tenon::Network network;
  network.AddOutput("y", network.Add(tenon::ops::Clamp{0},
                                     {network.AddInput("x", {tenon::DataType::Float32, {16}})}));
  tenon::Context context = Compile(network).CreateContext();
  context.SetInput(0, tenon::TensorView(input.data(), {16}));
  context.BindOutput(0, tenon::Memory::FromPointer(output.data(), 16 * sizeof(float)));

  const armnn::TensorInfo info({16}, armnn::DataType::Float32);
  const armnn::INetworkPtr layers = armnn::INetwork::Create();
  armnn::IConnectableLayer* relu = layers->AddActivationLayer(armnn::ActivationFunction::ReLu);
  armnn::IOutputSlot& source = layers->AddInputLayer(0)->GetOutputSlot(0);
  source.SetTensorInfo(info);
  source.Connect(relu->GetInputSlot(0));
  relu->GetOutputSlot(0).Connect(layers->AddOutputLayer(0)->GetInputSlot(0));
  const armnn::IRuntimePtr runtime = armnn::IRuntime::Create({});
  armnn::NetworkId id = 0;
  runtime->LoadNetwork(id, Optimize(*layers, {"CpuAcc"}, runtime->GetDeviceSpec()));
  const armnn::InputTensors inputs{{0, armnn::ConstTensor(info, input)}};
  const armnn::OutputTensors outputs{{0, armnn::Tensor(info, output.data())}};

  double native = 1e9;
  double layered = 1e9;
  for (int turn = 0; turn < 50; ++turn) {
    native = std::min(native, MicrosecondsOfEach([&] { context.Run(); }));
    layered = std::min(layered,
                       MicrosecondsOfEach([&] { runtime->EnqueueWorkload(id, inputs, outputs); }));
  }
  std::printf("Context::Run %.2f us, EnqueueWorkload %.2f us\n", native, layered);
}

}  // namespace

int main() {
  try {
    Compare();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
}
