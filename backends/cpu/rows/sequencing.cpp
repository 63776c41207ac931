// Accumulating, sorting and searching along an axis.
#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/runs.h"

namespace tenon::cpu {
namespace {

class CumulativeSum final : public Routine {
 public:
  explicit CumulativeSum(const Request& request)
      : Routine("cumulative_sum", request),
        options_(request.layer.Op().As<ops::CumulativeSum>()),
        split_(SplitAtAxis(request.inputs[0].info.shape,
                           IntegerList(Request::ShapeOperands(request).Get()[1], "the axis")[0])),
        is_exact_(IsExact(request.inputs[0].info) && IsExact(request.outputs[0].info)),
        reader_(request.inputs[0].info),
        writer_(request.outputs[0].info) {}

  void Run(const Addresses& addresses) const override {
    RunRanges(Pool(), split_.outer * split_.inner, 40 + 5 * static_cast<double>(split_.length),
              [&](int64_t begin, int64_t end) {
                for (int64_t line = begin; line < end; ++line) {
                  if (is_exact_) {
                    SumLine<int64_t>(addresses, line,
                                     [](int64_t a, int64_t b) { return WrappingAdd(a, b); });
                  } else {
                    SumLine<double>(addresses, line, std::plus());
                  }
                }
              });
  }

 private:
  template <class Wide, class Add>
  void SumLine(const Addresses& addresses, int64_t line, const Add& add) const {
    const int64_t stride = options_.reverse ? -split_.inner : split_.inner;
    const int64_t start = split_.Index(line, options_.reverse ? split_.length - 1 : 0);
    const bool is_exclusive = options_.exclusive;
    WideRun<Wide> values;
    Wide sum = 0;
    for (int64_t done = 0; done < split_.length; done += kRunLength) {
      const ElementRun run{start + done * stride, std::min(kRunLength, split_.length - done),
                           stride};
      reader_.Read(addresses.inputs[0], run, values.data());
      for (Wide& value : std::span(values.data(), run.count)) {
        const Wide before = std::exchange(sum, add(sum, value));
        value = is_exclusive ? before : sum;
      }
      writer_.Write(values.data(), addresses.outputs[0], run);
    }
  }

  ops::CumulativeSum options_;
  AxisSplit split_;
  bool is_exact_;
  RunReader reader_;
  RunWriter writer_;
};

/// Collects the elements that beat the k-th best so far, and cuts them back to k whenever there is
/// no room. Most elements then cost one comparison, and no order of the data costs much more.
class TopK final : public Routine {
 public:
  explicit TopK(const Request& request)
      : Routine("top_k", request),
        from_(SplitAtAxis(request.inputs[0].info.shape, request.layer.Op().As<ops::TopK>().axis)),
        to_(SplitAtAxis(request.outputs[0].info.shape, request.layer.Op().As<ops::TopK>().axis)),
        invert_(request.layer.Op().As<ops::TopK>().smallest ? -1 : 0),
        element_size_(request.inputs[0].ElementSize()),
        capacity_(std::min(from_.length + 1, 2 * to_.length + kLeastRoom)),
        threads_(ThreadsFor(Pool(),
                            6 * static_cast<double>(request.inputs[0].info.shape.ElementCount()))),
        reader_(request.inputs[0].info) {
    Scratch().Reserve(CheckedMultiply(capacity_ * sizeof(Candidate), threads_));
  }

  void Run(const Addresses& addresses) const override {
    RunTasks(Pool(), threads_, from_.outer * from_.inner, [&](int64_t line, int thread) {
      Candidate* best = reinterpret_cast<Candidate*>(addresses.scratch) + thread * capacity_;
      if (capacity_ <= kMostUncounted) {
        Choose(addresses.inputs[0], line, best, std::less());
      } else {
        Choose(addresses.inputs[0], line, best, CountingComparisons(std::less()));
      }
      const WorkMeter meter;
      const int64_t source = from_.Index(line, 0);
      for (int64_t place = 0, target = to_.Index(line, 0); place < to_.length; ++place) {
        std::copy_n(
            addresses.inputs[0] + (source + best[place].index * from_.inner) * element_size_,
            element_size_, addresses.outputs[0] + target * element_size_);
        reinterpret_cast<int64_t*>(addresses.outputs[1])[target] = best[place].index;
        target += to_.inner;
        meter.Count(32);
      }
    });
  }

