#include "formats/tflite/node.h"

namespace tenon::tflite {

std::vector<Translation> AllTranslations() {
  std::vector<Translation> all;
  for (const auto family : {
           AudioOperators,      BlockOperators,       ComplexOperators,   ConversionOperators,
           DetectionOperators,  ElementwiseOperators, ImageOperators,     IndexingOperators,
           LogicOperators,      LookupOperators,      LstmOperators,      MovementOperators,
           RandomOperators,     RecurrentOperators,   ReductionOperators, ReshapingOperators,
           ScatteringOperators, SlicingOperators,     StablehloOperators, StridedSliceOperators,
           WeightedOperators,
       }) {
    all.insert(all.end(), family().begin(), family().end());
  }
  return all;
}

}  // namespace tenon::tflite
