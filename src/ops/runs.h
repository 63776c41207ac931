// Reading and writing short runs of elements of any type. They are widened to double or int64,
// worked on, and narrowed again, so that a kernel is written once and not once for each type.
#pragma once

#include <algorithm>
#include <array>
#include <concepts>

#include "ops/elements.h"

namespace tenon {

/// Long enough to hide a call, and short enough for several runs to stay in the first-level cache.
inline constexpr int64_t kRunLength = 128;

template <class T>
using RunBuffer = std::array<T, kRunLength>;

/// Evenly spaced elements of a tensor, which share their scale. The stride may be
/// zero or negative.
struct ElementRun {
  int64_t first;
  int64_t count;
  int64_t stride = 1;
};

/// Covers `whole` with calls of `visit(run, done)`, where `done` elements precede the run. If the
/// encoding's scales vary, each run is one element.
template <class Visit>
void ForEachRun(const ElementEncoding& encoding, ElementRun whole, const Visit& visit) {
  const int64_t step = encoding.IsPerAxis() ? 1 : kRunLength;
  for (int64_t done = 0; done < whole.count; done += step) {
    visit(ElementRun{whole.first + done * whole.stride, std::min(step, whole.count - done),
                     whole.stride},
          done);
  }
}

/// Reading and writing count as work, so a run can stop in any loop that does either.
class RunReader : public ElementEncoding {
 public:
  explicit RunReader(const TensorInfo& info);

  /// Whether a float32 holds every number that an element can stand for.
  bool FitsFloat() const { return fits_float_; }

  /// The numbers that the elements stand for, as doubles or floats.
  template <std::floating_point Real>
  void Read(const void* tensor, ElementRun run, Real* reals) const;
  /// Integers or booleans, less the zero point. A uint64 keeps its bits.
  void Read(const void* tensor, ElementRun run, int64_t* centered) const;
  /// Numbers that order as the elements do. NaN is INT64_MAX, and the two zeros are equal.
  void ReadRanks(const void* tensor, ElementRun run, int64_t* ranks) const;

 private:
  bool fits_float_;
};

class RunWriter : public ElementEncoding {
 public:
  using ElementEncoding::ElementEncoding;

  /// Quantizes, rounds or saturates, as the encoding requires.
  void Write(const double* reals, void* tensor, ElementRun run) const;
  /// For integers or booleans. The values gain the zero point, and wrap.
  void Write(const int64_t* centered, void* tensor, ElementRun run) const;
  /// For a quantized tensor: results in steps of its scale.
  void Write(const float* steps, void* tensor, ElementRun run) const;
};

}  // namespace tenon
