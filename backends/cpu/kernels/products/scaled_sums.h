// How the 8-bit GEMMs finish sums whose results are floats.
#pragma once

#include "cpu/kernels/rows/float_rows.h"
#include "cpu/kernels/tiling.h"

namespace tenon::cpu::TENON_ISA {

/// What some columns of a block, up to `kMostVectors` wide, need for that. It is loaded once for
/// all the rows, and not at all for other results.
template <int kMostVectors>
class ScaledSums {
 public:
  void Begin(const Destination& to, int64_t first_column, int64_t columns) {
    const FloatEpilogue& epilogue = *to.floats;
    to_ = &to;
    first_column_ = first_column;
    columns_ = columns;
    takes_one_pass_ = epilogue.first.kind == Activation::Kind::None &&
                      epilogue.last.kind != Activation::Kind::Unary;
    LoadColumns(to.factors, factors_);
    LoadColumns(to.scaling.bias, bias_);
    LoadColumns(to.scaling.column_sums, column_sums_);
  }

  /// `sums` are rows of `kVectors`, which may all be overwritten. Rows count from the block's
  /// first.
  template <int kVectors>
  [[gnu::noinline]] void Finish(int32_t* sums, int64_t first_row, int64_t rows) const {
    if (!takes_one_pass_) {
      Scale<kVectors>(sums, first_row, rows,
                      [](int32_t* sum, int64_t /*row*/, int /*v*/, Floats x) { Store(sum, x); });
      return FinishFloats(reinterpret_cast<float*>(sums), kVectors * kLanes, rows, first_column_,
                          columns_, FloatsFromRow(*to_, first_row));
    }
    if (columns_ == kVectors * kLanes) {
      return FinishInOnePass<kVectors, true>(sums, first_row, rows);
    }
    FinishInOnePass<kVectors, false>(sums, first_row, rows);
  }

 private:
  /// These lists are seldom in a cache, so the next columns' are asked for too.
  template <class Vector>
  [[gnu::always_inline]] void LoadColumns(const void* list, Vector (&vectors)[kMostVectors]) const {
    TENON_UNROLL
    for (int v = 0; v < kMostVectors; ++v) {
      vectors[v] = Vector{};
      if (list != nullptr && v * kLanes < columns_) {
        const float* words = static_cast<const float*>(list) + first_column_ + v * kLanes;
        Prefetch(reinterpret_cast<uintptr_t>(words) + kMostVectors * sizeof(Vector));
        vectors[v] = reinterpret_cast<Vector>(LoadUpTo(words, columns_ - v * kLanes));
      }
    }
  }

  /// Calls `take(place, row, v, floats)` for each vector of scaled sums with their bias.
  template <int kVectors, class Take>
  [[gnu::always_inline]] void Scale(int32_t* sums, int64_t first_row, int64_t rows,
                                    const Take& take) const {
    const float* const scales = to_->scaling.scales;
    const uint8_t* const zero_points = to_->scaling.zero_points;
    Floats factors[kVectors];
    Floats bias[kVectors];
    LoadVectors(factors_, factors);
    LoadVectors(bias_, bias);
    const auto each_row = [&](const auto& scale) __attribute__((always_inline)) {
      for (int64_t row = first_row; row < first_row + rows; ++row) {
        TENON_UNROLL
        for (int v = 0; v < kVectors; ++v, sums += kLanes) {
          take(sums, row, v, scale(Load<Wrapping>(sums), row, v) * factors[v] + bias[v]);
        }
      }
    };
    if (zero_points == nullptr) {
      const float scale = scales != nullptr ? *scales : 1;
      return each_row([&](Wrapping sum, int64_t /*row*/, int /*v*/) {
        return ToFloats(reinterpret_cast<Ints>(sum)) * scale;
      });
    }
    const int32_t taken = to_->integers->input.offset;
    Wrapping rest{};
    Floats scale{};
    each_row([&](Wrapping sum, int64_t row, int v) {
      if (v == 0) {
        rest = reinterpret_cast<Wrapping>(SplatInts(zero_points[row] - taken));
        scale = Splat(scales[row]);
      }
      return ToFloats(reinterpret_cast<Ints>(sum - column_sums_[v] * rest)) * scale;
    });
  }

  /// For an epilogue of a residual and bounds at most.
  template <int kVectors, bool kIsWhole>
  [[gnu::always_inline]] void FinishInOnePass(int32_t* sums, int64_t first_row,
                                              int64_t rows) const {
    const Activation& last = to_->floats->last;
    const Floats lowest = Splat(last.clamp.lowest);
    const Floats highest = Splat(last.clamp.highest);
    const bool is_bounded = last.kind == Activation::Kind::Clamp;
    const int64_t first_column = first_column_;
    const int64_t columns = columns_;
    const int64_t stride = to_->output_stride;
    const int64_t residual_stride = to_->residual_stride;
    auto* const output = static_cast<float*>(to_->output);
    const auto* const residual = static_cast<const float*>(to_->residual);
    const auto take = [&](int32_t* /*sum*/, int64_t row, int v,
                          Floats x) __attribute__((always_inline)) {
      const int64_t left = kIsWhole ? kLanes : columns - v * kLanes;
      const int64_t column = first_column + v * kLanes;
      if (left <= 0) {
        return;
      }
      if (residual != nullptr) {
        const float* other = residual + row * residual_stride + column;
        Prefetch(reinterpret_cast<uintptr_t>(other) + rows * residual_stride * sizeof(float));
        x += LoadUpTo(other, left);
      }
      StoreUpTo(output + row * stride + column, is_bounded ? Clamp(x, lowest, highest) : x, left);
    };
    Scale<kVectors>(sums, first_row, rows, take);
  }

  Floats factors_[kMostVectors];
  Floats bias_[kMostVectors];
  Wrapping column_sums_[kMostVectors];
  const Destination* to_;
  int64_t first_column_;
  int64_t columns_;
  bool takes_one_pass_;
};

}  // namespace tenon::cpu::TENON_ISA
