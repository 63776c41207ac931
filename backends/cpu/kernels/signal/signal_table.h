// The kernels that transform signals, and that sample images at positions given as data.
#pragma once

#include <cstddef>
#include <cstdint>

#include "tenon/ops/sampling.h"

namespace tenon::cpu {

/// The kernel takes no length with a larger prime factor.
inline constexpr int kLargestFourierRadix = 61;

/// Where lines of real or complex numbers lie. Strides count floats. Either a line's numbers are
/// adjacent, or the lines are.
struct FourierLayout {
  /// In a line.
  int64_t numbers;
  /// 1 for a real number, and 2 for a complex one.
  int64_t parts;
  int64_t line_stride;
  int64_t number_stride;
};

/// Discrete Fourier transforms of one length, a line in each lane. A line is cut to the length or
/// padded with zeros, and the first `to.numbers` of its result are stored.
struct FourierLines {
  int64_t length;
  /// [length][2]: exp(-2 pi i k / length).
  const float* roots;
  FourierLayout from;
  FourierLayout to;
  /// It divides by the length. If `to` is real, the upper half of the input mirrors the lower.
  bool inverse = false;
  int64_t lines = 0;
  const float* input = nullptr;
  float* output = nullptr;
  /// Null, or a complex factor for each result. They lie as the results do, in adjacent lines.
  const float* factors = nullptr;
  float* scratch = nullptr;
};

/// The one-sided transforms of dense rows of real doubles, a row in each lane. The length is even.
struct DoubleRows {
  int64_t length;
  const double* roots;
  /// No more than half of `KernelTable::lanes`.
  int64_t rows;
  /// In each row of the input.
  int64_t given;
  const double* input;
  double* output;
  /// 4 * (`length` / 2 + 1) vectors.
  std::byte* scratch;
};

/// `ops::GridSample` of some points in one image, which has fewer than 2^31 elements.
struct GridPoints {
  static constexpr int kMostAxes = 3;
  /// Pixels' positions, reflected too, are then exact in float32.
  static constexpr int64_t kLargestSize = 1 << 18;

  ops::GridSample op;
  int axes;
  int64_t sizes[kMostAxes];
  int64_t channels;
  const float* image = nullptr;
  const float* grid = nullptr;
  int64_t points = 0;
  float* output = nullptr;
};

/// A row or a column of an image, as an offset in floats, and its weight.
struct WeightedLine {
  int64_t offset;
  float weight;
};

/// One pixel: the weighted sum of those where the rows cross the columns.
struct PixelSum {
  const float* image;
  int64_t channels;
  const WeightedLine* rows;
  int64_t row_count;
  const WeightedLine* columns;
  int64_t column_count;
  float* output;
};

struct SignalTable {
  /// It needs only the length and the layouts.
  int64_t (*fourier_scratch_floats)(const FourierLines& lines);
  void (*transform_lines)(const FourierLines& lines);
  void (*transform_double_rows)(const DoubleRows& rows);
  void (*sample_grid)(const GridPoints& points);
  void (*sum_pixels)(const PixelSum& sum);
};

}  // namespace tenon::cpu
