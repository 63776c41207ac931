#include "compile/program.h"

#include <algorithm>
#include <limits>
#include <memory_resource>
#include <ranges>
#include <unordered_map>

#include "base/check.h"
#include "compile/bodies.h"
#include "compile/invariants.h"
#include "compile/look_ahead.h"
#include "compile/report.h"
#include "compile/shapes.h"
#include "compile/updates.h"
#include "graph/constant_recipe.h"
#include "graph/control.h"

namespace tenon {
namespace {

/// The variables of a graph's boundary layers, by layer id.
using BoundaryVariables = std::unordered_map<int, int>;

int NewVariable(Program& program, std::string label) {
  program.labels.push_back(std::move(label));
  program.carried_into.push_back(kNoVariable);
  return static_cast<int>(program.labels.size()) - 1;
}

Graph Rewritten(Graph graph, const RewriteOptions& rewrites) {
  Optimize(graph, rewrites);
  return graph;
}

TensorInfo EmptyStack(TensorInfo info) {
  info.shape = info.shape.HasRank() ? info.shape : Shape{0};
  for (int axis = 0; axis < info.shape.Rank(); ++axis) {
    info.shape[axis] = std::max<int64_t>(info.shape[axis], 0);
  }
  return info;
}

bool IsAlwaysTrue(const Value& condition) {
  const Constant* constant = condition.GetConstant();
  return constant != nullptr && *static_cast<const uint8_t*>(constant->Load().Data()) != 0;
}

int64_t MostIterations(const Layer& loop) {
  const Constant* limit = loop.Input(0)->GetConstant();
  return limit != nullptr ? limit->Load().As<int64_t>()[0] : std::numeric_limits<int64_t>::max();
}

/// An output before `port` that has the same value and a variable, or 0.
int EarlierPortOf(const Graph& body, int port, std::span<const int> variables) {
  constexpr int kMostSearched = 64;
  for (int other = std::min(port - 1, kMostSearched); other > 0; --other) {
    if (variables[other] != kNoVariable &&
        body.OutputLayer(other).Input(0) == body.OutputLayer(port).Input(0)) {
      return other;
    }
  }
  return 0;
}

/// Turns one graph into instructions, and adds its stages and variables to the program.
class Splitter {
 public:
  /// `owner` is the branch or the loop whose body `graph` is, or zero.
  Splitter(Program& program, Graph graph, BoundaryVariables boundaries,
           const RewriteOptions& rewrites, Guid owner = {})
      : program_(program),
        graph_(Rewritten(std::move(graph), rewrites)),
        boundaries_(std::move(boundaries)),
        rewrites_(rewrites),
        owner_(owner),
        timings_(AssignStages(graph_)),
        variable_of_(graph_.ValueCount(), kNoVariable) {
    for (const Timing& timing : timings_) {
      while (std::ssize(parts_) <= timing.stage) {
        parts_.emplace_back(arena_);
      }
    }
  }

  Instructions Split() && {
    std::vector<const Layer*> outputs;
    for (const Layer* layer : graph_.Layers()) {
      if (layer->Op().Is<ops::Input>()) {
        variable_of_[layer->Output()->Id()] = boundaries_.at(layer->Id());
      } else if (layer->Op().Is<ops::Output>()) {
        outputs.push_back(layer);
      } else if (IsControl(*layer)) {
        AddControl(*layer);
      } else {
        Copy(*layer);
      }
    }
    std::ranges::sort(outputs, {}, &Layer::Id);
    for (const Layer* layer : outputs) {
      const int variable = boundaries_.at(layer->Id());
      if (variable != kNoVariable && variable_of_[layer->Input(0)->Id()] != variable) {
        const bool is_inner = owner_ != Guid{} || program_.carried_into[variable] != kNoVariable;
        Send(layer->Input(0), PartOf(*layer), variable, layer->Name(), is_inner);
      }
    }
    // After the graph's outputs, which so get the first claim to be written in place.
    for (const Value* value : passed_on_) {
      Send(value, PartOf(*value->Producer()), variable_of_[value->Id()], value->Name(), true);
    }
    return Assemble();
  }

 private:
  /// A stage in the making, and what follows it.
  struct Part {
    explicit Part(std::pmr::memory_resource& arena) : copies(&arena) {}

    Stage stage;
    std::pmr::unordered_map<const Value*, const Value*> copies;
    /// Those of the stage's results that steer, and follow from shapes alone.
    std::vector<const Value*> conditions;
    Instructions controls;
  };

  Part& PartOf(const Layer& layer) { return parts_[timings_[layer.Id()].stage]; }

