#pragma once

#include <array>
#include <chrono>
#include <cstdint>
#include <functional>
#include <memory>
#include <vector>

#include "armnn/BackendId.hpp"
#include "armnn/Deprecated.hpp"
#include "armnn/Exceptions.hpp"

namespace arm::pipe {

class ProfilingGuid {
 public:
  ProfilingGuid(uint64_t guid = 0) : guid_(guid) {}
  operator uint64_t() const { return guid_; }

 private:
  uint64_t guid_;
};

}  // namespace arm::pipe

using LayerGuid = arm::pipe::ProfilingGuid;

namespace armnn {

using ::LayerGuid;
using LayerBindingId = int;
using NetworkId = int;
using ImportedInputId = unsigned int;
using ImportedOutputId = unsigned int;
using HighResolutionClock = std::chrono::high_resolution_clock::time_point;
using InferenceTimingPair = std::pair<HighResolutionClock, HighResolutionClock>;

/// Tenon's limit. Arm NN's is 5.
constexpr unsigned int MaxNumOfTensorDimensions = 8;

enum class Status { Success, Failure };
enum class DataType {
  Float16,
  Float32,
  QAsymmU8,
  Signed32,
  Boolean,
  QSymmS16,
  QSymmS8,
  QAsymmS8,
  BFloat16,
  Signed64
};
enum class DataLayout { NCHW = 1, NHWC, NDHWC, NCDHW };
enum class ProfilingDetailsMethod { Undefined, DetailsWithEvents, DetailsOnly };
enum class QosExecPriority { Low, Medium, High };
enum class ActivationFunction {
  Sigmoid,
  TanH,
  Linear,
  ReLu,
  BoundedReLu,
  SoftReLu,
  LeakyReLu,
  Abs,
  Sqrt,
  Square,
  Elu,
  HardSwish,
  Gelu
};
enum class ArgMinMaxFunction { Min, Max };
enum class ComparisonOperation { Equal, Greater, GreaterOrEqual, Less, LessOrEqual, NotEqual };
enum class LogicalBinaryOperation { LogicalAnd, LogicalOr };
enum class UnaryOperation { Abs, Exp, Sqrt, Rsqrt, Neg, LogicalNot, Log, Sin, Ceil };
enum class BinaryOperation { Add, Div, Maximum, Minimum, Mul, Sub, SqDiff, Power };
enum class PoolingAlgorithm { Max, Average, L2 };
enum class ReduceOperation { Sum, Max, Mean, Min, Prod };
enum class ResizeMethod { Bilinear, NearestNeighbor };
enum class Dimensionality { NotSpecified, Specified, Scalar };
enum class PaddingMethod { IgnoreValue, Exclude };
enum class PaddingMode { Constant, Reflect, Symmetric };
enum class NormalizationAlgorithmChannel { Across, Within };
enum class NormalizationAlgorithmMethod { LocalBrightness, LocalContrast };
enum class OutputShapeRounding { Floor, Ceiling };
enum class ScatterNdFunction { Update, Add, Sub, Max, Min, Mul };
enum class ShapeInferenceMethod { ValidateOnly, InferAndValidate };
enum class MemorySource : uint32_t {
  Undefined = 0,
  Malloc = 1,
  DmaBuf = 2,
  DmaBufProtected = 4,
  Gralloc = 8
};

// clang-format off
#define LIST_OF_LAYER_TYPE \
  X(Activation) X(Addition) X(ArgMinMax) X(BatchNormalization) X(BatchToSpaceNd) X(Comparison) \
  X(Concat) X(Constant) X(ConvertFp16ToFp32) X(ConvertFp32ToFp16) X(Convolution2d) X(Debug) \
  X(DepthToSpace) X(DepthwiseConvolution2d) X(Dequantize) X(DetectionPostProcess) X(Division) \
  X(ElementwiseUnary) X(FakeQuantization) X(Fill) X(Floor) X(FullyConnected) X(Gather) X(Input) \
  X(InstanceNormalization) X(L2Normalization) X(LogicalBinary) X(LogSoftmax) X(Lstm) X(QLstm) \
  X(Map) X(Maximum) X(Mean) X(MemCopy) X(MemImport) X(Merge) X(Minimum) X(Multiplication) \
  X(Normalization) X(Output) X(Pad) X(Permute) X(Pooling2d) X(PreCompiled) X(Prelu) X(Quantize) \
  X(QuantizedLstm) X(Reshape) X(Rank) X(Resize) X(Reduce) X(Slice) X(Softmax) X(SpaceToBatchNd) \
  X(SpaceToDepth) X(Splitter) X(Stack) X(StandIn) X(StridedSlice) X(Subtraction) X(Switch) \
  X(Transpose) X(TransposeConvolution2d) X(Unmap) X(Cast) X(Shape) X(UnidirectionalSequenceLstm) \
  X(ChannelShuffle) X(Convolution3d) X(Pooling3d) X(GatherNd) X(BatchMatMul) \
  X(ElementwiseBinary) X(ReverseV2) X(Tile) X(Fused) X(BroadcastTo) X(ScatterNd)

enum class LayerType {
#define X(name) name,
  LIST_OF_LAYER_TYPE
#undef X
  FirstLayer = Activation,
  LastLayer = ScatterNd,
};
// clang-format on

const char* GetLayerTypeAsCString(LayerType type);

class ITensorHandle;
using DebugCallbackFunction =
    std::function<void(LayerGuid guid, unsigned int slot, ITensorHandle* handle)>;

class IDeviceSpec {
 public:
  virtual const BackendIdSet& GetSupportedBackends() const = 0;

 protected:
  virtual ~IDeviceSpec() = default;
};

class PermutationVector {
 public:
  using ValueType = unsigned int;
  using SizeType = unsigned int;
  using ConstIterator = std::vector<ValueType>::const_iterator;

  PermutationVector(const ValueType* mappings, SizeType count);
  PermutationVector(std::initializer_list<ValueType> mappings)
      : PermutationVector(mappings.begin(), static_cast<SizeType>(mappings.size())) {}

  ValueType operator[](SizeType index) const;
  SizeType GetSize() const { return static_cast<SizeType>(mappings_.size()); }
  ConstIterator begin() const { return mappings_.begin(); }
  ConstIterator end() const { return mappings_.end(); }
  bool IsEqual(const PermutationVector& other) const { return mappings_ == other.mappings_; }
  bool operator==(const PermutationVector& other) const { return IsEqual(other); }
  bool IsInverse(const PermutationVector& other) const;

 private:
  std::vector<ValueType> mappings_;
};

}  // namespace armnn
