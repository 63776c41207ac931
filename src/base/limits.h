// What no real model comes near. docs/limits.md states these for users.
#pragma once

#include <cstddef>
#include <cstdint>

namespace tenon {

/// A model's operators. Those in bodies and functions count each time that they are read.
inline constexpr int64_t kMaxOperators = 250'000;
/// The inputs and outputs of all of those together.
inline constexpr int64_t kMaxOperands = 2'000'000;
/// The inputs, or the outputs, of one layer.
inline constexpr int kMaxLayerOperands = 1 << 16;
/// How deep branches, loops and functions may lie inside one another. Each level takes stack.
inline constexpr int kMaxNesting = 64;
/// A tensor's elements, with an empty or unknown axis counted as one. This leaves kernels 29 bits
/// for padding and strides, which they need not check.
inline constexpr int64_t kMaxElements = int64_t{1} << 34;
/// What a graph computes from its constants before any run: this much, and `kFoldedPerStoredByte`
/// more for each byte that it stores. Layers past that stay layers.
inline constexpr size_t kFreeFoldedBytes = size_t{256} << 20;
inline constexpr size_t kFoldedPerStoredByte = 256;
/// The tensors that a model may hold while it is loaded, beside `kFoldedPerStoredByte` for each
/// byte of its file and of its constants.
inline constexpr size_t kFreeLoadedBytes = size_t{96} << 20;
/// The results of the shape arithmetic in one plan.
inline constexpr size_t kMaxPlannedBytes = size_t{256} << 20;

}  // namespace tenon
