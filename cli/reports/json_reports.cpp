// nlohmann/json is slow to compile, so it stays in this file.
#include <nlohmann/json.hpp>

#include "reports/reports.h"
#include "tenon/version.h"

namespace tenon::cli {
namespace {

using Json = nlohmann::ordered_json;

/// The text is ASCII, so it is safe on a terminal. Bytes that are not UTF-8 become U+FFFD.
std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + "\n";
}

template <class Range, class Convert>
Json Array(const Range& items, Convert convert) {
  Json array = Json::array();
  for (const auto& item : items) {
    array.push_back(convert(item));
  }
  return array;
}

Json ShapeJson(const Shape& shape) {
  const auto size_json = [](int64_t size) { return size == Shape::kUnknown ? Json() : Json(size); };
  return shape.HasRank() ? Array(shape, size_json) : Json();
}

Json QuantizationJson(const Quantization& quantization) {
  if (!quantization) {
    return nullptr;
  }
  Json json;
  for (int64_t index = 0; index < quantization.Count(); ++index) {
    json["scales"].push_back(quantization.Scale(index));
    json["zero_points"].push_back(quantization.ZeroPoint(index));
  }
  json["axis"] = quantization.IsPerAxis() ? Json(quantization.Axis()) : Json();
  return json;
}

Json InfoJson(const TensorInfo& info) {
  return {{"type", ToString(info.type)},
          {"shape", ShapeJson(info.shape)},
          {"quantization", QuantizationJson(info.quantization)}};
}

Json PortJson(const Port& port) {
  Json json = {{"name", port.name}};
  json.update(InfoJson(port.info));
  json["dimension_names"] = port.dimension_names;
  return json;
}

Json BackendJson(const PlacedBackend& backend) {
  return {{"id", backend.id}, {"description", backend.description}};
}

Json SourceJson(const SourceLayer& source) {
  return {{"guid", source.guid}, {"name", source.name}, {"kind", source.kind}};
}

Json RefusalJson(const Refusal& refusal) {
  return {{"backend", refusal.backend}, {"reason", refusal.reason}};
}

Json LayerJson(const PlacedLayer& layer) {
  const bool runs = !layer.backend.empty();
  return {{"guid", layer.guid},
          {"name", layer.name},
          {"operator", layer.op},
          {"backend", runs ? Json(layer.backend) : Json()},
          {"workload", runs ? Json(layer.workload) : Json()},
          {"refusals", Array(layer.refusals, RefusalJson)},
          {"sources", Array(layer.sources, SourceJson)},
          {"outputs", Array(layer.outputs, InfoJson)}};
}

Json EdgeJson(const PlacedEdge& edge) {
  return {{"tensor", edge.tensor},         {"from_layer", edge.from_layer},
          {"to_layer", edge.to_layer},     {"from_backend", edge.from_backend},
          {"to_backend", edge.to_backend}, {"strategy", ToString(edge.strategy)},
          {"reason", edge.reason},         {"from_guid", edge.from_guid},
          {"to_guid", edge.to_guid}};
}

Json KernelJson(const KernelReport& report) {
  return {{"kernel", report.kernel},
          {"operands", report.operands},
          {"divergence", report.divergence.empty() ? Json() : Json(report.divergence)},
          {"operations_per_second", report.operations},
          {"bytes_per_second", report.bytes},
          {"share_of_peak", report.share_of_peak ? Json(*report.share_of_peak) : Json()}};
}

Json InstructionSetJson(const InstructionSetReport& report) {
  return {{"name", report.peak.instruction_set},
          {"float32_peak", report.peak.float32},
          {"int8_peak", report.peak.int8},
          {"kernels", Array(report.kernels, KernelJson)}};
}

Json EventJson(const ProfileEvent& event) {
  using Microseconds = std::chrono::duration<double, std::micro>;
  const bool is_workload = event.kind == ProfileEvent::Kind::Workload;
  const char* outer = event.kind == ProfileEvent::Kind::Run ? "run" : "plan";
  Json json = {{"name", event.name},
               {"cat", is_workload ? "workload" : outer},
               {"ph", "X"},
               {"ts", Microseconds(event.start).count()},
               {"dur", Microseconds(event.duration).count()},
               {"pid", 1},
               {"tid", 1}};
  if (is_workload) {
    json["args"] = {{"guid", event.guid},
                    {"operator", event.op},
                    {"backend", event.backend},
                    {"kernel", event.kernel},
                    {"output", ToString(event.output)},
                    {"operations", event.operations},
                    {"bytes", event.bytes},
                    {"live_bytes", event.live_bytes},
                    {"sources", Array(event.sources, SourceJson)}};
  }
  return json;
}

}  // namespace

std::string ToJson(const BenchReport& report) {
  const Json json = {{"version", Version()},
                     {"model", report.model},
                     {"inputs", Array(report.inputs, PortJson)},
                     {"backends", Array(report.backends, BackendJson)},
                     {"threads", report.threads},
                     {"runs", report.runs},
                     {"least_ms", report.least},
                     {"median_ms", report.median},
                     {"p99_ms", report.percentile_99},
                     {"startup_ms", report.Startup()},
                     {"load_ms", report.load},
                     {"compile_ms", report.compile},
                     {"first_run_ms", report.first_run},
                     {"peak_resident_bytes", report.peak_resident_bytes},
                     {"weight_bytes", report.weight_bytes},
                     {"arena_bytes", report.arena_bytes}};
  return Dump(json, 2);
}

std::string ToJson(const std::vector<InstructionSetReport>& reports) {
  return Dump({{"version", Version()}, {"instruction_sets", Array(reports, InstructionSetJson)}},
              2);
}

std::string ToJson(const InspectReport& report) {
  const auto& memory = report.memory;
  const Json json = {
      {"version", Version()},
      {"model", report.model},
      {"inputs", Array(report.inputs, PortJson)},
      {"outputs", Array(report.outputs, PortJson)},
      {"states", Array(report.states, PortJson)},
      {"signatures", report.signatures},
      {"operators", report.operators},
      {"backends", Array(report.placement.backends, BackendJson)},
      {"multiply_adds", memory ? Json(report.multiply_adds) : Json()},
      {"layers", Array(report.placement.layers, LayerJson)},
      {"edges", Array(report.placement.edges, EdgeJson)},
      {"memory",
       {{"input_shapes", Array(report.shapes, ShapeJson)},
        {"weight_bytes", report.weight_bytes},
        {"arena_bytes", memory ? Json(memory->arena_bytes) : Json()},
        {"arena_lower_bound_bytes", memory ? Json(memory->arena_lower_bound) : Json()},
        {"note", memory ? Json() : Json(report.note)}}}};
  return Dump(json, 2);
}

std::string ToTrace(const std::vector<ProfileEvent>& events) {
  return Dump({{"displayTimeUnit", "ms"}, {"traceEvents", Array(events, EventJson)}}, -1);
}

}  // namespace tenon::cli
