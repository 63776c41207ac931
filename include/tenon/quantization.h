#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string>
#include <utility>
#include <vector>

#include "tenon/data_type.h"
#include "tenon/export.h"

namespace tenon {

/// Makes a stored integer `q` stand for the real number `scale * (q - zero_point)`, with one scale
/// and zero point for the whole tensor or one for each index along an axis. Copies are cheap.
class TENON_API Quantization {
 public:
  /// No quantization: stored values stand for themselves.
  Quantization() = default;
  /// Scales must be finite and positive.
  Quantization(float scale, int32_t zero_point);
  /// Lists of length one give a quantization for the whole tensor.
  Quantization(std::vector<float> scales, std::vector<int32_t> zero_points, int axis);

  explicit operator bool() const { return count_ != 0; }
  bool IsPerAxis() const { return count_ > 1; }
  /// The number of scales: zero, one, or the length of `Axis()`.
  int64_t Count() const { return count_; }
  int Axis() const { return axis_; }
  /// `index` is the position along `Axis()`, and is ignored unless `IsPerAxis()`. Without
  /// quantization the scale is 1 and the zero point 0.
  float Scale(int64_t index = 0) const { return IsPerAxis() ? ScaleAt(index) : scale_; }
  int32_t ZeroPoint(int64_t index = 0) const {
    return IsPerAxis() ? ZeroPointAt(index) : zero_point_;
  }
  /// All `Count()` of them, for as long as this object lives.
  std::span<const float> Scales() const;
  std::span<const int32_t> ZeroPoints() const;
  /// The lowest zero point and the highest.
  std::pair<int32_t, int32_t> ZeroPointRange() const;
  /// The same scales and zero points along another axis.
  Quantization WithAxis(int axis) const;

  bool operator==(const Quantization& other) const;

 private:
  struct Lists;

  float ScaleAt(int64_t index) const;
  int32_t ZeroPointAt(int64_t index) const;

  std::shared_ptr<const Lists> lists_;
  int64_t count_ = 0;
  float scale_ = 1;
  int32_t zero_point_ = 0;
  int axis_ = 0;
};

/// How a tensor stores real numbers.
struct Encoding {
  DataType type = DataType::Float32;
  Quantization quantization{};

  bool operator==(const Encoding&) const = default;
};

/// "scale 0.5, zero point 3", or "32 scales along axis 0".
TENON_API std::string ToString(const Quantization& quantization);

}  // namespace tenon
