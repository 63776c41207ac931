// Random graphs with open dimensions, against what the operators' own rules and kernels give.
#include <algorithm>
#include <random>

#include "base/format.h"
#include "graph/evaluation.h"
#include "graph/graph.h"
#include "passes/optimize.h"
#include "support/tensors.h"
#include "tenon/ops.h"

namespace tenon::testing {
namespace {

using Values = std::vector<const Value*>;
/// By value id. Empty where the layer, or one before it, has failed.
using Results = std::vector<std::optional<Tensor>>;

class RandomGraph {
 public:
  explicit RandomGraph(uint32_t seed) : random_(seed) {
    for (int index = 0; index < 2; ++index) {
      Shape shape = Shape::OfRank(Between(1, 3));
      for (int axis = 0; axis < shape.Rank(); ++axis) {
        shape[axis] = Between(0, 2) > 0 ? Shape::kUnknown : Between(1, 4);
      }
      tensors_.push_back(graph.AddInput({Format("x{}", index), {.shape = shape}}));
    }
    for (int step = 0; step < 8; ++step) {
      try {
        const Value* x = Pick(tensors_);
        const int rank = x->Info().shape.Rank();
        const Value* y = rank == 0 || Between(0, 2) == 0 ? Rearranged(x)
                         : Between(0, 1) == 0            ? Cut(x, rank)
                                                         : Computed(x, rank);
        tensors_.push_back(y);
      } catch (const Error&) {
        continue;  // No shapes would suit the layer.
      }
    }
  }

  /// Sizes agree often, so that many layers succeed.
  std::vector<Tensor> DrawInputs() {
    const int usual = Between(0, 6);
    std::vector<Tensor> inputs;
    for (const Port& port : graph.InputPorts()) {
      TensorInfo info = port.info;
      for (int axis = 0; axis < info.shape.Rank(); ++axis) {
        const int size = Between(0, 1) == 0 ? usual : Between(0, 4);
        info.shape[axis] = info.shape[axis] == Shape::kUnknown ? size : info.shape[axis];
      }
      inputs.push_back(RandomTensor(info, random_()));
    }
    return inputs;
  }

  Graph graph;

 private:
  int Between(int low, int high) { return low + static_cast<int>(random_() % (high - low + 1)); }
  template <class T>
  T Pick(const std::vector<T>& items) {
    return items[random_() % items.size()];
  }
  const Value* Number(int low, int high) { return graph.AddIntegers({Between(low, high)}); }
  const Value* SizeOf(const Value* x, int axis) {
    return graph.Add(ops::Gather{}, {graph.Add(ops::Shape{}, {x}), graph.AddIntegers({axis})});
  }

  /// A list of one integer.
  const Value* Size(int depth = 2) {
    using enum ops::BinaryFunction;
    const Value* x = Pick(tensors_);
    const int rank = x->Info().shape.Rank();
    switch (Between(0, depth > 0 ? 11 : 4)) {
      case 0:
        return Number(-1, 4);
      case 5:
      case 6:
        return graph.Add(
            ops::Binary{Pick<ops::BinaryFunction>({Add, Subtract, Multiply, Divide, Minimum,
                                                   Maximum, FloorDivide, Modulo, Remainder})},
            {Size(depth - 1), Between(0, 1) == 0 ? Number(1, 3) : Size(depth - 1)});
      case 7: {
        const auto relation = static_cast<ops::Relation>(Between(0, 5));
        const Value* test = graph.Add(ops::Compare{relation}, {Size(depth - 1), Size(0)});
        return graph.Add(ops::Select{}, {test, Size(0), Size(0)});
      }
      case 8: {
        const ops::Cast narrow{Pick<DataType>({DataType::Int32, DataType::Bool})};
        return graph.Add(ops::Cast{DataType::Int64}, {graph.Add(narrow, {Size(depth - 1)})});
      }
      case 9:
        return graph.Add(ops::Reduce{static_cast<ops::ReduceFunction>(Between(0, 4)), true},
                         {graph.Add(ops::Shape{}, {x})});
      case 10:
        return graph.Add(ops::Unary{static_cast<ops::UnaryFunction>(Between(0, 1))},
                         {Size(depth - 1)});
      default:
        return rank > 0 ? SizeOf(x, Between(-rank, rank - 1)) : Number(0, 2);
    }
  }

  const Value* Sizes(int count, const Value* like = nullptr) {
    Values parts;
    for (int axis = 0; axis < count; ++axis) {
      const bool is_own = like != nullptr && axis < like->Info().shape.Rank() && Between(0, 1) == 0;
      parts.push_back(is_own ? SizeOf(like, axis) : Between(0, 2) == 0 ? Number(-1, 2) : Size());
    }
    return graph.Add(ops::Concat{}, parts);
  }

