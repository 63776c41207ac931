#include "cpu/routines/packed_weights.h"

#include <cstring>

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/routines/product_kernels.h"
#include "ops/block_matmul.h"
#include "ops/quantized.h"

namespace tenon::cpu {

PackedWeights::PackedWeights(const Request& request, Format format, ScratchLayout& scratch)
    : format_(std::move(format)),
      element_size_(request.inputs[1].ElementSize()),
      is_integer_(!IsFloat32(request.inputs[0].info)) {
  WeightMatrix& matrix = format_.matrix;
  const auto* blocks = request.layer.Op().If<ops::BlockMatMul>();
  if (const auto block_bytes = (request.resources.kernels.*KernelsFor(request).gemm).block_bytes) {
    matrix.block_depth = blocks != nullptr ? blocks->block_size : matrix.depth;
    format_.matrix_bytes +=
        DivideRoundingUp(matrix.depth, matrix.block_depth) * block_bytes(matrix.columns);
  }
  stride_ = RoundUp<size_t>(format_.matrix_bytes, 64);
  const size_t bytes = CheckedAdd(CheckedMultiply(stride_, format_.count),
                                  is_integer_ ? Channels() * sizeof(float) : 0);
  const Constant* constant = request.layer.Input(1)->GetConstant();
  if (constant == nullptr) {
    DescribeChannels(request);
    scratch_offset_ = scratch.Reserve(bytes);
    return;
  }
  const std::string packing = tenon::Format(
      "cpu {} {} {} {}x{}x{} step {} scales {} {} blocks {}", request.resources.instruction_set,
      KernelsFor(request).matmul_name, format_.name, format_.count, matrix.columns, matrix.depth,
      matrix.depth_stride, request.inputs[0].info.quantization.Scale(),
      request.layer.Output()->Info().quantization.Scale(),
      reinterpret_cast<uintptr_t>(blocks != nullptr ? blocks->parameters.Identity() : nullptr));
  constant_ = request.resources.cache.GetPacked(
      *constant, packing, bytes, [&](const TensorView& source, std::span<std::byte> packed) {
        DescribeChannels(request);
        for (int64_t index = 0; index < format_.count; ++index) {
          PackMatrix(source.Data(), index, packed.data());
        }
        PackScales(packed.data());
      });
  byte_formats_ = std::vector<ByteFormat>();
  scales_ = std::vector<float>();
  block_parameters_ = std::vector<float>();
}

void PackedWeights::DescribeChannels(const Request& request) {
  const TensorInfo& weights = request.inputs[1].info;
  const auto* blocks = request.layer.Op().If<ops::BlockMatMul>();
  if (blocks != nullptr) {
    const Tensor parameters = blocks->parameters.Load();
    block_parameters_.assign(parameters.As<float>().begin(), parameters.As<float>().end());
  }
  for (int64_t channel = 0; !IsFloat32(weights) && channel < Channels(); ++channel) {
    byte_formats_.push_back(FormatOf(weights.type, weights.quantization.ZeroPoint(channel)));
    const float scale = weights.quantization.Scale(channel);
    if (is_integer_) {
      scales_.push_back(
          quantized::ProductRatio(request.inputs[0].info.quantization.Scale(), scale,
                                  request.layer.Output()->Info().quantization.Scale()));
    } else if (blocks == nullptr) {
      block_parameters_.insert(block_parameters_.end(), {0, scale});
    }
  }
}

PackedWeights::View PackedWeights::Get(ThreadPool& pool, const Addresses& addresses) const {
  const std::byte* data = constant_.get();
  if (data == nullptr) {
    std::byte* packed = addresses.scratch + scratch_offset_;
    RunRanges(pool, format_.count, static_cast<double>(stride_) / 4,
              [&](int64_t begin, int64_t end) {
                for (int64_t index = begin; index < end; ++index) {
                  PackMatrix(addresses.inputs[1], index, packed);
                }
              });
    PackScales(packed);
    data = packed;
  }
  return {data, stride_,
          is_integer_ ? reinterpret_cast<const float*>(data + stride_ * format_.count) : nullptr};
}

int64_t PackedWeights::Channels() const {
  return format_.matrix.columns * (format_.has_own_channels ? format_.count : 1);
}

void PackedWeights::PackMatrix(const void* source, int64_t index, std::byte* packed) const {
  WeightMatrix matrix = format_.matrix;
  const int64_t bytes = matrix.columns * matrix.depth * element_size_;
  matrix.data = static_cast<const std::byte*>(source) + index * bytes;
  const int64_t first_channel = format_.has_own_channels ? index * matrix.columns : 0;
  if (!byte_formats_.empty()) {
    matrix.formats = &byte_formats_[first_channel];
  }
  if (!block_parameters_.empty()) {
    matrix.block_parameters =
        &block_parameters_[block_parameters_.size() / Channels() * first_channel];
  }
  format_.pack(matrix, packed + index * stride_);
}

void PackedWeights::PackScales(std::byte* packed) const {
  if (is_integer_) {
    std::memcpy(packed + stride_ * format_.count, scales_.data(), scales_.size() * sizeof(float));
  }
}

}  // namespace tenon::cpu
