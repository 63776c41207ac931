#include "cpu/products/packed_weights.h"

#include <array>
#include <bit>
#include <cstring>

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/products/gemm_pieces.h"
#include "cpu/products/product_kernels.h"
#include "graph/constant_recipe.h"
#include "ops/block_matmul.h"
#include "tenon/backend/quantized.h"

namespace tenon::cpu {
namespace {

/// A part, its copy and its packing fit in the second-level cache.
constexpr size_t kPartBytes = size_t{128} << 10;
/// Fewer steps along the depth would write each panel in runs too short to fetch ahead.
constexpr int64_t kLeastPartDepth = 16;
/// Smaller weights stay packed even if memory is preferred.
constexpr size_t kLeastStreamedBytes = size_t{64} << 10;

}  // namespace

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
  const Resources& resources = request.resources;
  // A routine inside another's task asks for its weights many times in a run.
  if (constant != nullptr && resources.prefer_memory && bytes >= kLeastStreamedBytes &&
      resources.serial != &resources) {
    streamed_ = *constant;
  }
  if (constant == nullptr || streamed_) {
    DescribeChannels(request);
    scratch_offset_ = scratch.Reserve(bytes);
    return;
  }
  constant_ = resources.cache.GetLasting(
      {*constant, blocks != nullptr ? &blocks->parameters : nullptr, PackingName(request), bytes},
      [&](std::byte* packed) {
        DescribeChannels(request);
        PackConstant(resources.pool, *constant, packed);
        PackScales(packed);
      });
  byte_formats_ = BudgetedVector<ByteFormat>();
  scales_ = BudgetedVector<float>();
  block_parameters_ = BudgetedVector<float>();
}

/// The numbers stay binary, since every new shape looks its weights up by this name.
std::string PackedWeights::PackingName(const Request& request) const {
  const WeightMatrix& matrix = format_.matrix;
  const auto numbers = std::to_array<int64_t>(
      {&KernelsFor(request) - kProductTable.data(), format_.count, format_.has_own_channels ? 1 : 0,
       matrix.columns, matrix.depth, matrix.column_stride, matrix.depth_stride, matrix.block_depth,
       std::bit_cast<int32_t>(request.inputs[0].info.quantization.Scale()),
       std::bit_cast<int32_t>(request.layer.Output()->Info().quantization.Scale())});
  std::string name;
  name.reserve(sizeof(numbers) + request.resources.instruction_set.size() + 1 +
               format_.name.size());
  name.append(reinterpret_cast<const char*>(numbers.data()), sizeof(numbers));
  name.append(request.resources.instruction_set).append(" ").append(format_.name);
  return name;
}

void PackedWeights::DescribeChannels(const Request& request) {
  const TensorInfo& weights = request.inputs[1].info;
  const auto* blocks = request.layer.Op().If<ops::BlockMatMul>();
  if (blocks != nullptr) {
    const Tensor parameters = blocks->parameters.Load();
    block_parameters_.assign(parameters.As<float>().begin(), parameters.As<float>().end());
  }
  if (IsFloat32(weights)) {
    return;
  }
  const int64_t channels = Channels();
  const ByteFormat origin = FormatOf(weights.type, 0);
  const float input_scale = request.inputs[0].info.quantization.Scale();
  const float output_scale = request.layer.Output()->Info().quantization.Scale();
  byte_formats_.resize(channels);
  scales_.resize(is_integer_ ? channels : 0);
  const Quantization& quantization = weights.quantization;
  const std::span<const float> scales = quantization.Scales();
  const std::span<const int32_t> zero_points = quantization.ZeroPoints();
  const bool varies = quantization.IsPerAxis();
  Require(!varies || quantization.Count() >= channels, "{} do not fit {} channels", quantization,
          channels);
  for (int64_t channel = 0; channel < channels; ++channel) {
    byte_formats_[channel] = {
        origin.flip, origin.offset + (varies ? zero_points[channel] : quantization.ZeroPoint())};
    const float scale = varies ? scales[channel] : quantization.Scale();
    if (is_integer_) {
      scales_[channel] = quantized::ProductRatio(input_scale, scale, output_scale);
    } else if (blocks == nullptr) {
      block_parameters_.insert(block_parameters_.end(), {0, scale});
    }
  }
}

PackedWeights::View PackedWeights::Get(ThreadPool& pool, const Addresses& addresses) const {
  const std::byte* data = constant_.get();
  if (data == nullptr) {
    std::byte* packed = addresses.scratch + scratch_offset_;
    if (streamed_) {
      PackConstant(pool, *streamed_, packed);
    } else {
      PackMatrices(pool, addresses.inputs[1], packed);
    }
    PackScales(packed);
    data = packed;
  }
  return {data, stride_,
          is_integer_ ? reinterpret_cast<const float*>(data + stride_ * format_.count) : nullptr};
}

int64_t PackedWeights::Channels() const {
  return format_.matrix.columns * (format_.has_own_channels ? format_.count : 1);
}

