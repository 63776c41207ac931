#pragma once

#include <cstdint>
#include <vector>

#include "tenon/fields.h"

namespace tenon::ops {

enum class Padding {
  Explicit,   ///< `pads_before` and `pads_after`.
  SameUpper,  ///< Enough for ceil(input / stride) outputs; an odd element goes after.
  SameLower,  ///< The same, with the odd element before.
};

/// How a window slides over the spatial axes. Each list has an entry for each spatial axis, or is
/// empty for strides and dilations of 1 and no padding.
struct Window {
  std::vector<int64_t> strides{};
  std::vector<int64_t> dilations{};
  Padding padding = Padding::Explicit;
  std::vector<int64_t> pads_before{};
  std::vector<int64_t> pads_after{};

  TENON_FIELDS(strides, dilations, padding, pads_before, pads_after)
};

}  // namespace tenon::ops
