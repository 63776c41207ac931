// What the LSTMs of TFLite and Arm NN share, as both follow NNAPI's.
#pragma once

#include "lowering/lowering.h"

namespace tenon {

/// One tensor from one for each gate. Quantized gates keep their own scales.
const Value* JoinGates(Lowering& lowering, Values gates);

/// The exact sums of a quantized sequence times weights [outputs, inputs], with the scales of their
/// units.
const Value* SumExactly(Lowering& lowering, const Value* x, const Value* weights,
                        const Value* bias);

struct LstmStep {
  const Value* hidden;
  const Value* cell;
  const Value* sums;
};

/// One step of the LSTM with uint8 data and an int16 cell state. `exact` is the int32 sums of the
/// input, candidate, forget and output gates, in units of `sum_scale`. The new hidden state is
/// plain bytes, which stand for (byte - 128) / 128.
LstmStep StepByteLstm(Lowering& lowering, const Value* exact, float sum_scale, const Value* cell);

}  // namespace tenon
