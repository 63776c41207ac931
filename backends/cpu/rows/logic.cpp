#include "cpu/encodings.h"
#include "cpu/routines.h"
#include "cpu/rows/row_routine.h"

namespace tenon::cpu {
namespace {

std::unique_ptr<Routine> PlanCompare(const Request& request) {
  const TensorInfo& input = request.inputs[0].info;
  const RowKernel kernel = request.resources.kernels.find_comparison(
      request.layer.Op().As<ops::Compare>().relation, input.type);
  return kernel != nullptr && !input.quantization
             ? PlanRows("compare", request, kLight, kernel)
             : PlanRuns("compare_generic", request, ComputeCompare);
}

std::unique_ptr<Routine> PlanSelect(const Request& request) {
  return PlanRows("select", request, kLight,
                  request.resources.kernels.find_selection(request.outputs[0].ElementSize()));
}

}  // namespace

const Implementation kCompare{SupportGeneric, PlanCompare, AcceptsRuns, true};
const Implementation kSelect{SupportsAny, PlanSelect, AcceptsRuns, true};

}  // namespace tenon::cpu
