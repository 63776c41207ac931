// Where routines meet the SDK: steps plan them, and workloads give them addresses.
#include "cpu/step.h"

#include <algorithm>
#include <array>

#include "cpu/float32_twin.h"
#include "cpu/routines/routines.h"
#include "graph/evaluation.h"

namespace tenon::cpu {
namespace {

std::byte* AddressOf(TensorHandle* handle) {
  return handle != nullptr ? static_cast<std::byte*>(ScopedMap(*handle).Data()) : nullptr;
}

class CpuWorkload final : public BaseWorkload<std::unique_ptr<Routine>> {
 public:
  CpuWorkload(std::string name, std::unique_ptr<Routine> routine, bool reads_data,
              const WorkloadSetup& setup)
      : BaseWorkload(std::move(name), std::move(routine), setup),
        reads_data_(reads_data),
        inputs_(setup.inputs.size()),
        outputs_(setup.outputs.size()) {}

  MemoryRequirements GetMemoryRequirements() const override { return {GetData()->ScratchBytes()}; }
  void Execute() override { GetData()->Run({inputs_, outputs_, scratch_}); }

 private:
  void Reconfigure() override {
    if (reads_data_) {
      std::ranges::transform(Inputs(), inputs_.begin(), AddressOf);
    }
    std::ranges::transform(Outputs(), outputs_.begin(), AddressOf);
    scratch_ = AddressOf(Scratch());
  }

  bool reads_data_;
  std::vector<const std::byte*> inputs_;
  std::vector<std::byte*> outputs_;
  std::byte* scratch_ = nullptr;
};

/// A fused step's layers one by one, with the values between them in scratch. It is for an `Add`
/// that turned out to broadcast.
class Unfused final : public Routine {
 public:
  Unfused(const Request& request, const Step& step) : Routine("unfused", request) {
    size_t shared_bytes = 0;
    Layout between;
    for (const Layer* layer : step.Layers()) {
      Stage stage;
      std::vector<Layout> inputs;
      for (const Value* value : layer->Inputs()) {
        const int slot = layer == &request.layer            ? static_cast<int>(inputs.size())
                         : value == request.fusion.residual ? kResidualSlot
                         : value == request.fusion.slopes   ? kSlopesSlot
                                                            : kPreviousStage;
        stage.slots.push_back(slot);
        inputs.push_back(slot == kPreviousStage ? between : request.inputs[slot]);
      }
      const bool is_last = layer == step.Layers().back();
      between = is_last ? request.outputs[0]
                        : Layout::Dense(request.specialization.InfoOf(*layer->Output()));
      stage.output = Scratch().Reserve(is_last ? 0 : between.info.ByteSize());
      stage.routine = FindImplementation(layer->Op())
                          ->plan({request.resources,
                                  *layer,
                                  {},
                                  request.specialization,
                                  inputs,
                                  std::span(&between, 1)});
      shared_bytes = std::max(shared_bytes, stage.routine->ScratchBytes());
      stages_.push_back(std::move(stage));
    }
    shared_ = Scratch().Reserve(shared_bytes);
  }

  void Run(const Addresses& addresses) const override {
    std::byte* between = nullptr;
    for (const Stage& stage : stages_) {
      std::array<const std::byte*, kResidualSlot> inputs{};
      std::ranges::transform(stage.slots, inputs.begin(), [&](int slot) {
        return slot == kPreviousStage ? between : addresses.inputs[slot];
      });
      between = &stage == &stages_.back() ? addresses.outputs[0] : addresses.scratch + stage.output;
      stage.routine->Run({inputs, std::span(&between, 1), addresses.scratch + shared_});
    }
  }

 private:
  static constexpr int kPreviousStage = -1;

  struct Stage {
    std::unique_ptr<Routine> routine;
    /// The step's slot for each of the layer's inputs.
    std::vector<int> slots;
    size_t output = 0;
  };

