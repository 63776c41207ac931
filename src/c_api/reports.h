// C's reports, filled from the field lists of the library's.
#pragma once

#include <algorithm>
#include <cstdint>
#include <functional>
#include <string>
#include <type_traits>
#include <vector>

#include "tenon/c_api.h"
#include "tenon/enum_names.h"
#include "tenon/error.h"
#include "tenon/placement.h"

namespace tenon::c_api {

/// Stands in for the namesake of a field that C spreads over several members, or does not have.
struct Skipped {};

/// C's codes follow each enumeration, from 1.
template <class Enum>
constexpr int32_t CodeOf(Enum value) {
  return 1 + static_cast<int32_t>(value);
}

/// Whether C has a code for every enumerator, given the last of each.
template <class Enum>
constexpr bool EndsWith(Enum last, int32_t code) {
  return CodeOf(last) == code && std::ssize(kEnumerators<Enum>) == code;
}

static_assert(CodeOf(DataType::Bool) == TENON_BOOL && EndsWith(DataType::UInt2, TENON_UINT2));
static_assert(EndsWith(EdgeStrategy::CopyToTarget, TENON_EDGE_COPY_TO_TARGET));
static_assert(EndsWith(ErrorCode::Busy, TENON_ERROR_BUSY));
static_assert(EndsWith(PortRole::RunCount, TENON_PORT_RUN_COUNT));

/// C's array of the string that `project` finds in each item. It points into `items`.
template <class Project = std::identity>
std::vector<const char*> TextsOf(const auto& items, Project project = {}) {
  std::vector<const char*> texts(items.size());
  std::ranges::transform(
      items, texts.begin(), [](const std::string& text) { return text.c_str(); }, project);
  return texts;
}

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
