#include "formats/tflite/weights.h"

#include <algorithm>

#include "tenon/ops/conversion.h"
#include "tenon/ops/quantization.h"

namespace tenon::tflite {
namespace {

Term Rows(const Term& table, const Term& rows) {
  return rows != nullptr ? table.Gather(0, rows) : table;
}

/// The scales or the zero points of `weights`, as [rows, blocks].
Term BlockValues(Node& node, const TensorEntry& weights, int32_t index) {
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

Term DequantizeBlocks(Node& node, const TensorEntry& tensor, const Term& codes, const Term& rows) {
  const BlockQuantization& blocks = *tensor.blocks;
  RequireSupported(
      tensor.shape.size() == 2 && blocks.size > 0 && tensor.shape[1] % blocks.size == 0,
      "blocks of {} are not supported in the shape [{}]", blocks.size, Join(tensor.shape));
  const Term scales = Rows(BlockValues(node, tensor, blocks.scales), rows);
  Term zero_points = nullptr;
  if (blocks.zero_points != -1) {
    const Term given = BlockValues(node, tensor, blocks.zero_points);
    zero_points = given.Cast(codes.Type());
    const Term fits = given.Cast(DataType::Float32).Is(Equal, zero_points.Cast(DataType::Float32));
    zero_points = zero_points.Checked(fits, "a zero point is not one of the stored values");
    zero_points = Rows(zero_points, rows);
  }
  return node.Add(ops::DequantizeLinear{.axis = 1, .block_size = blocks.size},
                  {Rows(codes, rows), scales.Cast(DataType::Float32), zero_points});
}

/// Rows of a table with a scale for each.
Term DequantizeRows(Node& node, const Term& table, const Term& rows) {
  const Quantization& quantization = table->Info().quantization;
  RequireSupported(quantization.Axis() == 0, "a table with {} is not supported", quantization);
  const std::vector scales(quantization.Scales().begin(), quantization.Scales().end());
  const std::vector<int64_t> zero_points(quantization.ZeroPoints().begin(),
                                         quantization.ZeroPoints().end());
  const DataType type = table.Type();
  return node.Add(ops::DequantizeLinear{.axis = 0},
                  {Rows(table.Reinterpret({type}), rows), Rows(node.Floats(scales), rows),
                   Rows(node.Integers(zero_points).Cast(type), rows)});
}

}  // namespace

Term WidenedInput(Node& node, int slot) {
  const Term x = node.Input(slot);
  const TensorEntry& tensor = node.InputEntry(slot);
  const DataType type = x.Type();
  // Elsewhere one scale of 0 means plain integers, but here they stand for real numbers.
  if (IsInteger(type) && tensor.scales == std::vector{0.0F}) {
    const DataType wide = BitsOf(type) < 8 ? DataType::Int8 : type;
    return node.Scalar(0, wide).Expand({x.Sizes()}).Reinterpret({wide, {kScaleOfZeros, 0}});
  }
  if (type != DataType::Int4 && type != DataType::Int2 && type != DataType::UInt4) {
    return x;
  }
  const Encoding wide{type == DataType::UInt4 ? DataType::UInt8 : DataType::Int8,
                      x->Info().quantization};
  // The file's own constants already fill their bytes.
  const bool is_filled = x->GetConstant() != nullptr && !tensor.data.empty();
  return (is_filled ? x : x.Cast(wide.type)).Reinterpret(wide);
}

bool HoldsSignedBytes(Node& node, int slot) {
  const bool is_byte = node.BlockInput(slot).Type() == DataType::UInt8;
  return is_byte && std::ranges::all_of(node.InputEntry(slot).zero_points,
                                        [](int64_t zero_point) { return zero_point == 0; });
}

Term SignedInput(Node& node, int slot) {
  const Term x = WidenedInput(node, slot);
  const Quantization& quantization = x->Info().quantization;
  return quantization && HoldsSignedBytes(node, slot)
             ? x.Reinterpret({DataType::Int8, quantization})
             : x;
}

Term RealInput(Node& node, int slot, DataType type, const Term& rows) {
  const Term stored = node.BlockInput(slot);
  if (const TensorEntry& tensor = node.InputEntry(slot); tensor.blocks) {
    return DequantizeBlocks(node, tensor, stored, rows).Cast(type);
  }
  const Term x = SignedInput(node, slot);
  if (IsFloat(x.Type())) {
    return Rows(x, rows).Cast(type);
  }
  const Quantization& quantization = x->Info().quantization;
  Require(static_cast<bool>(quantization), "input {} is {}, and has no scale", slot, x.Type());
  if (rows != nullptr && quantization.IsPerAxis()) {
    return DequantizeRows(node, x, rows).Cast(type);
  }
  return Rows(x, rows).Apply(ops::Dequantize{type});
}

}  // namespace tenon::tflite
