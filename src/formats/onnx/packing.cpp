// Operators over packed codes and weights that are quantized in blocks.
#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "base/arithmetic.h"
#include "base/narrow_types.h"
#include "formats/onnx/quantization.h"
#include "formats/onnx/tensors.h"
#include "ops/gguf_blocks.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::onnx {
namespace {

using enum ops::BinaryFunction;

ops::UnpackCodes ReadGrouping(Node& node) {
  const int axis = node.Axis("axis", -1);
  if (node.Has("bits")) {
    const int64_t bits = node.Integer("bits");
    Require(bits >= 1 && bits <= 8, "bits={} is not between 1 and 8", bits);
    Require(!node.Has("radix") && !node.Has("group_size"), "it has both bits and a radix");
    return {1 << bits, 1, axis};
  }
  const int64_t radix = node.Integer("radix");
  const int64_t group_size = node.Integer("group_size");
  Require(std::in_range<int>(radix) && std::in_range<int>(group_size),
          "radix={} or group_size={} is out of range", radix, group_size);
  return {static_cast<int>(radix), static_cast<int>(group_size), axis};
}

Values ReadPack(Node& node) {
  const auto [radix, group_size, axis] = ReadGrouping(node);
  const DataType type =
      node.Has("output_type") ? ToDataType(node.Integer("output_type")) : DataType::UInt8;
  return {node.Add(ops::PackCodes{radix, group_size, axis, type}, {node.Input(0)})};
}

Values ReadUnpack(Node& node) {
  return {node.Add(ReadGrouping(node), {node.Input(0), node.Input(1)})};
}

Values ReadDequantizePacked(Node& node) {
  const ops::DequantizePacked op{std::string(node.String("format"))};
  const std::vector<int64_t> shape = node.IntegerList("shape");
  Require(!shape.empty() && std::ranges::min(shape) >= 0 &&
              shape.back() % ElementsInBlock(op.format) == 0,
          "the shape [{}] does not end in whole blocks of {}", Join(shape), op.format);
  const DataType type = ToDataType(node.Integer("output_dtype", 1));
  Require(IsFloat(type) && !IsNarrow(type), "its result cannot be {}", type);
  return {node.Cast(node.Reshape(node.Add(op, {node.Input(0)}), shape), type)};
}

int ReadBits(Node& node) {
  const int64_t bits = node.Integer("bits", 4);
  RequireSupported(bits == 2 || bits == 4 || bits == 8, "bits={} is not supported", bits);
  return static_cast<int>(bits);
}

/// `count` codes from each row of bytes.
const Value* Unpacked(Node& node, const Value* bytes, int bits, int64_t count) {
  Require(TypeOf(bytes) == DataType::UInt8, "packed codes must be uint8, not {}", TypeOf(bytes));
  return bits == 8 ? bytes : node.Add(ops::UnpackCodes{1 << bits}, {bytes, node.Integers({count})});
}

const Value* FirstAlongLastAxis(Node& node, const Value* x, int64_t count) {
  return ShapeOf(x)[RankOf(x) - 1] == count
             ? x
             : node.Add(ops::Slice{},
                        {x, node.Integers({0}), node.Integers({count}), node.Integers({-1})});
}

/// The weights of a MatMulNBits as [N, K] floats. `FuseQuantization` keeps constant ones narrow.
const Value* ReadBlockedWeights(Node& node, int64_t columns, int64_t depth) {
  const int bits = ReadBits(node);
  int64_t block_size = node.Integer("block_size");
  Require(block_size >= 16 && std::has_single_bit(static_cast<uint64_t>(block_size)),
          "block_size={} is not a power of two from 16", block_size);
  RequireSupported(std::ranges::count(ShapeOf(node.Input(1)), 0) == 0,
                   "empty weights are not supported");
  const int64_t blocks = DivideRoundingUp(depth, block_size);
  const int64_t padded = CheckedMultiply(blocks, block_size);
  const Value* codes =
      Unpacked(node, node.Reshape(node.Input(1), {columns, padded / 8 * bits}), bits, padded);
  codes = FirstAlongLastAxis(node, codes, depth);
  if (bits < 8) {
    codes = node.Reinterpret(codes, {bits == 4 ? DataType::UInt4 : DataType::UInt2});
  }
  const Value* scales = node.Reshape(node.Input(2), {columns, blocks});
  const Value* zero_points = node.OptionalInput(3);
  const bool has_zero_points = zero_points != nullptr;
  if (!has_zero_points) {
    zero_points = node.Scalar(1 << (bits - 1), DataType::UInt8);
  } else if (IsFloat(TypeOf(zero_points))) {
    zero_points = node.Reshape(zero_points, {columns, blocks});
  } else {
    const int64_t bytes = DivideRoundingUp(blocks * bits, 8);
    zero_points = Unpacked(node, node.Reshape(zero_points, {columns, bytes}), bits, blocks);
  }
  if (const Value* groups = node.OptionalInput(4)) {
    groups = FirstAlongLastAxis(node, node.AsVector(groups), depth);
    scales = node.Add(ops::Gather{1}, {scales, groups});
    zero_points = has_zero_points ? node.Add(ops::Gather{1}, {zero_points, groups}) : zero_points;
    block_size = 1;
  }
  return node.Add(ops::DequantizeLinear{DataType::Float32, 1, block_size},
                  {codes, scales, zero_points});
}

Values ReadMatMulNBits(Node& node) {
  const int64_t depth = node.Integer("K");
  const int64_t columns = node.Integer("N");
  Require(depth > 0 && columns > 0, "K={} and N={} must be positive", depth, columns);
  const int64_t prepacked = node.Integer("weight_prepacked", 0);
  RequireSupported(prepacked == 0, "weight_prepacked={} is not supported", prepacked);
  node.Ignore("accuracy_level");  // It permits less precision than float32, and never demands it.
  const Value* a = node.Input(0);
  Require(IsFloat(TypeOf(a)), "it takes floats, not {}", TypeOf(a));
  const Value* bias = node.OptionalInput(5);
  const Values inputs = {node.Cast(a, DataType::Float32), ReadBlockedWeights(node, columns, depth),
                         bias != nullptr ? node.Cast(bias, DataType::Float32) : nullptr};
  return {node.Cast(node.Add(ops::MatMul{.transpose_b = true}, inputs), TypeOf(a))};
}

/// Indices in [0, size), and whether each of the given ones was in range.
std::pair<const Value*, const Value*> ConfineIndices(Node& node, const Value* given, int64_t size) {
  Require(TypeOf(given) == DataType::Int32 || TypeOf(given) == DataType::Int64,
          "the indices must be int32 or int64, not {}", TypeOf(given));
  const Value* indices = node.Cast(given, DataType::Int64);
  const Value* length = node.Reshape(node.Integers({size}), {});
  indices = node.Add(ops::Select{}, {node.Compare(ops::Relation::Less, indices, 0.0),
                                     node.Binary(Add, indices, length), indices});
  const Value* confined =
      node.Binary(Minimum, node.Binary(Maximum, indices, 0.0), node.Binary(Subtract, length, 1.0));
  return {confined, node.Compare(ops::Relation::Equal, confined, indices)};
}

/// The table of a GatherBlockQuantized. Bytes hold several codes along the last axis.
struct Table {
  const Value* data;
  Scaling scaling;
  int bits;
  int axis;
  int64_t block_size;
  /// With one element for each code.
  Shape shape;
};

Table ReadTable(Node& node) {
  const Value* data = node.Input(0);
  const Value* scales = node.Input(2);
  RequireSupported(ShapeOf(data).IsKnown() && ShapeOf(scales).IsKnown(),
                   "a table whose shape is not known before a run is not supported");
  const int rank = RankOf(data);
  RequireRank(scales, rank, "scales");
  const bool is_bytes = TypeOf(data) == DataType::UInt8;
  Require(is_bytes || IsNarrow(TypeOf(data)), "it cannot dequantize {}", TypeOf(data));
  node.Ignore("bits");  // Other types than bytes say their own width.
  Table table{data,
              {scales, node.OptionalInput(3)},
              is_bytes ? ReadBits(node) : 8,
              ResolveAxis(node.Axis("quantize_axis", 1), rank),
              node.Integer("block_size", 128),
              ShapeOf(data)};
  RequireZeroPointType(table.scaling, TypeOf(data));
  table.shape[rank - 1] = CheckedMultiply(table.shape[rank - 1], 8 / table.bits);
  RequireSupported(table.bits == 8 || table.axis == rank - 1,
                   "packed codes are supported only with blocks along the last axis");
  const int64_t length = table.shape[table.axis];
  table.block_size = table.block_size == 0 && IsFloat(TypeOf(data)) ? length : table.block_size;
  Require(table.block_size > 0, "block_size={} is not positive", table.block_size);
  const Value*& zero_points = table.scaling.zero_point;
  if (is_bytes) {
    zero_points = zero_points == nullptr ? node.Scalar(1 << (table.bits - 1), DataType::UInt8)
                                         : Unpacked(node, zero_points, table.bits,
                                                    DivideRoundingUp(length, table.block_size));
  }
  for (int axis = 0; axis < rank; ++axis) {
    const int64_t size = ShapeOf(scales)[axis];
    Require(axis == table.axis ? size == DivideRoundingUp(length, table.block_size)
                               : size == table.shape[axis] || size == 1,
            "the scales {} do not fit the data {}", ShapeOf(scales), table.shape);
  }
  return table;
}

/// The table stays quantized, and only the gathered part is dequantized.
Values ReadGatherBlockQuantized(Node& node) {
  const Table table = ReadTable(node);
  const int rank = table.shape.Rank();
  const int axis = ResolveAxis(node.Axis("gather_axis", 0), rank);
  Require(table.bits == 8 || axis != rank - 1, "it cannot gather along the packed axis");
  const auto [indices, is_in_range] = ConfineIndices(node, node.Input(1), table.shape[axis]);
  const auto gather_parameters = [&, &rows = indices](const Value* parameters) {
    if (parameters == nullptr || RankOf(parameters) == 0) {
      return parameters;
    }
    const int64_t sharing = axis == table.axis               ? table.block_size
                            : ShapeOf(parameters)[axis] == 1 ? table.shape[axis]
                                                             : 1;
    const Value* picks =
        sharing == 1 ? rows : node.Binary(Divide, rows, static_cast<double>(sharing));
    return node.Add(ops::Gather{axis}, {parameters, picks});
  };
  const Value* codes = node.Add(ops::Gather{axis}, {table.data, indices});
  if (table.bits < 8) {
    codes = Unpacked(node, codes, table.bits, table.shape[rank - 1]);
  }
  const DataType type = TypeOf(table.scaling.scale);
  const ops::DequantizeLinear op =
      axis == table.axis
          ? ops::DequantizeLinear{type}
          : ops::DequantizeLinear{type, table.axis > axis ? table.axis - rank : table.axis,
                                  table.block_size};
  const Value* y = node.Add(op, {codes, gather_parameters(table.scaling.scale),
                                 gather_parameters(table.scaling.zero_point)});
  std::vector<int64_t> trailing(rank - 1 - axis);
  std::iota(trailing.begin(), trailing.end(), -std::ssize(trailing));
  const Value* keeps = node.Add(ops::Unsqueeze{}, {is_in_range, node.Integers(trailing)});
  return {node.Add(ops::Select{}, {keeps, y, node.Scalar(0, type)})};
}

constexpr Translation kTranslations[] = {
    {"DequantizePacked", ReadDequantizePacked},
    {"Pack", ReadPack},
    {"Unpack", ReadUnpack},
    {"com.microsoft.GatherBlockQuantized", ReadGatherBlockQuantized},
    {"com.microsoft.MatMulNBits", ReadMatMulNBits},
};

}  // namespace

std::span<const Translation> PackingOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx
