// What the translations of TFLite's recurrent operators share.
#pragma once

#include <functional>

#include "formats/tflite/node.h"
#include "tenon/ops/recurrent.h"

namespace tenon::tflite {

ops::GateActivation AsGateActivation(Activation activation);

/// Early converters stored signed weights in tensors that they marked as uint8.
Term AsSigned(const Term& weights);

/// Weights for float data, widened if they were narrowed to save space.
Term FloatWeights(Term weights);

/// The state in input `slot`, as [batch, size].
Term ReadState(Node& node, int slot, int64_t size);

/// The LSTM operator with the basic kernel, whose options the caller has read.
Values ReadBasicLstm(Node& node);

/// One direction of a layer.
struct Direction {
  ops::Recurrence recurrence;
  Term data = nullptr;
  /// More data, with weights of its own. It may be null.
  Term auxiliary = nullptr;
};

struct Bidirectional {
  bool time_major = true;
  bool merges_outputs = false;
  int auxiliary_slot = 0;
  /// Without those weights, the auxiliary input is the backward direction's data.
  bool has_auxiliary_weights = false;
};

/// `read` adds one direction, and gives its output.
Values ReadBothDirections(Node& node, const Bidirectional& layer,
                          const std::function<Term(const Direction&)>& read);

}  // namespace tenon::tflite
