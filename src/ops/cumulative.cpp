#include "tenon/ops/cumulative.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <utility>

#include "base/arithmetic.h"
#include "ops/axes.h"
#include "ops/generic_kernel.h"
#include "ops/validation.h"
#include "tenon/ops/sequencing.h"

namespace tenon {
namespace {

using ops::CumulativeFunction;

double LogAddExp(double a, double b) {
  if (std::isinf(a) && a == b) {
    return a;
  }
  return std::max(a, b) + std::log1p(std::exp(-std::fabs(a - b)));
}

std::vector<TensorInfo> InferScan(const Operator& op, const Operands& inputs) {
  const TensorInfo& data = inputs[0].Info();
  RequireNumbers(data);
  RequireWholeTensorScale(data);
  if (const auto* reduce = op.If<ops::CumulativeReduce>()) {
    RequireEnumerator(reduce->function, CumulativeFunction::LogSumExp, "cumulative function");
    Require(reduce->function == CumulativeFunction::Product || !IsExact(data), "it takes no {}",
            data.type);
  }
  if (const auto axis = OneInteger(inputs[1], "the axis"); axis && data.shape.HasRank()) {
    NormalizeAxis(*axis, data.shape.Rank());
  }
  return {data};
}

class ScanKernel final : public GenericKernel {
 public:
  /// Without a function, it sums.
  ScanKernel(const KernelSetup& setup, std::optional<CumulativeFunction> function,
             bool is_exclusive, bool is_reverse)
      : split_(SplitAtAxis(setup.output.shape, *OneInteger(setup.inputs[1], "the axis"))),
        function_(function),
        is_exclusive_(is_exclusive),
        is_reverse_(is_reverse),
        reader_(setup.inputs[0].Info()),
        writer_(setup.output) {}

  void Run(const KernelCall& call) const override {
    const bool is_exact = reader_.IsExact() && writer_.IsExact();
    if (!function_) {
      is_exact ? Scan<int64_t>(call, 0, [](int64_t a, int64_t b) { return WrappingAdd(a, b); })
               : Scan(call, 0.0, std::plus());
    } else if (function_ == CumulativeFunction::Product) {
      is_exact ? Scan<int64_t>(call, 1, WrappingMultiply) : Scan(call, 1.0, std::multiplies());
    } else {
      Scan(call, -std::numeric_limits<double>::infinity(), LogAddExp);
    }
  }

 private:
  static constexpr int64_t kLeastColumns = 16;

  /// Adjacent lines take each step together, so memory is read in order.
  template <class Number, class Combine>
  void ScanColumns(const KernelCall& call, Number identity, const Combine& combine) const {
    const int64_t length = split_.length;
    const int64_t blocks = DivideRoundingUp(split_.inner, kRunLength);
    const auto width = static_cast<double>(std::min(kRunLength, split_.inner));
    call.ForEach(
        split_.outer * blocks, (40 + 2 * width) * length, [&](int64_t block, int /*thread*/) {
          const int64_t column = block % blocks * kRunLength;
          const int64_t first = block / blocks * length * split_.inner + column;
          RunBuffer<Number> totals;
          RunBuffer<Number> values;
          totals.fill(identity);
          for (int64_t step = 0; step < length; ++step) {
            const ElementRun run{first + (is_reverse_ ? length - 1 - step : step) * split_.inner,
                                 std::min(kRunLength, split_.inner - column)};
            reader_.Read(call.input, run, values.data());
            if (is_exclusive_) {
              writer_.Write(totals.data(), call.outputs[0], run);
            }
            std::transform(totals.begin(), totals.begin() + run.count, values.begin(),
                           totals.begin(), combine);
            if (!is_exclusive_) {
              writer_.Write(totals.data(), call.outputs[0], run);
            }
          }
        });
  }

  template <class Number, class Combine>
  void Scan(const KernelCall& call, Number identity, const Combine& combine) const {
    if (split_.inner >= kLeastColumns && !writer_.IsPerAxis()) {
      return ScanColumns(call, identity, combine);
    }
    const int64_t length = split_.length;
    const int64_t stride = is_reverse_ ? -split_.inner : split_.inner;
    call.ForEach(split_.outer * split_.inner, 40 + 5.0 * length, [&](int64_t line, int /*thread*/) {
      const ElementRun whole{split_.Index(line, is_reverse_ ? length - 1 : 0), length, stride};
      Number carried = identity;
      ForEachRun(writer_, whole, [&](ElementRun run, int64_t /*done*/) {
        RunBuffer<Number> values;
        reader_.Read(call.input, run, values.data());
        Number total = carried;  // In a register, as no call comes between its uses.
        for (Number& value : std::span(values.data(), run.count)) {
          const Number before = std::exchange(total, combine(total, value));
          value = is_exclusive_ ? before : total;
        }
        carried = total;
        writer_.Write(values.data(), call.outputs[0], run);
      });
    });
  }

  AxisSplit split_;
  std::optional<CumulativeFunction> function_;
  bool is_exclusive_;
  bool is_reverse_;
  RunReader reader_;
  RunWriter writer_;
};

}  // namespace

std::unique_ptr<GenericKernel> PlanScan(const KernelSetup& setup) {
  if (const auto* sum = setup.op.If<ops::CumulativeSum>()) {
    return std::make_unique<ScanKernel>(setup, std::nullopt, sum->exclusive, sum->reverse);
  }
  const auto& reduce = setup.op.As<ops::CumulativeReduce>();
  return std::make_unique<ScanKernel>(setup, reduce.function, reduce.exclusive, reduce.reverse);
}

const OperatorDefinition& ops::CumulativeSum::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "CumulativeSum",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b10,
                                                  .can_requantize = true,
                                                  .infer = InferScan,
                                                  .evaluate = EvaluateGeneric<PlanScan>};
  return kDefinition;
}

const OperatorDefinition& ops::CumulativeReduce::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "CumulativeReduce",
                                                  .required_inputs = 2,
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b10,
                                                  .infer = InferScan,
                                                  .evaluate = EvaluateGeneric<PlanScan>};
  return kDefinition;
}

}  // namespace tenon
