// Loading networks from C.
#include <span>

#include "c_api/handles.h"
#include "c_api/status.h"
#include "c_api/tensors.h"
#include "tenon/option_table.h"

using namespace tenon;
using namespace tenon::c_api;

namespace {

/// Tells the application when its bytes are no longer needed.
struct BorrowedBytes {
  BorrowedBytes() = default;
  BorrowedBytes(const BorrowedBytes&) = delete;
  BorrowedBytes& operator=(const BorrowedBytes&) = delete;
  ~BorrowedBytes() {
    if (options.release_bytes != nullptr) {
      options.release_bytes(options.user_data);
    }
  }

  tenon_load_options options{};
};

std::map<std::string, Shape> ReadShapes(const tenon_load_options& given) {
  const auto names = ReadStrings(given.shaped_inputs, given.shaped_input_count, "shaped_inputs");
  std::map<std::string, Shape> shapes;
  for (size_t index = 0; index < names.size(); ++index) {
    shapes[names[index]] = ReadShape((&Need(given.input_shapes, "input_shapes"))[index],
                                     (&Need(given.input_ranks, "input_ranks"))[index]);
  }
  return shapes;
}

/// C's struct, with a namesake for the option that C spells in another way.
struct GivenLoadOptions : tenon_load_options {
  std::map<std::string, Shape> input_shapes = ReadShapes(*this);
};

LoadOptions ReadLoadOptions(const GivenLoadOptions& given) {
  LoadOptions options;
  ForEachLoadOption(kTakeOption, given, options);
  return options;
}

}  // namespace

tenon_status tenon_network_load_file(const char* path, const tenon_load_options* options,
                                     tenon_network** network) {
  return Create(__func__, network, [&] {
    const tenon_load_options given = ReadOptions(options);
    if (given.release_bytes != nullptr) {
      Refuse("release_bytes is for tenon_network_load_bytes");
    }
    return Network::Load(&Need(path, "path"), ReadLoadOptions({given}));
  });
}

tenon_status tenon_network_load_bytes(const void* bytes, size_t size,
                                      const tenon_load_options* options, tenon_network** network) {
  return Create(__func__, network, [&] {
    const tenon_load_options given = ReadOptions(options);
    const std::span model(&Need(static_cast<const std::byte*>(bytes), "bytes"), size);
    const auto owner = given.release_bytes != nullptr ? std::make_shared<BorrowedBytes>() : nullptr;
    Network loaded = Network::Load(model, owner, ReadLoadOptions({given}));
    // Only now, since after a failure the bytes are still the caller's.
    if (owner != nullptr) {
      owner->options = given;
    }
    return loaded;
  });
}

void tenon_network_destroy(tenon_network* network) {
  delete network;
}
