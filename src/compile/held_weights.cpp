#include "compile/held_weights.h"

#include <algorithm>
#include <optional>

#include "base/fork.h"
#include "graph/constant_recipe.h"
#include "ops/block_matmul.h"

namespace tenon {
namespace {

/// A layer that cannot be planned or a constant that cannot be computed is an error only in a run
/// that needs it.
void UnlessInvalid(const auto& take_in) {
  try {
    take_in();
  } catch (const Error& error) {
    if (error.Code() != ErrorCode::InvalidArgument && error.Code() != ErrorCode::InvalidModel &&
        error.Code() != ErrorCode::Unsupported) {
      throw;
    }
  }
}

const EarlyPacker* PackerOf(const BackendEntry& entry) {
  // A plug-in may have been built without the type information that the cast needs.
  return entry.id == "cpu" ? dynamic_cast<const EarlyPacker*>(entry.backend.get()) : nullptr;
}

/// The constants that the step reads for itself, as it gets no handles for them.
std::vector<Constant> WeightsOf(const Step& step, const Layer& layer) {
  std::vector<Constant> weights;
  for (const Value* input : layer.Inputs()) {
    if (input != nullptr && input->GetConstant() != nullptr &&
        std::ranges::find(step.Inputs(), input) == step.Inputs().end()) {
      weights.push_back(*input->GetConstant());
    }
  }
  if (const auto* blocks = layer.Op().If<ops::BlockMatMul>();
      blocks != nullptr && !weights.empty()) {
    weights.push_back(blocks->parameters);
  }
  return weights;
}

/// Adds the constants at the start of a chain of recipes that are not in memory, once each.
void AddOrigins(const Constant& constant, std::vector<Constant>& origins) {
  const ConstantRecipe& recipe = ConstantRecipe::Of(constant);
  if (recipe.is_stored) {
    return;
  }
  for (const Constant& source : recipe.sources) {
    AddOrigins(source, origins);
  }
  if (recipe.sources.empty() &&
      std::ranges::count(origins, constant.Identity(), &Constant::Identity) == 0) {
    origins.push_back(constant);
  }
}

/// What a weight that must be computed whole is computed from, if that takes no more room.
std::optional<std::vector<Constant>> SmallerOrigins(const Constant& weight) {
  const ConstantRecipe& recipe = ConstantRecipe::Of(weight);
  if (recipe.sources.empty() || recipe.read || recipe.transpose) {
    return std::nullopt;
  }
  std::vector<Constant> origins;
  AddOrigins(weight, origins);
  size_t bytes = 0;
  for (const Constant& origin : origins) {
    bytes += origin.Info().ByteSize();
  }
  return bytes <= weight.Info().ByteSize() ? std::optional(std::move(origins)) : std::nullopt;
}

}  // namespace

void HeldWeights::RecallSmallResults(const Graph& graph) {
  const auto is_folded = [](const Layer* layer) {
    return std::ranges::any_of(layer->Outputs(), &Value::GetConstant);
  };
  for (int id = 0; id < graph.ValueCount(); ++id) {
    const Value& value = *graph.ValueById(id);
    if (value.GetConstant() != nullptr && !std::ranges::all_of(value.Consumers(), is_folded)) {
      UnlessInvalid([&] { cache_.Recall(*value.GetConstant()); });
    }
  }
}

void HeldWeights::TakeIn(const Stage& stage, const BackendSet& backends) {
  for (const StageTensor& tensor : stage.tensors) {
    if (tensor.kind == StageTensor::Kind::Constant) {
      UnlessInvalid(
          [&] { cache_.Share(*tensor.value->GetConstant(), *tensor.factory, tensor.padded); });
    }
  }
  cache_.SetProvisional(true);
  for (const Task& task : stage.tasks) {
    if (task.step == nullptr) {
      continue;
    }
    Held held;
    for (const Layer* layer : task.step->Layers()) {
      TakeIn(*layer, *task.step, PackerOf(backends[task.backend]), stage.is_in_branch, held);
    }
    if (!held.packings.empty() || !held.copies.empty()) {
      held_[task.step.get()] = std::make_shared<const Held>(std::move(held));
    }
  }
  cache_.SetProvisional(false);
}

void HeldWeights::TakeIn(const Layer& layer, const Step& step, const EarlyPacker* packer,
                         bool is_in_branch, Held& held) {
  std::vector<Constant> to_copy;
  for (const Constant& weight : WeightsOf(step, layer)) {
    if (const auto origins = is_in_branch ? SmallerOrigins(weight) : std::nullopt) {
      to_copy.insert(to_copy.end(), origins->begin(), origins->end());
      packer = nullptr;
    } else if (!ConstantRecipe::Of(weight).is_stored) {
      to_copy.push_back(weight);
    }
  }
  std::shared_ptr<const void> packing;
  if (packer != nullptr) {
    UnlessInvalid([&] { packing = packer->PackEarly(layer); });
  }
  if (packing != nullptr) {
    held.packings.push_back(std::move(packing));
    return;
  }
  for (const Constant& constant : to_copy) {
    UnlessInvalid([&] { held.copies.push_back({constant, cache_.Copy(constant)}); });
  }
}

std::unique_ptr<Workload> HeldWeights::CreateWorkload(const Step& step,
                                                      const WorkloadSetup& setup) {
  std::unique_ptr<Workload> workload;
  if (const std::shared_ptr<const Held> held = Find(step)) {
    const CopyScope scope(held->copies);
    workload = step.CreateWorkload(setup);
  } else {
    return step.CreateWorkload(setup);
  }
  Release(step);
  return workload;
}

std::shared_ptr<const HeldWeights::Held> HeldWeights::Find(const Step& step) const {
  const ForkSafeGuard lock(mutex_);
  const auto found = held_.find(&step);
  return found != held_.end() ? found->second : nullptr;
}

void HeldWeights::Release(const Step& step) {
  {
    decltype(held_)::node_type released;
    const ForkSafeGuard lock(mutex_);
    released = held_.extract(&step);
  }
  for (const Layer* layer : step.Layers()) {
    for (const Constant& weight : WeightsOf(step, *layer)) {
      std::vector<Constant> constants = {weight};
      AddOrigins(weight, constants);
      for (const Constant& constant : constants) {
        cache_.TrimProvisional(constant);
      }
    }
  }
}

void HeldWeights::Clear() {
  decltype(held_) released;
  const ForkSafeGuard lock(mutex_);
  released.swap(held_);
}

}  // namespace tenon
