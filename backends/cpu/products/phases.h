// A convolution's phases over all its axes, and the part of the weights that each one meets.
#pragma once

#include <array>

#include "cpu/products/axis_phases.h"
#include "cpu/products/packed_weights.h"

namespace tenon::cpu {

/// Each phase has weights of its own, even one without taps.
inline constexpr double kMostPhases = 1 << 16;

struct Phase {
  const AxisPhase* z;
  const AxisPhase* y;
  const AxisPhase* x;
  int64_t taps;
  /// Where its weights start among those of a group.
  size_t weights;

  /// A phase without taps still needs its bias, so it multiplies one segment of zeros.
  int64_t Segments() const { return std::max<int64_t>(taps, 1); }
};

/// It must outlive the format that it gives.
class Phases {
 public:
  explicit Phases(const Request& request);
  Phases(const Phases&) = delete;
  Phases& operator=(const Phases&) = delete;

  /// Its weights start at `offset`.
  Phase Join(const AxisPhase& z, const AxisPhase& y, const AxisPhase& x, size_t offset) const;

  PackedWeights::Format WeightFormat(const Request& request) const;
  /// False if a transposed convolution's matrix is not finite. It then has its weights as they
  /// were.
  bool IsPacked(const std::byte* matrix) const { return matrix[packed_bytes] != std::byte{0}; }
  /// One phase of a whole matrix. Its taps pass through `gathered`.
  void Pack(const Phase& phase, const WeightMatrix& weights, std::byte* gathered,
            std::byte* packed) const;

  int64_t Depth() const { return axes[0].kernel * axes[1].kernel * axes[2].kernel * inputs; }
  int64_t SegmentDepth() const { return std::max<int64_t>(inputs, 1); }
  size_t GatheredBytes() const { return columns * most_segments * SegmentDepth() * element_size; }

  /// Whether each output channel reads the input channel of the same number, and no other.
  bool is_channelwise;
  /// The groups, or one if the kernel is channelwise.
  int64_t products;
  int64_t columns;
  /// Weights in one tap of one column.
  int64_t inputs;
  int64_t element_size;
  const GemmKernel& kernel;
  std::array<WindowAxis, 3> axes;
  std::array<BudgetedVector<AxisPhase>, 3> by_axis;
  BudgetedVector<Phase> all;
  int64_t most_segments = 1;
  /// For all the phases of one product.
  size_t packed_bytes = 0;

 private:
  void PackAll(const WeightMatrix& weights, std::byte* gathered, std::byte* packed) const;

  const KernelTable& kernels_;
  bool needs_finite_weights_;
};

}  // namespace tenon::cpu
