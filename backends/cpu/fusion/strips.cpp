#include "cpu/fusion/strips.h"

#include <algorithm>
#include <array>
#include <numeric>

#include "cpu/fusion/chaining.h"
#include "cpu/parallel.h"

namespace tenon::cpu {
namespace {

/// All of a thread's rings. The weights, the first input and the last result share the cache.
constexpr int64_t kRingBytes = 256 * 1024;
/// Enough pixels for a kernel's call to cost nothing.
constexpr int64_t kMostStripPixels = 2048;
/// Of a link's rows, one in this many may be computed twice.
constexpr int64_t kRowsForEachRepeat = 8;

int64_t Height(const Layout& image) {
  return image.info.shape[1];
}

int64_t RowBytes(const Layout& image) {
  return image.info.shape[2] * image.info.shape[3] * image.ElementSize();
}

int64_t Extent(const SlidingAxis& window) {
  return (window.kernel - 1) * window.dilation + 1;
}

/// The bands that each image is cut into, so that every thread has one.
int64_t LeastBands(const Layout& result, int threads) {
  const int64_t images = result.info.shape[0];
  return threads / std::gcd<int64_t>(images, threads);
}

/// Whether `bands` bands of the result of `last` overlap little in every link before it.
bool RepeatsFewRows(std::span<const StripLink> links, const StripLink& last, int64_t bands) {
  int64_t overlap = 0;
  const StripLink* reader = &last;
  for (auto link = links.rbegin(); link != links.rend(); reader = &*link++) {
    const SlidingAxis window = reader->routine->RowWindow();
    overlap = std::clamp<int64_t>((overlap - 1) * window.stride + Extent(window), 0, window.input);
    if (overlap * (bands - 1) * kRowsForEachRepeat > window.input) {
      return false;
    }
  }
  return bands <= Height(last.output);
}

class Strips final : public Routine {
 public:
  Strips(const Request& request, std::vector<StripLink> links)
      : Routine("", request), links_(std::move(links)), threads_(Pool().Size()) {
    const StripLink& last = links_.back();
    bands_ = LeastBands(last.output, threads_);
    // With bands to spare, a quick thread can help a slow one. Where cores differ in speed, that is
    // worth more repeated rows.
    const int64_t margin = Pool().Shares() > threads_ ? 1 : 2;
    const auto before = std::span(links_).first(links_.size() - 1);
    if (threads_ > 1 && RepeatsFewRows(before, last, 4 * margin * bands_)) {
      bands_ *= 4;
    }
    int64_t pixels = kMostStripPixels;
    while (ChooseStrips(pixels) > kRingBytes && pixels > 1) {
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
      Band work{
          addresses, addresses.scratch + offset_ + thread * thread_bytes_, index / bands_, {}};
      int64_t row = Height(result) * band / bands_;
      for (int link = Last(); link >= 0; --link) {
        work.done[link] = row;
        const SlidingAxis& window = plans_[link].window;
        row = std::clamp<int64_t>(row * window.stride - window.padding, 0, window.input);
      }
      Advance(work, Last(), Height(result) * (band + 1) / bands_);
    });
  }

 private:
  struct Plan {
    SlidingAxis window;
    size_t first_slot;
    int64_t strip_rows;
    /// For the link's results. The last has no ring.
    int64_t ring_rows = 0;
    size_t ring = 0;
  };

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
    plans_.clear();
    size_t slot = 0;
    int64_t bytes = 0;
    for (const StripLink& link : links_) {
      const SlidingAxis window = link.routine->RowWindow();
      const int64_t rows = std::clamp<int64_t>(pixels / window.stride / link.output.info.shape[2],
                                               1, Height(link.output));
      if (!plans_.empty()) {
        // Where windows neither overlap nor skip rows, this is whole windows, so none wraps.
        const int64_t span = (rows - 1) * window.stride + Extent(window);
        plans_.back().ring_rows = std::min(window.input, span);
        bytes += plans_.back().ring_rows * RowBytes(links_[plans_.size() - 1].output);
      }
      plans_.push_back({window, std::exchange(slot, slot + link.slots.size()), rows});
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
    for (int link = 0; link < Last(); ++link) {
      plans_[link].ring = thread.Reserve(plans_[link].ring_rows * RowBytes(links_[link].output));
    }
    thread_bytes_ = thread.Bytes();
    offset_ = Scratch().Reserve(CheckedMultiply(thread_bytes_, threads_));
  }

  /// Makes the link's rows up to `end`, each strip just after the rows that it needs.
  void Advance(Band& band, int link, int64_t end) const {
    const Plan& plan = plans_[link];
    const Layout& result = links_[link].output;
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
        strip.ring = band.scratch + plans_[link - 1].ring;
        strip.ring_rows = plans_[link - 1].ring_rows;
      }
      const ScopedFloatMode mode = links_[link].routine->EnterFloatMode();
      links_[link].routine->RunStrip(
          {band.addresses.inputs.subspan(plan.first_slot, links_[link].slots.size()),
           std::span(&strip.output, 1), band.scratch},
          strip);
      row = strip.end_row;
    }
  }

  std::vector<StripLink> links_;
  std::vector<Plan> plans_;
  int threads_;
  int64_t bands_ = 1;
  size_t offset_ = 0;
  size_t thread_bytes_ = 0;
};

}  // namespace

bool IsWorthStrips(const Layout& result) {
  // Shorter rows would cost more in calls than they save.
  constexpr int64_t kLeastRowBytes = 1024;
  return result.info.shape.Rank() == 4 && RowBytes(result) >= kLeastRowBytes &&
         Height(result) * RowBytes(result) >= kLeastStripImageBytes;
}

bool CanJoinStrips(std::span<const StripLink> links, const StripLink& next, int threads) {
  return RepeatsFewRows(links, next, LeastBands(next.output, threads));
}

std::unique_ptr<Routine> PlanStrips(const Request& request, std::vector<StripLink> links) {
  return std::make_unique<Strips>(request, std::move(links));
}

}  // namespace tenon::cpu
