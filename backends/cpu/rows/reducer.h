#pragma once

#include "cpu/routine.h"
#include "ops/generic_reducer.h"

namespace tenon::cpu {

/// Reduces windows in whatever way suits a layer's encodings: by a vector kernel, or generically.
class Reducer {
 public:
  enum class Kind { Floats, Bytes, Generic };

  Reducer(const Request& request, ops::ReduceFunction function);

  static Support Supports(const Layer& layer, ops::ReduceFunction function);
  /// Of a name for each `Kind`, the one that suits the layer.
  static std::string_view ChooseName(const Request& request, ops::ReduceFunction function,
                                     const std::array<std::string_view, 3>& names);

  /// Rough cycles for each element that is read.
  double CyclesEach() const { return kind_ == Kind::Generic ? 3 : 0.2; }
  /// `count` is what a mean divides by.
  void Run(const WindowReduction& reduction, int64_t count) const;

 private:
  void RunPiece(const WindowReduction& reduction, int64_t count) const;

  const KernelTable& kernels_;
  ops::ReduceFunction function_;
  Kind kind_;
  int64_t input_size_;
  int64_t output_size_;
  ByteFormat format_;
  Narrowing narrowing_;
  float input_scale_;
  float output_scale_;
  GenericReducer generic_;
};

}  // namespace tenon::cpu
