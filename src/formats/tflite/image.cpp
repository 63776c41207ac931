// Operators without weights over images [N, H, W, C]: pooling, normalizing and resizing.
#include "formats/tflite/node.h"
#include "formats/tflite/positions.h"
#include "lowering/compounds.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/pooling.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {
namespace {

using ops::CoordinateMapping;

Term ImageInput(Node& node) {
  RequireRank(node.Input(0), 4, "data");
  return node.StoredInput(0);
}

/// Integers that declare no scale are averaged as they are stored.
Term AveragedInput(Node& node) {
  const Term x = ImageInput(node);
  const bool is_plain = IsInteger(x.Type()) && !x->Info().quantization;
  return is_plain ? x.Reinterpret({x.Type(), {1, 0}}) : x;
}

constexpr Field<Activation> kPoolActivation{5};

ops::Pooling ReadPooling(Node& node, ops::PoolingFunction function) {
  constexpr Field<int32_t> kWidth{3};
  constexpr Field<int32_t> kHeight{4};
  return {.function = function,
          .kernel = {node.Option(kHeight), node.Option(kWidth)},
          .window = node.ReadImageWindow()};
}

template <ops::PoolingFunction Function>
Values ReadPool(Node& node) {
  const Term y = AveragedInput(node).Apply(ReadPooling(node, Function));
  return {Activate(y, node.Option(kPoolActivation))};
}

Term FloatImageInput(Node& node) {
  const Term x = ImageInput(node);
  RequireSupported(IsFloat(x.Type()), "data of {} is not supported", x.Type());
  return x;
}

Values ReadL2Pool(Node& node) {
  const Term x = FloatImageInput(node);
  const Term mean = (x * x).Apply(ReadPooling(node, ops::PoolingFunction::Average));
  return {Activate(mean.Apply(Sqrt), node.Option(kPoolActivation))};
}

/// x * (bias + alpha * s) ^ -beta, where s sums the squares of the channels within the radius.
Values ReadLocalResponseNormalization(Node& node) {
  const auto [radius, bias, alpha, beta] = node.Options<int32_t, float, float, float>();
  Require(radius >= 0, "the radius {} is negative", radius);
  const int64_t size = 2 * int64_t{radius} + 1;
  const Term x = FloatImageInput(node);
  // With the channels as the spatial axis, and the pixels as the channels, this is a pooling. It
  // fills whole vectors, which that of `NormalizeLocalResponse` would not on the last axis.
  const Term squares = (x * x).Apply(ops::Flatten{3});
  const ops::Pooling mean{.function = ops::PoolingFunction::Average,
                          .kernel = {1, size},
                          .window = {.pads_before = {0, radius}, .pads_after = {0, radius}},
                          .count_padding = true};
  Term y = squares.Transpose({1, 0}).Unsqueeze({0, 1}).Apply(mean);
  y = y * (alpha * static_cast<double>(size)) + bias;
  y = y.Apply(Power, -beta).Transpose({0, 1, 3, 2});
  return {x * y.Reshape({x.Sizes()})};
}

Values Resize(Node& node, const ops::Resize& op) {
  const bool is_nearest = op.interpolation == ops::Interpolation::Nearest;
  const Term x = is_nearest ? ImageInput(node) : AveragedInput(node);
  return {node.Add(op, {x, nullptr, nullptr, node.Input(1).AsVector()})};
}

/// On signed integers, LiteRT steps through an image in whole 1024ths of a pixel. The error grows
/// along an axis to many steps of the result, so it is part of the operator.
class FixedPointAxis {
 public:
  FixedPointAxis(Node& node, int axis, CoordinateMapping mapping)
      : axis_(axis),
        is_centered_(mapping == CoordinateMapping::HalfPixel),
        from_(node.Input(0).Size(axis)),
        to_(node.IntegerInput(1).Reshape({2}).Slice(0, axis - 1, axis)) {
    const double ends = mapping == CoordinateMapping::AlignCorners ? 1 : 0;
    const Term length = (from_ - ends) * kPixel;
    const Term count = (to_ - ends).AtLeast(1);
    step_ = (length + count / 2) / count;
    error_ = length.Apply(Modulo, count * (is_centered_ ? 2 : 1));
  }

