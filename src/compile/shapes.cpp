#include "compile/shapes.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/check.h"
#include "base/interruption.h"
#include "base/limits.h"
#include "base/lists.h"
#include "compile/twins.h"
#include "graph/evaluation.h"

namespace tenon {
namespace {

/// Whether the graph has already inferred and checked all there is to know of the layer.
bool IsSettled(const Layer& layer) {
  for (int slot = 0; slot < std::ssize(layer.Inputs()); ++slot) {
    const Value* input = layer.Input(slot);
    if (input != nullptr && input->GetConstant() == nullptr &&
        (!input->Info().shape.IsKnown() || IsShapeOperand(layer.Op(), slot))) {
      return false;
    }
  }
  return std::ranges::all_of(layer.Outputs(),
                             [](const Value* output) { return output->Info().shape.IsKnown(); });
}

/// Back ends prepared for what the graph promised, so the promise must hold.
void RequireAsPromised(const TensorInfo& actual, const TensorInfo& promised) {
  Require(actual.type == promised.type && actual.quantization == promised.quantization &&
              actual.shape.IsKnown() && Fits(actual.shape, promised.shape),
          "with these inputs its output is {}, and the network needs {}", actual, promised);
}

bool AreEqual(const TensorView& known, const TensorView& values) {
  return known.Data() != nullptr && known.GetShape() == values.GetShape() &&
         std::memcmp(known.Data(), values.Data(), values.Info().ByteSize()) == 0;
}

}  // namespace

/// The graph as an update walks it, in ids. Each run pushes the layers and values out of the
/// caches.
struct Shapes::Wiring {
  /// A value of a layer's, and the one in its place in the twin.
  struct Pair {
    int mine;
    int theirs;
    bool is_shape_operand = false;
  };

  explicit Wiring(const Graph& graph) {
    for (int index = 0; index < std::ssize(graph.InputPorts()); ++index) {
      inputs.push_back(graph.InputLayer(index).Output()->Id());
    }
    for (int id = 0; id < graph.ValueCount(); ++id, readers.EndList()) {
      for (const Layer* reader : graph.ValueById(id)->Consumers()) {
        if (!reader->Outputs().empty()) {
          readers.Add(reader->Id());
        }
      }
    }
  }

  void AddTwin(const Layer& layer, const Layer& twin) {
    for (int slot = 0; slot < std::ssize(layer.Inputs()); ++slot) {
      const Value* input = layer.Input(slot);
      const bool is_shape_operand = IsShapeOperand(layer.Op(), slot);
      if (input != twin.Input(slot) && (is_shape_operand || !input->Info().shape.IsKnown())) {
        twin_inputs.Add({input->Id(), twin.Input(slot)->Id(), is_shape_operand});
      }
    }
    for (int slot = 0; slot < std::ssize(layer.Outputs()); ++slot) {
      twin_outputs.Add({layer.Output(slot)->Id(), twin.Output(slot)->Id()});
    }
  }

