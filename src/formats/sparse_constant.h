#pragma once

#include <functional>

#include "graph/constant_recipe.h"

namespace tenon {

/// Each may be the first on its page.
inline constexpr int64_t kCyclesPerSparseValue = 100;

/// A constant whose dense form may be far larger than its file. It is made when it is needed and
/// can be charged for, by `place`, which puts the values among the zeros. `places` is a digest of
/// where.
inline Constant SparseConstant(
    const TensorInfo& info, const Constant& values, const Digest& places,
    std::function<void(const std::byte* values, std::byte* dense)> place) {
  const auto load = [info, values, place = std::move(place)] {
    Tensor dense(info);
    if (info.ByteSize() > 0) {
      place(static_cast<const std::byte*>(values.Load().Data()),
            static_cast<std::byte*>(dense.MutableView().MutableData()));
    }
    return dense;
  };
  return ConstantRecipe::Make(info, {.load = load,
                                     .how = places,
                                     .sources = {values},
                                     .work = info.ByteSize(),
                                     .sparse_bytes = values.Info().ByteSize()});
}

}  // namespace tenon
