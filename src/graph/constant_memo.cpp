#include "graph/constant_memo.h"

#include <algorithm>

#include "base/memory_budget.h"

namespace tenon {

Tensor Memo::Get(const std::function<Tensor()>& compute) {
  if (values_ == nullptr) {
    auto values = std::make_unique<const Tensor>(compute());
    if (const Tensor* none = nullptr; values_.compare_exchange_strong(none, values.get())) {
      return *values.release();
    }
  }
  return *values_;
}

bool IsSmallResult(const TensorInfo& info) {
  constexpr size_t kMostBytes = size_t{16} << 10;
  constexpr size_t kMostVectorBytes = size_t{256} << 10;
  const bool is_vector = std::ranges::count(info.shape, 1) >= info.shape.Rank() - 1;
  return info.ByteSize() <= (is_vector ? kMostVectorBytes : kMostBytes);
}

Constant Memoized(const TensorInfo& info, ConstantRecipe recipe) {
  ConstantRecipe memoized{.memo = std::make_shared<Memo>(),
                          .how = recipe.how,
                          .sources = recipe.sources,
                          .work = recipe.work};
  memoized.load = [inner = ConstantRecipe::Make(info, std::move(recipe))] { return inner.Load(); };
  return ConstantRecipe::Make(info, 1, std::move(memoized));
}

Constant Kept(const TensorInfo& info, ConstantRecipe recipe) {
  ConstantRecipe unlimited{.how = recipe.how, .sources = recipe.sources, .work = recipe.work};
  unlimited.load = [inner = ConstantRecipe::Make(info, std::move(recipe))] {
    const BudgetScope scope(nullptr);
    return inner.Load();
  };
  return Memoized(info, std::move(unlimited));
}

}  // namespace tenon
