#pragma once

#include <optional>
#include <span>
#include <vector>

#include "base/local_arena.h"
#include "tenon/backend/layer.h"

namespace tenon {

/// Constants as small as shapes and axes neither earn an allowance nor spend it: readers need them
/// folded, whatever has become of it.
inline constexpr size_t kUncountedBytes = 256;

/// Views of a layer's inputs that have values only where they are shape operands and constant.
class StaticOperands {
 public:
  StaticOperands(const Operator& op, std::span<const Value* const> inputs);
  explicit StaticOperands(const Layer& layer) : StaticOperands(layer.Op(), layer.Inputs()) {}
  StaticOperands(const StaticOperands&) = delete;
  StaticOperands& operator=(const StaticOperands&) = delete;

  Operands Get() const { return Operands(pointers_); }

 private:
  LocalArena<1024> arena_;
  std::vector<Tensor> loaded_;
  std::pmr::vector<TensorView> views_{&arena_};
  std::pmr::vector<const TensorView*> pointers_{&arena_};
};

/// The outputs' infos for a layer that is about to be added, given what is known of its inputs.
std::vector<TensorInfo> InferLayer(const Operator& op, std::span<const Value* const> inputs,
                                   const std::optional<Encoding>& encoding);

/// The layer's outputs as constants, or no entries if they depend on a run or should not be folded.
/// Small results are computed now, and large ones become recipes. The work comes off `allowance`.
std::vector<Constant> PropagateConstants(const Operator& op, std::span<const Value* const> inputs,
                                         const std::optional<Encoding>& encoding,
                                         std::span<const TensorInfo> outputs, size_t& allowance);

}  // namespace tenon
