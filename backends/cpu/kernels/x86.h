// What the x86 instruction sets have in common.
#pragma once

// A test build defines this, and supplies the intrinsics that its processor lacks.
#if !defined(TENON_EMULATES_X86)
#include <immintrin.h>
#endif

#include <cstdint>

#if !defined(__AVX2__) || !defined(__FMA__) || !defined(__F16C__)
#error "compile this instruction set with -mavx2 -mfma -mf16c at least"
#endif

namespace tenon::cpu::TENON_ISA {

template <class Vector>
[[gnu::always_inline]] inline void Pin([[maybe_unused]] Vector& x) {
#if !defined(TENON_EMULATES_X86)
  asm volatile("" : "+v"(x));
#endif
}

}  // namespace tenon::cpu::TENON_ISA
