#pragma once

#include <tuple>

/// Lists a descriptor's fields, in the order of its table in an .armnn file.
#define TENON_ARMNN_FIELDS(...)   \
  auto Fields() const {           \
    return std::tie(__VA_ARGS__); \
  }

namespace armnn {

struct BaseDescriptor {
  virtual ~BaseDescriptor() = default;
  virtual bool IsNull() const { return false; }
};

struct NullDescriptor : BaseDescriptor {
  bool IsNull() const override { return true; }
};

template <class Descriptor>
auto operator==(const Descriptor& a, const Descriptor& b) -> decltype(a.Fields() == b.Fields()) {
  return a.Fields() == b.Fields();
}

}  // namespace armnn
