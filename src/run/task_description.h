// Tasks in words and figures, for errors and profiles.
#pragma once

#include <string>

#include "compile/shapes.h"

namespace tenon {

/// "layer 'conv1' (Convolution)".
std::string NameTask(const Stage& stage, int task);

/// An event without its times, back end or kernel.
ProfileEvent DescribeTask(const Stage& stage, int task, const Shapes& shapes);
ProfileEvent DescribeCopy(std::string name, const TensorInfo& info);

}  // namespace tenon
