#include "compile/report.h"

#include "base/format.h"

namespace tenon {
namespace {

/// For a boundary layer, that of the layer behind it, if one is known.
Guid GuidOf(const Layer& layer) {
  const auto* input = layer.Op().If<ops::Input>();
  return input != nullptr    ? input->source.value_or(Guid{})
         : IsBoundary(layer) ? Guid{}
                             : layer.GetGuid();
}

void ReportStage(const Stage& stage, const BackendSet& backends, Placement& report) {
  const auto side_of = [&](const Layer& layer) -> std::string {
    if (IsBoundary(layer)) {
      const auto* output = layer.Op().If<ops::Output>();
      const bool is_inner =
          output != nullptr ? output->is_inner : layer.Op().As<ops::Input>().source.has_value();
      return is_inner ? "runtime" : "application";
    }
    const int backend = stage.places[layer.Id()].backend;
    return backend != kNone ? backends[backend].id : "";
  };
  for (const auto& [value, reader, choice] : stage.edges) {
    const Layer& writer = *value->Producer();
    report.edges.push_back({value->Name(), writer.Name(), reader->Name(), side_of(writer),
                            side_of(*reader), choice.strategy,
                            choice.reason.empty()
                                ? Format("both use '{}' memory", choice.factory->GetId())
                                : choice.reason,
                            GuidOf(writer), GuidOf(*reader)});
  }
  for (const Layer* layer : stage.graph.Layers()) {
    if (!IsBoundary(*layer)) {
      PlacedLayer& placed = report.layers.emplace_back(ReportLayer(*layer));
      const int task = stage.task_of[layer->Id()];
      placed.backend = side_of(*layer);
      placed.refusals = stage.places[layer->Id()].refusals;
      placed.workload = task != kNone ? stage.tasks[task].guid : Guid{};
    }
  }
}

/// In the order of a run, which the stages' indices are not.
void ReportAll(const Instructions& instructions, const std::deque<Stage>& stages,
               const BackendSet& backends, Placement& report) {
  for (const Instruction& instruction : instructions) {
    if (const int* stage = std::get_if<int>(&instruction.action)) {
      ReportStage(stages[*stage], backends, report);
      continue;
    }
    report.layers.push_back(instruction.layer);
    report.edges.insert(report.edges.end(), instruction.edges.begin(), instruction.edges.end());
    if (const auto* branch = std::get_if<Branch>(&instruction.action)) {
      ReportAll(branch->if_true, stages, backends, report);
      ReportAll(branch->if_false, stages, backends, report);
    } else {
      const auto& loop = std::get<Loop>(instruction.action);
      ReportAll(loop.invariants, stages, backends, report);
      for (const Loop::LookAhead& ahead : loop.look_aheads) {
        ReportAll(ahead.instructions, stages, backends, report);
      }
      ReportAll(loop.body, stages, backends, report);
    }
  }
}

}  // namespace

PlacedLayer ReportLayer(const Layer& layer) {
  PlacedLayer report{layer.GetGuid(), layer.Name(), layer.Op().Describe(), {}, {}, {}, {}, {}};
  report.sources.assign(layer.Sources().begin(), layer.Sources().end());
  for (const Value* output : layer.Outputs()) {
    report.outputs.push_back(output->Info());
  }
  return report;
}

Placement ReportPlacement(const Program& program, const BackendSet& backends) {
  Placement report;
  for (const BackendEntry& entry : backends) {
    report.backends.push_back(
        {entry.id, entry.backend != nullptr ? entry.description : "unavailable: " + entry.failure});
  }
  for (const Entry& entry : program.entries) {
    ReportAll(entry.instructions, program.stages, backends, report);
  }
  return report;
}

}  // namespace tenon
