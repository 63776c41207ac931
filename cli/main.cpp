// The command line's grammar and exit statuses. CLI11 is slow to compile, so it stays in this file.
#include <CLI/CLI.hpp>

#include <clocale>
#include <cmath>
#include <csignal>

#include "commands/commands.h"
#include "reports/text.h"
#include "tenon/option_table.h"
#include "tenon/version.h"

namespace tenon::cli {
namespace {

using Text = const std::string&;

constexpr int kFailure = 1;
constexpr int kWrongUsage = 2;

template <class... Args>
[[noreturn]] void FailUsage(fmt::format_string<Args...> pattern, Args&&... arguments) {
  throw CLI::ValidationError(Format(pattern, std::forward<Args>(arguments)...));
}

std::chrono::nanoseconds ParseTimeout(Text text) {
  // The clock's range is 292 years.
  constexpr double kLongest = 1e9;
  const double seconds = ParseNumber<double>(text).value_or(0);
  if (seconds <= 0) {
    FailUsage("--timeout takes a number of seconds above 0, not '{}'", text);
  }
  return std::chrono::nanoseconds(std::llround(std::min(seconds, kLongest) * 1e9));
}

void AppendNumbers(Text text, std::string_view option, std::vector<double>& numbers) {
  const std::vector<double> given = ParseNumbers(text);
  if (given.empty()) {
    FailUsage("{} takes numbers with commas between them, not '{}'", option, text);
  }
  numbers.insert(numbers.end(), given.begin(), given.end());
}

PixelScaling ParsePixelRange(Text text) {
  const std::span<const PixelScaling> ranges = NamedPixelRanges();
  const auto range = std::ranges::find(ranges, text, &PixelScaling::name);
  if (range == ranges.end()) {
    FailUsage("--pixel-range takes {}, not '{}'", ListPixelRanges(), text);
  }
  return *range;
}

ShapeArgument ParseShape(Text text) {
  const size_t equals = text.rfind('=');
  const bool is_named = equals != std::string::npos;
  ShapeArgument argument{is_named ? text.substr(0, equals) : "", {}};
  const std::string sizes = text.substr(is_named ? equals + 1 : 0);
  for (const std::string& part : sizes.empty() ? std::vector<std::string>() : Split(sizes, 'x')) {
    const std::optional<int64_t> size = ParseNumber<int64_t>(part);
    if (!size || *size < 0 || argument.shape.Rank() == Shape::kMaxRank) {
      FailUsage("--shape takes up to {} sizes, as in NAME=1x3x224x224, not '{}'", Shape::kMaxRank,
                text);
    }
    argument.shape.Append(*size);
  }
  return argument;
}

/// Adds "KEY=VALUE" to a map.
template <class Value>
void AddEntry(Text text, const OptionInfo& info, std::map<std::string, Value>& map) {
  // The names of devices and of layers may hold '=', and those of back ends do not.
  const size_t equals = std::is_same_v<Value, DeviceChoice> ? text.find('=') : text.rfind('=');
  if (equals == std::string::npos || equals == 0 || equals + 1 == text.size()) {
    FailUsage("{} takes {}, not '{}'", info.flag, info.value, text);
  }
  if (!map.emplace(text.substr(0, equals), Value{text.substr(equals + 1)}).second) {
    FailUsage("{} names '{}' twice", info.flag, text.substr(0, equals));
  }
}

/// Reads an option's value into a member, whose type gives the grammar.
template <class T>
void Store(Text text, const OptionInfo& info, T& member) {
  if constexpr (requires { member.has_value(); }) {
    Store(text, info, member.emplace());
  } else if constexpr (std::is_integral_v<T>) {
    // A bound of 0 bytes would stand for none.
    const int least = std::max(info.least, std::is_same_v<T, size_t> ? 1 : 0);
    const std::optional<T> count = ParseNumber<T>(text);
    if (!count || std::cmp_less(*count, least)) {
      FailUsage("{} takes a whole number of {} or more, not '{}'", info.flag, least, text);
    }
    member = *count;
  } else if constexpr (std::is_convertible_v<std::string, T>) {
    member = text;
  } else if constexpr (std::is_same_v<T, std::vector<std::string>>) {
    member = Split(text, ',');
  } else if constexpr (std::is_same_v<T, std::vector<std::filesystem::path>>) {
    member.emplace_back(text);
  } else if constexpr (std::is_same_v<T, std::map<std::string, Shape>>) {
    const auto [name, shape] = ParseShape(text);
    member[name] = shape;
  } else {
    AddEntry(text, info, member);
  }
}

/// Adds options to one command. Their values arrive as text, in the order given.
class Options {
 public:
  using Take = std::function<void(const std::string&)>;

  explicit Options(CLI::App* command) : command_(command) {}

  CLI::Option* Once(const char* name, const char* value, const char* help, Take take) const {
    const auto take_all = [take = std::move(take)](const CLI::results_t& values) {
      std::ranges::for_each(values, take);
      return true;
    };
    return command_->add_option(name, take_all, help)->type_name(value);
  }

  CLI::Option* Repeated(const char* name, const char* value, const char* help, Take take) const {
    return Once(name, value, help, std::move(take))->take_all();
  }

  /// A repeated option that also takes several values at a time.
  CLI::Option* List(const char* name, const char* value, const char* help, Take take) const {
    return Repeated(name, value, help, std::move(take))->expected(1, -1)->allow_extra_args();
  }

  CLI::Option* Flag(const char* name, const char* help, bool& flag, bool value = true) const {
    return command_->add_flag_callback(name, [&flag, value] { flag = value; }, help);
  }

  /// An option that `Store` reads. A count must be 1 or more.
  CLI::Option* Value(const char* name, const char* value, const char* help, auto& member) const {
    return Value({name, name, value, help, 1}, member);
  }

  /// Adds the flag of a row in a table of options, if it has one.
  template <class T>
  void operator()(const OptionInfo& info, T& member) const {
    if (info.flag == nullptr) {
      return;
    }
    if constexpr (std::is_same_v<T, bool>) {
      Flag(info.flag, info.help, member, !member);
    } else if constexpr (std::is_same_v<T, std::vector<std::filesystem::path>> ||
                         requires { typename T::mapped_type; }) {
      Value(info, member)->take_all();
    } else {
      Value(info, member);
    }
  }

  /// A flag that stands for a required option, and excludes all the options so far.
  void FlagInPlaceOf(const char* required, const char* name, const char* help, bool& flag) const {
    const std::vector<CLI::Option*> earlier = command_->get_options();
    CLI::Option* replaced = command_->get_option(required);
    const auto set = [&flag, replaced] {
      flag = true;
      replaced->required(false);
    };
    CLI::Option* option = command_->add_flag_callback(name, set, help);
    for (CLI::Option* other : earlier) {
      if (other != command_->get_help_ptr()) {
        option->excludes(other);
      }
    }
  }

 private:
  CLI::Option* Value(const OptionInfo& info, auto& member) const {
    return Once(info.flag, info.value, info.help,
                [info, &member](Text text) { Store(text, info, member); });
  }

