// What every reader needs in order to write a format's operator as a few of Tenon's.
#pragma once

#include <cstdint>
#include <optional>
#include <string_view>
#include <vector>

#include "tenon/backend/layer.h"
#include "tenon/ops/elementwise.h"
#include "tenon/ops/logic.h"
#include "tenon/ops/reduction.h"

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
/// An axis in [0, rank), from one that may count from the end.
int ResolveAxis(int64_t axis, int rank);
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

/// Where the channel sits in an image, and where a block's pixel sits within the channel.
enum class BlockLayout {
  ChannelsLast,          ///< [N, H, W, (row, column, C)]
  ChannelsFirst,         ///< [N, (row, column, C), H, W]
  ChannelsFirstGrouped,  ///< [N, (C, row, column), H, W]
};

/// Adds layers to a graph. Those over constants fold, so a translation is written once, for values
/// and shapes that may or may not be known.
class Lowering {
 public:
  explicit Lowering(Graph& graph) : graph_(graph) {}

  const Value* Add(const Operator& op, Values inputs,
                   const std::optional<Encoding>& output = std::nullopt);
  /// `Add`, returning every output.
  Values AddLayer(const Operator& op, Values inputs,
                  const std::optional<Encoding>& output = std::nullopt);

  const Value* AddConstant(Constant constant);
  const Value* Integers(const std::vector<int64_t>& values);
  const Value* Floats(const std::vector<float>& values);
  const Value* Scalar(double value, DataType type);

  const Value* Unary(ops::UnaryFunction function, const Value* x);
  const Value* Binary(ops::BinaryFunction function, const Value* a, const Value* b);
  /// With a number of `a`'s type.
  const Value* Binary(ops::BinaryFunction function, const Value* a, double b);
  const Value* Compare(ops::Relation relation, const Value* a, const Value* b);
  const Value* Compare(ops::Relation relation, const Value* a, double b);
  /// Keeps the reduced axes.
  const Value* Reduce(ops::ReduceFunction function, const Value* x,
                      const std::vector<int64_t>& axes);
  /// These two add nothing if `x` is already so.
  const Value* Cast(const Value* x, DataType type);
  const Value* Reinterpret(const Value* x, const Encoding& encoding);

  const Value* Transpose(const Value* x, std::vector<int> permutation);
  const Value* Reshape(const Value* x, const std::vector<int64_t>& shape);
  /// To the shape that the int64 vectors `parts` make when joined.
  const Value* ReshapeToParts(const Value* x, Values parts);
  /// The elements in one row.
  const Value* AsVector(const Value* x);
  /// The size on `axis` as an int64 vector of one element, constant if it is known.
  const Value* Dimension(const Value* x, int axis);
  /// `element` at every position of `like`.
  const Value* FillLike(const Value* element, const Value* like);

  /// 0, 1, ... up to one int64, as a vector.
  const Value* Count(const Value* limit);
  /// The positions of the elements that are not zero, as [count, rank].
  const Value* NonZero(const Value* x);
  /// A new axis of `depth`, with `on` at each of the int64 `indices` and `off` elsewhere.
  const Value* OneHot(const Value* indices, const Value* depth, int axis, const Value* on,
                      const Value* off);

  const Value* DepthToSpace(const Value* x, int64_t block, BlockLayout layout);
  const Value* SpaceToDepth(const Value* x, int64_t block, BlockLayout layout);

 private:
  Graph& graph_;
};

}  // namespace tenon
