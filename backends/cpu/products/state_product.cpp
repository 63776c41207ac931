#include "cpu/products/state_product.h"

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/products/gemm_sweep.h"
#include "graph/constant_recipe.h"
#include "ops/recurrent.h"

namespace tenon::cpu {

StateProduct::StateProduct(const Request& request, int slot, int64_t first, int64_t count,
                           const Sharing& sharing, ScratchLayout& scratch)
    : resources_(request.resources),
      slot_(slot),
      kind_(request.layer.Op().Is<ops::DynamicLstm>() ? Kind::Dynamic
            : IsFloat32(request.inputs[slot].info)    ? Kind::Float
                                                      : Kind::Integer),
      gemm_(kind_ == Kind::Dynamic ? resources_.kernels.integer_gemm
                                   : resources_.kernels.float_gemm),
      first_(first),
      columns_(count),
      depth_(request.inputs[slot].info.shape[1]),
      threads_(sharing.inner_threads),
      task_columns_(
          RoundUp(DivideRoundingUp(columns_, threads_), kPanelsOfOneRow * gemm_.panel_columns)) {
  const bool has_gemm = kind_ != Kind::Integer;
  thread_parts_ = scratch.ReserveForEach(
      sharing.outer_threads * threads_, has_gemm ? gemm_.scratch_bytes(sharing.most_vectors, depth_)
                                                 : (depth_ + 1) * sizeof(int16_t));
  if (kind_ == Kind::Dynamic) {
    DescribeRows(request.inputs[slot].info);
  }
  const size_t bytes = has_gemm ? gemm_.packed_bytes(columns_, depth_)
                                : resources_.kernels.recurrent.packed_bytes(columns_, depth_);
  if (const Constant* constant = request.layer.Input(slot)->GetConstant()) {
    const std::string packing =
        Format("cpu {} {} rows {}+{}", resources_.instruction_set,
               kind_ == Kind::Dynamic ? "dynamic recurrent" : "recurrent", first, count);
    constant_ =
        resources_.cache.GetLasting({*constant, nullptr, packing, bytes},
                                    [&](std::byte* packed) { PackConstant(*constant, packed); });
  } else {
    packed_offset_ = scratch.Reserve(bytes);
  }
}

void StateProduct::Prepare(const Addresses& addresses) const {
  if (constant_ == nullptr) {
    Pack(addresses.inputs[slot_], addresses.scratch + packed_offset_);
  }
}

void StateProduct::Run(const Addresses& addresses, int outer_thread, const Step& step) const {
  const std::byte* weights =
      constant_ != nullptr ? constant_.get() : addresses.scratch + packed_offset_;
  if (threads_ == 1) {
    return RunColumns(step, weights, 0, columns_,
                      thread_parts_.Of(addresses.scratch, outer_thread));
  }
  RunTasks(resources_.pool, threads_, DivideRoundingUp(columns_, task_columns_),
           [&](int64_t task, int thread) {
             const int64_t first = task * task_columns_;
             RunColumns(step, weights, first, std::min(first + task_columns_, columns_),
                        thread_parts_.Of(addresses.scratch, outer_thread * threads_ + thread));
           });
}

void StateProduct::DescribeRows(const TensorInfo& weights) {
  const Quantization& quantization = weights.quantization;
  formats_.reserve(columns_);
  scales_.reserve(columns_);
  for (int64_t row = first_; row < first_ + columns_; ++row) {
    formats_.push_back(FormatOf(weights.type, quantization.ZeroPoint(row)));
    scales_.push_back(quantization.Scale(row));
  }
}

void StateProduct::Pack(const void* matrix, std::byte* packed) const {
  if (kind_ == Kind::Float) {
    const float* rows = static_cast<const float*>(matrix) + first_ * depth_;
    return PackFloats(gemm_, {rows, columns_, depth_, depth_, 1}, packed);
  }
  const int8_t* rows = static_cast<const int8_t*>(matrix) + first_ * depth_;
  if (kind_ == Kind::Dynamic) {
    return PackAtOnce(gemm_, {rows, columns_, depth_, depth_, 1, formats_.data()}, packed);
  }
  resources_.kernels.recurrent.pack_bytes(rows, columns_, depth_, packed);
}

void StateProduct::PackConstant(const Constant& constant, std::byte* packed) const {
  // A `DynamicLstm`'s file has the transpose, which is as quick to pack.
  const std::optional<Constant>& transpose = ConstantRecipe::Of(constant).transpose;
  if (kind_ != Kind::Dynamic || !transpose) {
    return Pack(constant.Load().Data(), packed);
  }
  const Tensor matrix = transpose->Load();
  PackAtOnce(gemm_,
             {static_cast<const int8_t*>(matrix.Data()) + first_, columns_, depth_, 1,
              matrix.Info().shape[1], formats_.data()},
             packed);
}

void StateProduct::RunColumns(const Step& step, const std::byte* weights, int64_t first,
                              int64_t end, std::byte* scratch) const {
  if (kind_ == Kind::Integer) {
    auto* sums = reinterpret_cast<int32_t*>(step.sums) + first_;
    for (int64_t index = 0; index < step.count; ++index, sums += step.sums_stride) {
      resources_.kernels.recurrent.multiply_bytes(
          {weights, depth_, first, end, static_cast<const int8_t*>(step.vectors[index]),
           step.zero_point, sums, reinterpret_cast<int16_t*>(scratch)});
    }
    return;
  }
  const FloatEpilogue floats{{}, {Activation::Kind::Clamp, step.bounds, {}}};
  Destination to{.output = reinterpret_cast<float*>(step.sums) + first_,
                 .output_stride = step.sums_stride,
                 .bias = step.bias != nullptr ? step.bias + first_ : nullptr,
                 .floats = kind_ == Kind::Float ? &floats : &kPlainEpilogue};
  IntegerEpilogue integers{};
  if (kind_ == Kind::Dynamic) {
    integers.input = FormatOf(DataType::UInt8, step.zero_point);
    integers.result_size = sizeof(float);
    to.factors = scales_.data();
    to.integers = &integers;
  }
  const GemmBlock block{step.vectors, step.count, 1, depth_, weights, first, end, to, scratch};
  step.runs_backwards ? RunGemmBackwards(resources_.machine, gemm_, block) : gemm_.run(block);
}

}  // namespace tenon::cpu
