// What the convolutions share that are a GEMM whose rows are output pixels.
#pragma once

#include "cpu/products/convolution_geometry.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/gemm_schedule.h"
#include "cpu/products/packed_weights.h"

namespace tenon::cpu {

/// `Self` has a `shape_`, an `epilogue_`, `weights_` and a `schedule_`. Its `PointAtInputs` tells a
/// block where its group's windows are.
template <class Self>
class PixelGemm : public Routine {
  /// The output's address is that of pixel `origin`.
  auto Completer(const Addresses& addresses, const Strip& strip, int64_t origin) const {
    const Self& self = static_cast<const Self&>(*this);
    return [&self, &addresses, origin, weights = self.weights_.Get(Pool(), addresses),
            rows = self.shape_.RowsOf(addresses.inputs[0], strip)](const GemmTask& task,
                                                                   GemmBlock& block) {
      const ConvolutionGeometry& shape = self.shape_;
      SourceRows source = rows;
      source.data += task.product * shape.group_inputs * shape.element_size;
      self.PointAtInputs(source, task, block);
      block.weights = weights.Matrix(task.product);
      block.destination = self.epilogue_.At(addresses, weights.scales, task.first_row,
                                            task.product * shape.group_outputs, origin);
    };
  }

 public:
  void Run(const Addresses& addresses) const override {
    const Self& self = static_cast<const Self&>(*this);
    self.epilogue_.TakeZeroPoint(addresses);
    self.schedule_.Run(Pool(), addresses.scratch, Completer(addresses, {}, 0));
  }

  void RunStrip(const Addresses& addresses, const Strip& strip) const {
    const Self& self = static_cast<const Self&>(*this);
    const int64_t first = self.shape_.FirstPixel(strip.image, strip.first_row);
    self.schedule_.RunRows(first, self.shape_.FirstPixel(strip.image, strip.end_row),
                           strip.ring != nullptr, addresses.scratch,
                           Completer(addresses, strip, first));
  }

 private:
  friend Self;

  PixelGemm(std::string_view name, const Request& request) : Routine(name, request) {}
};

}  // namespace tenon::cpu
