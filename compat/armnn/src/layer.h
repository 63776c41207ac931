#pragma once

#include <deque>
#include <optional>

#include "armnn/IConnectableLayer.hpp"
#include "table_writer.h"

namespace armnn::detail {

class Layer;
class OutputSlot;

class InputSlot final : public IInputSlot {
 public:
  InputSlot(Layer& layer, unsigned int index) : layer_(layer), index_(index) {}

  const IOutputSlot* GetConnection() const override;
  IOutputSlot* GetConnection() override;
  const IConnectableLayer& GetOwningIConnectableLayer() const override;
  IConnectableLayer& GetOwningIConnectableLayer() override;
  unsigned int GetSlotIndex() const override { return index_; }
  void SetTensorInfo(TensorInfo info) override { override_ = std::move(info); }
  const TensorInfo& GetTensorInfo() const override;
  bool IsTensorInfoSet() const override;
  bool IsTensorInfoOverridden() const override { return override_.has_value(); }

  /// Throws if there is none.
  const OutputSlot& Source() const;

 private:
  friend class OutputSlot;

  Layer& layer_;
  unsigned int index_;
  OutputSlot* source_ = nullptr;
  std::optional<TensorInfo> override_;
};

class OutputSlot final : public IOutputSlot {
 public:
  OutputSlot(Layer& layer, unsigned int index) : layer_(layer), index_(index) {}

  unsigned int GetNumConnections() const override { return readers_.size(); }
  const IInputSlot* GetConnection(unsigned int index) const override { return Reader(index); }
  IInputSlot* GetConnection(unsigned int index) override { return Reader(index); }
  int Connect(IInputSlot& destination) override;
  void Disconnect(IInputSlot& destination) override;
  void SetTensorInfo(const TensorInfo& info) override {
    info_ = info;
    is_set_ = true;
  }
  const TensorInfo& GetTensorInfo() const override { return info_; }
  bool IsTensorInfoSet() const override { return is_set_; }
  unsigned int CalculateIndexOnOwner() const override { return index_; }
  LayerGuid GetOwningLayerGuid() const override;
  const IConnectableLayer& GetOwningIConnectableLayer() const override;
  IConnectableLayer& GetOwningIConnectableLayer() override;

  const Layer& Owner() const { return layer_; }

 private:
  InputSlot* Reader(unsigned int index) const;

  Layer& layer_;
  unsigned int index_;
  std::vector<InputSlot*> readers_;
  TensorInfo info_;
  bool is_set_ = false;
};

struct StoredTensor {
  TensorInfo info;
  std::vector<uint8_t> bytes;
};

/// A descriptor of any type.
struct Parameters {
  template <class Descriptor>
  // NOLINTNEXTLINE(google-explicit-constructor): it stands for the descriptor
  Parameters(const Descriptor& given) : descriptor(std::make_shared<Descriptor>(given)) {
    if constexpr (requires { given.Fields(); }) {
      write = [](TableWriter& writer, const BaseDescriptor& base, size_t count) {
        return std::apply(
            [&](const auto&... fields) { return writer.TableOfFirst(count, fields...); },
            static_cast<const Descriptor&>(base).Fields());
      };
    }
  }

  std::shared_ptr<const BaseDescriptor> descriptor;
  TableOffset (*write)(TableWriter&, const BaseDescriptor&, size_t count) = nullptr;
};

class Graph;

class Layer final : public IConnectableLayer {
 public:
  Layer(const Graph& owner, LayerType layer_type, const char* layer_name,
        Parameters layer_parameters, unsigned int input_count, unsigned int output_count);

  const char* GetName() const override { return name.c_str(); }
  LayerGuid GetGuid() const override { return guid; }
  LayerType GetType() const override { return type; }
  const BaseDescriptor& GetParameters() const override { return *parameters.descriptor; }
  unsigned int GetNumInputSlots() const override { return inputs.size(); }
  unsigned int GetNumOutputSlots() const override { return outputs.size(); }
  const IInputSlot& GetInputSlot(unsigned int index) const override {
    return inputs[Checked(index, inputs.size())];
  }
  IInputSlot& GetInputSlot(unsigned int index) override {
    return inputs[Checked(index, inputs.size())];
  }
  const IOutputSlot& GetOutputSlot(unsigned int index) const override {
    return outputs[Checked(index, outputs.size())];
  }
  IOutputSlot& GetOutputSlot(unsigned int index) override {
    return outputs[Checked(index, outputs.size())];
  }
  std::vector<TensorShape> InferOutputShapes(const std::vector<TensorShape>& shapes) const override;
  void ExecuteStrategy(IStrategy& strategy) const override;
  void BackendSelectionHint(Optional<BackendId> hint) override { backend = std::move(hint); }
  void SetBackendId(const BackendId& id) override { backend = id; }

  /// For messages.
  std::string Describe() const;

  const Graph& graph;
  LayerType type;
  std::string name;
  LayerGuid guid;
  Parameters parameters;
  std::deque<InputSlot> inputs;
  std::deque<OutputSlot> outputs;
  /// In the order of the layer's table in an .armnn file. Null ones were left out.
  std::vector<std::shared_ptr<const StoredTensor>> tensors;
  LayerBindingId binding = 0;
  Optional<BackendId> backend;
  /// For a constant that came through an older overload, whose layout depends on the release.
  bool has_old_depthwise_layout = false;

 private:
  unsigned int Checked(unsigned int slot, size_t count) const;
};

LayerGuid NewGuid();

}  // namespace armnn::detail