  int NewVariableFor(const Value& value) {
    return NewVariable(program_, value.Name().empty() ? "a tensor between stages"
                                                      : Format("tensor '{}'", value.Name()));
  }

  int VariableOf(const Value* value) {
    int& variable = variable_of_[value->Id()];
    if (variable == kNoVariable) {
      variable = NewVariableFor(*value);
      if (const Constant* constant = value->GetConstant()) {
        program_.constants.push_back({variable, constant->Load()});
      } else {
        passed_on_.push_back(value);
      }
    }
    return variable;
  }

  /// A branch on shapes is decided when the plan is made.
  int ConditionVariable(const Value* condition) {
    const Layer* producer = condition->Producer();
    if (producer != nullptr && !timings_[producer->Id()].depends_on_data) {
      Part& part = PartOf(*producer);
      part.conditions.push_back(part.copies.at(condition));
    }
    return VariableOf(condition);
  }

  /// Each of the body's inputs is a value of this graph, or null, and then is on one of `own`.
  Instructions SplitBody(const Layer& owner, Graph body, std::span<const Value* const> arguments,
                         std::span<const int> own, std::span<const int> outputs) {
    BoundaryVariables boundaries;
    auto next_own = own.begin();
    for (int port = 0; const Value* argument : arguments) {
      // A rewrite may yet take sizes from an input that only a look-ahead reads.
      const Layer& input = body.InputLayer(port++);
      boundaries[input.Id()] = argument == nullptr                   ? *next_own++
                               : input.Output()->Consumers().empty() ? variable_of_[argument->Id()]
                                                                     : VariableOf(argument);
    }
    for (int port = 0; const int variable : outputs) {
      boundaries[body.OutputLayer(port++).Id()] = variable;
    }
    const size_t first_stage = program_.stages.size();
    Instructions instructions =
        Splitter(program_, std::move(body), std::move(boundaries), rewrites_, owner.GetGuid())
            .Split();
    for (Stage& stage : program_.stages | std::views::drop(first_stage)) {
      stage.is_in_branch |= owner.Op().Is<ops::If>();
      stage.is_in_loop |= owner.Op().Is<ops::Loop>();
    }
    return instructions;
  }

  Branch MakeBranch(const Layer& layer, const ops::If& op) {
    std::vector<int> results;
    for (const Value* output : layer.Outputs()) {
      // A result that only leaves the graph is written where it is wanted.
      const Layer* consumer = output->SoleConsumer();
      const bool leaves = consumer != nullptr && consumer->Op().Is<ops::Output>();
      results.push_back(leaves ? boundaries_.at(consumer->Id()) : NewVariableFor(*output));
      variable_of_[output->Id()] = results.back();
    }
    const auto arguments = layer.Inputs().subspan(1);
    const size_t count = GraphOf(op.then_branch).InputPorts().size();
    const auto split = [&](const Network& arm, std::span<const Value* const> own) {
      return SplitBody(layer, WithConstantArguments(GraphOf(arm), own), own, {}, results);
    };
    return {ConditionVariable(layer.Input(0)), split(op.then_branch, arguments.first(count)),
            split(op.else_branch, arguments.subspan(count))};
  }

  /// The graph's results join the body's arguments.
  Instructions MakeInvariants(const Layer& loop, Graph graph, std::vector<const Value*>& arguments,
                              std::vector<int>& own) {
    std::vector<int> gives(graph.OutputPorts().size());
    std::ranges::generate(gives, [&] { return NewVariable(program_, "a loop's invariant"); });
    Instructions instructions = SplitBody(loop, std::move(graph), arguments, own, gives);
    arguments.resize(arguments.size() + gives.size());
    own.insert(own.end(), gives.begin(), gives.end());
    return instructions;
  }

  Loop::LookAhead MakeLookAhead(const Layer& loop, Graph graph,
                                std::span<const Value* const> arguments, std::span<const int> own) {
    Loop::LookAhead ahead;
    ahead.covered = NewVariable(program_, "the number of iterations in a block");
    std::vector<int> gives = {ahead.covered};
    while (gives.size() < graph.OutputPorts().size()) {
      gives.push_back(NewVariable(program_, "a product for a block of iterations"));
      ahead.products.push_back({gives.back(), NewVariable(program_, "an iteration's product")});
    }
    ahead.instructions = SplitBody(loop, std::move(graph), arguments, own, gives);
    return ahead;
  }

