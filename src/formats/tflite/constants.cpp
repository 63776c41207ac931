#include "formats/tflite/constants.h"

#include <algorithm>
#include <cstring>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/check.h"
#include "base/interruption.h"
#include "formats/decoded_constant.h"
#include "graph/evaluation.h"

namespace tenon::tflite {
namespace {

/// Elements in one byte of the file.
int64_t ElementsPerByte(DataType type) {
  return type == DataType::Int4 || type == DataType::UInt4 ? 2 : (type == DataType::Int2 ? 4 : 1);
}

/// The first element is in the lowest bits.
void Unpack(const Tensor& packed, DataType type, std::span<std::byte> values) {
  const int bits = 8 / static_cast<int>(ElementsPerByte(type));
  const int sign = type == DataType::UInt4 ? 0 : 1 << (bits - 1);
  auto* next = reinterpret_cast<int8_t*>(values.data());
  const int8_t* end = next + values.size();
  for (const int byte : packed.As<uint8_t>()) {
    for (int shift = 0; shift < 8 && next != end; shift += bits) {
      *next++ = static_cast<int8_t>((((byte >> shift) & ((1 << bits) - 1)) ^ sign) - sign);
    }
  }
}

Constant ReadDense(const ModelBytes& bytes, const TensorInfo& info,
                   std::span<const std::byte> data) {
  const int64_t per_byte = ElementsPerByte(info.type);
  if (per_byte == 1) {
    return bytes.ConstantAt(info, data);
  }
  const int64_t size = DivideRoundingUp(info.shape.ElementCount(), per_byte);
  const Constant packed = bytes.ConstantAt({DataType::UInt8, {size}}, data);
  const auto unpack = [type = info.type](auto parts, auto values) {
    Unpack(parts[0], type, values);
  };
  return ConstantRecipe::Make(info,
                              Decoding(info, DigestOf("unpacked with signs"), {packed}, unpack));
}

/// One level of the tree that leads to a sparse tensor's values.
struct Level {
  int64_t size = 0;
  /// Elements of the dense tensor between one index and the next.
  int64_t stride = 0;
  bool is_compressed = false;
  /// If it is compressed, node k of the level above has `indices[segments[k]...segments[k + 1])`.
  std::vector<int32_t> segments{};
  std::vector<int32_t> indices{};
};

/// A union of three tables, each with one vector. Its tag is the field before `id`. The result is a
/// column, as `ConstantAt` would read a list at once.
Constant ReadIndexVector(const ModelBytes& bytes, const FlatTable& level, int id) {
  constexpr auto kTypes = std::to_array({DataType::Int32, DataType::UInt16, DataType::UInt8});
  const int tag = level.Get(Field<uint8_t>{id - 1});
  Require(tag >= 1 && tag <= std::ssize(kTypes), "a compressed axis has no indices");
  const DataType type = kTypes[tag - 1];
  const std::span<const std::byte> stored = level.Table(id).Bytes(0, SizeOf(type));
  return bytes.ConstantAt({type, {static_cast<int64_t>(stored.size() / SizeOf(type)), 1}}, stored);
}

std::vector<int32_t> WidenIndices(const Tensor& stored) {
  const auto widened = [](auto list) { return std::vector<int32_t>(list.begin(), list.end()); };
  switch (stored.Info().type) {
    case DataType::UInt8:
      return widened(stored.As<uint8_t>());
    case DataType::UInt16:
      return widened(stored.As<uint16_t>());
    default:
      return widened(stored.As<int32_t>());
  }
}

Level ReadLevel(const FlatTable& table) {
  constexpr Field<uint8_t> kFormat{0};
  constexpr Field<int32_t> kSize{1};
  const int format = table.Get(kFormat);
  RequireSupported(format == 0 || format == 1, "sparse format number {} is not supported", format);
  return {.size = format == 0 ? table.Get(kSize) : 0, .is_compressed = format == 1};
}

/// The first levels run over the tensor's axes, in blocks, and the others within a block.
std::vector<Level> ReadLevels(const FlatTable& sparsity, std::span<const FlatTable> tables,
                              const Shape& shape) {
  const std::vector<int32_t> order = sparsity.List<int32_t>(0);
  const std::vector<int32_t> blocked_axes = sparsity.List<int32_t>(1);
  const int rank = shape.Rank();
  std::vector<int32_t> axes(rank + std::min<size_t>(blocked_axes.size(), rank));
  std::iota(axes.begin(), axes.end(), 0);
  Require(tables.size() == rank + blocked_axes.size() && tables.size() == order.size() &&
              std::ranges::is_permutation(order, axes) &&
              std::is_permutation(order.begin(), order.begin() + rank, axes.begin()),
          "its sparse layout does not have one level for each axis of {} and of its blocks", shape);
  Shape sizes = shape;
  Strides strides = DenseStrides(shape);
  std::vector<Level> levels(tables.size());
  for (int index = static_cast<int>(tables.size()) - 1; index >= 0; --index) {
    Level& level = levels[index] = ReadLevel(tables[index]);
    const int axis = index < rank ? order[index] : blocked_axes[order[index] - rank];
    Require(axis >= 0 && axis < rank, "its blocks lie along axis {} of {}", axis, shape);
    level.stride = strides[axis];
    if (index < rank) {
      Require(level.is_compressed || level.size == sizes[axis],
              "its sparse layout has the size {} where {} is due", level.size, sizes[axis]);
      level.size = sizes[axis];
    } else {
      Require(level.size > 0 && sizes[axis] % level.size == 0,
              "blocks of {} do not divide axis {} of {}", level.size, axis, shape);
      sizes[axis] /= level.size;
      strides[axis] *= level.size;
    }
  }
  return levels;
}

/// Gives each compressed level its segments and indices from `lists`, and checks them all.
std::vector<Level> WithIndices(std::vector<Level> levels, std::span<const Tensor> lists) {
  auto next = lists.begin();
  for (Level& level : levels) {
    if (!level.is_compressed) {
      continue;
    }
    level.segments = WidenIndices(*next++);
    level.indices = WidenIndices(*next++);
    const auto is_inside = [&](int32_t index) { return index >= 0 && index < level.size; };
    Require(level.segments.front() == 0 && std::ranges::is_sorted(level.segments) &&
                level.segments.back() == std::ssize(level.indices),
            "the segments of its sparse layout do not cover its indices");
    Require(std::ranges::all_of(level.indices, is_inside), "a sparse index is not below {}",
            level.size);
  }
  return levels;
}

/// Calls `visit(value, element)` for each value below `node`, whose first element is `offset`.
template <class Visit>
void VisitValues(std::span<const Level> levels, int64_t node, int64_t offset, const Visit& visit) {
  if (levels.empty()) {
    return visit(node, offset);
  }
  const Level& level = levels.front();
  const int64_t first = level.is_compressed ? level.segments[node] : node * level.size;
  const int64_t end = level.is_compressed ? level.segments[node + 1] : first + level.size;
  for (int64_t child = first; child < end; ++child) {
    const int64_t index = level.is_compressed ? level.indices[child] : child - first;
    VisitValues(levels.subspan(1), child, offset + index * level.stride, visit);
  }
}

Constant ReadSparse(const ModelBytes& bytes, const TensorInfo& info, const TensorEntry& tensor) {
  constexpr int kSegments = 3;
  constexpr int kIndices = 5;
  const std::vector<FlatTable> tables = tensor.sparsity->Tables(2);
  const std::vector<Level> levels = ReadLevels(*tensor.sparsity, tables, info.shape);
  std::vector<Constant> parts;
  std::vector<int64_t> layout;
  int64_t nodes = 1;
  for (size_t index = 0; index < levels.size(); ++index) {
    const Level& level = levels[index];
    layout.insert(layout.end(), {level.size, level.stride, level.is_compressed ? 1 : 0});
    if (!level.is_compressed) {
      nodes = CheckedMultiply(nodes, level.size);
      continue;
    }
    parts.push_back(ReadIndexVector(bytes, tables[index], kSegments));
    Require(parts.back().Info().shape[0] - 1 == nodes,
            "the segments of its sparse layout do not cover its indices");
    nodes = parts.emplace_back(ReadIndexVector(bytes, tables[index], kIndices)).Info().shape[0];
  }
  if (std::ranges::none_of(parts, &Constant::Cost)) {
    WithIndices(levels, LoadEach(parts));
  }
  parts.insert(parts.begin(), ReadDense(bytes, {info.type, {nodes}}, tensor.data));
  const size_t size = SizeOf(info.type);
  const auto place = [levels, size](std::span<const Tensor> stored, std::span<std::byte> dense) {
    const auto* from = static_cast<const std::byte*>(stored[0].Data());
    const std::vector<Level> indexed = WithIndices(levels, stored.subspan(1));
    const WorkMeter meter;
    if (!dense.empty()) {
      VisitValues(indexed, 0, 0, [&](int64_t value, int64_t element) {
        meter.Count(kCyclesPerSparseValue);
        std::memcpy(&dense[element * size], from + value * size, size);
      });
    }
  };
  return SparseConstant(info, DigestOfList<int64_t>(layout), parts, Blaming(tensor.name, place));
}

/// Stores the zero point throughout each channel whose scale is 0.
Constant WithClearedChannels(const Constant& stored) {
  const auto clear = [stored] {
    const TensorInfo& info = stored.Info();
    const Quantization& quantization = info.quantization;
    Tensor values(stored.Load().View());
    auto* bytes = static_cast<std::byte*>(values.MutableView().MutableData());
    const size_t size = SizeOf(info.type);
    const int64_t stride = DenseStrides(info.shape)[quantization.Axis()];
    for (int64_t index = 0, count = info.shape.ElementCount(); index < count; ++index) {
      const int64_t channel = index / stride % quantization.Count();
      if (quantization.Scale(channel) == kScaleOfZeros) {
        const int32_t zero_point = quantization.ZeroPoint(channel);
        std::memcpy(bytes + index * size, &zero_point, size);
      }
    }
    return values;
  };
  return ConstantRecipe::Make(stored.Info(),
                              {.load = clear, .how = DigestOf("cleared"), .sources = {stored}});
}

}  // namespace

Constant DecodeConstant(const ModelBytes& bytes, const TensorEntry& tensor) {
  const TensorInfo info = StoredInfoOf(tensor);
  CheckInfo(info);
  info.ByteSize();  // It throws for an unknown size.
  const Constant stored =
      tensor.sparsity ? ReadSparse(bytes, info, tensor) : ReadDense(bytes, info, tensor.data);
  const bool is_pruned = info.quantization.IsPerAxis() && std::ranges::count(tensor.scales, 0) > 0;
  return is_pruned ? WithClearedChannels(stored) : stored;
}

}  // namespace tenon::tflite
