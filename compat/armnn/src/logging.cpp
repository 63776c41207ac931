#include "armnn/Logging.hpp"

#include <array>
#include <cctype>

#include "armnn/Version.hpp"
#include "brief_lock.h"
#include "errors.h"

namespace armnn {
namespace {

using enum LogSeverity;
constexpr std::array kLevels = {Trace, Debug, Info, Warning, Error, Fatal};

class StandardErrorSink : public LogSink {
  void Consume(const std::string& line) override { std::cerr << line + "\n"; }
};

}  // namespace

std::string LevelToString(LogSeverity level) {
  return detail::NameOf(level, {"Trace", "Debug", "Info", "Warning", "Error", "Fatal"});
}

LogSeverity StringToLogLevel(std::string level) {
  const auto lower = [](unsigned char letter) { return std::tolower(letter); };
  for (const LogSeverity known : kLevels) {
    if (std::ranges::equal(level, LevelToString(known), {}, lower, lower)) {
      return known;
    }
  }
  detail::Throw<Exception>("there is no log level '", level,
                           "': try trace, debug, info, warning, error or fatal");
}

ScopedRecord::ScopedRecord(std::vector<std::shared_ptr<LogSink>> sinks, LogSeverity level)
    : sinks_(std::move(sinks)) {
  text_ << LevelToString(level) << ": ";
}

ScopedRecord::~ScopedRecord() {
  for (const std::shared_ptr<LogSink>& sink : sinks_) {
    sink->Consume(text_.str());
  }
}

detail::Logger::Logger(LogSeverity level)
    : level_(level),
      is_enabled_(level >= Warning),
      sinks_{std::make_shared<StandardOutputSink>()} {}

void detail::Logger::AddSink(std::shared_ptr<LogSink> sink) {
  Require(sink != nullptr, "a log sink is null");
  const BriefLock lock;
  sinks_.push_back(std::move(sink));
}

void detail::Logger::RemoveAllSinks() {
  // A sink's destructor may log, so it runs after the lock's.
  std::vector<std::shared_ptr<LogSink>> removed;
  const BriefLock lock;
  removed.swap(sinks_);
}

ScopedRecord detail::Logger::StartNewRecord() {
  const BriefLock lock;
  return {is_enabled_ ? sinks_ : decltype(sinks_)(), level_};
}

detail::Logger& detail::LoggerOf(LogSeverity level) {
  const BriefLock lock;
  static std::array loggers{Logger(Trace),   Logger(Debug), Logger(Info),
                            Logger(Warning), Logger(Error), Logger(Fatal)};
  return loggers.at(static_cast<size_t>(level));
}

void SetLogFilter(LogSeverity level) {
  for (const LogSeverity each : kLevels) {
    detail::LoggerOf(each).Enable(each >= level);
  }
}

void SetAllLoggingSinks(bool to_standard_output, bool to_debug_output, bool /*coloured*/) {
  for (const LogSeverity level : kLevels) {
    detail::Logger& logger = detail::LoggerOf(level);
    logger.RemoveAllSinks();
    if (to_standard_output) {
      logger.AddSink(std::make_shared<StandardOutputSink>());
    }
    if (to_debug_output) {
      logger.AddSink(std::make_shared<StandardErrorSink>());
    }
  }
}

void ConfigureLogging(bool to_standard_output, bool to_debug_output, LogSeverity severity) {
  SetAllLoggingSinks(to_standard_output, to_debug_output, false);
  SetLogFilter(severity);
}

bool NeonDetected() {
#if defined(__aarch64__)
  return true;
#else
  return false;
#endif
}

std::string GetVersion() {
  return ARMNN_VERSION;
}

}  // namespace armnn
