// The two kinds of numbers that the tuned kernels compute on: float32, and 8 bits with one scale.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "tenon/backend/backend.h"

namespace tenon::cpu {

/// Between these, no product or quotient of three scales overflows.
inline constexpr float kSmallestScale = 0x1p-40F;
inline constexpr float kLargestScale = 0x1p40F;

inline bool IsFloat32(const TensorInfo& info) {
  return info.type == DataType::Float32;
}

inline bool IsByte(DataType type) {
  return type == DataType::Int8 || type == DataType::UInt8;
}

inline bool IsShort(DataType type) {
  return type == DataType::Int16 || type == DataType::UInt16;
}

/// Of 8 or 16 bits, with one moderate scale.
bool IsQuantizedInteger(const TensorInfo& info);
bool IsQuantizedByte(const TensorInfo& info);

/// "it has no kernel from int16 to float32", with what else matters about the two.
Support RefuseEncodings(const TensorInfo& input, const TensorInfo& output);
/// Yes if both are float32, or both are quantized bytes.
Support SupportEncodings(const TensorInfo& input, const TensorInfo& output);

ByteFormat FormatOf(DataType type, int32_t zero_point);
ByteFormat FormatOf(const TensorInfo& info);

/// Stores in `output`'s encoding, between the real bounds of `clamp`.
Narrowing NarrowingTo(const TensorInfo& output, const ops::Clamp& clamp = {});

/// For `Add`, `Subtract` and `Multiply`.
ByteArithmetic ArithmeticOf(ops::BinaryFunction function, const TensorInfo& a, const TensorInfo& b,
                            const TensorInfo& output, const ops::Clamp& clamp);

/// Whether generic routines take it: a type of a byte or more, with one scale at most.
bool SuitsGenericKernels(const TensorInfo& info);
/// Yes if all that the layer computes on suits them.
Support SupportGeneric(const Layer& layer);

}  // namespace tenon::cpu
