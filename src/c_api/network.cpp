// Loading networks from C.
#include <span>

#include "c_api/handles.h"
#include "c_api/status.h"
#include "c_api/tensors.h"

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

LoadOptions ToLoadOptions(const tenon_load_options& given) {
  LoadOptions options;
  // This stops the build when the library gains an option. The first and the last are C++'s alone.
  auto& [custom_operators, input_shapes, folder, signature, copy_file, label] = options;
  folder = given.external_data_folder != nullptr ? given.external_data_folder : "";
  signature = given.signature != nullptr ? given.signature : "";
  copy_file = given.copy_file != 0;
  const std::vector<std::string> names =
      ReadStrings(given.shaped_inputs, given.shaped_input_count, "shaped_inputs");
  for (size_t index = 0; index < names.size(); ++index) {
    input_shapes[names[index]] = ReadShape((&Need(given.input_shapes, "input_shapes"))[index],
                                           (&Need(given.input_ranks, "input_ranks"))[index]);
  }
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
    return std::make_unique<tenon_network>(
        tenon_network{Network::Load(&Need(path, "path"), ToLoadOptions(given))});
  });
}

tenon_status tenon_network_load_bytes(const void* bytes, size_t size,
                                      const tenon_load_options* options, tenon_network** network) {
  return Create(__func__, network, [&] {
    const tenon_load_options given = ReadOptions(options);
    const std::span model(&Need(static_cast<const std::byte*>(bytes), "bytes"), size);
    const auto owner = given.release_bytes != nullptr ? std::make_shared<BorrowedBytes>() : nullptr;
    auto result = std::make_unique<tenon_network>(
        tenon_network{Network::Load(model, owner, ToLoadOptions(given))});
    // Only now, since after a failure the bytes are still the caller's.
    if (owner != nullptr) {
      owner->options = given;
    }
    return result;
  });
}

void tenon_network_destroy(tenon_network* network) {
  delete network;
}
