#include "cpu/rows/reducer.h"

#include "base/interruption.h"
#include "cpu/encodings.h"
#include "tenon/backend/quantized.h"

namespace tenon::cpu {

Reducer::Reducer(const Request& request, ops::ReduceFunction function)
    : kernels_(request.resources.kernels),
      input_size_(request.inputs[0].ElementSize()),
      output_size_(request.outputs[0].ElementSize()),
      input_scale_(request.inputs[0].info.quantization.Scale()),
      output_scale_(request.outputs[0].info.quantization.Scale()),
      generic_(request.inputs[0].info, request.outputs[0].info) {
  const TensorInfo& input = request.inputs[0].info;
  const TensorInfo& output = request.outputs[0].info;
  const bool sums_bytes = IsQuantizedByte(input) && IsQuantizedByte(output) && IsSum(function);
  const bool keeps_values = IsExtremum(function) && input.GetEncoding() == output.GetEncoding();
  if (IsFloat32(input) && IsFloat32(output)) {
    kind_ = Kind::Floats;
  } else if (sums_bytes || (IsByte(input.type) && keeps_values)) {
    kind_ = Kind::Bytes;
    format_ = FormatOf(input);
    narrowing_ = NarrowingTo(output);
  }
}

Support Reducer::Supports(const Layer& layer, ops::ReduceFunction function) {
  const TensorInfo& input = layer.Input(0)->Info();
  const TensorInfo& output = layer.Output()->Info();
  // Pooling and `Reduce` round these two differently.
  const bool is_odd = input.quantization
                          ? SizeOf(input.type) > 2
                          : IsExact(input) && IsExact(output) && input.type != output.type;
  return IsExtremum(function) && is_odd ? RefuseEncodings(input, output) : SupportGeneric(layer);
}

std::string Reducer::Suffix() const {
  constexpr std::array kSuffixes = {"_f32", "_q8", "_generic"};
  return kSuffixes[static_cast<size_t>(kind_)];
}

void Reducer::Run(const WindowReduction& reduction, int64_t count) const {
  // A kernel takes a whole vector of channels, however few there are.
  const int64_t channels =
      reduction.column_stride == 1 ? 1 : std::max<int64_t>(reduction.channels, 16);
  const double cycles =
      8 + CyclesEach() *
              static_cast<double>(reduction.planes * reduction.rows * reduction.columns) *
              static_cast<double>(channels);
  ForEachPiece(0, reduction.windows, cycles, [&](int64_t begin, int64_t end) {
    WindowReduction piece = reduction;
    piece.input =
        static_cast<const std::byte*>(reduction.input) + begin * reduction.input_step * input_size_;
    piece.output =
        static_cast<std::byte*>(reduction.output) + begin * reduction.output_step * output_size_;
    piece.windows = end - begin;
    RunPiece(piece, count);
  });
}

void Reducer::RunPiece(const WindowReduction& reduction, int64_t count) const {
  if (kind_ == Kind::Floats) {
    return kernels_.reduce_floats(reduction, static_cast<float>(count));
  }
  if (kind_ == Kind::Bytes) {
    const int64_t divisor =
        reduction.function == ops::ReduceFunction::Mean ? std::max<int64_t>(count, 1) : 1;
    const float scale =
        IsSum(reduction.function) ? quantized::MeanRatio(input_scale_, output_scale_, divisor) : 1;
    return kernels_.reduce_bytes(reduction, format_, scale, narrowing_);
  }
  generic_.Run(reduction, count);
}

}  // namespace tenon::cpu
