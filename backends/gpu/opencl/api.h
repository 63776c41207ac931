#pragma once

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#include <memory>
#include <string>
#include <string_view>
#include <type_traits>

namespace tenon::gpu {

/// Throws, naming the call and the code, unless `status` is success.
void Check(cl_int status, std::string_view call);

template <auto Release>
struct Releaser {
  template <class Object>
  void operator()(Object* object) const {
    Release(object);
  }
};

template <class Handle, auto Release>
using Owned = std::unique_ptr<std::remove_pointer_t<Handle>, Releaser<Release>>;

using OwnedContext = Owned<cl_context, clReleaseContext>;
using OwnedQueue = Owned<cl_command_queue, clReleaseCommandQueue>;
using OwnedMemory = Owned<cl_mem, clReleaseMemObject>;
using OwnedProgram = Owned<cl_program, clReleaseProgram>;
using OwnedKernel = Owned<cl_kernel, clReleaseKernel>;

/// Calls a function whose last parameter takes its status, and checks that.
template <class Function, class... Arguments>
auto CallChecked(std::string_view call, Function function, Arguments... arguments) {
  cl_int status = CL_SUCCESS;
  auto* result = function(arguments..., &status);
  Check(status, call);
  return result;
}

/// Calls one of the `clGet...Info` functions for a value of a fixed size.
template <class Value, class Query, class... Keys>
Value Ask(Query query, Keys... keys) {
  Value value{};
  // NOLINTNEXTLINE(bugprone-sizeof-expression): some values are handles
  Check(query(keys..., sizeof(Value), static_cast<void*>(&value), nullptr), "a query");
  return value;
}

template <class Query, class... Keys>
std::string AskText(Query query, Keys... keys) {
  size_t size = 0;
  Check(query(keys..., 0, nullptr, &size), "a query");
  std::string text(size, '\0');
  Check(query(keys..., size, text.data(), nullptr), "a query");
  return text.substr(0, text.find('\0'));
}

}  // namespace tenon::gpu
