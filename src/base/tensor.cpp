#include "tenon/tensor.h"

#include <array>
#include <cstdlib>

#include "base/arithmetic.h"
#include "base/memory_budget.h"
#include "base/strided_copy.h"

namespace tenon {
namespace {

/// What an empty tensor points to when its owner gave no address.
alignas(std::max_align_t) constexpr std::byte kNoElements{};

/// Shapes, axes and scalars take one allocation with their owner.
struct SmallStorage {
  explicit SmallStorage(Charge&& paid) : charge(std::move(paid)) {}

  Charge charge;
  alignas(std::max_align_t) std::array<std::byte, 64> bytes{};
};

}  // namespace

size_t TensorInfo::ByteSize() const {
  return CheckedMultiply(shape.ElementCount(), static_cast<int64_t>(SizeOf(type)));
}

std::string ToString(const TensorInfo& info) {
  return ToString(info.type) + ToString(info.shape);
}

void TensorView::RequireCount(size_t count) const {
  const int64_t needed = info_.shape.ElementCount();
  Require(std::cmp_equal(count, needed), "{} has {} elements, and was given {}", info_, needed,
          count);
}

size_t TensorView::CountAs(DataType type) const {
  Require(type == info_.type, "a tensor of {} cannot be read as {}", info_.type, type);
  const int64_t count = info_.shape.ElementCount();
  Require(data_ != nullptr || count == 0, "the tensor {} has no values", info_);
  return count;
}

Tensor::Tensor(TensorInfo info) {
  const size_t bytes = info.ByteSize();
  Charge charge(bytes);
  if (bytes <= sizeof(SmallStorage::bytes)) {
    auto storage = std::make_shared<SmallStorage>(std::move(charge));
    mutable_data_ = storage->bytes.data();
    owner_ = std::move(storage);
    view_ = TensorView(mutable_data_, std::move(info));
    return;
  }
  mutable_data_ = std::calloc(bytes, 1);
  if (mutable_data_ == nullptr) {
    Fail(ErrorCode::OutOfMemory, "no memory for the {} bytes of a tensor {}", bytes, info);
  }
  owner_ = std::shared_ptr<void>(mutable_data_,
                                 [charge = std::move(charge)](void* data) { std::free(data); });
  view_ = TensorView(mutable_data_, std::move(info));
}

Tensor::Tensor(const TensorView& values) : Tensor(values.Info()) {
  if (const size_t bytes = values.Info().ByteSize(); bytes > 0) {
    Require(values.Data() != nullptr, "the tensor {} has no values", values.Info());
    CopyDense(mutable_data_, values.Data(), bytes);
  }
}

Tensor::Tensor(TensorView values, std::shared_ptr<const void> owner)
    : view_(std::move(values)), owner_(std::move(owner)) {
  const size_t bytes = Info().ByteSize();
  if (Data() == nullptr) {
    Require(bytes == 0, "the tensor {} has no values", Info());
    view_ = TensorView(&kNoElements, Info());
  }
}

MutableTensorView Tensor::MutableView() {
  Require(mutable_data_ != nullptr, "a tensor in another owner's memory cannot be written");
  return {mutable_data_, Info()};
}

Tensor Tensor::WithInfo(TensorInfo info) const {
  Require(info.ByteSize() == Info().ByteSize(), "{} does not have the size of {}", info, Info());
  Tensor result = *this;
  result.view_ = TensorView(Data(), std::move(info));
  return result;
}

}  // namespace tenon
