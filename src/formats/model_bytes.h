#pragma once

#include <cstddef>
#include <cstdint>
#include <cstring>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "tenon/backend/constant.h"

namespace tenon {

class PartialCopy;
class SourceFile;

/// The bytes of a model or of its weights, for the time that a reader parses them. Copies share
/// them. What outlives the reading must come from `ConstantAt`, and keep neither this nor a span.
class ModelBytes {
 public:
  /// With `copy`, the whole file is read at once.
  ModelBytes(const std::filesystem::path& path, bool copy);
  /// Copies `bytes` unless there is an owner.
  ModelBytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner);

  /// Unless they are in memory, only the bytes that have been fetched are there.
  std::span<const std::byte> Bytes() const { return bytes_; }
  std::string_view Text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }
  bool IsInMemory() const { return partial_ == nullptr; }
  /// Makes these bytes readable, as far as they are in the file. Throws `Io` if that has changed.
  void Fetch(size_t offset, size_t size) const;
  void Fetch(const void* start, size_t size) const {
    Fetch(static_cast<const std::byte*>(start) - bytes_.data(), size);
  }
  /// Returns `part` once it is readable.
  std::span<const std::byte> Fetched(std::span<const std::byte> part) const;
  /// Zero outside the bytes.
  template <class T>
  int64_t NumberAt(int64_t position) const {
    T number = 0;
    if (position >= 0 && position <= std::ssize(bytes_) - int64_t{sizeof(T)}) {
      Fetch(position, sizeof(T));
      std::memcpy(&number, &bytes_[position], sizeof(T));
    }
    return number;
  }
  /// Null for bytes that came from memory.
  const std::shared_ptr<const SourceFile>& File() const { return file_; }

  /// The tensor stored in `part` of these bytes, which must be exactly its size and need not have
  /// been fetched. A large one stays where it is, in memory or in the file, until it is needed.
  Constant ConstantAt(const TensorInfo& info, std::span<const std::byte> part) const;

 private:
  std::span<const std::byte> bytes_;
  std::shared_ptr<const SourceFile> file_;
  /// One of these keeps the bytes alive.
  std::shared_ptr<const void> owner_;
  std::shared_ptr<PartialCopy> partial_;
};

}  // namespace tenon
