// What routines know of the processor. Block sizes and estimates of time are worked out from this.
#pragma once

#include <algorithm>
#include <cstdint>

namespace tenon::cpu {

/// A mask of what the processor and the operating system allow.
using Features = uint32_t;
namespace feature {
/// With FMA and F16C.
inline constexpr Features kAvx2 = 1U << 0;
inline constexpr Features kAvxVnni = 1U << 1;
/// F, BW, DQ and VL.
inline constexpr Features kAvx512 = 1U << 2;
inline constexpr Features kAvx512Vnni = 1U << 3;
inline constexpr Features kDot = 1U << 4;
inline constexpr Features kI8mm = 1U << 5;
}  // namespace feature

/// Kinds of core that are best served by different kernels of one instruction set.
enum class Core {
  Other,
  /// Few instructions enter in a cycle, and a core's two threads share those.
  Intel,
};

/// Multiply-adds in a cycle of one core.
struct Rates {
  double floats;
  double bytes;
};

struct Machine {
  /// For the operand that a block reads again and again. The others stream through the rest.
  int64_t BlockBytes() const { return cache_bytes * 3 / 8; }
  /// The same for one that lies in each thread's scratch. Many threads take no more than two.
  int64_t ScratchBytes(int threads) const { return BlockBytes() * 2 / std::max(threads, 2); }

  Features features;
  Core core;
  /// One core's share of the second-level cache, in bytes. Blocks are sized for it. Pieces for the
  /// first level are sized for 32 KiB, as they decide the order of some sums.
  int64_t cache_bytes;
  /// What a layer can count on in the last level. Operands that exceed it come from memory.
  int64_t last_cache_bytes;
  /// With the instruction set in use.
  Rates rates;
};

/// This processor's, with `rates` left for `ChooseInstructionSet`. `TENON_CPU_CORE`,
/// `TENON_CPU_CACHE` and `TENON_CPU_LAST_CACHE` replace the kind of core and its caches; throws if
/// one of them is invalid.
Machine DescribeMachine();

}  // namespace tenon::cpu
