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

TEST(ByteProducts, StayExactWhetherLargeValuesAreRareOrNot) {
  CheckCases(400, [](Case& c, int seed) {
    const int64_t depth = c.OneOf({3, 16, 27, 64, 201});
    const int64_t columns = c.OneOf({5, 16, 40});
    const bool is_signed = c.OneIn(2);
    const int lowest = is_signed ? -128 : 0;
    const bool is_centered = c.OneIn(2);
    const TensorInfo data{is_signed ? DataType::Int8 : DataType::UInt8,
                          {c.OneOf({1, 7, 50}), depth},
                          {1, lowest + (is_centered ? 128 : 0) + c.OneOf({0, 0, 9})}};
    const int64_t period = seed % 2 == 0 ? 400 : 3;
    const Tensor a =
        is_centered ? Spiked(c, data, period, lowest + 98,
                             {lowest, lowest + 63, lowest + 193, lowest + 255})
                    : Spiked(c, data, period, lowest, {lowest + 128, lowest + 129, lowest + 255});
    const Tensor b = Spiked(c, {DataType::Int8, {columns, depth}, {1, c.OneOf({0, 0, 0, -7})}},
                            seed / 2 % 2 == 0 ? 600 : 3, -30, {-128, -65, -64, 64, 65, 127});
    // Steps this coarse keep sums in range, and are still far finer than a saturated pair's loss.
    c.Output(c.Add(ops::MatMul{.transpose_b = true}, {c.Input(a), c.Constant(b)},
                   Encoding{DataType::Int8, {300 * std::sqrt(static_cast<float>(depth)), 0}}));
    c.ExpectKernel("matmul_q8");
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
