#include "tenon/ops/random.h"

#include <unistd.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "ops/axes.h"
#include "ops/runs.h"
#include "ops/validation.h"

namespace tenon {
namespace {

/// The Mersenne Twister, a whole state at a time, which the compiler vectorizes. Its distributions
/// are its own, as the standard library's differ between libraries. At a position of zeros, a seed
/// below 2^32 gives the numbers of NumPy's `RandomState`, which ONNX's reference implementation
/// uses.
class Generator {
 public:
  static constexpr int kWords = 624;
  using Block = std::array<double, kWords / 2>;

  Generator(uint64_t seed, std::span<const int64_t> position) {
    const bool is_first = std::ranges::all_of(position, [](int64_t step) { return step == 0; });
    if (seed >> 32 == 0 && is_first) {
      state_[0] = static_cast<uint32_t>(seed);
      for (uint32_t at = 1; at < kWords; ++at) {
        state_[at] = 1812433253 * (state_[at - 1] ^ state_[at - 1] >> 30) + at;
      }
      return;
    }
    std::vector<uint64_t> halves = {seed, seed >> 32};
    for (const uint64_t step : position.first(is_first ? 0 : position.size())) {
      halves.insert(halves.end(), {step, step >> 32});
    }
    std::seed_seq(halves.begin(), halves.end()).generate(state_.begin(), state_.end());
  }

  /// Numbers of 53 bits in [0, 1).
  void Uniform(Block& numbers) {
    Twist();
    for (size_t at = 0; at < numbers.size(); ++at) {
      const auto high = static_cast<int32_t>(Tempered(state_[2 * at]) >> 5);
      const auto low = static_cast<int32_t>(Tempered(state_[2 * at + 1]) >> 6);
      numbers[at] = (high * 0x1p26 + low) * 0x1p-53;
    }
  }

  /// By Marsaglia's polar method, which makes two numbers of each point that falls in the unit
  /// circle. Returns how many there are.
  int64_t Normal(Block& numbers) {
    Uniform(numbers);
    std::array<double, kWords / 4> squares;
    int64_t pairs = 0;
    for (size_t point = 0; point < squares.size(); ++point) {
      const double x = 2 * numbers[2 * point] - 1;
      const double y = 2 * numbers[2 * point + 1] - 1;
      numbers[2 * pairs] = y;
      numbers[2 * pairs + 1] = x;
      squares[pairs] = x * x + y * y;
      pairs += static_cast<int>(squares[pairs] > 0) & static_cast<int>(squares[pairs] < 1);
    }
    std::array<double, kWords / 4> logarithms;
    std::transform(squares.begin(), squares.begin() + pairs, logarithms.begin(),
                   [](double square) { return std::log(square); });
    for (int64_t pair = 0; pair < pairs; ++pair) {
      const double factor = std::sqrt(-2 * logarithms[pair] / squares[pair]);
      numbers[2 * pair] *= factor;
      numbers[2 * pair + 1] *= factor;
    }
    return 2 * pairs;
  }

 private:
  static uint32_t Tempered(uint32_t word) {
    word ^= word >> 11;
    word ^= word << 7 & 0x9D2C5680;
    word ^= word << 15 & 0xEFC60000;
    return word ^ word >> 18;
  }

  void Twist() {
    constexpr int kShift = 397;
    const auto renew = [&](int at, int next, int far) {
      const uint32_t joined = (state_[at] & 0x80000000) | (state_[next] & 0x7FFFFFFF);
      state_[at] = state_[far] ^ joined >> 1 ^ (-(joined & 1) & 0x9908B0DF);
    };
    for (int at = 0; at < kWords - kShift; ++at) {
      renew(at, at + 1, at + kShift);
    }
    for (int at = kWords - kShift; at < kWords - 1; ++at) {
      renew(at, at + 1, at + kShift - kWords);
    }
    renew(kWords - 1, 0, kShift - 1);
  }

  std::array<uint32_t, kWords> state_{};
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
  const RunWriter writer(outputs[0].Info());
  const int64_t count = outputs[0].GetShape().ElementCount();
  Generator::Block numbers;
  for (int64_t done = 0; done < count;) {
    int64_t made = std::ssize(numbers);
    if (is_normal) {
      made = generator.Normal(numbers);
    } else {
      generator.Uniform(numbers);
      std::ranges::transform(numbers, numbers.begin(),
                             [=](double x) { return std::min(x, highest); });
    }
    CountWork(16 * made);
    ForEachRun(writer, {done, std::min(made, count - done)}, [&](ElementRun run, int64_t first) {
      writer.Write(&numbers[first], outputs[0].MutableData(), run);
    });
    done += made;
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
