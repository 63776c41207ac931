// The random choices that the fuzzers share.
#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <limits>
#include <random>
#include <span>
#include <string_view>

/// libFuzzer's own mutation, which knows the constants that the code compares with.
extern "C" size_t LLVMFuzzerMutate(uint8_t* data, size_t size, size_t max_size);

namespace tenon::fuzz {

class Dice {
 public:
  explicit Dice(uint64_t seed) : engine_(seed) {}

  size_t Below(size_t bound) { return engine_() % bound; }
  bool OneIn(size_t odds) { return Below(odds) == 0; }
  int64_t Between(int64_t least, int64_t most) {
    return least + static_cast<int64_t>(Below(most - least + 1));
  }
  template <class Range>
  auto& Pick(Range& range) {
    return range[Below(range.size())];
  }

  /// Mostly near `old` or small, as that keeps a model valid, and otherwise at the edge of a type.
  int64_t Integer(int64_t old) {
    static constexpr std::array kBits = {7, 8, 15, 16, 20, 30, 31, 32, 33, 40, 62, 63};
    const uint64_t near = Between(-2, 2);
    const uint64_t edge = (uint64_t{1} << Pick(kBits)) + Between(-1, 1);
    const std::array<uint64_t, 8> choices = {old + near, old + near, Below(4), Below(10),
                                             Below(70),  ~Below(5),  edge,     0 - edge};
    return static_cast<int64_t>(Pick(choices));
  }

  float Real() {
    using Limits = std::numeric_limits<float>;
    static constexpr std::array kEdges = {0.0F,
                                          0.5F,
                                          1.0F,
                                          2.5F,
                                          1e-9F,
                                          3e9F,
                                          1e19F,
                                          Limits::max(),
                                          Limits::denorm_min(),
                                          Limits::infinity(),
                                          Limits::quiet_NaN()};
    const float magnitude = OneIn(3) ? static_cast<float>(Below(64)) / 8 : Pick(kEdges);
    return OneIn(3) ? -magnitude : magnitude;
  }

  /// Changes one element of an array whose elements may have `width` bytes, up to 8.
  void ChangeElement(std::span<char> bytes, size_t width) {
    if (bytes.size() < width) {
      return;
    }
    char* element = &bytes[Below(bytes.size() / width) * width];
    int64_t value = 0;
    std::memcpy(&value, element, width);
    value = Integer(value);
    const float real = Real();
    const bool is_real = width == sizeof(real) && OneIn(4);
    std::memcpy(element, is_real ? static_cast<const void*>(&real) : &value, width);
  }

 private:
  std::mt19937_64 engine_;
};

inline std::string_view AsText(const uint8_t* data, size_t size) {
  return {reinterpret_cast<const char*>(data), size};
}

/// Hands a mutant back to libFuzzer. Returns its size, or 0 if it does not fit.
inline size_t Deliver(std::string_view mutant, uint8_t* data, size_t max_size) {
  return mutant.size() <= max_size ? mutant.copy(reinterpret_cast<char*>(data), max_size) : 0;
}

}  // namespace tenon::fuzz
