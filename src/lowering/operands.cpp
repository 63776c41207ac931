#include "lowering/operands.h"

#include "base/check.h"
#include "graph/evaluation.h"
#include "tenon/ops/conversion.h"

namespace tenon {
namespace {

/// Far more than the axes, parts or channels of any layer.
constexpr int64_t kMaxListLength = int64_t{1} << 24;

template <class T>
std::vector<T> ConstantList(const Value* value, std::string_view role) {
  RequireSupported(value->GetConstant() != nullptr,
                   "the input '{}' is supported only as a constant", role);
  Require(ShapeOf(value).ElementCount() <= kMaxListLength, "the input '{}' is too long: {}", role,
          value->Info());
  const std::optional<Tensor> stored[] = {value->GetConstant()->Load()};
  const Tensor list = Evaluate(ops::Cast{DataTypeOf<T>()}, stored).front();
  return {list.As<T>().begin(), list.As<T>().end()};
}

template <class T>
T OnlyElement(const std::vector<T>& list, std::string_view role) {
  Require(list.size() == 1, "the input '{}' has {} elements and not one", role, list.size());
  return list[0];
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

void RequireEqualParts(const Value* value, int axis, int64_t parts) {
  Require(parts > 0, "there must be at least one part");
  if (const Shape& shape = ShapeOf(value); shape.HasRank()) {
    const int64_t size = shape[NormalizeAxis(axis, shape.Rank())];
    Require(size == Shape::kUnknown || size % parts == 0,
            "axis {} of the shape {} does not divide into {} equal parts", axis, shape, parts);
  }
}

void RequireBroadcastsTo(const Shape& part, const Shape& whole) {
  const int offset = whole.Rank() - part.Rank();
  bool fits = offset >= 0;
  for (int axis = 0; fits && axis < part.Rank(); ++axis) {
    fits = part[axis] == 1 || MayBeEqual(part[axis], whole[offset + axis]);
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

}  // namespace tenon
