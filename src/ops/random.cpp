#include "tenon/ops/random.h"

#include <unistd.h>

#include <algorithm>
#include <cmath>
#include <random>

#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/validation.h"

namespace tenon {
namespace {

/// The Mersenne Twister, with distributions of its own: the standard library's differ between
/// libraries. At a position of zeros, a seed below 2^32 gives the numbers of NumPy's `RandomState`,
/// which ONNX's reference implementation uses.
class Generator {
 public:
  Generator(uint64_t seed, std::span<const int64_t> position) : bits_(static_cast<uint32_t>(seed)) {
    std::vector<uint64_t> halves = {seed, seed >> 32};
    const bool is_first = std::ranges::all_of(position, [](int64_t step) { return step == 0; });
    for (const uint64_t step : position.first(is_first ? 0 : position.size())) {
      halves.insert(halves.end(), {step, step >> 32});
    }
    if (seed >> 32 != 0 || !is_first) {
      std::seed_seq sequence(halves.begin(), halves.end());
      bits_.seed(sequence);
    }
  }

  /// 53 bits in [0, 1).
  double Uniform() {
    const auto high = static_cast<double>(bits_() >> 5);
    return (high * 0x1p26 + static_cast<double>(bits_() >> 6)) * 0x1p-53;
  }

  /// By Marsaglia's polar method, which makes two numbers at a time.
  double Normal() {
    has_spare_ = !has_spare_;
    if (!has_spare_) {
      return spare_;
    }
    while (true) {
      const double x = 2 * Uniform() - 1;
      const double y = 2 * Uniform() - 1;
      if (const double square = x * x + y * y; square > 0 && square < 1) {
        const double factor = std::sqrt(-2 * std::log(square) / square);
        spare_ = x * factor;
        return y * factor;
      }
    }
  }

 private:
  std::mt19937 bits_;
  double spare_ = 0;
  bool has_spare_ = false;
};

/// Asked of the system for each run, so that threads and forked processes share no state.
uint64_t FreshSeed() {
  uint64_t seed = 0;
  if (getentropy(&seed, sizeof(seed)) != 0) {
    Fail(ErrorCode::Io, "the system gives no random seed");
  }
  return seed;
}

std::vector<TensorInfo> InferRandom(const Operator& op, const Operands& inputs) {
  const auto& random = op.As<ops::Random>();
  RequireEnumerator(random.distribution, ops::Distribution::Normal, "distribution");
  Require(random.type == DataType::Float32 || random.type == DataType::Float64,
          "it makes float32 or float64, not {}", random.type);
  Require(!inputs.Has(1) || inputs[1].Type() == DataType::Int64, "the position must be int64");
  const IntegerList sizes(inputs[0], "the shape");
  Shape shape = sizes.Length() == Shape::kUnknown ? Shape::Unranked() : Shape();
  for (int64_t axis = 0; axis < sizes.Length(); ++axis) {
    Require(!sizes.IsKnown() || sizes[axis] >= 0, "the shape has a negative dimension");
    shape.Append(sizes.IsKnown() ? sizes[axis] : Shape::kUnknown);
  }
  return {{random.type, shape}};
}

void EvaluateRandom(const Operator& op, const Operands& inputs,
                    std::span<const MutableTensorView> outputs) {
  const auto& random = op.As<ops::Random>();
  Generator generator(random.seed ? static_cast<uint64_t>(*random.seed) : FreshSeed(),
                      inputs.Has(1) ? inputs[1].As<int64_t>() : std::span<const int64_t>());
  const bool is_normal = random.distribution == ops::Distribution::Normal;
  // Storing a number must not round it up to 1.
  const double highest = random.type == DataType::Float32 ? 1 - 0x1p-24 : 1;
  const ElementWriter writer(outputs[0]);
  const int64_t count = outputs[0].GetShape().ElementCount();
  for (int64_t index = 0; index < count; ++index) {
    writer.SetReal(index, is_normal ? generator.Normal() : std::min(generator.Uniform(), highest));
  }
}

}  // namespace

const OperatorDefinition& ops::Random::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Random",
                                                  .max_inputs = 2,
                                                  .shape_operands = 0b1,
                                                  .is_random = true,
                                                  .infer = InferRandom,
                                                  .evaluate = EvaluateRandom};
  return kDefinition;
}

}  // namespace tenon
