#include "passes/size_tracker.h"

#include <algorithm>

#include "graph/constant_propagation.h"
#include "ops/axes.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

bool IsShortList(const TensorInfo& info) {
  return (info.type == DataType::Int32 || info.type == DataType::Int64) && !info.quantization &&
         info.shape.IsKnown() && info.shape.Rank() <= 1 &&
         info.shape.ElementCount() <= Shape::kMaxRank;
}

bool FitsInt32(const Size& size) {
  return size.number >= INT32_MIN && size.number <= INT32_MAX;
}

std::optional<Sizes> Gathered(const Sizes& list, const std::optional<Sizes>& indices) {
  Sizes chosen;
  for (const Size& index : indices.value_or(Sizes{})) {
    if (index.tensor != nullptr || index.number < -std::ssize(list) ||
        index.number >= std::ssize(list)) {
      return std::nullopt;
    }
    chosen.push_back(list[index.number + (index.number < 0 ? std::ssize(list) : 0)]);
  }
  return indices ? std::optional(chosen) : std::nullopt;
}

Sizes Sliced(const Sizes& list, const Layer& layer) {
  const SliceRange range = ResolveSlice(StaticOperands(layer).Get());
  Sizes chosen;
  for (int64_t index = 0; index < range.shape.ElementCount(); ++index) {
    chosen.push_back(list[range.starts[0] + index * range.steps[0]]);
  }
  return chosen;
}

bool KeepsShape(const Operator& op) {
  return op.Is<ops::Unary>() || op.Is<ops::Clamp>() || op.Is<ops::Cast>() ||
         op.Is<ops::Softmax>() || op.Is<ops::Quantize>() || op.Is<ops::Dequantize>() ||
         op.Is<ops::QuantizeLinear>() || op.Is<ops::DequantizeLinear>() ||
         op.Is<ops::Reinterpret>() || op.Is<ops::Normalize>() || op.Is<ops::RotaryEmbedding>();
}

}  // namespace

Sizes SizeTracker::DimensionsOf(const Value* value) const {
  const auto found = dimensions_.find(value);
  const Shape& shape = value->Info().shape;
  Sizes sizes;
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    const bool is_inherited = found != dimensions_.end() && found->second[axis].tensor != nullptr;
    sizes.push_back(shape[axis] != Shape::kUnknown ? Size{nullptr, shape[axis]}
                    : is_inherited                 ? found->second[axis]
                                                   : Size{value, axis});
  }
  return sizes;
}

std::optional<Sizes> SizeTracker::ElementsOf(const Value* value) const {
  if (value->GetConstant() != nullptr && IsShortList(value->Info())) {
    const Tensor constant = value->GetConstant()->Load();
    const IntegerList list(constant.View(), "the sizes");
    Sizes sizes;
    for (int64_t index = 0; index < list.Length(); ++index) {
      sizes.push_back({nullptr, list[index]});
    }
    return sizes;
  }
  const auto found = elements_.find(value);
  return found != elements_.end() ? std::optional(found->second) : std::nullopt;
}

bool SizeTracker::TrackElements(const Layer& layer) {
  std::optional<Sizes> elements;
  if (layer.Outputs().size() == 1 && !layer.Inputs().empty() &&
      IsShortList(layer.Output()->Info())) {
    elements = Rearranged(layer);
  }
  if (elements) {
    SetElements(layer.Output(), *elements);
  }
  return elements.has_value();
}

std::optional<Sizes> SizeTracker::Rearranged(const Layer& layer) const {
  const Operator& op = layer.Op();
  if (const auto* shape = op.If<ops::Shape>()) {
    const Sizes all = DimensionsOf(layer.Input(0));
    const int rank = static_cast<int>(all.size());
    const int first = std::clamp(shape->begin < 0 ? shape->begin + rank : shape->begin, 0, rank);
    return Sizes(all.begin() + first, all.begin() + first + layer.Output()->Info().shape[0]);
  }
  std::optional<Sizes> list = layer.Input(0) != nullptr ? ElementsOf(layer.Input(0)) : std::nullopt;
  if (!list || !match::HasConstantShapeOperands(layer)) {
    return std::nullopt;
  }
  if (op.Is<ops::Concat>()) {
    for (const Value* part : layer.Inputs().subspan(1)) {
      const std::optional<Sizes> more = ElementsOf(part);
      if (!more) {
        return std::nullopt;
      }
      list->insert(list->end(), more->begin(), more->end());
    }
    return list;
  }
  if (op.Is<ops::Gather>() && op.As<ops::Gather>().batch_axes == 0) {
    return Gathered(*list, ElementsOf(layer.Input(1)));
  }
  if (op.Is<ops::Slice>()) {
    return Sliced(*list, layer);
  }
  const bool keeps_values = op.Is<ops::Cast>()
                                ? std::ranges::all_of(*list, FitsInt32)
                                : op.GetDefinition().is_reshape && match::KeepsEncoding(layer);
  return keeps_values ? list : std::nullopt;
}

