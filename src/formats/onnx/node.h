// An ONNX node as its translation sees it, and the tables of translations.
#pragma once

#include <functional>
#include <initializer_list>
#include <optional>
#include <span>
#include <string_view>
#include <utility>
#include <variant>
#include <vector>

#include "base/check.h"
#include "formats/onnx/item.h"
#include "formats/onnx/proto.h"

namespace tenon::onnx {

// The words of the translations' formulas.
using enum ops::BinaryFunction;
using enum ops::Relation;
using enum ops::UnaryFunction;

class Scope;

/// Remembers which inputs and attributes were read, so that none can be overlooked: a translation
/// asks for those of the node's opset, and `RequireAllRead` refuses the rest.
class Node : public Lowering {
 public:
  Node(Scope& scope, Block& block, const NodeProto& proto, Items inputs);

  int64_t Opset() const { return opset_; }
  Scope& GetScope() const { return scope_; }
  Block& GetBlock() const { return block_; }

  int InputCount() const { return static_cast<int>(inputs_.size()); }
  /// A tensor. An optional one is unwrapped.
  Term Input(int slot);
  Term FloatInput(int slot);
  /// Null if the input was left out.
  Term OptionalInput(int slot);
  /// Every input. There is at least one, and none is left out.
  Terms VariadicInputs();
  /// An input of any kind, as it is.
  Item ItemInput(int slot);
  /// The same for those from `first` on.
  Items ItemInputs(int first);
  Item SequenceInput(int slot);
  bool HasInput(int slot) const { return slot < InputCount() && inputs_[slot].values != nullptr; }
  /// A layer over the first `count` inputs.
  Term AsLayer(const Operator& op, int count = 1);

  int OutputCount() const { return static_cast<int>(proto_.outputs.size()); }
  bool HasOutput(int slot) const { return slot < OutputCount() && !proto_.outputs[slot].empty(); }
  /// Whether a node reads the output, or its graph gives it.
  bool IsUsed(int slot) const;

  // An attribute without a fallback is required. An absent list is empty.
  bool Has(std::string_view name) const;
  int64_t Integer(std::string_view name, std::optional<int64_t> fallback = std::nullopt);
  int Axis(std::string_view name, std::optional<int> fallback = std::nullopt);
  bool Flag(std::string_view name, bool fallback = false);
  float Float(std::string_view name, std::optional<float> fallback = std::nullopt);
  std::string_view String(std::string_view name,
                          std::optional<std::string_view> fallback = std::nullopt);
  DataType Type(std::string_view name, std::optional<DataType> fallback = std::nullopt);
  std::vector<int64_t> IntegerList(std::string_view name);
  std::vector<int> AxisList(std::string_view name);
  std::vector<float> FloatList(std::string_view name);
  std::vector<std::string_view> StringList(std::string_view name);
  Term TensorAttribute(std::string_view name);
  Term SparseAttribute(std::string_view name);
  const GraphProto& GraphAttribute(std::string_view name);
  ValueInfoProto TypeAttribute(std::string_view name);
  /// Accepts an attribute that cannot change the result.
  void Ignore(std::string_view name);
  /// For the few operators whose definition lets a node carry any further attributes.
  void IgnoreUnknownAttributes();

  /// The meaning of a string attribute. The first choice is the default.
  template <class T>
  T Choice(std::string_view name, std::initializer_list<std::pair<std::string_view, T>> choices) {
    const std::string_view word = String(name, choices.begin()->first);
    for (const auto& [spelling, meaning] : choices) {
      if (spelling == word) {
        return meaning;
      }
    }
    Fail(ErrorCode::Unsupported, "{}='{}' is not supported", name, word);
  }

  /// A list that was the attribute `name` until opset `since` made it an input. Null if absent.
  Term ListOperand(std::string_view name, int64_t since, int slot);

  /// An application's own operator, which `make` makes from the attributes that it can be given.
  Values AsCustomLayer(const std::function<Operator(const CustomLayer&)>& make);
  void RequireAllRead() const;

 private:
  /// Marks the attribute as read. Null if it is absent and not required.
  const AttributeProto* Take(std::string_view name, AttributeType type, bool required);

  Scope& scope_;
  Block& block_;
  const NodeProto& proto_;
  int64_t opset_;
  Items inputs_;
  std::vector<bool> inputs_read_;
  std::vector<bool> attributes_read_;
};

/// Null for an empty list, which exporters give in place of an input that they leave out.
inline Term UnlessEmpty(const Term& list) {
  return list != nullptr && ShapeOf(list) != Shape{0} ? list : nullptr;
}

/// Input 1 of an operator that broadcasts. Before opset 7 that was asked for, and could start at
/// any axis.
Term SecondOperand(Node& node);

/// Whether Gemm's `c` has one value for each column of the product, the same in every row.
bool IsBias(const Term& c, const Term& b, bool transpose_b);

/// The activation that one of ONNX Runtime's fused operators names, with its parameters in order.
Term FusedActivation(Node& node, const Term& x, const std::vector<float>& parameters);

struct Translation {
  /// With its domain in front, unless that is the standard one: "com.microsoft.Gelu".
  std::string_view op_type;
  /// Returns the node's outputs: one tensor, several, or items of any kind. Those that the node
  /// does not name may be left off, and those that nothing uses may be null.
  std::variant<Term (*)(Node&), Values (*)(Node&), Items (*)(Node&)> translate;
};

using Translations = std::span<const Translation>;

// One table for each family, in the file of that name.
extern const Translations kAttentionOperators;
extern const Translations kControlOperators;
extern const Translations kConversionOperators;
extern const Translations kEinsumOperators;
extern const Translations kElementwiseOperators;
extern const Translations kIndexingOperators;
extern const Translations kIntegerProductOperators;
extern const Translations kLegacyOperators;
extern const Translations kLogicOperators;
extern const Translations kLossOperators;
extern const Translations kMatMulOperators;
extern const Translations kMovementOperators;
extern const Translations kNormalizationOperators;
extern const Translations kPackingOperators;
extern const Translations kQLinearOperators;
extern const Translations kQuantizationOperators;
extern const Translations kRandomOperators;
extern const Translations kRecurrentOperators;
extern const Translations kReductionOperators;
extern const Translations kReshapingOperators;
extern const Translations kResizeOperators;
extern const Translations kSequenceOperators;
extern const Translations kSignalOperators;
extern const Translations kVisionOperators;
extern const Translations kWindowOperators;

}  // namespace tenon::onnx
