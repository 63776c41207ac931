#include "graph.h"

#include <algorithm>
#include <unordered_map>

#include "errors.h"

namespace armnn::detail {

Layer& Graph::Add(LayerType type, const char* name, Parameters parameters, unsigned int inputs,
                  unsigned int outputs, const std::vector<const ConstTensor*>& tensors) {
  std::vector<std::shared_ptr<const StoredTensor>> copies(tensors.size());
  for (size_t index = 0; index < tensors.size(); ++index) {
    if (const ConstTensor* tensor = tensors[index]) {
      const auto* bytes = static_cast<const uint8_t*>(tensor->GetMemoryArea());
      Require(bytes != nullptr || tensor->GetNumBytes() == 0, "a ", GetLayerTypeAsCString(type),
              " layer's tensor has no memory");
      copies[index] = std::make_shared<StoredTensor>(
          StoredTensor{tensor->GetInfo(), {bytes, bytes + tensor->GetNumBytes()}});
    }
  }
  Layer& layer = layers_.emplace_back(*this, type, name, std::move(parameters), inputs, outputs);
  layer.tensors = std::move(copies);
  return layer;
}

Layer& Graph::AddBoundary(LayerType type, const char* name, LayerBindingId id) {
  const auto has_id = [&](const Layer& layer) { return layer.type == type && layer.binding == id; };
  Require(std::ranges::none_of(layers_, has_id), "two ", GetLayerTypeAsCString(type),
          " layers have the binding id ", id);
  const bool is_input = type == LayerType::Input;
  Layer& layer = Add(type, name, NullDescriptor(), is_input ? 0 : 1, is_input ? 1 : 0);
  layer.binding = id;
  return layer;
}

Layer& Graph::AddConstant(const char* name, const ConstTensor& values) {
  Layer& layer = Add(LayerType::Constant, name, NullDescriptor(), 0, 1, {&values});
  TensorInfo info = values.GetInfo();
  info.SetConstant();
  layer.outputs[0].SetTensorInfo(info);
  return layer;
}

void Graph::AddWhole(const std::vector<Binding>& inputs, const std::vector<Binding>& outputs) {
  Layer& whole =
      Add(LayerType::PreCompiled, "model", NullDescriptor(), inputs.size(), outputs.size());
  for (size_t slot = 0; slot < inputs.size(); ++slot) {
    OutputSlot& source =
        AddBoundary(LayerType::Input, inputs[slot].name.c_str(), inputs[slot].id).outputs[0];
    source.SetTensorInfo(inputs[slot].info);
    source.Connect(whole.inputs[slot]);
  }
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    whole.outputs[slot].SetTensorInfo(outputs[slot].info);
    whole.outputs[slot].Connect(
        AddBoundary(LayerType::Output, outputs[slot].name.c_str(), outputs[slot].id).inputs[0]);
  }
}

std::vector<const Layer*> Graph::Sorted() const {
  std::vector<const Layer*> order;
  std::unordered_map<const Layer*, size_t> waiting;
  std::unordered_map<const Layer*, std::vector<const Layer*>> readers;
  for (const Layer& layer : layers_) {
    waiting[&layer] = layer.inputs.size();
    for (const InputSlot& input : layer.inputs) {
      readers[&input.Source().Owner()].push_back(&layer);
    }
    if (layer.type == LayerType::Input) {
      order.push_back(&layer);
    }
  }
  for (const Layer& layer : layers_) {
    if (layer.inputs.empty() && layer.type != LayerType::Input) {
      order.push_back(&layer);
    }
  }
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows
  for (size_t next = 0; next < order.size(); ++next) {
    for (const Layer* reader : readers[order[next]]) {
      if (--waiting[reader] == 0 && reader->type != LayerType::Output) {
        order.push_back(reader);
      }
    }
  }
  for (const Layer& layer : layers_) {
    if (layer.type == LayerType::Output) {
      order.push_back(&layer);
    }
  }
  Require<GraphValidationException>(order.size() == layers_.size(), "the network has a cycle");
  return order;
}

void Graph::Visit(IStrategy& strategy) const {
  for (const Layer* layer : Sorted()) {
    layer->ExecuteStrategy(strategy);
  }
}

const Model* Graph::GetModel() const {
  if (!model_) {
    return nullptr;
  }
  const Layer& whole = layers_.front();
  const size_t inputs = whole.inputs.size();
  bool is_unchanged = layers_.size() == 1 + inputs + whole.outputs.size();
  for (size_t slot = 0; is_unchanged && slot < inputs; ++slot) {
    is_unchanged = whole.inputs[slot].GetConnection() == &layers_[1 + slot].outputs[0];
  }
  for (size_t slot = 0; is_unchanged && slot < whole.outputs.size(); ++slot) {
    is_unchanged = layers_[1 + inputs + slot].inputs[0].GetConnection() == &whole.outputs[slot];
  }
  Require<UnimplementedException>(
      is_unchanged, "a network that was read from a file cannot be changed: use tenon::Network");
  return &*model_;
}

}  // namespace armnn::detail
