#include "support/tensors.h"

#include <cmath>
#include <cstring>
#include <random>
#include <stdexcept>
#include <string>

namespace tenon::testing {
namespace {

template <class T, class Distribution>
void Fill(Tensor& tensor, Distribution distribution, uint32_t seed) {
  std::minstd_rand generator(seed + 1);
  generator.discard(4);  // Near seeds start with near values.
  auto* values = static_cast<T*>(tensor.MutableView().MutableData());
  for (T& value : std::span(values, tensor.Info().shape.ElementCount())) {
    value = static_cast<T>(distribution(generator));
  }
}

/// The bits of a 16-bit float of either sign, from 1/32 to 2.
auto HalfBits(int fraction_bits) {
  return [fraction_bits](std::minstd_rand& generator) {
    const uint32_t sign = generator() % 2 << 15;
    return sign | (0x3FFF - generator() % (6 << fraction_bits));
  };
}

}  // namespace

Tensor CopyOf(const void* values, size_t bytes, const TensorInfo& info) {
  if (bytes != info.ByteSize()) {
    throw std::logic_error("the values do not fill " + ToString(info));
  }
  return Tensor(TensorView(values, info));
}

Tensor Integers(std::initializer_list<int64_t> values) {
  return MakeTensor<int64_t>({static_cast<int64_t>(values.size())}, values);
}

Tensor RandomTensor(const TensorInfo& info, uint32_t seed) {
  Tensor tensor(info);
  switch (info.type) {
    case DataType::Float32:
      Fill<float>(tensor, std::uniform_real_distribution<float>(-1, 1), seed);
      return tensor;
    case DataType::Int8:
      Fill<int8_t>(tensor, std::uniform_int_distribution<int>(-128, 127), seed);
      return tensor;
    case DataType::Int4:
      Fill<int8_t>(tensor, std::uniform_int_distribution<int>(-8, 7), seed);
      return tensor;
    case DataType::UInt8:
      Fill<uint8_t>(tensor, std::uniform_int_distribution<int>(0, 255), seed);
      return tensor;
    case DataType::Float64:
      Fill<double>(tensor, std::uniform_real_distribution<double>(-1, 1), seed);
      return tensor;
    case DataType::Float16:
    case DataType::BFloat16:
      Fill<uint16_t>(tensor, HalfBits(info.type == DataType::Float16 ? 10 : 7), seed);
      return tensor;
    case DataType::Bool:
      Fill<uint8_t>(tensor, std::discrete_distribution<int>({2, 1, 1}), seed);
      return tensor;
    case DataType::Int16:
    case DataType::UInt16:
      Fill<uint16_t>(tensor, std::uniform_int_distribution<int>(0, UINT16_MAX), seed);
      return tensor;
    case DataType::Int32:
    case DataType::UInt32:
      Fill<int32_t>(tensor, std::uniform_int_distribution<int>(-1000, 1000), seed);
      return tensor;
    case DataType::Int64:
    case DataType::UInt64:
      Fill<int64_t>(tensor, std::uniform_int_distribution<int>(-1000, 1000), seed);
      return tensor;
    default:
      throw std::logic_error("no random values for " + ToString(info.type));
  }
}

::testing::AssertionResult Matches(const TensorView& actual, const TensorView& expected,
                                   double tolerance) {
  if (actual.Type() != expected.Type() || actual.GetShape() != expected.GetShape()) {
    return ::testing::AssertionFailure()
           << "got " << ToString(actual.Info()) << ", expected " << ToString(expected.Info());
  }
  if (actual.Type() == DataType::Float32) {
    const auto got = actual.As<float>();
    const auto wanted = expected.As<float>();
    for (size_t i = 0; i < got.size(); ++i) {
      const bool same = got[i] == wanted[i] || (std::isnan(got[i]) && std::isnan(wanted[i]));
      if (!same && !(std::abs(got[i] - wanted[i]) <= tolerance)) {
        return ::testing::AssertionFailure()
               << "element " << i << " is " << got[i] << ", expected " << wanted[i];
      }
    }
    return ::testing::AssertionSuccess();
  }
  const auto* got = static_cast<const uint8_t*>(actual.Data());
  const auto* wanted = static_cast<const uint8_t*>(expected.Data());
  const size_t bytes = actual.Info().ByteSize();
  for (size_t i = 0; i < bytes; ++i) {
    if (got[i] != wanted[i]) {
      return ::testing::AssertionFailure()
             << "element " << i / SizeOf(actual.Type()) << " has byte " << int{got[i]}
             << ", expected " << int{wanted[i]};
    }
  }
  return ::testing::AssertionSuccess();
}

::testing::AssertionResult Fails(const std::function<void()>& action, ErrorCode code,
                                 std::string_view words) {
  try {
    action();
  } catch (const Error& error) {
    if (error.Code() == code && std::string_view(error.what()).find(words) != std::string::npos) {
      return ::testing::AssertionSuccess();
    }
    return ::testing::AssertionFailure()
           << "failed with code " << static_cast<int>(error.Code()) << ": " << error.what();
  }
  return ::testing::AssertionFailure() << "did not fail";
}

}  // namespace tenon::testing
