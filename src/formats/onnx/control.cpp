// The operators that have bodies.
#include <algorithm>

#include "formats/onnx/scope.h"
#include "formats/onnx/tensors.h"
#include "graph/evaluation.h"
#include "tenon/ops.h"

namespace tenon::onnx {
namespace {

/// A scalar, or a vector of one if that is what the body declares.
Item AsDeclared(const Term& scalar, const GraphProto& graph, size_t slot) {
  const bool is_vector = slot < graph.inputs.size() && graph.inputs[slot].shape &&
                         graph.inputs[slot].shape->size() == 1;
  return {is_vector ? scalar.Reshape({1}) : scalar};
}

/// After no iterations, only the body's declarations tell the stacks' shapes. They are the last of
/// `outputs`, as of the body's.
Items WithDeclaredEmptyStacks(Block& block, Items outputs, size_t carried,
                              const GraphProto& graph) {
  for (size_t slot = carried; slot < outputs.size(); ++slot) {
    const Term stack = block.Capture(outputs[slot].values);
    const ValueInfoProto& declared = graph.outputs[graph.outputs.size() - outputs.size() + slot];
    const Shape& inferred = ShapeOf(stack);
    if (!declared.shape ||
        (inferred.HasRank() && std::ranges::count(inferred, Shape::kUnknown) == 1)) {
      continue;
    }
    TensorInfo empty{stack.Type(), {0}};
    for (const DimensionProto& dimension : *declared.shape) {
      empty.shape.Append(std::max<int64_t>(dimension.size, 0));
    }
    if (!inferred.HasRank() ||
        (inferred.Rank() == empty.shape.Rank() && Fits(empty.shape, inferred))) {
      const auto none = block.WriteBody([](Block& /*body*/) {});
      const auto some = block.WriteBody([](Block& /*body*/) {});
      outputs[slot].values =
          block.AddBranch(stack.Size(0).Is(Equal, 0), *none,
                          {none->AddConstant(Constant(Tensor(empty)))}, *some, {stack})[0];
    }
  }
  return outputs;
}

Items If(Node& node) {
  Block& block = node.GetBlock();
  const Term condition = node.Input(0);
  const GraphProto& then_graph = node.GraphAttribute("then_branch");
  const GraphProto& else_graph = node.GraphAttribute("else_branch");
  if (const std::optional<bool> known = KnownCondition(condition)) {
    return node.GetScope().ReadBody(*known ? then_graph : else_graph, block, {});
  }
  Items a;
  Items b;
  const auto if_true =
      block.WriteBody([&](Block& body) { a = node.GetScope().ReadBody(then_graph, body, {}); });
  const auto if_false =
      block.WriteBody([&](Block& body) { b = node.GetScope().ReadBody(else_graph, body, {}); });
  const std::vector<Form> forms = CommonForms(FormsOf(a), b);
  return Unflatten(block.AddBranch(condition, *if_true, Flatten(*if_true, a, forms), *if_false,
                                   Flatten(*if_false, b, forms)),
                   forms);
}

/// As in ONNX Runtime and ONNX's own reference, the body's condition counts even if the loop has
/// none.
Items Loop(Node& node) {
  Block& block = node.GetBlock();
  const GraphProto& graph = node.GraphAttribute("body");
  const auto step = [&](Block& body, const Term& index, const Items& carried) {
    Items arguments = {AsDeclared(index, graph, 0), AsDeclared(body.Boolean(true), graph, 1)};
    arguments.insert(arguments.end(), carried.begin(), carried.end());
    const Items outputs = node.GetScope().ReadBody(graph, body, arguments);
    return Iteration{{outputs.begin() + 1, outputs.end()}, AsTensor(body, outputs[0])};
  };
  const Items initial = node.ItemInputs(2);
  const Items outputs = Repeat(block, node.OptionalInput(0), node.OptionalInput(1), initial, step);
  return WithDeclaredEmptyStacks(block, outputs, initial.size(), graph);
}

/// Reverses an axis if the direction is 1.
Term InDirection(const Term& x, int axis, int direction) {
  Require(direction == 0 || direction == 1, "a direction must be 0 or 1");
  return direction == 1 ? x.Slice(axis, -1, -kToEnd, -1) : x;
}

/// One entry for each of `count` tensors, by default zero.
std::vector<int> ScanList(Node& node, std::string_view name, size_t count) {
  std::vector<int> list = node.Has(name) ? node.AxisList(name) : std::vector<int>(count);
  Require(list.size() == count, "'{}' has {} entries, and needs {}", name, list.size(), count);
  return list;
}

/// A Scan's body, and how it walks its inputs.
struct Scanner {
  Node& node;
  const GraphProto& graph;
  size_t states;
  std::vector<int> axes;
  std::vector<int> directions;

