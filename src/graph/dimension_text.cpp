#include <algorithm>
#include <tuple>

#include "base/format.h"
#include "graph/dimension.h"

namespace tenon {
namespace {

using Kind = Dimension::Kind;

class Speller {
 public:
  explicit Speller(const std::function<std::string(Symbol)>& name) : name_(name) {}

  std::string Whole(const Dimension& dimension) {
    const std::span<const Dimension> operands = dimension.Operands();
    switch (dimension.GetKind()) {
      case Kind::Number:
        return Format("{}", dimension.Lowest());
      case Kind::Symbol:
        return name_(*dimension.AsSymbol());
      case Kind::Product:
      case Kind::Sum:
        return Terms(dimension.GetKind() == Kind::Sum ? operands : std::span(&dimension, 1));
      case Kind::Quotient:
        return Format("{} / {}", Factor(operands[0]), Factor(operands[1]));
      case Kind::Least:
      case Kind::Greatest: {
        std::vector<std::string> items;
        std::for_each(operands.rbegin(), operands.rend(),
                      [&](const Dimension& operand) { items.push_back(Whole(operand)); });
        return Format("{}({})", dimension.GetKind() == Kind::Least ? "min" : "max", Join(items));
      }
      default:
        is_complete = false;
        return {};
    }
  }

  bool is_complete = true;

 private:
  /// In parentheses, unless it is a call or one word. A model's name may be a formula itself.
  std::string Factor(const Dimension& factor) {
    const std::string text = Whole(factor);
    const bool is_call = factor.GetKind() == Kind::Least || factor.GetKind() == Kind::Greatest;
    return is_call || text.find_first_of(" +-*/") == std::string::npos ? text : "(" + text + ")";
  }

  /// A term without its sign.
  std::string Magnitude(const Dimension& term) {
    if (term.GetKind() != Kind::Product) {
      return term.AsSymbol() ? Factor(term) : Whole(term);
    }
    std::vector<std::string> factors;
    for (const Dimension& factor : term.Operands()) {
      factors.push_back(Factor(factor));
    }
    return Join(factors, " * ");
  }

  /// What is added comes first, each part in alphabetical order with its number last.
  std::string Terms(std::span<const Dimension> terms) {
    std::vector<std::tuple<bool, bool, std::string>> sorted;
    for (const Dimension& term : terms) {
      const Dimension& first = term.GetKind() == Kind::Product ? term.Operands()[0] : term;
      const bool is_negative = first.AsNumber().value_or(0) < 0;
      sorted.emplace_back(is_negative, term.AsNumber().has_value(),
                          Magnitude(is_negative ? term * -1 : term));
    }
    std::ranges::sort(sorted);
    std::string text;
    for (const auto& [is_negative, is_number, magnitude] : sorted) {
      text += is_negative ? (text.empty() ? "0 - " : " - ") : (text.empty() ? "" : " + ");
      text += magnitude;
    }
    return text;
  }

  const std::function<std::string(Symbol)>& name_;
};

}  // namespace

std::string Spell(const Dimension& dimension, const std::function<std::string(Symbol)>& name) {
  Speller speller(name);
  const std::string text = speller.Whole(dimension);
  return speller.is_complete ? text : std::string();
}

}  // namespace tenon
