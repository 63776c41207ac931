#pragma once

#include <memory>
#include <ostream>
#include <vector>

#include "armnn/IConnectableLayer.hpp"
#include "armnn/IProfiler.hpp"
#include "armnn/Logging.hpp"
#include "armnn/LstmParams.hpp"
#include "armnn/OptimizerOptions.hpp"
#include "armnn/QuantizedLstmParams.hpp"

namespace armnn {

namespace detail {

class Graph;
struct Compiled;

}  // namespace detail

class INetwork;
class IOptimizedNetwork;
using INetworkPtr = std::unique_ptr<INetwork, void (*)(INetwork*)>;
using IOptimizedNetworkPtr = std::unique_ptr<IOptimizedNetwork, void (*)(IOptimizedNetwork*)>;

/// Layers copy their descriptors and tensors.
class INetwork {
 public:
  static INetwork* CreateRaw(const NetworkOptions& options = {});
  static INetworkPtr Create(const NetworkOptions& options = {}) {
    return {CreateRaw(options), Destroy};
  }
  static void Destroy(INetwork* network);

  Status PrintGraph();
  /// Visits the inputs, then the other layers in an order of execution, and then the outputs.
  void ExecuteStrategy(IStrategy& strategy) const;

  IConnectableLayer* AddInputLayer(LayerBindingId id, const char* name = nullptr);
  IConnectableLayer* AddOutputLayer(LayerBindingId id, const char* name = nullptr);
  IConnectableLayer* AddConstantLayer(const ConstTensor& values, const char* name = nullptr);
  IConnectableLayer* AddBatchNormalizationLayer(const BatchNormalizationDescriptor& descriptor,
                                                const ConstTensor& mean,
                                                const ConstTensor& variance,
                                                const ConstTensor& beta, const ConstTensor& gamma,
                                                const char* name = nullptr);
  IConnectableLayer* AddDetectionPostProcessLayer(const DetectionPostProcessDescriptor& descriptor,
                                                  const ConstTensor& anchors,
                                                  const char* name = nullptr);
  IConnectableLayer* AddTransposeConvolution2dLayer(
      const TransposeConvolution2dDescriptor& descriptor, const ConstTensor& weights,
      const Optional<ConstTensor>& biases, const char* name = nullptr);
  IConnectableLayer* AddLstmLayer(const LstmDescriptor& descriptor, const LstmInputParams& params,
                                  const char* name = nullptr);
  IConnectableLayer* AddQLstmLayer(const QLstmDescriptor& descriptor, const LstmInputParams& params,
                                   const char* name = nullptr);
  IConnectableLayer* AddUnidirectionalSequenceLstmLayer(const LstmDescriptor& descriptor,
                                                        const LstmInputParams& params,
                                                        const char* name = nullptr);
  IConnectableLayer* AddQuantizedLstmLayer(const QuantizedLstmInputParams& params,
                                           const char* name = nullptr);

