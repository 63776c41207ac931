#include "c_api/arguments.h"

#include <algorithm>
#include <cstring>

#include "tenon/error.h"

namespace tenon::c_api {
namespace {

/// No version's struct will be larger, so a larger size was never set.
constexpr size_t kMaxStructSize = 1024;

size_t SizeOfTheirs(const void* theirs, const char* name) {
  const size_t size = Need(static_cast<const size_t*>(theirs), name);
  if (size == 0 || size % sizeof(size_t) != 0 || size > kMaxStructSize) {
    Refuse(std::string(name) + "->struct_size is " + std::to_string(size) +
           ": set it to the size of the struct");
  }
  return size;
}

}  // namespace

void Refuse(const std::string& message) {
  throw Error(ErrorCode::InvalidArgument, message);
}

void RefuseNull(const char* name) {
  Refuse(std::string(name) + " is null");
}

void RequireIndex(size_t index, size_t count, const char* noun) {
  if (index >= count) {
    Refuse(std::string("there is no ") + noun + " " + std::to_string(index) + ": the count is " +
           std::to_string(count));
  }
}

std::vector<std::string> ReadStrings(const char* const* strings, size_t count, const char* name) {
  if (strings == nullptr && count > 0) {
    RefuseNull(name);
  }
  std::vector<std::string> result;
  for (size_t index = 0; index < count; ++index) {
    if (strings[index] == nullptr) {
      Refuse(std::string(name) + "[" + std::to_string(index) + "] is null");
    }
    result.emplace_back(strings[index]);
  }
  return result;
}

void ReadVersioned(const void* theirs, void* ours, size_t our_size, const char* name) {
  const size_t their_size = SizeOfTheirs(theirs, name);
  const auto* bytes = static_cast<const unsigned char*>(theirs);
  for (size_t offset = our_size; offset < their_size; ++offset) {
    if (bytes[offset] != 0) {
      throw Error(ErrorCode::Unsupported,
                  std::string(name) + " sets a field at byte " + std::to_string(offset) +
                      " that this version of Tenon does not know: zero it, or use a later version");
    }
  }
  std::memcpy(ours, theirs, std::min(our_size, their_size));
}

void WriteVersioned(const void* ours, size_t our_size, void* theirs, const char* name) {
  const size_t their_size = SizeOfTheirs(theirs, name);
  std::memset(theirs, 0, their_size);
  std::memcpy(theirs, ours, std::min(our_size, their_size));
  std::memcpy(theirs, &their_size, sizeof(their_size));
}

}  // namespace tenon::c_api
