#include "reports.h"

#include <nanobind/stl/optional.h>
#include <nanobind/stl/vector.h>

#include <array>
#include <ranges>

#include "arrays.h"

namespace tenon::python {
namespace {

template <class... Fields>
nb::object Record(const char* name, const Fields&... fields) {
  const auto convert = []<class Field>(const Field& field) -> nb::object {
    if constexpr (std::is_same_v<Field, std::string>) {
      return ToText(field);
    } else if constexpr (std::is_same_v<Field, Guid>) {
      return nb::cast(static_cast<uint64_t>(field));
    } else if constexpr (std::is_same_v<Field, std::chrono::nanoseconds>) {
      return nb::cast(std::chrono::duration<double>(field).count());
    } else {
      return nb::cast(field);
    }
  };
  return nb::module_::import_("tenon._reports").attr(name)(convert(fields)...);
}

nb::object FromShape(const Shape& shape) {
  if (!shape.HasRank()) {
    return nb::none();
  }
  return ToTuple(
      shape, [](int64_t size) { return size != Shape::kUnknown ? nb::cast(size) : nb::none(); });
}

nb::object FromQuantization(const Quantization& quantization) {
  if (!quantization) {
    return nb::none();
  }
  if (!quantization.IsPerAxis()) {
    return Record("Quantization", quantization.Scale(), quantization.ZeroPoint());
  }
  const auto indices = std::views::iota(int64_t{0}, quantization.Count());
  return Record("Quantization", ToTuple(indices, [&](int64_t i) { return quantization.Scale(i); }),
                ToTuple(indices, [&](int64_t i) { return quantization.ZeroPoint(i); }),
                quantization.Axis());
}

/// From a sequence or a single number.
template <class T>
std::vector<T> ToList(nb::handle numbers, const char* purpose) {
  const nb::object list = nb::module_::import_("numpy").attr("ravel")(numbers).attr("tolist")();
  return Convert<std::vector<T>>(list, purpose);
}

}  // namespace

nb::object Report(const Port& port) {
  constexpr std::array kRoles = {"values", "shapes", "presence", "generator", "run_count"};
  return Record("Port", port.name, ToDtype(port.info.type), FromShape(port.info.shape),
                FromQuantization(port.info.quantization), ToTuple(port.dimension_names, ToText),
                kRoles[static_cast<size_t>(port.role)]);
}

nb::object Report(const Signature& signature) {
  const auto same = [](int index) { return index; };
  return Record("Signature", signature.name, ToDict(signature.inputs, same),
                ToDict(signature.outputs, same), Report(signature.input_ports),
                Report(signature.output_ports));
}

nb::object Report(const SourceLayer& layer) {
  return Record("SourceLayer", layer.guid, layer.name, layer.kind);
}

nb::object Report(const PlacedLayer& layer) {
  nb::dict refusals;
  for (const Refusal& refusal : layer.refusals) {
    refusals[ToText(refusal.backend)] = ToText(refusal.reason);
  }
  return Record("PlacedLayer", layer.guid, layer.name, layer.op, layer.backend, refusals,
                layer.workload, Report(layer.sources));
}

nb::object Report(const PlacedEdge& edge) {
  return Record("PlacedEdge", edge.tensor, edge.from_layer, edge.to_layer, edge.from_backend,
                edge.to_backend, ToString(edge.strategy), edge.reason);
}

nb::object Report(const Placement& placement) {
  nb::dict backends;
  for (const PlacedBackend& backend : placement.backends) {
    backends[ToText(backend.id)] = ToText(backend.description);
  }
  return Record("Placement", backends, Report(placement.layers), Report(placement.edges));
}

nb::object Report(const ProfileEvent& event) {
  constexpr std::array kKinds = {"run", "plan", "workload"};
  return Record("ProfileEvent", std::string(kKinds.at(static_cast<size_t>(event.kind))), event.guid,
                event.name, event.op, event.backend, event.kernel, Report(event.sources),
                event.start, event.duration, event.operations, event.bytes);
}

nb::object Report(const BoundaryCopy& copy) {
  return Record("BoundaryCopy", copy.port, copy.is_output, copy.bytes, copy.reason);
}

nb::object Report(const EngineMemory& memory) {
  return Record("EngineMemory", memory.weight_bytes, memory.total_bytes, memory.cached_plans);
}

nb::object Report(const ContextMemory& memory) {
  return Record("ContextMemory", memory.arena_bytes, memory.arena_lower_bound, memory.held_bytes);
}

nb::object Report(const BackendStatus& status) {
  return Record("BackendStatus", status.id, status.path.string(), status.available, status.detail,
                ToTuple(status.devices, ToText));
}

Shape ToShape(nb::handle shape) {
  if (shape.is_none()) {
    return Shape::Unranked();
  }
  Shape result;
  for (const auto& size : Convert<std::vector<std::optional<int64_t>>>(shape, "a shape")) {
    result.Append(size.value_or(Shape::kUnknown));
  }
  return result;
}

Quantization ToQuantization(nb::handle quantization) {
  if (quantization.is_none()) {
    return {};
  }
  std::vector<float> scales = ToList<float>(quantization.attr("scale"), "a scale");
  std::vector<int32_t> zeros = ToList<int32_t>(quantization.attr("zero_point"), "a zero point");
  if (zeros.size() == 1) {
    zeros.assign(scales.size(), int32_t{zeros[0]});
  }
  return {std::move(scales), std::move(zeros), Convert<int>(quantization.attr("axis"), "an axis")};
}

}  // namespace tenon::python
