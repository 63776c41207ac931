#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "tenon/backend/constant.h"

namespace tenon {

class MappedFile;
class SourceFile;

/// The bytes of a model or of its weights, for the time that a reader parses them. Copies share
/// them. What outlives the reading must come from `ConstantAt`, and keep neither this nor a span.
class ModelBytes {
 public:
  /// Maps the file, or with `copy` reads it.
  ModelBytes(const std::filesystem::path& path, bool copy);
  /// Copies `bytes` unless there is an owner.
  ModelBytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner);

  std::span<const std::byte> Bytes() const { return bytes_; }
  std::string_view Text() const {
    return {reinterpret_cast<const char*>(bytes_.data()), bytes_.size()};
  }
  /// Null for bytes that came from memory.
  const std::shared_ptr<const SourceFile>& File() const { return file_; }

  /// The tensor stored in `part` of these bytes, which must be exactly its size. A large one stays
  /// where it is, in memory or in the file, until it is needed.
  Constant ConstantAt(const TensorInfo& info, std::span<const std::byte> part) const;
  /// As `MappedFile::NoteGlance`.
  void NoteGlance(const void* place) const;

 private:
  std::span<const std::byte> bytes_;
  std::shared_ptr<const SourceFile> file_;
  /// One of these keeps the bytes alive.
  std::shared_ptr<const void> owner_;
  std::shared_ptr<MappedFile> mapping_;
};

}  // namespace tenon
