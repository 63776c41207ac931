// The StableHLO operators that LiteRT runs, and TFLite's own forms of two of them. None knows of
// quantization.
#include <algorithm>
#include <optional>

#include "base/arithmetic.h"
#include "formats/tflite/positions.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"
#include "tenon/ops/sequencing.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;
using enum ops::Relation;
using ops::BinaryFunction;
using List = std::vector<int64_t>;

/// On booleans a sum is an "or" and a product an "and".
BinaryFunction ForType(BinaryFunction function, DataType type) {
  if (type != DataType::Bool) {
    return function;
  }
  return function == Add || function == Maximum || function == BitwiseOr ? Maximum : Minimum;
}

template <BinaryFunction Function>
Values ReadElementwise(Node& node) {
  const Value* a = node.PlainInput(0);
  const BinaryFunction function = Function == ShiftLeft ? ShiftLeft : ForType(Function, TypeOf(a));
  return {node.Binary(function, a, node.PlainInput(1))};
}

/// A list of options with `per_axis` entries for each axis of input 0. If it is absent, and there
/// is a fallback, every entry is that.
List AxisOption(Node& node, int id, std::optional<int64_t> fallback = std::nullopt,
                int per_axis = 1) {
  List list = node.OptionListOf<int64_t>(id);
  const int length = RankOf(node.Input(0)) * per_axis;
  if (list.empty() && fallback) {
    return List(length, *fallback);
  }
  Require(std::ssize(list) == length, "field {} of its options has {} entries, and not {}", id,
          list.size(), length);
  return list;
}

/// The axes below `rank` that are not among `axes`, which must be distinct ones of those.
List OtherAxes(const List& axes, int rank) {
  List others;
  for (int axis = 0; axis < rank; ++axis) {
    if (std::ranges::count(axes, axis) == 0) {
      others.push_back(axis);
    }
  }
  Require(std::ssize(others) + std::ssize(axes) == rank, "[{}] are not distinct axes of rank {}",
          Join(axes), rank);
  return others;
}

/// What the subgraph that option `id` names does to its two inputs. Empty if it gives the second.
std::optional<BinaryFunction> ReadBody(Node& node, int id) {
  constexpr std::pair<std::string_view, BinaryFunction> kFunctions[] = {
      {"ADD", Add},
      {"LOGICAL_AND", BitwiseAnd},
      {"LOGICAL_OR", BitwiseOr},
      {"MAXIMUM", Maximum},
      {"MINIMUM", Minimum},
      {"MUL", Multiply},
      {"STABLEHLO_ADD", Add},
      {"STABLEHLO_AND", BitwiseAnd},
      {"STABLEHLO_MAXIMUM", Maximum},
      {"STABLEHLO_MINIMUM", Minimum},
      {"STABLEHLO_MULTIPLY", Multiply},
      {"STABLEHLO_OR", BitwiseOr}};
  const Model& model = node.GetModel();
  const int32_t index = node.Option(Field<int32_t>{id});
  Require(index >= 0 && index < std::ssize(model.subgraphs), "it refers to subgraph {} of {}",
          index, model.subgraphs.size());
  const Subgraph& body = model.subgraphs[index];
  Require(body.inputs.size() == 2 && body.outputs.size() == 1,
          "its body does not take two inputs and give one output");
  if (body.operators.empty() && body.outputs[0] == body.inputs[1]) {
    return std::nullopt;
  }
  constexpr Field<int8_t> kActivation{0};
  const DataType type = TypeOf(node.Input(0));
  for (const auto& [name, function] : kFunctions) {
    const OperatorEntry* only = body.operators.size() == 1 ? body.operators.data() : nullptr;
    if (only != nullptr && model.codes[only->code].name == name && only->outputs == body.outputs &&
        std::ranges::is_permutation(only->inputs, body.inputs) &&
        only->options.Get(kActivation) == 0 && (function < BitwiseAnd || type == DataType::Bool)) {
      return ForType(function, type);
    }
  }
  Fail(ErrorCode::Unsupported, "its body is not one sum, product, minimum or maximum");
}

