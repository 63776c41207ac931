#include "compile/islands.h"

#include <algorithm>
#include <deque>
#include <set>

#include "base/format.h"

namespace tenon {
namespace {

/// What a dimension that only a run will tell is taken to be.
constexpr double kLikelySize = 32;
/// The same for the products in each result of a layer that has such a dimension.
constexpr double kLikelyDepth = 256;

double CountElements(const Value& value) {
  double count = value.Info().shape.HasRank() ? 1 : kLikelySize * kLikelySize;
  for (const int64_t size : value.Info().shape) {
    count *= size == Shape::kUnknown ? kLikelySize : static_cast<double>(size);
  }
  return count;
}

double MultiplyAddsOf(const Layer& layer) {
  const OperatorDefinition& definition = layer.Op().GetDefinition();
  if (!definition.is_product || definition.count_operations == nullptr) {
    return 0;
  }
  std::deque<TensorView> views;
  std::vector<const TensorView*> inputs;
  std::vector<TensorInfo> outputs;
  bool is_known = true;
  for (const Value* input : layer.Inputs()) {
    inputs.push_back(input != nullptr ? &views.emplace_back(nullptr, input->Info()) : nullptr);
    is_known = is_known && (input == nullptr || input->Info().shape.IsKnown());
  }
  for (const Value* output : layer.Outputs()) {
    outputs.push_back(output->Info());
    is_known = is_known && output->Info().shape.IsKnown();
  }
  return is_known ? static_cast<double>(
                        definition.count_operations(layer.Op(), Operands(inputs), outputs)) /
                        2
                  : kLikelyDepth * CountElements(*layer.Output());
}

struct Island {
  std::vector<const Layer*> layers;
  std::set<const Value*> crossing;
  bool borders_on_backend = false;
};

class IslandMover {
 public:
  IslandMover(const Graph& graph, const BackendSet& backends, StagePlacement& placement)
      : backends_(backends), placement_(placement), is_seen_(graph.LayerCount()) {
    for (const Layer* layer : graph.Layers()) {
      all_multiply_adds_ += MultiplyAddsOf(*layer);
    }
  }

  void Visit(const Layer& first, int backend, const std::function<bool(const Layer&)>& is_pinned) {
    if (BackendOf(first) != backend || is_seen_[first.Id()]) {
      return;
    }
    const Island island = Explore(first);
    const auto is_free = [&](const Layer* layer) { return !is_pinned(*layer); };
    if (!island.borders_on_backend || !std::ranges::all_of(island.layers, is_free)) {
      return;
    }
    double multiply_adds = 0;
    double elements = 0;
    double bytes = 0;
    for (const Layer* layer : island.layers) {
      multiply_adds += MultiplyAddsOf(*layer);
      elements += layer->Outputs().empty() ? 0 : CountElements(*layer->Output());
    }
    for (const Value* value : island.crossing) {
      bytes += CountElements(*value) * static_cast<double>(SizeOf(value->Info().type));
    }
    const auto least = static_cast<double>(
        backends_[backend].backend->LeastOperations(static_cast<size_t>(std::min(bytes, 0x1p40))));
    if (2 * multiply_adds + elements < least &&
        (multiply_adds == 0 || 100 * multiply_adds < all_multiply_adds_)) {
      Move(island, backend);
    }
  }

 private:
  int BackendOf(const Layer& layer) const { return placement_[layer.Id()].backend; }

  Island Explore(const Layer& first) {
    Island island{{&first}, {}};
    is_seen_[first.Id()] = true;
    const auto meet = [&](const Value* value, const Layer* other) {
      if (BackendOf(*other) != BackendOf(first)) {
        island.crossing.insert(value);
        island.borders_on_backend |= BackendOf(*other) != LayerPlace::kNowhere;
      } else if (!is_seen_[other->Id()]) {
        is_seen_[other->Id()] = true;
        island.layers.push_back(other);
      }
    };
    // NOLINTNEXTLINE(modernize-loop-convert): the list grows
    for (size_t next = 0; next < island.layers.size(); ++next) {
      const Layer& layer = *island.layers[next];
      for (const Value* input : layer.Inputs()) {
        if (input != nullptr && input->Producer() != nullptr) {
          meet(input, input->Producer());
        }
      }
      for (const Value* output : layer.Outputs()) {
        for (const Layer* reader : output->Consumers()) {
          meet(output, reader);
        }
      }
    }
    return island;
  }

  void Move(const Island& island, int from) {
    for (int to = from + 1; to < std::ssize(backends_); ++to) {
      const BackendEntry& entry = backends_[to];
      const auto supports = [&](const Layer* layer) {
        return entry.backend->Supports(*layer).supported;
      };
      if (entry.is_listed && entry.backend != nullptr && entry.id != "reference" &&
          std::ranges::all_of(island.layers, supports)) {
        for (const Layer* layer : island.layers) {
          LayerPlace& place = placement_[layer->Id()];
          place.backend = to;
          place.refusals.push_back(
              {backends_[from].id,
               Format("its island of {} is too small to pay for its copies",
                      island.layers.size() == 1 ? "one layer"
                                                : Format("{} layers", island.layers.size()))});
          is_seen_[layer->Id()] = false;
        }
        return;
      }
    }
  }

  const BackendSet& backends_;
  StagePlacement& placement_;
  std::vector<bool> is_seen_;
  double all_multiply_adds_ = 0;
};

}  // namespace

void MoveSmallIslands(const Graph& graph, const BackendSet& backends,
                      const std::function<bool(const Layer&)>& is_pinned,
                      StagePlacement& placement) {
  const auto has_cost = [](const BackendEntry& entry) {
    return entry.backend != nullptr && entry.backend->LeastOperations(1) > 0;
  };
  if (std::ranges::none_of(backends, has_cost)) {
    return;
  }
  IslandMover mover(graph, backends, placement);
  for (int backend = 0; backend < std::ssize(backends); ++backend) {
    for (const Layer* layer : graph.Layers()) {
      if (has_cost(backends[backend])) {
        mover.Visit(*layer, backend, is_pinned);
      }
    }
  }
}

}  // namespace tenon
