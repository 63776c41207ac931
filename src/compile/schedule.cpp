#include "compile/schedule.h"

#include <algorithm>

#include "base/check.h"
#include "compile/updates.h"

namespace tenon {
namespace {

using Steps = std::vector<std::unique_ptr<Step>>;

template <class Range, class Item>
bool Contains(const Range& range, const Item& item) {
  return std::ranges::find(range, item) != std::ranges::end(range);
}

/// The layer in `step` that reads `value`.
const Layer* ReaderOf(const Step& step, const Value* value) {
  const auto reader = std::ranges::find_if(
      step.Layers(), [&](const Layer* layer) { return Contains(layer->Inputs(), value); });
  return reader != step.Layers().end() ? *reader : nullptr;
}

/// Holds a back end to the contract of `Prepare`, which all that follows relies on.
void CheckSteps(const Subgraph& subgraph, const Steps& steps) {
  const auto check = [](bool condition, const char* fault) {
    if (!condition) {
      Fail(ErrorCode::BackendFailure, "{}", fault);
    }
  };
  std::vector<const Layer*> covered;
  for (const std::unique_ptr<Step>& step : steps) {
    check(step != nullptr, "a step is null");
    const auto is_inside = [&](const Layer* layer) { return Contains(step->Layers(), layer); };
    for (const Layer* layer : step->Layers()) {
      check(subgraph.Contains(layer), "a step has a layer from outside its subgraph");
      covered.push_back(layer);
      for (const Value* output : layer->Outputs()) {
        check(layer == step->Layers().back() || std::ranges::all_of(output->Consumers(), is_inside),
              "a step hides a tensor that is needed outside it");
      }
    }
    for (const Value* input : step->Inputs()) {
      check(input == nullptr || (ReaderOf(*step, input) && !is_inside(input->Producer())),
            "a step's input is not one that its layers take from outside");
    }
  }
  std::ranges::sort(covered);
  check(covered.size() == subgraph.Layers().size() &&
            std::ranges::adjacent_find(covered) == covered.end(),
        "its steps do not cover each layer once");
}

class Scheduler {
 public:
  Scheduler(Stage& stage, const BackendSet& backends, const TensorHandleFactory& host)
      : stage_(stage), backends_(backends), host_(host), port_of_(stage.graph.LayerCount(), kNone) {
    stage_.tensors.reserve(stage.graph.ValueCount());
    stage_.tensors_of.resize(stage.graph.ValueCount());
    stage_.task_of.resize(stage.graph.LayerCount(), kNone);
    for (int input = 0; input < std::ssize(stage.input_variables); ++input) {
      port_of_[stage.graph.InputLayer(input).Id()] = input;
    }
  }

  void Run() {
    std::vector<const Layer*> run;
    for (const Layer* layer : stage_.graph.Layers()) {
      if (BackendOf(*layer) == kNone) {
        continue;
      }
      if (!run.empty() && BackendOf(*layer) != BackendOf(*run.front())) {
        AddSubgraph(Subgraph(std::exchange(run, {})));
      }
      run.push_back(layer);
    }
    if (!run.empty()) {
      AddSubgraph(Subgraph(std::move(run)));
    }
    std::vector<BoundaryTensor> outputs;
    outputs.reserve(stage_.output_variables.size());
    for (const int variable : stage_.output_variables) {
      const Layer& output = stage_.graph.OutputLayer(static_cast<int>(outputs.size()));
      outputs.push_back({OutputTensorFor(output), variable, true});
    }
    stage_.boundaries.insert(stage_.boundaries.end(), outputs.begin(), outputs.end());
  }

 private:
  int BackendOf(const Layer& layer) const { return stage_.places[layer.Id()].backend; }
  const std::vector<const TensorHandleFactory*>& FactoriesOf(const Layer& layer) const {
    return BackendOf(layer) != kNone ? backends_[BackendOf(layer)].factories : host_alone_;
  }

  void AddSubgraph(const Subgraph& subgraph) {
    const int backend = BackendOf(*subgraph.Layers().front());
    const auto prepare = [&] {
      Steps prepared = backends_[backend].backend->Prepare(subgraph);
      CheckSteps(subgraph, prepared);
      return prepared;
    };
    Steps steps =
        WithContext(prepare, [&] { return Format("back end '{}'", backends_[backend].id); });
    // A stage's layers were added in order of execution, so their ids are in that order.
    std::ranges::sort(steps, {}, [](const auto& step) { return step->Layers().back()->Id(); });
    for (std::unique_ptr<Step>& step : steps) {
      AddStep(backend, std::move(step));
    }
  }

  void AddStep(int backend, std::unique_ptr<Step> step) {
    Task task{NewGuid(), backend, std::move(step), {}, {}};
    task.inputs.reserve(task.step->Inputs().size());
    for (const Value* input : task.step->Inputs()) {
      task.inputs.push_back(input != nullptr ? TensorFor(*input, *ReaderOf(*task.step, input))
                                             : kNone);
    }
    for (const Value* output : task.step->Outputs()) {
      task.outputs.push_back(AddHomeTensor(*output));
    }
    for (const Layer* layer : task.step->Layers()) {
      stage_.task_of[layer->Id()] = static_cast<int>(stage_.tasks.size());
    }
    AddTask(std::move(task));
  }

  void AddTask(Task task) {
    const int index = static_cast<int>(stage_.tasks.size());
    for (const std::vector<int>* tensors : {&task.inputs, &task.outputs}) {
      for (const int tensor : *tensors) {
        if (tensor == kNone) {
          continue;
        }
        std::vector<int>& tasks = stage_.tensors[tensor].tasks;
        if (tasks.empty() || tasks.back() != index) {
          tasks.push_back(index);
        }
      }
    }
    stage_.tasks.push_back(std::move(task));
  }

