// Every layer but the products.
#include <algorithm>
#include <cmath>
#include <numeric>

#include "backends/harness.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

using ops::BinaryFunction;

constexpr int kUnaryFunctions = static_cast<int>(ops::UnaryFunction::Atanh) + 1;
constexpr int kBinaryFunctions = static_cast<int>(BinaryFunction::Atan2) + 1;

/// Now and then one that is large enough for threads to share.
Shape AnyShape(Case& c, int least_rank = 0) {
  return c.OneIn(25) ? Shape{1, c.Between(60, 70), 53, 37}
                     : c.AnyShape(static_cast<int>(c.Between(least_rank, 4)), 40);
}

TensorId AnyInput(Case& c, DataType type, const Shape& shape) {
  return c.Input(c.Random(c.AnyEncoding(type), shape), c.AnyGaps());
}

/// For layers that move elements of any size.
DataType AnyMovedType(Case& c) {
  return c.OneOf({DataType::Float32, DataType::Float32, DataType::Int8, DataType::Int64});
}

int AnyAxis(Case& c, const Shape& shape) {
  return static_cast<int>(c.Between(0, shape.Rank() - 1));
}

Tensor SpecialFloats(const Shape& shape) {
  return MakeTensor<float>(
      shape, {NAN, INFINITY, -INFINITY, 0,  -0.0F, 0.5F,    -0.5F, 1.5F,  2.5F,  -2.5F,
              2,   1e-20F,   88,        89, -104,  8388609, 3e9F,  -3e9F, 1e30F, -1e30F});
}

TEST(Elementwise, UnaryFunctionsMatch) {
  CheckCases(8 * kUnaryFunctions, [](Case& c, int seed) {
    const DataType type = c.AnyType();
    const ops::Unary unary{static_cast<ops::UnaryFunction>(seed % kUnaryFunctions), 0.2F, 0.5F};
    c.Output(c.Add(unary, {AnyInput(c, type, AnyShape(c))}, c.AnyEncoding(type)), c.AnyGaps());
  });
}

TEST(Elementwise, UnaryFunctionsMatchOverTheirWholeRange) {
  CheckCases(kUnaryFunctions, [](Case& c, int seed) {
    Tensor sweep({DataType::Float32, {4001}});
    float step = -2000;
    for (float& value : sweep.MutableView().AsMutable<float>()) {
      value = std::sinh(step++ / 380);
    }
    const ops::Unary unary{static_cast<ops::UnaryFunction>(seed), 0.2F, 0.5F};
    c.Output(c.Add(unary, {c.Input(sweep)}));
    c.Output(c.Add(unary, {c.Input(SpecialFloats({20}))}));
  });
}

TEST(Elementwise, ClampsMatchAndKeepNan) {
  CheckCases(60, [](Case& c, int) {
    const DataType type = c.AnyType();
    const auto clamp = c.OneOf<ops::Clamp>({{}, {0}, {-0.3F, 0.4F}, {0.5F, -0.5F}, {50, 60}});
    const TensorId x = AnyInput(c, type, AnyShape(c));
    c.Output(c.Add(clamp, {x}), c.AnyGaps());
    c.Output(c.Add(clamp, {x}, c.AnyEncoding(type)));
    c.Output(c.Add(clamp, {c.Input(SpecialFloats({20}))}));
  });
}

TEST(Elementwise, BinaryFunctionsBroadcastAndTakeAClamp) {
  CheckCases(300, [](Case& c, int seed) {
    const DataType type = c.AnyType();
    const auto function = static_cast<BinaryFunction>(seed % kBinaryFunctions);
    const Shape full = AnyShape(c);
    const auto operand = [&] {
      Shape shape;
      for (int axis = c.OneIn(3) ? static_cast<int>(c.Between(0, full.Rank())) : 0;
           axis < full.Rank(); ++axis) {
        shape.Append(c.OneIn(4) ? 1 : full[axis]);
      }
      return AnyInput(c, type, shape);
    };
    const TensorId x =
        c.Add(ops::Binary{function}, {operand(), operand()}, c.AnyEncoding(type, 0.04F));
    c.Output(c.OneIn(2) ? c.Add(ops::Clamp{-0.5F, 0.7F}, {x}) : x, c.AnyGaps());
    if (type == DataType::Float32 || function != BinaryFunction::Power) {
      c.ExpectWorkloads(1);
    }
  });
}

