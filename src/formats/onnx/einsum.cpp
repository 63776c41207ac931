// Einsum, as a chain of matrix products.
#include <algorithm>
#include <ranges>
#include <string>

#include "formats/onnx/node.h"
#include "tenon/ops/matmul.h"

namespace tenon::onnx {
namespace {

/// A letter for each axis. The axes under an ellipsis take digits, aligned at the last.
using Labels = std::string;
constexpr std::string_view kEllipsis = "...";
constexpr std::string_view kEllipsisLabels = "76543210";
static_assert(kEllipsisLabels.size() == Shape::kMaxRank);

struct Factor {
  Term value;
  Labels labels;

  int AxisOf(char label) const { return static_cast<int>(labels.find(label)); }
};

bool Has(std::string_view labels, char label) {
  return labels.find(label) != std::string_view::npos;
}

/// Those of `labels` that are among `others`, or with `wanted` false those that are not.
Labels Filter(Labels labels, std::string_view others, bool wanted = true) {
  std::erase_if(labels, [&](char label) { return Has(others, label) != wanted; });
  return labels;
}

/// Validates one term of the equation, and gives its ellipsis `hidden` axes.
Labels ExpandEllipsis(std::string_view term, int64_t hidden) {
  Labels labels(term);
  const size_t at = labels.find(kEllipsis);
  if (at != Labels::npos) {
    labels.erase(at, kEllipsis.size());
  }
  const auto is_letter = [](char c) { return (c >= 'a' && c <= 'z') || (c >= 'A' && c <= 'Z'); };
  Require(std::ranges::all_of(labels, is_letter), "'{}' is not a term of an equation", term);
  if (at != Labels::npos) {
    Require(hidden >= 0, "the term '{}' has more letters than its input has axes", term);
    labels.insert(at, kEllipsisLabels.substr(kEllipsisLabels.size() - hidden));
  }
  return labels;
}

/// An input, and its term of the equation.
struct Argument {
  Term value;
  std::string_view term;

  bool HasEllipsis() const { return term.find(kEllipsis) != std::string_view::npos; }
};

/// The axes that an ellipsis covers, as the bounds that `Term::Sizes` takes.
struct Ellipsis {
  explicit Ellipsis(std::string_view term)
      : begin(static_cast<int>(std::min<size_t>(term.find(kEllipsis), Shape::kMaxRank))),
        letters_after(static_cast<int>(std::min<size_t>(
            term.size() - term.find(kEllipsis) - kEllipsis.size(), Shape::kMaxRank))),
        end(letters_after > 0 ? -letters_after : Shape::kMaxRank) {}

