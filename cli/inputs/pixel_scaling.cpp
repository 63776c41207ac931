#include "inputs/pixel_scaling.h"

#include <algorithm>
#include <cmath>

#include "inputs/conversion.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

/// A scaling with a value for each channel, and the quantization that follows it.
struct SampleMapping {
  std::vector<double> mean;
  std::vector<double> deviation;
  Quantization quantization;

  double Real(double sample, size_t channel) const {
    return (sample - mean[channel]) / deviation[channel];
  }
  double Integer(double sample, size_t channel) const {
    return std::rint(Real(sample, channel) / quantization.Scale()) + quantization.ZeroPoint();
  }
};

struct IntegerRange {
  double lowest = 0;
  double highest = 0;
};

IntegerRange RangeOf(DataType type) {
  const double count = std::ldexp(1.0, 8 * static_cast<int>(SizeOf(type)));
  const double lowest = IsSignedInteger(type) ? -count / 2 : 0;
  return {lowest, lowest + count - 1};
}

/// `owner` names the scaling in a message.
SampleMapping MappingOf(const PixelScaling& scaling, std::string_view owner, const Port& input,
                        size_t channels) {
  const auto per_channel = [&](std::vector<double> values, double absent) {
    if (values.size() > 1 && values.size() != channels) {
      Fail(
          "{} has {} values and input '{}' has {}; give --mean and --std one value, or one for "
          "each channel",
          owner, values.size(), input.name, Counted(channels, "channel"));
    }
    const double only = values.empty() ? absent : values.front();
    values.resize(channels, only);
    return values;
  };
  return {per_channel(scaling.mean, 0), per_channel(scaling.deviation, 1), input.info.quantization};
}

/// Whether the mapping takes black and white to the two ends of the type. The slack is for the
/// ways to round a range: 127, 127.5 or 128 for its half, and a zero point to either side.
bool FillsType(const SampleMapping& mapping, DataType type) {
  constexpr double kSlack = 2;
  const auto [lowest, highest] = RangeOf(type);
  for (size_t channel = 0; channel < mapping.mean.size(); ++channel) {
    if (std::abs(mapping.Integer(0, channel) - lowest) > kSlack ||
        std::abs(mapping.Integer(255, channel) - highest) > kSlack) {
      return false;
    }
  }
  return true;
}

/// Whether an input's quantization covers one of the ranges that treat all channels alike. Its
/// integers are then the samples, whichever range that is.
bool CoversUsualRange(const Port& input) {
  const auto usual = std::to_array<PixelScaling>(
      {{{0}, {255}}, {{127.5}, {127.5}}, {{0}, {1}}, {{128}, {1}}, {{127.5}, {255}}});
  return std::ranges::any_of(usual, [&](const PixelScaling& scaling) {
    return FillsType(MappingOf(scaling, "", input, 1), input.info.type);
  });
}

/// Whether the input's integers stand for themselves, with or without a quantization that says so.
bool HoldsWholeNumbers(const TensorInfo& info) {
  return IsInteger(info.type) && info.quantization.Scale() == 1 &&
         info.quantization.ZeroPoint() == 0;
}

/// Whether the input's steps are fine enough. Whole numbers would lose most of an image that is
/// scaled down to fractions, and a quantization must leave it 16 levels.
bool CanStore(const TensorInfo& info, const PixelScaling& scaling) {
  const double most_samples_in_step = HoldsWholeNumbers(info) ? 2 : 16;
  return IsFloat(info.type) || std::ranges::all_of(scaling.deviation, [&](double divisor) {
           return std::abs(divisor) * info.quantization.Scale() < most_samples_in_step;
         });
}

/// Whether over a quarter of the samples from 0 to 255 lie beyond the type in some channel.
bool ClipsMuch(const SampleMapping& mapping, DataType type) {
  const auto [lowest, highest] = RangeOf(type);
  for (size_t channel = 0; channel < mapping.mean.size() && IsInteger(type); ++channel) {
    const double black = mapping.Integer(0, channel);
    const double white = mapping.Integer(255, channel);
    const double kept = std::clamp(white, lowest, highest) - std::clamp(black, lowest, highest);
    if (std::abs(kept) < 0.75 * std::abs(white - black)) {
      return true;
    }
  }
  return false;
}

