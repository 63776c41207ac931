#include "tenon/ops/cumulative.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using ops::CumulativeFunction;

double LogAddExp(double a, double b) {
  if (std::isinf(a) && a == b) {
    return a;
  }
  return std::max(a, b) + std::log1p(std::exp(-std::fabs(a - b)));
}

std::vector<TensorInfo> InferCumulativeReduce(const Operator& op, const Operands& inputs) {
  const CumulativeFunction function = op.As<ops::CumulativeReduce>().function;
  RequireEnumerator(function, CumulativeFunction::LogSumExp, "cumulative function");
  const TensorInfo& data = inputs[0].Info();
  RequireNumbers(data);
  RequireWholeTensorScale(data);
  Require(function == CumulativeFunction::Product || !IsExact(data), "it takes no {}", data.type);
  if (const auto axis = OneInteger(inputs[1], "the axis"); axis && data.shape.HasRank()) {
    NormalizeAxis(*axis, data.shape.Rank());
  }
  return {data};
}

void EvaluateCumulativeReduce(const Operator& op, const Operands& inputs,
                              std::span<const MutableTensorView> outputs) {
  const auto& options = op.As<ops::CumulativeReduce>();
  const bool is_product = options.function == CumulativeFunction::Product;
  const AxisSplit split = SplitAtAxis(inputs[0].GetShape(), *OneInteger(inputs[1], "the axis"));
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  const bool is_exact = IsExact(inputs[0].Info());
  for (int64_t line = 0; line < split.outer * split.inner; ++line) {
    int64_t integer = 1;
    double real = is_product ? 1 : -std::numeric_limits<double>::infinity();
    for (int64_t step = 0; step < split.length; ++step) {
      const int64_t index = split.Index(line, options.reverse ? split.length - 1 - step : step);
      if (is_exact) {
        const int64_t before =
            std::exchange(integer, WrappingMultiply(integer, reader.Integer(index)));
        writer.SetInteger(index, options.exclusive ? before : integer);
      } else {
        const double x = reader.Real(index);
        const double before = std::exchange(real, is_product ? real * x : LogAddExp(real, x));
        writer.SetReal(index, options.exclusive ? before : real);
      }
    }
  }
}

}  // namespace

const OperatorDefinition& ops::CumulativeReduce::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "CumulativeReduce",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b10,
                                                  .infer = InferCumulativeReduce,
                                                  .evaluate = EvaluateCumulativeReduce};
  return kDefinition;
}

}  // namespace tenon
