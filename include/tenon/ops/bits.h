// Operators on bit patterns, whatever numbers those stand for.
#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

/// The same bytes as elements of another width, least significant first. A narrower type adds a
/// last axis for the parts of an element, and a wider one takes that axis away.
struct Bitcast {
  DataType type = DataType::UInt8;

  TENON_FIELDS(type)
  TENON_API static const OperatorDefinition& Definition();
};

enum class BitGenerator {
  Philox,    ///< Philox-4x32 with 10 rounds.
  Threefry,  ///< Threefry-2x32 with 20 rounds.
};

/// Pseudorandom bits that depend on the inputs alone.
///
/// Inputs: a uint64 state, and a count as one integer. The state is a key, a counter and, for
/// Philox only, optionally the counter's upper half, by default the key. Outputs: the next state,
/// and a vector of that many uint32 words.
struct RandomBits {
  BitGenerator generator = BitGenerator::Philox;

  TENON_FIELDS(generator)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
