// The StableHLO operators that LiteRT runs, and TFLite's own forms of two of them. None knows of
// quantization.
#include <algorithm>
#include <optional>

#include "base/arithmetic.h"
#include "formats/tflite/node.h"
#include "formats/tflite/positions.h"
#include "lowering/compounds.h"
#include "tenon/ops/indexing.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/sequencing.h"

namespace tenon::tflite {
namespace {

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
  const Term a = node.PlainInput(0);
  const BinaryFunction function = Function == ShiftLeft ? ShiftLeft : ForType(Function, a.Type());
  return {a.Apply(function, node.PlainInput(1))};
}

/// A list of options with `per_axis` entries for each axis of input 0. If it is absent, and there
/// is a fallback, every entry is that.
List AxisOption(Node& node, int id, std::optional<int64_t> fallback = std::nullopt,
                int per_axis = 1) {
  List list = node.OptionList(id);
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
  const Subgraph& body = model.SubgraphAt(node.Option(Field<int32_t>{id}));
  Require(body.inputs.size() == 2 && body.outputs.size() == 1,
          "its body does not take two inputs and give one output");
  if (body.operators.empty() && body.outputs[0] == body.inputs[1]) {
    return std::nullopt;
  }
  constexpr Field<int8_t> kActivation{0};
  const DataType type = node.Input(0).Type();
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
Term DilateAxis(Node& node, const Term& x, int axis, Term step, const Term& filler) {
  step = step.Checked(step.Is(Greater, 0), "a dilation is not positive");
  if (step->GetConstant() != nullptr && ConstantInteger(step, "dilation") == 1) {
    return x;
  }
  const int rank = RankOf(x);
  const Term gap = step - 1;
  const Term length = x.Size(axis) * step;
  Term spread = node.Add(ops::Pad{}, {x.Unsqueeze({axis + 1}), Term::List(node, {0, gap}), filler,
                                      node.Integers({axis + 1})});
  spread = spread.Reshape({x.Sizes(0, axis), length, x.Sizes(axis + 1, rank)});
  return spread.Slice(axis, 0, length - gap);
}

Term Dilate(Node& node, Term x, Term steps, const Term& filler) {
  steps = steps.Reshape({RankOf(x)});
  for (int axis = 0; axis < RankOf(x); ++axis) {
    x = DilateAxis(node, x, axis, steps.Slice(0, axis, axis + 1), filler);
  }
  return x;
}

Values ReadDilate(Node& node) {
  return {Dilate(node, node.PlainInput(0), node.IntegerInput(1), node.PlainInput(2))};
}

Values ReadHloPad(Node& node) {
  const Term filler = node.PlainInput(1);
  const Term steps = node.Integers(AxisOption(node, 2)) + 1;
  const Term amounts = Term::List(node, {AxisOption(node, 0), AxisOption(node, 1)});
  return {node.Add(ops::Pad{}, {Dilate(node, node.PlainInput(0), steps, filler), amounts, filler})};
}

struct Windows {
  List sizes;
  List strides;
  List dilations;
};

/// Each function may take the elements in any order, so the axes are reduced one at a time.
Term ReduceWindows(Node& node, Term x, BinaryFunction function, const Windows& windows) {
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
    const Term stride = node.Integers({windows.strides[axis]});
    const int64_t reach = CheckedMultiply(windows.sizes[axis] - 1, windows.dilations[axis]);
    const Term room = x.Size(axis) - node.Integers({reach});
    const Term starts = node.Add(ops::Range{}, {node.Integers({0}), room, stride});
    const Term taps =
        node.Integers({windows.sizes[axis]}).Count() * node.Integers({windows.dilations[axis]});
    x = x.Gather(axis, Along(starts, 0, 2) + taps);
    x = node.Add(reduce, {x, node.Integers({axis + 1})});
  }
  return x.Apply(function, node.PlainInput(1).Reshape({}));
}

Values ReadStablehloReduceWindow(Node& node) {
  const std::optional<BinaryFunction> function = ReadBody(node, 5);
  RequireSupported(function.has_value(), "a body without an operator is not supported");
  const Term filler = node.PlainInput(1);
  Term x = Dilate(node, node.PlainInput(0), node.Integers(AxisOption(node, 2, 1)), filler);
  const Term pairs = node.Integers(AxisOption(node, 4, 0, 2)).Reshape({RankOf(x), 2});
  x = node.Add(ops::Pad{}, {x, PadAmounts(pairs), filler});
  return {ReduceWindows(node, x, *function,
                        {AxisOption(node, 0), AxisOption(node, 1, 1), AxisOption(node, 3, 1)})};
}

Values ReadReduceWindow(Node& node) {
  constexpr BinaryFunction kFunctions[] = {Add, Multiply, Minimum, Maximum, BitwiseAnd, BitwiseOr};
  const auto [number] = node.Options<int32_t>();
  const Term x = node.PlainInput(0);
  RequireSupported(number >= 1 && number <= std::ssize(kFunctions) &&
                       (kFunctions[number - 1] < BitwiseAnd || x.Type() == DataType::Bool),
                   "function number {} is not supported for {}", number, x.Type());
  return {ReduceWindows(
      node, x, ForType(kFunctions[number - 1], x.Type()),
      {ConstantIntegers(node.Input(2), "window"), ConstantIntegers(node.Input(3), "strides"),
       ConstantIntegers(node.Input(4), "dilations")})};
}

/// Input 1 with `axis` moved last, where it has an entry for each of `axes`.
Term IndexVectors(Node& node, int64_t axis, const List& axes) {
  OtherAxes(axes, RankOf(node.Input(0)));
  Term indices = node.IntegerInput(1);
  if (axis == RankOf(indices)) {
    indices = indices.Unsqueeze({-1});
  }
  const List others = OtherAxes({axis}, RankOf(indices));
  std::vector<int> order(others.begin(), others.end());
  order.push_back(static_cast<int>(axis));
  indices = indices.Transpose(order);
  const Term length = indices.Size(RankOf(indices) - 1);
  return indices.Checked(length.Is(Equal, node.Integers({std::ssize(axes)})),
                         "the indices do not have an entry for each axis that they are mapped to");
}

/// Slices are moved until they fit.
Values ReadHloGather(Node& node) {
  const Term x = node.PlainInput(0);
  const auto [offset_axes, collapsed, indexed, vector_axis] =
      node.Options<List, List, List, int64_t>();
  const Term indices = IndexVectors(node, vector_axis, indexed);
  const List sizes = AxisOption(node, 4);
  node.Ignore(5);  // A promise that the indices are sorted.
  const List kept = OtherAxes(collapsed, RankOf(x));
  const int rank = RankOf(indices) - 1 + static_cast<int>(kept.size());
  OtherAxes(offset_axes, rank);
  Require(offset_axes.size() == kept.size() && std::ranges::is_sorted(offset_axes) &&
              std::ranges::all_of(sizes, [](int64_t size) { return size >= 0; }) &&
              std::ranges::all_of(collapsed, [&](int64_t axis) { return sizes[axis] == 1; }),
          "slices of [{}] do not go with the offset axes [{}]", Join(sizes), Join(offset_axes));
  Term room = x.Sizes() - node.Integers(sizes);
  room = room.Checked(room.Is(GreaterOrEqual, 0), "a slice is larger than the data");
  const Terms strides = StridesOf(x);
  const auto of_indexed = [&](const Term& list) { return list.Gather(0, node.Integers(indexed)); };
  const Term starts =
      indices.AtLeast(0).AtMost(of_indexed(room)) * of_indexed(Term::List(node, strides));
  Term within = node.Scalar(0, DataType::Int64);
  for (size_t k = 0; k < kept.size(); ++k) {
    const Term steps = node.Integers({sizes[kept[k]]}).Count() * strides[kept[k]];
    within = within + Along(steps, static_cast<int>(offset_axes[k]), rank);
  }
  const Term firsts = node.Add(ops::Reduce{}, {starts, node.Integers({-1})}).Unsqueeze(offset_axes);
  return {x.AsVector().Gather(0, firsts + within)};
}

/// For each update, its element of the flattened data, or -1 if it falls outside.
Term ScatterTargets(Node& node, const Term& x, const Term& updates) {
  // The two promises cannot change the result.
  const auto [are_sorted, window_axes, inserted, indexed, vector_axis, are_distinct] =
      node.Options<Unread, List, List, List, int64_t, Unread>();
  const List kept = OtherAxes(inserted, RankOf(x));
  const Term indices = IndexVectors(node, vector_axis, indexed);
  const int rank = RankOf(updates);
  Require(std::ssize(OtherAxes(window_axes, rank)) == RankOf(indices) - 1 &&
              window_axes.size() == kept.size() && std::ranges::is_sorted(window_axes),
          "the updates {} do not go with the window axes [{}]", ShapeOf(updates),
          Join(window_axes));
  const Term zero = node.Scalar(0, DataType::Int64);
  Terms positions(RankOf(x), zero);
  for (int64_t k = 0; k < std::ssize(indexed); ++k) {
    const Term entry = indices.Gather(-1, node.Integers({k}).Reshape({}));
    positions[indexed[k]] = entry.Unsqueeze(window_axes);
  }
  for (size_t k = 0; k < kept.size(); ++k) {
    const int axis = static_cast<int>(window_axes[k]);
    positions[kept[k]] = positions[kept[k]] + Along(updates.Size(axis).Count(), axis, rank);
  }
  Term target = zero;
  Term is_inside = node.Scalar(1, DataType::Bool);
  for (int axis = 0; axis < RankOf(x); ++axis) {
    const Term size = x.Size(axis).Reshape({});
    target = target * size + positions[axis];
    is_inside =
        is_inside & (positions[axis].Is(GreaterOrEqual, zero) & positions[axis].Is(Less, size));
  }
  return Broadcast(is_inside.Select(target, node.Scalar(-1, DataType::Int64)), updates.Sizes());
}

/// Updates that fall outside go to a spare last element.
Values ReadScatter(Node& node) {
  using ops::ScatterFunction;
  const std::optional<BinaryFunction> body = ReadBody(node, 6);
  const ScatterFunction function = !body              ? ScatterFunction::Replace
                                   : body == Add      ? ScatterFunction::Add
                                   : body == Multiply ? ScatterFunction::Multiply
                                   : body == Minimum  ? ScatterFunction::Minimum
                                                      : ScatterFunction::Maximum;
  const Term x = node.PlainInput(0);
  const Term updates = node.PlainInput(2);
  const Term targets = ScatterTargets(node, x, updates).AsVector();
  Term flat = node.Add(ops::Pad{}, {x.AsVector(), node.Integers({0, 1})});
  flat = node.Add(ops::ScatterElements{0, function}, {flat, targets, updates.AsVector()});
  return {flat.Slice(0, 0, -1).Reshape({x.Sizes()})};
}

constexpr Translation kStablehloTable[] = {
    {"DILATE", ReadDilate},
    {"REDUCE_WINDOW", ReadReduceWindow, SecondUnion(20)},
    {"STABLEHLO_ADD", ReadElementwise<Add>},
    {"STABLEHLO_AND", ReadElementwise<BitwiseAnd>},
    {"STABLEHLO_GATHER", ReadHloGather, SecondUnion(16)},
    {"STABLEHLO_MAXIMUM", ReadElementwise<Maximum>},
    {"STABLEHLO_MINIMUM", ReadElementwise<Minimum>},
    {"STABLEHLO_MULTIPLY", ReadElementwise<Multiply>},
    {"STABLEHLO_PAD", ReadHloPad, SecondUnion(10)},
    {"STABLEHLO_REDUCE_WINDOW", ReadStablehloReduceWindow, SecondUnion(13)},
    {"STABLEHLO_SCATTER", ReadScatter, SecondUnion(7)},
    {"STABLEHLO_SHIFT_LEFT", ReadElementwise<ShiftLeft>},
};

}  // namespace

constexpr Translations kStablehloOperators = kStablehloTable;

}  // namespace tenon::tflite
