#include "text_tensor.h"

#include <fmt/format.h>
#include <armnn/TypesUtils.hpp>

#include <charconv>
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
#include <stdexcept>
#include <string_view>
#include <type_traits>

namespace execute_network {
namespace {

constexpr std::string_view kSeparators = " \t\r\n,:";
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
      throw std::runtime_error(fmt::format("{} tensors have no text form: use `tenon run`",
                                           armnn::GetDataTypeName(type)));
  }
}

/// An integer may be written as a float, as numpy.savetxt writes it, if it is whole.
template <typename Element>
std::optional<Element> ParseElement(const std::string& word) {
  using Limits = std::numeric_limits<Element>;
  const char* const last = word.data() + word.size();
  char* end = nullptr;
  const double real = std::strtod(word.c_str(), &end);
  if (end != last) {
    return std::nullopt;
  }
  if constexpr (std::is_floating_point_v<Element>) {
    // Rounding to a double first could round twice.
    const float value = std::strtof(word.c_str(), nullptr);
    const bool overflowed = std::isinf(value) && word.find_first_of("iI") == std::string::npos;
    return overflowed ? std::nullopt : std::optional(value);
  } else {
    int64_t whole = 0;
    const auto [stop, error] = std::from_chars(word.data(), last, whole);
    if (error != std::errc() || stop != last) {
      // Past 2^53, a double may not be the number that was written.
      if (real != std::trunc(real) || std::abs(real) >= 0x1p53) {
        return std::nullopt;
      }
      whole = static_cast<int64_t>(real);
    }
    const bool fits = whole >= int64_t{Limits::min()} && whole <= int64_t{Limits::max()};
    return fits ? std::optional(static_cast<Element>(whole)) : std::nullopt;
  }
}

std::string ReadText(const std::string& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file || std::filesystem::is_directory(path)) {
    throw std::runtime_error(fmt::format("cannot read the input file '{}'", path));
  }
  std::string text(std::istreambuf_iterator<char>(file), {});
  if (text.find('\0') != std::string::npos) {
    throw std::runtime_error(fmt::format(
        "'{}' is not ASCII or UTF-8 text; `tenon run` takes .npy files and images", path));
  }
  return text;
}

/// What follows a tensor's name in a file of WriteTensor's.
std::string Heading(armnn::DataType type) {
  return fmt::format(", {} : ", armnn::GetDataTypeName(type));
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
        text += fixed_point ? fmt::format("{:f} ", value) : fmt::format("{:g} ", value);
      } else {
        text += fmt::format("{} ", int64_t{value});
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
  std::vector<std::byte> bytes;
  size_t count = 0;
  WithElement(info.GetDataType(), [&]<typename Element>(Element) {
    size_t start = text.find_first_not_of(kSeparators);
    while (start != std::string_view::npos) {
      const size_t end = text.find_first_of(kSeparators, start);
      const std::string word(text.substr(start, end - start));
      const std::optional<Element> value = ParseElement<Element>(word);
      ++count;
      if (!value) {
        throw std::runtime_error(
            fmt::format("value {} of '{}' is '{:.40}', which the {} input '{}' cannot hold", count,
                        path, word, armnn::GetDataTypeName(info.GetDataType()), name));
      }
      bytes.resize(count * sizeof(Element));
      std::memcpy(&bytes[bytes.size() - sizeof(Element)], &*value, sizeof(Element));
      start = text.find_first_not_of(kSeparators, end);
    }
  });
  if (count != info.GetNumElements()) {
    throw std::runtime_error(fmt::format("'{}' has {} values, but the input '{}' takes {}", path,
                                         count, name, info.GetNumElements()));
  }
  return bytes;
}

void WriteTensor(const std::string& path, const std::string& name, const armnn::Tensor& tensor) {
  const std::string values = FormatValues(tensor, false);
  std::ofstream file(path);
  file << name << Heading(tensor.GetDataType()) << values;
  if (!file.flush()) {
    throw std::runtime_error(fmt::format("cannot write the output file '{}'", path));
  }
}

void PrintTensor(const std::string& name, const armnn::Tensor& tensor) {
  const std::string values = FormatValues(tensor, true);
  std::cout << name << ": " << values << "\n";
}

}  // namespace execute_network
