#pragma once

#include <utility>
#include <vector>

#include "compile/schedule.h"
#include "compile/shapes.h"
#include "compile/updates.h"

namespace tenon {

/// A stage with all that `Compile` made of it.
struct CompiledStage {
  CompiledStage(const Stage& source, Schedule tasks, const TensorHandleFactory& host)
      : stage(source),
        schedule(std::move(tasks)),
        updates(FindUpdates(source, schedule, host)),
        open_shapes(source) {}

  const Stage& stage;
  const Schedule schedule;
  const std::vector<Update> updates;
  /// What each context's shapes start from.
  const Shapes open_shapes;
};

}  // namespace tenon
