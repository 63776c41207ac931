// A TFLite file's tables as plain structs, with the graphs' indices checked. Strings and weights
// point into the file. An operator's options stay a table, whose fields its translation knows.
#pragma once

#include <cstdint>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "formats/flat_buffer.h"
#include "formats/model_bytes.h"
#include "tenon/tensor.h"

namespace tenon::tflite {

/// A scale and a zero point for each run of `size` elements along the last axis.
struct BlockQuantization {
  /// Indices of tensors, which may be out of range. Without zero points, that index is -1.
  int32_t scales = 0;
  int32_t zero_points = 0;
  int32_t size = 0;
};

struct TensorEntry {
  std::string_view name;
  int8_t type = 0;
  std::vector<int32_t> shape;
  /// Like `shape`, with -1 for a dimension that may change. It may be empty.
  std::vector<int32_t> signature;
  std::vector<float> scales;
  /// There is just one if there is one for each scale, and they are equal.
  std::vector<int64_t> zero_points;
  int32_t quantized_axis = 0;
  std::optional<BlockQuantization> blocks;
  /// Empty unless it is a constant. It has not been fetched.
  std::span<const std::byte> data;
  /// Where the values in `data` belong, if the other elements are left out.
  std::optional<FlatTable> sparsity;
  /// It holds state: an operator updates it in place, and it keeps its value from run to run.
  bool is_variable = false;
  /// What kind of tensor it is ("externally stored"), if that kind cannot be read.
  std::string_view unsupported_kind;
  /// What `SubgraphReader::TensorName` and `DeclaredQuantization` have made.
  mutable std::string given_name;
  mutable std::optional<Quantization> quantization;
};

struct OperatorCode {
  /// A built-in operator's name, or a custom code.
  std::string name;
  bool is_custom = false;
};

/// Names a table of options by its tag in the schema's union, or 0 for none.
enum class OptionsTag : uint16_t {};

/// A tag of the schema's second union, which has the options of the newer operators.
constexpr OptionsTag SecondUnion(uint8_t tag) {
  return static_cast<OptionsTag>(256 + tag);
}

struct OperatorEntry {
  /// An index into `Model::codes`.
  uint32_t code = 0;
  /// Indices of tensors. An optional input that is left out is -1.
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  /// Tensors that hold no values, and give the quantization of a fused layer's inner results.
  std::vector<int32_t> intermediates;
  uint8_t options_type = 0;
  FlatTable options;
  uint8_t options2_type = 0;
  FlatTable options2;
  std::span<const std::byte> custom_options;

  /// Empty if the options are another operator's.
  std::optional<FlatTable> FindOptions(OptionsTag tag) const;
};

struct Subgraph {
  std::vector<TensorEntry> tensors;
  std::vector<int32_t> inputs;
  std::vector<int32_t> outputs;
  /// In the order of execution.
  std::vector<OperatorEntry> operators;
};

struct SignatureEntry {
  /// Aliases, each with the index of a tensor. Like `subgraph`, these may be out of range.
  using Tensors = std::vector<std::pair<std::string_view, uint32_t>>;

  std::string_view name;
  uint32_t subgraph = 0;
  Tensors inputs;
  Tensors outputs;
};

struct Model {
  const ModelBytes& file;
  std::string_view description;
  /// The buffer named TFLITE_METADATA, if there is one.
  std::span<const std::byte> metadata;
  std::vector<SignatureEntry> signatures;
  std::vector<OperatorCode> codes;
  /// There is at least one, and the first is the model's entry point.
  std::vector<Subgraph> subgraphs;

  /// Throws for an index out of range.
  const Subgraph& SubgraphAt(int64_t index) const;
};

/// `file` must be aligned to 8.
Model ParseModel(const ModelBytes& file);

/// "CONV_2D" for 3.
std::string BuiltinOperatorName(int32_t code);

bool IsComplex(const TensorEntry& tensor);
/// Converters give a constant's pruned channels a scale of 0, and a graph's scales are positive.
/// This one stands in. It is so small that a bias in the sums' units vanishes, as it does in
/// LiteRT.
inline constexpr float kScaleOfZeros = 0x1p-60F;
/// Whatever the type.
Quantization DeclaredQuantization(const TensorEntry& tensor);

/// Each throws `Unsupported` for a type or a kind of tensor that Tenon lacks. Integers of 32 bits
/// or more have no quantization: TFLite computes on their stored values, whatever they declare.
Encoding EncodingOf(const TensorEntry& tensor);
/// With the shape as stored, in which every dimension is known.
TensorInfo StoredInfoOf(const TensorEntry& tensor);
/// With the dimensions that may change as unknown ones.
TensorInfo SignatureInfoOf(const TensorEntry& tensor);

}  // namespace tenon::tflite
