// Layers that reduce or normalize along axes.

#include "formats/armnn/node.h"
#include "lowering/compounds.h"
#include "tenon/ops/pooling.h"

namespace tenon::armnn {
namespace {

using enum ops::ReduceFunction;

Values Reduce(Node& node, ops::ReduceFunction function, const std::vector<int64_t>& axes,
              bool keep_axes) {
  const ops::Reduce op{.function = function, .keep_axes = keep_axes};
  const Term x = AtLeastVector(node.Input(0));
  return {AtLeastVector(node.Compute(op, {x, axes.empty() ? nullptr : node.Integers(axes)}))};
}

Values ReadMean(Node& node) {
  return Reduce(node, Mean, node.Sizes(0), node.Flag(1));
}

Values ReadReduce(Node& node) {
  constexpr ops::ReduceFunction kFunctions[] = {Sum, Maximum, Mean, Minimum, Product};
  return Reduce(node, node.Choice(2, kFunctions, "reduction"), node.Sizes(1), node.Flag(0));
}

Values ReadArgMinMax(Node& node) {
  const ops::ArgReduce op{.smallest = node.Choice(0, 2, "function") == 0,
                          .axis = node.Signed(1),
                          .type = node.Output() ? node.OutputEncoding().type : DataType::Int32};
  return {AtLeastVector(node.Input(0).Apply(op))};
}

template <bool IsLogarithm>
Values ReadSoftmax(Node& node) {
  // The two tables have different defaults for beta.
  const ops::Softmax op{node.Signed(1, -1), node.Number(0, IsLogarithm ? 1 : 0), IsLogarithm};
  return {node.Compute(op, {node.Input(0)})};
}

Values ReadBatchNormalization(Node& node) {
  const Layout layout = node.ReadLayout(1);
  const Term x = ToChannelsLast(Real(node.Input(0)), layout);
  const auto parameter = [&](int id) {
    const Term list = Real(node.StoredValues(node.Table().Table(id)));
    return list.Reshape({x.Size(-1)});
  };
  const Term mean = parameter(2);
  const Term variance = parameter(3);
  const Term beta = parameter(4);
  const Term factor = parameter(5) / (variance + node.Number(0)).Apply(Sqrt);
  const Term offset = beta - factor * mean;
  return {node.Encoded(FromChannelsLast(x * factor + offset, layout))};
}

Values ReadInstanceNormalization(Node& node) {
  const Layout layout = node.ReadLayout(3);
  const Term x = ToChannelsLast(Real(node.Input(0, 4)), layout);
  const Term centered = x - x.Reduce(Mean, {1, 2});
  const Term variance = (centered * centered).Reduce(Mean, {1, 2});
  const Term y = centered / (variance + node.Number(2)).Apply(Sqrt);
  return {node.Encoded(FromChannelsLast(y * node.Number(0) + node.Number(1), layout))};
}

Values ReadL2Normalization(Node& node) {
  const Term x = Real(node.Input(0));
  // Data of a lower rank is an image that lacks its first axes, and maybe its channels.
  const int from_end = node.ReadLayout(0, Layout::ChannelsFirst) == Layout::ChannelsLast ? 1 : 3;
  Require(RankOf(x) <= 4, "the data {} has more than 4 axes", ShapeOf(x));
  const Term squares = x * x;
  const Term sum =
      RankOf(x) >= from_end ? squares.Reduce(Sum, std::vector<int64_t>{-from_end}) : squares;
  return {node.Encoded(x / sum.AtLeast(node.Number(1, 1e-12F)).Apply(Sqrt))};
}

Values ReadNormalization(Node& node) {
  const bool is_across_channels = node.Choice(0, 2, "channel type") == 0;
  RequireSupported(node.Choice(1, 2, "method") == 0, "the method LocalContrast is not supported");
  const int64_t radius = node.Size(2) / 2;
  const double alpha = node.Number(3);
  const double beta = node.Number(4);
  const double bias = node.Number(5);
  const Layout layout = node.ReadLayout(6, Layout::ChannelsFirst);
  const Term data = Real(node.Input(0, 4));
  if (is_across_channels) {
    const int axis = layout == Layout::ChannelsFirst ? 1 : 3;
    return {node.Encoded(NormalizeLocalResponse(data, {axis, radius, radius, bias, alpha, beta}))};
  }
  const int64_t size = 2 * radius + 1;
  const ops::Pooling mean{
      .function = ops::PoolingFunction::Average,
      .kernel = {size, size},
      .window = {.pads_before = {radius, radius}, .pads_after = {radius, radius}},
      .count_padding = true};
  const Term x = ToChannelsLast(data, layout);
  const double area = static_cast<double>(size) * static_cast<double>(size);
  const Term base = (x * x).Apply(mean) * (alpha * area) + bias;
  const Term y = x * base.Apply(Power, base.Number(-beta));
  return {node.Encoded(FromChannelsLast(y, layout))};
}

constexpr Translation kReductionTable[] = {
    {"ArgMinMax", ReadArgMinMax, 2},
    {"BatchNormalization", ReadBatchNormalization, 2},
    {"InstanceNormalization", ReadInstanceNormalization, 4},
    {"L2Normalization", ReadL2Normalization, 2},
    {"LogSoftmax", ReadSoftmax<true>, 2},
    {"Mean", ReadMean, 2},
    {"Normalization", ReadNormalization, 7},
    {"Reduce", ReadReduce, 3},
    {"Softmax", ReadSoftmax<false>, 2},
};

}  // namespace

constexpr Translations kReductionLayers = kReductionTable;

}  // namespace tenon::armnn
