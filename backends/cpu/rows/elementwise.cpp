#include <array>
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
  return PlanRows(name, request, kHeavy, [results](const KernelTable&, const Rows& rows) {
    const auto* table = static_cast<const Bits*>(results.Data());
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
  return PlanRows(
      "requantize_q8", request, kLight,
      [format = FormatOf(input), narrowing = NarrowingTo(output, clamp),
       ratio = quantized::Ratio(input.quantization.Scale(), output.quantization.Scale())](
          const KernelTable& kernels, const Rows& rows) {
        kernels.requantize(format, ratio, narrowing, rows);
      });
}

std::unique_ptr<Routine> PlanActivation(const Request& request) {
  const TensorInfo& input = request.inputs[0].info;
  const TensorInfo& output = request.outputs[0].info;
  const auto* unary = request.layer.Op().If<ops::Unary>();
  const ops::Clamp clamp = BoundsOf(&request.layer);
  if (unary == nullptr && IsQuantizedByte(input) && input.GetEncoding() == output.GetEncoding()) {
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
                  [activation](const KernelTable& kernels, const Rows& rows) {
                    kernels.activate(activation, rows);
                  });
}

/// Whether float32 gives the bits of the function's definition, from dequantized bytes.
bool IsExactInFloat32(ops::BinaryFunction function) {
  return function != ops::BinaryFunction::Power;
}

bool SuitsByteKernels(const TensorInfo& a, const TensorInfo& b, const TensorInfo& output,
                      ops::BinaryFunction function) {
  return IsQuantizedByte(a) && IsQuantizedByte(b) && IsQuantizedByte(output) &&
         IsExactInFloat32(function);
}

/// For the functions that have no integer formula: dequantizes, combines and quantizes.
class BytesThroughFloats {
 public:
  BytesThroughFloats(const Request& request, const ops::Clamp& clamp)
      : function_(request.layer.Op().As<ops::Binary>().function),
        a_(request.inputs[0].info),
        b_(request.inputs[1].info),
        scale_(request.outputs[0].info.quantization.Scale()),
        bounds_(NarrowingTo(request.outputs[0].info, clamp)) {}

  void operator()(const KernelTable& kernels, const Rows& rows) const {
    ForEachRun(rows, [&](ElementRun a_run, ElementRun b_run, ElementRun to) {
      RunBuffer<float> a;
      RunBuffer<float> b;
      RunBuffer<float> results;
      kernels.combine_floats(function_, {},
                             {1, to.count, a_.Load(kernels, rows.a.data, a_run, a.data()),
                              b_.Load(kernels, rows.b.data, b_run, b.data()), results.data(), 0});
      kernels.quantize(scale_, bounds_,
                       {1,
                        to.count,
                        {results.data(), 0, false},
                        {},
                        static_cast<uint8_t*>(rows.output) + to.first,
                        0});
    });
  }

 private:
  struct Operand {
    explicit Operand(const TensorInfo& info)
        : format(FormatOf(info)), scale(info.quantization.Scale()) {}

    RowOperand Load(const KernelTable& kernels, const void* bytes, ElementRun run,
                    float* floats) const {
      const RowOperand source{static_cast<const uint8_t*>(bytes) + run.first, 0, false};
      kernels.dequantize(format, scale,
                         {1, run.stride == 0 ? 1 : run.count, source, {}, floats, 0});
      return {floats, 0, run.stride == 0};
    }

    ByteFormat format;
    float scale;
  };

  ops::BinaryFunction function_;
  Operand a_;
  Operand b_;
  float scale_;
  Narrowing bounds_;
};

std::unique_ptr<Routine> PlanBinary(const Request& request) {
  using enum ops::BinaryFunction;
  const ops::BinaryFunction function = request.layer.Op().As<ops::Binary>().function;
  const ops::Clamp clamp = BoundsOf(request.fusion.last);
  const TensorInfo& a = request.inputs[0].info;
  const TensorInfo& b = request.inputs[1].info;
  const TensorInfo& output = request.outputs[0].info;
  if (IsFloat32(a) && IsFloat32(output)) {
    return PlanRows("binary_f32", request, function == Power || function > PRelu ? kHeavy : kLight,
                    [=](const KernelTable& kernels, const Rows& rows) {
                      kernels.combine_floats(function, clamp, rows);
                    });
  }
  if (!SuitsByteKernels(a, b, output, function)) {
    const RowKernel kernel = request.resources.kernels.find_integer_function(function, a.type);
    return kernel != nullptr && IsExact(a) && a.GetEncoding() == output.GetEncoding()
               ? PlanRows("binary_integer", request, kLight, kernel)
               : PlanRuns("binary_generic", request, ComputeBinary);
  }
  if (function != Add && function != Subtract && function != Multiply) {
    return PlanRows("binary_q8", request, kHeavy, BytesThroughFloats(request, clamp));
  }
  const ByteArithmetic arithmetic = ArithmeticOf(function, a, b, output, clamp);
  return PlanRows("binary_q8", request, kLight, [=](const KernelTable& kernels, const Rows& rows) {
    kernels.combine_bytes(arithmetic, rows);
  });
}

/// For `Quantize` and `Dequantize`, unless both sides are bytes or floats.
std::unique_ptr<Routine> PlanOtherConversion(const Request& request) {
  const TensorInfo& input = request.inputs[0].info;
  const TensorInfo& output = request.outputs[0].info;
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
  return PlanRows("convert_q16", request, kHeavy,
                  [conversion](const KernelTable& kernels, const Rows& rows) {
                    kernels.convert(conversion, rows);
                  });
}

std::unique_ptr<Routine> PlanQuantize(const Request& request) {
  const TensorInfo& input = request.inputs[0].info;
  const TensorInfo& output = request.outputs[0].info;
  if (!IsQuantizedByte(output) || !(IsFloat32(input) || IsQuantizedByte(input))) {
    return PlanOtherConversion(request);
  }
  if (!IsFloat32(input)) {
    return PlanRequantize(request, {});
  }
  return PlanRows("quantize_q8", request, kHeavy,
                  [scale = output.quantization.Scale(), narrowing = NarrowingTo(output)](
                      const KernelTable& kernels, const Rows& rows) {
                    kernels.quantize(scale, narrowing, rows);
                  });
}

std::unique_ptr<Routine> PlanWidening(const Request& request, ByteFormat format, float scale) {
  return PlanRows("dequantize_q8", request, kLight,
                  [=](const KernelTable& kernels, const Rows& rows) {
                    kernels.dequantize(format, scale, rows);
                  });
}

std::unique_ptr<Routine> PlanDequantize(const Request& request) {
  const TensorInfo& input = request.inputs[0].info;
  return IsQuantizedByte(input) && IsFloat32(request.outputs[0].info)
             ? PlanWidening(request, FormatOf(input), input.quantization.Scale())
             : PlanOtherConversion(request);
}

std::unique_ptr<Routine> PlanCast(const Request& request) {
  const DataType from = request.inputs[0].info.type;
  const DataType to = request.outputs[0].info.type;
  if (IsByte(from) && to == DataType::Float32) {
    return PlanWidening(request, FormatOf(from, 0), 1);
  }
  const RowKernel kernel = request.resources.kernels.find_cast(from, to);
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
const Implementation kQuantize = Elementwise(SupportGeneric, PlanQuantize);
const Implementation kDequantize = Elementwise(SupportGeneric, PlanDequantize);
const Implementation kCast = Elementwise(SupportsCast, PlanCast);

}  // namespace tenon::cpu
