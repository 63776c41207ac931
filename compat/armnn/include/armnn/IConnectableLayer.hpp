#pragma once

#include "armnn/IStrategy.hpp"
#include "armnn/Optional.hpp"

namespace armnn {

class IOutputSlot;

class IInputSlot {
 public:
  virtual const IOutputSlot* GetConnection() const = 0;
  virtual IOutputSlot* GetConnection() = 0;
  virtual const IConnectableLayer& GetOwningIConnectableLayer() const = 0;
  virtual IConnectableLayer& GetOwningIConnectableLayer() = 0;
  virtual unsigned int GetSlotIndex() const = 0;
  /// Makes this layer see its input in another shape.
  virtual void SetTensorInfo(TensorInfo info) = 0;
  virtual const TensorInfo& GetTensorInfo() const = 0;
  virtual bool IsTensorInfoSet() const = 0;
  virtual bool IsTensorInfoOverridden() const = 0;

 protected:
  virtual ~IInputSlot() = default;
};

class IOutputSlot {
 public:
  virtual unsigned int GetNumConnections() const = 0;
  virtual const IInputSlot* GetConnection(unsigned int index) const = 0;
  virtual IInputSlot* GetConnection(unsigned int index) = 0;
  virtual int Connect(IInputSlot& destination) = 0;
  virtual void Disconnect(IInputSlot& destination) = 0;
  virtual void SetTensorInfo(const TensorInfo& info) = 0;
  virtual const TensorInfo& GetTensorInfo() const = 0;
  virtual bool IsTensorInfoSet() const = 0;
  virtual unsigned int CalculateIndexOnOwner() const = 0;
  virtual LayerGuid GetOwningLayerGuid() const = 0;
  virtual const IConnectableLayer& GetOwningIConnectableLayer() const = 0;
  virtual IConnectableLayer& GetOwningIConnectableLayer() = 0;

 protected:
  virtual ~IOutputSlot() = default;
};

class IConnectableLayer {
 public:
  virtual const char* GetName() const = 0;
  virtual LayerGuid GetGuid() const = 0;
  virtual LayerType GetType() const = 0;
  virtual const BaseDescriptor& GetParameters() const = 0;
  virtual unsigned int GetNumInputSlots() const = 0;
  virtual unsigned int GetNumOutputSlots() const = 0;
  virtual const IInputSlot& GetInputSlot(unsigned int index) const = 0;
  virtual IInputSlot& GetInputSlot(unsigned int index) = 0;
  virtual const IOutputSlot& GetOutputSlot(unsigned int index) const = 0;
  virtual IOutputSlot& GetOutputSlot(unsigned int index) = 0;
  virtual std::vector<TensorShape> InferOutputShapes(
      const std::vector<TensorShape>& shapes) const = 0;
  virtual void ExecuteStrategy(IStrategy& strategy) const = 0;
  virtual void BackendSelectionHint(Optional<BackendId> backend) = 0;
  virtual void SetBackendId(const BackendId& backend) = 0;

 protected:
  virtual ~IConnectableLayer() = default;
};

}  // namespace armnn