SampleMapping UsersMapping(const PixelScaling& scaling, const Port& input, size_t channels) {
  if (scaling.name.empty()) {
    if (!scaling.deviation.empty() && std::abs(scaling.deviation.front()) < 1) {
      PrintMessage("--mean and --std apply to samples from 0 to 255: multiply fractions by 255");
    }
    if (input.info.quantization && !CanStore(input.info, scaling)) {
      PrintMessage(
          Format("with this --std, input '{}' keeps few of the image's levels", input.name));
    }
    return MappingOf(scaling, "--mean or --std", input, channels);
  }
  const std::string option = Format("--pixel-range {}", scaling.name);
  if (!CanStore(input.info, scaling)) {
    Fail("input '{}' ({}) has steps of {:g}, so it cannot hold the fractions of {}", input.name,
         ToString(input.info.type), input.info.quantization.Scale(), option);
  }
  return MappingOf(scaling, option, input, channels);
}

SampleMapping ModelsMapping(const PixelScaling& scaling, const Port& input, size_t channels) {
  const TensorInfo& info = input.info;
  const size_t width = SizeOf(info.type);
  const auto unscaled = [&] {
    return SampleMapping{std::vector(channels, info.type == DataType::Int8 ? 128.0 : 0.0),
                         std::vector(channels, 1.0), Quantization()};
  };
  const bool is_too_fine = !CanStore(info, scaling);
  if (width == 1 && HoldsWholeNumbers(info) &&
      (is_too_fine || (info.type == DataType::Int8 && !info.quantization))) {
    return unscaled();
  }
  if (scaling.IsGiven() && (info.quantization || !is_too_fine)) {
    const SampleMapping mapping = MappingOf(scaling, "the model's mean or std", input, channels);
    if (is_too_fine || ClipsMuch(mapping, info.type)) {
      Fail(
          "the range of values that the model states does not fit its input '{}' ({}); give "
          "--pixel-range {}, or else --mean and --std",
          input.name, ToString(info), ListPixelRanges());
    }
    // Scaling and quantizing would then only add a rounding error.
    return width == 1 && FillsType(mapping, info.type) ? unscaled() : mapping;
  }
  // 16 bits may be meant for 8-bit samples, or for 16-bit ones.
  const bool is_settled = info.quantization ? width == 1 && CoversUsualRange(input)
                                            : IsInteger(info.type) && width != 2;
  if (!is_settled) {
    Fail(
        "the model does not say which range of values input '{}' ({}) was trained on; give "
        "--pixel-range {}, or else --mean and --std",
        input.name, ToString(info), ListPixelRanges());
  }
  return unscaled();
}

/// Limits integers to what `input` stores, and says if that loses more than the end steps.
void Clip(std::span<double> values, const Port& input) {
  const auto [lowest, highest] = RangeOf(input.info.type);
  size_t clipped = 0;
  for (double& value : values) {
    clipped += value < lowest - 1 || value > highest + 1 ? 1 : 0;
    value = std::clamp(value, lowest, highest);
  }
  if (clipped > 0) {
    PrintMessage(Format(
        "{} of {} samples were clipped to fit input '{}' ({}, {}); check their range", clipped,
        values.size(), input.name, ToString(input.info.type), ToString(input.info.quantization)));
  }
}

}  // namespace

std::span<const PixelScaling> NamedPixelRanges() {
  static const auto kRanges = std::to_array<PixelScaling>({
      {{0}, {255}, "zero-to-one"},
      {{127.5}, {127.5}, "minus-one-to-one"},
      {{0}, {1}, "zero-to-255"},
      {{123.675, 116.28, 103.53}, {58.395, 57.12, 57.375}, "imagenet"},
  });
  return kRanges;
}

std::string ListPixelRanges() {
  std::vector<std::string> names;
  for (const PixelScaling& range : NamedPixelRanges()) {
    names.emplace_back(range.name);
  }
  return Format("{} or {}", Join({names.begin(), names.end() - 1}), names.back());
}

Tensor ScaleSamples(const TensorView& image, const Port& input, const PixelScaling& of_user,
                    const PixelScaling& of_model) {
  const auto channels = static_cast<size_t>(image.GetShape()[2]);
  const SampleMapping mapping = of_user.IsGiven() ? UsersMapping(of_user, input, channels)
                                                  : ModelsMapping(of_model, input, channels);
  const bool is_integer = IsInteger(input.info.type);
  std::vector<double> values = RealValues(image);
  for (size_t index = 0; index < values.size(); ++index) {
    values[index] = is_integer ? mapping.Integer(values[index], index % channels)
                               : mapping.Real(values[index], index % channels);
  }
  if (is_integer) {
    Clip(values, input);
  }
  return Cast(TensorView(values.data(), image.GetShape()), input.info.type);
}

}  // namespace tenon::cli
