// Normalization layers: one layer for the last axes of float32, and plain arithmetic for the rest.
#include <limits>

#include "formats/onnx/node.h"
#include "lowering/compounds.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops/reshaping.h"

namespace tenon::onnx {
namespace {

using enum ops::ReduceFunction;

/// Input 0 in the type for its statistics, which is float32 at least.
Term ReadData(Node& node, DataType stash = DataType::Float32) {
  const Term x = node.FloatInput(0);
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

float ReadEpsilon(Node& node) {
  return node.Float("epsilon", 1e-5F);
}

Term Deviation(const Term& variance, float epsilon) {
  return (variance + epsilon).Apply(Sqrt);
}

struct Moments {
  Term mean;
  Term centred;
  Term variance;

  Term Standardized(float epsilon) const { return centred / Deviation(variance, epsilon); }
};

/// About the mean, or else about zero. The mean goes first, so that a large one costs no precision.
Moments FindMoments(const Term& x, const Term& axes, bool centers = true) {
  const Term mean = centers ? x.Reduce(Mean, axes) : x.Number(0);
  const Term centred = centers ? x - mean : x;
  return {mean, centred, (centred * centred).Reduce(Mean, axes)};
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
  const Term y = ScaleChannels(node, moments.Standardized(ReadEpsilon(node)));
  const double momentum = node.Float("momentum", 0.9F);
  const auto update = [&](int slot, const Term& current) {
    const Term old = node.Input(slot);
    const Term fresh = current.Reshape({old.Sizes()}) * (1 - momentum);
    return (old.Cast(x.Type()) * momentum + fresh).Cast(old.Type());
  };
  const DataType type = node.Input(0).Type();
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
  const Term factor = parameter(1) / Deviation(parameter(4), ReadEpsilon(node));
  const Term offset = parameter(2) - parameter(3) * factor;
  return {(x * factor + offset).Cast(node.Input(0).Type()), nullptr, nullptr, nullptr, nullptr};
}

Term ReadInstanceNormalization(Node& node) {
  const Term x = ReadData(node);
  Require(!ShapeOf(x).HasRank() || RankOf(x) > 2, "the data {} has no spatial axis", ShapeOf(x));
  const Term standard = FindMoments(x, x.Axes(2)).Standardized(ReadEpsilon(node));
  return ScaleChannels(node, standard).Cast(node.Input(0).Type());
}

Term ReadGroupNormalization(Node& node) {
  const bool scales_groups = node.Opset() < 21;
  const Term x = ReadData(node, scales_groups ? DataType::Float32 : ReadStash(node));
  const int64_t count = node.Integer("num_groups");
  RequireEqualParts(x, 1, count);
  const Term groups = x.Reshape({x.Size(0), count, x.Size(1) / count * x.Volume(2)});
  const Term standard = FindMoments(groups, groups.Axes(2)).Standardized(ReadEpsilon(node));
  const Term y = scales_groups ? ScaleChannels(node, standard).Reshape({x.Sizes()})
                               : ScaleChannels(node, standard.Reshape({x.Sizes()}));
  return y.Cast(node.Input(0).Type());
}

/// Whether it has a number for each element of the last axis, and cannot be one to broadcast.
bool IsVector(const Term& parameter) {
  const Shape& shape = ShapeOf(parameter);
  return shape.IsKnown() && shape.ElementCount() > 1 &&
         shape.ElementCount() == shape[shape.Rank() - 1];
}

/// Layer normalization over the axes from `axis` on, or RMS normalization unless it centers. The
/// scale and the bias broadcast to the data.
Term NormalizeFrom(const Term& x, int axis, const ops::Normalize& op, const Term& scale,
                   const Term& bias) {
  const auto parameter = [&](const Term& given) {
    RequireBroadcastsTo(ShapeOf(given), ShapeOf(x));
    return given.Cast(x.Type());
  };
  const auto shift = [&](const Term& y) { return bias ? y + parameter(bias) : y; };
  const bool has_rank = ShapeOf(x).HasRank();
  axis = has_rank ? NormalizeAxis(axis, RankOf(x)) - RankOf(x) : axis;
  if (x.Type() != DataType::Float32 || (axis != -1 && !has_rank)) {
    const Moments moments = FindMoments(x, x.Axes(axis), op.centers);
    return shift(moments.Standardized(op.epsilon) * parameter(scale));
  }
  if (axis != -1) {
    const Term rows = x.Apply(ops::Flatten{RankOf(x) + axis}).Apply(op);
    return shift(rows.Reshape({x.Sizes()}) * parameter(scale));
  }
  if (!IsVector(scale)) {
    return shift(x.Apply(op) * parameter(scale));
  }
  const Term scales = parameter(scale).Reshape({-1});
  return bias && IsVector(bias) ? x.Apply(op, {scales, parameter(bias).Reshape({-1})})
                                : shift(x.Apply(op, {scales, nullptr}));
}

/// The mean and the inverse deviation that `NormalizeFrom` uses, if outputs 1 or 2 are used.
std::pair<Term, Term> Statistics(Node& node, const Term& x, int axis, const ops::Normalize& op,
                                 DataType type) {
  if (!node.IsUsed(1) && !node.IsUsed(2)) {
    return {nullptr, nullptr};
  }
  const Moments moments = FindMoments(x, x.Axes(axis), op.centers);
  return {moments.mean.Cast(type),
          Deviation(moments.variance, op.epsilon).Apply(Reciprocal).Cast(type)};
}

Values ReadLayerNormalization(Node& node) {
  node.IgnoreUnknownAttributes();
  const Term x = ReadData(node, ReadStash(node));
  const int axis = node.Axis("axis", -1);
  const ops::Normalize op{true, ReadEpsilon(node)};
  const Term y = NormalizeFrom(x, axis, op, node.Input(1), node.OptionalInput(2));
  const auto [mean, inverse] = Statistics(node, x, axis, op, ReadStash(node));
  return {y.Cast(node.Input(0).Type()), mean, inverse};
}

/// ONNX Runtime's `SimplifiedLayerNormalization` can also give the inverse of the root.
template <bool IsSimplified>
Values ReadRmsNormalization(Node& node) {
  const Term x = ReadData(node, ReadStash(node));
  const int axis = node.Axis("axis", -1);
  const ops::Normalize op{false, ReadEpsilon(node)};
  const Term y = NormalizeFrom(x, axis, op, node.Input(1), nullptr).Cast(node.Input(1).Type());
  if (!IsSimplified) {
    return {y};
  }
  node.IgnoreUnknownAttributes();
  return {y, Statistics(node, x, axis, op, ReadStash(node)).second};
}

/// ONNX Runtime's fusion of a residual sum with the normalization of its last axis.
template <bool Centres>
Values ReadSkipNormalization(Node& node) {
  Term sum = ReadData(node) + node.Input(1).Widened();
  if (const Term bias = node.OptionalInput(Centres ? 4 : 3)) {
    sum = sum + bias.Widened();
  }
  const ops::Normalize op{Centres, node.Float("epsilon", 1e-12F)};
  const Term y =
      NormalizeFrom(sum, -1, op, node.Input(2), Centres ? node.OptionalInput(3) : nullptr);
  const auto [mean, inverse] = Statistics(node, sum, -1, op, DataType::Float32);
  const DataType type = node.Input(0).Type();
  return {y.Cast(type), mean ? mean.Expand({sum.Sizes(0, -1), 1}) : nullptr, inverse,
          sum.Cast(type)};
}

/// Before opset 9 the operator was experimental, and had flags in place of `axes`.
Term ReadMeanVarianceNormalization(Node& node) {
  constexpr float kEpsilon = 1e-9F;
  const bool is_experimental = node.Opset() < 9;
  const Term x = ReadData(node);
  const std::vector<int64_t> axes =
      node.Has("axes") ? node.IntegerList("axes") : std::vector<int64_t>{0, 2, 3};
  const bool takes_all = axes.empty() || (is_experimental && node.Flag("across_channels"));
  const Moments moments = FindMoments(x, takes_all ? x.Axes(0) : node.Integers(axes));
  const float epsilon = node.Opset() < 29 ? kEpsilon : node.Float("epsilon", kEpsilon);
  const Term y = is_experimental && !node.Flag("normalize_variance", true)
                     ? moments.centred
                     : moments.centred / (moments.variance.Apply(Sqrt) + epsilon);
  return y.Cast(node.Input(0).Type());
}

Term ReadLpNormalization(Node& node) {
  const Term x = ReadData(node);
  const int64_t p = node.Integer("p", 2);
  Require(p == 1 || p == 2, "p={} is not 1 or 2", p);
  const std::vector<int64_t> axes = {node.Axis("axis", -1)};
  const auto or_one = [](const Term& divisor, double useless) {
    return divisor.Is(Equal, useless).Select(divisor.Number(1), divisor);
  };
  // Dividing by the largest element first keeps the sum from overflowing or vanishing.
  const Term largest = x.Apply(Abs).Reduce(Maximum, axes);
  const Term scaled = x / or_one(or_one(largest, 0), std::numeric_limits<double>::infinity());
  const Term norm = p == 1 ? scaled.Apply(Abs).Reduce(Sum, axes)
                           : (scaled * scaled).Reduce(Sum, axes).Apply(Sqrt);
  return (scaled / or_one(norm, 0)).Cast(node.Input(0).Type());
}

Term ReadLocalResponseNormalization(Node& node) {
  const int64_t size = node.Integer("size");
  Require(size > 0, "size={} is not positive", size);
  return NormalizeLocalResponse(node.Input(0),
                                {.axis = 1,
                                 .before = (size - 1) / 2,
                                 .after = size / 2,
                                 .bias = node.Float("bias", 1),
                                 .alpha = node.Float("alpha", 1e-4F) / static_cast<double>(size),
                                 .beta = node.Float("beta", 0.75F)});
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