  Loop MakeLoop(const Layer& layer, const ops::Loop& op) {
    const Graph& body = GraphOf(op.body);
    Loop loop{.limit = VariableOf(layer.Input(0)),
              .first_condition = ConditionVariable(layer.Input(1)),
              .next_condition = IsAlwaysTrue(*body.OutputLayer(0).Input(0))
                                    ? kNoVariable
                                    : NewVariable(program_, "the body's condition"),
              .iteration = NewVariable(program_, "the number of the iteration"),
              .invariants = {},
              .look_aheads = {},
              .body = {}};
    std::vector<const Value*> arguments = {nullptr};
    arguments.insert(arguments.end(), layer.Inputs().begin() + 2, layer.Inputs().end());
    std::vector<int> takes = {loop.iteration};
    std::vector<int> gives = {loop.next_condition};
    for (const Value* output : layer.Outputs()) {
      const auto port = static_cast<int>(gives.size());
      if (port <= op.carried && body.OutputLayer(port).Input(0) == body.InputLayer(port).Output()) {
        // What the loop carries unchanged is just an argument, and may be a constant.
        variable_of_[output->Id()] =
            output->Consumers().empty() ? kNoVariable : VariableOf(arguments[port]);
        gives.push_back(kNoVariable);
        continue;
      }
      const int result = variable_of_[output->Id()] = NewVariableFor(*output);
      if (const int twin = port > op.carried ? EarlierPortOf(body, port, gives) : 0; twin > 0) {
        // A state that is also stacked is written once.
        loop.stacked.push_back({gives[twin], result, EmptyStack(output->Info())});
        gives.push_back(kNoVariable);
        continue;
      }
      gives.push_back(NewVariableFor(*output));
      if (port <= op.carried) {
        loop.initial.push_back(VariableOf(std::exchange(arguments[port], nullptr)));
        loop.carried.push_back({result, gives.back()});
        takes.push_back(result);
        program_.carried_into[gives.back()] = result;
      } else {
        loop.stacked.push_back({gives.back(), result, EmptyStack(output->Info())});
      }
    }
    Graph rest = WithConstantArguments(body, arguments);
    if (rewrites_.optimize) {
      if (std::optional<Graph> graph = TakeInvariantProducts(rest, op.carried)) {
        loop.invariants = MakeInvariants(layer, *std::move(graph), arguments, takes);
      }
      for (Graph& graph : TakeProductsAhead(rest, op.carried, MostIterations(layer))) {
        loop.look_aheads.push_back(MakeLookAhead(layer, std::move(graph), arguments, takes));
      }
    }
    for (const Loop::LookAhead& ahead : loop.look_aheads) {
      for (const Loop::LookAhead::Product& product : ahead.products) {
        arguments.push_back(nullptr);
        takes.push_back(product.item);
      }
    }
    loop.body = SplitBody(layer, std::move(rest), arguments, takes, gives);
    return loop;
  }

  void AddControl(const Layer& layer) {
    Instruction instruction{0, ReportLayer(layer)};
    if (const auto* branch = layer.Op().If<ops::If>()) {
      instruction.action = MakeBranch(layer, *branch);
    } else {
      instruction.action = MakeLoop(layer, layer.Op().As<ops::Loop>());
    }
    for (const Value* input : layer.Inputs()) {
      if (const Layer* writer = input->Producer()) {
        const Guid source = SourceOf(*input);
        instruction.edges.push_back({input->Name(), writer->Name(), layer.Name(),
                                     source != Guid{} ? "runtime" : "application", "runtime",
                                     EdgeStrategy::DirectCompatibility,
                                     "it enters a branch or a loop", source, layer.GetGuid()});
      }
    }
    PartOf(layer).controls.push_back(std::move(instruction));
  }

  void Copy(const Layer& layer) {
    Part& part = PartOf(layer);
    std::pmr::vector<const Value*> inputs(&arena_);
    inputs.reserve(layer.Inputs().size());
    for (const Value* input : layer.Inputs()) {
      inputs.push_back(input != nullptr ? Receive(input, part) : nullptr);
    }
    const Layer& copy = part.stage.graph.CopyLayer(layer, inputs);
    for (int slot = 0; slot < std::ssize(layer.Outputs()); ++slot) {
      part.copies[layer.Output(slot)] = copy.Output(slot);
    }
  }

