#include "graph/constant_propagation.h"

#include <algorithm>

#include "base/float16.h"
#include "base/float_mode.h"
#include "graph/constant_recipe.h"
#include "graph/constant_views.h"
#include "graph/dispatch.h"
#include "graph/evaluation.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// Bounds the work, and the depth of recursion, in loading one constant.
constexpr int kMaxRecipeCost = 24;
/// A join's parts cost only as much as the dearest, if they take no more recipes than this in all.
constexpr int kMaxJoinedRecipes = 4096;
/// A layer that makes its inputs this much larger (an expanded scalar) runs in the arena instead.
constexpr size_t kMaxGrowthFactor = 16;
constexpr size_t kAlwaysFoldedBytes = size_t{4} << 20;
/// What is computed at once precedes any memory limit, so its work counts this many times.
constexpr size_t kImmediateWeight = 4;

/// One layer over constants.
struct Recipe {
  Operator op;
  std::vector<std::optional<Constant>> inputs;
  std::optional<Encoding> encoding;

  std::vector<Tensor> Run() const {
    std::vector<std::optional<Tensor>> tensors;
    tensors.reserve(inputs.size());
    for (const std::optional<Constant>& input : inputs) {
      tensors.push_back(input ? std::optional(input->Load()) : std::nullopt);
    }
    const ScopedFloatMode mode(FloatMode::Standard());
    return Evaluate(op, tensors, encoding);
  }
};

template <class Field>
Digest DigestOfField(const Field& field) {
  if constexpr (std::is_scalar_v<Field>) {
    return DigestOfList<Field>({&field, 1});
  } else if constexpr (requires { field.has_value(); }) {
    return field ? DigestOfField(*field) : Digest{};
  } else if constexpr (std::is_same_v<Field, Quantization>) {
    return Combine({DigestOfField(field.Axis()), DigestOfList(field.Scales()),
                    DigestOfList(field.ZeroPoints())});
  } else if constexpr (std::is_same_v<Field, Encoding> || std::is_same_v<Field, Network>) {
    // An encoding is the result's, whose digest has it. A layer with a body is never folded.
    return {};
  } else if constexpr (std::ranges::range<Field>) {
    Digest digest{};
    for (const auto& item : field) {
      digest = Combine({digest, DigestOfField(item)});
    }
    return digest;
  } else {
    Digest digest{};
    ForEachField(field, [&](std::string_view /*name*/, const auto& inner) {
      digest = Combine({digest, DigestOfField(inner)});
    });
    return digest;
  }
}

/// There is none for an application's operator, whose kernel may change while Tenon stays the same.
template <class... Descriptors>
std::optional<Digest> DigestOfAttributes(const Operator& op, ops::List<Descriptors...> /*known*/) {
  return VisitDescriptor<std::optional<Digest>, ops::Attention, ops::Normalize,
                         ops::RotaryEmbedding, Descriptors...>(
      op, [](const auto& descriptor) { return DigestOfField(descriptor); });
}

std::optional<Digest> DigestOfLayer(const Recipe& recipe) {
  std::optional<Digest> digest = DigestOfAttributes(recipe.op, ops::All());
  for (size_t slot = 0; digest && slot < recipe.inputs.size(); ++slot) {
    digest = Combine({*digest, Digest{recipe.inputs[slot] ? 1U : 0U, 0}});
  }
  return digest ? Combine({*digest, DigestOf(recipe.op.GetDefinition().name)}) : digest;
}

std::vector<Constant> ToConstants(const std::vector<Tensor>& tensors) {
  return {tensors.begin(), tensors.end()};
}

/// Of each load. That of a memo was charged when it was made.
size_t WorkOf(const Constant& constant) {
  const ConstantRecipe& recipe = ConstantRecipe::Of(constant);
  return recipe.memo ? 0 : recipe.work;
}

bool IsFromLargeLayer(const Constant& constant) {
  const ConstantRecipe& recipe = ConstantRecipe::Of(constant);
  return recipe.work > kImmediateBytes || std::ranges::any_of(recipe.sources, IsFromLargeLayer);
}

/// Whether loading it reads weights, however small it is itself, as a weight's norm is.
bool ReadsWeights(const Constant& constant) {
  return IsFromLargeLayer(constant) && !IsFromMemory(constant);
}

Constant WithWork(const Constant& constant, size_t work) {
  ConstantRecipe recipe = ConstantRecipe::Of(constant);
  recipe.work = work;
  Constant result = ConstantRecipe::Make(constant.Info(), constant.Cost(), recipe);
  if (constant.Info().ByteSize() > kImmediateBytes || !ReadsWeights(result)) {
    return result;
  }
  return ConstantRecipe::Make(constant.Info(), constant.Cost(),
                              {.load = [constant] { return LoadUnaligned(constant); },
                               .memo = std::make_shared<Memo>(),
                               .how = recipe.how,
                               .sources = recipe.sources,
                               .work = work});
}

