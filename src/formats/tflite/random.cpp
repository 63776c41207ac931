// Random numbers. With a seed they are LiteRT's own, run after run: the generator is a state.
#include "tenon/ops/random.h"

#include <array>
#include <cmath>
#include <limits>
#include <numbers>

#include "formats/tflite/positions.h"
#include "tenon/ops/bits.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"
#include "tenon/ops/sequencing.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;
using enum ops::UnaryFunction;

/// The result's shape is the declared one.
Values ReadBitGenerator(Node& node) {
  enum class Algorithm : int8_t { Default, Philox, Threefry };
  const auto algorithm = node.Option(Field<Algorithm>{0});
  RequireSupported(algorithm >= Algorithm::Default && algorithm <= Algorithm::Threefry,
                   "algorithm number {} is not supported", static_cast<int>(algorithm));
  const TensorInfo info = StoredInfoOf(node.OutputEntry(1));
  RequireSupported(IsInteger(info.type) && SizeOf(info.type) >= sizeof(uint32_t),
                   "an output of {} is not supported", info.type);
  const auto words = static_cast<int64_t>(info.ByteSize() / sizeof(uint32_t));
  const ops::RandomBits op{algorithm == Algorithm::Threefry ? ops::BitGenerator::Threefry
                                                            : ops::BitGenerator::Philox};
  const Values drawn = node.AddLayer(op, {node.Input(0), node.Integers({words})});
  const Value* bits = SizeOf(info.type) == sizeof(uint32_t)
                          ? node.Reinterpret(drawn[1], {info.type})
                          : node.Add(ops::Bitcast{info.type}, {node.Reshape(drawn[1], {-1, 2})});
  return {drawn[0], node.Reshape(bits, {info.shape.begin(), info.shape.end()})};
}

/// The generator's state, or null if there is no seed.
const Value* ReadGenerator(Node& node) {
  const std::array<uint64_t, 3> state = {node.Option(Field<uint64_t>{0}), 0,
                                         node.Option(Field<uint64_t>{1})};
  const bool has_seed = state[0] != 0 || state[2] != 0;
  return has_seed ? node.OwnState(Constant(Tensor(TensorView(state.data(), {3})))) : nullptr;
}

/// The next words, as [pairs, 2].
const Value* DrawPairs(Node& node, const Value* state, const Value* pairs) {
  const Values drawn = node.AddLayer(ops::RandomBits{}, {state, node.Binary(Multiply, pairs, 2)});
  node.Update(Node::kOwnState, drawn[0]);
  return node.ReshapeToParts(drawn[1], {pairs, node.Integers({2})});
}

/// The low `bits` of each integer, as a fraction of 1.
const Value* Fractions(Node& node, const Value* integers, int bits, DataType type) {
  const double range = std::ldexp(1, bits);
  return node.Binary(Multiply, node.Cast(node.Binary(BitwiseAnd, integers, range - 1), type),
                     1 / range);
}

/// The Box-Muller transform of uniform pairs.
const Value* ToNormal(Node& node, const Value* pairs) {
  constexpr double kLeast = 1e-7;
  const Values parts = node.AddLayer(ops::Split{1, 2}, {pairs});
  const Value* logarithm = node.Unary(Log, node.Binary(Maximum, parts[0], kLeast));
  const Value* radius = node.Unary(Sqrt, node.Binary(Multiply, logarithm, -2));
  const Value* angle = node.Binary(Multiply, parts[1], 2 * std::numbers::pi);
  return node.Binary(Multiply, radius,
                     node.Add(ops::Concat{1}, {node.Unary(Sin, angle), node.Unary(Cos, angle)}));
}

template <ops::Distribution Distribution>
Values ReadRandom(Node& node) {
  RequireRank(node.Input(0), 1, "shape");
  const Value* shape = node.Cast(node.IndexInput(0), DataType::Int64);
  const Value* state = ReadGenerator(node);
  if (state == nullptr) {
    return {node.Add(ops::Random{Distribution}, {shape})};
  }
  const Value* count = Product(node, shape);
  const Value* words = DrawPairs(node, state, node.Binary(Divide, node.Binary(Add, count, 1), 2));
  const Value* x = Fractions(node, words, 23, DataType::Float32);
  x = node.AsVector(Distribution == ops::Distribution::Normal ? ToNormal(node, x) : x);
  return {
      node.Add(ops::Reshape{}, {node.Add(ops::Slice{}, {x, node.Integers({0}), count}), shape})};
}

