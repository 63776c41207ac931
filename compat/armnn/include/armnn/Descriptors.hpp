#pragma once

#include <utility>
#include <vector>

#include "armnn/BaseDescriptor.hpp"
#include "armnn/Tensor.hpp"
#include "armnn/ViewDescriptors.hpp"

namespace armnn {

/// For each axis, an amount before and an amount after.
using PairList = std::vector<std::pair<unsigned int, unsigned int>>;

struct ActivationDescriptor : BaseDescriptor {
  ActivationDescriptor() = default;
  ActivationDescriptor(ActivationFunction function, float a = 0, float b = 0)
      : m_Function(function), m_A(a), m_B(b) {}

  ActivationFunction m_Function = ActivationFunction::Sigmoid;
  float m_A = 0;
  float m_B = 0;
  TENON_ARMNN_FIELDS(m_Function, m_A, m_B)
};

struct ArgMinMaxDescriptor : BaseDescriptor {
  ArgMinMaxFunction m_Function = ArgMinMaxFunction::Min;
  int m_Axis = -1;
  DataType m_Output_Type = DataType::Signed32;
  TENON_ARMNN_FIELDS(m_Function, m_Axis, m_Output_Type)
};

struct BatchMatMulDescriptor : BaseDescriptor {
  BatchMatMulDescriptor() = default;
  BatchMatMulDescriptor(bool transpose_x, bool transpose_y = false, bool adjoint_x = false,
                        bool adjoint_y = false, DataLayout data_layout_x = DataLayout::NCHW,
                        DataLayout data_layout_y = DataLayout::NCHW)
      : m_TransposeX(transpose_x),
        m_TransposeY(transpose_y),
        m_AdjointX(adjoint_x),
        m_AdjointY(adjoint_y),
        m_DataLayoutX(data_layout_x),
        m_DataLayoutY(data_layout_y) {}

  bool m_TransposeX = false;
  bool m_TransposeY = false;
  bool m_AdjointX = false;
  bool m_AdjointY = false;
  DataLayout m_DataLayoutX = DataLayout::NCHW;
  DataLayout m_DataLayoutY = DataLayout::NCHW;
  TENON_ARMNN_FIELDS(m_TransposeX, m_TransposeY, m_AdjointX, m_AdjointY, m_DataLayoutX,
                     m_DataLayoutY)
};

struct BatchNormalizationDescriptor : BaseDescriptor {
  float m_Eps = 0.0001F;
  DataLayout m_DataLayout = DataLayout::NCHW;
  TENON_ARMNN_FIELDS(m_Eps, m_DataLayout)
};

struct BatchToSpaceNdDescriptor : BaseDescriptor {
  BatchToSpaceNdDescriptor() = default;
  BatchToSpaceNdDescriptor(std::vector<unsigned int> block_shape, PairList crops)
      : m_BlockShape(std::move(block_shape)), m_Crops(std::move(crops)) {}

  std::vector<unsigned int> m_BlockShape = {1, 1};
  PairList m_Crops = {{0, 0}, {0, 0}};
  DataLayout m_DataLayout = DataLayout::NCHW;
  TENON_ARMNN_FIELDS(m_BlockShape, m_Crops, m_DataLayout)
};

struct BroadcastToDescriptor : BaseDescriptor {
  BroadcastToDescriptor() = default;
  BroadcastToDescriptor(const TensorShape& broadcast_to_shape)
      : m_BroadcastToShape(broadcast_to_shape) {}

  TensorShape m_BroadcastToShape;
  TENON_ARMNN_FIELDS(m_BroadcastToShape)
};

struct ChannelShuffleDescriptor : BaseDescriptor {
  ChannelShuffleDescriptor() = default;
  ChannelShuffleDescriptor(uint32_t num_groups, uint32_t axis)
      : m_NumGroups(num_groups), m_Axis(axis) {}

