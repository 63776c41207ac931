// Layers that make, move or measure elements without computing on them.
#include "tenon/ops/movement.h"

#include <algorithm>
#include <map>

#include "base/arithmetic.h"
#include "formats/armnn/node.h"
#include "lowering/compounds.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/reshaping.h"

namespace tenon::armnn {
namespace {

using List = std::vector<int64_t>;

/// Input 0, which must have an axis for each entry of a list in the descriptor.
Term InputFor(Node& node, const List& list) {
  const Term x = AtLeastVector(node.Input(0));
  Require(!ShapeOf(x).HasRank() || RankOf(x) == std::ssize(list),
          "it describes {} axes, and the data is {}", list.size(), ShapeOf(x));
  return x.OfRank(static_cast<int>(list.size()), "data");
}

Values ReadConstant(Node& node) {
  const Term x = node.StoredValues(node.Table().Table(1));
  return {node.Output() ? node.Copied(x) : x};
}

Values ReadShape(Node& node) {
  return {AtLeastVector(node.Input(0)).Apply(ops::Shape{.type = DataType::Int32})};
}

Values ReadRank(Node& node) {
  return {AtLeastVector(node.Input(0)).Apply(ops::Rank{})};
}

/// `element` in the shape that input 0 lists. Arm NN goes by the declared shape, which saves a run
/// from waiting for the list.
Term Filled(Node& node, const Term& element) {
  const Term listed = node.Input(0).Cast(DataType::Int64);
  const Shape declared = node.OutputShape();
  if (declared.IsKnown() && !node.GetReading().is_reshaped) {
    return element.Expand(std::vector<Extent>(declared.begin(), declared.end()));
  }
  return element.Expand({listed});
}

Values ReadFill(Node& node) {
  const Term value = node.Scalar(node.Number(0), DataType::Float32);
  return {Filled(node, node.Output() ? node.Encoded(value) : value)};
}

Values ReadReshape(Node& node) {
  // The largest unsigned size stands for the rest, and reads as -1.
  return {node.Copied(node.Input(0)).Reshape({node.SignedList(0)})};
}

/// A permutation lists where each axis goes, and a transposition where each comes from.
template <bool ListsDestinations>
Values ReadPermutation(Node& node) {
  const List listed = node.Sizes(0);
  const Term x = InputFor(node, listed);
  std::vector<int> sources(listed.size());
  for (int axis = 0; axis < std::ssize(listed); ++axis) {
    Require(std::ranges::count(listed, axis) == 1, "[{}] is not a permutation", Join(listed));
    const auto position = static_cast<int>(std::ranges::find(listed, axis) - listed.begin());
    sources[ListsDestinations ? axis : position] = ListsDestinations ? position : axis;
  }
  return {node.Copied(x.Transpose(sources))};
}

Values ReadChannelShuffle(Node& node) {
  const Term x = node.Input(0);
  const int axis = NormalizeAxis(node.Size(0), RankOf(x));
  const int64_t groups = node.Size(1);
  RequireEqualParts(x, axis, groups);
  const Term grouped =
      x.Reshape({x.Sizes(0, axis), groups, x.Size(axis) / groups, x.Sizes(axis + 1)});
  return {grouped.MoveAxis(axis, axis + 1).Reshape({x.Sizes()})};
}

Values ReadTile(Node& node) {
  const List multiples = node.Sizes(0);
  return {InputFor(node, multiples).Apply(ops::Tile{}, {node.Integers(multiples)})};
}

Values ReadBroadcastTo(Node& node) {
  const List shape = node.Sizes(0);
  RequireBroadcastsTo(ShapeOf(node.Input(0)), Shape(shape));
  return {node.Input(0).Apply(ops::Expand{}, {node.Integers(shape)})};
}

Values ReadPad(Node& node) {
  constexpr ops::PadMode kModes[] = {ops::PadMode::Constant, ops::PadMode::Reflect,
                                     ops::PadMode::Symmetric};
  const List pairs = node.Sizes(0);
  Require(pairs.size() % 2 == 0, "its {} amounts are not pairs", pairs.size());
  const Term amounts = PadAmounts(node.Integers(pairs).Reshape({std::ssize(pairs) / 2, 2}));
  const Term x = node.Encoded(AtLeastVector(node.Input(0)));
  const Encoding encoding = x->Info().GetEncoding();
  // For quantized data the value is a stored one, and not a real number.
  Term value = node.Scalar(node.Number(1), DataType::Float32);
  value = encoding.quantization ? Relabel(Convert(value, {encoding.type, {1, 0}}), encoding)
                                : value.Cast(encoding.type);
  return {x.Apply(ops::Pad{node.Choice(2, kModes, "padding mode")}, {amounts, value})};
}

Values ReadStack(Node& node) {
  Require(node.InputCount() > 0 && node.Size(1) == node.InputCount(),
          "it describes {} inputs, and has {}", node.Size(1), node.InputCount());
  const int axis = NormalizeAxis(node.Size(0), RankOf(node.Input(0)) + 1);
  Values parts;
  for (int slot = 0; slot < node.InputCount(); ++slot) {
    parts.push_back(node.Encoded(node.Input(slot)).Unsqueeze({axis}));
  }
  return {node.Add(ops::Concat{axis}, parts)};
}

/// A vector of the schema's `UintVector`, with one for each of `count` views.
std::vector<List> ReadViews(const FlatTable& table, int id, int count) {
  std::vector<List> views;
  for (const FlatTable& view : table.Tables(id)) {
    views.push_back(view.Integers<uint32_t>(0));
  }
  Require(count > 0 && std::ssize(views) == count, "it describes {} views, and has {}",
          views.size(), count);
  return views;
}

constexpr int kViewOrigins = 3;

struct View {
  Term data;
  List origin;
};

/// Joins views whose origins agree before `axis`: first those that agree on it too, and then the
/// rest.
Term JoinViews(Node& node, const std::vector<View>& views, int axis) {
  if (axis == std::ssize(views[0].origin)) {
    Require(views.size() == 1, "two views start at [{}]", Join(views[0].origin));
    return views[0].data;
  }
  std::map<int64_t, std::vector<View>> slabs;
  for (const View& view : views) {
    slabs[view.origin[axis]].push_back(view);
  }
  Terms parts;
  int64_t end = 0;
  for (const auto& [start, slab] : slabs) {
    RequireSupported(start == end || end == Shape::kUnknown,
                     "views that overlap, leave gaps or do not lie in rows are not supported");
    parts.push_back(JoinViews(node, slab, axis + 1));
    const int64_t size = ShapeOf(parts.back())[axis];
    const bool is_known = size != Shape::kUnknown && !node.GetReading().is_reshaped;
    end = is_known ? CheckedAdd(start, size) : Shape::kUnknown;
  }
  return parts.size() == 1 ? parts[0] : node.Add(ops::Concat{axis}, parts);
}

/// The origins alone decide, as applications often leave the descriptor's axis unset.
Values ReadConcat(Node& node) {
  const std::vector<List> origins = ReadViews(node.Descriptor(), kViewOrigins, node.InputCount());
  std::vector<View> views;
  for (int slot = 0; slot < node.InputCount(); ++slot) {
    Require(origins[slot].size() == origins[0].size(), "its views have different ranks");
    const Term x = AtLeastVector(node.Input(slot));
    views.push_back(
        {node.Encoded(x.OfRank(static_cast<int>(origins[0].size()), "data")), origins[slot]});
  }
  return {JoinViews(node, views, 0)};
}

/// An axis that the box covers is left alone, so that it may be given another size.
Term CutBox(Node& node, const List& starts, const List& sizes) {
  const Term x = InputFor(node, starts);
  const Shape written = node.WrittenShape(0);
  Require(sizes.size() == starts.size(), "it has {} starts and {} sizes", starts.size(),
          sizes.size());
  List ends;
  for (int axis = 0; axis < std::ssize(starts); ++axis) {
    const int64_t end = starts[axis] + sizes[axis];
    const int64_t size = ShapeOf(x)[axis];
    const bool is_whole = starts[axis] == 0 && axis < written.Rank() && written[axis] == end;
    Require(is_whole || size == Shape::kUnknown || end <= size,
            "the part at [{}] of size [{}] does not lie within {}", Join(starts), Join(sizes),
            ShapeOf(x));
    ends.push_back(is_whole ? kToEnd : end);
  }
  return x.Apply(ops::Slice{}, {node.Integers(starts), node.Integers(ends)});
}

Values ReadSlice(Node& node) {
  return {node.Copied(CutBox(node, node.Sizes(0), node.Sizes(1)))};
}

Values ReadSplitter(Node& node) {
  const int count = node.OutputCount();
  const std::vector<List> origins = ReadViews(node.Descriptor().Table(0), kViewOrigins, count);
  const std::vector<List> sizes = ReadViews(node.Descriptor(), 1, count);
  Values parts;
  for (int slot = 0; slot < count; ++slot) {
    parts.push_back(CutBox(node, origins[slot], sizes[slot]));
  }
  return parts;
}

Values ReadStridedSlice(Node& node) {
  constexpr int kBeginMask = 3;
  constexpr int kEndMask = 4;
  constexpr int kShrinkMask = 5;
  RequireSupported(node.Signed(6) == 0, "an ellipsis mask is not supported");
  RequireSupported(node.Signed(7) == 0, "a mask of new axes is not supported");
  List starts = node.SignedList(0);
  List ends = node.SignedList(1);
  List steps = node.SignedList(2);
  const Term x = InputFor(node, starts);
  Require(ends.size() == starts.size() && steps.size() == starts.size(),
          "it has {} starts, {} ends and {} strides", starts.size(), ends.size(), steps.size());
  List shrunk;
  for (int axis = 0; axis < std::ssize(starts); ++axis) {
    const auto is_set = [&](int mask) { return ((node.Signed(mask) >> axis) & 1) != 0; };
    const bool is_forward = steps[axis] > 0;
    int64_t& start = starts[axis];
    start = is_set(kBeginMask) ? (is_forward ? 0 : -1) : start;
    // Arm NN moves a start that is outside the data to the nearest element.
    if (const int64_t size = ShapeOf(x)[axis]; size > 0) {
      start = std::clamp(start, -size, size - 1);
    }
    if (is_set(kShrinkMask)) {
      shrunk.push_back(axis);
      ends[axis] = start == -1 ? kToEnd : start + 1;
      steps[axis] = 1;
    } else if (is_set(kEndMask)) {
      ends[axis] = is_forward ? kToEnd : -kToEnd;
    }
  }
  const Term y = x.Apply(
      ops::Slice{}, {node.Integers(starts), node.Integers(ends), nullptr, node.Integers(steps)});
  return {node.Copied(AtLeastVector(y.Squeeze(shrunk)))};
}

Values ReadReverse(Node& node) {
  const Term x = node.Input(0);
  return {Reverse(x, node.Input(1)).Reshape({x.Sizes()})};
}

Values ReadGather(Node& node) {
  const Term x = node.Input(0);
  Term indices = node.Input(1);
  // Only the output's rank tells a scalar index from a list of one.
  const Shape output = node.OutputShape();
  if (output.HasRank() && ShapeOf(x).HasRank() &&
      (ShapeOf(indices) == Shape() || ShapeOf(indices) == Shape{1})) {
    indices = output.Rank() < RankOf(x) ? indices.Reshape({}) : AtLeastVector(indices);
  }
  return {x.Gather(node.Signed(0), indices)};
}

Values ReadGatherNd(Node& node) {
  return {node.Input(0).Apply(ops::GatherNd{}, {node.Input(1)})};
}

/// Input 0 is the data or, if that is not enabled, the shape of a tensor of zeros.
Values ReadScatterNd(Node& node) {
  using enum ops::ScatterFunction;
  constexpr ops::ScatterFunction kFunctions[] = {Replace, Add, Add, Maximum, Minimum, Multiply};
  constexpr int kSubtract = 2;
  constexpr int kUpdates = 2;
  RequireSupported(!node.Flag(3), "an axis is not supported");
  const int function = node.Choice(0, std::size(kFunctions), "function");
  const bool has_data = node.Flag(1, true);
  Term updates = node.Input(kUpdates).Dequantized();
  updates = function == kSubtract ? updates.Apply(Negate) : updates;
  const Term x = has_data ? node.Input(0).Dequantized() : Filled(node, updates.Number(0));
  const Term y =
      x.Apply(ops::ScatterNd{kFunctions[function]}, {node.Input(1).FromStart(), updates});
  return {Convert(y, node.OutputEncoding(0, has_data ? 0 : kUpdates))};
}

constexpr Translation kMovementTable[] = {
    {"BroadcastTo", ReadBroadcastTo, 1},
    {"ChannelShuffle", ReadChannelShuffle, 2},
    {"Concat", ReadConcat, 4},
    {"Constant", ReadConstant},
    {"Fill", ReadFill, 1},
    {"Gather", ReadGather, 1},
    {"GatherNd", ReadGatherNd},
    {"Merger", ReadConcat, 4},
    {"Pad", ReadPad, 3},
    {"Permute", ReadPermutation<true>, 1},
    {"Rank", ReadRank},
    {"Reshape", ReadReshape, 1},
    {"ReverseV2", ReadReverse},
    {"ScatterNd", ReadScatterNd, 4},
    {"Shape", ReadShape},
    {"Slice", ReadSlice, 2},
    {"Splitter", ReadSplitter, 4},
    {"Stack", ReadStack, 3},
    {"StridedSlice", ReadStridedSlice, 9},
    {"Tile", ReadTile, 1},
    {"Transpose", ReadPermutation<false>, 1},
};

}  // namespace

constexpr Translations kMovementLayers = kMovementTable;

}  // namespace tenon::armnn
