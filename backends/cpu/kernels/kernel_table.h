// All that differs between instruction sets. A table owns its tile sizes and the formats of its
// packed weights and scratch; the rest of the back end only asks how large they are.
//
// Kernels run on the calling thread and touch nothing outside the elements that their arguments
// describe. Strides count elements. Packed weights and scratch are aligned to 64 bytes.
#pragma once

#include <cstdint>

#include "cpu/kernels/depthwise/depthwise_table.h"
#include "cpu/kernels/products/attention_table.h"
#include "cpu/kernels/products/gemm_table.h"
#include "cpu/kernels/products/recurrent_table.h"
#include "cpu/kernels/products/window_table.h"
#include "cpu/kernels/products/winograd_table.h"
#include "cpu/kernels/rows/row_table.h"
#include "cpu/kernels/signal/signal_table.h"
#include "cpu/kernels/thin/thin_table.h"

namespace tenon::cpu {

// A `KernelTable` is made of parts, each of which is compiled on its own.

struct FloatProductTable {
  GemmKernel float_gemm;
  /// The same packed weights and bits, by tiles that span two panels. Only AVX-512 has its `run`.
  GemmKernel two_panel_float_gemm;
  /// For a matrix of at most `panel_columns`, whose segments are at least twice that deep.
  GemmKernel skinny_float_gemm;
  /// For all the groups of a convolution at once, if each is 2, 4 or `panel_columns` wide, in and
  /// out, and they fill whole panels. A column reads a segment from its group's first channel.
  GemmKernel small_groups_gemm;
  /// Column k reads element k of each segment, and has one weight for it.
  GemmKernel float_channelwise;
  WinogradKernel float_winograd[9];
  RecurrentKernels recurrent;
  /// It packs float32 weights as float16.
  GemmKernel half_weight_gemm;
  /// Float data, with weights that stay integers of 8 or 4 bits in memory.
  GemmKernel byte_weight_gemm;
  GemmKernel nibble_weight_gemm;
  /// `rows.a` times float weights that are read where they lie, for rows too few to repay packing.
  /// One of the matrix's strides is 1. A row's sums do not depend on the other rows.
  void (*multiply_unpacked)(const WeightMatrix& weights, const Rows& rows);
  AttentionKernel attention;
  /// Multiplies in registers, as fast as the GEMM ever could, and returns how often.
  int64_t (*spin_floats)(int64_t turns);
};

/// The part in which instruction sets of one vector width differ.
struct IntegerProductTable {
  GemmKernel integer_gemm;
  DepthwiseKernel integer_depthwise;
  GemmKernel integer_channelwise;
  /// Without a `gemm` where the direct sum is as quick.
  WinogradKernel integer_winograd;
  /// The wide kernels: data of 8 or 16 bits, sums of 64, and weights of 8 bits or of 16.
  GemmKernel wide_gemm;
  GemmKernel short_weight_gemm;
  DepthwiseKernel wide_depthwise;
  DepthwiseKernel short_weight_depthwise;
  int64_t (*spin_bytes)(int64_t turns);
  /// Empty in a set that has none.
  WindowKernel integer_windows{};
};

struct KernelTable : FloatProductTable, IntegerProductTable, RowTable, SignalTable {
  DepthwiseKernel float_depthwise;
  ThinKernel thin_convolution;
};

// Each may be called only on a processor that has what instruction_set.cpp asks for.
namespace portable {
const KernelTable& Kernels();
}
namespace avx2 {
const KernelTable& Kernels();
}
namespace avx_vnni {
const KernelTable& Kernels();
}
namespace avx512 {
const KernelTable& Kernels();
}
namespace avx512_vnni {
const KernelTable& Kernels();
}
namespace neon {
const KernelTable& Kernels();
}
namespace neon_dot {
const KernelTable& Kernels();
}
namespace neon_i8mm {
const KernelTable& Kernels();
}

}  // namespace tenon::cpu
