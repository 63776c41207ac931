#include "formats/refusals.h"

#include <vector>

#include "base/check.h"

namespace tenon {

void Refusals::Record(const Error& error, std::string_view part, std::string_view name,
                      std::string_view kind) {
  const std::string where = std::string(part) + (name.empty() ? "" : Format(" '{}'", name)) +
                            (kind.empty() ? "" : Format(" ({})", kind));
  if (error.Code() == ErrorCode::Unsupported) {
    AddReason(error.what(), kind, where);
  } else if (error.Code() != ErrorCode::InvalidArgument || !Any()) {
    Fail(error.Code(), "{}: {}", where, error.what());
  }
}

void Refusals::AddReason(const std::string& reason, std::string_view kind, std::string where) {
  // A tensor is not listed for a reason that a node has been listed for.
  const auto node = reasons_.upper_bound({reason, ""});
  if (kind.empty() && node != reasons_.end() && node->first.first == reason) {
    return;
  }
  Places& places = reasons_[{reason, std::string(kind)}];
  if (places.count++ == 0) {
    places.first = std::move(where);
  }
}

void Refusals::ThrowIfAny(const LoadOptions& options) const {
  if (!Any()) {
    return;
  }
  std::vector<std::string> problems;
  std::vector<std::string> names;
  names.reserve(operators_.size());
  for (const auto& [name, count] : operators_) {
    names.push_back(count == 1 ? name : Format("{} ({} uses)", name, count));
  }
  if (!names.empty()) {
    problems.push_back(
        Format("unsupported operator{}: {}", names.size() > 1 ? "s" : "", Join(names)));
  }
  for (const auto& [key, places] : reasons_) {
    const std::string others = places.count > 1 ? Format(" and {} more", places.count - 1) : "";
    problems.push_back(Format("{}{}: {}", places.first, others, key.first));
  }
  // Only a caller who defines some operators is known to be able to define more.
  const bool can_define = !names.empty() && !options.custom_operators.empty();
  Fail(ErrorCode::Unsupported, "{}{}{}", Join(problems, "; "),
       options.label.empty() ? "; export the model without what is unsupported" : "",
       can_define ? ", or define the operators in LoadOptions::custom_operators" : "");
}

}  // namespace tenon
