// A classifier reads one token of its last block, and a language model may read only the last. The
// layers that work on each row alone, as attention does on each query, then need compute no others.

#include <algorithm>
#include <map>

#include "graph/constant_propagation.h"
#include "graph/dispatch.h"
#include "ops/axes.h"
#include "ops/elements.h"
#include "passes/match.h"
#include "passes/permutation.h"
#include "passes/reshapes.h"
#include "passes/rewrites.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// Of an open number of rows, up to this many count as a small part.
constexpr int64_t kFewRows = 16;
/// The axis of an input that serves every row.
constexpr int kEveryRow = -1;

/// Such indices are an error only in a run that reaches them, so no constant may be picked by them.
bool AreOutOfRange(const Value* indices, int64_t rows) {
  if (indices->GetConstant() == nullptr || rows == Shape::kUnknown) {
    return false;
  }
  const Tensor numbers = indices->GetConstant()->Load();
  const TensorView& view = numbers.View();
  const ElementReader reader(view);
  for (int64_t index = 0; index < view.GetShape().ElementCount(); ++index) {
    if (reader.Integer(index) < -rows || reader.Integer(index) >= rows) {
      return true;
    }
  }
  return false;
}

/// The axis along which a `Slice` or a `Gather` takes a small part of its data.
std::optional<int> PickedAxis(const SymbolTable& symbols, const Layer& layer) {
  const Shape& data = layer.Input(0)->Info().shape;
  const auto* gather = layer.Op().If<ops::Gather>();
  const auto if_few = [&](int axis, int64_t rows) {
    const int64_t most = data[axis] != Shape::kUnknown ? data[axis] / 2 : kFewRows;
    return rows > 0 && rows <= most ? std::optional(axis) : std::nullopt;
  };
  if (gather != nullptr && gather->batch_axes == 0 && data.HasRank()) {
    const Shape& indices = layer.Input(1)->Info().shape;
    const int axis = NormalizeAxis(gather->axis, data.Rank());
    return indices.IsKnown() && indices.Rank() <= 1 && !AreOutOfRange(layer.Input(1), data[axis])
               ? if_few(axis, indices.ElementCount())
               : std::nullopt;
  }
  const std::optional<int> axis = match::SlicedAxis(layer);
  return axis ? if_few(*axis, symbols.DimensionsOf(layer.Output())[*axis].Highest()) : std::nullopt;
}

/// Finds, for each input of a layer, the axis whose rows give those of the result's `axis`.
class RowSources {
 public:
  RowSources(const SymbolTable& symbols, const Layer& layer, int axis)
      : axes(layer.Inputs().size(), kEveryRow),
        symbols_(symbols),
        layer_(layer),
        axis_(axis),
        rank_(layer.Output()->Info().shape.Rank()),
        rows_(symbols.DimensionsOf(layer.Output())[axis]) {}

  /// False unless each row is proved to need only its own.
  bool Find() {
    using namespace ops;
    const Operator& op = layer_.Op();
    if (IsOneOf<Unary, Clamp, Binary, Select, Cast>(op)) {
      bool all = true;
      for (int slot = 0; slot < std::ssize(axes); ++slot) {
        all = all && TakeBroadcast(slot, axis_);
      }
      return all;
    }
    if (const auto* attention = op.If<Attention>()) {
      return !attention->is_causal && attention->result_order[axis_] == rank_ - 2 &&
             Take(0, attention->query_order[rank_ - 2]) &&
             TakeBroadcast(Attention::kBias, rank_ - 2) &&
             TakeBroadcast(Attention::kCondition, rank_ - 2);
    }
    if (const std::optional<Permutation> permutation = PermutationOf(&layer_)) {
      return Take(0, (*permutation)[axis_]);
    }
    const auto* product = op.If<MatMul>();
    const bool is_dense =
        product != nullptr && !product->transpose_a && layer_.Input(1)->Info().shape.Rank() == 2;
    const bool keeps_rows = is_dense || op.Is<Normalize>() ? axis_ < rank_ - 1 : ReshapesRows();
    return keeps_rows && Take(0, axis_);
  }

  std::vector<int> axes;

 private:
  bool Take(int slot, int axis) {
    const Value* input = layer_.Input(slot);
    axes[slot] = axis;
    return input->Info().shape.HasRank() && !input->Info().quantization.IsPerAxis() &&
           symbols_.DimensionsOf(input)[axis] == rows_;
  }

  bool TakeBroadcast(int slot, int axis) {
    if (layer_.Input(slot) == nullptr) {
      return true;
    }
    const Shape& shape = layer_.Input(slot)->Info().shape;
    const int own = axis - (rank_ - shape.Rank());
    return shape.HasRank() && (own < 0 || shape[own] == 1 || Take(slot, own));
  }

