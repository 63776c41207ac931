#pragma once

#include <cstdint>

#include "tenon/operator.h"

namespace tenon::ops {

/// The end of an SSD network: it decodes boxes, and keeps the best that do not overlap. A box is
/// (y1, x1, y2, x2), and overlap is the intersection over the union. Of equal scores the earlier
/// class and box come first. Places that are left over hold zeros.
///
/// Inputs, all float32: offsets [N, A, 4 or more] that start with (y, x, height, width); scores
/// [N, A, classes], or with a background class before those; anchors [A, 4] as centres and sizes.
/// Outputs, all float32, with D = `max_detections` * `classes_per_detection`: boxes [N, D, 4],
/// classes [N, D], scores [N, D], and the number of detections [N].
struct DetectionPostProcess {
  int64_t classes = 1;
  int64_t max_detections = 1;
  /// Suppress within each class, and not across them by each box's best score.
  bool per_class = false;
  /// Unless `per_class`: each detection takes this many places, for its best classes.
  int64_t classes_per_detection = 1;
  /// If `per_class`: the most detections of one class.
  int64_t detections_per_class = 100;
  /// The least score that is kept.
  float score_threshold = 0;
  /// The most overlap that is kept, in (0, 1].
  float overlap_threshold = 0.5F;
  /// What the offsets are divided by.
  float y_scale = 1;
  float x_scale = 1;
  float height_scale = 1;
  float width_scale = 1;

  TENON_FIELDS(classes, max_detections, per_class, classes_per_detection, detections_per_class,
               score_threshold, overlap_threshold, y_scale, x_scale, height_scale, width_scale)
  TENON_API static const OperatorDefinition& Definition();
};

}  // namespace tenon::ops
