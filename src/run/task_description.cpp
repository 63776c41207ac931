#include "run/task_description.h"

#include <algorithm>

#include "base/format.h"

namespace tenon {
namespace {

/// What enters and leaves the step, packed weights included.
int64_t CountBytes(const Step& step, const Shapes& shapes) {
  size_t bytes = 0;
  for (const Layer* layer : step.Layers()) {
    for (const Value* input : layer->Inputs()) {
      if (input != nullptr && layer->Op().GetDefinition().reads_data &&
          std::ranges::count(step.Layers(), input->Producer()) == 0) {
        bytes += shapes.InfoOf(*input).ByteSize();
      }
    }
  }
  for (const Value* output : step.Outputs()) {
    bytes += shapes.InfoOf(*output).ByteSize();
  }
  return static_cast<int64_t>(bytes);
}

}  // namespace

std::string NameTask(const Stage& stage, int task) {
  if (const Step* step = stage.tasks[task].step.get()) {
    return ToString(*step->Layers().front());
  }
  const StageTensor& target = stage.tensors[stage.tasks[task].outputs[0]];
  return Format("copy of '{}' to '{}'", target.value->Name(), target.factory->GetId());
}

ProfileEvent DescribeCopy(std::string name, const TensorInfo& info) {
  return {.name = std::move(name),
          .op = "Copy",
          .backend = "runtime",
          .kernel = "copy",
          .output = info,
          .bytes = 2 * static_cast<int64_t>(info.ByteSize())};
}

ProfileEvent DescribeTask(const Stage& stage, int task, const Shapes& shapes) {
  const Task& work = stage.tasks[task];
  const TensorInfo& output = shapes.InfoOf(*stage.tensors[work.outputs[0]].value);
  if (work.step == nullptr) {
    ProfileEvent copy = DescribeCopy(NameTask(stage, task), output);
    copy.guid = work.guid;
    return copy;
  }
  ProfileEvent event{.name = work.step->Layers().front()->Name(),
                     .output = output,
                     .bytes = CountBytes(*work.step, shapes)};
  for (const Layer* layer : work.step->Layers()) {
    event.op += (event.op.empty() ? "" : "+") + layer->Op().Describe();
    event.operations += shapes.CountOperations(*layer);
    for (const SourceLayer& source : layer->Sources()) {
      if (std::ranges::count(event.sources, source.guid, &SourceLayer::guid) == 0) {
        event.sources.push_back(source);
      }
    }
  }
  return event;
}

}  // namespace tenon
