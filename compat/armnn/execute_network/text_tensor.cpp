#include "text_tensor.h"

#include <armnn/TypesUtils.hpp>

#include <cmath>
#include <cstdint>
#include <cstdlib>
#include <cstring>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <limits>
#include <optional>
#include <span>
#include <string_view>
#include <type_traits>

#include "reports/text.h"

namespace execute_network {
namespace {

using namespace tenon::cli;

constexpr std::string_view kByteOrderMark = "\xEF\xBB\xBF";

/// Calls `use` with a value of the C++ type that holds an element.
template <typename Use>
void WithElement(armnn::DataType type, const Use& use) {
  switch (type) {
    case armnn::DataType::Float32:
      return use(float{});
    case armnn::DataType::Signed64:
      return use(int64_t{});
    case armnn::DataType::Signed32:
      return use(int32_t{});
    case armnn::DataType::QSymmS16:
      return use(int16_t{});
    case armnn::DataType::QAsymmS8:
    case armnn::DataType::QSymmS8:
      return use(int8_t{});
    case armnn::DataType::QAsymmU8:
      return use(uint8_t{});
    case armnn::DataType::Boolean:
      return use(bool{});
    default:
      Fail("{} tensors have no text form: use `tenon run`", armnn::GetDataTypeName(type));
  }
}

/// Every 64-bit integer is a long double, so none is rounded on its way.
std::optional<long double> ParseExactly(const std::string& word) {
  static_assert(std::numeric_limits<long double>::digits >= 64);
  char* end = nullptr;
  const long double number = std::strtold(word.c_str(), &end);
  return !word.empty() && end == word.data() + word.size() ? std::optional(number) : std::nullopt;
}

/// `word` spells `number`. An integer may be written as a float, as numpy.savetxt writes it, if it
/// is whole.
template <typename Element>
std::optional<Element> ToElement(const std::string& word, long double number) {
  using Limits = std::numeric_limits<Element>;
  if constexpr (std::is_floating_point_v<Element>) {
    // Narrowing the number would round twice.
    const float value = std::strtof(word.c_str(), nullptr);
    const bool overflowed = std::isinf(value) && word.find_first_of("iI") == std::string::npos;
    return overflowed ? std::nullopt : std::optional(value);
  } else {
    const bool fits =
        number == std::trunc(number) && number >= Limits::min() && number <= Limits::max();
    return fits ? std::optional(static_cast<Element>(number)) : std::nullopt;
  }
}

/// Spreadsheets write semicolons where a comma may be a decimal point, which must not split a
/// value.
std::string_view SeparatorsOf(std::string_view text) {
  return text.find(';') == std::string_view::npos ? " \t\r\n:," : " \t\r\n:;";
}

std::string_view Unquoted(std::string_view word) {
  const bool is_quoted = word.size() > 1 && word.starts_with('"') && word.ends_with('"');
  return is_quoted ? word.substr(1, word.size() - 2) : word;
}

std::string ReadText(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    Fail("cannot read the input file '{}'", path);
  }
  std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.find('\0') != std::string::npos) {
    Fail("'{}' is not ASCII or UTF-8 text; `tenon run` takes .npy files and images", path);
  }
  return text;
}

/// What follows a tensor's name in a file of `TensorText`.
std::string Heading(armnn::DataType type) {
  return Format(", {} : ", armnn::GetDataTypeName(type));
}

std::string_view SkipHeading(std::string_view text, armnn::DataType type) {
  if (text.starts_with(kByteOrderMark)) {
    text.remove_prefix(kByteOrderMark.size());
  }
  const std::string heading = Heading(type);
  const size_t start = text.substr(0, text.find('\n')).find(heading);
  return start == std::string_view::npos ? text : text.substr(start + heading.size());
}

std::string FormatValues(const armnn::Tensor& tensor, bool fixed_point) {
  std::string text;
  WithElement(tensor.GetDataType(), [&]<typename Element>(Element) {
    const auto* values = static_cast<const Element*>(tensor.GetMemoryArea());
    for (const Element value : std::span(values, tensor.GetNumElements())) {
      if constexpr (std::is_floating_point_v<Element>) {
        text += fixed_point ? Format("{:f} ", value) : Format("{:g} ", value);
      } else {
        text += Format("{} ", int64_t{value});
      }
    }
  });
  return text;
}

}  // namespace

std::vector<std::byte> ReadTensor(const std::string& path, const std::string& name,
                                  const armnn::TensorInfo& info) {
  const std::string content = ReadText(path);
  const std::string_view text = SkipHeading(content, info.GetDataType());
  const std::string_view separators = SeparatorsOf(text);
  std::vector<std::byte> bytes;
  size_t count = 0;
  WithElement(info.GetDataType(), [&]<typename Element>(Element) {
    size_t start = text.find_first_not_of(separators);
    while (start != std::string_view::npos) {
      const size_t end = text.find_first_of(separators, start);
      const std::string word(Unquoted(text.substr(start, end - start)));
      const std::optional<long double> number = ParseExactly(word);
      ++count;
      if (!number) {
        Fail("value {} of '{}' is '{:.40}', which is not a plain number such as -1234.5", count,
             path, word);
      }
      const std::optional<Element> value = ToElement<Element>(word, *number);
      if (!value) {
        Fail("value {} of '{}' is '{:.40}', which the {} input '{}' cannot hold", count, path, word,
             armnn::GetDataTypeName(info.GetDataType()), name);
      }
      bytes.resize(count * sizeof(Element));
      std::memcpy(&bytes[bytes.size() - sizeof(Element)], &*value, sizeof(Element));
      start = text.find_first_not_of(separators, end);
    }
  });
  if (count != info.GetNumElements()) {
    Fail("'{}' has {} values, but the input '{}' takes {}", path, count, name,
         info.GetNumElements());
  }
  return bytes;
}

std::string TensorText(const std::string& name, const armnn::Tensor& tensor) {
  return name + Heading(tensor.GetDataType()) + FormatValues(tensor, false);
}

void PrintTensor(const std::string& name, const armnn::Tensor& tensor) {
  const std::string values = FormatValues(tensor, true);
  std::cout << name << ": " << values << "\n";
}

}  // namespace execute_network
