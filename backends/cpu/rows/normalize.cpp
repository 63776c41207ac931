#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "tenon/backend/fused_ops.h"

namespace tenon::cpu {
namespace {

class Normalize final : public Routine {
 public:
  explicit Normalize(const Request& request)
      : Routine("normalize_f32", request),
        op_(request.layer.Op().As<ops::Normalize>()),
        columns_(request.inputs[0].Channels()),
        rows_(request.inputs[0].info.shape.ElementCount() / columns_) {}

  void Run(const Addresses& addresses) const override {
    const auto floats = [&](size_t slot) {
      return slot < addresses.inputs.size() ? reinterpret_cast<const float*>(addresses.inputs[slot])
                                            : nullptr;
    };
    const Normalization normalization{op_.centers, op_.epsilon, floats(1), floats(2)};
    RunRanges(
        Pool(), rows_, static_cast<double>(columns_ + 100) / 2, [&](int64_t begin, int64_t end) {
          Kernels().normalize(normalization,
                              {end - begin,
                               columns_,
                               {floats(0) + begin * columns_, columns_, false},
                               {},
                               reinterpret_cast<float*>(addresses.outputs[0]) + begin * columns_,
                               columns_});
        });
  }

 private:
  ops::Normalize op_;
  int64_t columns_;
  int64_t rows_;
};

}  // namespace

const Implementation kNormalize{
    .supports = SupportsAny, .plan = Plan<Normalize>, .updates_data = true};

}  // namespace tenon::cpu
