// Layers reach Tenon as an .armnn file in memory, so that its reader is their only translation.
#pragma once

#include <vector>

#include "layer.h"
#include "tenon/network.h"

namespace armnn::detail {

/// The layers must be sorted. Each gets the name that `SourceName` gives it. The slots in `shown`
/// become outputs too, after the network's own.
tenon::Network Lower(const std::vector<const Layer*>& layers,
                     const std::vector<const OutputSlot*>& shown = {});

/// Unlike a layer's own name, it is never empty or shared.
std::string SourceName(const Layer& layer);

}  // namespace armnn::detail
