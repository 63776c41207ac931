// Chains of layers over images that are large enough to run in strips.
#include <cmath>

#include "backends/harness.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

/// Grows a chain, keeping its values near 1.
class Chain {
 public:
  Chain(Case& c, TensorId first) : c_(c), last_(first) {}

  TensorId Last() const { return last_; }

  void Convolve(int64_t outputs, int64_t kernel, const ops::Window& window, bool is_depthwise) {
    const TensorInfo info = c_.InfoOf(last_);
    const Shape shape{outputs, kernel, kernel, is_depthwise ? 1 : info.shape[3]};
    const float size = 1 / std::sqrt(static_cast<float>(kernel * kernel * shape[3]));
    Tensor weights = c_.Random(c_.AnyEncoding(info.type, 0.008F * size), shape);
    if (IsFloat(info.type)) {
      for (float& weight : weights.MutableView().AsMutable<float>()) {
        weight *= size;
      }
    }
    last_ = c_.Add(ops::Convolution{window, is_depthwise ? outputs : 1},
                   {last_, c_.Constant(weights)}, c_.AnyEncoding(info.type));
  }

  void Pointwise(int64_t outputs) { Convolve(outputs, 1, {}, false); }
  void Depthwise(int64_t kernel, const ops::Window& window) {
    Convolve(c_.InfoOf(last_).shape[3], kernel, window, true);
  }
  void Apply(const Operator& op) { last_ = c_.Add(op, {last_}); }

  void Combine(ops::BinaryFunction function, TensorId other) {
    last_ = c_.Add(ops::Binary{function},
                   c_.OneIn(2) ? std::vector{last_, other} : std::vector{other, last_},
                   c_.AnyEncoding(c_.InfoOf(last_).type));
  }

  void CombineWithInput(ops::BinaryFunction function, const Shape& shape) {
    Combine(function, c_.Input(c_.Random(c_.AnyEncoding(c_.InfoOf(last_).type), shape)));
  }

 private:
  Case& c_;
  TensorId last_;
};

/// Unless `varies_columns`, the image keeps its width.
ops::Window AnyWindow(Case& c, int64_t kernel, bool varies_columns) {
  ops::Window window;
  for (const bool varies : {true, varies_columns}) {
    window.strides.push_back(varies ? c.OneOf({1, 1, 2, 3}) : 1);
    window.dilations.push_back(varies ? c.OneOf({1, 1, 2}) : 1);
    window.pads_before.push_back(varies ? c.Between(0, kernel + 1) : kernel / 2);
    window.pads_after.push_back(varies ? c.Between(0, kernel + 1) : kernel / 2);
  }
  return window;
}

void AddAnyLink(Case& c, Chain& chain, bool varies_columns = false) {
  const Shape shape = c.InfoOf(chain.Last()).shape;
  const int64_t kernel = c.OneOf({2, 3, 3, 5});
  switch (c.Between(0, 5)) {
    case 0:
      return chain.Convolve(c.OneOf({2, 9}), 2, AnyWindow(c, 2, varies_columns), false);
    case 1:
      return chain.Apply(ops::Pooling{
          .function = c.OneOf({ops::PoolingFunction::Max, ops::PoolingFunction::Average}),
          .kernel = {2, 2},
          .window = {.strides = {2, varies_columns ? c.Between(1, 2) : 1}},
          .ceil_mode = c.OneIn(3)});
    case 2:
      return chain.CombineWithInput(
          ops::BinaryFunction::Multiply,
          c.OneOf<Shape>(
              {{shape[0], 1, 1, shape[3]}, {shape[3]}, {shape[1], 1, 1}, {shape[2], 1}, shape}));
    case 3:
      chain.Pointwise(c.OneOf({8, 11}));
      return chain.CombineWithInput(ops::BinaryFunction::Add, c.InfoOf(chain.Last()).shape);
    default:
      chain.Depthwise(kernel, AnyWindow(c, kernel, varies_columns));
      return chain.Apply(ops::Clamp{-1, 2});
  }
}

/// Tall, so that several threads repeat few rows.
Shape LargeImage(Case& c, DataType type, int64_t channels) {
  return {c.OneOf({1, 1, 1, 2}), c.Between(190, 210), (IsFloat(type) ? 1 : 4) * c.Between(34, 40),
          channels};
}

TEST(Strips, MatchForAnyChain) {
  CheckCases(24, [](Case& c, int seed) {
    const DataType type = seed % 4 == 0 ? DataType::Int8 : DataType::Float32;
    const TensorId image =
        c.Input(c.Random(c.AnyEncoding(type), LargeImage(c, type, 2)), c.AnyGaps());
    Chain chain(c, image);
    chain.Pointwise(c.OneOf({8, 10}));
    chain.Depthwise(3, {.padding = ops::Padding::SameUpper});
    for (int64_t links = c.Between(1, 3); links > 0; --links) {
      AddAnyLink(c, chain);
    }
    c.Output(chain.Last(), c.OneOf({Gaps::None, Gaps::Pixels}));
    c.SetSumLength(100);
    c.ExpectKernel("strips");
  });
}

