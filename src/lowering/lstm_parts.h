// What the LSTMs of TFLite and Arm NN share, as both follow NNAPI's.
#pragma once

#include "lowering/lowering.h"

namespace tenon {

/// One tensor from one for each gate. Quantized gates keep their own scales.
Term JoinGates(Terms gates);

/// The exact sums of a quantized sequence times weights [outputs, inputs], with the scales of their
/// units.
Term SumExactly(const Term& x, const Term& weights, const Term& bias);

struct LstmStep {
  Term hidden;
  Term cell;
  Term sums;
};

/// One step of the LSTM with uint8 data and an int16 cell state. `exact` is the int32 sums of the
/// input, candidate, forget and output gates, in units of `sum_scale`. The new hidden state is
/// plain bytes, which stand for (byte - 128) / 128.
LstmStep StepByteLstm(const Term& exact, float sum_scale, const Term& cell);

}  // namespace tenon
