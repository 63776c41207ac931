#include "runtime/held_weights.h"

#include <algorithm>

#include "base/fork.h"
#include "graph/constant_recipe.h"
#include "sdk/early_packer.h"

namespace tenon {
namespace {

/// A constant that cannot be computed is an error only in a run that needs it.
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

}  // namespace

void HeldWeights::TakeIn(const Schedule& schedule, const BackendSet& backends) {
  for (const Slot& slot : schedule.slots) {
    if (slot.kind == Slot::Kind::Constant) {
      UnlessInvalid([&] { cache_.Share(*slot.value->GetConstant(), *slot.factory, slot.padded); });
    }
  }
  for (const Task& task : schedule.tasks) {
    if (task.step != nullptr) {
      UnlessInvalid([&] { TakeIn(*task.step, backends[task.backend]); });
    }
  }
}

void HeldWeights::TakeIn(const Step& step, const BackendEntry& entry) {
  // A plug-in may have been built without the type information that the cast needs.
  const auto* packer =
      entry.id == "cpu" ? dynamic_cast<const EarlyPacker*>(entry.backend.get()) : nullptr;
  for (const Layer* layer : step.Layers()) {
    if (packer != nullptr && packer->PackEarly(*layer)) {
      continue;
    }
    for (const Value* input : layer->Inputs()) {
      const Constant* constant = input != nullptr ? input->GetConstant() : nullptr;
      if (constant == nullptr || ConstantRecipe::Of(*constant).is_stored ||
          std::ranges::find(step.Inputs(), input) != step.Inputs().end()) {
        continue;
      }
      const std::shared_ptr<const std::byte> bytes = cache_.GetUnaligned(*constant);
      const Constant copy(Tensor(TensorView(bytes.get(), constant->Info()), bytes));
      copies_[&step].push_back({*constant, copy});
    }
  }
}

std::unique_ptr<Workload> HeldWeights::CreateWorkload(const Step& step,
                                                      const WorkloadSetup& setup) {
  std::vector<ConstantCopy> copies = CopiesFor(step);
  std::unique_ptr<Workload> workload;
  {
    const CopyScope scope(copies);
    workload = step.CreateWorkload(setup);
  }
  if (!copies.empty()) {
    Release(step, std::move(copies));
  }
  return workload;
}

std::vector<ConstantCopy> HeldWeights::CopiesFor(const Step& step) const {
  const ForkSafeGuard lock(mutex_);
  const auto found = copies_.find(&step);
  return found != copies_.end() ? found->second : std::vector<ConstantCopy>();
}

void HeldWeights::Release(const Step& step, std::vector<ConstantCopy> copies) {
  {
    const ForkSafeGuard lock(mutex_);
    copies_.erase(&step);
  }
  while (!copies.empty()) {
    const Constant original = copies.back().original;
    copies.pop_back();
    cache_.TrimUnaligned(original);
  }
}

void HeldWeights::Clear() {
  const ForkSafeGuard lock(mutex_);
  copies_.clear();
}

}  // namespace tenon
