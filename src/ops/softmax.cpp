#include <algorithm>
#include <cmath>
#include <limits>

#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/validation.h"
#include "tenon/backend/quantized.h"
#include "tenon/ops/reduction.h"

namespace tenon {
namespace {

/// The elements that are normalized together: `first`, `first + stride`, ... up to `end`.
struct Row {
  int64_t first;
  int64_t end;
  int64_t stride;
};

void NormalizeReals(const ops::Softmax& softmax, const ElementReader& reader,
                    const ElementWriter& writer, Row row) {
  double largest = -std::numeric_limits<double>::infinity();
  for (int64_t index = row.first; index < row.end; index += row.stride) {
    largest = std::max(largest, softmax.beta * reader.Real(index));
  }
  const auto exponent = [&](int64_t index) { return softmax.beta * reader.Real(index) - largest; };
  // The peaks' terms, which are 1, are counted apart, so that a sum near 1 keeps its small part.
  double peaks = 0;
  double rest = 0;
  for (int64_t index = row.first; index < row.end; index += row.stride) {
    (exponent(index) == 0 ? peaks : rest) += std::exp(exponent(index));
  }
  const double sum = peaks + rest;
  const double log_of_sum = std::log1p(rest + (peaks - 1));
  for (int64_t index = row.first; index < row.end; index += row.stride) {
    writer.SetReal(
        index, softmax.logarithm ? exponent(index) - log_of_sum : std::exp(exponent(index)) / sum);
  }
}

void NormalizeBytes(const std::array<float, 256>& table, const ElementReader& reader,
                    const ElementWriter& writer, Row row) {
  int64_t largest = reader.Integer(row.first);
  for (int64_t index = row.first; index < row.end; index += row.stride) {
    largest = std::max(largest, reader.Integer(index));
  }
  float sum = 0;
  for (int64_t index = row.first; index < row.end; index += row.stride) {
    sum += table[largest - reader.Integer(index)];
  }
  for (int64_t index = row.first; index < row.end; index += row.stride) {
    const float ratio = quantized::SoftmaxRatio(sum, writer.Scale(index));
    writer.SetSteps(index, table[largest - reader.Integer(index)] * ratio);
  }
}

std::vector<TensorInfo> InferSoftmax(const Operator& op, const Operands& inputs) {
  const auto& softmax = op.As<ops::Softmax>();
  const TensorInfo& input = inputs[0].Info();
  Require(!IsExact(input), "it takes floats or quantized numbers, not {}", input);
  Require(std::isfinite(softmax.beta), "beta is {}", softmax.beta);
  RequireWholeTensorScale(input);
  if (input.shape.HasRank()) {
    NormalizeAxis(softmax.axis, input.shape.Rank());
  }
  return {input};
}

void EvaluateSoftmax(const Operator& op, const Operands& inputs,
                     std::span<const MutableTensorView> outputs) {
  const auto& softmax = op.As<ops::Softmax>();
  const auto [outer, length, inner] = SplitAtAxis(inputs[0].GetShape(), softmax.axis);
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  std::optional<std::array<float, 256>> table;
  if (SizeOf(inputs[0].Type()) == 1 && reader.IsQuantized() && writer.IsQuantized() &&
      softmax.beta > 0 && !softmax.logarithm) {
    table = quantized::SoftmaxTable(reader.Scale(0), softmax.beta);
  }
  for (int64_t index = 0; index < outer * inner; ++index) {
    const int64_t first = index / inner * length * inner + index % inner;
    const Row row{first, first + length * inner, inner};
    if (table) {
      NormalizeBytes(*table, reader, writer, row);
    } else {
      NormalizeReals(softmax, reader, writer, row);
    }
  }
}

std::string DescribeSoftmax(const Operator& op) {
  return op.As<ops::Softmax>().logarithm ? "LogSoftmax" : "Softmax";
}

}  // namespace

const OperatorDefinition& ops::Softmax::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Softmax",
                                                  .can_requantize = true,
                                                  .infer = InferSoftmax,
                                                  .evaluate = EvaluateSoftmax,
                                                  .describe = DescribeSoftmax};
  return kDefinition;
}

}  // namespace tenon
