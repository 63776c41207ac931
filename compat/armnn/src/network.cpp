// `INetwork`: each kind of layer's slots and tensors.
#include "armnn/INetwork.hpp"
#include "graph.h"

namespace armnn {
namespace {

using detail::Graph;
using detail::Layer;

template <class Descriptor>
const ConstTensor* BiasesFor(const Descriptor& descriptor, const Optional<ConstTensor>& biases) {
  ConditionalThrow<InvalidArgumentException>(biases.has_value() || !descriptor.m_BiasEnabled,
                                             "m_BiasEnabled is set, and there are no biases");
  return descriptor.m_BiasEnabled ? &biases.value() : nullptr;
}

template <class Descriptor>
Layer* AddWeighted(Graph& graph, LayerType type, const char* name, const Descriptor& descriptor,
                   const ConstTensor& weights, const Optional<ConstTensor>& biases) {
  const ConstTensor* used_biases = BiasesFor(descriptor, biases);
  Layer& constant = graph.AddConstant(nullptr, weights);
  constant.has_old_depthwise_layout = type == LayerType::DepthwiseConvolution2d;
  Layer& layer = graph.Add(type, name, descriptor, descriptor.GetNumInputs());
  constant.GetOutputSlot(0).Connect(layer.GetInputSlot(1));
  if (used_biases != nullptr) {
    graph.AddConstant(nullptr, *used_biases).GetOutputSlot(0).Connect(layer.GetInputSlot(2));
  }
  return &layer;
}

/// In the order of an .armnn file's table. Those that the descriptor has no use for are null.
template <class Descriptor>
std::vector<const ConstTensor*> ListTensors(const Descriptor& descriptor,
                                            const LstmInputParams& p) {
  std::vector<const ConstTensor*> list;
  const auto add = [&](bool is_needed, std::initializer_list<const ConstTensor*> tensors) {
    for (const ConstTensor* tensor : tensors) {
      ConditionalThrow<InvalidArgumentException>(
          tensor != nullptr || !is_needed, "an LSTM lacks a tensor that its descriptor needs");
      list.push_back(is_needed ? tensor : nullptr);
    }
  };
  // The two tables differ only in where the input gate's peephole is.
  constexpr bool kIsQuantized = std::is_same_v<Descriptor, QLstmDescriptor>;
  const bool has_input_gate = !descriptor.m_CifgEnabled;
  add(true, {p.m_InputToForgetWeights, p.m_InputToCellWeights, p.m_InputToOutputWeights,
             p.m_RecurrentToForgetWeights, p.m_RecurrentToCellWeights, p.m_RecurrentToOutputWeights,
             p.m_ForgetGateBias, p.m_CellBias, p.m_OutputGateBias});
  add(has_input_gate, {p.m_InputToInputWeights, p.m_RecurrentToInputWeights});
  if (!kIsQuantized) {
    add(has_input_gate && descriptor.m_PeepholeEnabled, {p.m_CellToInputWeights});
  }
  add(has_input_gate, {p.m_InputGateBias});
  add(descriptor.m_ProjectionEnabled, {p.m_ProjectionWeights});
  add(descriptor.m_ProjectionEnabled && p.m_ProjectionBias != nullptr, {p.m_ProjectionBias});
  if (kIsQuantized) {
    add(has_input_gate && descriptor.m_PeepholeEnabled, {p.m_CellToInputWeights});
  }
  add(descriptor.m_PeepholeEnabled, {p.m_CellToForgetWeights, p.m_CellToOutputWeights});
  add(has_input_gate && descriptor.m_LayerNormEnabled, {p.m_InputLayerNormWeights});
  add(descriptor.m_LayerNormEnabled,
      {p.m_ForgetLayerNormWeights, p.m_CellLayerNormWeights, p.m_OutputLayerNormWeights});
  return list;
}

}  // namespace

INetwork::INetwork() : graph_(std::make_unique<Graph>()) {}

INetwork::~INetwork() = default;

// The options only allow shapes to be inferred, and they always are.
INetwork* INetwork::CreateRaw(const NetworkOptions& /*options*/) {
  return new INetwork();
}

void INetwork::Destroy(INetwork* network) {
  delete network;
}

Status INetwork::PrintGraph() {
  for (const Layer* layer : graph_->Sorted()) {
    ARMNN_LOG(info) << layer->GetName() << ": " << GetLayerTypeAsCString(layer->GetType());
  }
  return Status::Success;
}

void INetwork::ExecuteStrategy(IStrategy& strategy) const {
  graph_->Visit(strategy);
}

IConnectableLayer* INetwork::AddInputLayer(LayerBindingId id, const char* name) {
  return &graph_->AddBoundary(LayerType::Input, name, id);
}

IConnectableLayer* INetwork::AddOutputLayer(LayerBindingId id, const char* name) {
  return &graph_->AddBoundary(LayerType::Output, name, id);
}

IConnectableLayer* INetwork::AddConstantLayer(const ConstTensor& values, const char* name) {
  return &graph_->AddConstant(name, values);
}

IConnectableLayer* INetwork::AddBatchNormalizationLayer(
    const BatchNormalizationDescriptor& descriptor, const ConstTensor& mean,
    const ConstTensor& variance, const ConstTensor& beta, const ConstTensor& gamma,
    const char* name) {
  return &graph_->Add(LayerType::BatchNormalization, name, descriptor, 1, 1,
                      {&mean, &variance, &beta, &gamma});
}

IConnectableLayer* INetwork::AddDetectionPostProcessLayer(
    const DetectionPostProcessDescriptor& descriptor, const ConstTensor& anchors,
    const char* name) {
  return &graph_->Add(LayerType::DetectionPostProcess, name, descriptor, 2, 4, {&anchors});
}

IConnectableLayer* INetwork::AddTransposeConvolution2dLayer(
    const TransposeConvolution2dDescriptor& descriptor, const ConstTensor& weights,
    const Optional<ConstTensor>& biases, const char* name) {
  return &graph_->Add(LayerType::TransposeConvolution2d, name, descriptor, 1, 1,
                      {&weights, BiasesFor(descriptor, biases)});
}

IConnectableLayer* INetwork::AddLstmLayer(const LstmDescriptor& descriptor,
                                          const LstmInputParams& params, const char* name) {
  return &graph_->Add(LayerType::Lstm, name, descriptor, 3, 4, ListTensors(descriptor, params));
}

IConnectableLayer* INetwork::AddQLstmLayer(const QLstmDescriptor& descriptor,
                                           const LstmInputParams& params, const char* name) {
  return &graph_->Add(LayerType::QLstm, name, descriptor, 3, 3, ListTensors(descriptor, params));
}

IConnectableLayer* INetwork::AddUnidirectionalSequenceLstmLayer(const LstmDescriptor& descriptor,
                                                                const LstmInputParams& params,
                                                                const char* name) {
  return &graph_->Add(LayerType::UnidirectionalSequenceLstm, name, descriptor, 3, 3,
                      ListTensors(descriptor, params));
}

IConnectableLayer* INetwork::AddQuantizedLstmLayer(const QuantizedLstmInputParams& params,
                                                   const char* name) {
  return &graph_->Add(LayerType::QuantizedLstm, name, NullDescriptor(), 3, 2,
                      {&params.GetInputToInputWeights(), &params.GetInputToForgetWeights(),
                       &params.GetInputToCellWeights(), &params.GetInputToOutputWeights(),
                       &params.GetRecurrentToInputWeights(), &params.GetRecurrentToForgetWeights(),
                       &params.GetRecurrentToCellWeights(), &params.GetRecurrentToOutputWeights(),
                       &params.GetInputGateBias(), &params.GetForgetGateBias(),
                       &params.GetCellBias(), &params.GetOutputGateBias()});
}

// The layers that hold no tensors: each one's name, its number of inputs and, unless that is one,
// its number of outputs.
#define TENON_PLAIN_LAYER(Name, ...)                                           \
  IConnectableLayer* INetwork::Add##Name##Layer(const char* name) {            \
    return &graph_->Add(LayerType::Name, name, NullDescriptor(), __VA_ARGS__); \
  }
