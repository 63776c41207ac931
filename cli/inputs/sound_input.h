#pragma once

#include <cstdint>
#include <optional>

#include "inputs/input_budget.h"
#include "inputs/wav.h"
#include "tenon/network.h"

namespace tenon::cli {

/// Fits a sound to an input that takes samples: at the model's `sample_rate`, of the input's length
/// and in its type. If the model's rate is not known, only a sound at 16 kHz is taken.
Tensor SoundToInput(Sound sound, const Port& port, std::optional<int64_t> sample_rate,
                    InputBudget& budget);

}  // namespace tenon::cli
