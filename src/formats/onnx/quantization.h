// What the translations of quantized operators share.
//
// ONNX's tensors carry no quantization: each operator is given scales and zero points. Where those
// are constants that a `Quantization` can hold, one is attached to the operator's inputs and
// removed from its result, which lets layers run on the integers.
#pragma once

#include <optional>

#include "formats/onnx/node.h"
#include "tenon/ops/quantization.h"

namespace tenon::onnx {

/// Either may be null, for a scale of 1 or a zero point of 0.
struct Scaling {
  Term scale = nullptr;
  Term zero_point = nullptr;
};

struct Quantized {
  Term values = nullptr;
  Scaling scaling{};
};

bool HasOneElement(const Term& value);
/// Throws unless the zero point, if there is one, is stored in `type`.
void RequireZeroPointType(const Scaling& scaling, DataType type);
/// The same, and throws unless the values are int8 or uint8.
void RequireBytes(const Quantized& x);
/// A scale at `slot` and an optional zero point after it.
Scaling ReadScaling(Node& node, int slot);
/// The same, for an operator that takes one scale for a whole tensor.
Scaling ReadWholeScaling(Node& node, int slot);

/// The encoding of a tensor of `type` and `shape`, with any list of scales along `axis`. There is
/// none if it would not be the same for every run, or if no `Quantization` can hold it.
std::optional<Encoding> FixedEncoding(DataType type, const Shape& shape, const Scaling& scaling,
                                      int axis = -1);

/// What those operators compute. The division is in the type of `x`.
Term Quantize(Node& node, const Term& x, const Scaling& scaling, const ops::QuantizeLinear& op);
Term Dequantize(Node& node, const Quantized& x, const ops::DequantizeLinear& op = {});
/// To uint8, with the scale and zero point that cover `x` and zero.
Quantized QuantizeDynamically(Node& node, const Term& x);
/// The real matrix product, plus a float bias or null, in the type of the scales.
Term MultiplyToFloat(Node& node, const Quantized& a, const Quantized& b, const Term& bias);

}  // namespace tenon::onnx
