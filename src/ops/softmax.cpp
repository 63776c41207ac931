#include <algorithm>
#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "ops/axes.h"
#include "ops/generic_kernel.h"
#include "ops/validation.h"
#include "tenon/backend/quantized.h"
#include "tenon/ops/reduction.h"

namespace tenon {
namespace {

/// Holds a row in double.
class SoftmaxKernel final : public GenericKernel {
 public:
  explicit SoftmaxKernel(const KernelSetup& setup)
      : softmax_(setup.op.As<ops::Softmax>()),
        split_(SplitAtAxis(setup.output.shape, softmax_.axis)),
        threads_(setup.threads),
        reader_(setup.inputs[0].Info()),
        writer_(setup.output) {
    if (SizeOf(reader_.Type()) == 1 && reader_.IsQuantized() && writer_.IsQuantized() &&
        softmax_.beta > 0 && !softmax_.logarithm) {
      table_ = quantized::SoftmaxTable(reader_.Scale(0), softmax_.beta);
      reader_ = RunReader({reader_.Type()});
    }
  }

  size_t ScratchBytes() const override {
    return CheckedMultiply(split_.length * sizeof(double), threads_);
  }

  void Run(const KernelCall& call) const override {
    const int64_t length = split_.length;
    call.ForEach(split_.outer * split_.inner, 30.0 * length, [&](int64_t line, int thread) {
      const std::span row(reinterpret_cast<double*>(call.scratch) + thread * length, length);
      const ElementRun whole{split_.Index(line, 0), length, split_.inner};
      ForEachRun(reader_, whole,
                 [&](ElementRun run, int64_t done) { reader_.Read(call.input, run, &row[done]); });
      table_ ? NormalizeBytes(row, call.outputs[0], whole)
             : NormalizeReals(row, call.outputs[0], whole);
    });
  }

 private:
  void NormalizeReals(std::span<double> row, std::byte* output, ElementRun whole) const {
    const WorkMeter meter;
    double largest = -std::numeric_limits<double>::infinity();
    for (double& value : row) {
      meter.Count(4);
      value *= softmax_.beta;
      largest = std::max(largest, value);
    }
    // The peaks' terms, which are 1, are counted apart, so that a sum near 1 keeps its small part.
    double peaks = 0;
    double rest = 0;
    for (double& value : row) {
      meter.Count(32);
      const double exponent = value - largest;
      const double term = std::exp(exponent);
      (exponent == 0 ? peaks : rest) += term;
      value = softmax_.logarithm ? exponent : term;
    }
    const double log_of_sum = std::log1p(rest + (peaks - 1));
    for (double& value : row) {
      meter.Count(4);
      value = softmax_.logarithm ? value - log_of_sum : value / (peaks + rest);
    }
    ForEachRun(writer_, whole,
               [&](ElementRun run, int64_t done) { writer_.Write(&row[done], output, run); });
  }

  /// The row has the stored values.
  void NormalizeBytes(std::span<double> row, std::byte* output, ElementRun whole) const {
    const double largest = std::ranges::max(row, CountingComparisons(std::less()));
    const auto entry = [&](double value) { return (*table_)[static_cast<int>(largest - value)]; };
    const WorkMeter meter;
    float sum = 0;
    for (const double value : row) {
      meter.Count(4);
      sum += entry(value);
    }
    ForEachRun(writer_, whole, [&](ElementRun run, int64_t done) {
      const float ratio = quantized::SoftmaxRatio(sum, writer_.Scale(run.first));
      RunBuffer<float> steps;
      std::ranges::transform(row.subspan(done, run.count), steps.begin(),
                             [&](double value) { return entry(value) * ratio; });
      writer_.Write(steps.data(), output, run);
    });
  }

  ops::Softmax softmax_;
  AxisSplit split_;
  int threads_;
  RunReader reader_;
  RunWriter writer_;
  std::optional<std::array<float, 256>> table_;
};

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

std::string DescribeSoftmax(const Operator& op) {
  return op.As<ops::Softmax>().logarithm ? "LogSoftmax" : "Softmax";
}

}  // namespace

std::unique_ptr<GenericKernel> PlanSoftmax(const KernelSetup& setup) {
  return std::make_unique<SoftmaxKernel>(setup);
}

const OperatorDefinition& ops::Softmax::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Softmax",
                                                  .can_requantize = true,
                                                  .infer = InferSoftmax,
                                                  .evaluate = EvaluateGeneric<PlanSoftmax>,
                                                  .describe = DescribeSoftmax};
  return kDefinition;
}

}  // namespace tenon
