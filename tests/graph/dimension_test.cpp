#include "graph/dimension.h"

#include <gtest/gtest.h>

#include <algorithm>
#include <array>
#include <cmath>
#include <random>

#include "base/limits.h"

namespace tenon::testing {
namespace {

Dimension Axis(int axis) {
  return Dimension(Symbol{0, axis});
}

std::string Text(const Dimension& dimension) {
  return Spell(dimension, [](Symbol symbol) { return std::string(1, "abc"[symbol.axis]); });
}

TEST(Dimension, HasOneFormForEqualExpressions) {
  const Dimension a = Axis(0);
  const Dimension b = Axis(1);
  EXPECT_EQ((a + b) * (a - b), a * a - b * b);
  EXPECT_EQ(a + 3 - a, 3);
  EXPECT_EQ(((a + 1) / 2 + 1) / 2, (a + 3) / 4);
  EXPECT_EQ((a * 6 + 4) / 2, a * 3 + 2);
  EXPECT_EQ(Greatest(Greatest(a - 2, 0) - 2, 0), Greatest(a - 4, 0));
  EXPECT_EQ(Least(a, a + b), a);
  EXPECT_EQ(Broadcast(Broadcast(a, b), a), Broadcast(b, a));
  EXPECT_EQ(Broadcast(a, UnlessZero(a, 12)), a);
  EXPECT_EQ(RatioOf(std::array{a + b, a * 64}, std::array{Dimension(16), a + b}), a * 4);
  EXPECT_NE(Broadcast(a, b), Greatest(a, b));
  EXPECT_NE(a / 2 * 2, a);
  EXPECT_NE(AsInt32(a), a);
  EXPECT_EQ(AsInt32(a.Within(0, 1000)), a);
}

TEST(Dimension, IsUnknownWhereItIsUndefinedOrTooLarge) {
  EXPECT_TRUE((Dimension(INT64_MAX) + 1).IsUnknown());
  EXPECT_TRUE((Dimension(kMaxElements) * kMaxElements).IsUnknown());
  EXPECT_TRUE((Axis(0) * 6364136223846793005).IsUnknown());
  EXPECT_TRUE((Axis(0) / 0).IsUnknown());
  EXPECT_TRUE(Broadcast(Dimension(2), 3).IsUnknown());
  EXPECT_TRUE((Dimension() * 0).IsUnknown());
  EXPECT_NE(Dimension(), Dimension());
  Dimension power = Axis(0) + Axis(1) + Axis(2);
  for (int squarings = 0; squarings < 3; ++squarings) {
    power = power * power;
  }
  EXPECT_TRUE(power.IsUnknown());
}

TEST(Dimension, IsSpelledAsAFormula) {
  const Dimension a = Axis(0);
  const Dimension b = Axis(1);
  EXPECT_EQ(Text(b + a - 1), "a + b - 1");
  EXPECT_EQ(Text(4 - a * b * 2), "4 - 2 * a * b");
  EXPECT_EQ(Text((a + 1) / 2 * 2), "2 * ((a + 1) / 2)");
  EXPECT_EQ(Text(Greatest(a - 2, 0) + b / 3), "b / 3 + max(a - 2, 0)");
  EXPECT_EQ(Text(Broadcast(a, b) + 1), "");
}

/// An expression, and what plain arithmetic gives for it at one set of sizes.
struct Sample {
  Dimension expression;
  double value;
};

std::optional<Sample> Combine(int operation, const Sample& a, const Sample& b) {
  const Dimension& x = a.expression;
  const Dimension& y = b.expression;
  const bool are_sizes = x.Lowest() >= 0 && y.Lowest() >= 0;
  if (operation < 5) {
    return std::array<Sample, 5>{{{x + y, a.value + b.value},
                                  {x - y, a.value - b.value},
                                  {x * y, a.value * b.value},
                                  {Least(x, y), std::min(a.value, b.value)},
                                  {Greatest(x, y), std::max(a.value, b.value)}}}[operation];
  }
  if (operation < 7 && b.value > 0) {
    return Sample{operation == 5 || !are_sizes ? x / y : RatioOf(std::array{x}, std::array{y}),
                  std::floor(a.value / b.value)};
  }
  if (operation == 7 && are_sizes && (a.value == b.value || a.value == 1 || b.value == 1)) {
    return Sample{Broadcast(x, y), a.value == 1 ? b.value : a.value};
  }
  if (operation == 8 && are_sizes) {
    return Sample{UnlessZero(x, y), a.value != 0 ? a.value : b.value};
  }
  return std::nullopt;
}

TEST(Dimension, SimplifiesWithoutChangingItsValue) {
  int checked = 0;
  for (uint32_t trial = 0; trial < 2000; ++trial) {
    std::mt19937 random(trial);
    std::vector<Sample> pool;
    for (int axis = 0; axis < 3; ++axis) {
      const int64_t number = static_cast<int64_t>(random() % 9) - 2;
      pool.push_back({Axis(axis), static_cast<double>(random() % (trial % 2 == 0 ? 3 : 40))});
      pool.push_back({number, static_cast<double>(number)});
    }
    const auto size_of = [&](Symbol symbol) {
      return static_cast<int64_t>(pool[2 * symbol.axis].value);
    };
    for (int step = 0; step < 30; ++step) {
      const Sample a = pool[random() % pool.size()];
      const Sample b = pool[random() % pool.size()];
      const std::optional<Sample> made = Combine(static_cast<int>(random() % 9), a, b);
      if (made && !made->expression.IsUnknown() && std::abs(made->value) < 1e6) {
        const auto value = static_cast<int64_t>(made->value);
        ASSERT_EQ(made->expression.Substitute(size_of).AsNumber(), value) << "trial " << trial;
        ASSERT_LE(made->expression.Lowest(), value) << "trial " << trial;
        ASSERT_GE(made->expression.Highest(), value) << "trial " << trial;
        pool.push_back(*made);
        ++checked;
      }
    }
  }
  EXPECT_GT(checked, 30000);
}

}  // namespace
}  // namespace tenon::testing
