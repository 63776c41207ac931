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

constexpr int kPoolActivation = 5;

ops::Pooling ReadPooling(Node& node, ops::PoolingFunction function) {
  constexpr Field<int32_t> kStrideWidth{1};
  constexpr Field<int32_t> kStrideHeight{2};
  constexpr Field<int32_t> kWidth{3};
  constexpr Field<int32_t> kHeight{4};
  return {.function = function,
          .kernel = {node.Option(kHeight), node.Option(kWidth)},
          .window = {.strides = {node.Option(kStrideHeight), node.Option(kStrideWidth)},
                     .padding = node.ReadPadding()}};
}

template <ops::PoolingFunction Function>
Values ReadPool(Node& node) {
  const Term y = AveragedInput(node).Apply(ReadPooling(node, Function));
  return {node.Activate(y, kPoolActivation)};
}

Term FloatImageInput(Node& node) {
  const Term x = ImageInput(node);
  RequireSupported(IsFloat(x.Type()), "data of {} is not supported", x.Type());
  return x;
}

Values ReadL2Pool(Node& node) {
  const Term x = FloatImageInput(node);
  const Term mean = (x * x).Apply(ReadPooling(node, ops::PoolingFunction::Average));
  return {node.Activate(mean.Apply(ops::UnaryFunction::Sqrt), kPoolActivation)};
}

/// x * (bias + alpha * s) ^ -beta, where s sums the squares of the channels within the radius.
Values ReadLocalResponseNormalization(Node& node) {
  const int64_t radius = node.Option(Field<int32_t>{0});
  const float bias = node.Option(Field<float>{1});
  const double alpha = node.Option(Field<float>{2});
  const float beta = node.Option(Field<float>{3});
  Require(radius >= 0, "the radius {} is negative", radius);
  const Term x = FloatImageInput(node);
  // With the channels as the spatial axis, and the pixels as the channels, this is a pooling. It
  // fills whole vectors, which that of `NormalizeLocalResponse` would not on the last axis.
  const Term squares = (x * x).Apply(ops::Flatten{3});
  const ops::Pooling mean{.function = ops::PoolingFunction::Average,
                          .kernel = {1, 2 * radius + 1},
                          .window = {.pads_before = {0, radius}, .pads_after = {0, radius}},
                          .count_padding = true};
  Term y = squares.Transpose({1, 0}).Unsqueeze({0, 1}).Apply(mean);
  y = y * (alpha * static_cast<double>(2 * radius + 1)) + bias;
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
    const Term count = to_.Checked(to_.Is(ops::Relation::Greater, 0), "a size is not positive");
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
  // The first two options were the size, which is now an input.
  node.Ignore(0);
  node.Ignore(1);
  const ops::Resize op =
      ImageResize(/*is_linear=*/true, node.Option(Field<bool>{2}), node.Option(Field<bool>{3}));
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
  const Term to = given.Checked(given.Is(ops::Relation::Greater, 0), "a size is not positive");
  const Term step =
      to.Is(ops::Relation::Greater, 1).Select(real(from - 1) / real(to - 1), real(from));
  const Term positions = ((real(to.Count()) + 0.5) * step).Cast(DataType::Float64);
  return x.Gather(axis, (positions + 0.5).Cast(DataType::Int64).AtMost(from - 1));
}

Values ReadResizeNearestNeighbor(Node& node) {
  const bool align_corners = node.Option(Field<bool>{0});
  const bool half_pixel_centers = node.Option(Field<bool>{1});
  if (align_corners && half_pixel_centers) {
    return {PickShiftedPixels(node, PickShiftedPixels(node, ImageInput(node), 2), 1)};
  }
  return Resize(node, ImageResize(/*is_linear=*/false, align_corners, half_pixel_centers));
}

constexpr Translation kImageTable[] = {
    {"AVERAGE_POOL_2D", ReadPool<ops::PoolingFunction::Average>, OptionsType::Pool2d},
    {"L2_POOL_2D", ReadL2Pool, OptionsType::Pool2d},
    {"LOCAL_RESPONSE_NORMALIZATION", ReadLocalResponseNormalization,
     OptionsType::LocalResponseNormalization},
    {"MAX_POOL_2D", ReadPool<ops::PoolingFunction::Max>, OptionsType::Pool2d},
    {"RESIZE_BILINEAR", ReadResizeBilinear, OptionsType::ResizeBilinear},
    {"RESIZE_NEAREST_NEIGHBOR", ReadResizeNearestNeighbor, OptionsType::ResizeNearestNeighbor},
};

}  // namespace

constexpr Translations kImageOperators = kImageTable;

}  // namespace tenon::tflite
