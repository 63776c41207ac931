#include "runner.h"

#include <algorithm>
#include <cstring>

#include "conversions.h"
#include "errors.h"

namespace armnn::detail {
namespace {

template <class Pointer>
tenon::Memory MemoryOf(const BaseTensor<Pointer>& tensor, MemorySource source) {
  Require(tensor.GetMemoryArea() != nullptr || tensor.GetNumBytes() == 0, "a tensor has no memory");
  if (source == MemorySource::DmaBuf) {
    return tenon::Memory::FromDmaBuf(*static_cast<const int*>(tensor.GetMemoryArea()));
  }
  Require<MemoryImportException>(
      source == MemorySource::Undefined || source == MemorySource::Malloc,
      "only Malloc and DmaBuf memory can be imported");
  return tenon::Memory::FromPointer(tensor.GetMemoryArea(), tensor.GetNumBytes());
}

void RequireFitting(const TensorInfo& given, const tenon::Port& port, LayerBindingId id) {
  const tenon::Shape& shape = port.info.shape;
  if (ToTenon(given.GetDataType()) != port.info.type ||
      (shape.IsKnown() && given.GetNumElements() != shape.ElementCount())) {
    Throw<InvalidArgumentException>("binding ", id, " is ", ToString(port.info), ", and is given ",
                                    GetDataTypeName(given.GetDataType()), given.GetShape());
  }
}

class ShownTensor final : public ITensorHandle {
 public:
  explicit ShownTensor(tenon::TensorView view) : view_(std::move(view)) {}

  const void* Map(bool /*blocking*/) const override { return view_.Data(); }
  void Unmap() const override {}
  TensorShape GetShape() const override { return FromTenon(view_.GetShape()); }
  TensorShape GetStrides() const override {
    TensorShape strides = GetShape();
    for (unsigned int axis = strides.GetNumDimensions(), stride = SizeOf(view_.Type());
         axis-- > 0;) {
      stride *= std::exchange(strides[axis], stride);
    }
    return strides;
  }
  void CopyOutTo(void* memory) const override {
    std::memcpy(memory, view_.Data(), view_.Info().ByteSize());
  }

