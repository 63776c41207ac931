// Where routines meet the SDK: steps plan them, and workloads give them addresses.
#include "cpu/step.h"

#include <algorithm>

#include "cpu/fusion/chain.h"
#include "cpu/routines.h"
#include "graph/evaluation.h"
#include "sdk/host_handle.h"

namespace tenon::cpu {
namespace {

std::byte* AddressOf(const TensorHandle* handle) {
  return handle != nullptr ? HostHandle(*handle).Address() : nullptr;
}

const Implementation& ImplementationOf(const FusionGroup& group) {
  return *FindImplementation(group.head->Op());
}

/// One of a step's inputs, which are its groups' operands one after another.
struct Operand {
  const Implementation* implementation;
  /// Among the group's own.
  int index;
  /// Null if it is left out, or carried from the group before.
  const Value* value;
  bool has_handle;
};

/// What a step is made of.
struct Parts {
  std::vector<const Layer*> layers;
  std::vector<Link> links;
  std::vector<Operand> slots;
  /// By slot.
  std::vector<const Value*> handles;
};

void AddGroup(const FusionGroup& group, Parts& parts) {
  const Implementation& implementation = ImplementationOf(group);
  const Value* carried = parts.links.empty() ? nullptr : parts.links.back().group.Output();
  Link& link = parts.links.emplace_back(Link{group, {}});
  const std::vector<const Value*> operands = group.Operands();
  link.slots.reserve(operands.size());
  parts.slots.reserve(parts.slots.size() + operands.size());
  parts.handles.reserve(parts.slots.capacity());
  for (int index = 0; index < std::ssize(operands); ++index) {
    const Value* value = operands[index];
    const bool is_weights =
        index == (implementation.packs_weights ? 1 : -1) || index == implementation.other_weights;
    const bool is_packed = is_weights && value != nullptr && value->GetConstant() != nullptr;
    const bool is_shape =
        index < std::ssize(group.head->Inputs()) && IsShapeOperand(group.head->Op(), index);
    const bool is_carried = value != nullptr && value == carried;
    link.slots.push_back(is_carried ? Link::kCarried : static_cast<int>(parts.slots.size()));
    const Operand& slot = parts.slots.emplace_back(
        Operand{&implementation, index, is_carried ? nullptr : value, !is_packed && !is_shape});
    parts.handles.push_back(slot.has_handle ? slot.value : nullptr);
  }
  const std::vector<const Layer*> layers = group.Layers();
  parts.layers.insert(parts.layers.end(), layers.begin(), layers.end());
}

class CpuStep final : public Step {
 public:
  CpuStep(const Resources& resources, Parts parts)
      : Step(std::move(parts.layers), std::move(parts.handles)),
        resources_(resources),
        slots_(std::move(parts.slots)),
        links_(std::move(parts.links)),
        first_(links_.front().group),
        last_(links_.back().group) {
    for (const Operand& slot : slots_) {
      has_hidden_shapes_ |=
          slot.value != nullptr && !slot.has_handle && !slot.value->Info().shape.IsKnown();
    }
  }

  std::unique_ptr<Workload> CreateWorkload(const WorkloadSetup& setup) const override;

  /// Those of the inputs, and then of the outputs.
  std::vector<Layout> FindLayouts(const WorkloadSetup& setup) const {
    std::vector<Layout> layouts;
    layouts.reserve(slots_.size() + setup.outputs.size());
    for (const Operand& slot : slots_) {
      const TensorHandle* handle = setup.inputs[layouts.size()];
      layouts.push_back(handle != nullptr ? Layout{handle->Info(), handle->GetStrides()}
                        : slot.value != nullptr
                            ? Layout::Dense(setup.specialization.InfoOf(*slot.value))
                            : Layout{});
    }
    for (const TensorHandle* handle : setup.outputs) {
      layouts.push_back({handle->Info(), handle->GetStrides()});
    }
    return layouts;
  }

  /// The same in place, if every input that can change has a handle.
  void UpdateLayouts(const WorkloadSetup& setup, std::vector<Layout>& layouts) const {
    const auto update = [](Layout& layout, const TensorHandle& handle) {
      layout.info.shape = HostHandle(handle).GetShape();
      layout.strides = HostHandle(handle).GetStrides();
    };
    if (layouts.empty() || has_hidden_shapes_) {
      layouts = FindLayouts(setup);
      return;
    }
    for (size_t slot = 0; slot < setup.inputs.size(); ++slot) {
      if (setup.inputs[slot] != nullptr) {
        update(layouts[slot], *setup.inputs[slot]);
      }
    }
    for (size_t slot = 0; slot < setup.outputs.size(); ++slot) {
      update(layouts[slots_.size() + slot], *setup.outputs[slot]);
    }
  }

  /// Makes `routine` suit the layouts: by resizing it, if there is one and it can.
  void Plan(const Specialization& shapes, std::span<const Layout> layouts,
            std::unique_ptr<Routine>& routine) const {
    const Request request{resources_,
                          *first_.head,
                          first_.fusion,
                          shapes,
                          layouts.first(slots_.size()),
                          layouts.subspan(slots_.size())};
    if (routine != nullptr && routine->Resize(request)) {
      return;
    }
    // Tables and packed weights are the same whatever the mode of the application's thread.
    const ScopedFloatMode mode(FloatMode::Standard());
    routine = links_.size() > 1 ? PlanChain(request, links_) : PlanGroup(request);
  }

