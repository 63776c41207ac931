#include "cpu/chaining.h"

#include <algorithm>

#include "cpu/encodings.h"
#include "cpu/routines/routines.h"

namespace tenon::cpu {
namespace {

/// Every strip reads all the weights, so they share the second-level cache with the strips.
constexpr size_t kMostWeightBytes = 96 * 1024;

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

bool MayBeLarge(const TensorInfo& image) {
  const Shape one{image.shape[1], image.shape[2], image.shape[3]};
  return !one.IsKnown() ||
         one.ElementCount() * static_cast<int64_t>(SizeOf(image.type)) >= kLeastStripImageBytes;
}

/// A sum is left for the product that may give its other operand.
bool CanFollow(const Layer& layer, const Value& value) {
  const auto* binary = layer.Op().If<ops::Binary>();
  if (binary != nullptr) {
    return binary->function != ops::BinaryFunction::Add;
  }
  return layer.Input(0) == &value && !layer.Op().Is<ops::Transpose>();
}

}  // namespace

std::vector<Link> FindChain(const Layer& head, const IsFree& is_free) {
  std::vector<Link> links{FindLink(head, is_free)};
  if (!MayRunInStrips(head)) {
    return links;
  }
  size_t weight_bytes = WeightBytes(head);
  while (links.size() < kMostLinks) {
    const Value& value = *links.back().Output();
    const Layer* next = value.SoleConsumer();
    if (next == nullptr || !is_free(next) || !IsImage(&value) || !MayBeLarge(value.Info()) ||
        !MayRunInStrips(*next) || !CanFollow(*next, value) ||
        weight_bytes + WeightBytes(*next) > kMostWeightBytes) {
      break;
    }
    weight_bytes += WeightBytes(*next);
    links.push_back(FindLink(*next, is_free));
  }
  return links;
}

}  // namespace tenon::cpu
