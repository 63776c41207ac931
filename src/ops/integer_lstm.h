// The integer form of `Lstm`. Every back end must give these bits.
#pragma once

#include <vector>

#include "base/memory_budget.h"
#include "ops/fixed_point.h"
#include "ops/recurrent.h"

namespace tenon::recurrent {

/// Validates the encodings and the attributes.
void CheckIntegerLstm(const ops::Lstm& lstm, const Operands& inputs);

void EvaluateIntegerLstm(const Operator& op, const Operands& inputs,
                         std::span<const MutableTensorView> outputs);

/// All of a step but its two matrix products, whose sums are exact and wrap at 32 bits.
class IntegerCell {
 public:
  /// One sequence's step. The optional inputs are null if they were left out.
  struct Row {
    const int32_t* x;
    /// The recurrent weights times the centered hidden state. They are overwritten.
    int32_t* sums;
    const int16_t* peepholes;
    const int16_t* normalization;
    const int32_t* normalization_bias;
    int16_t* cell;
    /// For o * tanh(c).
    int8_t* output;
  };

  /// Reads the inputs' descriptions alone.
  IntegerCell(const ops::Lstm& lstm, const Operands& inputs, const Geometry& sizes);

  void Step(const Row& row) const;
  /// `sums` is the projection's weights times the centered output of `Step`. `bias` may be null.
  void FinishProjection(const int32_t* sums, const int32_t* bias, int8_t* hidden) const;
  int32_t OutputZeroPoint() const { return output_zero_point_; }

 private:
  using Multipliers = BudgetedVector<fixed_point::Multiplier>;

  struct Bounds {
    int64_t lowest;
    int64_t highest;
  };

  /// Leaves the gate's Q3 in its part of `row.sums`, and returns that. `peephole` is -1 for none.
  const int32_t* SumGate(const Row& row, int gate, int peephole) const;
  void Normalize(const Row& row, int gate) const;

  int64_t units_;
  int gates_;
  ops::GateCoupling coupling_;
  int cell_integer_bits_;
  fixed_point::Curve sigmoid_;
  fixed_point::Curve gate_tanh_;
  fixed_point::Curve cell_tanh_;
  /// Each has an entry for each element or row of its input.
  Multipliers data_;
  Multipliers recurrent_;
  Multipliers peepholes_;
  Multipliers normalization_;
  Multipliers projection_;
  /// For each gate, what stands in for a variance of zero.
  std::vector<int32_t> least_variances_;
  fixed_point::Multiplier output_;
  int32_t output_zero_point_;
  int32_t hidden_zero_point_;
  Bounds cell_bounds_;
  Bounds projection_bounds_;
};

}  // namespace tenon::recurrent
