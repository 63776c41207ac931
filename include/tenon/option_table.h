// The tables of compile and load options. The command's flags, Python's keywords, the reading of
// C's structs and `Compile`'s checks are made from them, each by the type of the member.
#pragma once

#include <cstddef>
#include <utility>

#include "tenon/compile_options.h"
#include "tenon/fields.h"
#include "tenon/network.h"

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
};

#define TENON_OPTION(member, ...) visit(OptionInfo{.name = #member, __VA_ARGS__}, options.member...)

/// Calls `visit(info, members...)` for each option, with the member of that name in each of
/// `options`: a `CompileOptions`, or whatever must keep up with it.
constexpr void ForEachOption(const auto& visit, auto&... options) {
  TENON_OPTION(backends, .flag = "--backends", .value = "A,B",
               .help = "Back ends, in order of preference (default: cpu)");
  TENON_OPTION(threads, .flag = "--threads", .value = "N",
               .help = "Threads for a run (default, or 0: one for each usable core)");
  TENON_OPTION(strict, .flag = "--strict", .help = "Fail if the listed back ends refuse a layer");
  TENON_OPTION(optimize);
  TENON_OPTION(winograd, .flag = "--no-winograd",
               .help = "Sum float convolutions directly: slower, and rounds less");
  TENON_OPTION(prefer_memory, .flag = "--prefer-memory",
               .help = "Pack large weights in each run: less memory, and slower");
  TENON_OPTION(float16_storage, .flag = "--float16-storage",
               .help = "Store float32 weights as float16: half the memory, 3 digits");
  TENON_OPTION(max_memory_bytes, .flag = "--max-memory-bytes", .value = "N",
               .help = "Fail if running the model, or the inputs made for it, would take more");
  TENON_OPTION(cache_dir, .flag = "--cache-dir", .value = "DIR",
               .help = "Keep packed weights in this folder, for a quicker start");
  TENON_OPTION(max_cache_bytes, .flag = "--max-cache-bytes", .value = "N",
               .help = "The bound on that folder's entries (default: 2 GiB)", .least = 1);
  TENON_OPTION(devices, .flag = "--device", .value = "BACKEND=DEVICE",
               .help = "Choose a device by its index, or part of its name");
  TENON_OPTION(tune, .flag = "--tune",
               .help = "Find the quickest form of each GPU kernel; --cache-dir keeps it");
  TENON_OPTION(backend_directories, .flag = "--backend-dir", .value = "DIR",
               .help = "A folder of back-end plug-ins");
  TENON_OPTION(pinned_layers, .flag = "--pin", .value = "LAYER=BACKEND",
               .help = "Run one of the model's layers on this back end");
  TENON_OPTION(plan_cache_size, .least = 1);
  TENON_OPTION(concurrent_runs);
  TENON_OPTION(queue_capacity, .least = 1);
}

/// The same for `LoadOptions`.
constexpr void ForEachLoadOption(const auto& visit, auto&... options) {
  TENON_OPTION(input_shapes);
  TENON_OPTION(external_data_folder);
  TENON_OPTION(signature, .flag = "--signature", .value = "NAME",
               .help = "Use this one of a TFLite model's signatures");
  TENON_OPTION(copy_file);
}

#undef TENON_OPTION

/// The rows of each table, and the members that only C++ can give: `thread_pool`, `allocator` and
/// `on_tuning`; `custom_operators` and `label`.
constexpr std::pair<size_t, size_t> CountOptionMembers() {
  std::pair<size_t, size_t> counts(3, 2);
  ForEachOption([&](const OptionInfo& /*info*/) { ++counts.first; });
  ForEachLoadOption([&](const OptionInfo& /*info*/) { ++counts.second; });
  return counts;
}

static_assert(!field_detail::kHasMoreFields<CompileOptions, CountOptionMembers().first>,
              "a compile option lacks its row");
static_assert(!field_detail::kHasMoreFields<LoadOptions, CountOptionMembers().second>,
              "a load option lacks its row");

}  // namespace tenon
