// The 8-bit GEMM over data whose zero points and scales are read in each run.
#include "ops/dynamic_products.h"

#include <algorithm>
#include <array>

#include "base/memory_budget.h"
#include "cpu/depthwise/windows.h"
#include "cpu/encodings.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/gemm_schedule.h"
#include "cpu/products/packed_weights.h"
#include "cpu/products/planar_convolutions.h"
#include "cpu/routines.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {
namespace {

/// Sums each column of packed weights, less its zero point, as their product with a row of ones.
/// Floats hold such sums exactly.
void SumColumns(const GemmKernel& kernel, const WeightMatrix& matrix, const std::byte* packed,
                int32_t* sums) {
  const BudgetedVector<uint8_t> ones(matrix.depth, 1);
  const BudgetedVector<float> factors(matrix.columns, 1);
  BudgetedVector<float> results(matrix.columns);
  struct alignas(64) Line {
    std::byte bytes[64];
  };
  std::vector<Line> scratch(DivideRoundingUp(kernel.scratch_bytes(1, matrix.depth), sizeof(Line)));
  IntegerEpilogue integers{};
  integers.result_size = sizeof(float);
  const void* row = ones.data();
  RunGemm(kernel, {.pointers = &row,
                   .rows = 1,
                   .segment_depth = matrix.depth,
                   .weights = packed,
                   .end_column = matrix.columns,
                   .destination = {.output = results.data(),
                                   .output_stride = matrix.columns,
                                   .factors = factors.data(),
                                   .integers = &integers},
                   .scratch = reinterpret_cast<std::byte*>(scratch.data())});
  std::ranges::transform(results, sums, [](float sum) { return static_cast<int32_t>(sum); });
}

/// The kernel takes the first row's zero point off every row. Where rows have their own, the
/// epilogue corrects for that by the sums of the weights' columns, which follow the packed weights.
class DynamicMatMul final : public Routine {
 public:
  explicit DynamicMatMul(const Request& request)
      : DynamicMatMul(request,
                      ResolveMatMul(request.layer.Op().As<ops::DynamicMatMul>().product,
                                    request.inputs[0].info.shape, request.inputs[1].info.shape)) {}

  void Run(const Addresses& addresses) const override {
    const PackedWeights::View weights = weights_.Get(Pool(), addresses);
    epilogue_.TakeZeroPoint(addresses);
    schedule_.Run(Pool(), addresses.scratch, [&](const GemmTask& task, GemmBlock& block) {
      PointEvenly(addresses.inputs[0] + task.first_row * depth_, depth_, block.rows, task.pointers);
      block.weights = weights.data;
      block.destination = epilogue_.At(addresses, weights.scales, task.first_row, 0);
      if (varies_by_row_) {
        SumScaling& scaling = block.destination.scaling;
        scaling.scales += task.first_row;
        scaling.zero_points = reinterpret_cast<const uint8_t*>(
            addresses.inputs[ops::kDynamicZeroPoints] + task.first_row);
        scaling.column_sums = reinterpret_cast<const int32_t*>(weights.data + sums_offset_);
      }
    });
  }

 private:
  DynamicMatMul(const Request& request, const MatMulGeometry& shape)
      : Routine("matmul_dynamic_q8", request),
        depth_(shape.depth),
        varies_by_row_(request.inputs[ops::kDynamicZeroPoints].info.shape.ElementCount() > 1),
        sums_offset_(
            RoundUp<size_t>(Kernels().integer_gemm.packed_bytes(shape.columns, depth_), 64)),
        epilogue_(request, shape.columns),
        weights_(request, WeightFormat(request.layer, shape.columns), Scratch()),
        schedule_(request, Kernels().integer_gemm,
                  {.rows = request.inputs[0].info.shape.ElementCount() / depth_,
                   .columns = shape.columns,
                   .segment_depth = depth_,
                   .row_elements = depth_},
                  Scratch()) {}

