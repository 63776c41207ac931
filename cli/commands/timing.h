#pragma once

#include <algorithm>
#include <chrono>
#include <cstddef>
#include <vector>

namespace tenon::cli {

inline double Milliseconds(std::chrono::nanoseconds duration) {
  return std::chrono::duration<double, std::milli>(duration).count();
}

inline double Ratio(double part, double whole) {
  return whole > 0 ? part / whole : 0;
}

/// Billions of operations, or of bytes, a second.
inline double GigaRate(double count, double milliseconds) {
  return Ratio(count, milliseconds) / 1e6;
}

class Stopwatch {
 public:
  double ElapsedMilliseconds() const {
    return Milliseconds(std::chrono::steady_clock::now() - start_);
  }

 private:
  std::chrono::steady_clock::time_point start_ = std::chrono::steady_clock::now();
};

/// The least value that `percent` of the values do not exceed. There must be at least one.
inline double Percentile(std::vector<double>& values, size_t percent) {
  const size_t rank = std::max<size_t>((values.size() * percent + 99) / 100, 1);
  std::ranges::nth_element(values, values.begin() + (rank - 1));
  return values[rank - 1];
}

}  // namespace tenon::cli
