#include <algorithm>
#include <iomanip>
#include <numeric>
#include <sstream>

#include "armnn/IProfiler.hpp"
#include "brief_lock.h"

namespace armnn {
namespace {

std::string JsonString(const std::string& text) {
  std::string plain = text;
  std::ranges::replace_if(plain, [](unsigned char letter) { return letter < ' '; }, '?');
  std::ostringstream quoted;
  quoted << std::quoted(plain);
  return quoted.str();
}

}  // namespace

void IProfiler::Record(size_t place, const std::string& name, const std::string& backend,
                       double microseconds) {
  const detail::BriefLock lock;
  // Most runs have the same workloads in the same order.
  auto found = series_.begin() + static_cast<ptrdiff_t>(std::min(place, series_.size()));
  if (found == series_.end() || found->name != name) {
    found = std::ranges::find(series_, name, &Series::name);
  }
  (found != series_.end() ? *found : series_.emplace_back(Series{name, backend, {}}))
      .microseconds.push_back(microseconds);
}

std::vector<IProfiler::Series> IProfiler::Snapshot() const {
  const detail::BriefLock lock;
  return series_;
}

void IProfiler::AnalyzeEventsAndWriteResults(std::ostream& stream) const {
  stream << "Name | Avg (ms) | Min (ms) | Max (ms) | Total (ms) | Count\n";
  for (const auto& [name, backend, times] : Snapshot()) {
    const double total = std::reduce(times.begin(), times.end()) / 1000;
    stream << name << " | " << total / static_cast<double>(times.size()) << " | "
           << std::ranges::min(times) / 1000 << " | " << std::ranges::max(times) / 1000 << " | "
           << total << " | " << times.size() << "\n";
  }
}

void IProfiler::Print(std::ostream& stream) const {
  std::ostringstream text;
  text.imbue(std::locale::classic());
  text << R"({"ArmNN": {"inference_measurements_#1": {"type": "Event")";
  int number = 1;
  for (const auto& [name, backend, times] : Snapshot()) {
    const std::string suffix = "_#" + std::to_string(++number);
    text << ",\n  " << JsonString(name + suffix) << R"(: {"type": "Event", "backend": )"
         << JsonString(backend) << R"(, "Wall clock time)" << suffix
         << R"(": {"type": "Measurement", "unit": "us", "raw": [)";
    for (size_t run = 0; run < times.size(); ++run) {
      text << (run > 0 ? ", " : "") << times[run];
    }
    text << "]}}";
  }
  stream << text.str() << "\n}}}\n";
}

}  // namespace armnn
