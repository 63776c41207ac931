// The cases of Lstm, in every combination of its four options. The quantized ones are QLstm.

#include "case_network.h"

namespace layer_cases {
namespace {

using namespace armnn;

constexpr unsigned kBatch = 3;
constexpr unsigned kFeatures = 5;
constexpr unsigned kUnits = 8;
constexpr Range kState = {-1, 1};

// The scales of a QLstm's tensors. check_armnn.py knows those of the two states.
constexpr float kInputScale = 1.0F / 40;
constexpr float kStateScale = 1.0F / 120;
constexpr int kStateZero = 3;
/// Gates are summed in steps of 1/4096, so a much finer cell state cannot be right to its last
/// step.
constexpr float kCellScale = 1.0F / 512;
constexpr float kMatrixScale = 1.0F / 200;
constexpr float kDiagonalScale = 1.0F / 30000;

// The bits of a case's options.
constexpr unsigned kCifg = 1;
constexpr unsigned kPeephole = 2;
constexpr unsigned kProjection = 4;
constexpr unsigned kNorm = 8;
constexpr unsigned kClipped = 16;
constexpr unsigned kUnbiased = 32;
constexpr unsigned kZeroBias = 64;

/// Makes a tensor quantized in this way or, in a float network, the real values of that tensor. So
/// the float case of a name computes what its quantized case approximates.
struct Quantized {
  TensorShape shape;
  DataType type;
  float scale;
  int zero = 0;

  TensorInfo Info(const Network& net) const {
    return net.type == DataType::Float32 ? net.Info(shape) : TensorInfo(shape, type, scale, zero);
  }

  std::vector<float> Draw(Network& net, Range range) const {
    std::vector<float> values = net.Draw(shape.GetNumElements(), range);
    for (float& value : values) {
      value = std::round(value / scale) * scale;
    }
    return values;
  }

  Slot Input(Network& net, Range range) const { return net.Input(Info(net), Draw(net, range)); }

