#pragma once

#include <atomic>
#include <memory>
#include <sstream>
#include <vector>

#include "armnn/Utils.hpp"

#define ARMNN_LOG(severity)                                                                    \
  armnn::detail::LoggerOf(static_cast<armnn::LogSeverity>(armnn::detail::LevelName::severity)) \
      .StartNewRecord()

namespace armnn {

std::string LevelToString(LogSeverity level);
LogSeverity StringToLogLevel(std::string level);
void SetLogFilter(LogSeverity level);
void SetAllLoggingSinks(bool to_standard_output, bool to_debug_output, bool coloured);

class LogSink {
 public:
  virtual ~LogSink() = default;
  virtual void Consume(const std::string& line) = 0;
};

class StandardOutputSink : public LogSink {
 public:
  void Consume(const std::string& line) override { std::cout << line + "\n" << std::flush; }
};

/// One line, which goes to the sinks at the end of its statement.
class ScopedRecord {
 public:
  ScopedRecord(std::vector<std::shared_ptr<LogSink>> sinks, LogSeverity level);
  ScopedRecord(const ScopedRecord&) = delete;
  ScopedRecord& operator=(const ScopedRecord&) = delete;
  ~ScopedRecord();

  template <class Value>
  ScopedRecord& operator<<(const Value& value) {
    text_ << value;
    return *this;
  }

 private:
  std::vector<std::shared_ptr<LogSink>> sinks_;
  std::ostringstream text_;
};

namespace detail {

enum class LevelName { trace, debug, info, warning, error, fatal };

class Logger {
 public:
  explicit Logger(LogSeverity level);

  void Enable(bool is_enabled = true) { is_enabled_ = is_enabled; }
  void AddSink(std::shared_ptr<LogSink> sink);
  void RemoveAllSinks();
  ScopedRecord StartNewRecord();

 private:
  LogSeverity level_;
  std::atomic<bool> is_enabled_;
  std::vector<std::shared_ptr<LogSink>> sinks_;
};

Logger& LoggerOf(LogSeverity level);

}  // namespace detail

template <LogSeverity Level>
struct SimpleLogger {
  static detail::Logger& Get() { return detail::LoggerOf(Level); }
};

}  // namespace armnn
