#pragma once

#include <cstddef>
#include <filesystem>
#include <memory>
#include <span>
#include <string_view>

#include "tenon/backend/constant.h"

namespace tenon {

class MappedFile;

/// The bytes of a model or of its weights, with whatever keeps them alive. Copies share them.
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

  /// The tensor stored in `part` of these bytes, which must be exactly its size. A large one stays
  /// where it is, and a file's pages are in memory only while a loaded tensor refers to them.
  Constant ConstantAt(const TensorInfo& info, std::span<const std::byte> part) const;
  /// Gives back the file's pages that reading it has touched.
  void DropPages() const;
  /// As `MappedFile::NoteGlance`.
  void NoteGlance(const void* place) const;

 private:
  std::span<const std::byte> bytes_;
  std::shared_ptr<const void> owner_;
  /// Null unless the owner is a file.
  const MappedFile* file_ = nullptr;
};

}  // namespace tenon
