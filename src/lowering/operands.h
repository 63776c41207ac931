// What a translation asks of the values that it is given: types, shapes and constant contents.
#pragma once

#include <cstdint>
#include <string_view>
#include <vector>

#include "ops/axes.h"
#include "tenon/backend/layer.h"

namespace tenon {

using Values = std::vector<const Value*>;

inline DataType TypeOf(const Value* value) {
  return value->Info().type;
}

inline const Shape& ShapeOf(const Value* value) {
  return value->Info().shape;
}

/// Throws `Unsupported` if the rank is not known before a run.
int RankOf(const Value* value);
/// Throws if the rank is known and is another. `role` names the input in the message.
void RequireRank(const Value* value, int rank, std::string_view role);
/// Throws if the size on `axis` is known and `parts` does not divide it.
void RequireEqualParts(const Value* value, int axis, int64_t parts);
/// Throws if `part` is known not to fit in `whole` without enlarging it.
void RequireBroadcastsTo(const Shape& part, const Shape& whole);

/// The stored values of an input that a translation must know: axes, sizes, scales. Each throws
/// `Unsupported` if a run computes them.
std::vector<int64_t> ConstantIntegers(const Value* value, std::string_view role);
std::vector<float> ConstantFloats(const Value* value, std::string_view role);
/// The same for an input of one element.
int64_t ConstantInteger(const Value* value, std::string_view role);
float ConstantFloat(const Value* value, std::string_view role);

}  // namespace tenon
