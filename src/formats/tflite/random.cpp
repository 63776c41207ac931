// Random numbers. With a seed they are LiteRT's own, run after run: the generator is a state.
#include "tenon/ops/random.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "formats/tflite/node.h"
#include "tenon/ops/bits.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/sequencing.h"

namespace tenon::tflite {
namespace {

/// The result's shape is the declared one.
Values ReadBitGenerator(Node& node) {
  enum class Algorithm : uint8_t { Default, Philox, Threefry };
  const auto [algorithm] = node.Options<Algorithm>();
  RequireKnown(algorithm, Algorithm::Threefry, "algorithm");
  const TensorInfo info = StoredInfoOf(node.OutputEntry(1));
  RequireSupported(IsInteger(info.type) && SizeOf(info.type) >= sizeof(uint32_t),
                   "an output of {} is not supported", info.type);
  const auto words = static_cast<int64_t>(info.ByteSize() / sizeof(uint32_t));
  const ops::RandomBits op{algorithm == Algorithm::Threefry ? ops::BitGenerator::Threefry
                                                            : ops::BitGenerator::Philox};
  const Terms drawn = node.AddLayer(op, {node.Input(0), node.Integers({words})});
  const Term bits = SizeOf(info.type) == sizeof(uint32_t)
                        ? drawn[1].Reinterpret({info.type})
                        : drawn[1].Reshape({-1, 2}).Apply(ops::Bitcast{info.type});
  return {drawn[0], bits.Reshape({info.shape.begin(), info.shape.end()})};
}

/// The generator's state, or null if there is no seed.
Term ReadGenerator(Node& node) {
  const auto [seed, second_seed] = node.Options<uint64_t, uint64_t>();
  const std::array<uint64_t, 3> state = {seed, 0, second_seed};
  const bool has_seed = seed != 0 || second_seed != 0;
  return has_seed ? node.GeneratorState(Constant(Tensor(TensorView(state.data(), {3})))) : nullptr;
}

/// The next words, as [pairs, 2].
Term DrawPairs(Node& node, const Term& state, const Term& pairs) {
  const Terms drawn = node.AddLayer(ops::RandomBits{}, {state, pairs * 2});
  node.KeepGeneratorState(drawn[0]);
  return drawn[1].Reshape({pairs, 2});
}

/// The low `bits` of each integer, as a fraction of 1.
Term Fractions(const Term& integers, int bits, DataType type) {
  const double range = std::ldexp(1, bits);
  return integers.Apply(BitwiseAnd, range - 1).Cast(type) * (1 / range);
}

/// The Box-Muller transform of uniform pairs.
Term ToNormal(const Term& pairs) {
  constexpr double kLeast = 1e-7;
  const Terms parts = pairs.Builder().AddLayer(ops::Split{1, 2}, {pairs});
  const Term logarithm = parts[0].AtLeast(kLeast).Apply(Log);
  const Term radius = (logarithm * -2).Apply(Sqrt);
  const Term angle = parts[1] * (2 * std::numbers::pi);
  return radius * angle.Apply(Sin).Append(1, angle.Apply(Cos));
}

template <ops::Distribution Distribution>
Values ReadRandom(Node& node) {
  RequireRank(node.Input(0), 1, "shape");
  const Term shape = node.IndexInput(0).Cast(DataType::Int64);
  const Term state = ReadGenerator(node);
  if (state == nullptr) {
    return {shape.Apply(ops::Random{Distribution})};
  }
  const Term count = shape.Product();
  const Term words = DrawPairs(node, state, (count + 1) / 2);
  Term x = Fractions(words, 23, DataType::Float32);
  x = (Distribution == ops::Distribution::Normal ? ToNormal(x) : x).AsVector();
  return {x.Slice(0, 0, count).Reshape({shape})};
}

/// Uniform float64 numbers, [rows, samples].
Term DrawForMultinomial(Node& node, const Term& rows, const Term& samples) {
  const Term shape = Term::List(node, {rows, samples});
  const Term state = ReadGenerator(node);
  if (state == nullptr) {
    return shape.Apply(ops::Random{.type = DataType::Float64});
  }
  const Term count = rows * samples;
  const Term words = node.AddLayer(ops::RandomBits{}, {state, count * 2})[1];
  // A run sets aside 512 blocks for each sample, in whole fours, and uses the first few.
  const Term fours = (samples + 3) / 4;
  const Term blocks = rows * fours * (4 * 512);
  const Term step = blocks * node.Integers({0, 1, 0});
  node.KeepGeneratorState(state + step.Cast(DataType::UInt64));
  // The first word of a pair is the upper one.
  const Term pairs = words.Reshape({shape, 2}).Gather(2, node.Integers({1, 0}));
  return Fractions(pairs.Apply(ops::Bitcast{DataType::Int64}), 52, DataType::Float64);
}

/// A class whose logit is not finite is never drawn.
Values ReadMultinomial(Node& node) {
  constexpr double kInfinity = std::numeric_limits<double>::infinity();
  Term logits = node.Input(0, 2, "logits").Cast(DataType::Float64);
  const Term samples = node.IndexInput(1).Cast(DataType::Int64).Reshape({1});
  const Term is_finite = logits.Apply(Abs).Is(Less, kInfinity);
  logits = is_finite.Select(logits, logits.Number(-kInfinity));
  logits = logits.Checked(is_finite.Reduce(ops::ReduceFunction::Maximum, {1}),
                          "a row has no finite logit");
  const Term largest = logits.Reduce(ops::ReduceFunction::Maximum, {1});
  const Term sums =
      node.Add(ops::CumulativeSum{}, {(logits - largest).Apply(Exp), node.Integers({1})});
  const Term targets = DrawForMultinomial(node, logits.Size(0), samples) *
                       sums.Reduce(ops::ReduceFunction::Maximum, {1});
  const Term is_passed = sums.Unsqueeze({1}).Is(LessOrEqual, targets.Unsqueeze({2}));
  const DataType type = node.OutputEncoding().type;
  Require(type == DataType::Int32 || type == DataType::Int64, "the classes cannot be {}", type);
  return {node.Add(ops::Reduce{}, {is_passed.Cast(type), node.Integers({2})})};
}

constexpr OptionsTag kRandomOptions{114};

constexpr Translation kRandomTable[] = {
    {"MULTINOMIAL", ReadMultinomial, kRandomOptions},
    {"RANDOM_STANDARD_NORMAL", ReadRandom<ops::Distribution::Normal>, kRandomOptions},
    {"RANDOM_UNIFORM", ReadRandom<ops::Distribution::Uniform>, kRandomOptions},
    {"STABLEHLO_RNG_BIT_GENERATOR", ReadBitGenerator, SecondUnion(19)},
};

}  // namespace

constexpr Translations kRandomOperators = kRandomTable;

}  // namespace tenon::tflite
