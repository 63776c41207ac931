#include "cpu/fusion/strips.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/fusion/chaining.h"
#include "cpu/parallel.h"
#include "cpu/partition.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

/// Enough pixels for a kernel's call to cost nothing.
constexpr int64_t kMostStripPixels = 2048;

struct StripLink {
  std::unique_ptr<StripRoutine> routine;
  SlidingAxis window;
  Layout output;
  size_t first_slot;
  size_t slots;
  int64_t strip_rows = 0;
  /// For the link's results. The last has no ring.
  int64_t ring_rows = 0;
  size_t ring = 0;
};

int64_t Height(const Layout& image) {
  return image.info.shape[1];
}

int64_t RowBytes(const Layout& image) {
  return image.info.shape[2] * image.info.shape[3] * image.ElementSize();
}

int64_t Extent(const SlidingAxis& window) {
  return (window.kernel - 1) * window.dilation + 1;
}

/// Whether a result is large enough to keep in a ring.
bool IsWorthStrips(const Layout& result) {
  // Shorter rows would cost more in calls than they save.
  constexpr int64_t kLeastRowBytes = 1024;
  return result.info.shape.Rank() == 4 && RowBytes(result) >= kLeastRowBytes &&
         Height(result) * RowBytes(result) >= kLeastStripImageBytes;
}

/// The bands that each image is cut into, so that every thread has one.
int64_t LeastBands(const Layout& result, int threads) {
  const int64_t images = result.info.shape[0];
  return threads / std::gcd<int64_t>(images, threads);
}

/// The largest share of a link's rows that `bands` bands of the result of `last` compute twice.
double RepeatedShare(std::span<const StripLink> links, const StripLink& last, int64_t bands) {
  double share = 0;
  int64_t overlap = 0;
  const StripLink* reader = &last;
  for (auto link = links.rbegin(); link != links.rend(); reader = &*link++) {
    const SlidingAxis& window = reader->window;
    overlap = std::clamp<int64_t>((overlap - 1) * window.stride + Extent(window), 0, window.input);
    share = std::max(
        share, static_cast<double>(overlap * (bands - 1)) / static_cast<double>(window.input));
  }
  return share;
}

/// Whether the threads can each take a band of the result of `last`, and waste little by it.
bool SuitsThreads(std::span<const StripLink> links, const StripLink& last, int threads) {
  // Many threads may repeat more, as they would otherwise wait for each other after every layer.
  const double most_repeated = threads <= 2 ? 0.125 : 0.3;
  const int64_t bands = LeastBands(last.output, threads);
  const int64_t height = Height(last.output);
  return RepeatedShare(links, last, bands) <= most_repeated &&
         static_cast<double>(DivideRoundingUp(height, bands) * bands) <=
             kMostUneven * static_cast<double>(height);
}

class Strips final : public Routine {
 public:
  Strips(const Request& request, std::vector<StripLink> links)
      : Routine("", request), links_(std::move(links)), threads_(Pool().Size()) {
    const StripLink& last = links_.back();
    bands_ = LeastBands(last.output, threads_);
    // With bands to spare, a quick thread can help a slow one. Where cores differ in speed, that is
    // worth more repeated rows.
    const double most_repeated = Pool().Shares() > threads_ ? 0.125 : 0.0625;
    const auto before = std::span(links_).first(links_.size() - 1);
    if (threads_ > 1 && 4 * bands_ <= Height(last.output) &&
        RepeatedShare(before, last, 4 * bands_) <= most_repeated) {
      bands_ *= 4;
    }
    int64_t pixels = kMostStripPixels;
    while (ChooseStrips(pixels) > ThisMachine().ScratchBytes(threads_) && pixels > 1) {
      pixels = pixels * 3 / 4;
    }
    ReserveScratch();
    std::string name;
    for (const StripLink& link : links_) {
      name.append(name.empty() ? "strips of " : " + ").append(link.routine->Name());
    }
    Rename(std::move(name));
  }

  void Run(const Addresses& addresses) const override {
    const Layout& result = links_.back().output;
    RunTasks(Pool(), threads_, result.info.shape[0] * bands_, [&](int64_t index, int thread) {
      const int64_t band = index % bands_;
      Band work{addresses, thread_parts_.Of(addresses.scratch, thread), index / bands_, {}};
      int64_t row = Height(result) * band / bands_;
      for (int link = Last(); link >= 0; --link) {
        work.done[link] = row;
        const SlidingAxis& window = links_[link].window;
        row = std::clamp<int64_t>(row * window.stride - window.padding, 0, window.input);
      }
      Advance(work, Last(), Height(result) * (band + 1) / bands_);
    });
  }

 private:
  struct Band {
    const Addresses& addresses;
    std::byte* scratch;
    int64_t image;
    /// For each link, the end of the rows that it has made.
    std::array<int64_t, kMostLinks> done;
  };

