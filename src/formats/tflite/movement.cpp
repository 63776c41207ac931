// Operators that join, reorder, pad or repeat elements.
#include "tenon/ops/movement.h"

#include "formats/tflite/positions.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;
using enum ops::Relation;

/// With a permutation that a run computes, each element is fetched by its position.
const Value* TransposeByPositions(Node& node, const Value* x, const Value* axes) {
  const int rank = RankOf(x);
  axes = node.Reshape(axes, {rank});
  axes = Choose(node, node.Compare(Less, axes, 0.0), node.Binary(Add, axes, rank), axes);
  const Value* bits =
      node.Reduce(ops::ReduceFunction::Sum, node.Binary(ShiftLeft, node.Integers({1}), axes), {0});
  axes = node.Checked(axes, node.Compare(Equal, bits, (1 << rank) - 1),
                      "the permutation does not list each axis once");
  const Value* sizes = node.Add(ops::Gather{}, {Sizes(node, x), axes});
  const Value* strides = node.Add(ops::Gather{}, {Joined(node, StridesOf(node, x)), axes});
  const Value* positions = node.Scalar(0, DataType::Int64);
  for (int axis = 0; axis < rank; ++axis) {
    const Value* steps = node.Binary(Multiply, node.Count(Entries(node, sizes, axis, axis + 1)),
                                     Entries(node, strides, axis, axis + 1));
    positions = node.Binary(Add, positions, Along(node, steps, axis, rank));
  }
  return node.Add(ops::Gather{}, {node.AsVector(x), positions});
}

Values ReadTranspose(Node& node) {
  if (node.Input(1)->GetConstant() == nullptr) {
    return {TransposeByPositions(node, node.StoredInput(0), node.IntegerInput(1))};
  }
  const std::vector<int64_t> axes = ConstantIntegers(node.Input(1), "permutation");
  const int rank = static_cast<int>(axes.size());
  RequireRank(node.Input(0), rank, "data");
  std::vector<int> permutation;
  permutation.reserve(rank);
  for (const int64_t axis : axes) {
    permutation.push_back(ResolveAxis(axis, rank));
  }
  return {node.Transpose(node.StoredInput(0), std::move(permutation))};
}

Values ReadConcatenation(Node& node) {
  constexpr Field<int32_t> kAxis{0};
  constexpr int kActivation = 1;
  const Encoding output = node.OutputEncoding();
  Values inputs;
  for (int slot = 0; slot < node.InputCount(); ++slot) {
    const Value* input = node.Input(slot);
    const bool rescaled =
        input->Info().quantization && output.quantization && input->Info().GetEncoding() != output;
    inputs.push_back(rescaled ? node.Add(ops::Quantize{output}, {input}) : node.StoredInput(slot));
  }
  return {node.Activate(node.Add(ops::Concat{node.Option(kAxis)}, inputs), kActivation)};
}

Values ReadPack(Node& node) {
  constexpr Field<int32_t> kCount{0};
  constexpr Field<int32_t> kAxis{1};
  Require(node.Option(kCount) == node.InputCount(), "values_count is not its {} inputs",
          node.InputCount());
  const int axis = node.Option(kAxis);
  const Value* axes = node.Integers({axis});
  Values inputs;
  for (int slot = 0; slot < node.InputCount(); ++slot) {
    inputs.push_back(node.Add(ops::Unsqueeze{}, {node.StoredInput(slot), axes}));
  }
  return {node.Add(ops::Concat{axis}, inputs)};
}

Values Pad(Node& node, ops::PadMode mode, const Value* element) {
  // The file has a pair of amounts for each axis.
  RequireRank(node.Input(1), 2, "paddings");
  Require(node.InputSize(1, 1) == 2, "the paddings {} are not pairs", ShapeOf(node.Input(1)));
  const Value* amounts = node.AsVector(node.Transpose(node.IntegerInput(1), {1, 0}));
  amounts =
      node.Checked(amounts, node.Compare(GreaterOrEqual, amounts, 0.0), "a padding is negative");
  return {node.Add(ops::Pad{mode}, {node.StoredInput(0), amounts, element})};
}

