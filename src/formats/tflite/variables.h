// TFLite's operators read and write variables in place. Here each write makes a new value instead,
// and the last one becomes the state's next, so the graph stays free of side effects.
#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "lowering/block.h"

namespace tenon::tflite {

/// A resource variable or a variable tensor. All of a model's signatures share it.
struct Variable {
  /// Unique in the model.
  std::string name;
  /// What all its values fit. Like `initial`, it is empty until the variable is first used.
  std::optional<TensorInfo> info{};
  std::optional<Constant> initial{};
  /// A CALL_ONCE has set `initial`.
  bool is_initialized = false;
  PortRole role = PortRole::Values;
};

class VariableTable {
 public:
  /// `key` tells variables apart, and `name` is what a new one would like to be called.
  Variable& Find(const std::string& key, std::string name);

 private:
  std::map<std::string, Variable> variables_;
  std::set<std::string> names_;
};

/// The values that variables have at one point of a block.
class Variables {
 public:
  /// In the order of their names, so that reading a model is repeatable.
  using Written = std::map<std::string, std::pair<Variable*, const Value*>>;

  /// `outer` is that of the block around a body.
  explicit Variables(Block& block, Variables* outer = nullptr) : block_(block), outer_(outer) {}

  /// Says what a variable holds, unless that is known already. It starts as zeros.
  static void Declare(Variable& variable, const TensorInfo& info);

  // The variable must have been declared.
  const Value* Read(Variable& variable);
  void Write(Variable& variable, const Value* value);
  const Written& GetWritten() const { return written_; }

  /// For an outermost block: makes the last writes the states' next values. False if one does not
  /// fit what its variable was taken to hold; that is then widened, for reading the model again.
  bool UpdateStates();
  /// For an outermost block without inputs: computes the last writes, as the variables' first
  /// values.
  void Initialize();

 private:
  const Value* StateOf(const Variable& variable);

  Block& block_;
  Variables* outer_;
  Written written_;
  std::map<const Variable*, const Value*> states_;
};

}  // namespace tenon::tflite
