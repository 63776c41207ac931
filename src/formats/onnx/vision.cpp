// Operators that sample images at computed positions, or that work on boxes.

#include "formats/onnx/node.h"
#include "formats/onnx/window.h"
#include "lowering/compounds.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/matmul.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/sampling.h"
#include "tenon/ops/selection.h"

namespace tenon::onnx {
namespace {

using ops::GridBorder;
using ops::GridUnits;
using ops::Interpolation;
using ops::RegionFunction;

Term SampleGrid(const ops::GridSample& op, const Term& x, const Term& grid) {
  const Term pixels = IsFloat(x.Type()) ? x : x.Cast(DataType::Float64);
  return pixels.MoveAxis(1, -1).Apply(op, {grid}).MoveAxis(-1, 1).Cast(x.Type());
}

/// For inputs of unknown rank. An image is sampled as the middle of a volume one pixel deep.
Term SampleImageOrVolume(const ops::GridSample& op, const Term& x, const Term& grid) {
  const Term axes = grid.Size(-1);
  const Term rank = axes + 2;
  const Term fits = (axes / 2).Is(Equal, 1) & x.Sizes().Size(0).Is(Equal, rank) &
                    grid.Sizes().Size(0).Is(Equal, rank);
  const Term missing =
      (axes.Number(3) - axes).Checked(fits, "X and grid must both have rank 4 or 5");
  const Term points =
      grid.Reshape({grid.Size(0), grid.Volume(1, -3), grid.Size(-3), grid.Size(-2), axes})
          .Apply(ops::Pad{},
                 {Term::List(x.Builder(), {0, missing}), nullptr, x.Builder().Integers({-1})});
  const Term volume = x.Reshape({x.Size(0), x.Size(1), x.Volume(2, -2), x.Size(-2), x.Size(-1)});
  return SampleGrid(op, volume, points).Reshape({x.Sizes(0, 2), grid.Sizes(1, -1)});
}

/// ONNX Runtime's own operator has the form of opset 16.
template <bool IsStandard>
Term ReadGridSample(Node& node) {
  const bool is_old = !IsStandard || node.Opset() < 20;
  const ops::GridSample op{
      node.Choice<Interpolation>("mode", {{is_old ? "bilinear" : "linear", Interpolation::Linear},
                                          {"nearest", Interpolation::Nearest},
                                          {is_old ? "bicubic" : "cubic", Interpolation::Cubic}}),
      node.Flag("align_corners") ? GridUnits::Centers : GridUnits::Edges,
      node.Choice<GridBorder>("padding_mode", {{"zeros", GridBorder::Zeros},
                                               {"border", GridBorder::Edge},
                                               {"reflection", GridBorder::Reflect}})};
  const Term x = node.Input(0);
  const Term grid = node.Input(1);
  if (!is_old && !ShapeOf(x).HasRank() && !ShapeOf(grid).HasRank()) {
    return SampleImageOrVolume(op, x, grid);
  }
  const int rank = is_old ? 4 : RankOf(ShapeOf(x).HasRank() ? x : grid);
  return SampleGrid(op, x.OfRank(rank, "X"), grid.OfRank(rank, "grid"));
}

/// The number of spatial axes, if an attribute lists something for each.
std::optional<int> ListedAxes(Node& node) {
  for (const std::string_view name : {"kernel_shape", "strides", "dilations", "pads"}) {
    if (const size_t length = node.Has(name) ? node.IntegerList(name).size() : 0; length > 0) {
      const size_t axes = name == "pads" ? length / 2 : length;
      Require(axes <= Shape::kMaxRank - 2, "{} has {} entries", name, length);
      return static_cast<int>(axes);
    }
  }
  return std::nullopt;
}

/// The number of entries in an input that lists sizes.
int ListLength(const Term& list, std::string_view role) {
  const int64_t length = ShapeOf(list.OfRank(1, role))[0];
  RequireSupported(length != Shape::kUnknown && length <= Shape::kMaxRank,
                   "the input '{}' must have a known length of {} at most", role, Shape::kMaxRank);
  return static_cast<int>(length);
}

/// Spreads a vector along one axis of a tensor of the given sizes, and flattens that tensor.
Term Spread(const Term& vector, const Term& sizes, int axis) {
  const Term before = sizes.Slice(0, 0, axis).Product();
  const Term after = sizes.Slice(0, axis + 1, Shape::kMaxRank).Product();
  return vector.Unsqueeze({1}).Expand({before, 1, after}).Reshape({sizes.Product()});
}

Term ReadAffineGrid(Node& node) {
  const Term theta = node.Input(0).OfRank(3, "theta");
  const Term size = node.Input(1);
  const int64_t axes =
      ShapeOf(theta)[1] != Shape::kUnknown ? ShapeOf(theta)[1] : ListLength(size, "size") - 2;
  Require(axes == 2 || axes == 3, "it has {} spatial axes, and not 2 or 3", axes);
  const Term sizes = size.Reshape({axes + 2}).Slice(0, 2, axes + 2);
  const Term wide = theta.Widened();
  const bool align_corners = node.Flag("align_corners");
  Term points = wide.Number(1).Expand({sizes.Product(), 1});
  for (int axis = 0; axis < axes; ++axis) {
    const Term count = sizes.Entry(axis);
    const Term span = (align_corners ? count - 1 : count).AtLeast(1).Cast(wide.Type());
    const Term coordinates = (count.Count() * 2 + 1 - count).Cast(wide.Type()) / span;
    points = Spread(coordinates, sizes, axis).Unsqueeze({1}).Append(1, points);
  }
  const Term grid = points.Apply(ops::MatMul{.transpose_b = true}, {wide});
  return grid.Reshape({size.Entry(0), sizes, axes}).Cast(theta.Type());
}

/// Where each tap of a kernel lies as it slides, for sizes that a run may compute.
struct SlidingKernel {
  Term sizes;
  Term strides;
  Term dilations;
  Term pads_before;
  Term padded_image;
  /// For each axis, the number of places at which the kernel stops.
  Term stops;