WeightMatrix PackedWeights::MatrixFrom(int64_t index, int64_t first_column) const {
  WeightMatrix matrix = format_.matrix;
  const int64_t channel = (format_.has_own_channels ? index * matrix.columns : 0) + first_column;
  if (!byte_formats_.empty()) {
    matrix.formats = &byte_formats_[channel];
  }
  if (!block_parameters_.empty()) {
    matrix.block_parameters = &block_parameters_[block_parameters_.size() / Channels() * channel];
  }
  return matrix;
}

void PackedWeights::PackConstant(ThreadPool& pool, const Constant& constant,
                                 std::byte* packed) const {
  if (!PackInParts(pool, constant, packed)) {
    PackMatrices(pool, constant.Load().Data(), packed);
  }
}

bool PackedWeights::PackInParts(ThreadPool& pool, const Constant& constant,
                                std::byte* packed) const {
  const WeightMatrix& whole = format_.matrix;
  if (format_.part_columns == 0 || constant.Info().shape.ElementCount() == 0) {
    return false;
  }
  // The source is a series of lines: the columns, or the steps along the depth.
  bool by_column = whole.depth_stride == 1;
  const ConstantRecipe* recipe = &ConstantRecipe::Of(constant);
  if (recipe->transpose && format_.count == 1 &&
      constant.Info().shape[0] == (by_column ? whole.columns : whole.depth)) {
    recipe = &ConstantRecipe::Of(*recipe->transpose);
    by_column = !by_column;
  }
  const int64_t lines = by_column ? whole.columns : whole.depth;
  const int64_t length = by_column ? whole.depth : whole.columns;
  const size_t line_bytes = length * element_size_;
  if (!recipe->read || line_bytes % recipe->grain != 0) {
    return false;
  }
  const int64_t unit = by_column ? format_.part_columns : kLeastPartDepth;
  const int64_t part_lines =
      std::min(lines, unit * std::max<int64_t>(1, kPartBytes / (unit * line_bytes)));
  const int64_t parts = DivideRoundingUp(lines, part_lines);
  const int threads = ThreadsFor(pool, static_cast<double>(stride_ * format_.count) / 8);
  const Charge charge(threads * part_lines * line_bytes);
  std::vector<std::unique_ptr<std::byte[]>> buffers(threads);
  RunTasks(pool, threads, format_.count * parts, [&](int64_t task, int thread) {
    const int64_t index = task / parts;
    const int64_t first = task % parts * part_lines;
    const int64_t count = std::min(part_lines, lines - first);
    std::unique_ptr<std::byte[]>& buffer = buffers[thread];
    if (buffer == nullptr) {
      buffer = std::make_unique_for_overwrite<std::byte[]>(part_lines * line_bytes);
    }
    const size_t size = count * line_bytes;
    const std::byte* source =
        recipe->read((index * lines + first) * line_bytes, size, buffer.get());
    const bool is_aligned = reinterpret_cast<uintptr_t>(source) % element_size_ == 0;
    WeightMatrix part = MatrixFrom(index, by_column ? first : 0);
    part.data = is_aligned ? source : std::memcpy(buffer.get(), source, size);
    (by_column ? part.first_column : part.first_depth) = first;
    (by_column ? part.columns : part.depth) = count;
    part.column_stride = by_column ? length : 1;
    part.depth_stride = by_column ? 1 : length;
    format_.pack(part, packed + index * stride_);
  });
  RunRanges(pool, format_.finish != nullptr ? format_.count : 0, static_cast<double>(stride_) / 8,
            [&](int64_t begin, int64_t end) {
              for (int64_t index = begin; index < end; ++index) {
                Finish(index, packed);
              }
            });
  return true;
}

void PackedWeights::PackMatrices(ThreadPool& pool, const void* source, std::byte* packed) const {
  const int64_t size = format_.matrix.columns * format_.matrix.depth;
  RunRanges(pool, format_.count, static_cast<double>(stride_) / 4, [&](int64_t begin, int64_t end) {
    for (int64_t index = begin; index < end; ++index) {
      WeightMatrix matrix = MatrixFrom(index, 0);
      matrix.data = static_cast<const std::byte*>(source) + index * size * element_size_;
      if (format_.part_columns == 0 || static_cast<double>(size) <= kPieceCycles) {
        format_.pack(matrix, packed + index * stride_);
      } else {
        PackInPieces(format_.pack, format_.part_columns, matrix, element_size_,
                     packed + index * stride_);
      }
      Finish(index, packed);
    }
  });
}

void PackedWeights::Finish(int64_t index, std::byte* packed) const {
  if (format_.finish != nullptr) {
    format_.finish(MatrixFrom(index, 0), packed + index * stride_);
  }
}

void PackedWeights::PackScales(std::byte* packed) const {
  if (is_integer_) {
    std::memcpy(packed + stride_ * format_.count, scales_.data(), scales_.size() * sizeof(float));
  }
}

}  // namespace tenon::cpu
