// A TFLite operator as its translation sees it, and the tables of translations.
#pragma once

#include <bitset>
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

class SubgraphReader;
struct Variable;

enum class Activation : uint8_t { None, Relu, ReluMinus1To1, Relu6, Tanh };

/// Refuses an enumerator past `last`. `what` names it in the message.
template <class Enum>
void RequireKnown(Enum value, Enum last, std::string_view what) {
  RequireSupported(value <= last, "{} number {} is not supported", what, static_cast<int>(value));
}

/// Applies an operator's fused activation.
Term Activate(const Term& x, Activation activation);

/// Remembers which inputs and options were read, so that `RequireAllRead` can refuse the rest,
/// among them any option that a later schema adds.
class Node : public Lowering {
 public:
  Node(SubgraphReader& reader, const OperatorEntry& entry, OptionsTag options, Values inputs);

  const Model& GetModel() const;
  const Subgraph& GetSubgraph() const { return subgraph_; }

  int InputCount() const { return static_cast<int>(inputs_.size()); }
  Term Input(int slot);
  /// `Input`, which must have this rank if it has one at all. `role` names it in the message.
  Term Input(int slot, int rank, std::string_view role);
  /// Null if the input was left out.
  Term OptionalInput(int slot);
  /// `Input`, also if it is quantized in blocks, whose scales the value does not carry.
  Term BlockInput(int slot);
  /// The input's stored values, labelled with the output's quantization. TFLite's operators that
  /// move, compare or average elements never rescale them, whatever their tensors declare.
  Term StoredInput(int slot);
  /// The input's stored values, as plain numbers.
  Term PlainInput(int slot) { return Input(slot).Plain(); }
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

  /// The first options, in the schema's order. `Unread` accepts one that cannot change the result,
  /// or that another call reads.
  template <class... Types>
  std::tuple<Types...> Options() {
    options_read_ |= (1U << sizeof...(Types)) - 1;
    return options_.Fields<Types...>();
  }
  template <class T>
  T Option(Field<T> field) {
    Ignore(field.id);
    return options_.Get(field);
  }
  /// A list of int64.
  std::vector<int64_t> OptionList(int id) {
    Ignore(id);
    return options_.List<int64_t>(id);
  }
  std::span<const std::byte> CustomOptions() const { return entry_.custom_options; }
  /// Accepts an option that cannot change the result.
  void Ignore(int id) { options_read_.set(id); }

  /// Adds a layer that computes real numbers, with its result in the output's encoding.
  Term Compute(const Operator& op, Values inputs);
  /// The padding, SAME or VALID, that option 0 of every windowed operator names.
  ops::Padding ReadPadding();
  /// That padding, and the two strides that follow it for an image.
  ops::Window ReadImageWindow();

  /// Keeps `state` for the next run, if input `slot` is a variable tensor.
  void KeepState(int slot, const Term& state);
  /// The state of a random generator, which belongs to the operator and to no tensor.
  Term GeneratorState(const Constant& initial);
  /// Call it after `GeneratorState`.
  void KeepGeneratorState(const Term& state);

  void RequireAllRead() const;

 private:
  SubgraphReader& reader_;
  const Subgraph& subgraph_;
  const OperatorEntry& entry_;
  /// Absent if the operator's options are another operator's.
  FlatTable options_;
  Values inputs_;
  std::vector<bool> inputs_read_;
  std::bitset<64> options_read_;
  Variable* generator_ = nullptr;
};

struct Translation {
  std::string_view name;
  /// Returns the outputs. The reader checks their types, and gives them their quantization.
  Values (*translate)(Node& node);
  OptionsTag options{};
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
