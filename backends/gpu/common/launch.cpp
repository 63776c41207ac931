#include "gpu/common/launch.h"

#include <algorithm>
#include <cmath>

#include "gpu/common/device_queue.h"
#include "gpu/common/resources.h"
#include "gpu/common/text.h"

namespace tenon::gpu {

Launch::Launch(const Recipe& recipe, int64_t count)
    : recipe_(&recipe), parameters_(recipe.places.size()), locations_(recipe.arrays.size()) {
  for (const auto& [name, value] : recipe.fixed) {
    Set(name, value);
  }
  Set("count", count);
}

Launch& Launch::Set(std::string_view name, int64_t value) {
  if (const auto place = recipe_->places.find(name); place != recipe_->places.end()) {
    RefuseUnless(std::in_range<int32_t>(value), "{} is {}, which is too large for a device", name,
                 value);
    parameters_[place->second] = static_cast<int32_t>(value);
  }
  return *this;
}

Launch& Launch::Set(const std::string& name, const RowMap& map) {
  const std::span<const RowMap::Axis> axes = map.Axes();
  Set(name + "_inner", std::max<int64_t>(std::ssize(axes) - 1, 0));
  Set(name + "_outer", axes.empty() ? 0 : axes.back().stride);
  for (size_t axis = 0; axis < Shape::kMaxRank; ++axis) {
    Set(Format("{}_size{}", name, axis), axis < axes.size() ? axes[axis].size : 1);
    Set(Format("{}_stride{}", name, axis), axis < axes.size() ? axes[axis].stride : 0);
  }
  return *this;
}

Launch& Launch::Bind(std::string_view name, Location location) {
  const std::vector<KernelText::Array>& arrays = recipe_->text.arrays;
  locations_.at(std::ranges::find(arrays, name, &KernelText::Array::name) - arrays.begin()) =
      std::move(location);
  return *this;
}

Launch& Launch::Bind(const std::string& name, const PlacedTensor& tensor) {
  return Bind(name, tensor.location)
      .Set(name + "_stride", tensor.layout.row_stride)
      .Set(name + "_last", tensor.layout.Last());
}

Launch& Launch::SkipIfInPlace(const PlacedTensor& part, const PlacedTensor& whole, int axis,
                              int64_t start) {
  Location place = whole.location;
  place.offset += start * whole.layout.GetStrides()[axis] * SizeOf(whole.layout.info.type);
  ends_ = {part.location, place};
  return *this;
}

std::vector<int32_t> Launch::Parameters() const {
  std::vector<int32_t> values(recipe_->text.parameter_count);
  for (const auto& [name, place] : recipe_->places) {
    if (!parameters_[place]) {
      Fail(ErrorCode::BackendFailure, "a kernel's parameter '{}' was not set", name);
    }
    values[place] = *parameters_[place];
  }
  return values;
}

Location Frame::ReserveScratch(size_t bytes) {
  const size_t alignment = resources.GetDevice().Info().alignment;
  const size_t rounded = (bytes + alignment - 1) / alignment * alignment;
  return {.offset = std::exchange(scratch_bytes, scratch_bytes + rounded), .bytes = bytes};
}

Operands LaunchBuilder::Inputs() {
  views_.clear();
  pointers_.clear();
  for (const Operand* input : node_.inputs) {
    const TensorView* view = input != nullptr && input->value != nullptr
                                 ? frame_.specialization.ValuesOf(*input->value)
                                 : nullptr;
    if (input != nullptr && view == nullptr) {
      view = &views_.emplace_back(nullptr, Find(*input).layout.info);
    }
    pointers_.push_back(view);
  }
  return Operands(pointers_);
}

Location LaunchBuilder::Upload(const std::vector<int32_t>& table) const {
  return frame_.resources.Upload(std::as_bytes(std::span(table)));
}

Location LaunchBuilder::Status() {
  frame_.reports_status = true;
  return frame_.queue.Status();
}

Launch& LaunchBuilder::Add(int64_t count) {
  Launch& launch = launches_.emplace_back(recipe_, count);
  for (size_t index = 0; index < recipe_.arrays.size(); ++index) {
    const std::string& name = recipe_.text.arrays[index].name;
    const ArraySource& source = recipe_.arrays[index];
    if (source.resident) {
      launch.Bind(name, frame_.resources.GetResident(*source.resident));
    } else if (source.operand != nullptr) {
      launch.Bind(name, Find(*source.operand));
    }
    if (source.broadcast_to != nullptr) {
      launch.Set(name + "_rows",
                 RowMap::Broadcast(ShapeOf(*source.operand), ShapeOf(*source.broadcast_to)));
    }
  }
  return launch;
}

Launch& LaunchBuilder::AddForQuads(const Layout& result) {
  return Add(result.Rows() * result.Quads()).Set("quads", result.Quads());
}

Launch& LaunchBuilder::Repeat(int64_t count) {
  return launches_.emplace_back(launches_.back()).Set("count", count);
}

int64_t LaunchBuilder::SplitsFor(int64_t terms, int64_t sums) const {
  const int64_t parallelism = frame_.resources.GetDevice().Info().parallelism;
  // The parts are summed again, so there are no more of them than each has terms.
  const auto most = static_cast<int64_t>(std::sqrt(static_cast<double>(terms)));
  const int64_t wanted = std::min(most, parallelism / std::max<int64_t>(sums, 1));
  return std::max({int64_t{1}, wanted, DivideRoundingUp(terms, kMostTerms)});
}

}  // namespace tenon::gpu
