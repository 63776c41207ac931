#pragma once

#include "armnn/Types.hpp"

namespace armnn {

using MemorySourceFlags = unsigned int;

template <class... Sources>
MemorySourceFlags Combine(MemorySource first, Sources... others) {
  return (static_cast<MemorySourceFlags>(first) | ... | static_cast<MemorySourceFlags>(others));
}

inline bool CheckFlag(MemorySourceFlags flags, MemorySource source) {
  return (flags & Combine(source)) != 0;
}

}  // namespace armnn
