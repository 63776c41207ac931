#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <tuple>
#include <utility>

#include "commands/commands.h"
#include "inputs/conversion.h"
#include "inputs/files.h"
#include "inputs/inputs.h"
#include "inputs/labels.h"
#include "reports/output_folder.h"
#include "reports/table.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

/// How many classes --labels prints without --top.
constexpr int kDefaultTop = 5;
constexpr size_t kValuesInSummary = 8;
constexpr int kDigits = 6;

struct Output {
  std::string name;
  TensorView values;
};

/// Of a tensor's finite values.
struct Statistics {
  Exact least = std::numeric_limits<Exact>::infinity();
  Exact greatest = -least;
  Exact sum = 0;
  int64_t count = 0;

  void Add(Exact value) {
    if (std::isfinite(value)) {
      least = std::min(least, value);
      greatest = std::max(greatest, value);
      sum += value;
      ++count;
    }
  }

  std::string Describe(const TensorInfo& info) const {
    std::vector<std::string> parts;
    if (count > 0) {
      parts.push_back(Format("min {}, mean {:.{}g}, max {}", FormatValue(least, info, kDigits),
                             static_cast<double>(sum / count), kDigits,
                             FormatValue(greatest, info, kDigits)));
    }
    if (const int64_t not_finite = info.shape.ElementCount() - count; not_finite > 0) {
      parts.push_back(Format("{} not finite", not_finite));
    }
    return Join(parts);
  }
};

void PrintSummary(const Output& output) {
  const TensorInfo& info = output.values.Info();
  PrintLine(Format("{}: {}{}", output.name, ToString(info),
                   info.quantization ? ", dequantized by " + ToString(info.quantization) : ""));
  std::vector<std::string> first;
  Statistics statistics;
  ForEachValue(output.values, [&](Exact value) {
    if (first.size() < kValuesInSummary) {
      first.push_back(FormatValue(value, info, kDigits));
    }
    statistics.Add(value);
  });
  const bool is_cut = info.shape.ElementCount() > std::ssize(first);
  PrintLine(Format("  [{}{}]", Join(first), is_cut ? ", ..." : ""));
  if (is_cut) {
    PrintLine("  " + statistics.Describe(info));
  }
}

/// The number of classes in [classes], [batch, classes] or [batch, classes, 1, 1]; 0 for an output
/// that is not a list of scores.
size_t ClassCount(const Shape& shape) {
  if (shape.Rank() == 0 || shape.ElementCount() == 0) {
    return 0;
  }
  const int64_t count = shape.ElementCount() / (shape.Rank() > 1 ? shape[0] : 1);
  const int64_t longest =
      *std::max_element(shape.begin() + (shape.Rank() > 1 ? 1 : 0), shape.end());
  return count == longest ? count : 0;
}

struct Score {
  Exact value = 0;
  size_t index = 0;

  /// The better one is less. NaN ranks first, so that it cannot hide below the cut. Ties keep their
  /// order.
  bool operator<(const Score& other) const { return Rank() < other.Rank(); }

  std::tuple<bool, Exact, size_t> Rank() const {
    const bool is_number = !std::isnan(value);
    return {is_number, is_number ? -value : 0, index};
  }
};

void PrintScores(const std::set<Score>& scores, const TensorInfo& info,
                 const std::vector<std::string>& labels) {
  std::vector<Row> rows;
  rows.reserve(scores.size());
  for (const auto& [value, index] : scores) {
    // fmt 9 miscounts the decimals of a long double that is tiny or rounds up.
    const std::string text =
        IsWhole(info) ? FormatValue(value, info, 0) : Format("{:.4f}", static_cast<double>(value));
    rows.push_back({text, std::to_string(index), labels.empty() ? "" : labels[index]});
  }
  PrintTable({{.align = Align::Right}, {.align = Align::Right}, {}}, std::move(rows));
}

void PrintClasses(const Output& output, size_t top, const std::vector<std::string>& labels,
                  bool has_title) {
  const size_t classes = ClassCount(output.values.GetShape());
  const bool is_batch = std::cmp_greater(output.values.GetShape().ElementCount(), classes);
  std::set<Score> best;
  size_t item = 0;
  size_t index = 0;
  ForEachValue(output.values, [&](Exact value) {
    if (const Score score{value, index}; best.size() < top) {
      best.insert(score);
    } else if (score < *best.rbegin()) {
      best.erase(std::prev(best.end()));
      best.insert(score);
    }
    if (++index < classes) {
      return;
    }
    if (is_batch) {
      PrintLine(Format("{}[{}]:", output.name, item++));
    } else if (has_title) {
      PrintLine(output.name + ":");
    }
    PrintScores(std::exchange(best, {}), output.values.Info(), labels);
    index = 0;
  });
}

[[noreturn]] void FailToClassify(const std::vector<Output>& outputs, const Arguments& arguments,
                                 size_t label_count) {
  std::vector<std::string> descriptions;
  for (const Output& output : outputs) {
    if (const size_t classes = ClassCount(output.values.GetShape()); classes > 0) {
      Fail("{}: there are {}, but output '{}' has {} classes; {}", arguments.labels->string(),
           Counted(label_count, "label"), output.name, classes,
           label_count == classes + 1 ? "if the first line is a background class, remove it"
                                      : "give a file with one line for each class");
    }
    descriptions.push_back(Format("'{}' is {}", output.name, ToString(output.values.Info())));
  }
  Fail("no output is a list of class scores ({}); use --output-dir instead of --top and --labels",
       Join(descriptions));
}

/// Ranks the outputs that are class scores and match the labels, and summarises the others.
void PrintRanked(const std::vector<Output>& outputs, const Arguments& arguments,
                 const std::vector<std::string>& labels) {
  const auto is_scores = [&](const Output& output) {
    const size_t classes = ClassCount(output.values.GetShape());
    return classes > 0 && (!arguments.labels || classes == labels.size());
  };
  if (std::ranges::none_of(outputs, is_scores)) {
    FailToClassify(outputs, arguments, labels.size());
  }
  for (const Output& output : outputs) {
    if (is_scores(output)) {
      PrintClasses(output, arguments.top.value_or(kDefaultTop), labels, outputs.size() > 1);
    } else {
      PrintSummary(output);
    }
  }
}

}  // namespace

void RunCommand(const Arguments& arguments) {
  Network network = LoadModel(arguments);
  for (const std::string& name : arguments.extra_tensors) {
    network.AddOutput(name, network.FindTensor(name));
  }
  const std::vector<Tensor> inputs = LoadInputs(network, arguments, MissingInputs::Refuse);
  const std::vector<std::string> labels =
      arguments.labels ? ParseFile(*arguments.labels, ParseLabels) : std::vector<std::string>();
  std::optional<OutputFolder> folder;
  if (arguments.output_directory) {
    folder.emplace(*arguments.output_directory, network.Outputs().size(),
                   SourceFiles(network, arguments));
  }

  const Engine engine = Compile(network, arguments.compile);
  const Context context = FirstRun(engine, inputs, arguments);
  std::vector<Output> outputs;
  for (const Port& port : engine.Outputs()) {
    outputs.push_back({port.name, context.Output(outputs.size())});
  }

  if (folder) {
    folder->Write(context);
  }
  if (arguments.top || arguments.labels) {
    PrintRanked(outputs, arguments, labels);
  } else if (!folder) {
    std::ranges::for_each(outputs, PrintSummary);
  }
}

}  // namespace tenon::cli
