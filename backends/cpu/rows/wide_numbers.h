// Computing in types that have no vector kernel. A short run of elements is widened to double or
// int64, worked on, and narrowed again, so that a routine is written once and not once for each
// type. The conversions are those of `ElementReader` and `ElementWriter`.
#pragma once

#include <array>

#include "tenon/backend/backend.h"

namespace tenon::cpu {

/// Long enough to hide a call, and short enough for several runs to stay in the first-level cache.
inline constexpr int64_t kRunLength = 128;

template <class T>
using WideRun = std::array<T, kRunLength>;

/// Evenly spaced elements of a tensor. The stride may be zero or negative.
struct ElementRun {
  int64_t first;
  int64_t count;
  int64_t stride = 1;
};

/// Whether the classes below take it: any type of a byte or more, with one scale at most.
bool HasWideForm(const TensorInfo& info);
/// Yes if all that the layer computes on has a wide form.
Support SupportWide(const Layer& layer);

/// Reading counts as work, so a run can stop in any loop that reads.
class RunReader {
 public:
  explicit RunReader(const TensorInfo& info);

  /// The numbers that the elements stand for.
  void Read(const void* tensor, ElementRun run, double* reals) const;
  /// Integers or booleans, less the zero point. A uint64 keeps its bits.
  void Read(const void* tensor, ElementRun run, int64_t* centered) const;
  /// Numbers that order as the elements do. NaN is INT64_MAX, and the two zeros are equal.
  void ReadRanks(const void* tensor, ElementRun run, int64_t* ranks) const;

 private:
  DataType type_;
  Quantization quantization_;
};

class RunWriter {
 public:
  explicit RunWriter(const TensorInfo& info);

  /// Quantizes, rounds or saturates, as the encoding requires.
  void Write(const double* reals, void* tensor, ElementRun run) const;
  /// For integers or booleans. The values gain the zero point, and wrap.
  void Write(const int64_t* centered, void* tensor, ElementRun run) const;
  /// For a quantized tensor: results in steps of its scale.
  void Write(const float* steps, void* tensor, ElementRun run) const;

 private:
  DataType type_;
  Quantization quantization_;
};

}  // namespace tenon::cpu
