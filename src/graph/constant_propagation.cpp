#include "graph/constant_propagation.h"

#include <algorithm>

#include "base/float16.h"
#include "base/float_mode.h"
#include "graph/constant_memo.h"
#include "graph/constant_recipe.h"
#include "graph/constant_views.h"
#include "graph/evaluation.h"
#include "graph/operator_digest.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// A layer that reads and writes no more than this is not worth a recipe.
constexpr size_t kImmediateBytes = size_t{16} << 10;
/// Bounds the work in each load of a constant.
constexpr int kMaxRecipeCost = 24;
/// Bounds the depth of recursion in its first load.
constexpr int kMaxRecipeDepth = 64;
/// A layer that makes its inputs this much larger (an expanded scalar) runs in the arena instead.
constexpr size_t kMaxGrowthFactor = 16;
constexpr size_t kAlwaysFoldedBytes = size_t{4} << 20;
/// What is computed at once or kept is outside any memory limit, so its work counts this many
/// times.
constexpr size_t kUnlimitedWeight = 4;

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

std::optional<Digest> DigestOfLayer(const Recipe& recipe) {
  std::optional<Digest> digest = DigestOf(recipe.op);
  for (size_t slot = 0; digest && slot < recipe.inputs.size(); ++slot) {
    digest = Combine({*digest, Digest{recipe.inputs[slot] ? 1U : 0U, 0}});
  }
  return digest;
}

std::vector<Constant> ToConstants(const std::vector<Tensor>& tensors) {
  return {tensors.begin(), tensors.end()};
}

/// Of each load. That of a memo was charged when it was made.
size_t WorkOf(const Constant& constant) {
  const ConstantRecipe& recipe = ConstantRecipe::Of(constant);
  return recipe.memo ? 0 : recipe.work;
}

/// Whether it is computed from a large part of a file, however small it is itself.
bool ComesFromWeights(const Constant& constant) {
  const ConstantRecipe& recipe = ConstantRecipe::Of(constant);
  return recipe.memo || std::ranges::any_of(recipe.sources, [](const Constant& source) {
           return (source.Info().ByteSize() > kImmediateBytes && !IsFromMemory(source)) ||
                  ComesFromWeights(source);
         });
}

/// When a layer over constants is computed. What is put off need not be computed in a warm start.
enum class Timing { Now, FirstLoad, EachLoad };

Timing ChooseTiming(std::span<const Constant> sources, bool is_small) {
  int cost = 1;
  int depth = 0;
  for (const Constant& source : sources) {
    cost += source.Cost();
    depth = std::max(depth, ConstantRecipe::Of(source).depth);
  }
  if (depth >= kMaxRecipeDepth || (is_small && std::ranges::none_of(sources, ComesFromWeights))) {
    return Timing::Now;
  }
  if (cost <= kMaxRecipeCost) {
    return Timing::EachLoad;
  }
  return std::ranges::all_of(sources, IsFromMemory) ? Timing::Now : Timing::FirstLoad;
}

/// `result` is a recipe, of which one load takes `work`.
Constant WithTiming(const Constant& result, Timing timing, size_t work) {
  if (timing == Timing::Now) {
    return Constant(result.Load());
  }
  ConstantRecipe recipe = ConstantRecipe::Of(result);
  recipe.work = work;
  const Constant lazy = ConstantRecipe::Make(result.Info(), result.Cost(), std::move(recipe));
  const bool is_kept =
      timing == Timing::FirstLoad || (IsSmallResult(lazy.Info()) && ComesFromWeights(lazy));
  return is_kept ? Memoized(lazy) : lazy;
}

bool Spend(size_t work, Timing timing, size_t& allowance) {
  const size_t charge = work > kUncountedBytes ? work : 0;
  const size_t weight = timing == Timing::EachLoad ? 1 : kUnlimitedWeight;
  if (charge > allowance / weight) {
    return false;
  }
  allowance -= charge * weight;
  return true;
}

std::vector<Constant> FoldReshape(const Constant& source, const TensorInfo& info,
                                  size_t& allowance) {
  const Timing timing = source.Cost() > 0 ? ChooseTiming({&source, 1}, false) : Timing::Now;
  if (timing != Timing::EachLoad && !Spend(WorkOf(source), timing, allowance)) {
    return {};
  }
  if (timing == Timing::Now) {
    return {Constant(source.Load().WithInfo(info))};
  }
  // The reshape of a memo shares its bytes.
  const bool is_kept = ConstantRecipe::Of(source).memo != nullptr;
  return {WithTiming(Reinterpreted(source, info), is_kept ? Timing::FirstLoad : timing,
                     WorkOf(source))};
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
  if (!start) {
    return std::nullopt;
  }
  const Constant& source = *inputs[0]->GetConstant();
  const std::optional<Constant> part = Part(source, *start, output);
  if (!part) {
    return std::nullopt;
  }
  const bool is_small = output.ByteSize() <= kImmediateBytes && !ComesFromWeights(*part);
  const Timing timing = ChooseTiming({&source, 1}, is_small);
  if (!Spend(output.ByteSize(), timing, allowance)) {
    return std::nullopt;
  }
  return WithTiming(*part, timing, output.ByteSize());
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
  const Timing timing = ChooseTiming(sources, input_bytes + output_bytes <= kImmediateBytes);
  if (output_bytes > std::max(kMaxGrowthFactor * input_bytes, kAlwaysFoldedBytes) ||
      !Spend(work, timing, allowance)) {
    return {};
  }
  if (recipe.op.Is<ops::Cast>() && IsHalf(recipe.inputs[0]->Info().type) &&
      outputs[0].type == DataType::Float32) {
    return {WithTiming(Widened(*recipe.inputs[0]), timing, work)};
  }
  if (timing == Timing::Now) {
    return ToConstants(recipe.Run());
  }
  if (const auto* transpose = recipe.op.If<ops::Transpose>()) {
    return {WithTiming(Transposed(*recipe.inputs[0], *transpose, outputs[0]), timing, work)};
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
    constants.push_back(WithTiming(
        ConstantRecipe::Make(info, {.load = load, .how = how, .sources = sources}), timing, work));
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
