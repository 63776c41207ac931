#include "compile/twins.h"

#include <algorithm>
#include <ranges>

#include "tenon/backend/fused_ops.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

template <class Descriptor>
bool HaveEqualFields(const Operator& first, const Operator& second) {
  const auto* a = first.If<Descriptor>();
  bool are_equal = a != nullptr;
  if (a != nullptr) {
    const auto compare = [&](const char* /*name*/, const auto& mine, const auto& theirs) {
      are_equal = are_equal && mine == theirs;
    };
    ForEachField(*a, compare, second.As<Descriptor>());
  }
  return are_equal;
}

/// Only the operators of a transformer's block are compared, as those meet new shapes most often.
bool AreSame(const Operator& a, const Operator& b) {
  const auto are_one_of = [&]<class... Descriptors>() {
    return (HaveEqualFields<Descriptors>(a, b) || ...);
  };
  return &a.GetDefinition() == &b.GetDefinition() &&
         are_one_of
             .operator()<ops::Attention, ops::Binary, ops::Concat, ops::Expand, ops::MatMul,
                         ops::Reshape, ops::Softmax, ops::Transpose, ops::Unary, ops::Unsqueeze>();
}

bool AreTwins(const Layer& a, const Layer& b) {
  const auto are_alike = [](const Value* x, const Value* y) {
    return x == nullptr || y == nullptr ? x == y : x->Info() == y->Info();
  };
  return AreSame(a.Op(), b.Op()) && std::ranges::equal(a.Inputs(), b.Inputs(), are_alike) &&
         std::ranges::equal(a.Outputs(), b.Outputs(), are_alike);
}

}  // namespace

const Layer* FindTwin(const Layer& layer, std::span<const Layer* const> earlier) {
  constexpr size_t kLongestBlock = 96;
  const auto block = std::views::reverse(earlier.last(std::min(earlier.size(), kLongestBlock)));
  const auto twin =
      std::ranges::find_if(block, [&](const Layer* other) { return AreTwins(layer, *other); });
  return twin != block.end() ? *twin : nullptr;
}

}  // namespace tenon