  bool AcceptsStrides(const Value& value, const Strides& strides,
                      const Specialization& specialization) const override {
    const Layout layout{specialization.InfoOf(value), strides};
    const auto accepts = [&](const Implementation& implementation, int slot) {
      return implementation.accepts != nullptr && implementation.accepts(slot, layout);
    };
    const auto suits = [&](const Operand& slot) {
      return slot.value != &value || !slot.has_handle || accepts(*slot.implementation, slot.index);
    };
    return IsDense(layout.info.shape, strides) ||
           (std::ranges::all_of(slots_, suits) &&
            (value.Producer() != Layers().back() || accepts(ImplementationOf(last_), -1)));
  }

  bool CanOverwriteInput(int position, const Specialization& /*specialization*/) const override {
    // A product reads each element of its residual once, just before it writes that position.
    const Operand& slot = slots_[position];
    const bool is_residual =
        last_.fusion.residual != nullptr && position == links_.back().slots[kResidualSlot];
    const bool is_updated = is_residual || (slot.implementation->updates_data && position == 0);
    const auto is_elementwise = [](const Operand& any) {
      return any.implementation->is_elementwise;
    };
    return std::ranges::all_of(slots_, is_elementwise) ||
           (is_updated && std::ranges::count(Inputs(), slot.value) == 1);
  }

 private:
  const Resources& resources_;
  std::vector<Operand> slots_;
  std::vector<Link> links_;
  const FusionGroup& first_;
  const FusionGroup& last_;
  /// An input that has no handle has a shape that may change.
  bool has_hidden_shapes_ = false;
};

class CpuWorkload final : public WorkloadWithHandles {
 public:
  CpuWorkload(const CpuStep& step, const WorkloadSetup& setup)
      : WorkloadWithHandles("cpu", setup),
        step_(step),
        reads_data_(step.Layers().front()->Op().GetDefinition().reads_data),
        inputs_(setup.inputs.size()),
        outputs_(setup.outputs.size()) {
    layouts_ = step.FindLayouts(setup);
    step.Plan(setup.specialization, layouts_, routine_);
    const auto is_fixed = [](const Value* value) { return value->Info().shape.IsKnown(); };
    if (std::ranges::all_of(step.Outputs(), is_fixed)) {
      layouts_ = std::vector<Layout>();
    }
  }

  std::string_view GetName() const override { return routine_->Name(); }
  MemoryRequirements GetMemoryRequirements() const override { return {routine_->ScratchBytes()}; }

  bool Resize(const WorkloadSetup& setup) override {
    // The last run has pushed these out of the caches, and they can arrive together.
    const auto bytes = std::as_bytes(std::span(layouts_));
    for (size_t offset = 0; offset < bytes.size(); offset += 64) {
      __builtin_prefetch(&bytes[offset], 1);
    }
    step_.UpdateLayouts(setup, layouts_);
    step_.Plan(setup.specialization, layouts_, routine_);
    return true;
  }

  void ReplaceInputTensorHandle(TensorHandle* handle, int slot) override {
    if (slot >= 0 && slot < std::ssize(inputs_) && inputs_[slot] != nullptr &&
        handle == Inputs()[slot]) {
      inputs_[slot] = HostHandle(*handle).Address();
    } else {
      WorkloadWithHandles::ReplaceInputTensorHandle(handle, slot);
    }
  }

  void Execute() override {
    const ScopedFloatMode mode = routine_->EnterFloatMode();
    routine_->Run({inputs_, outputs_, scratch_});
  }

 private:
  void Reconfigure() override {
    if (reads_data_) {
      std::ranges::transform(Inputs(), inputs_.begin(), AddressOf);
    }
    std::ranges::transform(Outputs(), outputs_.begin(), AddressOf);
    scratch_ = AddressOf(Scratch());
  }

  const CpuStep& step_;
  bool reads_data_;
  std::unique_ptr<Routine> routine_;
  /// Kept if the shapes are open.
  std::vector<Layout> layouts_;
  std::vector<const std::byte*> inputs_;
  std::vector<std::byte*> outputs_;
  std::byte* scratch_ = nullptr;
};

std::unique_ptr<Workload> CpuStep::CreateWorkload(const WorkloadSetup& setup) const {
  return std::make_unique<CpuWorkload>(*this, setup);
}

}  // namespace

Request::ShapeOperands::ShapeOperands(const Request& request) {
  views_.reserve(request.layer.Inputs().size());
  for (const Value* value : request.layer.Inputs()) {
    if (value == nullptr) {
      pointers_.push_back(nullptr);
    } else if (const TensorView* known = request.specialization.ValuesOf(*value)) {
      pointers_.push_back(known);
    } else {
      pointers_.push_back(&views_.emplace_back(nullptr, request.specialization.InfoOf(*value)));
    }
  }
}

std::unique_ptr<Step> CreateStep(const Resources& resources, std::span<const FusionGroup> groups) {
  Parts parts;
  parts.links.reserve(groups.size());
  for (const FusionGroup& group : groups) {
    AddGroup(group, parts);
  }
  return std::make_unique<CpuStep>(resources, std::move(parts));
}

}  // namespace tenon::cpu
