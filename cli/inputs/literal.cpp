#include "inputs/literal.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <limits>
#include <optional>
#include <vector>

#include "inputs/conversion.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

constexpr size_t kLongestQuote = 60;

std::optional<bool> ParseBoolean(std::string_view word) {
  const bool is_true = word == "true" || word == "True";
  return is_true || word == "false" || word == "False" ? std::optional(is_true) : std::nullopt;
}

/// Unlike `ParseNumber`, it takes "inf" and "nan".
std::optional<Exact> ParseReal(std::string_view word) {
  Exact number = 0;
  const auto [end, error] = std::from_chars(word.data(), word.data() + word.size(), number);
  const bool is_valid = error == std::errc() && end == word.data() + word.size();
  return is_valid ? std::optional(number) : std::nullopt;
}

bool IsWrittenWhole(std::string_view word) {
  return word.find_first_not_of("-0123456789") == std::string_view::npos;
}

/// Nested lists, as their words in row-major order and their shape.
class Lists {
 public:
  explicit Lists(std::string_view text) : rest_(text) {
    const bool is_bare_list =
        !Trim(text).starts_with('[') && text.find(',') != std::string_view::npos;
    sizes = is_bare_list ? ReadItems(1) : ReadItem(0);
    Expect(Trim(rest_).empty());
  }

  std::vector<std::string_view> words;
  std::vector<int64_t> sizes;

 private:
  static void Expect(bool holds) {
    if (!holds) {
      Fail("write a number, or lists of equal lengths such as 1,2,3 or [[1,2],[3,4]]");
    }
  }

  bool Skip(char mark) {
    rest_ = Trim(rest_);
    const bool is_next = rest_.starts_with(mark);
    rest_.remove_prefix(is_next ? 1 : 0);
    return is_next;
  }

  /// `depth` lists are open. This and `ReadItems` return the sizes of what they read.
  std::vector<int64_t> ReadItem(int depth) {
    if (!Skip('[')) {
      const std::string_view word = rest_.substr(0, rest_.find_first_of(",[]"));
      rest_.remove_prefix(word.size());
      Expect(!words.emplace_back(Trim(word)).empty());
      return {};
    }
    if (depth == Shape::kMaxRank) {
      Fail("a tensor has {} axes at most", Shape::kMaxRank);
    }
    if (Skip(']')) {
      return {0};
    }
    std::vector<int64_t> list = ReadItems(depth + 1);
    Expect(Skip(']'));
    return list;
  }

  std::vector<int64_t> ReadItems(int depth) {
    std::vector<int64_t> item = ReadItem(depth);
    int64_t count = 1;
    for (; Skip(','); ++count) {
      Expect(ReadItem(depth) == item);
    }
    item.insert(item.begin(), count);
    return item;
  }

  std::string_view rest_;
};

Exact ValueOf(std::string_view word, const TensorInfo& info) {
  if (const std::optional<bool> truth = ParseBoolean(word); truth && info.type == DataType::Bool) {
    return *truth ? 1 : 0;
  }
  const std::optional<Exact> number = ParseReal(word);
  if (!number || (!IsFloat(info.type) && !IsWrittenWhole(word))) {
    Fail("'{}' is not {}", Shorten(word, kLongestQuote),
         info.type == DataType::Bool ? "true or false"
         : IsFloat(info.type)        ? "a number"
         : info.quantization         ? Format("a stored integer ({})", ToString(info.quantization))
                                     : "a whole number in digits");
  }
  return *number;
}

/// Converts through `Wide`. A number that this cannot hold becomes another, and is found out later.
template <class Wide>
Tensor Store(const std::vector<Exact>& numbers, DataType type) {
  using Limits = std::numeric_limits<Wide>;
  std::vector<Wide> wide;
  wide.reserve(numbers.size());
  for (const Exact number : numbers) {
    const bool fits = number >= Limits::lowest() && number <= Limits::max();
    wide.push_back(fits || !std::isfinite(number) ? static_cast<Wide>(number) : 0);
  }
  return Cast(TensorView(wide.data(), {std::ssize(wide)}), type);
}

/// Few decimal fractions are floats, so one may be rounded, though not to zero or to infinity.
bool IsFaithful(std::string_view word, Exact number, Exact stored, DataType type) {
  const bool may_round = IsFloat(type) && !IsNarrow(type) && !IsWrittenWhole(word);
  return stored == number || (std::isnan(stored) && std::isnan(number)) ||
         (may_round && stored != 0 && std::isfinite(stored));
}

Tensor Convert(std::string_view text, const TensorInfo& info) {
  const Lists lists(text);
  std::vector<int64_t> sizes = lists.sizes;
  sizes.insert(sizes.begin(), std::max<int64_t>(info.shape.Rank() - std::ssize(sizes), 0), 1);
  const TensorInfo result{info.type, Shape(sizes), info.quantization};
  if (lists.words.empty()) {
    return Tensor(result);
  }
  std::vector<Exact> numbers;
  numbers.reserve(lists.words.size());
  for (const std::string_view word : lists.words) {
    numbers.push_back(ValueOf(word, info));
  }
  const Tensor tensor = IsFloat(info.type)              ? Store<double>(numbers, info.type)
                        : info.type == DataType::UInt64 ? Store<uint64_t>(numbers, info.type)
                                                        : Store<int64_t>(numbers, info.type);
  const std::vector<Exact> stored = ExactValues(tensor.View(), {0, std::ssize(numbers)});
  for (size_t index = 0; index < numbers.size(); ++index) {
    if (!IsFaithful(lists.words[index], numbers[index], stored[index], info.type)) {
      Fail("{} cannot hold {}", ToString(info.type), Shorten(lists.words[index], kLongestQuote));
    }
  }
  return tensor.WithInfo(result);
}

}  // namespace

bool IsLiteral(std::string_view text) {
  const std::string_view first = Trim(text.substr(0, text.find(',')));
  return first.starts_with('[') || ParseBoolean(first) || ParseReal(first);
}

Tensor LiteralToTensor(std::string_view text, const Port& port) {
  try {
    return Convert(text, port.info);
  } catch (const Error& error) {
    Fail("input '{}' ({}) cannot be {}: {}", port.name, ToString(port.info),
         Shorten(text, kLongestQuote), error.what());
  }
}

}  // namespace tenon::cli
