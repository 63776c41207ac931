// Making a tensor an output undoes any fusion across it. So the chosen back ends are checked twice:
// with every tensor as an output, which finds a faulty layer, and with the model as it really
// compiles, which finds a faulty fusion.
#include <algorithm>
#include <set>

#include "commands/commands.h"
#include "commands/difference.h"
#include "commands/faulty_workload.h"
#include "commands/workloads.h"
#include "inputs/inputs.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

using Names = std::vector<std::string>;

/// Makes more of the network's tensors outputs.
Network Expose(Network network, const Names& exposed) {
  const std::vector<Port> outputs = network.Outputs();
  for (const std::string& name : exposed) {
    if (std::ranges::count(outputs, name, &Port::name) == 0) {
      network.AddOutput(name, network.FindTensor(name));
    }
  }
  return network;
}

/// The chosen back ends follow `reference`, which then rounds 16-bit floats where they do.
CompileOptions ReferenceOptions(const CompileOptions& chosen) {
  CompileOptions options{.backends = chosen.backends, .optimize = false};
  std::erase(options.backends, "reference");
  options.backends.insert(options.backends.begin(), "reference");
  options.backend_directories = chosen.backend_directories;
  options.devices = chosen.devices;
  options.max_memory_bytes = chosen.max_memory_bytes;
  return options;
}

struct Finding {
  std::string tensor;
  std::string detail;
};

struct Verdict {
  std::optional<Finding> divergence;
  /// The first, if it comes no later than the divergence.
  std::optional<Finding> non_finite;
  double relative_error = 0;
};

class Comparison {
 public:
  explicit Comparison(const Arguments& arguments) : arguments_(arguments) {}

  void Execute() const {
    const Verdict layers = Check(RunExposed(arguments_.compile), tensors_);
    Report("Layer by layer", tensors_.size(), "tensor", layers);
    if (layers.divergence) {
      Fail("layer {} diverges from the reference; --pin it to 'reference' to go on without it",
           LayerOf(layers.divergence->tensor));
    }
    CheckAsCompiled();
    if (layers.non_finite) {
      Fail("layer {} turns non-finite, on the reference too; check the model and its inputs",
           LayerOf(layers.non_finite->tensor));
    }
  }

 private:
  Context RunExposed(const CompileOptions& options) const {
    return FirstRun(Compile(Expose(network_, tensors_), options), inputs_, arguments_);
  }

  Verdict Check(const Context& trial, const Names& names) const {
    Verdict verdict;
    for (const std::string& name : names) {
      const Difference difference =
          Judge(trial.Output(name), reference_.Output(name), arguments_.tolerance);
      verdict.relative_error = std::max(verdict.relative_error, difference.relative_error);
      if (!verdict.non_finite && !difference.non_finite.empty()) {
        verdict.non_finite = {name, difference.non_finite};
      }
      if (!difference.divergence.empty()) {
        verdict.divergence = {name, difference.divergence};
        break;
      }
    }
    return verdict;
  }

  std::string LayerOf(const std::string& tensor) const {
    const std::vector<SourceLayer> sources = SourcesOf(tensor);
    return sources.empty() ? Format("'{}'", tensor) : Describe(sources);
  }

  /// None for an output that no layer computes.
  std::vector<SourceLayer> SourcesOf(const std::string& tensor) const {
    return computed_.contains(tensor) ? network_.SourcesOf(network_.FindTensor(tensor))
                                      : std::vector<SourceLayer>();
  }

  void Report(std::string_view title, size_t count, std::string_view noun,
              const Verdict& verdict) const {
    if (verdict.divergence) {
      PrintLine(Format("{}: diverges at layer {}", title, LayerOf(verdict.divergence->tensor)));
      PrintLine(
          Format("  tensor '{}': {}", verdict.divergence->tensor, verdict.divergence->detail));
    } else {
      PrintLine(Format("{}: agrees with the reference in {} (largest relative error {:.2g})", title,
                       Counted(count, noun), verdict.relative_error));
    }
    if (verdict.non_finite) {
      PrintLine(Format("  first non-finite at layer {}", LayerOf(verdict.non_finite->tensor)));
      PrintLine(
          Format("  tensor '{}': {}", verdict.non_finite->tensor, verdict.non_finite->detail));
    }
  }

  void CheckAsCompiled() const {
    Names outputs;
    for (const Port& port : network_.Outputs()) {
      outputs.push_back(port.name);
    }
    const Engine engine = Compile(network_, arguments_.compile);
    Verdict verdict = Check(FirstRun(engine, inputs_, arguments_), outputs);
    verdict.non_finite.reset();
    Report("As compiled", outputs.size(), "output", verdict);
    if (verdict.divergence) {
      BlameWorkload(engine);
    }
  }

  [[noreturn]] void BlameWorkload(const Engine& engine) const {
    std::vector<ExpectedTensor> expected;
    expected.reserve(tensors_.size());
    for (const std::string& name : tensors_) {
      expected.push_back({name, SourcesOf(name), reference_.Output(name)});
    }
    const auto fault = FindFaultyWorkload(engine, inputs_, expected, arguments_);
    if (!fault) {
      Fail(
          "the model diverges from the reference as compiled, and no workload could be singled "
          "out; --pin layers to 'reference' to narrow it down");
    }
    const std::string operators = Join(fault->workload.operators, "+");
    PrintLine(Format("Workload by workload: diverges at {}", operators));
    PrintLine(Format("  tensor '{}': {}", fault->tensor, fault->divergence));
    Fail(
        "the workload {} on '{}' diverges from the reference, though its layers agree when run "
        "apart: {}",
        operators, fault->workload.backend, Describe(fault->workload.sources));
  }

  const Arguments& arguments_;
  Network network_ = LoadModel(arguments_);
  std::vector<Tensor> inputs_ = LoadInputs(network_, arguments_, MissingInputs::Generate);
  Names tensors_ = network_.TensorNames();
  std::set<std::string> computed_{tensors_.begin(), tensors_.end()};
  Context reference_ = RunExposed(ReferenceOptions(arguments_.compile));
};

}  // namespace

void CompareCommand(const Arguments& arguments) {
  Comparison(arguments).Execute();
}

}  // namespace tenon::cli
