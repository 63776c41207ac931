// Operators that move blocks of pixels to and from the channels or the batch.
#include "formats/tflite/positions.h"
#include "tenon/ops/movement.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;
using enum ops::Relation;

constexpr Field<int32_t> kBlockSize{0};

Values ReadDepthToSpace(Node& node) {
  return {
      node.DepthToSpace(node.StoredInput(0), node.Option(kBlockSize), BlockLayout::ChannelsLast)};
}

Values ReadSpaceToDepth(Node& node) {
  return {
      node.SpaceToDepth(node.StoredInput(0), node.Option(kBlockSize), BlockLayout::ChannelsLast)};
}

/// Inputs 1 and 2 of an operator on data [N, spatial..., C].
struct Blocks {
  int spatial_axes = 0;
  const Value* sizes = nullptr;
  /// As `ops::Pad` takes them.
  const Value* margins = nullptr;
  const Value* axes = nullptr;
};

Blocks ReadBlocks(Node& node) {
  const int count = RankOf(node.Input(0)) - 2;
  Require(count >= 1, "the data {} has no spatial axis", ShapeOf(node.Input(0)));
  const Value* sizes = node.Reshape(node.IntegerInput(1), {count});
  const Value* pairs = node.Reshape(node.IntegerInput(2), {count, 2});
  pairs = node.Checked(pairs, node.Compare(GreaterOrEqual, pairs, 0.0), "a margin is negative");
  return {count, node.Checked(sizes, node.Compare(Greater, sizes, 0.0), "a block has no elements"),
          node.AsVector(node.Transpose(pairs, {1, 0})),
          node.Binary(Add, node.Count(node.Integers({count})), 1)};
}

const Value* DivideExactly(Node& node, const Value* size, const Value* block) {
  return node.Checked(node.Binary(Divide, size, block),
                      node.Compare(Equal, node.Binary(Modulo, size, block), 0.0),
                      "the blocks do not divide the data");
}

Values ReadSpaceToBatch(Node& node) {
  const auto [count, sizes, margins, axes] = ReadBlocks(node);
  const Value* x = node.Add(ops::Pad{}, {node.StoredInput(0), margins, nullptr, axes});
  const Value* batch = node.Dimension(x, 0);
  Values split = {batch};
  Values joined = {node.Binary(Multiply, batch, Product(node, sizes))};
  // From [N, (block, within)..., C] to [within..., N, block..., C].
  std::vector<int> order(2 * count + 2);
  for (int k = 0; k < count; ++k) {
    const Value* size = Entries(node, sizes, k, k + 1);
    joined.push_back(DivideExactly(node, node.Dimension(x, k + 1), size));
    split.insert(split.end(), {joined.back(), size});
    order[k] = 2 * k + 2;
    order[count + 1 + k] = 2 * k + 1;
  }
  order.back() = 2 * count + 1;
  split.push_back(node.Dimension(x, count + 1));
  joined.push_back(split.back());
  return {node.ReshapeToParts(node.Transpose(node.ReshapeToParts(x, split), order), joined)};
}

Values ReadBatchToSpace(Node& node) {
  const auto [count, sizes, margins, axes] = ReadBlocks(node);
  const Value* x = node.StoredInput(0);
  const Value* batch = DivideExactly(node, node.Dimension(x, 0), Product(node, sizes));
  // From [within..., N, block..., C] to [N, (block, within)..., C].
  std::vector<int> order = {count};
  for (int k = 0; k < count; ++k) {
    order.insert(order.end(), {count + 1 + k, k});
  }
  order.push_back(2 * count + 1);
  const Value* space = Sizes(node, x, 1, count + 1);
  const Value* channels = node.Dimension(x, count + 1);
  x = node.Transpose(node.ReshapeToParts(x, {sizes, batch, space, channels}), order);
  x = node.ReshapeToParts(x, {batch, node.Binary(Multiply, space, sizes), channels});
  return {
      node.Add(ops::Pad{}, {x, node.Unary(ops::UnaryFunction::Negate, margins), nullptr, axes})};
}

constexpr Translation kTranslations[] = {
    {"BATCH_TO_SPACE_ND", ReadBatchToSpace},
    {"DEPTH_TO_SPACE", ReadDepthToSpace, OptionsType::DepthToSpace},
    {"SPACE_TO_BATCH_ND", ReadSpaceToBatch},
    {"SPACE_TO_DEPTH", ReadSpaceToDepth, OptionsType::SpaceToDepth},
};

}  // namespace

std::span<const Translation> BlockOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite
