// `GatherElements`, `GatherNd` and the scatters.
#include "cpu/encodings.h"
#include "cpu/movement/strided_copy.h"
#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "ops/pickers.h"

namespace tenon::cpu {
namespace {

class GatherSlices final : public Routine {
 public:
  explicit GatherSlices(const Request& request)
      : Routine("gather", request),
        picker_(request.layer.Op(), request.inputs[0].info, request.inputs[1].info) {}

  void Run(const Addresses& addresses) const override {
    RunRanges(Pool(), picker_.Count(), 4 + static_cast<double>(picker_.SliceBytes()) / 8,
              [&](int64_t begin, int64_t end) {
                picker_.Gather(addresses.inputs[0], addresses.inputs[1], addresses.outputs[0],
                               begin, end);
              });
  }

 private:
  Picker picker_;
};

/// Updates must apply in order, so they stay on one thread.
class Scatter final : public Routine {
 public:
  explicit Scatter(const Request& request)
      : Routine("scatter", request),
        scatterer_(request.layer.Op(), request.inputs[0].info, request.inputs[1].info),
        copy_(request.inputs[0], request.outputs[0].strides),
        combines_rows_(scatterer_.Combination() && IsFloat32(request.inputs[0].info) &&
                       scatterer_.Length() > 1) {}

  void Run(const Addresses& addresses) const override {
    std::byte* output = addresses.outputs[0];
    if (addresses.inputs[0] != output) {
      copy_.Run(Kernels(), Pool(), addresses.inputs[0], output);
    }
    scatterer_.Run(addresses.inputs[1], addresses.inputs[2],
                   [&](const std::byte* updates, std::span<const int64_t> offsets) {
                     combines_rows_ ? CombineRows(updates, offsets, output)
                                    : scatterer_.Apply(updates, offsets, output);
                   });
  }

 private:
  void CombineRows(const std::byte* updates, std::span<const int64_t> offsets,
                   std::byte* output) const {
    const int64_t length = scatterer_.Length();
    for (const int64_t offset : offsets) {
      std::byte* slice = output + offset * sizeof(float);
      Kernels().combine_floats(*scatterer_.Combination(), {},
                               {1, length, {slice, 0, false}, {updates, 0, false}, slice, 0});
      updates += length * sizeof(float);
    }
  }

  Scatterer scatterer_;
  StridedCopy copy_;
  /// Whether the vector kernel combines the slices.
  bool combines_rows_;
};

Support SupportsScatter(const Layer& layer) {
  return CombinationOf(layer.Op()) ? SupportGeneric(layer) : Support::Yes();
}

}  // namespace

const Implementation kGatherSlices{SupportsAny, Plan<GatherSlices>};
const Implementation kScatter{
    .supports = SupportsScatter, .plan = Plan<Scatter>, .updates_data = true};

}  // namespace tenon::cpu
