// Candidates wait in a heap, so only those that are looked at are ever sorted or decoded.
#include "ops/detection.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <limits>
#include <numeric>
#include <queue>
#include <tuple>

#include "base/arithmetic.h"
#include "base/interruption.h"
#include "base/memory_budget.h"
#include "base/strided_copy.h"
#include "ops/axes.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using ops::DetectionPostProcess;
using Outputs = std::span<const MutableTensorView>;

constexpr int64_t kMostBoxes = std::numeric_limits<int32_t>::max();

float Area(const Corners& box) {
  return (box[2] - box[0]) * (box[3] - box[1]);
}

float CornerOverlap(const Corners& a, const Corners& b) {
  if (Area(a) <= 0 || Area(b) <= 0) {
    return 0;
  }
  const float height = std::max(std::min(a[2], b[2]) - std::max(a[0], b[0]), 0.0F);
  const float width = std::max(std::min(a[3], b[3]) - std::max(a[1], b[1]), 0.0F);
  return height * width / (Area(a) + Area(b) - height * width);
}

/// The score is never NaN. The greatest candidate is the next to be looked at.
struct ScoredAnchor {
  float score = 0;
  int32_t group = 0;
  int32_t box = 0;

  bool operator<(const ScoredAnchor& other) const {
    return std::tie(score, other.group, other.box) < std::tie(other.score, group, box);
  }
};

/// The shape of a float32 input, which has this rank.
Shape FloatShape(const TensorView& input, int rank, std::string_view what) {
  const Shape& shape = input.GetShape();
  Require(input.Type() == DataType::Float32 && (!shape.HasRank() || shape.Rank() == rank),
          "{} must be float32 of rank {}, not {}", what, rank, input.Info());
  return shape.HasRank() ? shape : Shape::OfRank(rank);
}

void CheckAttributes(const DetectionPostProcess& op) {
  Require(op.classes > 0 && op.classes < kMostBoxes, "there are {} classes", op.classes);
  Require(op.max_detections >= 0, "the limit of {} detections is negative", op.max_detections);
  Require(op.classes_per_detection > 0, "a detection has {} classes", op.classes_per_detection);
  Require(!op.per_class || op.detections_per_class > 0, "a class has {} detections",
          op.detections_per_class);
  Require(op.overlap_threshold > 0 && op.overlap_threshold <= 1,
          "the overlap threshold {} is not in (0, 1]", op.overlap_threshold);
  for (const float scale : {op.y_scale, op.x_scale, op.height_scale, op.width_scale}) {
    Require(std::isfinite(scale) && scale != 0, "a box's offsets have the scale {}", scale);
  }
}

std::vector<TensorInfo> InferDetection(const Operator& op, const Operands& inputs) {
  const auto& detection = op.As<DetectionPostProcess>();
  CheckAttributes(detection);
  const Shape offsets = FloatShape(inputs[0], 3, "the offsets");
  const Shape scores = FloatShape(inputs[1], 3, "the scores");
  const Shape anchors = FloatShape(inputs[2], 2, "the anchors");
  Require(MayBeEqual(offsets[0], scores[0]) && MayBeEqual(offsets[1], scores[1]) &&
              MayBeEqual(offsets[1], anchors[0]) && MayBeEqual(anchors[1], 4) &&
              (offsets[2] == Shape::kUnknown || offsets[2] >= 4) && offsets[1] <= kMostBoxes,
          "the offsets {}, scores {} and anchors {} do not go together", offsets, scores, anchors);
  Require(MayBeEqual(scores[2], detection.classes) || scores[2] == detection.classes + 1,
          "the scores {} are not those of {} classes", scores, detection.classes);
  const int64_t batch = std::max(offsets[0], scores[0]);
  const int64_t places = CheckedMultiply(detection.max_detections, detection.classes_per_detection);
  return {{DataType::Float32, {batch, places, 4}},
          {DataType::Float32, {batch, places}},
          {DataType::Float32, {batch, places}},
          {DataType::Float32, {batch}}};
}

/// Passes over NaN.
float Largest(std::span<const float> values) {
  float largest = -std::numeric_limits<float>::infinity();
  for (const float value : values) {
    largest = std::max(largest, value);
  }
  return largest;
}

/// Finds the detections of one image.
class Detector {
 public:
  Detector(const DetectionPostProcess& op, const Operands& inputs, int64_t image)
      : op_(op),
        box_count_(inputs[0].GetShape()[1]),
        offset_stride_(inputs[0].GetShape()[2]),
        score_stride_(inputs[1].GetShape()[2]),
        offsets_(inputs[0].As<float>().subspan(image * box_count_ * offset_stride_)),
        scores_(inputs[1].As<float>().subspan(image * box_count_ * score_stride_)),
        anchors_(inputs[2].As<float>()) {}

  struct Detection {
    ScoredAnchor candidate;
    Corners box;
  };

  /// The best first. A candidate's group is its class if classes are kept apart.
  BudgetedVector<Detection> Detect() const {
    std::priority_queue heap(CountingComparisons(std::less()), FindCandidates());
    BudgetedVector<Detection> kept;
    for (; !heap.empty() && std::ssize(kept) < op_.max_detections; heap.pop()) {
      meter_.Count(200 + 8 * std::ssize(kept));
      const Detection next{heap.top(), Decode(heap.top().box)};
      if (HasRoom(next, kept)) {
        kept.push_back(next);
      }
    }
    return kept;
  }

