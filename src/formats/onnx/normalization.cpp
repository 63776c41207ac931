// Layers that behave differently in training, and their relatives, as plain arithmetic.
#include <numeric>

#include "formats/onnx/node.h"
#include "formats/onnx/tensors.h"

namespace tenon::onnx {
namespace {

using enum ops::BinaryFunction;

constexpr float kDefaultEpsilon = 1e-5F;

/// Statistics of 16-bit floats are computed in float32.
DataType WorkingType(const Value* x) {
  Require(IsFloat(TypeOf(x)), "the data is {}, and must be floats", TypeOf(x));
  return TypeOf(x) == DataType::Float64 ? DataType::Float64 : DataType::Float32;
}

/// Input `slot`, a vector with an entry for each channel, shaped to broadcast over the data.
const Value* PerChannel(Node& node, int slot) {
  const Value* x = node.Input(0);
  const Value* parameter = node.Cast(node.Input(slot), WorkingType(x));
  const int rank = RankOf(x);
  Values shape = {rank > 1 ? node.Dimension(x, 1) : node.Integers({1})};
  shape.push_back(node.Integers(std::vector<int64_t>(std::max(rank - 2, 0), 1)));
  if (rank > 1 && ShapeOf(x)[1] == Shape::kUnknown) {
    shape[0] = node.Integers({-1});  // Keeps a constant parameter constant.
  }
  return node.ReshapeToParts(parameter, shape);
}

const Value* Deviation(Node& node, const Value* variance) {
  const float epsilon = node.Float("epsilon", kDefaultEpsilon);
  return node.Unary(ops::UnaryFunction::Sqrt, node.Binary(Add, variance, epsilon));
}

Values ReadBatchNormalization(Node& node) {
  RequireSupported(!node.Flag("training_mode"), "training_mode=1 is not supported");
  for (int slot = 1; slot < node.OutputCount(); ++slot) {
    RequireSupported(!node.HasOutput(slot), "the outputs for training are not supported");
  }
  // With one output the node is in test mode, and updates no statistics.
  node.Ignore("is_test");
  node.Ignore("momentum");
  const Value* x = node.Input(0);
  const bool per_channel = node.Opset() >= 9 || node.Flag("spatial", true);
  const auto parameter = [&](int slot) {
    return per_channel ? PerChannel(node, slot) : node.Cast(node.Input(slot), WorkingType(x));
  };
  const Value* scale = parameter(1);
  const Value* bias = parameter(2);
  const Value* mean = parameter(3);
  const Value* factor = node.Binary(Divide, scale, Deviation(node, parameter(4)));
  const Value* offset = node.Binary(Subtract, bias, node.Binary(Multiply, mean, factor));
  const Value* scaled = node.Binary(Multiply, node.Cast(x, WorkingType(x)), factor);
  return {node.Cast(node.Binary(Add, scaled, offset), TypeOf(x))};
}

struct Standardized {
  const Value* values;
  const Value* mean;
  const Value* deviation;
};

/// Over the axes from `first` on. The mean goes first, so that a large one costs no precision.
Standardized Standardize(Node& node, const Value* x, int first) {
  std::vector<int64_t> axes(RankOf(x) - first);
  std::iota(axes.begin(), axes.end(), first);
  x = node.Cast(x, WorkingType(x));
  const Value* mean = node.Reduce(ops::ReduceFunction::Mean, x, axes);
  const Value* centred = node.Binary(Subtract, x, mean);
  const Value* squares = node.Binary(Multiply, centred, centred);
  const Value* deviation = Deviation(node, node.Reduce(ops::ReduceFunction::Mean, squares, axes));
  return {node.Binary(Divide, centred, deviation), mean, deviation};
}

Values ReadInstanceNormalization(Node& node) {
  const Value* x = node.Input(0);
  Require(RankOf(x) > 2, "the data {} has no spatial axis", ShapeOf(x));
  const Value* y = Standardize(node, x, 2).values;
  y = node.Binary(Multiply, y, PerChannel(node, 1));
  return {node.Cast(node.Binary(Add, y, PerChannel(node, 2)), TypeOf(x))};
}

Values ReadLayerNormalization(Node& node) {
  const Value* x = node.Input(0);
  const DataType stash = ToDataType(node.Integer("stash_type", 1));
  RequireSupported(stash == DataType::Float32, "stash_type={} is not supported", stash);
  const Standardized result = Standardize(node, x, ResolveAxis(node.Axis("axis", -1), RankOf(x)));
  const Value* y = node.Binary(Multiply, node.Cast(result.values, TypeOf(x)), node.Input(1));
  if (const Value* bias = node.OptionalInput(2)) {
    y = node.Binary(Add, y, bias);
  }
  if (node.OutputCount() == 1) {
    return {y};
  }
  return {y, node.Cast(result.mean, stash),
          node.Cast(node.Unary(ops::UnaryFunction::Reciprocal, result.deviation), stash)};
}

bool DropsAnything(Node& node) {
  if (node.Opset() < 12) {
    const float ratio = node.Float("ratio", 0.5F);
    return node.Opset() < 7 && !node.Flag("is_test") && ratio != 0;
  }
  node.Ignore("seed");
  const Value* ratio = node.OptionalInput(1);
  const Value* training = node.OptionalInput(2);
  return training != nullptr && ConstantInteger(training, "training_mode") != 0 &&
         (ratio == nullptr || ConstantFloat(ratio, "ratio") != 0);
}

Values ReadDropout(Node& node) {
  RequireSupported(!DropsAnything(node), "training mode is not supported");
  const Value* x = node.Input(0);
  if (!node.HasOutput(1)) {
    return {x};
  }
  return {x, node.FillLike(node.Scalar(1, node.Opset() < 10 ? TypeOf(x) : DataType::Bool), x)};
}

constexpr Translation kTranslations[] = {
    {"BatchNormalization", ReadBatchNormalization},
    {"Dropout", ReadDropout},
    {"InstanceNormalization", ReadInstanceNormalization},
    {"LayerNormalization", ReadLayerNormalization},
};

}  // namespace

std::span<const Translation> NormalizationOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx
