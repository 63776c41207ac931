#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/axes.h"
#include "tenon/backend/quantized.h"

namespace tenon::cpu {
namespace {

class FloatSoftmax final : public Routine {
 public:
  explicit FloatSoftmax(const Request& request)
      : Routine("softmax_f32", request),
        softmax_(request.layer.Op().As<ops::Softmax>()),
        split_(SplitAtAxis(request.inputs[0].info.shape, softmax_.axis)) {}

  void Run(const Addresses& addresses) const override {
    const auto* input = reinterpret_cast<const float*>(addresses.inputs[0]);
    auto* output = reinterpret_cast<float*>(addresses.outputs[0]);
    const int64_t size = split_.length * split_.inner;
    if (split_.inner > kColumns || (split_.inner > 1 && static_cast<double>(size) > kPieceCycles)) {
      return RunByColumns(input, output);
    }
    RunRanges(Pool(), split_.outer, 20 + 2 * static_cast<double>(size),
              [&](int64_t begin, int64_t end) {
                Kernels().softmax({input + begin * size, output + begin * size, end - begin,
                                   split_.length, split_.inner, softmax_});
              });
  }

 private:
  static constexpr int64_t kColumns = 256;

  /// For slices that threads should share, or that are too long for a run to wait for.
  void RunByColumns(const float* input, float* output) const {
    const int64_t blocks = DivideRoundingUp(split_.inner, kColumns);
    const auto elements = static_cast<double>(std::min(kColumns, split_.inner) * split_.length);
    RunRanges(Pool(), split_.outer * blocks, 2 * elements, [&](int64_t begin, int64_t end) {
      for (int64_t block = begin; block < end; ++block) {
        const int64_t column = block % blocks * kColumns;
        const int64_t first = block / blocks * split_.length * split_.inner + column;
        Kernels().softmax({input + first, output + first, 1, split_.length, split_.inner, softmax_,
                           std::min(kColumns, split_.inner - column)});
      }
    });
  }

  ops::Softmax softmax_;
  AxisSplit split_;
};

/// The formula fixes the order of each sum, so several are taken side by side.
class ByteSoftmax final : public Routine {
 public:
  explicit ByteSoftmax(const Request& request)
      : Routine("softmax_q8", request),
        split_(
            SplitAtAxis(request.inputs[0].info.shape, request.layer.Op().As<ops::Softmax>().axis)),
        table_(quantized::SoftmaxTable(request.inputs[0].info.quantization.Scale(),
                                       request.layer.Op().As<ops::Softmax>().beta)),
        flip_(FormatOf(request.inputs[0].info).flip),
        output_scale_(request.outputs[0].info.quantization.Scale()),
        narrowing_(NarrowingTo(request.outputs[0].info)),
        block_rows_(std::clamp<int64_t>(kBlockElements / std::max<int64_t>(split_.length, 1), 1,
                                        kMostRows)) {}

  void Run(const Addresses& addresses) const override {
    const auto* input = reinterpret_cast<const uint8_t*>(addresses.inputs[0]);
    if (split_.inner > 1) {
      return RunByColumns(input, addresses.outputs[0]);
    }
    RunRanges(Pool(), split_.outer, RowCycles(), [&](int64_t begin, int64_t end) {
      for (int64_t row = begin; row < end; row += block_rows_) {
        NormalizeRows(input + row * split_.length, std::min(block_rows_, end - row),
                      addresses.outputs[0] + row * split_.length);
      }
    });
  }

 private:
  static constexpr int64_t kColumns = 128;
  static constexpr int64_t kBlockElements = 4096;
  static constexpr int64_t kMostRows = 128;

  double RowCycles() const { return 16 + 2 * static_cast<double>(split_.length); }

  /// A row that is longer than a block is alone, and its entries are looked up twice.
  void NormalizeRows(const uint8_t* input, int64_t rows, std::byte* output) const {
    const int64_t length = split_.length;
    std::array<int64_t, kMostRows> peaks;
    Kernels().find_largest_bytes(input, rows, length, flip_, false, peaks.data());
    std::array<const float*, kMostRows> tops;
    std::array<float, kMostRows> sums;
    for (int64_t row = 0; row < rows; ++row) {
      tops[row] = &table_[input[row * length + peaks[row]] ^ flip_];
      sums[row] = 0;
    }
    alignas(64) std::array<float, kBlockElements> entries;
    const auto look_up = [&](int64_t first) {
      constexpr int kTogether = 4;
      const int64_t count = std::min(kBlockElements, length - first);
      int64_t row = 0;
      for (; row + kTogether <= rows; row += kTogether) {
        LookUp<kTogether>(input + row * length, count, &tops[row], &entries[row * length],
                          &sums[row]);
      }
      for (; row < rows; ++row) {
        LookUp<1>(input + row * length + first, count, &tops[row], &entries[row * length],
                  &sums[row]);
      }
    };
    for (int64_t first = 0; first < length; first += kBlockElements) {
      look_up(first);
    }
    std::array<float, kMostRows> ratios;
    for (int64_t row = 0; row < rows; ++row) {
      ratios[row] = quantized::SoftmaxRatio(sums[row], output_scale_);
    }
    for (int64_t first = 0; first < length; first += kBlockElements) {
      if (length > kBlockElements) {
        look_up(first);
      }
      const int64_t count = std::min(kBlockElements, length - first);
      ScaleRows(entries.data(), rows, count, ratios.data());
      Narrow(entries.data(), rows * count, output + first);
    }
  }

