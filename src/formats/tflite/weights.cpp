#include "formats/tflite/weights.h"

#include <algorithm>

#include "base/narrow_types.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/quantization.h"

namespace tenon::tflite {
namespace {

const Value* Widened(Node& node, const Value* x, const TensorEntry& tensor) {
  const DataType type = TypeOf(x);
  // Elsewhere one scale of 0 means plain integers, but here they stand for real numbers.
  if (IsInteger(type) && tensor.scales == std::vector{0.0F}) {
    const DataType wide = BitsOf(type) < 8 ? DataType::Int8 : type;
    return node.Reinterpret(node.FillLike(node.Scalar(0, wide), x), {wide, {kScaleOfZeros, 0}});
  }
  if (type != DataType::Int4 && type != DataType::Int2 && type != DataType::UInt4) {
    return x;
  }
  const Encoding wide{type == DataType::UInt4 ? DataType::UInt8 : DataType::Int8,
                      x->Info().quantization};
  // The file's own constants already fill their bytes.
  const bool is_filled = x->GetConstant() != nullptr && !tensor.data.empty();
  return node.Reinterpret(is_filled ? x : node.Cast(x, wide.type), wide);
}

const Value* Rows(Node& node, const Value* table, const Value* rows) {
  return rows != nullptr ? node.Add(ops::Gather{}, {table, rows}) : table;
}

/// The scales or the zero points of `weights`, as [rows, blocks].
const Value* BlockValues(Node& node, const TensorEntry& weights, int32_t index) {
  const std::vector<TensorEntry>& tensors = node.GetSubgraph().tensors;
  Require(index >= 0 && index < std::ssize(tensors), "its blocks refer to tensor {} of {}", index,
          tensors.size());
  const TensorEntry& tensor = tensors[index];
  const TensorInfo info{EncodingOf(tensor).type,
                        {weights.shape[0], weights.shape[1] / weights.blocks->size}};
  Require(tensor.data.size() == info.ByteSize() && !tensor.sparsity,
          "tensor '{}' does not hold one number for each block", tensor.name);
  return node.AddConstant(node.GetModel().file.ConstantAt(info, tensor.data));
}

const Value* DequantizeBlocks(Node& node, const TensorEntry& tensor, const Value* codes,
                              const Value* rows) {
  const BlockQuantization& blocks = *tensor.blocks;
  RequireSupported(
      tensor.shape.size() == 2 && blocks.size > 0 && tensor.shape[1] % blocks.size == 0,
      "blocks of {} are not supported in the shape [{}]", blocks.size, Join(tensor.shape));
  const Value* scales = Rows(node, BlockValues(node, tensor, blocks.scales), rows);
  const Value* zero_points = nullptr;
  if (blocks.zero_points != -1) {
    const Value* given = BlockValues(node, tensor, blocks.zero_points);
    zero_points = node.Cast(given, TypeOf(codes));
    const Value* fits = node.Compare(ops::Relation::Equal, node.Cast(given, DataType::Float32),
                                     node.Cast(zero_points, DataType::Float32));
    zero_points = node.Checked(zero_points, fits, "a zero point is not one of the stored values");
    zero_points = Rows(node, zero_points, rows);
  }
  return node.Add(ops::DequantizeLinear{.axis = 1, .block_size = blocks.size},
                  {Rows(node, codes, rows), node.Cast(scales, DataType::Float32), zero_points});
}

/// Rows of a table with a scale for each.
const Value* DequantizeRows(Node& node, const Value* table, const Value* rows) {
  const Quantization& quantization = table->Info().quantization;
  RequireSupported(quantization.Axis() == 0, "a table with {} is not supported", quantization);
  std::vector<float> scales;
  std::vector<int64_t> zero_points;
  for (int64_t row = 0; row < quantization.Count(); ++row) {
    scales.push_back(quantization.Scale(row));
    zero_points.push_back(quantization.ZeroPoint(row));
  }
  const DataType type = TypeOf(table);
  return node.Add(
      ops::DequantizeLinear{.axis = 0},
      {Rows(node, node.Reinterpret(table, {type}), rows), Rows(node, node.Floats(scales), rows),
       Rows(node, node.Cast(node.Integers(zero_points), type), rows)});
}

}  // namespace

const Value* WidenedInput(Node& node, int slot) {
  const Value* x = node.Input(slot);
  return Widened(node, x, node.InputEntry(slot));
}

bool HoldsSignedBytes(Node& node, int slot) {
  const bool is_byte = TypeOf(node.BlockInput(slot)) == DataType::UInt8;
  return is_byte && std::ranges::all_of(node.InputEntry(slot).zero_points,
                                        [](int64_t zero_point) { return zero_point == 0; });
}

const Value* RealInput(Node& node, int slot, DataType type, const Value* rows) {
  const Value* x = node.BlockInput(slot);
  const TensorEntry& tensor = node.InputEntry(slot);
  if (tensor.blocks) {
    return node.Cast(DequantizeBlocks(node, tensor, x, rows), type);
  }
  x = Widened(node, x, tensor);
  if (IsFloat(TypeOf(x))) {
    return node.Cast(Rows(node, x, rows), type);
  }
  const Quantization& quantization = x->Info().quantization;
  Require(static_cast<bool>(quantization), "input {} is {}, and has no scale", slot, TypeOf(x));
  if (HoldsSignedBytes(node, slot)) {
    x = node.Reinterpret(x, {DataType::Int8, quantization});
  }
  if (rows != nullptr && quantization.IsPerAxis()) {
    return node.Cast(DequantizeRows(node, x, rows), type);
  }
  return node.Add(ops::Dequantize{type}, {Rows(node, x, rows)});
}

}  // namespace tenon::tflite
