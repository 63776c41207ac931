// The second operand of a convolution or a matrix product, and what turns its sums into results.
#pragma once

#include "gpu/common/source.h"

namespace tenon::gpu {

class ProductWeights {
 public:
  /// Throws `Unsupported` for encodings whose results a kernel cannot give exactly.
  ProductWeights(const Node& node, bool float16_storage);

  /// Packed weights are one matrix, with a row for each term and a column for each channel.
  bool ArePacked() const { return constant_ != nullptr; }

  /// Adds, in the type of the sums:
  /// - `Weight(row, quad, zero)`, where `zero` is what `ZeroPoints(quad)` gave;
  /// - `Complete(row, quad, sum)`, which adds the bias, rescales, and calls `Finish`.
  void Write(Source& source) const;

 private:
  void RequireSumsToFit() const;
  void WriteArrays(Source& source) const;

  const Node& node_;
  const Constant* constant_ = nullptr;
  /// The constant is [terms, channels], and not [channels, terms...].
  bool has_channels_last_ = false;
  bool narrows_ = false;
};

}  // namespace tenon::gpu
