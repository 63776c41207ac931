// Fourier transforms. The kernel takes a line in each lane, so a transform either has
// many short lines, or makes them of one long one.
#include "ops/fourier.h"

#include <algorithm>
#include <bit>
#include <cmath>

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

using ComplexFloat = std::complex<float>;
using ComplexFloats = BudgetedVector<ComplexFloat>;

/// The buffers of a longer line in each lane would not fit the second-level cache.
constexpr int64_t kMostNumbersInLanes = 2048;

/// Without the standard product's recovery of infinities, which is a call for each element.
ComplexFloat PlainProduct(ComplexFloat a, ComplexFloat b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

template <class Complex = ComplexFloat>
BudgetedVector<Complex> RootsOfUnity(int64_t length) {
  BudgetedVector<Complex> roots(length);
  for (int64_t step = 0; step < length; ++step) {
    roots[step] =
        2 * step > length ? std::conj(roots[length - step]) : Complex(RootOfUnity(step, length));
  }
  return roots;
}

bool HasSmallFactors(int64_t length) {
  for (int factor = 2; factor <= kLargestFourierRadix; ++factor) {
    while (length % factor == 0) {
      length /= factor;
    }
  }
  return length == 1;
}

double CyclesOfVector(int64_t length) {
  return 100 + 20 * static_cast<double>(length);
}

/// Transforms `groups` sets of `lines` evenly spaced lines each.
class LineTransforms {
 public:
  LineTransforms(const KernelTable& kernels, const FourierLines& lines, int64_t groups)
      : kernels_(kernels), all_(lines), groups_(groups), roots_(RootsOfUnity(lines.length)) {}

  size_t ScratchBytes() const { return kernels_.fourier_scratch_floats(all_) * sizeof(float); }
  double Cycles() const {
    return CyclesOfVector(all_.length) * static_cast<double>(groups_ * Vectors());
  }

  /// `factors` may be null, and `scratch_of(thread)` gives a thread its scratch.
  void Run(ThreadPool& pool, int threads, const float* input, const float* factors, float* output,
           const auto& scratch_of) const {
    RunThreadRanges(pool, threads, groups_ * Vectors(), CyclesOfVector(all_.length),
                    [&](int64_t begin, int64_t end, int thread) {
                      FourierLines some = all_;
                      some.roots = reinterpret_cast<const float*>(roots_.data());
                      some.scratch = reinterpret_cast<float*>(scratch_of(thread));
                      for (int64_t vector = begin; vector < end; ++vector) {
                        const int64_t first = vector % Vectors() * kernels_.lanes;
                        const auto offset = [&](const FourierLayout& layout) {
                          return vector / Vectors() * all_.lines * layout.numbers * layout.parts +
                                 first * layout.line_stride;
                        };
                        some.lines = std::min(kernels_.lanes, all_.lines - first);
                        some.input = input + offset(all_.from);
                        some.output = output + offset(all_.to);
                        some.factors = factors != nullptr ? factors + offset(all_.to) : nullptr;
                        kernels_.transform_lines(some);
                      }
                    });
  }

 private:
  int64_t Vectors() const { return DivideRoundingUp(all_.lines, kernels_.lanes); }

  const KernelTable& kernels_;
  FourierLines all_;
  int64_t groups_;
  ComplexFloats roots_;
};

/// A dense tensor's lines, as groups of adjacent ones, or as one group of rows.
FourierLayout LayoutOfLines(const AxisSplit& split, int64_t parts) {
  return {split.length, parts, (split.inner == 1 ? split.length : 1) * parts, split.inner * parts};
}

int64_t LinesInGroup(const AxisSplit& split) {
  return split.inner == 1 ? split.outer : split.inner;
}

class FourierOfManyLines final : public Routine {
 public:
  FourierOfManyLines(const Request& request, const FourierGeometry& geometry)
      : Routine("fourier_f32", request),
        transforms_(
            Kernels(),
            {geometry.length, nullptr, LayoutOfLines(geometry.from, request.inputs[0].Channels()),
             LayoutOfLines(geometry.to, request.outputs[0].Channels()),
             request.layer.Op().As<ops::FourierTransform>().inverse, LinesInGroup(geometry.to)},
            geometry.to.inner == 1 ? 1 : geometry.to.outer),
        threads_(ThreadsFor(Pool(), transforms_.Cycles())),
        parts_(Scratch().ReserveForEach(threads_, transforms_.ScratchBytes())) {}

  void Run(const Addresses& addresses) const override {
    transforms_.Run(Pool(), threads_, reinterpret_cast<const float*>(addresses.inputs[0]), nullptr,
                    reinterpret_cast<float*>(addresses.outputs[0]),
                    [&](int thread) { return parts_.Of(addresses.scratch, thread); });
  }

 private:
  LineTransforms transforms_;
  int threads_;
  ThreadParts parts_;
};

/// The forward transform of one complex line, seen as a matrix: its columns are transformed and
/// twiddled, and then its rows, whose results are stored as columns.
class MatrixTransform {
 public:
  MatrixTransform(const KernelTable& kernels, int64_t length)
      : height_(NearestToRoot(length)),
        width_(length / height_),
        columns_(kernels, {height_, nullptr, Columns(height_), Columns(height_), false, width_}, 1),
        rows_(kernels,
              {width_, nullptr, {width_, 2, 2 * width_, 2}, Columns(width_), false, height_}, 1),
        twiddles_(length) {
    const ComplexFloats roots = RootsOfUnity(length);
    for (int64_t row = 0; row < height_; ++row) {
      CountWork(8 * width_);
      for (int64_t column = 0; column < width_; ++column) {
        twiddles_[row * width_ + column] = roots[row * column];
      }
    }
  }

  int64_t Length() const { return height_ * width_; }
  size_t ScratchBytes() const { return std::max(columns_.ScratchBytes(), rows_.ScratchBytes()); }
  double Cycles() const { return columns_.Cycles() + rows_.Cycles(); }

  /// In place, through a second line that follows it.
  void Run(ThreadPool& pool, int threads, ComplexFloat* line, const auto& scratch_of) const {
    auto* floats = reinterpret_cast<float*>(line);
    float* spare = floats + 2 * Length();
    columns_.Run(pool, threads, floats, reinterpret_cast<const float*>(twiddles_.data()), spare,
                 scratch_of);
    rows_.Run(pool, threads, spare, nullptr, floats, scratch_of);
  }

 private:
  /// The largest factor that is not above the square root.
  static int64_t NearestToRoot(int64_t length) {
    auto factor = static_cast<int64_t>(std::sqrt(length));
    while (length % factor != 0) {
      --factor;
    }
    return factor;
  }

  FourierLayout Columns(int64_t numbers) const { return {numbers, 2, 2, 2 * Length() / numbers}; }

  int64_t height_;
  int64_t width_;
  LineTransforms columns_;
  LineTransforms rows_;
  ComplexFloats twiddles_;
};

/// For lines that are few or long, or whose length has a large prime factor. Threads take a line
/// each, or share the steps of a very long one.
class FourierLineByLine final : public Routine {
 public:
  FourierLineByLine(const Request& request, const FourierGeometry& geometry,
                    const ChirpFilter& bluestein)
      : Routine(bluestein.chirp.empty() ? "fourier_long_f32" : "fourier_chirp_f32", request),
        geometry_(geometry),
        is_inverse_(request.layer.Op().As<ops::FourierTransform>().inverse),
        input_parts_(request.inputs[0].Channels()),
        output_parts_(request.outputs[0].Channels()),
        chirp_(bluestein.chirp.begin(), bluestein.chirp.end()),
        filter_(bluestein.filter.begin(), bluestein.filter.end()),
        transform_(Kernels(), chirp_.empty() ? geometry.length : std::ssize(filter_)),
        shares_lines_(transform_.Length() >= kLeastSharedLength),
        threads_(ThreadsFor(Pool(), CyclesOfLine() * static_cast<double>(Lines()))),
        buffers_(Scratch().ReserveForEach(shares_lines_ ? 1 : threads_,
                                          2 * transform_.Length() * sizeof(ComplexFloat))),
        parts_(Scratch().ReserveForEach(threads_, transform_.ScratchBytes())) {}

  void Run(const Addresses& addresses) const override {
    RunThreadRanges(Pool(), shares_lines_ ? 1 : threads_, Lines(), CyclesOfLine(),
                    [&](int64_t begin, int64_t end, int thread) {
                      for (int64_t line = begin; line < end; ++line) {
                        RunLine(addresses, line, thread);
                      }
                    });
  }

 private:
  static constexpr int64_t kLeastSharedLength = 1 << 15;

  int64_t Lines() const { return geometry_.to.outer * geometry_.to.inner; }
  double CyclesOfLine() const { return transform_.Cycles() * (chirp_.empty() ? 2 : 4); }

  static void ForEachNumber(int64_t begin, int64_t end, const auto& visit) {
    ForEachPiece(begin, end, 4, [visit](int64_t first, int64_t last) {
      for (int64_t index = first; index < last; ++index) {
        visit(index);
      }
    });
  }

  /// The inverse transform is the forward one between conjugates.
  void Load(const float* input, ComplexFloat* numbers) const {
    const int64_t length = geometry_.length;
    const int64_t given = std::min(geometry_.from.length, length);
    const int64_t stride = geometry_.from.inner * input_parts_;
    if (input_parts_ == 1) {
      ForEachNumber(0, given, [=](int64_t at) { numbers[at] = input[at * stride]; });
    } else {
      ForEachNumber(0, given, [=, sign = is_inverse_ ? -1.0F : 1.0F](int64_t at) {
        numbers[at] = {input[at * stride], sign * input[at * stride + 1]};
      });
    }
    ForEachNumber(given, transform_.Length(), [=](int64_t at) { numbers[at] = 0; });
    if (output_parts_ == 1) {
      ForEachNumber(length / 2 + 1, length,
                    [=](int64_t at) { numbers[at] = std::conj(numbers[length - at]); });
    }
  }

  void Store(const ComplexFloat* numbers, float* output) const {
    const int64_t count = geometry_.to.length;
    const int64_t stride = geometry_.to.inner * output_parts_;
    const auto divisor = static_cast<float>(geometry_.length);
    if (output_parts_ == 1) {
      ForEachNumber(0, count,
                    [=](int64_t at) { output[at * stride] = numbers[at].real() / divisor; });
      return;
    }
    ForEachNumber(0, count, [=, is_inverse = is_inverse_](int64_t at) {
      const ComplexFloat number = is_inverse ? std::conj(numbers[at]) / divisor : numbers[at];
      output[at * stride] = number.real();
      output[at * stride + 1] = number.imag();
    });
  }

  /// As the kernel does for a whole line, and for its reason.
  void LiftZeroBins(ComplexFloat* bins) const {
    const int64_t count = geometry_.to.length;
    float peak = 0;
    ForEachNumber(0, count, [&](int64_t at) {
      peak = std::max(peak, std::abs(bins[at].real()) + std::abs(bins[at].imag()));
    });
    const float least = std::isfinite(peak) ? peak * 0x1p-30F : 0;
    ForEachNumber(0, count, [=](int64_t at) { bins[at] = bins[at] == 0.0F ? least : bins[at]; });
  }

  void RunLine(const Addresses& addresses, int64_t line, int thread) const {
    auto* numbers = reinterpret_cast<ComplexFloat*>(buffers_.Of(addresses.scratch, thread));
    const auto transform = [&] {
      transform_.Run(Pool(), shares_lines_ ? threads_ : 1, numbers,
                     [&](int helper) { return parts_.Of(addresses.scratch, thread + helper); });
    };
    Load(reinterpret_cast<const float*>(addresses.inputs[0]) +
             geometry_.from.Index(line, 0) * input_parts_,
         numbers);
    ForEachNumber(0, std::ssize(chirp_), [=, chirp = chirp_.data()](int64_t at) {
      numbers[at] = PlainProduct(numbers[at], chirp[at]);
    });
    transform();
    if (!chirp_.empty()) {
      ForEachNumber(0, std::ssize(filter_), [=, filter = filter_.data()](int64_t at) {
        numbers[at] = std::conj(PlainProduct(numbers[at], filter[at]));
      });
      transform();
      ForEachNumber(0, geometry_.to.length, [=, chirp = chirp_.data()](int64_t at) {
        numbers[at] = PlainProduct(std::conj(numbers[at]), chirp[at]);
      });
    }
    if (!is_inverse_ && !std::has_single_bit<uint64_t>(geometry_.length)) {
      LiftZeroBins(numbers);
    }
    Store(numbers, reinterpret_cast<float*>(addresses.outputs[0]) +
                       geometry_.to.Index(line, 0) * output_parts_);
  }

  FourierGeometry geometry_;
  bool is_inverse_;
  int64_t input_parts_;
  int64_t output_parts_;
  /// Both are empty if the length has only small factors.
  ComplexFloats chirp_;
  ComplexFloats filter_;
  MatrixTransform transform_;
  bool shares_lines_;
  int threads_;
  ThreadParts buffers_;
  ThreadParts parts_;
};

/// Spectrograms in float64, whose logarithms would magnify float32's noise in quiet bins.
class FourierOfDoubleRows final : public Routine {
 public:
  static bool Suits(const Request& request, const FourierGeometry& geometry) {
    const auto& op = request.layer.Op().As<ops::FourierTransform>();
    return request.inputs[0].info.type == DataType::Float64 && op.one_sided && !op.inverse &&
           geometry.from.inner == 1 && std::has_single_bit<uint64_t>(geometry.length) &&
           geometry.length > 1 && geometry.length <= 2 * kMostNumbersInLanes;
  }

  FourierOfDoubleRows(const Request& request, const FourierGeometry& geometry)
      : Routine("fourier_f64", request),
        geometry_(geometry),
        lanes_(Kernels().lanes / 2),
        vectors_(DivideRoundingUp(geometry.to.outer, lanes_)),
        roots_(RootsOfUnity<std::complex<double>>(geometry.length)),
        threads_(
            ThreadsFor(Pool(), CyclesOfVector(geometry.length) * static_cast<double>(vectors_))),
        parts_(
            Scratch().ReserveForEach(threads_, 4 * geometry.to.length * lanes_ * sizeof(double))) {}

  void Run(const Addresses& addresses) const override {
    const auto run = [&](int64_t begin, int64_t end, int thread) {
      for (int64_t row = begin * lanes_; row < end * lanes_; row += lanes_) {
        Kernels().transform_double_rows(
            {geometry_.length, reinterpret_cast<const double*>(roots_.data()),
             std::min(lanes_, geometry_.to.outer - row), geometry_.from.length,
             reinterpret_cast<const double*>(addresses.inputs[0]) + row * geometry_.from.length,
             reinterpret_cast<double*>(addresses.outputs[0]) + 2 * row * geometry_.to.length,
             parts_.Of(addresses.scratch, thread)});
      }
    };
    RunThreadRanges(Pool(), threads_, vectors_, CyclesOfVector(geometry_.length), run);
  }

 private:
  FourierGeometry geometry_;
  int64_t lanes_;
  int64_t vectors_;
  BudgetedVector<std::complex<double>> roots_;
  int threads_;
  ThreadParts parts_;
};

std::unique_ptr<Routine> PlanFourier(const Request& request) {
  if (request.inputs[0].info.shape.ElementCount() == 0) {
    return kSharedKernel.plan(request);
  }
  const FourierGeometry geometry =
      ResolveFourier(request.layer.Op().As<ops::FourierTransform>(),
                     Request::ShapeOperands(request).Get(), request.outputs[0].info.shape);
  if (!IsFloat32(request.inputs[0].info)) {
    return FourierOfDoubleRows::Suits(request, geometry)
               ? std::make_unique<FourierOfDoubleRows>(request, geometry)
               : kSharedKernel.plan(request);
  }
  const int64_t length = geometry.length;
  if (!HasSmallFactors(length)) {
    return std::make_unique<FourierLineByLine>(request, geometry, ChirpFilter(length));
  }
  const bool takes_pairs = request.inputs[0].Channels() == 1 && length % 2 == 0;
  const bool fills_lanes = 4 * LinesInGroup(geometry.to) > request.resources.kernels.lanes &&
                           (takes_pairs ? length / 2 : length) <= kMostNumbersInLanes;
  if (fills_lanes || length <= kLargestFourierRadix) {
    return std::make_unique<FourierOfManyLines>(request, geometry);
  }
  return std::make_unique<FourierLineByLine>(request, geometry, ChirpFilter());
}

}  // namespace

const Implementation kFourierTransform{SupportsAny, PlanFourier};

}  // namespace tenon::cpu
