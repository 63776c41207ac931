// The canonical forms. A `Sum` has two or more terms, in the order of their factors. A `Product`
// has an optional coefficient and then factors in order, none of them a number, a product or a sum.
// `Least`, `Greatest` and `Broadcast` have two or more distinct operands of other kinds, in order.
#include "graph/dimension.h"

#include <algorithm>
#include <numeric>

#include "base/limits.h"

namespace tenon {
namespace {

using Kind = Dimension::Kind;

constexpr int kMaxWeight = 64;
/// Each pair of operands is compared.
constexpr size_t kMaxExtremumOperands = 4;
/// Arithmetic with larger numbers is not about sizes, and may be meant to wrap, as a hash is.
constexpr int64_t kMaxCoefficient = int64_t{1} << 28;
constexpr int64_t kMaxOffset = int64_t{1} << 40;

int64_t Saturated(bool is_negative) {
  return is_negative ? std::numeric_limits<int64_t>::min() : std::numeric_limits<int64_t>::max();
}

int64_t SaturatingAdd(int64_t a, int64_t b) {
  int64_t sum = 0;
  return __builtin_add_overflow(a, b, &sum) ? Saturated(a < 0) : sum;
}

int64_t SaturatingMultiply(int64_t a, int64_t b) {
  int64_t product = 0;
  return __builtin_mul_overflow(a, b, &product) ? Saturated((a < 0) != (b < 0)) : product;
}

int64_t FloorDivide(int64_t a, int64_t positive) {
  return a / positive - (a % positive < 0 ? 1 : 0);
}

struct Bounds {
  int64_t lowest;
  int64_t highest;
};

/// Takes one more operand into the bounds of an operation.
Bounds CombineOperands(Kind kind, Bounds a, Bounds b) {
  switch (kind) {
    case Kind::Sum:
      return {SaturatingAdd(a.lowest, b.lowest), SaturatingAdd(a.highest, b.highest)};
    case Kind::Product: {
      const auto [lowest, highest] = std::minmax(
          {SaturatingMultiply(a.lowest, b.lowest), SaturatingMultiply(a.lowest, b.highest),
           SaturatingMultiply(a.highest, b.lowest), SaturatingMultiply(a.highest, b.highest)});
      return {lowest, highest};
    }
    case Kind::Quotient:
      b.lowest = std::max<int64_t>(b.lowest, 1);
      return {FloorDivide(a.lowest, a.lowest < 0 ? b.lowest : b.highest),
              FloorDivide(a.highest, a.highest < 0 ? b.highest : b.lowest)};
    case Kind::Least:
      return {std::min(a.lowest, b.lowest), std::min(a.highest, b.highest)};
    case Kind::Greatest:
      return {std::max(a.lowest, b.lowest), std::max(a.highest, b.highest)};
    case Kind::UnlessZero:
      return {std::min<int64_t>(1, b.lowest), std::max(a.highest, b.highest)};
    default:
      return {std::min(a.lowest, b.lowest), std::max(a.highest, b.highest)};
  }
}

/// The operands of an operation of this kind, and for anything else the thing itself.
std::span<const Dimension> PartsOf(Kind kind, const Dimension& whole) {
  return whole.GetKind() == kind ? whole.Operands() : std::span(&whole, 1);
}

struct Term {
  int64_t coefficient = 1;
  Dimensions factors{};
};

Term TermOf(const Dimension& product) {
  const std::span<const Dimension> parts = PartsOf(Kind::Product, product);
  const std::optional<int64_t> coefficient = parts[0].AsNumber();
  return {coefficient.value_or(1), {parts.begin() + (coefficient ? 1 : 0), parts.end()}};
}

std::vector<Term> TermsOf(const Dimension& sum) {
  std::vector<Term> terms;
  std::ranges::transform(PartsOf(Kind::Sum, sum), std::back_inserter(terms), TermOf);
  return terms;
}

bool Contains(std::span<const Dimension> list, const Dimension& item) {
  return std::find(list.begin(), list.end(), item) != list.end();
}

}  // namespace

struct Dimension::Node {
  Kind kind;
  int weight = 1;
  Symbol symbol{};
  Dimensions operands{};
};

/// Makes expressions from operands that are in their canonical order.
struct Algebra {
  static Dimension Make(Kind kind, Dimensions operands) {
    if (operands.size() == 1 && kind != Kind::Int32) {
      return operands[0];
    }
    Bounds bounds{};
    int weight = 1;
    for (const Dimension& operand : operands) {
      if (operand.IsUnknown()) {
        return {};
      }
      const Bounds own{operand.lowest_, operand.highest_};
      bounds = weight == 1 ? own : CombineOperands(kind, bounds, own);
      weight += operand.Weight();
    }
    Dimension made;
    if (weight > kMaxWeight) {
      return made;
    }
    made.node_ = std::make_shared<Dimension::Node>(
        Dimension::Node{.kind = kind, .weight = weight, .operands = std::move(operands)});
    return kind == Kind::Int32 ? made.Within(INT32_MIN, INT32_MAX)
                               : made.Within(bounds.lowest, bounds.highest);
  }

