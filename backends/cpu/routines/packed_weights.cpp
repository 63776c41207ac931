#include "cpu/routines/packed_weights.h"

#include <cstring>

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "ops/quantized.h"

namespace tenon::cpu {

PackedWeights::PackedWeights(const Request& request, Format format, ScratchLayout& scratch)
    : format_(std::move(format)),
      stride_(RoundUp<size_t>(format_.matrix_bytes, 64)),
      is_integer_(!IsFloat32(request.inputs[1].info)) {
  const TensorInfo& weights = request.inputs[1].info;
  const float input_scale = request.inputs[0].info.quantization.Scale();
  const float output_scale = request.layer.Output()->Info().quantization.Scale();
  const auto describe_channels = [&] {
    for (int64_t channel = 0; is_integer_ && channel < Channels(); ++channel) {
      byte_formats_.push_back(FormatOf(weights.type, weights.quantization.ZeroPoint(channel)));
      scales_.push_back(
          quantized::ProductRatio(input_scale, weights.quantization.Scale(channel), output_scale));
    }
  };
  const size_t bytes = CheckedAdd(CheckedMultiply(stride_, format_.count),
                                  is_integer_ ? Channels() * sizeof(float) : 0);
  const Constant* constant = request.layer.Input(1)->GetConstant();
  if (constant == nullptr) {
    describe_channels();
    scratch_offset_ = scratch.Reserve(bytes);
    return;
  }
  const WeightMatrix& matrix = format_.matrix;
  const std::string packing = tenon::Format(
      "cpu {} {} {}x{}x{} step {} scales {} {}", request.resources.instruction_set, format_.name,
      format_.count, matrix.columns, matrix.depth, matrix.depth_stride, input_scale, output_scale);
  constant_ = request.resources.cache.GetPacked(
      *constant, packing, bytes, [&](const TensorView& source, std::span<std::byte> packed) {
        describe_channels();
        for (int64_t index = 0; index < format_.count; ++index) {
          PackMatrix(source.Data(), index, packed.data());
        }
        PackScales(packed.data());
      });
  byte_formats_ = std::vector<ByteFormat>();
  scales_ = std::vector<float>();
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
  const int64_t bytes = matrix.columns * matrix.depth * (is_integer_ ? 1 : 4);
  matrix.data = static_cast<const std::byte*>(source) + index * bytes;
  if (is_integer_) {
    matrix.formats = &byte_formats_[format_.has_own_channels ? index * matrix.columns : 0];
  }
  format_.pack(matrix, packed + index * stride_);
}

void PackedWeights::PackScales(std::byte* packed) const {
  if (is_integer_) {
    std::memcpy(packed + stride_ * format_.count, scales_.data(), scales_.size() * sizeof(float));
  }
}

}  // namespace tenon::cpu
