// Matches --input to a model's inputs.
#pragma once

#include <vector>

#include "arguments.h"
#include "reports/output_files.h"
#include "tenon/context.h"

namespace tenon::cli {

/// What to do for an input that nothing was given for.
enum class MissingInputs { Refuse, Generate };

/// A tensor for each input, of its type and of a shape that it accepts.
std::vector<Tensor> LoadInputs(const Network& network, const Arguments& arguments,
                               MissingInputs missing);

/// Every file that the command reads, and so must not write.
Paths SourceFiles(const Network& network, const Arguments& arguments);

/// The context borrows `inputs`.
void SetInputs(Context& context, const std::vector<Tensor>& inputs);

}  // namespace tenon::cli