TEST(Elementwise, BinaryFunctionsMatchOnSpecialValues) {
  CheckCases(kBinaryFunctions, [](Case& c, int seed) {
    for (const float exponent : {2.0F, 3.0F, 0.5F}) {
      c.Output(
          c.Add(ops::Binary{static_cast<BinaryFunction>(seed)},
                {c.Input(SpecialFloats({20})), c.Constant(MakeTensor<float>({}, {exponent}))}));
    }
    c.Output(c.Add(ops::Binary{static_cast<BinaryFunction>(seed)},
                   {c.Input(SpecialFloats({20})), c.Input(SpecialFloats({20, 1}))}));
  });
}

TEST(Elementwise, ChainsRunInPlace) {
  CheckCases(20, [](Case& c, int) {
    const TensorId input = AnyInput(c, c.AnyType(), AnyShape(c));
    TensorId x = c.Add(ops::Unary{ops::UnaryFunction::Negate}, {input});
    x = c.Add(ops::Binary{BinaryFunction::Multiply}, {x, x});
    x = c.Add(ops::Binary{BinaryFunction::Subtract}, {input, x});
    c.Output(c.Add(ops::Unary{ops::UnaryFunction::Abs}, {x}));
  });
}

TEST(Conversions, QuantizeAndDequantizeMatch) {
  CheckCases(80, [](Case& c, int) {
    const Encoding encoding = c.AnyEncoding(c.OneOf({DataType::Int8, DataType::UInt8}), 0.01F);
    const TensorId x = c.Add(ops::Quantize{encoding}, {AnyInput(c, c.AnyType(), AnyShape(c))});
    c.Output(x, c.AnyGaps());
    c.Output(c.Add(ops::Dequantize{}, {x}), c.AnyGaps());
    const Encoding unit{encoding.type, {1, encoding.quantization.ZeroPoint()}};
    c.Output(c.Add(ops::Quantize{unit}, {c.Input(SpecialFloats({20}))}));
  });
}

TEST(Conversions, CastsMatch) {
  const std::vector types = {DataType::Float32, DataType::Int8, DataType::UInt8, DataType::Int32,
                             DataType::Int64};
  CheckCases(50, [&](Case& c, int seed) {
    const ops::Cast cast{types[seed / 5 % 5]};
    const TensorId x = AnyInput(c, types[seed % 5], AnyShape(c));
    c.Output(c.Add(cast, {x}), c.AnyGaps());
    c.Output(c.Add(cast, {c.Add(ops::Cast{DataType::Bool}, {x})}));
    c.Output(c.Add(cast, {c.Input(SpecialFloats({20}))}));
    c.Output(c.Add(cast, {c.Input(MakeTensor<float>(
                             {6}, {254.9F, 255, 256, 0x1p31F, -0x1p31F, 0x1.fffffep30F}))}));
  });
}

TEST(Conversions, ReadCameraFramesInPlace) {
  CheckCases(3, [](Case& c, int seed) {
    const Operator op = seed == 0   ? Operator(ops::Cast{})
                        : seed == 1 ? Operator(ops::Quantize{c.AnyEncoding(DataType::Int8)})
                                    : Operator(ops::Transpose{{0, 3, 1, 2}});
    c.Output(
        c.Add(op, {c.Input(c.Random(c.AnyEncoding(DataType::UInt8), {1, 9, 11, 3}), Gaps::Rows)}));
    c.ExpectNoCopies();
  });
}

