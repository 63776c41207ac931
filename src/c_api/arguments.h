// Checks what a C caller passes: pointers, indices, lists, and structs of any version.
#pragma once

#include <cstddef>
#include <string>
#include <type_traits>
#include <vector>

namespace tenon::c_api {

/// Throws `InvalidArgument`.
[[noreturn]] void Refuse(const std::string& message);
[[noreturn]] void RefuseNull(const char* name);
void RequireIndex(size_t index, size_t count, const char* noun);

template <class T>
T& Need(T* pointer, const char* name) {
  if (pointer == nullptr) {
    RefuseNull(name);
  }
  return *pointer;
}

template <class T>
const T& At(const std::vector<T>& list, size_t index, const char* noun) {
  RequireIndex(index, list.size(), noun);
  return list[index];
}

std::vector<std::string> ReadStrings(const char* const* strings, size_t count, const char* name);

void ReadVersioned(const void* theirs, void* ours, size_t our_size, const char* name);
void WriteVersioned(const void* ours, size_t our_size, void* theirs, const char* name);

/// Padding holds anything, so a field that a later version put there would be read as garbage.
template <class Struct>
concept Versioned = offsetof(Struct, struct_size) == 0 &&
                    (sizeof(void*) < 8 || std::has_unique_object_representations_v<Struct>);

/// This version's struct from the caller's, with zero in the fields that the caller's lacks.
template <Versioned Struct>
Struct Read(const Struct* theirs, const char* name) {
  Struct ours{};
  ReadVersioned(theirs, &ours, sizeof(ours), name);
  return ours;
}

template <Versioned Struct>
Struct ReadOptions(const Struct* theirs) {
  return theirs != nullptr ? Read(theirs, "options") : Struct{};
}

/// Visits a table of options. Zero or an empty list keeps a default. Any other value reverses that
/// of a `bool`, as a flag does.
inline constexpr auto kTakeOption = []<class From, class To>(const auto& /*info*/, const From& from,
                                                             To& to) {
  if constexpr (std::is_class_v<From>) {
    to = from.empty() ? to : from;
  } else if constexpr (std::is_same_v<To, bool>) {
    to = from == 0 ? to : !to;
  } else if (from != From{}) {
    to = static_cast<To>(from);
  }
};

/// Fills as much as the caller's struct has, and leaves its `struct_size`.
template <Versioned Struct>
void Write(Struct* theirs, const char* name, const std::type_identity_t<Struct>& ours) {
  WriteVersioned(&ours, sizeof(ours), theirs, name);
}

}  // namespace tenon::c_api
