#include "ops/fourier.h"

#include <algorithm>
#include <bit>
#include <complex>
#include <numbers>

#include "base/arithmetic.h"
#include "base/interruption.h"
#include "base/memory_budget.h"
#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/validation.h"

namespace tenon {
namespace {

using Complex = std::complex<double>;

/// Keeps the squares of positions within an int64.
constexpr int64_t kMaxLength = int64_t{1} << 30;

/// Without the standard product's recovery of infinities, which is a call for each element.
Complex Times(Complex a, Complex b) {
  return {a.real() * b.real() - a.imag() * b.imag(), a.real() * b.imag() + a.imag() * b.real()};
}

/// The forward transform of a length that is a power of two.
class Butterflies {
 public:
  explicit Butterflies(int64_t length) : roots_(length / 2) {
    for (int64_t step = 0; step < std::ssize(roots_); ++step) {
      roots_[step] = RootOfUnity(step, length);
    }
  }

  void Apply(std::span<Complex> line) const {
    ReverseBits(line);
    for (size_t half = 1; half < line.size(); half *= 2) {
      const size_t stride = roots_.size() / half;
      for (size_t start = 0; start < line.size(); start += 2 * half) {
        meter_.Count(8 * half);
        for (size_t step = 0; step < half; ++step) {
          const Complex odd = Times(line[start + half + step], roots_[step * stride]);
          line[start + half + step] = line[start + step] - odd;
          line[start + step] += odd;
        }
      }
    }
  }

 private:
  void ReverseBits(std::span<Complex> line) const {
    for (size_t index = 1, reversed = 0; index < line.size(); ++index) {
      meter_.Count(16);
      size_t bit = line.size();
      do {
        bit /= 2;
        reversed ^= bit;
      } while ((reversed & bit) == 0);
      if (index < reversed) {
        std::swap(line[index], line[reversed]);
      }
    }
  }

  BudgetedVector<Complex> roots_;
  WorkMeter meter_;
};

/// The forward transform of any one length.
class Transform {
 public:
  explicit Transform(int64_t length)
      : bluestein_(std::has_single_bit<uint64_t>(length) ? ChirpFilter() : ChirpFilter(length)),
        work_(bluestein_.filter.size()),
        butterflies_(work_.empty() ? length : std::ssize(work_)) {}

  void Apply(std::span<Complex> line) {
    if (work_.empty()) {
      butterflies_.Apply(line);
      return;
    }
    std::ranges::fill(work_, Complex());
    std::ranges::transform(line, bluestein_.chirp, work_.begin(), Times);
    butterflies_.Apply(work_);
    // The inverse transform is the forward one between conjugates.
    for (size_t bin = 0; bin < work_.size(); ++bin) {
      work_[bin] = std::conj(Times(work_[bin], bluestein_.filter[bin]));
    }
    butterflies_.Apply(work_);
    for (size_t bin = 0; bin < line.size(); ++bin) {
      line[bin] = Times(std::conj(work_[bin]), bluestein_.chirp[bin]);
    }
  }

