// Fourier transforms, and the windows and filters that go with them.
#include <numbers>
#include <numeric>

#include "formats/onnx/node.h"
#include "tenon/ops/fourier.h"
#include "tenon/ops/sequencing.h"

namespace tenon::onnx {
namespace {

/// An input of one integer, as an int64 vector.
Term ReadPositive(Node& node, int slot, std::string_view role) {
  const Term number = node.Input(slot).Cast(DataType::Int64).Reshape({1});
  return number.Checked(number.Is(Greater, 0), Format("the input '{}' is not positive", role));
}

Term ReadDft(Node& node) {
  const Term axis =
      node.Opset() < 20 ? node.Integers({node.Axis("axis", 1)}) : node.OptionalInput(2);
  return node.Add(ops::FourierTransform{node.Flag("inverse"), node.Flag("onesided")},
                  {node.Input(0), node.OptionalInput(1), axis});
}

/// [batch, frames, length, parts]. Where they are known, it gathers the largest blocks of samples
/// that divide both the step and the length.
Term CutFrames(Node& node, const Term& signal, const Term& length, const Term& step) {
  const Term starts = node.Integers({0}).Apply(ops::Range{}, {signal.Size(1) - length + 1, step});
  const int64_t block =
      length->GetConstant() != nullptr && step->GetConstant() != nullptr
          ? std::gcd(ConstantInteger(length, "frame_length"), ConstantInteger(step, "frame_step"))
          : 1;
  if (block == 1) {
    return signal.Gather(1, starts.Unsqueeze({1}) + length.Count());
  }
  const Term count = signal.Size(1) / block;
  return signal.Slice(1, 0, count * block)
      .Reshape({signal.Size(0), count, block, signal.Size(2)})
      .Gather(1, (starts / block).Unsqueeze({1}) + (length / block).Count())
      .Reshape({signal.Size(0), starts.Size(0), length, signal.Size(2)});
}

Term ReadStft(Node& node) {
  const Term input = node.Input(0);
  // PyTorch leaves off the last axis of a real signal.
  const Term signal = ShapeOf(input).Rank() == 2 ? input.Unsqueeze({2}) : input.OfRank(3, "signal");
  const Term window = node.OptionalInput(2);
  Term length = window ? window.OfRank(1, "window").Size(0) : signal.Size(1);
  if (node.OptionalInput(3) != nullptr) {
    length = ReadPositive(node, 3, "frame_length");
  }
  Term frames = CutFrames(node, signal.Widened(), length, ReadPositive(node, 1, "frame_step"));
  if (window) {
    frames = frames * window.Widened().Reshape({length, 1});
  }
  return frames.Apply(ops::FourierTransform{.one_sided = node.Flag("onesided", true)})
      .Cast(signal.Type());
}

/// The sum over k of `weights[k]` times the cosine of k turns across the window.
Term CosineWindow(Node& node, const std::vector<double>& weights) {
  const Term size = node.Input(0).Cast(DataType::Int64).Reshape({1});
  const Term period = (node.Flag("periodic", true) ? size : size - 1).Cast(DataType::Float64);
  // Unlike a count, a shape refuses a negative size.
  Term window = period.Number(weights[0]).Expand({size});
  const Term angles = size.Count().Cast(DataType::Float64) * (2 * std::numbers::pi) / period;
  for (size_t turns = 1; turns < weights.size(); ++turns) {
    window = window + (angles * turns).Apply(Cos) * weights[turns];
  }
  return window.Cast(node.Type("output_datatype", DataType::Float32));
}

Term ReadHammingWindow(Node& node) {
  if (node.Opset() < 29) {
    return CosineWindow(node, {25.0 / 46, -21.0 / 46});
  }
  return CosineWindow(node, {node.Float("alpha", 0.54F), -node.Float("beta", 0.46F)});
}

Term ReadMelWeightMatrix(Node& node) {
  // The mel scale is a multiple of log(1 + hertz / 700), and the multiple cancels.
  constexpr double kKnee = 700;
  const auto real = [](const Term& x) { return x.Cast(DataType::Float64); };
  const auto read_pitch = [&](int slot) {
    return (real(node.Input(slot)).Reshape({1}) / kKnee).Apply(Log1p);
  };
  const Term corner_count = ReadPositive(node, 0, "num_mel_bins") + 2;
  const Term length = ReadPositive(node, 1, "dft_length");
  const Term rate = real(ReadPositive(node, 2, "sample_rate"));
  const Term lowest = read_pitch(3);
  const Term step = (read_pitch(4) - lowest) / real(corner_count);
  const Term hertz = (real(corner_count.Count()) * step + lowest).Apply(Expm1) * kKnee;
  // A corner that lies exactly on a bin must not round to the one below.
  const Term corners = (hertz * real(length + 1) / rate + 1e-9).Apply(Floor);
  const Term left = corners.Slice(0, 0, -2);
  const Term peak = corners.Slice(0, 1, -1);
  const Term right = corners.Slice(0, 2, corner_count);
  const Term bins = real((length / 2 + 1).Count()).Unsqueeze({1});
  const Term slope =
      bins.Is(Less, peak).Select((bins - left) / (peak - left), (right - bins) / (right - peak));
  return bins.Is(Equal, peak)
      .Select(slope.Number(1), slope.AtLeast(0))
      .Cast(node.Type("output_datatype", DataType::Float32));
}

constexpr Translation kSignalTable[] = {
    {"BlackmanWindow", [](Node& node) { return CosineWindow(node, {0.42, -0.5, 0.08}); }},
    {"DFT", ReadDft},
    {"HammingWindow", ReadHammingWindow},
    {"HannWindow", [](Node& node) { return CosineWindow(node, {0.5, -0.5}); }},
    {"MelWeightMatrix", ReadMelWeightMatrix},
    {"STFT", ReadStft},
};

}  // namespace

constexpr Translations kSignalOperators = kSignalTable;

}  // namespace tenon::onnx
