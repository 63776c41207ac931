// Writing branches and loops, whose bodies use the tensors around them freely.
#pragma once

#include <functional>
#include <memory>
#include <unordered_map>

#include "graph/graph.h"
#include "lowering/lowering.h"

namespace tenon {

/// A graph in the making: a model's own, or the body of a branch or a loop in another block.
class Block : public Lowering {
 public:
  /// What a loop's body gives: the next condition, the next carried tensors, and those to stack.
  /// Return `std::nullopt` to abandon the loop, for example when the body needs different
  /// loop-carried values.
  using Step = std::function<std::optional<Values>(Block& body, const Term& iteration,
                                                   const Values& carried)>;

  Block() : Lowering(graph_) {}
  Block(const Block&) = delete;
  Block& operator=(const Block&) = delete;

  Graph& GetGraph() { return graph_; }
  /// A value of this block or of one around it, as this one sees it. Null stays null.
  Term Capture(const Value* value);

  /// Calls `write` to fill a new body. A body that never runs may be invalid for the shapes that it
  /// would get, so on failure `write` is called again with less known of those shapes. The body
  /// then fails only if it runs.
  std::unique_ptr<Block> WriteBody(const std::function<void(Block& body)>& write);
  /// Takes the arms' graphs, with the given results as their outputs.
  Values AddBranch(const Value* condition, Block& if_true, const Values& true_results,
                   Block& if_false, const Values& false_results);
  /// The limit and the condition may be null for none. `step` is called until the shapes that it
  /// gives fit those that it took.
  std::optional<Values> AddLoop(const Value* limit, const Value* condition, const Values& initial,
                                const Step& step);

  Term Boolean(bool value) { return Scalar(value ? 1 : 0, DataType::Bool); }

 private:
  /// What a body knows of its inputs' shapes. With `Nothing`, even constants are inputs.
  enum class Knowledge { Sizes, Rank, Nothing };

  const Value* AddParameter(TensorInfo info);
  Network Finish(const Values& results);

  Graph graph_;
  Block* outer_ = nullptr;
  Knowledge knowledge_ = Knowledge::Sizes;
  /// The outer block's values that became inputs, in order.
  Values arguments_;
  std::unordered_map<const Value*, const Value*> captured_;
};

/// Bounds the work of reading a model, in which a few lines can call one another without end.
class Expansion {
 public:
  /// Counts one level of nesting for as long as it lives.
  class Level {
   public:
    explicit Level(Expansion& expansion);
    Level(const Level&) = delete;
    Level& operator=(const Level&) = delete;
    ~Level() { --depth_; }

   private:
    int& depth_;
  };

  /// Call for each operator that is translated, with the number of its inputs and outputs.
  void CountOperator(size_t operands);

 private:
  int depth_ = 0;
  int64_t operators_ = 0;
  int64_t operands_ = 0;
};

/// For a list of operators in a file, before the memory to parse them is spent.
void RequireOperatorCount(size_t count);

/// The value of a condition that is known before any run.
std::optional<bool> KnownCondition(const Value* condition);

}  // namespace tenon
