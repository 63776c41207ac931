// `QuantizeLinear` and `DequantizeLinear`, whose scales and zero points are read in each run.
#include "ops/linear_quantization.h"

#include <algorithm>
#include <array>

#include "base/narrow_types.h"
#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/axes.h"
#include "ops/elements.h"

namespace tenon::cpu {
namespace {

/// The data's shape, with the axes joined along which neither scales nor zero points change. The
/// axis of a vector of them is then the last but one.
Shape InLongRows(const Request& request, int axis, int64_t block_size) {
  const Shape& data = request.inputs[0].info.shape;
  const auto all = [&](const auto& test) {
    return std::ranges::all_of(request.inputs.subspan(1),
                               [&](const Layout& input) { return test(input.info.shape); });
  };
  if (all([](const Shape& shape) { return shape.ElementCount() == 1; })) {
    return {data.ElementCount()};
  }
  if (block_size > 1 || !all([](const Shape& shape) { return shape.Rank() <= 1; })) {
    return data;
  }
  const AxisSplit split = SplitAtAxis(data, NormalizeAxis(axis, data.Rank()));
  return split.inner > 1 ? Shape{split.outer, split.length, split.inner} : data;
}

/// Calls a row kernel for each run of elements that share a scale and a zero point.
class LinearRuns final : public Routine {
 public:
  template <class Descriptor>
  LinearRuns(const Request& request, const Descriptor& op)
      : Routine(IsFloat32(request.inputs[0].info) ? "quantize_linear" : "dequantize_linear",
                request),
        from_(request.inputs[0].info.type),
        to_(op.type) {
    const Shape shape = InLongRows(request, op.axis, op.block_size);
    const int axis = shape == request.inputs[0].info.shape ? op.axis : shape.Rank() - 2;
    length_ = shape.Rank() > 0 ? shape[shape.Rank() - 1] : 1;
    run_ = length_;
    for (int slot = 1; slot <= 2; ++slot) {
      if (request.layer.Input(slot) != nullptr) {
        const TensorInfo& info = request.inputs[slot].info;
        const ParameterLayout layout(shape, info.shape, axis, op.block_size);
        parameters_[slot - 1].emplace(Parameter{layout, {info.type}, layout.RunLength()});
        run_ = std::min(run_, layout.RunLength());
      }
    }
    // A row with one scale and one zero point is cut into pieces.
    constexpr int64_t kPiece = 8192;
    run_ = run_ == length_ ? std::min(run_, kPiece) : run_;
    runs_ = DivideRoundingUp(length_, run_);
    rows_ = shape.ElementCount() / length_;
  }

  void Run(const Addresses& addresses) const override {
    constexpr double kCyclesToStart = 40;
    RunRanges(Pool(), rows_ * runs_, kCyclesToStart + static_cast<double>(run_) / 2,
              [&](int64_t begin, int64_t end) {
                for (int64_t index = begin; index < end; ++index) {
                  Convert(addresses, index / runs_, index % runs_ * run_);
                }
              });
  }

 private:
  struct Parameter {
    ParameterLayout layout;
    TensorInfo element;
    int64_t run;
  };

  double Read(const Addresses& addresses, int slot, int64_t row, int64_t column) const {
    const std::optional<Parameter>& parameter = parameters_[slot - 1];
    if (!parameter) {
      return slot == 1 ? 1 : 0;
    }
    return ElementReader({addresses.inputs[slot], parameter->element})
        .Stored(parameter->layout.RowOffset(row) + column / parameter->run);
  }

  void Convert(const Addresses& addresses, int64_t row, int64_t column) const {
    const auto scale = static_cast<float>(Read(addresses, 1, row, column));
    const auto zero_point = static_cast<int32_t>(Read(addresses, 2, row, column));
    const int64_t first = row * length_ + column;
    const int64_t count = std::min(run_, length_ - column);
    const std::byte* input = addresses.inputs[0] + first * SizeOf(from_);
    std::byte* output = addresses.outputs[0] + first * SizeOf(to_);
    const Rows rows{1, count, {input, 0, false}, {}, output, 0};
    if (IsByte(from_) && to_ == DataType::Float32) {
      return Kernels().dequantize(FormatOf(from_, zero_point), scale, rows);
    }
    const bool quantizes = from_ == DataType::Float32;
    Conversion conversion{static_cast<int>(SizeOf(from_)),
                          FormatOf(from_, zero_point),
                          scale,
                          static_cast<int>(SizeOf(to_)),
                          {}};
    if (to_ != DataType::Float32) {
      const IntegerRange range = RangeOf(to_);
      conversion.result = {quantizes ? zero_point : 0, static_cast<int32_t>(range.lowest),
                           static_cast<int32_t>(range.highest)};
    }
    Kernels().convert(conversion, rows);
  }

  DataType from_;
  DataType to_;
  /// The scales, and the zero points.
  std::array<std::optional<Parameter>, 2> parameters_;
  int64_t length_;
  int64_t run_;
  int64_t runs_ = 1;
  int64_t rows_ = 1;
};

/// Whether the row kernel can convert between `stored` and `real`.
bool HasRowKernel(const Layer& layer, DataType stored, DataType real) {
  const Value* zero_points = layer.Input(2);
  const bool only_centers = IsByte(stored) && real == DataType::Int16;
  return (only_centers || ((IsByte(stored) || IsShort(stored)) && real == DataType::Float32)) &&
         (zero_points == nullptr || zero_points->Info().type == stored);
}

std::unique_ptr<Routine> PlanLinear(const Request& request) {
  const Layer& layer = request.layer;
  const DataType input = request.inputs[0].info.type;
  if (const auto* quantize = layer.Op().If<ops::QuantizeLinear>()) {
    return HasRowKernel(layer, quantize->type, input)
               ? std::make_unique<LinearRuns>(request, *quantize)
               : kSharedKernel.plan(request);
  }
  const auto& dequantize = layer.Op().As<ops::DequantizeLinear>();
  return HasRowKernel(layer, input, dequantize.type)
             ? std::make_unique<LinearRuns>(request, dequantize)
             : kSharedKernel.plan(request);
}

}  // namespace

const Implementation kLinearQuantization{SupportsAny, PlanLinear};

}  // namespace tenon::cpu
