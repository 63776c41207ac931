#pragma once

#include <functional>
#include <optional>
#include <type_traits>

#include "armnn/Exceptions.hpp"

namespace armnn {

struct EmptyOptional {};
struct ConstructInPlace {};

#define CONSTRUCT_IN_PLACE armnn::ConstructInPlace()

/// Unlike `std::optional`, it can hold a reference.
template <class T>
class Optional {
 public:
  Optional() = default;
  Optional(EmptyOptional /*empty*/) {}
  Optional(const T& value) : held_(value) {}
  template <class... Arguments>
  explicit Optional(ConstructInPlace /*tag*/, Arguments&&... arguments)
      : held_(std::in_place, std::forward<Arguments>(arguments)...) {}

  bool has_value() const noexcept { return held_.has_value(); }
  explicit operator bool() const noexcept { return has_value(); }
  void reset() { held_.reset(); }
  const T& value() const { return has_value() ? *held_ : throw BadOptionalAccessException(kEmpty); }
  T& value() { return has_value() ? *held_ : throw BadOptionalAccessException(kEmpty); }

  bool operator==(const Optional& other) const {
    return has_value() == other.has_value() && (!has_value() || value() == other.value());
  }

 private:
  static constexpr const char* kEmpty = "the Optional has no value";

  std::optional<std::conditional_t<std::is_reference_v<T>,
                                   std::reference_wrapper<std::remove_reference_t<T>>, T>>
      held_;
};

template <class T, class... Arguments>
Optional<T> MakeOptional(Arguments&&... arguments) {
  return Optional<T>(ConstructInPlace(), std::forward<Arguments>(arguments)...);
}

}  // namespace armnn
