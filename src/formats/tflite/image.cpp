// Operators without weights over images [N, H, W, C]: pooling, resizing and moving blocks.
#include "formats/tflite/node.h"
#include "tenon/ops/pooling.h"
#include "tenon/ops/resize.h"

namespace tenon::tflite {
namespace {

using ops::CoordinateMapping;

const Value* ImageInput(Node& node) {
  RequireRank(node.Input(0), 4, "data");
  return node.StoredInput(0);
}

template <ops::PoolingFunction Function>
Values ReadPool(Node& node) {
  constexpr Field<int32_t> kStrideWidth{1};
  constexpr Field<int32_t> kStrideHeight{2};
  constexpr Field<int32_t> kWidth{3};
  constexpr Field<int32_t> kHeight{4};
  constexpr int kActivation = 5;
  const ops::Pooling op{
      .function = Function,
      .kernel = {node.Option(kHeight), node.Option(kWidth)},
      .window = {.strides = {node.Option(kStrideHeight), node.Option(kStrideWidth)},
                 .padding = node.ReadPadding()}};
  return {node.Activate(node.Add(op, {ImageInput(node)}), kActivation)};
}

/// From the option `align_corners`, at `id`, and `half_pixel_centers`, which follows it.
CoordinateMapping ReadMapping(Node& node, int id, CoordinateMapping half_pixel_mapping) {
  const bool align_corners = node.Option(Field<bool>{id});
  const bool half_pixel = node.Option(Field<bool>{id + 1});
  RequireSupported(!align_corners || !half_pixel,
                   "align_corners together with half_pixel_centers is not supported");
  if (align_corners) {
    return CoordinateMapping::AlignCorners;
  }
  return half_pixel ? half_pixel_mapping : CoordinateMapping::Asymmetric;
}

Values Resize(Node& node, ops::Resize op) {
  op.axes = {1, 2};
  return {node.Add(op, {ImageInput(node), nullptr, nullptr, node.AsVector(node.Input(1))})};
}

Values ReadResizeBilinear(Node& node) {
  constexpr int kAlignCorners = 2;
  // The first two options were the size, which is now an input.
  node.Ignore(0);
  node.Ignore(1);
  return Resize(node, {.interpolation = ops::Interpolation::Linear,
                       .mapping = ReadMapping(node, kAlignCorners, CoordinateMapping::HalfPixel)});
}

Values ReadResizeNearestNeighbor(Node& node) {
  constexpr int kAlignCorners = 0;
  const auto mapping = ReadMapping(node, kAlignCorners, CoordinateMapping::HalfPixelUnshifted);
  return Resize(
      node, {.mapping = mapping,
             .rounding = mapping == CoordinateMapping::AlignCorners ? ops::NearestRounding::HalfUp
                                                                    : ops::NearestRounding::Floor});
}

constexpr Field<int32_t> kBlockSize{0};

Values ReadDepthToSpace(Node& node) {
  return {node.DepthToSpace(ImageInput(node), node.Option(kBlockSize), BlockLayout::ChannelsLast)};
}

Values ReadSpaceToDepth(Node& node) {
  return {node.SpaceToDepth(ImageInput(node), node.Option(kBlockSize), BlockLayout::ChannelsLast)};
}

constexpr Translation kTranslations[] = {
    {"AVERAGE_POOL_2D", ReadPool<ops::PoolingFunction::Average>, OptionsType::Pool2d},
    {"DEPTH_TO_SPACE", ReadDepthToSpace, OptionsType::DepthToSpace},
    {"MAX_POOL_2D", ReadPool<ops::PoolingFunction::Max>, OptionsType::Pool2d},
    {"RESIZE_BILINEAR", ReadResizeBilinear, OptionsType::ResizeBilinear},
    {"RESIZE_NEAREST_NEIGHBOR", ReadResizeNearestNeighbor, OptionsType::ResizeNearestNeighbor},
    {"SPACE_TO_DEPTH", ReadSpaceToDepth, OptionsType::SpaceToDepth},
};

}  // namespace

std::span<const Translation> ImageOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite
