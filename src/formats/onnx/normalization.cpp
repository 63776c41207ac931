// Normalization layers: one layer for the last axes of float32, and plain arithmetic for the rest.
#include <limits>

#include "formats/onnx/node.h"
#include "lowering/compounds.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops/reshaping.h"

namespace tenon::onnx {
namespace {

using enum ops::ReduceFunction;
using ops::UnaryFunction;

constexpr float kDefaultEpsilon = 1e-5F;

/// Input 0 in the type for its statistics, which is float32 at least.
Term ReadData(Node& node, DataType stash = DataType::Float32) {
  const Term x = node.Input(0);
  Require(IsFloat(x.Type()), "the data is {}, and must be floats", x.Type());
  Require(IsFloat(stash), "stash_type is {}, and must be a float", stash);
  return stash == DataType::Float64 ? x.Cast(stash) : x.Widened();
}

DataType ReadStash(Node& node) {
  return node.Type("stash_type", DataType::Float32);
}

/// Input `slot`, a vector with an entry for each channel, shaped to broadcast over `x`.
Term PerChannel(Node& node, int slot, const Term& x) {
  const Term parameter = node.Input(slot).Cast(x.Type());
  const Shape& shape = ShapeOf(x);
  if (shape.HasRank() && shape.Rank() < 2) {
    return parameter.Reshape({1});
  }
  if (shape.HasRank()) {
    return parameter.Reshape({shape[1], std::vector<int64_t>(shape.Rank() - 2, 1)});
  }
  // With -1, a constant parameter stays constant.
  return parameter.Reshape({-1, x.Axes(2) * 0 + 1});
}

Term Deviation(Node& node, const Term& variance, float default_epsilon = kDefaultEpsilon) {
  return (variance + node.Float("epsilon", default_epsilon)).Apply(UnaryFunction::Sqrt);
}

struct Moments {
  Term mean;
  Term centred;
  Term variance;
};

/// The mean goes first, so that a large one costs no precision.
Moments FindMoments(const Term& x, const Term& axes) {
  const Term mean = x.Reduce(Mean, axes);
  const Term centred = x - mean;
  return {mean, centred, (centred * centred).Reduce(Mean, axes)};
}

Term Standardize(Node& node, const Term& x, const Term& axes) {
  const Moments moments = FindMoments(x, axes);
  return moments.centred / Deviation(node, moments.variance);
}

Term ScaleChannels(Node& node, const Term& x) {
  const Term scaled = x * PerChannel(node, 1, x);
  return scaled + PerChannel(node, 2, x);
}

/// By the batch's own statistics. The next two outputs are the running ones, brought up to date.
/// Before opset 14 the batch's own follow.
Values TrainBatchNormalization(Node& node) {
  const Term x = ReadData(node);
  const Moments moments = FindMoments(x, Term::List(node, {0, x.Axes(2)}));
  const Term y = ScaleChannels(node, moments.centred / Deviation(node, moments.variance));
  const double momentum = node.Float("momentum", 0.9F);
  const auto update = [&](int slot, const Term& current) {
    const Term old = node.Input(slot);
    const Term fresh = current.Reshape({old.Sizes()}) * (1 - momentum);
    return (old.Cast(x.Type()) * momentum + fresh).Cast(old.Type());
  };
  const DataType type = TypeOf(node.Input(0));
  Values outputs = {y.Cast(type), update(3, moments.mean), update(4, moments.variance)};
  if (node.Opset() < 14) {
    RequireSupported(!node.IsUsed(4),
                     "the last of the outputs for training is not supported, as it is a variance "
                     "in ONNX and an inverse deviation in ONNX Runtime");
    outputs.insert(outputs.end(), {moments.mean.Reshape({-1}).Cast(type), nullptr});
  }
  return outputs;
}

Values ReadBatchNormalization(Node& node) {
  const bool per_channel = node.Opset() >= 9 || node.Flag("spatial", true);
  const bool has_statistics =
      node.HasOutput(1) || node.HasOutput(2) || node.HasOutput(3) || node.HasOutput(4);
  if (node.Opset() >= 14 ? node.Flag("training_mode") : has_statistics && !node.Flag("is_test")) {
    RequireSupported(per_channel, "training with spatial=0 is not supported");
    return TrainBatchNormalization(node);
  }
  RequireSupported(!node.IsUsed(1) && !node.IsUsed(2) && !node.IsUsed(3) && !node.IsUsed(4),
                   "the outputs for training need training mode");
  // In test mode the node updates no statistics.
  node.Ignore("is_test");
  node.Ignore("momentum");
  const Term x = ReadData(node);
  const auto parameter = [&](int slot) {
    return per_channel ? PerChannel(node, slot, x) : node.Input(slot).Cast(x.Type());
  };
  const Term factor = parameter(1) / Deviation(node, parameter(4));
  const Term offset = parameter(2) - parameter(3) * factor;
  return {(x * factor + offset).Cast(TypeOf(node.Input(0))), nullptr, nullptr, nullptr, nullptr};
}

Values ReadInstanceNormalization(Node& node) {
  const Term x = ReadData(node);
  Require(!ShapeOf(x).HasRank() || RankOf(x) > 2, "the data {} has no spatial axis", ShapeOf(x));
  return {ScaleChannels(node, Standardize(node, x, x.Axes(2))).Cast(TypeOf(node.Input(0)))};
}

Values ReadGroupNormalization(Node& node) {
  const bool scales_groups = node.Opset() < 21;
  const Term x = ReadData(node, scales_groups ? DataType::Float32 : ReadStash(node));
  const int64_t count = node.Integer("num_groups");
  RequireEqualParts(x, 1, count);
  const Term groups = x.Reshape({x.Size(0), count, x.Size(1) / count * x.Volume(2)});
  const Term standard = Standardize(node, groups, groups.Axes(2));
  const Term y = scales_groups ? ScaleChannels(node, standard).Reshape({x.Sizes()})
                               : ScaleChannels(node, standard.Reshape({x.Sizes()}));
  return {y.Cast(TypeOf(node.Input(0)))};
}

/// Layer normalization over the axes from `axis` on, or RMS normalization unless it centers.
class TrailingNormalization {
 public:
  TrailingNormalization(const Term& x, int axis, const ops::Normalize& op)
      : x_(x),
        axis_(ShapeOf(x).HasRank() ? NormalizeAxis(axis, RankOf(x)) - RankOf(x) : axis),
        op_(op) {}

