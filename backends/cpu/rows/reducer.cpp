#include "cpu/rows/reducer.h"

#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "base/interruption.h"
#include "cpu/encodings.h"
#include "ops/elements.h"
#include "tenon/backend/quantized.h"

namespace tenon::cpu {
namespace {

using enum ops::ReduceFunction;

bool IsExtreme(ops::ReduceFunction function) {
  return function == Minimum || function == Maximum;
}

Reducer::Kind KindOf(const Request& request, ops::ReduceFunction function) {
  const TensorInfo& input = request.inputs[0].info;
  const TensorInfo& output = request.outputs[0].info;
  const bool keeps_values = IsExtreme(function) && input.GetEncoding() == output.GetEncoding();
  if (IsFloat32(input) && IsFloat32(output)) {
    return Reducer::Kind::Floats;
  }
  if ((IsQuantizedByte(input) && IsQuantizedByte(output) && function == Mean) ||
      (IsByte(input.type) && keeps_values)) {
    return Reducer::Kind::Bytes;
  }
  if (IsExact(input) && IsExact(output)) {
    return Reducer::Kind::Integers;
  }
  return input.quantization && output.quantization && function == Mean
             ? Reducer::Kind::QuantizedMean
             : Reducer::Kind::Reals;
}

}  // namespace

Reducer::Reducer(const Request& request, ops::ReduceFunction function)
    : kernels_(request.resources.kernels),
      function_(function),
      kind_(KindOf(request, function)),
      type_(request.inputs[0].info.type),
      input_size_(request.inputs[0].ElementSize()),
      output_size_(request.outputs[0].ElementSize()),
      format_(kind_ == Kind::Bytes ? FormatOf(request.inputs[0].info) : ByteFormat{}),
      narrowing_(kind_ == Kind::Bytes ? NarrowingTo(request.outputs[0].info) : Narrowing{}),
      input_scale_(request.inputs[0].info.quantization.Scale()),
      output_scale_(request.outputs[0].info.quantization.Scale()),
      reader_(request.inputs[0].info),
      writer_(request.outputs[0].info) {}

Support Reducer::Supports(const Layer& layer, ops::ReduceFunction function) {
  const TensorInfo& input = layer.Input(0)->Info();
  const TensorInfo& output = layer.Output()->Info();
  // Pooling and `Reduce` round these two differently.
  const bool is_odd = input.quantization
                          ? SizeOf(input.type) > 2
                          : IsExact(input) && IsExact(output) && input.type != output.type;
  return IsExtreme(function) && is_odd ? RefuseEncodings(input, output) : SupportWide(layer);
}

std::string_view Reducer::ChooseName(const Request& request, ops::ReduceFunction function,
                                     const std::array<std::string_view, 3>& names) {
  const Kind kind = KindOf(request, function);
  return names[kind == Kind::Floats ? 0 : kind == Kind::Bytes ? 1 : 2];
}

void Reducer::Run(const Fold& fold, int64_t count) const {
  // A kernel takes a whole vector of channels, however few there are.
  const int64_t channels = fold.column_stride == 1 ? 1 : std::max<int64_t>(fold.channels, 16);
  const double cycles = 8 + CyclesEach() *
                                static_cast<double>(fold.planes * fold.rows * fold.columns) *
                                static_cast<double>(channels);
  ForEachPiece(0, fold.windows, cycles, [&](int64_t begin, int64_t end) {
    Fold piece = fold;
    piece.function = function_;
    piece.input = static_cast<const std::byte*>(fold.input) + begin * fold.input_step * input_size_;
    piece.output = static_cast<std::byte*>(fold.output) + begin * fold.output_step * output_size_;
    piece.windows = end - begin;
    RunPiece(piece, count);
  });
}

void Reducer::RunPiece(const Fold& fold, int64_t count) const {
  if (kind_ == Kind::Floats) {
    return kernels_.fold_floats(fold, static_cast<float>(count));
  }
  if (kind_ == Kind::Bytes) {
    const float scale = function_ == Mean ? quantized::MeanRatio(input_scale_, output_scale_,
                                                                 std::max<int64_t>(count, 1))
                                          : 1;
    return kernels_.fold_bytes(fold, format_, scale, narrowing_);
  }
  const bool is_real = kind_ == Kind::Reals || fold.planes * fold.rows * fold.columns == 0;
  for (int64_t window = 0; window < fold.windows; ++window) {
    for (int64_t first = 0; first < fold.channels; first += kRunLength) {
      const int64_t length = std::min(kRunLength, fold.channels - first);
      const ElementRun channels{window * fold.input_step + first, length};
      const ElementRun results{window * fold.output_step + first, length};
      is_real ? FoldReals(fold, count, channels, results)
              : FoldIntegers(fold, count, channels, results);
    }
  }
}

template <class Wide, class Combine>
void Reducer::Accumulate(const Fold& fold, ElementRun channels, Wide start, const Combine& combine,
                         Wide* totals) const {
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

void Reducer::FoldIntegers(const Fold& fold, int64_t count, ElementRun channels,
                           ElementRun results) const {
  WideRun<int64_t> totals;
  const std::span used(totals.data(), results.count);
  const bool is_unsigned = type_ == DataType::UInt64;
  if (IsExtreme(function_)) {
    // After this flip, the wanted element is the largest as an int64.
    const int64_t flip = (is_unsigned ? INT64_MIN : 0) ^ (function_ == Minimum ? -1 : 0);
    const auto choose = [flip](int64_t a, int64_t b) { return (b ^ flip) > (a ^ flip) ? b : a; };
    Accumulate<int64_t>(fold, channels, INT64_MIN ^ flip, choose, totals.data());
  } else if (function_ == Product) {
    const auto multiply = [](int64_t a, int64_t b) { return WrappingMultiply(a, b); };
    Accumulate<int64_t>(fold, channels, 1, multiply, totals.data());
  } else {
    const auto add = [](int64_t a, int64_t b) { return WrappingAdd(a, b); };
    Accumulate<int64_t>(fold, channels, 0, add, totals.data());
  }
  if (kind_ == Kind::QuantizedMean) {
    const float ratio = quantized::MeanRatio(input_scale_, output_scale_, count);
    WideRun<float> steps;
    std::ranges::transform(used, steps.begin(),
                           [=](int64_t sum) { return quantized::ScaledSteps(sum, ratio); });
    return writer_.Write(steps.data(), fold.output, results);
  }
  if (function_ == Mean) {
    for (int64_t& sum : used) {
      sum = is_unsigned ? static_cast<int64_t>(static_cast<uint64_t>(sum) / count) : sum / count;
    }
  }
  writer_.Write(totals.data(), fold.output, results);
}

void Reducer::FoldReals(const Fold& fold, int64_t count, ElementRun channels,
                        ElementRun results) const {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  WideRun<double> totals;
  if (IsExtreme(function_)) {
    const double sign = function_ == Minimum ? -1 : 1;
    const double start =
        type_ == DataType::Bool ? (function_ == Minimum ? 1 : 0) : -sign * kInfinity;
    const auto choose = [sign](double a, double b) {
      return std::isnan(b) || sign * b > sign * a ? b : a;
    };
    Accumulate(fold, channels, start, choose, totals.data());
  } else if (function_ == Product) {
    Accumulate(fold, channels, 1.0, std::multiplies(), totals.data());
  } else {
    Accumulate(fold, channels, 0.0, std::plus(), totals.data());
  }
  if (function_ == Mean) {
    for (double& sum : std::span(totals.data(), results.count)) {
      sum /= static_cast<double>(count);
    }
  }
  writer_.Write(totals.data(), fold.output, results);
}

}  // namespace tenon::cpu
