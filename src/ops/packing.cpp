#include <bit>

#include "base/arithmetic.h"
#include "base/interruption.h"
#include "base/narrow_types.h"
#include "base/strided_copy.h"
#include "ops/axes.h"
#include "ops/validation.h"
#include "tenon/ops/quantization.h"

namespace tenon {
namespace {

struct Grouping {
  Grouping(int digit_radix, int digits) : radix(digit_radix), size(digits) {
    Require(radix >= 2 && radix <= 256, "the radix {} is not between 2 and 256", radix);
    Require(size > 0, "the group size {} is not positive", size);
    for (int digit = 0; digit < size; ++digit) {
      Require(!__builtin_mul_overflow(limit, radix, &limit),
              "a group of {} codes in radix {} does not fit in int64", size, radix);
    }
    bits = std::bit_width(static_cast<uint64_t>(limit - 1));
  }

  int64_t CountWords(int64_t codes, DataType word) const {
    return codes == Shape::kUnknown
               ? codes
               : DivideRoundingUp(CheckedMultiply(DivideRoundingUp(codes, size), bits),
                                  BitsOf(word));
  }

  int radix;
  int size;
  /// Every group's number is below this.
  int64_t limit = 1;
  int bits = 0;
};

/// Finds the bits of one line of words.
struct BitLine {
  /// The byte that holds bit `position`, as its bit `position % 8`.
  int64_t ByteOf(int64_t position) const {
    return words.Index(line, position / 8 / word_bytes) * word_bytes + position / 8 % word_bytes;
  }

  AxisSplit words;
  int64_t word_bytes;
  int64_t line;
};

void RequireWordType(const Encoding& encoding) {
  Require(encoding == Encoding{DataType::UInt8} || encoding == Encoding{DataType::UInt32},
          "the words must be plain uint8 or uint32, not {}", encoding.type);
}

std::vector<TensorInfo> InferPack(const Operator& op, const Operands& inputs) {
  const auto& pack = op.As<ops::PackCodes>();
  const Grouping grouping(pack.radix, pack.group_size);
  RequireWordType({pack.type});
  Require(inputs[0].Info().GetEncoding() == Encoding{DataType::UInt8},
          "the codes must be plain uint8, not {}", inputs[0].Info());
  Shape shape = inputs[0].GetShape();
  if (shape.HasRank()) {
    int64_t& size = shape[NormalizeAxis(pack.axis, shape.Rank())];
    size = grouping.CountWords(size, pack.type);
  }
  return {{pack.type, shape}};
}

void EvaluatePack(const Operator& op, const Operands& inputs,
                  std::span<const MutableTensorView> outputs) {
  const auto& pack = op.As<ops::PackCodes>();
  const Grouping grouping(pack.radix, pack.group_size);
  const AxisSplit split = SplitAtAxis(inputs[0].GetShape(), pack.axis);
  const std::span<const uint8_t> codes = inputs[0].As<uint8_t>();
  auto* bytes = static_cast<uint8_t*>(outputs[0].MutableData());
  FillBytes(bytes, 0, outputs[0].Info().ByteSize());
  BitLine line{SplitAtAxis(outputs[0].GetShape(), pack.axis), BitsOf(pack.type) / 8, 0};
  const WorkMeter meter;
  for (; line.line < split.outer * split.inner; ++line.line) {
    for (int64_t first = 0, position = 0; first < split.length; first += grouping.size) {
      meter.Count(32 * grouping.bits);
      int64_t number = 0;
      for (int64_t at = std::min(first + grouping.size, split.length) - 1; at >= first; --at) {
        const int code = codes[split.Index(line.line, at)];
        Require(code < pack.radix, "the code {} is not below the radix {}", code, pack.radix);
        number = number * pack.radix + code;
      }
      for (int bit = 0; bit < grouping.bits; ++bit, ++position) {
        bytes[line.ByteOf(position)] |= ((number >> bit) & 1) << (position % 8);
      }
    }
  }
}

std::vector<TensorInfo> InferUnpack(const Operator& op, const Operands& inputs) {
  const auto& unpack = op.As<ops::UnpackCodes>();
  const Grouping grouping(unpack.radix, unpack.group_size);
  RequireWordType(inputs[0].Info().GetEncoding());
  const IntegerList counts(inputs[1], "the count");
  counts.RequireLength(1);
  const int64_t count = counts.IsKnown() ? counts[0] : Shape::kUnknown;
  Require(count >= 0 || !counts.IsKnown(), "the count {} is negative", count);
  Shape shape = inputs[0].GetShape();
  if (shape.HasRank()) {
    int64_t& size = shape[NormalizeAxis(unpack.axis, shape.Rank())];
    const int64_t words = grouping.CountWords(count, inputs[0].Type());
    Require(MayBeEqual(size, words), "{} codes take {} words, and not {}", count, words, size);
    size = count;
  }
  return {{DataType::UInt8, shape}};
}

/// The bits in each code, if `UnpackBits` can unpack each row of such words. Otherwise zero.
int BitsOfPlainRows(const ops::UnpackCodes& op, const TensorInfo& words) {
  const auto radix = static_cast<unsigned>(op.radix);
  const bool is_last =
      op.axis == -1 || (words.shape.HasRank() && op.axis == words.shape.Rank() - 1);
  return is_last && std::has_single_bit(radix) ? std::countr_zero(radix) : 0;
}

void EvaluateUnpack(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const auto& unpack = op.As<ops::UnpackCodes>();
  const Grouping grouping(unpack.radix, unpack.group_size);
  const AxisSplit split = SplitAtAxis(outputs[0].GetShape(), unpack.axis);
  const std::span<uint8_t> codes = outputs[0].AsMutable<uint8_t>();
  const auto* bytes = static_cast<const uint8_t*>(inputs[0].Data());
  const int plain_bits = BitsOfPlainRows(unpack, inputs[0].Info());
  BitLine line{SplitAtAxis(inputs[0].GetShape(), unpack.axis), BitsOf(inputs[0].Type()) / 8, 0};
  const WorkMeter meter;
  for (; line.line < split.outer * split.inner; ++line.line) {
    if (plain_bits != 0) {  // Whole models' weights pass through here as they load.
      meter.Count(2 * split.length);
      UnpackBits(bytes + line.ByteOf(0), plain_bits,
                 codes.subspan(line.line * split.length, split.length));
      continue;
    }
    for (int64_t first = 0, position = 0; first < split.length; first += grouping.size) {
      meter.Count(32 * grouping.bits);
      int64_t number = 0;
      for (int bit = 0; bit < grouping.bits; ++bit, ++position) {
        number |= int64_t{(bytes[line.ByteOf(position)] >> (position % 8)) & 1} << bit;
      }
      Require(number < grouping.limit, "{} is not a group of {} codes in radix {}", number,
              grouping.size, grouping.radix);
      for (int64_t at = first; at < std::min(first + grouping.size, split.length); ++at) {
        codes[split.Index(line.line, at)] = number % unpack.radix;
        number /= unpack.radix;
      }
    }
  }
}

}  // namespace

const OperatorDefinition& ops::PackCodes::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "PackCodes", .infer = InferPack, .evaluate = EvaluatePack};
  return kDefinition;
}

const OperatorDefinition& ops::UnpackCodes::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "UnpackCodes",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b10,
                                                  .infer = InferUnpack,
                                                  .evaluate = EvaluateUnpack};
  return kDefinition;
}

}  // namespace tenon
