// The library's descriptions as the records of tenon/_reports.py, and back where Python makes them.
#pragma once

#include <vector>

#include "binding.h"

namespace tenon::python {

nb::object Report(const Port& port);
nb::object Report(const Signature& signature);
nb::object Report(const SourceLayer& layer);
nb::object Report(const PlacedLayer& layer);
nb::object Report(const PlacedEdge& edge);
nb::object Report(const Placement& placement);
nb::object Report(const ProfileEvent& event);
nb::object Report(const BoundaryCopy& copy);
nb::object Report(const EngineMemory& memory);
nb::object Report(const ContextMemory& memory);
nb::object Report(const BackendStatus& status);

template <class Item>
nb::tuple Report(const std::vector<Item>& items) {
  return ToTuple(items, [](const Item& item) { return Report(item); });
}

/// From a sequence in which None is an unknown dimension, or from None for an unknown rank.
Shape ToShape(nb::handle shape);
/// From a `tenon.Quantization` or None.
Quantization ToQuantization(nb::handle quantization);

}  // namespace tenon::python
