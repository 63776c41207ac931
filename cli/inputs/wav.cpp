// The libraries for this need linking, and the command depends on headers alone.
#include "inputs/wav.h"

#include <bit>
#include <cmath>
#include <optional>

#include "reports/text.h"

namespace tenon::cli {
namespace {

constexpr uint64_t kIntegers = 1;
constexpr uint64_t kFloats = 3;
/// The true code is then at the start of the format's GUID.
constexpr uint64_t kExtensible = 0xFFFE;
constexpr size_t kChunkHeaderBytes = 8;
/// A program that writes to a pipe cannot go back to fill in a length, and leaves 0 or at least
/// this.
constexpr uint64_t kUnknownLength = 0x7FFF0000;

struct SampleFormat {
  bool is_float = false;
  size_t channels = 0;
  size_t width = 0;
  int64_t rate = 0;
};

[[noreturn]] void FailDamaged(std::string_view fault) {
  Fail("the WAV file is damaged: {}; save or copy it again", fault);
}

uint64_t LittleEndian(std::string_view bytes, size_t offset, size_t width) {
  if (offset + width > bytes.size()) {
    FailDamaged("it is truncated");
  }
  uint64_t value = 0;
  for (size_t index = 0; index < width; ++index) {
    value |= uint64_t{static_cast<uint8_t>(bytes[offset + index])} << (8 * index);
  }
  return value;
}

SampleFormat ReadFormat(std::string_view chunk) {
  const uint64_t tag = LittleEndian(chunk, 0, 2);
  const uint64_t code = tag == kExtensible ? LittleEndian(chunk, 24, 2) : tag;
  const uint64_t bits = LittleEndian(chunk, 14, 2);
  const bool is_readable =
      code == kFloats ? bits == 32 || bits == 64 : code == kIntegers && bits > 0 && bits <= 32;
  if (!is_readable) {
    Fail("the sound is compressed or unusual (format {}, {} bits); save it as 16-bit PCM", code,
         bits);
  }
  const SampleFormat format{code == kFloats, LittleEndian(chunk, 2, 2), (bits + 7) / 8,
                            static_cast<int64_t>(LittleEndian(chunk, 4, 4))};
  if (format.channels == 0 || format.rate == 0 ||
      LittleEndian(chunk, 12, 2) != format.channels * format.width) {
    FailDamaged("its channels, rate and sample size do not add up");
  }
  return format;
}

double ReadSample(uint64_t bits, const SampleFormat& format) {
  if (format.is_float) {
    return format.width == sizeof(double) ? std::bit_cast<double>(bits)
                                          : std::bit_cast<float>(static_cast<uint32_t>(bits));
  }
  // Samples of one byte alone are unsigned.
  const uint64_t sign_flip = format.width == 1 ? 0x80 : 0;
  const auto full_scale = static_cast<int64_t>((bits ^ sign_flip) << (64 - 8 * format.width));
  return std::ldexp(static_cast<double>(full_scale), -63);
}

Sound ReadSamples(std::string_view data, const SampleFormat& format) {
  Sound sound{format.rate, std::vector<float>(data.size() / (format.channels * format.width))};
  size_t offset = 0;
  for (float& sample : sound.samples) {
    double sum = 0;
    for (size_t channel = 0; channel < format.channels; ++channel, offset += format.width) {
      sum += ReadSample(LittleEndian(data, offset, format.width), format);
    }
    sample = static_cast<float>(sum / static_cast<double>(format.channels));
    if (!std::isfinite(sample)) {
      FailDamaged("a sample is not a finite number");
    }
  }
  if (sound.samples.empty()) {
    Fail("the WAV file has no samples; record it again");
  }
  return sound;
}

}  // namespace

bool IsWav(std::string_view bytes) {
  return bytes.size() >= 12 && bytes.starts_with("RIFF") && bytes.substr(8, 4) == "WAVE";
}

Sound DecodeWav(std::string_view bytes) {
  std::optional<SampleFormat> format;
  for (size_t at = 12;;) {
    const uint64_t length = LittleEndian(bytes, at + 4, 4);
    const std::string_view name = bytes.substr(at, 4);
    const std::string_view rest = bytes.substr(at + kChunkHeaderBytes);
    if (name == "fmt ") {
      format = ReadFormat(rest.substr(0, length));
    } else if (name == "data") {
      const bool is_unfinished = length == 0 && LittleEndian(bytes, 4, 4) + 8 != bytes.size();
      const bool is_streamed = is_unfinished || (length >= kUnknownLength && length > rest.size());
      if (!format || (length > rest.size() && !is_streamed)) {
        FailDamaged(format ? "it is truncated" : "its samples come before their format");
      }
      return ReadSamples(is_streamed ? rest : rest.substr(0, length), *format);
    }
    at += kChunkHeaderBytes + length + length % 2;
  }
}

}  // namespace tenon::cli
