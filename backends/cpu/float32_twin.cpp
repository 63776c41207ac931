#include "cpu/float32_twin.h"

#include "cpu/encodings.h"
#include "cpu/row_loop.h"
#include "graph/evaluation.h"

namespace tenon::cpu {
namespace {

TensorInfo Widened(const TensorInfo& info) {
  return IsHalf(info.type) ? TensorInfo{DataType::Float32, info.shape} : info;
}

/// A recipe, so that only the packed form of the wider weights stays in memory.
Constant Widened(const Constant& constant) {
  const auto recipe = [constant] {
    const std::array<std::optional<Tensor>, 1> inputs{constant.Load()};
    return Evaluate(ops::Cast{}, inputs)[0];
  };
  return {Widened(constant.Info()), recipe, constant.Cost() + 1};
}

const Value* AddTwin(Graph& graph, const Value& value, bool is_shape_operand) {
  const bool widens = IsHalf(value.Info().type) && !is_shape_operand;
  if (const Constant* constant = value.GetConstant()) {
    return graph.AddConstant(widens ? Widened(*constant) : *constant);
  }
  return graph.AddInput({"", widens ? Widened(value.Info()) : value.Info(), {}});
}

/// Answers for the twin's values from the layer's, and for other values as before.
class TwinSpecialization final : public Specialization {
 public:
  TwinSpecialization(const Request& request, const Layer& twin)
      : original_(request.specialization) {
    const auto pair = [&](std::span<const Value* const> twins, std::span<const Value* const> own) {
      for (size_t slot = 0; slot < twins.size(); ++slot) {
        if (twins[slot] != nullptr) {
          TensorInfo info = twins[slot]->Info();
          info.shape = original_.InfoOf(*own[slot]).shape;
          entries_.push_back({twins[slot], own[slot], std::move(info)});
        }
      }
    };
    pair(twin.Inputs(), request.layer.Inputs());
    pair(twin.Outputs(), request.layer.Outputs());
  }

  const TensorInfo& InfoOf(const Value& value) const override {
    const auto entry = std::ranges::find(entries_, &value, &Entry::twin);
    return entry != entries_.end() ? entry->info : original_.InfoOf(value);
  }

  const TensorView* ValuesOf(const Value& value) const override {
    const auto entry = std::ranges::find(entries_, &value, &Entry::twin);
    const Value& own = entry != entries_.end() ? *entry->own : value;
    return own.Info().type == value.Info().type ? original_.ValuesOf(own) : nullptr;
  }

 private:
  struct Entry {
    const Value* twin;
    const Value* own;
    TensorInfo info;
  };

  const Specialization& original_;
  std::vector<Entry> entries_;
};

/// Widens inputs into scratch, runs the twin's routine there, and narrows its outputs.
class ThroughFloat32 final : public Routine {
 public:
  ThroughFloat32(const Request& request, const Layer& twin, const Implementation& implementation,
                 std::span<const Value* const> handles)
      : Routine("through_f32", request),
        specialization_(request, twin),
        inputs_(request.inputs.size()),
        outputs_(request.outputs.size()) {
    std::vector<Layout> inputs(request.inputs.begin(), request.inputs.end());
    for (int slot = 0; slot < std::ssize(inputs); ++slot) {
      if (IsHalf(inputs[slot].info.type) && !IsShapeOperand(twin.Op(), slot)) {
        inputs[slot] = Layout::Dense(Widened(inputs[slot].info));
        if (handles[slot] != nullptr) {
          widenings_.push_back(Convert(slot, request.inputs[slot], inputs[slot]));
        }
      }
    }
    std::vector<Layout> outputs(request.outputs.begin(), request.outputs.end());
    for (int slot = 0; slot < std::ssize(outputs); ++slot) {
      if (outputs[slot].info.type != twin.Output(slot)->Info().type) {
        outputs[slot] = Layout::Dense(Widened(outputs[slot].info));
        narrowings_.push_back(Convert(slot, outputs[slot], request.outputs[slot]));
      }
    }
    routine_ = implementation.plan(
        {request.resources, twin, request.fusion, specialization_, inputs, outputs});
    inner_scratch_ = Scratch().Reserve(routine_->ScratchBytes());
  }

