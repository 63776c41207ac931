#include "graph/constant_memo.h"

#include <algorithm>

#include "base/memory_budget.h"

namespace tenon {

bool IsSmallResult(const TensorInfo& info) {
  constexpr size_t kMostBytes = size_t{16} << 10;
  constexpr size_t kMostVectorBytes = size_t{256} << 10;
  const bool is_vector = std::ranges::count(info.shape, 1) >= info.shape.Rank() - 1;
  return info.ByteSize() <= (is_vector ? kMostVectorBytes : kMostBytes);
}

Constant Memoized(const Constant& source) {
  const auto load = [source] {
    const BudgetScope scope(IsSmallResult(source.Info()) ? BudgetScope::Current() : nullptr);
    return source.Load();
  };
  const auto digest = [source, memo = std::make_shared<Memo<Digest>>()](ThreadPool& pool) {
    return memo->Get([&] { return DigestOf(source, pool); });
  };
  // It lists no sources, so that a walk over recipes ends here, however often they share it.
  const ConstantRecipe& inner = ConstantRecipe::Of(source);
  return ConstantRecipe::Make(source.Info(), {.load = load,
                                              .memo = std::make_shared<Memo<Tensor>>(),
                                              .digest = digest,
                                              .depth = inner.depth,
                                              .work = inner.work});
}

}  // namespace tenon