  int FindOrAddTensor(const StageTensor& wanted) {
    for (const int index : stage_.tensors_of[wanted.value->Id()]) {
      const StageTensor& tensor = stage_.tensors[index];
      if (tensor.kind == wanted.kind && tensor.factory == wanted.factory &&
          tensor.padded == wanted.padded) {
        return index;
      }
    }
    const int index = static_cast<int>(stage_.tensors.size());
    stage_.tensors.push_back(wanted);
    stage_.tensors_of[wanted.value->Id()].push_back(index);
    if (wanted.kind == StageTensor::Kind::Input) {
      stage_.boundaries.push_back({index, stage_.input_variables[wanted.source]});
    }
    return index;
  }

  /// Where a layer writes: in its first factory that all its readers share, or else its first.
  int AddHomeTensor(const Value& value) {
    const Layer& writer = *value.Producer();
    const auto& candidates = FactoriesOf(writer);
    const auto shared = std::ranges::find_if(candidates, [&](const TensorHandleFactory* factory) {
      return std::ranges::all_of(value.Consumers(), [&](const Layer* reader) {
        return BackendOf(*reader) == kNone || Contains(FactoriesOf(*reader), factory);
      });
    });
    const TensorHandleFactory* factory = shared != candidates.end() ? *shared : candidates.front();
    const bool padded = std::ranges::any_of(value.Consumers(), [&](const Layer* reader) {
      return HasCapability(*factory, writer, *reader, CapabilityClass::PaddingRequired) ||
             (Contains(FactoriesOf(*reader), factory) &&
              HasCapability(*factory, *reader, writer, CapabilityClass::PaddingRequired));
    });
    return FindOrAddTensor({StageTensor::Kind::Written, &value, factory, padded});
  }

  /// The tensor from which `reader` reads `value`, with whatever it takes to bring the value there.
  int TensorFor(const Value& value, const Layer& reader) {
    const Layer* writer = value.Producer();
    if (writer != nullptr && writer->Op().Is<ops::Input>()) {
      return InputTensorFor(value, reader);
    }
    if (writer == nullptr || BackendOf(*writer) == kNone) {
      // A constant has no layer of its own, so the reader stands at both ends of that edge.
      const TensorHandleFactory* factory = FactoriesOf(reader).front();
      const bool padded = HasCapability(*factory, reader, writer != nullptr ? *writer : reader,
                                        CapabilityClass::PaddingRequired);
      const StageTensor::Kind kind =
          writer == nullptr ? StageTensor::Kind::Constant : StageTensor::Kind::Planned;
      return FindOrAddTensor({kind, &value, factory, padded});
    }
    const int home = HomeOf(value);
    if (!reader.Op().GetDefinition().reads_data) {
      return home;  // Any factory's handle tells the shape.
    }
    const EdgeChoice edge = ChooseEdge(*writer, *stage_.tensors[home].factory,
                                       stage_.tensors[home].padded, reader, FactoriesOf(reader));
    stage_.edges.push_back({&value, &reader, edge});
    if (edge.strategy == EdgeStrategy::DirectCompatibility) {
      return home;
    }
    if (edge.strategy == EdgeStrategy::ExportToTarget) {
      stage_.tensors[home].is_exported = true;
      return FindOrAddTensor(
          {StageTensor::Kind::Imported, &value, edge.factory, false, home, edge.source});
    }
    const int copy =
        FindOrAddTensor({StageTensor::Kind::Written, &value, edge.factory, edge.padded});
    if (stage_.tensors[copy].tasks.empty()) {
      AddTask({NewGuid(), kNone, nullptr, {home}, {copy}});
    }
    return copy;
  }

  int HomeOf(const Value& value) const {
    if (stage_.tensors_of[value.Id()].empty()) {
      Fail(ErrorCode::BackendFailure, "a step runs before {}, whose output it needs",
           *value.Producer());
    }
    return stage_.tensors_of[value.Id()].front();
  }

  int InputTensorFor(const Value& value, const Layer& reader) {
    const Layer& input = *value.Producer();
    const TensorHandleFactory& factory =
        reader.Op().GetDefinition().reads_data ? *FactoriesOf(reader).front() : host_;
    const EdgeChoice edge = ChooseBoundaryEdge(reader, factory, false, input, host_);
    stage_.edges.push_back({&value, &reader, edge});
    return FindOrAddTensor(
        {StageTensor::Kind::Input, &value, edge.factory, edge.padded, port_of_[input.Id()]});
  }

  int OutputTensorFor(const Layer& output) {
    const Value& value = *output.Input(0);
    const Layer* writer = value.Producer();
    if (writer == nullptr || BackendOf(*writer) == kNone) {
      return TensorFor(value, output);
    }
    const StageTensor& home = stage_.tensors[HomeOf(value)];
    stage_.edges.push_back(
        {&value, &output, ChooseBoundaryEdge(*writer, *home.factory, home.padded, output, host_)});
    return HomeOf(value);
  }

  Stage& stage_;
  const BackendSet& backends_;
  const TensorHandleFactory& host_;
  const std::vector<const TensorHandleFactory*> host_alone_ = {&host_};
  /// By layer id.
  std::vector<int> port_of_;
};

}  // namespace

void Schedule(Stage& stage, const BackendSet& backends, const TensorHandleFactory& host) {
  Scheduler(stage, backends, host).Run();
  stage.updates = FindUpdates(stage, host);
}

}  // namespace tenon
