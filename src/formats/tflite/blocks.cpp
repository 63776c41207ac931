// Operators that move blocks of pixels to and from the channels or the batch.
#include "formats/tflite/node.h"
#include "formats/tflite/positions.h"
#include "lowering/compounds.h"
#include "tenon/ops/movement.h"

namespace tenon::tflite {
namespace {

constexpr Field<int32_t> kBlockSize{0};

Values ReadDepthToSpace(Node& node) {
  return {DepthToSpace(node.StoredInput(0), node.Option(kBlockSize), BlockLayout::ChannelsLast)};
}

Values ReadSpaceToDepth(Node& node) {
  return {SpaceToDepth(node.StoredInput(0), node.Option(kBlockSize), BlockLayout::ChannelsLast)};
}

/// Inputs 1 and 2 of an operator on data [N, spatial..., C].
struct Blocks {
  int spatial_axes = 0;
  Term sizes = nullptr;
  /// As `ops::Pad` takes them.
  Term margins = nullptr;
  Term axes = nullptr;
};

Blocks ReadBlocks(Node& node) {
  const int count = RankOf(node.Input(0)) - 2;
  Require(count >= 1, "the data {} has no spatial axis", ShapeOf(node.Input(0)));
  const Term sizes = node.IntegerInput(1).Reshape({count});
  Term pairs = node.IntegerInput(2).Reshape({count, 2});
  pairs = pairs.Checked(pairs.Is(GreaterOrEqual, 0), "a margin is negative");
  return {count, sizes.Checked(sizes.Is(Greater, 0), "a block has no elements"),
          pairs.Transpose({1, 0}).AsVector(), node.Integers({count}).Count() + 1};
}

Term DivideExactly(const Term& size, const Term& block) {
  return (size / block)
      .Checked(size.Apply(Modulo, block).Is(Equal, 0), "the blocks do not divide the data");
}

Values ReadSpaceToBatch(Node& node) {
  const auto [count, sizes, margins, axes] = ReadBlocks(node);
  const Term x = node.Add(ops::Pad{}, {node.StoredInput(0), margins, nullptr, axes});
  const Term batch = x.Size(0);
  Terms split = {batch};
  Terms joined = {batch * sizes.Product()};
  // From [N, (block, within)..., C] to [within..., N, block..., C].
  std::vector<int> order(2 * count + 2);
  for (int k = 0; k < count; ++k) {
    const Term size = sizes.Slice(0, k, k + 1);
    joined.push_back(DivideExactly(x.Size(k + 1), size));
    split.insert(split.end(), {joined.back(), size});
    order[k] = 2 * k + 2;
    order[count + 1 + k] = 2 * k + 1;
  }
  order.back() = 2 * count + 1;
  split.push_back(x.Size(count + 1));
  joined.push_back(split.back());
  return {x.Reshape(split).Transpose(order).Reshape(joined)};
}

Values ReadBatchToSpace(Node& node) {
  const auto [count, sizes, margins, axes] = ReadBlocks(node);
  Term x = node.StoredInput(0);
  const Term batch = DivideExactly(x.Size(0), sizes.Product());
  // From [within..., N, block..., C] to [N, (block, within)..., C].
  std::vector<int> order = {count};
  for (int k = 0; k < count; ++k) {
    order.insert(order.end(), {count + 1 + k, k});
  }
  order.push_back(2 * count + 1);
  const Term space = x.Sizes(1, count + 1);
  const Term channels = x.Size(count + 1);
  x = x.Reshape({sizes, batch, space, channels}).Transpose(order);
  x = x.Reshape({batch, space * sizes, channels});
  return {node.Add(ops::Pad{}, {x, margins.Apply(ops::UnaryFunction::Negate), nullptr, axes})};
}

constexpr Translation kBlocksTable[] = {
    {"BATCH_TO_SPACE_ND", ReadBatchToSpace},
    {"DEPTH_TO_SPACE", ReadDepthToSpace, OptionsType::DepthToSpace},
    {"SPACE_TO_BATCH_ND", ReadSpaceToBatch},
    {"SPACE_TO_DEPTH", ReadSpaceToDepth, OptionsType::SpaceToDepth},
};

}  // namespace

std::span<const Translation> BlockOperators() {
  return kBlocksTable;
}

}  // namespace tenon::tflite
