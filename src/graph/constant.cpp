#include "tenon/backend/constant.h"

#include <algorithm>
#include <array>
#include <cstdint>
#include <utility>
#include <vector>

#include "base/arithmetic.h"
#include "base/constant_copies.h"
#include "base/float_mode.h"
#include "base/huge_pages.h"
#include "base/interruption.h"
#include "graph/constant_memo.h"
#include "graph/constant_recipe.h"

namespace tenon {
namespace {

Tensor Aligned(Tensor values) {
  const bool aligned = reinterpret_cast<uintptr_t>(values.Data()) % SizeOf(values.Info().type) == 0;
  return aligned ? std::move(values) : Tensor(values.View());
}

ConstantRecipe InMemory(Tensor values) {
  const auto* bytes = static_cast<const std::byte*>(values.Data());
  return {.values = std::move(values),
          // The constant outlives a read.
          .read = [bytes](size_t offset, size_t, std::byte*) { return bytes + offset; },
          .is_stored = true};
}

Digest DigestOfInfo(const TensorInfo& info) {
  const Quantization& quantization = info.quantization;
  const auto numbers =
      std::to_array<int64_t>({static_cast<int64_t>(info.type), quantization.Axis()});
  return Combine({DigestOfList<int64_t>(numbers),
                  DigestOfList<int64_t>({info.shape.begin(), info.shape.end()}),
                  DigestOfList(quantization.Scales()), DigestOfList(quantization.ZeroPoints())});
}

Digest DigestOfBytes(const Constant& constant, ThreadPool& pool) {
  const ConstantRecipe& recipe = ConstantRecipe::Of(constant);
  const size_t bytes = constant.Info().ByteSize();
  if (recipe.how) {
    Digest digest = *recipe.how;
    for (const Constant& source : recipe.sources) {
      digest = Combine({digest, DigestOf(source, pool)});
    }
    return digest;
  }
  if (recipe.digest) {
    return recipe.digest(pool);
  }
  if (recipe.read && recipe.grain == 1) {
    return DigestByReading(pool, bytes, recipe.read);
  }
  const Tensor values = LoadUnaligned(constant);
  return DigestInPieces(pool, {static_cast<const std::byte*>(values.Data()), bytes});
}

}  // namespace

struct Constant::State {
  State(const TensorInfo& description, ConstantRecipe&& source, int recipes)
      : info(description), recipe(std::move(source)), cost(recipes) {}

  TensorInfo info;
  ConstantRecipe recipe;
  int cost = 0;
};

Constant::Constant(std::shared_ptr<const State> state) : state_(std::move(state)) {}

Constant::Constant(Tensor values) {
  const TensorInfo info = values.Info();
  state_ = std::make_shared<const State>(info, InMemory(Aligned(std::move(values))), 0);
}

Constant::Constant(const TensorInfo& info, std::function<Tensor()> recipe, int cost) {
  auto load = [info, recipe = std::move(recipe)] { return recipe().WithInfo(info); };
  state_ = std::make_shared<const State>(info, ConstantRecipe{std::move(load)}, cost);
}

const TensorInfo& Constant::Info() const {
  return state_->info;
}

Tensor Constant::Load() const {
  return Aligned(LoadUnaligned(*this));
}

int Constant::Cost() const {
  return state_->cost;
}

Constant ConstantRecipe::Make(const TensorInfo& info, ConstantRecipe recipe) {
  int cost = 1;
  for (const Constant& source : recipe.sources) {
    cost += source.Cost();
    recipe.depth = std::max(recipe.depth, Of(source).depth + 1);
  }
  return Make(info, cost, std::move(recipe));
}

Constant ConstantRecipe::Make(const TensorInfo& info, int cost, ConstantRecipe recipe) {
  return Constant(std::make_shared<const Constant::State>(info, std::move(recipe), cost));
}

Tensor LoadUnaligned(const Constant& constant) {
  const ConstantRecipe& recipe = ConstantRecipe::Of(constant);
  if (recipe.values) {
    return *recipe.values;
  }
  if (recipe.load) {
    const ScopedFloatMode mode(FloatMode::Standard());
    return recipe.memo ? recipe.memo->Get(recipe.load) : recipe.load();
  }
  // Whatever a read needs on the way is reused, and stays in the cache.
  constexpr size_t kPieceBytes = size_t{96} << 10;
  Tensor values(constant.Info());
  const std::span bytes(static_cast<std::byte*>(values.MutableView().MutableData()),
                        values.Info().ByteSize());
  AdviseHugePages(bytes.data(), bytes.size());
  const size_t piece = RoundUp(kPieceBytes, recipe.grain);
  for (size_t offset = 0; offset < bytes.size(); offset += piece) {
    CountWork(static_cast<int64_t>(piece));
    recipe.ReadInto(offset, bytes.subspan(offset, std::min(piece, bytes.size() - offset)));
  }
  return values;
}

void ConstantRecipe::ReadInto(size_t offset, std::span<std::byte> target) const {
  const ScopedFloatMode mode(FloatMode::Standard());
  if (const std::byte* bytes = read(offset, target.size(), target.data()); bytes != target.data()) {
    std::copy_n(bytes, target.size(), target.data());
  }
}

const ConstantRecipe& ConstantRecipe::Of(const Constant& constant) {
  const Constant* copy = CopyScope::Find(constant);
  return (copy != nullptr ? *copy : constant).state_->recipe;
}

Digest DigestOf(const Constant& constant, ThreadPool& pool) {
  return Combine({DigestOfInfo(constant.Info()), DigestOfBytes(constant, pool)});
}

Constant CopyOf(const Constant& constant, Tensor values, ThreadPool* pool) {
  ConstantRecipe recipe = InMemory(Aligned(std::move(values)));
  if (pool != nullptr) {
    const Digest digest = DigestOfBytes(constant, *pool);
    recipe.digest = [digest](ThreadPool& /*pool*/) { return digest; };
  }
  return ConstantRecipe::Make(constant.Info(), 0, std::move(recipe));
}

}  // namespace tenon
