#pragma once

#include <algorithm>
#include <cmath>
#include <limits>
#include <ostream>
#include <string_view>

#include "armnn/Tensor.hpp"

namespace armnn {

namespace detail {

template <class Enum>
constexpr const char* NameOf(Enum value, std::initializer_list<const char*> names) {
  const auto index = static_cast<size_t>(value);
  return index < names.size() ? names.begin()[index] : "Unknown";
}

}  // namespace detail

constexpr const char* GetStatusAsCString(Status value) {
  return detail::NameOf(value, {"Status::Success", "Status::Failure"});
}
constexpr const char* GetActivationFunctionAsCString(ActivationFunction value) {
  return detail::NameOf(value, {"Sigmoid", "TanH", "Linear", "ReLu", "BoundedReLu", "SoftReLu",
                                "LeakyReLu", "Abs", "Sqrt", "Square", "Elu", "HardSwish", "Gelu"});
}
constexpr const char* GetArgMinMaxFunctionAsCString(ArgMinMaxFunction value) {
  return detail::NameOf(value, {"Min", "Max"});
}
constexpr const char* GetComparisonOperationAsCString(ComparisonOperation value) {
  return detail::NameOf(value,
                        {"Equal", "Greater", "GreaterOrEqual", "Less", "LessOrEqual", "NotEqual"});
}
constexpr const char* GetBinaryOperationAsCString(BinaryOperation value) {
  return detail::NameOf(value,
                        {"Add", "Div", "Maximum", "Minimum", "Mul", "Sub", "SqDiff", "Power"});
}
constexpr const char* GetUnaryOperationAsCString(UnaryOperation value) {
  return detail::NameOf(value,
                        {"Abs", "Exp", "Sqrt", "Rsqrt", "Neg", "LogicalNot", "Log", "Sin", "Ceil"});
}
constexpr const char* GetLogicalBinaryOperationAsCString(LogicalBinaryOperation value) {
  return detail::NameOf(value, {"LogicalAnd", "LogicalOr"});
}
constexpr const char* GetPoolingAlgorithmAsCString(PoolingAlgorithm value) {
  return detail::NameOf(value, {"Max", "Average", "L2"});
}
constexpr const char* GetOutputShapeRoundingAsCString(OutputShapeRounding value) {
  return detail::NameOf(value, {"Floor", "Ceiling"});
}
constexpr const char* GetPaddingMethodAsCString(PaddingMethod value) {
  return detail::NameOf(value, {"IgnoreValue", "Exclude"});
}
constexpr const char* GetPaddingModeAsCString(PaddingMode value) {
  return detail::NameOf(value, {"Constant", "Reflect", "Symmetric"});
}
constexpr const char* GetReduceOperationAsCString(ReduceOperation value) {
  return detail::NameOf(value, {"Sum", "Max", "Mean", "Min", "Prod"});
}
constexpr const char* GetDataTypeName(DataType value) {
  return detail::NameOf(value, {"Float16", "Float32", "QAsymmU8", "Signed32", "Boolean", "QSymm16",
                                "QSymmS8", "QAsymmS8", "BFloat16", "Signed64"});
}
constexpr const char* GetDataLayoutName(DataLayout value) {
  return detail::NameOf(value, {"Unknown", "NCHW", "NHWC", "NDHWC", "NCDHW"});
}
constexpr const char* GetNormalizationAlgorithmChannelAsCString(
    NormalizationAlgorithmChannel value) {
  return detail::NameOf(value, {"Across", "Within"});
}
constexpr const char* GetNormalizationAlgorithmMethodAsCString(NormalizationAlgorithmMethod value) {
  return detail::NameOf(value, {"LocalBrightness", "LocalContrast"});
}
constexpr const char* GetResizeMethodAsCString(ResizeMethod value) {
  return detail::NameOf(value, {"Bilinear", "NearestNeighbour"});
}

constexpr Compute ParseComputeDevice(const char* name) {
  for (const Compute compute : {Compute::CpuRef, Compute::CpuAcc, Compute::GpuAcc}) {
    if (std::string_view(name) == GetComputeDeviceAsCString(compute)) {
      return compute;
    }
  }
  return Compute::Undefined;
}

constexpr unsigned int GetDataTypeSize(DataType type) {
  constexpr unsigned int kSizes[] = {2, 4, 1, 4, 1, 2, 1, 1, 2, 8};
  return type >= DataType::Float16 && type <= DataType::Signed64 ? kSizes[static_cast<int>(type)]
                                                                 : 0;
}

constexpr bool IsQuantized8BitType(DataType type) {
  return type == DataType::QAsymmU8 || type == DataType::QAsymmS8 || type == DataType::QSymmS8;
}

constexpr bool IsQuantizedType(DataType type) {
  return IsQuantized8BitType(type) || type == DataType::QSymmS16;
}

template <class T>
constexpr bool IsQuantizedType() {
  return std::is_integral_v<T>;
}

template <class T>
T Quantize(float value, float scale, int32_t offset) {
  ConditionalThrow<InvalidArgumentException>(scale != 0 && !std::isnan(value),
                                             "Quantize needs a number, and a scale other than 0");
  const double steps = static_cast<double>(std::round(value / scale)) + offset;
  return static_cast<T>(
      std::clamp<double>(steps, std::numeric_limits<T>::lowest(), std::numeric_limits<T>::max()));
}

template <class T>
float Dequantize(T value, float scale, int32_t offset) {
  return static_cast<float>(static_cast<int64_t>(value) - offset) * scale;
}

inline std::ostream& operator<<(std::ostream& stream, Status status) {
  return stream << GetStatusAsCString(status);
}

std::ostream& operator<<(std::ostream& stream, const TensorShape& shape);
void VerifyTensorInfoDataType(const TensorInfo& info, DataType type);

}  // namespace armnn
