#include "compile/edges.h"

#include <algorithm>
#include <array>

#include "base/format.h"
#include "tenon/enum_names.h"

namespace tenon {
namespace {

/// A device's own kinds first: they spare a trip through the host's address space.
constexpr std::array kSources = {MemorySource::ClBuffer, MemorySource::GlBuffer,
                                 MemorySource::DmaBuf, MemorySource::Malloc};

EdgeChoice Copy(const TensorHandleFactory& factory, bool padded, std::string reason) {
  return {EdgeStrategy::CopyToTarget, &factory, padded, MemorySource::Malloc, std::move(reason)};
}

EdgeChoice Direct(const TensorHandleFactory& factory, bool padded) {
  return {EdgeStrategy::DirectCompatibility, &factory, padded};
}

std::string NeedsPadding(const TensorHandleFactory& factory) {
  return Format("'{}' requires padding", factory.GetId());
}

EdgeChoice ExportOrCopy(const Layer& writer, const TensorHandleFactory& from, bool from_is_padded,
                        const Layer& reader, const TensorHandleFactory& to) {
  const bool padded = HasCapability(to, reader, writer, CapabilityClass::PaddingRequired);
  if (from_is_padded || padded) {
    return Copy(to, padded, NeedsPadding(padded ? to : from));
  }
  if (HasCapability(to, reader, writer, CapabilityClass::FallbackImportDisabled)) {
    return Copy(to, false, Format("'{}' disables imports from other back ends", to.GetId()));
  }
  const auto* const source = std::ranges::find_if(kSources, [&](MemorySource kind) {
    return from.GetExportFlags().Has(kind) && to.GetImportFlags().Has(kind);
  });
  if (source == kSources.end()) {
    return Copy(to, false,
                Format("'{}' imports nothing that '{}' exports", to.GetId(), from.GetId()));
  }
  if (from.GetAlignment() % to.GetImportAlignment() != 0) {
    return Copy(to, false,
                Format("'{}' needs more alignment than '{}' gives", to.GetId(), from.GetId()));
  }
  return {EdgeStrategy::ExportToTarget, &to, false, *source,
          Format("'{}' imports {} from '{}'", to.GetId(), *source, from.GetId())};
}

}  // namespace

std::string ToString(EdgeStrategy strategy) {
  return std::string(kEnumerators<EdgeStrategy>.at(static_cast<size_t>(strategy)));
}

bool HasCapability(const TensorHandleFactory& factory, const Layer& layer, const Layer& connected,
                   CapabilityClass capability_class) {
  return std::ranges::any_of(factory.GetCapabilities(layer, connected, capability_class),
                             [&](const Capability& capability) {
                               return capability.capability_class == capability_class &&
                                      capability.value;
                             });
}

EdgeChoice ChooseEdge(const Layer& writer, const TensorHandleFactory& from, bool from_is_padded,
                      const Layer& reader, std::span<const TensorHandleFactory* const> candidates) {
  if (std::ranges::find(candidates, &from) != candidates.end()) {
    return Direct(from, from_is_padded);
  }
  for (const TensorHandleFactory* to : candidates) {
    EdgeChoice choice = ExportOrCopy(writer, from, from_is_padded, reader, *to);
    if (choice.strategy == EdgeStrategy::ExportToTarget) {
      return choice;
    }
  }
  return ExportOrCopy(writer, from, from_is_padded, reader, *candidates.front());
}

EdgeChoice ChooseBoundaryEdge(const Layer& layer, const TensorHandleFactory& factory, bool padded,
                              const Layer& boundary, const TensorHandleFactory& host) {
  if (&factory == &host) {
    return Direct(host, false);
  }
  if (padded || HasCapability(factory, layer, boundary, CapabilityClass::PaddingRequired)) {
    return Copy(factory, true, NeedsPadding(factory));
  }
  if (!factory.GetImportFlags().Has(MemorySource::Malloc)) {
    return Copy(factory, false, Format("'{}' does not import host memory", factory.GetId()));
  }
  return {EdgeStrategy::ExportToTarget, &factory, false, MemorySource::Malloc,
          Format("'{}' imports the application's memory", factory.GetId())};
}

}  // namespace tenon
