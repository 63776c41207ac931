// Types, shapes and ports, between their C and C++ forms.
#pragma once

#include <cstdint>
#include <vector>

#include "c_api/reports.h"
#include "tenon/c_api.h"
#include "tenon/network.h"

namespace tenon::c_api {

Shape ReadShape(const int64_t* dimensions, int32_t rank);
TensorView ReadTensor(const tenon_tensor& tensor);
/// The result points into `shape`, which must equal the view's.
tenon_tensor DescribeTensor(const TensorView& view, const Shape& shape);

/// Keeps the arrays that a `tenon_port` points to. The port must outlive it.
class PortArrays {
 public:
  explicit PortArrays(const Port& port)
      : port_(&port), dimension_names_(TextsOf(port.dimension_names)) {}

  tenon_port Describe() const { return Describe(port_->info.shape); }
  /// The result points into `shape`.
  tenon_port Describe(const Shape& shape) const;

 private:
  const Port* port_;
  std::vector<const char*> dimension_names_;
};

}  // namespace tenon::c_api