  void ScaleRows(float* entries, int64_t rows, int64_t length, const float* ratios) const {
    if (length >= Kernels().lanes) {
      return Kernels().combine_floats(
          ops::BinaryFunction::Multiply, {},
          {rows, length, {entries, length, false}, {ratios, 1, true}, entries, length});
    }
    for (int64_t column = 0; column < length; ++column) {
      for (int64_t row = 0; row < rows; ++row) {
        entries[row * length + column] *= ratios[row];
      }
    }
  }

  /// Gives the table's entry for each byte of some rows, and adds those to each row's sum.
  template <int kRows>
  void LookUp(const uint8_t* input, int64_t length, const float* const* tops, float* entries,
              float* totals) const {
    const uint8_t flip = flip_;
    std::array<float, kRows> sums;
    std::copy_n(totals, kRows, sums.begin());
    for (int64_t index = 0; index < length; ++index) {
#pragma GCC unroll 4
      for (int row = 0; row < kRows; ++row) {
        const float entry = *(tops[row] - (input[row * length + index] ^ flip));
        entries[row * length + index] = entry;
        sums[row] += entry;
      }
    }
    std::copy_n(sums.begin(), kRows, totals);
  }

  void RunByColumns(const uint8_t* input, std::byte* output) const {
    const int64_t blocks = DivideRoundingUp(split_.inner, kColumns);
    const int64_t cycles = (20 + 4 * std::min(kColumns, split_.inner)) * split_.length;
    RunRanges(Pool(), split_.outer * blocks, static_cast<double>(cycles),
              [&](int64_t begin, int64_t end) {
                for (int64_t block = begin; block < end; ++block) {
                  const int64_t column = block % blocks * kColumns;
                  const int64_t first = block / blocks * split_.length * split_.inner + column;
                  NormalizeColumns(input + first, std::min(kColumns, split_.inner - column),
                                   output + first);
                }
              });
  }

  /// Neighbouring slices, side by side.
  void NormalizeColumns(const uint8_t* input, int64_t count, std::byte* output) const {
    const int64_t stride = split_.inner;
    const int64_t end = split_.length * stride;
    const uint8_t flip = flip_;
    const WorkMeter meter;
    std::array<uint8_t, kColumns> largest{};
    for (int64_t row = 0; row < end; row += stride, meter.Count(count)) {
      for (int64_t at = 0; at < count; ++at) {
        largest[at] = std::max<uint8_t>(largest[at], input[row + at] ^ flip);
      }
    }
    const auto entry = [&](int64_t row, int64_t at) {
      return table_[largest[at] - (input[row + at] ^ flip)];
    };
    std::array<float, kColumns> ratios{};
    for (int64_t row = 0; row < end; row += stride, meter.Count(count)) {
      for (int64_t at = 0; at < count; ++at) {
        ratios[at] += entry(row, at);
      }
    }
    for (int64_t at = 0; at < count; ++at) {
      ratios[at] = quantized::SoftmaxRatio(ratios[at], output_scale_);
    }
    std::array<float, kColumns> steps;
    for (int64_t row = 0; row < end; row += stride, meter.Count(count)) {
      for (int64_t at = 0; at < count; ++at) {
        steps[at] = entry(row, at) * ratios[at];
      }
      Narrow(steps.data(), count, output + row);
    }
  }

  void Narrow(const float* steps, int64_t count, std::byte* output) const {
    Kernels().quantize(1, narrowing_, {1, count, {steps, 0, false}, {}, output, 0});
  }

  AxisSplit split_;
  std::array<float, 256> table_;
  uint8_t flip_;
  float output_scale_;
  Narrowing narrowing_;
  /// For a softmax along the last axis.
  int64_t block_rows_;
};

std::unique_ptr<Routine> ChooseSoftmax(const Request& request) {
  const auto& softmax = request.layer.Op().As<ops::Softmax>();
  const TensorInfo& input = request.inputs[0].info;
  const TensorInfo& output = request.outputs[0].info;
  if (IsFloat32(input) && IsFloat32(output)) {
    return Plan<FloatSoftmax>(request);
  }
  return IsQuantizedByte(input) && IsQuantizedByte(output) && !softmax.logarithm && softmax.beta > 0
             ? Plan<ByteSoftmax>(request)
             : PlanGeneric("softmax_generic", request, PlanSoftmax);
}

}  // namespace

const Implementation kSoftmax{SupportGeneric, ChooseSoftmax};

}  // namespace tenon::cpu
