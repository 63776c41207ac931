#include "lowering/compounds.h"

#include "base/arithmetic.h"
#include "base/check.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/pooling.h"
#include "tenon/ops/selection.h"
#include "tenon/ops/sequencing.h"

namespace tenon {
namespace {

using enum ops::Relation;

void CheckBlocks(const Term& x, int64_t block) {
  RequireRank(x, 4, "data");
  Require(block > 0, "the block size {} is not positive", block);
}

/// The checked operands of `SpaceToBatch` and `BatchToSpace`.
struct BatchBlocks {
  int spatial_axes = 0;
  Term sizes;
  /// As `ops::Pad` takes them.
  Term margins;
  Term axes;
};

BatchBlocks CheckBatchBlocks(const Term& x, const Term& given_sizes, const Term& margins) {
  const int count = RankOf(x) - 2;
  Require(count >= 1, "the data {} has no spatial axis", ShapeOf(x));
  const Term sizes = given_sizes.Reshape({count});
  const Term pairs = margins.Reshape({count, 2});
  return {count, sizes.Checked(sizes.Is(Greater, 0), "a block has no elements"),
          PadAmounts(pairs.Checked(pairs.Is(GreaterOrEqual, 0), "a margin is negative")),
          x.Builder().Integers({count}).Count() + 1};
}

Term DivideExactly(const Term& size, const Term& block) {
  return (size / block)
      .Checked(size.Apply(ops::BinaryFunction::Modulo, block).Is(Equal, 0),
               "the blocks do not divide the data");
}

}  // namespace

Term FindNonZero(const Term& x) {
  RequireSupported(!x->Info().quantization, "a quantized condition is not supported");
  const Term is_set = x.Cast(DataType::Bool);
  const Term count = is_set.Cast(DataType::Int64).Apply(ops::Reduce{ops::ReduceFunction::Sum});
  return is_set.Apply(ops::NonZero{}, {count});
}

Term OneHot(const Term& indices, const Term& depth, int axis, const Term& on, const Term& off) {
  const Term column = indices.Unsqueeze({axis});
  const Term trailing = axis == -1 ? indices.Builder().Integers({}) : column.Axes(axis + 1);
  const Term classes = depth.Count().Reshape({-1, trailing * 0 + 1});
  return column.Is(Equal, classes).Select(on.Reshape({}), off.Reshape({}));
}

Term DepthToSpace(const Term& x, int64_t block, BlockLayout layout) {
  CheckBlocks(x, block);
  const bool last = layout == BlockLayout::ChannelsLast;
  const int64_t area = CheckedMultiply(block, block);
  RequireEqualParts(x, last ? 3 : 1, area);
  const Term b = x.Builder().Integers({block});
  const Term n = x.Size(0);
  const Term h = x.Size(last ? 1 : 2);
  const Term w = x.Size(last ? 2 : 3);
  const Term c = x.Size(last ? 3 : 1) / x.Builder().Integers({area});
  if (last) {
    return x.Reshape({n, h, w, b, b, c})
        .Transpose({0, 1, 3, 2, 4, 5})
        .Reshape({n, h * b, w * b, c});
  }
  const Term spread = layout == BlockLayout::ChannelsFirst
                          ? x.Reshape({n, b, b, c, h, w}).Transpose({0, 3, 4, 1, 5, 2})
                          : x.Reshape({n, c, b, b, h, w}).Transpose({0, 1, 4, 2, 5, 3});
  return spread.Reshape({n, c, h * b, w * b});
}

Term SpaceToDepth(const Term& x, int64_t block, BlockLayout layout) {
  CheckBlocks(x, block);
  const bool last = layout == BlockLayout::ChannelsLast;
  RequireEqualParts(x, last ? 1 : 2, block);
  RequireEqualParts(x, last ? 2 : 3, block);
  const Term b = x.Builder().Integers({block});
  const Term n = x.Size(0);
  const Term h = x.Size(last ? 1 : 2) / b;
  const Term w = x.Size(last ? 2 : 3) / b;
  const Term c = x.Size(last ? 3 : 1);
  const Term depth = c * x.Builder().Integers({CheckedMultiply(block, block)});
  if (last) {
    return x.Reshape({n, h, b, w, b, c}).Transpose({0, 1, 3, 2, 4, 5}).Reshape({n, h, w, depth});
  }
  const Term blocks = x.Reshape({n, c, h, b, w, b});
  const Term gathered = layout == BlockLayout::ChannelsFirst ? blocks.Transpose({0, 3, 5, 1, 2, 4})
                                                             : blocks.Transpose({0, 1, 3, 5, 2, 4});
  return gathered.Reshape({n, depth, h, w});
}

Term PadAmounts(const Term& pairs) {
  return pairs.Transpose({1, 0}).AsVector();
}

Term SpaceToBatch(const Term& data, const Term& block, const Term& pairs) {
  const auto [count, sizes, margins, axes] = CheckBatchBlocks(data, block, pairs);
  const Term x = data.Apply(ops::Pad{}, {margins, nullptr, axes});
  const Term batch = x.Size(0);
  Terms split = {batch};
  Terms joined = {batch * sizes.Product()};
  // From [N, (block, within)..., C] to [within..., N, block..., C].
  std::vector<int> order(2 * count + 2);
  for (int k = 0; k < count; ++k) {
    const Term size = sizes.Entry(k);
    joined.push_back(DivideExactly(x.Size(k + 1), size));
    split.insert(split.end(), {joined.back(), size});
    order[k] = 2 * k + 2;
    order[count + 1 + k] = 2 * k + 1;
  }
  order.back() = 2 * count + 1;
  split.push_back(x.Size(count + 1));
  joined.push_back(split.back());
  return x.Reshape(split).Transpose(order).Reshape(joined);
}

Term BatchToSpace(const Term& data, const Term& block, const Term& pairs) {
  const auto [count, sizes, margins, axes] = CheckBatchBlocks(data, block, pairs);
  const Term batch = DivideExactly(data.Size(0), sizes.Product());
  // From [within..., N, block..., C] to [N, (block, within)..., C].
  std::vector<int> order = {count};
  for (int k = 0; k < count; ++k) {
    order.insert(order.end(), {count + 1 + k, k});
  }
  order.push_back(2 * count + 1);
  const Term space = data.Sizes(1, count + 1);
  const Term channels = data.Size(count + 1);
  Term x = data.Reshape({sizes, batch, space, channels}).Transpose(order);
  x = x.Reshape({batch, space * sizes, channels});
  return x.Apply(ops::Pad{}, {margins.Apply(ops::UnaryFunction::Negate), nullptr, axes});
}

ops::Resize ImageResize(bool is_linear, bool align_corners, bool half_pixel_centers) {
  using enum ops::CoordinateMapping;
  RequireSupported(!align_corners || !half_pixel_centers,
                   "align_corners together with half_pixel_centers is not supported");
  const ops::CoordinateMapping centered = is_linear ? HalfPixel : HalfPixelUnshifted;
  return {.axes = {1, 2},
          .interpolation = is_linear ? ops::Interpolation::Linear : ops::Interpolation::Nearest,
          .mapping = align_corners ? AlignCorners : (half_pixel_centers ? centered : Asymmetric),
          .rounding = align_corners ? ops::NearestRounding::HalfUp : ops::NearestRounding::Floor,
          .float32_positions = !is_linear};
}

UniqueSlices FindUnique(const Term& x, int axis, bool sorted) {
  const Terms found = x.Builder().AddLayer(ops::Unique{axis, sorted}, {x});
  const Term count = found[3];
  const Term firsts = found[0].Slice(0, 0, count);
  return {x.Gather(axis, firsts), firsts, found[1], found[2].Slice(0, 0, count)};
}

Term Reverse(const Term& x, const Term& axes) {
  const Term list = axes.Cast(DataType::Int64).AsVector();
  const Term backwards = x.Builder().Integers({-1}).Expand({list.Sizes()});
  const Term ends = x.Builder().Integers({-kToEnd}).Expand({list.Sizes()});
  return x.Apply(ops::Slice{}, {backwards, ends, list, backwards});
}

Term ReverseSequences(const Term& x, const Term& lengths, int batch_axis, int time_axis) {
  batch_axis = NormalizeAxis(batch_axis, RankOf(x));
  time_axis = NormalizeAxis(time_axis, RankOf(x));
  Require(batch_axis != time_axis, "the batch and the time are both on axis {}", time_axis);
  RequireRank(lengths, 1, "lengths");
  const Term steps = x.Size(time_axis).Count();
  const Term length = lengths.FromStart().Cast(DataType::Int64).Reshape({x.Size(batch_axis), 1});
  const Term sources = steps.Is(Less, length).Select(length - 1 - steps, steps);
  const ops::Gather gather{.axis = time_axis + (time_axis < batch_axis ? 1 : 0), .batch_axes = 1};
  return x.MoveAxis(batch_axis, 0).Apply(gather, {sources}).MoveAxis(0, batch_axis);
}

Term NormalizeLocalResponse(const Term& x, const ResponseWindow& window) {
  Require(IsFloat(x.Type()), "the data is {}, and must be floats", x.Type());
  Require(window.before >= 0 && window.after >= 0, "its window is empty");
  const int64_t size = CheckedAdd(CheckedAdd(window.before, window.after), 1);
  const ops::Pooling pooling{
      .function = ops::PoolingFunction::Average,
      .kernel = {size},
      .window = {.pads_before = {window.before}, .pads_after = {window.after}},
      .count_padding = true};
  const int axis = window.axis;
  const Term wide = x.Widened();
  const Term lines =
      (wide * wide).Reshape({x.Volume(0, axis), x.Size(axis), x.SizesAfter(axis).Product()});
  const Term means = lines.Apply(pooling).Reshape({x.Sizes()});
  const Term base = means * (window.alpha * static_cast<double>(size)) + window.bias;
  return (wide * base.Apply(ops::BinaryFunction::Power, -window.beta)).Cast(x.Type());
}

}  // namespace tenon
