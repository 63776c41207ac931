#include "compile/look_ahead.h"

#include <algorithm>
#include <cstdlib>
#include <numeric>
#include <ranges>

#include "base/arithmetic.h"
#include "compile/excerpt.h"
#include "compile/induction.h"
#include "ops/axes.h"
#include "passes/match.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// With this many rows, a GEMM spends a tenth of its time on reading the weights.
constexpr int64_t kMostStepsAhead = 64;
/// In a block's slices and products, unless one iteration has more.
constexpr int64_t kMostElementsAhead = 1 << 19;

/// The layers from a slice to a product and its bias, each of which reads the one before.
struct ProductChain {
  std::vector<const Layer*> layers;
  const Layer* product;

  const Value* Result() const { return layers.back()->Output(); }
};

/// A `Gather` that steps through a tensor which the loop does not change.
struct SteppedSlice {
  const Layer* gather;
  int64_t stride;
  std::vector<ProductChain> chains{};
};

bool CanStack(const Value* value) {
  const TensorInfo& info = value->Info();
  return info.type == DataType::Float32 && info.shape.HasRank() &&
         info.shape.Rank() < Shape::kMaxRank;
}

bool IsProductWithWeights(const Layer& layer) {
  const auto* product = layer.Op().If<ops::MatMul>();
  if (product == nullptr || product->transpose_a || !CanStack(layer.Output())) {
    return false;
  }
  const Value* weights = layer.Input(1);
  return weights->GetConstant() != nullptr && weights->Info().shape.Rank() == 2 &&
         weights->Info().shape.ElementCount() > 0 &&
         (layer.Input(2) == nullptr || layer.Input(2)->GetConstant() != nullptr);
}

/// The one input that is computed, if the layer can take a stack of those and give as many
/// elements.
const Value* StackableInput(const Layer& layer) {
  const Operator& op = layer.Op();
  const Value* first = layer.Input(0);
  if (op.GetDefinition().is_reshape) {
    return first->Info().shape.IsKnown() && layer.Output()->Info().shape.IsKnown() &&
                   match::HasConstantShapeOperands(layer)
               ? first
               : nullptr;
  }
  if (op.Is<ops::Binary>()) {
    const int slot = first->GetConstant() != nullptr ? 1 : 0;
    const Value* data = layer.Input(slot);
    const Value* other = layer.Input(1 - slot);
    return CanStack(data) && (match::IsChannelConstant(other, data) ||
                              match::Scalar(other, data->Info().shape.Rank()))
               ? data
               : nullptr;
  }
  return op.Is<ops::Unary>() || op.Is<ops::Clamp>() ? first : nullptr;
}

/// Zero unless the layer makes a `SteppedSlice`.
int64_t StrideOfSlice(const Layer& layer, const Induction& induction) {
  const auto* gather = layer.Op().If<ops::Gather>();
  if (gather == nullptr || gather->batch_axes != 0 || !induction.IsInvariant(layer.Input(0)) ||
      !CanStack(layer.Input(0))) {
    return 0;
  }
  const Shape& index = layer.Input(1)->Info().shape;
  return index == Shape() || index == Shape{1} ? induction.StepOf(layer.Input(1)).value_or(0) : 0;
}

void AddChain(const Layer& product, const Induction& induction, std::vector<SteppedSlice>& slices) {
  constexpr size_t kLongestChain = 8;
  std::vector<const Layer*> layers = {&product};
  const Value* value = product.Input(0);
  while (value != nullptr && value->Producer() != nullptr && CanStack(value) &&
         layers.size() <= kLongestChain) {
    const Layer* layer = value->Producer();
    if (const int64_t stride = StrideOfSlice(*layer, induction); stride != 0) {
      std::ranges::reverse(layers);
      const Value* result = product.Output();
      match::TakeChannelConstant(result, ops::BinaryFunction::Add, layers);
      const auto known = std::ranges::find(slices, layer, &SteppedSlice::gather);
      SteppedSlice& slice =
          known != slices.end() ? *known : slices.emplace_back(SteppedSlice{layer, stride});
      slice.chains.push_back({std::move(layers), &product});
      return;
    }
    layers.push_back(layer);
    value = StackableInput(*layer);
  }
}

/// Writes the graph of one slice.
class LookAheadWriter : Excerpt {
 public:
  LookAheadWriter(Graph& body, const SteppedSlice& slice) : Excerpt(body), slice_(slice) {}

