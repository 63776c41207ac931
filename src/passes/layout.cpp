// Convolution and pooling are channels-last, so a channels-first model arrives with a transpose on
// each side of every one. The layers between them can mostly work in any order of axes. Connected
// layers of that kind form a region, which changes its layout as a whole: the transposes on its
// border that match then cancel, and its other edges gain one.
//
// Deciding for the whole region, and not layer by layer, means that a transpose is never pushed
// into a long stretch, such as a transformer's residual stream, where it would multiply.

#include <algorithm>
#include <map>
#include <numeric>
#include <set>

#include "base/local_arena.h"
#include "ops/axes.h"
#include "passes/match.h"
#include "passes/reordering.h"
#include "passes/rewrites.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// Layers in the order of execution, all with one `DataRank`.
using Region = std::vector<const Layer*>;

std::vector<Region> FindRegions(const Graph& graph) {
  // A union-find forest of layer ids.
  std::vector<int> parents(graph.LayerCount());
  std::iota(parents.begin(), parents.end(), 0);
  const auto root_of = [&](const Layer* layer) {
    int id = layer->Id();
    while (parents[id] != id) {
      parents[id] = parents[parents[id]];
      id = parents[id];
    }
    return id;
  };
  std::vector<const Layer*> members;
  // The rank in which a member works, and zero for other layers.
  std::vector<int> ranks(graph.LayerCount());
  for (const Layer* layer : graph.Layers()) {
    const int rank = DataRank(*layer);
    if (rank < 2 || !Reorder(*layer, IdentityPermutation(rank))) {
      continue;
    }
    ranks[layer->Id()] = rank;
    members.push_back(layer);
    for (const Value* input : DataInputs(*layer)) {
      const Layer* producer = input->Producer();
      if (producer != nullptr && ranks[producer->Id()] == rank &&
          input->Info().shape.Rank() == rank) {
        parents[root_of(layer)] = root_of(producer);
      }
    }
  }
  std::vector<Region> regions(graph.LayerCount());
  for (const Layer* layer : members) {
    regions[root_of(layer)].push_back(layer);
  }
  std::erase_if(regions, [](const Region& region) { return region.empty(); });
  return regions;
}

/// The shape with axes of size 1 in front, as broadcasting sees it.
Shape RaisedTo(int rank, const Shape& shape) {
  Shape raised;
  for (int axis = shape.Rank() - rank; axis < shape.Rank(); ++axis) {
    raised.Append(axis < 0 ? 1 : shape[axis]);
  }
  return raised;
}

/// Counts the transposes that move data, around one region.
class Border {
 public:
  explicit Border(const Region& region)
      : region_(region),
        members_(region.begin(), region.end(), &arena_),
        rank_(DataRank(*region[0])) {
    std::pmr::set<const Value*> seen(&arena_);
    for (const Layer* layer : region) {
      for (const Value* input : DataInputs(*layer)) {
        const bool is_inner =
            members_.contains(input->Producer()) && input->Info().shape.Rank() == rank_;
        if (!is_inner && seen.insert(input).second) {
          inputs_.push_back(input);
        }
      }
    }
  }

  /// The permutation to take out of the region, if one leaves it better off.
  std::optional<Permutation> Choose() const {
    std::optional<Permutation> candidate = MostCommonPermutation();
    const std::optional<int> saving = candidate ? CountSaving(*candidate) : std::nullopt;
    if (!saving) {
      return std::nullopt;
    }
    // At no saving a transpose still moves downstream, so that a convolution meets its activation.
    const bool arrives = std::ranges::any_of(
        inputs_, [&](const Value* input) { return PermutationOf(input->Producer()) == candidate; });
    return *saving > 0 || (*saving == 0 && arrives) ? candidate : std::nullopt;
  }

 private:
  std::optional<Permutation> MostCommonPermutation() const {
    std::map<Permutation, int> votes;
    for (const Value* input : inputs_) {
      if (const auto permutation = PermutationOf(input->Producer())) {
        // A transpose that arrives breaks a tie with one that leaves.
        votes[*permutation] += 3;
      }
    }
    for (const Layer* layer : region_) {
      for (const Value* output : layer->Outputs()) {
        for (const Layer* consumer : output->Consumers()) {
          if (const auto permutation = PermutationOf(consumer)) {
            votes[Inverse(*permutation)] += 2;
          }
        }
      }
    }
    std::erase_if(votes, [&](const auto& vote) { return std::ssize(vote.first) != rank_; });
    if (votes.empty()) {
      return std::nullopt;
    }
    return std::ranges::max_element(votes, {}, [](const auto& vote) { return vote.second; })->first;
  }

