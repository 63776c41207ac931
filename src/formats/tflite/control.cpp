// The operators that call other subgraphs, and those over resource variables.
#include <algorithm>

#include "formats/tflite/subgraph.h"

namespace tenon::tflite {
namespace {

const Subgraph& Callee(const SubgraphReader& reader, const OperatorEntry& entry, size_t position) {
  const Reading& reading = reader.GetReading();
  return reading.model.SubgraphAt(reading.CalledSubgraphs(entry).at(position));
}

/// Reads `callee` into the reader's own block.
OperandList Inline(SubgraphReader& reader, const Subgraph& callee, const OperandList& inputs) {
  return SubgraphReader(reader.GetReading(), callee, reader.GetBlock(), reader.GetVariables())
      .Call(inputs);
}

const Value* TensorAt(const OperandList& operands, size_t slot) {
  Require(slot < operands.size() && operands[slot].value, "operand {} must be a tensor", slot);
  return operands[slot].value;
}

Variable& VariableAt(const OperandList& operands, size_t count) {
  Require(operands.size() == count && operands[0].variable, "it takes a variable's handle{}",
          count > 1 ? " and a tensor" : " alone");
  return *operands[0].variable;
}

OperandList VarHandle(SubgraphReader& reader, const OperatorEntry& entry,
                      const OperandList& /*inputs*/) {
  const std::optional<FlatTable> options = entry.FindOptions(OptionsTag{111});
  Require(options.has_value(), "it has the options of another operator");
  const auto [container, name] = options->Fields<std::string_view, std::string_view>();
  const std::string key = Format("resource {} {}{}", container.size(), container, name);
  return {{nullptr, &reader.GetReading().variables.Find(key, std::string(name))}};
}

OperandList ReadVariable(SubgraphReader& reader, const OperatorEntry& entry,
                         const OperandList& inputs) {
  Variable& variable = VariableAt(inputs, 1);
  Require(entry.outputs.size() == 1, "it must have one output");
  Variables::Declare(variable, StoredInfoOf(reader.GetSubgraph().tensors[entry.outputs[0]]));
  return {{reader.GetVariables().Read(variable)}};
}

OperandList AssignVariable(SubgraphReader& reader, const OperatorEntry& entry,
                           const OperandList& inputs) {
  Variable& variable = VariableAt(inputs, 2);
  const Value* value = TensorAt(inputs, 1);
  Variables::Declare(variable, StoredInfoOf(reader.GetSubgraph().tensors[entry.inputs[1]]));
  reader.GetVariables().Write(variable, value);
  return {};
}

/// Its subgraph was run as the model was read, and gave the variables their first values.
OperandList CallOnce(SubgraphReader& /*reader*/, const OperatorEntry& /*entry*/,
                     const OperandList& inputs) {
  Require(inputs.empty(), "it takes no inputs");
  return {};
}

/// The decomposition defines the composite, so its name and attributes cannot change the result.
OperandList Composite(SubgraphReader& reader, const OperatorEntry& entry,
                      const OperandList& inputs) {
  return Inline(reader, Callee(reader, entry, 0), inputs);
}

using Arm = std::function<OperandList(SubgraphReader& where)>;

/// A branch gives its results, and then every variable that either arm writes.
OperandList Choose(SubgraphReader& reader, const Value* condition, const Arm& if_true,
                   const Arm& if_false) {
  if (const std::optional<bool> known = KnownCondition(condition)) {
    return *known ? if_true(reader) : if_false(reader);
  }
  struct Written {
    std::unique_ptr<Block> body;
    std::optional<Variables> variables;
    OperandList operands;
    Values results;
  } arms[2];
  Variables::Written changed;
  for (Written& arm : arms) {
    arm.body = reader.GetBlock().WriteBody([&](Block& body) {
      SubgraphReader inner(reader.GetReading(), reader.GetSubgraph(), body,
                           arm.variables.emplace(body, &reader.GetVariables()));
      arm.operands = &arm == arms ? if_true(inner) : if_false(inner);
    });
    changed.insert(arm.variables->GetWritten().begin(), arm.variables->GetWritten().end());
  }
  OperandList outputs = arms[0].operands;
  RequireSupported(
      std::ranges::equal(outputs, arms[1].operands, {}, &Operand::variable, &Operand::variable),
      "its branches must give as many outputs, and the same variables' handles");
  for (Written& arm : arms) {
    for (size_t slot = 0; slot < outputs.size(); ++slot) {
      if (outputs[slot].value != nullptr) {
        // The operator's own outputs declare the quantization.
        const Value* result = arm.operands[slot].value;
        arm.results.push_back(
            Term(*arm.body, result).Reinterpret(outputs[slot].value->Info().GetEncoding()));
        Require(TypeOf(result) == TypeOf(outputs[slot].value), "its branches' types differ");
      }
    }
    for (const auto& [name, write] : changed) {
      arm.results.push_back(arm.variables->Read(*write.first));
    }
  }
  const Values results = reader.GetBlock().AddBranch(condition, *arms[0].body, arms[0].results,
                                                     *arms[1].body, arms[1].results);
  auto next = results.begin();
  for (Operand& output : outputs) {
    output.value = output.value != nullptr ? *next++ : nullptr;
  }
  for (const auto& [name, write] : changed) {
    reader.GetVariables().Write(*write.first, *next++);
  }
  return outputs;
}

OperandList If(SubgraphReader& reader, const OperatorEntry& entry, const OperandList& inputs) {
  const Value* condition = TensorAt(inputs, 0);
  const auto arm = [&](size_t position) {
    return [&, position](SubgraphReader& where) {
      return Inline(where, Callee(reader, entry, position), {inputs.begin() + 1, inputs.end()});
    };
  };
  return Choose(reader, condition, arm(0), arm(1));
}

/// The cases from `first` on. An index out of range takes the last.
OperandList CasesFrom(SubgraphReader& reader, const OperatorEntry& entry, const OperandList& inputs,
                      size_t first) {
  const Expansion::Level level(reader.GetReading().expansion);
  const size_t count = reader.GetReading().CalledSubgraphs(entry).size();
  Require(count > 0, "it has no cases");
  const Value* index = reader.GetBlock().Capture(TensorAt(inputs, 0));
  const auto own = [&](SubgraphReader& where) {
    return Inline(where, Callee(reader, entry, first), {inputs.begin() + 1, inputs.end()});
  };
  if (first + 1 == count) {
    return own(reader);
  }
  return Choose(reader, Term(reader.GetBlock(), index).Is(Equal, static_cast<double>(first)), own,
                [&](SubgraphReader& where) { return CasesFrom(where, entry, inputs, first + 1); });
}

OperandList Case(SubgraphReader& reader, const OperatorEntry& entry, const OperandList& inputs) {
  return CasesFrom(reader, entry, inputs, 0);
}

/// A loop carries the operands that its body changes, and then the variables that it writes. The
/// other operands are often weights, which so stay constants.
class WhileLoop {
 public:
  WhileLoop(SubgraphReader& reader, const OperatorEntry& entry, OperandList inputs)
      : reader_(reader),
        test_(Callee(reader, entry, 0)),
        body_(Callee(reader, entry, 1)),
        operands_(std::move(inputs)) {
    Require(body_.inputs.size() == operands_.size() && body_.outputs.size() == operands_.size(),
            "its body must take and give {} operands", operands_.size());
    for (size_t slot = 0; slot < operands_.size(); ++slot) {
      if (operands_[slot].value != nullptr && body_.inputs[slot] != body_.outputs[slot]) {
        changing_.push_back(slot);
      }
    }
  }

