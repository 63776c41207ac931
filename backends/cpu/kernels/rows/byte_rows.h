// Elementwise kernels on 8-bit values, and the steps that all integer kernels share.
#pragma once

#include "cpu/kernels/kernel_table.h"
#include "cpu/kernels/vector.h"

namespace tenon::cpu::TENON_ISA {

/// `kByteLanes` values in two vectors.
template <class Vector>
struct Halves {
  Vector low;
  Vector high;
};

/// As one copy, g++ would move them in quarters, which stalls the loads that then read the halves.
template <class Vector>
Halves<Vector> LoadBoth(const void* source) {
  return {Load<Vector>(source), Load<Vector>(static_cast<const char*>(source) + sizeof(Vector))};
}

/// `kLanes` bytes.
using HalfBytes = uint8_t __attribute__((vector_size(kLanes)));
/// `kLanes` elements of 16 bits.
using HalfShorts = uint16_t __attribute__((vector_size(2 * kLanes)));

template <int kHalf>
[[gnu::always_inline]] inline HalfBytes HalfOf(Bytes bytes) {
  return Load<HalfBytes>(reinterpret_cast<const char*>(&bytes) + kHalf * kLanes);
}

/// `kLanes` bytes from each place.
[[gnu::always_inline]] inline Bytes JoinHalves(const uint8_t* low, const uint8_t* high) {
  ByteWords words{};
  TENON_UNROLL
  for (int word = 0; word < kByteLanes / 8; ++word) {
    words[word] = kLanes < 8          ? Load<uint32_t>(low) | uint64_t{Load<uint32_t>(high)} << 32
                  : 8 * word < kLanes ? Load<uint64_t>(low + 8 * word)
                                      : Load<uint64_t>(high + 8 * word - kLanes);
  }
  return reinterpret_cast<Bytes>(words);
}

inline Halves<Floats> Scale(Halves<Ints> values, Halves<Floats> scales) {
  return {ToFloats(values.low) * scales.low, ToFloats(values.high) * scales.high};
}

inline Halves<Floats> Scale(Halves<Ints> values, float scale) {
  return Scale(values, {Splat(scale), Splat(scale)});
}

/// Reads min(`count`, `kByteLanes`) elements of four bytes. A null `source` gives zeros.
template <class Vector>
[[gnu::always_inline]] inline Halves<Vector> LoadHalves(const void* source, int64_t first,
                                                        int64_t count) {
  Halves<Vector> halves{};
  if (source != nullptr) {
    const float* words = static_cast<const float*>(source) + first;
    halves.low = reinterpret_cast<Vector>(LoadUpTo(words, count));
    if (count > kLanes) {
      halves.high = reinterpret_cast<Vector>(LoadUpTo(words + kLanes, count - kLanes));
    }
  }
  return halves;
}

/// Writes as many.
template <class Element, class Vector>
[[gnu::always_inline]] inline void StoreHalves(Element* target, Halves<Vector> halves,
                                               int64_t count) {
  StoreUpTo(target, halves.low, count);
  if (count > kLanes) {
    StoreUpTo(target + kLanes, halves.high, count - kLanes);
  }
}

/// A `ByteFormat` in registers. Each function gives the values less the zero point.
class Widener {
 public:
  explicit Widener(const ByteFormat& format)
      : flip_(format.flip + Bytes{}),
        shorts_(SplatShorts(format.offset)),
        ints_(SplatInts(format.offset)) {}

  Shorts ToShorts(Bytes bytes) const { return Widen(bytes ^ flip_) - shorts_; }
  Shorts ForPairing(Bytes bytes) const { return WidenForPairing(bytes ^ flip_) - shorts_; }
  Halves<Ints> ToInts(Bytes bytes) const {
    return {WidenLow(bytes ^ flip_) - ints_, WidenHigh(bytes ^ flip_) - ints_};
  }

 private:
  Bytes flip_;
  Shorts shorts_;
  Ints ints_;
};

/// A `Narrowing` in registers.
class Narrower {
 public:
  explicit Narrower(const Narrowing& narrowing)
      : highest_(Splat(static_cast<float>(narrowing.highest - narrowing.zero_point))),
        lowest_(SplatShorts(narrowing.lowest - narrowing.zero_point)),
        zero_point_(SplatShorts(narrowing.zero_point)) {}

  /// The upper bound comes first, in floats, since a conversion that overflows turns negative.
  Bytes operator()(Halves<Floats> values) const {
    return Narrow(RoundToInts(Min(values.low, highest_)), RoundToInts(Min(values.high, highest_)),
                  lowest_, zero_point_);
  }