#define TENON_DESCRIBED_LAYER(Name, ...)                                            \
  IConnectableLayer* INetwork::Add##Name##Layer(const Name##Descriptor& descriptor, \
                                                const char* name) {                 \
    return &graph_->Add(LayerType::Name, name, descriptor, __VA_ARGS__);            \
  }

TENON_PLAIN_LAYER(Addition, 2)
TENON_PLAIN_LAYER(Cast, 1)
TENON_PLAIN_LAYER(Dequantize, 1)
TENON_PLAIN_LAYER(Division, 2)
TENON_PLAIN_LAYER(Floor, 1)
TENON_PLAIN_LAYER(GatherNd, 2)
TENON_PLAIN_LAYER(Maximum, 2)
TENON_PLAIN_LAYER(Merge, 2)
TENON_PLAIN_LAYER(Minimum, 2)
TENON_PLAIN_LAYER(Multiplication, 2)
TENON_PLAIN_LAYER(Prelu, 2)
TENON_PLAIN_LAYER(Quantize, 1)
TENON_PLAIN_LAYER(Rank, 1)
TENON_PLAIN_LAYER(ReverseV2, 2)
TENON_PLAIN_LAYER(Shape, 1)
TENON_PLAIN_LAYER(Subtraction, 2)
TENON_PLAIN_LAYER(Switch, 2, 2)

