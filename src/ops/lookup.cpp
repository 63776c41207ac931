#include "ops/lookup.h"

#include <algorithm>

#include "base/interruption.h"

namespace tenon {
namespace {

std::vector<TensorInfo> InferLookup(const Operator& op, const Operands& inputs) {
  const Encoding& result = op.As<ops::Lookup>().result;
  return {{result.type, inputs[0].GetShape(), result.quantization}};
}

void EvaluateLookup(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const auto& table = op.As<ops::Lookup>().table;
  const auto* input = static_cast<const uint8_t*>(inputs[0].Data());
  auto* output = static_cast<uint8_t*>(outputs[0].MutableData());
  ForEachPiece(0, inputs[0].GetShape().ElementCount(), 1, [&](int64_t begin, int64_t end) {
    std::transform(input + begin, input + end, output + begin,
                   [&](uint8_t bits) { return table[bits]; });
  });
}

}  // namespace

const OperatorDefinition& ops::Lookup::Definition() {
  static constexpr OperatorDefinition kDefinition{
      .name = "Lookup", .infer = InferLookup, .evaluate = EvaluateLookup};
  return kDefinition;
}

}  // namespace tenon
