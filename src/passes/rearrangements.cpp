// A transpose and the reshapes after it, seen over the factors into which both cut the axes. Each
// factor is part of one axis before the reshapes and of one after them, so the whole is a single
// transpose of the factors. That takes a transpose from an image's axes to those of its tokens,
// where it meets its inverse, and makes one copy of the steps that cut an image into patches.

#include <algorithm>
#include <deque>

#include "passes/permutation.h"
#include "passes/reshapes.h"
#include "passes/rewrites.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// So that the search stays short.
constexpr size_t kMostStackedReshapes = 4;

struct Factor {
  Dimension size;
  /// The axes that it is part of, before and after.
  int from;
  int to;
  /// Among the factors, in the order in which the source stores them.
  int place = 0;
};
using Factors = std::vector<Factor>;

/// What is not yet cut into factors of an axis.
struct AxisRest {
  Dimension size;
  int axis;
};
using AxisRests = std::deque<AxisRest>;

AxisRests LongAxes(const Dimensions& sizes) {
  AxisRests rests;
  for (int axis = 0; axis < std::ssize(sizes); ++axis) {
    if (sizes[axis] != 1) {
      rests.push_back({sizes[axis], axis});
    }
  }
  return rests;
}

std::optional<Dimension> ExactRatio(const Dimension& whole, const Dimension& part) {
  const Dimension ratio = RatioOf({&whole, 1}, {&part, 1});
  return ratio * part == whole ? std::optional(ratio) : std::nullopt;
}

/// Takes a factor off one end of both lists, if the size of one's axis divides the other's.
bool TakeFactor(AxisRests& before, AxisRests& after, bool at_front, Factors& taken) {
  if (before.empty() || after.empty()) {
    return false;
  }
  const auto end_of = [&](AxisRests& rests) { return at_front ? rests.begin() : rests.end() - 1; };
  const auto a = end_of(before);
  const auto b = end_of(after);
  for (const auto& [whole, part] : {std::pair(a, b), std::pair(b, a)}) {
    if (const std::optional<Dimension> ratio = ExactRatio(whole->size, part->size)) {
      taken.push_back({part->size, a->axis, b->axis});
      whole->size = *ratio;
      part->size = 1;
      const auto is_used_up = [](const AxisRest& rest) { return rest.size == 1; };
      std::erase_if(before, is_used_up);
      std::erase_if(after, is_used_up);
      return true;
    }
  }
  return false;
}

/// The factors of two shapes with equally many elements, outermost first.
std::optional<Factors> CommonFactors(const Dimensions& from, const Dimensions& to) {
  AxisRests before = LongAxes(from);
  AxisRests after = LongAxes(to);
  Factors factors;
  Factors inner;
  while (TakeFactor(before, after, true, factors) || TakeFactor(before, after, false, inner)) {
  }
  // One axis against several needs no proof, as a run checks the number of elements.
  if (before.size() == 1 && !after.empty()) {
    for (const AxisRest& rest : after) {
      factors.push_back({rest.size, before[0].axis, rest.axis});
    }
  } else if (after.size() == 1 && !before.empty()) {
    for (const AxisRest& rest : before) {
      factors.push_back({rest.size, rest.axis, after[0].axis});
    }
  } else if (!before.empty() || !after.empty()) {
    return std::nullopt;
  }
  factors.insert(factors.end(), inner.rbegin(), inner.rend());
  return factors;
}

/// A transpose, reshapes, and perhaps another transpose.
struct Rearrangement {
  /// The last comes first.
  std::vector<const Layer*> layers;
  const Value* source = nullptr;
  Dimensions result{};
  /// In the order in which the result stores them. `to` is an axis of that.
  Factors factors{};
};

/// The layers from `last` back to a transpose, or none.
std::vector<const Layer*> FindRearrangingLayers(const SymbolTable& symbols, const Layer& last) {
  std::vector<const Layer*> layers;
  const Layer* layer = &last;
  if (PermutationOf(layer)) {
    layer = layers.emplace_back(layer)->Input(0)->Producer();
  }
  if (layer == nullptr || !OnlyChangesShape(*layer) || !StatesItsSizes(symbols, *layer)) {
    return {};
  }
  do {
    layer = layers.emplace_back(layer)->Input(0)->Producer();
  } while (layer != nullptr && layers.size() <= kMostStackedReshapes && OnlyChangesShape(*layer) &&
           !MayRefuseShape(symbols, *layer));
  const std::optional<Permutation> first = PermutationOf(layer);
  if (!first || !MovesData(layer->Input(0)->Info().shape, *first)) {
    return {};
  }
  layers.push_back(layer);
  return layers;
}

