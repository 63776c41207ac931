#include "formats/flat_buffer.h"

#include <flatbuffers/table.h>

#include <algorithm>
#include <limits>
#include <utility>

#include "base/check.h"

namespace tenon {
namespace {

using flatbuffers::uoffset_t;
using flatbuffers::voffset_t;

/// The verifier asserts on a longer buffer. Only weights can lie beyond, and they are found by
/// 64-bit offsets that it never sees.
constexpr size_t kMaxVerifiedBytes = FLATBUFFERS_MAX_BUFFER_SIZE - 1;
/// A vtable starts with its own size and its table's.
constexpr int kVtableHeaderEntries = 2;

/// Many offsets may point to one object, so a small file can describe an enormous one. Reading may
/// visit this many times the file's size, and a little more for the smallest files.
constexpr size_t kAllowanceFactor = 8;
constexpr size_t kLeastAllowance = size_t{1} << 20;
constexpr size_t kChargePerTable = 32;

void RequireIntact(bool verified) {
  Require(verified, "it is truncated or damaged: an offset leads outside the file");
}

voffset_t VtableOffset(int id) {
  return static_cast<voffset_t>((id + kVtableHeaderEntries) * sizeof(voffset_t));
}

const flatbuffers::Table& AsTable(const uint8_t* start) {
  return *reinterpret_cast<const flatbuffers::Table*>(start);
}

}  // namespace

struct FlatTable::Buffer {
  explicit Buffer(const ModelBytes& bytes)
      : file(bytes),
        start(reinterpret_cast<const uint8_t*>(bytes.Bytes().data())),
        verifier(start, std::min(bytes.Bytes().size(), kMaxVerifiedBytes), /*max_depth=*/1,
                 /*max_tables=*/std::numeric_limits<uoffset_t>::max()),
        allowance(kLeastAllowance + kAllowanceFactor * bytes.Bytes().size()) {}

  /// Fetches a table's first word, and the vtable that this points to.
  void FetchVtable(const uint8_t* table) const {
    const int64_t vtable = table - start - file.NumberAt<flatbuffers::soffset_t>(table - start);
    file.Fetch(vtable, file.NumberAt<voffset_t>(vtable));
  }

  /// What the offset stored at `place` points to.
  const uint8_t* Follow(const void* place) const {
    const auto* from = static_cast<const uint8_t*>(place);
    file.Fetch(place, sizeof(uoffset_t));
    const size_t offset = verifier.VerifyOffset(static_cast<size_t>(from - start));
    RequireIntact(offset != 0);
    return from + offset;
  }

  void Charge(size_t bytes) {
    Require(bytes <= allowance, "it is damaged: it refers to the same data too many times");
    allowance -= bytes;
  }

  const ModelBytes& file;
  const uint8_t* start;
  flatbuffers::Verifier verifier;
  size_t allowance;
};

FlatTable::FlatTable(std::shared_ptr<Buffer> buffer, const uint8_t* start)
    : buffer_(std::move(buffer)), start_(start) {
  buffer_->Charge(kChargePerTable);
  buffer_->FetchVtable(start_);
  RequireIntact(buffer_->verifier.VerifyTableStart(start_) && buffer_->verifier.EndTable());
}

FlatTable FlatTable::Root(const ModelBytes& buffer) {
  const auto shared = std::make_shared<Buffer>(buffer);
  return {shared, shared->Follow(shared->start)};
}

int FlatTable::FieldCount() const {
  if (start_ == nullptr) {
    return 0;
  }
  const size_t bytes = flatbuffers::ReadScalar<voffset_t>(AsTable(start_).GetVTable());
  buffer_->Charge(bytes);
  return std::max(static_cast<int>(bytes / sizeof(voffset_t)) - kVtableHeaderEntries, 0);
}

bool FlatTable::Has(int id) const {
  return start_ != nullptr && AsTable(start_).CheckField(VtableOffset(id));
}

const std::byte* FlatTable::FindScalar(int id, size_t size) const {
  if (!Has(id)) {
    return nullptr;
  }
  const voffset_t offset = AsTable(start_).GetOptionalFieldOffset(VtableOffset(id));
  RequireIntact(buffer_->verifier.VerifyFieldStruct(start_, offset, size, 1));
  buffer_->file.Fetch(start_ + offset, size);
  return reinterpret_cast<const std::byte*>(start_ + offset);
}

const uint8_t* FlatTable::FindReferent(int id) const {
  const std::byte* place = FindScalar(id, sizeof(uoffset_t));
  return place != nullptr ? buffer_->Follow(place) : nullptr;
}

std::span<const std::byte> FlatTable::Bytes(int id, size_t element_size) const {
  const uint8_t* vector = FindReferent(id);
  if (vector == nullptr) {
    return {};
  }
  buffer_->file.Fetch(vector, sizeof(uoffset_t));
  RequireIntact(buffer_->verifier.VerifyVectorOrString(vector, element_size));
  return {reinterpret_cast<const std::byte*>(vector + sizeof(uoffset_t)),
          flatbuffers::ReadScalar<uoffset_t>(vector) * element_size};
}

std::span<const std::byte> FlatTable::CountedVector(int id, size_t element_size) const {
  const std::span<const std::byte> bytes = Bytes(id, element_size);
  if (!bytes.empty()) {
    buffer_->Charge(bytes.size());
    buffer_->file.Fetch(bytes.data(), bytes.size());
  }
  return bytes;
}

std::string_view FlatTable::String(int id) const {
  const std::span<const std::byte> bytes = CountedVector(id, 1);
  return {reinterpret_cast<const char*>(bytes.data()), bytes.size()};
}

FlatTable FlatTable::Table(int id) const {
  const uint8_t* start = FindReferent(id);
  return start != nullptr ? FlatTable(buffer_, start) : FlatTable();
}

std::vector<FlatTable> FlatTable::Tables(int id) const {
  const std::span<const std::byte> offsets = Bytes(id, sizeof(uoffset_t));
  std::vector<FlatTable> tables;
  tables.reserve(std::min(offsets.size() / sizeof(uoffset_t),
                          buffer_ ? buffer_->allowance / kChargePerTable : 0));
  for (size_t at = 0; at < offsets.size(); at += sizeof(uoffset_t)) {
    tables.push_back(FlatTable(buffer_, buffer_->Follow(&offsets[at])));
  }
  return tables;
}

}  // namespace tenon