/// Puts `step` - 1 copies of `filler` between neighbours along `axis`.
const Value* DilateAxis(Node& node, const Value* x, int axis, const Value* step,
                        const Value* filler) {
  step = node.Checked(step, node.Compare(Greater, step, 0.0), "a dilation is not positive");
  if (step->GetConstant() != nullptr && ConstantInteger(step, "dilation") == 1) {
    return x;
  }
  const int rank = RankOf(x);
  const Value* gap = node.Binary(Subtract, step, 1);
  const Value* length = node.Binary(Multiply, node.Dimension(x, axis), step);
  const Value* spread =
      node.Add(ops::Pad{}, {WithAxes(node, x, {axis + 1}), Joined(node, {node.Integers({0}), gap}),
                            filler, node.Integers({axis + 1})});
  spread = node.ReshapeToParts(spread,
                               {Sizes(node, x, 0, axis), length, Sizes(node, x, axis + 1, rank)});
  return node.Add(ops::Slice{}, {spread, node.Integers({0}), node.Binary(Subtract, length, gap),
                                 node.Integers({axis})});
}

const Value* Dilate(Node& node, const Value* x, const Value* steps, const Value* filler) {
  steps = node.Reshape(steps, {RankOf(x)});
  for (int axis = 0; axis < RankOf(x); ++axis) {
    x = DilateAxis(node, x, axis, Entries(node, steps, axis, axis + 1), filler);
  }
  return x;
}

Values ReadDilate(Node& node) {
  return {Dilate(node, node.PlainInput(0), node.IntegerInput(1), node.PlainInput(2))};
}

Values ReadPad(Node& node) {
  const Value* filler = node.PlainInput(1);
  const Value* steps = node.Binary(Add, node.Integers(AxisOption(node, 2)), 1);
  const Value* amounts =
      Joined(node, {node.Integers(AxisOption(node, 0)), node.Integers(AxisOption(node, 1))});
  return {node.Add(ops::Pad{}, {Dilate(node, node.PlainInput(0), steps, filler), amounts, filler})};
}

struct Windows {
  List sizes;
  List strides;
  List dilations;
};

/// Each function may take the elements in any order, so the axes are reduced one at a time.
const Value* ReduceWindows(Node& node, const Value* x, BinaryFunction function,
                           const Windows& windows) {
  using ops::ReduceFunction;
  const ops::Reduce reduce{function == Add        ? ReduceFunction::Sum
                           : function == Multiply ? ReduceFunction::Product
                           : function == Minimum  ? ReduceFunction::Minimum
                                                  : ReduceFunction::Maximum};
  for (const List* list : {&windows.sizes, &windows.strides, &windows.dilations}) {
    Require(std::ssize(*list) == RankOf(x) &&
                std::ranges::all_of(*list, [](int64_t n) { return n > 0; }),
            "[{}] is not a positive number for each axis of {}", Join(*list), ShapeOf(x));
  }
  for (int axis = 0; axis < RankOf(x); ++axis) {
    if (windows.sizes[axis] == 1 && windows.strides[axis] == 1) {
      continue;
    }
    const Value* stride = node.Integers({windows.strides[axis]});
    const int64_t reach = CheckedMultiply(windows.sizes[axis] - 1, windows.dilations[axis]);
    const Value* room = node.Binary(Subtract, node.Dimension(x, axis), node.Integers({reach}));
    const Value* starts = node.Add(ops::Range{}, {node.Integers({0}), room, stride});
    const Value* taps = node.Binary(Multiply, node.Count(node.Integers({windows.sizes[axis]})),
                                    node.Integers({windows.dilations[axis]}));
    x = node.Add(ops::Gather{axis}, {x, node.Binary(Add, Along(node, starts, 0, 2), taps)});
    x = node.Add(reduce, {x, node.Integers({axis + 1})});
  }
  return node.Binary(function, x, node.Reshape(node.PlainInput(1), {}));
}

Values ReadStablehloReduceWindow(Node& node) {
  const std::optional<BinaryFunction> function = ReadBody(node, 5);
  RequireSupported(function.has_value(), "a body without an operator is not supported");
  const Value* filler = node.PlainInput(1);
  const Value* x = Dilate(node, node.PlainInput(0), node.Integers(AxisOption(node, 2, 1)), filler);
  const Value* pairs = node.Reshape(node.Integers(AxisOption(node, 4, 0, 2)), {RankOf(x), 2});
  x = node.Add(ops::Pad{}, {x, node.AsVector(node.Transpose(pairs, {1, 0})), filler});
  return {ReduceWindows(node, x, *function,
                        {AxisOption(node, 0), AxisOption(node, 1, 1), AxisOption(node, 3, 1)})};
}

