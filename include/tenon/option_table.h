// The table of compile options. The command's flags, Python's keywords and `Compile`'s checks are
// made from it, each by the type of the member.
#pragma once

#include <initializer_list>
#include <string_view>

#include "tenon/compile_options.h"

namespace tenon {

struct OptionInfo {
  /// The member's name, which is also Python's keyword.
  const char* name;
  /// The command's flag, if it has one. That of a `bool` takes no value, and reverses the default.
  const char* flag = nullptr;
  /// What stands for the flag's value in the command's help.
  const char* value = "";
  const char* help = "";
  /// For a number.
  int least = 0;
  /// For an enumeration: a name for each enumerator, in order.
  std::initializer_list<std::string_view> choices{};
};

/// Calls `visit(member, info)` for each option of `options`, a `CompileOptions`.
void ForEachOption(auto& options, const auto& visit) {
  const auto row = [&](auto& member, const OptionInfo& info) { visit(member, info); };
  row(options.backends,
      {"backends", "--backends", "A,B", "Back ends, in order of preference (default: cpu)"});
  row(options.threads,
      {"threads", "--threads", "N", "Threads for a run (default, or 0: one for each usable core)"});
  row(options.strict, {"strict", "--strict", "", "Fail if the listed back ends refuse a layer"});
  row(options.optimize, {"optimize"});
  row(options.winograd, {"winograd", "--no-winograd", "",
                         "Sum float convolutions directly: slower, and rounds less"});
  row(options.prefer_memory, {"prefer_memory", "--prefer-memory", "",
                              "Pack large weights in each run: less memory, and slower"});
  row(options.float16_storage, {"float16_storage", "--float16-storage", "",
                                "Store float32 weights as float16: half the memory, 3 digits"});
  row(options.max_memory_bytes,
      {"max_memory_bytes", "--max-memory-bytes", "N",
       "Fail if running the model, or the inputs made for it, would take more"});
  row(options.cache_dir, {"cache_dir", "--cache-dir", "DIR",
                          "Keep packed weights in this folder, for a quicker start"});
  row(options.max_cache_bytes, {"max_cache_bytes", "--max-cache-bytes", "N",
                                "The bound on that folder's entries (default: 2 GiB)", 1});
  row(options.devices, {"devices", "--device", "BACKEND=DEVICE",
                        "Choose a device by its index, or part of its name"});
  row(options.tune,
      {"tune", "--tune", "", "Find the quickest form of each GPU kernel; --cache-dir keeps it"});
  row(options.backend_directories,
      {"backend_directories", "--backend-dir", "DIR", "A folder of back-end plug-ins"});
  row(options.pinned_layers, {"pinned_layers", "--pin", "LAYER=BACKEND",
                              "Run one of the model's layers on this back end"});
  row(options.plan_cache_size, {.name = "plan_cache_size", .least = 1});
  row(options.concurrent_runs, {"concurrent_runs"});
  row(options.queue_capacity, {.name = "queue_capacity", .least = 1});
}

}  // namespace tenon
