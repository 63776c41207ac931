#include "gpu/driver_spy.h"

#pragma GCC visibility push(default)
#include <CL/cl.h>
#include <GLES3/gl31.h>
#pragma GCC visibility pop
#include <dlfcn.h>

tenon::testing::DriverSpy& tenon::testing::Spy() {
  static DriverSpy spy;
  return spy;
}

using tenon::testing::Fault;
using tenon::testing::Spy;

#define DRIVER(name) reinterpret_cast<decltype(&(name))>(dlsym(RTLD_NEXT, #name))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the drivers' names are long

void glShaderSource(GLuint shader, GLsizei count, const GLchar* const* texts, const GLint* sizes) {
  const char* broken = "#version 310 es\nnonsense";
  ++Spy().compiled;
  DRIVER(glShaderSource)(shader, count, Spy().fault == Fault::Compile ? &broken : texts, sizes);
}

void glBufferData(GLenum target, GLsizeiptr size, const void* data, GLenum usage) {
  DRIVER(glBufferData)(target, Spy().fault == Fault::Allocation ? -1 : size, data, usage);
}

void glDispatchCompute(GLuint x, GLuint y, GLuint z) {
  DRIVER(glDispatchCompute)(Spy().fault == Fault::Launch ? UINT32_MAX : x, y, z);
}

void glFinish() {
  ++Spy().waits;
  DRIVER(glFinish)();
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char** texts,
                                     const size_t* sizes, cl_int* status) {
  const char* broken = "nonsense";
  ++Spy().compiled;
  return DRIVER(clCreateProgramWithSource)(
      context, count, Spy().fault == Fault::Compile ? &broken : texts, sizes, status);
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void* host,
                      cl_int* status) {
  return DRIVER(clCreateBuffer)(context, flags, Spy().fault == Fault::Allocation ? 0 : size, host,
                                status);
}

cl_int clWaitForEvents(cl_uint count, const cl_event* events) {
  ++Spy().waits;
  const cl_int status = DRIVER(clWaitForEvents)(count, events);
  return Spy().fault == Fault::Launch ? CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST : status;
}

cl_int clEnqueueWriteBuffer(cl_command_queue queue, cl_mem buffer, cl_bool blocks, size_t offset,
                            size_t size, const void* host, cl_uint count, const cl_event* after,
                            cl_event* done) {
  ++Spy().uploads;
  return DRIVER(clEnqueueWriteBuffer)(queue, buffer, blocks, offset, size, host, count, after,
                                      done);
}

// NOLINTEND(readability-inconsistent-declaration-parameter-name)