  const Value* Rearranged(const Value* x) {
    const int rank = x->Info().shape.Rank();
    switch (Between(0, 8)) {
      case 0:
        return graph.Add(ops::Flatten{Between(-rank, rank)}, {x});
      case 1:
        return graph.Add(ops::Unsqueeze{}, {x, Number(-1, rank)});
      case 2:
        return graph.Add(ops::Squeeze{}, {x, Number(-1, 0)});
      case 3:
        return graph.Add(ops::Transpose{}, {x});
      case 4:
        return graph.Add(ops::Expand{}, {x, Sizes(Between(1, 3), x)});
      case 5:
        return graph.Add(ops::Cast{}, {graph.Add(ops::Range{}, {Size(), Size(), Number(-2, 3)})});
      default:
        Values parts = {Sizes(Between(1, 3), x)};
        if (Between(0, 1) == 0) {
          parts.insert(parts.begin() + Between(0, 1), graph.AddIntegers({-1}));
        }
        return graph.Add(ops::Reshape{Between(0, 1) == 0}, {x, graph.Add(ops::Concat{}, parts)});
    }
  }

  const Value* Cut(const Value* x, int rank) {
    const int axis = Between(-rank, rank - 1);
    const Value* axes = graph.AddIntegers({axis});
    const auto bound = [&] {
      return Between(0, 1) == 0
                 ? Size()
                 : graph.AddIntegers({Pick<int64_t>({INT64_MIN, -2, -1, 0, 1, INT64_MAX})});
    };
    switch (Between(0, 7)) {
      case 0:
        return graph.Add(ops::Concat{axis}, {x, Pick(tensors_), x});
      case 1:
        return graph.AddLayer(ops::Split{axis, 3}, {x}).Output(Between(0, 2));
      case 2:
        return graph.AddLayer(ops::Split{axis, 2}, {x, Sizes(2)}).Output(Between(0, 1));
      case 3:
        return graph.Add(ops::Pad{}, {x, Sizes(2), nullptr, axes});
      case 4:
        return graph.Add(ops::Tile{}, {x, Sizes(rank)});
      case 5:
        return graph.Add(ops::Gather{axis},
                         {x, graph.Add(ops::Range{}, {Number(0, 0), Size(), Number(1, 2)})});
      default:
        return graph.Add(ops::Slice{}, {x, bound(), bound(), axes, Number(-2, 3)});
    }
  }

  const Value* Computed(const Value* x, int rank) {
    const int axis = Between(-rank, rank - 1);
    switch (Between(0, 7)) {
      case 0:
        return graph.Add(ops::Binary{}, {x, Pick(tensors_)});
      case 1:
        return graph.Add(ops::MatMul{Between(0, 1) == 0, Between(0, 1) == 0}, {x, Pick(tensors_)});
      case 2:
        return graph.Add(ops::Reduce{.keep_axes = Between(0, 1) == 0},
                         {x, graph.AddIntegers({axis})});
      case 3:
        return graph.Add(ops::TopK{axis}, {x, Size()});
      case 4: {
        const Value* scale = graph.AddConstant(MakeTensor<float>({1}, {Pick<float>({0.5, 1, 2})}));
        return graph.Add(ops::Resize{{axis}}, Between(0, 1) == 0
                                                  ? Values{x, nullptr, scale}
                                                  : Values{x, nullptr, nullptr, Size()});
      }
      default:
        return Windowed(
            graph.Add(ops::Unsqueeze{}, {graph.Add(ops::Flatten{}, {x}), Number(2, 2)}));
    }
  }

  const Value* Windowed(const Value* x) {
    ops::Window window{.strides = {Between(1, 3)}, .dilations = {Between(1, 2)}};
    window.padding = Between(0, 3) == 0 ? ops::Padding::SameUpper : ops::Padding::Explicit;
    if (window.padding == ops::Padding::Explicit) {
      window.pads_before = {Between(0, 2)};
      window.pads_after = {Between(0, 2)};
    }
    const int kernel = Between(1, 3);
    const Value* weights = graph.AddConstant(RandomTensor({.shape = {2, kernel, 1}}, 1));
    switch (Between(0, 3)) {
      case 0:
        return graph.Add(ops::Convolution{window}, {x, weights});
      case 1:
        return graph.Add(ops::TransposedConvolution{window, 1, {Between(0, 1)}}, {x, weights});
      default:
        return graph.Add(
            ops::Pooling{ops::PoolingFunction::Max, {kernel}, window, Between(0, 1) == 0}, {x});
    }
  }

