#pragma once

#include "ops/runs.h"
#include "ops/window_reduction.h"

namespace tenon {

inline bool IsExtremum(ops::ReduceFunction function) {
  return function == ops::ReduceFunction::Minimum || function == ops::ReduceFunction::Maximum;
}

/// Reduces windows in any encoding: plain integers and quantized means exactly, and the rest in
/// double. A window's terms are taken in order.
class GenericReducer {
 public:
  GenericReducer(const TensorInfo& input, const TensorInfo& output)
      : reader_(input), writer_(output) {}

  /// `count` is what a mean divides by.
  void Run(const Fold& fold, int64_t count) const;

 private:
  template <class Wide, class Combine>
  void Accumulate(const Fold& fold, ElementRun channels, Wide start, const Combine& combine,
                  Wide* totals) const;
  /// `channels` are of the input's first pixel, and `results` are theirs in the output.
  void FoldIntegers(const Fold& fold, int64_t count, ElementRun channels, ElementRun results) const;
  void FoldReals(const Fold& fold, int64_t count, ElementRun channels, ElementRun results) const;

  RunReader reader_;
  RunWriter writer_;
};

}  // namespace tenon
