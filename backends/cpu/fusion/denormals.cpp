#include "cpu/fusion/denormals.h"

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <optional>
#include <vector>

#include "base/local_arena.h"
#include "ops/recurrent.h"
#include "tenon/ops.h"

namespace tenon::cpu {
namespace {

/// No trace of a denormal is left in a sum with a number above this.
constexpr float kLeastAbsorbing = 0x1p-100F;

bool IsProduct(const Layer& layer) {
  return layer.Op().GetDefinition().is_product;
}

/// The size of a binary layer's other operand, if that is one constant number.
std::optional<float> OtherNumber(const Layer& binary, const Value& value) {
  const Value& other = *OtherOperand(binary, &value);
  if (other.GetConstant() == nullptr || other.Info().type != DataType::Float32 ||
      other.Info().shape.ElementCount() != 1) {
    return std::nullopt;
  }
  return other.GetConstant()->Load().As<float>()[0];
}

/// Whether a constant keeps the layer's result away from zero, as an epsilon does.
bool HasEpsilon(const Layer& layer) {
  using enum ops::BinaryFunction;
  return BoundsOf(&layer).lowest > kLeastAbsorbing ||
         ((Applies<ops::Binary>(layer, Add) || Applies<ops::Binary>(layer, Maximum)) &&
          std::ranges::any_of(layer.Inputs(), [&](const Value* input) {
            return OtherNumber(layer, *input).value_or(0) > kLeastAbsorbing;
          }));
}

/// Whether a divisor is computed with no epsilon in its last few layers.
bool MayBeTiny(const Value* divisor) {
  constexpr int kMostLayers = 8;
  for (int count = 0; count < kMostLayers; ++count) {
    const Layer* layer = divisor->Producer();
    if (layer == nullptr || HasEpsilon(*layer)) {
      return false;
    }
    const Operator& op = layer->Op();
    if (!Applies<ops::Unary>(*layer, ops::UnaryFunction::Sqrt) &&
        !Applies<ops::Binary>(*layer, ops::BinaryFunction::Power) && !op.Is<ops::Expand>() &&
        !op.Is<ops::Reshape>() && !op.Is<ops::Unsqueeze>() && !op.Is<ops::Transpose>()) {
      break;
    }
    divisor = layer->Input(0);
  }
  return true;
}

bool MayBeHugeReciprocal(const Value* factor) {
  using enum ops::UnaryFunction;
  const Layer* layer = factor->Producer();
  if (layer == nullptr) {
    return false;
  }
  if (const auto* input = layer->Op().If<ops::Input>()) {
    return input->source.has_value();
  }
  if (Applies<ops::Binary>(*layer, ops::BinaryFunction::Divide)) {
    return layer->Input(0)->GetConstant() != nullptr && MayBeTiny(layer->Input(1));
  }
  return (Applies<ops::Unary>(*layer, Reciprocal) || Applies<ops::Unary>(*layer, ReciprocalSqrt)) &&
         MayBeTiny(layer->Input(0));
}

/// Whether the results for zero and for a denormal in `value` can be far apart.
bool Magnifies(const Layer& layer, const Value& value) {
  if (const auto* unary = layer.Op().If<ops::Unary>()) {
    using enum ops::UnaryFunction;
    constexpr std::array kSteep{Log, Sqrt, ReciprocalSqrt, Reciprocal, Floor, Ceil, Sign};
    return std::ranges::count(kSteep, unary->function) > 0;
  }
  if (const auto* binary = layer.Op().If<ops::Binary>()) {
    using enum ops::BinaryFunction;
    constexpr std::array kByDivisor{Divide, FloorDivide, Modulo, Remainder, Atan2};
    constexpr float kHuge = 0x1p60F;
    if (binary->function == Power) {
      return OtherNumber(layer, value).value_or(0) < 1;
    }
    if (binary->function == Multiply) {
      return std::fabs(OtherNumber(layer, value).value_or(0)) > kHuge ||
             std::ranges::any_of(layer.Inputs(), MayBeHugeReciprocal);
    }
    return std::ranges::count(kByDivisor, binary->function) > 0 &&
           (layer.Input(1) == &value || MayBeTiny(layer.Input(1)));
  }
  return layer.Op().Is<ops::NonZero>() || layer.Output()->Info().type == DataType::Bool;
}

/// Whether no trace of a denormal in `value` is left in the result, as after adding an epsilon.
bool Absorbs(const Layer& layer, const Value& value) {
  return !IsFloat(layer.Output()->Info().type) ||
         (Applies<ops::Binary>(layer, ops::BinaryFunction::Add) &&
          std::fabs(OtherNumber(layer, value).value_or(0)) > kLeastAbsorbing);
}

/// Whether ordinary arguments can give denormal results.
bool DecaysExponentially(const Layer& layer) {
  using enum ops::UnaryFunction;
  const auto* unary = layer.Op().If<ops::Unary>();
  return unary != nullptr &&
         (unary->function == Exp || unary->function == Sigmoid || unary->function == Softplus);
}

bool IsDenormal(float number) {
  // By its bits, which the thread's mode does not change.
  const uint32_t magnitude = std::bit_cast<uint32_t>(number) << 1;
  return magnitude != 0 && magnitude >> 24 == 0;
}

/// A large constant is not read to find out.
bool MayHoldDenormal(const Value* value) {
  constexpr size_t kMostReadBytes = size_t{256} << 10;
  if (value == nullptr || value->GetConstant() == nullptr ||
      value->Info().type != DataType::Float32) {
    return false;
  }
  if (value->Info().ByteSize() > kMostReadBytes) {
    return true;
  }
  const Tensor numbers = value->GetConstant()->Load();
  return std::ranges::any_of(numbers.As<float>(), IsDenormal);
}

/// A denormal bias, residual or bound is an epsilon, whatever reads the result.
bool HasDenormalConstant(const FusionGroup& group) {
  constexpr int kBiasSlot = 2;
  const auto has_denormal_bound = [](const Layer* layer) {
    return IsDenormal(BoundsOf(layer).lowest) || IsDenormal(BoundsOf(layer).highest);
  };
  const Operator& op = group.head->Op();
  const bool has_bias =
      op.Is<ops::Convolution>() || op.Is<ops::TransposedConvolution>() || op.Is<ops::MatMul>();
  return (has_bias && MayHoldDenormal(group.head->Input(kBiasSlot))) ||
         MayHoldDenormal(group.fusion.residual) ||
         std::ranges::any_of(group.Layers(), has_denormal_bound);
}

}  // namespace

/// Follows a result as far as the next products. An exponential's tail is a result in its own
/// right, so it also counts where it leaves the graph. Any layer may read what goes on to another
/// stage.
bool DenormalAnalysis::AreDenormalsSeen(const Value* result, bool is_tail) {
  // A trace is settled when it is on top for the second time, after those that follow from it.
  LocalArena<512> arena;
  std::pmr::vector<Trace> pending({{result, is_tail}}, &arena);
  while (!pending.empty()) {
    const Trace trace = pending.back();
    if (is_seen_.contains(trace)) {
      pending.pop_back();
      continue;
    }
    const size_t count = pending.size();
    const Value& value = *trace.first;
    bool is_seen = false;
    for (const Layer* reader : value.Consumers()) {
      const auto* exit = reader->Op().If<ops::Output>();
      is_seen |= exit != nullptr ? exit->is_inner || trace.second : Magnifies(*reader, value);
      if (reader->Outputs().empty() || IsProduct(*reader) || Absorbs(*reader, value)) {
        continue;
      }
      for (const Value* output : reader->Outputs()) {
        const Trace next{output, trace.second || DecaysExponentially(*reader)};
        if (const auto found = is_seen_.find(next); found != is_seen_.end()) {
          is_seen |= found->second;
        } else {
          pending.push_back(next);
        }
      }
    }
    if (pending.size() == count) {
      is_seen_[trace] = is_seen;
    }
  }
  return is_seen_.at({result, is_tail});
}

bool DenormalAnalysis::MayFlush(const FusionGroup& group) {
  const Layer& head = *group.head;
  if (head.Output()->Info().type != DataType::Float32) {
    return false;
  }
  const auto is_seen = [&](const Layer* layer) {
    return AreDenormalsSeen(layer->Output(), DecaysExponentially(*layer));
  };
  if (head.Op().Is<ops::Softmax>()) {
    return std::ranges::all_of(head.Output()->Consumers(), [&](const Layer* reader) {
      return IsProduct(*reader) && !is_seen(reader);
    });
  }
  // A state that decays would stay denormal for many steps.
  const bool recurs = head.Op().Is<ops::Rnn>() || head.Op().Is<ops::Gru>() ||
                      recurrent::LstmOf(head.Op()) != nullptr;
  return recurs || (IsProduct(head) && std::ranges::none_of(group.Layers(), is_seen) &&
                    !HasDenormalConstant(group));
}

}  // namespace tenon::cpu
