#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "graph/constant_recipe.h"
#include "ops/pickers.h"

namespace tenon::cpu {
namespace {

class Gather final : public Routine {
 public:
  explicit Gather(const Request& request)
      : Routine("gather", request),
        picker_(request.layer.Op().As<ops::Gather>(), request.inputs[0].info,
                request.inputs[1].info) {
    const Constant* table = request.layer.Input(0)->GetConstant();
    if (table != nullptr && request.resources.prefer_memory && SuitsReadingRows(*table)) {
      streamed_ = *table;
    } else if (table != nullptr) {
      table_ = request.resources.cache.GetUnaligned(*table);
    }
  }

  void Run(const Addresses& addresses) const override {
    const std::byte* data = table_ != nullptr ? table_.get() : addresses.inputs[0];
    const double cycles = (streamed_ ? 2000 : 4) + static_cast<double>(picker_.SliceBytes()) / 8;
    RunRanges(Pool(), picker_.Count(), cycles, [&](int64_t begin, int64_t end) {
      streamed_ ? ReadRows(addresses, begin, end)
                : picker_.Gather(data, addresses.inputs[1], addresses.outputs[0], begin, end);
    });
  }

 private:
  bool SuitsReadingRows(const Constant& table) const {
    // Each read from a file is a system call.
    constexpr int64_t kLeastRowBytes = 128;
    const ConstantRecipe& recipe = ConstantRecipe::Of(table);
    return recipe.read && picker_.SliceBytes() >= kLeastRowBytes &&
           picker_.SliceBytes() % recipe.grain == 0;
  }

  void ReadRows(const Addresses& addresses, int64_t begin, int64_t end) const {
    const int64_t bytes = picker_.SliceBytes();
    picker_.ForEach(addresses.inputs[1], begin, end, [&](int64_t row, int64_t source) {
      ConstantRecipe::Of(*streamed_)
          .ReadInto(source * bytes, std::span(addresses.outputs[0] + row * bytes, bytes));
    });
  }

  AxisPicker picker_;
  /// Constant data is the engine's or, if memory is preferred, read a row at a time in each run.
  std::shared_ptr<const std::byte> table_;
  std::optional<Constant> streamed_;
};

}  // namespace

const Implementation kGather{.supports = SupportsAny, .plan = Plan<Gather>, .other_weights = 0};

}  // namespace tenon::cpu
