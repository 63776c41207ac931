#include <array>
#include <cmath>
#include <functional>
#include <limits>
#include <numeric>

#include "cpu/encodings.h"
#include "cpu/routines/routines.h"
#include "cpu/row_loop.h"
#include "graph/evaluation.h"
#include "ops/quantized.h"

namespace tenon::cpu {
namespace {

/// Rough cycles for each element: of a pass that memory bounds, and of one that computes.
constexpr double kLight = 0.4;
constexpr double kHeavy = 1.5;

class Elementwise final : public Routine {
 public:
  using Kernel = std::function<void(const KernelTable&, const Rows&)>;

  Elementwise(std::string_view name, const Request& request, double cycles_each, Kernel kernel)
      : Routine(name, request),
        is_binary_(request.layer.Inputs().size() == 2),
        loop_(request.inputs[0], is_binary_ ? &request.inputs[1] : nullptr, request.outputs[0]),
        cycles_each_(cycles_each),
        kernel_(std::move(kernel)) {}

  void Run(const Addresses& addresses) const override {
    loop_.Run(Pool(), addresses.inputs[0], is_binary_ ? addresses.inputs[1] : nullptr,
              addresses.outputs[0], cycles_each_,
              [&](const Rows& rows) { kernel_(Kernels(), rows); });
  }

 private:
  bool is_binary_;
  RowLoop loop_;
  double cycles_each_;
  Kernel kernel_;
};

std::unique_ptr<Routine> PlanRows(std::string_view name, const Request& request, double cycles_each,
                                  Elementwise::Kernel kernel) {
  return std::make_unique<Elementwise>(name, request, cycles_each, std::move(kernel));
}

template <class Input, class Output, class Function>
void MapElements(const Rows rows, const Function& function) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    const Input* input = static_cast<const Input*>(rows.a.data) + row * rows.a.row_stride;
    std::transform(input, input + rows.columns,
                   static_cast<Output*>(rows.output) + row * rows.output_stride, function);
  }
}

