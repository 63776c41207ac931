// A TFLite subgraph's tensors, and the translation of its operators in order.
#pragma once

#include <map>
#include <memory_resource>
#include <span>
#include <string>
#include <vector>

#include "formats/tflite/node.h"
#include "formats/tflite/variables.h"

namespace tenon::tflite {

/// What a tensor stands for: a value, or the handle of a resource variable.
struct Operand {
  const Value* value = nullptr;
  Variable* variable = nullptr;
};

using OperandList = std::vector<Operand>;

struct ControlTranslation;

/// What all the readings of one model's subgraphs share.
struct Reading {
  /// How an operator is read. It may have neither.
  struct Meaning {
    const Translation* translation;
    const ControlTranslation* control;
  };

  Reading(const Model& parsed, const LoadOptions& load_options);

  bool IsKnown(size_t code) const;
  /// The indices of the subgraphs that an operator calls, which may be out of range.
  std::vector<int32_t> CalledSubgraphs(const OperatorEntry& entry) const;
  /// The same constant for every tensor of the same data, so that it is packed once.
  Constant ReadConstant(const TensorEntry& tensor);

  const Model& model;
  const LoadOptions& options;
  /// By code.
  std::vector<Meaning> meanings;
  VariableTable variables{};
  Expansion expansion{};
  std::pmr::monotonic_buffer_resource arena;
  std::pmr::multimap<const void*, Constant> constants{&arena};
};

/// One reading of a subgraph into a block.
class SubgraphReader {
 public:
  SubgraphReader(Reading& reading, const Subgraph& subgraph, Block& block, Variables& variables);

  Reading& GetReading() const { return reading_; }
  const Subgraph& GetSubgraph() const { return subgraph_; }
  Block& GetBlock() const { return block_; }
  Variables& GetVariables() const { return variables_; }

  std::string_view TensorName(int32_t index) const;
  /// An operator has no name of its own, so it goes by its first output's.
  std::string_view NameOf(const OperatorEntry& entry) const;
  /// Lets `Network::FindTensor` find the tensors from now on.
  void PublishNames() { publishes_names_ = true; }

  Variable& VariableOf(int32_t index);
  Variable& GeneratorOf(const OperatorEntry& entry, const Constant& initial);

  void Bind(int32_t index, Operand operand);
  /// A constant is read at its first use, so an unused one does no harm.
  Operand Resolve(int32_t index);
  void AddOperator(const OperatorEntry& entry);
  /// Reads the whole subgraph, and returns its outputs.
  OperandList Call(const OperandList& inputs);

 private:
  /// `value` with the quantization that the tensor declares. The types must agree.
  const Value* AsDeclared(const Value* value, int32_t index);
  Values Translate(const OperatorEntry& entry, const OperatorCode& code,
                   const OperandList& operands);

  Reading& reading_;
  const Subgraph& subgraph_;
  Block& block_;
  Variables& variables_;
  /// By tensor; empty until it is read.
  OperandList operands_;
  bool publishes_names_ = false;
};

/// An operator that calls other subgraphs, or uses resource variables.
struct ControlTranslation {
  std::string_view name;
  OperandList (*translate)(SubgraphReader& reader, const OperatorEntry& entry,
                           const OperandList& inputs);
  /// For an operator that calls subgraphs: its options, and which they name.
  OptionsTag options{};
  std::vector<int32_t> (*callees)(const FlatTable& options) = nullptr;
};

extern const std::span<const ControlTranslation> kControlOperators;

}  // namespace tenon::tflite
