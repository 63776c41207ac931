// The part of a `KernelTable` that recurrent layers use.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tenon/ops/recurrent.h"

namespace tenon::cpu {

/// What every step of a float layer shares. Each kernel reads the fields of its own operator.
struct FloatCell {
  int64_t units;
  float clip;
  /// What a unit of the products with the hidden state stands for.
  float sum_scale;
  ops::GateActivation gate;
  ops::GateActivation candidate;
  ops::GateActivation output;
  bool reset_after;
  ops::GateCoupling coupling;
  ops::Clamp cell_bounds;
  /// Null if they were left out.
  const float* peepholes;
  const float* normalization;
  const float* normalization_bias;
};

/// One step of one sequence.
struct CellRow {
  /// Each gate's product with the data, and with the hidden state. The second may be overwritten.
  const float* x;
  float* sums;
  /// A GRU's hidden state, or an LSTM's cell state, which is updated.
  float* state;
  /// It may be a GRU's `state`.
  float* output;
};

/// Some columns of int8 weights times one int8 vector, less its zero point.
struct ByteProduct {
  /// The whole packed matrix. `first_column` is a multiple of the float GEMM's panel.
  const std::byte* weights;
  int64_t depth;
  int64_t first_column;
  int64_t end_column;
  const int8_t* vector;
  int32_t zero_point;
  /// Column 0.
  int32_t* sums;
  /// Room for `depth` + 1 of them.
  int16_t* scratch;
};

struct RecurrentKernels {
  /// Its activation is `gate`.
  void (*rnn)(const FloatCell& cell, const CellRow& row);
  /// Gives r * h, for the candidate's product of a GRU that resets before it.
  void (*reset_gru)(const FloatCell& cell, const CellRow& row);
  void (*gru)(const FloatCell& cell, const CellRow& row);
  /// Gives o * output(c).
  void (*lstm)(const FloatCell& cell, const CellRow& row);

  size_t (*packed_bytes)(int64_t columns, int64_t depth);
  /// From [columns, depth].
  void (*pack_bytes)(const int8_t* weights, int64_t columns, int64_t depth, std::byte* packed);
  /// Exact up to a depth of `kDeepestByteProduct`.
  void (*multiply_bytes)(const ByteProduct& product);
};

inline constexpr int64_t kDeepestByteProduct = 1 << 15;

}  // namespace tenon::cpu
