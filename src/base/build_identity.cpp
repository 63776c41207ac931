#include "base/build_identity.h"

#include <link.h>

#include <algorithm>
#include <cstring>
#include <optional>

#include "base/arithmetic.h"
#include "base/fork.h"
#include "tenon/version.h"

namespace tenon {
namespace {

using Segment = ElfW(Phdr);

std::span<const std::byte> BytesOf(const dl_phdr_info& module, const Segment& segment) {
  // NOLINTNEXTLINE(performance-no-int-to-ptr): the loader gives addresses as numbers
  return {reinterpret_cast<const std::byte*>(module.dlpi_addr + segment.p_vaddr), segment.p_filesz};
}

/// The linker's hash of the module, if it is among `notes`.
std::optional<Digest> FindBuildId(std::span<const std::byte> notes, size_t alignment) {
  ElfW(Nhdr) note;
  while (notes.size() >= sizeof(note)) {
    std::memcpy(&note, notes.data(), sizeof(note));
    const size_t content = RoundUp(sizeof(note) + note.n_namesz, alignment);
    const size_t end = RoundUp(content + note.n_descsz, alignment);
    if (end > notes.size()) {
      break;
    }
    if (note.n_type == NT_GNU_BUILD_ID && note.n_namesz == sizeof("GNU") &&
        std::memcmp(&notes[sizeof(note)], "GNU", sizeof("GNU")) == 0) {
      return DigestOf(notes.subspan(content, note.n_descsz));
    }
    notes = notes.subspan(end);
  }
  return std::nullopt;
}

int IdentifyOwnModule(dl_phdr_info* module, size_t /*size*/, void* result) {
  const std::span<const Segment> segments(module->dlpi_phdr, module->dlpi_phnum);
  const auto own_code = reinterpret_cast<uintptr_t>(&IdentifyOwnModule);
  const auto code = std::ranges::find_if(segments, [&](const Segment& segment) {
    return segment.p_type == PT_LOAD &&
           own_code - (module->dlpi_addr + segment.p_vaddr) < segment.p_filesz;
  });
  if (code == segments.end()) {
    return 0;
  }
  std::optional<Digest> identity;
  for (const Segment& segment : segments) {
    if (segment.p_type == PT_NOTE && !identity) {
      identity = FindBuildId(BytesOf(*module, segment), std::max<size_t>(segment.p_align, 4));
    }
  }
  // A program that links the static library may have no such note.
  *static_cast<Digest*>(result) = identity ? *identity : DigestOf(BytesOf(*module, *code));
  return 1;
}

}  // namespace

Digest BuildIdentity() {
  const ForkDelay no_fork;
  static const Digest kIdentity = [] {
    Digest module{};
    dl_iterate_phdr(IdentifyOwnModule, &module);
    return Combine({DigestOf(Version()), module});
  }();
  return kIdentity;
}

}  // namespace tenon