  uint32_t m_NumGroups = 0;
  uint32_t m_Axis = 0;
  TENON_ARMNN_FIELDS(m_Axis, m_NumGroups)
};

struct ComparisonDescriptor : BaseDescriptor {
  ComparisonDescriptor() = default;
  ComparisonDescriptor(ComparisonOperation operation) : m_Operation(operation) {}

  ComparisonOperation m_Operation = ComparisonOperation::Equal;
  TENON_ARMNN_FIELDS(m_Operation)
};

struct Convolution2dDescriptor : BaseDescriptor {
  uint32_t m_PadLeft = 0;
  uint32_t m_PadRight = 0;
  uint32_t m_PadTop = 0;
  uint32_t m_PadBottom = 0;
  uint32_t m_StrideX = 1;
  uint32_t m_StrideY = 1;
  uint32_t m_DilationX = 1;
  uint32_t m_DilationY = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NCHW;
  TENON_ARMNN_FIELDS(m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_StrideX, m_StrideY,
                     m_DilationX, m_DilationY, m_BiasEnabled, m_DataLayout)

  uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }
};

struct Convolution3dDescriptor : BaseDescriptor {
  uint32_t m_PadLeft = 0;
  uint32_t m_PadRight = 0;
  uint32_t m_PadTop = 0;
  uint32_t m_PadBottom = 0;
  uint32_t m_PadFront = 0;
  uint32_t m_PadBack = 0;
  uint32_t m_StrideX = 1;
  uint32_t m_StrideY = 1;
  uint32_t m_StrideZ = 1;
  uint32_t m_DilationX = 1;
  uint32_t m_DilationY = 1;
  uint32_t m_DilationZ = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NDHWC;
  TENON_ARMNN_FIELDS(m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_PadFront, m_PadBack, m_StrideX,
                     m_StrideY, m_StrideZ, m_DilationX, m_DilationY, m_DilationZ, m_BiasEnabled,
                     m_DataLayout)

  uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }
};

struct DepthwiseConvolution2dDescriptor : BaseDescriptor {
  uint32_t m_PadLeft = 0;
  uint32_t m_PadRight = 0;
  uint32_t m_PadTop = 0;
  uint32_t m_PadBottom = 0;
  uint32_t m_StrideX = 1;
  uint32_t m_StrideY = 1;
  uint32_t m_DilationX = 1;
  uint32_t m_DilationY = 1;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NCHW;
  TENON_ARMNN_FIELDS(m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_StrideX, m_StrideY,
                     m_DilationX, m_DilationY, m_BiasEnabled, m_DataLayout)

  uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }
};

struct DetectionPostProcessDescriptor : BaseDescriptor {
  uint32_t m_MaxDetections = 0;
  uint32_t m_MaxClassesPerDetection = 1;
  uint32_t m_DetectionsPerClass = 1;
  float m_NmsScoreThreshold = 0;
  float m_NmsIouThreshold = 0;
  uint32_t m_NumClasses = 0;
  bool m_UseRegularNms = false;
  float m_ScaleX = 0;
  float m_ScaleY = 0;
  float m_ScaleW = 0;
  float m_ScaleH = 0;
  TENON_ARMNN_FIELDS(m_MaxDetections, m_MaxClassesPerDetection, m_DetectionsPerClass,
                     m_NmsScoreThreshold, m_NmsIouThreshold, m_NumClasses, m_UseRegularNms,
                     m_ScaleX, m_ScaleY, m_ScaleW, m_ScaleH)
};

struct ElementwiseBinaryDescriptor : BaseDescriptor {
  ElementwiseBinaryDescriptor() = default;
  ElementwiseBinaryDescriptor(BinaryOperation operation) : m_Operation(operation) {}

  BinaryOperation m_Operation = BinaryOperation::Add;
  TENON_ARMNN_FIELDS(m_Operation)
};

struct ElementwiseUnaryDescriptor : BaseDescriptor {
  ElementwiseUnaryDescriptor() = default;
  ElementwiseUnaryDescriptor(UnaryOperation operation) : m_Operation(operation) {}

