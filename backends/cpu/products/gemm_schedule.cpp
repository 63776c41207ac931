#include "cpu/products/gemm_schedule.h"

#include "cpu/encodings.h"

namespace tenon::cpu {
namespace {

/// A block's activations are read once for each panel, so they should stay in the second-level
/// cache, beside the weights and results that stream through it.
constexpr int64_t kActivationBytes = 192 * 1024;
/// Weights up to this size stay in that cache from one block to the next, so blocks can be short.
constexpr size_t kResidentWeightBytes = 160 * 1024;
constexpr int64_t kMostBlockTiles = 40;
constexpr int64_t kLeastBlockTiles = 4;
/// Fewer rows than this could not hide the time that their weights take to arrive from memory.
constexpr int64_t kLeastStreamedTiles = 9;
/// Under weights that a cache holds, rows and results beyond this size are fetched ahead instead.
/// In strips they lie in rings.
constexpr size_t kCachedWeightBytes = 256 * 1024;
constexpr size_t kStreamedBytes = 6 * 1024 * 1024;

}  // namespace

GemmSchedule::GemmSchedule(const Request& request, const GemmKernel& kernel, const GemmSize& size,
                           ScratchLayout& scratch)
    : kernel_(kernel), size_(size) {
  const int64_t depth = size.segments * size.segment_depth;
  // With few rows, the time goes in reading the weights.
  const double products = static_cast<double>(size.count * std::max<int64_t>(size.rows, 4)) *
                          static_cast<double>(size.columns) * static_cast<double>(depth);
  threads_ = ThreadsFor(request.resources.pool, products / 16);
  ChooseBlocks(IsFloat32(request.inputs[0].info), SharesFor(request.resources.pool, threads_));
  streams_rows_ =
      request.resources.serial != &request.resources &&
      kernel.packed_bytes(size.columns, depth) <= kCachedWeightBytes &&
      request.inputs[0].info.ByteSize() + request.outputs[0].info.ByteSize() > kStreamedBytes;

  ScratchLayout thread;
  thread.Reserve(kernel_.scratch_bytes(block_rows_, depth));
  pointers_ = thread.Reserve(block_rows_ * size.segments * sizeof(void*));
  spare_ = thread.Reserve(block_rows_ * size.spare_row_bytes + size.spare_bytes);
  thread_parts_ = scratch.ReserveForEach(threads_, thread.Bytes());
}

void GemmSchedule::ChooseBlocks(bool is_float, int64_t shares) {
  const int64_t depth = size_.segments * size_.segment_depth;
  const int64_t tile = kernel_.tile_rows;
  const int64_t tile_bytes = static_cast<int64_t>(kernel_.scratch_bytes(2 * tile, depth) -
                                                  kernel_.scratch_bytes(tile, depth)) +
                             tile * (size_.row_elements * (is_float ? 4 : 0) + size_.segments * 8);
  const bool is_resident = kernel_.packed_bytes(size_.columns, depth) <= kResidentWeightBytes;
  const int64_t most_tiles =
      std::clamp(kActivationBytes / tile_bytes,
                 is_resident ? kLeastBlockTiles : kLeastStreamedTiles, kMostBlockTiles);
  const int64_t tiles = DivideRoundingUp(size_.rows, tile);
  const int64_t panels = DivideRoundingUp<int64_t>(size_.columns, kernel_.panel_columns);
  row_blocks_ = DivideRoundingUp(tiles, most_tiles);
  // Threads divide the larger operand, since each of them reads all of the other.
  if (threads_ > 1 && size_.count < 4 * threads_) {
    if (size_.columns > size_.rows && !(is_resident && tiles >= kLeastBlockTiles * shares)) {
      column_blocks_ = std::min(panels, shares);
    } else {
      row_blocks_ = std::min(tiles, RoundUp(row_blocks_, shares));
    }
  }
  block_rows_ = std::min(size_.rows, DivideRoundingUp(tiles, row_blocks_) * tile);
  block_columns_ = DivideRoundingUp(panels, column_blocks_) * kernel_.panel_columns;
  column_blocks_ = DivideRoundingUp(size_.columns, block_columns_);
}

GemmSchedule::Place GemmSchedule::PlaceOf(int64_t index) const {
  // The divisions below would be a tenth of a small layer's time.
  if (row_blocks_ == 1 && column_blocks_ == 1) {
    return {index, 0, size_.rows, 0};
  }
  const int64_t row_block = index % row_blocks_;
  const int64_t column_block = index / row_blocks_ % column_blocks_;
  const int64_t tiles = DivideRoundingUp<int64_t>(size_.rows, kernel_.tile_rows);
  const auto row_of = [&](int64_t boundary) {
    return std::min(size_.rows, tiles * boundary / row_blocks_ * kernel_.tile_rows);
  };
  return {index / row_blocks_ / column_blocks_, row_of(row_block), row_of(row_block + 1),
          column_block * block_columns_};
}

}  // namespace tenon::cpu