TEST(Pooling, MatchesOverAnyWindow) {
  CheckCases(250, [](Case& c, int) {
    ops::Pooling pooling{
        .function = c.OneOf({ops::PoolingFunction::Max, ops::PoolingFunction::Average}),
        .ceil_mode = c.OneIn(2),
        .count_padding = c.OneIn(2)};
    Shape shape{c.Between(1, 2)};
    const int64_t longest = c.OneIn(20) ? 50 : 8;
    for (int64_t axes = c.OneOf({1, 2, 2}); axes > 0; --axes) {
      const int64_t kernel = c.Between(1, 4);
      const int64_t dilation = c.OneOf({1, 1, 2});
      shape.Append((kernel - 1) * dilation + c.Between(1, longest));
      pooling.kernel.push_back(kernel);
      pooling.window.strides.push_back(c.Between(1, 3));
      pooling.window.dilations.push_back(dilation);
      pooling.window.pads_before.push_back(c.Between(0, kernel));
      pooling.window.pads_after.push_back(c.Between(0, kernel));
    }
    shape.Append(c.OneOf({1, 3, 8, 16, 19, 32, 45}));
    const TensorId x = AnyInput(c, c.AnyType(), shape);
    const bool requantizes = pooling.function == ops::PoolingFunction::Average;
    c.Output(c.Add(pooling, {x},
                   requantizes ? c.AnyEncoding(c.InfoOf(x).type) : c.InfoOf(x).GetEncoding()),
             c.AnyGaps());
    c.ExpectNoCopies();
  });
}

TEST(Reductions, MatchOverAnyAxes) {
  CheckCases(250, [](Case& c, int) {
    using enum ops::ReduceFunction;
    const DataType type = c.AnyType();
    const auto function = type == DataType::Float32
                              ? c.OneOf({Sum, Mean, Product, Minimum, Maximum})
                              : c.OneOf({Sum, Mean, Minimum, Maximum});
    Shape shape = c.OneIn(10) ? Shape{2, 19, 17, 140} : AnyShape(c);
    std::vector<int64_t> axes;
    int64_t terms = 1;
    for (int axis = 0; axis < shape.Rank(); ++axis) {
      if (c.OneIn(2)) {
        axes.push_back(axis);
        shape[axis] = c.OneIn(15) ? 0 : shape[axis];
        terms *= shape[axis];
      }
    }
    const TensorId x = AnyInput(c, type, shape);
    c.Output(c.Add(
        ops::Reduce{function, c.OneIn(2)}, {x, c.List(axes)},
        function == Mean || function == Sum ? c.AnyEncoding(type) : c.InfoOf(x).GetEncoding()));
    c.SetSumLength(function == Sum ? terms : 0);
  });
}

TEST(Reductions, SumMoreBytesThanInt32CouldHold) {
  CheckCases(1, [](Case& c, int) {
    Tensor bytes({DataType::UInt8, {INT32_MAX / 255 + 9, 2}, {1, 255}});
    c.Output(c.Add(ops::Reduce{ops::ReduceFunction::Mean}, {c.Input(bytes), c.List({0})},
                   Encoding{DataType::Int8, {3, 0}}));
  });
}

TEST(Reductions, ChooseTheSameIndices) {
  CheckCases(120, [](Case& c, int) {
    const Shape shape = AnyShape(c, 1);
    ops::ArgReduce reduce{c.OneIn(2), AnyAxis(c, shape), c.OneIn(2), c.OneIn(2),
                          c.OneOf({DataType::Int32, DataType::Int64})};
    c.Output(c.Add(reduce, {AnyInput(c, c.OneIn(5) ? DataType::Int32 : c.AnyType(), shape)}));
    reduce.axis = -1;
    c.Output(c.Add(reduce, {AnyInput(c, c.AnyType(), {9, c.Between(1, 300)})}));
    c.Output(c.Add(reduce,
                   {c.Input(MakeTensor<float>({3, 3}, {1, NAN, NAN, 0, -0.0F, 0, -2, -1, -2}))}));
  });
}

