#include <cstring>

#include "cpu/parallel.h"
#include "cpu/routines.h"
#include "graph/constant_recipe.h"
#include "ops/axes.h"
#include "ops/data_movement.h"

namespace tenon::cpu {
namespace {

template <class Index>
class Gather final : public Routine {
 public:
  explicit Gather(const Request& request) : Routine("gather", request) {
    const auto& gather = request.layer.Op().As<ops::Gather>();
    const Shape& data = request.inputs[0].info.shape;
    split_ = SplitAtAxis(data, gather.axis);
    batches_ = DimensionProduct(data, 0, gather.batch_axes);
    picks_ = request.inputs[1].info.shape.ElementCount() / batches_;
    bytes_ = split_.inner * request.inputs[0].ElementSize();
    const Constant* table = request.layer.Input(0)->GetConstant();
    if (table != nullptr && request.resources.prefer_memory && SuitsReadingRows(*table)) {
      streamed_ = *table;
    } else if (table != nullptr) {
      table_ = request.resources.cache.GetUnaligned(*table);
    }
  }

  void Run(const Addresses& addresses) const override {
    const auto* indices = reinterpret_cast<const Index*>(addresses.inputs[1]);
    const std::byte* data = table_ != nullptr ? table_.get() : addresses.inputs[0];
    const auto copy = bytes_ == 1   ? &Gather::Copy<1>
                      : bytes_ == 4 ? &Gather::Copy<4>
                      : bytes_ == 8 ? &Gather::Copy<8>
                                    : &Gather::Copy<0>;
    RunRanges(Pool(), split_.outer * picks_,
              (streamed_ ? 2000 : 4) + static_cast<double>(bytes_) / 8,
              [&](int64_t begin, int64_t end) {
                (this->*copy)(data, indices, addresses.outputs[0], begin, end);
              });
  }

 private:
  bool SuitsReadingRows(const Constant& table) const {
    // Each read from a file is a system call.
    constexpr int64_t kLeastRowBytes = 128;
    const ConstantRecipe& recipe = ConstantRecipe::Of(table);
    return recipe.read && bytes_ >= kLeastRowBytes && bytes_ % recipe.grain == 0;
  }

  /// Copies rows [row, end) of the output. `kBytes` is their size, or 0 for any.
  template <int64_t kBytes>
  void Copy(const std::byte* data, const Index* indices, std::byte* output, int64_t row,
            int64_t end) const {
    const int64_t bytes = kBytes != 0 ? kBytes : bytes_;
    const int64_t length = split_.length;
    while (row < end) {
      const int64_t block = row / picks_;
      const Index* pick = indices + block / (split_.outer / batches_) * picks_ + row % picks_;
      for (const int64_t stop = std::min(end, (block + 1) * picks_); row < stop; ++row, ++pick) {
        const int64_t source = block * length + ResolveIndex(*pick, length);
        if (kBytes == 0 && streamed_) {
          ConstantRecipe::Of(*streamed_)
              .ReadInto(source * bytes, std::span(output + row * bytes, bytes));
        } else {
          std::memcpy(output + row * bytes, data + source * bytes, bytes);
        }
      }
    }
  }

  AxisSplit split_;
  int64_t batches_ = 1;
  int64_t picks_ = 1;
  int64_t bytes_ = 1;
  /// Constant data is the engine's or, if memory is preferred, read a row at a time in each run.
  std::shared_ptr<const std::byte> table_;
  std::optional<Constant> streamed_;
};

std::unique_ptr<Routine> PlanGather(const Request& request) {
  return request.inputs[1].info.type == DataType::Int32 ? Plan<Gather<int32_t>>(request)
                                                        : Plan<Gather<int64_t>>(request);
}

}  // namespace

const Implementation kGather{.supports = SupportsAny, .plan = PlanGather, .other_weights = 0};

}  // namespace tenon::cpu
