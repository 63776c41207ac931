// thread_shares COUNTS MODEL[=SHAPE]...
//
// Counts the instructions in each thread's share of a run, for more threads than the machine may
// have. It runs under callgrind, whose output file is COUNTS. The linker sends every parallel loop
// here, where the shares that the pool would deal out are run one after another.
#include <valgrind/callgrind.h>

#include <algorithm>
#include <fstream>
#include <iostream>
#include <sstream>

#include "base/format.h"
#include "tenon/tenon.h"

namespace tenon {
namespace {

/// Instructions in one run.
struct Counts {
  double outside_loops = 0;
  double inside_loops = 0;
  /// Summed over the loops: the longest share, and the mean of those that have a task.
  double longest = 0;
  double mean = 0;
};

struct Counter {
  /// Since the last call.
  double Take() {
    CALLGRIND_DUMP_STATS;
    const std::string path = Format("{}.{}", file, ++dumps);
    std::ifstream dump(path);
    std::string word;
    while (dump >> word && word != "summary:") {
    }
    double count = 0;
    if (!(dump >> count)) {
      throw std::runtime_error("callgrind wrote no count to " + path);
    }
    std::filesystem::remove(path);
    CALLGRIND_ZERO_STATS;
    return count;
  }

  std::string file;
  int dumps = 0;
  /// Null while nothing is counted.
  Counts* counts = nullptr;
};

Counter counter;

Shape ParseShape(const std::string& text) {
  Shape shape;
  std::istringstream sizes(text);
  for (std::string size; std::getline(sizes, size, 'x');) {
    shape.Append(std::stoll(size));
  }
  return shape;
}

/// Prints a row of the table. Every input is zero, and has `shape` if that is not empty.
void Report(const std::filesystem::path& model, const std::string& shape) {
  const Network network = Network::Load(model);
  double least_arena = 0;
  std::cout << "| `" << (model.stem() == "model" ? model.parent_path() : model).stem().string()
            << "` |";
  for (const int threads : {1, 4, 8, 16}) {
    const Engine engine = Compile(network, {.threads = threads});
    Context context = engine.CreateContext();
    std::vector<Tensor> inputs;
    std::vector<Shape> shapes;
    for (const Port& port : engine.Inputs()) {
      TensorInfo info = port.info;
      info.shape = shape.empty() ? info.shape : ParseShape(shape);
      inputs.emplace_back(info);
      shapes.push_back(info.shape);
      context.SetInput(inputs.size() - 1, inputs.back().View());
    }
    context.Prepare(shapes);
    const auto arena = static_cast<double>(context.GetMemoryUsage().arena_bytes);
    if (threads == 1) {
      least_arena = arena;
      continue;
    }
    Counts counts;
    CALLGRIND_START_INSTRUMENTATION;
    counter.Take();
    counter.counts = &counts;
    context.Run();
    counter.counts = nullptr;
    counts.outside_loops += counter.Take();
    CALLGRIND_STOP_INSTRUMENTATION;
    std::cout << Format(
        " {:.2f} | {:.1f} | {:.2f} |", counts.longest / counts.mean,
        (counts.outside_loops + counts.inside_loops) / (counts.outside_loops + counts.longest),
        arena / least_arena);
  }
  std::cout << '\n' << std::flush;
}

}  // namespace

/// `ThreadPool::Run`.
void RunShares(const ThreadPool& pool, int64_t count, const void* task,
               void (*call)(const void*, int64_t, int)) asm("__wrap_" TENON_LOOP_SYMBOL);

void RunShares(const ThreadPool& pool, int64_t count, const void* task,
               void (*call)(const void*, int64_t, int)) {
  Counts* counts = count > 1 && pool.Size() > 1 ? counter.counts : nullptr;
  if (counts != nullptr) {
    counts->outside_loops += counter.Take();
  }
  const auto threads = static_cast<int>(std::min<int64_t>(count, pool.Size()));
  double longest = 0;
  int64_t index = 0;
  for (int thread = 0; thread < threads; ++thread) {
    for (int64_t left = count / threads + (thread < count % threads ? 1 : 0); left > 0; --left) {
      call(task, index++, thread);
    }
    if (counts != nullptr) {
      const double share = counter.Take();
      longest = std::max(longest, share);
      counts->inside_loops += share;
      counts->mean += share / threads;
    }
  }
  if (counts != nullptr) {
    counts->longest += longest;
  }
}

}  // namespace tenon

int main(int argc, char** argv) try {
  if (argc < 3) {
    throw std::runtime_error("name a model");
  }
  tenon::counter.file = argv[1];
  std::cout << "| Model | 4: longest | speed-up | arena | 8: longest | speed-up | arena "
               "| 16: longest | speed-up | arena |\n|---|--:|--:|--:|--:|--:|--:|--:|--:|--:|\n";
  for (const std::string argument : std::span(argv + 2, argv + argc)) {
    const size_t mark = argument.find('=');
    tenon::Report(argument.substr(0, mark),
                  mark == std::string::npos ? "" : argument.substr(mark + 1));
  }
  return 0;
} catch (const std::exception& error) {
  std::cerr << "bench/threads: " << error.what() << '\n';
  return 1;
}
