#include "tenon/quantization.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "base/check.h"

namespace tenon {
namespace {

void CheckScale(float scale) {
  Require(std::isfinite(scale) && scale > 0, "the quantization scale {} is not a positive number",
          scale);
}

}  // namespace

struct Quantization::Lists {
  std::vector<float> scales;
  std::vector<int32_t> zero_points;
  std::pair<int32_t, int32_t> zero_point_range;

  bool operator==(const Lists&) const = default;
};

Quantization::Quantization(float scale, int32_t zero_point)
    : count_(1), scale_(scale), zero_point_(zero_point) {
  CheckScale(scale);
}

Quantization::Quantization(std::vector<float> scales, std::vector<int32_t> zero_points, int axis) {
  Require(!scales.empty() && scales.size() == zero_points.size(),
          "a quantization has {} scales and {} zero points", scales.size(), zero_points.size());
  if (scales.size() == 1) {
    *this = Quantization(scales[0], zero_points[0]);
    return;
  }
  Require(axis >= 0, "the quantization axis {} is negative", axis);
  for (const float scale : scales) {
    CheckScale(scale);
  }
  count_ = std::ssize(scales);
  axis_ = axis;
  const auto [lowest, highest] = std::ranges::minmax(zero_points);
  lists_ = std::make_shared<const Lists>(
      Lists{std::move(scales), std::move(zero_points), {lowest, highest}});
}

float Quantization::ScaleAt(int64_t index) const {
  return lists_ ? lists_->scales.at(index) : scale_;
}

int32_t Quantization::ZeroPointAt(int64_t index) const {
  return lists_ ? lists_->zero_points.at(index) : zero_point_;
}

std::span<const float> Quantization::Scales() const {
  return lists_ ? lists_->scales : std::span(&scale_, count_ != 0 ? 1 : 0);
}

std::span<const int32_t> Quantization::ZeroPoints() const {
  return lists_ ? lists_->zero_points : std::span(&zero_point_, count_ != 0 ? 1 : 0);
}

std::pair<int32_t, int32_t> Quantization::ZeroPointRange() const {
  return lists_ ? lists_->zero_point_range : std::pair(zero_point_, zero_point_);
}

Quantization Quantization::WithAxis(int axis) const {
  Quantization moved = *this;
  if (IsPerAxis()) {
    Require(axis >= 0, "the quantization axis {} is negative", axis);
    moved.axis_ = axis;
  }
  return moved;
}

bool Quantization::operator==(const Quantization& other) const {
  if (count_ != other.count_) {
    return false;
  }
  if (!IsPerAxis()) {
    return scale_ == other.scale_ && zero_point_ == other.zero_point_;
  }
  return axis_ == other.axis_ && (lists_ == other.lists_ || *lists_ == *other.lists_);
}

std::string ToString(const Quantization& quantization) {
  if (!quantization) {
    return "no quantization";
  }
  if (quantization.IsPerAxis()) {
    return Format("{} scales along axis {}", quantization.Count(), quantization.Axis());
  }
  return Format("scale {}, zero point {}", quantization.Scale(), quantization.ZeroPoint());
}

}  // namespace tenon
