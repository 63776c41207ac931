// Operators that join, reorder, pad or repeat elements.
#include "tenon/ops/movement.h"

#include "formats/tflite/node.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {
namespace {

Values ReadTranspose(Node& node) {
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
  const Value* amounts = node.AsVector(node.Transpose(node.Input(1), {1, 0}));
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
  const Value* indices = node.Input(1);
  const int batch_axes = node.Option(kBatchAxes);
  const ops::Gather op{.axis = node.Option(kAxis),
                       .batch_axes = batch_axes < 0 ? batch_axes + RankOf(indices) : batch_axes};
  return {node.Add(op, {node.StoredInput(0), indices})};
}

Values ReadBroadcastTo(Node& node) {
  if (node.Input(1)->GetConstant() != nullptr) {
    RequireBroadcastsTo(ShapeOf(node.Input(0)), Shape(ConstantIntegers(node.Input(1), "shape")));
  }
  return {node.Add(ops::Expand{}, {node.StoredInput(0), node.Input(1)})};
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
