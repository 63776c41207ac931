// The slots and the sizes of `Rnn`, `Gru` and `Lstm`.
#pragma once

#include "tenon/ops/recurrent.h"

namespace tenon::ops {

/// An `Lstm` in float32 whose matrices are 8-bit, with a scale and a zero point for all of a matrix
/// or for each row. What they multiply is rounded to 8 bits in each step, and the sums are exact.
struct DynamicLstm {
  enum class Rounding {
    /// ONNX Runtime's: one range covers zero and all the states that the step before gave. There is
    /// no projection.
    WholeBatch,
    /// LiteRT's two, with a range for each sequence. The second has zero in its middle.
    Asymmetric,
    Symmetric,
  };

  /// So that no sum leaves int32.
  static constexpr int64_t kMostUnits = INT32_MAX / (UINT8_MAX * UINT8_MAX);

  Lstm lstm;
  Rounding rounding = Rounding::WholeBatch;

  static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops

namespace tenon::recurrent {

inline constexpr int kData = 0;
inline constexpr int kWeights = 1;
inline constexpr int kLengths = 2;
inline constexpr int kHidden = 3;
inline constexpr int kGruBias = 4;
inline constexpr int kCell = 4;
inline constexpr int kPeepholes = 5;
inline constexpr int kProjection = 6;
inline constexpr int kProjectionBias = 7;
inline constexpr int kNormalization = 8;
inline constexpr int kNormalizationBias = 9;

/// Added to the variance of a gate's sums in floats.
inline constexpr float kNormalizationEpsilon = 1e-8F;

inline int GateCount(const ops::Lstm& lstm) {
  return lstm.coupling == ops::GateCoupling::None ? 4 : 3;
}

/// The descriptor of either kind of LSTM, or null.
inline const ops::Lstm* LstmOf(const Operator& op) {
  const auto* dynamic = op.If<ops::DynamicLstm>();
  return dynamic != nullptr ? &dynamic->lstm : op.If<ops::Lstm>();
}

/// How a `DynamicLstm` stores its states as uint8 for one step. A state that is not finite gives a
/// scale of NaN.
struct StateRounding {
  /// For states between these, which include zero.
  static StateRounding Covering(ops::DynamicLstm::Rounding rule, float lowest, float highest);

  float scale = 1;
  int32_t zero_point = 0;
};

/// Before a run, any size but `gates` may be unknown.
struct Geometry {
  ops::Recurrence recurrence;
  int gates = 1;
  int64_t steps = Shape::kUnknown;
  int64_t batch = Shape::kUnknown;
  int64_t units = Shape::kUnknown;
  int64_t hidden = Shape::kUnknown;

  /// The row of the data, and of the first output, that a sequence takes on its `turn`. The turns
  /// from `length` on cover the rest of its rows.
  int64_t Row(int64_t sequence, int64_t turn, int64_t length) const {
    const int64_t step = recurrence.reverse && turn < length ? length - 1 - turn : turn;
    return recurrence.batch_major ? sequence * steps + step : step * batch + sequence;
  }

  /// `lengths` is null if the layer has none.
  int64_t Length(const int32_t* lengths, int64_t sequence) const {
    return lengths != nullptr ? lengths[sequence] : steps;
  }
  void CheckLengths(const int32_t* lengths) const;
};

/// Checks every input's shape.
Geometry Resolve(const Operator& op, const Operands& inputs);

/// An input's values, or null if it was left out.
template <class T>
const T* OptionalValues(const Operands& inputs, int slot) {
  return inputs.Has(slot) ? static_cast<const T*>(inputs[slot].Data()) : nullptr;
}

/// The reference kernel of them all, for floats.
void EvaluateFloats(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs);

}  // namespace tenon::recurrent
