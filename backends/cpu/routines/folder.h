#pragma once

#include "cpu/encodings.h"
#include "cpu/routine.h"
#include "ops/quantized.h"

namespace tenon::cpu {

/// Runs the fold kernel that suits a layer's encodings.
class Folder {
 public:
  Folder(const Request& request, ops::ReduceFunction function)
      : kernels_(request.resources.kernels),
        function_(function),
        is_float_(IsFloat32(request.inputs[0].info)),
        format_(FormatOf(request.inputs[0].info)),
        narrowing_(NarrowingTo(request.outputs[0].info)),
        input_scale_(request.inputs[0].info.quantization.Scale()),
        output_scale_(request.outputs[0].info.quantization.Scale()) {}

  static Support Supports(const Layer& layer, ops::ReduceFunction function) {
    using enum ops::ReduceFunction;
    const TensorInfo& input = layer.Input(0)->Info();
    const TensorInfo& output = layer.Output()->Info();
    const bool keeps_values =
        (function == Minimum || function == Maximum) && input.GetEncoding() == output.GetEncoding();
    if (IsQuantizedByte(input) && function != Mean && !keeps_values) {
      return Support::No("of quantized numbers it only takes means, and extremes in one encoding");
    }
    return SupportEncodings(input, output);
  }

  /// `count` is what a mean divides by.
  void Run(Fold fold, int64_t count) const {
    fold.function = function_;
    if (is_float_) {
      return kernels_.fold_floats(fold, static_cast<float>(count));
    }
    const float scale =
        function_ == ops::ReduceFunction::Mean
            ? quantized::MeanRatio(input_scale_, output_scale_, std::max<int64_t>(count, 1))
            : 1;
    kernels_.fold_bytes(fold, format_, scale, narrowing_);
  }

 private:
  const KernelTable& kernels_;
  ops::ReduceFunction function_;
  bool is_float_;
  ByteFormat format_;
  Narrowing narrowing_;
  float input_scale_;
  float output_scale_;
};

}  // namespace tenon::cpu
