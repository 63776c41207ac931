#pragma once

#include "ops/runs.h"
#include "ops/window_reduction.h"

namespace tenon {

inline bool IsExtremum(ops::ReduceFunction function) {
  return function == ops::ReduceFunction::Minimum || function == ops::ReduceFunction::Maximum;
}

inline bool IsSum(ops::ReduceFunction function) {
  return function == ops::ReduceFunction::Sum || function == ops::ReduceFunction::Mean;
}

/// Reduces windows in any encoding: plain integers and quantized sums exactly, and the rest in
/// double. A window's terms are taken in order.
class GenericReducer {
 public:
  /// A result that is too large for its plain integer type wraps, unless the reducer `saturates`.
  /// It then takes plain integers as doubles.
  GenericReducer(const TensorInfo& input, const TensorInfo& output, bool saturates = false)
      : reader_(input), writer_(output), wraps_(!saturates && IsExact(input) && IsExact(output)) {}

  /// `count` is what a mean divides by. The results start at element `first` of the output.
  void Run(const WindowReduction& reduction, int64_t count, int64_t first = 0) const;

 private:
  template <class Number, class Combine>
  void Accumulate(const WindowReduction& reduction, ElementRun channels, Number start,
                  const Combine& combine, Number* totals) const;
  /// `channels` are of the input's first pixel, and `results` are theirs in the output.
  void ReduceIntegers(const WindowReduction& reduction, int64_t count, ElementRun channels,
                      ElementRun results) const;
  void ReduceReals(const WindowReduction& reduction, int64_t count, ElementRun channels,
                   ElementRun results) const;

  RunReader reader_;
  RunWriter writer_;
  bool wraps_;
};

}  // namespace tenon
