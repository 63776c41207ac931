#pragma once

#include <cstddef>
#include <filesystem>
#include <map>
#include <memory>
#include <string>
#include <vector>

#include "tenon/device.h"
#include "tenon/memory.h"
#include "tenon/thread_pool.h"

namespace tenon {

/// An option that is a plain value also has a row in <tenon/option_table.h>.
struct CompileOptions {
  /// Each layer goes to the first back end that supports it. `reference` follows the list.
  std::vector<std::string> backends = {"cpu"};
  /// As `ThreadPoolOptions::threads`. Ignored if `thread_pool` is given.
  int threads = 0;
  /// Fail, naming the layers that the listed back ends refuse, and do not fall back on `reference`.
  bool strict = false;
  /// False runs the layers as they were read, with only constants folded: the oracle for rewrites.
  bool optimize = true;
  /// A pool to share with other engines, or one that is pinned to cores.
  std::shared_ptr<ThreadPool> thread_pool{};
  std::shared_ptr<Allocator> allocator{};
  /// Where to look for plug-ins, before `TENON_BACKEND_PATH` and the installation's own directory.
  std::vector<std::filesystem::path> backend_directories{};
  /// Back-end ids by source layer name. It is an error if the back end refuses such a layer.
  std::map<std::string, std::string> pinned_layers{};
  /// How many sets of input shapes the engine, and each context, keep a plan for.
  int plan_cache_size = 16;
  /// How many asynchronous runs may be under way at once. 0 takes the cores divided by `threads`.
  int concurrent_runs = 0;
  /// How many asynchronous runs may wait for their turn.
  int queue_capacity = 64;
  /// False sums each float convolution directly: slower, and with a smaller rounding error.
  bool winograd = true;
  /// Keep large weights and tables in the model's file, and read each as a run reaches it: a
  /// fraction of the memory, and slower runs.
  bool prefer_memory = false;
  /// A folder that keeps packed weights for later engines, and for other processes to share. Empty
  /// for none. Whatever is wrong with it costs time, and changes no result.
  std::filesystem::path cache_dir{};
  /// The entries in `cache_dir` that were used least recently are deleted to stay within this.
  size_t max_cache_bytes = size_t{2} << 30;
  /// Lets back ends store float32 numbers as float16: half the memory and its traffic, and about
  /// three digits. Sums stay float32.
  bool float16_storage = false;
  /// By back-end id. The default is a back end's first device that is not a software renderer.
  std::map<std::string, DeviceChoice> devices{};
  /// Time several forms of each GPU kernel for each new set of shapes, and keep the quickest: in
  /// `cache_dir` too, where engines that do not tune find it.
  bool tune = false;
  /// Called as tuning goes on, by the thread that plans.
  TuningProgress on_tuning{};
  /// Bounds `EngineMemory::total_bytes`: what would pass it fails with `OutOfMemory`. 0 for none.
  size_t max_memory_bytes = 0;
};

}  // namespace tenon