  UnaryOperation m_Operation = UnaryOperation::Abs;
  TENON_ARMNN_FIELDS(m_Operation)
};

struct FillDescriptor : BaseDescriptor {
  FillDescriptor() = default;
  FillDescriptor(float value) : m_Value(value) {}

  float m_Value = 0;
  TENON_ARMNN_FIELDS(m_Value)
};

struct FullyConnectedDescriptor : BaseDescriptor {
  bool m_BiasEnabled = false;
  bool m_TransposeWeightMatrix = false;
  bool m_ConstantWeights = true;
  TENON_ARMNN_FIELDS(m_BiasEnabled, m_TransposeWeightMatrix, m_ConstantWeights)

  uint32_t GetNumInputs() const { return m_BiasEnabled ? 3 : 2; }
};

struct GatherDescriptor : BaseDescriptor {
  GatherDescriptor() = default;
  GatherDescriptor(int32_t axis) : m_Axis(axis) {}

  int32_t m_Axis = 0;
  TENON_ARMNN_FIELDS(m_Axis)
};

struct InstanceNormalizationDescriptor : BaseDescriptor {
  float m_Gamma = 1;
  float m_Beta = 0;
  float m_Eps = 1e-12F;
  DataLayout m_DataLayout = DataLayout::NCHW;
  TENON_ARMNN_FIELDS(m_Gamma, m_Beta, m_Eps, m_DataLayout)
};

struct L2NormalizationDescriptor : BaseDescriptor {
  DataLayout m_DataLayout = DataLayout::NCHW;
  float m_Eps = 1e-12F;
  TENON_ARMNN_FIELDS(m_DataLayout, m_Eps)
};

struct LogicalBinaryDescriptor : BaseDescriptor {
  LogicalBinaryDescriptor() = default;
  LogicalBinaryDescriptor(LogicalBinaryOperation operation) : m_Operation(operation) {}

  LogicalBinaryOperation m_Operation = LogicalBinaryOperation::LogicalAnd;
  TENON_ARMNN_FIELDS(m_Operation)
};

struct LstmDescriptor : BaseDescriptor {
  uint32_t m_ActivationFunc = 1;
  float m_ClippingThresCell = 0;
  float m_ClippingThresProj = 0;
  bool m_CifgEnabled = true;
  bool m_PeepholeEnabled = false;
  bool m_ProjectionEnabled = false;
  bool m_LayerNormEnabled = false;
  bool m_TimeMajor = false;
  float m_InputIntermediateScale = 0;
  float m_ForgetIntermediateScale = 0;
  float m_CellIntermediateScale = 0;
  float m_OutputIntermediateScale = 0;
  int32_t m_HiddenStateZeroPoint = 0;
  float m_HiddenStateScale = 0;
  TENON_ARMNN_FIELDS(m_ActivationFunc, m_ClippingThresCell, m_ClippingThresProj, m_CifgEnabled,
                     m_PeepholeEnabled, m_ProjectionEnabled, m_LayerNormEnabled, m_TimeMajor,
                     m_InputIntermediateScale, m_ForgetIntermediateScale, m_CellIntermediateScale,
                     m_OutputIntermediateScale, m_HiddenStateZeroPoint, m_HiddenStateScale)
};

struct MeanDescriptor : BaseDescriptor {
  MeanDescriptor() = default;
  MeanDescriptor(std::vector<unsigned int> axis, bool keep_dims)
      : m_Axis(std::move(axis)), m_KeepDims(keep_dims) {}

  std::vector<unsigned int> m_Axis;
  bool m_KeepDims = false;
  TENON_ARMNN_FIELDS(m_Axis, m_KeepDims)
};

