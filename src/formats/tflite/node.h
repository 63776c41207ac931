// A TFLite operator as its translation sees it, and the tables of translations.
#pragma once

#include <bitset>
#include <functional>
#include <span>
#include <string_view>
#include <vector>

#include "base/check.h"
#include "formats/tflite/schema.h"
#include "lowering/lowering.h"
#include "tenon/ops/window.h"

namespace tenon::tflite {

// The words of the translations' formulas.
using enum ops::BinaryFunction;
using enum ops::Relation;
using enum ops::UnaryFunction;

/// The tables of options that translations read, by their tags in the schema's union. Those of the
/// second union follow `SecondUnion`.
enum class OptionsType : uint16_t {
  None = 0,
  Conv2d = 1,
  DepthwiseConv2d = 2,
  Pool2d = 5,
  Svdf = 6,
  Rnn = 7,
  FullyConnected = 8,
  Softmax = 9,
  Concatenation = 10,
  Add = 11,
  L2Norm = 12,
  LocalResponseNormalization = 13,
  Lstm = 14,
  ResizeBilinear = 15,
  Reshape = 17,
  SpaceToDepth = 19,
  EmbeddingLookupSparse = 20,
  Mul = 21,
  Gather = 23,
  Reducer = 27,
  Sub = 28,
  Div = 29,
  Squeeze = 30,
  SequenceRnn = 31,
  StridedSlice = 32,
  Split = 35,
  Cast = 37,
  ArgMax = 40,
  TransposeConv = 49,
  SparseToDense = 50,
  Shape = 55,
  ArgMin = 57,
  FakeQuant = 58,
  Pack = 59,
  OneHot = 61,
  Unpack = 64,
  BidirectionalSequenceLstm = 69,
  BidirectionalSequenceRnn = 70,
  UnidirectionalSequenceLstm = 71,
  ResizeNearestNeighbor = 74,
  LeakyRelu = 75,
  MirrorPad = 77,
  SplitV = 79,
  Unique = 80,
  ReverseSequence = 87,
  DepthToSpace = 94,
  BatchMatMul = 101,
  Cumsum = 102,
  Conv3d = 106,
  Random = 114,
  Bucketize = 115,
  Gelu = 116,
  SecondUnion = 256,
  StablehloScatter = SecondUnion + 7,
  StablehloPad = SecondUnion + 10,
  StablehloReduceWindow = SecondUnion + 13,
  StablehloGather = SecondUnion + 16,
  StablehloRngBitGenerator = SecondUnion + 19,
  ReduceWindow = SecondUnion + 20,
};

enum class Activation { None, Relu, ReluMinus1To1, Relu6, Tanh };

/// Remembers which inputs and options were read, so that `RequireAllRead` can refuse the rest,
/// among them any option that a later schema adds.
class Node : public Lowering {
 public:
  Node(Graph& graph, const Model& model, const Subgraph& subgraph, const OperatorEntry& entry,
       OptionsType options_type, Values inputs);

  const Model& GetModel() const { return model_; }
  const Subgraph& GetSubgraph() const { return subgraph_; }

  int InputCount() const { return static_cast<int>(inputs_.size()); }
  Term Input(int slot);
  /// Null if the input was left out.
  Term OptionalInput(int slot);
  /// `Input`, also if it is quantized in blocks, whose scales the value does not carry.
  Term BlockInput(int slot);
  /// The input's stored values, labelled with the output's quantization. TFLite's operators that
  /// move, compare or average elements never rescale them, whatever their tensors declare.
  Term StoredInput(int slot);
  /// The input's stored values, as plain numbers.
  Term PlainInput(int slot);
  /// Integers of any width, as int64.
  Term IntegerInput(int slot);
  /// Positions as int32 or int64. TFLite does not count them from the end, so a negative one fails.
  Term IndexInput(int slot);
  /// What the file declares for an input that is there.
  const TensorEntry& InputEntry(int slot) const { return subgraph_.tensors[entry_.inputs[slot]]; }
  /// The size of an input on `axis`: as inferred or, if that is not known, as the file declares it.
  int64_t InputSize(int slot, int axis);

