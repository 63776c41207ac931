// A model repeats its blocks, so many of its layers get the same shapes. A layer's twin is an
// earlier one whose shape rule gives the same answer to the same input shapes, and so need not be
// asked again.
#pragma once

#include <span>

#include "tenon/backend/layer.h"

namespace tenon {

/// The nearest twin among `earlier`, which are in order of execution, or null.
const Layer* FindTwin(const Layer& layer, std::span<const Layer* const> earlier);

}  // namespace tenon
