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

Json Encode(const Shape& shape);
Json Encode(const TensorInfo& info);
Json Encode(const Port& port);
Json Encode(const PlacedLayer& layer);
Json Encode(const KernelReport& report);
Json Encode(const InstructionSetReport& report);

template <class T>
Json Encode(const T& value);

Json EncodeFields(const HasFields auto& record) {
  Json json;
  ForEachField(record, [&](std::string_view name, const auto& field) {
    json[std::string(name == "op" ? "operator" : name)] = Encode(field);
  });
  return json;
}

template <class T>
Json Encode(const T& value) {
  if constexpr (HasFields<T>) {
    return EncodeFields(value);
  } else if constexpr (std::is_same_v<T, EdgeStrategy>) {
    return ToString(value);
  } else if constexpr (std::is_same_v<T, std::chrono::nanoseconds>) {
    return std::chrono::duration<double, std::micro>(value).count();
  } else if constexpr (std::is_scalar_v<T> || std::is_same_v<T, std::string>) {
    return value;
  } else {
    Json array = Json::array();
    for (const auto& item : value) {
      array.push_back(Encode(item));
    }
    return array;
  }
}

Json Encode(const Shape& shape) {
  Json sizes = shape.HasRank() ? Json::array() : Json();
  for (const int64_t size : shape) {
    sizes.push_back(size == Shape::kUnknown ? Json() : Json(size));
  }
  return sizes;
}

Json Encode(const Quantization& quantization) {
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

Json Encode(const TensorInfo& info) {
  return {{"type", ToString(info.type)},
          {"shape", Encode(info.shape)},
          {"quantization", Encode(info.quantization)}};
}

Json Encode(const Port& port) {
  Json json = {{"name", port.name}};
  json.update(Encode(port.info));
  json["dimension_names"] = port.dimension_names;
  return json;
}

Json Encode(const PlacedLayer& layer) {
  Json json = EncodeFields(layer);
  if (layer.backend.empty()) {
    json["backend"] = json["workload"] = nullptr;
  }
  return json;
}

Json Encode(const KernelReport& report) {
  return {{"kernel", report.kernel},
          {"operands", report.operands},
          {"divergence", report.divergence.empty() ? Json() : Json(report.divergence)},
          {"operations_per_second", report.operations},
          {"bytes_per_second", report.bytes},
          {"share_of_peak", report.share_of_peak ? Json(*report.share_of_peak) : Json()}};
}

Json Encode(const InstructionSetReport& report) {
  return {{"name", report.peak.instruction_set},
          {"float32_peak", report.peak.float32},
          {"int8_peak", report.peak.int8},
          {"kernels", Encode(report.kernels)}};
}

/// The format has keys of its own for four of the fields. A workload's others are its arguments.
Json TraceEvent(const ProfileEvent& event) {
  constexpr std::array kCategories = {"run", "plan", "workload"};
  Json json = {{"name", event.name},
               {"cat", kCategories.at(static_cast<size_t>(event.kind))},
               {"ph", "X"},
               {"ts", Encode(event.start)},
               {"dur", Encode(event.duration)},
               {"pid", 1},
               {"tid", 1}};
  if (event.kind == ProfileEvent::Kind::Workload) {
    Json& arguments = json["args"] = Encode(event);
    for (const char* key : {"name", "kind", "start", "duration"}) {
      arguments.erase(key);
    }
    arguments["output"] = ToString(event.output);
  }
  return json;
}

}  // namespace

std::string ToJson(const BenchReport& report) {
  const Json json = {{"version", Version()},
                     {"model", report.model},
                     {"inputs", Encode(report.inputs)},
                     {"backends", Encode(report.backends)},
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
  return Dump({{"version", Version()}, {"instruction_sets", Encode(reports)}}, 2);
}

std::string ToJson(const InspectReport& report) {
  const auto& memory = report.memory;
  const Json json = {
      {"version", Version()},
      {"model", report.model},
      {"inputs", Encode(report.inputs)},
      {"outputs", Encode(report.outputs)},
      {"states", Encode(report.states)},
      {"signatures", report.signatures},
      {"operators", report.operators},
      {"backends", Encode(report.placement.backends)},
      {"multiply_adds", memory ? Json(report.multiply_adds) : Json()},
      {"layers", Encode(report.placement.layers)},
      {"edges", Encode(report.placement.edges)},
      {"memory",
       {{"input_shapes", Encode(report.shapes)},
        {"weight_bytes", report.weight_bytes},
        {"arena_bytes", memory ? Json(memory->arena_bytes) : Json()},
        {"arena_lower_bound_bytes", memory ? Json(memory->arena_lower_bound) : Json()},
        {"note", memory ? Json() : Json(report.note)}}}};
  return Dump(json, 2);
}

std::string ToTrace(const std::vector<ProfileEvent>& events) {
  Json trace = Json::array();
  for (const ProfileEvent& event : events) {
    trace.push_back(TraceEvent(event));
  }
  return Dump({{"displayTimeUnit", "ms"}, {"traceEvents", std::move(trace)}}, -1);
}

}  // namespace tenon::cli
