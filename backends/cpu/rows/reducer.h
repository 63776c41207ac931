#pragma once

#include <string>

#include "cpu/routine.h"
#include "ops/generic_reducer.h"

namespace tenon::cpu {

/// Reduces windows in whatever way suits a layer's encodings: by a vector kernel, or generically.
class Reducer {
 public:
  Reducer(const Request& request, ops::ReduceFunction function);

  static Support Supports(const Layer& layer, ops::ReduceFunction function);

  /// What ends the routine's name, such as "_f32".
  std::string Suffix() const;
  /// Rough cycles for each element that is read.
  double CyclesEach() const { return kind_ == Kind::Generic ? 3 : 0.2; }
  /// `count` is what a mean divides by.
  void Run(const WindowReduction& reduction, int64_t count) const;

 private:
  enum class Kind { Floats, Bytes, Generic };

  void RunPiece(const WindowReduction& reduction, int64_t count) const;

  const KernelTable& kernels_;
  Kind kind_ = Kind::Generic;
  int64_t input_size_;
  int64_t output_size_;
  ByteFormat format_{};
  Narrowing narrowing_{};
  float input_scale_;
  float output_scale_;
  GenericReducer generic_;
};

}  // namespace tenon::cpu
