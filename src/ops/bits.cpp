// The generators are those of Salmon et al., "Parallel random numbers: as easy as 1, 2, 3".
#include "tenon/ops/bits.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cstring>

#include "base/interruption.h"
#include "base/strided_copy.h"
#include "ops/axes.h"
#include "ops/data_movement.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using Outputs = std::span<const MutableTensorView>;

std::vector<TensorInfo> InferBitcast(const Operator& op, const Operands& inputs) {
  const DataType type = op.As<ops::Bitcast>().type;
  const auto from = static_cast<int64_t>(SizeOf(inputs[0].Type()));
  const auto to = static_cast<int64_t>(SizeOf(type));
  Shape shape = inputs[0].GetShape();
  if (shape.HasRank() && from > to) {
    shape.Append(from / to);
  } else if (shape.HasRank() && from < to) {
    Require(shape.Rank() > 0 && MayBeEqual(shape[shape.Rank() - 1], to / from),
            "{} needs a last axis of {} to become {}", inputs[0].Info(), to / from, type);
    shape = Shape(std::span(shape.begin(), shape.end() - 1));
  }
  return {{type, shape}};
}

void EvaluateBitcast(const Operator& /*op*/, const Operands& inputs, Outputs outputs) {
  CopyDense(outputs[0].MutableData(), inputs[0].Data(), outputs[0].Info().ByteSize());
}

using Counter = std::array<uint32_t, 4>;

uint32_t Low(uint64_t pair) {
  return static_cast<uint32_t>(pair);
}

uint32_t High(uint64_t pair) {
  return static_cast<uint32_t>(pair >> 32U);
}

Counter Philox(uint64_t key, uint64_t counter, uint64_t upper_counter) {
  Counter words = {Low(counter), High(counter), Low(upper_counter), High(upper_counter)};
  for (uint32_t round = 0; round < 10; ++round) {
    const uint64_t first = uint64_t{0xD2511F53} * words[0];
    const uint64_t second = uint64_t{0xCD9E8D57} * words[2];
    words = {High(second) ^ words[1] ^ (Low(key) + round * 0x9E3779B9U), Low(second),
             High(first) ^ words[3] ^ (High(key) + round * 0xBB67AE85U), Low(first)};
  }
  return words;
}

/// Fills the block's first two words.
Counter Threefry(uint64_t key, uint64_t counter) {
  constexpr std::array kRotations = {13, 15, 26, 6, 17, 29, 16, 24};
  const std::array keys = {Low(key), High(key), Low(key) ^ High(key) ^ 0x1BD11BDAU};
  uint32_t left = Low(counter) + keys[0];
  uint32_t right = High(counter) + keys[1];
  for (uint32_t round = 0; round < 20; ++round) {
    left += right;
    right = std::rotl(right, kRotations[round % 8]) ^ left;
    if (round % 4 == 3) {
      const uint32_t injection = round / 4 + 1;
      left += keys[injection % 3];
      right += keys[(injection + 1) % 3] + injection;
    }
  }
  return {left, right};
}

std::vector<TensorInfo> InferRandomBits(const Operator& op, const Operands& inputs) {
  const ops::BitGenerator generator = op.As<ops::RandomBits>().generator;
  RequireEnumerator(generator, ops::BitGenerator::Threefry, "generator");
  const TensorInfo& state = inputs[0].Info();
  const bool is_philox = generator == ops::BitGenerator::Philox;
  const bool fits = !state.shape.HasRank() ||
                    (state.shape.Rank() == 1 &&
                     (MayBeEqual(state.shape[0], 2) || (is_philox && state.shape[0] == 3)));
  Require(state.type == DataType::UInt64 && fits, "the state must be uint64[2]{}, not {}",
          is_philox ? " or uint64[3]" : "", state);
  const IntegerList count(inputs[1], "the count");
  count.RequireLength(1);
  Require(!count.IsKnown() || count[0] >= 0, "the count is negative");
  return {state, {DataType::UInt32, {count.IsKnown() ? count[0] : Shape::kUnknown}}};
}

void EvaluateRandomBits(const Operator& op, const Operands& inputs, Outputs outputs) {
  const bool is_philox = op.As<ops::RandomBits>().generator == ops::BitGenerator::Philox;
  const std::span<const uint64_t> state = inputs[0].As<uint64_t>();
  const std::span<uint32_t> words = outputs[1].AsMutable<uint32_t>();
  const size_t block_size = is_philox ? 4 : 2;
  const uint64_t upper_counter = state[state.size() == 3 ? 2 : 0];
  uint64_t counter = state[1];
  for (size_t at = 0; at < words.size(); at += block_size, ++counter) {
    CountWork(64);
    const Counter block =
        is_philox ? Philox(state[0], counter, upper_counter) : Threefry(state[0], counter);
    std::copy_n(block.begin(), std::min(block_size, words.size() - at), &words[at]);
  }
  std::memmove(outputs[0].MutableData(), state.data(), state.size_bytes());
  outputs[0].AsMutable<uint64_t>()[1] = counter;
}

}  // namespace

const OperatorDefinition& ops::Bitcast::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Bitcast",
                                                  .infer = InferBitcast,
                                                  .evaluate = EvaluateBitcast,
                                                  .count_operations = CountNoOperations};
  return kDefinition;
}

const OperatorDefinition& ops::RandomBits::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "RandomBits",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b10,
                                                  .infer = InferRandomBits,
                                                  .evaluate = EvaluateRandomBits};
  return kDefinition;
}

}  // namespace tenon
