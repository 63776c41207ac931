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
  thread_bytes_ = RoundUp<size_t>(
      is_float_ ? gemm.scratch_bytes(sharing.most_vectors, depth_) : (depth_ + 1) * sizeof(int16_t),
      64);
  threads_offset_ = scratch.Reserve(thread_bytes_ * sharing.outer_threads * threads_);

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
  std::byte* scratch =
      addresses.scratch + threads_offset_ + outer_thread * threads_ * thread_bytes_;
  if (threads_ == 1) {
    return RunColumns(step, weights, 0, columns_, scratch);
  }
  RunTasks(resources_.pool, threads_, DivideRoundingUp(columns_, task_columns_),
           [&](int64_t task, int thread) {
             const int64_t first = task * task_columns_;
             RunColumns(step, weights, first, std::min(first + task_columns_, columns_),
                        scratch + thread * thread_bytes_);
           });
}

void StateProduct::Pack(const void* matrix, std::byte* packed) const {
  if (!is_float_) {
    return resources_.kernels.recurrent.pack_bytes(
        static_cast<const int8_t*>(matrix) + first_ * depth_, columns_, depth_, packed);
  }
  WeightMatrix weights{};
  weights.data = static_cast<const float*>(matrix) + first_ * depth_;
  weights.columns = columns_;
  weights.depth = depth_;
  weights.column_stride = depth_;
  weights.depth_stride = 1;
  PackFloats(resources_.kernels.float_gemm, weights, packed);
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
  FloatEpilogue epilogue{};
  epilogue.last.kind = Activation::Kind::Clamp;
  epilogue.last.clamp = step.bounds;
  GemmBlock block{};
  block.pointers = step.vectors;
  block.rows = step.count;
  block.segments = 1;
  block.segment_depth = depth_;
  block.weights = weights;
  block.first_column = first;
  block.end_column = end;
  block.destination.output = reinterpret_cast<float*>(step.sums) + first_;
  block.destination.output_stride = step.sums_stride;
  block.destination.bias = step.bias != nullptr ? step.bias + first_ : nullptr;
  block.destination.floats = &epilogue;
  block.scratch = scratch;
  resources_.kernels.float_gemm.run(block);
}

}  // namespace tenon::cpu
