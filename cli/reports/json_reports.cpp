// nlohmann/json is slow to compile, so it stays in this file.
#include <nlohmann/json.hpp>

#include "reports/reports.h"
#include "tenon/enum_names.h"
#include "tenon/tensor_fields.h"
#include "tenon/version.h"

namespace tenon::cli {
namespace {

using Json = nlohmann::ordered_json;

/// The text is ASCII, so it is safe on a terminal. Bytes that are not UTF-8 become U+FFFD.
std::string Dump(const Json& json, int indent) {
  return json.dump(indent, ' ', true, Json::error_handler_t::replace) + "\n";
}

Json Encode(const Shape& shape);
Json Encode(const Quantization& quantization);
Json Encode(const PlacedLayer& layer);

template <class T>
Json Encode(const T& value);

Json EncodeFields(const Reported auto& record) {
  Json json;
  ForEachField(record, [&]<class T>(std::string_view name, const T& field) {
    if constexpr (std::is_same_v<T, Placement>) {
      json.update(Encode(field));
    } else {
      json[std::string(name == "op" ? "operator" : name)] = Encode(field);
    }
  });
  return json;
}

template <class T>
Json Encode(const T& value) {
  if constexpr (Reported<T>) {
    return EncodeFields(value);
  } else if constexpr (std::is_enum_v<T> && !std::is_same_v<T, Guid>) {
    return Spelling(value);
  } else if constexpr (std::is_same_v<T, std::chrono::nanoseconds>) {
    return std::chrono::duration<double, std::micro>(value).count();
  } else if constexpr (std::is_scalar_v<T> || std::is_same_v<T, std::string> ||
                       requires { typename T::mapped_type; }) {
    return value;
  } else if constexpr (requires { value.has_value(); }) {
    return value ? Encode(*value) : Json();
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
  return quantization ? EncodeFields(FieldsOf(quantization)) : Json();
}

Json Encode(const PlacedLayer& layer) {
  Json json = EncodeFields(layer);
  if (layer.backend.empty()) {
    json["backend"] = json["workload"] = nullptr;
  }
  return json;
}

/// The format has keys of its own for four of the fields. A workload's others are its arguments.
Json TraceEvent(const ProfileEvent& event) {
  Json json = {{"name", event.name},
               {"cat", Encode(event.kind)},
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

std::string Document(const Json& fields) {
  Json json = {{"version", Version()}};
  json.update(fields);
  return Dump(json, 2);
}

}  // namespace

std::string ToJson(const BenchReport& report) {
  return Document(Encode(report));
}

std::string ToJson(const std::vector<InstructionSetReport>& reports) {
  return Document({{"instruction_sets", Encode(reports)}});
}

std::string ToJson(const InspectReport& report) {
  return Document(Encode(report));
}

std::string ToTrace(const std::vector<ProfileEvent>& events) {
  Json trace = Json::array();
  for (const ProfileEvent& event : events) {
    trace.push_back(TraceEvent(event));
  }
  return Dump({{"displayTimeUnit", "ms"}, {"traceEvents", std::move(trace)}}, -1);
}

}  // namespace tenon::cli