struct NormalizationDescriptor : BaseDescriptor {
  NormalizationAlgorithmChannel m_NormChannelType = NormalizationAlgorithmChannel::Across;
  NormalizationAlgorithmMethod m_NormMethodType = NormalizationAlgorithmMethod::LocalBrightness;
  uint32_t m_NormSize = 0;
  float m_Alpha = 0;
  float m_Beta = 0;
  float m_K = 0;
  DataLayout m_DataLayout = DataLayout::NCHW;
  TENON_ARMNN_FIELDS(m_NormChannelType, m_NormMethodType, m_NormSize, m_Alpha, m_Beta, m_K,
                     m_DataLayout)
};

struct PadDescriptor : BaseDescriptor {
  PadDescriptor() = default;
  PadDescriptor(PairList pad_list, float pad_value = 0,
                PaddingMode padding_mode = PaddingMode::Constant)
      : m_PadList(std::move(pad_list)), m_PadValue(pad_value), m_PaddingMode(padding_mode) {}

  PairList m_PadList;
  float m_PadValue = 0;
  PaddingMode m_PaddingMode = PaddingMode::Constant;
  TENON_ARMNN_FIELDS(m_PadList, m_PadValue, m_PaddingMode)
};

struct PermuteDescriptor : BaseDescriptor {
  PermuteDescriptor() = default;
  PermuteDescriptor(PermutationVector dim_mappings) : m_DimMappings(std::move(dim_mappings)) {}

  PermutationVector m_DimMappings = {};
  TENON_ARMNN_FIELDS(m_DimMappings)
};

struct Pooling2dDescriptor : BaseDescriptor {
  PoolingAlgorithm m_PoolType = PoolingAlgorithm::Max;
  uint32_t m_PadLeft = 0;
  uint32_t m_PadRight = 0;
  uint32_t m_PadTop = 0;
  uint32_t m_PadBottom = 0;
  uint32_t m_PoolWidth = 0;
  uint32_t m_PoolHeight = 0;
  uint32_t m_StrideX = 0;
  uint32_t m_StrideY = 0;
  OutputShapeRounding m_OutputShapeRounding = OutputShapeRounding::Floor;
  PaddingMethod m_PaddingMethod = PaddingMethod::Exclude;
  DataLayout m_DataLayout = DataLayout::NCHW;
  TENON_ARMNN_FIELDS(m_PoolType, m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_PoolWidth,
                     m_PoolHeight, m_StrideX, m_StrideY, m_OutputShapeRounding, m_PaddingMethod,
                     m_DataLayout)
};

struct Pooling3dDescriptor : BaseDescriptor {
  PoolingAlgorithm m_PoolType = PoolingAlgorithm::Max;
  uint32_t m_PadLeft = 0;
  uint32_t m_PadRight = 0;
  uint32_t m_PadTop = 0;
  uint32_t m_PadBottom = 0;
  uint32_t m_PadFront = 0;
  uint32_t m_PadBack = 0;
  uint32_t m_PoolWidth = 0;
  uint32_t m_PoolHeight = 0;
  uint32_t m_PoolDepth = 0;
  uint32_t m_StrideX = 0;
  uint32_t m_StrideY = 0;
  uint32_t m_StrideZ = 0;
  OutputShapeRounding m_OutputShapeRounding = OutputShapeRounding::Floor;
  PaddingMethod m_PaddingMethod = PaddingMethod::Exclude;
  DataLayout m_DataLayout = DataLayout::NCDHW;
  TENON_ARMNN_FIELDS(m_PoolType, m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_PadFront,
                     m_PadBack, m_PoolWidth, m_PoolHeight, m_PoolDepth, m_StrideX, m_StrideY,
                     m_StrideZ, m_OutputShapeRounding, m_PaddingMethod, m_DataLayout)
};

