// Bringing lines of a tensor into lanes for their Fourier transform, and back.
#pragma once

#include "cpu/kernels/movement/transpose.h"
#include "cpu/kernels/rows/byte_rows.h"
#include "cpu/kernels/signal/butterflies.h"
#include "cpu/kernels/vector_math.h"

namespace tenon::cpu::TENON_ISA {

using Complexes = ComplexesOf<float>;

/// Reads `count` adjacent complex numbers, one into each lane.
[[gnu::always_inline]] inline Complexes LoadComplexes(const float* source, int64_t count) {
  const Halves<Floats> parts = LoadHalves<Floats>(source, 0, 2 * count);
  return {Shuffled(parts.low, parts.high, 2 * LaneNumbers()),
          Shuffled(parts.low, parts.high, 2 * LaneNumbers() + 1)};
}

[[gnu::always_inline]] inline void StoreComplexes(float* target, const Complexes& numbers,
                                                  int64_t count) {
  const Ints sources = (LaneNumbers() >> 1) + (LaneNumbers() & 1) * kLanes;
  StoreHalves(target,
              Halves<Floats>{Shuffled(numbers.real, numbers.imaginary, sources),
                             Shuffled(numbers.real, numbers.imaginary, sources + kLanes / 2)},
              2 * count);
}

/// Fills a vector for each part of each of a line's `length` numbers.
inline void GatherLines(const float* input, const FourierLayout from, int64_t lines, int64_t length,
                        Complexes* numbers) {
  auto* vectors = reinterpret_cast<Floats*>(numbers);
  const int64_t given = Least(from.numbers, length);
  const bool is_transposed = from.number_stride == from.parts;
  for (int64_t part = is_transposed && lines < kLanes ? 0 : given * from.parts;
       part < length * from.parts; ++part) {
    vectors[part] = Floats{};
  }
  if (is_transposed) {
    return TransposeWords(
        {lines, given * from.parts, {input, from.line_stride, false}, {}, vectors, kLanes});
  }
  for (int64_t index = 0; index < given; ++index, input += from.number_stride) {
    if (from.parts == 1) {
      vectors[index] = LoadUpTo(input, lines);
    } else {
      numbers[index] = LoadComplexes(input, lines);
    }
  }
}

inline void ScatterLines(const Complexes* numbers, const FourierLayout to, int64_t lines,
                         float* output) {
  const auto* vectors = reinterpret_cast<const Floats*>(numbers);
  if (to.number_stride == to.parts) {
    return TransposeWords(
        {to.numbers * to.parts, lines, {vectors, kLanes, false}, {}, output, to.line_stride});
  }
  for (int64_t index = 0; index < to.numbers; ++index, output += to.number_stride) {
    if (to.parts == 1) {
      StoreUpTo(output, vectors[index], lines);
    } else {
      StoreComplexes(output, numbers[index], lines);
    }
  }
}

/// Real numbers are transformed in pairs, at half the length.
inline bool TakesPairs(const FourierLines& all) {
  return all.from.parts == 1 && all.length % 2 == 0;
}

inline int64_t BufferedNumbers(const FourierLines& all) {
  return Most(TakesPairs(all) ? all.length / 2 + 1 : all.length, all.to.numbers);
}

inline int64_t FourierScratchFloats(const FourierLines& all) {
  return 2 * BufferedNumbers(all) * 2 * kLanes;
}

/// The spectrum of real numbers is its own conjugate, backwards.
inline void MirrorBins(int64_t length, int64_t end, Complexes* bins) {
  for (int64_t bin = length / 2 + 1; bin < end; ++bin) {
    bins[bin] = Conjugate(bins[length - bin]);
  }
}

/// Gives a bin that cancelled to zero a size far below the rounding error. Exported models divide
/// by a bin to find its phase, and count on the noise that Bluestein's method leaves in other
/// runtimes.
inline void LiftZeroBins(int64_t count, Complexes* bins) {
  Floats peak{};
  for (int64_t bin = 0; bin < count; ++bin) {
    peak = Max(Abs(bins[bin].real) + Abs(bins[bin].imaginary), peak);
  }
  const Floats least = peak < kInfinity ? peak * 0x1p-30F : Floats{};
  for (int64_t bin = 0; bin < count; ++bin) {
    const Floats size = Abs(bins[bin].real) + Abs(bins[bin].imaginary);
    bins[bin].real = size == 0.0F ? least : bins[bin].real;
  }
}

/// The inverse transform is the forward one between conjugates. Returns where the results are.
inline Complexes* TransformGathered(const FourierLines& all, FourierBuffers<float> buffers) {
  const int64_t length = all.length;
  Complexes* numbers = buffers.numbers;
  if (TakesPairs(all)) {
    numbers = TransformLanes(length / 2, {all.roots, 2}, buffers).numbers;
    SeparatePairs(length / 2, {all.roots, 1}, numbers);
    MirrorBins(length, all.to.numbers, numbers);
  } else {
    for (int64_t index = length - 1; all.from.parts == 1 && index >= 0; --index) {
      numbers[index] = {reinterpret_cast<const Floats*>(numbers)[index], Floats{}};
    }
    for (int64_t index = 0; all.inverse && index < length; ++index) {
      numbers[index] = Conjugate(numbers[index]);
    }
    MirrorBins(length, all.to.parts == 1 ? length : 0, numbers);
    numbers = TransformLanes(length, {all.roots, 1}, buffers).numbers;
  }
  if (!all.inverse && (length & (length - 1)) != 0) {
    LiftZeroBins(all.to.numbers, numbers);
  }
  const auto divisor = static_cast<float>(length);
  for (int64_t index = 0; all.inverse && index < all.to.numbers; ++index) {
    if (all.to.parts == 1) {
      reinterpret_cast<Floats*>(numbers)[index] = numbers[index].real / divisor;
    } else {
      numbers[index] = {numbers[index].real / divisor, numbers[index].imaginary / -divisor};
    }
  }
  return numbers;
}

inline void TransformLines(const FourierLines& shared) {
  const FourierLines all = shared;
  auto* buffer = reinterpret_cast<Complexes*>(all.scratch);
  for (int64_t first = 0; first < all.lines; first += kLanes) {
    const int64_t lines = Least(kLanes, all.lines - first);
    const int64_t target = first * all.to.line_stride;
    GatherLines(all.input + first * all.from.line_stride, all.from, lines, all.length, buffer);
    Complexes* results = TransformGathered(all, {buffer, buffer + BufferedNumbers(all)});
    for (int64_t bin = 0; all.factors != nullptr && bin < all.to.numbers; ++bin) {
      results[bin] =
          results[bin] * LoadComplexes(all.factors + target + bin * all.to.number_stride, lines);
    }
    ScatterLines(results, all.to, lines, all.output + target);
  }
}

inline void TransformDoubleRows(const DoubleRows& shared) {
  const DoubleRows all = shared;
  const int64_t half = all.length / 2;
  auto* const numbers = reinterpret_cast<ComplexesOf<double>*>(all.scratch);
  auto* const samples = reinterpret_cast<HalfDoubles*>(numbers);
  const int64_t given = Least(all.given, all.length);
  for (int64_t index = 0; index < given; ++index) {
    HalfDoubles vector;
    TENON_UNROLL
    for (int lane = 0; lane < kLanes / 2; ++lane) {
      vector[lane] = all.input[Least(lane, all.rows - 1) * all.given + index];
    }
    samples[index] = vector;
  }
  std::memset(static_cast<void*>(samples + given), 0, (all.length - given) * sizeof(HalfDoubles));
  ComplexesOf<double>* const bins =
      TransformLanes<double>(half, {all.roots, 2}, {numbers, numbers + half + 1}).numbers;
  SeparatePairs(half, {all.roots, 1}, bins);
  const auto* const parts = reinterpret_cast<const double*>(bins);
  double* output = all.output;
  for (int64_t row = 0; row < all.rows; ++row) {
    for (int64_t part = 0; part < 2 * (half + 1); part += 2, output += 2) {
      output[0] = parts[part * (kLanes / 2) + row];
      output[1] = parts[(part + 1) * (kLanes / 2) + row];
    }
  }
}

}  // namespace tenon::cpu::TENON_ISA
