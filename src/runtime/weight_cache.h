#pragma once

#include <map>
#include <memory>
#include <mutex>
#include <optional>
#include <string>
#include <tuple>

#include "sdk/host_memory.h"
#include "tenon/backend/queue.h"

namespace tenon {

/// A handle of `factory` with `values` in it. It imports them if it can, so they must outlive it.
TensorHandle MakeResident(const TensorHandleFactory& factory, const TensorView& values,
                          bool padded);

/// An engine's weights, packed or as they are, shared by all its plans and contexts.
class WeightCache final : public EngineCache {
 public:
  explicit WeightCache(const HostFactory& host) : host_(host) {}

  std::shared_ptr<const std::byte> GetPacked(const Constant& constant, std::string_view packing,
                                             size_t bytes, const Pack& pack) override;
  /// A handle to `constant` in `factory`'s memory, where it stays while such a handle lives.
  TensorHandle Share(const Constant& constant, const TensorHandleFactory& factory, bool padded);

  /// Frees what no workload uses.
  void Trim();
  size_t HeldBytes() const;

 private:
  // Each entry keeps its constant, so that the identity in its key cannot be reused.
  struct Source {
    Constant constant;
    std::optional<Tensor> values;
    TensorHandle handle;
  };
  struct Packed {
    Constant constant;
    std::shared_ptr<const std::byte> data;
    size_t bytes;
  };
  using Sources = std::map<std::tuple<const void*, const TensorHandleFactory*, bool>, Source>;

  Sources::iterator Load(const Constant& constant, const TensorHandleFactory& factory, bool padded);

  const HostFactory& host_;
  mutable std::mutex mutex_;
  Sources sources_;
  std::map<std::pair<const void*, std::string>, Packed> packed_;
};

}  // namespace tenon
