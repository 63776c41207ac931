// C's reports, filled from the field lists of the library's.
#pragma once

#include <type_traits>

#include "tenon/c_api.h"
#include "tenon/placement.h"

namespace tenon::c_api {

/// Stands in for the namesake of a field that C spreads over several members, or does not have.
struct Skipped {};

/// C's codes follow the enumeration, from 1.
constexpr size_t CodeOf(EdgeStrategy strategy) {
  return TENON_EDGE_DIRECT_COMPATIBILITY + static_cast<size_t>(strategy);
}

static_assert(CodeOf(EdgeStrategy::CopyToTarget) == TENON_EDGE_COPY_TO_TARGET);

/// Each member of `Struct` gets the field of its name, and strings point into `report`. A field
/// with no such member does not compile.
template <class Struct>
Struct Mirror(const HasFields auto& report) {
  const auto store = []<class From, class To>(const char* /*name*/, const From& from, To& to) {
    if constexpr (std::is_same_v<To, const char*>) {
      to = from.c_str();
    } else if constexpr (std::is_same_v<From, EdgeStrategy>) {
      to = CodeOf(from);
    } else if constexpr (!std::is_same_v<To, Skipped>) {
      to = static_cast<To>(from);
    }
  };
  Struct mirror{};
  ForEachField(report, store, mirror);
  return mirror;
}

}  // namespace tenon::c_api
