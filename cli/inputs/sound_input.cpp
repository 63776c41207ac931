#include "inputs/sound_input.h"

#include <algorithm>
#include <cmath>
#include <numbers>

#include "inputs/conversion.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

/// What resampling and encoding hold for each sample.
constexpr size_t kSampleWorkingBytes = 16;

/// Nearly every model of speech takes this, and few say so. Recordings are usually at higher
/// rates, so one at this rate is taken to have been prepared for the model.
constexpr int64_t kUsualRate = 16000;
/// Over four hours at that rate.
constexpr int64_t kMaxSamples = int64_t{1} << 28;

/// The axis that counts samples: the last that is not 1. Only an unknown batch may come before it.
int SampleAxis(const Port& port) {
  const Shape& shape = port.info.shape;
  std::vector<int> axes;
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    if (shape[axis] != 1) {
      axes.push_back(axis);
    }
  }
  if (axes.size() == 1 || (axes.size() == 2 && shape[0] == Shape::kUnknown)) {
    return axes.back();
  }
  Fail(
      "input '{}' is {}, which is not one row of samples; compute its features, and save them as "
      ".npy",
      port.name, ToString(port.info));
}

/// A sinc under a Blackman window, which cuts off just below half of the lower rate.
std::vector<float> Resample(const Sound& sound, int64_t rate, int64_t most_samples) {
  constexpr double kPi = std::numbers::pi;
  constexpr double kZeroCrossings = 32;
  const int64_t count = std::ssize(sound.samples);
  const double step = static_cast<double>(sound.sample_rate) / static_cast<double>(rate);
  const double band = 0.95 / std::max(step, 1.0);
  const double reach = kZeroCrossings / band;
  const double length = std::ceil(static_cast<double>(count) / step);
  std::vector<float> samples(std::llround(std::min(length, static_cast<double>(most_samples))));
  for (size_t index = 0; index < samples.size(); ++index) {
    const double centre = static_cast<double>(index) * step;
    const int64_t first = std::max<int64_t>(std::llround(std::ceil(centre - reach)), 0);
    const int64_t end = std::min<int64_t>(std::llround(std::floor(centre + reach)) + 1, count);
    double sum = 0;
    for (int64_t source = first; source < end; ++source) {
      const double angle = kPi * band * (static_cast<double>(source) - centre);
      const double cosine = std::cos(angle / kZeroCrossings);
      const double window = 0.34 + 0.5 * cosine + 0.16 * cosine * cosine;
      sum += sound.samples[source] * window * (angle != 0 ? std::sin(angle) / angle : 1);
    }
    samples[index] = static_cast<float>(band * sum);
  }
  return samples;
}

Tensor Encode(std::vector<float> samples, const TensorInfo& info) {
  if (IsInteger(info.type)) {
    const Quantization& quantization = info.quantization;
    const float scale = quantization ? quantization.Scale() : 0x1p-15F;
    const auto zero = static_cast<float>(quantization ? quantization.ZeroPoint() : 0);
    for (float& sample : samples) {
      sample = std::nearbyint(sample / scale) + zero;
    }
  }
  return Cast(TensorView(samples.data(), info.shape), info.type).WithInfo(info);
}

}  // namespace

Tensor SoundToInput(Sound sound, const Port& port, std::optional<int64_t> sample_rate,
                    InputBudget& budget) {
  TensorInfo info = port.info;
  const bool is_scaled = info.quantization && !info.quantization.IsPerAxis();
  if (!IsFloat(info.type) && !is_scaled && (info.type != DataType::Int16 || info.quantization)) {
    Fail("input '{}' is {}, and a sound needs floats, int16 or one scale; save an array as .npy",
         port.name, ToString(info));
  }
  const int axis = SampleAxis(port);
  const int64_t rate = sample_rate.value_or(sound.sample_rate);
  if (!sample_rate && rate != kUsualRate) {
    Fail(
        "the sound is at {} Hz, and the model does not say which rate input '{}' takes; give the "
        "model's rate with --sample-rate, such as {} for most speech",
        rate, port.name, kUsualRate);
  }
  const double seconds =
      static_cast<double>(sound.samples.size()) / static_cast<double>(sound.sample_rate);
  const int64_t wanted = info.shape[axis];
  const double length =
      wanted == Shape::kUnknown ? seconds * static_cast<double>(rate) : static_cast<double>(wanted);
  if (length > kMaxSamples) {
    Fail("input '{}' would get more than {} samples; use shorter parts", port.name, kMaxSamples);
  }
  if (const int64_t count = std::llround(length); count > std::ssize(sound.samples)) {
    budget.Take(port, {count}, kSampleWorkingBytes);
  }
  if (rate != sound.sample_rate) {
    sound.samples = Resample(sound, rate, wanted == Shape::kUnknown ? kMaxSamples : wanted + 1);
  }
  if (wanted != Shape::kUnknown && wanted != std::ssize(sound.samples)) {
    PrintMessage(Format(
        "input '{}' takes {:.4g} s, and the sound has {:.4g} s: {}", port.name,
        static_cast<double>(wanted) / static_cast<double>(rate), seconds,
        wanted < std::ssize(sound.samples) ? "only its start is used" : "silence follows it"));
    sound.samples.resize(wanted);
  }
  for (int other = 0; other < info.shape.Rank(); ++other) {
    info.shape[other] = other == axis ? std::ssize(sound.samples) : 1;
  }
  return Encode(std::move(sound.samples), info);
}

}  // namespace tenon::cli