  /// Returns nothing if some layer cannot take this layout.
  std::optional<int> CountSaving(const Permutation& permutation) const {
    int saving = 0;
    for (const Value* input : inputs_) {
      saving += SavingAtInput(input, Inverse(permutation));
    }
    for (const Layer* layer : region_) {
      const std::optional<Reordering> reordering = Reorder(*layer, permutation);
      if (!reordering) {
        return std::nullopt;
      }
      saving -= reordering->leaves_last_axis ? 1 : 0;
      for (const Value* output : layer->Outputs()) {
        saving += SavingAtOutput(output, reordering->output);
      }
    }
    return saving;
  }

  int SavingAtInput(const Value* input, const Permutation& inverse) const {
    const Shape& shape = input->Info().shape;
    if (shape.Rank() < rank_) {
      return input->GetConstant() == nullptr && MovesData(RaisedTo(rank_, shape), inverse) ? -1 : 0;
    }
    const auto arriving = PermutationOf(input->Producer());
    const bool disappears = arriving && MovesData(shape, Inverse(*arriving)) &&
                            std::ranges::none_of(input->Consumers(), [&](const Layer* consumer) {
                              return ReadsFromOutside(consumer);
                            });
    return (disappears ? 1 : 0) - (PermuteHasCost(input, inverse) ? 1 : 0);
  }

  int SavingAtOutput(const Value* output, const Permutation& restoring) const {
    const Shape& shape = output->Info().shape;
    const Shape reordered = Permuted(shape, Inverse(restoring));
    int saving = 0;
    bool must_restore = false;
    for (const Layer* consumer : output->Consumers()) {
      if (const auto leaving = PermutationOf(consumer)) {
        saving += MovesData(shape, *leaving) ? 1 : 0;
        saving -= MovesData(reordered, Compose(restoring, *leaving)) ? 1 : 0;
      } else {
        must_restore = must_restore || ReadsFromOutside(consumer);
      }
    }
    return saving - (must_restore && MovesData(reordered, restoring) ? 1 : 0);
  }

  bool ReadsFromOutside(const Layer* layer) const {
    return !members_.contains(layer) && layer->Op().GetDefinition().reads_data;
  }

  const Region& region_;
  LocalArena<1024> arena_;
  std::pmr::set<const Layer*> members_;
  int rank_;
  /// The distinct data inputs that come from outside.
  std::vector<const Value*> inputs_;
};

const Value* ReorderInput(Graph& graph, const Value* input, const Permutation& inverse) {
  const Shape& shape = input->Info().shape;
  const int missing_axes = static_cast<int>(inverse.size()) - shape.Rank();
  if (missing_axes > 0) {
    if (std::ranges::count(shape, 1) == shape.Rank()) {
      return input;
    }
    const Permutation leading = IdentityPermutation(missing_axes);
    input =
        graph.Add(ops::Unsqueeze{}, {input, graph.AddIntegers({leading.begin(), leading.end()})});
  }
  return Permute(graph, input, inverse);
}

/// Transposes that leave the region are merged at once, so that the next region sees its border as
/// it will be.
void ReplaceOutput(Graph& graph, const Value* output, const Value* reordered,
                   const Permutation& restoring) {
  const std::vector<const Layer*> consumers(output->Consumers().begin(), output->Consumers().end());
  graph.ReplaceUses(output, Permute(graph, reordered, restoring));
  for (const Layer* consumer : consumers) {
    if (!graph.IsRemoved(*consumer)) {
      MergeTransposes(graph, *consumer);
    }
  }
}

