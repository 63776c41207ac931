#include "cpu/fusion/strip_tiles.h"

#include <ranges>

namespace tenon::cpu {
namespace {

using Links = std::span<const StripShape>;

/// The largest share of an earlier result's rows, and of its columns, that one cut repeats.
struct Overlaps {
  explicit Overlaps(Links links) {
    const auto widen = [](const SlidingAxis& window, int64_t& overlap, double& share) {
      overlap =
          std::clamp<int64_t>((overlap - 1) * window.stride + Extent(window), 0, window.input);
      share = std::max(share, static_cast<double>(overlap) / static_cast<double>(window.input));
    };
    int64_t shared_rows = 0;
    int64_t shared_columns = 0;
    for (const StripShape& link : links.subspan(1) | std::views::reverse) {
      widen(link.window.rows, shared_rows, rows);
      if (link.window.columns) {
        widen(*link.window.columns, shared_columns, columns);
      }
    }
  }

  double Repeated(int64_t row_parts, int64_t column_parts) const {
    return (1 + rows * static_cast<double>(row_parts - 1)) *
               (1 + columns * static_cast<double>(column_parts - 1)) -
           1;
  }

  double rows = 0;
  double columns = 0;
};

/// A part that lay wholly in the padding would have no image to read.
bool MayCutColumns(const StripShape& link) {
  const std::optional<SlidingAxis>& x = link.window.columns;
  return x && x->padding < Extent(*x) && (x->output - 1) * x->stride - x->padding < x->input;
}

/// Into how many parts the columns should be cut, so that the chain takes at most twice the memory
/// that it takes on one thread. Narrow tiles are some percent slower.
int64_t PartsForMemory(const Machine& machine, Links links, int threads, bool is_cut) {
  // For strips of one row.
  auto bytes =
      static_cast<int64_t>(std::ranges::max(links, {}, &StripShape::scratch_bytes).scratch_bytes);
  for (size_t link = 1; link < links.size(); ++link) {
    const SlidingAxis& rows = links[link].window.rows;
    bytes +=
        std::min(rows.input, Extent(rows)) * links[link - 1].Width() * links[link - 1].PixelBytes();
  }
  const auto result = static_cast<int64_t>(links.back().result.info.ByteSize());
  const int64_t share =
      is_cut ? std::max(machine.ScratchBytes(threads), 2 * bytes / threads)
             : std::max(2 * machine.ScratchBytes(threads), (2 * bytes + result) / threads);
  return std::max<int64_t>(DivideRoundingUp(bytes, share), 1);
}

bool IsEven(const Partition& tiles, int threads) {
  const int64_t longest = DivideRoundingUp<int64_t>(tiles.Tasks(), threads) * tiles.rows.Longest() *
                          tiles.columns.Longest();
  return static_cast<double>(longest * threads) <=
         kMostUneven * static_cast<double>(tiles.count * tiles.rows.size * tiles.columns.size);
}

}  // namespace

std::optional<Partition> TileStrips(const Resources& resources, Links links, bool is_cut) {
  // Starting a row costs as much as this many of its pixels, so tiles are wide if they can be.
  constexpr double kRowCost = 6;
  const StripShape& last = links.back();
  const int threads = resources.pool.Size();
  const Overlaps overlaps(links);
  const WorkAxis rows{.size = last.Height(),
                      .overhead = overlaps.rows * static_cast<double>(last.Height())};
  WorkAxis columns{.size = last.Width(),
                   .unit = std::ranges::all_of(links, MayCutColumns) ? 1 : last.Width(),
                   .overhead = kRowCost + overlaps.columns * static_cast<double>(last.Width())};
  // Many threads may repeat more, as they would otherwise wait for each other after every layer.
  const double most_repeated = threads <= 2 ? 0.125 : 0.3;
  const int64_t wanted = PartsForMemory(resources.machine, links, threads, is_cut);
  // Large rings still take less memory than the whole results would.
  for (const int64_t parts : {wanted, 2 * wanted, 4 * wanted, int64_t{1}}) {
    columns.longest = DivideRoundingUp(columns.size, parts);
    Partition tiles = PartitionWork(last.result.info.shape[0], rows, columns, threads);
    if (!IsEven(tiles, threads) ||
        overlaps.Repeated(tiles.rows.parts, tiles.columns.parts) > most_repeated) {
      continue;
    }
    // With tiles to spare, a quick thread can help a slow one. Where cores differ in speed, that is
    // worth more repeated rows.
    const int64_t finer = 4 * tiles.rows.parts;
    if (threads > 1 && finer <= rows.size &&
        overlaps.Repeated(finer, 1) <= (resources.pool.Shares() > threads ? 0.125 : 0.0625)) {
      tiles.rows.parts = finer;
    }
    return tiles;
  }
  return std::nullopt;
}

}  // namespace tenon::cpu