  std::vector<Stage> stages_;
  size_t shared_ = 0;
};

std::vector<const Layer*> LayersOf(const Layer& head, const Fusion& fusion) {
  std::vector<const Layer*> layers{&head, fusion.first, fusion.add, fusion.last};
  std::erase(layers, nullptr);
  return layers;
}

/// The values by slot, before those that need no handle are left out.
std::vector<const Value*> OperandsOf(const Layer& head, const Fusion& fusion) {
  std::vector<const Value*> operands(head.Inputs().begin(), head.Inputs().end());
  if (fusion.residual != nullptr || fusion.slopes != nullptr) {
    operands.resize(kSlopesSlot + 1);
    operands[kResidualSlot] = fusion.residual;
    operands[kSlopesSlot] = fusion.slopes;
  }
  return operands;
}

std::vector<const Value*> InputsOf(const Layer& head, const Fusion& fusion) {
  std::vector<const Value*> inputs = OperandsOf(head, fusion);
  for (int slot = 0; slot < std::ssize(head.Inputs()); ++slot) {
    if (IsShapeOperand(head.Op(), slot)) {
      inputs[slot] = nullptr;
    }
  }
  const Implementation& implementation = *FindImplementation(head.Op());
  for (const int slot : {implementation.packs_weights ? 1 : -1, implementation.other_weights}) {
    const Value* weights = slot >= 0 ? head.Input(slot) : nullptr;
    if (weights != nullptr && weights->GetConstant() != nullptr) {
      inputs[slot] = nullptr;
    }
  }
  return inputs;
}

class CpuStep final : public Step {
 public:
  CpuStep(const Resources& resources, const Layer& head, const Fusion& fusion)
      : Step(LayersOf(head, fusion), InputsOf(head, fusion)),
        resources_(resources),
        head_(head),
        fusion_(fusion),
        implementation_(*FindImplementation(head.Op())),
        twin_(Float32Twin::For(head, implementation_)) {}

  std::unique_ptr<Workload> CreateWorkload(const WorkloadSetup& setup) const override {
    std::vector<Layout> inputs;
    for (const Value* value : OperandsOf(head_, fusion_)) {
      const TensorHandle* handle = setup.inputs[inputs.size()];
      inputs.push_back(handle != nullptr  ? Layout{handle->Info(), handle->GetStrides()}
                       : value != nullptr ? Layout::Dense(setup.specialization.InfoOf(*value))
                                          : Layout{});
    }
    std::vector<Layout> outputs;
    for (const TensorHandle* handle : setup.outputs) {
      outputs.push_back({handle->Info(), handle->GetStrides()});
    }
    const Request request{resources_, head_, fusion_, setup.specialization, inputs, outputs};
    std::unique_ptr<Routine> routine =
        AddBroadcasts(setup.specialization) ? std::make_unique<Unfused>(request, *this)
        : twin_ != nullptr                  ? twin_->Plan(request, implementation_, Inputs())
                                            : implementation_.plan(request);
    std::string name(routine->Name());
    return std::make_unique<CpuWorkload>(std::move(name), std::move(routine),
                                         head_.Op().GetDefinition().reads_data, setup);
  }

  bool AcceptsStrides(const Value& value, const Strides& strides,
                      const Specialization& specialization) const override {
    const Layout layout{specialization.InfoOf(value), strides};
    if (IsDense(layout.info.shape, strides)) {
      return true;
    }
    if (implementation_.accepts == nullptr) {
      return false;
    }
    for (int slot = 0; slot < std::ssize(Inputs()); ++slot) {
      if (Inputs()[slot] == &value && !implementation_.accepts(slot, layout)) {
        return false;
      }
    }
    return value.Producer() != Layers().back() || implementation_.accepts(-1, layout);
  }

  bool CanOverwriteInput(int slot, const Specialization& /*specialization*/) const override {
    // A product reads each element of its residual once, just before it writes that position.
    const bool is_updated = (fusion_.residual != nullptr && slot == kResidualSlot) ||
                            (implementation_.updates_data && slot == 0);
    return implementation_.is_elementwise ||
           (is_updated && std::ranges::count(Inputs(), Inputs()[slot]) == 1);
  }

 private:
  bool AddBroadcasts(const Specialization& specialization) const {
    return fusion_.residual != nullptr && specialization.InfoOf(*fusion_.residual).shape !=
                                              specialization.InfoOf(*head_.Output()).shape;
  }

  const Resources& resources_;
  const Layer& head_;
  Fusion fusion_;
  const Implementation& implementation_;
  std::unique_ptr<Float32Twin> twin_;
};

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

std::unique_ptr<Step> CreateStep(const Resources& resources, const Layer& head,
                                 const Fusion& fusion) {
  return std::make_unique<CpuStep>(resources, head, fusion);
}

}  // namespace tenon::cpu
