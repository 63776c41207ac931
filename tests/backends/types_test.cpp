// Elementwise layers, reductions and their like in every type, and the operators on indices.
#include <algorithm>
#include <cmath>

#include "backends/harness.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

using enum DataType;
using ops::BinaryFunction;

constexpr int kTypes = static_cast<int>(Bool) + 1;

/// A plain type, or one time in three for a narrow integer, a quantized one.
Encoding AnyEncoding(Case& c, DataType type) {
  if (!IsInteger(type) || SizeOf(type) > 2 || !c.OneIn(3)) {
    return {type};
  }
  return SizeOf(type) == 1
             ? c.AnyEncoding(type)
             : Encoding{type, {c.OneOf({1e-4F, 0x1p-12F}), type == Int16 ? 5 : 30000}};
}

Encoding AnyNumbers(Case& c) {
  return AnyEncoding(c, static_cast<DataType>(c.Between(0, kTypes - 2)));
}

Encoding AnyElements(Case& c) {
  return c.OneIn(10) ? Encoding{Bool} : c.OneIn(4) ? Encoding{} : AnyNumbers(c);
}

bool IsPlainInteger(const Encoding& encoding) {
  return !IsFloat(encoding.type) && !encoding.quantization;
}

Encoding AnyReals(Case& c) {
  const Encoding encoding = AnyNumbers(c);
  return IsPlainInteger(encoding) ? AnyReals(c) : encoding;
}

/// For a result: mostly the same, and otherwise another scale.
Encoding Requantized(Case& c, const Encoding& encoding) {
  return encoding.quantization && c.OneIn(2)
             ? Encoding{encoding.type,
                        {encoding.quantization.Scale() * 1.7F, encoding.quantization.ZeroPoint()}}
             : encoding;
}

/// Rows on both sides of a block and of a run, and now and then enough for threads to share.
Shape AnyShape(Case& c, int least_rank = 0) {
  return c.OneIn(30)
             ? Shape{2, 31, 9, 141}
             : c.AnyShape(static_cast<int>(c.Between(least_rank, 4)), c.OneOf({5, 40, 300}));
}

TensorId AnyInput(Case& c, const Encoding& encoding, const Shape& shape) {
  return c.Input(c.Random(encoding, shape), c.AnyGaps());
}

TensorId Broadcasting(Case& c, const Encoding& encoding, const Shape& full) {
  Shape shape;
  for (int axis = c.OneIn(3) ? static_cast<int>(c.Between(0, full.Rank())) : 0; axis < full.Rank();
       ++axis) {
    shape.Append(c.OneIn(4) ? 1 : full[axis]);
  }
  return AnyInput(c, encoding, shape);
}

int AnyAxis(Case& c, const Shape& shape) {
  return static_cast<int>(c.Between(0, shape.Rank() - 1));
}

/// Few distinct values, so that many are equal.
TensorId Coarse(Case& c, const Encoding& encoding, const Shape& shape) {
  Tensor values({Float32, shape});
  for (float& value : values.MutableView().AsMutable<float>()) {
    value = c.OneOf<float>({0, -0.0F, 1, 1, -1, 2, 3, -7, 100, NAN, INFINITY, -INFINITY});
  }
  return c.Add(ops::Reinterpret{encoding}, {c.Add(ops::Cast{encoding.type}, {c.Input(values)})});
}

/// Entry k of the last axis, or every entry if there is one size, is an index into `sizes[k]`.
TensorId Indices(Case& c, const Shape& shape, const std::vector<int64_t>& sizes) {
  Tensor indices({Int64, shape});
  size_t count = 0;
  for (int64_t& index : indices.MutableView().AsMutable<int64_t>()) {
    const int64_t size = sizes[count++ % sizes.size()];
    index = c.Between(-size, size - 1);
  }
  return c.Add(ops::Cast{c.OneOf({Int32, Int64})}, {c.Input(indices)});
}

