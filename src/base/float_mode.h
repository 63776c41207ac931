// How a thread's arithmetic rounds, and treats denormals.
#pragma once

#include <cstdint>

namespace tenon {

/// A thread's floating-point controls. Other architectures than these two keep denormals.
class FloatMode {
 public:
#if defined(__x86_64__)
  /// MXCSR, without the flags that record exceptions.
  static FloatMode Current() { return FloatMode(__builtin_ia32_stmxcsr() & ~0x3FU); }
  void Install() const { __builtin_ia32_ldmxcsr(static_cast<uint32_t>(bits_)); }
#elif defined(__aarch64__)
  static FloatMode Current() {
    uint64_t bits = 0;
    asm volatile("mrs %0, fpcr" : "=r"(bits));
    return FloatMode(bits);
  }
  void Install() const { asm volatile("msr fpcr, %0" : : "r"(bits_) : "memory"); }
#else
  static FloatMode Current() { return FloatMode(0); }
  void Install() const {}
#endif

  /// Rounds to nearest and keeps denormals. Weights are computed so, whatever the application has
  /// set.
  static FloatMode Standard() { return FloatMode(kStandard); }
  FloatMode Flushing(bool flushes) const {
    return FloatMode(flushes ? bits_ | kFlush : bits_ & ~kFlush);
  }
  bool operator==(const FloatMode& other) const = default;

 private:
#if defined(__x86_64__)
  /// Flush-to-zero and denormals-are-zero.
  static constexpr uint64_t kFlush = 0x8040;
  static constexpr uint64_t kStandard = 0x1F80;
#elif defined(__aarch64__)
  /// FPCR's flush-to-zero.
  static constexpr uint64_t kFlush = 1U << 24;
  static constexpr uint64_t kStandard = 0;
#else
  static constexpr uint64_t kFlush = 0;
  static constexpr uint64_t kStandard = 0;
#endif

  explicit FloatMode(uint64_t bits) : bits_(bits) {}

  uint64_t bits_;
};

/// Puts this thread in a mode for a scope. Writing the mode is slow, so only a change is written.
class ScopedFloatMode {
 public:
  explicit ScopedFloatMode(FloatMode mode) : saved_(FloatMode::Current()) { Enter(mode); }
  /// The thread's own mode, but that it treats denormals as zero or keeps them.
  explicit ScopedFloatMode(bool flushes_denormals) : saved_(FloatMode::Current()) {
    Enter(saved_.Flushing(flushes_denormals));
  }
  ScopedFloatMode(const ScopedFloatMode&) = delete;
  ScopedFloatMode& operator=(const ScopedFloatMode&) = delete;
  ~ScopedFloatMode() {
    if (changes_) {
      saved_.Install();
    }
  }

 private:
  void Enter(FloatMode mode) {
    changes_ = mode != saved_;
    if (changes_) {
      mode.Install();
    }
  }

  FloatMode saved_;
  bool changes_ = false;
};

}  // namespace tenon
