#include "cpu/products/gemm_schedule.h"

#include "cpu/encodings.h"
#include "cpu/products/lookahead_list.h"

namespace tenon::cpu {

const GemmKernel& QuickestGemm(const Resources& resources, const GemmKernel* packer, int64_t rows,
                               int64_t columns) {
  const KernelTable& kernels = resources.kernels;
  if (packer->run != kernels.float_gemm.run || kernels.two_panel_float_gemm.run == nullptr) {
    return *packer;
  }
  // With fewer rows, one panel's tiles fetch the next weights better.
  constexpr int64_t kLeastRows = 48;
  return resources.machine.core == Core::Intel && rows >= kLeastRows &&
                 columns >= 2 * packer->panel_columns
             ? kernels.two_panel_float_gemm
             : *packer;
}

int64_t ScratchForThreads(const Request& request, int64_t alone, int64_t weight_bytes) {
  // A stage's inputs and outputs are not in the arena.
  const Layer* before = request.layer.Input(0)->Producer();
  const bool reads_input = before == nullptr || before->Op().Is<ops::Input>();
  const bool writes_output =
      std::ranges::any_of(FusionGroup{&request.layer, request.fusion}.Output()->Consumers(),
                          [](const Layer* next) { return next->Op().Is<ops::Output>(); });
  const auto tensors =
      static_cast<int64_t>((reads_input ? 0 : request.inputs[0].info.ByteSize()) +
                           (writes_output ? 0 : request.outputs[0].info.ByteSize()));
  return std::max(2 * alone + tensors, weight_bytes / 32);
}

GemmSchedule::GemmSchedule(const Request& request, const GemmKernel& kernel, const GemmSize& size,
                           ScratchLayout& scratch)
    : machine_(request.resources.machine),
      kernel_(QuickestGemm(request.resources, &kernel, size.rows, size.columns)),
      size_(size) {
  const bool is_float = IsFloat32(request.inputs[0].info);
  // The output is the whole layer's, also where `size` is one tile of a strip.
  is_vector_ = request.outputs[0].info.shape.ElementCount() == size.count * size.columns;
  const int64_t depth = size.segments * size.segment_depth;
  const auto weight_bytes = static_cast<int64_t>(kernel.packed_bytes(size.columns, depth));
  // With few rows, the time goes in reading the weights. With little depth, it goes in the results.
  const double products = static_cast<double>(size.count * (size.rows + 7)) *
                          static_cast<double>(size.columns) * static_cast<double>(depth + 16);
  // The products for which this matters are small, and reach about half the machine's rate.
  const double rate = (is_float ? machine_.rates.floats : machine_.rates.bytes) / 2;
  threads_ = ThreadsFor(request.resources.pool, products / rate);

  // Such weights stay in the cache from one block to the next, so blocks can be short.
  const bool is_resident = weight_bytes <= machine_.cache_bytes * 5 / 16;
  const int64_t most_rows = FitInMemory(request, TilesInCache(is_float, is_resident), weight_bytes);
  blocks_ =
      PartitionWork(size.count,
                    {.size = size.rows,
                     .unit = kernel_.tile_rows,
                     .longest = most_rows,
                     .overhead = is_resident ? kFetchCost / 6 : kFetchCost,
                     .may_split_units = true},
                    {.size = size.columns, .unit = kernel_.panel_columns, .overhead = kFetchCost},
                    SharesFor(request.resources.pool, threads_));
  block_rows_ = blocks_.rows.Longest();

  ChooseFetches(request, weight_bytes);

  ScratchLayout thread;
  thread.Reserve(kernel_.scratch_bytes(block_rows_, depth));
  pointers_ = thread.Reserve(block_rows_ * size.segments * sizeof(void*));
  spare_ = thread.Reserve(block_rows_ * size.spare_row_bytes + size.spare_bytes);
  thread_parts_ = scratch.ReserveForEach(threads_, thread.Bytes());
}

/// Rows and results that no cache holds are fetched a block ahead. Under weights that the cache
/// holds, they take the place of those in the kernel's own prefetching.
void GemmSchedule::ChooseFetches(const Request& request, int64_t weight_bytes) {
  const bool is_serial = request.resources.serial == &request.resources;
  const bool is_large = request.inputs[0].info.ByteSize() + request.outputs[0].info.ByteSize() >
                        static_cast<size_t>(machine_.last_cache_bytes);
  streams_rows_ = is_large && !is_serial && weight_bytes <= machine_.cache_bytes / 2;
  if (is_large && !streams_rows_ && IsFloat32(request.inputs[0].info) && blocks_.rows.parts > 1 &&
      blocks_.columns.parts == 1) {
    fetches_ = {size_.segments == 1, true, true};
  }
}

/// The next block's rows follow this one's, unless they have gaps.
void GemmSchedule::RunFetchingNext(GemmBlock block, Fetches fetches) const {
  LookaheadList ahead;
  const auto add = [&](const void* first, int64_t stride, int64_t length) {
    const int64_t bytes = block.rows * length * int64_t{sizeof(float)};
    // More would leave the cache before its block came.
    if (first != nullptr && stride == length && bytes <= 2 * machine_.cache_bytes) {
      ahead.Add(first, bytes, 2 * bytes);
    }
  };
  const Destination& to = block.destination;
  add(to.residual, to.residual_stride, size_.columns);
  add(fetches.results && to.output != to.residual ? to.output : nullptr, to.output_stride,
      size_.columns);
  const auto address = [&](int64_t row) {
    return reinterpret_cast<uintptr_t>(block.pointers[row]);
  };
  if (fetches.rows && address(block.rows - 1) - address(0) ==
                          (block.rows - 1) * block.segment_depth * sizeof(float)) {
    add(block.pointers[0], block.segment_depth, block.segment_depth);
  }
  block.lookahead =
      ahead.SpreadOver(block.rows * size_.columns * block.segments * block.segment_depth);
  RunGemm(kernel_, block);
}

int64_t GemmSchedule::ThreadBytes(int64_t rows) const {
  return static_cast<int64_t>(kernel_.scratch_bytes(rows, size_.segments * size_.segment_depth) +
                              rows * (size_.segments * sizeof(void*) + size_.spare_row_bytes) +
                              size_.spare_bytes);
}

int64_t GemmSchedule::TileBytes() const {
  return ThreadBytes(2 * kernel_.tile_rows) - ThreadBytes(kernel_.tile_rows);
}

/// A block's activations are read once for each panel, so they should stay in the cache, beside the
/// weights and results that stream through it.
int64_t GemmSchedule::TilesInCache(bool is_float, bool is_resident) const {
  constexpr int64_t kLeastTiles = 4;
  // Fewer rows than this could not hide the time that their weights take to arrive from memory.
  constexpr int64_t kLeastStreamedTiles = 9;
  constexpr int64_t kMostTiles = 40;
  // Integer kernels read their own copy of the rows.
  const int64_t read_bytes = is_float ? kernel_.tile_rows * size_.row_elements * 4 : 0;
  return std::clamp(machine_.BlockBytes() / (TileBytes() + read_bytes),
                    is_resident ? kLeastTiles : kLeastStreamedTiles, kMostTiles);
}

int64_t GemmSchedule::FitInMemory(const Request& request, int64_t tiles, int64_t weight_bytes) {
  const int64_t tile = kernel_.tile_rows;
  const Resources& resources = request.resources;
  if (resources.engine_threads <= 2) {
    return tile * tiles;
  }
  const int64_t blocks = std::max<int64_t>(DivideRoundingUp(size_.rows, tiles * tile), 1);
  const int64_t alone = ThreadBytes(DivideRoundingUp(size_.rows, blocks));
  const auto fitting = [&](int64_t share, int64_t least) {
    return tile * std::clamp(1 + (share - ThreadBytes(tile)) / TileBytes(), least, tiles);
  };
  if (resources.serial == &resources) {
    return fitting(2 * alone / resources.engine_threads, 2);
  }
  const int64_t room = ScratchForThreads(request, alone, size_.count * weight_bytes);
  threads_ = static_cast<int>(
      std::clamp<int64_t>(room / ThreadBytes(std::min(tile, size_.rows)), 1, threads_));
  return fitting(room / threads_, 1);
}

}  // namespace tenon::cpu
