// The names of an enumeration's values, taken from its declaration.
#pragma once

#include <array>
#include <cstddef>
#include <string>
#include <string_view>

namespace tenon {

namespace enum_detail {

/// g++ and clang end this function's name with "::Values]", or with the digits of a number that no
/// enumerator has.
template <auto kValue>
constexpr auto Identifier() {
  std::string_view name = __PRETTY_FUNCTION__;
  name.remove_suffix(1);
  name.remove_prefix(name.find_last_of(" :)") + 1);
  return name.front() <= '9' ? std::string_view() : name;
}

template <class Enum, size_t... kIndex>
constexpr auto Identifiers() {
  if constexpr (Identifier<static_cast<Enum>(sizeof...(kIndex))>().empty()) {
    return std::array{Identifier<static_cast<Enum>(kIndex)>()...};
  } else {
    return Identifiers<Enum, kIndex..., sizeof...(kIndex)>();
  }
}

}  // namespace enum_detail

/// Those of a scoped enumeration that counts from 0, as they are declared.
template <class Enum>
[[gnu::visibility("hidden")]] inline constexpr auto kEnumerators = enum_detail::Identifiers<Enum>();

/// How the command, JSON and Python spell a value: as its `ToString` does, if it has one, and
/// otherwise as "run_count" for `RunCount`.
template <class Enum>
std::string Spelling(Enum value) {
  if constexpr (requires { ToString(value); }) {
    return ToString(value);
  } else {
    std::string words;
    for (const char letter : kEnumerators<Enum>.at(static_cast<size_t>(value))) {
      const bool is_capital = letter >= 'A' && letter <= 'Z';
      words += is_capital && !words.empty() ? "_" : "";
      words += is_capital ? static_cast<char>(letter - 'A' + 'a') : letter;
    }
    return words;
  }
}

}  // namespace tenon