 private:
  tenon::TensorView view_;
};

}  // namespace

size_t FindPort(const std::vector<Binding>& bindings, LayerBindingId id) {
  const auto found = std::ranges::find(bindings, id, &Binding::id);
  Require(found != bindings.end(), "no layer of that kind has the binding id ", id);
  return found - bindings.begin();
}

BoundTensor LoadedNetwork::Bind(LayerBindingId id, const ConstTensor& tensor,
                                MemorySource source) const {
  const size_t index = FindPort(compiled->inputs, id);
  const tenon::Port& port = compiled->engine.Inputs()[index];
  RequireFitting(tensor.GetInfo(), port, id);
  return {index, MemoryOf(tensor, source),
          port.info.shape.IsKnown() ? std::nullopt : std::optional(ToTenon(tensor.GetShape()))};
}

BoundTensor LoadedNetwork::Bind(LayerBindingId id, const Tensor& tensor,
                                MemorySource source) const {
  const size_t index = FindPort(compiled->outputs, id);
  RequireFitting(tensor.GetInfo(), compiled->engine.Outputs()[index], id);
  return {index, MemoryOf(tensor, source), std::nullopt};
}

std::unique_lock<ProcessMutex> Runner::TakeTurn() {
  std::unique_lock turn(mutex_);
  if (mutex_.WasAbandoned()) {
    context_.reset();
  }
  return turn;
}

tenon::Context& Runner::GetContext() {
  return context_ ? *context_ : context_.emplace(network_->compiled->engine.CreateContext());
}

void Runner::Allocate() {
  const std::unique_lock turn = TakeTurn();
  Translated<InvalidArgumentException>([&] {
    std::vector<tenon::Shape> shapes;
    for (const tenon::Port& port : network_->compiled->engine.Inputs()) {
      shapes.push_back(port.info.shape);
    }
    tenon::Context& context = GetContext();
    if (std::ranges::all_of(shapes, &tenon::Shape::IsKnown)) {
      context.Prepare(shapes);
    }
  });
}

void Runner::Free() {
  const std::unique_lock turn = TakeTurn();
  context_.reset();
}

bool Runner::IsAllocated() {
  const std::unique_lock turn = TakeTurn();
  return context_.has_value();
}

void Runner::Take(BoundTensor tensor, bool is_input) {
  const Compiled& compiled = *network_->compiled;
  std::optional<BoundTensor>& place = (is_input ? inputs_ : outputs_)[tensor.port];
  Require(!place, is_input ? "input " : "output ",
          (is_input ? compiled.inputs : compiled.outputs)[tensor.port].id, " is given twice");
  place = std::move(tensor);
}

// Programs list a tensor as well, in case its import failed. The import wins.
void Runner::TakeImported(const std::vector<unsigned int>& ids, bool are_inputs) {
  for (const unsigned int id : ids) {
    const std::lock_guard lock(network_->mutex);
    const auto& imported = are_inputs ? network_->imported_inputs : network_->imported_outputs;
    Require(id < imported.size() && imported[id], "nothing is imported with the id ", id);
    (are_inputs ? inputs_ : outputs_)[imported[id]->port] = imported[id];
  }
}

void Runner::BindAll() {
  const Compiled& compiled = *network_->compiled;
  // A context would otherwise use the memory that an earlier run was given.
  for (size_t port = 0; port < outputs_.size(); ++port) {
    Require(outputs_[port].has_value(), "output ", compiled.outputs[port].id, " is not given");
    GetContext().BindOutput(port, outputs_[port]->memory);
  }
  for (size_t port = 0; port < inputs_.size(); ++port) {
    Require(inputs_[port].has_value(), "input ", compiled.inputs[port].id, " is not given");
    tenon::Memory memory = inputs_[port]->memory;
    const auto overlaps = [&](const std::optional<BoundTensor>& output) {
      return memory.Overlaps(memory.Size(), output->memory, output->memory.Size());
    };
    // Arm NN copies what it is given, so a program may have a result written over its input.
    if (memory.Source() == tenon::MemorySource::Malloc && std::ranges::any_of(outputs_, overlaps)) {
      const auto* bytes = static_cast<const std::byte*>(memory.Pointer());
      copies_.resize(inputs_.size());
      copies_[port].assign(bytes, bytes + memory.Size());
      memory = tenon::Memory::FromPointer(copies_[port].data(), memory.Size());
    }
    GetContext().BindInput(port, memory, {.shape = inputs_[port]->shape});
  }
}

void Runner::Report() {
  const Compiled& compiled = *network_->compiled;
  size_t place = 0;
  for (const tenon::ProfileEvent& event : context_->TakeProfile()) {
    if (event.kind != tenon::ProfileEvent::Kind::Plan) {
      const bool is_run = event.kind == tenon::ProfileEvent::Kind::Run;
      compiled.profiler->Record(place++, is_run ? "Execute" : event.name + " (" + event.op + ")",
                                event.backend,
                                std::chrono::duration<double, std::micro>(event.duration).count());
    }
  }
  std::unique_lock lock(network_->mutex);
  const DebugCallbackFunction callback = network_->debug_callback;
  lock.unlock();
  for (size_t index = 0; callback != nullptr && index < compiled.shown.size(); ++index) {
    ShownTensor tensor(context_->Output(compiled.outputs.size() + index));
    callback(compiled.shown[index].layer, compiled.shown[index].slot, &tensor);
  }
}

Status Runner::Run(const InputTensors& inputs, const OutputTensors& outputs,
                   const std::vector<ImportedInputId>& imported_inputs,
                   const std::vector<ImportedOutputId>& imported_outputs) {
  const std::unique_lock turn = TakeTurn();
  const Compiled& compiled = *network_->compiled;
  const bool profiles = compiled.profiler->IsProfilingEnabled();
  inputs_.assign(compiled.inputs.size(), std::nullopt);
  outputs_.assign(compiled.outputs.size(), std::nullopt);
  Translated<InvalidArgumentException>([&] {
    for (const auto& [id, tensor] : inputs) {
      Take(network_->Bind(id, tensor, network_->properties.m_InputSource), true);
    }
    for (const auto& [id, tensor] : outputs) {
      Take(network_->Bind(id, tensor, network_->properties.m_OutputSource), false);
    }
    TakeImported(imported_inputs, true);
    TakeImported(imported_outputs, false);
    BindAll();
    if (compiled.forgets_state) {
      GetContext().ResetState();
    }
    GetContext().SetProfiling(profiles);
    // Many programs ignore the status, so a failure is an exception.
    context_->Run();
    if (profiles || !compiled.shown.empty()) {
      Report();
    }
  });
  return Status::Success;
}

}  // namespace armnn::detail
