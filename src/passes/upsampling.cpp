// A pointwise convolution mixes channels and a resize mixes pixels, so either may come first. After
// an upsampling, the convolution has several times the pixels that it would have before it. The
// same holds for each part of a concatenation of channels, as in the neck of a detector: the
// convolution of the whole is the sum of those of its parts.

#include <algorithm>

#include "graph/constant_propagation.h"
#include "graph/constant_views.h"
#include "ops/axes.h"
#include "passes/match.h"
#include "passes/rewrites.h"
#include "tenon/backend/geometry.h"
#include "tenon/ops.h"

namespace tenon {
namespace {

/// With fewer input channels, the products that are saved cost less than another pass over memory.
constexpr int64_t kLeastUpsampledChannels = 32;

int64_t ChannelsOf(const Value* image) {
  const Shape& shape = image->Info().shape;
  return shape.Rank() > 0 ? shape[shape.Rank() - 1] : Shape::kUnknown;
}

bool IsPointwise(const Layer* layer) {
  const auto* convolution = layer->Op().If<ops::Convolution>();
  if (convolution == nullptr || convolution->groups != 1 || !match::HasOwnFloatWeights(*layer)) {
    return false;
  }
  const auto are_all = [](const auto& numbers, int64_t value) {
    return std::ranges::count(numbers, value) == std::ssize(numbers);
  };
  const ops::Window& window = convolution->window;
  const Shape& weights = layer->Input(1)->Info().shape;
  return are_all(std::span(weights.begin() + 1, weights.end() - 1), 1) &&
         are_all(window.strides, 1) && are_all(window.pads_before, 0) &&
         are_all(window.pads_after, 0);
}

/// A `Resize` that leaves channels alone, stated so that it takes any number of them.
struct Upsampling {
  const Layer* layer;
  ops::Resize op;
  /// The entries of the scales or the sizes that remain.
  std::vector<int64_t> entries;
};

/// If `value` is a resize's result, with at least twice the pixels, and enough channels.
std::optional<Upsampling> FindUpsampling(const Value* value, int64_t least_channels) {
  const Layer* layer = match::Producer<ops::Resize>(value);
  if (layer == nullptr || ChannelsOf(value) < least_channels || !match::KeepsEncoding(*layer) ||
      !match::HasConstantShapeOperands(*layer) || !layer->Input(0)->Info().shape.HasRank()) {
    return std::nullopt;
  }
  const auto& resize = layer->Op().As<ops::Resize>();
  const ResizeGeometry geometry = ResolveResize(resize, StaticOperands(*layer).Get());
  const int rank = value->Info().shape.Rank();
  Upsampling found{layer, resize, {}};
  found.op.axes.clear();
  double growth = 1;
  for (int entry = 0; entry < (resize.axes.empty() ? rank : std::ssize(resize.axes)); ++entry) {
    const int axis = resize.axes.empty() ? entry : NormalizeAxis(resize.axes[entry], rank);
    if (axis != rank - 1) {
      found.op.axes.push_back(axis);
      found.entries.push_back(entry);
      growth *= geometry.axes[axis].scale_numerator / geometry.axes[axis].scale_denominator;
    }
  }
  // Each result must be a weighted mean of pixels, which a value for the outside is not.
  const bool commutes = geometry.axes[rank - 1].IsUnchanged() &&
                        resize.mapping != ops::CoordinateMapping::CropAndResize &&
                        resize.mapping != ops::CoordinateMapping::HalfPixelUnshifted &&
                        resize.aspect_ratio == ops::AspectRatio::Stretch;
  return commutes && growth >= 2 ? std::optional(std::move(found)) : std::nullopt;
}

const Value* Upsample(Graph& graph, const Upsampling& upsampling, const Value* image) {
  graph.BeginRewrite({upsampling.layer});
  const auto kept = [&](int slot) -> const Value* {
    const Value* all = upsampling.layer->Input(slot);
    return all != nullptr && all->Info().shape.ElementCount() > 0
               ? graph.Add(ops::Gather{}, {all, graph.AddIntegers(upsampling.entries)})
               : nullptr;
  };
  return graph.Add(upsampling.op, {image, nullptr, kept(2), kept(3)});
}

/// Neighbouring parts of the convolution's input: one that is upsampled, or all up to the next.
struct ChannelRun {
  std::vector<const Value*> parts;
  std::optional<Upsampling> upsampling;
  int64_t first = 0;
  int64_t channels = 0;
};

/// Empty unless the parts are proved to have the same pixels, as a sum would broadcast them.
std::vector<const Value*> ChannelParts(const SymbolTable& symbols, const Value* whole) {
  const Layer* concat = match::Producer<ops::Concat>(whole);
  if (concat == nullptr) {
    return {whole};
  }
  const int rank = whole->Info().shape.Rank();
  const Dimensions first = symbols.DimensionsOf(concat->Input(0));
  const auto matches = [&](const Value* part) {
    const Dimensions sizes = symbols.DimensionsOf(part);
    return ChannelsOf(part) > 0 && sizes.size() == first.size() &&
           std::equal(sizes.begin(), sizes.end() - 1, first.begin());
  };
  return NormalizeAxis(concat->Op().As<ops::Concat>().axis, rank) == rank - 1 &&
                 std::ranges::all_of(concat->Inputs(), matches)
             ? std::vector(concat->Inputs().begin(), concat->Inputs().end())
             : std::vector<const Value*>();
}

std::vector<ChannelRun> FindChannelRuns(const SymbolTable& symbols, const Value* whole,
                                        int64_t least_channels) {
  std::vector<ChannelRun> runs;
  int64_t first = 0;
  for (const Value* part : ChannelParts(symbols, whole)) {
    std::optional<Upsampling> upsampling = part == whole || part->SoleConsumer() != nullptr
                                               ? FindUpsampling(part, least_channels)
                                               : std::nullopt;
    if (runs.empty() || upsampling || runs.back().upsampling) {
      runs.push_back({{}, std::move(upsampling), first});
    }
    runs.back().parts.push_back(part);
    runs.back().channels += ChannelsOf(part);
    first += ChannelsOf(part);
  }
  // Those at full size come last, so that each product finds the sum so far as its residual.
  std::ranges::sort(runs, {},
                    [](const ChannelRun& run) { return std::pair(!run.upsampling, run.first); });
  return runs;
}

/// `images` has what each run's convolution reads.
void ConvolveRuns(Graph& graph, const Layer& layer, const std::vector<ChannelRun>& runs,
                  const std::vector<const Value*>& images) {
  const Value* sum = nullptr;
  for (size_t index = 0; index < runs.size(); ++index) {
    const ChannelRun& run = runs[index];
    const Value* weights =
        runs.size() == 1
            ? layer.Input(1)
            : graph.ShareConstant(Columns(*layer.Input(1)->GetConstant(), run.first, run.channels));
    graph.BeginRewrite({&layer});
    const Value* bias = index + 1 == runs.size() ? layer.Input(2) : nullptr;
    const Value* term = graph.Add(layer.Op(), {images[index], weights, bias});
    term = run.upsampling ? Upsample(graph, *run.upsampling, term) : term;
    graph.BeginRewrite({&layer});
    sum = sum != nullptr ? graph.Add(ops::Binary{Add}, {term, sum}) : term;
  }
  graph.ReplaceUses(layer.Output(), sum);
}

}  // namespace

void ConvolveBeforeUpsampling(Graph& graph, const Layer& layer) {
  const Value* whole = layer.Output();
  if ((!layer.Op().Is<ops::Resize>() && !layer.Op().Is<ops::Concat>()) || ChannelsOf(whole) <= 0 ||
      !std::ranges::all_of(whole->Consumers(), IsPointwise)) {
    return;
  }
  const std::vector<const Layer*> readers(whole->Consumers().begin(), whole->Consumers().end());
  int64_t results = 0;
  for (const Layer* reader : readers) {
    results += ChannelsOf(reader->Output());
  }
  // No more channels are upsampled than before.
  const std::vector<ChannelRun> runs =
      FindChannelRuns(graph.Symbols(), whole, std::max(results, kLeastUpsampledChannels));
  if (runs.empty() || !runs[0].upsampling) {
    return;
  }
  graph.BeginRewrite({&layer});
  std::vector<const Value*> images;
  images.reserve(runs.size());
  for (const ChannelRun& run : runs) {
    images.push_back(run.upsampling          ? run.upsampling->layer->Input(0)
                     : run.parts.size() == 1 ? run.parts[0]
                                             : graph.Add(layer.Op(), run.parts));
  }
  for (const Layer* reader : readers) {
    ConvolveRuns(graph, *reader, runs, images);
  }
}

}  // namespace tenon
