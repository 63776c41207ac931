#include "formats/onnx/node.h"

namespace tenon::onnx {

std::vector<Translation> AllTranslations() {
  std::vector<Translation> all;
  for (const auto family : {
           AttentionOperators,      ConversionOperators,  EinsumOperators,
           LossOperators,           RandomOperators,      SignalOperators,
           VisionOperators,         ElementwiseOperators, IndexingOperators,
           LogicOperators,          MatMulOperators,      MovementOperators,
           NormalizationOperators,  RecurrentOperators,   ReductionOperators,
           ReshapingOperators,      ResizeOperators,      WindowOperators,
           IntegerProductOperators, PackingOperators,     QLinearOperators,
           QuantizationOperators,   LegacyOperators,
       }) {
    all.insert(all.end(), family().begin(), family().end());
  }
  return all;
}

}  // namespace tenon::onnx
