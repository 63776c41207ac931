#include "tenon/backend/workload.h"

#include <algorithm>

#include "base/check.h"

namespace tenon {
namespace {

const TensorHandle* WholeOf(const TensorHandle* handle) {
  while (handle->IsSubTensor() && handle->Parent() != nullptr) {
    handle = handle->Parent();
  }
  return handle;
}

}  // namespace

Workload::~Workload() = default;
Specialization::~Specialization() = default;

WorkloadWithHandles::WorkloadWithHandles(std::string name, const WorkloadSetup& setup)
    : name_(std::move(name)),
      guid_(setup.guid),
      handles_(setup.inputs.begin(), setup.inputs.end()),
      input_count_(setup.inputs.size()) {
  for (TensorHandle* output : setup.outputs) {
    Require(output != nullptr, "an output handle of '{}' is null", name_);
    for (size_t earlier = 0; earlier < handles_.size(); ++earlier) {
      if (handles_[earlier] != nullptr && handles_[earlier]->Overlaps(*output)) {
        aliases_.emplace_back(earlier, handles_.size());
      }
    }
    handles_.push_back(output);
  }
}

void WorkloadWithHandles::PostAllocationConfigure(TensorHandle* scratch) {
  scratch_ = scratch;
  Reconfigure();
  configured_ = true;
}

void WorkloadWithHandles::RegisterDebugCallback(const DebugCallback& callback) {
  debug_callback_ = callback;
}

void WorkloadWithHandles::ReportOutputs() {
  for (int slot = 0; debug_callback_ && slot < std::ssize(Outputs()); ++slot) {
    debug_callback_(guid_, slot, *Outputs()[slot]);
  }
}

void WorkloadWithHandles::ReplaceInputTensorHandle(TensorHandle* handle, int slot) {
  Require(slot >= 0 && slot < std::ssize(Inputs()) && Inputs()[slot] != nullptr,
          "'{}' has no input slot {}", name_, slot);
  Replace(slot, handle);
}

void WorkloadWithHandles::ReplaceOutputTensorHandle(TensorHandle* handle, int slot) {
  Require(slot >= 0 && slot < std::ssize(Outputs()), "'{}' has no output slot {}", name_, slot);
  Replace(input_count_ + slot, handle);
}

bool WorkloadWithHandles::MayOverlap(const TensorHandle& handle, size_t index, size_t other) const {
  const std::pair<size_t, size_t> pair = std::minmax(index, other);
  return pair.second < input_count_ || (std::ranges::find(aliases_, pair) != aliases_.end() &&
                                        WholeOf(&handle) == WholeOf(handles_[other]));
}

void WorkloadWithHandles::Replace(size_t index, TensorHandle* handle) {
  TensorHandle* const previous = handles_[index];
  RequireSupported(SupportsTensorHandleReplacement(), "'{}' cannot replace its handles", name_);
  if (handle == previous && configured_ && handle->HasMemory()) {
    return Reconfigure();
  }
  Require(handle != nullptr, "the new handle for '{}' is null", name_);
  Require(&handle->Factory() == &previous->Factory(), "'{}' needs a handle of '{}', not of '{}'",
          name_, previous->Target(), handle->Target());
  Require(handle->Info() == previous->Info(), "'{}' needs {} with {}, not {} with {}", name_,
          previous->Info(), previous->Info().quantization, handle->Info(),
          handle->Info().quantization);
  Require(handle->GetStrides() == previous->GetStrides(),
          "the new handle for '{}' has other strides", name_);
  Require(handle->HasMemory(), "the new handle for '{}' has no memory", name_);
  bool complete = configured_;
  for (size_t other = 0; other < handles_.size(); ++other) {
    if (other != index && handles_[other] != nullptr) {
      Require(MayOverlap(*handle, index, other) || !handle->Overlaps(*handles_[other]),
              "the new handle would make an output of '{}' overlap another of its tensors", name_);
      complete = complete && handles_[other]->HasMemory();
    }
  }
  handles_[index] = handle;
  // While another handle waits for its own replacement, there are no addresses to look up yet.
  if (!complete) {
    return;
  }
  try {
    Reconfigure();
  } catch (...) {
    handles_[index] = previous;
    if (previous->HasMemory()) {
      Reconfigure();
    }
    throw;
  }
}

}  // namespace tenon
