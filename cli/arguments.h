// What the command line asked for, as plain values. Only main.cpp knows how it is spelled.
#pragma once

#include <chrono>
#include <filesystem>
#include <optional>
#include <string>
#include <vector>

#include "inputs/pixel_scaling.h"
#include "tenon/engine.h"

namespace tenon::cli {

struct ShapeArgument {
  /// An input or a dimension. Empty for the next input in order.
  std::string name;
  Shape shape;
};

struct InputArguments {
  /// Each is "FILE", "NAME=FILE" or "NAME=VALUES". A name or a file may hold '=', so only the model
  /// can tell which.
  std::vector<std::string> sources;
  std::vector<ShapeArgument> shapes;
  PixelScaling scaling;
  std::optional<int> sample_rate;
};

struct Arguments {
  std::filesystem::path model;
  LoadOptions load;
  CompileOptions compile;
  InputArguments inputs;

  std::vector<std::string> extra_tensors;
  std::optional<std::filesystem::path> output_directory;
  std::optional<int> top;
  std::optional<std::filesystem::path> labels;
  std::optional<int> runs;
  std::optional<std::filesystem::path> trace;
  std::optional<std::filesystem::path> html;
  std::optional<double> tolerance;
  std::optional<std::chrono::nanoseconds> timeout;
  bool json = false;
  bool dot = false;
  bool kernels = false;

  /// For a run that starts now.
  RunOptions NextRun() const {
    using Clock = std::chrono::steady_clock;
    return {.deadline = timeout ? std::optional(Clock::now() + *timeout) : std::nullopt};
  }
};

}  // namespace tenon::cli