  /// Null if the body writes more variables than were thought. Then try again.
  std::optional<OperandList> Add(const Value* condition) {
    const auto step = [&](Block& body, const Value* /*iteration*/, const Values& carried) {
      return Step(body, carried);
    };
    const std::optional<Values> last = reader_.GetBlock().AddLoop(
        nullptr, condition, Gather(operands_, reader_.GetVariables()), step);
    return last ? std::optional(Scatter(*last, reader_.GetVariables())) : std::nullopt;
  }

  const Value* Test(SubgraphReader& where, const OperandList& operands) const {
    return TensorAt(Inline(where, test_, operands), 0);
  }

 private:
  Values Gather(const OperandList& operands, Variables& variables) const {
    Values values;
    for (const size_t slot : changing_) {
      values.push_back(TensorAt(operands, slot));
    }
    for (const auto& [name, write] : written_) {
      values.push_back(variables.Read(*write.first));
    }
    return values;
  }

  OperandList Scatter(const Values& values, Variables& variables) const {
    OperandList operands = operands_;
    auto next = values.begin();
    for (const size_t slot : changing_) {
      operands[slot].value = *next++;
    }
    for (const auto& [name, write] : written_) {
      variables.Write(*write.first, *next++);
    }
    return operands;
  }

  std::optional<Values> Step(Block& body, const Values& carried) {
    Variables variables(body, &reader_.GetVariables());
    SubgraphReader inner(reader_.GetReading(), reader_.GetSubgraph(), body, variables);
    const OperandList next = Inline(inner, body_, Scatter(carried, variables));
    RequireSupported(
        std::ranges::equal(next, operands_, {}, &Operand::variable, &Operand::variable),
        "its body must pass variables' handles on as they are");
    const Value* condition = Test(inner, next);
    if (variables.GetWritten().size() > written_.size()) {
      written_ = variables.GetWritten();
      return std::nullopt;
    }
    Values results = Gather(next, variables);
    for (size_t index = 0; index < results.size(); ++index) {
      // LiteRT hands stored values on, whatever quantization each subgraph declares.
      if (TypeOf(results[index]) == TypeOf(carried[index])) {
        results[index] =
            Term(body, results[index]).Reinterpret(carried[index]->Info().GetEncoding());
      }
    }
    results.insert(results.begin(), condition);
    return results;
  }