  IConnectableLayer* AddActivationLayer(const ActivationDescriptor& descriptor,
                                        const char* name = nullptr);
  IConnectableLayer* AddAdditionLayer(const char* name = nullptr);
  IConnectableLayer* AddArgMinMaxLayer(const ArgMinMaxDescriptor& descriptor,
                                       const char* name = nullptr);
  IConnectableLayer* AddBatchMatMulLayer(const BatchMatMulDescriptor& descriptor,
                                         const char* name = nullptr);
  IConnectableLayer* AddBatchToSpaceNdLayer(const BatchToSpaceNdDescriptor& descriptor,
                                            const char* name = nullptr);
  IConnectableLayer* AddBroadcastToLayer(const BroadcastToDescriptor& descriptor,
                                         const char* name = nullptr);
  IConnectableLayer* AddCastLayer(const char* name = nullptr);
  IConnectableLayer* AddChannelShuffleLayer(const ChannelShuffleDescriptor& descriptor,
                                            const char* name = nullptr);
  IConnectableLayer* AddComparisonLayer(const ComparisonDescriptor& descriptor,
                                        const char* name = nullptr);
  IConnectableLayer* AddConcatLayer(const ConcatDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                           const char* name = nullptr);
  IConnectableLayer* AddConvolution3dLayer(const Convolution3dDescriptor& descriptor,
                                           const char* name = nullptr);
  IConnectableLayer* AddDepthToSpaceLayer(const DepthToSpaceDescriptor& descriptor,
                                          const char* name = nullptr);
  IConnectableLayer* AddDepthwiseConvolution2dLayer(
      const DepthwiseConvolution2dDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddDequantizeLayer(const char* name = nullptr);
  IConnectableLayer* AddDivisionLayer(const char* name = nullptr);
  IConnectableLayer* AddElementwiseBinaryLayer(const ElementwiseBinaryDescriptor& descriptor,
                                               const char* name = nullptr);
  IConnectableLayer* AddElementwiseUnaryLayer(const ElementwiseUnaryDescriptor& descriptor,
                                              const char* name = nullptr);
  IConnectableLayer* AddFillLayer(const FillDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddFloorLayer(const char* name = nullptr);
  IConnectableLayer* AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                            const char* name = nullptr);
  IConnectableLayer* AddGatherLayer(const GatherDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddGatherNdLayer(const char* name = nullptr);
  IConnectableLayer* AddInstanceNormalizationLayer(
      const InstanceNormalizationDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddL2NormalizationLayer(const L2NormalizationDescriptor& descriptor,
                                             const char* name = nullptr);
  IConnectableLayer* AddLogSoftmaxLayer(const LogSoftmaxDescriptor& descriptor,
                                        const char* name = nullptr);
  IConnectableLayer* AddLogicalBinaryLayer(const LogicalBinaryDescriptor& descriptor,
                                           const char* name = nullptr);
  IConnectableLayer* AddMaximumLayer(const char* name = nullptr);
  IConnectableLayer* AddMeanLayer(const MeanDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddMergeLayer(const char* name = nullptr);
  IConnectableLayer* AddMinimumLayer(const char* name = nullptr);
  IConnectableLayer* AddMultiplicationLayer(const char* name = nullptr);
  IConnectableLayer* AddNormalizationLayer(const NormalizationDescriptor& descriptor,
                                           const char* name = nullptr);
  IConnectableLayer* AddPadLayer(const PadDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddPermuteLayer(const PermuteDescriptor& descriptor,
                                     const char* name = nullptr);
  IConnectableLayer* AddPooling2dLayer(const Pooling2dDescriptor& descriptor,
                                       const char* name = nullptr);
  IConnectableLayer* AddPooling3dLayer(const Pooling3dDescriptor& descriptor,
                                       const char* name = nullptr);
  IConnectableLayer* AddPreluLayer(const char* name = nullptr);
  IConnectableLayer* AddQuantizeLayer(const char* name = nullptr);
  IConnectableLayer* AddRankLayer(const char* name = nullptr);
  IConnectableLayer* AddReduceLayer(const ReduceDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddReshapeLayer(const ReshapeDescriptor& descriptor,
                                     const char* name = nullptr);
  IConnectableLayer* AddResizeLayer(const ResizeDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddReverseV2Layer(const char* name = nullptr);
  IConnectableLayer* AddScatterNdLayer(const ScatterNdDescriptor& descriptor,
                                       const char* name = nullptr);
  IConnectableLayer* AddShapeLayer(const char* name = nullptr);
  IConnectableLayer* AddSliceLayer(const SliceDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddSoftmaxLayer(const SoftmaxDescriptor& descriptor,
                                     const char* name = nullptr);
  IConnectableLayer* AddSpaceToBatchNdLayer(const SpaceToBatchNdDescriptor& descriptor,
                                            const char* name = nullptr);
  IConnectableLayer* AddSpaceToDepthLayer(const SpaceToDepthDescriptor& descriptor,
                                          const char* name = nullptr);
  IConnectableLayer* AddSplitterLayer(const SplitterDescriptor& descriptor,
                                      const char* name = nullptr);
  IConnectableLayer* AddStackLayer(const StackDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddStandInLayer(const StandInDescriptor& descriptor,
                                     const char* name = nullptr);
  IConnectableLayer* AddStridedSliceLayer(const StridedSliceDescriptor& descriptor,
                                          const char* name = nullptr);
  IConnectableLayer* AddSubtractionLayer(const char* name = nullptr);
  IConnectableLayer* AddSwitchLayer(const char* name = nullptr);
  IConnectableLayer* AddTileLayer(const TileDescriptor& descriptor, const char* name = nullptr);
  IConnectableLayer* AddTransposeLayer(const TransposeDescriptor& descriptor,
                                       const char* name = nullptr);

  // From releases before 22.08.
  IConnectableLayer* AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                           const ConstTensor& weights,
                                           const Optional<ConstTensor>& biases,
                                           const char* name = nullptr);
  IConnectableLayer* AddConvolution2dLayer(const Convolution2dDescriptor& descriptor,
                                           const ConstTensor& weights, const char* name = nullptr);
  IConnectableLayer* AddDepthwiseConvolution2dLayer(
      const DepthwiseConvolution2dDescriptor& descriptor, const ConstTensor& weights,
      const Optional<ConstTensor>& biases, const char* name = nullptr);
  IConnectableLayer* AddDepthwiseConvolution2dLayer(
      const DepthwiseConvolution2dDescriptor& descriptor, const ConstTensor& weights,
      const char* name = nullptr);
  IConnectableLayer* AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                            const ConstTensor& weights,
                                            const Optional<ConstTensor>& biases,
                                            const char* name = nullptr);
  IConnectableLayer* AddFullyConnectedLayer(const FullyConnectedDescriptor& descriptor,
                                            const ConstTensor& weights, const char* name = nullptr);
  IConnectableLayer* AddAbsLayer(const char* name = nullptr);
  IConnectableLayer* AddRsqrtLayer(const char* name = nullptr);
  IConnectableLayer* AddEqualLayer(const char* name = nullptr);
  IConnectableLayer* AddGreaterLayer(const char* name = nullptr);
  IConnectableLayer* AddGatherLayer(const char* name = nullptr);
  IConnectableLayer* AddMergerLayer(const MergerDescriptor& descriptor, const char* name = nullptr);

 private:
  friend class detail::Graph;

  INetwork();
  ~INetwork();

  std::unique_ptr<detail::Graph> graph_;
};

class IOptimizedNetwork {
 public:
  explicit IOptimizedNetwork(std::shared_ptr<const detail::Compiled> compiled)
      : compiled_(std::move(compiled)) {}
  static void Destroy(IOptimizedNetwork* network) { delete network; }

  Status PrintGraph();
  /// Tenon's layers, each with its back end.
  Status SerializeToDot(std::ostream& stream) const;
  arm::pipe::ProfilingGuid GetGuid() const;
  size_t GetNumInputs() const;
  size_t GetNumOutputs() const;
  /// Visits the inputs, one `PreCompiled` layer, and the outputs.
  void ExecuteStrategy(IStrategy& strategy) const;
  const std::shared_ptr<IProfiler>& GetProfiler() const;

 private:
  friend class IRuntime;

  std::shared_ptr<const detail::Compiled> compiled_;
};

IOptimizedNetworkPtr Optimize(const INetwork& network, const std::vector<BackendId>& preferences,
                              const IDeviceSpec& device, const OptimizerOptions& options = {},
                              Optional<std::vector<std::string>&> messages = EmptyOptional());

}  // namespace armnn
