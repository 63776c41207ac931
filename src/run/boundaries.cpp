#include "run/boundaries.h"

#include "base/check.h"
#include "compile/aliasing.h"
#include "sdk/handle_state.h"

namespace tenon {
namespace {

const char* MemoryObstacle(const StageTensor& tensor, const Variable& variable) {
  // The context's own buffers are host memory that is aligned for every back end.
  return ImportObstacle(*tensor.factory, variable.IsBound() ? variable.GetMemory() : Memory(),
                        tensor.value->Info().type);
}

const char* FindObstacle(const StageTensor& tensor, const Variable& variable, bool is_output,
                         bool is_taken) {
  if (is_output && tensor.kind != StageTensor::Kind::Written) {
    return "it is an input or a constant, which no layer writes";
  }
  if (is_taken) {
    return "it is the same tensor as another output";
  }
  if (tensor.padded) {
    return "the back end requires padding";
  }
  return tensor.is_exported ? "a second back end imports the tensor"
                            : MemoryObstacle(tensor, variable);
}

}  // namespace

void AppendBoundaryKey(const Stage& stage, std::span<const Variable> variables,
                       BudgetedVector<int64_t>& key) {
  for (const auto& [tensor, index, is_output] : stage.boundaries) {
    const Variable& variable = variables[index];
    if (!variable.IsBound()) {
      continue;
    }
    const char* obstacle = MemoryObstacle(stage.tensors[tensor], variable);
    const BindOptions& options = variable.Options();
    if (obstacle != nullptr || options.row_stride != 0 ||
        variable.GetMemory().Source() != MemorySource::Malloc) {
      key.insert(key.end(), {tensor, index, reinterpret_cast<intptr_t>(obstacle),
                             static_cast<int64_t>(options.row_stride), options.row_axis});
    }
  }
}

std::vector<Boundary> DecideBoundaries(const Stage& stage, const Shapes& shapes,
                                       std::span<const Variable> variables) {
  std::vector<Boundary> boundaries;
  std::vector<bool> is_taken(stage.tensors.size());
  for (const auto& [tensor, index, is_output] : stage.boundaries) {
    const Variable& variable = variables[index];
    Boundary& boundary = boundaries.emplace_back(Boundary{{tensor, index, is_output}});
    boundary.strides = variable.GetStrides();
    boundary.obstacle = FindObstacle(stage.tensors[tensor], variable, is_output, is_taken[tensor]);
    if (boundary.obstacle == nullptr && !TasksAccept(stage, shapes, tensor, boundary.strides)) {
      boundary.obstacle = kGapsObstacle;
    }
    if (boundary.obstacle == nullptr) {
      is_taken[tensor] = true;
    }
  }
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
