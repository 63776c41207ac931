#include "compile/placement.h"

#include <algorithm>
#include <optional>
#include <ranges>
#include <set>

#include "base/check.h"
#include "compile/islands.h"

namespace tenon {
namespace {

bool OnlyRearranges(const Layer& layer) {
  return layer.Op().Is<ops::Transpose>() || layer.Op().GetDefinition().is_reshape;
}

class Placer {
 public:
  Placer(const std::deque<Stage>& stages, const BackendSet& backends, const CompileOptions& options)
      : backends_(backends), options_(options) {
    for (const Stage& stage : stages) {
      for (const Layer* layer : stage.graph.Layers()) {
        for (const SourceLayer& source : layer->Sources()) {
          if (!OnlyRearranges(*layer) && options.pinned_layers.contains(source.name)) {
            pins_on_computation_.insert(source.name);
          }
        }
      }
    }
  }

  LayerPlace Place(const Layer& layer) {
    const std::optional<std::string> pin = PinOf(layer);
    LayerPlace place{.is_pinned = pin.has_value()};
    for (int index = 0; index < std::ssize(backends_); ++index) {
      const BackendEntry& entry = backends_[index];
      if (pin && entry.id != *pin && entry.is_listed) {
        place.refusals.push_back({entry.id, Format("the layer is pinned to '{}'", *pin)});
      }
      if (pin ? entry.id != *pin : !entry.is_listed) {
        continue;
      }
      const Support support = entry.backend != nullptr
                                  ? entry.backend->Supports(layer)
                                  : Support::No("it is unavailable: " + entry.failure);
      if (support.supported) {
        place.backend = index;
        return place;
      }
      place.refusals.push_back({entry.id, support.reason});
    }
    const auto reasons = std::views::transform(place.refusals, [](const Refusal& refusal) {
      return Format("{}: {}", refusal.backend, refusal.reason);
    });
    homeless_.push_back(Format("  {}: {}", layer, Join(reasons, "; ")));
    return place;
  }

  void RequireAllPlaced() const {
    RequireSupported(homeless_.empty(), "no back end takes {} of the layers{}:\n{}",
                     homeless_.size(),
                     options_.strict ? " (without strict, they would run on 'reference')" : "",
                     Join(homeless_, "\n"));
  }

 private:
  /// The transposes that a reader puts around a layer are not what its pin is meant for.
  std::optional<std::string> PinOf(const Layer& layer) const {
    std::optional<std::string> pin;
    for (const SourceLayer& source : layer.Sources()) {
      const auto found = options_.pinned_layers.find(source.name);
      if (found == options_.pinned_layers.end() ||
          (OnlyRearranges(layer) && pins_on_computation_.contains(source.name))) {
        continue;
      }
      Require(!pin || *pin == found->second,
              "{} joins layers that are pinned to '{}' and to '{}': pin them alike, or compile "
              "without optimizing",
              layer, pin.value_or(""), found->second);
      pin = found->second;
    }
    return pin;
  }

  const BackendSet& backends_;
  const CompileOptions& options_;
  std::set<std::string> pins_on_computation_;
  std::vector<std::string> homeless_;
};

}  // namespace

LayerFilter Float32Layers(const BackendSet& backends, const CompileOptions& options) {
  return [&](const Layer& layer) {
    for (const SourceLayer& source : layer.Sources()) {
      if (const auto pin = options.pinned_layers.find(source.name);
          pin != options.pinned_layers.end() && pin->second != "reference") {
        return pin->second == "cpu";
      }
    }
    const auto taker = std::ranges::find_if(backends, [&](const BackendEntry& entry) {
      return entry.is_listed && entry.backend != nullptr && entry.id != "reference" &&
             (entry.id == "cpu" || entry.backend->Supports(layer).supported);
    });
    return taker == backends.end() || taker->id == "cpu";
  };
}

void PlaceLayers(std::deque<Stage>& stages, const BackendSet& backends,
                 const CompileOptions& options) {
  Placer placer(stages, backends, options);
  for (Stage& stage : stages) {
    stage.places.resize(stage.graph.LayerCount());
    for (const Layer* layer : stage.graph.Layers()) {
      if (!IsBoundary(*layer) && !stage.is_shape_arithmetic[layer->Id()]) {
        stage.places[layer->Id()] = placer.Place(*layer);
      }
    }
    MoveSmallIslands(stage, backends);
  }
  placer.RequireAllPlaced();
}

}  // namespace tenon
