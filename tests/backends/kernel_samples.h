// A layer for each kernel in the cpu back end's table of products.
#pragma once

#include <string_view>
#include <vector>

#include "cpu/products/product_table.h"
#include "tenon/ops.h"
#include "tenon/tenon.h"

namespace tenon::testing {

struct KernelSample {
  std::string_view kernel;
  DataType data_type;
  DataType weights_type;
  Operator op;
  Shape data;
  /// Output channels come first.
  Shape weights;
};

/// With `odd` at 0 the sizes suit every tile. Others move each size by as much, onto its edges.
inline std::vector<KernelSample> KernelSamples(int64_t odd) {
  const auto window = [](int64_t stride, int64_t groups) {
    return ops::Convolution{{.strides = {stride, stride}, .padding = ops::Padding::SameUpper},
                            groups};
  };
  const int64_t channels = 48 + odd;
  const int64_t side = 12 + odd;
  const ops::MatMul product{.transpose_b = true};
  std::vector<KernelSample> samples;
  for (const cpu::ProductKernels& row : cpu::kProductTable) {
    const auto add = [&](std::string_view kernel, const Operator& op, const Shape& data,
                         const Shape& weights) {
      if (!kernel.empty()) {
        samples.push_back({kernel, row.data, row.weights, op, data, weights});
      }
    };
    add(row.matmul_name, product, {48 + odd, 256 + odd}, {96 + odd, 256 + odd});
    add(row.matmul_name, product, {1, 256 + odd}, {256 + odd, 256 + odd});
    add(row.convolution_name, window(2, 1), {1, side, side, channels}, {channels, 3, 3, channels});
    for (const int64_t kernel : {3, 5}) {
      add(row.depthwise_name, window(1, channels), {1, 2 * side, 2 * side, channels},
          {channels, kernel, kernel, 1});
    }
    add(row.winograd_names[0], window(1, 1), {1, 8, 8, 2 * channels},
        {2 * channels, 3, 3, 2 * channels});
    add(row.winograd_names[1], window(1, 1), {1, 16, 16, channels}, {channels, 3, 3, channels});
  }
  return samples;
}

}  // namespace tenon::testing
