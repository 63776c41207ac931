#pragma once

#include <exception>
#include <sstream>
#include <string>
#include <utility>

namespace armnn {

struct CheckLocation {
  CheckLocation(const char* function, const char* file, unsigned int line)
      : m_Function(function), m_File(file), m_Line(line) {}

  std::string FileLine() const {
    return " [" + std::string(m_File) + ":" + std::to_string(m_Line) + "]";
  }
  std::string AsString() const { return " at function " + std::string(m_Function) + FileLine(); }

  const char* m_Function;
  const char* m_File;
  unsigned int m_Line;
};

#define CHECK_LOCATION() armnn::CheckLocation(__func__, __FILE__, __LINE__)

class Exception : public std::exception {
 public:
  explicit Exception(std::string message) : message_(std::move(message)) {}
  Exception(const std::string& message, const CheckLocation& location)
      : message_(message + location.AsString()) {}
  Exception(const Exception& cause, const std::string& message, const CheckLocation& location)
      : message_(cause.message_ + "\n" + message + location.AsString()) {}

  const char* what() const noexcept override { return message_.c_str(); }

 private:
  std::string message_;
};

struct BackendCapabilityException : Exception {
  using Exception::Exception;
};
struct BackendUnavailableException : Exception {
  using Exception::Exception;
};
struct BadOptionalAccessException : Exception {
  using Exception::Exception;
};
struct FileNotFoundException : Exception {
  using Exception::Exception;
};
struct GraphValidationException : Exception {
  using Exception::Exception;
};
struct InvalidArgumentException : Exception {
  using Exception::Exception;
};
struct LayerValidationException : Exception {
  using Exception::Exception;
};
struct MemoryExportException : Exception {
  using Exception::Exception;
};
struct MemoryImportException : Exception {
  using Exception::Exception;
};
struct MemoryValidationException : Exception {
  using Exception::Exception;
};
struct NullPointerException : Exception {
  using Exception::Exception;
};
struct ParseException : Exception {
  using Exception::Exception;
};
struct PolymorphicDowncastException : Exception {
  using Exception::Exception;
};
struct RuntimeException : Exception {
  using Exception::Exception;
};
struct TimeoutException : Exception {
  using Exception::Exception;
};
struct ClRuntimeUnavailableException : BackendUnavailableException {
  using BackendUnavailableException::BackendUnavailableException;
};
struct UnimplementedException : Exception {
  using Exception::Exception;
  UnimplementedException() : Exception("not implemented") {}
};

template <class Thrown, class... Message>
void ConditionalThrow(bool holds, const Message&... message) {
  if (!holds) {
    throw Thrown(message...);
  }
}

template <class Thrown, class Value>
void ConditionalThrowIfNotEqual(const std::string& message, const Value& a, const Value& b) {
  if (!(a == b)) {
    std::ostringstream text;
    text << message << " : " << a << " != " << b;
    throw Thrown(text.str());
  }
}

}  // namespace armnn
