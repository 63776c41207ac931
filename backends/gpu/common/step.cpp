#include "gpu/common/step.h"

#include <algorithm>

#include "gpu/common/device_queue.h"

namespace tenon::gpu {
namespace {

struct PlannedLaunch {
  Dispatch dispatch;
  std::vector<Location> locations;
  std::optional<std::array<Location, 2>> ends;
  bool is_needed = true;
};

struct WorkloadPlan {
  std::vector<PlannedLaunch> launches;
  size_t scratch_bytes = 0;
  bool reports_status = false;
};

class DeviceWorkload final : public WorkloadWithHandles {
 public:
  DeviceWorkload(std::string name, const WorkloadSetup& setup, const Resources& resources,
                 WorkloadPlan plan)
      : WorkloadWithHandles(std::move(name), setup),
        resources_(resources),
        queue_(static_cast<DeviceQueue&>(setup.queue)),
        plan_(std::move(plan)) {}

  MemoryRequirements GetMemoryRequirements() const override { return {plan_.scratch_bytes}; }

  void Execute() override {
    if (plan_.reports_status) {
      queue_.ExpectStatus();
    }
    for (const PlannedLaunch& launch : plan_.launches) {
      if (launch.is_needed) {
        resources_.GetDevice().Submit(launch.dispatch);
      }
    }
  }

 private:
  void Reconfigure() override {
    for (PlannedLaunch& launch : plan_.launches) {
      std::ranges::transform(launch.locations, launch.dispatch.ranges.begin(),
                             [&](const Location& location) { return RangeOf(location); });
      if (launch.ends) {
        const Range part = RangeOf(launch.ends->front());
        const Range place = RangeOf(launch.ends->back());
        launch.is_needed = part.buffer != place.buffer || part.offset != place.offset;
      }
    }
  }

  Range RangeOf(const Location& location) const {
    if (location.buffer != nullptr || location.bytes == 0) {
      return resources_.CheckedRange(location.buffer.get(), 0, location.bytes);
    }
    const size_t index = location.handle;
    const TensorHandle& handle = location.handle < 0       ? *Scratch()
                                 : index < Inputs().size() ? *Inputs()[index]
                                                           : *Outputs()[index - Inputs().size()];
    return resources_.CheckedRange(&handle.GetBuffer(), handle.Offset() + location.offset,
                                   location.bytes);
  }

  const Resources& resources_;
  DeviceQueue& queue_;
  WorkloadPlan plan_;
};

/// The values that the kernels read from the graph's tensors, and not from packed weights or the
/// plan.
std::vector<const Value*> InputsOf(const KernelList& list, std::span<const Layer* const> layers) {
  std::vector<const Value*> inputs;
  const auto add = [&](const Operand* operand) {
    const Value* value = operand != nullptr ? operand->value : nullptr;
    if (value != nullptr && std::ranges::count(layers, value->Producer()) == 0 &&
        std::ranges::count(inputs, value) == 0) {
      inputs.push_back(value);
    }
  };
  // The runtime lays a concatenation's parts in its result only if it has a handle for each.
  if (layers[0]->Op().Is<ops::Concat>()) {
    return {layers[0]->Inputs().begin(), layers[0]->Inputs().end()};
  }
  for (const FusedKernel& fused : list.kernels) {
    for (const ArraySource& array : fused.GetRecipe().arrays) {
      add(array.operand);
    }
  }
  return inputs;
}

class DeviceStep final : public Step {
 public:
  DeviceStep(Resources& resources, Tuner& tuner, const std::vector<const Layer*>& layers,
             std::unique_ptr<const KernelList> list)
      : Step(layers, InputsOf(*list, layers)),
        resources_(resources),
        tuner_(tuner),
        list_(std::move(list)) {
    const bool has_fixed_shapes = std::ranges::all_of(
        Outputs(), [](const Value* output) { return output->Info().shape.IsKnown(); });
    for (const FusedKernel& fused : list_->kernels) {
      tuner.Expect(fused);
      // One size may make the step a view, or empty, and the next must not wait for a compiler.
      if (!has_fixed_shapes) {
        fused.GetProgram();
      }
    }
  }

  bool AcceptsStrides(const Value& value, const Strides& strides,
                      const Specialization& specialization) const override {
    const TensorInfo& info = specialization.InfoOf(value);
    return !MayNeedPadding(info.shape) && Layout::Of(info, strides).has_value();
  }