TENON_DESCRIBED_LAYER(Activation, 1)
TENON_DESCRIBED_LAYER(ArgMinMax, 1)
TENON_DESCRIBED_LAYER(BatchMatMul, 2)
TENON_DESCRIBED_LAYER(BatchToSpaceNd, 1)
TENON_DESCRIBED_LAYER(BroadcastTo, 1)
TENON_DESCRIBED_LAYER(ChannelShuffle, 1)
TENON_DESCRIBED_LAYER(Comparison, 2)
TENON_DESCRIBED_LAYER(Concat, descriptor.GetNumViews())
TENON_DESCRIBED_LAYER(Convolution2d, descriptor.GetNumInputs())
TENON_DESCRIBED_LAYER(Convolution3d, descriptor.GetNumInputs())
TENON_DESCRIBED_LAYER(DepthToSpace, 1)
TENON_DESCRIBED_LAYER(DepthwiseConvolution2d, descriptor.GetNumInputs())
TENON_DESCRIBED_LAYER(ElementwiseBinary, 2)
TENON_DESCRIBED_LAYER(ElementwiseUnary, 1)
TENON_DESCRIBED_LAYER(Fill, 1)
TENON_DESCRIBED_LAYER(FullyConnected, descriptor.GetNumInputs())
TENON_DESCRIBED_LAYER(Gather, 2)
TENON_DESCRIBED_LAYER(InstanceNormalization, 1)
TENON_DESCRIBED_LAYER(L2Normalization, 1)
TENON_DESCRIBED_LAYER(LogSoftmax, 1)
TENON_DESCRIBED_LAYER(LogicalBinary, 2)
TENON_DESCRIBED_LAYER(Mean, 1)
TENON_DESCRIBED_LAYER(Normalization, 1)
TENON_DESCRIBED_LAYER(Pad, 1)
TENON_DESCRIBED_LAYER(Permute, 1)
TENON_DESCRIBED_LAYER(Pooling2d, 1)
TENON_DESCRIBED_LAYER(Pooling3d, 1)
TENON_DESCRIBED_LAYER(Reduce, 1)
TENON_DESCRIBED_LAYER(Reshape, 1)
TENON_DESCRIBED_LAYER(Resize, 1)
TENON_DESCRIBED_LAYER(ScatterNd, 3)
TENON_DESCRIBED_LAYER(Slice, 1)
TENON_DESCRIBED_LAYER(Softmax, 1)
TENON_DESCRIBED_LAYER(SpaceToBatchNd, 1)
TENON_DESCRIBED_LAYER(SpaceToDepth, 1)
TENON_DESCRIBED_LAYER(Splitter, 1, descriptor.GetNumViews())
TENON_DESCRIBED_LAYER(Stack, descriptor.m_NumInputs)
TENON_DESCRIBED_LAYER(StandIn, descriptor.m_NumInputs, descriptor.m_NumOutputs)
TENON_DESCRIBED_LAYER(StridedSlice, 1)
TENON_DESCRIBED_LAYER(Tile, 1)
TENON_DESCRIBED_LAYER(Transpose, 1)

IConnectableLayer* INetwork::AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                                   const ConstTensor& weights,
                                                   const Optional<ConstTensor>& biases,
                                                   const char* name) {
  return AddWeighted(*graph_, LayerType::Convolution2d, name, descriptor, weights, biases);
}

IConnectableLayer* INetwork::AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                                   const ConstTensor& weights, const char* name) {
  return AddConvolution2dLayer(descriptor, weights, EmptyOptional(), name);
}

IConnectableLayer* INetwork::AddDepthwiseConvolution2dLayer(
    const DepthwiseConvolution2dDescriptor& descriptor, const ConstTensor& weights,
    const Optional<ConstTensor>& biases, const char* name) {
  return AddWeighted(*graph_, LayerType::DepthwiseConvolution2d, name, descriptor, weights, biases);
}

IConnectableLayer* INetwork::AddDepthwiseConvolution2dLayer(
    const DepthwiseConvolution2dDescriptor& descriptor, const ConstTensor& weights,
    const char* name) {
  return AddDepthwiseConvolution2dLayer(descriptor, weights, EmptyOptional(), name);
}

IConnectableLayer* INetwork::AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                                    const ConstTensor& weights,
                                                    const Optional<ConstTensor>& biases,
                                                    const char* name) {
  return AddWeighted(*graph_, LayerType::FullyConnected, name, descriptor, weights, biases);
}

IConnectableLayer* INetwork::AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                                    const ConstTensor& weights, const char* name) {
  return AddFullyConnectedLayer(descriptor, weights, EmptyOptional(), name);
}

IConnectableLayer* INetwork::AddAbsLayer(const char* name) {
  return AddElementwiseUnaryLayer(UnaryOperation::Abs, name);
}

IConnectableLayer* INetwork::AddRsqrtLayer(const char* name) {
  return AddElementwiseUnaryLayer(UnaryOperation::Rsqrt, name);
}

IConnectableLayer* INetwork::AddEqualLayer(const char* name) {
  return AddComparisonLayer(ComparisonOperation::Equal, name);
}

IConnectableLayer* INetwork::AddGreaterLayer(const char* name) {
  return AddComparisonLayer(ComparisonOperation::Greater, name);
}

IConnectableLayer* INetwork::AddGatherLayer(const char* name) {
  return AddGatherLayer(GatherDescriptor(), name);
}

IConnectableLayer* INetwork::AddMergerLayer(const MergerDescriptor& descriptor, const char* name) {
  return AddConcatLayer(descriptor, name);
}

}  // namespace armnn
