#include "run/boundaries.h"

#include "base/check.h"
#include "compile/aliasing.h"
#include "sdk/handle_state.h"

namespace tenon {
namespace {

template <class Visit>
void ForEachBoundary(const Stage& stage, const Visit& visit) {
  for (const int tensor : stage.input_tensors) {
    visit(tensor, stage.input_variables[stage.tensors[tensor].source], false);
  }
  for (size_t output = 0; output < stage.output_tensors.size(); ++output) {
    visit(stage.output_tensors[output], stage.output_variables[output], true);
  }
}

const char* MemoryObstacle(const StageTensor& tensor, const Variable& variable) {
  // The context's own buffers are host memory that is aligned for every back end.
  return ImportObstacle(*tensor.factory, variable.IsBound() ? variable.GetMemory() : Memory(),
                        tensor.value->Info().type);
}

const char* TensorObstacle(const StageTensor& tensor, bool is_output, bool is_taken) {
  if (is_output && tensor.kind != StageTensor::Kind::Written) {
    return "it is an input or a constant, which no layer writes";
  }
  if (is_taken) {
    return "it is the same tensor as another output";
  }
  if (tensor.padded) {
    return "the back end requires padding";
  }
  return tensor.is_exported ? "a second back end imports the tensor" : nullptr;
}

}  // namespace

void AppendBoundaryKey(const Stage& stage, std::span<const Variable> variables,
                       BudgetedVector<int64_t>& key) {
  ForEachBoundary(stage, [&](int tensor, int index, bool /*is_output*/) {
    const Variable& variable = variables[index];
    if (!variable.IsBound()) {
      return;
    }
    const StageTensor& bound = stage.tensors[tensor];
    const char* obstacle = MemoryObstacle(bound, variable);
    const BindOptions& options = variable.Options();
    if (obstacle != nullptr || options.row_stride != 0 ||
        variable.GetMemory().Source() != MemorySource::Malloc) {
      key.insert(key.end(), {tensor, index, reinterpret_cast<intptr_t>(obstacle),
                             static_cast<int64_t>(options.row_stride), options.row_axis});
    }
  });
}

std::vector<Boundary> DecideBoundaries(const Stage& stage, const Shapes& shapes,
                                       std::span<const Variable> variables) {
  std::vector<Boundary> boundaries;
  std::vector<bool> is_taken(stage.tensors.size());
  ForEachBoundary(stage, [&](int tensor_index, int variable_index, bool is_output) {
    Boundary boundary{tensor_index, variable_index, is_output};
    const StageTensor& tensor = stage.tensors[boundary.tensor];
    const Variable& variable = variables[boundary.variable];
    boundary.strides = variable.GetStrides();
    boundary.obstacle = TensorObstacle(tensor, is_output, is_taken[boundary.tensor]);
    if (boundary.obstacle == nullptr) {
      boundary.obstacle = MemoryObstacle(tensor, variable);
    }
    if (boundary.obstacle == nullptr &&
        !TasksAccept(stage, shapes, boundary.tensor, variable.GetStrides())) {
      boundary.obstacle = kGapsObstacle;
    }
    if (boundary.obstacle == nullptr) {
      is_taken[boundary.tensor] = true;
    }
    boundaries.push_back(boundary);
  });
  return boundaries;
}

void RequireCopyAllowed(const Boundary& boundary, const Variable& variable) {
  if (boundary.obstacle == nullptr) {
    return;
  }
  RequireSupported(variable.Options().allow_copy, "{} must not be copied, but {}", variable.Label(),
                   boundary.obstacle);
  RequireSupported(variable.GetMemory().Pointer() != nullptr,
                   "{} is in a device's memory, which cannot be copied, and {}", variable.Label(),
                   boundary.obstacle);
}

}  // namespace tenon
