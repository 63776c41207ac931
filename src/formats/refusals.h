#pragma once

#include <map>
#include <string>
#include <string_view>
#include <utility>

#include "tenon/error.h"
#include "tenon/network.h"

namespace tenon {

/// Gathers all that a model needs and Tenon lacks, so that one message can list it.
class Refusals {
 public:
  /// Records one use of an operator that has no translation.
  void AddOperator(const std::string& name) { ++operators_[name]; }

  /// Runs one step of reading, and says whether it succeeded. It is of the `part` ("node", "input")
  /// called `name`, and `kind` is a node's operator. An `Unsupported` error is recorded. Others
  /// pass, with the place in front, unless an earlier refusal may have caused them.
  bool Try(std::string_view part, std::string_view name, std::string_view kind, const auto& step) {
    try {
      step();
      return true;
    } catch (const Error& error) {
      Record(error, part, name, kind);
      return false;
    }
  }

  bool Any() const { return !operators_.empty() || !reasons_.empty(); }
  /// Throws one `Unsupported` error with all that was recorded, if anything was.
  void ThrowIfAny(const LoadOptions& options) const;

 private:
  struct Places {
    std::string first;
    size_t count = 0;
  };

  void Record(const Error& error, std::string_view part, std::string_view name,
              std::string_view kind);
  void AddReason(const std::string& reason, std::string_view kind, std::string where);

  std::map<std::string, size_t> operators_;
  /// By reason and kind, so that a hundred layers with one problem take one entry.
  std::map<std::pair<std::string, std::string>, Places> reasons_;
};

}  // namespace tenon
