#include "armnn/ViewDescriptors.hpp"

#include "errors.h"

namespace armnn {
namespace {

Status Set(std::vector<std::vector<uint32_t>>& views, uint32_t view, uint32_t axis,
           uint32_t value) {
  if (view >= views.size() || axis >= views[view].size()) {
    return Status::Failure;
  }
  views[view][axis] = value;
  return Status::Success;
}

}  // namespace

Status OriginsDescriptor::SetViewOriginCoord(uint32_t view, uint32_t axis, uint32_t value) {
  return Set(origins_, view, axis, value);
}

Status ViewsDescriptor::SetViewSize(uint32_t view, uint32_t axis, uint32_t value) {
  return Set(sizes_, view, axis, value);
}

void OriginsDescriptor::ReorderOrigins(const unsigned int* order, unsigned int count) {
  detail::Require(count == views_, "the order has ", count, " entries for ", views_, " views");
  std::vector<std::vector<uint32_t>> reordered;
  for (unsigned int view = 0; view < count; ++view) {
    detail::Require(order[view] < views_, "there is no view ", order[view]);
    reordered.push_back(origins_[order[view]]);
  }
  origins_ = std::move(reordered);
}

OriginsDescriptor detail::LayEndToEnd(const std::vector<TensorShape>& shapes, unsigned int axis) {
  Require(!shapes.empty() && axis < shapes[0].GetNumDimensions(), "the parts have no axis ", axis);
  OriginsDescriptor origins(shapes.size(), shapes[0].GetNumDimensions());
  origins.SetConcatAxis(axis);
  uint32_t start = 0;
  for (uint32_t view = 0; view < shapes.size(); ++view) {
    TensorShape others = shapes[view];
    others[axis] = shapes[0][axis];
    Require(others == shapes[0], "the parts may differ only along axis ", axis);
    origins.SetViewOriginCoord(view, axis, start);
    start += shapes[view][axis];
  }
  return origins;
}

}  // namespace armnn
