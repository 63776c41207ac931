#include "graph/symbols.h"

#include <algorithm>
#include <numeric>

#include "base/limits.h"
#include "graph/constant_propagation.h"
#include "graph/constant_recipe.h"
#include "graph/evaluation.h"
#include "tenon/ops/conversion.h"
#include "tenon/ops/movement.h"

namespace tenon {
namespace {

/// As many as a `Pad` has amounts.
constexpr int64_t kMaxListLength = 2 * Shape::kMaxRank;
/// A heavier dimension becomes a symbol of its own, which leaves room for arithmetic on it.
constexpr int kMaxDimensionWeight = 24;
/// Bounds the work for each layer that reads the list.
constexpr int kMaxListWeight = 128;

bool IsNumber(const Dimension& dimension) {
  return dimension.AsNumber().has_value();
}

Dimensions LoadNumbers(const Constant& constant) {
  Tensor tensor = constant.Load();
  if (tensor.Info().type != DataType::Int64) {
    tensor = Evaluate(ops::Cast{DataType::Int64}, std::array{std::optional(tensor)})[0];
  }
  return {tensor.As<int64_t>().begin(), tensor.As<int64_t>().end()};
}

/// Moves the numbers among the open dimensions into `info`, and returns the expressions, if any.
Dimensions Refine(TensorInfo& info, Dimensions dimensions) {
  if (std::ssize(dimensions) != info.shape.Rank()) {
    return {};
  }
  for (int axis = 0; axis < info.shape.Rank(); ++axis) {
    Dimension size = dimensions[axis].Within(0, std::numeric_limits<int64_t>::max());
    if (info.shape[axis] == Shape::kUnknown) {
      info.shape[axis] = size.AsNumber().value_or(Shape::kUnknown);
    }
    const bool is_kept =
        info.shape[axis] == Shape::kUnknown && size.Weight() <= kMaxDimensionWeight;
    dimensions[axis] = is_kept ? std::move(size) : Dimension();
  }
  CheckInfo(info);
  return std::ranges::all_of(dimensions, &Dimension::IsUnknown) ? Dimensions() : dimensions;
}

bool IsWorthKeeping(const Dimensions& elements) {
  const auto add = [](int sum, const Dimension& element) { return sum + element.Weight(); };
  return !std::ranges::all_of(elements, &Dimension::IsUnknown) &&
         std::accumulate(elements.begin(), elements.end(), 0, add) <= kMaxListWeight;
}

}  // namespace

bool IsSizeList(const TensorInfo& info) {
  return (info.type == DataType::Int64 || info.type == DataType::Int32 ||
          info.type == DataType::Bool) &&
         !info.quantization && info.shape.IsKnown() && info.shape.ElementCount() <= kMaxListLength;
}

void StoreNumbers(std::span<const Dimension> elements, const MutableTensorView& tensor) {
  const auto store = [&]<class T>(std::span<T> numbers) {
    std::ranges::transform(elements, numbers.begin(),
                           [](const Dimension& number) { return static_cast<T>(number.Lowest()); });
  };
  if (tensor.Type() == DataType::Int64) {
    store(tensor.AsMutable<int64_t>());
  } else if (tensor.Type() == DataType::Int32) {
    store(tensor.AsMutable<int32_t>());
  } else {
    store(tensor.AsMutable<bool>());
  }
}

Dimensions SymbolTable::DimensionsOf(const Value* value) const {
  const Shape& shape = value->Info().shape;
  Dimensions dimensions(shape.begin(), shape.end());
  if (shape.IsKnown()) {
    return dimensions;
  }
  // The limit on a tensor's elements shows that most sizes survive a cast to int32.
  int64_t highest = kMaxElements;
  for (const int64_t size : shape) {
    highest /= std::max<int64_t>(size, 1);
  }
  const auto found = facts_.find(value->Id());
  for (int axis = 0; axis < shape.Rank(); ++axis) {
    if (shape[axis] == Shape::kUnknown) {
      const bool has_entry = found != facts_.end() && !found->second.dimensions.empty();
      Dimension& size = dimensions[axis];
      size = has_entry ? found->second.dimensions[axis].Within(0, highest) : Dimension();
      size = size.IsUnknown() ? Dimension(Symbol{value->Id(), axis}).Within(0, highest) : size;
    }
  }
  return dimensions;
}

Dimensions SymbolTable::ElementsOf(const Value* value) const {
  if (!IsSizeList(value->Info())) {
    return {};
  }
  const Constant* constant = value->GetConstant();
  if (constant != nullptr && ConstantRecipe::Of(*constant).work <= kUncountedBytes) {
    return LoadNumbers(*constant);
  }
  const auto found = facts_.find(value->Id());
  return found != facts_.end() ? found->second.elements
                               : Dimensions(value->Info().shape.ElementCount());
}

std::optional<Dimensions> SymbolTable::AllElementsOf(const Value* value) const {
  Dimensions elements = ElementsOf(value);
  if (elements.empty() || std::ranges::any_of(elements, &Dimension::IsUnknown)) {
    return std::nullopt;
  }
  return elements;
}

/// Constants alone are left to the reference kernels.
bool SymbolTable::MayKnowElements(const Operator& op, std::span<const Value* const> inputs) const {
  return std::ranges::any_of(inputs, [&](const Value* input) {
    return input != nullptr && input->GetConstant() == nullptr &&
           (op.GetDefinition().reads_data ? op.Is<ops::Concat>() || facts_.contains(input->Id())
                                          : !input->Info().shape.IsKnown());
  });
}

std::vector<SymbolTable::Facts> SymbolTable::Derive(const Operator& op,
                                                    std::span<const Value* const> inputs,
                                                    std::span<TensorInfo> outputs) const {
  std::vector<Facts> facts;
  for (int slot = 0; slot < std::ssize(outputs); ++slot) {
    const SymbolicLayer layer{*this, op, inputs, outputs, slot};
    TensorInfo& info = outputs[slot];
    if (info.shape.HasRank() && !info.shape.IsKnown()) {
      facts.resize(outputs.size());
      facts[slot].dimensions = Refine(info, DeriveDimensions(layer));
    }
    if (std::ssize(outputs) <= kMaxListLength && IsSizeList(info) && MayKnowElements(op, inputs)) {
      if (Dimensions elements = DeriveElements(layer); IsWorthKeeping(elements)) {
        facts.resize(outputs.size());
        facts[slot].elements = std::move(elements);
      }
    }
  }
  return facts;
}

std::optional<Constant> SymbolTable::Record(const Value& value, Facts facts) {
  if (!facts.elements.empty() && std::ranges::all_of(facts.elements, IsNumber)) {
    Tensor numbers(value.Info());
    StoreNumbers(facts.elements, numbers.MutableView());
    return Constant(std::move(numbers));
  }
  if (!facts.dimensions.empty() || !facts.elements.empty()) {
    facts_.emplace(value.Id(), std::move(facts));
  }
  return std::nullopt;
}

Dimensions SymbolicLayer::ElementsOf(int slot, size_t count) const {
  Dimensions elements = Has(slot) ? symbols.ElementsOf(inputs[slot]) : Dimensions();
  return elements.size() == count ? elements : Dimensions(count);
}

}  // namespace tenon
