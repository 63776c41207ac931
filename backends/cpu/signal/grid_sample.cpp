#include <algorithm>
#include <cmath>

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

class GridSample final : public Routine {
 public:
  explicit GridSample(const Request& request) : Routine("grid_sample_f32", request) {
    const Shape& data = request.inputs[0].info.shape;
    const Shape& result = request.outputs[0].info.shape;
    all_.op = request.layer.Op().As<ops::GridSample>();
    all_.axes = data.Rank() - 2;
    all_.channels = request.inputs[0].Channels();
    all_.points = DimensionProduct(result, 1, result.Rank() - 1);
    std::copy_n(data.begin() + 1, all_.axes, all_.sizes);
    images_ = data[0];
    image_size_ = DimensionProduct(data, 1, data.Rank());
    const int side = all_.op.interpolation == ops::Interpolation::Nearest  ? 1
                     : all_.op.interpolation == ops::Interpolation::Linear ? 2
                                                                           : 4;
    cycles_each_ = 4 + std::pow(side, all_.axes) * (2 + static_cast<double>(all_.channels) / 8);
  }

  void Run(const Addresses& addresses) const override {
    RunRanges(Pool(), images_ * all_.points, cycles_each_, [&](int64_t begin, int64_t end) {
      for (GridPoints some = all_; begin < end; begin += some.points) {
        const int64_t image = begin / all_.points;
        some.image = reinterpret_cast<const float*>(addresses.inputs[0]) + image * image_size_;
        some.grid = reinterpret_cast<const float*>(addresses.inputs[1]) + begin * all_.axes;
        some.points = std::min(end, (image + 1) * all_.points) - begin;
        some.output = reinterpret_cast<float*>(addresses.outputs[0]) + begin * all_.channels;
        Kernels().sample_grid(some);
      }
    });
  }

 private:
  GridPoints all_{};
  int64_t images_;
  int64_t image_size_;
  double cycles_each_;
};

std::unique_ptr<Routine> PlanGridSample(const Request& request) {
  const Shape& data = request.inputs[0].info.shape;
  const bool suits =
      IsFloat32(request.inputs[0].info) && IsFloat32(request.inputs[1].info) &&
      data.Rank() - 2 <= GridPoints::kMostAxes && data.ElementCount() > 0 &&
      DimensionProduct(data, 1, data.Rank()) <= INT32_MAX &&
      *std::max_element(data.begin() + 1, data.end() - 1) <= GridPoints::kLargestSize;
  return suits ? Plan<GridSample>(request) : kSharedKernel.plan(request);
}

}  // namespace

const Implementation kGridSample{SupportsAny, PlanGridSample};

}  // namespace tenon::cpu
