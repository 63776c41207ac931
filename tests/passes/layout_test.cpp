#include <random>

#include "passes/sample_graph.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

using enum ops::BinaryFunction;

constexpr int64_t kAny = Shape::kUnknown;

const Value* ChannelsFirst(SampleGraph& g, const Value* x) {
  return g.Add(ops::Transpose{{0, 3, 1, 2}}, {x});
}

const Value* ChannelsLast(SampleGraph& g, const Value* x) {
  return g.Add(ops::Transpose{{0, 2, 3, 1}}, {x});
}

/// A pointwise convolution as a channels-first model has it.
const Value* Convolve(SampleGraph& g, const Value* x, int64_t channels) {
  const Value* weights = g.Random({channels, 1, 1, x->Info().shape[1]});
  return ChannelsFirst(g, g.Add(ops::Convolution{}, {ChannelsLast(g, x), weights}));
}

TEST(Transposes, MergeCancelAndAreShared) {
  SampleGraph g;
  const Value* x = g.Input({2, 3, 4, 5});
  EXPECT_EQ(g.Optimized({ChannelsLast(g, ChannelsFirst(g, x))}), "");
  EXPECT_EQ(g.Optimized({g.Add(ops::Transpose{}, {ChannelsFirst(g, x)})}), "Transpose");
  EXPECT_EQ(g.Optimized({ChannelsLast(g, x), ChannelsLast(g, x)}), "Transpose");
  EXPECT_EQ(g.Optimized({ChannelsLast(g, x), ChannelsFirst(g, x)}), "Transpose Transpose");
}

TEST(Transposes, OfUnitAxesBecomeReshapes) {
  SampleGraph g;
  const Shape sample{2, 1, 1, 5};
  const auto transposed = [&](const Shape& declared) {
    return g.Optimized({ChannelsFirst(g, g.Input({.shape = sample}, declared))});
  };
  EXPECT_EQ(transposed({kAny, 1, 1, 5}), "Reshape");
  EXPECT_EQ(transposed({kAny, 1, 1, kAny}), "Squeeze Unsqueeze");
  EXPECT_EQ(transposed({2, kAny, 1, 5}), "Transpose");
  EXPECT_EQ(transposed(Shape::Unranked()), "Transpose");
}

TEST(Transposes, AreNotKeptForTheirShape) {
  SampleGraph g;
  const Value* x = ChannelsFirst(g, g.Input({.shape = {2, 3, 4, 5}}, Shape::OfRank(4)));
  EXPECT_EQ(g.Optimized({g.Add(ops::Shape{1, -1, DataType::Int32}, {x})}), "Sizes");
  EXPECT_EQ(g.Optimized({g.Add(ops::Rank{}, {x})}), "");
}

TEST(Layout, ChangesForEachKindOfLayer) {
  SampleGraph g;
  const Value* x = ChannelsFirst(g, g.Input({.shape = {2, 3, 4, 5}}, {kAny, kAny, 4, 5}));
  const auto around = [&](const Value* y) { return g.Optimized({ChannelsLast(g, y)}); };
  const Value* bytes = g.Add(ops::Quantize{{DataType::Int8, {0.1, 3}}}, {x});
  EXPECT_EQ(around(g.Add(ops::Dequantize{}, {bytes})), "Quantize Dequantize");
  EXPECT_EQ(around(g.Add(ops::Cast{DataType::Float16}, {x})), "Cast");
  EXPECT_EQ(around(g.Binary(Subtract, g.Random({5, 1, 4}), x)), "Subtract");
  EXPECT_EQ(around(g.Binary(Add, x, g.Input({5, 1, 1}))), "Reshape Add");
  EXPECT_EQ(around(g.Add(ops::Concat{-3}, {x, x})), "Concat");
  EXPECT_EQ(around(g.AddLayer(ops::Split{1, 2}, {x, g.List({2, 3})}).Output(1)), "Split");
  EXPECT_EQ(around(g.Add(ops::Slice{}, {x, g.List({0, 1}), g.List({1, 3})})), "Slice");
  EXPECT_EQ(around(g.Add(ops::Pad{}, {x, g.List({0, 1, 2, 3, 0, 0, 1, 0})})), "Pad");
  EXPECT_EQ(around(g.Add(ops::Softmax{1}, {x})), "Softmax");
  EXPECT_EQ(around(g.Add(ops::ArgReduce{.axis = 2, .keep_axis = true}, {x})), "ArgMax");
  const ops::Resize linear{{}, ops::Interpolation::Linear};
  EXPECT_EQ(around(g.Add(linear, {bytes, nullptr, nullptr, g.List({2, 5, 7, 6})})),
            "Quantize Resize");
  EXPECT_EQ(g.Optimized({g.Add(ops::Reduce{}, {x, g.List({2, 3})})}), "ReduceSum");
  EXPECT_EQ(g.Optimized({g.Add(ops::Reduce{}, {x, g.List({2})})}), "ReduceSum Transpose");
}