void SizeTracker::TrackDimensions(const Layer& layer) {
  if (layer.Inputs().empty() || layer.Input(0) == nullptr || layer.Outputs().empty() ||
      layer.Output()->Info().shape.IsKnown() || !layer.Input(0)->Info().shape.HasRank()) {
    return;
  }
  Sizes sizes = Inherited(layer);
  for (const Value* output : layer.Outputs()) {
    sizes.resize(std::max(output->Info().shape.Rank(), 0));
    dimensions_[output] = sizes;
  }
}

Sizes SizeTracker::Inherited(const Layer& layer) const {
  const Operator& op = layer.Op();
  Sizes sizes = DimensionsOf(layer.Input(0));
  const int rank = static_cast<int>(sizes.size());
  const auto renew = [&](int axis) {
    sizes[NormalizeAxis(axis, rank)] = {};
    return sizes;
  };
  if (op.Is<ops::Binary>() || op.Is<ops::Compare>() || op.Is<ops::Select>()) {
    return Broadcast(layer);
  }
  if (op.Is<ops::Reshape>()) {
    return Reshaped(layer);
  }
  if (const std::optional<Permutation> order = PermutationOf(&layer)) {
    Sizes moved;
    std::ranges::transform(*order, std::back_inserter(moved),
                           [&](int axis) { return sizes[axis]; });
    return moved;
  }
  if (op.Is<ops::Split>()) {
    return renew(op.As<ops::Split>().axis);
  }
  if (op.Is<ops::Concat>()) {
    return Joined(layer);
  }
  if (op.Is<ops::MatMul>() && !op.As<ops::MatMul>().transpose_a &&
      layer.Input(1)->Info().shape.Rank() == 2) {
    return renew(-1);
  }
  if (op.Is<ops::Reduce>() && match::OnlyAxis(layer)) {
    return renew(match::OnlyAxis(layer).value_or(0));
  }
  if (op.Is<ops::Convolution>() || op.Is<ops::Pooling>()) {
    return {sizes[0]};
  }
  return KeepsShape(op) ? sizes : Sizes{};
}

/// A part that may be empty on the axis may have any other sizes, so it proves nothing alone.
Sizes SizeTracker::Joined(const Layer& layer) const {
  Sizes sizes = DimensionsOf(layer.Input(0));
  const int axis = NormalizeAxis(layer.Op().As<ops::Concat>().axis, static_cast<int>(sizes.size()));
  for (const Value* part : layer.Inputs()) {
    Sizes own = DimensionsOf(part);
    if (!own.empty() && part->Info().shape[axis] > 0) {
      sizes = own;
      break;
    }
    own.resize(sizes.size());
    std::ranges::transform(sizes, own, sizes.begin(),
                           [](const Size& a, const Size& b) { return a == b ? a : Size{}; });
  }
  sizes[axis] = {};
  return sizes;
}

/// A result has an operand's dimension if every other one is the same or 1.
Sizes SizeTracker::Broadcast(const Layer& layer) const {
  constexpr Size kOne{nullptr, 1};
  Sizes sizes(std::max(layer.Output()->Info().shape.Rank(), 0), kOne);
  for (const Value* input : layer.Inputs()) {
    const Sizes own = DimensionsOf(input);
    for (size_t back = 1; back <= std::min(own.size(), sizes.size()); ++back) {
      Size& size = sizes[sizes.size() - back];
      const Size& other = own[own.size() - back];
      size = size == kOne ? other : other == kOne || other == size ? size : Size{};
    }
  }
  return sizes;
}

/// Where a 0 copies, a dimension from elsewhere proves nothing, as it may turn out to be 0.
Sizes SizeTracker::Reshaped(const Layer& layer) const {
  const bool copies = layer.Op().As<ops::Reshape>().zero_copies_dimension;
  const Sizes before = DimensionsOf(layer.Input(0));
  Sizes sizes = ElementsOf(layer.Input(1)).value_or(Sizes{});
  for (size_t axis = 0; copies && axis < sizes.size(); ++axis) {
    const bool is_kept =
        axis < before.size() && (sizes[axis] == Size{} || sizes[axis] == before[axis]);
    sizes[axis] = is_kept ? before[axis] : Size{};
  }
  return sizes;
}

}  // namespace tenon
