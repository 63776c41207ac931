// The cases of layers with weights or a window. A name starts with the layer's type.

#include "case_network.h"

namespace layer_cases {
namespace {

using namespace armnn;

constexpr Range kSums = {-7, 6};

enum class Weighting { Plain, Biased, PerAxis };

struct Parameters {
  const ConstTensor& weights;
  const ConstTensor* bias;

  Optional<ConstTensor> Bias() const {
    return bias == nullptr ? Optional<ConstTensor>(EmptyOptional()) : Optional<ConstTensor>(*bias);
  }
};

/// For an input in the range kSigned.
Parameters MakeParameters(Network& net, const TensorShape& shape, unsigned channels,
                          Weighting weighting) {
  const float input_scale = net.Info({1}).GetQuantizationScale();
  TensorInfo weights = net.Info(shape, kWeights);
  TensorInfo bias({channels}, DataType::Float32);
  if (weighting == Weighting::PerAxis) {
    std::vector<float> scales = net.Draw(channels, {0.002F, 0.005F});
    scales[0] = 0.005F;
    weights = TensorInfo(shape, DataType::QSymmS8, scales, 0);
    for (float& scale : scales) {
      scale *= input_scale;
    }
    bias = TensorInfo({channels}, DataType::Signed32, scales, 0);
  } else if (net.type != DataType::Float32) {
    bias = TensorInfo({channels}, DataType::Signed32, input_scale * weights.GetQuantizationScale());
  }
  return {net.Weights(weights, kWeights),
          weighting == Weighting::Plain ? nullptr : &net.Weights(bias, Range{-1, 1})};
}

/// One axis of a window.
struct Axis {
  unsigned size = 1;
  unsigned stride = 1;
  unsigned before = 0;
  unsigned after = 0;
  unsigned dilation = 1;

  unsigned Positions(unsigned input, bool ceiling = false) const {
    const unsigned room = input + before + after - (size - 1) * dilation - 1;
    return (room + (ceiling ? stride - 1 : 0)) / stride + 1;
  }