  /// int64 [taps, stops]: the coordinate on `axis` in the padded image.
  Term Coordinates(int axis) const {
    const auto steps = [&](const Term& counts, const Term& spacing) {
      return Spread(counts.Entry(axis).Count() * spacing.Entry(axis), counts, axis);
    };
    return steps(sizes, dilations).Unsqueeze({1}) + steps(stops, strides);
  }
};

SlidingKernel ReadSlidingKernel(Node& node, int axes, const Term& image, const Term& sizes) {
  const Term strides = ReadSizes(node, "strides", axes, 1);
  const Term dilations = ReadSizes(node, "dilations", axes, 1);
  const Term pads = ReadSizes(node, "pads", 2 * axes, 0);
  const Term before = pads.Slice(0, 0, axes);
  const Term padded = image + before + pads.Slice(0, axes, 2 * axes);
  const Term last_stop = (padded - (sizes - 1) * dilations - 1).Apply(FloorDivide, strides);
  return {sizes, strides, dilations, before, padded, (last_stop + 1).AtLeast(0)};
}

Term ReadCol2Im(Node& node) {
  const Term x = node.Input(0).OfRank(3, "input");
  const std::optional<int> listed = ListedAxes(node);
  const int axes = listed                             ? *listed
                   : ShapeOf(node.Input(1)).IsKnown() ? ListLength(node.Input(1), "image_shape")
                                                      : ListLength(node.Input(2), "block_shape");
  Require(axes > 0, "its image has no axis");
  const Term image = node.Input(1).Reshape({axes});
  const SlidingKernel kernel = ReadSlidingKernel(node, axes, image, node.Input(2).Reshape({axes}));
  const Term& padded = kernel.padded_image;
  Term places = kernel.Coordinates(0);
  for (int axis = 1; axis < axes; ++axis) {
    places = places * padded.Entry(axis) + kernel.Coordinates(axis);
  }
  const Term channels = x.Size(1) / places.Size(0);
  // With the positions first, each update is a whole row.
  const Term rows =
      x.Widened().Reshape({x.Size(0), channels, places.Sizes()}).Transpose({2, 3, 0, 1});
  const Term zeros = rows.Number(0).Expand({padded.Product(), rows.Sizes(2)});
  const Term sums =
      zeros.Apply(ops::ScatterNd{ops::ScatterFunction::Add}, {places.Unsqueeze({2}), rows});
  const Term whole = sums.Transpose({1, 2, 0}).Reshape({rows.Sizes(2), padded});
  const Term starts = kernel.pads_before;
  return whole.Apply(ops::Slice{}, {starts, starts + image, whole.Axes(2)}).Cast(x.Type());
}

/// What each tap of a DeformConv reads, as [N * offset groups, taps, stops, channels in a group].
Term SampleDeformed(Node& node, const Term& x, const SlidingKernel& kernel, int64_t groups) {
  RequireEqualParts(x, 1, groups);
  const int axes = RankOf(x) - 2;
  const Term images = x.Size(0) * groups;
  const Term table = kernel.Coordinates(0);
  const Term offsets =
      node.Input(2).Widened().Reshape({images, table.Size(0), axes, table.Size(1)});
  Values coordinates;
  for (int axis = axes - 1; axis >= 0; --axis) {
    const Term fixed = kernel.Coordinates(axis) - kernel.pads_before.Entry(axis);
    const Term moved = offsets.Slice(2, axis, axis + 1).Squeeze({2}) + fixed.Cast(x.Type());
    coordinates.push_back(moved.Unsqueeze({3}));
  }
  const Term pixels = x.Reshape({images, x.Size(1) / groups, x.Sizes(2)}).MoveAxis(1, -1);
  const Term samples = pixels.Apply(ops::GridSample{.units = GridUnits::Pixels},
                                    {node.Add(ops::Concat{3}, std::move(coordinates))});
  const Term mask = node.OptionalInput(4);
  return mask ? samples * mask.Widened().Reshape({images, table.Sizes(), 1}) : samples;
}

Term ReadDeformConv(Node& node) {
  const Term ranked = node.Input(ShapeOf(node.Input(1)).HasRank() ? 1 : 0);
  const std::optional<int> listed = ShapeOf(ranked).HasRank() ? std::nullopt : ListedAxes(node);
  const int rank = listed ? *listed + 2 : RankOf(ranked);
  Require(rank > 2, "its kernel has no spatial axis");
  const Term weights = node.Input(1).OfRank(rank, "W").Widened();
  const Term x = node.Input(0).OfRank(rank, "X").Widened();
  CheckKernelShape(node.IntegerList("kernel_shape"), weights);
  const SlidingKernel kernel = ReadSlidingKernel(node, rank - 2, x.Sizes(2), weights.Sizes(2));
  const int64_t groups = node.Integer("group", 1);
  RequireEqualParts(weights, 0, groups);
  const Term samples = SampleDeformed(node, x, kernel, node.Integer("offset_group", 1));
  const Term depth = weights.Volume(1);
  const Term columns = samples.MoveAxis(3, 1).Reshape({x.Size(0), groups, depth, samples.Size(2)});
  Term y =
      weights.Reshape({groups, weights.Size(0) / groups, depth}).Apply(ops::MatMul{}, {columns});
  if (const Term bias = node.OptionalInput(3)) {
    y = y + bias.Widened().Reshape({groups, weights.Size(0) / groups, 1});
  }
  return y.Reshape({x.Size(0), weights.Size(0), kernel.stops}).Cast(node.Input(0).Type());
}

Term PoolRegions(Node& node, const ops::RegionPooling& op, const Term& boxes, const Term& images) {
  const Term x = node.Input(0).OfRank(4, "X");
  return x.MoveAxis(1, 3).Apply(op, {boxes, images}).MoveAxis(3, 1);
}

Term ReadRoiAlign(Node& node) {
  const ops::RegionPooling op{
      .function = node.Choice<RegionFunction>(
          "mode", {{"avg", RegionFunction::AlignedAverage}, {"max", RegionFunction::AlignedMax}}),
      .height = node.Integer("output_height", 1),
      .width = node.Integer("output_width", 1),
      .scale = node.Float("spatial_scale", 1),
      .samples = node.Integer("sampling_ratio", 0),
      .half_pixel = node.Opset() >= 16 &&
                    node.Choice<bool>("coordinate_transformation_mode",
                                      {{"half_pixel", true}, {"output_half_pixel", false}})};
  return PoolRegions(node, op, node.Input(1), node.Input(2));
}

Term ReadMaxRoiPool(Node& node) {
  const std::vector<int64_t> bins = node.IntegerList("pooled_shape");
  Require(bins.size() == 2, "pooled_shape has {} entries and not 2", bins.size());
  const ops::RegionPooling op{RegionFunction::Max, bins[0], bins[1],
                              node.Float("spatial_scale", 1)};
  const Term rows = node.Input(1).OfRank(2, "rois");
  return PoolRegions(node, op, rows.Slice(1, 1, rows.Size(1)),
                     rows.Slice(1, 0, 1).Squeeze({1}).Cast(DataType::Int64));
}

Term ReadNonMaxSuppression(Node& node) {
  const auto given = [&](int slot) { return UnlessEmpty(node.OptionalInput(slot)); };
  const Term most =
      given(2) != nullptr ? node.Input(2).Reshape({1}).AtLeast(0) : node.Integers({0});
  const ops::NonMaxSuppression op{.centered_boxes = node.Flag("center_point_box")};
  const Term taken = node.Input(0).Apply(op, {node.Input(1), most, given(3), given(4)});
  const Term places = FindNonZero(taken.Is(GreaterOrEqual, 0));
  return places.Slice(1, 0, 2).Append(1, taken.Apply(ops::GatherNd{}, {places}).Unsqueeze({1}));
}

constexpr Translation kVisionTable[] = {
    {"AffineGrid", ReadAffineGrid}, {"Col2Im", ReadCol2Im},
    {"DeformConv", ReadDeformConv}, {"GridSample", ReadGridSample<true>},
    {"MaxRoiPool", ReadMaxRoiPool}, {"NonMaxSuppression", ReadNonMaxSuppression},
    {"RoiAlign", ReadRoiAlign},     {"com.microsoft.GridSample", ReadGridSample<false>},
};

}  // namespace

constexpr Translations kVisionOperators = kVisionTable;

}  // namespace tenon::onnx