  static Dimension FromTerm(Term term) {
    const int64_t limit = term.factors.empty() ? kMaxOffset : kMaxCoefficient;
    if (term.coefficient < -limit || term.coefficient > limit) {
      return {};
    }
    if (term.coefficient != 1 || term.factors.empty()) {
      term.factors.emplace(term.factors.begin(), term.coefficient);
    }
    return Make(Kind::Product, std::move(term.factors));
  }

  static Dimension FromTerms(std::vector<Term> terms) {
    std::sort(terms.begin(), terms.end(), [](const Term& a, const Term& b) {
      return std::lexicographical_compare(a.factors.begin(), a.factors.end(), b.factors.begin(),
                                          b.factors.end());
    });
    Dimensions parts;
    for (auto next = terms.begin(); next != terms.end();) {
      Term term = std::move(*next++);
      for (; next != terms.end() && next->factors == term.factors; ++next) {
        if (__builtin_add_overflow(term.coefficient, next->coefficient, &term.coefficient)) {
          return {};
        }
      }
      if (term.coefficient != 0) {
        parts.push_back(FromTerm(std::move(term)));
      }
    }
    return parts.empty() ? 0 : Make(Kind::Sum, std::move(parts));
  }
};

namespace {

/// `PartsOf` for `Least` or `Greatest`, which sees max(a, b) + 1 as max(a + 1, b + 1).
Dimensions CandidatesOf(Kind kind, const Dimension& whole) {
  const std::span<const Dimension> terms = PartsOf(Kind::Sum, whole);
  const bool is_shifted = terms.size() == 2 && terms[0].AsNumber() && terms[1].GetKind() == kind;
  Dimensions candidates;
  for (const Dimension& part : PartsOf(kind, is_shifted ? terms[1] : whole)) {
    candidates.push_back(is_shifted ? part + terms[0] : part);
  }
  return candidates;
}

Dimension Extremum(Kind kind, const Dimension& a, const Dimension& b) {
  const auto beats = [kind](const Dimension& one, const Dimension& other) {
    return kind == Kind::Least ? IsAtMost(one, other) : IsAtMost(other, one);
  };
  if (a.IsUnknown() || b.IsUnknown()) {
    return {};
  }
  if (beats(a, b)) {
    return a;
  }
  if (beats(b, a)) {
    return b;
  }
  Dimensions kept = CandidatesOf(kind, a);
  for (const Dimension& added : CandidatesOf(kind, b)) {
    if (std::ranges::none_of(kept, [&](const Dimension& old) { return beats(old, added); })) {
      std::erase_if(kept, [&](const Dimension& old) { return beats(added, old); });
      kept.push_back(added);
    }
  }
  std::sort(kept.begin(), kept.end());
  return kept.size() <= kMaxExtremumOperands ? Algebra::Make(kind, std::move(kept)) : Dimension();
}

/// For a sum in which no term is a multiple of the divisor, and the number is in [0, divisor).
Dimension DivideRemainder(std::vector<Term> terms, int64_t divisor) {
  int64_t common = divisor;
  for (const Term& term : terms) {
    common = term.factors.empty() ? common : std::gcd(common, term.coefficient);
  }
  for (Term& term : terms) {
    term.coefficient /= common;
  }
  Dimension sum = Algebra::FromTerms(std::move(terms));
  if (common == divisor || sum.IsUnknown()) {
    return sum;
  }
  for (const Dimension& term : PartsOf(Kind::Sum, sum)) {
    // (a / j + b) / k is (a + b * j) / (j * k).
    if (term.GetKind() == Kind::Quotient && term.Operands()[1].AsNumber()) {
      const Dimension& inner = term.Operands()[1];
      return (term.Operands()[0] + (sum - term) * inner) / (inner * (divisor / common));
    }
  }
  return Algebra::Make(Kind::Quotient, {sum, divisor / common});
}

Dimension DivideByNumber(const Dimension& a, int64_t divisor) {
  if (const Dimensions parts = CandidatesOf(Kind::Greatest, a);
      parts.size() == 2 && parts[0].AsNumber()) {
    return Greatest(parts[0] / divisor, parts[1] / divisor);
  }
  std::vector<Term> whole;
  std::vector<Term> rest;
  for (Term& term : TermsOf(a)) {
    const int64_t quotient = FloorDivide(term.coefficient, divisor);
    if (term.factors.empty()) {
      whole.push_back({quotient});
      rest.push_back({term.coefficient - quotient * divisor});
    } else if (term.coefficient % divisor == 0) {
      whole.push_back({quotient, std::move(term.factors)});
    } else {
      rest.push_back(std::move(term));
    }
  }
  return Algebra::FromTerms(std::move(whole)) + DivideRemainder(std::move(rest), divisor);
}

/// The product as a coefficient and factors, none of them negative. Sums stay whole.
Term Factorized(std::span<const Dimension> sizes) {
  Term all;
  for (const Dimension& size : sizes) {
    Term term = TermOf(size);
    if (term.coefficient < 0 ||
        std::ranges::any_of(term.factors, [](const Dimension& f) { return f.Lowest() < 0; })) {
      term = {1, {size}};
    }
    if (__builtin_mul_overflow(all.coefficient, term.coefficient, &all.coefficient)) {
      return {1, {Dimension()}};
    }
    all.factors.insert(all.factors.end(), term.factors.begin(), term.factors.end());
  }
  return all;
}

Dimension Apply(Kind kind, const Dimension& a, const Dimension& b) {
  switch (kind) {
    case Kind::Product:
      return a * b;
    case Kind::Sum:
      return a + b;
    case Kind::Quotient:
      return a / b;
    case Kind::Broadcast:
      return Broadcast(a, b);
    case Kind::UnlessZero:
      return UnlessZero(a, b);
    default:
      return Extremum(kind, a, b);
  }
}

}  // namespace

Dimension::Dimension(Symbol symbol)
    : node_(std::make_shared<Node>(Node{.kind = Kind::Symbol, .symbol = symbol})),
      lowest_(0),
      highest_(kMaxElements) {}

Kind Dimension::GetKind() const {
  return node_ != nullptr ? node_->kind : IsUnknown() ? Kind::Unknown : Kind::Number;
}

std::optional<int64_t> Dimension::AsNumber() const {
  return GetKind() == Kind::Number ? std::optional(lowest_) : std::nullopt;
}

std::optional<Symbol> Dimension::AsSymbol() const {
  return GetKind() == Kind::Symbol ? std::optional(node_->symbol) : std::nullopt;
}

std::span<const Dimension> Dimension::Operands() const {
  return node_ != nullptr ? std::span(node_->operands) : std::span<const Dimension>();
}

int Dimension::Weight() const {
  return node_ != nullptr ? node_->weight : 1;
}

Dimension Dimension::Within(int64_t lowest, int64_t highest) const {
  Dimension bounded = *this;
  bounded.lowest_ = std::max(lowest, lowest_);
  bounded.highest_ = std::min(highest, highest_);
  const bool overflows = bounded.lowest_ == Saturated(false) || bounded.highest_ == Saturated(true);
  if (IsUnknown() || bounded.lowest_ > bounded.highest_ || (node_ != nullptr && overflows)) {
    return {};
  }
  return bounded.lowest_ == bounded.highest_ ? Dimension(bounded.lowest_) : bounded;
}

Dimension Dimension::Substitute(const std::function<Dimension(Symbol)>& replace) const {
  if (node_ == nullptr) {
    return *this;
  }
  if (node_->kind == Kind::Symbol) {
    return replace(node_->symbol);
  }
  Dimension result = node_->operands[0].Substitute(replace);
  for (const Dimension& operand : Operands().subspan(1)) {
    result = Apply(node_->kind, result, operand.Substitute(replace));
  }
  return node_->kind == Kind::Int32 ? AsInt32(result) : result;
}

std::strong_ordering Dimension::Order(const Dimension& other) const {
  if (GetKind() != other.GetKind()) {
    return GetKind() <=> other.GetKind();
  }
  if (node_ == other.node_) {
    return node_ == nullptr ? lowest_ <=> other.lowest_ : std::strong_ordering::equal;
  }
  if (node_->kind == Kind::Symbol) {
    return node_->symbol <=> other.node_->symbol;
  }
  return std::lexicographical_compare_three_way(
      node_->operands.begin(), node_->operands.end(), other.node_->operands.begin(),
      other.node_->operands.end(),
      [](const Dimension& a, const Dimension& b) { return a.Order(b); });
}

Dimension operator+(const Dimension& a, const Dimension& b) {
  if (a.IsUnknown() || b.IsUnknown()) {
    return {};
  }
  if (int64_t sum = 0; a.AsNumber() && b.AsNumber()) {
    return __builtin_add_overflow(a.lowest_, b.lowest_, &sum) ? Dimension() : sum;
  }
  if (a == 0 || b == 0) {
    return a == 0 ? b : a;
  }
  std::vector<Term> terms = TermsOf(a);
  std::ranges::move(TermsOf(b), std::back_inserter(terms));
  return Algebra::FromTerms(std::move(terms))
      .Within(SaturatingAdd(a.lowest_, b.lowest_), SaturatingAdd(a.highest_, b.highest_));
}

Dimension operator*(const Dimension& a, const Dimension& b) {
  if (a.IsUnknown() || b.IsUnknown()) {
    return {};
  }
  if (int64_t product = 0; a.AsNumber() && b.AsNumber()) {
    return __builtin_mul_overflow(a.lowest_, b.lowest_, &product) ? Dimension() : product;
  }
  if (a == 1 || b == 1) {
    return a == 1 ? b : a;
  }
  const std::vector<Term> others = TermsOf(b);
  std::vector<Term> terms;
  for (const Term& first : TermsOf(a)) {
    for (const Term& second : others) {
      Term& term = terms.emplace_back();
      if (terms.size() > kMaxWeight ||
          __builtin_mul_overflow(first.coefficient, second.coefficient, &term.coefficient)) {
        return {};
      }
      std::merge(first.factors.begin(), first.factors.end(), second.factors.begin(),
                 second.factors.end(), std::back_inserter(term.factors));
    }
  }
  const Bounds bounds =
      CombineOperands(Kind::Product, {a.lowest_, a.highest_}, {b.lowest_, b.highest_});
  return Algebra::FromTerms(std::move(terms)).Within(bounds.lowest, bounds.highest);
}

Dimension operator/(const Dimension& a, const Dimension& b) {
  if (a.IsUnknown() || b.IsUnknown() || b.highest_ <= 0) {
    return {};
  }
  if (a.AsNumber() && b.AsNumber()) {
    return FloorDivide(a.lowest_, b.lowest_);
  }
  if (b == 1) {
    return a;
  }
  const bool is_small = b.AsNumber() && b.lowest_ <= kMaxCoefficient;
  const Bounds bounds =
      CombineOperands(Kind::Quotient, {a.lowest_, a.highest_}, {b.lowest_, b.highest_});
  return (is_small ? DivideByNumber(a, b.lowest_) : Algebra::Make(Kind::Quotient, {a, b}))
      .Within(bounds.lowest, bounds.highest);
}

Dimension Least(const Dimension& a, const Dimension& b) {
  return Extremum(Kind::Least, a, b);
}

Dimension Greatest(const Dimension& a, const Dimension& b) {
  return Extremum(Kind::Greatest, a, b);
}

Dimension Broadcast(const Dimension& a, const Dimension& b) {
  if (a.IsUnknown() || b.IsUnknown()) {
    return {};
  }
  if (a == b || a == 1 || b == 1) {
    return a == 1 ? b : a;
  }
  if (a.AsNumber() || b.AsNumber()) {
    return !b.AsNumber() ? a : !a.AsNumber() ? b : Dimension();
  }
  const std::span<const Dimension> first = PartsOf(Kind::Broadcast, a);
  const std::span<const Dimension> second = PartsOf(Kind::Broadcast, b);
  Dimensions all;
  std::set_union(first.begin(), first.end(), second.begin(), second.end(), std::back_inserter(all));
  // Where `UnlessZero(x, y)` differs from x, that is zero, which any other size broadcasts to.
  const auto is_covered = [&](const Dimension& part) {
    return part.GetKind() == Kind::UnlessZero &&
           std::ranges::all_of(PartsOf(Kind::Broadcast, part.Operands()[0]),
                               [&](const Dimension& x) { return Contains(all, x); });
  };
  Dimensions kept;
  std::ranges::remove_copy_if(all, std::back_inserter(kept), is_covered);
  return Algebra::Make(Kind::Broadcast, std::move(kept));
}

Dimension UnlessZero(const Dimension& a, const Dimension& b) {
  if (a.IsUnknown() || a.lowest_ > 0 || a == b) {
    return a;
  }
  if (a == 0 || (b.GetKind() == Kind::UnlessZero && b.Operands()[0] == a)) {
    return b;
  }
  const Dimensions factors = TermOf(b).factors;
  const auto is_factor = [&](const Dimension& factor) { return Contains(factors, factor); };
  const bool vanish_together = b == 0 || std::ranges::all_of(TermOf(a).factors, is_factor);
  return vanish_together ? a : Algebra::Make(Kind::UnlessZero, {a, b});
}

Dimension AsInt32(const Dimension& a) {
  if (a.AsNumber()) {
    return static_cast<int32_t>(a.lowest_);
  }
  return a.lowest_ >= INT32_MIN && a.highest_ <= INT32_MAX ? a : Algebra::Make(Kind::Int32, {a});
}

bool IsAtMost(const Dimension& a, const Dimension& b) {
  if (a.IsUnknown() || b.IsUnknown() || a.lowest_ > b.highest_) {
    return false;
  }
  if (a.highest_ <= b.lowest_) {
    return true;
  }
  for (const Dimension& low : PartsOf(Kind::Least, a)) {
    for (const Dimension& high : PartsOf(Kind::Greatest, b)) {
      if ((high - low).lowest_ >= 0) {
        return true;
      }
    }
  }
  return a == b;
}

Dimension ProductOf(std::span<const Dimension> factors) {
  return std::accumulate(factors.begin(), factors.end(), Dimension(1), std::multiplies());
}

Dimension RatioOf(std::span<const Dimension> numerator, std::span<const Dimension> denominator) {
  Term above = Factorized(numerator);
  Term below = Factorized(denominator);
  Dimensions uncancelled;
  for (const Dimension& factor : below.factors) {
    const auto same = std::find(above.factors.begin(), above.factors.end(), factor);
    if (same != above.factors.end()) {
      above.factors.erase(same);
    } else {
      uncancelled.push_back(factor);
    }
  }
  const int64_t common = std::max<int64_t>(std::gcd(above.coefficient, below.coefficient), 1);
  return ProductOf(above.factors) * (above.coefficient / common) /
         (ProductOf(uncancelled) * (below.coefficient / common));
}

}  // namespace tenon