TEST(Reductions, LetNanWin) {
  CheckCases(4, [](Case& c, int seed) {
    const TensorId x = c.Input(SpecialFloats({1, 2, 10}));
    const auto function =
        seed % 2 == 0 ? ops::ReduceFunction::Minimum : ops::ReduceFunction::Maximum;
    c.Output(c.Add(ops::Reduce{function}, {x, c.List({1 + seed / 2})}));
    c.Output(c.Add(ops::Pooling{.kernel = {2}}, {x}));
  });
}

TEST(Softmax, MatchesAlongAnyAxis) {
  CheckCases(150, [](Case& c, int) {
    const DataType type = c.AnyType();
    const bool is_float = type == DataType::Float32;
    const Shape shape =
        c.OneIn(5) ? c.OneOf<Shape>({{3, 1001}, {1501, 2}, {70, 7}}) : AnyShape(c, 1);
    const ops::Softmax softmax{AnyAxis(c, shape),
                               is_float ? c.OneOf({1.0F, 200.0F, -3.0F}) : c.OneOf({1.0F, 4.0F}),
                               is_float && c.OneIn(3)};
    c.Output(c.Add(softmax, {AnyInput(c, type, shape)}, c.AnyEncoding(type, 1.0F / 256)));
  });
}

TEST(Resize, MatchesInEveryMode) {
  CheckCases(250, [](Case& c, int) {
    const DataType type = c.AnyType();
    ops::Resize resize{.interpolation = static_cast<ops::Interpolation>(c.Between(0, 2)),
                       .mapping = static_cast<ops::CoordinateMapping>(c.Between(0, 5)),
                       .rounding = static_cast<ops::NearestRounding>(c.Between(0, 3)),
                       .exclude_outside = c.OneIn(4)};
    resize.antialias = resize.interpolation != ops::Interpolation::Nearest && c.OneIn(4);
    const bool is_large = c.OneIn(40);
    const Shape shape =
        is_large ? Shape{1, 9, 9, 21} : c.AnyShape(static_cast<int>(c.Between(1, 4)), 20);
    std::vector<int64_t> sizes(shape.begin(), shape.end());
    for (int64_t changes = c.Between(0, 2); changes > 0 && !is_large; --changes) {
      sizes[AnyAxis(c, shape)] = c.Between(1, 19);
    }
    if (is_large) {
      sizes[1] = 41;
      sizes[2] = 103;
    }
    const TensorId x = AnyInput(c, type, shape);
    c.Output(c.Add(resize, {x, {}, {}, c.List(sizes)},
                   c.OneIn(3) ? c.AnyEncoding(type) : c.InfoOf(x).GetEncoding()),
             c.OneOf({Gaps::None, Gaps::Pixels}));
    c.ExpectNoCopies();
  });
}

TEST(Movement, TransposesMatch) {
  CheckCases(150, [](Case& c, int) {
    Shape shape = AnyShape(c, 1);
    if (shape.ElementCount() < 1000) {
      shape[AnyAxis(c, shape)] = c.Between(1, 37);
    }
    std::vector<int> permutation(shape.Rank());
    std::iota(permutation.begin(), permutation.end(), 0);
    for (int& axis : permutation) {
      std::swap(axis, permutation[AnyAxis(c, shape)]);
    }
    c.Output(c.Add(ops::Transpose{permutation}, {AnyInput(c, AnyMovedType(c), shape)}),
             c.AnyGaps());
    c.ExpectNoCopies();
  });
}

TEST(Movement, ConcatenationsAndSplitsMatch) {
  CheckCases(100, [](Case& c, int) {
    const Encoding encoding = c.AnyEncoding(AnyMovedType(c));
    Shape shape = AnyShape(c, 1);
    const int axis = AnyAxis(c, shape);
    const TensorId first = c.Input(c.Random(encoding, shape), c.AnyGaps());
    shape[axis] = c.Between(0, 4);
    const TensorId second =
        c.Add(ops::Transpose{}, {c.Add(ops::Transpose{}, {c.Input(c.Random(encoding, shape))})});
    const TensorId joined = c.Add(ops::Concat{axis}, {first, second, first});
    for (const TensorId part : c.AddLayer(ops::Split{axis, 2}, {joined})) {
      c.Output(part, c.AnyGaps());
    }
  });
}

