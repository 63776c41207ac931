// Field lists. A struct names its fields once, and whatever treats all fields alike, as the Python
// module and the JSON reports do, walks that list.
#pragma once

#include <cstddef>
#include <string_view>
#include <type_traits>

/// Goes inside an aggregate, and names each of its fields.
#define TENON_FIELDS(...)                  \
  void WithFields(const auto& use) {       \
    use(#__VA_ARGS__, __VA_ARGS__);        \
  }                                        \
  void WithFields(const auto& use) const { \
    use(#__VA_ARGS__, __VA_ARGS__);        \
  }

namespace tenon {

namespace field_detail {

template <class = void>
struct AnyValue {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor): it stands for any initializer
};

template <class Struct, class... Fields>
concept HasMoreFields = requires { Struct{AnyValue<Fields>{}..., AnyValue<>{}}; };

/// Removes the first name from "a, b, c".
constexpr std::string_view TakeName(std::string_view& names) {
  const std::string_view name = names.substr(0, names.find(','));
  const size_t next = names.find_first_not_of(", ", name.size());
  names.remove_prefix(next != std::string_view::npos ? next : names.size());
  return name;
}

}  // namespace field_detail

template <class Struct>
concept HasFields = requires(const Struct& value) { value.WithFields(0); };

/// Calls `visit(name, field)` for each field, in the order of the list. It does not compile if the
/// list leaves one out.
template <class Struct>
void ForEachField(Struct& value, const auto& visit) {
  if constexpr (!std::is_empty_v<Struct>) {
    value.WithFields([&]<class... Fields>(std::string_view names, Fields&... fields) {
      static_assert(!field_detail::HasMoreFields<Struct, Fields...>, "TENON_FIELDS lacks a field");
      (visit(field_detail::TakeName(names), fields), ...);
    });
  }
}

}  // namespace tenon
