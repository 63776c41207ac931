#include "formats/tflite/node.h"

namespace tenon::tflite {

std::vector<Translation> AllTranslations() {
  std::vector<Translation> all;
  for (const auto family : {
           ElementwiseOperators,
           ImageOperators,
           IndexingOperators,
           LogicOperators,
           MovementOperators,
           LstmOperators,
           RecurrentOperators,
           ReductionOperators,
           ReshapingOperators,
           SlicingOperators,
           WeightedOperators,
       }) {
    all.insert(all.end(), family().begin(), family().end());
  }
  return all;
}

}  // namespace tenon::tflite
