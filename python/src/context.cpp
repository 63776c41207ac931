#include <nanobind/stl/optional.h>

#include "arrays.h"
#include "reports.h"
#include "session.h"

namespace tenon::python {
namespace {

struct DmaBuf {
  DmaBuf(int descriptor, size_t offset, size_t row_stride, int row_axis, nb::handle shape)
      : memory(Memory::FromDmaBuf(descriptor).From(offset)),
        options{.shape = shape.is_none() ? std::nullopt : std::optional(ToShape(shape)),
                .row_stride = row_stride,
                .row_axis = row_axis} {}

  Memory memory;
  BindOptions options;
};

void RestoreState(Session& session, const nb::dict& states) {
  std::map<std::string, Tensor> tensors;
  for (const auto& [name, values] : states) {
    tensors.emplace(FromText(name), Tensor(BorrowArray(values).view));
  }
  session.Idle().RestoreState(tensors);
}

void SetInput(Session& session, nb::handle input, nb::handle values) {
  session.SetInput(session.Inputs().Find(input), values);
}

void Bind(Session& session, bool is_output, nb::handle key, nb::handle buffer, bool allow_copy) {
  const PortTable& ports = is_output ? session.Outputs() : session.Inputs();
  const int index = ports.Find(key);
  BorrowedMemory borrowed;
  if (nb::isinstance<DmaBuf>(buffer)) {
    const auto& mapped = nb::cast<const DmaBuf&>(buffer);
    borrowed = {nb::borrow(buffer), mapped.memory, mapped.options};
  } else {
    borrowed = BorrowInPlace(buffer, ports[index], is_output);
  }
  // This stops the build when the library gains an option.
  auto& [shape, row_stride, row_axis, may_copy] = borrowed.options;
  may_copy = allow_copy;
  is_output ? session.Idle().BindOutput(index, borrowed.memory, borrowed.options)
            : session.Idle().BindInput(index, borrowed.memory, borrowed.options);
  session.Hold(is_output, index, std::move(borrowed.array));
}

void UnbindOutput(Session& session, nb::handle output) {
  const int index = session.Outputs().Find(output);
  session.Idle().UnbindOutput(index);
  session.Hold(true, index, {});
}

void FeedBack(Session& session, nb::handle output, nb::handle input) {
  session.FeedBack(session.Outputs().Find(output), session.Inputs().Find(input));
}

void Truncate(Session& session, nb::handle input, int axis, int64_t length) {
  session.Idle().Truncate(session.Inputs().Find(input), axis, length);
}

nb::dict Run(Session& session, nb::handle inputs, const std::optional<double>& timeout) {
  if (!inputs.is_none()) {
    session.SetInputs(inputs, false);
  }
  session.Run(MakeRunOptions(timeout));
  nb::dict results;
  for (int index = 0; index < session.Outputs().Count(); ++index) {
    if (!session.HeldOutput(index).is_valid() && !session.IsFedBack(index)) {
      results[session.Outputs().Name(index)] = session.CopyOutput(index);
    }
  }
  return results;
}

/// As `engine.run`: every input must be given, and none is kept.
nb::dict RunOnce(Session& session, nb::handle inputs, const std::optional<double>& timeout) {
  session.ReleaseAll();
  session.SetInputs(inputs, true);
  nb::dict results = Run(session, nb::none(), timeout);
  session.ReleaseAll();
  return results;
}

nb::object Output(Session& session, nb::handle output) {
  return session.CopyOutput(session.Outputs().Find(output));
}

}  // namespace

void BindContext(nb::module_& module) {
  using nb::arg;
  nb::class_<DmaBuf>(module, "DmaBuf")
      .def(nb::init<int, size_t, size_t, int, nb::handle>(), arg("descriptor"), arg("offset"),
           arg("row_stride"), arg("row_axis"), arg("shape").none());
  nb::class_<Session>(module, "Context")
      .def("set_input", SetInput, arg("input"), arg("values").none())
      .def("bind", Bind)
      .def("unbind_output", UnbindOutput)
      .def("feed_back", FeedBack)
      .def("truncate", Truncate)
      .def("run", Run, arg("inputs").none(), arg("timeout").none())
      .def("run_again", [](Session& self) { return Run(self, nb::none(), std::nullopt); })
      .def("run_once", RunOnce, arg("inputs").none(), arg("timeout").none())
      .def("select_signature",
           [](Session& self, nb::handle name) { self.SelectSignature(FromText(name)); })
      .def("save_state", [](Session& self) { return Report(self.Idle().SaveState()); })
      .def("restore_state", RestoreState)
      .def("reset_state", [](Session& self) { self.Idle().ResetState(); })
      .def("output", Output)
      .def("cancel", &Session::Cancel)
      .def("copies", [](Session& self) { return Report(self.Idle().GetCopies()); })
      .def("memory", [](Session& self) { return Report(self.Idle().GetMemoryUsage()); })
      .def("trim", &Session::Trim)
      .def("set_profiling", [](Session& self, bool on) { self.Idle().SetProfiling(on); })
      .def("take_profile", [](Session& self) { return Report(self.Idle().TakeProfile()); });
}

}  // namespace tenon::python
