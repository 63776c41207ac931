// What the library's own recipes can do besides `Constant::Load`: give a part of their values, and
// a digest of them without computing them.
#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <optional>
#include <span>
#include <vector>

#include "base/digest.h"
#include "tenon/backend/constant.h"

namespace tenon {

template <class T>
class Memo;

struct ConstantRecipe {
  /// Its cost is one more than that of its sources.
  static Constant Make(const TensorInfo& info, ConstantRecipe recipe);
  static Constant Make(const TensorInfo& info, int cost, ConstantRecipe recipe);
  /// Values in memory have a recipe too.
  static const ConstantRecipe& Of(const Constant& constant);

  /// As `read`, but the bytes always end up in `target`.
  void ReadInto(size_t offset, std::span<std::byte> target) const;

  /// All the values, at any alignment. Without it or `values`, they are read piece by piece.
  std::function<Tensor()> load{};
  /// Null unless the result of `load` is kept.
  std::shared_ptr<Memo<Tensor>> memo{};
  /// In place of `load`, for values that are in memory.
  std::optional<Tensor> values{};
  /// Some of the bytes, at any alignment. Null if they can only be loaded whole.
  ReadBytes read{};
  /// The offset and the size of a read are multiples of this, and of an element's size.
  size_t grain = 1;
  /// The bytes are in memory already, so `read` takes no buffer.
  bool is_stored = false;
  /// With the digests of `sources`, it decides the bytes.
  std::optional<Digest> how{};
  /// In place of that, a digest of the bytes. With neither, they are read and hashed.
  std::function<Digest(ThreadPool& pool)> digest{};
  /// All the constants that it reads, or none if it reads anything else or has a memo.
  std::vector<Constant> sources{};
  /// The longest chain of recipes behind it. `Make` raises it above its sources'.
  int depth = 0;
  /// For a matrix that is another's transpose: that one.
  std::optional<Constant> transpose{};
  /// For a folded layer: the bytes or multiply-adds of one load, with those of its inputs' recipes.
  size_t work = 0;
  /// For a sparse tensor: what its values take in the file.
  std::optional<size_t> sparse_bytes{};
};

/// `Constant::Load`, at any alignment.
Tensor LoadUnaligned(const Constant& constant);
/// Equal digests mean equal values, shapes and encodings, in any process of one build.
Digest DigestOf(const Constant& constant, ThreadPool& pool);
/// `values` are the constant's. With a pool, the result has its digest too, which is taken now.
Constant CopyOf(const Constant& constant, Tensor values, ThreadPool* pool);

}  // namespace tenon
