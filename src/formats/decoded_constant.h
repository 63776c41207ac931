// Constants that a file does not hold as they are: packed, sparse, or as variable-length integers.
// They are decoded when they are needed, which in a warm start is never.
#pragma once

#include <algorithm>
#include <functional>
#include <string>
#include <vector>

#include "base/check.h"
#include "graph/constant_recipe.h"

namespace tenon {

/// Each may be the first on its page.
inline constexpr int64_t kCyclesPerSparseValue = 100;

/// Writes the values, among zeros. It throws `InvalidArgument` if the stored parts are damaged.
using Decode = std::function<void(std::span<const Tensor> parts, std::span<std::byte> values)>;

/// Damage is found after the reader has ended, so the error must name the tensor itself.
inline Decode Blaming(std::string_view name, Decode decode) {
  return [name = std::string(name), decode = std::move(decode)](auto parts, auto values) {
    try {
      decode(parts, values);
    } catch (const Error& error) {
      if (error.Code() != ErrorCode::InvalidArgument) {
        throw;
      }
      Fail(ErrorCode::InvalidModel,
           "the model's tensor '{}' is damaged: {}; download or export it again", name,
           error.what());
    }
  };
}

inline std::vector<Tensor> LoadEach(std::span<const Constant> constants) {
  std::vector<Tensor> tensors;
  std::ranges::transform(constants, std::back_inserter(tensors), &Constant::Load);
  return tensors;
}

/// `how` is a digest of all that `decode` depends on besides `parts` and `info`.
inline ConstantRecipe Decoding(const TensorInfo& info, const Digest& how,
                               const std::vector<Constant>& parts, Decode decode) {
  const auto load = [info, parts, decode = std::move(decode)] {
    const std::vector<Tensor> stored = LoadEach(parts);
    Tensor values(info);
    decode(stored, {static_cast<std::byte*>(values.MutableView().MutableData()), info.ByteSize()});
    return values;
  };
  return {.load = load, .how = how, .sources = parts};
}

/// The first part has the values. The dense form may be far larger than the file.
inline Constant SparseConstant(const TensorInfo& info, const Digest& how,
                               const std::vector<Constant>& parts, Decode decode) {
  ConstantRecipe recipe = Decoding(info, how, parts, std::move(decode));
  recipe.work = info.ByteSize();
  recipe.sparse_bytes = parts[0].Info().ByteSize();
  return ConstantRecipe::Make(info, std::move(recipe));
}

}  // namespace tenon
