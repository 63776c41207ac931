// Matches --input to a model's inputs.
#pragma once

#include <vector>

#include "arguments.h"
#include "reports/output_files.h"
#include "tenon/context.h"

namespace tenon::cli {

/// The model, with each overridable initializer that an --input names as an input.
Network LoadModel(const Arguments& arguments);

/// What to do for an input that nothing was given for.
enum class MissingInputs { Refuse, Generate };

/// A tensor for each input, of its type and of a shape that it accepts.
std::vector<Tensor> LoadInputs(const Network& network, const Arguments& arguments,
                               MissingInputs missing);

/// Every file that the command reads, and so must not write.
Paths SourceFiles(const Network& network, const Arguments& arguments);

/// The context borrows `inputs`.
void SetInputs(Context& context, const std::vector<Tensor>& inputs);
/// A new context that has run once on `inputs`, which it borrows.
Context FirstRun(const Engine& engine, const std::vector<Tensor>& inputs,
                 const Arguments& arguments = {});

}  // namespace tenon::cli
