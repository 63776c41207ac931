#include <optional>

#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "cpu/selection/candidates.h"

namespace tenon::cpu {
namespace {

/// Threads find each box's best score. The heap then holds one candidate for each box: where
/// classes are kept apart, its best class that has not been looked at, or a bound above that.
class DetectionPostProcess final : public Routine {
 public:
  explicit DetectionPostProcess(const Request& request)
      : Routine("detection_f32", request),
        op_(request.layer.Op().As<ops::DetectionPostProcess>()),
        images_(request.inputs[0].info.shape[0]),
        boxes_(request.inputs[0].info.shape[1]),
        offset_stride_(request.inputs[0].Channels()),
        score_stride_(request.inputs[1].Channels()),
        places_(std::min(op_.max_detections, boxes_ * op_.classes)),
        best_(Scratch().Reserve(boxes_ * sizeof(float))),
        heap_(Scratch().Reserve(boxes_ * sizeof(RankedIndex))),
        taken_(Scratch().Reserve(TakenBoxes::Bytes(places_))),
        counts_(Scratch().Reserve(op_.classes * sizeof(int32_t))),
        order_(Scratch().Reserve(op_.classes * sizeof(int32_t))) {}

  void Run(const Addresses& addresses) const override {
    for (int64_t image = 0; image < images_; ++image) {
      // Without the background's.
      const float* scores = reinterpret_cast<const float*>(addresses.inputs[1]) +
                            (image * boxes_ + 1) * score_stride_ - op_.classes;
      Detect(addresses, image, scores, FindCandidates(scores, addresses.scratch));
    }
  }

 private:
  CandidateHeap FindCandidates(const float* scores, std::byte* scratch) const {
    auto* best = reinterpret_cast<float*>(scratch + best_);
    RunRanges(Pool(), boxes_, 12 + static_cast<double>(op_.classes) / 8,
              [&](int64_t begin, int64_t end) {
                const RowOperand rows{scores + begin * score_stride_, score_stride_, false};
                Kernels().find_row_maxima({end - begin, op_.classes, rows, {}, best + begin, 1});
              });
    CandidateHeap heap(scratch + heap_);
    ForEachNotBelow(Kernels(), std::span(best, boxes_), op_.score_threshold, [&](int64_t box) {
      if (best[box] >= op_.score_threshold) {
        heap.Push({best[box], box});
      }
    });
    return heap;
  }

  /// Offers the box's class that ranks next below `last`. Returns whether `last` was a class of its
  /// own, and not only a bound.
  bool OfferNextClass(std::span<const float> scores, RankedIndex last, CandidateHeap& heap) const {
    const int64_t box = last.Index() % boxes_;
    std::optional<RankedIndex> next;
    bool is_class = false;
    ForEachNotBelow(Kernels(), scores, op_.score_threshold, [&](int64_t group) {
      const RankedIndex candidate(scores[group], group * boxes_ + box);
      is_class |= candidate == last;
      if (candidate < last && (!next || *next < candidate)) {
        next = candidate;
      }
    });
    if (next) {
      heap.Push(*next);
    }
    return is_class;
  }

  void Detect(const Addresses& addresses, int64_t image, const float* all_scores,
              CandidateHeap heap) const {
    const auto* offsets = reinterpret_cast<const float*>(addresses.inputs[0]);
    const auto* anchors = reinterpret_cast<const float*>(addresses.inputs[2]);
    std::array<float*, 4> outputs{};
    std::ranges::transform(addresses.outputs, outputs.begin(),
                           [](std::byte* output) { return reinterpret_cast<float*>(output); });
    DetectionWriter writer(op_, outputs, image);
    TakenBoxes taken(addresses.scratch + taken_, places_);
    const std::span counts(reinterpret_cast<int32_t*>(addresses.scratch + counts_), op_.classes);
    const std::span order(reinterpret_cast<int32_t*>(addresses.scratch + order_), op_.classes);
    std::ranges::fill(counts, 0);
    while (!heap.IsEmpty() && !taken.IsFull()) {
      const RankedIndex best = heap.PopBest();
      const int64_t box = best.Index() % boxes_;
      const auto group = static_cast<int32_t>(best.Index() / boxes_);
      const std::span scores(all_scores + box * score_stride_, op_.classes);
      if (op_.per_class &&
          (!OfferNextClass(scores, best, heap) || counts[group] >= op_.detections_per_class)) {
        continue;
      }
      const Corners corners =
          DecodeBox(op_, offsets + (image * boxes_ + box) * offset_stride_, anchors + 4 * box);
      if (!Kernels().overlaps_any(taken.Search(corners, group, 0, op_.overlap_threshold))) {
        taken.Add(corners, group);
        ++counts[group];
        writer.Add(corners, group, scores, order);
      }
    }
  }

  ops::DetectionPostProcess op_;
  int64_t images_;
  int64_t boxes_;
  int64_t offset_stride_;
  int64_t score_stride_;
  int64_t places_;
  /// In the scratch.
  size_t best_;
  size_t heap_;
  size_t taken_;
  size_t counts_;
  size_t order_;
};

std::unique_ptr<Routine> PlanDetection(const Request& request) {
  const int64_t scores = request.inputs[1].info.shape.ElementCount();
  return scores > 0 && scores <= INT32_MAX ? Plan<DetectionPostProcess>(request)
                                           : kSharedKernel.plan(request);
}

}  // namespace

const Implementation kDetectionPostProcess{SupportsAny, PlanDetection};

}  // namespace tenon::cpu
