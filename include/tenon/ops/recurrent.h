// Layers that carry a state along a sequence. Each does the recurrence alone: a `MatMul` first
// multiplies the data of all steps by the input weights, and adds the bias.
#pragma once

#include <limits>
#include <vector>

#include "tenon/operator.h"
#include "tenon/ops/elementwise.h"

namespace tenon::ops {

enum class GateFunction {
  Sigmoid,
  Tanh,
  Relu,
  Affine,           ///< alpha * x + beta
  Clamp,            ///< min(max(x, alpha), beta)
  LeakyRelu,        ///< x < 0 ? alpha * x : x
  ThresholdedRelu,  ///< x > alpha ? x : 0
  ScaledTanh,       ///< alpha * tanh(beta * x)
  HardSigmoid,      ///< clamp(alpha * x + beta, 0, 1)
  Elu,              ///< x < 0 ? alpha * (exp(x) - 1) : x
  Softsign,         ///< x / (1 + |x|)
  Softplus,         ///< log(1 + exp(x))
};

struct GateActivation {
  GateFunction function = GateFunction::Sigmoid;
  float alpha = 1;
  float beta = 0;

  TENON_FIELDS(function, alpha, beta)
};

/// What all recurrent layers share. With G gates of U units and a hidden state of H elements, each
/// takes:
///   0  x, the data times the input weights, plus the bias: [steps, batch, G * U], gate after gate
///   1  R, the recurrent weights, as [G * U, H]
///   2  optionally each sequence's length, as int32 [batch]; one outside [0, steps] is an error
///   3  optionally the hidden state before the first step, as [batch, H]; by default zeros
/// and gives the hidden state after every step, as [steps, batch, H], and after the last, as
/// [batch, H]. Past its length, a sequence gives zeros and keeps its states. H is U unless an
/// `Lstm` has a projection. All the floats of a layer have one type.
struct Recurrence {
  /// Each sequence is taken from its last step to its first. Results keep their steps' positions.
  bool reverse = false;
  /// `x` and the first output are [batch, steps, ...].
  bool batch_major = false;
  /// Each gate's sum is clamped to [-clip, clip] just before its activation.
  float clip = std::numeric_limits<float>::infinity();

  TENON_FIELDS(reverse, batch_major, clip)
};

/// One gate: h = activation(x + R h).
struct Rnn {
  Recurrence recurrence{};
  GateActivation activation{GateFunction::Tanh};

  TENON_FIELDS(recurrence, activation)
  TENON_API static const OperatorDefinition& Definition();
};

/// The gates z, r and n. Input 4 is optional: b, a bias of [3 * U] for the products with R.
///
///     z = gate(x + R h + b)    r = gate(x + R h + b)    n = candidate(x + R (r * h) + b)
///     h = (1 - z) * n + z * h
struct Gru {
  Recurrence recurrence{};
  GateActivation gate{GateFunction::Sigmoid};
  GateActivation candidate{GateFunction::Tanh};
  /// n = candidate(x + r * (R h + b)), as in PyTorch and Keras.
  bool reset_after = false;

  TENON_FIELDS(recurrence, gate, candidate, reset_after)
  TENON_API static const OperatorDefinition& Definition();
};

/// A gate that follows from another is left out of every input, so that G is 3.
enum class GateCoupling {
  None,
  InputFromForget,  ///< i = 1 - f
  ForgetFromInput,  ///< f = 1 - i
};

/// The gates i, f, g and o, and a cell state c, whose last value is a third output.
///
///     i = gate(x + R h + p * c)    f = gate(x + R h + p * c)    g = candidate(x + R h)
///     c = cell_bounds(f * c + i * g)
///     o = gate(x + R h + p * c)    h = o * output(c)
///
/// Its further inputs are all optional:
///   4     the cell state before the first step, as [batch, U]; by default zeros
///   5     p, the peephole weights of every gate but g, as [(G - 1) * U]
///   6, 7  a projection's weights P, [H, U], and its bias: h = projection_bounds(P h + bias)
///   8, 9  the weights and the bias of layer normalization, as [G * U]. Each gate's sum becomes
///         (sum - mean) / sqrt(variance + 1e-8) * weights + bias.
///
/// With a quantized int32 `x`, it is the integer LSTM of TFLite and NNAPI, in their fixed-point
/// arithmetic. Both states are then required: an int8 hidden state, and an int16 cell state whose
/// scale is a power of two from 2^-15 to 2^-9. R and P are int8, the peephole and normalization
/// weights are int16, and `x` and all weights may have a scale for each unit, but no zero point.
/// The biases are int32: the projection's in the units of its sums, and the normalization's in
/// 1/1024 of its weights' scale. The activations are the default ones, and there is no `clip`.
struct Lstm {
  Recurrence recurrence{};
  GateActivation gate{GateFunction::Sigmoid};
  GateActivation candidate{GateFunction::Tanh};
  GateActivation output{GateFunction::Tanh};
  GateCoupling coupling = GateCoupling::None;
  Clamp cell_bounds{};
  Clamp projection_bounds{};
  /// For integers with layer normalization: the scale of each gate's int16 sum before it.
  std::vector<float> gate_scales{};
  /// For integers: how o * output(c) is stored as int8. By default, as the hidden state is.
  Quantization cell_output{};

  TENON_FIELDS(recurrence, gate, candidate, output, coupling, cell_bounds, projection_bounds,
               gate_scales, cell_output)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