/// Takes the number of recipes behind the constants off `room`, as far as that lasts.
bool FitRecipes(std::span<const Constant> constants, int& room) {
  return std::ranges::all_of(constants, [&](const Constant& constant) {
    return --room >= 0 && FitRecipes(ConstantRecipe::Of(constant).sources, room);
  });
}

int CostOfLayer(const Operator& op, std::span<const Constant> sources) {
  int room = kMaxJoinedRecipes;
  const bool is_join = op.Is<ops::Concat>() && FitRecipes(sources, room);
  int cost = 0;
  for (const Constant& source : sources) {
    cost = is_join ? std::max(cost, source.Cost()) : cost + source.Cost();
  }
  return cost + 1;
}

bool Spend(size_t work, bool is_immediate, size_t& allowance) {
  const size_t charge = work > kUncountedBytes ? work : 0;
  const size_t weight = is_immediate ? kImmediateWeight : 1;
  if (charge > allowance / weight) {
    return false;
  }
  allowance -= charge * weight;
  return true;
}

std::vector<Constant> FoldReshape(const Constant& source, const TensorInfo& info,
                                  size_t& allowance) {
  if (source.Cost() > 0 && source.Cost() < kMaxRecipeCost) {
    return {WithWork(Reinterpreted(source, info), WorkOf(source))};
  }
  if (!Spend(WorkOf(source), true, allowance)) {
    return {};
  }
  return {Constant(source.Load().WithInfo(info))};
}

/// Where the result of a `Slice` or a `Gather` starts in its data, if it is one run of elements.
std::optional<int64_t> StartOfRun(const Operator& op, std::span<const Value* const> inputs) {
  const auto* gather = op.If<ops::Gather>();
  const bool picks_a_row =
      gather != nullptr && gather->axis == 0 && inputs[1]->Info().shape.ElementCount() == 1;
  if (!picks_a_row && !op.Is<ops::Slice>()) {
    return std::nullopt;
  }
  const Shape& data = inputs[0]->Info().shape;
  const Strides strides = DenseStrides(data);
  if (picks_a_row) {
    const Tensor row = inputs[1]->GetConstant()->Load();
    const int64_t index =
        row.Info().type == DataType::Int32 ? row.As<int32_t>()[0] : row.As<int64_t>()[0];
    return index >= 0 && index < data[0] ? std::optional(index * strides[0]) : std::nullopt;
  }
  const SliceRange range = ResolveSlice(StaticOperands(op, inputs).Get());
  const Strides dense = DenseStrides(range.shape);
  int64_t start = 0;
  for (int axis = 0; axis < data.Rank(); ++axis) {
    if (range.shape[axis] > 1 && strides[axis] * range.steps[axis] != dense[axis]) {
      return std::nullopt;
    }
    start += range.starts[axis] * strides[axis];
  }
  return start;
}

/// One layer's weights out of a stack of them, without reading the others from the file.
std::optional<Constant> FoldRun(const Operator& op, std::span<const Value* const> inputs,
                                const TensorInfo& output, size_t& allowance) {
  const std::optional<int64_t> start = StartOfRun(op, inputs);
  const Constant* source = start ? inputs[0]->GetConstant() : nullptr;
  if (source == nullptr || source->Cost() >= kMaxRecipeCost) {
    return std::nullopt;
  }
  const std::optional<Constant> part = Part(*source, *start, output);
  const bool is_immediate = output.ByteSize() <= kImmediateBytes && !ReadsWeights(*source);
  if (!part || !Spend(output.ByteSize(), is_immediate, allowance)) {
    return std::nullopt;
  }
  return is_immediate ? Constant(part->Load()) : WithWork(*part, output.ByteSize());
}

