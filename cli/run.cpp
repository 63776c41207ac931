#include <algorithm>
#include <cmath>
#include <limits>
#include <numeric>
#include <tuple>

#include "commands.h"
#include "conversion.h"
#include "files.h"
#include "inputs.h"
#include "labels.h"
#include "model.h"
#include "output_folder.h"
#include "table.h"
#include "text.h"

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

/// Calls `visit` with every value, converting a piece at a time: a value as `Exact` takes 16 bytes.
void ForEachValue(const TensorView& tensor, const auto& visit) {
  constexpr int64_t kPiece = int64_t{1} << 18;
  if (tensor.Info().quantization.IsPerAxis()) {
    std::ranges::for_each(ExactValues(tensor), visit);
    return;
  }
  const int64_t count = tensor.GetShape().ElementCount();
  for (int64_t first = 0; first < count; first += kPiece) {
    TensorInfo piece = tensor.Info();
    piece.shape = {std::min(kPiece, count - first)};
    const void* data = static_cast<const std::byte*>(tensor.Data()) + first * SizeOf(piece.type);
    std::ranges::for_each(ExactValues({data, piece}), visit);
  }
}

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
                             sum / count, kDigits, FormatValue(greatest, info, kDigits)));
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

void PrintBest(std::span<const Exact> scores, int decimals, size_t top,
               const std::vector<std::string>& labels) {
  std::vector<size_t> order(scores.size());
  std::iota(order.begin(), order.end(), 0);
  // NaN ranks first, so that it cannot hide below the cut. Ties keep their order.
  const auto rank = [&](size_t index) {
    const bool is_number = !std::isnan(scores[index]);
    return std::tuple(is_number, is_number ? -scores[index] : 0, index);
  };
  std::ranges::sort(order, {}, rank);
  order.resize(std::min(top, order.size()));
  std::vector<Row> rows;
  rows.reserve(order.size());
  for (const size_t index : order) {
    rows.push_back({Format("{:.{}f}", scores[index], decimals), std::to_string(index),
                    labels.empty() ? "" : labels[index]});
  }
  PrintTable({{.align = Align::Right}, {.align = Align::Right}, {}}, rows);
}

void PrintClasses(const Output& output, size_t top, const std::vector<std::string>& labels,
                  bool has_title) {
  const std::vector<Exact> scores = ExactValues(output.values);
  const int decimals = IsWhole(output.values.Info()) ? 0 : 4;
  const size_t classes = ClassCount(output.values.GetShape());
  for (size_t start = 0; start < scores.size(); start += classes) {
    if (scores.size() > classes) {
      PrintLine(Format("{}[{}]:", output.name, start / classes));
    } else if (has_title) {
      PrintLine(output.name + ":");
    }
    PrintBest(std::span(scores).subspan(start, classes), decimals, top, labels);
  }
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
  const std::vector<Tensor> inputs = LoadInputs(network, arguments.inputs, MissingInputs::Refuse);
  const std::vector<std::string> labels =
      arguments.labels ? ParseFile(*arguments.labels, ParseLabels) : std::vector<std::string>();
  std::optional<OutputFolder> folder;
  if (arguments.output_directory) {
    folder.emplace(*arguments.output_directory, network.Outputs().size(),
                   SourceFiles(network, arguments));
  }

  const Engine engine = Compile(network, arguments.compile);
  Context context = engine.CreateContext();
  SetInputs(context, inputs);
  context.Run(arguments.NextRun());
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
