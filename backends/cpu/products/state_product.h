#pragma once

#include "base/memory_budget.h"
#include "cpu/routine.h"

namespace tenon::cpu {

/// A product that a recurrent layer takes at every step: a few vectors times some rows of one of
/// its matrices. Float weights give float sums, and an integer LSTM's exact int32 ones. A
/// `DynamicLstm`'s take uint8 vectors, and give the exact sums times the weights' scales, as
/// floats.
class StateProduct {
 public:
  /// One step's vectors, and where their sums go.
  struct Step {
    const void* const* vectors;
    int64_t count;
    /// For bytes.
    int32_t zero_point;
    /// For floats: null, or a bias for the whole matrix; and the bounds of the results.
    const float* bias;
    ops::Clamp bounds;
    /// Each vector has a row with a sum for every row of the whole matrix.
    std::byte* sums;
    int64_t sums_stride;
    /// True on every second step. See gemm_sweep.h.
    bool runs_backwards;
  };

  /// How a layer shares out its work: by sequence among `outer_threads`, or else each product by
  /// column among `inner_threads`.
  struct Sharing {
    int64_t most_vectors = 1;
    int outer_threads = 1;
    int inner_threads = 1;
  };

  /// Rows [first, first + count) of input `slot`. Constant ones are packed once for the engine.
  StateProduct(const Request& request, int slot, int64_t first, int64_t count,
               const Sharing& sharing, ScratchLayout& scratch);

  /// Packs weights that are not constant. Call it once in a run, before `Run`.
  void Prepare(const Addresses& addresses) const;
  void Run(const Addresses& addresses, int outer_thread, const Step& step) const;

 private:
  enum class Kind { Float, Integer, Dynamic };

  void DescribeRows(const TensorInfo& weights);
  void Pack(const void* matrix, std::byte* packed) const;
  void PackConstant(const Constant& constant, std::byte* packed) const;
  void RunColumns(const Step& step, const std::byte* weights, int64_t first, int64_t end,
                  std::byte* scratch) const;

  const Resources& resources_;
  int slot_;
  Kind kind_;
  /// Unused by `Kind::Integer`, but for the width of its panels.
  const GemmKernel& gemm_;
  int64_t first_;
  int64_t columns_;
  int64_t depth_;
  int threads_;
  int64_t task_columns_;
  /// For each column of `Kind::Dynamic`.
  BudgetedVector<ByteFormat> formats_;
  BudgetedVector<float> scales_;
  std::shared_ptr<const std::byte> constant_;
  size_t packed_offset_ = 0;
  ThreadParts thread_parts_;
};

}  // namespace tenon::cpu
