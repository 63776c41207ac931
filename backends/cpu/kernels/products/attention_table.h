// What the kernel of attention for many queries offers.
#pragma once

#include <cstddef>
#include <cstdint>

#include "cpu/kernels/operands.h"

namespace tenon::cpu {

/// A matrix that is read where it lies. One of its strides is 1, unless its axis has one element.
struct KeyMatrix {
  const float* data;
  /// From one key to the next, and from one of a key's elements to the next.
  int64_t key_stride;
  int64_t element_stride;
};

/// Some queries of one head, and all the keys that they see. The fields that `ops::Attention` has
/// too mean the same.
struct AttentionBlock {
  int64_t query_count;
  int64_t key_count;
  int64_t depth;
  int64_t width;
  RowOperand queries;
  KeyMatrix keys;
  KeyMatrix values;
  /// The scale is one of these, and the other is 1.
  float query_scale;
  float score_scale;
  float soft_cap;
  /// A row for each query, of bytes and of floats. Without data for none.
  RowOperand condition;
  RowOperand bias;
  float fill;
  bool fills_where;
  /// Query q sees the first `diagonal` + q keys only.
  int64_t diagonal;
  float* output;
  int64_t output_stride;
  /// Receives the sum of each query's weights. Unless that is positive, its results are NaN.
  float* totals;
  std::byte* scratch;
};

/// A query's results do not depend on the other queries of its block.
struct AttentionKernel {
  /// Any fewer queries take as long as this many.
  int lanes;
  /// A multiple of `lanes`, and the most that a block may have.
  int block_queries;
  size_t (*scratch_bytes)(int64_t queries, int64_t depth, int64_t width);
  void (*run)(const AttentionBlock& block);
};

}  // namespace tenon::cpu
