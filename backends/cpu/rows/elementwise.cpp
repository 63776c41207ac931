#include <array>
#include <functional>
#include <numeric>

#include "cpu/encodings.h"
#include "cpu/fusion/strips.h"
#include "cpu/routines.h"
#include "cpu/rows/row_routine.h"
#include "graph/evaluation.h"
#include "ops/elements.h"
#include "tenon/backend/quantized.h"

namespace tenon::cpu {
namespace {

/// Any function of a narrow integer is a table, and the operator's own definition fills it.
template <class Bits>
std::unique_ptr<Routine> PlanLookup(std::string_view name, const Request& request) {
  const TensorInfo& input = request.inputs[0].info;
  std::vector<Bits> all(size_t{1} << (8 * sizeof(Bits)));
  std::iota(all.begin(), all.end(), 0);
  const TensorView values(all.data(), {input.type, {std::ssize(all)}, input.quantization});
  const std::array operands{&values};
  const Tensor results =
      Evaluate(request.layer.Op(), Operands(operands), request.layer.OutputEncoding())[0];
  const auto look_up = request.resources.kernels.look_up;
  return PlanRows(name, request, kHeavy, [=](const Rows& rows) {
    const auto* table = static_cast<const Bits*>(results.Data());
    if constexpr (sizeof(Bits) == 1) {
      return look_up(table, rows);
    }
    for (int64_t row = 0; row < rows.rows; ++row) {
      const Bits* bits = static_cast<const Bits*>(rows.a.data) + row * rows.a.row_stride;
      std::transform(bits, bits + rows.columns,
                     static_cast<Bits*>(rows.output) + row * rows.output_stride,
                     [table](Bits entry) { return table[entry]; });
    }
  });
}

std::unique_ptr<Routine> PlanRequantize(const Request& request, const ops::Clamp& clamp) {
  const TensorInfo& input = request.inputs[0].info;
  const TensorInfo& output = request.outputs[0].info;
  const float ratio = quantized::Ratio(input.quantization.Scale(), output.quantization.Scale());
  return PlanRows("requantize_q8", request, kLight,
                  std::bind_front(request.resources.kernels.requantize, FormatOf(input), ratio,
                                  NarrowingTo(output, clamp)));
}

std::unique_ptr<Routine> PlanActivation(const Request& request) {
  const TensorInfo& input = request.inputs[0].info;
  const TensorInfo& output = request.outputs[0].info;
  const auto* unary = request.layer.Op().If<ops::Unary>();
  const ops::Clamp clamp = BoundsOf(&request.layer);
  if (request.layer.Op().Is<ops::Clamp>() && IsQuantizedByte(input) &&
      input.GetEncoding() == output.GetEncoding()) {
    return PlanRequantize(request, clamp);
  }
  if (IsByte(input.type) && IsByte(output.type)) {
    return PlanLookup<uint8_t>("lookup_q8", request);
  }
  // A smaller tensor would take too many runs to repay the filling of this table. The request may
  // be for a piece of it.
  if (SizeOf(input.type) == 2 && SizeOf(output.type) == 2 &&
      request.specialization.InfoOf(*request.layer.Input(0)).shape.ElementCount() >
          UINT16_MAX / 16) {
    return PlanLookup<uint16_t>("lookup_q16", request);
  }
  if (!IsFloat32(input) || !IsFloat32(output)) {
    return unary != nullptr ? PlanRuns("unary_generic", request, ComputeUnary)
                            : PlanRuns("clamp_generic", request, ComputeClamp);
  }
  const Activation activation = unary != nullptr ? Activation{Activation::Kind::Unary, {}, *unary}
                                                 : Activation{Activation::Kind::Clamp, clamp, {}};
  return PlanRows("unary_f32", request, unary != nullptr ? kHeavy : kLight,
                  std::bind_front(request.resources.kernels.activate, activation));
}

/// `Power` does not, as float32 would not give the bits of its definition.
bool SuitsByteKernels(const TensorInfo& a, const TensorInfo& b, const TensorInfo& output,
                      ops::BinaryFunction function) {
  return IsQuantizedByte(a) && IsQuantizedByte(b) && IsQuantizedByte(output) &&
         function != ops::BinaryFunction::Power;
}

bool IsQuantizedShort(const TensorInfo& info) {
  return IsQuantizedInteger(info) && !IsByte(info.type);
}

/// The kernel from quantized bytes to floats.
auto Dequantizer(const KernelTable& kernels, const TensorInfo& input) {
  return std::bind_front(kernels.dequantize, FormatOf(input), input.quantization.Scale());
}

/// The kernel from floats to quantized bytes.
auto Quantizer(const KernelTable& kernels, const TensorInfo& output, const ops::Clamp& clamp) {
  return std::bind_front(kernels.quantize, output.quantization.Scale(), NarrowingTo(output, clamp));
}

/// For the functions that have no integer formula: dequantizes, combines and quantizes.
RowFunction ThroughFloats(const Request& request, ops::BinaryFunction function,
                          const ops::Clamp& clamp) {
  const KernelTable& kernels = request.resources.kernels;
  const std::array dequantize = {Dequantizer(kernels, request.inputs[0].info),
                                 Dequantizer(kernels, request.inputs[1].info)};
  const auto quantize = Quantizer(kernels, request.outputs[0].info, clamp);
  return [=, &kernels](const Rows& rows) {
    std::array<RunBuffer<float>, 2> floats;
    const auto load = [&](int slot, const RowOperand& bytes, ElementRun run) {
      const RowOperand source{static_cast<const uint8_t*>(bytes.data) + run.first, 0, false};
      dequantize[slot](Rows{1, bytes.repeats ? 1 : run.count, source, {}, floats[slot].data(), 0});
      return RowOperand{floats[slot].data(), 0, bytes.repeats};
    };
    ForEachRun(rows, [&](ElementRun a, ElementRun b, ElementRun to) {
      RunBuffer<float> results;
      kernels.combine_floats(
          function, {}, {1, to.count, load(0, rows.a, a), load(1, rows.b, b), results.data(), 0});
      void* output = static_cast<uint8_t*>(rows.output) + to.first;
      quantize(Rows{1, to.count, {results.data(), 0, false}, {}, output, 0});
    });
  };
}

std::unique_ptr<Routine> PlanBinary(const Request& request) {
  using enum ops::BinaryFunction;
  const KernelTable& kernels = request.resources.kernels;
  const ops::BinaryFunction function = request.layer.Op().As<ops::Binary>().function;
  const ops::Clamp clamp = BoundsOf(request.fusion.last);
  const TensorInfo& a = request.inputs[0].info;
  const TensorInfo& b = request.inputs[1].info;
  const TensorInfo& output = request.outputs[0].info;
  if (IsFloat32(a) && IsFloat32(output)) {
    return PlanRows("binary_f32", request, function == Power || function > PRelu ? kHeavy : kLight,
                    std::bind_front(kernels.combine_floats, function, clamp));
  }
  const bool has_formula = function == Add || function == Subtract || function == Multiply;
  if (has_formula && IsQuantizedShort(a) && IsQuantizedShort(b) && IsQuantizedShort(output)) {
    return PlanRows(
        "binary_q16", request, kHeavy,
        std::bind_front(kernels.combine_shorts, ArithmeticOf(function, a, b, output, clamp)));
  }
  if (!SuitsByteKernels(a, b, output, function)) {
    const RowKernel kernel = kernels.find_integer_function(function, a.type);
    return kernel != nullptr && IsExact(a) && a.GetEncoding() == output.GetEncoding()
               ? PlanRows("binary_integer", request, kLight, kernel)
               : PlanRuns("binary_generic", request, ComputeBinary);
  }
  if (!has_formula) {
    return PlanRows("binary_q8", request, kHeavy, ThroughFloats(request, function, clamp));
  }
  return PlanRows(
      "binary_q8", request, kLight,
      std::bind_front(kernels.combine_bytes, ArithmeticOf(function, a, b, output, clamp)));
}

std::unique_ptr<Routine> PlanConversion(const Request& request) {
  const KernelTable& kernels = request.resources.kernels;
  const TensorInfo& input = request.inputs[0].info;
  const TensorInfo& output = request.outputs[0].info;
  if (IsQuantizedByte(input) && IsQuantizedByte(output)) {
    return PlanRequantize(request, {});
  }
  if (IsFloat32(input) && IsQuantizedByte(output)) {
    return PlanRows("quantize_q8", request, kHeavy, Quantizer(kernels, output, {}));
  }
  if (IsQuantizedByte(input) && IsFloat32(output)) {
    return PlanRows("dequantize_q8", request, kLight, Dequantizer(kernels, input));
  }
  const auto has_kernel = [](const TensorInfo& info) {
    return IsFloat32(info) || IsQuantizedInteger(info);
  };
  if (!has_kernel(input) || !has_kernel(output)) {
    return PlanRuns("convert_generic", request, ComputeConversion);
  }
  const float scale = output.quantization.Scale();
  const Conversion conversion{
      static_cast<int>(SizeOf(input.type)), FormatOf(input),
      IsFloat32(input) ? scale : quantized::Ratio(input.quantization.Scale(), scale),
      static_cast<int>(SizeOf(output.type)), NarrowingTo(output)};
  return PlanRows("convert_q16", request, kHeavy, std::bind_front(kernels.convert, conversion));
}

std::unique_ptr<Routine> PlanCast(const Request& request) {
  const KernelTable& kernels = request.resources.kernels;
  const DataType from = request.inputs[0].info.type;
  const DataType to = request.outputs[0].info.type;
  if (IsByte(from) && to == DataType::Float32) {
    return PlanRows("dequantize_q8", request, kLight, Dequantizer(kernels, {from}));
  }
  const RowKernel kernel = kernels.find_cast(from, to);
  return kernel != nullptr ? PlanRows("cast", request, kLight, kernel)
                           : PlanRuns("convert_generic", request, ComputeCast);
}

Support SupportsCast(const Layer& layer) {
  const TensorInfo& input = layer.Input(0)->Info();
  return SuitsGenericKernels({input.type}) && SuitsGenericKernels(layer.Output()->Info())
             ? Support::Yes()
             : RefuseEncodings(input, layer.Output()->Info());
}

constexpr Implementation Elementwise(decltype(Implementation::supports) supports,
                                     decltype(Implementation::plan) plan) noexcept {
  return {.supports = supports,
          .plan = plan,
          .accepts = AcceptsRuns,
          .is_elementwise = true,
          .plan_strips = PlanRowByRow};
}

}  // namespace

bool TakesClamp(const Layer& binary) {
  const TensorInfo& a = binary.Input(0)->Info();
  const TensorInfo& output = binary.Output()->Info();
  return (IsFloat32(a) && IsFloat32(output)) ||
         SuitsByteKernels(a, binary.Input(1)->Info(), output,
                          binary.Op().As<ops::Binary>().function);
}

const Implementation kActivation = Elementwise(SupportGeneric, PlanActivation);
const Implementation kBinary = Elementwise(SupportGeneric, PlanBinary);
const Implementation kConversion = Elementwise(SupportGeneric, PlanConversion);
const Implementation kCast = Elementwise(SupportsCast, PlanCast);

}  // namespace tenon::cpu
