#include "options.h"

#include <CLI/CLI.hpp>

#include <algorithm>
#include <iostream>

#include "reports/text.h"

namespace execute_network {
namespace {

using namespace tenon::cli;

struct ReplacedFlag {
  const char* names;
  const char* advice;
};

constexpr const char* kUseProfile = "use -e, or `tenon profile MODEL --trace FILE`";
constexpr const char* kUseTensor = "use `tenon run MODEL --tensor NAME`";
constexpr const char* kUseInspect = "use `tenon inspect MODEL`";
constexpr const char* kUseCache = "use `tenon run MODEL --cache-dir DIR`";
constexpr const char* kUseTuning = "use `tenon run MODEL --tune --cache-dir DIR`";
constexpr const char* kUseThreads =
    "use `tenon bench MODEL --threads N`, or give each thread of a program its own "
    "IRuntime::CreateWorkingMemHandle";
constexpr const char* kTypesAreKnown =
    "leave it out, as types come from the model; `tenon inspect MODEL` shows them";
constexpr const char* kShapesAreInferred =
    "leave it out, as shapes are always inferred; `tenon inspect MODEL` shows them";
constexpr const char* kBuffersAreReused =
    "leave it out, as every iteration uses the same buffers; `tenon bench MODEL` times such runs";

constexpr ReplacedFlag kReplacedFlags[] = {
    {"-f,--model-format",
     "leave it out, as the extension tells the format; `tenon run MODEL` goes by the content"},
    {"-y,--input-type", kTypesAreKnown},
    {"-z,--output-type", kTypesAreKnown},
    {"-b,--dynamic-backends-path", "use `tenon run MODEL --backend-dir DIR`"},
    {"-n,--concurrent", kUseThreads},
    {"-P,--thread-pool-size", kUseThreads},
    {"--simultaneous-iterations", kUseThreads},
    {"--infer-output-shape", kShapesAreInferred},
    {"--allow-expanded-dims", kShapesAreInferred},
    {"-l,--dequantize-output", "use `tenon run MODEL`, which prints dequantized values"},
    {"-q,--quantize-input",
     "write quantized integers in the file, or use `tenon run MODEL --input IMAGE --mean M --std "
     "S`"},
    {"-p,--print-intermediate-layers", kUseTensor},
    {"-F,--print-intermediate-layers-to-file",
     "use `tenon run MODEL --tensor NAME --output-dir DIR`"},
    {"--parse-unsupported", "use `tenon inspect MODEL`, which names every unsupported layer"},
    {"-r,--threshold-time", "use `tenon bench MODEL --json`, and check the time that it gives"},
    {"-x,--subgraph-number", "use `tenon run MODEL --signature NAME`"},
    {"-T,--tflite-executor", "leave it out, as -m and `tenon run MODEL` read TFLite themselves"},
    {"-D,--armnn-tflite-delegate",
     "leave it out, as -m and `tenon run MODEL` read TFLite themselves"},
    {"-A,--compare-with-tflite", "use `tenon compare MODEL`, which checks against `reference`"},
    {"-B,--compare-output-with-backend", "use `tenon compare MODEL --backends NAME`"},
    {"-C,--compare-output",
     "use `tenon compare MODEL`, or compare the arrays of `tenon run MODEL --output-dir DIR`"},
    {"--bf16-turbo-mode", "use --fp16-turbo-mode, or `tenon run MODEL --float16-storage`"},
    {"--save-cached-network", kUseCache},
    {"--cached-network-filepath", kUseCache},
    {"--tuning-level", kUseTuning},
    {"--tuning-path", kUseTuning},
    {"--MLGOTuningFilePath", kUseTuning},
    {"-R,--reuse-buffers", kBuffersAreReused},
    {"--import-inputs-if-aligned", kBuffersAreReused},
    {"-a,--enable-external-profiling", kUseProfile},
    {"-g,--file-only-external-profiling", kUseProfile},
    {"--file-format", kUseProfile},
    {"-j,--outgoing-capture-file", kUseProfile},
    {"-k,--incoming-capture-file", kUseProfile},
    {"--timeline-profiling", kUseProfile},
    {"-u,--counter-capture-period", kUseProfile},
    {"--output-network-details", kUseInspect},
    {"--output-network-details-only", kUseInspect},
    {"-t,--test-cases", "call ExecuteNetwork or `tenon run MODEL` once for each case"},
};

/// Drops the spaces around each item, and empty items.
std::vector<std::string> SplitList(const std::string& list, char separator) {
  std::vector<std::string> items;
  for (const std::string& item : Split(list, separator)) {
    items.emplace_back(Trim(item));
  }
  std::erase(items, "");
  return items;
}

unsigned ParseCount(const std::string& flag, const std::string& text, unsigned least) {
  const std::optional<unsigned> count = ParseNumber<unsigned>(text);
  if (!count || *count < least) {
    Fail("{} takes whole numbers from {}, not '{}'", flag, least, text);
  }
  return *count;
}

std::vector<std::vector<unsigned>> ParseShapes(std::string text) {
  std::ranges::replace(text, ' ', ',');
  std::vector<std::vector<unsigned>> shapes;
  for (const std::string& shape : SplitList(text, ':')) {
    shapes.emplace_back();
    for (const std::string& size : SplitList(shape, ',')) {
      shapes.back().push_back(ParseCount("--input-tensor-shape", size, 1));
    }
  }
  return shapes;
}

void DeclareFlags(CLI::App& app, Options& options) {
  using Text = const std::string&;
  const auto value = [&](const char* names, const char* help,
                         const std::function<void(Text)>& use) {
    return app.add_option_function<std::string>(names, use, help)->take_last();
  };
  const auto list = [&](const char* names, const char* help, std::vector<std::string>& items) {
    value(names, help, [&items](Text text) { items = SplitList(text, ','); });
  };
  app.add_option("-m,--model-path", options.model, "A .tflite, .onnx or .armnn file")->take_last();
  app.add_option(
         "-c,--compute", options.backends,
         "CpuRef, CpuAcc or GpuAcc; several in order of preference, with commas or repeated")
      ->delimiter(',');
  list("-i,--input-name", "All the inputs, with commas, in the order of -d and -s",
       options.input_names);
  list("-o,--output-name", "The outputs to show and write; by default all, sorted by name",
       options.output_names);
  list("-d,--input-tensor-data",
       "A text file for each input, or several such sets to take in turn; by default zeros",
       options.input_files);
  list("-w,--write-outputs-to-file", "A text file for each output, or several such sets",
       options.output_files);
  value("-s,--input-tensor-shape", "A shape for each name of -i, such as 1,3,8,8:1,10",
        [&](Text text) { options.input_shapes = ParseShapes(text); });
  value("-I,--iterations", "How many times to run",
        [&](Text text) { options.iterations = ParseCount("--iterations", text, 1); });
  value("--number-of-threads", "Threads for CpuAcc; by default one for each core",
        [&](Text text) { options.threads = ParseCount("--number-of-threads", text, 0); });
  app.add_flag("-N,--do-not-print-output", options.quiet, "Do not print the outputs");
  app.add_flag("-e,--event-based-profiling", options.profile, "Print a profile as JSON");
  app.add_flag("-v,--visualize-optimized-model", options.write_dot,
               "Write the graph beside the model, with the extension .dot");
  app.add_flag("--enable-fast-math", options.fast_math, "Set the back ends' FastMathEnabled");
  app.add_flag("--fp16-turbo-mode", options.float16, "Set the optimizer's ReduceFp32ToFp16");
}

/// Names all of them at once, so that a script is mended in one go.
void RefuseReplacedFlags(const std::vector<CLI::Option*>& flags) {
  std::vector<std::string> lines;
  for (size_t index = 0; index < flags.size(); ++index) {
    if (flags[index]->count() > 0) {
      const auto& [names, advice] = kReplacedFlags[index];
      lines.push_back(Format("{} is not supported: {}", names, advice));
    }
  }
  if (!lines.empty()) {
    Fail("{}", Join(lines, "\n  "));
  }
}

}  // namespace

std::optional<Options> ParseOptions(int count, const char* const* words) {
  Options options;
  CLI::App app("Runs a model on Tenon, with the flags of Arm NN's program.", "ExecuteNetwork");
  DeclareFlags(app, options);
  std::vector<CLI::Option*> replaced;
  for (const ReplacedFlag& flag : kReplacedFlags) {
    replaced.push_back(app.add_option(flag.names)->expected(0, 1)->take_last()->group(""));
  }
  bool help = count <= 1;
  try {
    app.parse(count, words);
  } catch (const CLI::CallForHelp&) {
    help = true;
  } catch (const CLI::ParseError&) {
    RefuseReplacedFlags(replaced);
    throw;
  }
  if (help) {
    std::cout << app.help();
    return std::nullopt;
  }
  RefuseReplacedFlags(replaced);
  if (options.model.empty() || options.backends.empty()) {
    Fail("--model-path (-m) and --compute (-c) are both required");
  }
  if (!options.input_shapes.empty() && options.input_shapes.size() != options.input_names.size()) {
    Fail("--input-tensor-shape needs one shape for each name of --input-name");
  }
  return options;
}

}  // namespace execute_network
