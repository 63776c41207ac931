// Resize, and Upsample, which it replaced.
#include "tenon/ops/resize.h"

#include <algorithm>

#include "formats/onnx/node.h"

namespace tenon::onnx {
namespace {

using ops::AspectRatio;
using ops::CoordinateMapping;
using ops::Interpolation;
using ops::NearestRounding;

/// Upsample, and Resize in opset 10.
Term ResizeByScales(Node& node, const Term& scales) {
  const auto interpolation =
      node.Choice<Interpolation>("mode", {{"nearest", Interpolation::Nearest},
                                          {"linear", Interpolation::Linear},
                                          {"bilinear", Interpolation::Linear}});
  const auto resize = [&](const Term& x, const Term& factors, NearestRounding rounding) {
    const ops::Resize op{.interpolation = interpolation,
                         .mapping = CoordinateMapping::Asymmetric,
                         .rounding = rounding};
    return node.Add(op, {x, nullptr, factors});
  };
  const auto grows = [](float scale) { return scale >= 1; };
  if (interpolation != Interpolation::Nearest || node.Opset() < 10 ||
      (scales->GetConstant() != nullptr &&
       std::ranges::all_of(ConstantFloats(scales, "scales"), grows))) {
    return resize(node.Input(0), scales, NearestRounding::Floor);
  }
  // Positions round up on the axes that shrink, and down on those that grow.
  const Term shrunk = resize(node.Input(0), scales.AtMost(1), NearestRounding::Ceil);
  return resize(shrunk, scales.AtLeast(1), NearestRounding::Floor);
}

Term ReadUpsample(Node& node) {
  if (node.Opset() >= 9) {
    return ResizeByScales(node, node.Input(1));
  }
  if (node.Has("height_scale")) {
    const float height = node.Float("height_scale");
    return ResizeByScales(node, node.Floats({1, 1, height, node.Float("width_scale")}));
  }
  return ResizeByScales(node, node.Floats(node.FloatList("scales")));
}

ops::Resize ReadResizeAttributes(Node& node) {
  return {
      .axes = node.AxisList("axes"),
      .interpolation = node.Choice<Interpolation>("mode", {{"nearest", Interpolation::Nearest},
                                                           {"linear", Interpolation::Linear},
                                                           {"cubic", Interpolation::Cubic}}),
      .mapping = node.Choice<CoordinateMapping>(
          "coordinate_transformation_mode",
          {{"half_pixel", CoordinateMapping::HalfPixel},
           {"half_pixel_symmetric", CoordinateMapping::HalfPixelSymmetric},
           {"pytorch_half_pixel", CoordinateMapping::HalfPixelOrZero},
           {"tf_half_pixel_for_nn", CoordinateMapping::HalfPixelUnshifted},
           {"align_corners", CoordinateMapping::AlignCorners},
           {"asymmetric", CoordinateMapping::Asymmetric},
           {"tf_crop_and_resize", CoordinateMapping::CropAndResize}}),
      .rounding = node.Choice<NearestRounding>("nearest_mode",
                                               {{"round_prefer_floor", NearestRounding::HalfDown},
                                                {"round_prefer_ceil", NearestRounding::HalfUp},
                                                {"floor", NearestRounding::Floor},
                                                {"ceil", NearestRounding::Ceil}}),
      .aspect_ratio = node.Choice<AspectRatio>("keep_aspect_ratio_policy",
                                               {{"stretch", AspectRatio::Stretch},
                                                {"not_larger", AspectRatio::NotLarger},
                                                {"not_smaller", AspectRatio::NotSmaller}}),
      .antialias = node.Flag("antialias"),
      .exclude_outside = node.Flag("exclude_outside"),
      .cubic_coefficient = node.Float("cubic_coeff_a", -0.75F),
      .extrapolation = node.Float("extrapolation_value", 0),
  };
}

Term ReadResize(Node& node) {
  if (node.Opset() < 11) {
    return ResizeByScales(node, node.Input(1));
  }
  // Opset 11 cannot leave an input out, so exporters give an empty tensor.
  const auto given = [&](int slot) { return UnlessEmpty(node.OptionalInput(slot)); };
  const ops::Resize op = ReadResizeAttributes(node);
  const Term region = given(1);
  const bool crops = region != nullptr && op.mapping == CoordinateMapping::CropAndResize;
  return node.Add(
      op, {node.Input(0), crops ? region.Cast(DataType::Float32) : nullptr, given(2), given(3)});
}

constexpr Translation kResizeTable[] = {
    {"Resize", ReadResize},
    {"Upsample", ReadUpsample},
};

}  // namespace

constexpr Translations kResizeOperators = kResizeTable;

}  // namespace tenon::onnx