  std::unique_ptr<Workload> CreateWorkload(const WorkloadSetup& setup) const override {
    WorkloadPlan plan;
    ScratchLayout scratch(resources_.GetDevice().Info().alignment);
    Frame frame{resources_, setup.specialization, {}, [&] {
                  plan.reports_status = true;
                  return static_cast<DeviceQueue&>(setup.queue).Status();
                }};
    std::string name;
    for (const FusedKernel& fused : list_->kernels) {
      name += Format("{}{}", name.empty() ? "" : ", ", fused.GetKernel().name);
      if (PlaceTensors(fused, setup, frame, scratch)) {
        AddLaunches(fused, frame, scratch, plan);
      }
    }
    plan.scratch_bytes = scratch.Bytes();
    return std::make_unique<DeviceWorkload>(name, setup, resources_, std::move(plan));
  }

 private:
  /// It has no location if it stays in registers, is packed, or is an output that nothing reads.
  PlacedTensor PlaceValue(const Value& value, const WorkloadSetup& setup) const {
    const TensorInfo& info = setup.specialization.InfoOf(value);
    const auto input = std::ranges::find(Inputs(), &value) - Inputs().begin();
    const auto output = std::ranges::find(Outputs(), &value) - Outputs().begin();
    const bool is_input = input < std::ssize(Inputs());
    if (!is_input && (output == std::ssize(Outputs()) || value.Consumers().empty())) {
      return {Layout(info), {}};
    }
    const TensorHandle& handle = *(is_input ? setup.inputs[input] : setup.outputs[output]);
    const std::optional<Layout> layout = Layout::Of(info, handle.GetStrides());
    if (!layout || layout->Bytes() > handle.ByteSize()) {
      Fail(ErrorCode::BackendFailure, "the handle for {} is not padded", ToString(info));
    }
    return {
        *layout,
        {.handle = static_cast<int>(is_input ? input : input + output), .bytes = layout->Bytes()}};
  }

  /// Returns whether the kernel has anything to store.
  bool PlaceTensors(const FusedKernel& fused, const WorkloadSetup& setup, Frame& frame,
                    ScratchLayout& scratch) const {
    bool stores = false;
    for (const Node* node : fused.Nodes()) {
      std::vector<TensorInfo> infos;
      for (const Operand* input : node->inputs) {
        if (input != nullptr && !frame.tensors.contains(input)) {
          frame.tensors.emplace(input, PlaceValue(*input->value, setup));
        }
        infos.push_back(input != nullptr ? frame.tensors.at(input).layout.info : TensorInfo());
      }
      for (const Operand* output : node->outputs) {
        PlacedTensor tensor = output->value != nullptr
                                  ? PlaceValue(*output->value, setup)
                                  : PlacedTensor{Layout(Infer(*node, infos)), {}};
        const bool is_last = node == fused.Nodes().back();
        if (is_last && (output->value == nullptr || &fused != &list_->kernels.back())) {
          tensor.location = scratch.Reserve(tensor.layout.Bytes());
        }
        stores = stores || (is_last && tensor.location.bytes > 0);
        frame.tensors.emplace(output, tensor);
      }
    }
    return stores;
  }

  void AddLaunches(const FusedKernel& fused, const Frame& frame, ScratchLayout& scratch,
                   WorkloadPlan& plan) const {
    const size_t form = tuner_.Choose(fused, frame);
    for (const Launch& launch : fused.Plan(frame, form, scratch)) {
      const std::vector<Location>& locations = launch.Locations();
      for (const Location& location : locations) {
        resources_.CheckedRange(nullptr, 0, location.bytes);
      }
      if (std::vector<int32_t> parameters = launch.Parameters(); parameters[0] > 0) {
        plan.launches.push_back(
            {{&fused.GetProgram(form), std::vector<Range>(locations.size()), std::move(parameters)},
             locations,
             launch.Ends()});
      }
    }
  }

  Resources& resources_;
  Tuner& tuner_;
  std::unique_ptr<const KernelList> list_;
};

}  // namespace

KernelList::KernelList(Resources& resources, std::span<const Layer* const> layers) : nodes(layers) {
  for (const Node& node : nodes.Nodes()) {
    if (kernels.empty() || !kernels.back().TryToAppend(node)) {
      kernels.emplace_back(resources, node);
    }
  }
}

std::unique_ptr<Step> CreateStep(Resources& resources, Tuner& tuner,
                                 const std::vector<const Layer*>& layers,
                                 std::unique_ptr<const KernelList> list) {
  return std::make_unique<DeviceStep>(resources, tuner, layers, std::move(list));
}

}  // namespace tenon::gpu