  /// The scale and the bias broadcast to the data.
  Term Result(const Term& scale, const Term& bias) const {
    const auto parameter = [&](const Term& given) {
      RequireBroadcastsTo(ShapeOf(given), ShapeOf(x_));
      return given.Cast(x_.Type());
    };
    const auto as_vector = [&](const Term& given) { return parameter(given).Reshape({-1}); };
    const bool takes_scale = IsOneLayer() && IsVector(scale);
    const bool takes_bias = takes_scale && bias && IsVector(bias);
    const Term y = takes_scale
                       ? x_.Apply(op_, {as_vector(scale), takes_bias ? as_vector(bias) : nullptr})
                       : Standardized() * parameter(scale);
    return bias && !takes_bias ? y + parameter(bias) : y;
  }

  Term Average() const { return op_.centers ? x_.Reduce(Mean, x_.Axes(axis_)) : x_.Number(0); }
  Term InverseDeviation() const { return DeviationOf(Centered()).Apply(UnaryFunction::Reciprocal); }

 private:
  bool IsOneLayer() const { return x_.Type() == DataType::Float32 && axis_ == -1; }

  /// Whether it has a number for each element of the last axis, and cannot be one to broadcast.
  static bool IsVector(const Term& parameter) {
    const Shape& shape = ShapeOf(parameter);
    return shape.IsKnown() && shape.ElementCount() > 1 &&
           shape.ElementCount() == shape[shape.Rank() - 1];
  }

  Term Centered() const { return op_.centers ? x_ - Average() : x_; }

  Term DeviationOf(const Term& centered) const {
    const Term variance = (centered * centered).Reduce(Mean, x_.Axes(axis_));
    return (variance + op_.epsilon).Apply(UnaryFunction::Sqrt);
  }

  Term Standardized() const {
    if (IsOneLayer()) {
      return x_.Apply(op_);
    }
    if (x_.Type() == DataType::Float32 && ShapeOf(x_).HasRank()) {
      return x_.Apply(ops::Flatten{RankOf(x_) + axis_}).Apply(op_).Reshape({x_.Sizes()});
    }
    const Term centered = Centered();
    return centered / DeviationOf(centered);
  }