TEST(Strips, MatchWhereManyThreadsCutTheColumns) {
  CheckCases(24, [](Case& c, int seed) {
    const DataType type = seed % 4 == 0 ? DataType::Int8 : DataType::Float32;
    // Too few rows to go round.
    const Shape shape{c.OneOf({1, 1, 2}), c.Between(19, 24),
                      (IsFloat(type) ? 1 : 4) * c.Between(330, 360), c.OneOf({2, 8})};
    Chain chain(c, c.Input(c.Random(c.AnyEncoding(type), shape), c.AnyGaps()));
    if (c.OneIn(2)) {
      chain.Convolve(8, 2, {.padding = ops::Padding::SameUpper}, false);
    } else {
      chain.Pointwise(c.OneOf({8, 10}));
    }
    chain.Depthwise(3, {.padding = ops::Padding::SameUpper});
    for (int64_t links = c.Between(0, 2); links > 0; --links) {
      AddAnyLink(c, chain, true);
    }
    c.Output(chain.Last(), c.OneOf({Gaps::None, Gaps::Pixels}));
    c.SetSumLength(100);
    c.UseManyThreads();
    c.ExpectKernel("strips");
  });
}

TEST(Strips, CutTheColumnsOfAStoredResultWhereAChainBreaks) {
  CheckCases(2, [](Case& c, int) {
    Chain chain(c, c.Input(c.Random({}, {1, 24, 339, 8})));
    chain.Convolve(8, 2, {.padding = ops::Padding::SameUpper}, false);
    chain.Depthwise(3, {.padding = ops::Padding::SameUpper});
    chain.Depthwise(3, {.dilations = {2, 1}, .pads_before = {2, 2}, .pads_after = {2, 1}});
    chain.CombineWithInput(ops::BinaryFunction::Multiply, {24, 1, 1});
    c.Output(chain.Last());
    c.SetSumLength(100);
    c.UseManyThreads();
    c.ExpectKernel("strips");
  });
}

TEST(Strips, StartFromChannelsFirst) {
  CheckCases(4, [](Case& c, int seed) {
    Shape shape = LargeImage(c, DataType::Int8, 3);
    if (seed >= 2) {
      shape = {1, 26, 1100, 3};
      c.UseManyThreads();
    }
    Chain chain(c, c.Input(c.Random({}, {shape[0], 3, shape[1], shape[2]})));
    chain.Apply(ops::Transpose{{0, 2, 3, 1}});
    chain.Convolve(4, 3, {.strides = {2, 2}, .padding = ops::Padding::SameUpper}, false);
    c.Output(chain.Last());
    c.SetSumLength(27);
    c.ExpectKernel("strips of transpose");
  });
}

TEST(Strips, KeepAnInputThatIsAlsoTheResidual) {
  CheckCases(2, [](Case& c, int) {
    const TensorId image = c.Input(c.Random({}, LargeImage(c, DataType::Float32, 4)));
    const TensorId residual = c.Add(ops::Clamp{-0.9F, 0.9F}, {image});
    Chain chain(c, residual);
    chain.Pointwise(8);
    chain.Depthwise(3, {.padding = ops::Padding::SameUpper});
    chain.Pointwise(4);
    chain.Combine(ops::BinaryFunction::Add, residual);
    chain.Apply(ops::Transpose{});
    c.Output(chain.Last());
    c.SetSumLength(30);
    c.ExpectKernel("strips");
  });
}

TEST(Strips, GiveWayWhereImagesTurnOutSmallEmptyOrToBroadcast) {
  CheckCases(16, [](Case& c, int) {
    const Shape shape{1, c.OneOf({0, 1, 5, 200}), c.OneOf({3, 40}), 8};
    Chain chain(c, c.Input(c.Random({}, shape), Gaps::None, Shape{1, -1, -1, 8}));
    chain.Pointwise(8);
    chain.Combine(ops::BinaryFunction::Add,
                  c.Input(c.Random({}, c.OneOf<Shape>({shape, {2, 1, 1, 8}})), Gaps::None,
                          Shape{-1, -1, -1, 8}));
    chain.Depthwise(3, {.pads_before = {2, 1}, .pads_after = {2, 1}});
    chain.Pointwise(3);
    c.Output(chain.Last());
    c.SetSumLength(30);
    c.ExpectWorkloads(1);
  });
}

}  // namespace
}  // namespace tenon::testing
