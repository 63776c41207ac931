#include "cpu/fusion/strips.h"

#include <algorithm>
#include <array>

#include "cpu/fusion/chaining.h"
#include "cpu/fusion/strip_tiles.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

/// Enough pixels for a kernel's call to cost nothing.
constexpr int64_t kMostStripPixels = 2048;

/// A link in one column of tiles.
struct StripLink {
  std::unique_ptr<StripRoutine> routine;
  /// Of the link's results. For the last, they are those of the whole output.
  int64_t row_bytes;
};

/// What a link has in every column of tiles.
struct StripSizes {
  size_t first_slot = 0;
  size_t slots = 0;
  /// The most columns that it makes for a tile.
  int64_t width = 0;
  int64_t strip_rows = 0;
  /// For the link's results. The last has no ring.
  int64_t ring_rows = 0;
  size_t ring = 0;
};

/// Whether a result is large enough to keep in a ring.
bool IsWorthStrips(const Machine& machine, const Layout& result) {
  // Shorter rows would cost more in calls than they save.
  constexpr int64_t kLeastRowBytes = 1024;
  const Shape& shape = result.info.shape;
  if (shape.Rank() != 4) {
    return false;
  }
  const int64_t row_bytes = shape[2] * shape[3] * result.ElementSize();
  return row_bytes >= kLeastRowBytes && shape[1] * row_bytes >= LeastStripImageBytes(machine);
}

/// Null unless the link can run in strips. The first reads whole tensors, even if an earlier part
/// of its chain made one.
std::unique_ptr<StripRoutine> PlanLink(const Request& whole, std::span<const LinkRequest> links,
                                       size_t link, std::optional<Span> columns = {}) {
  const Request request = links[link].With(*whole.resources.serial);
  const auto plan = FindImplementation(request.layer.Op())->plan_strips;
  const Shape& shape = request.outputs[0].info.shape;
  const bool may =
      plan != nullptr && shape.Rank() == 4 && shape.ElementCount() > 0 && !AddBroadcasts(request);
  return may ? plan(request,
                    {link > 0 ? links[link].carried : -1, columns.value_or(Span{0, shape[2]})})
             : nullptr;
}

class Strips final : public Routine {
 public:
  /// `routines` make whole rows.
  Strips(const Request& request, std::span<const LinkRequest> links, std::vector<StripShape> shapes,
         std::vector<std::unique_ptr<StripRoutine>> routines, const Partition& tiles)
      : Routine("", request),
        shapes_(std::move(shapes)),
        sizes_(shapes_.size()),
        tiles_(tiles),
        threads_(Pool().Size()) {
    std::string name;
    size_t slot = 0;
    for (int link = 0; link <= Last(); ++link) {
      name.append(name.empty() ? "strips of " : " + ").append(routines[link]->Name());
      sizes_[link] = {slot, links[link].inputs.size()};
      slot += sizes_[link].slots;
    }
    Rename(std::move(name));
    for (int64_t part = 0; part < tiles_.columns.parts; ++part) {
      PlanColumn(request, links, {tiles_.columns.Begin(part), tiles_.columns.End(part)}, routines);
    }
    int64_t pixels = kMostStripPixels;
    while (ChooseStrips(pixels) > ThisMachine().ScratchBytes(threads_) && pixels > 1) {
      pixels = pixels * 3 / 4;
    }
    ReserveScratch();
  }

  void Run(const Addresses& addresses) const override {
    const Layout& result = shapes_.back().result;
    RunTasks(Pool(), threads_, tiles_.Tasks(), [&](int64_t index, int thread) {
      const Partition::Task task = tiles_.At(index);
      const int64_t origin = task.item * result.strides[0] + task.first_column * result.strides[2];
      Tile tile{addresses,
                columns_[index % tiles_.columns.parts],
                addresses.outputs[0] + origin * result.ElementSize(),
                thread_parts_.Of(addresses.scratch, thread),
                task.item,
                {}};
      Span rows{task.first_row, task.end_row};
      for (int link = Last(); link >= 0; --link) {
        tile.done[link] = rows.first;
        rows = SpanUnder(shapes_[link].window.rows, rows);
      }
      Advance(tile, Last(), task.end_row);
    });
  }

 private:
  using Column = std::array<StripLink, kMostLinks>;

  struct Tile {
    const Addresses& addresses;
    const Column& links;
    /// The tile's first column, in the first row of its image.
    std::byte* output;
    std::byte* scratch;
    int64_t image;
    /// For each link, the end of the rows that it has made.
    std::array<int64_t, kMostLinks> done;
  };

  int Last() const { return static_cast<int>(shapes_.size()) - 1; }

  void PlanColumn(const Request& request, std::span<const LinkRequest> links, Span span,
                  std::span<std::unique_ptr<StripRoutine>> for_whole_rows) {
    const bool is_whole = tiles_.columns.parts == 1;
    Column& column = columns_.emplace_back();
    for (int link = Last(); link >= 0; --link) {
      const StripShape& shape = shapes_[link];
      span = is_whole ? Span{0, shape.Width()} : span;
      column[link] = {
          is_whole ? std::move(for_whole_rows[link]) : PlanLink(request, links, link, span),
          link == Last() ? shape.result.strides[1] * shape.result.ElementSize()
                         : span.Size() * shape.PixelBytes()};
      sizes_[link].width = std::max(sizes_[link].width, span.Size());
      if (shape.window.columns) {
        span = SpanUnder(*shape.window.columns, span);
      }
    }
  }

