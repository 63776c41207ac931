#include "layer.h"

#include <atomic>

#include "armnn/TypesUtils.hpp"
#include "conversions.h"
#include "errors.h"
#include "graph.h"
#include "serializer.h"

const char* armnn::GetLayerTypeAsCString(LayerType type) {
#define X(name) #name,
  return detail::NameOf(type, {LIST_OF_LAYER_TYPE});
#undef X
}

namespace armnn::detail {

LayerGuid NewGuid() {
  static std::atomic<uint64_t> last = 0;
  return ++last;
}

const IOutputSlot* InputSlot::GetConnection() const {
  return source_;
}

IOutputSlot* InputSlot::GetConnection() {
  return source_;
}

const IConnectableLayer& InputSlot::GetOwningIConnectableLayer() const {
  return layer_;
}

IConnectableLayer& InputSlot::GetOwningIConnectableLayer() {
  return layer_;
}

const OutputSlot& InputSlot::Source() const {
  if (source_ == nullptr) {
    Throw<LayerValidationException>("input slot ", index_, " of ", layer_.Describe(),
                                    " is not connected");
  }
  return *source_;
}

const TensorInfo& InputSlot::GetTensorInfo() const {
  return override_ ? *override_ : Source().GetTensorInfo();
}

bool InputSlot::IsTensorInfoSet() const {
  return override_ || (source_ != nullptr && source_->IsTensorInfoSet());
}

InputSlot* OutputSlot::Reader(unsigned int index) const {
  Require(index < readers_.size(), "the slot has no connection ", index);
  return readers_[index];
}

int OutputSlot::Connect(IInputSlot& destination) {
  auto& reader = dynamic_cast<InputSlot&>(destination);
  Require(&reader.layer_.graph == &layer_.graph, "slots of two networks cannot be connected");
  Require(reader.source_ == nullptr, "input slot ", reader.index_, " of ", reader.layer_.Describe(),
          " is connected already");
  readers_.push_back(&reader);
  reader.source_ = this;
  return static_cast<int>(readers_.size()) - 1;
}

void OutputSlot::Disconnect(IInputSlot& destination) {
  auto& reader = dynamic_cast<InputSlot&>(destination);
  if (std::erase(readers_, &reader) > 0) {
    reader.source_ = nullptr;
  }
}

LayerGuid OutputSlot::GetOwningLayerGuid() const {
  return layer_.guid;
}

const IConnectableLayer& OutputSlot::GetOwningIConnectableLayer() const {
  return layer_;
}

IConnectableLayer& OutputSlot::GetOwningIConnectableLayer() {
  return layer_;
}

Layer::Layer(const Graph& owner, LayerType layer_type, const char* layer_name,
             Parameters layer_parameters, unsigned int input_count, unsigned int output_count)
    : graph(owner),
      type(layer_type),
      name(layer_name != nullptr ? layer_name : ""),
      guid(NewGuid()),
      parameters(std::move(layer_parameters)) {
  for (unsigned int index = 0; index < input_count; ++index) {
    inputs.emplace_back(*this, index);
  }
  for (unsigned int index = 0; index < output_count; ++index) {
    outputs.emplace_back(*this, index);
  }
}

std::string Layer::Describe() const {
  return std::string("the ") + GetLayerTypeAsCString(type) + " layer" +
         (name.empty() ? "" : " '" + name + "'");
}

unsigned int Layer::Checked(unsigned int slot, size_t count) const {
  if (slot >= count) {
    Throw<InvalidArgumentException>(Describe(), " has no slot ", slot);
  }
  return slot;
}

void Layer::ExecuteStrategy(IStrategy& strategy) const {
  std::vector<ConstTensor> constants;
  for (const std::shared_ptr<const StoredTensor>& tensor : tensors) {
    if (tensor != nullptr) {
      constants.emplace_back(tensor->info, tensor->bytes);
    }
  }
  strategy.ExecuteStrategy(this, GetParameters(), constants, GetName(), binding);
}

std::vector<TensorShape> Layer::InferOutputShapes(const std::vector<TensorShape>& shapes) const {
  Require(shapes.size() == inputs.size(), Describe(), " has ", inputs.size(), " inputs, and not ",
          shapes.size());
  Graph alone;
  Layer& copy = alone.Add(type, GetName(), parameters, inputs.size(), outputs.size());
  copy.tensors = tensors;
  for (int slot = 0; slot < std::ssize(inputs); ++slot) {
    TensorInfo info = inputs[slot].IsTensorInfoSet() ? inputs[slot].GetTensorInfo() : TensorInfo();
    info.SetShape(shapes[slot]);
    OutputSlot& source = alone.AddBoundary(LayerType::Input, nullptr, slot).outputs[0];
    source.SetTensorInfo(info);
    source.Connect(copy.inputs[slot]);
  }
  for (int slot = 0; slot < std::ssize(outputs); ++slot) {
    if (outputs[slot].IsTensorInfoSet()) {
      TensorInfo info = outputs[slot].GetTensorInfo();
      info.SetShape(TensorShape(Dimensionality::NotSpecified));
      copy.outputs[slot].SetTensorInfo(info);
    }
    copy.outputs[slot].Connect(alone.AddBoundary(LayerType::Output, nullptr, slot).inputs[0]);
  }
  std::vector<TensorShape> results;
  for (const tenon::Port& port : Lower(alone.Sorted()).Outputs()) {
    results.push_back(FromTenon(port.info.shape));
  }
  return results;
}

}  // namespace armnn::detail
