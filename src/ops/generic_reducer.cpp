#include "ops/generic_reducer.h"

#include <cmath>
#include <functional>
#include <limits>
#include <numeric>
#include <span>

#include "tenon/backend/quantized.h"

namespace tenon {

void GenericReducer::Run(const Fold& fold, int64_t count) const {
  const bool is_quantized_mean =
      fold.function == ops::ReduceFunction::Mean && reader_.IsQuantized() && writer_.IsQuantized();
  const bool is_exact = (is_quantized_mean || (reader_.IsExact() && writer_.IsExact())) &&
                        fold.planes * fold.rows * fold.columns > 0;
  for (int64_t window = 0; window < fold.windows; ++window) {
    ForEachRun(writer_, {window * fold.output_step, fold.channels},
               [&](ElementRun results, int64_t done) {
                 const ElementRun channels{window * fold.input_step + done, results.count};
                 is_exact ? FoldIntegers(fold, count, channels, results)
                          : FoldReals(fold, count, channels, results);
               });
  }
}

template <class Wide, class Combine>
void GenericReducer::Accumulate(const Fold& fold, ElementRun channels, Wide start,
                                const Combine& combine, Wide* totals) const {
  std::fill_n(totals, channels.count, start);
  WideRun<Wide> terms;
  for (int64_t line = 0; line < fold.planes * fold.rows; ++line) {
    const int64_t first =
        channels.first + line / fold.rows * fold.plane_stride + line % fold.rows * fold.row_stride;
    // Runs go along the channels, or for a lone channel along the row.
    const int64_t step = channels.count == 1 ? kRunLength : 1;
    for (int64_t column = 0; column < fold.columns; column += step) {
      const int64_t pixel = first + column * fold.column_stride;
      if (channels.count == 1) {
        const int64_t length = std::min(step, fold.columns - column);
        reader_.Read(fold.input, {pixel, length, fold.column_stride}, terms.data());
        *totals = std::accumulate(terms.begin(), terms.begin() + length, *totals, combine);
      } else {
        reader_.Read(fold.input, {pixel, channels.count}, terms.data());
        std::transform(totals, totals + channels.count, terms.begin(), totals, combine);
      }
    }
  }
}

void GenericReducer::FoldIntegers(const Fold& fold, int64_t count, ElementRun channels,
                                  ElementRun results) const {
  using enum ops::ReduceFunction;
  WideRun<int64_t> totals;
  const std::span used(totals.data(), results.count);
  const bool is_unsigned = reader_.Type() == DataType::UInt64;
  if (IsExtremum(fold.function)) {
    // After this flip, the wanted element is the largest as an int64.
    const int64_t flip = (is_unsigned ? INT64_MIN : 0) ^ (fold.function == Minimum ? -1 : 0);
    const auto choose = [flip](int64_t a, int64_t b) { return (b ^ flip) > (a ^ flip) ? b : a; };
    Accumulate<int64_t>(fold, channels, INT64_MIN ^ flip, choose, totals.data());
  } else if (fold.function == Product) {
    const auto multiply = [](int64_t a, int64_t b) { return WrappingMultiply(a, b); };
    Accumulate<int64_t>(fold, channels, 1, multiply, totals.data());
  } else {
    const auto add = [](int64_t a, int64_t b) { return WrappingAdd(a, b); };
    Accumulate<int64_t>(fold, channels, 0, add, totals.data());
  }
  if (writer_.IsQuantized()) {
    const float ratio = quantized::MeanRatio(reader_.Scale(0), writer_.Scale(results.first), count);
    WideRun<float> steps;
    std::ranges::transform(used, steps.begin(),
                           [=](int64_t sum) { return quantized::ScaledSteps(sum, ratio); });
    return writer_.Write(steps.data(), fold.output, results);
  }
  if (fold.function == Mean) {
    for (int64_t& sum : used) {
      sum = is_unsigned ? static_cast<int64_t>(static_cast<uint64_t>(sum) / count) : sum / count;
    }
  }
  writer_.Write(totals.data(), fold.output, results);
}

void GenericReducer::FoldReals(const Fold& fold, int64_t count, ElementRun channels,
                               ElementRun results) const {
  using enum ops::ReduceFunction;
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  WideRun<double> totals;
  if (IsExtremum(fold.function)) {
    const double sign = fold.function == Minimum ? -1 : 1;
    const double start =
        reader_.Type() == DataType::Bool ? (fold.function == Minimum ? 1 : 0) : -sign * kInfinity;
    const auto choose = [sign](double a, double b) {
      return std::isnan(b) || sign * b > sign * a ? b : a;
    };
    Accumulate(fold, channels, start, choose, totals.data());
  } else if (fold.function == Product) {
    Accumulate(fold, channels, 1.0, std::multiplies(), totals.data());
  } else {
    Accumulate(fold, channels, 0.0, std::plus(), totals.data());
  }
  if (fold.function == Mean) {
    for (double& sum : std::span(totals.data(), results.count)) {
      sum /= static_cast<double>(count);
    }
  }
  writer_.Write(totals.data(), fold.output, results);
}

}  // namespace tenon
