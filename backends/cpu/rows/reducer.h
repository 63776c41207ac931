#pragma once

#include "cpu/routine.h"
#include "ops/runs.h"

namespace tenon::cpu {

/// Reduces windows in whatever way suits a layer's encodings: by a fold kernel, or on wide numbers.
class Reducer {
 public:
  enum class Kind { Floats, Bytes, Integers, QuantizedMean, Reals };

  Reducer(const Request& request, ops::ReduceFunction function);

  static Support Supports(const Layer& layer, ops::ReduceFunction function);
  /// The one of three names that suits the kind: for floats, for bytes, or for wide numbers.
  static std::string_view ChooseName(const Request& request, ops::ReduceFunction function,
                                     const std::array<std::string_view, 3>& names);

  /// Rough cycles for each element that is read.
  double CyclesEach() const { return kind_ <= Kind::Bytes ? 0.2 : 3; }
  /// `count` is what a mean divides by.
  void Run(const Fold& fold, int64_t count) const;

 private:
  void RunPiece(const Fold& fold, int64_t count) const;
  template <class Wide, class Combine>
  void Accumulate(const Fold& fold, ElementRun channels, Wide start, const Combine& combine,
                  Wide* totals) const;
  /// `channels` are of the input's first pixel, and `results` are theirs in the output.
  void FoldIntegers(const Fold& fold, int64_t count, ElementRun channels, ElementRun results) const;
  void FoldReals(const Fold& fold, int64_t count, ElementRun channels, ElementRun results) const;

  const KernelTable& kernels_;
  ops::ReduceFunction function_;
  Kind kind_;
  DataType type_;
  int64_t input_size_;
  int64_t output_size_;
  ByteFormat format_;
  Narrowing narrowing_;
  float input_scale_;
  float output_scale_;
  RunReader reader_;
  RunWriter writer_;
};

}  // namespace tenon::cpu
