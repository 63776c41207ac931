#include "compile/islands.h"

#include <algorithm>
#include <set>

#include "base/format.h"
#include "compile/shapes.h"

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

double MultiplyAddsOf(const Layer& layer, const Shapes& shapes) {
  const OperatorDefinition& definition = layer.Op().GetDefinition();
  if (!definition.is_product || definition.count_operations == nullptr) {
    return 0;
  }
  const auto is_known = [](const Value* value) {
    return value == nullptr || value->Info().shape.IsKnown();
  };
  return std::ranges::all_of(layer.Inputs(), is_known) &&
                 std::ranges::all_of(layer.Outputs(), is_known)
             ? static_cast<double>(shapes.CountOperations(layer)) / 2
             : kLikelyDepth * CountElements(*layer.Output());
}

struct Island {
  std::vector<const Layer*> layers;
  std::set<const Value*> crossing;
  bool borders_on_backend = false;
};

class IslandMover {
 public:
  IslandMover(Stage& stage, const BackendSet& backends)
      : stage_(stage), backends_(backends), is_seen_(stage.graph.LayerCount()) {
    for (const Layer* layer : stage.graph.Layers()) {
      all_multiply_adds_ += MultiplyAddsOf(*layer, *stage_.open_shapes);
    }
  }

  void Visit(const Layer& first, int backend) {
    if (BackendOf(first) != backend || is_seen_[first.Id()]) {
      return;
    }
    const Island island = Explore(first);
    const auto is_pinned = [&](const Layer* layer) { return stage_.places[layer->Id()].is_pinned; };
    if (!island.borders_on_backend || std::ranges::any_of(island.layers, is_pinned)) {
      return;
    }
    double multiply_adds = 0;
    double elements = 0;
    double bytes = 0;
    for (const Layer* layer : island.layers) {
      multiply_adds += MultiplyAddsOf(*layer, *stage_.open_shapes);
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
  int BackendOf(const Layer& layer) const { return stage_.places[layer.Id()].backend; }

  Island Explore(const Layer& first) {
    Island island{{&first}, {}};
    is_seen_[first.Id()] = true;
    const auto meet = [&](const Value* value, const Layer* other) {
      if (BackendOf(*other) != BackendOf(first)) {
        island.crossing.insert(value);
        island.borders_on_backend |= BackendOf(*other) != kNone;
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
          LayerPlace& place = stage_.places[layer->Id()];
          place.backend = to;
          place.refusals.push_back(
              {backends_[from].id,
               Format("its island of {} is too small to pay for its copies",
                      island.layers.size() == 1 ? "one layer"
                                                : Format("{} layers", island.layers.size()))});
        }
        return;
      }
    }
  }

  Stage& stage_;
  const BackendSet& backends_;
  std::vector<bool> is_seen_;
  double all_multiply_adds_ = 0;
};

}  // namespace

void MoveSmallIslands(Stage& stage, const BackendSet& backends) {
  for (int index = 0; index < std::ssize(backends); ++index) {
    if (const auto& backend = backends[index].backend; backend && backend->LeastOperations(1) > 0) {
      IslandMover mover(stage, backends);
      for (const Layer* layer : stage.graph.Layers()) {
        mover.Visit(*layer, index);
      }
    }
  }
}

}  // namespace tenon