  int Last() const { return static_cast<int>(links_.size()) - 1; }

  /// Gives each link strips of about `pixels`, and returns the bytes in the rings.
  int64_t ChooseStrips(int64_t pixels) {
    int64_t bytes = 0;
    StripLink* before = nullptr;
    for (StripLink& link : links_) {
      const SlidingAxis& window = link.window;
      link.strip_rows = std::clamp<int64_t>(pixels / window.stride / link.output.info.shape[2], 1,
                                            Height(link.output));
      if (before != nullptr) {
        // Where windows neither overlap nor skip rows, this is whole windows, so none wraps.
        const int64_t span = (link.strip_rows - 1) * window.stride + Extent(window);
        before->ring_rows = std::min(window.input, span);
        bytes += before->ring_rows * RowBytes(before->output);
      }
      before = &link;
    }
    return bytes;
  }

  void ReserveScratch() {
    size_t shared_bytes = 0;
    for (const StripLink& link : links_) {
      shared_bytes = std::max(shared_bytes, link.routine->ScratchBytes());
    }
    ScratchLayout thread;
    thread.Reserve(shared_bytes);
    for (StripLink& link : links_) {
      link.ring = thread.Reserve(link.ring_rows * RowBytes(link.output));
    }
    thread_parts_ = Scratch().ReserveForEach(threads_, thread.Bytes());
  }

  /// Makes the link's rows up to `end`, each strip just after the rows that it needs.
  void Advance(Band& band, int link, int64_t end) const {
    const StripLink& plan = links_[link];
    const Layout& result = plan.output;
    for (int64_t& row = band.done[link]; row < end;) {
      Strip strip{band.image, row, std::min(end, row + plan.strip_rows), nullptr, 0, nullptr};
      if (link == Last()) {
        strip.output =
            band.addresses.outputs[0] +
            (band.image * result.strides[0] + row * result.strides[1]) * result.ElementSize();
      } else {
        strip.output = band.scratch + plan.ring + row % plan.ring_rows * RowBytes(result);
        strip.end_row = std::min(strip.end_row, row + plan.ring_rows - row % plan.ring_rows);
      }
      if (link > 0) {
        const SlidingAxis& window = plan.window;
        Advance(band, link - 1,
                std::min(window.input,
                         (strip.end_row - 1) * window.stride - window.padding + Extent(window)));
        strip.ring = band.scratch + links_[link - 1].ring;
        strip.ring_rows = links_[link - 1].ring_rows;
      }
      const ScopedFloatMode mode = plan.routine->EnterFloatMode();
      plan.routine->RunStrip({band.addresses.inputs.subspan(plan.first_slot, plan.slots),
                              std::span(&strip.output, 1), band.scratch},
                             strip);
      row = strip.end_row;
    }
  }

  std::vector<StripLink> links_;
  int threads_;
  int64_t bands_ = 1;
  ThreadParts thread_parts_;
};

/// Null unless the link can run in strips.
std::unique_ptr<StripRoutine> PlanLink(const Request& request, int carried) {
  const auto plan = FindImplementation(request.layer.Op())->plan_strips;
  const Shape& shape = request.outputs[0].info.shape;
  const bool may =
      plan != nullptr && shape.Rank() == 4 && shape.ElementCount() > 0 && !AddBroadcasts(request);
  return may ? plan(request, carried) : nullptr;
}

/// A chain that has to be broken stores the result at the break, and another starts from there.
void EndAtSmallestResult(std::vector<StripLink>& links) {
  const auto smallest =
      std::ranges::min_element(links.rbegin(), links.rend(), {},
                               [](const StripLink& link) { return link.output.info.ByteSize(); });
  if (smallest != links.rend()) {
    links.erase(smallest.base(), links.end());
  }
}

}  // namespace

JoinedLinks PlanStrips(const Request& whole, std::span<const LinkRequest> links, size_t least) {
  std::vector<StripLink> strips;
  size_t slot = 0;
  for (const LinkRequest& link : links) {
    if (links.size() < least ||
        !IsWorthStrips(strips.empty() ? link.output : strips.back().output)) {
      break;
    }
    std::unique_ptr<StripRoutine> routine =
        PlanLink(link.With(*whole.resources.serial), link.carried);
    if (routine == nullptr) {
      break;
    }
    const SlidingAxis window = routine->RowWindow();
    StripLink next{std::move(routine), window, link.output, slot, link.inputs.size()};
    if (!SuitsThreads(strips, next, whole.resources.pool.Size())) {
      EndAtSmallestResult(strips);
      break;
    }
    slot += next.slots;
    strips.push_back(std::move(next));
  }
  const size_t count = strips.size();
  return {count >= least ? std::make_unique<Strips>(whole, std::move(strips)) : nullptr, count};
}

}  // namespace tenon::cpu