  /// `value` as the part's stage sees it.
  const Value* Receive(const Value* value, Part& part) {
    if (const auto found = part.copies.find(value); found != part.copies.end()) {
      return found->second;
    }
    if (const Constant* constant = value->GetConstant()) {
      return part.copies[value] = part.stage.graph.ShareConstant(*constant);
    }
    part.stage.input_variables.push_back(VariableOf(value));
    const Value* input = part.stage.graph.AddInput({value->Name(), value->Info()});
    const bool is_state = VariableOf(value) < std::ssize(program_.states);
    if (const Guid source = SourceOf(*value); source != Guid{} || is_state) {
      part.stage.graph.DescribeBoundary(*input->Producer(), ops::Input{source});
    }
    return part.copies[value] = input;
  }

  /// The layer from which a value that is no constant comes, or zero for the application.
  Guid SourceOf(const Value& value) const {
    return value.Producer()->Op().Is<ops::Input>() ? owner_ : value.Producer()->GetGuid();
  }

  void Send(const Value* value, Part& part, int variable, const std::string& name, bool is_inner) {
    Graph& graph = part.stage.graph;
    graph.AddOutput(name, Receive(value, part));
    if (is_inner) {
      graph.DescribeBoundary(graph.LayerById(graph.LayerCount() - 1), ops::Output{is_inner});
    }
    part.stage.output_variables.push_back(variable);
  }

  Instructions Assemble() {
    Instructions instructions;
    for (Part& part : parts_) {
      if (!part.stage.output_variables.empty()) {
        MarkShapeArithmetic(part.stage, part.conditions);
        instructions.push_back({static_cast<int>(program_.stages.size())});
        program_.stages.push_back(std::move(part.stage));
      }
      std::ranges::move(part.controls, std::back_inserter(instructions));
    }
    return instructions;
  }

  Program& program_;
  const Graph graph_;
  const BoundaryVariables boundaries_;
  const RewriteOptions& rewrites_;
  const Guid owner_;
  const std::vector<Timing> timings_;
  /// By value id.
  std::vector<int> variable_of_;
  std::pmr::monotonic_buffer_resource arena_;
  std::deque<Part> parts_;
  std::vector<const Value*> passed_on_;
};

Entry BuildEntry(Program& program, Graph graph, const RewriteOptions& rewrites) {
  Entry entry{graph.InputPorts(), graph.OutputPorts(), static_cast<int>(program.labels.size())};
  BoundaryVariables variables;
  for (int port = 0; const Port& input : entry.inputs) {
    variables[graph.InputLayer(port++).Id()] =
        NewVariable(program, Format("input '{}'", input.name));
  }
  for (int port = 0; const Port& output : entry.outputs) {
    variables[graph.OutputLayer(port++).Id()] =
        NewVariable(program, Format("output '{}'", output.name));
  }
  for (const State& state : graph.States()) {
    const auto shared = std::ranges::find(program.states, state.port.name,
                                          [](const State& other) { return other.port.name; });
    const int current = variables[state.input_layer] =
        static_cast<int>(shared - program.states.begin());
    if (state.output_layer) {
      const int next = variables[*state.output_layer] =
          NewVariable(program, program.labels[current]);
      entry.updated_states.push_back({current, next});
      program.carried_into[next] = current;
    }
  }
  entry.instructions = Splitter(program, std::move(graph), std::move(variables), rewrites).Split();
  MarkLastReaders(entry.instructions, program);
  return entry;
}

}  // namespace

Program BuildProgram(Graph main, RewriteOptions rewrites) {
  Program program;
  program.states = SharedStates(main);
  for (State& state : program.states) {
    // Every new context reads it, whatever has become of the model's file.
    if (!ConstantRecipe::Of(state.initial).is_stored) {
      state.initial = Constant(state.initial.Load());
    }
    NewVariable(program, Format("state '{}'", state.port.name));
  }
  const std::vector<const Graph*> graphs = EntryGraphs(main);
  rewrites.regroups_weights =
      rewrites.regroups_weights && graphs.size() == 1 && !main.MayHave<ops::If, ops::Loop>();
  const std::vector<EntryPoint> points = main.GetAnnotations().entry_points;
  for (const EntryPoint& point : points) {
    const auto graph = std::ranges::find(graphs, point.graph ? point.graph.get() : &main);
    program.signatures.emplace_back(EntryPoint{point.signature, nullptr, point.refusal},
                                    graph - graphs.begin());
  }
  program.entries.push_back(BuildEntry(program, std::move(main), rewrites));
  for (const Graph* graph : std::span(graphs).subspan(1)) {
    program.entries.push_back(BuildEntry(program, *graph, rewrites));
  }
  for (Stage& stage : program.stages) {
    stage.open_shapes = std::make_shared<const Shapes>(stage);
  }
  return program;
}

}  // namespace tenon
