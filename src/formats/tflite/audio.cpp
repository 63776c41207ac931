// The features of speech models: spectrograms and mel-frequency cepstral coefficients. As in
// LiteRT, the transforms are in float64, since a logarithm magnifies the noise of quiet bins.
#include <bit>
#include <cmath>
#include <numbers>

#include "formats/tflite/flex_options.h"
#include "formats/tflite/node.h"
#include "tenon/ops/fourier.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/sequencing.h"

namespace tenon::tflite {
namespace {

using std::numbers::pi;

Term Real(const Term& x) {
  return x.Cast(DataType::Float64);
}

Term ReadSignal(Node& node, int rank, std::string_view role) {
  const Term x = node.Input(0).OfRank(rank, role);
  Require(x.Type() == DataType::Float32, "the input '{}' is {}, and not float32", role, x.Type());
  return x;
}

/// From [samples, channels] to [channels, frames, bins].
Values ReadAudioSpectrogram(Node& node) {
  const FlexOptions options(node.CustomOptions());
  const int64_t size = options.Integer("window_size");
  const int64_t stride = options.Integer("stride");
  Require(size >= 2 && stride >= 1, "it cannot have windows of {} at a stride of {}", size, stride);
  const Term samples = Real(ReadSignal(node, 2, "samples"));
  const Term offsets = Term::List(node, {size}).Count();
  const Term starts = Term::List(node, {0}).Apply(
      ops::Range{}, {samples.Size(0) - (size - 1), node.Integers({stride})});
  const Term hann = (Real(offsets) * (2 * pi) / size).Apply(Cos) * -0.5 + 0.5;
  const Term frames = samples.Transpose({1, 0}).Gather(1, starts.Unsqueeze({1}) + offsets) * hann;
  const auto length = static_cast<int64_t>(std::bit_ceil(static_cast<uint64_t>(size)));
  const Term spectrum = frames.Unsqueeze({3}).Apply(ops::FourierTransform{.one_sided = true},
                                                    {node.Integers({length})});
  const auto power = [](const Term& bins) {
    const Terms squares = (bins * bins).Unstack(3, 2);
    return squares[0] + squares[1];
  };
  // Nothing cancels from here on. Only a square root needs more than float32's range before it.
  return {options.Integer("magnitude_squared", 0) != 0
              ? power(spectrum.Cast(DataType::Float32))
              : power(spectrum).Apply(Sqrt).Cast(DataType::Float32)};
}

/// The mel scale, less a factor that cancels.
Term Pitch(const Term& hertz) {
  constexpr double kKnee = 700;
  return (hertz / kKnee).Apply(Log1p);
}

/// [bins, bands]: triangles that are evenly spaced in pitch between the two frequencies.
Term MelFilters(Node& node, const Term& bins, int64_t bands, double lowest, double highest) {
  const Term rate = Real(node.IntegerInput(1).Reshape({1}));
  const Term bin_width = rate * 0.5 / Real(bins - 1);
  const Term first = (rate.Number(lowest) / bin_width + 1.5).Apply(Floor);
  const Term last = (rate.Number(highest) / bin_width).Apply(Floor);
  const Term fits = last.Is(Less, Real(bins)) & rate.Is(Greater, 0) & bins.Is(Greater, 1);
  const Term bin = Real(bins.Count()).Unsqueeze({1});
  const Term is_used = bin.Is(GreaterOrEqual, first) & bin.Is(LessOrEqual, last);
  const Term bottom = Pitch(rate.Number(lowest));
  const Term spacing = (Pitch(rate.Number(highest)) - bottom) / (bands + 1);
  const Term peaks = Real(Term::List(node, {bands}).Count() + 1);
  const Term distance = ((Pitch(bin * bin_width) - bottom) / spacing - peaks).Apply(Abs);
  const Term filters = is_used.Select((1 - distance).AtLeast(0), rate.Number(0));
  return filters.Checked(fits, "the spectrum does not reach upper_frequency_limit");
}

/// [bands, coefficients]: the type-II discrete cosine transform.
Term CosineBasis(Node& node, int64_t bands, int64_t coefficients) {
  const Term band = Real(Term::List(node, {bands}).Count()).Unsqueeze({1});
  const Term angles = (band + 0.5) * Real(Term::List(node, {coefficients}).Count()) * pi / bands;
  return angles.Apply(Cos) * std::sqrt(2 / static_cast<double>(bands));
}

/// From squared magnitudes [channels, frames, bins] and the sample rate.
Values ReadMfcc(Node& node) {
  constexpr double kLeastEnergy = 1e-12;
  const FlexOptions options(node.CustomOptions());
  // LiteRT reads the limits as integers.
  const double lowest = std::trunc(options.Float("lower_frequency_limit"));
  const double highest = std::trunc(options.Float("upper_frequency_limit"));
  const int64_t bands = options.Integer("filterbank_channel_count");
  const int64_t coefficients = options.Integer("dct_coefficient_count");
  Require(lowest >= 0 && lowest < highest, "there is no band from {} to {} Hz", lowest, highest);
  Require(coefficients >= 1 && coefficients <= bands, "{} bands cannot give {} coefficients", bands,
          coefficients);
  const Term power = ReadSignal(node, 3, "spectrogram");
  const Term filters = MelFilters(node, power.Size(2), bands, lowest, highest);
  // Sums of positive terms lose nothing in float32. The cosine transform's terms cancel.
  const Term energies = power.Apply(Sqrt).Apply(ops::MatMul{}, {filters.Cast(DataType::Float32)});
  const Term levels = Real(energies).AtLeast(kLeastEnergy).Apply(Log).Unsqueeze({3});
  const Term terms = levels * CosineBasis(node, bands, coefficients);
  return {terms.Apply(ops::Reduce{}, {node.Integers({2})}).Cast(DataType::Float32)};
}

constexpr Translation kAudioTable[] = {
    {"AudioSpectrogram", ReadAudioSpectrogram, {}, /*is_custom=*/true},
    {"Mfcc", ReadMfcc, {}, /*is_custom=*/true},
};

}  // namespace

constexpr Translations kAudioOperators = kAudioTable;

}  // namespace tenon::tflite
