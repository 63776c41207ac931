// Saving and restoring a context's state, from C.
#include <string>

#include "c_api/handles.h"
#include "c_api/status.h"

using namespace tenon;
using namespace tenon::c_api;

namespace {

template <class State>
auto& Find(State* state, const char* name) {
  auto& tensors = Need(state, "state").tensors;
  const auto found = tensors.find(&Need(name, "name"));
  if (found == tensors.end()) {
    Refuse("there is no state named '" + std::string(name) + "'");
  }
  return found->second;
}

}  // namespace

tenon_status tenon_context_save_state(const tenon_context* context, tenon_state** state) {
  return Create(__func__, state, [&] { return Need(context, "context").context.SaveState(); });
}

tenon_status tenon_context_restore_state(tenon_context* context, const tenon_state* state) {
  return Guard(__func__, [&] {
    Need(context, "context").context.RestoreState(Need(state, "state").tensors);
  });
}

tenon_status tenon_context_reset_state(tenon_context* context) {
  return Guard(__func__, [&] { Need(context, "context").context.ResetState(); });
}

tenon_status tenon_state_get(const tenon_state* state, const char* name, tenon_tensor* tensor) {
  return Guard(__func__, [&] {
    const TensorView& values = Find(state, name).View();
    Write(tensor, "tensor", DescribeTensor(values, values.GetShape()));
  });
}

tenon_status tenon_state_set(tenon_state* state, const char* name, const tenon_tensor* tensor) {
  return Guard(__func__, [&] { Find(state, name) = Tensor(ReadTensor(Read(tensor, "tensor"))); });
}

void tenon_state_destroy(tenon_state* state) {
  delete state;
}
