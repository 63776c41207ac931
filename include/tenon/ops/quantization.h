// Quantization that a tensor's own `Quantization` cannot describe: in blocks, by numbers that a run
// computes, or packed. The stored values are plain tensors.
#pragma once

#include "tenon/operator.h"

namespace tenon::ops {

/// Stores data / scale + zero_point in `type`. For an integer type the quotient is rounded to the
/// nearest integer, with ties to even and NaN as 0, and the sum saturates.
///
/// Inputs: float data, scales of the same type, in which the quotient is computed, and optional
/// zero points. Scales and zero points are each one element, a vector along `axis`, or a tensor
/// that broadcasts to the data. Along `axis`, each serves `block_size` consecutive elements.
struct QuantizeLinear {
  /// An integer of up to 16 bits, or a float of up to 8.
  DataType type = DataType::UInt8;
  int axis = -1;
  int64_t block_size = 1;
  /// As for `Cast`.
  bool saturate = true;

  TENON_FIELDS(type, axis, block_size, saturate)
  TENON_API static const OperatorDefinition& Definition();
};

/// (data - zero_point) * scale, computed in float32.
///
/// Inputs: data, optional scales and optional zero points, shaped as for `QuantizeLinear`. Without
/// scales `type` may be an integer type, and the result is then the exact difference, which wraps.
struct DequantizeLinear {
  DataType type = DataType::Float32;
  int axis = -1;
  int64_t block_size = 1;

  TENON_FIELDS(type, axis, block_size)
  TENON_API static const OperatorDefinition& Definition();
};

/// Packs uint8 codes below `radix` along `axis`. Each `group_size` of them are the digits of one
/// number, the lowest first, which takes as few bits as the largest such number. The bits fill
/// words from their low end, and zeros fill the last group and the last word of each line.
struct PackCodes {
  int radix = 16;
  int group_size = 1;
  int axis = -1;
  /// Of the words: uint8 or uint32.
  DataType type = DataType::UInt8;

  TENON_FIELDS(radix, group_size, axis, type)
  TENON_API static const OperatorDefinition& Definition();
};

/// The reverse of `PackCodes`. Inputs: the words, and the number of codes along `axis`.
struct UnpackCodes {
  int radix = 16;
  int group_size = 1;
  int axis = -1;

  TENON_FIELDS(radix, group_size, axis)
  TENON_API static const OperatorDefinition& Definition();
};

/// The float32 vector that a uint8 vector of quantized blocks stands for.
struct DequantizePacked {
  /// One of GGUF's block layouts, named as in ONNX: "gguf:q4_0".
  std::string format;

  TENON_FIELDS(format)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