/// Any function of a byte is a table, and the operator's own definition fills it.
std::unique_ptr<Routine> PlanLookup(const Request& request) {
  const TensorInfo& input = request.inputs[0].info;
  std::array<uint8_t, 256> table{};
  std::iota(table.begin(), table.end(), 0);
  const TensorView bytes(table.data(), {input.type, {256}, input.quantization});
  const std::array operands{&bytes};
  const Tensor results =
      Evaluate(request.layer.Op(), Operands(operands), request.layer.OutputEncoding())[0];
  std::copy_n(static_cast<const uint8_t*>(results.Data()), table.size(), table.begin());
  return PlanRows("lookup_q8", request, kHeavy, [table](const KernelTable&, const Rows& rows) {
    MapElements<uint8_t, uint8_t>(rows, [&](uint8_t byte) { return table[byte]; });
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

Support SupportsArithmetic(const Layer& layer) {
  return SupportEncodings(layer.Input(0)->Info(), layer.Output()->Info());
}

std::unique_ptr<Routine> PlanActivation(const Request& request) {
  const TensorInfo& input = request.inputs[0].info;
  const auto* unary = request.layer.Op().If<ops::Unary>();
  const ops::Clamp clamp = BoundsOf(&request.layer);
  if (!IsFloat32(input)) {
    return unary == nullptr && input.GetEncoding() == request.outputs[0].info.GetEncoding()
               ? PlanRequantize(request, clamp)
               : PlanLookup(request);
  }
  const Activation activation = unary != nullptr ? Activation{Activation::Kind::Unary, {}, *unary}
                                                 : Activation{Activation::Kind::Clamp, clamp, {}};
  return PlanRows("unary_f32", request, unary != nullptr ? kHeavy : kLight,
                  [activation](const KernelTable& kernels, const Rows& rows) {
                    kernels.activate(activation, rows);
                  });
}

Support SupportsActivation(const Layer& layer) {
  // Bytes go through a table, which serves any function.
  const auto* unary = layer.Op().If<ops::Unary>();
  if (unary != nullptr && unary->function > ops::UnaryFunction::GeluTanh &&
      IsFloat32(layer.Input(0)->Info())) {
    return Support::No("it has no kernel for this function");
  }
  return SupportsArithmetic(layer);
}

Support SupportsBinary(const Layer& layer) {
  for (const Value* input : layer.Inputs()) {
    if (Support support = SupportEncodings(input->Info(), layer.Output()->Info());
        !support.supported) {
      return support;
    }
  }
  using enum ops::BinaryFunction;
  const ops::BinaryFunction function = layer.Op().As<ops::Binary>().function;
  if (function > PRelu) {
    return Support::No("it has no kernel for this function");
  }
  const bool has_kernel = IsFloat32(layer.Output()->Info()) || function == Add ||
                          function == Subtract || function == Multiply;
  return has_kernel ? Support::Yes()
                    : Support::No("of quantized numbers it only adds, subtracts and multiplies");
}

std::unique_ptr<Routine> PlanBinary(const Request& request) {
  const ops::BinaryFunction function = request.layer.Op().As<ops::Binary>().function;
  const ops::Clamp clamp = BoundsOf(request.fusion.last);
  const TensorInfo& output = request.outputs[0].info;
  if (IsFloat32(output)) {
    return PlanRows("binary_f32", request, kLight,
                    [=](const KernelTable& kernels, const Rows& rows) {
                      kernels.combine_floats(function, clamp, rows);
                    });
  }
  const ByteArithmetic arithmetic =
      ArithmeticOf(function, request.inputs[0].info, request.inputs[1].info, output, clamp);
  return PlanRows("binary_q8", request, kLight, [=](const KernelTable& kernels, const Rows& rows) {
    kernels.combine_bytes(arithmetic, rows);
  });
}

Support SupportsQuantize(const Layer& layer) {
  const TensorInfo& input = layer.Input(0)->Info();
  const TensorInfo& output = layer.Output()->Info();
  return (IsFloat32(input) || IsQuantizedByte(input)) && IsQuantizedByte(output)
             ? Support::Yes()
             : RefuseEncodings(input, output);
}

std::unique_ptr<Routine> PlanQuantize(const Request& request) {
  if (!IsFloat32(request.inputs[0].info)) {
    return PlanRequantize(request, {});
  }
  const TensorInfo& output = request.outputs[0].info;
  return PlanRows("quantize_q8", request, kHeavy,
                  [scale = output.quantization.Scale(), narrowing = NarrowingTo(output)](
                      const KernelTable& kernels, const Rows& rows) {
                    kernels.quantize(scale, narrowing, rows);
                  });
}

Support SupportsDequantize(const Layer& layer) {
  const TensorInfo& input = layer.Input(0)->Info();
  const TensorInfo& output = layer.Output()->Info();
  return IsQuantizedByte(input) && IsFloat32(output) ? Support::Yes()
                                                     : RefuseEncodings(input, output);
}

std::unique_ptr<Routine> PlanWidening(const Request& request, ByteFormat format, float scale) {
  return PlanRows("dequantize_q8", request, kLight,
                  [=](const KernelTable& kernels, const Rows& rows) {
                    kernels.dequantize(format, scale, rows);
                  });
}

std::unique_ptr<Routine> PlanDequantize(const Request& request) {
  const TensorInfo& input = request.inputs[0].info;
  return PlanWidening(request, FormatOf(input), input.quantization.Scale());
}

template <class To, class From>
To Convert(From value) {
  if constexpr (std::is_floating_point_v<From> && std::is_integral_v<To>) {
    using Limits = std::numeric_limits<To>;
    if (value >= static_cast<From>(Limits::max())) {
      return Limits::max();
    }
    return std::isnan(value) ? 0
                             : static_cast<To>(std::max(value, static_cast<From>(Limits::min())));
  } else {
    return static_cast<To>(value);
  }
}

/// Calls `visit` with a value of the type, if casts have kernels for it, and otherwise gives null.
template <class Visit>
auto WithCastType(DataType type, const Visit& visit) -> void (*)(const Rows&) {
  switch (type) {
    case DataType::Float32:
      return visit(float{});
    case DataType::Int8:
      return visit(int8_t{});
    case DataType::UInt8:
      return visit(uint8_t{});
    case DataType::Int32:
      return visit(int32_t{});
    case DataType::Int64:
      return visit(int64_t{});
    default:
      return nullptr;
  }
}

template <class From, class To>
void CastRows(const Rows& rows) {
  MapElements<From, To>(rows, [](From value) { return Convert<To>(value); });
}

auto FindCast(const Layer& layer) {
  return WithCastType(layer.Input(0)->Info().type, [&]<class From>(From) {
    return WithCastType(layer.Output()->Info().type,
                        []<class To>(To) { return CastRows<From, To>; });
  });
}

Support SupportsCast(const Layer& layer) {
  return FindCast(layer) != nullptr
             ? Support::Yes()
             : RefuseEncodings(layer.Input(0)->Info(), layer.Output()->Info());
}

std::unique_ptr<Routine> PlanCast(const Request& request) {
  const DataType from = request.inputs[0].info.type;
  if (IsByte(from) && IsFloat32(request.outputs[0].info)) {
    return PlanWidening(request, FormatOf(from, 0), 1);
  }
  return PlanRows(
      "cast", request, kHeavy,
      [cast = FindCast(request.layer)](const KernelTable&, const Rows& rows) { cast(rows); });
}

/// Other strides would work too, an element at a time, which is slower than a copy.
bool AcceptsRuns(int /*slot*/, const Layout& layout) {
  return layout.HasDenseRuns();
}

}  // namespace

const Implementation kActivation{SupportsActivation, PlanActivation, AcceptsRuns, true};
const Implementation kBinary{SupportsBinary, PlanBinary, AcceptsRuns, true};
const Implementation kQuantize{SupportsQuantize, PlanQuantize, AcceptsRuns, true};
const Implementation kDequantize{SupportsDequantize, PlanDequantize, AcceptsRuns, true};
const Implementation kCast{SupportsCast, PlanCast, AcceptsRuns, true};

}  // namespace tenon::cpu
