#include "formats/onnx/sparse.h"

#include <cstring>
#include <vector>

#include "base/check.h"
#include "base/interruption.h"
#include "formats/sparse_constant.h"
#include "graph/evaluation.h"

namespace tenon::onnx {
namespace {

/// Where each of `count` values lies in the flattened tensor. The file either gives that, or a
/// coordinate for each axis.
std::vector<int64_t> ReadPositions(const Tensor& indices, int64_t count, const Shape& shape) {
  const bool is_flat = indices.Info().shape == Shape{count};
  Require(is_flat || indices.Info().shape == Shape{count, shape.Rank()},
          "the indices {} do not place {} values in the shape {}", indices.Info(), count, shape);
  const Shape sizes = is_flat ? Shape{shape.ElementCount()} : shape;
  auto index = indices.As<int64_t>().begin();
  std::vector<int64_t> positions(count);
  for (int64_t& position : positions) {
    for (const int64_t size : sizes) {
      Require(*index >= 0 && *index < size, "the sparse tensor has an index out of range");
      position = position * size + *index++;
    }
  }
  return positions;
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
  std::vector<int64_t> positions;
  if (count > 0) {
    positions = ReadPositions(tensors.Read(sparse.indices).Load(), count, info.shape);
  }
  const size_t size = SizeOf(info.type);
  const Digest places = Combine({DigestOf("positions"), DigestOfList<int64_t>(positions)});
  return SparseConstant(
      info, values, places,
      [positions = std::move(positions), size](const std::byte* from, std::byte* to) {
        const WorkMeter meter;
        for (size_t value = 0; value < positions.size(); ++value) {
          meter.Count(kCyclesPerSparseValue);
          std::memcpy(to + positions[value] * size, from + value * size, size);
        }
      });
}

}  // namespace tenon::onnx