Values ReadReduceWindow(Node& node) {
  constexpr BinaryFunction kFunctions[] = {Add, Multiply, Minimum, Maximum, BitwiseAnd, BitwiseOr};
  const int32_t number = node.Option(Field<int32_t>{0});
  const Value* x = node.PlainInput(0);
  RequireSupported(number >= 1 && number <= std::ssize(kFunctions) &&
                       (kFunctions[number - 1] < BitwiseAnd || TypeOf(x) == DataType::Bool),
                   "function number {} is not supported for {}", number, TypeOf(x));
  return {ReduceWindows(
      node, x, ForType(kFunctions[number - 1], TypeOf(x)),
      {ConstantIntegers(node.Input(2), "window"), ConstantIntegers(node.Input(3), "strides"),
       ConstantIntegers(node.Input(4), "dilations")})};
}

/// Input 1 with the axis that option `id` names moved last, where it has an entry for each of
/// `axes`.
const Value* IndexVectors(Node& node, int id, const List& axes) {
  OtherAxes(axes, RankOf(node.Input(0)));
  const Value* indices = node.IntegerInput(1);
  const int64_t axis = node.Option(Field<int64_t>{id});
  if (axis == RankOf(indices)) {
    indices = WithAxes(node, indices, {-1});
  }
  const List others = OtherAxes({axis}, RankOf(indices));
  std::vector<int> order(others.begin(), others.end());
  order.push_back(static_cast<int>(axis));
  indices = node.Transpose(indices, order);
  const Value* length = node.Dimension(indices, RankOf(indices) - 1);
  return node.Checked(indices, node.Compare(Equal, length, node.Integers({std::ssize(axes)})),
                      "the indices do not have an entry for each axis that they are mapped to");
}

/// Slices are moved until they fit.
Values ReadGather(Node& node) {
  const Value* x = node.PlainInput(0);
  const List offset_axes = node.OptionListOf<int64_t>(0);
  const List collapsed = node.OptionListOf<int64_t>(1);
  const List indexed = node.OptionListOf<int64_t>(2);
  const Value* indices = IndexVectors(node, 3, indexed);
  const List sizes = AxisOption(node, 4);
  node.Ignore(5);  // A promise that the indices are sorted.
  const List kept = OtherAxes(collapsed, RankOf(x));
  const int rank = RankOf(indices) - 1 + static_cast<int>(kept.size());
  OtherAxes(offset_axes, rank);
  Require(offset_axes.size() == kept.size() && std::ranges::is_sorted(offset_axes) &&
              std::ranges::all_of(sizes, [](int64_t size) { return size >= 0; }) &&
              std::ranges::all_of(collapsed, [&](int64_t axis) { return sizes[axis] == 1; }),
          "slices of [{}] do not go with the offset axes [{}]", Join(sizes), Join(offset_axes));
  const Value* room = node.Binary(Subtract, Sizes(node, x), node.Integers(sizes));
  room = node.Checked(room, node.Compare(GreaterOrEqual, room, 0.0),
                      "a slice is larger than the data");
  const Values strides = StridesOf(node, x);
  const auto of_indexed = [&](const Value* list) {
    return node.Add(ops::Gather{}, {list, node.Integers(indexed)});
  };
  const Value* starts = node.Binary(Multiply, Clamped(node, indices, 0, of_indexed(room)),
                                    of_indexed(Joined(node, strides)));
  const Value* within = node.Scalar(0, DataType::Int64);
  for (size_t k = 0; k < kept.size(); ++k) {
    const Value* steps =
        node.Binary(Multiply, node.Count(node.Integers({sizes[kept[k]]})), strides[kept[k]]);
    within = node.Binary(Add, within, Along(node, steps, static_cast<int>(offset_axes[k]), rank));
  }
  const Value* firsts =
      WithAxes(node, node.Add(ops::Reduce{}, {starts, node.Integers({-1})}), offset_axes);
  return {node.Add(ops::Gather{}, {node.AsVector(x), node.Binary(Add, firsts, within)})};
}