struct QLstmDescriptor : BaseDescriptor {
  bool m_CifgEnabled = true;
  bool m_PeepholeEnabled = false;
  bool m_ProjectionEnabled = false;
  bool m_LayerNormEnabled = false;
  float m_CellClip = 0;
  float m_ProjectionClip = 0;
  float m_InputIntermediateScale = 0;
  float m_ForgetIntermediateScale = 0;
  float m_CellIntermediateScale = 0;
  float m_OutputIntermediateScale = 0;
  int32_t m_HiddenStateZeroPoint = 0;
  float m_HiddenStateScale = 0;
  TENON_ARMNN_FIELDS(m_CifgEnabled, m_PeepholeEnabled, m_ProjectionEnabled, m_LayerNormEnabled,
                     m_CellClip, m_ProjectionClip, m_InputIntermediateScale,
                     m_ForgetIntermediateScale, m_CellIntermediateScale, m_OutputIntermediateScale,
                     m_HiddenStateZeroPoint, m_HiddenStateScale)
};

struct ReduceDescriptor : BaseDescriptor {
  bool m_KeepDims = false;
  std::vector<unsigned int> m_vAxis;
  ReduceOperation m_ReduceOperation = ReduceOperation::Sum;
  TENON_ARMNN_FIELDS(m_KeepDims, m_vAxis, m_ReduceOperation)
};

struct ReshapeDescriptor : BaseDescriptor {
  ReshapeDescriptor() = default;
  ReshapeDescriptor(const TensorShape& target_shape) : m_TargetShape(target_shape) {}

  TensorShape m_TargetShape;
  TENON_ARMNN_FIELDS(m_TargetShape)
};

struct ResizeDescriptor : BaseDescriptor {
  uint32_t m_TargetHeight = 0;
  uint32_t m_TargetWidth = 0;
  ResizeMethod m_Method = ResizeMethod::NearestNeighbor;
  DataLayout m_DataLayout = DataLayout::NCHW;
  bool m_AlignCorners = false;
  bool m_HalfPixelCenters = false;
  TENON_ARMNN_FIELDS(m_TargetHeight, m_TargetWidth, m_Method, m_DataLayout, m_AlignCorners,
                     m_HalfPixelCenters)
};

struct ScatterNdDescriptor : BaseDescriptor {
  ScatterNdDescriptor() = default;
  ScatterNdDescriptor(ScatterNdFunction function, bool input_enabled = true)
      : m_Function(function), m_InputEnabled(input_enabled) {}
  ScatterNdDescriptor(ScatterNdFunction function, bool input_enabled, int32_t axis)
      : m_Function(function), m_InputEnabled(input_enabled), m_Axis(axis), m_AxisEnabled(true) {}

  ScatterNdFunction m_Function = ScatterNdFunction::Update;
  bool m_InputEnabled = true;
  int32_t m_Axis = 0;
  bool m_AxisEnabled = false;
  TENON_ARMNN_FIELDS(m_Function, m_InputEnabled, m_Axis, m_AxisEnabled)
};

struct SliceDescriptor : BaseDescriptor {
  SliceDescriptor() = default;
  SliceDescriptor(std::vector<unsigned int> begin, std::vector<unsigned int> size)
      : m_Begin(std::move(begin)), m_Size(std::move(size)) {}

  std::vector<unsigned int> m_Begin;
  std::vector<unsigned int> m_Size;
  TENON_ARMNN_FIELDS(m_Begin, m_Size)
};

struct SoftmaxDescriptor : BaseDescriptor {
  float m_Beta = 1;
  int m_Axis = -1;
  TENON_ARMNN_FIELDS(m_Beta, m_Axis)
};

struct SpaceToBatchNdDescriptor : BaseDescriptor {
  SpaceToBatchNdDescriptor() = default;
  SpaceToBatchNdDescriptor(std::vector<unsigned int> block_shape, PairList pad_list)
      : m_BlockShape(std::move(block_shape)), m_PadList(std::move(pad_list)) {}

  std::vector<unsigned int> m_BlockShape = {1, 1};
  PairList m_PadList = {{0, 0}, {0, 0}};
  DataLayout m_DataLayout = DataLayout::NCHW;
  TENON_ARMNN_FIELDS(m_BlockShape, m_PadList, m_DataLayout)
};

struct SpaceToDepthDescriptor : BaseDescriptor {
  SpaceToDepthDescriptor() = default;
  SpaceToDepthDescriptor(unsigned int block_size, DataLayout data_layout)
      : m_BlockSize(block_size), m_DataLayout(data_layout) {}

  unsigned int m_BlockSize = 1;
  DataLayout m_DataLayout = DataLayout::NHWC;
  TENON_ARMNN_FIELDS(m_BlockSize, m_DataLayout)
};

struct StackDescriptor : BaseDescriptor {
  StackDescriptor() = default;
  StackDescriptor(uint32_t axis, uint32_t num_inputs, const TensorShape& input_shape)
      : m_Axis(axis), m_NumInputs(num_inputs), m_InputShape(input_shape) {}

  uint32_t m_Axis = 0;
  uint32_t m_NumInputs = 0;
  TensorShape m_InputShape;
  TENON_ARMNN_FIELDS(m_Axis, m_NumInputs, m_InputShape)
};

struct StandInDescriptor : BaseDescriptor {
  StandInDescriptor() = default;
  StandInDescriptor(uint32_t num_inputs, uint32_t num_outputs)
      : m_NumInputs(num_inputs), m_NumOutputs(num_outputs) {}

  uint32_t m_NumInputs = 0;
  uint32_t m_NumOutputs = 0;
  TENON_ARMNN_FIELDS(m_NumInputs, m_NumOutputs)
};

struct StridedSliceDescriptor : BaseDescriptor {
  StridedSliceDescriptor() = default;
  StridedSliceDescriptor(std::vector<int> begin, std::vector<int> end, std::vector<int> stride)
      : m_Begin(std::move(begin)), m_End(std::move(end)), m_Stride(std::move(stride)) {}

  std::vector<int> m_Begin;
  std::vector<int> m_End;
  std::vector<int> m_Stride;
  int32_t m_BeginMask = 0;
  int32_t m_EndMask = 0;
  int32_t m_ShrinkAxisMask = 0;
  int32_t m_EllipsisMask = 0;
  int32_t m_NewAxisMask = 0;
  DataLayout m_DataLayout = DataLayout::NCHW;
  TENON_ARMNN_FIELDS(m_Begin, m_End, m_Stride, m_BeginMask, m_EndMask, m_ShrinkAxisMask,
                     m_EllipsisMask, m_NewAxisMask, m_DataLayout)
};

struct TileDescriptor : BaseDescriptor {
  TileDescriptor() = default;
  TileDescriptor(std::vector<unsigned int> multiples) : m_Multiples(std::move(multiples)) {}

  std::vector<unsigned int> m_Multiples;
  TENON_ARMNN_FIELDS(m_Multiples)
};

struct TransposeDescriptor : BaseDescriptor {
  TransposeDescriptor() = default;
  TransposeDescriptor(PermutationVector dim_mappings) : m_DimMappings(std::move(dim_mappings)) {}

  PermutationVector m_DimMappings = {};
  TENON_ARMNN_FIELDS(m_DimMappings)
};

struct TransposeConvolution2dDescriptor : BaseDescriptor {
  uint32_t m_PadLeft = 0;
  uint32_t m_PadRight = 0;
  uint32_t m_PadTop = 0;
  uint32_t m_PadBottom = 0;
  uint32_t m_StrideX = 0;
  uint32_t m_StrideY = 0;
  bool m_BiasEnabled = false;
  DataLayout m_DataLayout = DataLayout::NCHW;
  bool m_OutputShapeEnabled = false;
  std::vector<unsigned int> m_OutputShape;
  TENON_ARMNN_FIELDS(m_PadLeft, m_PadRight, m_PadTop, m_PadBottom, m_StrideX, m_StrideY,
                     m_BiasEnabled, m_DataLayout, m_OutputShapeEnabled, m_OutputShape)
};

using DepthToSpaceDescriptor = SpaceToDepthDescriptor;
using LogSoftmaxDescriptor = SoftmaxDescriptor;
using UnidirectionalSequenceLstmDescriptor = LstmDescriptor;

}  // namespace armnn