  int begin;
  int letters_after;
  int end;
};

std::vector<Argument> ReadArguments(Node& node, std::string_view terms) {
  const Terms inputs = node.VariadicInputs();
  Require(std::ranges::count(terms, ',') + 1 == std::ssize(inputs),
          "'{}' does not have a term for each of {} inputs", terms, inputs.size());
  std::vector<Argument> arguments;
  for (const Term& input : inputs) {
    Require(input.Type() == TypeOf(inputs[0]), "its inputs have different types");
    const std::string_view term = terms.substr(0, terms.find(','));
    terms.remove_prefix(std::min(term.size() + 1, terms.size()));
    arguments.push_back({input, term});
  }
  return arguments;
}

/// If an ellipsis covers an unknown number of axes, all of them are broadcast together and become
/// one axis each. Returns the sizes that this axis stands for, or else null.
Term FlattenEllipses(Node& node, std::vector<Argument>& arguments) {
  if (std::ranges::all_of(arguments, [](const Argument& argument) {
        return !argument.HasEllipsis() || ShapeOf(argument.value).HasRank();
      })) {
    return nullptr;
  }
  auto covered = arguments | std::views::filter(&Argument::HasEllipsis);
  // An empty tensor broadcasts the sizes at no cost.
  Term empty = node.Floats({});
  for (const auto& [x, term] : covered) {
    empty = empty.Expand({x.Sizes(Ellipsis(term).begin, Ellipsis(term).end), 0});
  }
  const Term sizes = empty.Sizes(0, -1);
  for (auto& [x, term] : covered) {
    const Ellipsis ellipsis(term);
    const Term before = x.Sizes(0, ellipsis.begin).Reshape({ellipsis.begin});
    const Term own = x.Sizes(ellipsis.begin, ellipsis.end);
    const Term after = x.Sizes(ellipsis.end).Reshape({ellipsis.letters_after});
    const Term ones = sizes.Number(1).Expand({sizes.Size(0) - own.Size(0)});
    x = x.Reshape({before, ones, own, after})
            .Expand({before, sizes, after})
            .Reshape({before, sizes.Product(), after});
  }
  return sizes;
}

Factor ToFactor(const Argument& argument) {
  const auto& [x, term] = argument;
  const int64_t letters = std::ssize(term) - std::ssize(kEllipsis);
  Labels labels = ExpandEllipsis(term, argument.HasEllipsis() ? RankOf(x) - letters : 0);
  return {x.OfRank(static_cast<int>(labels.size()), term).Widened(), std::move(labels)};
}

Labels AllLabels(std::span<const Factor> factors) {
  Labels labels;
  for (const Factor& factor : factors) {
    labels += factor.labels;
  }
  return labels;
}

/// `term` is what follows the arrow, if there is one, and `all` is the inputs' labels.
Labels OutputLabels(std::optional<std::string_view> term, Labels all) {
  const Labels hidden = Filter(Labels(kEllipsisLabels), all);
  if (!term) {
    std::ranges::sort(all);
    Labels once = Filter(all, hidden, false);
    std::erase_if(once, [&](char label) { return std::ranges::count(all, label) > 1; });
    return hidden + once;
  }
  Labels labels = ExpandEllipsis(*term, std::ssize(hidden));
  for (const char label : labels) {
    Require(Has(all, label) && std::ranges::count(labels, label) == 1,
            "the output's label '{}' is repeated, or is in no input", label);
  }
  return labels;
}

Term Arrange(const Factor& factor, const Labels& order) {
  std::vector<int> permutation;
  for (const char label : order) {
    permutation.push_back(factor.AxisOf(label));
  }
  return factor.value.Transpose(std::move(permutation));
}

/// Takes the diagonal of each repeated label.
Factor WithDistinctLabels(Factor factor) {
  for (const char label : Labels(factor.labels)) {
    const int first = factor.AxisOf(label);
    const auto last = static_cast<int>(factor.labels.rfind(label));
    if (first != last) {
      const Term x = factor.value.MoveAxis(last, -1).MoveAxis(first, -1);
      const Shape& shape = ShapeOf(factor.value);
      Require(shape[first] == shape[last] || std::min(shape[first], shape[last]) == Shape::kUnknown,
              "the label '{}' has two sizes in {}", label, shape);
      const Term size = x.Size(-1);
      factor.value = x.Reshape({x.Sizes(0, -2), size * size}).Gather(-1, size.Count() * (size + 1));
      factor.labels.erase(last, 1).erase(first, 1).push_back(label);
    }
  }
  return factor;
}

Factor SumAllBut(const Factor& factor, const Labels& kept) {
  std::vector<int64_t> axes;
  for (const char label : Filter(factor.labels, kept, false)) {
    axes.push_back(factor.AxisOf(label));
  }
  if (axes.empty()) {
    return factor;
  }
  return {factor.value.Apply(ops::Reduce{}, {factor.value.Builder().Integers(axes)}),
          Filter(factor.labels, kept)};
}

std::vector<Extent> SizesOf(const Factor& factor, const Labels& labels) {
  std::vector<Extent> sizes;
  for (const char label : labels) {
    sizes.emplace_back(factor.value.Size(factor.AxisOf(label)));
  }
  return sizes;
}

/// [batch..., own, summed], with the last two groups flattened. Summed axes of size 1 first grow to
/// the sizes that `other` has.
Term AsMatrices(const Factor& factor, const Labels& batch, const Labels& own, const Labels& summed,
                const Factor& other) {
  Term x = Arrange(factor, batch + own + summed);
  const auto may_grow = [&](char label) {
    const int64_t size = ShapeOf(factor.value)[factor.AxisOf(label)];
    return size == Shape::kUnknown || size != ShapeOf(other.value)[other.AxisOf(label)];
  };
  if (std::ranges::any_of(summed, may_grow)) {
    x = x.Expand(SizesOf(other, summed));
  }
  if (own.size() == 1 && summed.size() == 1) {
    return x;
  }
  const auto first = static_cast<int>(batch.size());
  const auto second = static_cast<int>(batch.size() + own.size());
  return x.Reshape({x.Sizes(0, first), x.Volume(first, second), x.Volume(second)});
}

/// The product, summed over every label but those `kept`.
Factor Contract(Factor a, Factor b, const Labels& kept) {
  a = SumAllBut(a, kept + b.labels);
  b = SumAllBut(b, kept + a.labels);
  const Labels batch = Filter(Filter(a.labels, b.labels), kept);
  const Labels summed = Filter(a.labels, kept, false);
  const Labels rows = Filter(a.labels, b.labels, false);
  const Labels columns = Filter(b.labels, a.labels, false);
  const Term left = AsMatrices(a, batch, rows, summed, b);
  const Term right = AsMatrices(b, batch, columns, summed, a);
  Term product = summed.empty() ? left * right.MoveAxis(-1, -2)
                                : left.Apply(ops::MatMul{.transpose_b = true}, {right});
  if (rows.size() != 1 || columns.size() != 1) {
    Lowering& lowering = product.Builder();
    product = product.Reshape({product.Sizes(0, -2), Term::List(lowering, SizesOf(a, rows)),
                               Term::List(lowering, SizesOf(b, columns))});
  }
  return {product, batch + rows + columns};
}

Term ReadEinsum(Node& node) {
  std::string equation(node.String("equation"));
  std::erase(equation, ' ');
  const std::string_view text = equation;
  const size_t arrow = text.find("->");
  std::vector<Argument> arguments = ReadArguments(node, text.substr(0, arrow));
  const Term flattened = FlattenEllipses(node, arguments);
  std::vector<Factor> factors;
  std::ranges::transform(arguments, std::back_inserter(factors), ToFactor);
  const Labels output = OutputLabels(
      arrow != std::string_view::npos ? std::optional(text.substr(arrow + 2)) : std::nullopt,
      AllLabels(factors));
  std::ranges::transform(factors, factors.begin(), WithDistinctLabels);
  Factor result = factors.front();
  factors.erase(factors.begin());
  while (!factors.empty()) {
    // The factor that shares the most labels goes next, which puts off outer products.
    const auto next = std::ranges::max_element(factors, {}, [&](const Factor& factor) {
      return Filter(factor.labels, result.labels).size();
    });
    const Factor factor = std::move(*next);
    factors.erase(next);
    result = Contract(result, factor, output + AllLabels(factors));
  }
  Term y = Arrange(SumAllBut(result, output), output);
  if (flattened && Has(output, kEllipsisLabels.back())) {
    const auto axis = static_cast<int>(output.find(kEllipsisLabels.back()));
    y = y.Reshape({y.Sizes(0, axis), flattened, y.SizesAfter(axis)});
  }
  return y.Cast(node.Input(0).Type());
}

constexpr Translation kEinsumTable[] = {{"Einsum", ReadEinsum}};

}  // namespace

constexpr Translations kEinsumOperators = kEinsumTable;

}  // namespace tenon::onnx
