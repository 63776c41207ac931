// A model repeats its blocks, so many of its layers get the same shapes. A layer's twin is an
// earlier one whose shape rule gives the same answer to the same input shapes, and so need not be
// asked again.
#pragma once

#include <span>
#include <vector>

#include "tenon/backend/layer.h"

namespace tenon {

/// For each of `layers`, which are in order of execution, its nearest twin among them, or null.
std::vector<const Layer*> FindTwins(std::span<const Layer* const> layers);

}  // namespace tenon
