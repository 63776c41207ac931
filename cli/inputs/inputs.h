// Matches --input and --shape to a model's inputs.
#pragma once

#include <vector>

#include "arguments.h"
#include "reports/output_files.h"
#include "tenon/context.h"

namespace tenon::cli {

/// What to do for an input that no file was given for.
enum class MissingInputs { Refuse, Generate };

/// A tensor for each input, of its type and of a shape that it accepts.
std::vector<Tensor> LoadInputs(const Network& network, const Arguments& arguments,
                               MissingInputs missing);

/// Every file that the command reads, and so must not write.
Paths SourceFiles(const Network& network, const Arguments& arguments);

/// Each port's shape, or the one that --shape gives it. If only the first dimension is unknown, it
/// is a batch of 1. Other dimensions may stay unknown.
std::vector<Shape> InputShapes(const std::vector<Port>& ports, const InputArguments& arguments);

/// Tells the user how to give a shape to `port`.
std::string AskForShape(const Port& port);

/// The context borrows `inputs`.
void SetInputs(Context& context, const std::vector<Tensor>& inputs);

}  // namespace tenon::cli