std::vector<Constant> Fold(Recipe recipe, std::span<const TensorInfo> outputs, size_t operations,
                           size_t& allowance) {
  size_t input_bytes = 0;
  size_t work = 0;
  std::vector<Constant> sources;
  for (const std::optional<Constant>& input : recipe.inputs) {
    if (input) {
      input_bytes += input->Info().ByteSize();
      work += WorkOf(*input);
      sources.push_back(*input);
    }
  }
  size_t output_bytes = 0;
  for (const TensorInfo& output : outputs) {
    output_bytes += output.ByteSize();
  }
  const ConstantRecipe& first = ConstantRecipe::Of(sources.front());
  const bool picks = recipe.op.Is<ops::Slice>() || recipe.op.Is<ops::Gather>();
  const bool reads_a_part = picks && (first.is_stored || first.memo);
  work += std::max({reads_a_part ? 0 : input_bytes, output_bytes, operations / 2});
  const int cost = CostOfLayer(recipe.op, sources);
  const bool is_immediate =
      cost > kMaxRecipeCost || (input_bytes + output_bytes <= kImmediateBytes &&
                                std::ranges::none_of(sources, ReadsWeights));
  if (output_bytes > std::max(kMaxGrowthFactor * input_bytes, kAlwaysFoldedBytes) ||
      !Spend(work, is_immediate, allowance)) {
    return {};
  }
  if (recipe.op.Is<ops::Cast>() && IsHalf(recipe.inputs[0]->Info().type) &&
      outputs[0].type == DataType::Float32) {
    const Constant wide = Widened(*recipe.inputs[0]);
    return {is_immediate ? Constant(wide.Load()) : WithWork(wide, work)};
  }
  if (is_immediate) {
    return ToConstants(recipe.Run());
  }
  if (const auto* transpose = recipe.op.If<ops::Transpose>()) {
    return {WithWork(Transposed(*recipe.inputs[0], *transpose, outputs[0]), work)};
  }
  // A part of what is in memory is quicker to hash than the whole.
  const auto layer = picks && first.is_stored ? std::nullopt : DigestOfLayer(recipe);
  const auto shared = std::make_shared<const Recipe>(std::move(recipe));
  std::vector<Constant> constants;
  constants.reserve(outputs.size());
  for (size_t slot = 0; slot < outputs.size(); ++slot) {
    const TensorInfo& info = outputs[slot];
    const auto load = [shared, slot, info] { return shared->Run()[slot].WithInfo(info); };
    const auto how = layer ? std::optional(Combine({*layer, Digest{slot, outputs.size()}})) : layer;
    constants.push_back(WithWork(
        ConstantRecipe::Make(info, cost, {.load = load, .how = how, .sources = sources}), work));
  }
  return constants;
}

}  // namespace

StaticOperands::StaticOperands(const Operator& op, std::span<const Value* const> inputs) {
  views_.reserve(inputs.size());
  pointers_.reserve(inputs.size());
  for (const Value* input : inputs) {
    if (input == nullptr) {
      pointers_.push_back(nullptr);
      continue;
    }
    const void* data = nullptr;
    if (input->GetConstant() != nullptr && IsShapeOperand(op, std::ssize(pointers_))) {
      data = loaded_.emplace_back(input->GetConstant()->Load()).Data();
    }
    pointers_.push_back(&views_.emplace_back(data, input->Info()));
  }
}

std::vector<TensorInfo> InferLayer(const Operator& op, std::span<const Value* const> inputs,
                                   const std::optional<Encoding>& encoding) {
  return InferOutputs(op, StaticOperands(op, inputs).Get(), encoding);
}

std::vector<Constant> PropagateConstants(const Operator& op, std::span<const Value* const> inputs,
                                         const std::optional<Encoding>& encoding,
                                         std::span<const TensorInfo> outputs, size_t& allowance) {
  const OperatorDefinition& definition = op.GetDefinition();
  const auto is_fixed = [&](const Value* input) {
    return input == nullptr || (definition.reads_data ? input->GetConstant() != nullptr
                                                      : input->Info().shape.IsKnown());
  };
  const auto is_known = [](const TensorInfo& info) { return info.shape.IsKnown(); };
  if (definition.is_random || definition.evaluate == nullptr || inputs.empty() ||
      !std::ranges::all_of(inputs, is_fixed) || !std::ranges::all_of(outputs, is_known)) {
    return {};
  }
  if (!definition.reads_data) {
    return ToConstants(Evaluate(op, StaticOperands(op, inputs).Get(), encoding));
  }
  if (definition.is_reshape) {
    return FoldReshape(*inputs[0]->GetConstant(), outputs[0], allowance);
  }
  if (std::optional<Constant> run = FoldRun(op, inputs, outputs[0], allowance)) {
    return {*std::move(run)};
  }
  Recipe recipe{op, {}, encoding};
  for (const Value* input : inputs) {
    recipe.inputs.push_back(input != nullptr ? std::optional(*input->GetConstant()) : std::nullopt);
  }
  const auto count = definition.count_operations;
  const int64_t operations =
      count != nullptr ? count(op, StaticOperands(op, inputs).Get(), outputs) : 0;
  return Fold(std::move(recipe), outputs, operations, allowance);
}

}  // namespace tenon
