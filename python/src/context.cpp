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

class PythonContext {
 public:
  explicit PythonContext(std::shared_ptr<const SharedEngine> engine)
      : session_(std::make_unique<Session>(std::move(engine))) {}

  Context& Idle() { return session_->Idle(); }
  void Cancel() { session_->Cancel(); }

  void SelectSignature(nb::handle name) { session_->SelectSignature(FromText(name)); }

  nb::dict SaveState() {
    return ToDict(Idle().SaveState(),
                  [](const Tensor& state) { return CopyToArray(state.View()); });
  }

  void RestoreState(const nb::dict& states) {
    std::map<std::string, Tensor> tensors;
    for (const auto& [name, values] : states) {
      tensors.emplace(FromText(name), Tensor(BorrowArray(values).view));
    }
    Idle().RestoreState(tensors);
  }

  void SetInput(nb::handle input, nb::handle values) {
    session_->SetInput(Inputs().Find(input), values);
  }

  void Bind(bool is_output, nb::handle key, nb::handle buffer, bool allow_copy) {
    const PortTable& ports = is_output ? Outputs() : Inputs();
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
    is_output ? Idle().BindOutput(index, borrowed.memory, borrowed.options)
              : Idle().BindInput(index, borrowed.memory, borrowed.options);
    session_->Hold(is_output, index, std::move(borrowed.array));
  }

  void UnbindOutput(nb::handle output) {
    const int index = Outputs().Find(output);
    Idle().UnbindOutput(index);
    session_->Hold(true, index, {});
  }

  void FeedBack(nb::handle output, nb::handle input) {
    session_->FeedBack(Outputs().Find(output), Inputs().Find(input));
  }

  void Truncate(nb::handle input, int axis, int64_t length) {
    Idle().Truncate(Inputs().Find(input), axis, length);
  }

  nb::dict Run(nb::handle inputs, const std::optional<double>& timeout) {
    if (!inputs.is_none()) {
      session_->SetInputs(inputs, false);
    }
    session_->Run(MakeRunOptions(timeout));
    nb::dict results;
    for (int index = 0; index < Outputs().Count(); ++index) {
      if (!session_->HeldOutput(index).is_valid() && !session_->IsFedBack(index)) {
        results[Outputs().Name(index)] = CopyToArray(Idle().Output(index));
      }
    }
    return results;
  }

  /// As `engine.run`: every input must be given, and none is kept.
  nb::dict RunOnce(nb::handle inputs, const std::optional<double>& timeout) {
    session_->ReleaseAll();
    session_->SetInputs(inputs, true);
    nb::dict results = Run(nb::none(), timeout);
    session_->ReleaseAll();
    return results;
  }

  nb::object Output(nb::handle output) {
    return CopyToArray(Idle().Output(Outputs().Find(output)));
  }

 private:
  const PortTable& Inputs() const { return session_->Ports().inputs; }
  const PortTable& Outputs() const { return session_->Ports().outputs; }

  std::unique_ptr<Session> session_;
};

}  // namespace

nb::object CreateContext(std::shared_ptr<const SharedEngine> engine) {
  return nb::cast(PythonContext(std::move(engine)));
}

void BindContext(nb::module_& module) {
  using nb::arg;
  nb::class_<DmaBuf>(module, "DmaBuf")
      .def(nb::init<int, size_t, size_t, int, nb::handle>(), arg("descriptor"), arg("offset"),
           arg("row_stride"), arg("row_axis"), arg("shape").none());
  nb::class_<PythonContext>(module, "Context")
      .def("set_input", &PythonContext::SetInput, arg("input"), arg("values").none())
      .def("bind", &PythonContext::Bind)
      .def("unbind_output", &PythonContext::UnbindOutput)
      .def("feed_back", &PythonContext::FeedBack)
      .def("truncate", &PythonContext::Truncate)
      .def("run", &PythonContext::Run, arg("inputs").none(), arg("timeout").none())
      .def("run_once", &PythonContext::RunOnce, arg("inputs").none(), arg("timeout").none())
      .def("select_signature", &PythonContext::SelectSignature)
      .def("save_state", &PythonContext::SaveState)
      .def("restore_state", &PythonContext::RestoreState)
      .def("reset_state", [](PythonContext& self) { self.Idle().ResetState(); })
      .def("output", &PythonContext::Output)
      .def("cancel", &PythonContext::Cancel)
      .def("copies", [](PythonContext& self) { return Report(self.Idle().GetCopies()); })
      .def("memory", [](PythonContext& self) { return Report(self.Idle().GetMemoryUsage()); })
      .def("trim", [](PythonContext& self) { self.Idle().Trim(); })
      .def("set_profiling", [](PythonContext& self, bool on) { self.Idle().SetProfiling(on); })
      .def("take_profile", [](PythonContext& self) { return Report(self.Idle().TakeProfile()); });
}

}  // namespace tenon::python
