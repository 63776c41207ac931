// ONNX Runtime's QLinear operators. Each is a float layer between dequantizing and quantizing,
// which is their definition; `FuseQuantization` makes it one layer over the integers.
#include "formats/onnx/quantization.h"
#include "formats/onnx/window.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::onnx {
namespace {

/// The input at `slot`, which its scale and zero point follow.
Term RealInput(Node& node, int slot) {
  const Quantized x{node.Input(slot), ReadWholeScaling(node, slot + 1)};
  RequireZeroPointType(x.scaling, TypeOf(x.values));
  return Dequantize(node, x);
}

/// By the scale and zero point at `slot`, in the type of the input at `data_slot`.
Term Store(Node& node, const Term& y, int slot, int data_slot = 0) {
  return Quantize(node, y, ReadWholeScaling(node, slot), {node.Input(data_slot).Type()});
}

template <ops::BinaryFunction Function>
Term ReadQLinearBinary(Node& node) {
  return Store(node, RealInput(node, 0).Apply(Function, RealInput(node, 3)), 6);
}

Term ReadQLinearLeakyRelu(Node& node) {
  const ops::Unary op{LeakyRelu, node.Float("alpha", 0.01F)};
  return Store(node, RealInput(node, 0).Apply(op), 3);
}

Term ReadQLinearSoftmax(Node& node) {
  const Term x = RealInput(node, 0);
  const bool has_one_axis = node.Integer("opset") >= 13;
  const int axis = node.Axis("axis", -1);
  if (has_one_axis || axis == -1) {
    return Store(node, x.Apply(ops::Softmax{axis}), 3);
  }
  const Term rows = x.Apply(ops::Flatten{axis}).Apply(ops::Softmax{-1});
  return Store(node, rows.Reshape({node.Input(0).Sizes()}), 3);
}

Term ReadQLinearConcat(Node& node) {
  const int count = node.InputCount();
  Require(count >= 5 && count % 3 == 2, "it has {} inputs, and takes two and then triples", count);
  Values parts;
  for (int slot = 2; slot < count; slot += 3) {
    parts.push_back(RealInput(node, slot));
  }
  return Store(node, node.Add(ops::Concat{node.Axis("axis")}, parts), 0, 2);
}

Term ReadQLinearWhere(Node& node) {
  const Term y = node.Input(0).Select(RealInput(node, 1), RealInput(node, 4));
  return Store(node, y, 7, 1);
}

/// Unlike in `AveragePool`, `count_include_pad` counts what overhangs the padding too.
Term ReadQLinearAveragePool(Node& node) {
  const ops::Pooling op = ReadPooling(node, ops::PoolingFunction::Average);
  const auto pool = [&](const Term& data) {
    return AverageWindows(data, op, node.Flag("count_include_pad"));
  };
  const Term x = RealInput(node, 0);
  if (node.Flag("channels_last")) {
    return Store(node, pool(x), 3);
  }
  const int rank = static_cast<int>(op.kernel.size()) + 2;
  return Store(node, pool(x.MoveAxis(1, -1, rank)).MoveAxis(-1, 1, rank), 3);
}

Term ReadGlobalAveragePool(Node& node) {
  const Term x = RealInput(node, 0);
  Require(!ShapeOf(x).HasRank() || RankOf(x) >= 3, "the data {} has no spatial axis", ShapeOf(x));
  const Term axes = x.Axes(2) - (node.Flag("channels_last") ? 1 : 0);
  return Store(node, x.Reduce(ops::ReduceFunction::Mean, axes), 3);
}

Term ReadReduceMean(Node& node) {
  const ops::Reduce op{.function = ops::ReduceFunction::Mean,
                       .keep_axes = node.Flag("keepdims", true),
                       .empty_means_all = true};
  return Store(node, node.Add(op, {RealInput(node, 0), node.Integers(node.IntegerList("axes"))}),
               3);
}

constexpr Translation kQLinearTable[] = {
    {"com.microsoft.QLinearAdd", ReadQLinearBinary<Add>},
    {"com.microsoft.QLinearAveragePool", ReadQLinearAveragePool},
    {"com.microsoft.QLinearConcat", ReadQLinearConcat},
    {"com.microsoft.QLinearGlobalAveragePool", ReadGlobalAveragePool},
    {"com.microsoft.QLinearLeakyRelu", ReadQLinearLeakyRelu},
    {"com.microsoft.QLinearMul", ReadQLinearBinary<Multiply>},
    {"com.microsoft.QLinearReduceMean", ReadReduceMean},
    {"com.microsoft.QLinearSigmoid",
     [](Node& node) { return Store(node, RealInput(node, 0).Apply(Sigmoid), 3); }},
    {"com.microsoft.QLinearSoftmax", ReadQLinearSoftmax},
    {"com.microsoft.QLinearWhere", ReadQLinearWhere},
};

}  // namespace

constexpr Translations kQLinearOperators = kQLinearTable;

}  // namespace tenon::onnx
