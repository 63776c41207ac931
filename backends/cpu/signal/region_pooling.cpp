#include "ops/region_pooling.h"

#include <algorithm>

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/elements.h"

namespace tenon::cpu {
namespace {

/// RoiAlign's mean. A thread takes a row of a box's bins at a time.
class RegionAverage final : public Routine {
 public:
  explicit RegionAverage(const Request& request)
      : Routine("region_average_f32", request),
        op_(request.layer.Op().As<ops::RegionPooling>()),
        data_(request.inputs[0].info.shape),
        indices_(request.inputs[2].info),
        cycles_of_row_(static_cast<double>(op_.width) * (200 + 2 * static_cast<double>(data_[3]))),
        threads_(ThreadsFor(Pool(), cycles_of_row_ * static_cast<double>(Rows()))),
        parts_(Scratch().ReserveForEach(threads_, (data_[1] + data_[2]) * sizeof(WeightedLine))) {}

  void Run(const Addresses& addresses) const override {
    RunThreadRanges(Pool(), threads_, Rows(), cycles_of_row_,
                    [&](int64_t begin, int64_t end, int thread) {
                      for (int64_t row = begin; row < end; ++row) {
                        RunRow(addresses, row, parts_.Of(addresses.scratch, thread));
                      }
                    });
  }

 private:
  int64_t Rows() const { return indices_.shape[0] * op_.height; }

  /// Lists each pixel of one side of a bin once, and returns how many there are. Samples come in
  /// order, so a pixel that is already listed is among the last few.
  static int64_t ListLines(const AlignedSide& side, int64_t bin, int64_t stride,
                           WeightedLine* lines) {
    constexpr int64_t kRecent = 4;
    int64_t count = 0;
    side.ForEachTap(bin, [&](int64_t pixel, double weight) {
      WeightedLine* line = std::ranges::find(lines + std::max<int64_t>(count - kRecent, 0),
                                             lines + count, pixel * stride, &WeightedLine::offset);
      if (line == lines + count) {
        lines[count++] = {pixel * stride, 0};
      }
      line->weight += static_cast<float>(weight / static_cast<double>(side.Samples()));
    });
    return count;
  }

  void RunRow(const Addresses& addresses, int64_t row, std::byte* scratch) const {
    const int64_t box = row / op_.height;
    const int64_t channels = data_[3];
    const int64_t image = ElementReader({addresses.inputs[2], indices_}).Integer(box);
    std::array<float, 4> corners{};
    std::copy_n(reinterpret_cast<const float*>(addresses.inputs[1]) + 4 * box, 4, corners.begin());
    CheckRegion(box, corners, image, data_[0]);
    const AlignedSide across(op_, corners[0], corners[2], op_.width, data_[2]);
    const AlignedSide down(op_, corners[1], corners[3], op_.height, data_[1]);
    auto* rows = reinterpret_cast<WeightedLine*>(scratch);
    WeightedLine* columns = rows + data_[1];
    const float* pixels = reinterpret_cast<const float*>(addresses.inputs[0]) +
                          image * data_[1] * data_[2] * channels;
    const int64_t row_count = ListLines(down, row % op_.height, data_[2] * channels, rows);
    for (int64_t bin = 0; bin < op_.width; ++bin) {
      const int64_t column_count = ListLines(across, bin, channels, columns);
      CountWork(row_count * column_count * (1 + channels / 8));
      Kernels().sum_pixels(
          {pixels, channels, rows, row_count, columns, column_count,
           reinterpret_cast<float*>(addresses.outputs[0]) + (row * op_.width + bin) * channels});
    }
  }

  ops::RegionPooling op_;
  Shape data_;
  TensorInfo indices_;
  double cycles_of_row_;
  int threads_;
  ThreadParts parts_;
};

std::unique_ptr<Routine> PlanRegionPooling(const Request& request) {
  const bool suits =
      request.layer.Op().As<ops::RegionPooling>().function == ops::RegionFunction::AlignedAverage &&
      IsFloat32(request.inputs[0].info) && IsFloat32(request.inputs[1].info) &&
      request.inputs[0].info.shape.ElementCount() > 0;
  return suits ? Plan<RegionAverage>(request) : kSharedKernel.plan(request);
}

}  // namespace

const Implementation kRegionPooling{SupportsAny, PlanRegionPooling};

}  // namespace tenon::cpu
