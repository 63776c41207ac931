#include "cpu/denormals.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <optional>
#include <vector>

#include "tenon/ops.h"

namespace tenon::cpu {
namespace {

/// The search looks at this many uses, so that it stays short along a chain of residuals.
constexpr int kMostUses = 64;

bool IsProduct(const Layer& layer) {
  return layer.Op().GetDefinition().is_product;
}

/// The size of a binary layer's other operand, if that is one constant number.
std::optional<float> OtherNumber(const Layer& binary, const Value& value) {
  const Value& other = *binary.Input(binary.Input(0) == &value ? 1 : 0);
  if (other.GetConstant() == nullptr || other.Info().type != DataType::Float32 ||
      other.Info().shape.ElementCount() != 1) {
    return std::nullopt;
  }
  return other.GetConstant()->Load().As<float>()[0];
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
    return binary->function == Power ? OtherNumber(layer, value).value_or(0) < 1
           : binary->function == Multiply
               ? std::fabs(OtherNumber(layer, value).value_or(0)) > kHuge
               : std::ranges::count(kByDivisor, binary->function) > 0 && layer.Input(1) == &value;
  }
  return layer.Op().Is<ops::NonZero>() || layer.Output()->Info().type == DataType::Bool;
}

/// Whether no trace of a denormal in `value` is left in the result, as after adding an epsilon.
bool Absorbs(const Layer& layer, const Value& value) {
  constexpr float kLeastAbsorbing = 0x1p-100F;
  const auto* binary = layer.Op().If<ops::Binary>();
  return !IsFloat(layer.Output()->Info().type) ||
         (binary != nullptr && binary->function == ops::BinaryFunction::Add &&
          std::fabs(OtherNumber(layer, value).value_or(0)) > kLeastAbsorbing);
}

/// Whether ordinary arguments can give denormal results.
bool DecaysExponentially(const Layer& layer) {
  using enum ops::UnaryFunction;
  const auto* unary = layer.Op().If<ops::Unary>();
  return unary != nullptr &&
         (unary->function == Exp || unary->function == Sigmoid || unary->function == Softplus);
}

/// Follows a layer's results as far as the next products. An exponential's tail is a result in its
/// own right, so it also counts where it leaves the graph.
bool AreDenormalsSeen(const Layer& source) {
  struct Trace {
    const Value* value;
    bool is_tail;
  };
  std::vector<Trace> traces{{source.Output(), false}};
  int uses = 0;
  for (size_t next = 0; next < traces.size(); ++next) {
    const auto [value, is_tail] = traces[next];
    for (const Layer* reader : value->Consumers()) {
      if (++uses > kMostUses) {
        return false;
      }
      if (reader->Op().Is<ops::Output>() ? is_tail : Magnifies(*reader, *value)) {
        return true;
      }
      for (const Value* result : reader->Outputs()) {
        if (!IsProduct(*reader) && !Absorbs(*reader, *value)) {
          traces.push_back({result, is_tail || DecaysExponentially(*reader)});
        }
      }
    }
  }
  return false;
}

}  // namespace

bool MayFlushDenormals(const Layer& layer) {
  if (layer.Output()->Info().type != DataType::Float32) {
    return false;
  }
  if (layer.Op().Is<ops::Softmax>()) {
    return std::ranges::all_of(layer.Output()->Consumers(), [](const Layer* reader) {
      return IsProduct(*reader) && !AreDenormalsSeen(*reader);
    });
  }
  // A state that decays would stay denormal for many steps.
  const bool recurs =
      layer.Op().Is<ops::Rnn>() || layer.Op().Is<ops::Gru>() || layer.Op().Is<ops::Lstm>();
  return recurs || (IsProduct(layer) && !AreDenormalsSeen(layer));
}

}  // namespace tenon::cpu