/// For each update, its element of the flattened data, or -1 if it falls outside.
const Value* ScatterTargets(Node& node, const Value* x, const Value* updates) {
  const List window_axes = node.OptionListOf<int64_t>(1);
  const List kept = OtherAxes(node.OptionListOf<int64_t>(2), RankOf(x));
  const List indexed = node.OptionListOf<int64_t>(3);
  const Value* indices = IndexVectors(node, 4, indexed);
  const int rank = RankOf(updates);
  Require(std::ssize(OtherAxes(window_axes, rank)) == RankOf(indices) - 1 &&
              window_axes.size() == kept.size() && std::ranges::is_sorted(window_axes),
          "the updates {} do not go with the window axes [{}]", ShapeOf(updates),
          Join(window_axes));
  const Value* zero = node.Scalar(0, DataType::Int64);
  Values positions(RankOf(x), zero);
  for (int64_t k = 0; k < std::ssize(indexed); ++k) {
    const Value* entry = node.Add(ops::Gather{-1}, {indices, node.Reshape(node.Integers({k}), {})});
    positions[indexed[k]] = WithAxes(node, entry, window_axes);
  }
  for (size_t k = 0; k < kept.size(); ++k) {
    const int axis = static_cast<int>(window_axes[k]);
    positions[kept[k]] =
        node.Binary(Add, positions[kept[k]],
                    Along(node, node.Count(node.Dimension(updates, axis)), axis, rank));
  }
  const Value* target = zero;
  const Value* is_inside = node.Scalar(1, DataType::Bool);
  for (int axis = 0; axis < RankOf(x); ++axis) {
    const Value* size = node.Reshape(node.Dimension(x, axis), {});
    target = node.Binary(Add, node.Binary(Multiply, target, size), positions[axis]);
    is_inside =
        node.Binary(BitwiseAnd, is_inside,
                    node.Binary(BitwiseAnd, node.Compare(GreaterOrEqual, positions[axis], zero),
                                node.Compare(Less, positions[axis], size)));
  }
  return Broadcast(node, Choose(node, is_inside, target, node.Scalar(-1, DataType::Int64)),
                   Sizes(node, updates));
}

/// Updates that fall outside go to a spare last element.
Values ReadScatter(Node& node) {
  using ops::ScatterFunction;
  // Promises that the indices are sorted, and distinct.
  node.Ignore(0);
  node.Ignore(5);
  const std::optional<BinaryFunction> body = ReadBody(node, 6);
  const ScatterFunction function = !body              ? ScatterFunction::Replace
                                   : body == Add      ? ScatterFunction::Add
                                   : body == Multiply ? ScatterFunction::Multiply
                                   : body == Minimum  ? ScatterFunction::Minimum
                                                      : ScatterFunction::Maximum;
  const Value* x = node.PlainInput(0);
  const Value* updates = node.PlainInput(2);
  const Value* targets = node.AsVector(ScatterTargets(node, x, updates));
  const Value* flat = node.Add(ops::Pad{}, {node.AsVector(x), node.Integers({0, 1})});
  flat = node.Add(ops::ScatterElements{0, function}, {flat, targets, node.AsVector(updates)});
  return {node.Add(ops::Reshape{}, {Entries(node, flat, 0, -1), Sizes(node, x)})};
}

constexpr Translation kTranslations[] = {
    {"DILATE", ReadDilate},
    {"REDUCE_WINDOW", ReadReduceWindow, OptionsType::ReduceWindow},
    {"STABLEHLO_ADD", ReadElementwise<Add>},
    {"STABLEHLO_AND", ReadElementwise<BitwiseAnd>},
    {"STABLEHLO_GATHER", ReadGather, OptionsType::StablehloGather},
    {"STABLEHLO_MAXIMUM", ReadElementwise<Maximum>},
    {"STABLEHLO_MINIMUM", ReadElementwise<Minimum>},
    {"STABLEHLO_MULTIPLY", ReadElementwise<Multiply>},
    {"STABLEHLO_PAD", ReadPad, OptionsType::StablehloPad},
    {"STABLEHLO_REDUCE_WINDOW", ReadStablehloReduceWindow, OptionsType::StablehloReduceWindow},
    {"STABLEHLO_SCATTER", ReadScatter, OptionsType::StablehloScatter},
    {"STABLEHLO_SHIFT_LEFT", ReadElementwise<ShiftLeft>},
};

}  // namespace

std::span<const Translation> StablehloOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite
