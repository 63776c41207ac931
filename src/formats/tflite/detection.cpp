// Operators that choose among boxes.
#include "tenon/ops/detection.h"

#include "formats/tflite/flex_options.h"
#include "formats/tflite/node.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/selection.h"

namespace tenon::tflite {
namespace {

Values ReadDetectionPostProcess(Node& node) {
  const FlexOptions options(node.CustomOptions());
  const ops::DetectionPostProcess op{
      .classes = options.Integer("num_classes"),
      .max_detections = options.Integer("max_detections"),
      .per_class = options.Integer("use_regular_nms", 0) != 0,
      .classes_per_detection = options.Integer("max_classes_per_detection"),
      .detections_per_class = options.Integer("detections_per_class", 100),
      .score_threshold = options.Float("nms_score_threshold", 0),
      .overlap_threshold = options.Float("nms_iou_threshold"),
      .y_scale = options.Float("y_scale"),
      .x_scale = options.Float("x_scale"),
      .height_scale = options.Float("h_scale"),
      .width_scale = options.Float("w_scale")};
  return node.AddLayer(
      op, {node.Input(0).Dequantized(), node.Input(1).Dequantized(), node.Input(2).Dequantized()});
}

/// The results are padded with zeros to the limit. Version 5 adds sigma, and the scores.
template <int Version>
Values ReadNonMaxSuppression(Node& node) {
  const Term boxes = node.Input(0, 2, "boxes").Unsqueeze({0});
  const Term scores = node.Input(1, 1, "scores").Unsqueeze({0, 1});
  const Term limit = node.IndexInput(2).Cast(DataType::Int64).Reshape({1});
  Term sigma = Version == 5 ? node.Input(5) : nullptr;
  if (sigma != nullptr) {
    sigma = sigma.Checked(sigma.Is(GreaterOrEqual, 0), "sigma is negative");
  }
  const Terms chosen = node.AddLayer(ops::NonMaxSuppression{.drop_at_limit = true},
                                     {boxes, scores, limit, node.Input(3), node.Input(4), sigma});
  const Term missing = limit - chosen[0].Size(2);
  const auto padded = [&](const Term& list) {
    const Term amounts = Term::List(node, {0, missing});
    return node.Add(ops::Pad{}, {list.AsVector(), amounts}).Reshape({limit});
  };
  Term indices = chosen[0].Cast(DataType::Int32);
  const Term is_taken = indices.Is(GreaterOrEqual, 0);
  const Term count = is_taken.Cast(DataType::Int32).Apply(ops::Reduce{});
  indices = padded(indices.AtLeast(0));
  return Version == 5 ? Values{indices, padded(chosen[1]), count} : Values{indices, count};
}

constexpr Translation kDetectionTable[] = {
    {"NON_MAX_SUPPRESSION_V4", ReadNonMaxSuppression<4>},
    {"NON_MAX_SUPPRESSION_V5", ReadNonMaxSuppression<5>},
    {"TFLite_Detection_PostProcess", ReadDetectionPostProcess, {}, /*is_custom=*/true},
};

}  // namespace

constexpr Translations kDetectionOperators = kDetectionTable;

}  // namespace tenon::tflite
