#include "cpu/fusion/fusion.h"

#include "cpu/encodings.h"
#include "cpu/products/product_kernels.h"
#include "cpu/routines.h"
#include "ops/axes.h"
#include "ops/dynamic_matmul.h"

namespace tenon::cpu {
namespace {

bool IsBinary(const Layer& layer, ops::BinaryFunction function) {
  const auto* binary = layer.Op().If<ops::Binary>();
  return binary != nullptr && binary->function == function;
}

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

/// Whether an epilogue can add `other` to `sums` and store the result as `output`.
bool SuitsEpilogue(const TensorInfo& sums, const TensorInfo& other, const TensorInfo& output) {
  return MayHaveOneShape(sums.shape, other.shape) && SupportEncodings(sums, output).supported &&
         SupportEncodings(other, output).supported;
}

/// Walks from a layer along values that have one use each.
class Walk {
 public:
  Walk(const Layer& head, const IsFree& is_free)
      : head_(head), value_(head.Output()), is_free_(is_free) {}

  const Layer* TakeClamp() {
    return Next() != nullptr && IsFusableClamp(*Next()) ? Take() : nullptr;
  }

  const Layer* TakeActivation(Fusion& fusion) {
    const Layer* next = Next();
    if (next == nullptr || !IsFloat32(value_->Info()) ||
        next->Output()->Info().type != value_->Info().type) {
      return TakeClamp();
    }
    if (IsBinary(*next, ops::BinaryFunction::PRelu) && fusion.slopes == nullptr &&
        IsFloat(head_.Input(0)->Info().type) && HasChannelSlopes(*next, *value_)) {
      fusion.slopes = next->Input(1);
      return Take();
    }
    return next->Op().Is<ops::Unary>() ? Take() : TakeClamp();
  }

  const Layer* TakeAdd(Fusion& fusion) {
    const Layer* next = Next();
    if (next == nullptr || !IsBinary(*next, ops::BinaryFunction::Add)) {
      return nullptr;
    }
    const Value* other = next->Input(next->Input(0) == value_ ? 1 : 0);
    if (!SuitsEpilogue(value_->Info(), other->Info(), next->Output()->Info())) {
      return nullptr;
    }
    fusion.residual = other;
    return Take();
  }

 private:
  const Layer* Next() const {
    const Layer* next = value_->SoleConsumer();
    return next != nullptr && is_free_(next) ? next : nullptr;
  }

  const Layer* Take() {
    const Layer* next = Next();
    value_ = next->Output();
    return next;
  }

  const Layer& head_;
  const Value* value_;
  const IsFree& is_free_;
};

Fusion FindFusion(const Layer& head, const IsFree& is_free) {
  Fusion fusion;
  Walk walk(head, is_free);
  if (head.Op().Is<ops::Binary>()) {
    fusion.last = TakesClamp(head) ? walk.TakeClamp() : nullptr;
  } else if (head.Op().Is<ops::Convolution>() || head.Op().Is<ops::TransposedConvolution>() ||
             IsMatMulWithColumns(head) || head.Op().Is<ops::DynamicMatMul>()) {
    const TensorInfo& result = head.Output()->Info();
    if (!IsFloat(head.Input(0)->Info().type) && !IsQuantizedByte(result) &&
        !head.Op().Is<ops::DynamicMatMul>()) {
      // The wide kernels finish other results than bytes by narrowing at most.
      fusion.last = IsQuantizedInteger(result) ? walk.TakeClamp() : nullptr;
      return fusion;
    }
    fusion.last = walk.TakeActivation(fusion);
    fusion.add = IsDepthwise(head) ? nullptr : walk.TakeAdd(fusion);
    if (fusion.add != nullptr) {
      fusion.first = fusion.last;
      fusion.last = walk.TakeActivation(fusion);
    }
  }
  return fusion;
}

}  // namespace

std::vector<const Layer*> FusionGroup::Layers() const {
  std::vector<const Layer*> layers{head, fusion.first, fusion.add, fusion.last};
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
  return operands;
}

FusionGroup FindGroup(const Layer& head, const IsFree& is_free) {
  return {&head, FindFusion(head, is_free)};
}

ops::Clamp BoundsOf(const Layer* layer) {
  return layer != nullptr && layer->Op().Is<ops::Clamp>() ? layer->Op().As<ops::Clamp>()
                                                          : ops::Clamp{};
}

}  // namespace tenon::cpu