  /// Without the background's.
  std::span<const float> Scores(int64_t box) const {
    return scores_.subspan((box + 1) * score_stride_ - op_.classes, op_.classes);
  }

 private:
  BudgetedVector<ScoredAnchor> FindCandidates() const {
    BudgetedVector<ScoredAnchor> candidates;
    for (int32_t box = 0; box < box_count_; ++box) {
      const std::span<const float> scores = Scores(box);
      meter_.Count(8 + op_.classes);
      const float best = Largest(scores);
      if (best >= op_.score_threshold && !op_.per_class) {
        candidates.push_back({best, 0, box});
      } else if (best >= op_.score_threshold) {
        for (int32_t group = 0; group < op_.classes; ++group) {
          if (scores[group] >= op_.score_threshold) {
            candidates.push_back({scores[group], group, box});
          }
        }
      }
    }
    return candidates;
  }

  Corners Decode(int64_t index) const {
    return DecodeBox(op_, &offsets_[index * offset_stride_], &anchors_[index * 4]);
  }

  bool HasRoom(const Detection& next, const BudgetedVector<Detection>& kept) const {
    int64_t in_group = 0;
    for (const Detection& other : kept) {
      if (other.candidate.group == next.candidate.group) {
        ++in_group;
        if (CornerOverlap(other.box, next.box) > op_.overlap_threshold) {
          return false;
        }
      }
    }
    return !op_.per_class || in_group < op_.detections_per_class;
  }

  const DetectionPostProcess& op_;
  int64_t box_count_;
  int64_t offset_stride_;
  int64_t score_stride_;
  std::span<const float> offsets_;
  std::span<const float> scores_;
  std::span<const float> anchors_;
  WorkMeter meter_;
};

/// The `count` best classes of a box, or all that it has, with NaN last.
std::span<int32_t> RankClasses(std::span<const float> scores, int64_t count,
                               std::span<int32_t> classes) {
  CountWork(16 * std::ssize(scores));
  std::iota(classes.begin(), classes.end(), 0);
  const auto rank = [&](int32_t index) {
    const bool is_nan = std::isnan(scores[index]);
    return std::tuple(is_nan, is_nan ? 0 : -scores[index], index);
  };
  count = std::min(count, std::ssize(classes));
  std::partial_sort(classes.begin(), classes.begin() + count, classes.end(),
                    [&](int32_t a, int32_t b) { return rank(a) < rank(b); });
  return classes.first(count);
}

void EvaluateDetection(const Operator& op, const Operands& inputs, Outputs outputs) {
  const auto& detection = op.As<DetectionPostProcess>();
  std::array<float*, 4> results{};
  std::ranges::transform(outputs, results.begin(), [](const MutableTensorView& output) {
    return output.AsMutable<float>().data();
  });
  BudgetedVector<int32_t> order;
  for (int64_t image = 0; image < outputs[1].GetShape()[0]; ++image) {
    const Detector detector(detection, inputs, image);
    DetectionWriter writer(detection, results, image);
    for (const auto& [candidate, box] : detector.Detect()) {
      order.resize(detection.classes);
      writer.Add(box, candidate.group, detector.Scores(candidate.box), order);
    }
  }
}

}  // namespace

Corners DecodeBox(const DetectionPostProcess& op, const float* offset, const float* anchor) {
  const std::array<double, 4> scales = {op.y_scale, op.x_scale, op.height_scale, op.width_scale};
  Corners box{};
  for (int axis = 0; axis < 2; ++axis) {
    const double size = anchor[axis + 2];
    const auto centre = static_cast<float>(offset[axis] / scales[axis] * size + anchor[axis]);
    const auto half = static_cast<float>(std::exp(offset[axis + 2] / scales[axis + 2]) * size / 2);
    box[axis] = centre - half;
    box[axis + 2] = centre + half;
  }
  return box;
}

DetectionWriter::DetectionWriter(const DetectionPostProcess& op,
                                 const std::array<float*, 4>& outputs, int64_t image)
    : op_(op), outputs_(outputs) {
  const int64_t places = op.max_detections * op.classes_per_detection;
  const std::array<int64_t, 4> sizes = {4 * places, places, places, 1};
  for (size_t slot = 0; slot < sizes.size(); ++slot) {
    outputs_[slot] += image * sizes[slot];
    FillBytes(outputs_[slot], 0, sizes[slot] * sizeof(float));
  }
}

void DetectionWriter::Add(const Corners& box, int32_t group, std::span<const float> scores,
                          std::span<int32_t> order) {
  const int64_t spacing = op_.per_class ? 1 : op_.classes_per_detection;
  int64_t place = count_++ * spacing;
  for (const int32_t index :
       op_.per_class ? std::span(&group, 1) : RankClasses(scores, spacing, order)) {
    std::ranges::copy(box, outputs_[0] + place * 4);
    outputs_[1][place] = static_cast<float>(index);
    outputs_[2][place++] = scores[index];
  }
  *outputs_[3] = static_cast<float>(count_);
}

const OperatorDefinition& ops::DetectionPostProcess::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "DetectionPostProcess",
                                                  .required_inputs = 3,
                                                  .max_inputs = 3,
                                                  .infer = InferDetection,
                                                  .evaluate = EvaluateDetection};
  return kDefinition;
}

}  // namespace tenon
