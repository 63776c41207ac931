// Integers that only a run will know, as expressions over the axes of tensors.
//
// Each operation returns a canonical form, so that equal expressions are usually the same one, and
// carries bounds, by which it decides signs and orders. An expression is immutable and shared, and
// one that would grow past a small size is unknown, so no model can make the algebra slow.
#pragma once

#include <compare>
#include <cstdint>
#include <functional>
#include <limits>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

namespace tenon {

/// An axis whose size nothing else explains. In a graph, `tensor` is a value's id.
struct Symbol {
  int tensor = 0;
  int axis = 0;

  auto operator<=>(const Symbol& other) const = default;
};

class Dimension;
using Dimensions = std::vector<Dimension>;

/// A number, an expression, or unknown. An operation gives an unknown if an operand is one, and if
/// its result is undefined or overflows.
class Dimension {
 public:
  enum class Kind {
    Number,
    Symbol,
    Product,
    Sum,
    Quotient,
    Least,
    Greatest,
    Broadcast,
    UnlessZero,
    Int32,
    Unknown,
  };

  Dimension() = default;
  Dimension(int64_t number)  // NOLINT(google-explicit-constructor): a number is one
      : lowest_(number), highest_(number) {}
  explicit Dimension(Symbol symbol);

  Kind GetKind() const;
  bool IsUnknown() const { return node_ == nullptr && lowest_ != highest_; }
  std::optional<int64_t> AsNumber() const;
  std::optional<Symbol> AsSymbol() const;
  std::span<const Dimension> Operands() const;
  /// The numbers, symbols and operations that it takes to write out.
  int Weight() const;

  int64_t Lowest() const { return lowest_; }
  int64_t Highest() const { return highest_; }
  /// The same, for use where a run has checked these bounds.
  Dimension Within(int64_t lowest, int64_t highest) const;

  /// With numbers for all its symbols, the result is its value.
  Dimension Substitute(const std::function<Dimension(Symbol)>& replace) const;

  /// Whether the two are proved equal, which an unknown never is.
  bool operator==(const Dimension& other) const { return !IsUnknown() && Order(other) == 0; }
  /// An order of forms, for sorting. It says nothing about values.
  bool operator<(const Dimension& other) const { return Order(other) < 0; }

  friend Dimension operator+(const Dimension& a, const Dimension& b);
  friend Dimension operator*(const Dimension& a, const Dimension& b);
  friend Dimension operator-(const Dimension& a, const Dimension& b) { return a + b * -1; }
  /// Rounds down. A run must have checked that `b` is positive.
  friend Dimension operator/(const Dimension& a, const Dimension& b);
  friend Dimension Least(const Dimension& a, const Dimension& b);
  friend Dimension Greatest(const Dimension& a, const Dimension& b);
  /// The size to which two sizes broadcast.
  friend Dimension Broadcast(const Dimension& a, const Dimension& b);
  /// The size `a`, or `b` if that is zero.
  friend Dimension UnlessZero(const Dimension& a, const Dimension& b);
  /// What a cast to int32 leaves.
  friend Dimension AsInt32(const Dimension& a);
  /// Whether a <= b is proved.
  friend bool IsAtMost(const Dimension& a, const Dimension& b);

 private:
  friend struct Algebra;
  struct Node;

  std::strong_ordering Order(const Dimension& other) const;

  /// Null for a number, whose bounds are equal, and for an unknown.
  std::shared_ptr<const Node> node_;
  int64_t lowest_ = std::numeric_limits<int64_t>::min();
  int64_t highest_ = std::numeric_limits<int64_t>::max();
};

Dimension ProductOf(std::span<const Dimension> factors);
/// The product of sizes over that of positive ones, with their common factors cancelled.
Dimension RatioOf(std::span<const Dimension> numerator, std::span<const Dimension> denominator);

/// "(height + 1) / 2". Empty if it takes more than arithmetic, `min` and `max`.
std::string Spell(const Dimension& dimension, const std::function<std::string(Symbol)>& name);

}  // namespace tenon