TEST(Types, CastToOneAnother) {
  CheckCases(kTypes * kTypes, [](Case& c, int seed) {
    const auto from = static_cast<DataType>(seed % kTypes);
    const ops::Cast cast{static_cast<DataType>(seed / kTypes)};
    c.Output(c.Add(cast, {AnyInput(c, AnyEncoding(c, from), AnyShape(c))}), c.AnyGaps());
    c.Output(c.Add(cast, {Coarse(c, {from}, {70})}));
    c.ExpectSameBits();
  });
}

TEST(Types, SixteenBitFloatsConvertExactlyAtEveryValueAndTie) {
  CheckCases(2, [](Case& c, int seed) {
    const DataType type = seed == 0 ? Float16 : BFloat16;
    Tensor halves({UInt16, {1 << 16}});
    std::ranges::generate(halves.MutableView().AsMutable<uint16_t>(),
                          [bits = 0]() mutable { return bits++; });
    c.Output(c.Add(ops::Cast{}, {c.Input(halves.WithInfo({type, {1 << 16}}))}));
    // Every pattern of the upper twenty bits, with the lower ones all clear and then not.
    Tensor floats({UInt32, {1 << 21}});
    std::ranges::generate(floats.MutableView().AsMutable<uint32_t>(), [index = 0U]() mutable {
      ++index;
      return index >> 1 << 12 | (index & 1);
    });
    c.Output(c.Add(ops::Cast{type}, {c.Input(floats.WithInfo({Float32, {1 << 21}}))}));
    c.ExpectSameBits();
  });
}

TEST(Types, QuantizeAndDequantize) {
  CheckCases(100, [](Case& c, int) {
    const Encoding encoding{c.OneOf({Int8, Int16, UInt16, Int32}), {c.OneOf({0.01F, 1e-4F}), 3}};
    const TensorId x = c.Add(ops::Quantize{encoding}, {AnyInput(c, AnyReals(c), AnyShape(c))});
    c.Output(x, c.AnyGaps());
    c.Output(c.Add(ops::Dequantize{c.OneOf({Float32, Float16, Float64})}, {x}));
  });
}

TEST(Types, UnaryFunctionsAndClampsMatch) {
  CheckCases(300, [](Case& c, int) {
    using enum ops::UnaryFunction;
    const Encoding encoding = AnyNumbers(c);
    const auto function =
        IsPlainInteger(encoding)
            ? c.OneOf({Abs, Negate, Floor, Round, Sign})
            : static_cast<ops::UnaryFunction>(c.Between(0, static_cast<int>(Atanh)));
    const TensorId x = AnyInput(c, encoding, AnyShape(c));
    const auto clamp = c.OneOf<ops::Clamp>({{}, {0}, {-2.5F, 0.4F}, {0.5F, -0.5F}, {50, 6e9F}});
    c.Output(c.Add(ops::Unary{function, 0.2F, 0.5F}, {x}, Requantized(c, encoding)), c.AnyGaps());
    c.Output(c.Add(clamp, {x}, Requantized(c, encoding)));
  });
}

TEST(Types, BinaryFunctionsMatch) {
  CheckCases(700, [](Case& c, int seed) {
    using enum BinaryFunction;
    const auto function = static_cast<BinaryFunction>(seed % (static_cast<int>(ShiftRight) + 1));
    Encoding encoding = function == Atan2 ? AnyReals(c) : AnyNumbers(c);
    if (function > Atan2) {
      encoding = {
          c.OneOf({Int8, UInt16, Int32, Int64, UInt64, function < ShiftLeft ? Bool : UInt8})};
    }
    const Shape full = AnyShape(c);
    TensorId b = Broadcasting(c, encoding, full);
    if (IsPlainInteger(encoding) && function >= ShiftLeft) {
      b = Coarse(c, encoding, {});
    } else if (IsPlainInteger(encoding) && function >= Divide && function < Atan2) {
      b = c.Add(ops::Clamp{1, 100}, {b});
      b = function == Power || c.OneIn(2) ? b : c.Add(ops::Unary{ops::UnaryFunction::Negate}, {b});
    }
    const TensorId y = c.Add(ops::Binary{function}, {Broadcasting(c, encoding, full), b},
                             Requantized(c, encoding));
    const bool clamps = encoding.type != Bool && c.OneIn(2);
    c.Output(clamps ? c.Add(ops::Clamp{-0.5F, 3}, {y}) : y, c.AnyGaps());
  });
}