  /// Whether it is known that nothing is rounded.
  bool IsExact() const {
    return error_->GetConstant() != nullptr && ConstantInteger(error_, "size") == 0;
  }

  /// The result is float32.
  Term Interpolate(const Term& x) const {
    const Term last = from_ - 1;
    const Term count = to_.Checked(to_.Is(Greater, 0), "a size is not positive");
    Term positions = count.Count() * step_;
    if (is_centered_) {
      positions = positions + (step_ / 2 - kPixel / 2);
    }
    positions = positions.AtLeast(0).AtMost(last * kPixel);
    const auto pixels = [&](const Term& indices) {
      return x.Gather(axis_, indices).Cast(DataType::Float32);
    };
    const Term index = positions / kPixel;
    const Term before = pixels(index);
    const Term after = pixels((index + 1).AtMost(last));
    const Term weights = positions.Apply(Modulo, kPixel).Cast(DataType::Float32) * (1 / kPixel);
    const Term rise = after - before;
    return before + rise * Along(weights, axis_, 4);
  }

 private:
  static constexpr double kPixel = 1024;

  int axis_;
  bool is_centered_;
  Term from_;
  Term to_;
  Term step_ = nullptr;
  Term error_ = nullptr;
};

Values ReadResizeBilinear(Node& node) {
  // The size is now an input.
  const auto [old_height, old_width, align_corners, half_pixel_centers] =
      node.Options<Unread, Unread, bool, bool>();
  const ops::Resize op = ImageResize(/*is_linear=*/true, align_corners, half_pixel_centers);
  const Term x = ImageInput(node);
  if (x.Type() == DataType::Int8 || x.Type() == DataType::Int16) {
    const FixedPointAxis rows(node, 1, op.mapping);
    const FixedPointAxis columns(node, 2, op.mapping);
    if (!rows.IsExact() || !columns.IsExact()) {
      const Term y = rows.Interpolate(columns.Interpolate(x));
      return {y.Apply(ops::Quantize{{x.Type(), {1, 0}}})};
    }
  }
  return Resize(node, op);
}

/// With both of its flags, LiteRT shifts positions by half a pixel and also rounds them, so that
/// even an axis that keeps its size moves. No coordinate mapping does that.
Term PickShiftedPixels(Node& node, const Term& x, int axis) {
  const auto real = [](const Term& number) { return number.Cast(DataType::Float32); };
  const Term from = x.Size(axis);
  const Term given = node.IntegerInput(1).Reshape({2}).Slice(0, axis - 1, axis);
  const Term to = given.Checked(given.Is(Greater, 0), "a size is not positive");
  const Term step = to.Is(Greater, 1).Select(real(from - 1) / real(to - 1), real(from));
  const Term positions = ((real(to.Count()) + 0.5) * step).Cast(DataType::Float64);
  return x.Gather(axis, (positions + 0.5).Cast(DataType::Int64).AtMost(from - 1));
}

Values ReadResizeNearestNeighbor(Node& node) {
  const auto [align_corners, half_pixel_centers] = node.Options<bool, bool>();
  if (align_corners && half_pixel_centers) {
    return {PickShiftedPixels(node, PickShiftedPixels(node, ImageInput(node), 2), 1)};
  }
  return Resize(node, ImageResize(/*is_linear=*/false, align_corners, half_pixel_centers));
}

constexpr OptionsTag kPool2dOptions{5};

constexpr Translation kImageTable[] = {
    {"AVERAGE_POOL_2D", ReadPool<ops::PoolingFunction::Average>, kPool2dOptions},
    {"L2_POOL_2D", ReadL2Pool, kPool2dOptions},
    {"LOCAL_RESPONSE_NORMALIZATION", ReadLocalResponseNormalization, OptionsTag{13}},
    {"MAX_POOL_2D", ReadPool<ops::PoolingFunction::Max>, kPool2dOptions},
    {"RESIZE_BILINEAR", ReadResizeBilinear, OptionsTag{15}},
    {"RESIZE_NEAREST_NEIGHBOR", ReadResizeNearestNeighbor, OptionsTag{74}},
};

}  // namespace

constexpr Translations kImageOperators = kImageTable;

}  // namespace tenon::tflite
