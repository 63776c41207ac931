// Operators that join, reorder, pad or repeat elements.
#include "tenon/ops/movement.h"

#include "formats/tflite/node.h"
#include "formats/tflite/positions.h"
#include "lowering/compounds.h"
#include "tenon/ops/conversion.h"

namespace tenon::tflite {
namespace {

/// With a permutation that a run computes, each element is fetched by its position.
Term TransposeByPositions(Node& node, const Term& x, Term axes) {
  const int rank = RankOf(x);
  axes = axes.Reshape({rank});
  axes = axes.Is(Less, 0).Select(axes + rank, axes);
  const Term bits = node.Integers({1}).Apply(ShiftLeft, axes).Reduce(ops::ReduceFunction::Sum, {0});
  axes =
      axes.Checked(bits.Is(Equal, (1 << rank) - 1), "the permutation does not list each axis once");
  const Term sizes = x.Sizes().Gather(0, axes);
  const Term strides = Term::List(node, StridesOf(x)).Gather(0, axes);
  Term positions = node.Scalar(0, DataType::Int64);
  for (int axis = 0; axis < rank; ++axis) {
    const Term steps = sizes.Slice(0, axis, axis + 1).Count() * strides.Slice(0, axis, axis + 1);
    positions = positions + Along(steps, axis, rank);
  }
  return x.AsVector().Gather(0, positions);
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
    permutation.push_back(NormalizeAxis(axis, rank));
  }
  return {node.StoredInput(0).Apply(ops::Transpose{std::move(permutation)})};
}

Values ReadConcatenation(Node& node) {
  const auto [axis, activation] = node.Options<int32_t, Activation>();
  const Encoding output = node.OutputEncoding();
  Values inputs;
  for (int slot = 0; slot < node.InputCount(); ++slot) {
    const Term input = node.Input(slot);
    const bool rescaled =
        input->Info().quantization && output.quantization && input->Info().GetEncoding() != output;
    inputs.push_back(rescaled ? input.Apply(ops::Quantize{output}) : node.StoredInput(slot));
  }
  return {Activate(node.Add(ops::Concat{axis}, inputs), activation)};
}

Values ReadPack(Node& node) {
  const auto [count, axis] = node.Options<int32_t, int32_t>();
  Require(count == node.InputCount(), "values_count is not its {} inputs", node.InputCount());
  Values inputs;
  for (int slot = 0; slot < node.InputCount(); ++slot) {
    inputs.push_back(node.StoredInput(slot).Unsqueeze({axis}));
  }
  return {node.Add(ops::Concat{axis}, inputs)};
}

Values Pad(Node& node, ops::PadMode mode, const Term& element) {
  // The file has a pair of amounts for each axis.
  RequireRank(node.Input(1), 2, "paddings");
  Require(node.InputSize(1, 1) == 2, "the paddings {} are not pairs", ShapeOf(node.Input(1)));
  Term amounts = PadAmounts(node.IntegerInput(1));
  amounts = amounts.Checked(amounts.Is(GreaterOrEqual, 0), "a padding is negative");
  return {node.Add(ops::Pad{mode}, {node.StoredInput(0), amounts, element})};
}

Values ReadPad(Node& node) {
  return Pad(node, ops::PadMode::Constant,
             node.OptionalInput(2) != nullptr ? node.StoredInput(2) : nullptr);
}

Values ReadMirrorPad(Node& node) {
  enum class Mode : int8_t { Reflect, Symmetric };
  const auto [mode] = node.Options<Mode>();
  Require(mode == Mode::Reflect || mode == Mode::Symmetric, "there is no mode number {}",
          static_cast<int>(mode));
  return Pad(node, mode == Mode::Reflect ? ops::PadMode::Reflect : ops::PadMode::Symmetric,
             nullptr);
}

Values ReadGather(Node& node) {
  const auto [axis, batch_axes] = node.Options<int32_t, int32_t>();
  const Term indices = node.IndexInput(1);
  const ops::Gather op{.axis = axis,
                       .batch_axes = batch_axes < 0 ? batch_axes + RankOf(indices) : batch_axes};
  return {node.Add(op, {node.StoredInput(0), indices})};
}

Values ReadBroadcastTo(Node& node) {
  if (node.Input(1)->GetConstant() != nullptr) {
    RequireBroadcastsTo(ShapeOf(node.Input(0)), Shape(ConstantIntegers(node.Input(1), "shape")));
  }
  return {Broadcast(node.StoredInput(0), node.Input(1))};
}

/// The shape that two shapes broadcast to.
Values ReadBroadcastArgs(Node& node) {
  const Term first = node.Input(0, 1, "first shape");
  const Term second = node.Input(1, 1, "second shape");
  const Term rank = first.Size(0).AtLeast(second.Size(0));
  const auto extended = [&](const Term& shape) {
    const Term missing = rank - shape.Size(0);
    return node.Add(ops::Pad{}, {shape, Term::List(node, {missing, 0}), shape.Number(1)});
  };
  const Term a = extended(first);
  const Term b = extended(second);
  const Term both = a.Is(Equal, 1).Select(b, a);
  const Term fits = b.Is(Equal, 1) | b.Is(Equal, both);
  return {both.Checked(fits, "the shapes do not broadcast")};
}

Values ReadFill(Node& node) {
  RequireRank(node.Input(1), 0, "value");
  return {node.Add(ops::Expand{}, {node.StoredInput(1), node.Input(0)})};
}

Values ReadZerosLike(Node& node) {
  const Term x = node.Input(0);
  RequireSupported(!x->Info().quantization, "quantized data is not supported");
  return {x.Number(0).Expand({x.Sizes()})};
}

template <auto Move>
Values ReadDepthBlocks(Node& node) {
  const auto [block_size] = node.Options<int32_t>();
  return {Move(node.StoredInput(0), block_size, BlockLayout::ChannelsLast)};
}

template <auto Move>
Values ReadBatchBlocks(Node& node) {
  return {Move(node.StoredInput(0), node.IntegerInput(1), node.IntegerInput(2))};
}

constexpr Translation kMovementTable[] = {
    {"BATCH_TO_SPACE_ND", ReadBatchBlocks<BatchToSpace>},
    {"BROADCAST_ARGS", ReadBroadcastArgs},
    {"BROADCAST_TO", ReadBroadcastTo},
    {"CONCATENATION", ReadConcatenation, OptionsTag{10}},
    {"DEPTH_TO_SPACE", ReadDepthBlocks<DepthToSpace>, OptionsTag{94}},
    {"FILL", ReadFill},
    {"GATHER", ReadGather, OptionsTag{23}},
    {"MIRROR_PAD", ReadMirrorPad, OptionsTag{77}},
    {"PACK", ReadPack, OptionsTag{59}},
    {"PAD", ReadPad},
    {"PADV2", ReadPad},
    {"SPACE_TO_BATCH_ND", ReadBatchBlocks<SpaceToBatch>},
    {"SPACE_TO_DEPTH", ReadDepthBlocks<SpaceToDepth>, OptionsTag{19}},
    {"TRANSPOSE", ReadTranspose},
    {"ZEROS_LIKE", ReadZerosLike},
};

}  // namespace

constexpr Translations kMovementOperators = kMovementTable;

}  // namespace tenon::tflite