TEST(Elementwise, ManyShortRowsMatch) {
  CheckCases(120, [](Case& c, int) {
    const Encoding encoding = c.OneIn(2) ? c.AnyEncoding(c.AnyType()) : AnyNumbers(c);
    const Shape full{c.Between(1, 2), c.Between(30, 600), c.OneOf({2, 3, 7, 17, 40})};
    const TensorId a = Broadcasting(c, encoding, full);
    const TensorId y =
        c.Add(ops::Binary{BinaryFunction::Subtract}, {AnyInput(c, encoding, full), a});
    // These two may work in place.
    const TensorId z =
        c.Add(ops::Binary{BinaryFunction::Maximum}, {Broadcasting(c, encoding, full), y});
    c.Output(c.Add(ops::Select{}, {Broadcasting(c, {Bool}, full), z, a}));
    c.Output(c.Add(ops::Cast{}, {a}));
  });
}

TEST(Logic, ComparisonsAndSelectionsMatch) {
  CheckCases(300, [](Case& c, int seed) {
    const Encoding encoding = AnyElements(c);
    const ops::Compare compare{static_cast<ops::Relation>(seed % 6)};
    const Shape full = AnyShape(c);
    const TensorId a = Broadcasting(c, encoding, full);
    c.Output(c.Add(compare, {a, Broadcasting(c, Requantized(c, encoding), full)}), c.AnyGaps());
    c.Output(c.Add(compare, {Coarse(c, encoding, {45}), Coarse(c, encoding, {c.OneOf({1, 45})})}));
    c.Output(
        c.Add(ops::Select{}, {Broadcasting(c, {Bool}, full), a, Broadcasting(c, encoding, full)}),
        c.AnyGaps());
  });
}

TEST(Types, ReductionsMatch) {
  CheckCases(400, [](Case& c, int) {
    using enum ops::ReduceFunction;
    const Encoding encoding = AnyElements(c);
    const auto function = encoding.type == Bool ? c.OneOf({Minimum, Maximum})
                                                : c.OneOf({Sum, Mean, Product, Minimum, Maximum});
    Shape shape = AnyShape(c);
    std::vector<int64_t> axes;
    int64_t terms = 1;
    for (int axis = 0; axis < shape.Rank(); ++axis) {
      if (c.OneIn(2)) {
        axes.push_back(axis);
        terms *= shape[axis] = c.OneIn(15) ? 0 : shape[axis];
      }
    }
    c.Output(c.Add(ops::Reduce{function, c.OneIn(2)}, {AnyInput(c, encoding, shape), c.List(axes)},
                   Requantized(c, encoding)));
    c.SetSumLength(function == Sum ? terms : 0);
  });
}

TEST(Types, SearchesAndSumsAlongAnAxisMatch) {
  CheckCases(300, [](Case& c, int) {
    const Encoding encoding = c.OneIn(3) ? Encoding{} : AnyNumbers(c);
    const Shape shape = AnyShape(c, 1);
    const int axis = AnyAxis(c, shape);
    const TensorId x = c.OneIn(2) ? Coarse(c, encoding, shape) : AnyInput(c, encoding, shape);
    c.Output(c.Add(ops::ArgReduce{c.OneIn(2), axis, c.OneIn(2), c.OneIn(2)}, {x}));
    const int64_t k = c.Between(1, c.OneIn(2) ? shape[axis] : std::min<int64_t>(shape[axis], 3));
    for (const TensorId result : c.AddLayer(ops::TopK{axis, c.OneIn(2)}, {x, c.List({k})})) {
      c.Output(result);
    }
    c.Output(c.Add(ops::CumulativeSum{c.OneIn(2), c.OneIn(2)}, {x, c.List({axis})},
                   Requantized(c, encoding)));
  });
}