  CLI::App* command_;
};

void AddModelOptions(const Options& options, Arguments& arguments) {
  options.Value("MODEL", "", "A TFLite, ONNX or Arm NN file", arguments.model)->required();
  ForEachLoadOption(options, arguments.load);
  ForEachOption(options, arguments.compile);
  arguments.compile.on_tuning = [](int done, int total) { PrintProgress("tuning", done, total); };
}

void AddShapeOption(const Options& options, InputArguments& inputs) {
  options.Repeated("--shape", "[NAME=]1x3x224x224",
                   "Fill in an input's unknown dimensions; or a named one, as in length=128",
                   [&](Text text) { inputs.shapes.push_back(ParseShape(text)); });
}

void AddScalingOptions(const Options& options, PixelScaling& scaling) {
  const std::string help = "The range that the model takes images in: " + ListPixelRanges();
  CLI::Option* range = options.Once("--pixel-range", "NAME", help.c_str(),
                                    [&](Text text) { scaling = ParsePixelRange(text); });
  range->excludes(options.List("--mean", "M[,M,M]",
                               "Or subtract this from an image's samples, which are 0 to 255",
                               [&](Text text) { AppendNumbers(text, "--mean", scaling.mean); }));
  range->excludes(options.List("--std", "S[,S,S]", "Then divide them by this", [&](Text text) {
    AppendNumbers(text, "--std", scaling.deviation);
    if (std::ranges::count(scaling.deviation, 0.0) > 0) {
      FailUsage("--std divides, so it cannot be 0");
    }
  }));
}

void AddInputOptions(const Options& options, Arguments& arguments) {
  InputArguments& inputs = arguments.inputs;
  options.List("--input", "[NAME=]FILE",
               "A .npy, PNG, JPEG, BMP or WAV file for an input; or its values, as in ids=1,2,3",
               [&](Text text) { inputs.sources.push_back(text); });
  AddShapeOption(options, inputs);
  AddScalingOptions(options, inputs.scaling);
  options.Value("--sample-rate", "HZ", "The model's rate, to which a WAV file is resampled",
                inputs.sample_rate);
  options.Once("--timeout", "SECONDS", "Stop a run that takes longer",
               [&](Text text) { arguments.timeout = ParseTimeout(text); });
}

void AddRunOptions(const Options& options, Arguments& arguments) {
  AddModelOptions(options, arguments);
  AddInputOptions(options, arguments);
  options.Value("--output-dir", "DIR", "Write output_0.npy, output_1.npy, ... here",
                arguments.output_directory);
  options.Value("--top", "K", "Print the K best classes", arguments.top);
  options.Value("--labels", "FILE", "Class names, one on each line", arguments.labels);
  options.Repeated("--tensor", "NAME", "Make one of the model's tensors a further output",
                   [&](Text text) { arguments.extra_tensors.push_back(text); });
}

void AddTimingOptions(const Options& options, Arguments& arguments) {
  AddModelOptions(options, arguments);
  AddInputOptions(options, arguments);
  options.Value("--runs", "N", "How many runs to time", arguments.runs);
}

void AddBenchOptions(const Options& options, Arguments& arguments) {
  AddTimingOptions(options, arguments);
  options.FlagInPlaceOf("MODEL", "--kernels",
                        "Check and time this processor's kernels, with no MODEL",
                        arguments.kernels);
  options.Flag("--json", "Print JSON", arguments.json);
}

void AddInspectOptions(const Options& options, Arguments& arguments) {
  AddModelOptions(options, arguments);
  AddShapeOption(options, arguments.inputs);
  CLI::Option* json = options.Flag("--json", "Print JSON", arguments.json);
  options.Flag("--dot", "Print the graph for Graphviz", arguments.dot)->excludes(json);
}

void AddProfileOptions(const Options& options, Arguments& arguments) {
  AddTimingOptions(options, arguments);
  options.Value("--trace", "FILE", "Write a trace that Perfetto opens", arguments.trace);
  options.Value("--html", "FILE", "Write a page with the graph, the times and the arena",
                arguments.html);
}

void AddCompareOptions(const Options& options, Arguments& arguments) {
  AddModelOptions(options, arguments);
  AddInputOptions(options, arguments);
  options.Once("--tolerance", "T", "The error allowed, as a share of a tensor's largest value",
               [&](Text text) {
                 arguments.tolerance = ParseNumber<double>(text);
                 if (arguments.tolerance.value_or(-1) < 0) {
                   FailUsage("--tolerance takes a number of 0 or more, not '{}'", text);
                 }
               });
}

void AddDevicesOptions(const Options& options, Arguments& arguments) {
  const auto add = [&](const OptionInfo& info, auto& member) {
    if (info.name == std::string_view("backend_directories")) {
      options(info, member);
    }
  };
  ForEachOption(add, arguments.compile);
}

struct Command {
  const char* name;
  const char* help;
  void (*add_options)(const Options& options, Arguments& arguments);
  void (*execute)(const Arguments& arguments);
};

constexpr auto kCommands = std::to_array<Command>({
    {"run", "Run a model on arrays, images or sounds", AddRunOptions, RunCommand},
    {"bench", "Measure a model's speed, start-up and memory", AddBenchOptions, BenchCommand},
    {"inspect", "Show a model's inputs, outputs, operators, placement and memory",
     AddInspectOptions, InspectCommand},
    {"profile", "Time each workload", AddProfileOptions, ProfileCommand},
    {"compare", "Find the first layer that differs from the reference back end", AddCompareOptions,
     CompareCommand},
    {"devices", "List the back ends, and why any is unavailable", AddDevicesOptions,
     DevicesCommand},
});

int Execute(int argc, char** argv) {
  Arguments arguments;
  CLI::App app("Runs TFLite, ONNX and Arm NN models.", "tenon");
  app.set_version_flag("--version", Format("tenon {}", Version()), "Print the version and exit");
  app.require_subcommand(0, 1);
  for (const Command& command : kCommands) {
    CLI::App* parser = app.add_subcommand(command.name, command.help);
    command.add_options(Options(parser), arguments);
    parser->callback([&] { command.execute(arguments); });
  }
  try {
    app.parse(argc, argv);
    if (app.get_subcommands().empty()) {
      FailUsage("a command is required");
    }
  } catch (const CLI::CallForVersion& version) {
    PrintLine(version.what());
  } catch (const CLI::Success&) {
    PrintDocument(app.help());
  } catch (const CLI::ParseError& error) {
    const auto chosen = app.get_subcommands();
    PrintMessage(Format("{}; see 'tenon {}--help'", error.what(),
                        chosen.empty() ? "" : chosen.front()->get_name() + " "));
    return kWrongUsage;
  }
  FinishPrinting();
  return 0;
}

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  // Names in models are UTF-8 whatever the user's locale is.
  std::setlocale(LC_CTYPE, "C.UTF-8");
  // A file-size limit is then a failed write, with a message.
  std::signal(SIGXFSZ, SIG_IGN);
  try {
    return tenon::cli::Execute(argc, argv);
  } catch (const std::bad_alloc&) {
    std::fputs("tenon: out of memory; use a smaller model or smaller inputs\n", stderr);
  } catch (const std::exception& error) {
    std::fflush(stdout);
    tenon::cli::PrintMessage(error.what());
  }
  return tenon::cli::kFailure;
}
