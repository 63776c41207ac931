// Making a float `Convolution` or `MatMul` take the quantized tensors that its operands came from.
#pragma once

#include <optional>

#include "graph/graph.h"

namespace tenon {

/// The tensor of 8 or 16 bits whose float32 `Dequantize` computes `value`, or null.
const Value* QuantizedSource(const Value* value);

/// A product over integers that computes the same real numbers as some float layers.
class IntegerProduct {
 public:
  /// `layer` is a product, or adds a constant for each channel to one.
  static std::optional<IntegerProduct> Find(const Layer& layer);

  /// Whether one layer can give such a result. Its bias is a whole number of the sums' units.
  bool CanStore(const Encoding& encoding) const;
  /// The layers that it stands for.
  const std::vector<const Layer*>& Layers() const { return layers_; }
  /// `encoding` is float32, or one that it can store.
  const Value* Add(Graph& graph, const Encoding& encoding) const;

 private:
  /// The bias in the sums' units, and the most that rounding it changes any result.
  struct RoundedBias {
    std::vector<int64_t> units;
    double error = 0;
  };

  /// Null if the bias is missing, not a constant, or too large.
  std::optional<RoundedBias> RoundBias() const;

  std::vector<const Layer*> layers_;
  const Value* data_ = nullptr;
  const Value* weights_ = nullptr;
  /// Float32, or null.
  const Value* bias_ = nullptr;
  std::optional<RoundedBias> rounded_;
  int64_t channels_ = 0;
};

/// Makes a product of dequantized operands one over integers with a float32 result.
void ComputeProductInIntegers(Graph& graph, const Layer& layer);

/// Makes a float product read its constant weights as they are stored, if they are large.
void KeepWeightsQuantized(Graph& graph, const Layer& layer);

}  // namespace tenon