TEST(Types, SoftmaxesMatch) {
  CheckCases(100, [](Case& c, int) {
    const Encoding encoding = AnyReals(c);
    const Shape shape = AnyShape(c, 1);
    const ops::Softmax softmax{AnyAxis(c, shape), c.OneOf({1.0F, 1.0F, -3.0F}), c.OneIn(2)};
    const bool widens = encoding.quantization && c.OneIn(3);
    c.Output(c.Add(softmax, {AnyInput(c, encoding, shape)},
                   widens ? Encoding{Int16, {0x1p-15F, 0}} : encoding));
  });
}

TEST(Types, PoolingAndItsIndicesMatchInUpToThreeDimensions) {
  CheckCases(250, [](Case& c, int) {
    const Encoding encoding = c.OneIn(4) ? Encoding{c.OneOf({UInt8, Int32})} : AnyReals(c);
    ops::Pooling pooling{.ceil_mode = c.OneIn(2), .count_padding = c.OneIn(2)};
    Shape shape{c.Between(1, 2)};
    for (int64_t axes = c.Between(1, 3); axes > 0; --axes) {
      const int64_t kernel = c.Between(1, 3);
      const int64_t dilation = c.OneOf({1, 1, 2});
      shape.Append((kernel - 1) * dilation + c.Between(1, 5));
      pooling.kernel.push_back(kernel);
      pooling.window.strides.push_back(c.Between(1, 3));
      pooling.window.dilations.push_back(dilation);
      pooling.window.pads_before.push_back(c.Between(0, kernel));
      pooling.window.pads_after.push_back(c.Between(0, kernel));
    }
    shape.Append(c.OneOf({1, 3, 19, 130}));
    const TensorId x = AnyInput(c, encoding, shape);
    c.Output(c.Add(ops::MaxPoolingIndices{pooling, c.OneIn(2)},
                   {c.OneIn(2) ? x : Coarse(c, encoding, shape)}));
    if (!IsPlainInteger(encoding) && c.OneIn(2)) {
      pooling.function = ops::PoolingFunction::Average;
    }
    c.Output(c.Add(pooling, {x}, Requantized(c, encoding)), c.AnyGaps());
  });
}

TEST(Types, ResizesAndCropsMatch) {
  CheckCases(250, [](Case& c, int) {
    const Encoding encoding = c.OneIn(4) ? Encoding{} : AnyNumbers(c);
    const bool crops = c.OneIn(2);
    const ops::Resize resize{
        .interpolation = static_cast<ops::Interpolation>(c.Between(0, 2)),
        .mapping = static_cast<ops::CoordinateMapping>(crops ? 6 : c.Between(0, 5)),
        .extrapolation = 0.75F};
    const Shape shape = c.AnyShape(static_cast<int>(c.Between(1, 4)), 20);
    std::vector<int64_t> sizes(shape.begin(), shape.end());
    Tensor region({Float32, {2 * shape.Rank()}});
    const std::span<float> bounds = region.MutableView().AsMutable<float>();
    std::ranges::fill(bounds.last(shape.Rank()), 1);
    for (int64_t changes = c.Between(0, 2); changes > 0; --changes) {
      const int axis = AnyAxis(c, shape);
      sizes[axis] = c.Between(1, 19);
      bounds[axis] = c.OneOf({-0.3F, 0.0F, 0.4F});
      bounds[shape.Rank() + axis] = c.OneOf({0.2F, 1.0F, 1.3F});
    }
    c.Output(c.Add(resize,
                   {AnyInput(c, encoding, shape),
                    crops ? c.Constant(region) : TensorId{},
                    {},
                    c.List(sizes)},
                   Requantized(c, encoding)),
             c.OneOf({Gaps::None, Gaps::Pixels}));
  });
}

