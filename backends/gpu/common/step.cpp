#include "gpu/common/step.h"

#include <algorithm>
#include <array>
#include <unordered_set>

#include "gpu/common/device_queue.h"

namespace tenon::gpu {
namespace {

struct PlannedLaunch {
  Dispatch dispatch;
  std::vector<Location> locations;
  std::optional<std::array<Location, 2>> ends;
  bool is_needed = true;
};

class DeviceWorkload final : public WorkloadWithHandles {
 public:
  DeviceWorkload(std::string name, const WorkloadSetup& setup, const Frame& frame,
                 std::vector<PlannedLaunch> launches)
      : WorkloadWithHandles(std::move(name), setup),
        resources_(frame.resources),
        queue_(frame.queue),
        scratch_bytes_(frame.scratch_bytes),
        reports_status_(frame.reports_status),
        launches_(std::move(launches)) {}

  MemoryRequirements GetMemoryRequirements() const override { return {scratch_bytes_}; }

  void Execute() override {
    if (reports_status_) {
      queue_.ExpectStatus();
    }
    for (const PlannedLaunch& launch : launches_) {
      if (launch.is_needed) {
        resources_.GetDevice().Submit(launch.dispatch);
      }
    }
  }

 private:
  void Reconfigure() override {
    for (PlannedLaunch& launch : launches_) {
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
  size_t scratch_bytes_;
  bool reports_status_;
  std::vector<PlannedLaunch> launches_;
};

/// Some layers as kernels.
struct KernelList {
  KernelList(Resources& resources, std::span<const Layer* const> layers) : nodes(layers) {
    for (const Node& node : nodes.Nodes()) {
      if (kernels.empty() || !kernels.back().TryToAppend(node)) {
        kernels.emplace_back(resources, node);
      }
    }
  }

  NodeList nodes;
  std::deque<FusedKernel> kernels;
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
    Frame frame{resources_, setup.specialization, static_cast<DeviceQueue&>(setup.queue)};
    std::vector<PlannedLaunch> launches;
    std::string name;
    for (const FusedKernel& fused : list_->kernels) {
      name += Format("{}{}", name.empty() ? "" : ", ", fused.GetKernel().name);
      if (PlaceTensors(fused, setup, frame)) {
        AddLaunches(fused, frame, launches);
      }
    }
    return std::make_unique<DeviceWorkload>(name, setup, frame, std::move(launches));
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
  bool PlaceTensors(const FusedKernel& fused, const WorkloadSetup& setup, Frame& frame) const {
    const auto info_of = [&](const Operand& input) { return frame.tensors.at(&input).layout.info; };
    bool stores = false;
    for (const Node* node : fused.Nodes()) {
      for (const Operand* input : node->inputs) {
        if (input != nullptr && !frame.tensors.contains(input)) {
          frame.tensors.emplace(input, PlaceValue(*input->value, setup));
        }
      }
      for (const Operand* output : node->outputs) {
        PlacedTensor tensor = output->value != nullptr
                                  ? PlaceValue(*output->value, setup)
                                  : PlacedTensor{Layout(Infer(*node, info_of)), {}};
        const bool is_last = node == fused.Nodes().back();
        if (is_last && (output->value == nullptr || &fused != &list_->kernels.back())) {
          tensor.location = frame.ReserveScratch(tensor.layout.Bytes());
        }
        stores = stores || (is_last && tensor.location.bytes > 0);
        frame.tensors.emplace(output, tensor);
      }
    }
    return stores;
  }

  void AddLaunches(const FusedKernel& fused, Frame& frame,
                   std::vector<PlannedLaunch>& launches) const {
    const size_t form = tuner_.Choose(fused, frame);
    for (const Launch& launch : fused.Plan(frame, form)) {
      const std::vector<Location>& locations = launch.Locations();
      for (const Location& location : locations) {
        resources_.CheckedRange(nullptr, 0, location.bytes);
      }
      if (std::vector<int32_t> parameters = launch.Parameters(); parameters[0] > 0) {
        launches.push_back(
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

/// The one layer that reads the one result, however many times, or null.
const Layer* SoleReader(const Layer& layer) {
  if (layer.Outputs().size() != 1 || layer.Output()->Consumers().empty()) {
    return nullptr;
  }
  const std::span<const Layer* const> readers = layer.Output()->Consumers();
  return std::ranges::count(readers, readers[0]) == std::ssize(readers) ? readers[0] : nullptr;
}

}  // namespace

void RequireKernels(Resources& resources, const Layer& layer) {
  const KernelList trial(resources, std::array{&layer});
}

std::vector<std::unique_ptr<Step>> CreateSteps(Resources& resources, Tuner& tuner,
                                               const Subgraph& subgraph) {
  std::vector<std::unique_ptr<Step>> steps;
  std::unordered_set<const Layer*> taken;
  for (const Layer* first : subgraph.Layers()) {
    if (!taken.insert(first).second) {
      continue;
    }
    std::vector<const Layer*> layers{first};
    auto list = std::make_unique<KernelList>(resources, layers);
    while (const Layer* next = SoleReader(*layers.back())) {
      layers.push_back(next);
      auto longer = subgraph.Contains(next) && !taken.contains(next)
                        ? std::make_unique<KernelList>(resources, layers)
                        : nullptr;
      if (longer == nullptr || longer->kernels.size() > list->kernels.size()) {
        layers.pop_back();
        break;
      }
      taken.insert(next);
      list = std::move(longer);
    }
    steps.push_back(std::make_unique<DeviceStep>(resources, tuner, layers, std::move(list)));
  }
  return steps;
}

}  // namespace tenon::gpu
