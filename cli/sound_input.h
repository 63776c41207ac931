#pragma once

#include <cstdint>
#include <optional>

#include "tenon/network.h"
#include "wav.h"

namespace tenon::cli {

/// Fits a sound to an input that takes samples: at `sample_rate` if there is one, of the input's
/// length and in its type. It says on standard error what it had to assume.
Tensor SoundToInput(Sound sound, const Port& port, std::optional<int64_t> sample_rate);

}  // namespace tenon::cli