  SubgraphReader& reader_;
  const Subgraph& test_;
  const Subgraph& body_;
  const OperandList operands_;
  std::vector<size_t> changing_;
  Variables::Written written_;
};

OperandList While(SubgraphReader& reader, const OperatorEntry& entry, const OperandList& inputs) {
  WhileLoop loop(reader, entry, inputs);
  const Value* condition = loop.Test(reader, inputs);
  reader.GetBlock().GetGraph().BeginSource(std::string(reader.NameOf(entry)),
                                           reader.GetReading().model.codes[entry.code].name);
  std::optional<OperandList> outputs;
  while (!outputs) {
    outputs = loop.Add(condition);
  }
  return *outputs;
}

template <int... Ids>
std::vector<int32_t> InFields(const FlatTable& options) {
  return {options.Get(Field<int32_t>{Ids})...};
}

std::vector<int32_t> InList(const FlatTable& options) {
  return options.List<int32_t>(0);
}

constexpr ControlTranslation kControlTable[] = {
    {"ASSIGN_VARIABLE", AssignVariable},
    {"CALL_ONCE", CallOnce, OptionsTag{103}, InFields<0>},
    {"IF", If, OptionsTag{92}, InFields<0, 1>},
    {"READ_VARIABLE", ReadVariable},
    {"STABLEHLO_CASE", Case, SecondUnion(23), InList},
    {"STABLEHLO_COMPOSITE", Composite, SecondUnion(21), InFields<1>},
    {"STABLEHLO_WHILE", While, SecondUnion(15), InFields<0, 1>},
    {"VAR_HANDLE", VarHandle},
    {"WHILE", While, OptionsTag{93}, InFields<0, 1>},
};

}  // namespace

constexpr std::span<const ControlTranslation> kControlOperators = kControlTable;

}  // namespace tenon::tflite
