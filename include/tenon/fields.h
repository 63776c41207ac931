// Field lists. A struct names its fields once, and whatever treats all fields alike walks that
// list: the Python module, the JSON reports and the C interface.
#pragma once

#include <cstddef>
#include <type_traits>
#include <utility>

/// Goes inside an aggregate, and names each of its fields, of which there may be 20.
#define TENON_FIELDS(...)                                                  \
  static constexpr void VisitFields(const auto& visit, auto&... records) { \
    TENON_RESCAN(TENON_VISIT_EACH(__VA_ARGS__))                            \
  }

// A macro cannot name itself, so the call for the other fields is left for a later scan to find.
#define TENON_VISIT_EACH(field, ...) \
  visit(#field, records.field...);   \
  __VA_OPT__(TENON_VISIT_LATER TENON_NO_ARGUMENTS(__VA_ARGS__))
#define TENON_VISIT_LATER() TENON_VISIT_EACH
#define TENON_NO_ARGUMENTS ()
#define TENON_RESCAN(...) TENON_SCAN5(TENON_SCAN5(TENON_SCAN5(TENON_SCAN5(__VA_ARGS__))))
#define TENON_SCAN5(...) TENON_SCAN(TENON_SCAN(TENON_SCAN(TENON_SCAN(__VA_ARGS__))))
#define TENON_SCAN(...) __VA_ARGS__

namespace tenon {

namespace field_detail {

template <size_t>
struct AnyValue {
  template <class T>
  operator T() const;  // NOLINT(google-explicit-constructor): it stands for any initializer
};

template <class Struct, size_t... kIndex>
constexpr bool TakesValues(std::index_sequence<kIndex...> /*indices*/) {
  return requires { Struct{AnyValue<kIndex>{}...}; };
}

/// Whether the aggregate has more than `kCount` fields.
template <class Struct, size_t kCount>
constexpr bool kHasMoreFields = TakesValues<Struct>(std::make_index_sequence<kCount + 1>());

template <class Struct>
constexpr size_t CountListed() {
  size_t count = 0;
  Struct::VisitFields([&](const char* /*name*/) { ++count; });
  return count;
}

}  // namespace field_detail

template <class Struct>
concept HasFields = requires { Struct::VisitFields(0); };

/// Calls `visit(name, field, namesakes...)` for each field of `record`, in the order of its list,
/// with the member of that name in each of `others`. It does not compile if the list leaves a field
/// out, or if one of `others` lacks it.
template <class Struct>
void ForEachField(Struct& record, const auto& visit, auto&... others) {
  if constexpr (!std::is_empty_v<Struct>) {
    static_assert(!field_detail::kHasMoreFields<Struct, field_detail::CountListed<Struct>()>,
                  "TENON_FIELDS lacks a field");
    Struct::VisitFields(visit, record, others...);
  }
}

}  // namespace tenon