TEST(Movement, SlicesMatch) {
  CheckCases(100, [](Case& c, int) {
    const Shape shape = AnyShape(c, 1);
    std::vector<int64_t> starts;
    std::vector<int64_t> ends;
    std::vector<int64_t> steps;
    for (const int64_t size : shape) {
      steps.push_back(c.OneOf({1, 1, 1, 2, -1, -3}));
      starts.push_back(c.Between(0, size - 1));
      ends.push_back(steps.back() > 0 ? c.Between(starts.back() + 1, size + 1) : -size - 1);
    }
    const TensorId x = AnyInput(c, AnyMovedType(c), shape);
    c.Output(c.Add(ops::Slice{}, {x, c.List(starts), c.List(ends), {}, c.List(steps)}),
             c.AnyGaps());
  });
}

TEST(Movement, PadsMatchInEveryMode) {
  CheckCases(200, [](Case& c, int seed) {
    const ops::Pad pad{static_cast<ops::PadMode>(seed % 5)};
    const Shape shape = c.AnyShape(static_cast<int>(c.Between(1, 4)), 12);
    std::vector<int64_t> amounts(2 * shape.Rank());
    for (int index = 0; index < 2 * shape.Rank(); ++index) {
      amounts[index] = c.OneIn(2) ? 0 : c.Between(-(shape[index % shape.Rank()] - 1) / 2, 7);
    }
    const TensorId x = AnyInput(c, AnyMovedType(c), shape);
    const TensorId constant =
        c.OneIn(2) ? TensorId{} : c.Input(c.Random(c.InfoOf(x).GetEncoding(), {}));
    c.Output(c.Add(pad, {x, c.List(amounts), constant}), c.AnyGaps());
  });
}

TEST(Movement, GathersMatch) {
  CheckCases(80, [](Case& c, int) {
    const Shape shape = AnyShape(c, 1);
    const int axis = AnyAxis(c, shape);
    const ops::Gather gather{axis, static_cast<int>(c.Between(0, axis))};
    Shape picks(std::span(shape.begin(), gather.batch_axes));
    picks.Append(c.Between(1, 6));
    Tensor indices({DataType::Int64, picks});
    for (int64_t& index : indices.MutableView().AsMutable<int64_t>()) {
      index = c.Between(-shape[axis], shape[axis] - 1);
    }
    const TensorId list =
        c.Add(ops::Cast{c.OneOf({DataType::Int32, DataType::Int64})}, {c.Input(indices)});
    c.Output(c.Add(gather, {AnyInput(c, AnyMovedType(c), shape), list}));
  });
}

TEST(Movement, ExpansionsReshapesAndShapesMatch) {
  CheckCases(60, [](Case& c, int) {
    const Shape full = AnyShape(c, 1);
    Shape shape = full;
    for (int axis = 0; axis < shape.Rank(); ++axis) {
      shape[axis] = c.OneIn(2) ? 1 : shape[axis];
    }
    const TensorId x =
        c.Input(c.Random(c.AnyEncoding(AnyMovedType(c)), shape), c.AnyGaps(), Shape::Unranked());
    c.Output(c.Add(ops::Expand{}, {x, c.List({full.begin(), full.end()})}), c.AnyGaps());
    c.Output(c.Add(ops::Flatten{1}, {x}), c.AnyGaps());
    c.Output(c.Add(ops::Reinterpret{{c.InfoOf(x).type}}, {x}));
    c.Output(c.Add(ops::Shape{}, {x}));
    c.Output(c.Add(ops::Rank{}, {x}));
  });
}

}  // namespace
}  // namespace tenon::testing