  unsigned Spread(unsigned input) const { return (input - 1) * stride + size - before - after; }
};

template <typename Descriptor>
Descriptor Describe(const Network& net, const Axis& rows, const Axis& columns) {
  Descriptor descriptor;
  descriptor.m_StrideY = rows.stride;
  descriptor.m_PadTop = rows.before;
  descriptor.m_PadBottom = rows.after;
  descriptor.m_StrideX = columns.stride;
  descriptor.m_PadLeft = columns.before;
  descriptor.m_PadRight = columns.after;
  descriptor.m_DataLayout = net.layout;
  return descriptor;
}

Types TypesFor(Weighting weighting) {
  return weighting == Weighting::PerAxis ? Types{DataType::QAsymmU8, DataType::QAsymmS8}
                                         : Table::Usual();
}

void AddConvolutions(Table& table, const std::string& name, Axis rows, Axis columns,
                     Weighting weighting) {
  const auto finish = [=](Network& net, IConnectableLayer* layer, unsigned channels) {
    net.Finish(layer, {net.Input(net.Image(2, 7, 9, 3))},
               net.Info(net.Image(2, rows.Positions(7), columns.Positions(9), channels), kSums));
  };
  const auto complete = [=](auto descriptor) {
    descriptor.m_DilationY = rows.dilation;
    descriptor.m_DilationX = columns.dilation;
    descriptor.m_BiasEnabled = weighting != Weighting::Plain;
    return descriptor;
  };
  table.AddImage(
      "Convolution2d-" + name,
      [=](Network& net) {
        const auto descriptor = complete(Describe<Convolution2dDescriptor>(net, rows, columns));
        const auto made =
            MakeParameters(net, net.Image(4, rows.size, columns.size, 3), 4, weighting);
        finish(net, net->AddConvolution2dLayer(descriptor, made.weights, made.Bias()), 4);
      },
      TypesFor(weighting));
  for (const unsigned multiplier : {1U, 2U}) {
    const std::string full =
        "DepthwiseConvolution2d-" + name + "-times" + std::to_string(multiplier);
    table.AddImage(
        full,
        [=](Network& net) {
          const auto descriptor =
              complete(Describe<DepthwiseConvolution2dDescriptor>(net, rows, columns));
          // The overload that takes weights has them in this order, whatever the layout.
          const TensorShape shape = {multiplier, 3, rows.size, columns.size};
          const auto made = MakeParameters(net, shape, 3 * multiplier, weighting);
          finish(net, net->AddDepthwiseConvolution2dLayer(descriptor, made.weights, made.Bias()),
                 3 * multiplier);
        },
        TypesFor(weighting));
  }
}

void AddTransposeConvolution(Table& table, const std::string& name, Axis rows, Axis columns,
                             Weighting weighting, unsigned extra = 0) {
  table.AddImage(
      "TransposeConvolution2d-" + name,
      [=](Network& net) {
        auto descriptor = Describe<TransposeConvolution2dDescriptor>(net, rows, columns);
        descriptor.m_BiasEnabled = weighting != Weighting::Plain;
        // 20.08 infers the channels wrongly for a batch, unless it is given the shape.
        const unsigned batch = extra > 0 ? 2 : 1;
        const TensorShape result =
            net.Image(batch, rows.Spread(4) + extra, columns.Spread(5) + extra, 4);
        if (extra > 0) {
          descriptor.m_OutputShapeEnabled = true;
          descriptor.m_OutputShape = {result[0], result[1], result[2], result[3]};
        }
        const auto made =
            MakeParameters(net, net.Image(4, rows.size, columns.size, 3), 4, weighting);
        net.Finish(net->AddTransposeConvolution2dLayer(descriptor, made.weights, made.Bias()),
                   {net.Input(net.Image(batch, 4, 5, 3))}, net.Info(result, kSums));
      },
      TypesFor(weighting));
}

void AddFullyConnected(Table& table, const std::string& name, const TensorShape& source,
                       bool transposed, Weighting weighting) {
  table.Add(
      "FullyConnected-" + name,
      [=](Network& net) {
        FullyConnectedDescriptor descriptor;
        descriptor.m_BiasEnabled = weighting != Weighting::Plain;
        descriptor.m_TransposeWeightMatrix = transposed;
        const TensorShape shape = transposed ? TensorShape{5, 12} : TensorShape{12, 5};
        const auto made = MakeParameters(net, shape, 5, weighting);
        net.Finish(net->AddFullyConnectedLayer(descriptor, made.weights, made.Bias()),
                   {net.Input(source)}, net.Info({3, 5}, kSums));
      },
      TypesFor(weighting));
}

void AddPooling(Table& table, const std::string& name, Axis rows, Axis columns,
                PaddingMethod padding, bool ceiling) {
  const auto add = [&](const std::string& kind, PoolingAlgorithm algorithm) {
    table.AddImage("Pooling2d-" + kind + "-" + name, [=](Network& net) {
      auto descriptor = Describe<Pooling2dDescriptor>(net, rows, columns);
      descriptor.m_PoolType = algorithm;
      descriptor.m_PoolHeight = rows.size;
      descriptor.m_PoolWidth = columns.size;
      descriptor.m_PaddingMethod = padding;
      descriptor.m_OutputShapeRounding =
          ceiling ? OutputShapeRounding::Ceiling : OutputShapeRounding::Floor;
      // Strides of zero ask for one window over the whole image.
      const TensorShape result = rows.stride == 0 ? net.Image(2, 1, 1, 3)
                                                  : net.Image(2, rows.Positions(7, ceiling),
                                                              columns.Positions(8, ceiling), 3);
      net.Finish(net->AddPooling2dLayer(descriptor), {net.Input(net.Image(2, 7, 8, 3))},
                 net.Info(result));
    });
  };
  add("max", PoolingAlgorithm::Max);
  add("average", PoolingAlgorithm::Average);
  add("l2", PoolingAlgorithm::L2);
}

void AddNormalizations(Table& table) {
  const auto finish = [](Network& net, IConnectableLayer* layer, Range result) {
    net.Finish(layer, {net.Input(net.Image(2, 4, 5, 6))}, net.Info(net.Image(2, 4, 5, 6), result));
  };
  table.AddImage("BatchNormalization", [=](Network& net) {
    BatchNormalizationDescriptor descriptor;
    descriptor.m_Eps = 0.1F;
    descriptor.m_DataLayout = net.layout;
    const ConstTensor& mean = net.Weights({6}, kWeights);
    const ConstTensor& variance = net.Weights({6}, kPositive);
    const ConstTensor& beta = net.Weights({6}, kWeights);
    const ConstTensor& gamma = net.Weights({6}, {-1, 1.5F});
    finish(net, net->AddBatchNormalizationLayer(descriptor, mean, variance, beta, gamma), {-4, 5});
  });
  table.AddImage("InstanceNormalization",
                 [=](Network& net) {
                   InstanceNormalizationDescriptor descriptor;
                   descriptor.m_Gamma = 1.5F;
                   descriptor.m_Beta = -0.25F;
                   descriptor.m_Eps = 0.1F;
                   descriptor.m_DataLayout = net.layout;
                   finish(net, net->AddInstanceNormalizationLayer(descriptor), kSums);
                 },
                 {DataType::Float32});
  // The large epsilon is above about half of the sums of squares.
  for (const bool large : {false, true}) {
    table.AddImage(large ? "L2Normalization-epsilon" : "L2Normalization", [=](Network& net) {
      L2NormalizationDescriptor descriptor;
      descriptor.m_Eps = large ? 14 : descriptor.m_Eps;
      descriptor.m_DataLayout = net.layout;
      finish(net, net->AddL2NormalizationLayer(descriptor), {-1, 1});
    });
  }
  table.Add("L2Normalization-matrix", [](Network& net) {
    L2NormalizationDescriptor descriptor;
    descriptor.m_DataLayout = DataLayout::NHWC;
    net.Finish(net->AddL2NormalizationLayer(descriptor), {net.Input({3, 7})},
               net.Info({3, 7}, {-1, 1}));
  });
}

void AddLocalNormalization(Table& table, const std::string& name, bool across, unsigned size,
                           DataLayout layout, const Types& types, Range result = kSigned) {
  table.Add(
      "Normalization-" + name,
      [=](Network& net) {
        NormalizationDescriptor descriptor;
        descriptor.m_NormChannelType =
            across ? NormalizationAlgorithmChannel::Across : NormalizationAlgorithmChannel::Within;
        descriptor.m_NormSize = size;
        descriptor.m_Alpha = 0.2F;
        descriptor.m_Beta = 0.75F;
        descriptor.m_K = 1.5F;
        descriptor.m_DataLayout = net.layout;
        net.Finish(net->AddNormalizationLayer(descriptor), {net.Input(net.Image(2, 4, 5, 6))},
                   net.Info(net.Image(2, 4, 5, 6), result));
      },
      types, layout);
}

void FinishDetection(Network& net, bool regular, float least_score,
                     const std::vector<float>& anchors, const std::vector<float>& boxes,
                     const std::vector<float>& scores) {
  constexpr unsigned kMost = 9;
  const auto count = static_cast<unsigned>(anchors.size() / 4);
  DetectionPostProcessDescriptor descriptor;
  descriptor.m_MaxDetections = kMost;
  descriptor.m_DetectionsPerClass = 6;
  descriptor.m_NumClasses = 2;
  descriptor.m_NmsScoreThreshold = least_score;
  descriptor.m_NmsIouThreshold = 0.3F;
  descriptor.m_UseRegularNms = regular;
  descriptor.m_ScaleY = 10;
  descriptor.m_ScaleX = 8;
  descriptor.m_ScaleH = 5;
  descriptor.m_ScaleW = 4;
  const auto real = [](const TensorShape& shape) { return TensorInfo(shape, DataType::Float32); };
  const ConstTensor& stored = net.Weights(net.Info({count, 4}, {0, 15}), anchors);
  net.Finish(net->AddDetectionPostProcessLayer(descriptor, stored),
             {net.Input(net.Info({1, count, 4}), boxes),
              net.Input(net.Info({1, count, 3}, {0, 1}), scores)},
             real({1, kMost, 4}), real({1, kMost}), real({1, kMost}), real({1}));
}

/// Boxes overlap only in pairs, since 20.08 differs when they form a chain.
void AddDetection(Table& table, const std::string& name, bool regular, float least_score) {
  table.Add("DetectionPostProcess-" + name, [=](Network& net) {
    constexpr unsigned kAnchors = 16;
    std::vector<float> anchors;
    for (unsigned pair = 0; pair < kAnchors / 2; ++pair) {
      const auto place = static_cast<float>(pair);
      anchors.insert(anchors.end(), {0.5F, 2 * place, 1, 0.6F, 0.6F, 2 * place, 0.8F, 0.7F});
    }
    // The order of equal scores is not defined, so no two are equal, even when quantized.
    std::vector<float> scores(kAnchors * 3);
    for (unsigned index = 0; index < scores.size(); ++index) {
      scores[index] = static_cast<float>(index * 29 % 53) / 53;
    }
    FinishDetection(net, regular, least_score, anchors, net.Draw(kAnchors * 4, kSigned), scores);
  });
}

/// Three boxes in a row, by falling score. Each overlaps its neighbour too much.
void AddChainedDetection(Table& table) {
  table.Add("DetectionPostProcess-chained",
            [](Network& net) {
              FinishDetection(net, false, 0.1F, {0, 0, 1, 1, 0, 0.5F, 1, 1, 0, 1, 1, 1},
                              std::vector<float>(12), {0, 0, 0.75F, 0, 0, 0.5F, 0, 0, 0.25F});
            },
            {DataType::Float32});
}

}  // namespace

void AddNeuralCases(Table& table) {
  AddConvolutions(table, "pointwise", {}, {}, Weighting::Plain);
  AddConvolutions(table, "same", {3, 1, 1, 1}, {3, 1, 1, 1}, Weighting::Biased);
  AddConvolutions(table, "strided", {3, 2, 0, 1}, {2, 3, 2, 0}, Weighting::Biased);
  AddConvolutions(table, "dilated", {3, 1, 2, 1, 2}, {2, 2, 0, 0, 3}, Weighting::Biased);
  AddConvolutions(table, "per-axis", {3, 1, 1, 1}, {2, 2, 0, 1}, Weighting::PerAxis);
  AddTransposeConvolution(table, "plain", {3}, {2}, Weighting::Plain);
  AddTransposeConvolution(table, "strided", {3, 2, 1, 0}, {4, 3, 1, 2}, Weighting::Biased);
  AddTransposeConvolution(table, "shaped", {3, 2, 1, 1}, {3, 2, 0, 0}, Weighting::Biased, 1);
  AddTransposeConvolution(table, "per-axis", {3, 2, 1, 0}, {2, 2}, Weighting::PerAxis);
  AddFullyConnected(table, "plain", {3, 12}, false, Weighting::Plain);
  AddFullyConnected(table, "biased", {3, 12}, false, Weighting::Biased);
  AddFullyConnected(table, "transposed", {3, 12}, true, Weighting::Biased);
  AddFullyConnected(table, "flattened", {3, 2, 3, 2}, true, Weighting::Biased);
  AddPooling(table, "valid", {2, 2}, {3, 1}, PaddingMethod::Exclude, false);
  AddPooling(table, "global", {7, 0}, {8, 0}, PaddingMethod::Exclude, false);
  for (const bool ceiling : {false, true}) {
    const std::string rounding = ceiling ? "-ceiling" : "";
    AddPooling(table, "exclude" + rounding, {3, 2, 1, 0}, {4, 3, 2, 1}, PaddingMethod::Exclude,
               ceiling);
    AddPooling(table, "include" + rounding, {3, 2, 1, 0}, {4, 3, 2, 1}, PaddingMethod::IgnoreValue,
               ceiling);
  }
  AddNormalizations(table);
  for (const unsigned size : {3U, 4U, 5U}) {
    const std::string number = std::to_string(size);
    AddLocalNormalization(table, "across" + number + "-NHWC", true, size, DataLayout::NHWC,
                          Table::Usual());
    AddLocalNormalization(table, "across" + number + "-NCHW", true, size, DataLayout::NCHW,
                          Table::Usual());
    AddLocalNormalization(table, "within" + number + "-NCHW", false, size, DataLayout::NCHW,
                          Table::Usual());
  }
  AddLocalNormalization(table, "within3-NHWC", false, 3, DataLayout::NHWC, {DataType::Float32});
  AddLocalNormalization(table, "twice-the-scale", true, 3, DataLayout::NHWC, {DataType::QAsymmU8},
                        {2 * kSigned.low, 2 * kSigned.high});
  AddChainedDetection(table);
  AddDetection(table, "fast", false, 0.1F);
  AddDetection(table, "fast-few", false, 0.85F);
  AddDetection(table, "regular", true, 0.1F);
  AddDetection(table, "regular-few", true, 0.85F);
}

}  // namespace layer_cases
