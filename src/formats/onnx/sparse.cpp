#include "formats/onnx/sparse.h"

#include <cstring>

#include "base/check.h"
#include "base/interruption.h"
#include "formats/decoded_constant.h"
#include "graph/evaluation.h"

namespace tenon::onnx {
namespace {

/// Calls `visit(value, element)` for each row of `indices`, a coordinate within `sizes`.
void VisitPositions(const Tensor& indices, const Shape& sizes, const auto& visit) {
  auto index = indices.As<int64_t>().begin();
  for (int64_t value = 0; value < indices.Info().shape[0]; ++value) {
    int64_t position = 0;
    for (const int64_t size : sizes) {
      Require(*index >= 0 && *index < size, "the sparse tensor has an index out of range");
      position = position * size + *index++;
    }
    visit(value, position);
  }
}

}  // namespace

Constant ReadSparse(TensorStore& tensors, const SparseTensorProto& sparse) {
  const Constant values = tensors.Read(sparse.values);
  const TensorInfo info{values.Info().type, Shape{std::span(sparse.dimensions)}};
  Require(info.shape.IsKnown(), "the sparse tensor has a negative dimension");
  CheckInfo(info);
  Require(values.Info().shape.Rank() == 1, "the sparse tensor's values {} are no vector",
          values.Info());
  const int64_t count = values.Info().shape[0];
  if (count == 0) {
    return SparseConstant(info, DigestOf("zeros"), {values}, [](auto, auto) {});
  }
  // The file gives either a place in the flattened tensor, or a coordinate for each axis.
  TensorProto coordinates = sparse.indices;
  const Shape given(coordinates.dimensions);
  const Shape sizes = given == Shape{count} ? Shape{info.shape.ElementCount()} : info.shape;
  Require(given == Shape{count} || given == Shape{count, sizes.Rank()},
          "indices of the shape {} do not place {} values in the shape {}", given, count,
          info.shape);
  coordinates.dimensions = {count, sizes.Rank()};
  const Constant indices = tensors.Read(coordinates);
  if (indices.Cost() == 0) {
    VisitPositions(indices.Load(), sizes, [](int64_t, int64_t) {});
  }
  const size_t size = SizeOf(info.type);
  const auto place = [sizes, size](std::span<const Tensor> parts, std::span<std::byte> dense) {
    const auto* from = static_cast<const std::byte*>(parts[0].Data());
    const WorkMeter meter;
    VisitPositions(parts[1], sizes, [&](int64_t value, int64_t element) {
      meter.Count(kCyclesPerSparseValue);
      std::memcpy(&dense[element * size], from + value * size, size);
    });
  };
  return SparseConstant(info, DigestOf("positions"), {values, indices},
                        Blaming(sparse.values.name, place));
}

}  // namespace tenon::onnx