  /// It is the same for all the shapes that the layer may get.
  PackedWeights::Format WeightFormat(const Layer& layer, int64_t columns) const {
    const GemmKernel& kernel = Kernels().integer_gemm;
    const bool by_column = layer.Op().As<ops::DynamicMatMul>().product.transpose_b;
    PackedWeights::Format format{
        .name = "matrices",
        .matrix = {nullptr, columns, depth_, by_column ? depth_ : 1, by_column ? 1 : columns},
        .matrix_bytes = kernel.packed_bytes(columns, depth_),
        .pack = kernel.pack,
        .part_columns = kernel.part_columns,
        .finish = kernel.finish};
    const Shape& zero_points = layer.Input(ops::kDynamicZeroPoints)->Info().shape;
    if (!zero_points.IsKnown() || zero_points.ElementCount() > 1) {
      format.name = "a matrix and its column sums";
      format.matrix_bytes = sums_offset_ + columns * sizeof(int32_t);
      format.finish = [&kernel, at = sums_offset_](const WeightMatrix& matrix, std::byte* packed) {
        if (kernel.finish != nullptr) {
          kernel.finish(matrix, packed);
        }
        SumColumns(kernel, matrix, packed, reinterpret_cast<int32_t*>(packed + at));
      };
    }
    return format;
  }

  int64_t depth_;
  bool varies_by_row_;
  size_t sums_offset_;
  Epilogue epilogue_;
  PackedWeights weights_;
  GemmSchedule schedule_;
};

/// The 8-bit convolution, once for each part of the batch that has a zero point of its own. Threads
/// take whole images if there are enough, each with a routine of its own.
class DynamicConvolution final : public Routine {
 public:
  explicit DynamicConvolution(const Request& request)
      : Routine("convolution_dynamic_q8", request),
        parts_(request.inputs[ops::kDynamicZeroPoints].info.shape.ElementCount()) {
    std::vector<Layout> inputs(request.inputs.begin(), request.inputs.end());
    Layout output = request.outputs[0];
    const auto take_one_image = [&](Layout& layout) {
      layout.info.shape[0] = 1;
      return layout.strides[0] * layout.ElementSize();
    };
    int threads = 1;
    const Resources* resources = &request.resources;
    if (parts_ > 1) {
      const double products = static_cast<double>(output.info.shape.ElementCount()) *
                              static_cast<double>(inputs[1].info.shape.ElementCount()) /
                              static_cast<double>(output.Channels());
      if (const int wanted = ThreadsFor(Pool(), products / ThisMachine().rates.bytes);
          wanted <= parts_) {
        threads = wanted;
        resources = resources->serial;
      }
      steps_[0] = take_one_image(inputs[0]);
      steps_[ops::kDynamicScales] = take_one_image(inputs[ops::kDynamicScales]);
      steps_[ops::kDynamicZeroPoints] = take_one_image(inputs[ops::kDynamicZeroPoints]);
      if (request.fusion.residual != nullptr) {
        steps_[kResidualSlot] = take_one_image(inputs[kResidualSlot]);
      }
      output_step_ = take_one_image(output);
    }
    routines_.resize(threads);
    for (std::unique_ptr<Routine>& routine : routines_) {
      routine = PlanGemmConvolution({*resources, request.layer, request.fusion,
                                     request.specialization, inputs, std::span(&output, 1)});
    }
    thread_parts_ = Scratch().ReserveForEach(threads, routines_[0]->ScratchBytes());
  }

  void Run(const Addresses& addresses) const override {
    RunTasks(Pool(), static_cast<int>(routines_.size()), parts_, [&](int64_t part, int thread) {
      std::array<const std::byte*, kSlopesSlot + 1> inputs{};
      for (size_t slot = 0; slot < addresses.inputs.size(); ++slot) {
        inputs[slot] = addresses.inputs[slot] + part * steps_[slot];
      }
      std::byte* const output = addresses.outputs[0] + part * output_step_;
      routines_[thread]->Run(
          {inputs, std::span(&output, 1), thread_parts_.Of(addresses.scratch, thread)});
    });
  }

 private:
  int64_t parts_;
  /// Bytes from one part to the next, by slot.
  std::array<int64_t, kSlopesSlot + 1> steps_{};
  int64_t output_step_ = 0;
  std::vector<std::unique_ptr<Routine>> routines_;
  ThreadParts thread_parts_;
};

Support SupportsDynamicConvolution(const Layer& layer) {
  return SupportWindow(layer.Op().As<ops::DynamicConvolution>().product.window);
}

}  // namespace

const Implementation kDynamicMatMul{
    .supports = SupportsAny, .plan = Plan<DynamicMatMul>, .packs_weights = true};

const Implementation kDynamicConvolution{.supports = SupportsDynamicConvolution,
                                         .plan = Plan<DynamicConvolution>,
                                         .accepts = AcceptsImages,
                                         .packs_weights = true};

}  // namespace tenon::cpu
