// A network as the runtime runs it: stages, and the branches and loops between them. Bodies are
// split into stages too. Nothing recurses, so each tensor between them has one variable for good.
#pragma once

#include <deque>
#include <string>
#include <variant>
#include <vector>

#include "compile/stage.h"
#include "passes/optimize.h"
#include "tenon/placement.h"

namespace tenon {

inline constexpr int kNoVariable = -1;

struct Instruction;
using Instructions = std::vector<Instruction>;

/// Both arms read the variables of their arguments, and write the same variables of results.
struct Branch {
  int condition = 0;
  Instructions if_true;
  Instructions if_false;
};

/// Its members are variables.
struct Loop {
  struct Stacked {
    int item = 0;
    int stack = 0;
    /// The stack after no iterations.
    TensorInfo empty{};
  };

  /// Products that are computed for a block of iterations at a time. See compile/look_ahead.h.
  struct LookAhead {
    /// The block, and one iteration's part of it, which the body reads.
    struct Product {
      int stack = 0;
      int item = 0;
    };

    /// How many iterations the block covers.
    int covered = 0;
    std::vector<Product> products{};
    Instructions instructions;
  };

  int limit = 0;
  int first_condition = 0;
  /// `kNoVariable` if it is always true.
  int next_condition = 0;
  int iteration = 0;
  /// What each of `carried` starts as.
  std::vector<int> initial{};
  std::vector<Carried> carried{};
  std::vector<Stacked> stacked{};
  /// What is the same in every iteration, and so runs only before the first.
  Instructions invariants;
  std::vector<LookAhead> look_aheads;
  Instructions body;
};

struct Instruction {
  /// A stage's index, a branch or a loop.
  std::variant<int, Branch, Loop> action;
  /// Of a branch or a loop.
  PlacedLayer layer{};
  std::vector<PlacedEdge> edges{};
};

/// The main graph, or a signature's own.
struct Entry {
  std::vector<Port> inputs;
  std::vector<Port> outputs;
  /// The inputs have the variables from this one on, and the outputs those that follow.
  int first_variable = 0;
  std::vector<Carried> updated_states{};
  Instructions instructions{};
};

struct Program {
  struct ConstantVariable {
    int variable;
    Tensor values;
  };

  /// The first is the main graph.
  std::vector<Entry> entries;
  /// With each signature's index into `entries`. The graphs are left out.
  std::vector<std::pair<EntryPoint, int>> signatures;
  /// State k has variable k.
  std::vector<State> states;
  std::deque<Stage> stages;
  std::vector<ConstantVariable> constants;
  /// By variable, for messages.
  std::vector<std::string> labels;
  /// By variable: for the `next` of a state or of a loop's tensor, its `current`.
  std::vector<int> carried_into;
};

/// Rewrites each of the network's graphs, and splits them.
Program BuildProgram(Graph main, RewriteOptions rewrites);

}  // namespace tenon
