#include "lowering/lowering.h"

#include <utility>

#include "base/arithmetic.h"
#include "graph/evaluation.h"
#include "graph/graph.h"
#include "lowering/term.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"
#include "tenon/ops/sequencing.h"

namespace tenon {
namespace {

using enum ops::BinaryFunction;

/// Far more than the axes, parts or channels of any layer.
constexpr int64_t kMaxListLength = int64_t{1} << 24;

Tensor Converted(const Tensor& values, DataType type) {
  const std::optional<Tensor> inputs[] = {values};
  return Evaluate(ops::Cast{type}, inputs).front();
}

template <class T>
std::vector<T> ConstantList(const Value* value, std::string_view role) {
  RequireSupported(value->GetConstant() != nullptr,
                   "the input '{}' is supported only as a constant", role);
  Require(ShapeOf(value).ElementCount() <= kMaxListLength, "the input '{}' is too long: {}", role,
          value->Info());
  const Tensor list = Converted(value->GetConstant()->Load(), DataTypeOf<T>());
  return {list.As<T>().begin(), list.As<T>().end()};
}

template <class T>
T OnlyElement(const std::vector<T>& list, std::string_view role) {
  Require(list.size() == 1, "the input '{}' has {} elements and not one", role, list.size());
  return list[0];
}

void CheckBlocks(const Value* x, int64_t block) {
  RequireRank(x, 4, "data");
  Require(block > 0, "the block size {} is not positive", block);
}

const Layer& NewLayer(Graph& graph, const Operator& op, Values inputs,
                      const std::optional<Encoding>& output) {
  // One operator of a format's may become any number of layers.
  constexpr int kMaxLayers = 3 * kMaxOperators;
  RequireSupported(graph.LayerCount() < kMaxLayers, "it translates to more than {} layers",
                   kMaxLayers);
  return graph.AddLayer(op, std::move(inputs), output);
}

}  // namespace

int RankOf(const Value* value) {
  RequireSupported(ShapeOf(value).HasRank(),
                   "an input whose rank is not known before a run is not supported");
  return ShapeOf(value).Rank();
}

void RequireRank(const Value* value, int rank, std::string_view role) {
  Require(!ShapeOf(value).HasRank() || ShapeOf(value).Rank() == rank,
          "the input '{}' has the shape {}, and must have rank {}", role, ShapeOf(value), rank);
}

int ResolveAxis(int64_t axis, int rank) {
  Require(axis >= -rank && axis < rank, "there is no axis {} in a tensor of rank {}", axis, rank);
  return static_cast<int>(axis < 0 ? axis + rank : axis);
}

void RequireEqualParts(const Value* value, int axis, int64_t parts) {
  Require(parts > 0, "there must be at least one part");
  if (const Shape& shape = ShapeOf(value); shape.HasRank()) {
    const int64_t size = shape[ResolveAxis(axis, shape.Rank())];
    Require(size == Shape::kUnknown || size % parts == 0,
            "axis {} of the shape {} does not divide into {} equal parts", axis, shape, parts);
  }
}

void RequireBroadcastsTo(const Shape& part, const Shape& whole) {
  const int offset = whole.Rank() - part.Rank();
  bool fits = offset >= 0;
  for (int axis = 0; fits && axis < part.Rank(); ++axis) {
    const int64_t size = whole[offset + axis];
    fits = part[axis] == size || part[axis] == 1 || part[axis] == Shape::kUnknown ||
           size == Shape::kUnknown;
  }
  Require(fits || !whole.HasRank(), "the shape {} does not broadcast to {}", part, whole);
}

std::vector<int64_t> ConstantIntegers(const Value* value, std::string_view role) {
  Require(!IsFloat(TypeOf(value)), "the input '{}' is {}, and must hold integers", role,
          TypeOf(value));
  return ConstantList<int64_t>(value, role);
}

std::vector<float> ConstantFloats(const Value* value, std::string_view role) {
  return ConstantList<float>(value, role);
}

int64_t ConstantInteger(const Value* value, std::string_view role) {
  return OnlyElement(ConstantIntegers(value, role), role);
}

float ConstantFloat(const Value* value, std::string_view role) {
  return OnlyElement(ConstantFloats(value, role), role);
}

const Value* Lowering::Add(const Operator& op, Values inputs,
                           const std::optional<Encoding>& output) {
  return NewLayer(graph_, op, std::move(inputs), output).Output();
}

Values Lowering::AddLayer(const Operator& op, Values inputs,
                          const std::optional<Encoding>& output) {
  const auto outputs = NewLayer(graph_, op, std::move(inputs), output).Outputs();
  return {outputs.begin(), outputs.end()};
}

const Value* Lowering::AddConstant(Constant constant) {
  return graph_.AddConstant(std::move(constant));
}

const Value* Lowering::Integers(const std::vector<int64_t>& values) {
  return graph_.AddIntegers(values);
}

const Value* Lowering::Floats(const std::vector<float>& values) {
  return graph_.AddConstant(Tensor(TensorView(values.data(), {std::ssize(values)})));
}

const Value* Lowering::Scalar(double value, DataType type) {
  return graph_.AddConstant(Converted(Tensor(TensorView(&value, Shape())), type));
}

const Value* Lowering::Unary(ops::UnaryFunction function, const Value* x) {
  return Add(ops::Unary{function}, {x});
}

const Value* Lowering::Binary(ops::BinaryFunction function, const Value* a, const Value* b) {
  return Add(ops::Binary{function}, {a, b});
}

const Value* Lowering::Binary(ops::BinaryFunction function, const Value* a, double b) {
  return Binary(function, a, Scalar(b, TypeOf(a)));
}

const Value* Lowering::Reduce(ops::ReduceFunction function, const Value* x,
                              const std::vector<int64_t>& axes) {
  return Add(ops::Reduce{.function = function, .keep_axes = true}, {x, Integers(axes)});
}

const Value* Lowering::Cast(const Value* x, DataType type) {
  return x->Info().GetEncoding() == Encoding{type} ? x : Add(ops::Cast{type}, {x});
}

const Value* Lowering::Reinterpret(const Value* x, const Encoding& encoding) {
  return x->Info().GetEncoding() == encoding ? x : Add(ops::Reinterpret{encoding}, {x});
}

const Value* Lowering::Transpose(const Value* x, std::vector<int> permutation) {
  return Add(ops::Transpose{std::move(permutation)}, {x});
}

const Value* Lowering::Reshape(const Value* x, const std::vector<int64_t>& shape) {
  return Add(ops::Reshape{}, {x, Integers(shape)});
}

const Value* Lowering::ReshapeToParts(const Value* x, Values parts) {
  return Add(ops::Reshape{}, {x, Add(ops::Concat{}, std::move(parts))});
}

const Value* Lowering::AsVector(const Value* x) {
  return ShapeOf(x).Rank() == 1 ? x : Reshape(x, {-1});
}

const Value* Lowering::Dimension(const Value* x, int axis) {
  const Shape& shape = ShapeOf(x);
  if (axis < 0) {
    return shape.HasRank() ? Dimension(x, ResolveAxis(axis, shape.Rank()))
                           : Add(ops::Gather{}, {Add(ops::Shape{}, {x}), Integers({axis})});
  }
  if (axis < shape.Rank() && shape[axis] != Shape::kUnknown) {
    return Integers({shape[axis]});
  }
  return Add(ops::Shape{.begin = axis, .end = axis + 1}, {x});
}

const Value* Lowering::FillLike(const Value* element, const Value* like) {
  return Add(ops::Expand{}, {element, Add(ops::Shape{}, {like})});
}

const Value* Lowering::DepthToSpace(const Value* x, int64_t block, BlockLayout layout) {
  CheckBlocks(x, block);
  const bool last = layout == BlockLayout::ChannelsLast;
  const int64_t area = CheckedMultiply(block, block);
  RequireEqualParts(x, last ? 3 : 1, area);
  const Value* b = Integers({block});
  const Value* n = Dimension(x, 0);
  const Value* h = Dimension(x, last ? 1 : 2);
  const Value* w = Dimension(x, last ? 2 : 3);
  const Value* c = Binary(Divide, Dimension(x, last ? 3 : 1), Integers({area}));
  const Value* height = Binary(Multiply, h, b);
  const Value* width = Binary(Multiply, w, b);
  if (last) {
    x = Transpose(ReshapeToParts(x, {n, h, w, b, b, c}), {0, 1, 3, 2, 4, 5});
    return ReshapeToParts(x, {n, height, width, c});
  }
  x = layout == BlockLayout::ChannelsFirst
          ? Transpose(ReshapeToParts(x, {n, b, b, c, h, w}), {0, 3, 4, 1, 5, 2})
          : Transpose(ReshapeToParts(x, {n, c, b, b, h, w}), {0, 1, 4, 2, 5, 3});
  return ReshapeToParts(x, {n, c, height, width});
}

const Value* Lowering::SpaceToDepth(const Value* x, int64_t block, BlockLayout layout) {
  CheckBlocks(x, block);
  const bool last = layout == BlockLayout::ChannelsLast;
  RequireEqualParts(x, last ? 1 : 2, block);
  RequireEqualParts(x, last ? 2 : 3, block);
  const Value* b = Integers({block});
  const Value* n = Dimension(x, 0);
  const Value* h = Binary(Divide, Dimension(x, last ? 1 : 2), b);
  const Value* w = Binary(Divide, Dimension(x, last ? 2 : 3), b);
  const Value* c = Dimension(x, last ? 3 : 1);
  const Value* depth = Binary(Multiply, c, Integers({CheckedMultiply(block, block)}));
  if (last) {
    x = Transpose(ReshapeToParts(x, {n, h, b, w, b, c}), {0, 1, 3, 2, 4, 5});
    return ReshapeToParts(x, {n, h, w, depth});
  }
  x = ReshapeToParts(x, {n, c, h, b, w, b});
  x = layout == BlockLayout::ChannelsFirst ? Transpose(x, {0, 3, 5, 1, 2, 4})
                                           : Transpose(x, {0, 1, 3, 5, 2, 4});
  return ReshapeToParts(x, {n, depth, h, w});
}

const Value* Lowering::Compare(ops::Relation relation, const Value* a, const Value* b) {
  return Add(ops::Compare{relation}, {a, b});
}

const Value* Lowering::Compare(ops::Relation relation, const Value* a, double b) {
  return Compare(relation, a, Scalar(b, TypeOf(a)));
}

const Value* Lowering::Count(const Value* limit) {
  return Add(ops::Range{}, {Integers({0}), limit, Integers({1})});
}

const Value* Lowering::NonZero(const Value* x) {
  RequireSupported(!x->Info().quantization, "a quantized condition is not supported");
  const Value* is_set = Cast(x, DataType::Bool);
  const Value* count = Add(ops::Reduce{ops::ReduceFunction::Sum}, {Cast(is_set, DataType::Int64)});
  return Add(ops::NonZero{}, {is_set, count});
}

const Value* Lowering::OneHot(const Value* indices, const Value* depth, int axis, const Value* on,
                              const Value* off) {
  const Term column = Term(*this, indices).Unsqueeze({axis});
  const Term trailing = axis == -1 ? Term::List(*this, {}) : column.Axes(axis + 1);
  const Term classes = Term(*this, Count(depth)).Reshape({-1, trailing * 0 + 1});
  const Value* is_hot = column.Is(ops::Relation::Equal, classes);
  return Add(ops::Select{}, {is_hot, Reshape(on, {}), Reshape(off, {})});
}

}  // namespace tenon
