#include "tenon/backend/constant.h"

#include <cstdint>
#include <optional>
#include <utility>

namespace tenon {
namespace {

Tensor Aligned(Tensor values) {
  const bool aligned = reinterpret_cast<uintptr_t>(values.Data()) % SizeOf(values.Info().type) == 0;
  return aligned ? std::move(values) : Tensor(values.View());
}

}  // namespace

struct Constant::State {
  TensorInfo info;
  std::optional<Tensor> values;
  std::function<Tensor()> recipe;
  int cost = 0;
};

Constant::Constant(Tensor values) {
  TensorInfo info = values.Info();
  state_ = std::make_shared<const State>(State{std::move(info), Aligned(std::move(values)), {}, 0});
}

Constant::Constant(TensorInfo info, std::function<Tensor()> recipe, int cost)
    : state_(std::make_shared<const State>(State{std::move(info), {}, std::move(recipe), cost})) {}

const TensorInfo& Constant::Info() const {
  return state_->info;
}

Tensor Constant::Load() const {
  return state_->values ? *state_->values : Aligned(state_->recipe().WithInfo(state_->info));
}

int Constant::Cost() const {
  return state_->cost;
}

}  // namespace tenon