std::optional<Rearrangement> FindRearrangement(const SymbolTable& symbols, const Layer& last) {
  Rearrangement found{FindRearrangingLayers(symbols, last)};
  if (found.layers.empty()) {
    return std::nullopt;
  }
  const Layer& first = *found.layers.back();
  const std::optional<Permutation> outer = PermutationOf(&last);
  const Dimensions reshaped = symbols.DimensionsOf(outer ? last.Input(0) : last.Output());
  std::optional<Factors> factors = CommonFactors(symbols.DimensionsOf(first.Output()), reshaped);
  if (!factors || std::ranges::count(reshaped, Dimension(0)) > 0) {
    return std::nullopt;
  }
  const Permutation inner = *PermutationOf(&first);
  const Permutation moved = outer ? Inverse(*outer) : IdentityPermutation(std::ssize(reshaped));
  for (Factor& factor : *factors) {
    factor.place = std::ranges::count_if(*factors, [&](const Factor& other) {
      return other.from == factor.from ? &other < &factor : inner[other.from] < inner[factor.from];
    });
    factor.to = moved[factor.to];
  }
  for (int axis = 0; axis < std::ssize(moved); ++axis) {
    std::ranges::copy_if(*factors, std::back_inserter(found.factors),
                         [axis](const Factor& factor) { return factor.to == axis; });
  }
  found.source = first.Input(0);
  found.result = symbols.DimensionsOf(last.Output());
  return found;
}

/// Axes in the result's order, each with a number that sorts them into the source's.
struct MovedAxes {
  Dimensions sizes;
  std::vector<int> places;
};

/// The result's own axes, if each of them lies in one piece in the source.
std::optional<MovedAxes> WholeAxes(const Rearrangement& found) {
  constexpr int kNowhere = -1;
  MovedAxes axes{found.result, std::vector(found.result.size(), kNowhere)};
  for (const Factor& factor : found.factors) {
    int& place = axes.places[factor.to];
    if (place != kNowhere && factor.place != place + 1) {
      return std::nullopt;
    }
    place = factor.place;
  }
  // Axes of size 1 stay in front, or else beside the next axis, or else the one before.
  const int first = found.factors.front().to;
  const int last = found.factors.back().to;
  std::fill(axes.places.begin() + last, axes.places.end(), axes.places[last]);
  for (int axis = last; axis > first; --axis) {
    axes.places[axis] = axes.places[axis] != kNowhere ? axes.places[axis] : axes.places[axis + 1];
  }
  return axes;
}

/// The factors, with those merged that are neighbours on both sides.
MovedAxes MergedFactors(const Factors& factors) {
  MovedAxes axes;
  for (const Factor& factor : factors) {
    if (!axes.places.empty() && factor.place == axes.places.back() + 1) {
      axes.sizes.back() = axes.sizes.back() * factor.size;
      axes.places.back() = factor.place;
    } else {
      axes.sizes.push_back(factor.size);
      axes.places.push_back(factor.place);
    }
  }
  return axes;
}

/// Null if a run could not work out the sizes.
const Value* Rearrange(Graph& graph, const Rearrangement& found, const MovedAxes& axes) {
  Permutation stored = IdentityPermutation(std::ssize(axes.sizes));
  std::ranges::sort(stored, {}, [&](int axis) { return std::pair(axes.places[axis], axis); });
  Dimensions sizes;
  for (const int axis : stored) {
    sizes.push_back(axes.sizes[axis]);
  }
  // A reader's transpose stands for its convolution, whose pin is not meant for sizes.
  const Layer* reshape = found.layers.end()[-2];
  graph.BeginRewrite({reshape});
  const Value* reshaped = ReshapeTo(graph, found.source, sizes);
  if (reshaped == nullptr) {
    return nullptr;
  }
  graph.BeginRewrite(found.layers);
  const Value* moved = Permute(graph, reshaped, Inverse(stored));
  graph.BeginRewrite({reshape});
  return axes.sizes == found.result ? moved : ReshapeTo(graph, moved, found.result);
}

}  // namespace

void MoveTransposePastReshapes(Graph& graph, const Layer& layer) {
  const std::optional<Rearrangement> found = FindRearrangement(graph.Symbols(), layer);
  if (!found || found->factors.empty()) {
    return;
  }
  const std::optional<MovedAxes> whole = WholeAxes(*found);
  const MovedAxes axes = whole ? *whole : MergedFactors(found->factors);
  // A new transpose must take the place of an old one.
  const auto serves_one = [](const Layer* any) { return any->Output()->SoleConsumer() != nullptr; };
  const bool replaces =
      layer.Op().Is<ops::Transpose>() ||
      (whole && std::all_of(found->layers.begin() + 1, found->layers.end(), serves_one));
  if (!replaces || axes.sizes.size() > Shape::kMaxRank) {
    return;
  }
  if (const Value* moved = Rearrange(graph, *found, axes)) {
    graph.ReplaceUses(layer.Output(), moved);
  }
}

}  // namespace tenon
