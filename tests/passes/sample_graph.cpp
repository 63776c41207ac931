#include "passes/sample_graph.h"

#include <algorithm>
#include <cmath>

#include "base/format.h"
#include "graph/evaluation.h"
#include "passes/optimize.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

/// Rewrites may change how floats are rounded, and nothing else.
double RoundingTolerance(const Tensor& tensor) {
  double largest = 1;
  if (tensor.Info().type == DataType::Float32) {
    for (const float value : tensor.As<float>()) {
      largest = std::isfinite(value) ? std::max<double>(largest, std::abs(value)) : largest;
    }
  }
  return 1e-5 * largest;
}

}  // namespace

const Value* SampleGraph::Input(const TensorInfo& sample, const Shape& declared) {
  samples_.push_back(RandomTensor(sample, ++seed_));
  return graph_.AddInput({Format("input {}", seed_), {sample.type, declared, sample.quantization}});
}

const Value* SampleGraph::Random(const TensorInfo& info) {
  return Constant(RandomTensor(info, ++seed_));
}

const Value* SampleGraph::Number(float number) {
  return Constant(MakeTensor<float>({}, {number}));
}

const Layer& SampleGraph::AddLayer(const Operator& op, Values inputs,
                                   const std::optional<Encoding>& output) {
  graph_.BeginSource(Format("layer {}", graph_.LayerCount()), op.Describe());
  return graph_.AddLayer(op, inputs, output);
}

std::vector<Tensor> SampleGraph::Run(const Graph& graph) const {
  std::vector<std::optional<Tensor>> tensors(graph.ValueCount());
  const auto find = [&](const Value* value) -> std::optional<Tensor> {
    if (value == nullptr) {
      return std::nullopt;
    }
    return value->GetConstant() != nullptr ? value->GetConstant()->Load() : tensors[value->Id()];
  };
  for (int index = 0; index < std::ssize(samples_); ++index) {
    tensors[graph.InputLayer(index).Output()->Id()] = samples_[index];
  }
  for (const Layer* layer : graph.Layers()) {
    if (layer->Inputs().empty() || layer->Outputs().empty()) {
      continue;
    }
    std::vector<std::optional<Tensor>> inputs(layer->Inputs().size());
    std::ranges::transform(layer->Inputs(), inputs.begin(), find);
    const std::vector<Tensor> outputs = Evaluate(layer->Op(), inputs, layer->OutputEncoding());
    for (int slot = 0; slot < std::ssize(outputs); ++slot) {
      EXPECT_TRUE(Fits(outputs[slot].Info().shape, layer->Output(slot)->Info().shape));
      tensors[layer->Output(slot)->Id()] = outputs[slot];
    }
  }
  std::vector<Tensor> results;
  results.reserve(graph.OutputPorts().size());
  for (int index = 0; index < std::ssize(graph.OutputPorts()); ++index) {
    results.push_back(find(graph.OutputLayer(index).Input(0)).value());
  }
  return results;
}

std::string SampleGraph::Optimized(const std::vector<const Value*>& outputs) {
  Graph& graph = result_.emplace(graph_);
  for (const Value* output : outputs) {
    graph.AddOutput(Format("output {}", graph.LayerCount()), graph.ValueById(output->Id()));
  }
  graph.Tidy();
  const std::vector<Tensor> before = Run(graph);
  Optimize(graph);
  const std::vector<Tensor> after = Run(graph);
  for (size_t index = 0; index < before.size(); ++index) {
    EXPECT_TRUE(after[index].Info() == before[index].Info()) << ToString(graph);
    EXPECT_TRUE(
        Matches(after[index].View(), before[index].View(), RoundingTolerance(before[index])))
        << ToString(graph);
  }
  std::vector<std::string> names;
  for (const Layer* layer : graph.Layers()) {
    if (!layer->Inputs().empty() && !layer->Outputs().empty()) {
      names.push_back(layer->Op().Describe());
    }
  }
  return Join(names, " ");
}

}  // namespace tenon::testing
