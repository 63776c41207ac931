#pragma once

#include <cstddef>
#include <functional>
#include <memory>
#include <string_view>

#include "tenon/backend/queue.h"

namespace tenon {

/// The engine's cache as the built-in back ends see it. Only their packings may go to the disk, as
/// only their code is part of the build that an entry's key names.
class WeightStore : public EngineCache {
 public:
  struct Packing {
    const Constant& constant;
    /// Another constant that the bytes depend on, or null.
    const Constant* companion;
    /// All else that they depend on, the instruction set included. It must mean the same in every
    /// process, so it holds no address. It need not be text.
    std::string_view name;
    size_t bytes;
  };
  using Fill = std::function<void(std::byte* packed)>;

  /// As `GetPacked`, but the bytes may come from `cache_dir`, and `fill` reads the constant itself.
  virtual std::shared_ptr<const std::byte> GetLasting(const Packing& packing, const Fill& fill) = 0;
  /// The constant's own bytes at any alignment, so that those in memory are never copied.
  virtual std::shared_ptr<const std::byte> GetUnaligned(const Constant& constant) = 0;
};

}  // namespace tenon
