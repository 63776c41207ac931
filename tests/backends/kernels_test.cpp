// Every row of the table of products, and the values on which kernels change their method.
#include <cmath>

#include "backends/harness.h"
#include "backends/kernel_samples.h"
#include "support/tensors.h"

namespace tenon::testing {
namespace {

Encoding EncodingOf(DataType type, float scale) {
  return {type, IsFloat(type) ? Quantization() : Quantization(scale, 0)};
}

TEST(ProductTable, HasKernelsThatRunAndMatchAroundTheirTiles) {
  for (const int64_t odd : {-1, 0, 1}) {
    const std::vector<KernelSample> samples = KernelSamples(odd);
    CheckCases(static_cast<int>(samples.size()), [&](Case& c, int seed) {
      const KernelSample& sample = samples[seed];
      const int64_t depth = sample.weights.ElementCount() / sample.weights[0];
      const float step = sample.weights_type == DataType::Int16 ? 4e-5F : 0.01F;
      const TensorId data = c.Input(c.Random(EncodingOf(sample.data_type, 0.02F), sample.data));
      const Tensor values = c.Random(EncodingOf(sample.weights_type, step), sample.weights);
      TensorId weights = c.Constant(values);
      if (sample.weights_type == DataType::Float16) {
        // Float32 weights that lose nothing as they are packed.
        weights = c.Add(ops::Cast{DataType::Float32}, {weights});
        c.StoreFloat16();
      }
      c.Output(c.Add(sample.op, {data, weights},
                     EncodingOf(sample.data_type, 0.04F * std::sqrt(static_cast<float>(depth)))));
      c.SetSumLength(depth);
      c.ExpectKernel(std::string(sample.kernel));
    });
  }
}

/// Small bytes, among which about one pair in `period` is made of `large` ones.
Tensor Spiked(Case& c, const TensorInfo& info, int64_t period, int lowest,
              std::initializer_list<int> large) {
  std::vector<uint8_t> bytes(info.ByteSize());
  for (uint8_t& byte : bytes) {
    byte = static_cast<uint8_t>(lowest + c.Between(0, 60));
  }
  for (size_t index = 2; index < bytes.size(); ++index) {
    if (c.OneIn(period)) {
      bytes[index - 2] = static_cast<uint8_t>(c.OneOf(large));
      bytes[index] = c.OneIn(2) ? bytes[index - 2] : static_cast<uint8_t>(c.OneOf(large));
    }
  }
  return CopyOf(bytes.data(), bytes.size(), info);
}

/// Data near the bottom or the middle of its range, and weights: each with few spikes or many.
std::pair<TensorId, TensorId> AddSpikedOperands(Case& c, int seed, const Shape& data_shape,
                                                const Shape& weights_shape) {
  const bool is_signed = c.OneIn(2);
  const int lowest = is_signed ? -128 : 0;
  const bool is_centered = c.OneIn(2);
  const TensorInfo data{is_signed ? DataType::Int8 : DataType::UInt8,
                        data_shape,
                        {1, lowest + (is_centered ? 128 : 0) + c.OneOf({0, 0, 9})}};
  const int64_t period = seed % 2 == 0 ? 400 : 3;
  const Tensor a =
      is_centered
          ? Spiked(c, data, period, lowest + 98, {lowest, lowest + 63, lowest + 193, lowest + 255})
          : Spiked(c, data, period, lowest, {lowest + 128, lowest + 129, lowest + 255});
  const Tensor b = Spiked(c, {DataType::Int8, weights_shape, {1, c.OneOf({0, 0, 0, -7})}},
                          seed / 2 % 2 == 0 ? 600 : 3, -30, {-128, -65, -64, 64, 65, 127});
  return {c.Input(a), c.Constant(b)};
}

/// Steps this coarse keep sums in range, and are still far finer than a saturated pair's loss.
Encoding EncodingOfSums(int64_t depth) {
  return {DataType::Int8, {300 * std::sqrt(static_cast<float>(depth)), 0}};
}

TEST(ByteProducts, StayExactWhetherLargeValuesAreRareOrNot) {
  CheckCases(400, [](Case& c, int seed) {
    const int64_t depth = c.OneOf({3, 16, 27, 64, 201});
    const auto [a, b] =
        AddSpikedOperands(c, seed, {c.OneOf({1, 7, 50}), depth}, {c.OneOf({5, 16, 40}), depth});
    c.Output(c.Add(ops::MatMul{.transpose_b = true}, {a, b}, EncodingOfSums(depth)));
    c.ExpectKernel("matmul_q8");
  });
}

TEST(ByteProducts, StayExactWhereWindowsShareALargeValue) {
  CheckCases(240, [](Case& c, int seed) {
    const int64_t channels = c.OneOf({3, 4, 8, 12, 16, 24});
    const Shape image{c.Between(1, 2), c.Between(2, 9), c.OneOf({2, 7, 11, 170}), channels};
    const Shape kernel{c.OneOf({5, 20}), c.OneOf({1, 2, 4}), c.OneOf({3, 3, 5}), channels};
    const ops::Window window{.strides = {c.Between(1, 2), c.Between(1, 2)},
                             .dilations = {c.OneOf({1, 1, 2}), c.OneOf({1, 1, 2})},
                             .padding = ops::Padding::SameUpper};
    const auto [data, weights] = AddSpikedOperands(c, seed, image, kernel);
    c.Output(c.Add(ops::Convolution{window}, {data, weights},
                   EncodingOfSums(kernel.ElementCount() / kernel[0])));
    c.ExpectKernel("convolution_q8");
  });
}

TEST(ByteProducts, StayExactWhereOnlySumsOfFourAreLarge) {
  CheckCases(60, [](Case& c, int seed) {
    const int64_t rows = c.OneOf({3, 9, 50});
    const int64_t depth = c.OneOf({16, 72, 320});
    const bool is_centered = seed % 2 == 0;
    const int zero = is_centered ? 128 : 0;
    std::vector<uint8_t> data(rows * depth, zero);
    // Every third case has more of them in its last rows than the rows as a whole suggest.
    for (int64_t first = 0; first < rows * depth; first += 8) {
      if (first == 8 || c.OneIn(seed % 3 == 0 && first > (rows - 2) * depth ? 2 : 150)) {
        const int sign = c.OneOf({-1, 1});
        for (int64_t place = c.Between(0, 1); place < 8; place += 2) {
          const int centered = 128 + (c.OneIn(8) ? -sign : sign) * c.OneOf({32, 32, 33, 63});
          data[first + place] =
              static_cast<uint8_t>(is_centered ? centered : c.OneOf({64, 64, 65, 127}));
        }
      }
    }
    std::vector<int8_t> weights(24 * depth);
    for (int64_t column = 0; column < 24; ++column) {
      std::generate_n(weights.begin() + column * depth, depth, [&] {
        return static_cast<int8_t>(column % 3 == 0   ? 127
                                   : column % 3 == 1 ? -128
                                                     : c.OneOf({-128, 127}));
      });
    }
    const Tensor a = CopyOf(data.data(), data.size(), {DataType::UInt8, {rows, depth}, {1, zero}});
    const Tensor b = CopyOf(weights.data(), weights.size(), {DataType::Int8, {24, depth}, {1, 0}});
    c.Output(c.Add(ops::MatMul{.transpose_b = true}, {c.Input(a), c.Constant(b)},
                   Encoding{DataType::Int8, {2000, 0}}));
    c.ExpectKernel("matmul_q8");
  });
}

}  // namespace
}  // namespace tenon::testing
