// Times each product kernel of the cpu back end on one thread, with its operands in the cache.
// TENON_CPU_ISA chooses the instruction set.
#include <algorithm>
#include <chrono>
#include <cstdio>
#include <exception>
#include <random>

#include "kernel_samples.h"

namespace tenon::bench {
namespace {

/// Normal numbers, as trained weights are: some kernels are slower on large bytes.
Tensor Random(DataType type, const Shape& shape, std::mt19937& random) {
  const bool is_float = type == DataType::Float32;
  Tensor tensor({type, shape, is_float ? Quantization() : Quantization(0.01F, 0)});
  std::normal_distribution<float> normal(0, type == DataType::Int4 ? 1 : 16);
  void* data = tensor.MutableView().MutableData();
  for (int64_t index = 0; index < shape.ElementCount(); ++index) {
    const float value = std::clamp(normal(random), -100.0F, 100.0F);
    if (is_float) {
      static_cast<float*>(data)[index] = value;
    } else if (type == DataType::Int16) {
      static_cast<int16_t*>(data)[index] = static_cast<int16_t>(value);
    } else {
      static_cast<int8_t*>(data)[index] = static_cast<int8_t>(value);
    }
  }
  return tensor;
}

ProfileEvent QuickestRun(const KernelSample& sample, std::mt19937& random) {
  constexpr int kRuns = 500;
  const Tensor data = Random(sample.data_type, sample.data, random);
  const Tensor weights = Random(sample.weights_type, sample.weights, random);
  Network network;
  const TensorId input = network.AddInput("data", data.Info());
  network.AddOutput("result", network.Add(sample.op, {input, network.AddConstant(weights.View())},
                                          {.output = data.Info().GetEncoding()}));
  Context context = Compile(network, {.threads = 1}).CreateContext();
  context.SetInput(0, data.View());
  context.SetProfiling(true);
  for (int run = 0; run < kRuns; ++run) {
    context.Run();
  }
  std::vector<ProfileEvent> events = context.TakeProfile();
  std::erase_if(events, [](const ProfileEvent& event) { return event.operations == 0; });
  return std::ranges::min(events, {}, &ProfileEvent::duration);
}

void Report() {
  std::mt19937 random(0);  // NOLINT(cert-msc*,bugprone-random-generator-seed): runs should repeat
  std::printf("%-22s %-18s %-18s %8s\n", "kernel", "data", "weights", "GOP/s");
  for (const KernelSample& sample : KernelSamples(0)) {
    const ProfileEvent event = QuickestRun(sample, random);
    const std::chrono::duration<double, std::nano> time = event.duration;
    std::printf("%-22s %-18s %-18s %8.1f\n", event.kernel.c_str(), ToString(sample.data).c_str(),
                ToString(sample.weights).c_str(),
                static_cast<double>(event.operations) / time.count());
  }
}

}  // namespace
}  // namespace tenon::bench

int main() {
  try {
    tenon::bench::Report();
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}
