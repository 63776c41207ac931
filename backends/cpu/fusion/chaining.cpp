#include "cpu/fusion/chaining.h"

#include <algorithm>

#include "cpu/encodings.h"
#include "cpu/products/winograd.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

bool IsImage(const Value* value) {
  const TensorInfo& info = value->Info();
  return info.shape.Rank() == 4 && (IsFloat32(info) || IsQuantizedByte(info));
}

size_t WeightBytes(const Layer& layer) {
  return layer.Op().Is<ops::Convolution>() ? layer.Input(1)->Info().ByteSize() : 0;
}

bool MayRunInStrips(const Layer& layer) {
  const Implementation& implementation = *FindImplementation(layer.Op());
  return implementation.plan_strips != nullptr && IsImage(layer.Output()) &&
         implementation.supports(layer).supported &&
         (!layer.Op().Is<ops::Convolution>() || ConvolvesInStrips(layer)) &&
         (!layer.Op().Is<ops::Pooling>() || PoolsInStrips(layer));
}

bool MayBeLarge(const Machine& machine, const TensorInfo& image) {
  const Shape one{image.shape[1], image.shape[2], image.shape[3]};
  return !one.IsKnown() || one.ElementCount() * static_cast<int64_t>(SizeOf(image.type)) >=
                               LeastStripImageBytes(machine);
}

bool IsElementwise(const Layer& layer) {
  const Implementation& implementation = *FindImplementation(layer.Op());
  return implementation.is_elementwise && implementation.supports(layer).supported;
}

/// A sum is left for the product that may give its other operand.
bool IsResidual(const Layer& layer, const Value& value) {
  if (!Applies<ops::Binary>(layer, ops::BinaryFunction::Add)) {
    return false;
  }
  // An operand that seems to broadcast, as a bias does, is no product's whole result.
  const auto long_axes = [](const Shape& shape) {
    return shape.Rank() - std::ranges::count(shape, 1);
  };
  const Shape& whole = value.Info().shape;
  const Shape& part = OtherOperand(layer, &value)->Info().shape;
  if (part.HasRank() && long_axes(part) < long_axes(whole)) {
    return false;
  }
  const Layer* other = OtherOperand(layer, &value)->Producer();
  return other != nullptr && other->Outputs().size() == 1 &&
         other->Output()->SoleConsumer() == &layer;
}

/// Whether `next` may pay to run together with `before`, whose result is `value`.
bool CanFollow(const Machine& machine, const Layer& before, const Value& value, const Layer& next) {
  const Shape& shape = value.Info().shape;
  if (IsResidual(next, value)) {
    return false;
  }
  if (IsElementwise(before) && IsElementwise(next) &&
      (!shape.IsKnown() || shape.ElementCount() >= kLeastChainedElements)) {
    return true;
  }
  return MayRunInStrips(before) && IsImage(&value) && MayBeLarge(machine, value.Info()) &&
         MayRunInStrips(next) &&
         (next.Op().Is<ops::Binary>() ||
          (next.Input(0) == &value && !next.Op().Is<ops::Transpose>()));
}

/// Whether a full chain's last group had better start the next chain, as it widens its image.
bool WidensForNext(const Machine& machine, const FusionGroup& group, const IsFree& is_free) {
  const Layer& head = *group.head;
  const Layer* next = head.Op().Is<ops::Convolution>() ? group.Next(is_free) : nullptr;
  return next != nullptr && CanFollow(machine, head, *group.Output(), *next) &&
         head.Input(1)->Info().shape[0] >
             head.Input(1)->Info().shape[3] * head.Op().As<ops::Convolution>().groups;
}

}  // namespace

std::vector<FusionGroup> FindChain(const Machine& machine, const Layer& head,
                                   const IsFree& is_free) {
  // Every strip reads all the weights, so they share the cache with the strips.
  const size_t most_weight_bytes = machine.BlockBytes() / 2;
  std::vector<FusionGroup> groups{FindGroup(head, is_free)};
  size_t weight_bytes = 0;
  while (groups.size() < kMostLinks && groups.back().head->Outputs().size() == 1) {
    const Layer& before = *groups.back().head;
    const Layer* next = groups.back().Next(is_free);
    if (next != nullptr && groups.size() == 1 && MayLeakIntoWinograd(before, *next)) {
      return {groups[0], FindGroup(*next, is_free)};
    }
    if (next == nullptr || !CanFollow(machine, before, *groups.back().Output(), *next)) {
      break;
    }
    weight_bytes += WeightBytes(before);
    if (weight_bytes + WeightBytes(*next) > most_weight_bytes) {
      break;
    }
    groups.push_back(FindGroup(*next, is_free));
  }
  if (groups.size() == kMostLinks && WidensForNext(machine, groups.back(), is_free)) {
    groups.pop_back();
  }
  return groups;
}

}  // namespace tenon::cpu