  std::vector<int> inputs;
  /// By value: the layers that read it, and have outputs.
  Lists<int> readers;
  /// By layer, and empty if it has no twin. Inputs that cannot differ are left out.
  Lists<Pair> twin_inputs;
  Lists<Pair> twin_outputs;
};

Shapes::Shapes(const Stage& stage)
    : stage_(stage),
      values_(stage.graph.ValueCount()),
      tags_(values_.size()),
      next_tag_(tags_.size()),
      is_stale_(stage.graph.LayerCount()) {
  const Graph& graph = stage.graph;
  std::iota(tags_.begin(), tags_.end(), 0);
  views_.reserve(graph.ValueCount());
  for (int id = 0; id < graph.ValueCount(); ++id) {
    const Value& value = *graph.ValueById(id);
    views_.emplace_back(nullptr, value.Info());
    if (value.GetConstant() != nullptr && stage.is_needed_by_plan[id]) {
      const auto values = std::make_shared<const Tensor>(value.GetConstant()->Load());
      Set(id, values->Info().shape, values);
    }
  }
  const auto wiring = std::make_shared<Wiring>(graph);
  std::vector<const Layer*> open;
  for (int id = 0; id < graph.LayerCount(); ++id) {
    const Layer& layer = graph.LayerById(id);
    const bool is_computed = stage.is_shape_arithmetic[id];
    const bool is_open = !IsBoundary(layer) && !is_computed && !IsSettled(layer);
    is_stale_[id] = static_cast<uint8_t>(is_computed || is_open);
    if (is_open) {
      if (const Layer* twin = FindTwin(layer, open)) {
        wiring->AddTwin(layer, *twin);
      }
      open.push_back(&layer);
    }
    wiring->twin_inputs.EndList();
    wiring->twin_outputs.EndList();
  }
  wiring_ = wiring;
}

Operands Shapes::OperandsOf(const Layer& layer, std::vector<const TensorView*>& storage) const {
  storage.clear();
  for (const Value* input : layer.Inputs()) {
    storage.push_back(input != nullptr ? &views_[input->Id()] : nullptr);
  }
  return Operands(storage);
}

int64_t Shapes::CountOperations(const Layer& layer) const {
  std::vector<TensorInfo> outputs;
  for (const Value* output : layer.Outputs()) {
    outputs.push_back(InfoOf(*output));
  }
  std::vector<const TensorView*> storage;
  const auto count = layer.Op().GetDefinition().count_operations;
  return count != nullptr ? count(layer.Op(), OperandsOf(layer, storage), outputs)
                          : outputs[0].shape.ElementCount();
}

void Shapes::Set(int value, const Shape& shape, std::shared_ptr<const Tensor> values) {
  TensorView& view = views_[value];
  view = {values != nullptr ? values->Data() : nullptr,
          {view.Type(), shape, view.Info().quantization}};
  values_[value] = std::move(values);
  tags_[value] = next_tag_++;
}

void Shapes::NoteChange(int value) {
  if (is_complete_) {
    changes_.emplace_back(value, InfoOf(value).shape, values_[value]);
  }
  for (const int reader : wiring_->readers[value]) {
    is_stale_[reader] = 1;
  }
}

void Shapes::SetShape(int value, const Shape& shape) {
  if (shape != InfoOf(value).shape) {
    NoteChange(value);
    // The view is this object's own, and has no data to go with the shape.
    const_cast<Shape&>(InfoOf(value).shape) = shape;
    tags_[value] = next_tag_++;
  }
}

bool Shapes::HaveSameShape(int value, int other) {
  if (tags_[value] != tags_[other] && InfoOf(value).shape == InfoOf(other).shape) {
    tags_[value] = tags_[other];
  }
  return tags_[value] == tags_[other];
}

void Shapes::SetValues(int value, const TensorView& values) {
  if (!AreEqual(views_[value], values)) {
    SetValues(value, Tensor(values));
  }
}

void Shapes::SetValues(int value, Tensor values) {
  if (!AreEqual(views_[value], values.View())) {
    const auto owner = std::make_shared<const Tensor>(std::move(values));
    NoteChange(value);
    Set(value, owner->Info().shape, owner);
  }
}

bool Shapes::FollowTwin(int layer) {
  const auto are_equal = [&](const Wiring::Pair& pair) {
    return pair.is_shape_operand ? AreEqual(views_[pair.mine], views_[pair.theirs])
                                 : HaveSameShape(pair.mine, pair.theirs);
  };
  const std::span<const Wiring::Pair> outputs = wiring_->twin_outputs[layer];
  if (outputs.empty() || !std::ranges::all_of(wiring_->twin_inputs[layer], are_equal)) {
    return false;
  }
  for (const Wiring::Pair& pair : outputs) {
    if (tags_[pair.mine] != tags_[pair.theirs]) {
      SetShape(pair.mine, InfoOf(pair.theirs).shape);
      tags_[pair.mine] = tags_[pair.theirs];
    }
  }
  return true;
}

void Shapes::Revisit(const Layer& layer) {
  const Operands operands = OperandsOf(layer, operands_);
  std::vector<TensorInfo> outputs = InferOutputs(layer.Op(), operands, layer.OutputEncoding());
  const bool is_computed = stage_.is_shape_arithmetic[layer.Id()];
  for (int slot = 0; const TensorInfo& output : outputs) {
    const Value& value = *layer.Output(slot++);
    RequireAsPromised(output, value.Info());
    if (is_computed) {
      computed_bytes_ += output.ByteSize();
    } else {
      SetShape(value.Id(), output.shape);
    }
  }
  if (!is_computed) {
    return;
  }
  RequireSupported(computed_bytes_ <= kMaxPlannedBytes,
                   "the arithmetic that decides shapes takes more than {} MiB",
                   kMaxPlannedBytes >> 20);
  for (int slot = 0; Tensor & output : EvaluateAs(layer.Op(), operands, std::move(outputs))) {
    SetValues(layer.Output(slot++)->Id(), std::move(output));
  }
}

void Shapes::Propagate() {
  // A stage's layers were added in order of execution, so their ids are in that order.
  uint8_t* const first = is_stale_.data();
  uint8_t* const end = first + is_stale_.size();
  for (uint8_t* flag = first; (flag = static_cast<uint8_t*>(std::memchr(flag, 1, end - flag)));) {
    *flag = 0;
    const int id = revisited_.emplace_back(static_cast<int>(flag - first));
    if (!FollowTwin(id)) {
      CountWork(kCyclesToPlanLayer);
      const Layer& layer = stage_.graph.LayerById(id);
      WithContext([&] { Revisit(layer); }, [&] { return ToString(layer); });
    }
  }
}

void Shapes::Update(std::span<const TensorView> inputs) {
  changes_.clear();
  revisited_.clear();
  computed_bytes_ = 0;
  try {
    for (int index = 0; index < std::ssize(inputs); ++index) {
      const int value = wiring_->inputs[index];
      stage_.is_needed_by_plan[value] ? SetValues(value, inputs[index])
                                      : SetShape(value, inputs[index].GetShape());
    }
    Propagate();
  } catch (...) {
    Revert();
    throw;
  }
  is_complete_ = true;
}

bool Shapes::ReachedMostLayers() const {
  const size_t boundaries = stage_.input_variables.size() + stage_.output_variables.size();
  return 2 * revisited_.size() > is_stale_.size() - boundaries;
}

void Shapes::Revert() {
  for (Change& change : changes_) {
    Set(change.value, change.shape, std::move(change.values));
  }
  changes_.clear();
  std::ranges::fill(is_stale_, 0);
}

}  // namespace tenon