  std::mt19937 random_;
  Values tensors_;
};

/// As a run would, but it goes on past a failure, and ignores what the symbols made constant.
void RunLayer(const Layer& layer, Results& results) {
  std::vector<const TensorView*> views;
  for (const Value* input : layer.Inputs()) {
    if (input != nullptr && input->Producer() == nullptr) {
      results[input->Id()] = input->GetConstant()->Load();
    }
    if (input != nullptr && !results[input->Id()]) {
      return;
    }
    views.push_back(input != nullptr ? &results[input->Id()]->View() : nullptr);
  }
  try {
    const std::vector<TensorInfo> infos = InferOutputs(layer.Op(), Operands(views), std::nullopt);
    // A part that is empty may have other sizes than a `Concat` promised, and a run refuses that.
    const bool is_refused = layer.Op().Is<ops::Concat>() && !Fits(infos[0], layer.Output()->Info());
    if (!is_refused && infos[0].shape.ElementCount() < 2000) {
      for (int slot = 0; const Tensor& output : EvaluateAs(layer.Op(), Operands(views), infos)) {
        results[layer.Output(slot++)->Id()] = output;
      }
    }
  } catch (const Error&) {
    return;
  }
}

Results RunGraph(const Graph& graph, const std::vector<Tensor>& inputs) {
  Results results(graph.ValueCount());
  for (int index = 0; index < std::ssize(inputs); ++index) {
    results[graph.InputLayer(index).Output()->Id()] = inputs[index];
  }
  for (const Layer* layer : graph.Layers()) {
    if (!layer->Inputs().empty() && !layer->Outputs().empty()) {
      RunLayer(*layer, results);
    }
  }
  return results;
}

/// Returns how many expressions it has checked.
int CheckFacts(const Graph& graph, const Value& value, const Results& results) {
  const Tensor& tensor = *results[value.Id()];
  const auto size_of = [&](Symbol symbol) {
    return results[symbol.tensor].value().Info().shape[symbol.axis];
  };
  int expressions = 0;
  const auto check = [&](const Dimension& fact, int64_t actual) {
    EXPECT_TRUE(fact.IsUnknown() || (fact.Substitute(size_of) == actual &&
                                     fact.Lowest() <= actual && actual <= fact.Highest()))
        << "%" << value.Id() << " is " << ToString(tensor.Info()) << ", with " << actual << " in\n"
        << ToString(graph);
    expressions += fact.Weight() > 1 ? 1 : 0;
  };
  for (int axis = 0; const Dimension& size : graph.Symbols().DimensionsOf(&value)) {
    check(size, tensor.Info().shape[axis++]);
  }
  const Tensor wide = Evaluate(ops::Cast{DataType::Int64}, std::array{std::optional(tensor)})[0];
  for (int index = 0; const Dimension& element : graph.Symbols().ElementsOf(&value)) {
    check(element, wide.As<int64_t>()[index++]);
  }
  return expressions;
}

TEST(RandomShapes, EveryFactHoldsWhereItsLayerSucceeds) {
  int expressions = 0;
  for (uint32_t seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomGraph sample(seed);
    const Graph graph(sample.graph);
    for (int run = 0; run < 8; ++run) {
      const Results results = RunGraph(graph, sample.DrawInputs());
      for (int id = 0; id < graph.ValueCount() && !HasFailure(); ++id) {
        const Value& value = *graph.ValueById(id);
        expressions +=
            results[id] && value.Producer() != nullptr ? CheckFacts(graph, value, results) : 0;
      }
    }
  }
  EXPECT_GT(expressions, 20000);
}

/// The values whose data no layer reads. With these as outputs, every check has a use.
void AddLeavesAsOutputs(Graph& graph) {
  const auto reads = [](const Layer* layer) { return layer->Op().GetDefinition().reads_data; };
  for (int id = 0, count = graph.ValueCount(); id < count; ++id) {
    const Value* value = graph.ValueById(id);
    if (value->Producer() != nullptr && std::ranges::none_of(value->Consumers(), reads)) {
      graph.AddOutput(Format("y{}", id), value);
    }
  }
}

TEST(RandomShapes, RewritesKeepResultsAndFailures) {
  int equal = 0;
  int refused = 0;
  for (uint32_t seed = 0; seed < 1000 && !HasFailure(); ++seed) {
    SCOPED_TRACE(seed);
    RandomGraph sample(seed);
    AddLeavesAsOutputs(sample.graph);
    Graph optimized(sample.graph);
    Optimize(optimized);
    for (int run = 0; run < 8 && !HasFailure(); ++run) {
      const std::vector<Tensor> inputs = sample.DrawInputs();
      const Results before = RunGraph(sample.graph, inputs);
      const Results after = RunGraph(optimized, inputs);
      bool failed_before = false;
      bool failed_after = false;
      for (int index = 0; index < std::ssize(optimized.OutputPorts()); ++index) {
        const Value* output = optimized.OutputLayer(index).Input(0);
        const auto& expected = before[sample.graph.OutputLayer(index).Input(0)->Id()];
        const auto actual =
            output->GetConstant() != nullptr ? output->GetConstant()->Load() : after[output->Id()];
        failed_before = failed_before || !expected;
        failed_after = failed_after || !actual;
        equal += expected ? 1 : 0;
        EXPECT_TRUE(!expected || (actual && Matches(actual->View(), expected->View(), 1e-2)))
            << "output " << index << " of\n"
            << ToString(sample.graph) << "and\n"
            << ToString(optimized);
      }
      refused += failed_before ? 1 : 0;
      EXPECT_EQ(failed_before, failed_after) << ToString(sample.graph) << "and\n"
                                             << ToString(optimized);
    }
  }
  EXPECT_GT(equal, 10000);
  EXPECT_GT(refused, 1000);
}

}  // namespace
}  // namespace tenon::testing
