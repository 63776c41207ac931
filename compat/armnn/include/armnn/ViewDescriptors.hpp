// Where the parts of a concatenation or a split lie in the whole.
#pragma once

#include <vector>

#include "armnn/BaseDescriptor.hpp"
#include "armnn/Tensor.hpp"

namespace armnn {

class OriginsDescriptor : public BaseDescriptor {
 public:
  OriginsDescriptor() = default;
  OriginsDescriptor(uint32_t views, uint32_t rank = 4)
      : views_(views), rank_(rank), origins_(views, std::vector<uint32_t>(rank)) {}

  uint32_t GetNumViews() const { return views_; }
  uint32_t GetNumDimensions() const { return rank_; }
  const uint32_t* GetViewOrigin(uint32_t view) const {
    return view < views_ ? origins_[view].data() : nullptr;
  }
  Status SetViewOriginCoord(uint32_t view, uint32_t axis, uint32_t value);
  void ReorderOrigins(const unsigned int* order, unsigned int count);
  unsigned int GetConcatAxis() const { return axis_; }
  void SetConcatAxis(unsigned int axis) { axis_ = axis; }

 private:
  uint32_t axis_ = 1;
  uint32_t views_ = 0;
  uint32_t rank_ = 0;
  std::vector<std::vector<uint32_t>> origins_;

 public:
  TENON_ARMNN_FIELDS(axis_, views_, rank_, origins_)
};

class ViewsDescriptor : public BaseDescriptor {
 public:
  ViewsDescriptor() = default;
  ViewsDescriptor(uint32_t views, uint32_t rank = 4)
      : origins_(views, rank), sizes_(views, std::vector<uint32_t>(rank)) {}

  const OriginsDescriptor& GetOrigins() const { return origins_; }
  uint32_t GetNumViews() const { return origins_.GetNumViews(); }
  uint32_t GetNumDimensions() const { return origins_.GetNumDimensions(); }
  const uint32_t* GetViewOrigin(uint32_t view) const { return origins_.GetViewOrigin(view); }
  Status SetViewOriginCoord(uint32_t view, uint32_t axis, uint32_t value) {
    return origins_.SetViewOriginCoord(view, axis, value);
  }
  const uint32_t* GetViewSizes(uint32_t view) const {
    return view < sizes_.size() ? sizes_[view].data() : nullptr;
  }
  Status SetViewSize(uint32_t view, uint32_t axis, uint32_t value);
  bool HasAxis() const { return has_axis_; }
  int32_t GetAxis() const { return axis_; }
  void SetAxis(int32_t axis) {
    axis_ = axis;
    has_axis_ = true;
  }

 private:
  OriginsDescriptor origins_;
  std::vector<std::vector<uint32_t>> sizes_;
  bool has_axis_ = false;
  int32_t axis_ = 0;

 public:
  TENON_ARMNN_FIELDS(origins_, sizes_, has_axis_, axis_)
};

using ConcatDescriptor = OriginsDescriptor;
using MergerDescriptor = OriginsDescriptor;
using SplitterDescriptor = ViewsDescriptor;

namespace detail {

OriginsDescriptor LayEndToEnd(const std::vector<TensorShape>& shapes, unsigned int axis);

}  // namespace detail

template <class Iterator>
OriginsDescriptor CreateDescriptorForConcatenation(Iterator first, Iterator last,
                                                   unsigned int axis) {
  return detail::LayEndToEnd({first, last}, axis);
}

}  // namespace armnn