/// Replaces the layer with one in the new layout, between transposes. Those inside the region
/// cancel at once, since `Permute` sees through them.
void ReorderLayer(Graph& graph, const Layer& layer, const Permutation& permutation) {
  const std::optional<Reordering> reordering = Reorder(layer, permutation);
  if (!reordering) {
    return;
  }
  graph.BeginRewrite({&layer});
  std::vector<const Value*> inputs(layer.Inputs().begin(), layer.Inputs().end());
  for (size_t slot = 0; slot < DataInputs(layer).size(); ++slot) {
    inputs[slot] = ReorderInput(graph, inputs[slot], Inverse(permutation));
  }
  if (reordering->axes_slot >= 0) {
    inputs.resize(std::max<size_t>(inputs.size(), reordering->axes_slot + 1));
    inputs[reordering->axes_slot] = graph.AddIntegers(reordering->axes);
  }
  const Layer& replacement = graph.AddLayer(reordering->op, inputs, layer.OutputEncoding());
  for (int slot = 0; slot < std::ssize(layer.Outputs()); ++slot) {
    if (!layer.Output(slot)->Consumers().empty()) {
      ReplaceOutput(graph, layer.Output(slot), replacement.Output(slot), reordering->output);
    }
  }
}

/// The axis of which each of the layer's results has one index, if it is a `Split` or a `Slice`.
std::optional<int> UnstackedAxis(const Layer& layer) {
  const auto* split = layer.Op().If<ops::Split>();
  const std::optional<int> axis =
      split != nullptr ? NormalizeAxis(split->axis, DataRank(layer)) : match::SlicedAxis(layer);
  const auto is_one = [&](const Value* part) { return part->Info().shape[*axis] == 1; };
  return axis && std::ranges::all_of(layer.Outputs(), is_one) ? axis : std::nullopt;
}

/// The index that a `Gather` takes of the first axis, if that is a constant in range.
std::optional<int64_t> GatheredIndex(const Layer& layer) {
  const auto* gather = layer.Op().If<ops::Gather>();
  if (gather == nullptr || gather->axis != 0 || layer.Input(1)->GetConstant() == nullptr ||
      layer.Input(1)->Info().shape.Rank() != 0) {
    return std::nullopt;
  }
  const auto index = OneInteger(layer.Input(1)->GetConstant()->Load().View(), "the index");
  return *index >= 0 && *index < layer.Input(0)->Info().shape[0] ? index : std::nullopt;
}

/// Returns the `Slice`, which unlike the `Gather` can be a view.
const Layer& GatherAsSlice(Graph& graph, const Layer& gather, int64_t index) {
  graph.BeginRewrite({&gather});
  const Layer& slice = graph.AddLayer(
      ops::Slice{}, {gather.Input(0), graph.AddIntegers({index}), graph.AddIntegers({index + 1})});
  graph.ReplaceUses(gather.Output(),
                    graph.Add(ops::Squeeze{}, {slice.Output(), graph.AddIntegers({0})}));
  return slice;
}

}  // namespace

void MoveTransposeToParts(Graph& graph, const Layer& layer) {
  // More parts would be more copies, where they do not cancel.
  constexpr int64_t kMostParts = 3;
  const std::optional<Permutation> permutation = PermutationOf(&layer);
  const Value* whole = layer.Output();
  if (!permutation || permutation->size() < 3 || permutation->back() != DataRank(layer) - 1 ||
      whole->Info().quantization.IsPerAxis()) {
    return;
  }
  const std::vector<const Layer*> readers(whole->Consumers().begin(), whole->Consumers().end());
  const auto takes_parts = [&](const Layer* reader) {
    return reader->Input(0) == whole && (UnstackedAxis(*reader) == 0 || GatheredIndex(*reader));
  };
  const int64_t parts = whole->Info().shape[0];
  if (parts < std::ssize(readers) || parts > kMostParts ||
      !std::ranges::all_of(readers, takes_parts)) {
    return;
  }
  for (const Layer* reader : readers) {
    const std::optional<int64_t> index = GatheredIndex(*reader);
    ReorderLayer(graph, index ? GatherAsSlice(graph, *reader, *index) : *reader, *permutation);
  }
}

void ChooseLayouts(Graph& graph) {
  for (const Region& region : FindRegions(graph)) {
    const std::optional<Permutation> permutation = Border(region).Choose();
    if (!permutation) {
      continue;
    }
    for (const Layer* layer : region) {
      ReorderLayer(graph, *layer, *permutation);
    }
  }
}

}  // namespace tenon
