#include <nanobind/stl/filesystem.h>
#include <nanobind/stl/vector.h>

#include "arrays.h"
#include "reports.h"

namespace tenon::python {
namespace {

Network FromFile(const std::filesystem::path& path, const nb::dict& keywords) {
  const LoadOptions options = ToLoadOptions(keywords);
  const WithoutGil unlocked;
  return Network::Load(path, options);
}

Network FromBytes(const nb::bytes& model, const nb::dict& keywords) {
  const LoadOptions options = ToLoadOptions(keywords);
  const std::span bytes(static_cast<const std::byte*>(model.data()), model.size());
  // The weights stay in the bytes object, whose last user may be on any thread.
  const std::shared_ptr<const void> owner(model.inc_ref().ptr(), [](PyObject* object) {
    const WithGil locked;
    Py_DECREF(object);
  });
  const WithoutGil unlocked;
  return Network::Load(bytes, owner, options);
}

int AddInput(Network& network, nb::handle name, nb::handle dtype, nb::handle shape,
             nb::handle quantization) {
  return network
      .AddInput(FromText(name), {ToDataType(dtype), ToShape(shape), ToQuantization(quantization)})
      .index;
}

TensorView WithQuantization(const Borrowed& values, nb::handle quantization) {
  const TensorView& view = values.view;
  return {view.Data(), {view.Type(), view.GetShape(), ToQuantization(quantization)}};
}

int AddConstant(Network& network, nb::handle values, nb::handle quantization) {
  return network.AddConstant(WithQuantization(BorrowArray(values), quantization)).index;
}

int AddState(Network& network, nb::handle name, nb::handle values, nb::handle shape,
             nb::handle quantization) {
  const Borrowed initial = BorrowArray(values);
  return network.AddState(FromText(name), WithQuantization(initial, quantization), ToShape(shape))
      .index;
}

nb::tuple AddLayer(Network& network, nb::handle op, const std::vector<int>& indices,
                   nb::handle name, nb::handle dtype, nb::handle quantization) {
  LayerOptions options{.name = FromText(name)};
  if (!dtype.is_none()) {
    options.output = Encoding{ToDataType(dtype), ToQuantization(quantization)};
  }
  std::vector<TensorId> inputs;
  inputs.reserve(indices.size());
  for (const int index : indices) {
    inputs.push_back({index});
  }
  return ToTuple(network.AddLayer(ToOperator(op), inputs, options),
                 [](TensorId output) { return output.index; });
}

}  // namespace

void BindNetwork(nb::module_& module) {
  using nb::arg;
  nb::class_<Network>(module, "Network")
      .def(nb::init<>())
      .def_static("from_file", FromFile)
      .def_static("from_bytes", FromBytes)
      .def("inputs", [](const Network& self) { return Report(self.Inputs()); })
      .def("outputs", [](const Network& self) { return Report(self.Outputs()); })
      .def("overridable_inputs",
           [](const Network& self) { return Report(self.OverridableInputs()); })
      .def("states", [](const Network& self) { return Report(self.States()); })
      .def("layers", [](const Network& self) { return Report(self.Layers()); })
      .def("metadata", [](const Network& self) { return ToDict(self.Metadata(), ToText); })
      .def("signatures", [](const Network& self) { return Report(self.Signatures()); })
      .def("tensor_names", [](const Network& self) { return ToTuple(self.TensorNames(), ToText); })
      .def("find_tensor", [](const Network& self,
                             nb::handle name) { return self.FindTensor(FromText(name)).index; })
      .def("describe",
           [](const Network& self, int tensor) { return Report(Port{"", self.GetInfo({tensor})}); })
      .def("add_input", AddInput, arg("name"), arg("dtype"), arg("shape").none(),
           arg("quantization").none())
      .def("add_constant", AddConstant, arg("values"), arg("quantization").none())
      .def("add_state", AddState, arg("name"), arg("values"), arg("shape"),
           arg("quantization").none())
      .def("update_state", [](Network& self, nb::handle name,
                              int tensor) { self.UpdateState(FromText(name), {tensor}); })
      .def("add_signature", [](Network& self, nb::handle name,
                               const Network& other) { self.AddSignature(FromText(name), other); })
      .def("add_layer", AddLayer, arg("op"), arg("inputs"), arg("name"), arg("dtype").none(),
           arg("quantization").none())
      .def("add_output", [](Network& self, nb::handle name, int tensor) {
        self.AddOutput(FromText(name), {tensor});
      });
}

}  // namespace tenon::python
