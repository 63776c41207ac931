#pragma once

#include "cpu/parallel.h"
#include "cpu/partition.h"
#include "cpu/products/gemm_sweep.h"
#include "cpu/routine.h"

namespace tenon::cpu {

/// A number of products of one size: a convolution's groups, or a batch of matrices.
struct GemmSize {
  int64_t count = 1;
  int64_t rows = 1;
  int64_t columns = 1;
  int64_t segments = 1;
  int64_t segment_depth = 1;
  /// The activations that one more row brings into the cache. Windows overlap, so this may be less
  /// than its depth.
  int64_t row_elements = 1;
  /// Scratch that the caller wants in every block: for each row, and once.
  size_t spare_row_bytes = 0;
  size_t spare_bytes = 0;
};

/// One block's place in the whole, and its thread's memory.
struct GemmTask {
  int64_t product;
  int64_t first_row;
  /// For the caller to fill: the block's pointers.
  const void** pointers;
  std::byte* spare;
};

/// The quickest kernel on this machine for a product whose weights `packer` has packed.
const GemmKernel& QuickestGemm(const Resources& resources, const GemmKernel* packer, int64_t rows,
                               int64_t columns);

/// The scratch of all a product's threads together, if one thread would take `alone`. With it the
/// layer at most doubles its memory, unless that is nothing beside its weights.
int64_t ScratchForThreads(const Request& request, int64_t alone, int64_t weight_bytes);

/// Cuts products into blocks that suit the caches and the threads.
class GemmSchedule {
 public:
  GemmSchedule(const Request& request, const GemmKernel& kernel, const GemmSize& size,
               ScratchLayout& scratch);

  /// `complete(task, block)` supplies each block's pointers, weights and destination.
  template <class Complete>
  void Run(ThreadPool& pool, std::byte* scratch, const Complete& complete) const {
    runs_backwards_ = !runs_backwards_;
    RunTasks(pool, threads_, blocks_.Tasks(), [&](int64_t index, int thread) {
      RunBlock(blocks_.At(index), fetches_, thread_parts_.Of(scratch, thread), complete);
    });
  }

  /// The same for some rows, on the calling thread. The schedule must be for one thread.
  template <class Complete>
  void RunRows(int64_t first_row, int64_t end_row, bool reads_ring, std::byte* scratch,
               const Complete& complete) const {
    const int64_t blocks = DivideRoundingUp(end_row - first_row, block_rows_);
    const int64_t step = std::min(
        block_rows_,
        RoundUp<int64_t>(DivideRoundingUp(end_row - first_row, blocks), kernel_.tile_rows));
    for (int64_t row = first_row; row < end_row; row += step) {
      for (int64_t product = 0; product < size_.count; ++product) {
        RunBlock({product, row, std::min(end_row, row + step), 0, size_.columns},
                 {fetches_.rows && !reads_ring, fetches_.residual, false},
                 thread_parts_.Of(scratch, 0), complete);
      }
    }
  }

 private:
  /// A thread's scratch for a block, and what a further tile of rows adds to it.
  int64_t ThreadBytes(int64_t rows) const;
  int64_t TileBytes() const;
  int64_t TilesInCache(bool is_float, bool is_resident) const;
  /// The most rows in a block. Blocks shrink as threads are added, and then no more are added.
  int64_t FitInMemory(const Request& request, int64_t tiles, int64_t weight_bytes);

  /// What a block asks for of the next one's, beside its own next weights.
  struct Fetches {
    bool rows;
    bool residual;
    bool results;
  };

  void ChooseFetches(const Request& request, int64_t weight_bytes);
  void RunFetchingNext(GemmBlock block, Fetches fetches) const;

  template <class Complete>
  void RunBlock(const Partition::Task& place, Fetches fetches, std::byte* scratch,
                const Complete& complete) const {
    auto** pointers = reinterpret_cast<const void**>(scratch + pointers_);
    GemmBlock block{.pointers = pointers,
                    .rows = place.end_row - place.first_row,
                    .segments = size_.segments,
                    .segment_depth = size_.segment_depth,
                    .first_column = place.first_column,
                    .end_column = place.end_column,
                    .scratch = scratch,
                    .streams_rows = streams_rows_ && place.first_row > 0,
                    .is_vector = is_vector_};
    complete(GemmTask{place.item, place.first_row, pointers, scratch + spare_}, block);
    if (fetches.rows || (fetches.residual && block.destination.residual != nullptr)) {
      return RunFetchingNext(block, fetches);
    }
    runs_backwards_ ? RunGemmBackwards(machine_, kernel_, block) : RunGemm(kernel_, block);
  }

  const Machine& machine_;
  const GemmKernel& kernel_;
  GemmSize size_;
  bool is_vector_ = false;
  bool streams_rows_ = false;
  Fetches fetches_{};
  /// Every second `Run`, of which there is one at a time. See gemm_sweep.h.
  mutable bool runs_backwards_ = false;
  int threads_ = 1;
  int64_t block_rows_ = 1;
  Partition blocks_{};
  ThreadParts thread_parts_;
  /// Within a thread's scratch, which starts with the kernel's.
  size_t pointers_ = 0;
  size_t spare_ = 0;
};

}  // namespace tenon::cpu
