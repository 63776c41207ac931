#include "formats/onnx/sparse.h"

#include <algorithm>

#include "base/check.h"
#include "graph/evaluation.h"
#include "tenon/ops/indexing.h"

namespace tenon::onnx {

Constant ReadSparse(TensorStore& tensors, const SparseTensorProto& sparse) {
  const Tensor values = tensors.Read(sparse.values).Load();
  const Shape shape{std::span(sparse.dimensions)};
  Require(shape.IsKnown(), "the sparse tensor has a negative dimension");
  Require(values.Info().shape.Rank() == 1, "the sparse tensor's values {} are no vector",
          values.Info());
  const Tensor zeros(TensorInfo{values.Info().type, shape});
  const int64_t count = values.Info().shape[0];
  if (count == 0) {
    return Constant(zeros);
  }
  // Positions are either in the flattened tensor, or have a coordinate for each axis.
  const Tensor indices = tensors.Read(sparse.indices).Load();
  const bool is_flat = indices.Info().shape == Shape{count};
  Require(is_flat || indices.Info().shape == Shape{count, shape.Rank()},
          "the indices {} do not place {} values in the shape {}", indices.Info(), count, shape);
  Require(shape.ElementCount() > 0 &&
              std::ranges::none_of(indices.As<int64_t>(), [](int64_t index) { return index < 0; }),
          "the sparse tensor has an index out of range");
  const std::optional<Tensor> inputs[] = {
      is_flat ? zeros.WithInfo({values.Info().type, {shape.ElementCount()}}) : zeros,
      is_flat ? indices.WithInfo({DataType::Int64, {count, 1}}) : indices, values};
  return Constant(Evaluate(ops::ScatterNd{}, inputs).front().WithInfo(zeros.Info()));
}

}  // namespace tenon::onnx