  /// `inputs` are the states and then the scanned tensors. The stacks are along axis 0.
  Items Run(Block& block, const Items& inputs) const {
    Values scanned;
    Term length = nullptr;
    for (size_t index = 0; index < axes.size(); ++index) {
      const Term x = AsTensor(block, inputs[states + index]);
      scanned.push_back(InDirection(x, axes[index], directions[index]));
      // With the longest length, a shorter input fails to be looked up.
      const Term own = x.Size(axes[index]);
      length = length != nullptr ? length.AtLeast(own) : own;
    }
    const auto step = [&](Block& body, const Term& position, Items arguments) {
      for (size_t index = 0; index < axes.size(); ++index) {
        arguments.push_back({body.Capture(scanned[index]).Gather(axes[index], position)});
      }
      return Iteration{node.GetScope().ReadBody(graph, body, arguments)};
    };
    return Repeat(block, length, nullptr,
                  {inputs.begin(), inputs.begin() + std::ssize(inputs) - std::ssize(axes)}, step);
  }
};

/// In opset 8 every tensor has a batch axis in front, and each sequence may have its own length.
Items ScanBatches(const Scanner& scanner, Block& block, const Term& lengths, const Items& inputs) {
  const Term last = AsTensor(block, inputs.back());
  const auto step = [&](Block& body, const Term& batch, const Items& /*carried*/) {
    const auto pick = [&](const Term& x) { return body.Capture(x).Gather(0, batch); };
    const Term length = lengths != nullptr ? pick(lengths).Reshape({1}) : nullptr;
    Items own;
    for (const Item& input : inputs) {
      const Term x = pick(AsTensor(block, input));
      const bool is_cut = length != nullptr && own.size() >= scanner.states;
      own.push_back({is_cut ? x.Slice(0, 0, length) : x});
    }
    Items outputs = scanner.Run(body, own);
    for (size_t slot = scanner.states; length && slot < outputs.size(); ++slot) {
      const Term pads = Term::List(body, {0, body.Capture(last).Size(1) - length});
      outputs[slot] = {
          body.Add(ops::Pad{}, {outputs[slot].values, pads, nullptr, body.Integers({0})})};
    }
    return Iteration{std::move(outputs)};
  };
  return Repeat(block, last.Size(0), nullptr, {}, step);
}

Items Scan(Node& node) {
  Block& block = node.GetBlock();
  const bool is_batched = node.Opset() < 9;
  const Items inputs = node.ItemInputs(is_batched ? 1 : 0);
  const int64_t tensors = std::ssize(inputs);
  const int64_t count = node.Integer("num_scan_inputs");
  Require(count >= 1 && count <= tensors, "it cannot scan {} of {} inputs", count, tensors);
  const Scanner scanner{
      node, node.GraphAttribute("body"), static_cast<size_t>(tensors - count),
      is_batched ? std::vector<int>(count) : ScanList(node, "scan_input_axes", count),
      ScanList(node, is_batched ? "directions" : "scan_input_directions", count)};
  if (is_batched) {
    return ScanBatches(scanner, block, node.OptionalInput(0), inputs);
  }
  Items outputs =
      WithDeclaredEmptyStacks(block, scanner.Run(block, inputs), scanner.states, scanner.graph);
  const std::span<Item> stacks = std::span(outputs).subspan(scanner.states);
  const std::vector<int> axes = ScanList(node, "scan_output_axes", stacks.size());
  const std::vector<int> directions = ScanList(node, "scan_output_directions", stacks.size());
  for (size_t index = 0; index < stacks.size(); ++index) {
    const Term x = InDirection(block.Capture(stacks[index].values), 0, directions[index]);
    stacks[index].values = axes[index] != 0 ? x.MoveAxis(0, axes[index]) : x;
  }
  return outputs;
}

Items SequenceMap(Node& node) {
  Block& block = node.GetBlock();
  const GraphProto& graph = node.GraphAttribute("body");
  const Items inputs = node.ItemInputs(0);
  // With the longest length, a shorter sequence fails to be looked up.
  Term length = LengthOf(block, node.SequenceInput(0));
  for (const Item& input : inputs) {
    if (input.IsSequence()) {
      length = length.AtLeast(LengthOf(block, input));
    }
  }
  Items empty;
  for (const ValueInfoProto& output : graph.outputs) {
    empty.push_back(ListOf(block, ToTensorInfo(output).type, {}));
  }
  const auto step = [&](Block& body, const Term& index, Items results) {
    Items arguments;
    for (const Item& outer : inputs) {
      const Item input = Unwrap(body, Capture(body, outer));
      arguments.push_back(
          {input.IsSequence() ? ElementAt(body, input, index) : AsTensor(body, input)});
    }
    const Items outputs = node.GetScope().ReadBody(graph, body, arguments);
    for (size_t slot = 0; slot < results.size(); ++slot) {
      results[slot] = Insert(body, results[slot], AsTensor(body, outputs[slot]), nullptr);
    }
    return Iteration{std::move(results)};
  };
  return Repeat(block, length, nullptr, empty, step);
}

/// Attention whose scores and probabilities pass through bodies.
Term FlexAttention(Node& node) {
  const DataType type = node.Input(0).Type();
  const DataType wide = type == DataType::Float64 ? type : DataType::Float32;
  const DataType precision = node.Type("softmax_precision", wide);
  const auto operand = [&](int slot) {
    RequireRank(node.Input(slot), 4, "each of Q, K and V");
    return node.Input(slot).Cast(wide);
  };
  const Term query = operand(0);
  const auto for_each_query_head = [&](const Term& x) {
    const Term heads = query.Size(1);
    return x.Gather(1, heads.Count() * x.Size(1) / heads);
  };
  const auto modify = [&](std::string_view name, const Term& x) {
    Block& block = node.GetBlock();
    return node.Has(name) ? AsTensor(block, node.GetScope().ReadBody(node.GraphAttribute(name),
                                                                     block, {{x}})[0])
                          : x;
  };
  Term scores = query.Apply(ops::MatMul{.transpose_b = true}, {for_each_query_head(operand(1))});
  scores = node.Has("scale") ? scores * node.Float("scale")
                             : scores / query.Size(3).Cast(wide).Apply(Sqrt);
  const Term weights = modify(
      "prob_mod", modify("score_mod", scores.Cast(precision)).Apply(ops::Softmax{.axis = -1}));
  return weights.Cast(wide).Apply(ops::MatMul{}, {for_each_query_head(operand(2))}).Cast(type);
}

constexpr Translation kControlTable[] = {
    {"If", If},
    {"Loop", Loop},
    {"Scan", Scan},
    {"SequenceMap", SequenceMap},
    {"ai.onnx.preview.FlexAttention", FlexAttention},
};

}  // namespace

Items Repeat(
    Block& block, const Term& limit, const Term& condition, const Items& initial,
    const std::function<Iteration(Block& body, const Term& index, const Items& carried)>& step) {
  std::vector<Form> forms = FormsOf(initial);
  const auto flat_step = [&](Block& body, const Term& index,
                             const Values& carried) -> std::optional<Values> {
    const auto [outputs, goes_on] = step(body, index, Unflatten(carried, forms));
    Require(outputs.size() >= forms.size(), "its body has too few outputs");
    const std::span<const Item> next = std::span(outputs).first(forms.size());
    if (std::vector<Form> wider = CommonForms(forms, next); wider != forms) {
      forms = std::move(wider);
      return std::nullopt;
    }
    Values results = Flatten(body, next, forms);
    results.insert(results.begin(), goes_on != nullptr ? goes_on : body.Boolean(true));
    for (const Item& stacked : std::span(outputs).subspan(forms.size())) {
      results.push_back(AsTensor(body, stacked));
    }
    return results;
  };
  std::optional<Values> last;
  while (!last) {
    last = block.AddLoop(limit, condition, Flatten(block, initial, forms), flat_step);
  }
  return Unflatten(*last, forms);
}

constexpr Translations kControlOperators = kControlTable;

}  // namespace tenon::onnx
