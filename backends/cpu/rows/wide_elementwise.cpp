#include "cpu/rows/wide_elementwise.h"

#include "cpu/rows/row_routine.h"
#include "ops/binary.h"
#include "ops/elements.h"
#include "ops/unary.h"
#include "tenon/backend/quantized.h"

namespace tenon::cpu {
namespace {

/// Reads `Wide` numbers, and writes what `function` makes of each: a real number, an integer, or a
/// float for steps of the output's scale.
template <class Wide, class Function>
std::unique_ptr<Routine> PlanMap(std::string_view name, const Request& request,
                                 const TensorInfo& input, Function function) {
  return PlanRows(
      name, request, kWidened,
      [function, reader = RunReader(input), writer = RunWriter(request.outputs[0].info)](
          const KernelTable&, const Rows& rows) {
        ForEachRun(rows, [&](ElementRun from, ElementRun /*b*/, ElementRun to) {
          WideRun<Wide> x;
          WideRun<decltype(function(Wide{}))> y;
          reader.Read(rows.a.data, from, x.data());
          std::transform(x.begin(), x.begin() + to.count, y.begin(), function);
          writer.Write(y.data(), rows.output, to);
        });
      });
}

/// The same for two operands.
template <class Wide, class Function>
std::unique_ptr<Routine> PlanZip(std::string_view name, const Request& request, Function function) {
  return PlanRows(
      name, request, kWidened,
      [function, a_reader = RunReader(request.inputs[0].info),
       b_reader = RunReader(request.inputs[1].info),
       writer = RunWriter(request.outputs[0].info)](const KernelTable&, const Rows& rows) {
        ForEachRun(rows, [&](ElementRun a_run, ElementRun b_run, ElementRun to) {
          WideRun<Wide> a;
          WideRun<Wide> b;
          WideRun<decltype(function(Wide{}, Wide{}))> y;
          a_reader.Read(rows.a.data, a_run, a.data());
          b_reader.Read(rows.b.data, b_run, b.data());
          std::transform(a.begin(), a.begin() + to.count, b.begin(), y.begin(), function);
          writer.Write(y.data(), rows.output, to);
        });
      });
}

bool IsExact(const Request& request) {
  return tenon::IsExact(request.inputs[0].info) && tenon::IsExact(request.outputs[0].info);
}

/// What the encoding makes of a real number, less the zero point.
int64_t Centered(const TensorInfo& info, double real) {
  Tensor stored({info.type, {}, info.quantization});
  const MutableTensorView view = stored.MutableView();
  ElementWriter(view).SetReal(0, real);
  return ElementReader(view).Centered(0);
}

}  // namespace

std::unique_ptr<Routine> PlanWideUnary(const Request& request) {
  const auto& unary = request.layer.Op().As<ops::Unary>();
  const TensorInfo& input = request.inputs[0].info;
  if (!IsExact(request) || unary.function == ops::UnaryFunction::Sign) {
    return PlanMap<double>("unary_wide", request, input,
                           [unary](double x) { return ApplyToReal(unary, x); });
  }
  // Of the other functions that take plain integers, only these two change any.
  const bool negates = unary.function == ops::UnaryFunction::Negate;
  const bool rectifies =
      unary.function == ops::UnaryFunction::Abs && input.type != DataType::UInt64;
  return PlanMap<int64_t>("unary_wide", request, input, [=](int64_t x) {
    return negates || (rectifies && x < 0) ? WrappingSubtract(0, x) : x;
  });
}

std::unique_ptr<Routine> PlanWideClamp(const Request& request) {
  const ops::Clamp clamp = request.layer.Op().As<ops::Clamp>();
  const TensorInfo& input = request.inputs[0].info;
  const auto bound = [clamp](double x) {
    return std::min<double>(std::max<double>(x, clamp.lowest), clamp.highest);
  };
  if (!IsInteger(input.type) || input.GetEncoding() != request.outputs[0].info.GetEncoding()) {
    return PlanMap<double>("clamp_wide", request, input, bound);
  }
  // A wide integer would not survive the trip through its real value.
  return PlanMap<int64_t>(
      "clamp_wide", request, input,
      [bound, highest = clamp.highest, low = Centered(input, clamp.lowest),
       high = Centered(input, clamp.highest), scale = input.quantization.Scale(),
       is_quantized = static_cast<bool>(input.quantization),
       is_unsigned = input.type == DataType::UInt64](int64_t x) {
        const double real = is_quantized  ? quantized::Dequantize(x, scale)
                            : is_unsigned ? static_cast<double>(static_cast<uint64_t>(x))
                                          : static_cast<double>(x);
        const double bounded = bound(real);
        return bounded == real ? x : bounded == highest ? high : low;
      });
}

std::unique_ptr<Routine> PlanWideBinary(const Request& request) {
  using enum ops::BinaryFunction;
  const ops::BinaryFunction function = request.layer.Op().As<ops::Binary>().function;
  const TensorInfo& a = request.inputs[0].info;
  if (IsExact(request)) {
    return PlanZip<int64_t>("binary_wide", request,
                            [function, type = a.type](int64_t x, int64_t y) {
                              return ApplyToIntegers(function, x, y, type);
                            });
  }
  const float a_scale = a.quantization.Scale();
  const float b_scale = request.inputs[1].info.quantization.Scale();
  const Quantization& output = request.outputs[0].info.quantization;
  if (a.quantization && output && function == Multiply) {
    const float ratio = quantized::ProductRatio(a_scale, b_scale, output.Scale());
    return PlanZip<int64_t>("binary_wide", request, [ratio](int64_t x, int64_t y) {
      return quantized::ScaledSteps(WrappingMultiply(x, y), ratio);
    });
  }
  if (a.quantization && output && (function == Add || function == Subtract)) {
    const float a_ratio = quantized::Ratio(a_scale, output.Scale());
    const float b_ratio = quantized::Ratio(function == Add ? b_scale : -b_scale, output.Scale());
    return PlanZip<int64_t>("binary_wide", request, [=](int64_t x, int64_t y) {
      return quantized::SumSteps(x, a_ratio, y, b_ratio);
    });
  }
  return PlanZip<double>("binary_wide", request,
                         [function, encoding = a.GetEncoding()](double x, double y) {
                           return ApplyToElements(function, x, y, encoding);
                         });
}

std::unique_ptr<Routine> PlanWideCompare(const Request& request) {
  using enum ops::Relation;
  const ops::Relation relation = request.layer.Op().As<ops::Compare>().relation;
  const auto holds = [relation](auto a, auto b) -> int64_t {
    const bool if_less = relation == Less || relation == LessOrEqual;
    const bool if_greater = relation == Greater || relation == GreaterOrEqual;
    const bool if_equal =
        relation == Equal || relation == LessOrEqual || relation == GreaterOrEqual;
    return relation == NotEqual
               ? a != b
               : (if_less & (a < b)) | (if_greater & (a > b)) | (if_equal & (a == b));
  };
  const TensorInfo& input = request.inputs[0].info;
  if (!tenon::IsExact(input)) {
    return PlanZip<double>("compare_wide", request, holds);
  }
  const int64_t flip = input.type == DataType::UInt64 ? INT64_MIN : 0;
  return PlanZip<int64_t>("compare_wide", request,
                          [=](int64_t a, int64_t b) { return holds(a ^ flip, b ^ flip); });
}

std::unique_ptr<Routine> PlanWideConversion(const Request& request) {
  TensorInfo input = request.inputs[0].info;
  const TensorInfo& output = request.outputs[0].info;
  if (request.layer.Op().Is<ops::Cast>()) {
    input.quantization = {};
  }
  if (input.quantization && output.quantization) {
    const float ratio = quantized::Ratio(input.quantization.Scale(), output.quantization.Scale());
    return PlanMap<int64_t>("convert_wide", request, input,
                            [ratio](int64_t x) { return quantized::ScaledSteps(x, ratio); });
  }
  return tenon::IsExact(input) && tenon::IsExact(output)
             ? PlanMap<int64_t>("convert_wide", request, input, [](int64_t x) { return x; })
             : PlanMap<double>("convert_wide", request, input, [](double x) { return x; });
}

}  // namespace tenon::cpu
