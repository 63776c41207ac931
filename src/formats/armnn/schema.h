// The tables of an Arm NN file that all layers share: their slots, and the tensors on them.
#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "formats/flat_buffer.h"
#include "tenon/tensor.h"

namespace tenon::armnn {

/// What a file says of a tensor.
struct TensorEntry {
  /// Without a quantization, which `GetEncoding` checks and adds.
  TensorInfo stored;
  /// Empty for floats, and where none was set. Those of an int32 matter only to a bias.
  std::vector<float> scales{};
  int32_t zero_point = 0;
  int axis = 0;

  Encoding GetEncoding() const;
};

/// Empty if the table is absent, or is the placeholder of a slot that was never described.
std::optional<TensorEntry> ParseTensor(const FlatTable& table);

struct ConstantEntry {
  TensorEntry tensor;
  std::span<const std::byte> data;
};

ConstantEntry ParseConstant(const FlatTable& table);

struct InputSlot {
  /// A position in `Model::layers`, and one of that layer's outputs.
  size_t layer = 0;
  size_t output = 0;
  /// How this layer sees the source's bytes, if not as the source describes them.
  FlatTable overridden{};
};

struct LayerEntry {
  /// The schema's name for its table, less "Layer".
  std::string type;
  /// It may be empty, and need not be unique.
  std::string name;
  uint32_t index = 0;
  /// For an input or an output.
  int32_t binding = 0;
  FlatTable table{};
  std::vector<InputSlot> inputs{};
  /// For `ParseTensor`.
  std::vector<FlatTable> outputs{};

  /// The name, or else one made of the type and the index.
  std::string Label() const;
};

struct Model {
  std::vector<LayerEntry> layers;
  /// Positions in `layers`, each after those of its sources.
  std::vector<size_t> order;
  /// Depthwise weights within a layer are [multiplier, channels, H, W], as in older releases.
  bool has_old_depthwise_weights = false;
};

/// Checks every connection. `bytes` must be aligned to 8, and outlive the model.
Model ParseModel(const ModelBytes& bytes);

}  // namespace tenon::armnn