TEST(Layout, StaysWhereResultsCouldChange) {
  SampleGraph g;
  const Value* x = ChannelsFirst(g, g.Input({2, 3, 4, 2}));
  const auto around = [&](const Value* y) { return g.Optimized({ChannelsLast(g, y)}); };
  EXPECT_EQ(around(g.Add(ops::Quantize{{DataType::Int8, {{0.1, 0.2}, {0, 0}, 1}}}, {x})),
            "Transpose Quantize Transpose");
  const Value* bytes = g.Add(ops::Quantize{{DataType::Int8, {0.1, 3}}}, {x});
  const ops::Resize linear{{}, ops::Interpolation::Linear};
  EXPECT_EQ(around(g.Add(linear, {bytes, nullptr, nullptr, g.List({2, 3, 7, 4})})),
            "Transpose Quantize Resize Transpose");
  const Value* unranked = g.Input({.shape = {4}}, Shape::Unranked());
  EXPECT_EQ(around(g.Binary(Add, x, unranked)), "Transpose Add Transpose");
}

TEST(Layout, StaysWhereTransposesWouldMultiply) {
  SampleGraph g;
  const Value* stream = g.Add(ops::Transpose{{0, 2, 1}}, {g.Input({2, 3, 4})});
  EXPECT_EQ(g.Optimized({g.Add(ops::Softmax{}, {stream})}), "Transpose Softmax");
  for (int block = 0; block < 2; ++block) {
    stream = g.Binary(Add, stream, g.Add(ops::MatMul{}, {stream, g.Random({3, 3})}));
  }
  EXPECT_EQ(g.Optimized({stream}), "Transpose MatMul Add MatMul Add");
}

TEST(Layout, LeavesOneTransposeInAChannelsFirstNetwork) {
  SampleGraph g;
  const ops::Reduce pool{ops::ReduceFunction::Mean, true};
  const Value* stem = Convolve(g, g.Input({.shape = {2, 3, 4, 5}}, {kAny, 3, kAny, kAny}), 6);
  stem = g.Binary(Add, g.Binary(Multiply, stem, g.Random({6, 1, 1})), g.Random({6, 1, 1}));
  stem = g.Binary(Multiply, stem, g.Add(ops::Unary{ops::UnaryFunction::Sigmoid}, {stem}));
  const Value* gate = Convolve(g, g.Add(pool, {stem, g.List({2, 3})}), 6);
  const Value* block = g.Binary(Add, Convolve(g, g.Binary(Multiply, gate, stem), 6), stem);
  const Value* features = g.Add(ops::Flatten{}, {g.Add(pool, {block, g.List({2, 3})})});
  const std::string body =
      "Transpose Convolution Silu ReduceMean Convolution Multiply Convolution Add";
  EXPECT_EQ(g.Optimized({features}), body + " ReduceMean Reshape");
  EXPECT_EQ(g.Optimized({block}), body + " Transpose");
}

/// Grows a graph in which every layer reads earlier values, chosen at random.
class RandomGraph {
 public:
  explicit RandomGraph(uint32_t seed) : generator_(seed) {
    // Equal sizes let an axis that is mistaken for another go unnoticed by the shape rules.
    const Shape shape{3, 3, 3, 3};
    values_.push_back(g_.Input({.shape = shape}, Below(2) == 0 ? shape : Shape{kAny, 3, 3, kAny}));
    for (int count = 0; count < 14; ++count) {
      values_.push_back(Grow(Pick()));
    }
  }

  std::string Optimized() { return g_.Optimized({values_.back(), Pick(), Pick()}); }

 private:
  int Below(int limit) { return static_cast<int>(generator_() % limit); }
  const Value* Pick() {
    return values_[values_.size() - 1 - Below(std::min<int>(values_.size(), 3))];
  }

  const Value* Grow(const Value* x) {
    const int axis = Below(4);
    const auto arithmetic = std::array{Add, Subtract, Multiply, Maximum}[Below(4)];
    const auto crop = [&](const Value* y) {
      return g_.Add(ops::Slice{}, {y, g_.List({1}), g_.List({4}), g_.List({axis})});
    };
    switch (Below(12)) {
      case 0:
        return ChannelsFirst(g_, x);
      case 1:
        return g_.Add(ops::Transpose{{1, 0, 3, 2}}, {x});
      case 2:
        return g_.Binary(arithmetic, x, Pick());
      case 3:
        return g_.Binary(arithmetic,
                         g_.Random(std::array<Shape, 4>{{{}, {3}, {3, 1}, {3, 1, 1}}}[axis]), x);
      case 4:
        return g_.Add(ops::Clamp{-0.5F * axis, 1}, {x});
      case 5:
        return g_.Binary(
            Add, x, g_.Add(ops::Reduce{.keep_axes = Below(2) == 0}, {Pick(), g_.List({axis})}));
      case 6:
        return crop(g_.Add(ops::Concat{axis}, {x, Pick()}));
      case 7:
        return crop(g_.Add(ops::Pad{}, {x, g_.List({2, 1}), nullptr, g_.List({axis})}));
      case 8:
        return crop(g_.Add(ops::Resize{{axis}, ops::Interpolation::Linear},
                           {x, nullptr, nullptr, g_.List({5})}));
      case 9:
        return g_.Add(ops::Softmax{axis}, {x});
      default:
        x = g_.Add(ops::Pad{}, {x, g_.List({0, 0, 1, 0, 0, 0, 0, 1})});
        return ChannelsFirst(
            g_, g_.Add(ops::Convolution{}, {ChannelsLast(g_, x), g_.Random({3, 2, 2, 3})}));
    }
  }

  std::minstd_rand generator_;
  SampleGraph g_;
  std::vector<const Value*> values_;
};

TEST(Optimize, KeepsTheResultsOfRandomGraphs) {
  for (uint32_t seed = 1; seed <= 500 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomGraph(seed).Optimized();
  }
}

}  // namespace
}  // namespace tenon::testing
