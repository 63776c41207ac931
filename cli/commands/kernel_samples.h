// A small network for each kernel of the cpu back end, with random operands that fit in the cache.
#pragma once

#include <cstdint>
#include <string>
#include <vector>

#include "tenon/network.h"

namespace tenon::cli {

struct KernelSample {
  Network network;
  std::vector<Tensor> inputs;
  /// Types and shapes, for a report.
  std::string operands;
  /// Whether its time goes in multiply-adds, and not in passing over memory.
  bool is_product = false;
  bool float16_storage = false;
};

/// With `odd` at 0 the sizes suit every tile. At 1 they end just past the tiles' edges.
std::vector<KernelSample> KernelSamples(int64_t odd);

}  // namespace tenon::cli
