// The kernels of `Convolution` and `MatMul`. This one table chooses a layer's kernel, and lists
// what the tests cover and `tenon bench --kernels` must, so a new row is tested and timed.
#pragma once

#include <array>
#include <string_view>

#include "cpu/kernels/kernel_table.h"
#include "tenon/data_type.h"

namespace tenon::cpu {

/// How a product computes. A name is empty where there is no such kernel.
struct ProductKernels {
  /// The widest that it takes, and keeps. Integers may have either sign.
  DataType data;
  DataType weights;
  std::string_view matmul_name;
  std::string_view convolution_name;
  GemmKernel KernelTable::* gemm;
  std::string_view depthwise_name{};
  DepthwiseKernel KernelTable::* depthwise = nullptr;
  /// For tiles of two results a side, and of four.
  std::array<std::string_view, 2> winograd_names{};
};

/// A layer gets the first row that takes it.
inline constexpr auto kProductTable = std::to_array<ProductKernels>({
    {DataType::Float32,
     DataType::Float32,
     "matmul_f32",
     "convolution_f32",
     &KernelTable::float_gemm,
     "depthwise_f32",
     &KernelTable::float_depthwise,
     {"winograd2_f32", "winograd4_f32"}},
    {DataType::Float32, DataType::Float16, "matmul_f16", "convolution_f16",
     &KernelTable::half_weight_gemm},
    {DataType::Float32, DataType::Int8, "matmul_w8", "convolution_w8",
     &KernelTable::byte_weight_gemm},
    {DataType::Float32, DataType::Int4, "matmul_w4", "convolution_w4",
     &KernelTable::nibble_weight_gemm},
    {DataType::Int8,
     DataType::Int8,
     "matmul_q8",
     "convolution_q8",
     &KernelTable::integer_gemm,
     "depthwise_q8",
     &KernelTable::integer_depthwise,
     {"winograd2_q8", ""}},
    {DataType::Int16, DataType::Int8, "matmul_wide_w8", "convolution_wide_w8",
     &KernelTable::wide_gemm, "depthwise_wide_w8", &KernelTable::wide_depthwise},
    {DataType::Int16, DataType::Int16, "matmul_wide_w16", "convolution_wide_w16",
     &KernelTable::short_weight_gemm, "depthwise_wide_w16", &KernelTable::short_weight_depthwise},
});

}  // namespace tenon::cpu
