#include "gpu/opencl/api.h"

#include "gpu/common/text.h"

namespace tenon::gpu {

void Check(cl_int status, std::string_view call) {
  switch (status) {
    case CL_SUCCESS:
      return;
    case CL_MEM_OBJECT_ALLOCATION_FAILURE:
    case CL_OUT_OF_HOST_MEMORY:
    case CL_INVALID_BUFFER_SIZE:
      Fail(ErrorCode::OutOfMemory, "OpenCL is out of memory: {} gave the error {}", call, status);
    default:
      Fail(ErrorCode::BackendFailure, "OpenCL failed: {} gave the error {}", call, status);
  }
}

}  // namespace tenon::gpu
