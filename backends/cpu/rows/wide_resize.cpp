// Interpolation in the encodings that the blend kernel does not take.
#include <cmath>

#include "cpu/routines.h"
#include "cpu/rows/row_loop.h"
#include "cpu/rows/row_routine.h"
#include "ops/axes.h"
#include "ops/elements.h"
#include "ops/resize_taps.h"
#include "tenon/backend/geometry.h"
#include "tenon/backend/quantized.h"

namespace tenon::cpu {
namespace {

/// One axis at a time, innermost first, between two buffers. `Sum` is float for the quantized
/// formula, which works on centered values, and otherwise double.
template <class Sum>
class WideResize final : public Routine {
 public:
  explicit WideResize(const Request& request)
      : Routine("resize_wide", request),
        load_(request.inputs[0], Sums(request.inputs[0])),
        store_(Sums(request.outputs[0]), request.outputs[0]),
        reader_(request.inputs[0].info),
        writer_(request.outputs[0].info),
        rounds_(IsExact(request.outputs[0].info)),
        ratio_(quantized::Ratio(request.inputs[0].info.quantization.Scale(),
                                request.outputs[0].info.quantization.Scale())) {
    const auto& resize = request.layer.Op().As<ops::Resize>();
    const ResizeGeometry geometry = ResolveResize(resize, Request::ShapeOperands(request).Get());
    TensorInfo sums = Sums(request.inputs[0]).info;
    size_t bytes = sums.ByteSize();
    for (int axis = geometry.shape.Rank() - 1; axis >= 0; --axis) {
      if (!geometry.axes[axis].IsUnchanged()) {
        passes_.push_back({SplitAtAxis(sums.shape, axis), geometry.shape[axis],
                           BudgetedTaps(resize, geometry.axes[axis])});
        sums.shape[axis] = geometry.shape[axis];
        bytes = std::max(bytes, sums.ByteSize());
      }
    }
    Scratch().Reserve(bytes);
    second_ = Scratch().Reserve(bytes);
  }

  void Run(const Addresses& addresses) const override {
    std::byte* sums = addresses.scratch;
    std::byte* spare = addresses.scratch + second_;
    load_.Run(Pool(), {addresses.inputs[0]}, sums, 2, [&](const Rows& rows) { Load(rows); });
    for (const Pass& pass : passes_) {
      RunPass(pass, reinterpret_cast<const Sum*>(sums), reinterpret_cast<Sum*>(spare));
      std::swap(sums, spare);
    }
    store_.Run(Pool(), {sums}, addresses.outputs[0], 4, [&](const Rows& rows) { Store(rows); });
  }

 private:
  static constexpr bool kIsCentered = std::is_same_v<Sum, float>;

  struct Pass {
    /// Of the pass's input.
    AxisSplit split;
    int64_t positions;
    BudgetedTaps taps;
  };

  static Layout Sums(const Layout& like) {
    return Layout::Dense({DataTypeOf<Sum>(), like.info.shape});
  }

  void Load(const Rows& rows) const {
    ForEachRun(rows, [&](ElementRun from, ElementRun /*b*/, ElementRun to) {
      WideRun<std::conditional_t<kIsCentered, int64_t, double>> values;
      reader_.Read(rows.a.data, from, values.data());
      std::copy_n(values.begin(), to.count, static_cast<Sum*>(rows.output) + to.first);
    });
  }

  void Store(const Rows& rows) const {
    ForEachRun(rows, [&](ElementRun from, ElementRun /*b*/, ElementRun to) {
      const Sum* sums = static_cast<const Sum*>(rows.a.data) + from.first;
      WideRun<Sum> results;
      std::transform(sums, sums + to.count, results.begin(), [&](Sum sum) {
        return kIsCentered ? sum * ratio_ : rounds_ ? std::rint(sum) : sum;
      });
      writer_.Write(results.data(), rows.output, to);
    });
  }

  void RunPass(const Pass& pass, const Sum* input, Sum* output) const {
    const int64_t inner = pass.split.inner;
    const ResizeTaps& taps = pass.taps;
    RunRanges(Pool(), pass.split.outer * pass.positions,
              static_cast<double>(taps.count * (inner + 8)), [&](int64_t begin, int64_t end) {
                const WorkMeter meter;
                for (int64_t slice = begin; slice < end; ++slice) {
                  const Sum* block = input + slice / pass.positions * pass.split.length * inner;
                  const int64_t first = slice % pass.positions * taps.count;
                  Sum* sums = output + slice * inner;
                  std::fill_n(sums, inner, 0);
                  for (int64_t tap = first; tap < first + taps.count; ++tap) {
                    meter.Count(inner);
                    const auto weight = static_cast<Sum>(taps.weights[tap]);
                    std::transform(sums, sums + inner, block + taps.indices[tap] * inner, sums,
                                   [weight](Sum sum, Sum value) { return sum + weight * value; });
                  }
                }
              });
  }

  RowLoop load_;
  RowLoop store_;
  RunReader reader_;
  RunWriter writer_;
  bool rounds_;
  float ratio_;
  std::vector<Pass> passes_;
  /// The first buffer starts the scratch.
  size_t second_ = 0;
};

}  // namespace

std::unique_ptr<Routine> PlanWideResize(const Request& request) {
  return request.inputs[0].info.quantization && request.outputs[0].info.quantization
             ? Plan<WideResize<float>>(request)
             : Plan<WideResize<double>>(request);
}

}  // namespace tenon::cpu
