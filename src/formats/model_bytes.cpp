#include "formats/model_bytes.h"

#include <bit>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/mapped_file.h"
#include "graph/constant_recipe.h"

namespace tenon {
namespace {

static_assert(std::endian::native == std::endian::little,
              "model files are little-endian, and their weights are used in place");

/// A tensor within a page costs less as a copy than as a page of the mapping.
constexpr size_t kLargestCopiedBytes = 4096;

}  // namespace

ModelBytes::ModelBytes(const std::filesystem::path& path, bool copy) {
  auto file = std::make_shared<const MappedFile>(path, copy);
  bytes_ = file->Bytes();
  file_ = file.get();
  owner_ = std::move(file);
}

ModelBytes::ModelBytes(std::span<const std::byte> bytes, std::shared_ptr<const void> owner)
    : bytes_(bytes), owner_(std::move(owner)) {
  if (owner_ == nullptr) {
    auto copy = std::make_shared<const std::vector<std::byte>>(bytes.begin(), bytes.end());
    bytes_ = *copy;
    owner_ = std::move(copy);
  }
}

Constant ModelBytes::ConstantAt(const TensorInfo& info, std::span<const std::byte> part) const {
  Require(part.size() == info.ByteSize(), "it holds {} bytes, and {} takes {}", part.size(), info,
          info.ByteSize());
  if (part.size() <= kLargestCopiedBytes) {
    NoteGlance(part.data());
    return Constant(Tensor(TensorView(part.data(), info)));
  }
  const auto lend = [source = *this](std::span<const std::byte> bytes) {
    return std::shared_ptr<const std::byte>(bytes.data(), [bytes, source](const std::byte*) {
      if (source.file_ != nullptr) {
        source.file_->DropPages(bytes);
      }
    });
  };
  return ConstantRecipe::Make(
      info, 1,
      {.load = [=] { return Tensor(TensorView(part.data(), info), lend(part)); },
       .read = [=](size_t offset, size_t size,
                   std::byte*) { return lend(part.subspan(offset, size)); },
       .is_stored = true});
}

void ModelBytes::NoteGlance(const void* place) const {
  if (file_ != nullptr) {
    file_->NoteGlance(place);
  }
}

void ModelBytes::DropPages() const {
  if (file_ != nullptr) {
    file_->DropPages(bytes_);
  }
}

}  // namespace tenon
