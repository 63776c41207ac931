#include "base/float16.h"

#include <gtest/gtest.h>

#include <cmath>
#include <limits>

namespace tenon {
namespace {

constexpr float kInfinity = std::numeric_limits<float>::infinity();

TEST(Float16, WidensEveryFiniteValueByItsDefinition) {
  for (int bits = 0; bits < 0x7C00; ++bits) {
    const int exponent = bits >> 10;
    const int fraction = bits & 0x3FF;
    const double value =
        exponent == 0 ? std::ldexp(fraction, -24) : std::ldexp(1024 + fraction, exponent - 25);
    ASSERT_EQ(Float16ToFloat(bits), value);
    ASSERT_EQ(Float16ToFloat(bits | 0x8000), -value);
    ASSERT_EQ(FloatToFloat16(-value), bits | 0x8000);
  }
}

TEST(Float16, RoundsEveryTieToEvenAndItsNeighboursToNearest) {
  for (int bits = 0; bits < 0x7BFF; ++bits) {
    const float tie = (Float16ToFloat(bits) + Float16ToFloat(bits + 1)) / 2;
    ASSERT_EQ(FloatToFloat16(tie), bits + (bits & 1));
    ASSERT_EQ(FloatToFloat16(std::nextafter(tie, 0.0F)), bits);
    ASSERT_EQ(FloatToFloat16(std::nextafter(tie, kInfinity)), bits + 1);
    ASSERT_EQ(FloatToFloat16(NarrowToOdd(std::nextafter(double{tie}, 0.0))), bits);
    ASSERT_EQ(FloatToFloat16(NarrowToOdd(std::nextafter(double{tie}, 1e9))), bits + 1);
  }
}

TEST(Float16, KeepsInfinityAndNaN) {
  EXPECT_EQ(FloatToFloat16(65519.0F), 0x7BFF);
  EXPECT_EQ(FloatToFloat16(65520.0F), 0x7C00);
  EXPECT_EQ(Float16ToFloat(0xFC00), -kInfinity);
  EXPECT_TRUE(std::isnan(Float16ToFloat(FloatToFloat16(std::nanf("")))));
}

TEST(BFloat16, RoundsTiesToEvenAndKeepsNaN) {
  EXPECT_EQ(FloatToBFloat16(1 + 0x1p-8F), 0x3F80);
  EXPECT_EQ(FloatToBFloat16(1 + 0x3p-8F), 0x3F82);
  EXPECT_EQ(BFloat16ToFloat(0xC040), -3);
  EXPECT_TRUE(std::isnan(BFloat16ToFloat(FloatToBFloat16(std::bit_cast<float>(0x7F800001U)))));
}

}  // namespace
}  // namespace tenon