  const ConstTensor* Weights(Network& net, Range range = kWeights) const {
    return &net.Weights(Info(net), Draw(net, range));
  }
};

/// The scales of the biases are those that Android's NNAPI prescribes.
LstmInputParams MakeParameters(Network& net, const LstmDescriptor& descriptor, unsigned outputs,
                               unsigned options) {
  const bool peephole = descriptor.m_PeepholeEnabled;
  const bool norm = descriptor.m_LayerNormEnabled;
  const Quantized forward = {{kUnits, kFeatures}, DataType::QSymmS8, kMatrixScale};
  const Quantized recurrent = {{kUnits, outputs}, DataType::QSymmS8, kMatrixScale};
  const Quantized diagonal = {{kUnits}, DataType::QSymmS16, kDiagonalScale};
  const Quantized bias = {
      {kUnits}, DataType::Signed32, norm ? kDiagonalScale / 1024 : kInputScale * kMatrixScale};
  const Range gains = {0.4F, 1};
  LstmInputParams made;
  if (!descriptor.m_CifgEnabled) {
    made.m_InputToInputWeights = forward.Weights(net);
    made.m_RecurrentToInputWeights = recurrent.Weights(net);
    made.m_InputGateBias = bias.Weights(net);
    made.m_CellToInputWeights = peephole ? diagonal.Weights(net) : nullptr;
    made.m_InputLayerNormWeights = norm ? diagonal.Weights(net, gains) : nullptr;
  }
  made.m_InputToForgetWeights = forward.Weights(net);
  made.m_InputToCellWeights = forward.Weights(net);
  made.m_InputToOutputWeights = forward.Weights(net);
  made.m_RecurrentToForgetWeights = recurrent.Weights(net);
  made.m_RecurrentToCellWeights = recurrent.Weights(net);
  made.m_RecurrentToOutputWeights = recurrent.Weights(net);
  made.m_ForgetGateBias = bias.Weights(net);
  made.m_CellBias = bias.Weights(net);
  made.m_OutputGateBias = bias.Weights(net);
  if (peephole) {
    made.m_CellToForgetWeights = diagonal.Weights(net);
    made.m_CellToOutputWeights = diagonal.Weights(net);
  }
  if (norm) {
    made.m_ForgetLayerNormWeights = diagonal.Weights(net, gains);
    made.m_CellLayerNormWeights = diagonal.Weights(net, gains);
    made.m_OutputLayerNormWeights = diagonal.Weights(net, gains);
  }
  if (descriptor.m_ProjectionEnabled) {
    const Quantized projection = {{outputs, kUnits}, DataType::QSymmS8, kMatrixScale};
    const Quantized offset = {{outputs}, DataType::Signed32, kStateScale * kMatrixScale};
    made.m_ProjectionWeights = projection.Weights(net);
    if ((options & kUnbiased) == 0) {
      made.m_ProjectionBias = offset.Weights(net, (options & kZeroBias) == 0 ? kWeights : Range{});
    }
  }
  return made;
}

QLstmDescriptor ToQuantized(const LstmDescriptor& real) {
  QLstmDescriptor descriptor;
  descriptor.m_CifgEnabled = real.m_CifgEnabled;
  descriptor.m_PeepholeEnabled = real.m_PeepholeEnabled;
  descriptor.m_ProjectionEnabled = real.m_ProjectionEnabled;
  descriptor.m_LayerNormEnabled = real.m_LayerNormEnabled;
  descriptor.m_CellClip = real.m_ClippingThresCell;
  descriptor.m_ProjectionClip = real.m_ClippingThresProj;
  descriptor.m_InputIntermediateScale = 1.0F / 4096;
  descriptor.m_ForgetIntermediateScale = 1.0F / 4096;
  descriptor.m_CellIntermediateScale = 1.0F / 4096;
  descriptor.m_OutputIntermediateScale = 1.0F / 4096;
  descriptor.m_HiddenStateScale = kStateScale;
  descriptor.m_HiddenStateZeroPoint = kStateZero;
  return descriptor;
}

void BuildLstm(Network& net, const LstmDescriptor& descriptor, unsigned options) {
  const unsigned outputs = descriptor.m_ProjectionEnabled ? 4 : kUnits;
  const Quantized data = {{kBatch, kFeatures}, DataType::QAsymmS8, kInputScale, -20};
  const Quantized state = {{kBatch, outputs}, DataType::QAsymmS8, kStateScale, kStateZero};
  const Quantized cell = {{kBatch, kUnits}, DataType::QSymmS16, kCellScale};
  const std::vector<Slot> sources = {data.Input(net, kSigned), state.Input(net, kState),
                                     cell.Input(net, kSigned)};
  const LstmInputParams parameters = MakeParameters(net, descriptor, outputs, options);
  if (net.type == DataType::Float32) {
    const TensorInfo scratch = net.Info({kBatch, kUnits * (descriptor.m_CifgEnabled ? 3 : 4)});
    net.Finish(net->AddLstmLayer(descriptor, parameters), sources, scratch, state.Info(net),
               cell.Info(net), state.Info(net));
  } else {
    net.Finish(net->AddQLstmLayer(ToQuantized(descriptor), parameters), sources, state.Info(net),
               cell.Info(net), state.Info(net));
  }
}

// The numbers of Android's NNAPI.
enum class Squash : unsigned { None = 0, Relu = 1, Relu6 = 3, Tanh = 4, Sigmoid = 6 };

void AddLstm(Table& table, unsigned options, Squash squash = Squash::Tanh) {
  std::string name = "Lstm";
  const auto has = [&](unsigned option, const char* word) {
    name += (options & option) != 0 ? word : "";
    return (options & option) != 0;
  };
  LstmDescriptor descriptor;
  descriptor.m_ActivationFunc = static_cast<unsigned>(squash);
  descriptor.m_CifgEnabled = has(kCifg, "-cifg");
  name += descriptor.m_CifgEnabled ? "" : "-full";
  descriptor.m_PeepholeEnabled = has(kPeephole, "-peephole");
  descriptor.m_ProjectionEnabled = has(kProjection, "-projection");
  descriptor.m_LayerNormEnabled = has(kNorm, "-norm");
  if (has(kClipped, "-clipped")) {
    descriptor.m_ClippingThresCell = 0.8F;
    descriptor.m_ClippingThresProj = 0.3F;
  }
  has(kUnbiased, "+unbiased");
  has(kZeroBias, "+zeros");
  const Build build = [=](Network& net) { BuildLstm(net, descriptor, options); };
  if (squash == Squash::Tanh) {
    table.Add(name, build, {DataType::Float32, DataType::QAsymmS8});
  } else {
    table.Add(name + "-activation" + std::to_string(descriptor.m_ActivationFunc), build,
              {DataType::Float32});
  }
}

}  // namespace

void AddRecurrentCases(Table& table) {
  for (unsigned options = 0; options < kClipped; ++options) {
    AddLstm(table, options);
  }
  AddLstm(table, kPeephole | kProjection | kNorm | kClipped);
  AddLstm(table, kPeephole | kProjection | kUnbiased);
  AddLstm(table, kPeephole | kProjection | kZeroBias);
  for (const Squash squash : {Squash::None, Squash::Relu, Squash::Relu6, Squash::Sigmoid}) {
    AddLstm(table, kPeephole, squash);
  }
}

}  // namespace layer_cases
