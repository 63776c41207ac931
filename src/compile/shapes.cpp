#include "compile/shapes.h"

#include <algorithm>
#include <cstring>
#include <utility>

#include "base/check.h"
#include "base/interruption.h"
#include "base/limits.h"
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
  Require(actual.GetEncoding() == promised.GetEncoding() && actual.shape.IsKnown() &&
              Fits(actual.shape, promised.shape),
          "with these inputs its output is {}, and the network needs {}", actual, promised);
}

bool AreEqual(const TensorView& known, const TensorView& values) {
  return known.Data() != nullptr && known.GetShape() == values.GetShape() &&
         std::memcmp(known.Data(), values.Data(), values.Info().ByteSize()) == 0;
}

}  // namespace

Shapes::Shapes(const Stage& stage) : stage_(stage), is_stale_(stage.graph.LayerCount()) {
  const Graph& graph = stage.graph;
  entries_.reserve(graph.ValueCount());
  for (int id = 0; id < graph.ValueCount(); ++id) {
    const Value& value = *graph.ValueById(id);
    entries_.push_back({TensorView(nullptr, value.Info())});
    if (value.GetConstant() != nullptr && stage.is_needed_by_plan[id]) {
      SetValues(value, value.GetConstant()->Load());
    }
  }
  for (const Layer* layer : graph.Layers()) {
    is_stale_[layer->Id()] = static_cast<uint8_t>(
        !IsBoundary(*layer) && (stage.is_shape_arithmetic[layer->Id()] || !IsSettled(*layer)));
  }
}

Operands Shapes::OperandsOf(const Layer& layer, std::vector<const TensorView*>& storage) const {
  storage.clear();
  for (const Value* input : layer.Inputs()) {
    storage.push_back(input != nullptr ? &entries_[input->Id()].view : nullptr);
  }
  return Operands(storage);
}

void Shapes::Replace(const Value& value, Entry entry) {
  Entry& present = entries_[value.Id()];
  if (is_complete_) {
    changes_.push_back({&value, present});
  }
  present = std::move(entry);
  for (const Layer* consumer : value.Consumers()) {
    is_stale_[consumer->Id()] = static_cast<uint8_t>(!consumer->Outputs().empty());
  }
}

void Shapes::SetShape(const Value& value, const Shape& shape) {
  if (const TensorInfo& info = InfoOf(value); shape != info.shape) {
    Replace(value, {TensorView(nullptr, {info.type, shape, info.quantization})});
  }
}

void Shapes::SetValues(const Value& value, const TensorView& values) {
  if (!AreEqual(entries_[value.Id()].view, values)) {
    const TensorInfo& info = InfoOf(value);
    SetValues(value, Tensor(values).WithInfo({info.type, values.GetShape(), info.quantization}));
  }
}

void Shapes::SetValues(const Value& value, Tensor values) {
  if (!AreEqual(entries_[value.Id()].view, values.View())) {
    const auto owner = std::make_shared<const Tensor>(std::move(values));
    Replace(value, {owner->View(), owner});
  }
}

void Shapes::Revisit(const Layer& layer) {
  const Operands operands = OperandsOf(layer, operands_);
  std::vector<TensorInfo> outputs = InferOutputs(layer.Op(), operands, layer.OutputEncoding());
  int slot = 0;
  for (const TensorInfo& output : outputs) {
    RequireAsPromised(output, layer.Output(slot++)->Info());
  }
  slot = 0;
  if (!stage_.is_shape_arithmetic[layer.Id()]) {
    for (const TensorInfo& output : outputs) {
      SetShape(*layer.Output(slot++), output.shape);
    }
    return;
  }
  for (const TensorInfo& output : outputs) {
    computed_bytes_ += output.ByteSize();
  }
  RequireSupported(computed_bytes_ <= kMaxPlannedBytes,
                   "the arithmetic that decides shapes takes more than {} MiB",
                   kMaxPlannedBytes >> 20);
  for (Tensor& output : EvaluateAs(layer.Op(), operands, std::move(outputs))) {
    SetValues(*layer.Output(slot++), std::move(output));
  }
}

void Shapes::Propagate() {
  // A stage's layers were added in order of execution, so their ids are in that order.
  for (int id = 0; id < std::ssize(is_stale_); ++id) {
    if (is_stale_[id] != 0) {
      is_stale_[id] = 0;
      ++revisited_layers_;
      CountWork(kCyclesToPlanLayer);
      const Layer& layer = stage_.graph.LayerById(id);
      WithContext([&] { Revisit(layer); }, [&] { return ToString(layer); });
    }
  }
}

void Shapes::Update(std::span<const TensorView> inputs) {
  changes_.clear();
  revisited_layers_ = 0;
  computed_bytes_ = 0;
  try {
    for (int index = 0; index < std::ssize(inputs); ++index) {
      const Value& value = *stage_.graph.InputLayer(index).Output();
      stage_.is_needed_by_plan[value.Id()] ? SetValues(value, inputs[index])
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
  return std::cmp_greater(2 * revisited_layers_, is_stale_.size() - boundaries);
}

void Shapes::Revert() {
  for (Change& change : changes_) {
    entries_[change.value->Id()] = std::move(change.before);
  }
  changes_.clear();
  std::ranges::fill(is_stale_, 0);
}

}  // namespace tenon
