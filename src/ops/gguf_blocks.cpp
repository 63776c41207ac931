// GGUF's quantized blocks. Each format is a function from a block and a position to an element.
#include "ops/gguf_blocks.h"

#include <algorithm>
#include <array>
#include <cmath>

#include "base/arithmetic.h"
#include "base/float16.h"
#include "base/interruption.h"
#include "base/narrow_types.h"
#include "ops/stored_numbers.h"
#include "ops/validation.h"
#include "tenon/ops/quantization.h"

namespace tenon {
namespace {

/// Reads a block's fields, by their offsets in bytes.
struct Block {
  float Half(int offset) const { return Float16ToFloat(bytes[offset] | bytes[offset + 1] << 8); }
  float Single(int offset) const { return LoadElement<float>(bytes + offset, 0); }
  float Signed(int offset) const { return static_cast<int8_t>(bytes[offset]); }

  /// Code `index` of an array that is cut into stripes of `width` bytes. A stripe's first `width`
  /// codes are the low bits of its bytes, the next `width` the bits above, and so on.
  int Code(int offset, int bits, int width, int index) const {
    const int layer = index / width;
    const int layers = 8 / bits;
    const int byte = bytes[offset + layer / layers * width + index % width];
    return (byte >> (layer % layers * bits)) & ((1 << bits) - 1);
  }