  int64_t RingBytes(int link) const {
    return sizes_[link].ring_rows * sizes_[link].width * shapes_[link].PixelBytes();
  }

  /// Gives each link strips of about `pixels`, and returns the bytes in the rings.
  int64_t ChooseStrips(int64_t pixels) {
    int64_t bytes = 0;
    for (int link = 0; link <= Last(); ++link) {
      const SlidingAxis& window = shapes_[link].window.rows;
      StripSizes& sizes = sizes_[link];
      sizes.strip_rows =
          std::clamp<int64_t>(pixels / window.stride / sizes.width, 1, window.output);
      if (link > 0) {
        // Where windows neither overlap nor skip rows, this is whole windows, so none wraps.
        const int64_t span = (sizes.strip_rows - 1) * window.stride + Extent(window);
        sizes_[link - 1].ring_rows = std::min(window.input, span);
        bytes += RingBytes(link - 1);
      }
    }
    return bytes;
  }

  void ReserveScratch() {
    size_t shared_bytes = 0;
    for (const Column& column : columns_) {
      for (int link = 0; link <= Last(); ++link) {
        shared_bytes = std::max(shared_bytes, column[link].routine->ScratchBytes());
      }
    }
    ScratchLayout thread;
    thread.Reserve(shared_bytes);
    for (int link = 0; link < Last(); ++link) {
      sizes_[link].ring = thread.Reserve(RingBytes(link));
    }
    thread_parts_ = Scratch().ReserveForEach(threads_, thread.Bytes());
  }

  /// Makes the link's rows up to `end`, each strip just after the rows that it needs.
  void Advance(Tile& tile, int link, int64_t end) const {
    const StripSizes& sizes = sizes_[link];
    const auto& [routine, row_bytes] = tile.links[link];
    for (int64_t& row = tile.done[link]; row < end;) {
      Strip strip{.image = tile.image,
                  .first_row = row,
                  .end_row = std::min(end, row + sizes.strip_rows),
                  .ring = nullptr,
                  .ring_rows = 0,
                  .output = nullptr,
                  .output_row_bytes = row_bytes};
      if (link == Last()) {
        strip.output = tile.output + row * row_bytes;
      } else {
        strip.output = tile.scratch + sizes.ring + row % sizes.ring_rows * row_bytes;
        strip.end_row = std::min(strip.end_row, row + sizes.ring_rows - row % sizes.ring_rows);
      }
      if (link > 0) {
        const SlidingAxis& window = shapes_[link].window.rows;
        Advance(tile, link - 1,
                std::min(window.input,
                         (strip.end_row - 1) * window.stride - window.padding + Extent(window)));
        strip.ring = tile.scratch + sizes_[link - 1].ring;
        strip.ring_rows = sizes_[link - 1].ring_rows;
      }
      const ScopedFloatMode mode = routine->EnterFloatMode();
      routine->RunStrip({tile.addresses.inputs.subspan(sizes.first_slot, sizes.slots),
                         std::span(&strip.output, 1), tile.scratch},
                        strip);
      row = strip.end_row;
    }
  }

  std::vector<StripShape> shapes_;
  std::vector<StripSizes> sizes_;
  Partition tiles_;
  /// For each column of tiles.
  std::vector<Column> columns_;
  int threads_;
  ThreadParts thread_parts_;
};

/// A chain that has to be broken stores the result at the break, and another starts from there.
size_t LinksToSmallestResult(std::span<const StripShape> links) {
  const auto smallest =
      std::ranges::min_element(links.rbegin(), links.rend(), {},
                               [](const StripShape& link) { return link.result.info.ByteSize(); });
  return static_cast<size_t>(links.rend() - smallest);
}

}  // namespace

JoinedLinks PlanStrips(const Request& whole, std::span<const LinkRequest> links, size_t least) {
  std::vector<std::unique_ptr<StripRoutine>> routines;
  std::vector<StripShape> shapes;
  std::vector<Partition> tiles;
  for (const LinkRequest& link : links) {
    if (links.size() < least ||
        !IsWorthStrips(whole.resources.machine,
                       shapes.empty() ? link.output : shapes.back().result)) {
      break;
    }
    std::unique_ptr<StripRoutine> routine = PlanLink(whole, links, shapes.size());
    if (routine == nullptr) {
      break;
    }
    shapes.push_back({routine->Window(), link.output, routine->ScratchBytes()});
    const std::optional<Partition> tried = TileStrips(whole.resources, shapes);
    if (!tried) {
      shapes.resize(LinksToSmallestResult(std::span(shapes).first(routines.size())));
      if (!shapes.empty()) {
        Partition& last = tiles[shapes.size() - 1];
        last = TileStrips(whole.resources, shapes, true).value_or(last);
      }
      break;
    }
    routines.push_back(std::move(routine));
    tiles.push_back(*tried);
  }
  const size_t count = shapes.size();
  if (count < least) {
    return {nullptr, count};
  }
  return {std::make_unique<Strips>(whole, links, std::move(shapes), std::move(routines),
                                   tiles[count - 1]),
          count};
}

}  // namespace tenon::cpu
