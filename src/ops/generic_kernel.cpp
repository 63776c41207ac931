#include "ops/generic_kernel.h"

#include "ops/data_movement.h"

namespace tenon {

void EvaluateGeneric(GenericKernel::Plan plan, const Operator& op, const Operands& inputs,
                     std::span<const MutableTensorView> outputs) {
  const std::unique_ptr<GenericKernel> kernel = plan({op, inputs, outputs[0].Info(), 1});
  Tensor scratch(TensorInfo{DataType::UInt8, {static_cast<int64_t>(kernel->ScratchBytes())}});
  std::vector<std::byte*> addresses;
  for (const MutableTensorView& output : outputs) {
    addresses.push_back(MutableElementAddress(output, 0));
  }
  kernel->Run({ElementAddress(inputs[0], 0), addresses,
               MutableElementAddress(scratch.MutableView(), 0),
               [](int64_t count, double cycles_each, const KernelCall::Task& task) {
                 ForEachPiece(0, count, cycles_each,
                              [&](int64_t begin, int64_t end) { task(begin, end, 0); });
               }});
}

}  // namespace tenon
