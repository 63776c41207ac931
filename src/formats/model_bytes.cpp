#include "formats/model_bytes.h"

#include <bit>
#include <utility>
#include <vector>

#include "base/check.h"
#include "base/partial_copy.h"
#include "graph/constant_recipe.h"

namespace tenon {
namespace {

static_assert(std::endian::native == std::endian::little,
              "model files are little-endian, and their weights are used in place");

/// A tensor within a page costs less as a copy than as a recipe.
constexpr size_t kLargestCopiedBytes = 4096;

/// Integer biases, indices and sizes are read again for each new set of shapes.
bool IsIntegerList(const TensorInfo& info) {
  constexpr size_t kMostBytes = size_t{1} << 20;
  return info.shape.Rank() == 1 && info.ByteSize() <= kMostBytes &&
         (info.type == DataType::Int32 || info.type == DataType::Int64);
}

Constant InFile(const TensorInfo& info, const std::shared_ptr<const SourceFile>& file,
                size_t start) {
  const auto read = [=](size_t offset, size_t size, std::byte* buffer) {
    file->Read(start + offset, {buffer, size});
    return buffer;
  };
  ConstantRecipe recipe{.read = read};
  recipe.digest = [=, size = info.ByteSize()](ThreadPool& pool) {
    return file->DigestOfPart(start, size, pool);
  };
  return ConstantRecipe::Make(info, 1, std::move(recipe));
}

Constant InMemory(const TensorInfo& info, const std::byte* start,
                  const std::shared_ptr<const void>& owner) {
  return ConstantRecipe::Make(
      info, 1,
      {.values = Tensor(TensorView(start, info), owner),
       .read = [start](size_t offset, size_t, std::byte*) { return start + offset; },
       .is_stored = true});
}

}  // namespace

ModelBytes::ModelBytes(const std::filesystem::path& path, bool copy)
    : file_(std::make_shared<const SourceFile>(path, copy)) {
  if (file_->IsInMemory()) {
    owner_ = file_;
    bytes_ = file_->Contents();
    return;
  }
  partial_ = std::make_shared<PartialCopy>(*file_);
  bytes_ = partial_->Bytes();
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
    return Constant(Tensor(TensorView(Fetched(part).data(), info)));
  }
  if (IsInMemory()) {
    return InMemory(info, part.data(), owner_);
  }
  const Constant constant = InFile(info, file_, part.data() - bytes_.data());
  return IsIntegerList(info) ? Constant(constant.Load()) : constant;
}

void ModelBytes::Fetch(size_t offset, size_t size) const {
  if (!IsInMemory()) {
    partial_->Fetch(offset, size);
  }
}

std::span<const std::byte> ModelBytes::Fetched(std::span<const std::byte> part) const {
  if (!part.empty()) {
    Fetch(part.data(), part.size());
  }
  return part;
}

}  // namespace tenon
