#include "ops/generic_reducer.h"

#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <span>

#include "tenon/backend/quantized.h"

namespace tenon {

void GenericReducer::Run(const WindowReduction& reduction, int64_t count, int64_t first) const {
  const bool is_quantized_sum =
      IsSum(reduction.function) && reader_.IsQuantized() && writer_.IsQuantized();
  const bool is_exact =
      (is_quantized_sum || wraps_) && reduction.planes * reduction.rows * reduction.columns > 0;
  for (int64_t window = 0; window < reduction.windows; ++window) {
    ForEachRun(writer_, {first + window * reduction.output_step, reduction.channels},
               [&](ElementRun results, int64_t done) {
                 const ElementRun channels{window * reduction.input_step + done, results.count};
                 is_exact ? ReduceIntegers(reduction, count, channels, results)
                          : ReduceReals(reduction, count, channels, results);
               });
  }
}

template <class Number, class Combine>
void GenericReducer::Accumulate(const WindowReduction& reduction, ElementRun channels, Number start,
                                const Combine& combine, Number* totals) const {
  std::fill_n(totals, channels.count, start);
  RunBuffer<Number> terms;
  for (int64_t line = 0; line < reduction.planes * reduction.rows; ++line) {
    const int64_t first = channels.first + line / reduction.rows * reduction.plane_stride +
                          line % reduction.rows * reduction.row_stride;
    // Runs go along the channels, or for a lone channel along the row.
    const int64_t step = channels.count == 1 ? kRunLength : 1;
    for (int64_t column = 0; column < reduction.columns; column += step) {
      const int64_t pixel = first + column * reduction.column_stride;
      if (channels.count == 1) {
        const int64_t length = std::min(step, reduction.columns - column);
        reader_.Read(reduction.input, {pixel, length, reduction.column_stride}, terms.data());
        *totals = std::accumulate(terms.begin(), terms.begin() + length, *totals, combine);
      } else {
        reader_.Read(reduction.input, {pixel, channels.count}, terms.data());
        std::transform(totals, totals + channels.count, terms.begin(), totals, combine);
      }
    }
  }
}

void GenericReducer::ReduceIntegers(const WindowReduction& reduction, int64_t count,
                                    ElementRun channels, ElementRun results) const {
  using enum ops::ReduceFunction;
  RunBuffer<int64_t> totals;
  const std::span used(totals.data(), results.count);
  const bool is_unsigned = reader_.Type() == DataType::UInt64;
  if (IsExtremum(reduction.function)) {
    // After this flip, the wanted element is the largest as an int64.
    const int64_t flip = (is_unsigned ? INT64_MIN : 0) ^ (reduction.function == Minimum ? -1 : 0);
    const auto choose = [flip](int64_t a, int64_t b) { return (b ^ flip) > (a ^ flip) ? b : a; };
    Accumulate<int64_t>(reduction, channels, INT64_MIN ^ flip, choose, totals.data());
  } else if (reduction.function == Product) {
    const auto multiply = [](int64_t a, int64_t b) { return WrappingMultiply(a, b); };
    Accumulate<int64_t>(reduction, channels, 1, multiply, totals.data());
  } else {
    const auto add = [](int64_t a, int64_t b) { return WrappingAdd(a, b); };
    Accumulate<int64_t>(reduction, channels, 0, add, totals.data());
  }
  if (writer_.IsQuantized()) {
    const float ratio = quantized::MeanRatio(reader_.Scale(0), writer_.Scale(results.first),
                                             reduction.function == Mean ? count : 1);
    RunBuffer<float> steps;
    std::ranges::transform(used, steps.begin(),
                           [=](int64_t sum) { return quantized::ScaledSteps(sum, ratio); });
    return writer_.Write(steps.data(), reduction.output, results);
  }
  if (reduction.function == Mean) {
    for (int64_t& sum : used) {
      sum = is_unsigned ? static_cast<int64_t>(static_cast<uint64_t>(sum) / count) : sum / count;
    }
  }
  writer_.Write(totals.data(), reduction.output, results);
}

void GenericReducer::ReduceReals(const WindowReduction& reduction, int64_t count,
                                 ElementRun channels, ElementRun results) const {
  using enum ops::ReduceFunction;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  RunBuffer<double> totals;
  if (IsExtremum(reduction.function)) {
    const double sign = reduction.function == Minimum ? -1 : 1;
    const double start = reader_.Type() == DataType::Bool ? (reduction.function == Minimum ? 1 : 0)
                                                          : -sign * kInfinity;
    const auto choose = [sign](double a, double b) {
      return std::isnan(b) || sign * b > sign * a ? b : a;
    };
    Accumulate(reduction, channels, start, choose, totals.data());
  } else if (reduction.function == Product) {
    Accumulate(reduction, channels, 1.0, std::multiplies(), totals.data());
  } else {
    Accumulate(reduction, channels, 0.0, std::plus(), totals.data());
  }
  if (reduction.function == Mean) {
    for (double& sum : std::span(totals.data(), results.count)) {
      sum /= static_cast<double>(count);
    }
  }
  writer_.Write(totals.data(), reduction.output, results);
}

}  // namespace tenon