 private:
  ChirpFilter bluestein_;
  BudgetedVector<Complex> work_;
  Butterflies butterflies_;
};

std::optional<int> SignalAxis(const Operands& inputs, int rank) {
  const std::optional<int64_t> given = inputs.Has(2) ? OneInteger(inputs[2], "the axis") : -2;
  if (!given) {
    return std::nullopt;
  }
  const int axis = NormalizeAxis(*given, rank);
  Require(axis < rank - 1, "the last axis holds the parts of a number, and not a signal");
  return axis;
}

/// May be `Shape::kUnknown`. `size` is the data's on the signal's axis.
int64_t SignalLength(const ops::FourierTransform& op, const Operands& inputs, int64_t size) {
  int64_t length = size;
  if (inputs.Has(1)) {
    length = OneSize(inputs[1], "the length");
  } else if (op.inverse && op.one_sided && size > 0) {
    length = CheckedMultiply(size - 1, 2);
  }
  Require(length != 0, "the length of the transform is 0");
  RequireSupported(length <= kMaxLength, "a transform of length {} is not supported", length);
  return length;
}

std::vector<TensorInfo> InferFourier(const Operator& op, const Operands& inputs) {
  const auto& options = op.As<ops::FourierTransform>();
  const TensorInfo& data = inputs[0].Info();
  RequireFloats(data);
  if (!data.shape.HasRank()) {
    return {data};
  }
  const int last = data.shape.Rank() - 1;
  Require(last > 0 && (MayBeEqual(data.shape[last], 1) || data.shape[last] == 2),
          "the data {} needs a signal's axis and a last axis of 1 or 2", data.shape);
  Require(!options.one_sided || MayBeEqual(data.shape[last], options.inverse ? 2 : 1),
          "a one-sided transform is from real numbers or back to them, and the data is {}", data);
  Shape shape = Shape::OfRank(last + 1);
  if (const std::optional<int> axis = SignalAxis(inputs, last + 1)) {
    shape = data.shape;
    const int64_t length = SignalLength(options, inputs, shape[*axis]);
    shape[*axis] = options.one_sided && !options.inverse && length > 0 ? length / 2 + 1 : length;
  }
  shape[last] = options.one_sided && options.inverse ? 1 : 2;
  return {WithShape(data, shape)};
}

/// The lines along `axis`, counted in numbers and not in their parts.
AxisSplit SplitNumbers(Shape shape, int axis) {
  shape[shape.Rank() - 1] = 1;
  return SplitAtAxis(shape, axis);
}

void EvaluateFourier(const Operator& op, const Operands& inputs,
                     std::span<const MutableTensorView> outputs) {
  const auto& options = op.As<ops::FourierTransform>();
  const Shape& shape = inputs[0].GetShape();
  const auto [length, from, to] = ResolveFourier(options, inputs, outputs[0].GetShape());
  const int64_t parts = shape[shape.Rank() - 1];
  const bool to_real = options.one_sided && options.inverse;
  // The inverse transform is the forward one between conjugates.
  const double sign = options.inverse ? -1 : 1;
  const double divisor = options.inverse ? static_cast<double>(length) : 1;
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  Transform transform(length);
  BudgetedVector<Complex> numbers(length);
  for (int64_t line = 0; line < from.outer * from.inner; ++line) {
    std::ranges::fill(numbers, Complex());
    for (int64_t step = 0; step < std::min(from.length, length); ++step) {
      const int64_t index = from.Index(line, step) * parts;
      numbers[step] = {reader.Real(index), parts == 2 ? sign * reader.Real(index + 1) : 0};
    }
    for (int64_t bin = length / 2 + 1; to_real && bin < length; ++bin) {
      numbers[bin] = std::conj(numbers[length - bin]);
    }
    transform.Apply(numbers);
    for (int64_t step = 0; step < to.length; ++step) {
      const int64_t index = to.Index(line, step) * (to_real ? 1 : 2);
      writer.SetReal(index, numbers[step].real() / divisor);
      if (!to_real) {
        writer.SetReal(index + 1, sign * numbers[step].imag() / divisor);
      }
    }
  }
}

}  // namespace

FourierGeometry ResolveFourier(const ops::FourierTransform& op, const Operands& inputs,
                               const Shape& result) {
  const Shape& shape = inputs[0].GetShape();
  const int axis = *SignalAxis(inputs, shape.Rank());
  return {SignalLength(op, inputs, shape[axis]), SplitNumbers(shape, axis),
          SplitNumbers(result, axis)};
}

Complex RootOfUnity(int64_t step, int64_t period) {
  CountWork(100);
  constexpr std::array<Complex, 4> kQuarters = {{{1, 0}, {0, -1}, {-1, 0}, {0, 1}}};
  const double rest = static_cast<double>(4 * step % period) / static_cast<double>(period);
  return Times(kQuarters[4 * step / period % 4], std::polar(1.0, -std::numbers::pi / 2 * rest));
}

ChirpFilter::ChirpFilter(int64_t length)
    : chirp(length), filter(std::bit_ceil<uint64_t>(2 * length - 1)) {
  const int64_t size = std::ssize(filter);
  for (int64_t step = 0; step < length; ++step) {
    chirp[step] = RootOfUnity(step * step % (2 * length), 2 * length);
    filter[step] = std::conj(chirp[step]) / static_cast<double>(size);
    filter[(size - step) % size] = filter[step];
  }
  Butterflies(size).Apply(filter);
}

const OperatorDefinition& ops::FourierTransform::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "FourierTransform",
                                                  .max_inputs = 3,
                                                  .shape_operands = 0b110,
                                                  .infer = InferFourier,
                                                  .evaluate = EvaluateFourier};
  return kDefinition;
}

}  // namespace tenon