 private:
  Floats highest_;
  Shorts lowest_;
  Shorts zero_point_;
};

/// An `IntegerEpilogue` with a residual, in registers.
class ResidualAdder {
 public:
  explicit ResidualAdder(const IntegerEpilogue& epilogue)
      : lowest_(Splat(static_cast<float>(epilogue.sums.lowest - epilogue.sums.zero_point))),
        highest_(Splat(static_cast<float>(epilogue.sums.highest - epilogue.sums.zero_point))),
        sum_scale_(Splat(epilogue.add.a_scale)),
        residual_scale_(Splat(epilogue.add.b_scale)),
        widen_(epilogue.add.b),
        narrow_(epilogue.add.result) {}

  /// `steps` are scaled sums.
  Bytes operator()(Halves<Floats> steps, Bytes residual) const {
    const Halves<Ints> other = widen_.ToInts(residual);
    return narrow_({Add(steps.low, other.low), Add(steps.high, other.high)});
  }

 private:
  Floats Add(Floats steps, Ints other) const {
    return ToFloats(RoundToInts(Clamp(steps, lowest_, highest_))) * sum_scale_ +
           ToFloats(other) * residual_scale_;
  }

  Floats lowest_;
  Floats highest_;
  Floats sum_scale_;
  Floats residual_scale_;
  Widener widen_;
  Narrower narrow_;
};

/// Calls `step(input, output, left)` for every `kByteLanes` columns, where `left` remain in the
/// row.
template <class Input, class Output, class Step>
void ForEachByteVector(const Rows rows, const Step step) {
  for (int64_t row = 0; row < rows.rows; ++row) {
    const Input* input = static_cast<const Input*>(rows.a.data) + row * rows.a.row_stride;
    Output* output = static_cast<Output*>(rows.output) + row * rows.output_stride;
    for (int64_t column = 0; column < rows.columns; column += kByteLanes) {
      step(input + column, output + column, rows.columns - column);
    }
  }
}

inline void Quantize(float scale, const Narrowing& narrowing, const Rows& rows) {
  const auto divide = [scale](Floats x) { return IsNan(x) ? Floats{} : x / scale; };
  ForEachByteVector<float, uint8_t>(rows, [divide, narrow = Narrower(narrowing)](
                                              const float* input, uint8_t* output, int64_t left) {
    const Halves<Floats> x = LoadHalves<Floats>(input, 0, left);
    StoreUpTo(output, narrow({divide(x.low), divide(x.high)}), left);
  });
}

inline void Dequantize(const ByteFormat& format, float scale, const Rows& rows) {
  ForEachByteVector<uint8_t, float>(
      rows, [scale, widen = Widener(format)](const uint8_t* input, float* output, int64_t left) {
        StoreHalves(output, Scale(widen.ToInts(LoadUpTo(input, left)), scale), left);
      });
}

inline void Requantize(const ByteFormat& format, float scale, const Narrowing& narrowing,
                       const Rows& rows) {
  ForEachByteVector<uint8_t, uint8_t>(
      rows, [scale, widen = Widener(format), narrow = Narrower(narrowing)](
                const uint8_t* input, uint8_t* output, int64_t left) {
        StoreUpTo(output, narrow(Scale(widen.ToInts(LoadUpTo(input, left)), scale)), left);
      });
}

template <class Function>
void ZipBytes(const ByteArithmetic& arithmetic, const Rows rows, const Function function) {
  const Widener widen_a(arithmetic.a);
  const Widener widen_b(arithmetic.b);
  const Narrower narrow(arithmetic.result);
  for (int64_t row = 0; row < rows.rows; ++row) {
    const uint8_t* a = static_cast<const uint8_t*>(rows.a.data) + row * rows.a.row_stride;
    const uint8_t* b = static_cast<const uint8_t*>(rows.b.data) + row * rows.b.row_stride;
    uint8_t* output = static_cast<uint8_t*>(rows.output) + row * rows.output_stride;
    for (int64_t column = 0; column < rows.columns; column += kByteLanes) {
      const int64_t left = rows.columns - column;
      const auto x = widen_a.ToInts(rows.a.repeats ? *a + Bytes{} : LoadUpTo(a + column, left));
      const auto y = widen_b.ToInts(rows.b.repeats ? *b + Bytes{} : LoadUpTo(b + column, left));
      StoreUpTo(output + column, narrow({function(x.low, y.low), function(x.high, y.high)}), left);
    }
  }
}

inline void CombineBytes(const ByteArithmetic& arithmetic, const Rows& rows) {
  const Floats a_scale = Splat(arithmetic.a_scale);
  const Floats b_scale = Splat(arithmetic.b_scale);
  if (arithmetic.multiply) {
    ZipBytes(arithmetic, rows, [=](Ints a, Ints b) { return ToFloats(a * b) * a_scale; });
  } else {
    ZipBytes(arithmetic, rows,
             [=](Ints a, Ints b) { return ToFloats(a) * a_scale + ToFloats(b) * b_scale; });
  }
}

}  // namespace tenon::cpu::TENON_ISA
