// The weights of Winograd's method: their points, and what the search for outliers needs of them.
#pragma once

#include <algorithm>

#include "base/memory_budget.h"
#include "cpu/products/packed_weights.h"
#include "cpu/products/winograd_tiles.h"

namespace tenon::cpu {

/// The elements from one point to the next: an odd number of cache lines, so that a tile's points
/// do not all compete for one set.
int64_t PointStride(int64_t elements, int64_t size);

/// A group's weights are in the order of use: for each strip of output channels, a matrix for each
/// point, whose depth is the channels of one segment after another. They must be constant.
class WinogradWeights {
 public:
  WinogradWeights(const Request& request, const WinogradKernel& kernel, const WinogradTiles& tiles,
                  ScratchLayout& scratch);

  const PackedWeights::View& View() const { return view_; }
  int64_t ColumnsOf(int64_t strip) const {
    return std::min<int64_t>(kernel_.strip_columns,
                             shape_.group_outputs - strip * kernel_.strip_columns);
  }
  const std::byte* Strip(int64_t group, int64_t strip) const {
    return view_.Matrix(group) + StripOffset(strip);
  }
  /// From one of a strip's matrices to the next.
  size_t PointBytes(int64_t strip) const {
    return kernel_.gemm->packed_bytes(ColumnsOf(strip), depth_);
  }
  /// As `WinogradPixels` takes them.
  const float* Gains(int64_t group) const {
    return gains_.empty() ? nullptr : gains_.data() + group * shape_.group_inputs;
  }
  /// False if a weight is infinite, NaN or huge. Its points would then spoil the taps beside it.
  bool SuitMethod() const;

 private:
  size_t StripOffset(int64_t strip) const { return strip * tiles_.Points() * PointBytes(0); }
  /// After the points of float weights comes each strip's L1 norm for each input channel.
  size_t NormsOffset(int64_t strip) const;
  int64_t NormCount() const { return kernel_.to_taps != nullptr ? shape_.group_inputs : 0; }
  /// Last comes a byte for each strip, which is zero if its weights do not suit.
  size_t VerdictOffset(int64_t strip) const { return NormsOffset(strips_) + strip; }

  PackedWeights::Format WeightFormat() const;
  void Pack(const WeightMatrix& weights, std::byte* packed) const;
  void ChooseGains();

  const WinogradKernel& kernel_;
  const WinogradTiles& tiles_;
  const ConvolutionGeometry& shape_;
  int64_t depth_;
  int64_t strips_;
  PackedWeights packed_;
  PackedWeights::View view_;
  /// For each input channel, or empty if all count alike.
  BudgetedVector<float> gains_;
};

}  // namespace tenon::cpu
