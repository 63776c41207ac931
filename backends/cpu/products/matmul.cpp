#include <cstring>

#include "base/memory_budget.h"
#include "cpu/encodings.h"
#include "cpu/movement/strided_copy.h"
#include "cpu/products/epilogue.h"
#include "cpu/products/gemm_schedule.h"
#include "cpu/products/packed_weights.h"
#include "cpu/products/product_kernels.h"
#include "cpu/routines.h"
#include "ops/broadcast.h"
#include "tenon/backend/geometry.h"

namespace tenon::cpu {
namespace {

/// With one matrix on the right, the whole batch on the left is one tall matrix.
MatMulGeometry ResolveProducts(const Request& request) {
  MatMulGeometry geometry = ResolveMatMul(*MatMulOf(request.layer), request.inputs[0].info.shape,
                                          request.inputs[1].info.shape);
  if (geometry.b_batch.ElementCount() == 1) {
    geometry.rows *= geometry.batch.ElementCount();
    geometry.a_batch = geometry.b_batch = geometry.batch = {};
  }
  return geometry;
}

/// Sums of no products run as sums of one product of zeros.
class MatMul final : public Routine {
 public:
  explicit MatMul(const Request& request)
      : Routine(KernelsFor(request).matmul_name, request),
        shape_(ResolveProducts(request)),
        kernel_(GemmFor(request, shape_.columns, Depth())),
        a_strides_(BroadcastStrides(shape_.a_batch, shape_.batch)),
        b_strides_(BroadcastStrides(shape_.b_batch, shape_.batch)),
        row_bytes_(shape_.depth * request.inputs[0].ElementSize()),
        epilogue_(request, shape_.columns),
        weights_(request, WeightFormat(request), Scratch()),
        schedule_(request, kernel_, Size(), Scratch()) {
    const Layout& a = request.inputs[0];
    const int rank = a.info.shape.Rank();
    if (MatMulOf(request.layer)->transpose_a && rank > 1) {
      Layout swapped = a;
      std::swap(swapped.info.shape[rank - 1], swapped.info.shape[rank - 2]);
      std::swap(swapped.strides[rank - 1], swapped.strides[rank - 2]);
      transpose_.emplace(swapped, DenseStrides(swapped.info.shape));
      transposed_ = Scratch().Reserve(a.info.ByteSize());
    }
  }

  void Run(const Addresses& addresses) const override {
    static constexpr float kZero = 0;
    const PackedWeights::View weights = weights_.Get(Pool(), addresses);
    const std::byte* a = addresses.inputs[0];
    if (shape_.depth == 0) {
      a = reinterpret_cast<const std::byte*>(&kZero);
    } else if (transpose_) {
      transpose_->Run(Kernels(), Pool(), a, addresses.scratch + transposed_);
      a = addresses.scratch + transposed_;
    }
    schedule_.Run(Pool(), addresses.scratch, [&](const GemmTask& task, GemmBlock& block) {
      const int axes = shape_.batch.Rank();
      const Strides position = PositionOf(task.product, shape_.batch, axes);
      const int64_t first = OffsetAt(position, a_strides_, axes) * shape_.rows + task.first_row;
      PointEvenly(a + first * row_bytes_, row_bytes_, block.rows, task.pointers);
      block.weights = weights.Matrix(OffsetAt(position, b_strides_, axes));
      block.destination =
          epilogue_.At(addresses, weights.scales, task.product * shape_.rows + task.first_row, 0);
    });
  }

 private:
  int64_t Depth() const { return std::max<int64_t>(shape_.depth, 1); }

  PackedWeights::Format WeightFormat(const Request& request) const {
    const bool by_column = MatMulOf(request.layer)->transpose_b;
    PackedWeights::Format format{
        .name = "matrices",
        .count = shape_.b_batch.ElementCount(),
        .matrix = {nullptr, shape_.columns, shape_.depth, by_column ? shape_.depth : 1,
                   by_column ? 1 : shape_.columns},
        .matrix_bytes = kernel_.packed_bytes(shape_.columns, Depth()),
        .pack = kernel_.pack,
        .part_columns = kernel_.part_columns,
        .finish = kernel_.finish};
    if (shape_.depth == 0) {
      format.part_columns = 0;
      format.finish = nullptr;
      format.pack = [bytes = format.matrix_bytes](const WeightMatrix&, std::byte* packed) {
        std::memset(packed, 0, bytes);
      };
    }
    if (shape_.depth == 0 && !IsFloat32(request.inputs[0].info)) {
      // An integer packing describes its weights, and all zeros is no such description.
      const DataType type = IsShort(request.inputs[1].info.type) ? DataType::Int16 : DataType::Int8;
      format.pack = [this, zeros = BudgetedVector<int16_t>(shape_.columns),
                     formats = BudgetedVector<ByteFormat>(shape_.columns, FormatOf(type, 0))](
                        const WeightMatrix&, std::byte* packed) {
        PackAtOnce(kernel_, {zeros.data(), shape_.columns, 1, 1, 1, formats.data()}, packed);
      };
    }
    return format;
  }

  GemmSize Size() const {
    return {.count = shape_.batch.ElementCount(),
            .rows = shape_.rows,
            .columns = shape_.columns,
            .segment_depth = Depth(),
            .row_elements = Depth()};
  }

  MatMulGeometry shape_;
  const GemmKernel& kernel_;
  Strides a_strides_;
  Strides b_strides_;
  int64_t row_bytes_;
  Epilogue epilogue_;
  PackedWeights weights_;
  GemmSchedule schedule_;
  std::optional<StridedCopy> transpose_;
  size_t transposed_ = 0;
};

}  // namespace

const Implementation kMatMul{
    .supports = SupportProducts, .plan = Plan<MatMul>, .packs_weights = true};

}  // namespace tenon::cpu