Values ReadPad(Node& node) {
  return Pad(node, ops::PadMode::Constant,
             node.OptionalInput(2) != nullptr ? node.StoredInput(2) : nullptr);
}

Values ReadMirrorPad(Node& node) {
  enum class Mode : int8_t { Reflect, Symmetric };
  const auto mode = node.Option(Field<Mode>{0});
  Require(mode == Mode::Reflect || mode == Mode::Symmetric, "there is no mode number {}",
          static_cast<int>(mode));
  return Pad(node, mode == Mode::Reflect ? ops::PadMode::Reflect : ops::PadMode::Symmetric,
             nullptr);
}

Values ReadGather(Node& node) {
  constexpr Field<int32_t> kAxis{0};
  constexpr Field<int32_t> kBatchAxes{1};
  const Value* indices = node.IndexInput(1);
  const int batch_axes = node.Option(kBatchAxes);
  const ops::Gather op{.axis = node.Option(kAxis),
                       .batch_axes = batch_axes < 0 ? batch_axes + RankOf(indices) : batch_axes};
  return {node.Add(op, {node.StoredInput(0), indices})};
}

Values ReadBroadcastTo(Node& node) {
  if (node.Input(1)->GetConstant() != nullptr) {
    RequireBroadcastsTo(ShapeOf(node.Input(0)), Shape(ConstantIntegers(node.Input(1), "shape")));
  }
  return {Broadcast(node, node.StoredInput(0), node.Input(1))};
}

/// The shape that two shapes broadcast to.
Values ReadBroadcastArgs(Node& node) {
  RequireRank(node.Input(0), 1, "first shape");
  RequireRank(node.Input(1), 1, "second shape");
  const Value* rank =
      node.Binary(Maximum, node.Dimension(node.Input(0), 0), node.Dimension(node.Input(1), 0));
  const auto extended = [&](const Value* shape) {
    const Value* missing = node.Binary(Subtract, rank, node.Dimension(shape, 0));
    return node.Add(ops::Pad{}, {shape, Joined(node, {missing, node.Integers({0})}),
                                 node.Scalar(1, TypeOf(shape))});
  };
  const Value* a = extended(node.Input(0));
  const Value* b = extended(node.Input(1));
  const Value* both = Choose(node, node.Compare(Equal, a, 1), b, a);
  const Value* fits =
      node.Binary(BitwiseOr, node.Compare(Equal, b, 1), node.Compare(Equal, b, both));
  return {node.Checked(both, fits, "the shapes do not broadcast")};
}

Values ReadFill(Node& node) {
  RequireRank(node.Input(1), 0, "value");
  return {node.Add(ops::Expand{}, {node.StoredInput(1), node.Input(0)})};
}

Values ReadZerosLike(Node& node) {
  const Value* x = node.Input(0);
  RequireSupported(!x->Info().quantization, "quantized data is not supported");
  return {node.FillLike(node.Scalar(0, TypeOf(x)), x)};
}

constexpr Translation kTranslations[] = {
    {"BROADCAST_ARGS", ReadBroadcastArgs},
    {"BROADCAST_TO", ReadBroadcastTo},
    {"CONCATENATION", ReadConcatenation, OptionsType::Concatenation},
    {"FILL", ReadFill},
    {"GATHER", ReadGather, OptionsType::Gather},
    {"MIRROR_PAD", ReadMirrorPad, OptionsType::MirrorPad},
    {"PACK", ReadPack, OptionsType::Pack},
    {"PAD", ReadPad},
    {"PADV2", ReadPad},
    {"TRANSPOSE", ReadTranspose},
    {"ZEROS_LIKE", ReadZerosLike},
};

}  // namespace

std::span<const Translation> MovementOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite
