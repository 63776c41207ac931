// Operators over packed codes and weights that are quantized in blocks.
#include <algorithm>
#include <bit>
#include <utility>

#include "base/arithmetic.h"
#include "formats/onnx/quantization.h"
#include "ops/gguf_blocks.h"
#include "ops/validation.h"
#include "tenon/ops/matmul.h"

namespace tenon::onnx {
namespace {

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

Term ReadPack(Node& node) {
  const auto [radix, group_size, axis] = ReadGrouping(node);
  const DataType type = node.Type("output_type", DataType::UInt8);
  return node.AsLayer(ops::PackCodes{radix, group_size, axis, type});
}

Term ReadDequantizePacked(Node& node) {
  const ops::DequantizePacked op{std::string(node.String("format"))};
  const std::vector<int64_t> shape = node.IntegerList("shape");
  Require(!shape.empty() && std::ranges::min(shape) >= 0 &&
              shape.back() % ElementsInBlock(op.format) == 0,
          "the shape [{}] does not end in whole blocks of {}", Join(shape), op.format);
  const DataType type = node.Type("output_dtype", DataType::Float32);
  Require(IsFloat(type) && !IsNarrow(type), "its result cannot be {}", type);
  return node.Input(0).Apply(op).Reshape({shape}).Cast(type);
}

int ReadBits(Node& node) {
  const int64_t bits = node.Integer("bits", 4);
  RequireSupported(bits == 2 || bits == 4 || bits == 8, "bits={} is not supported", bits);
  return static_cast<int>(bits);
}

/// `count` codes from each row of bytes.
Term UnpackedCodes(Node& node, const Term& bytes, int bits, int64_t count) {
  Require(bytes.Type() == DataType::UInt8, "packed codes must be uint8, not {}", bytes.Type());
  return bits == 8 ? bytes : node.Add(ops::UnpackCodes{1 << bits}, {bytes, node.Integers({count})});
}

Term FirstAlongLastAxis(const Term& x, int64_t count) {
  return ShapeOf(x)[RankOf(x) - 1] == count ? x : x.Slice(-1, 0, count);
}

/// The weights of a MatMulNBits as [N, K] floats. `FuseQuantization` keeps constant ones narrow.
Term ReadBlockedWeights(Node& node, int64_t columns, int64_t depth) {
  const int bits = ReadBits(node);
  int64_t block_size = node.Integer("block_size");
  Require(block_size >= 16 && std::has_single_bit(static_cast<uint64_t>(block_size)),
          "block_size={} is not a power of two from 16", block_size);
  RequireSupported(std::ranges::count(ShapeOf(node.Input(1)), 0) == 0,
                   "empty weights are not supported");
  const int64_t blocks = DivideRoundingUp(depth, block_size);
  const int64_t padded = CheckedMultiply(blocks, block_size);
  Term codes =
      UnpackedCodes(node, node.Input(1).Reshape({columns, padded / 8 * bits}), bits, padded);
  codes = FirstAlongLastAxis(codes, depth);
  if (bits < 8) {
    codes = codes.Reinterpret({bits == 4 ? DataType::UInt4 : DataType::UInt2});
  }
  Term scales = node.Input(2).Reshape({columns, blocks});
  Term zero_points = node.OptionalInput(3);
  const bool has_zero_points = zero_points != nullptr;
  if (!has_zero_points) {
    zero_points = node.Scalar(1 << (bits - 1), DataType::UInt8);
  } else if (IsFloat(zero_points.Type())) {
    zero_points = zero_points.Reshape({columns, blocks});
  } else {
    const int64_t bytes = DivideRoundingUp(blocks * bits, 8);
    zero_points = UnpackedCodes(node, zero_points.Reshape({columns, bytes}), bits, blocks);
  }
  if (Term groups = node.OptionalInput(4)) {
    groups = FirstAlongLastAxis(groups.AsVector(), depth);
    scales = scales.Gather(1, groups);
    zero_points = has_zero_points ? zero_points.Gather(1, groups) : zero_points;
    block_size = 1;
  }
  return node.Add(ops::DequantizeLinear{DataType::Float32, 1, block_size},
                  {codes, scales, zero_points});
}

Term ReadMatMulNBits(Node& node) {
  const int64_t depth = node.Integer("K");
  const int64_t columns = node.Integer("N");
  Require(depth > 0 && columns > 0, "K={} and N={} must be positive", depth, columns);
  const int64_t prepacked = node.Integer("weight_prepacked", 0);
  RequireSupported(prepacked == 0, "weight_prepacked={} is not supported", prepacked);
  node.Ignore("accuracy_level");  // It permits less precision than float32, and never demands it.
  const Term a = node.FloatInput(0);
  const Term bias = node.OptionalInput(5);
  const Values inputs = {a.Cast(DataType::Float32), ReadBlockedWeights(node, columns, depth),
                         bias != nullptr ? bias.Cast(DataType::Float32) : nullptr};
  return node.Add(ops::MatMul{.transpose_b = true}, inputs).Cast(a.Type());
}

/// Indices in [0, size), and whether each of the given ones was in range.
std::pair<Term, Term> ConfineIndices(Node& node, const Term& given, int64_t size) {
  RequireIndexType(given.Type(), "the indices");
  const Term length = node.Integers({size}).Reshape({});
  const Term indices = given.Cast(DataType::Int64).Wrapped(length);
  const Term confined = indices.AtLeast(0).AtMost(length - 1);
  return {confined, confined.Is(Equal, indices)};
}

/// The table of a GatherBlockQuantized. Bytes hold several codes along the last axis.
struct Table {
  Term data;
  Scaling scaling;
  int bits;
  int axis;
  int64_t block_size;
  /// With one element for each code.
  Shape shape;
};

Table ReadTable(Node& node) {
  const Term data = node.Input(0);
  const Term scales = node.Input(2);
  RequireSupported(ShapeOf(data).IsKnown() && ShapeOf(scales).IsKnown(),
                   "a table whose shape is not known before a run is not supported");
  const int rank = RankOf(data);
  RequireRank(scales, rank, "scales");
  const bool is_bytes = data.Type() == DataType::UInt8;
  Require(is_bytes || IsNarrow(data.Type()), "it cannot dequantize {}", data.Type());
  node.Ignore("bits");  // Other types than bytes say their own width.
  Table table{data,
              {scales, node.OptionalInput(3)},
              is_bytes ? ReadBits(node) : 8,
              NormalizeAxis(node.Axis("quantize_axis", 1), rank),
              node.Integer("block_size", 128),
              ShapeOf(data)};
  RequireZeroPointType(table.scaling, data.Type());
  table.shape[rank - 1] = CheckedMultiply(table.shape[rank - 1], 8 / table.bits);
  RequireSupported(table.bits == 8 || table.axis == rank - 1,
                   "packed codes are supported only with blocks along the last axis");
  const int64_t length = table.shape[table.axis];
  table.block_size = table.block_size == 0 && IsFloat(data.Type()) ? length : table.block_size;
  Require(table.block_size > 0, "block_size={} is not positive", table.block_size);
  Term& zero_points = table.scaling.zero_point;
  if (is_bytes) {
    zero_points = zero_points == nullptr
                      ? node.Scalar(1 << (table.bits - 1), DataType::UInt8)
                      : UnpackedCodes(node, zero_points, table.bits,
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
Term ReadGatherBlockQuantized(Node& node) {
  const Table table = ReadTable(node);
  const int rank = table.shape.Rank();
  const int axis = NormalizeAxis(node.Axis("gather_axis", 0), rank);
  Require(table.bits == 8 || axis != rank - 1, "it cannot gather along the packed axis");
  const auto [indices, is_in_range] = ConfineIndices(node, node.Input(1), table.shape[axis]);
  const auto gather_parameters = [&, &rows = indices](const Term& parameters) {
    if (parameters == nullptr || RankOf(parameters) == 0) {
      return parameters;
    }
    const int64_t sharing = axis == table.axis               ? table.block_size
                            : ShapeOf(parameters)[axis] == 1 ? table.shape[axis]
                                                             : 1;
    const Term picks = sharing == 1 ? rows : rows / static_cast<double>(sharing);
    return parameters.Gather(axis, picks);
  };
  Term codes = table.data.Gather(axis, indices);
  if (table.bits < 8) {
    codes = UnpackedCodes(node, codes, table.bits, table.shape[rank - 1]);
  }
  const DataType type = TypeOf(table.scaling.scale);
  const ops::DequantizeLinear op =
      axis == table.axis
          ? ops::DequantizeLinear{type}
          : ops::DequantizeLinear{type, table.axis > axis ? table.axis - rank : table.axis,
                                  table.block_size};
  const Term y = node.Add(op, {codes, gather_parameters(table.scaling.scale),
                               gather_parameters(table.scaling.zero_point)});
  return y.Masked(is_in_range.AppendAxes(rank - 1 - axis));
}

constexpr Translation kPackingTable[] = {
    {"DequantizePacked", ReadDequantizePacked},
    {"Pack", ReadPack},
    {"Unpack", [](Node& node) { return node.AsLayer(ReadGrouping(node), 2); }},
    {"com.microsoft.GatherBlockQuantized", ReadGatherBlockQuantized},
    {"com.microsoft.MatMulNBits", ReadMatMulNBits},
};

}  // namespace

constexpr Translations kPackingOperators = kPackingTable;

}  // namespace tenon::onnx