ops::ScatterFunction AnyScatterFunction(Case& c, const Encoding& encoding) {
  return static_cast<ops::ScatterFunction>(encoding.type == Bool || c.OneIn(3) ? 0
                                                                               : c.Between(1, 4));
}

TEST(Indexing, ElementsAreGatheredAndScattered) {
  CheckCases(200, [](Case& c, int) {
    const Encoding encoding = AnyElements(c);
    const Shape shape = AnyShape(c, 1);
    const int axis = AnyAxis(c, shape);
    Shape picks;
    for (const int64_t size : shape) {
      picks.Append(c.OneIn(20) ? 0 : c.Between(1, picks.Rank() == axis ? size + 3 : size));
    }
    const TensorId x = AnyInput(c, encoding, shape);
    const TensorId indices = Indices(c, picks, {shape[axis]});
    c.Output(c.Add(ops::GatherElements{axis}, {x, indices}));
    // The second may work in place.
    const ops::ScatterElements scatter{axis, AnyScatterFunction(c, encoding)};
    const TensorId once = c.Add(scatter, {x, indices, AnyInput(c, encoding, picks)});
    const TensorId twice = c.Add(scatter, {once, indices, AnyInput(c, encoding, picks)});
    c.Output(c.Add(ops::Transpose{}, {twice}));
  });
}

TEST(Indexing, SlicesAreGatheredAndScattered) {
  CheckCases(200, [](Case& c, int) {
    const Encoding encoding = AnyElements(c);
    const Shape shape = AnyShape(c, 1);
    const int batch_axes = c.OneIn(2) ? 0 : AnyAxis(c, shape);
    const int64_t depth = c.Between(1, shape.Rank() - batch_axes);
    Shape picks(std::span(shape.begin(), batch_axes));
    picks.Append(c.OneOf({0, 1, 3, 7, depth == shape.Rank() ? 200 : 2}));
    picks.Append(depth);
    const TensorId x = AnyInput(c, encoding, shape);
    const TensorId indices =
        Indices(c, picks, {shape.begin() + batch_axes, shape.begin() + batch_axes + depth});
    const TensorId slices = c.Add(ops::GatherNd{batch_axes}, {x, indices});
    c.Output(slices);
    if (batch_axes == 0) {
      c.Output(c.Add(ops::ScatterNd{AnyScatterFunction(c, encoding)},
                     {x, indices, AnyInput(c, encoding, c.InfoOf(slices).shape)}));
    }
  });
}

TEST(Indexing, NonZeroAndRangeMatch) {
  CheckCases(60, [](Case& c, int) {
    const Encoding encoding = AnyElements(c);
    const TensorId x = Coarse(c, {encoding.type}, AnyShape(c, 1));
    const TensorId count =
        c.Add(ops::Reduce{}, {c.Add(ops::Cast{Int64}, {c.Add(ops::Cast{Bool}, {x})})});
    c.Output(c.Add(ops::NonZero{}, {x, count}));
    c.Output(c.Add(ops::Range{}, {c.List({-3}), count, c.List({2})}));
  });
}

TEST(Movement, TilesMatch) {
  CheckCases(100, [](Case& c, int) {
    const Shape shape = c.AnyShape(static_cast<int>(c.Between(0, 4)), 6);
    std::vector<int64_t> repeats(shape.Rank());
    std::ranges::generate(repeats, [&] { return c.OneOf({1, 1, 2, 3, 5}); });
    c.Output(c.Add(ops::Tile{}, {AnyInput(c, AnyElements(c), shape), c.List(repeats)}),
             c.AnyGaps());
  });
}

}  // namespace
}  // namespace tenon::testing