  /// Whether it only gives each row a new shape, which is known.
  bool ReshapesRows() const {
    if (!OnlyChangesShape(layer_) || MayRefuseShape(symbols_, layer_)) {
      return false;
    }
    const Dimensions own = symbols_.DimensionsOf(layer_.Input(0));
    const Dimensions sizes = symbols_.DimensionsOf(layer_.Output());
    const Shape& shape = layer_.Output()->Info().shape;
    return axis_ < std::ssize(own) && std::equal(own.begin(), own.begin() + axis_, sizes.begin()) &&
           std::all_of(shape.begin() + axis_ + 1, shape.end(), [](int64_t n) { return n > 0; });
  }

  const SymbolTable& symbols_;
  const Layer& layer_;
  int axis_;
  int rank_;
  Dimension rows_;
};

struct RowLayer {
  const Layer* layer;
  int axis;
  std::vector<int> input_axes;
};

/// The layers of whose results only the picked rows are needed, each before those that it reads.
std::vector<RowLayer> FindRowLayers(const SymbolTable& symbols, const Value* picked, int axis) {
  std::vector<RowLayer> found;
  std::map<std::pair<const Value*, int>, size_t> uses;
  std::vector<std::pair<const Value*, int>> waiting = {{picked, axis}};
  while (!waiting.empty()) {
    const auto [value, along] = waiting.back();
    waiting.pop_back();
    const Layer* layer = value->Producer();
    if (++uses[{value, along}] != value->Consumers().size() || layer == nullptr ||
        layer->Outputs().size() != 1 || value->Info().quantization.IsPerAxis()) {
      continue;
    }
    RowSources sources(symbols, *layer, along);
    if (!sources.Find()) {
      continue;
    }
    for (int slot = 0; slot < std::ssize(sources.axes); ++slot) {
      if (sources.axes[slot] != kEveryRow) {
        waiting.emplace_back(layer->Input(slot), sources.axes[slot]);
      }
    }
    found.push_back({layer, along, std::move(sources.axes)});
  }
  return found;
}

/// The same rows as `picker` takes, along any axis, which stays.
const Value* PickRows(Graph& graph, const Layer& picker, const Value* value, int axis) {
  graph.BeginRewrite({&picker});
  if (picker.Op().Is<ops::Gather>()) {
    const Value* indices = graph.Add(ops::Reshape{}, {picker.Input(1), graph.AddIntegers({-1})});
    return graph.Add(ops::Gather{axis}, {value, indices});
  }
  return graph.Add(ops::Slice{}, {value, picker.Input(1), picker.Input(2),
                                  graph.AddIntegers({axis}), picker.Input(4)});
}

const Value* ComputeRows(Graph& graph, const RowLayer& rows, std::vector<const Value*> inputs) {
  const Layer& layer = *rows.layer;
  graph.BeginRewrite({&layer});
  if (!layer.Op().GetDefinition().is_reshape) {
    return graph.Add(layer.Op(), std::move(inputs), layer.OutputEncoding());
  }
  const Shape& shape = layer.Output()->Info().shape;
  std::vector<int64_t> target(shape.begin(), shape.end());
  std::fill_n(target.begin(), rows.axis + 1, 0);
  return graph.Add(ops::Reshape{true}, {inputs[0], graph.AddIntegers(target)});
}

}  // namespace

void ComputeOnlyPickedRows(Graph& graph, const Layer& layer) {
  const std::optional<int> axis = PickedAxis(graph.Symbols(), layer);
  std::vector<RowLayer> layers =
      axis ? FindRowLayers(graph.Symbols(), layer.Input(0), *axis) : std::vector<RowLayer>();
  if (std::ranges::none_of(layers, [](const RowLayer& rows) {
        return IsOneOf<ops::MatMul, ops::Attention>(rows.layer->Op());
      })) {
    return;
  }
  std::ranges::reverse(layers);
  std::map<std::pair<const Value*, int>, const Value*> picked;
  const Value* result = nullptr;
  for (const RowLayer& rows : layers) {
    std::vector<const Value*> inputs(rows.layer->Inputs().begin(), rows.layer->Inputs().end());
    for (size_t slot = 0; slot < inputs.size(); ++slot) {
      if (const int along = rows.input_axes[slot]; along != kEveryRow) {
        const Value*& known = picked[{inputs[slot], along}];
        inputs[slot] = known = known ? known : PickRows(graph, layer, inputs[slot], along);
      }
    }
    result = picked[{rows.layer->Output(), rows.axis}] = ComputeRows(graph, rows, inputs);
  }
  if (result->Info().shape.Rank() > layer.Output()->Info().shape.Rank()) {
    graph.BeginRewrite({&layer});
    result = graph.Add(ops::Squeeze{}, {result, graph.AddIntegers({*axis})});
  }
  graph.ReplaceUses(layer.Output(), result);
}

}  // namespace tenon
