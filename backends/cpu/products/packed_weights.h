#pragma once

#include <functional>
#include <optional>
#include <string>

#include "base/memory_budget.h"
#include "cpu/routine.h"

namespace tenon::cpu {

/// A product's weights in a kernel's format, followed by the scale of each channel's integer sums.
/// Constant ones are packed once for the engine, and others into scratch in every run, as large
/// constant ones are too if memory is preferred.
class PackedWeights {
 public:
  /// The weights are `count` dense matrices, one after another.
  struct Format {
    /// With the instruction set and the weights, it decides every packed byte.
    std::string name;
    int64_t count = 1;
    /// Its data and formats are filled in here.
    WeightMatrix matrix{};
    /// Each matrix has channels of its own, as groups do and batches do not.
    bool has_own_channels = false;
    size_t matrix_bytes = 0;
    std::function<void(const WeightMatrix&, std::byte*)> pack;
    /// As a kernel's. Parts let constant weights pass through the second-level cache, on several
    /// threads, with no whole copy between the file and the packing.
    int64_t part_columns = 0;
    std::function<void(const WeightMatrix&, std::byte*)> finish{};
  };

  /// The weights for one run.
  struct View {
    const std::byte* data;
    size_t stride;
    /// Null for floats.
    const float* scales;

    const std::byte* Matrix(int64_t index) const { return data + index * stride; }
  };

  PackedWeights(const Request& request, Format format, ScratchLayout& scratch);

  View Get(ThreadPool& pool, const Addresses& addresses) const;

 private:
  int64_t Channels() const;
  void DescribeChannels(const Request& request);
  std::string PackingName(const Request& request) const;
  /// One of the matrices from `first_column` on, without its data.
  WeightMatrix MatrixFrom(int64_t index, int64_t first_column) const;
  void PackConstant(ThreadPool& pool, const Constant& constant, std::byte* packed) const;
  /// Returns false if the format or the constant has no parts.
  bool PackInParts(ThreadPool& pool, const Constant& constant, std::byte* packed) const;
  void PackMatrices(ThreadPool& pool, const void* source, std::byte* packed) const;
  void Finish(int64_t index, std::byte* packed) const;
  void PackScales(std::byte* packed) const;

  Format format_;
  size_t stride_ = 0;
  int64_t element_size_;
  /// Whether the sums are integers. The weights of float sums may be, too.
  bool is_integer_;
  /// For each channel, and kept only while there is packing to do.
  BudgetedVector<ByteFormat> byte_formats_;
  BudgetedVector<float> scales_;
  BudgetedVector<float> block_parameters_;
  std::shared_ptr<const std::byte> constant_;
  /// A constant that is packed in every run.
  std::optional<Constant> streamed_;
  size_t scratch_offset_ = 0;
};

}  // namespace tenon::cpu
