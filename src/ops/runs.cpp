#include "ops/runs.h"

#include <bit>
#include <cmath>

#include "ops/stored_numbers.h"
#include "tenon/backend/quantized.h"

namespace tenon {
namespace {

/// Calls `visit(index, element)`. Dense runs have a loop of their own, which becomes vector code.
[[gnu::always_inline]] inline void ForEachElement(ElementRun run, const auto& visit) {
  if (run.stride == 1) {
    for (int64_t index = 0; index < run.count; ++index) {
      visit(index, run.first + index);
    }
    return;
  }
  for (int64_t index = 0; index < run.count; ++index) {
    visit(index, run.first + index * run.stride);
  }
}

template <class Stored, class Number, class Convert>
void LoadRun(const void* tensor, ElementRun run, Number* numbers, const Convert& convert) {
  CountWork(16 + 8 * run.count);
  if (run.stride == 0 && run.count > 0) {
    std::fill_n(numbers, run.count, convert(LoadElement<Stored>(tensor, run.first)));
    return;
  }
  ForEachElement(run, [=](int64_t index, int64_t element) {
    numbers[index] = convert(LoadElement<Stored>(tensor, element));
  });
}

template <class Number, class Convert>
void StoreRun(const Number* numbers, void* tensor, ElementRun run, const Convert& convert) {
  CountWork(4 * run.count);
  ForEachElement(run, [=](int64_t index, int64_t element) {
    StoreElement(tensor, element, convert(numbers[index]));
  });
}

/// `stored` gives the value to store for each.
template <class Number, class Stored>
void StoreReals(DataType type, const Number* numbers, void* tensor, ElementRun run,
                const Stored& stored) {
  WithStoredReals(type, [&](auto /*element*/, auto /*to_real*/, auto from_real) {
    StoreRun(numbers, tensor, run, [&](Number x) { return from_real(stored(x)); });
  });
}

int64_t RankOfReal(double real) {
  const auto bits = std::bit_cast<int64_t>(real);
  const int64_t size = bits & INT64_MAX;
  return std::isnan(real) ? INT64_MAX : bits < 0 ? -size : size;
}

}  // namespace

RunReader::RunReader(const TensorInfo& info)
    : ElementEncoding(info),
      fits_float_(Type() == DataType::Float32 || IsQuantized() || SizeOf(Type()) <= 2) {}

template <std::floating_point Real>
void RunReader::Read(const void* tensor, ElementRun run, Real* reals) const {
  if (!IsQuantized()) {
    return WithStoredReals(Type(), [&]<class T>(T, auto to_real, auto /*from_real*/) {
      LoadRun<T>(tensor, run, reals, [=](T x) { return static_cast<Real>(to_real(x)); });
    });
  }
  const float scale = Scale(run.first);
  const int32_t zero_point = ZeroPoint(run.first);
  WithStoredIntegers(Type(), [&]<class T>(T, auto to_integer, auto /*from_integer*/) {
    // Vector units convert int32 to float, and seldom int64.
    using Centered = std::conditional_t<sizeof(T) <= 2, int32_t, int64_t>;
    LoadRun<T>(tensor, run, reals, [=](T x) {
      return quantized::Dequantize(
          static_cast<Centered>(WrappingSubtract(to_integer(x), zero_point)), scale);
    });
  });
}

template void RunReader::Read(const void* tensor, ElementRun run, float* reals) const;
template void RunReader::Read(const void* tensor, ElementRun run, double* reals) const;

void RunReader::Read(const void* tensor, ElementRun run, int64_t* centered) const {
  const int32_t zero_point = ZeroPoint(run.first);
  WithStoredIntegers(Type(), [&]<class T>(T, auto to_integer, auto /*from_integer*/) {
    LoadRun<T>(tensor, run, centered,
               [=](T x) { return WrappingSubtract(to_integer(x), zero_point); });
  });
}

void RunReader::ReadRanks(const void* tensor, ElementRun run, int64_t* ranks) const {
  if (IsFloat(Type())) {
    WithStoredReals(Type(), [&]<class T>(T, auto to_real, auto /*from_real*/) {
      LoadRun<T>(tensor, run, ranks, [=](T x) { return RankOfReal(to_real(x)); });
    });
  } else if (SizeOf(Type()) < sizeof(int64_t)) {
    Read(tensor, run, ranks);
  } else {
    const int64_t flip = Type() == DataType::UInt64 ? INT64_MIN : 0;
    LoadRun<int64_t>(tensor, run, ranks, [=](int64_t x) { return x ^ flip; });
  }
}

void RunWriter::Write(const double* reals, void* tensor, ElementRun run) const {
  if (!IsQuantized()) {
    return StoreReals(Type(), reals, tensor, run, [](double x) { return x; });
  }
  StoreReals(Type(), reals, tensor, run,
             [scale = Scale(run.first), zero_point = ZeroPoint(run.first)](double x) {
               const float steps = quantized::QuantizeSteps(static_cast<float>(x), scale);
               return quantized::RoundSteps(steps, zero_point);
             });
}

void RunWriter::Write(const int64_t* centered, void* tensor, ElementRun run) const {
  const int32_t zero_point = ZeroPoint(run.first);
  WithStoredIntegers(Type(), [&](auto /*stored*/, auto /*to_integer*/, auto from_integer) {
    StoreRun(centered, tensor, run,
             [=](int64_t x) { return from_integer(WrappingAdd(x, zero_point)); });
  });
}

void RunWriter::Write(const float* steps, void* tensor, ElementRun run) const {
  StoreReals(Type(), steps, tensor, run, [zero_point = ZeroPoint(run.first)](float x) {
    return quantized::RoundSteps(x, zero_point);
  });
}

}  // namespace tenon