  Graph Write(int64_t limit) && {
    const Layer& gather = *slice_.gather;
    CopyWhatLeadsTo(gather.Inputs());
    StandFor(gather);
    const Term data = CopyOf(gather.Input(0));
    const int axis = NormalizeAxis(gather.Op().As<ops::Gather>().axis, RankOf(data));
    const Term count = CountSteps(data, axis, limit);
    const Term first = CopyOf(gather.Input(1)).Cast(DataType::Int64).Reshape({1});
    // A block stops short of an index that is out of range, unless it starts with that one.
    const Term room = slice_.stride > 0 ? data.Size(axis) - first : data.Size(axis) + first + 1;
    const Term covered = StepsWithin(room).AtMost(count);
    GetGraph().AddOutput("steps ahead", covered);
    std::vector<int64_t> numbers(kMostStepsAhead);
    std::iota(numbers.begin(), numbers.end(), 0);
    const Term steps = GetLowering().Integers(numbers).Slice(0, 0, count).AtMost(covered - 1);
    const Term indices = (steps * slice_.stride + first).AppendAxes(RankOf(gather.Input(1)));
    const Term slices = data.Gather(axis, indices).MoveAxis(axis, 0);
    for (const ProductChain& chain : slice_.chains) {
      Term stack = slices;
      for (const Layer* layer : chain.layers) {
        stack = Stacked(*layer, stack);
      }
      GetGraph().AddOutput(Format("product {}", GetGraph().OutputPorts().size()), stack);
    }
    return std::move(GetGraph());
  }

 private:
  /// At least 1.
  Term StepsWithin(const Term& length) const {
    const int64_t distance = std::abs(slice_.stride);
    return ((length + (distance - 1)) / distance).AtLeast(1);
  }

  /// The size of a block, which follows from shapes alone. Blocks of it cover the axis evenly.
  Term CountSteps(const Term& data, int axis, int64_t limit) {
    int64_t growth = 1;
    for (const ProductChain& chain : slice_.chains) {
      const Shape& weights = chain.product->Input(1)->Info().shape;
      const int channels = match::WeightChannelAxis(*chain.product);
      growth += DivideRoundingUp(weights[channels], weights[1 - channels]);
    }
    const Term elements = (data.Volume(0, axis) * data.Volume(axis + 1)).AtLeast(1);
    const Term most = ((kMostElementsAhead / growth) / elements).AtLeast(1).AtMost(kMostStepsAhead);
    const Term steps = StepsWithin(data.Size(axis)).AtMost(GetLowering().Integers({limit}));
    const Term blocks = (steps + most - 1) / most;
    return (steps + blocks - 1) / blocks;
  }

  Term Stacked(const Layer& layer, const Term& stack) {
    StandFor(layer);
    if (layer.Op().GetDefinition().is_reshape) {
      const Shape& shape = layer.Output()->Info().shape;
      return stack.Reshape({stack.Size(0), std::vector<int64_t>(shape.begin(), shape.end())});
    }
    Values inputs;
    for (const Value* input : layer.Inputs()) {
      inputs.push_back(input != nullptr && input->GetConstant() == nullptr ? stack : CopyOf(input));
    }
    return GetLowering().Add(layer.Op(), inputs, layer.OutputEncoding());
  }

  const SteppedSlice& slice_;
};

}  // namespace

std::vector<Graph> TakeProductsAhead(Graph& body, int carried, int64_t limit) {
  if (limit < 2 || !body.MayHave<ops::MatMul>() || !body.MayHave<ops::Gather>()) {
    return {};
  }
  body.Tidy();
  const Induction induction(body, carried);
  std::vector<SteppedSlice> slices;
  for (const Layer* layer : body.Layers()) {
    if (IsProductWithWeights(*layer)) {
      AddChain(*layer, induction, slices);
    }
  }
  slices.erase(slices.begin() + std::ssize(std::views::take(slices, kMostLookAheads)),
               slices.end());
  std::vector<Graph> graphs;
  graphs.reserve(slices.size());
  for (const SteppedSlice& slice : slices) {
    graphs.push_back(LookAheadWriter(body, slice).Write(limit));
  }
  for (const SteppedSlice& slice : slices) {
    for (const ProductChain& chain : slice.chains) {
      const Value* product = chain.Result();
      body.ReplaceUses(product, body.AddInput({product->Name(), product->Info()}));
    }
  }
  return graphs;
}

}  // namespace tenon
