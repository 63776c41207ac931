// Recurrent layers, with each of their optional inputs.
#include "backends/harness.h"
#include "support/allocation_count.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

struct Sizes {
  int64_t steps;
  int64_t batch;
  int64_t units;
  int64_t hidden;
  ops::Recurrence recurrence;
};

/// Every tenth case is wide enough to share each product among threads, and another has enough
/// sequences to share those.
Sizes AnySizes(Case& c, int seed) {
  const int64_t units = seed % 10 == 0 ? c.Between(350, 370) : c.Between(1, 40);
  const int64_t batch = seed % 10 == 5 ? c.Between(20, 80) : c.Between(1, 7);
  return {c.Between(1, 4), batch, units, units, {.reverse = c.OneIn(2), .batch_major = c.OneIn(2)}};
}

/// Weights that are a constant or an input. Floats are small enough that errors do not grow.
TensorId AnyWeights(Case& c, const Encoding& encoding, const Shape& shape) {
  Tensor values = c.Random(encoding, shape);
  if (encoding.type == DataType::Float32 && shape.Rank() == 2) {
    for (float& value : values.MutableView().AsMutable<float>()) {
      value /= static_cast<float>(shape[1]);
    }
  }
  return c.OneIn(3) ? c.Input(values) : c.Constant(values);
}

TensorId Maybe(Case& c, const Encoding& encoding, const Shape& shape) {
  return c.OneIn(2) ? AnyWeights(c, encoding, shape) : TensorId();
}

/// The data, the recurrent weights and the lengths.
std::vector<TensorId> FirstInputs(Case& c, const Sizes& sizes, int gates, const Encoding& data = {},
                                  const Encoding& weights = {}) {
  const Shape shape = sizes.recurrence.batch_major
                          ? Shape{sizes.batch, sizes.steps, gates * sizes.units}
                          : Shape{sizes.steps, sizes.batch, gates * sizes.units};
  Tensor lengths(TensorInfo{DataType::Int32, {sizes.batch}});
  for (int32_t& length : lengths.MutableView().AsMutable<int32_t>()) {
    length = static_cast<int32_t>(c.Between(0, sizes.steps));
  }
  return {c.Input(c.Random(data, shape)),
          AnyWeights(c, weights, {gates * sizes.units, sizes.hidden}),
          c.OneIn(2) ? c.Input(lengths) : TensorId()};
}

/// Any but the one with a jump, at which a rounding could decide the result.
ops::GateActivation AnyActivation(Case& c, ops::GateFunction usual) {
  using enum ops::GateFunction;
  const auto other = c.OneOf({Sigmoid, Tanh, Relu, Affine, Clamp, LeakyRelu, ScaledTanh,
                              HardSigmoid, Elu, Softsign, Softplus});
  return {c.OneIn(3) ? other : usual, 0.3F, 0.6F};
}

void Finish(Case& c, const Operator& op, const std::vector<TensorId>& inputs) {
  for (const TensorId output : c.AddLayer(op, inputs)) {
    c.Output(output);
  }
  c.SetSumLength(64);
  c.ExpectWorkloads(1);
}

TEST(RecurrentLayers, RnnAndGruMatchTheReference) {
  CheckCases(60, [](Case& c, int seed) {
    using enum ops::GateFunction;
    Sizes sizes = AnySizes(c, seed);
    sizes.recurrence.clip = c.OneOf({0.7F, ops::Recurrence().clip});
    const bool is_gru = !c.OneIn(3);
    std::vector<TensorId> inputs = FirstInputs(c, sizes, is_gru ? 3 : 1);
    inputs.push_back(Maybe(c, {}, {sizes.batch, sizes.units}));
    if (!is_gru) {
      return Finish(c, ops::Rnn{sizes.recurrence, AnyActivation(c, Tanh)}, inputs);
    }
    inputs.push_back(Maybe(c, {}, {3 * sizes.units}));
    Finish(
        c,
        ops::Gru{sizes.recurrence, AnyActivation(c, Sigmoid), AnyActivation(c, Tanh), c.OneIn(2)},
        inputs);
  });
}

TEST(RecurrentLayers, LstmMatchesTheReferenceInFloatsAndIntegers) {
  CheckCases(120, [](Case& c, int seed) {
    using enum ops::GateCoupling;
    using enum DataType;
    const bool is_float = seed / 10 % 2 == 0;
    const auto either = [&](DataType type, float scale, int32_t zero_point = 0) {
      return is_float ? Encoding{} : Encoding{type, {scale, zero_point}};
    };
    Sizes sizes = AnySizes(c, seed);
    const bool projects = c.OneIn(3);
    // A few sums that happen to be close would magnify roundings.
    const bool normalizes = sizes.units > 8 && c.OneIn(3);
    sizes.hidden = projects ? c.Between(1, 5 * sizes.units / 4 + 5) : sizes.units;
    ops::Lstm lstm{.recurrence = sizes.recurrence,
                   .coupling = c.OneOf({None, None, InputFromForget, ForgetFromInput}),
                   .cell_bounds = c.OneOf<ops::Clamp>({{}, {-0.5F, 0.8F}}),
                   .projection_bounds = c.OneOf<ops::Clamp>({{}, {-0.3F, 0.2F}})};
    const int gates = lstm.coupling == None ? 4 : 3;
    if (is_float) {
      lstm.gate = AnyActivation(c, ops::GateFunction::Sigmoid);
      lstm.candidate = AnyActivation(c, ops::GateFunction::Tanh);
      lstm.output = AnyActivation(c, ops::GateFunction::Tanh);
    } else if (normalizes) {
      lstm.gate_scales.assign(gates, 3e-4F);
    }
    const Encoding weights = either(Int8, 0.002F);
    const Encoding bias{is_float ? Float32 : Int32};
    std::vector<TensorId> inputs = FirstInputs(c, sizes, gates, either(Int32, 1e-3F), weights);
    inputs.push_back(c.Input(c.Random(either(Int8, 0.008F, -5), {sizes.batch, sizes.hidden})));
    inputs.push_back(c.Input(c.Random(either(Int16, 0x1p-12F), {sizes.batch, sizes.units})));
    inputs.push_back(Maybe(c, either(Int16, 1e-4F), {(gates - 1) * sizes.units}));
    inputs.push_back(projects ? AnyWeights(c, weights, {sizes.hidden, sizes.units}) : TensorId());
    inputs.push_back(projects ? Maybe(c, bias, {sizes.hidden}) : TensorId());
    if (normalizes) {
      inputs.push_back(AnyWeights(c, either(Int16, 1e-3F), {gates * sizes.units}));
      inputs.push_back(Maybe(c, bias, {gates * sizes.units}));
    }
    Finish(c, lstm, inputs);
  });
}

TEST(RecurrentLayers, AWarmRunAllocatesNothing) {
  constexpr int64_t kUnits = 360;
  const Tensor data = RandomTensor({DataType::Float32, {2, 1, 4 * kUnits}}, 1);
  const Tensor weights = RandomTensor({DataType::Float32, {4 * kUnits, kUnits}}, 2);
  Network network;
  const TensorId x = network.AddInput("x", data.Info());
  network.AddOutput("y", network.Add(ops::Lstm{}, {x, network.AddConstant(weights.View())}));
  Context context = Compile(network, {.threads = 2}).CreateContext();
  context.SetInput(0, data.View());
  context.Run();
  const int64_t before = AllocationCount();
  context.Run();
  EXPECT_EQ(AllocationCount(), before);
}

}  // namespace
}  // namespace tenon::testing
