#pragma once

#include <memory>
#include <ostream>
#include <set>
#include <string>
#include <unordered_set>
#include <vector>

namespace armnn {

enum class Compute { Undefined, CpuRef, CpuAcc, GpuAcc };

constexpr const char* GetComputeDeviceAsCString(Compute compute) {
  constexpr const char* kNames[] = {"Unknown", "CpuRef", "CpuAcc", "GpuAcc"};
  return kNames[compute >= Compute::CpuRef && compute <= Compute::GpuAcc ? static_cast<int>(compute)
                                                                         : 0];
}

/// One of Arm NN's three, or the id of any of Tenon's back ends.
class BackendId final {
 public:
  BackendId(Compute compute = Compute::Undefined) : id_(GetComputeDeviceAsCString(compute)) {}
  BackendId(std::string id) : id_(std::move(id)) {}
  BackendId(const char* id) : id_(id) {}

  const std::string& Get() const { return id_; }
  operator std::string() const { return id_; }
  bool IsCpuRef() const { return *this == Compute::CpuRef; }
  bool IsCpuAcc() const { return *this == Compute::CpuAcc; }
  bool IsGpuAcc() const { return *this == Compute::GpuAcc; }
  bool IsUndefined() const { return *this == Compute::Undefined; }
  bool IsEmpty() const { return id_.empty(); }

  friend bool operator==(const BackendId& a, const BackendId& b) { return a.id_ == b.id_; }
  friend bool operator!=(const BackendId& a, const BackendId& b) { return a.id_ != b.id_; }
  friend bool operator<(const BackendId& a, const BackendId& b) { return a.id_ < b.id_; }

 private:
  std::string id_;
};

}  // namespace armnn

template <>
struct std::hash<armnn::BackendId> {
  size_t operator()(const armnn::BackendId& id) const noexcept { return hash<string>()(id.Get()); }
};

namespace armnn {

using BackendIdVector = std::vector<BackendId>;
using BackendIdSet = std::unordered_set<BackendId>;

inline std::ostream& operator<<(std::ostream& stream, const BackendId& id) {
  return stream << id.Get();
}

template <template <class...> class Container, class... Rest>
std::ostream& operator<<(std::ostream& stream, const Container<BackendId, Rest...>& ids) {
  stream << "[";
  for (const BackendId& id : ids) {
    stream << id << " ";
  }
  return stream << "]";
}

}  // namespace armnn