  Term x_;
  /// From the end, if the rank is known.
  int axis_;
  ops::Normalize op_;
};

Values ReadLayerNormalization(Node& node) {
  node.IgnoreUnknownAttributes();
  const DataType stash = ReadStash(node);
  const DataType type = TypeOf(node.Input(0));
  const TrailingNormalization norm(ReadData(node, stash), node.Axis("axis", -1),
                                   {true, node.Float("epsilon", kDefaultEpsilon)});
  return {norm.Result(node.Input(1), node.OptionalInput(2)).Cast(type),
          node.IsUsed(1) ? norm.Average().Cast(stash) : nullptr,
          node.IsUsed(2) ? norm.InverseDeviation().Cast(stash) : nullptr};
}

/// ONNX Runtime's `SimplifiedLayerNormalization` can also give the inverse of the root.
template <bool IsSimplified>
Values ReadRmsNormalization(Node& node) {
  const DataType stash = ReadStash(node);
  const Term scale = node.Input(1);
  const TrailingNormalization norm(ReadData(node, stash), node.Axis("axis", -1),
                                   {false, node.Float("epsilon", kDefaultEpsilon)});
  Values outputs = {norm.Result(scale, nullptr).Cast(scale.Type())};
  if (IsSimplified) {
    node.IgnoreUnknownAttributes();
    outputs.push_back(node.IsUsed(1) ? norm.InverseDeviation().Cast(stash) : nullptr);
  }
  return outputs;
}

/// ONNX Runtime's fusion of a residual sum with the normalization of its last axis.
template <bool Centres>
Values ReadSkipNormalization(Node& node) {
  constexpr float kEpsilon = 1e-12F;
  Term sum = ReadData(node) + node.Input(1).Widened();
  if (const Term bias = node.OptionalInput(Centres ? 4 : 3)) {
    sum = sum + bias.Widened();
  }
  const TrailingNormalization norm(sum, -1, {Centres, node.Float("epsilon", kEpsilon)});
  const Term y = norm.Result(node.Input(2), Centres ? node.OptionalInput(3) : nullptr);
  const DataType type = TypeOf(node.Input(0));
  Values outputs = {y.Cast(type), nullptr, nullptr, sum.Cast(type)};
  if (node.IsUsed(1)) {
    outputs[1] = norm.Average().Expand({sum.Sizes(0, -1), 1}).Cast(DataType::Float32);
  }
  if (node.IsUsed(2)) {
    outputs[2] = norm.InverseDeviation().Cast(DataType::Float32);
  }
  return outputs;
}

/// Before opset 9 the operator was experimental, and had flags in place of `axes`.
Values ReadMeanVarianceNormalization(Node& node) {
  constexpr float kEpsilon = 1e-9F;
  const bool is_experimental = node.Opset() < 9;
  const Term x = ReadData(node);
  const std::vector<int64_t> axes =
      node.Has("axes") ? node.IntegerList("axes") : std::vector<int64_t>{0, 2, 3};
  const bool takes_all = axes.empty() || (is_experimental && node.Flag("across_channels"));
  const Moments moments = FindMoments(x, takes_all ? x.Axes(0) : Term(node, node.Integers(axes)));
  const float epsilon = node.Opset() < 29 ? kEpsilon : node.Float("epsilon", kEpsilon);
  const Term y = is_experimental && !node.Flag("normalize_variance", true)
                     ? moments.centred
                     : moments.centred / (moments.variance.Apply(UnaryFunction::Sqrt) + epsilon);
  return {y.Cast(TypeOf(node.Input(0)))};
}

Values ReadLpNormalization(Node& node) {
  const Term x = ReadData(node);
  const int64_t p = node.Integer("p", 2);
  Require(p == 1 || p == 2, "p={} is not 1 or 2", p);
  const std::vector<int64_t> axes = {node.Axis("axis", -1)};
  const auto or_one = [](const Term& divisor, double useless) {
    return divisor.Is(ops::Relation::Equal, useless).Select(divisor.Number(1), divisor);
  };
  // Dividing by the largest element first keeps the sum from overflowing or vanishing.
  const Term largest = x.Apply(UnaryFunction::Abs).Reduce(Maximum, axes);
  const Term scaled = x / or_one(or_one(largest, 0), std::numeric_limits<double>::infinity());
  const Term norm = p == 1 ? scaled.Apply(UnaryFunction::Abs).Reduce(Sum, axes)
                           : (scaled * scaled).Reduce(Sum, axes).Apply(UnaryFunction::Sqrt);
  return {(scaled / or_one(norm, 0)).Cast(TypeOf(node.Input(0)))};
}

Values ReadLocalResponseNormalization(Node& node) {
  const int64_t size = node.Integer("size");
  Require(size > 0, "size={} is not positive", size);
  return {NormalizeLocalResponse(node.Input(0),
                                 {.axis = 1,
                                  .before = (size - 1) / 2,
                                  .after = size / 2,
                                  .bias = node.Float("bias", 1),
                                  .alpha = node.Float("alpha", 1e-4F) / static_cast<double>(size),
                                  .beta = node.Float("beta", 0.75F)})};
}

constexpr Translation kNormalizationTable[] = {
    {"BatchNormalization", ReadBatchNormalization},
    {"GroupNormalization", ReadGroupNormalization},
    {"InstanceNormalization", ReadInstanceNormalization},
    {"LayerNormalization", ReadLayerNormalization},
    {"LpNormalization", ReadLpNormalization},
    {"LRN", ReadLocalResponseNormalization},
    {"MeanVarianceNormalization", ReadMeanVarianceNormalization},
    {"RMSNormalization", ReadRmsNormalization<false>},
    // ONNX Runtime's name for it, which it writes in the standard domain.
    {"SimplifiedLayerNormalization", ReadRmsNormalization<true>},
    {"com.microsoft.SkipLayerNormalization", ReadSkipNormalization<true>},
    {"com.microsoft.SkipSimplifiedLayerNormalization", ReadSkipNormalization<false>},
};

}  // namespace

constexpr Translations kNormalizationOperators = kNormalizationTable;

}  // namespace tenon::onnx