  void Run(const Addresses& addresses) const override {
    std::ranges::copy(addresses.inputs, inputs_.begin());
    std::ranges::copy(addresses.outputs, outputs_.begin());
    for (const Conversion& widening : widenings_) {
      std::byte* floats = addresses.scratch + widening.floats;
      Run(widening, std::exchange(inputs_[widening.slot], floats), floats);
    }
    for (const Conversion& narrowing : narrowings_) {
      outputs_[narrowing.slot] = addresses.scratch + narrowing.floats;
    }
    routine_->Run({inputs_, outputs_, addresses.scratch + inner_scratch_});
    for (const Conversion& narrowing : narrowings_) {
      Run(narrowing, outputs_[narrowing.slot], addresses.outputs[narrowing.slot]);
    }
  }

 private:
  struct Conversion {
    int slot;
    /// Where the float32 side lies in scratch.
    size_t floats;
    RowLoop loop;
    RowKernel kernel;
  };

  Conversion Convert(int slot, const Layout& from, const Layout& to) {
    return {slot, Scratch().Reserve(Widened(from.info).ByteSize()), RowLoop(from, to),
            Kernels().find_cast(from.info.type, to.info.type)};
  }

  void Run(const Conversion& conversion, const std::byte* from, std::byte* to) const {
    conversion.loop.Run(Pool(), {from}, to, 1, conversion.kernel);
  }

  TwinSpecialization specialization_;
  std::vector<Conversion> widenings_;
  std::vector<Conversion> narrowings_;
  std::unique_ptr<Routine> routine_;
  size_t inner_scratch_ = 0;
  /// A routine belongs to one context, so it has one run at a time.
  mutable std::vector<const std::byte*> inputs_;
  mutable std::vector<std::byte*> outputs_;
};

}  // namespace

std::unique_ptr<Float32Twin> Float32Twin::For(const Layer& layer,
                                              const Implementation& implementation) {
  const auto is_half = [](const Value* value) {
    return value != nullptr && IsHalf(value->Info().type);
  };
  const bool has_halves =
      std::ranges::any_of(layer.Inputs(), is_half) || std::ranges::any_of(layer.Outputs(), is_half);
  if (!has_halves || implementation.supports(layer).supported) {
    return nullptr;
  }
  auto twin = std::make_unique<Float32Twin>();
  std::vector<const Value*> inputs;
  for (const Value* input : layer.Inputs()) {
    const bool is_shape_operand = IsShapeOperand(layer.Op(), static_cast<int>(inputs.size()));
    inputs.push_back(input != nullptr ? AddTwin(twin->graph_, *input, is_shape_operand) : nullptr);
  }
  std::optional<Encoding> encoding = layer.OutputEncoding();
  if (encoding && IsHalf(encoding->type)) {
    encoding = Encoding{};
  }
  const auto* dequantize = layer.Op().If<ops::Dequantize>();
  try {
    twin->layer_ = &twin->graph_.AddLayer(dequantize != nullptr ? ops::Dequantize{} : layer.Op(),
                                          std::move(inputs), encoding);
  } catch (const Error&) {
    return nullptr;  // The operator's attributes call for the narrower type.
  }
  const auto corresponds = [](const Value* own, const Value* other) {
    return other->Info().type == own->Info().type ||
           other->Info().type == Widened(own->Info()).type;
  };
  return std::ranges::equal(layer.Outputs(), twin->layer_->Outputs(), corresponds) &&
                 implementation.supports(*twin->layer_).supported
             ? std::move(twin)
             : nullptr;
}

std::unique_ptr<Routine> Float32Twin::Plan(const Request& request,
                                           const Implementation& implementation,
                                           std::span<const Value* const> handles) const {
  return std::make_unique<ThroughFloat32>(request, *layer_, implementation, handles);
}

}  // namespace tenon::cpu
