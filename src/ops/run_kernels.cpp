#include "ops/run_kernels.h"

#include <array>

#include "ops/broadcast.h"
#include "ops/strided_walk.h"

namespace tenon {
namespace {

/// An elementwise layer's tensors as rows, along each of which every scale stays the same.
struct RowsOfTensors {
  /// With a size of 1 on the axes that the rows cover.
  Shape starts;
  int64_t length = 1;
  /// For the two operands and the result: between rows, and along one.
  std::array<Strides, 3> strides{};
  std::array<int64_t, 3> steps{};
};

RowsOfTensors AsRows(const std::array<const TensorInfo*, 3>& tensors) {
  const Shape& shape = tensors.back()->shape;
  RowsOfTensors rows{shape};
  std::array<bool, Shape::kMaxRank> has_scales{};
  for (size_t index = 0; index < tensors.size(); ++index) {
    const TensorInfo& info = *tensors[index];
    rows.strides[index] = BroadcastStrides(info.shape, shape);
    if (info.quantization.IsPerAxis()) {
      has_scales[info.quantization.Axis() + shape.Rank() - info.shape.Rank()] = true;
    }
  }
  // A row starts on the innermost axis that it can, and takes in those that continue it evenly.
  for (int axis = shape.Rank() - 1; axis >= 0; --axis) {
    bool continues = !has_scales[axis] && shape[axis] > 1;
    for (size_t index = 0; continues && index < tensors.size(); ++index) {
      if (rows.length == 1) {
        rows.steps[index] = rows.strides[index][axis];
      }
      continues = rows.strides[index][axis] == rows.steps[index] * rows.length;
    }
    if (continues) {
      rows.length *= std::exchange(rows.starts[axis], 1);
    }
  }
  return rows;
}

}  // namespace

void EvaluateInRuns(RunKernel kernel, const Operator& op, const Operands& inputs,
                    const MutableTensorView& output) {
  const TensorView& a = inputs[0];
  const TensorView& b = inputs[inputs.Count() - 1];
  const RunReader a_reader(a.Info());
  const RunReader b_reader(b.Info());
  const RunWriter writer(output.Info());
  const RowsOfTensors rows = AsRows({&a.Info(), &b.Info(), &output.Info()});
  std::array walks = {StridedWalk(rows.starts, rows.strides[0]),
                      StridedWalk(rows.starts, rows.strides[1]),
                      StridedWalk(rows.starts, rows.strides[2])};
  for (int64_t left = rows.starts.ElementCount(); left > 0; --left) {
    for (int64_t done = 0; done < rows.length; done += kRunLength) {
      const auto run = [&](size_t index) {
        return ElementRun{walks[index].Offset() + done * rows.steps[index],
                          std::min(kRunLength, rows.length - done), rows.steps[index]};
      };
      kernel(op, {{a_reader, a.Data(), run(0)},
                  {b_reader, b.Data(), run(1)},
                  writer,
                  output.MutableData(),
                  run(2)});
    }
    for (StridedWalk& walk : walks) {
      walk.Next();
    }
  }
}

}  // namespace tenon