  const uint8_t* bytes;
};

int FiveBits(Block b, int offset, int i) {
  return b.Code(offset + 4, 4, 16, i) | b.Code(offset, 1, 1, i) << 4;
}

float TwoBitK(Block b, int i) {
  const int pair = b.bytes[i / 16];
  return b.Half(80) * (pair & 15) * b.Code(16, 2, 32, i) - b.Half(82) * (pair >> 4);
}

float ThreeBitK(Block b, int i) {
  const int scale = b.Code(96, 4, 8, i / 16) | b.Code(104, 2, 4, i / 16) << 4;
  const int code = b.Code(32, 2, 32, i) | b.Code(0, 1, 32, i) << 2;
  return b.Half(108) * (scale - 32) * (code - 4);
}

/// The formats of four and five bits have a scale and a minimum of six bits for each 32 elements.
float ScaledK(Block b, int i, int code) {
  const int part = i / 32;
  const auto six_bits = [&](int which) {
    const int first = b.bytes[4 + 4 * which + part % 4];
    return part < 4 ? first & 63 : b.Code(12, 4, 4, 4 * which + part % 4) | (first >> 6) << 4;
  };
  return b.Half(0) * six_bits(0) * code - b.Half(2) * six_bits(1);
}

float SixBitK(Block b, int i) {
  const int code = b.Code(0, 4, 64, i) | b.Code(128, 2, 32, i) << 4;
  return b.Half(208) * b.Signed(192 + i / 16) * (code - 32);
}

constexpr std::array kUnevenLevels = {-127, -104, -83, -65, -49, -35, -22, -10,
                                      1,    13,   25,  38,  53,  69,  89,  113};

float UnevenLarge(Block b, int i) {
  const int scale = b.Code(4, 4, 1, i / 32) | b.Code(2, 2, 1, i / 32) << 4;
  return b.Half(0) * (scale - 32) * kUnevenLevels[b.Code(8, 4, 16, i)];
}

/// A byte is a fraction of 256, whose leading digits in radix 3 are the codes.
float Ternary(Block b, int i) {
  const int width = i < 160 ? 32 : i < 240 ? 16 : 4;
  const int first = i < 160 ? 0 : i < 240 ? 160 : 240;
  int fraction = b.bytes[first / 5 + (i - first) % width];
  for (int digit = (i - first) / width; digit > 0; --digit) {
    fraction = fraction * 3 % 256;
  }
  const int trit = fraction * 3 / 256;
  return b.Half(52) * (trit - 1);
}

/// Twice the value of a four-bit float, with one zero. Scales are halved to match.
int Doubled(int code) {
  return static_cast<int>(2 * DecodeNarrow(DataType::Float4E2M1, code));
}

float Microscaled(Block b, int i) {
  return std::ldexp(1.0F, b.bytes[0] - 128) * Doubled(b.Code(1, 4, 16, i));
}

/// The scale is a `Float8E4M3FN` whose sign is ignored. The code 127 is zero, and 255 is 480.
float FinelyScaled(Block b, int i) {
  const int code = b.bytes[i / 16];
  const double scale = code == 127   ? 0
                       : code == 255 ? 480
                                     : DecodeNarrow(DataType::Float8E4M3FN, code & 127);
  return static_cast<float>(scale / 2) * Doubled(b.Code(4, 4, 8, i));
}

struct BlockFormat {
  std::string_view name;
  int elements;
  int bytes;
  float (*element)(Block b, int i);
};

// clang-format off
constexpr auto kFormats = std::to_array<BlockFormat>({
    {"gguf:q1_0", 128, 18, [](Block b, int i) { return b.Half(0) * (2 * b.Code(2, 1, 1, i) - 1); }},
    {"gguf:q2_0", 64, 18, [](Block b, int i) { return b.Half(0) * (b.Code(2, 2, 1, i) - 1); }},
    {"gguf:q4_0", 32, 18, [](Block b, int i) { return b.Half(0) * (b.Code(2, 4, 16, i) - 8); }},
    {"gguf:q4_1", 32, 20, [](Block b, int i) { return b.Half(0) * b.Code(4, 4, 16, i) + b.Half(2); }},
    {"gguf:q5_0", 32, 22, [](Block b, int i) { return b.Half(0) * (FiveBits(b, 2, i) - 16); }},
    {"gguf:q5_1", 32, 24, [](Block b, int i) { return b.Half(0) * FiveBits(b, 4, i) + b.Half(2); }},
    {"gguf:q8_0", 32, 34, [](Block b, int i) { return b.Half(0) * b.Signed(2 + i); }},
    {"gguf:q8_1", 32, 36, [](Block b, int i) { return b.Half(0) * b.Signed(4 + i); }},
    {"gguf:q2_k", 256, 84, TwoBitK},
    {"gguf:q3_k", 256, 110, ThreeBitK},
    {"gguf:q4_k", 256, 144, [](Block b, int i) { return ScaledK(b, i, b.Code(16, 4, 32, i)); }},
    {"gguf:q5_k", 256, 176, [](Block b, int i) { return ScaledK(b, i, b.Code(48, 4, 32, i) | b.Code(16, 1, 32, i) << 4); }},
    {"gguf:q6_k", 256, 210, SixBitK},
    {"gguf:q8_k", 256, 292, [](Block b, int i) { return b.Single(0) * b.Signed(4 + i); }},
    {"gguf:iq4_nl", 32, 18, [](Block b, int i) { return b.Half(0) * kUnevenLevels[b.Code(2, 4, 16, i)]; }},
    {"gguf:iq4_xs", 256, 136, UnevenLarge},
    {"gguf:tq1_0", 256, 54, Ternary},
    {"gguf:tq2_0", 256, 66, [](Block b, int i) { return b.Half(64) * (b.Code(0, 2, 32, i) - 1); }},
    {"gguf:mxfp4", 32, 17, Microscaled},
    {"gguf:nvfp4", 64, 36, FinelyScaled},
});
// clang-format on

const BlockFormat& FindFormat(std::string_view name) {
  const auto* found = std::ranges::find(kFormats, name, &BlockFormat::name);
  RequireSupported(found != kFormats.end(), "the format '{}' is not supported", name);
  return *found;
}

std::vector<TensorInfo> InferPacked(const Operator& op, const Operands& inputs) {
  const BlockFormat& format = FindFormat(op.As<ops::DequantizePacked>().format);
  const TensorInfo& input = inputs[0].Info();
  Require(input.GetEncoding() == Encoding{DataType::UInt8} &&
              (!input.shape.HasRank() || input.shape.Rank() == 1),
          "it takes a vector of uint8, not {}", input);
  if (!input.shape.IsKnown()) {
    return {{DataType::Float32, Shape::OfRank(1)}};
  }
  Require(input.shape[0] % format.bytes == 0, "{} bytes do not divide into blocks of {}",
          input.shape[0], format.bytes);
  return {{DataType::Float32, {CheckedMultiply(input.shape[0] / format.bytes, format.elements)}}};
}

void EvaluatePacked(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const BlockFormat& format = FindFormat(op.As<ops::DequantizePacked>().format);
  const std::span<const uint8_t> bytes = inputs[0].As<uint8_t>();
  float* output = outputs[0].AsMutable<float>().data();
  for (size_t offset = 0; offset < bytes.size(); offset += format.bytes) {
    CountWork(16 * format.elements);
    for (int index = 0; index < format.elements; ++index) {
      *output++ = format.element({&bytes[offset]}, index);
    }
  }
}

}  // namespace

int64_t ElementsInBlock(std::string_view format) {
  return FindFormat(format).elements;
}

const OperatorDefinition& ops::DequantizePacked::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "DequantizePacked", .infer = InferPacked, .evaluate = EvaluatePacked};
  return kDefinition;
}

}  // namespace tenon