  int IntermediateCount() const { return static_cast<int>(entry_.intermediates.size()); }
  const TensorEntry& IntermediateEntry(int index) const {
    Require(entry_.intermediates[index] >= 0, "intermediate tensor {} is missing", index);
    return subgraph_.tensors[entry_.intermediates[index]];
  }

  int OutputCount() const { return static_cast<int>(entry_.outputs.size()); }
  /// Throws if the operator lists no such output.
  const TensorEntry& OutputEntry(int slot = 0) const;
  Encoding OutputEncoding(int slot = 0) const { return EncodingOf(OutputEntry(slot)); }

  template <class T>
  T Option(Field<T> field) {
    Ignore(field.id);
    return options_.Get(field);
  }
  /// An enumerator up to `last`. `what` names it in the refusal of another.
  template <class Enum>
  Enum Choice(int id, Enum last, std::string_view what) {
    const int number = Option(Field<uint8_t>{id});
    RequireSupported(number <= static_cast<int>(last), "{} number {} is not supported", what,
                     number);
    return static_cast<Enum>(number);
  }
  /// A list of int32.
  std::vector<int64_t> OptionList(int id);
  template <class T>
  std::vector<T> OptionListOf(int id) {
    Ignore(id);
    return options_.List<T>(id);
  }
  std::span<const std::byte> CustomOptions() const { return entry_.custom_options; }
  /// Accepts an option that cannot change the result.
  void Ignore(int id) { options_read_.set(id); }

  /// Adds a layer that computes real numbers, with its result in the output's encoding.
  Term Compute(const Operator& op, Values inputs);
  Activation ReadActivation(int id) { return Choice(id, Activation::Tanh, "fused activation"); }
  /// Applies the fused activation that the option `id` names.
  Term Activate(const Term& x, int id);
  /// The padding, SAME or VALID, that option 0 of every windowed operator names.
  ops::Padding ReadPadding();

  /// Gives the variable tensor that input `slot` is its next value.
  void Update(int slot, const Value* value);
  /// The current value of a state that belongs to the operator, and to no tensor. `Update` takes
  /// `kOwnState` for its slot.
  Term OwnState(const Constant& initial) { return {*this, read_own_state_(initial)}; }
  static constexpr int kOwnState = -1;
  void ProvideOwnState(std::function<const Value*(const Constant&)> read) {
    read_own_state_ = std::move(read);
  }
  const std::vector<std::pair<int, const Value*>>& Updates() const { return updates_; }

  void RequireAllRead() const;

 private:
  const Model& model_;
  const Subgraph& subgraph_;
  const OperatorEntry& entry_;
  /// Absent if the operator's options are another operator's.
  FlatTable options_;
  Values inputs_;
  std::vector<bool> inputs_read_;
  std::bitset<64> options_read_;
  std::vector<std::pair<int, const Value*>> updates_;
  std::function<const Value*(const Constant&)> read_own_state_;
};

struct Translation {
  std::string_view name;
  /// Returns the outputs. The reader checks their types, and gives them their quantization.
  Values (*translate)(Node& node);
  OptionsType options = OptionsType::None;
  /// The name is a custom code.
  bool is_custom = false;
};

using Translations = std::span<const Translation>;

// One table for each family, in the file of that name.
extern const Translations kAudioOperators;
extern const Translations kComplexOperators;
extern const Translations kConversionOperators;
extern const Translations kDetectionOperators;
extern const Translations kElementwiseOperators;
extern const Translations kImageOperators;
extern const Translations kIndexingOperators;
extern const Translations kLogicOperators;
extern const Translations kLookupOperators;
extern const Translations kLstmOperators;
extern const Translations kMovementOperators;
extern const Translations kRandomOperators;
extern const Translations kRecurrentOperators;
extern const Translations kReductionOperators;
extern const Translations kReshapingOperators;
extern const Translations kScatteringOperators;
extern const Translations kSlicingOperators;
extern const Translations kStablehloOperators;
extern const Translations kStridedSliceOperators;
extern const Translations kWeightedOperators;

}  // namespace tenon::tflite
