// Finds the workload at fault in a model as it really compiles. Further outputs would change its
// fusions and layouts, so the workloads' results are taken from a debug callback instead.
#pragma once

#include <optional>
#include <string>
#include <vector>

#include "arguments.h"
#include "commands/workloads.h"
#include "tenon/engine.h"

namespace tenon::cli {

/// One of the model's tensors, as the reference computed it.
struct ExpectedTensor {
  std::string name;
  std::vector<SourceLayer> sources;
  TensorView values;
};

struct FaultyWorkload {
  PlacedWorkload workload;
  std::string tensor;
  std::string divergence;
};

/// `expected` is in an order of execution. `tolerance` is as for `Judge`.
std::optional<FaultyWorkload> FindFaultyWorkload(const Engine& engine,
                                                 const std::vector<Tensor>& inputs,
                                                 const std::vector<ExpectedTensor>& expected,
                                                 const Arguments& arguments);

}  // namespace tenon::cli
