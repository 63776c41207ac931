// Tenon's side of a benchmark. worker.py describes the arguments and the protocol.
#include <algorithm>
#include <cmath>
#include <cstdio>
#include <string>

#include "files.h"
#include "inputs.h"
#include "npy.h"
#include "tenon/version.h"
#include "text.h"
#include "timing.h"

namespace tenon::cli {
namespace {

void Reply(const std::string& line) {
  PrintLine(line);
  FinishPrinting();
}

void Serve(const std::filesystem::path& model, int threads, const std::filesystem::path& inputs,
           const std::filesystem::path& outputs) {
  const Engine engine = Compile(Network::Load(model), {.threads = threads});
  InputArguments arguments;
  for (size_t index = 0; index < engine.Inputs().size(); ++index) {
    arguments.files.push_back(inputs / Format("input_{}.npy", index));
  }
  const std::vector<Tensor> tensors = LoadInputs(engine.Inputs(), arguments, MissingInputs::Refuse);
  Context context = engine.CreateContext();
  SetInputs(context, tensors);
  context.Run();
  for (size_t index = 0; index < engine.Outputs().size(); ++index) {
    WriteFile(outputs / Format("output_{}.npy", index), EncodeNpy(context.Output(index)));
  }
  Reply(Format("{} ({})", Version(), engine.GetPlacement().backends.at(0).description));

  for (double length = 0; std::scanf("%lf", &length) == 1;) {
    double least = INFINITY;
    const Stopwatch turn;
    do {
      const Stopwatch run;
      SetInputs(context, tensors);
      context.Run();
      least = std::min(least, run.ElapsedMilliseconds());
    } while (turn.ElapsedMilliseconds() < length);
    Reply(Format("{}", least));
  }
}

}  // namespace
}  // namespace tenon::cli

int main(int argc, char** argv) {
  if (argc != 5) {
    std::fputs("usage: tenon_bench_worker MODEL THREADS INPUTS OUTPUTS\n", stderr);
    return 2;
  }
  try {
    tenon::cli::Serve(argv[1], std::stoi(argv[2]), argv[3], argv[4]);
  } catch (const std::exception& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return 1;
  }
  return 0;
}