/// Uniform float64 numbers, [rows, samples].
const Value* DrawForMultinomial(Node& node, const Value* rows, const Value* samples) {
  const Value* shape = Joined(node, {rows, samples});
  const Value* state = ReadGenerator(node);
  if (state == nullptr) {
    return node.Add(ops::Random{.type = DataType::Float64}, {shape});
  }
  const Value* count = node.Binary(Multiply, rows, samples);
  const Value* words =
      node.AddLayer(ops::RandomBits{}, {state, node.Binary(Multiply, count, 2)})[1];
  // A run sets aside 512 blocks for each sample, in whole fours, and uses the first few.
  const Value* fours = node.Binary(Divide, node.Binary(Add, samples, 3), 4);
  const Value* blocks = node.Binary(Multiply, node.Binary(Multiply, rows, fours), 4 * 512);
  const Value* step = node.Binary(Multiply, blocks, node.Integers({0, 1, 0}));
  node.Update(Node::kOwnState, node.Binary(Add, state, node.Cast(step, DataType::UInt64)));
  // The first word of a pair is the upper one.
  const Value* pairs =
      node.Add(ops::Gather{2},
               {node.ReshapeToParts(words, {shape, node.Integers({2})}), node.Integers({1, 0})});
  return Fractions(node, node.Add(ops::Bitcast{DataType::Int64}, {pairs}), 52, DataType::Float64);
}

/// A class whose logit is not finite is never drawn.
Values ReadMultinomial(Node& node) {
  RequireRank(node.Input(0), 2, "logits");
  const Value* logits = node.Cast(node.Input(0), DataType::Float64);
  const Value* samples = node.Reshape(node.Cast(node.IndexInput(1), DataType::Int64), {1});
  const Value* is_finite = node.Compare(ops::Relation::Less, node.Unary(Abs, logits),
                                        std::numeric_limits<double>::infinity());
  logits = Choose(node, is_finite, logits,
                  node.Scalar(-std::numeric_limits<double>::infinity(), DataType::Float64));
  logits = node.Checked(logits, node.Reduce(ops::ReduceFunction::Maximum, is_finite, {1}),
                        "a row has no finite logit");
  const Value* largest = node.Reduce(ops::ReduceFunction::Maximum, logits, {1});
  const Value* sums =
      node.Add(ops::CumulativeSum{},
               {node.Unary(Exp, node.Binary(Subtract, logits, largest)), node.Integers({1})});
  const Value* targets =
      node.Binary(Multiply, DrawForMultinomial(node, node.Dimension(logits, 0), samples),
                  node.Reduce(ops::ReduceFunction::Maximum, sums, {1}));
  const Value* is_passed = node.Compare(ops::Relation::LessOrEqual, WithAxes(node, sums, {1}),
                                        WithAxes(node, targets, {2}));
  const DataType type = node.OutputEncoding().type;
  Require(type == DataType::Int32 || type == DataType::Int64, "the classes cannot be {}", type);
  return {node.Add(ops::Reduce{}, {node.Cast(is_passed, type), node.Integers({2})})};
}

constexpr Translation kTranslations[] = {
    {"MULTINOMIAL", ReadMultinomial, OptionsType::Random},
    {"RANDOM_STANDARD_NORMAL", ReadRandom<ops::Distribution::Normal>, OptionsType::Random},
    {"RANDOM_UNIFORM", ReadRandom<ops::Distribution::Uniform>, OptionsType::Random},
    {"STABLEHLO_RNG_BIT_GENERATOR", ReadBitGenerator, OptionsType::StablehloRngBitGenerator},
};

}  // namespace

std::span<const Translation> RandomOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite
