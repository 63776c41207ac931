// Fetching a routine's next operands while it multiplies. Asked for all at once, they would fill
// the queue of misses, and the products would wait as long as the loads would have.
#pragma once

#include "cpu/kernels/products/gemm_table.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// Asks for the lines that are due during so many products.
[[gnu::always_inline]] inline void LookAhead(Lookahead& ahead, int64_t products) {
  if (ahead.next == ahead.end) {
    return;
  }
  const auto due = static_cast<int64_t>(static_cast<float>(products) * ahead.bytes_per_product);
  const auto [begin, end] = *ahead.next;
  const uintptr_t stop = begin + Least(due + 1, static_cast<int64_t>(end - begin));
  uintptr_t line = begin;
  for (; line < stop; line += kCacheLine) {
    Prefetch(line);
  }
  ahead.next->begin = line;
  ahead.next += line >= end ? 1 : 0;
}

}  // namespace tenon::cpu::TENON_ISA
