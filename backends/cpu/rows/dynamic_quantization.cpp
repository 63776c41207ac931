// `DynamicQuantize`: one pass that finds each group's range, and one that stores its bytes.
#include "ops/dynamic_quantization.h"

#include <algorithm>
#include <array>

#include "cpu/parallel.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

class DynamicQuantize final : public Routine {
 public:
  explicit DynamicQuantize(const Request& request)
      : Routine("quantize_dynamic", request),
        rule_(request.layer.Op().As<ops::DynamicQuantize>().rule),
        groups_(request.outputs[1].info.shape.ElementCount()),
        length_(request.inputs[0].info.shape.ElementCount() / groups_),
        pieces_(DivideRoundingUp(length_, kPiece)) {
    if (pieces_ > 1) {
      Scratch().Reserve(groups_ * pieces_ * sizeof(FloatRange));
      factors_ = Scratch().Reserve(groups_ * sizeof(float));
    }
  }

  void Run(const Addresses& addresses) const override {
    const Tensors tensors{reinterpret_cast<const float*>(addresses.inputs[0]),
                          reinterpret_cast<uint8_t*>(addresses.outputs[0]),
                          reinterpret_cast<float*>(addresses.outputs[1]),
                          reinterpret_cast<uint8_t*>(addresses.outputs[2])};
    if (pieces_ > 1) {
      return RunInPieces(tensors, addresses.scratch);
    }
    const int64_t step = std::min(kMostGroups, kPiece / std::max<int64_t>(length_, 1));
    RunRanges(Pool(), groups_, kCyclesForGroup + kCyclesForElement * static_cast<double>(length_),
              [&](int64_t begin, int64_t end) {
                for (int64_t first = begin; first < end; first += step) {
                  RunGroups(tensors, first, std::min(step, end - first));
                }
              });
  }

 private:
  /// So many floats stay in the first-level cache from one pass to the other.
  static constexpr int64_t kPiece = 4096;
  /// Groups are taken together, so that their divisions overlap.
  static constexpr int64_t kMostGroups = 16;
  static constexpr double kCyclesForGroup = 30;
  static constexpr double kCyclesForElement = 0.25;

  struct Tensors {
    const float* data;
    uint8_t* bytes;
    float* scales;
    uint8_t* zero_points;
  };

  /// Stores the group's scale and zero point, and returns its factor.
  float Describe(const Tensors& tensors, int64_t group, FloatRange range) const {
    const GroupQuantization quantization = QuantizeRange(rule_, range.lowest, range.highest);
    tensors.scales[group] = quantization.scale;
    tensors.zero_points[group] = quantization.zero_point;
    return quantization.factor;
  }

  /// `count` groups from `group` on, each for `length` elements from `first`.
  void StoreBytes(const Tensors& tensors, const float* factors, int64_t group, int64_t count,
                  int64_t first, int64_t length) const {
    const int64_t offset = group * length_ + first;
    Kernels().quantize_rows(
        {factors, tensors.zero_points + group, rule_ == ops::DynamicQuantize::Rule::Dividing},
        {count,
         length,
         {tensors.data + offset, length_, false},
         {},
         tensors.bytes + offset,
         length_});
  }

  void RunGroups(const Tensors& tensors, int64_t first, int64_t count) const {
    std::array<FloatRange, kMostGroups> ranges;
    std::array<float, kMostGroups> factors;
    Kernels().find_ranges(
        {count, length_, {tensors.data + first * length_, length_, false}, {}, ranges.data(), 1});
    for (int64_t index = 0; index < count; ++index) {
      factors[index] = Describe(tensors, first + index, ranges[index]);
    }
    StoreBytes(tensors, factors.data(), first, count, 0, length_);
  }

  /// Calls `work(group, first, length, index)` for runs of pieces, of which `index` is the first.
  template <class Work>
  void ForEachRun(const Work& work) const {
    RunRanges(Pool(), groups_ * pieces_, kCyclesForElement * kPiece / 2,
              [&](int64_t begin, int64_t end) {
                while (begin < end) {
                  const int64_t piece = begin % pieces_;
                  const int64_t count = std::min(end - begin, pieces_ - piece);
                  work(begin / pieces_, piece * kPiece,
                       std::min(count * kPiece, length_ - piece * kPiece), begin);
                  begin += count;
                }
              });
  }

  void RunInPieces(const Tensors& tensors, std::byte* scratch) const {
    auto* const ranges = reinterpret_cast<FloatRange*>(scratch);
    auto* const factors = reinterpret_cast<float*>(scratch + factors_);
    std::fill_n(ranges, groups_ * pieces_, FloatRange{});
    ForEachRun([&](int64_t group, int64_t first, int64_t length, int64_t index) {
      Kernels().find_ranges(
          {1, length, {tensors.data + group * length_ + first, 0, false}, {}, ranges + index, 1});
    });
    for (int64_t group = 0; group < groups_; ++group) {
      FloatRange range{};
      Kernels().find_ranges({1, 2 * pieces_, {ranges + group * pieces_, 0, false}, {}, &range, 1});
      factors[group] = Describe(tensors, group, range);
    }
    ForEachRun([&](int64_t group, int64_t first, int64_t length, int64_t /*index*/) {
      StoreBytes(tensors, factors + group, group, 1, first, length);
    });
  }

  ops::DynamicQuantize::Rule rule_;
  int64_t groups_;
  int64_t length_;
  /// Of each group.
  int64_t pieces_;
  /// In the scratch, after the pieces' ranges.
  size_t factors_ = 0;
};

}  // namespace

const Implementation kDynamicQuantize{SupportsAny, Plan<DynamicQuantize>};

}  // namespace tenon::cpu
