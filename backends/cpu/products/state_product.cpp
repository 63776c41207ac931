#include "cpu/products/state_product.h"

#include "cpu/encodings.h"
#include "cpu/parallel.h"
#include "cpu/products/gemm_pieces.h"

namespace tenon::cpu {

StateProduct::StateProduct(const Request& request, int slot, int64_t first, int64_t count,
                           const Sharing& sharing, ScratchLayout& scratch)
    : resources_(request.resources),
      slot_(slot),
      is_float_(IsFloat32(request.inputs[slot].info)),
      first_(first),
      columns_(count),
      depth_(request.inputs[slot].info.shape[1]),
      threads_(sharing.inner_threads) {
  const GemmKernel& gemm = resources_.kernels.float_gemm;
  // The kernel for a single vector takes this many panels at once.
  constexpr int64_t kPanelsTogether = 4;
  task_columns_ =
      RoundUp(DivideRoundingUp(columns_, threads_), kPanelsTogether * gemm.panel_columns);
  thread_parts_ = scratch.ReserveForEach(
      sharing.outer_threads * threads_, is_float_ ? gemm.scratch_bytes(sharing.most_vectors, depth_)
                                                  : (depth_ + 1) * sizeof(int16_t));

  const size_t bytes = is_float_ ? gemm.packed_bytes(columns_, depth_)
                                 : resources_.kernels.recurrent.packed_bytes(columns_, depth_);
  if (const Constant* constant = request.layer.Input(slot)->GetConstant()) {
    const std::string packing =
        Format("cpu {} recurrent rows {}+{}", resources_.instruction_set, first, count);
    constant_ = resources_.cache.GetLasting(
        {*constant, nullptr, packing, bytes},
        [&](std::byte* packed) { Pack(constant->Load().Data(), packed); });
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

void StateProduct::Pack(const void* matrix, std::byte* packed) const {
  if (!is_float_) {
    return resources_.kernels.recurrent.pack_bytes(
        static_cast<const int8_t*>(matrix) + first_ * depth_, columns_, depth_, packed);
  }
  const float* rows = static_cast<const float*>(matrix) + first_ * depth_;
  PackFloats(resources_.kernels.float_gemm, {rows, columns_, depth_, depth_, 1}, packed);
}

void StateProduct::RunColumns(const Step& step, const std::byte* weights, int64_t first,
                              int64_t end, std::byte* scratch) const {
  if (!is_float_) {
    auto* sums = reinterpret_cast<int32_t*>(step.sums) + first_;
    for (int64_t index = 0; index < step.count; ++index, sums += step.sums_stride) {
      resources_.kernels.recurrent.multiply_bytes(
          {weights, depth_, first, end, static_cast<const int8_t*>(step.vectors[index]),
           step.zero_point, sums, reinterpret_cast<int16_t*>(scratch)});
    }
    return;
  }
  const FloatEpilogue epilogue{{}, {Activation::Kind::Clamp, step.bounds, {}}};
  const Destination to{.output = reinterpret_cast<float*>(step.sums) + first_,
                       .output_stride = step.sums_stride,
                       .bias = step.bias != nullptr ? step.bias + first_ : nullptr,
                       .floats = &epilogue};
  resources_.kernels.float_gemm.run(
      {step.vectors, step.count, 1, depth_, weights, first, end, to, scratch});
}

}  // namespace tenon::cpu
