#include "cpu/fusion/fusion.h"

#include "cpu/encodings.h"
#include "cpu/products/product_kernels.h"
#include "cpu/routines.h"
#include "ops/axes.h"
#include "ops/dynamic_products.h"

namespace tenon::cpu {
namespace {

bool IsFusableClamp(const Layer& layer) {
  return layer.Op().Is<ops::Clamp>() &&
         layer.Input(0)->Info().GetEncoding() == layer.Output()->Info().GetEncoding();
}

/// Whether a `PRelu` of `data` has constant slopes that vary along the channels at most.
bool HasChannelSlopes(const Layer& prelu, const Value& data) {
  const Shape& shape = data.Info().shape;
  const Shape& slopes = prelu.Input(1)->Info().shape;
  if (prelu.Input(1)->GetConstant() == nullptr || shape.Rank() == 0 ||
      slopes.Rank() > shape.Rank()) {
    return false;
  }
  const int64_t count = slopes.ElementCount();
  return count == 1 || (count == slopes[slopes.Rank() - 1] && count == shape[shape.Rank() - 1]);
}

/// A vector on the right leaves the result without the axis of channels that an epilogue expects.
bool IsMatMulWithColumns(const Layer& layer) {
  return MatMulOf(layer) != nullptr && layer.Input(1)->Info().shape.Rank() >= 2;
}

bool MayHaveOneShape(const Shape& a, const Shape& b) {
  return !a.HasRank() || !b.HasRank() || std::ranges::equal(a, b, MayBeEqual);
}

/// Whether an epilogue can apply `next` to the group's result.
bool IsFusableActivation(const FusionGroup& group, const Layer& next) {
  const Value& value = *group.Output();
  if (!IsFloat32(value.Info()) || !IsFloat32(next.Output()->Info())) {
    return IsFusableClamp(next);
  }
  if (Applies<ops::Binary>(next, ops::BinaryFunction::PRelu)) {
    return group.fusion.slopes == nullptr && IsFloat(group.head->Input(0)->Info().type) &&
           HasChannelSlopes(next, value);
  }
  return next.Op().Is<ops::Unary>() || IsFusableClamp(next);
}

/// Whether an epilogue can add the other operand of `next` to `sums`, and store the result.
bool IsFusableAdd(const Value& sums, const Layer& next) {
  if (!Applies<ops::Binary>(next, ops::BinaryFunction::Add)) {
    return false;
  }
  const TensorInfo& other = OtherOperand(next, &sums)->Info();
  const TensorInfo& output = next.Output()->Info();
  return MayHaveOneShape(sums.Info().shape, other.shape) &&
         SupportEncodings(sums.Info(), output).supported &&
         SupportEncodings(other, output).supported;
}

void TakeClamp(FusionGroup& group, const IsFree& is_free) {
  if (const Layer* next = group.Next(is_free); next != nullptr && IsFusableClamp(*next)) {
    group.fusion.last = next;
  }
}

void TakeActivation(FusionGroup& group, const IsFree& is_free) {
  if (const Layer* next = group.Next(is_free);
      next != nullptr && IsFusableActivation(group, *next)) {
    group.fusion.last = next;
    group.fusion.slopes = next->Op().Is<ops::Binary>() ? next->Input(1) : group.fusion.slopes;
  }
}

}  // namespace

std::vector<const Layer*> FusionGroup::Layers() const {
  std::vector<const Layer*> layers{fusion.differences, head, fusion.first, fusion.add, fusion.last};
  std::erase(layers, nullptr);
  return layers;
}

std::vector<const Value*> FusionGroup::Operands() const {
  std::vector<const Value*> operands(head->Inputs().begin(), head->Inputs().end());
  if (fusion.residual != nullptr || fusion.slopes != nullptr) {
    operands.resize(kSlopesSlot + 1);
    operands[kResidualSlot] = fusion.residual;
    operands[kSlopesSlot] = fusion.slopes;
  }
  if (fusion.differences != nullptr) {
    operands.resize(kCentersSlot + 1);
    operands[0] = fusion.differences->Input(0);
    operands[kCentersSlot] = fusion.differences->Input(1);
  }
  return operands;
}

const Layer* FusionGroup::Next(const IsFree& is_free) const {
  const Layer* next = Output()->SoleConsumer();
  return next != nullptr && is_free(next) ? next : nullptr;
}

FusionGroup FindGroup(const Layer& head, const IsFree& is_free) {
  if (const Layer* variance = FindVariance(head, is_free)) {
    return {variance, {.differences = &head}};
  }
  FusionGroup group{&head};
  const Operator& op = head.Op();
  const TensorInfo& result = head.Output()->Info();
  const bool has_epilogue =
      op.Is<ops::Convolution>() || op.Is<ops::TransposedConvolution>() || IsMatMulWithColumns(head);
  // The wide kernels finish other results than bytes by narrowing at most.
  const bool is_wide =
      has_epilogue && !IsFloat(head.Input(0)->Info().type) && !IsQuantizedByte(result);
  if ((op.Is<ops::Binary>() && TakesClamp(head)) || (is_wide && IsQuantizedInteger(result))) {
    TakeClamp(group, is_free);
  } else if ((has_epilogue && !is_wide) || ops::IsDynamicProduct(op)) {
    TakeActivation(group, is_free);
    const Layer* next = group.Next(is_free);
    if (next != nullptr && !IsDepthwise(head) && IsFusableAdd(*group.Output(), *next)) {
      group.fusion.residual = OtherOperand(*next, group.Output());
      group.fusion.first = std::exchange(group.fusion.last, nullptr);
      group.fusion.add = next;
      TakeActivation(group, is_free);
    }
  }
  return group;
}

ops::Clamp BoundsOf(const Layer* layer) {
  return layer != nullptr && layer->Op().Is<ops::Clamp>() ? layer->Op().As<ops::Clamp>()
                                                          : ops::Clamp{};
}

}  // namespace tenon::cpu
