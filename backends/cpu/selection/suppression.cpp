#include <limits>

#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "cpu/selection/candidates.h"
#include "tenon/ops/selection.h"

namespace tenon::cpu {
namespace {

/// A thread takes one class of one image at a time.
class Suppression final : public Routine {
 public:
  explicit Suppression(const Request& request)
      : Routine("suppression_f32", request),
        op_(request.layer.Op().As<ops::NonMaxSuppression>()),
        classes_(request.outputs[0].info.shape[1]),
        lines_(request.outputs[0].info.shape[0] * classes_),
        boxes_(request.inputs[0].info.shape[1]),
        places_(request.outputs[0].info.shape[2]),
        threads_(lines_ > 1 ? ThreadsFor(Pool(), CyclesOfLine() * static_cast<double>(lines_))
                            : 1) {
    ScratchLayout each;
    each.Reserve(boxes_ * sizeof(RankedIndex));
    taken_ = each.Reserve(TakenBoxes::Bytes(places_));
    if (request.layer.Input(kSigmaSlot) != nullptr) {
      decays_ = each.Reserve(boxes_ * sizeof(Decayed));
      overlaps_ = each.Reserve(places_ * sizeof(float));
    }
    parts_ = Scratch().ReserveForEach(threads_, each.Bytes());
  }

  void Run(const Addresses& addresses) const override {
    const auto number = [&](size_t slot) {
      return slot < addresses.inputs.size() ? reinterpret_cast<const float*>(addresses.inputs[slot])
                                            : nullptr;
    };
    const SuppressionLimits limits(number(3), number(4), number(kSigmaSlot));
    RunThreadRanges(Pool(), threads_, lines_, CyclesOfLine(),
                    [&](int64_t begin, int64_t end, int thread) {
                      for (int64_t line = begin; line < end; ++line) {
                        RunLine(addresses, limits, line, parts_.Of(addresses.scratch, thread));
                      }
                    });
  }

 private:
  static constexpr int kSigmaSlot = 5;

  /// Under a positive sigma: a box's score after the first `compared` that were taken.
  struct Decayed {
    float score;
    int32_t compared;
  };

  double CyclesOfLine() const { return static_cast<double>(boxes_ + 80 * places_) / 4; }

  void RunLine(const Addresses& addresses, const SuppressionLimits& limits, int64_t line,
               std::byte* scratch) const {
    const auto* boxes =
        reinterpret_cast<const float*>(addresses.inputs[0]) + line / classes_ * boxes_ * 4;
    const std::span scores(reinterpret_cast<const float*>(addresses.inputs[1]) + line * boxes_,
                           boxes_);
    int64_t* indices = reinterpret_cast<int64_t*>(addresses.outputs[0]) + line * places_;
    float* taken_scores = reinterpret_cast<float*>(addresses.outputs[1]) + line * places_;
    const bool is_soft = limits.sigma > 0;
    auto* decays = reinterpret_cast<Decayed*>(scratch + decays_);
    CandidateHeap heap(scratch);
    const auto offer = [&](int64_t index, Decayed state) {
      if (limits.Admits(state.score)) {
        heap.Push({state.score, index});
        if (is_soft) {
          decays[index] = state;
        }
      }
    };
    ForEachNotBelow(Kernels(), scores,
                    limits.floor.value_or(-std::numeric_limits<float>::infinity()),
                    [&](int64_t index) { offer(index, {scores[index], 0}); });
    TakenBoxes taken(scratch + taken_, places_);
    while (!heap.IsEmpty() && !taken.IsFull()) {
      const int64_t index = heap.PopBest().Index();
      const Decayed state = is_soft ? decays[index] : Decayed{scores[index], 0};
      const Corners box = ReadBox(boxes + 4 * index, op_.centered_boxes);
      OverlapSearch search = taken.Search(box, 0, state.compared, limits.overlap);
      search.drops_at_limit = op_.drop_at_limit;
      search.overlaps = is_soft ? reinterpret_cast<float*>(scratch + overlaps_) : nullptr;
      if (Kernels().overlaps_any(search)) {
        continue;
      }
      float score = state.score;
      for (int64_t place = is_soft ? search.count : 0; place > 0; --place) {
        score *= limits.Decay(search.overlaps[place - 1]);
      }
      if (score == state.score) {
        indices[taken.Count()] = index;
        taken_scores[taken.Count()] = score;
        taken.Add(box, 0);
      } else {
        offer(index, {score, static_cast<int32_t>(taken.Count())});  // Another may now be better.
      }
    }
    std::fill(indices + taken.Count(), indices + places_, -1);
    std::fill(taken_scores + taken.Count(), taken_scores + places_, 0);
  }

  ops::NonMaxSuppression op_;
  int64_t classes_;
  int64_t lines_;
  int64_t boxes_;
  int64_t places_;
  int threads_;
  /// In a thread's scratch, which starts with the heap.
  size_t taken_ = 0;
  size_t decays_ = 0;
  size_t overlaps_ = 0;
  ThreadParts parts_;
};

std::unique_ptr<Routine> PlanSuppression(const Request& request) {
  return request.inputs[0].info.shape[1] <= INT32_MAX ? Plan<Suppression>(request)
                                                      : kSharedKernel.plan(request);
}

}  // namespace

const Implementation kSuppression{SupportsAny, PlanSuppression};

}  // namespace tenon::cpu
