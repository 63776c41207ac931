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

IConnectableLayer* INetwork::AddActivationLayer(const ActivationDescriptor& descriptor,
                                                const char* name) {
  return &graph_->Add(LayerType::Activation, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddAdditionLayer(const char* name) {
  return &graph_->Add(LayerType::Addition, name, NullDescriptor(), 2);
}

IConnectableLayer* INetwork::AddArgMinMaxLayer(const ArgMinMaxDescriptor& descriptor,
                                               const char* name) {
  return &graph_->Add(LayerType::ArgMinMax, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddBatchMatMulLayer(const BatchMatMulDescriptor& descriptor,
                                                 const char* name) {
  return &graph_->Add(LayerType::BatchMatMul, name, descriptor, 2);
}

IConnectableLayer* INetwork::AddBatchToSpaceNdLayer(const BatchToSpaceNdDescriptor& descriptor,
                                                    const char* name) {
  return &graph_->Add(LayerType::BatchToSpaceNd, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddBroadcastToLayer(const BroadcastToDescriptor& descriptor,
                                                 const char* name) {
  return &graph_->Add(LayerType::BroadcastTo, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddCastLayer(const char* name) {
  return &graph_->Add(LayerType::Cast, name, NullDescriptor(), 1);
}

IConnectableLayer* INetwork::AddChannelShuffleLayer(const ChannelShuffleDescriptor& descriptor,
                                                    const char* name) {
  return &graph_->Add(LayerType::ChannelShuffle, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddComparisonLayer(const ComparisonDescriptor& descriptor,
                                                const char* name) {
  return &graph_->Add(LayerType::Comparison, name, descriptor, 2);
}

IConnectableLayer* INetwork::AddConcatLayer(const ConcatDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::Concat, name, descriptor, descriptor.GetNumViews());
}

IConnectableLayer* INetwork::AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                                   const char* name) {
  return &graph_->Add(LayerType::Convolution2d, name, descriptor, descriptor.GetNumInputs());
}

IConnectableLayer* INetwork::AddConvolution3dLayer(const Convolution3dDescriptor& descriptor,
                                                   const char* name) {
  return &graph_->Add(LayerType::Convolution3d, name, descriptor, descriptor.GetNumInputs());
}

IConnectableLayer* INetwork::AddDepthToSpaceLayer(const DepthToSpaceDescriptor& descriptor,
                                                  const char* name) {
  return &graph_->Add(LayerType::DepthToSpace, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddDepthwiseConvolution2dLayer(
    const DepthwiseConvolution2dDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::DepthwiseConvolution2d, name, descriptor,
                      descriptor.GetNumInputs());
}

IConnectableLayer* INetwork::AddDequantizeLayer(const char* name) {
  return &graph_->Add(LayerType::Dequantize, name, NullDescriptor(), 1);
}

IConnectableLayer* INetwork::AddDivisionLayer(const char* name) {
  return &graph_->Add(LayerType::Division, name, NullDescriptor(), 2);
}

IConnectableLayer* INetwork::AddElementwiseBinaryLayer(
    const ElementwiseBinaryDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::ElementwiseBinary, name, descriptor, 2);
}

IConnectableLayer* INetwork::AddElementwiseUnaryLayer(const ElementwiseUnaryDescriptor& descriptor,
                                                      const char* name) {
  return &graph_->Add(LayerType::ElementwiseUnary, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddFillLayer(const FillDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::Fill, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddFloorLayer(const char* name) {
  return &graph_->Add(LayerType::Floor, name, NullDescriptor(), 1);
}

IConnectableLayer* INetwork::AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                                    const char* name) {
  return &graph_->Add(LayerType::FullyConnected, name, descriptor, descriptor.GetNumInputs());
}

IConnectableLayer* INetwork::AddGatherLayer(const GatherDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::Gather, name, descriptor, 2);
}

IConnectableLayer* INetwork::AddGatherNdLayer(const char* name) {
  return &graph_->Add(LayerType::GatherNd, name, NullDescriptor(), 2);
}

IConnectableLayer* INetwork::AddInstanceNormalizationLayer(
    const InstanceNormalizationDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::InstanceNormalization, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddL2NormalizationLayer(const L2NormalizationDescriptor& descriptor,
                                                     const char* name) {
  return &graph_->Add(LayerType::L2Normalization, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddLogSoftmaxLayer(const LogSoftmaxDescriptor& descriptor,
                                                const char* name) {
  return &graph_->Add(LayerType::LogSoftmax, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddLogicalBinaryLayer(const LogicalBinaryDescriptor& descriptor,
                                                   const char* name) {
  return &graph_->Add(LayerType::LogicalBinary, name, descriptor, 2);
}

IConnectableLayer* INetwork::AddMaximumLayer(const char* name) {
  return &graph_->Add(LayerType::Maximum, name, NullDescriptor(), 2);
}

IConnectableLayer* INetwork::AddMeanLayer(const MeanDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::Mean, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddMergeLayer(const char* name) {
  return &graph_->Add(LayerType::Merge, name, NullDescriptor(), 2);
}

IConnectableLayer* INetwork::AddMinimumLayer(const char* name) {
  return &graph_->Add(LayerType::Minimum, name, NullDescriptor(), 2);
}

IConnectableLayer* INetwork::AddMultiplicationLayer(const char* name) {
  return &graph_->Add(LayerType::Multiplication, name, NullDescriptor(), 2);
}

IConnectableLayer* INetwork::AddNormalizationLayer(const NormalizationDescriptor& descriptor,
                                                   const char* name) {
  return &graph_->Add(LayerType::Normalization, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddPadLayer(const PadDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::Pad, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddPermuteLayer(const PermuteDescriptor& descriptor,
                                             const char* name) {
  return &graph_->Add(LayerType::Permute, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddPooling2dLayer(const Pooling2dDescriptor& descriptor,
                                               const char* name) {
  return &graph_->Add(LayerType::Pooling2d, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddPooling3dLayer(const Pooling3dDescriptor& descriptor,
                                               const char* name) {
  return &graph_->Add(LayerType::Pooling3d, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddPreluLayer(const char* name) {
  return &graph_->Add(LayerType::Prelu, name, NullDescriptor(), 2);
}

IConnectableLayer* INetwork::AddQuantizeLayer(const char* name) {
  return &graph_->Add(LayerType::Quantize, name, NullDescriptor(), 1);
}

IConnectableLayer* INetwork::AddRankLayer(const char* name) {
  return &graph_->Add(LayerType::Rank, name, NullDescriptor(), 1);
}

IConnectableLayer* INetwork::AddReduceLayer(const ReduceDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::Reduce, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddReshapeLayer(const ReshapeDescriptor& descriptor,
                                             const char* name) {
  return &graph_->Add(LayerType::Reshape, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddResizeLayer(const ResizeDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::Resize, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddReverseV2Layer(const char* name) {
  return &graph_->Add(LayerType::ReverseV2, name, NullDescriptor(), 2);
}

IConnectableLayer* INetwork::AddScatterNdLayer(const ScatterNdDescriptor& descriptor,
                                               const char* name) {
  return &graph_->Add(LayerType::ScatterNd, name, descriptor, 3);
}

IConnectableLayer* INetwork::AddShapeLayer(const char* name) {
  return &graph_->Add(LayerType::Shape, name, NullDescriptor(), 1);
}

IConnectableLayer* INetwork::AddSliceLayer(const SliceDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::Slice, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddSoftmaxLayer(const SoftmaxDescriptor& descriptor,
                                             const char* name) {
  return &graph_->Add(LayerType::Softmax, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddSpaceToBatchNdLayer(const SpaceToBatchNdDescriptor& descriptor,
                                                    const char* name) {
  return &graph_->Add(LayerType::SpaceToBatchNd, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddSpaceToDepthLayer(const SpaceToDepthDescriptor& descriptor,
                                                  const char* name) {
  return &graph_->Add(LayerType::SpaceToDepth, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddSplitterLayer(const SplitterDescriptor& descriptor,
                                              const char* name) {
  return &graph_->Add(LayerType::Splitter, name, descriptor, 1, descriptor.GetNumViews());
}

IConnectableLayer* INetwork::AddStackLayer(const StackDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::Stack, name, descriptor, descriptor.m_NumInputs);
}

IConnectableLayer* INetwork::AddStandInLayer(const StandInDescriptor& descriptor,
                                             const char* name) {
  return &graph_->Add(LayerType::StandIn, name, descriptor, descriptor.m_NumInputs,
                      descriptor.m_NumOutputs);
}

IConnectableLayer* INetwork::AddStridedSliceLayer(const StridedSliceDescriptor& descriptor,
                                                  const char* name) {
  return &graph_->Add(LayerType::StridedSlice, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddSubtractionLayer(const char* name) {
  return &graph_->Add(LayerType::Subtraction, name, NullDescriptor(), 2);
}

IConnectableLayer* INetwork::AddSwitchLayer(const char* name) {
  return &graph_->Add(LayerType::Switch, name, NullDescriptor(), 2, 2);
}

IConnectableLayer* INetwork::AddTileLayer(const TileDescriptor& descriptor, const char* name) {
  return &graph_->Add(LayerType::Tile, name, descriptor, 1);
}

IConnectableLayer* INetwork::AddTransposeLayer(const TransposeDescriptor& descriptor,
                                               const char* name) {
  return &graph_->Add(LayerType::Transpose, name, descriptor, 1);
}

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
