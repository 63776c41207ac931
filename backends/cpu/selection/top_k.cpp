#include <functional>
#include <limits>

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "cpu/selection/candidates.h"
#include "ops/axes.h"
#include "ops/best_items.h"
#include "tenon/ops/sequencing.h"

namespace tenon::cpu {
namespace {

/// The largest floats of rows. Most are only compared with the k-th best so far, a vector at a
/// time.
class LargestOfRows final : public Routine {
 public:
  LargestOfRows(const Request& request, const AxisSplit& split)
      : Routine("top_k_f32", request),
        rows_(split.outer),
        length_(split.length),
        k_(request.outputs[0].info.shape.ElementCount() / rows_),
        capacity_(2 * k_ + kLeastRoom),
        threads_(rows_ > 1 ? ThreadsFor(Pool(), CyclesOfRow() * static_cast<double>(rows_)) : 1),
        parts_(Scratch().ReserveForEach(threads_, capacity_ * sizeof(RankedIndex))) {}

  void Run(const Addresses& addresses) const override {
    RunThreadRanges(Pool(), threads_, rows_, CyclesOfRow(),
                    [&](int64_t begin, int64_t end, int thread) {
                      for (int64_t row = begin; row < end; ++row) {
                        RunRow(addresses, row, parts_.Of(addresses.scratch, thread));
                      }
                    });
  }

 private:
  static constexpr int64_t kLeastRoom = 32;

  double CyclesOfRow() const { return static_cast<double>(length_ + 800 * k_) / 4; }

  void RunRow(const Addresses& addresses, int64_t row, std::byte* scratch) const {
    const std::span scores(reinterpret_cast<const float*>(addresses.inputs[0]) + row * length_,
                           length_);
    auto* best = reinterpret_cast<RankedIndex*>(scratch);
    float floor = -std::numeric_limits<float>::infinity();
    bool has_floor = false;
    BestItems kept(std::span(best, capacity_), k_, std::greater());
    ForEachNotBelow(Kernels(), scores, floor, [&](int64_t index) {
      // A score that equals the floor comes too late.
      if (!(has_floor && scores[index] <= floor) && kept.Add({scores[index], index})) {
        floor = scores[kept.Worst().Index()];
        has_floor = true;
      }
    });
    kept.Finish();
    for (int64_t place = 0; place < k_; ++place) {
      reinterpret_cast<float*>(addresses.outputs[0])[row * k_ + place] =
          scores[best[place].Index()];
      reinterpret_cast<int64_t*>(addresses.outputs[1])[row * k_ + place] = best[place].Index();
    }
  }

  int64_t rows_;
  int64_t length_;
  int64_t k_;
  int64_t capacity_;
  int threads_;
  ThreadParts parts_;
};

std::unique_ptr<Routine> ChooseTopK(const Request& request) {
  // A larger k makes it a sort, which the generic kernel does as well, and can stop in.
  constexpr int64_t kLargestK = 1 << 15;
  const auto& op = request.layer.Op().As<ops::TopK>();
  const AxisSplit split = SplitAtAxis(request.inputs[0].info.shape, op.axis);
  const int64_t k = SplitAtAxis(request.outputs[0].info.shape, op.axis).length;
  if (IsFloat32(request.inputs[0].info) && !op.smallest && split.inner == 1 && split.outer > 0 &&
      split.length <= INT32_MAX && k > 0 && k <= kLargestK) {
    return std::make_unique<LargestOfRows>(request, split);
  }
  return PlanGeneric("top_k", request, PlanTopK);
}

}  // namespace

const Implementation kTopK{SupportsAny, ChooseTopK};

}  // namespace tenon::cpu