 private:
  static constexpr int64_t kLeastRoom = 14;
  /// Candidates that are sorted in a few milliseconds.
  static constexpr int64_t kMostUncounted = 1 << 16;

  struct Candidate {
    int64_t rank;
    int64_t index;

    /// The better one comes first.
    bool operator<(const Candidate& other) const {
      return rank != other.rank ? rank > other.rank : index < other.index;
    }
  };

  template <class Less>
  void Choose(const std::byte* input, int64_t line, Candidate* candidates, const Less& less) const {
    const int64_t k = to_.length;
    const int64_t start = from_.Index(line, 0);
    const int64_t invert = invert_;
    std::optional<int64_t> threshold;
    int64_t count = 0;
    WideRun<int64_t> ranks;
    for (int64_t first = 0; first < from_.length; first += kRunLength) {
      const int64_t length = std::min(kRunLength, from_.length - first);
      reader_.ReadRanks(input, {start + first * from_.inner, length, from_.inner}, ranks.data());
      for (int64_t index = 0; index < length; ++index) {
        if ((ranks[index] ^ invert) <= threshold) {
          continue;
        }
        candidates[count++] = {ranks[index] ^ invert, first + index};
        if (count == capacity_) {
          std::nth_element(candidates, candidates + k - 1, candidates + count, less);
          threshold = candidates[k - 1].rank;
          count = k;
        }
      }
    }
    std::nth_element(candidates, candidates + k - 1, candidates + count, less);
    std::sort(candidates, candidates + k, less);
  }

  AxisSplit from_;
  AxisSplit to_;
  /// All ones to put the smallest first.
  int64_t invert_;
  int64_t element_size_;
  int64_t capacity_;
  int threads_;
  RunReader reader_;
};

class NonZero final : public Routine {
 public:
  explicit NonZero(const Request& request)
      : Routine("non_zero", request),
        shape_(request.inputs[0].info.shape),
        expected_(request.outputs[0].info.shape[0]),
        reader_(request.inputs[0].info) {}

  void Run(const Addresses& addresses) const override {
    auto* positions = reinterpret_cast<int64_t*>(addresses.outputs[0]);
    const int64_t size = shape_.ElementCount();
    WideRun<double> values;
    WideRun<int64_t> hits;
    int64_t found = 0;
    for (int64_t first = 0; first < size; first += kRunLength) {
      const int64_t length = std::min(kRunLength, size - first);
      reader_.Read(addresses.inputs[0], {first, length}, values.data());
      int64_t count = 0;
      for (int64_t index = 0; index < length; ++index) {
        hits[count] = first + index;
        count += values[index] != 0 ? 1 : 0;
      }
      for (int64_t hit = 0; hit < count && found + hit < expected_; ++hit) {
        WritePosition(hits[hit], positions + (found + hit) * shape_.Rank());
      }
      found += count;
    }
    Require(found == expected_, "{} elements are not zero, and the count is {}", found, expected_);
  }

 private:
  void WritePosition(int64_t element, int64_t* position) const {
    for (int axis = shape_.Rank() - 1; axis > 0; element /= shape_[axis--]) {
      position[axis] = element % shape_[axis];
    }
    position[0] = element;
  }

  Shape shape_;
  int64_t expected_;
  RunReader reader_;
};

}  // namespace

const Implementation kCumulativeSum{SupportWide, Plan<CumulativeSum>};
const Implementation kTopK{SupportWide, Plan<TopK>};
const Implementation kNonZero{SupportWide, Plan<NonZero>};

}  // namespace tenon::cpu
