// Layers without weights over images: pooling, resizing, blocks of pixels, and detection.
#include <algorithm>

#include "base/arithmetic.h"
#include "formats/armnn/node.h"
#include "lowering/compounds.h"
#include "tenon/ops/detection.h"
#include "tenon/ops/pooling.h"

namespace tenon::armnn {
namespace {

int64_t KnownSize(const Term& x, int axis, std::string_view need) {
  RequireSupported(ShapeOf(x)[axis] != Shape::kUnknown,
                   "{} is not supported for an image of unknown size", need);
  return ShapeOf(x)[axis];
}

/// After the algorithm come pairs of pads, sizes and strides, each with the innermost axis first.
ops::Pooling DescribePooling(const Node& node, const Term& x, int axes) {
  ops::Pooling op{.ceil_mode = node.Choice(4 * axes + 1, 2, "rounding") == 1,
                  .count_padding = node.Choice(4 * axes + 2, 2, "padding method") == 0};
  ops::Window& window = op.window;
  for (int axis = axes - 1; axis >= 0; --axis) {
    window.pads_before.push_back(node.Size(2 * axis + 1));
    window.pads_after.push_back(node.Size(2 * axis + 2));
    op.kernel.push_back(node.Size(2 * axes + 1 + axis));
    window.strides.push_back(node.Size(3 * axes + 1 + axis));
  }
  // Without strides there is one window, and without sizes too it is the whole image.
  if (std::ranges::max(window.strides) == 0) {
    op.ceil_mode = false;
    for (int axis = 0; axis < axes; ++axis) {
      const int64_t size = KnownSize(x, axis + 1, "global pooling");
      const int64_t padded = CheckedAdd(size, window.pads_before[axis] + window.pads_after[axis]);
      window.strides[axis] = padded;
      op.kernel[axis] = op.kernel[axis] == 0 ? padded : std::min(op.kernel[axis], padded);
    }
  }
  return op;
}

bool MayCoverOnlyPadding(const ops::Pooling& op) {
  for (size_t axis = 0; axis < op.kernel.size(); ++axis) {
    if (std::max(op.window.pads_before[axis], op.window.pads_after[axis]) >= op.kernel[axis]) {
      return true;
    }
  }
  return false;
}

/// Arm NN drops a last window that starts after the data however it rounds, and Tenon does so only
/// when it rounds up.
Term DropLateWindows(const ops::Pooling& op, const Term& x, Term y) {
  for (int axis = 0; !op.ceil_mode && axis < std::ssize(op.kernel); ++axis) {
    if (op.window.pads_after[axis] < op.kernel[axis]) {
      continue;
    }
    const int64_t size = KnownSize(x, axis + 1, "padding as wide as the window");
    const int64_t last = ShapeOf(y)[axis + 1] - 1;
    if (last * op.window.strides[axis] >= size + op.window.pads_before[axis]) {
      y = y.Slice(axis + 1, 0, last);
    }
  }
  return y;
}

Term Pool(Node& node, const ops::Pooling& maximum, const Term& x) {
  enum class Algorithm { Maximum, Average, L2 };
  const auto algorithm = static_cast<Algorithm>(node.Choice(0, 3, "pooling algorithm"));
  ops::Pooling average = maximum;
  average.function = ops::PoolingFunction::Average;
  if (algorithm == Algorithm::Average) {
    return node.Compute(average, {x});
  }
  if (algorithm == Algorithm::Maximum && !MayCoverOnlyPadding(maximum)) {
    return node.Compute(maximum, {x});
  }
  const Term real = Real(x);
  if (algorithm == Algorithm::L2) {
    return node.Encoded((real * real).Apply(average).Apply(Sqrt));
  }
  // In Arm NN, the maximum of padding alone is zero.
  const Term coverage = real.Number(1).Expand({real.Sizes()}).Apply(average);
  return node.Encoded(coverage.Is(Greater, 0).Select(real.Apply(maximum), real.Number(0)));
}

template <int Axes>
Values ReadPooling(Node& node) {
  const Layout layout = node.ReadLayout(4 * Axes + 3);
  const Term x = ToChannelsLast(node.Input(0, Axes + 2), layout);
  const ops::Pooling op = DescribePooling(node, x, Axes);
  return {FromChannelsLast(DropLateWindows(op, x, Pool(node, op, x)), layout)};
}

/// The layout is the field `layout_id`, and the two flags of the mapping follow it.
Values Resize(Node& node, const std::vector<int64_t>& size, bool is_linear, int layout_id) {
  const Layout layout = node.ReadLayout(layout_id);
  const ops::Resize op = ImageResize(is_linear, node.Flag(layout_id + 1), node.Flag(layout_id + 2));
  const Term x = ToChannelsLast(node.Input(0, 4), layout);
  return {FromChannelsLast(node.Compute(op, {x, nullptr, nullptr, node.Integers(size)}), layout)};
}

Values ReadResize(Node& node) {
  return Resize(node, {node.Size(0), node.Size(1)}, node.Choice(2, 2, "method") == 1, 3);
}

Values ReadResizeBilinear(Node& node) {
  return Resize(node, {node.Size(1), node.Size(0)}, /*is_linear=*/true, 2);
}

BlockLayout ReadBlockLayout(const Node& node) {
  return node.ReadLayout(1) == Layout::ChannelsFirst ? BlockLayout::ChannelsFirst
                                                     : BlockLayout::ChannelsLast;
}

Values ReadDepthToSpace(Node& node) {
  return {DepthToSpace(node.Copied(node.Input(0)), node.Size(0), ReadBlockLayout(node))};
}

Values ReadSpaceToDepth(Node& node) {
  return {SpaceToDepth(node.Input(0), node.Size(0), ReadBlockLayout(node))};
}

template <auto Move>
Values ReadBatchBlocks(Node& node) {
  const std::vector<int64_t> block = node.Sizes(0);
  const std::vector<int64_t> margins = node.Sizes(1);
  Require(margins.size() == 2 * block.size(), "it has {} margins for {} axes", margins.size(),
          block.size());
  const Layout layout = node.ReadLayout(2);
  const Term x = ToChannelsLast(node.Input(0, static_cast<int>(block.size()) + 2), layout);
  return {FromChannelsLast(Move(x, node.Integers(block), node.Integers(margins)), layout)};
}

Values ReadDetectionPostProcess(Node& node) {
  constexpr int kAnchors = 2;
  const bool per_class = node.Flag(6);
  const ops::DetectionPostProcess op{.classes = node.Size(5),
                                     .max_detections = node.Size(0),
                                     .per_class = per_class,
                                     .classes_per_detection = node.Size(1),
                                     .detections_per_class = per_class ? node.Size(2) : 1,
                                     .score_threshold = node.Number(3),
                                     .overlap_threshold = node.Number(4),
                                     .y_scale = node.Number(8),
                                     .x_scale = node.Number(7),
                                     .height_scale = node.Number(10),
                                     .width_scale = node.Number(9)};
  const Term anchors = node.StoredValues(node.Table().Table(kAnchors));
  return node.AddLayer(op, {Real(node.Input(0)), Real(node.Input(1)), Real(anchors)});
}

constexpr Translation kImageTable[] = {
    {"BatchToSpaceNd", ReadBatchBlocks<BatchToSpace>, 3},
    {"DepthToSpace", ReadDepthToSpace, 2},
    {"DetectionPostProcess", ReadDetectionPostProcess, 11},
    {"Pooling2d", ReadPooling<2>, 12},
    {"Pooling3d", ReadPooling<3>, 16},
    {"Resize", ReadResize, 6},
    {"ResizeBilinear", ReadResizeBilinear, 5},
    {"SpaceToBatchNd", ReadBatchBlocks<SpaceToBatch>, 3},
    {"SpaceToDepth", ReadSpaceToDepth, 2},
};

}  // namespace

constexpr Translations kImageLayers = kImageTable;

}  // namespace tenon::armnn
