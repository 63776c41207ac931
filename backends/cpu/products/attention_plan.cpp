#include "cpu/products/attention_plan.h"

#include <numeric>

#include "cpu/parallel.h"
#include "ops/attention.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

using ops::Attention;

/// Up to this many queries, packing would take about as long as the products.
constexpr int64_t kFewQueries = 8;
constexpr int64_t kLeastTiles = 4;

/// `matrices.groups` holds the strides over the result's axes. Where `is_shared`, a matrix serves a
/// whole group.
void FindMatrices(const AttentionPlan& plan, bool is_shared, AttentionPlan::Matrices& matrices) {
  const int leading = plan.groups.Rank();
  matrices.row = matrices.groups[leading];
  matrices.column = matrices.groups[leading + 1];
  matrices.head = 0;
  if (leading > 0 && !is_shared) {
    matrices.head = matrices.groups[leading - 1];
    matrices.groups[leading - 1] *= plan.group_heads;
  }
}

void FindOrdered(const AttentionPlan& plan, const Layout& layout, std::span<const int> order,
                 bool is_shared, AttentionPlan::Matrices& matrices) {
  for (size_t axis = 0; axis < order.size(); ++axis) {
    matrices.groups[axis] = layout.info.shape[order[axis]] == 1 ? 0 : layout.strides[order[axis]];
  }
  FindMatrices(plan, is_shared, matrices);
}

void FindOperands(const Request& request, AttentionPlan& plan) {
  const Attention& op = *plan.op;
  const std::span<const Layout> inputs = request.inputs;
  const Layout& output = request.outputs[0];
  const int last = output.info.shape.Rank() - 1;
  Shape result = output.info.shape;
  for (int axis = 0; axis <= last; ++axis) {
    result[op.result_order[axis]] = output.info.shape[axis];
    plan.output.groups[op.result_order[axis]] = output.strides[axis];
  }
  const auto key_size = [&](int axis) { return inputs[1].info.shape[op.key_order[axis]]; };
  const auto value_size = [&](int axis) { return inputs[2].info.shape[op.value_order[axis]]; };
  plan.groups = Shape(std::span(result.begin(), last - 1));
  plan.group_heads = 1;
  if (last >= 2 && key_size(last - 2) == value_size(last - 2)) {
    plan.groups[last - 2] = key_size(last - 2);
    plan.group_heads = result[last - 2] / key_size(last - 2);
  }
  plan.group_count = plan.groups.ElementCount();
  plan.queries = result[last - 1];
  plan.depth = key_size(last - 1);
  plan.width = result[last];
  plan.keys = plan.covered_keys = value_size(last - 1);
  plan.own_keys = std::min(plan.keys, key_size(last));

  FindOrdered(plan, inputs[0], op.query_order, false, plan.query);
  FindOrdered(plan, inputs[1], op.key_order, true, plan.key);
  FindOrdered(plan, inputs[2], op.value_order, true, plan.value);
  FindMatrices(plan, false, plan.output);
  for (const int slot : {Attention::kBias, Attention::kCondition}) {
    if (auto& mask = slot == Attention::kBias ? plan.bias : plan.condition) {
      mask = AttentionPlan::Matrices{inputs[slot].BroadcastTo(result)};
      FindMatrices(plan, false, *mask);
      plan.covered_keys = KeysCovered(op, inputs[slot].info.shape, plan.covered_keys);
    }
  }
  if (plan.new_key_count != nullptr) {
    plan.new_keys =
        OneInteger(*request.specialization.ValuesOf(*plan.new_key_count), "the number of new keys");
  }
}

/// Threads take whole groups if they can, as each reads or packs what it needs. No sum depends on
/// which heads share a block, so that alone may follow the number of threads.
void ChooseBlocks(const ThreadPool& pool, int64_t tile, AttentionPlan& plan) {
  constexpr int64_t kScoreBytes = 128 * 1024;
  constexpr int64_t kMostTiles = 16;
  const int64_t most = std::clamp(kScoreBytes / (4 * tile * std::max<int64_t>(plan.keys, 1)),
                                  kLeastTiles, kMostTiles);
  plan.packs = plan.queries > kFewQueries;
  // Fetching a key costs as much as some queries do, and packing it as much as some tiles.
  const int64_t rows = plan.group_heads * plan.queries + (plan.packs ? kLeastTiles * tile : 16);
  plan.threads = ThreadsFor(pool, static_cast<double>(plan.group_count * rows) *
                                      static_cast<double>(plan.keys) *
                                      static_cast<double>(plan.depth + plan.width) / 16);
  if (plan.packs) {
    plan.block_heads = 1;
    const int64_t tiles = DivideRoundingUp(plan.queries, tile);
    plan.block_queries =
        std::min(plan.queries, DivideRoundingUp(tiles, DivideRoundingUp(tiles, most)) * tile);
  } else {
    const int64_t spare_threads = std::max<int64_t>(plan.threads / plan.group_count, 1);
    plan.block_queries = plan.queries;
    plan.block_heads = std::min(DivideRoundingUp(plan.group_heads, spare_threads), most * tile);
  }
  plan.head_blocks = DivideRoundingUp(plan.group_heads, plan.block_heads);
  plan.blocks = plan.head_blocks * DivideRoundingUp(plan.queries, plan.block_queries);
  const int64_t shares = SharesFor(pool, plan.threads);
  plan.tasks = shares > 1 && plan.group_count < 4 * plan.threads
                   ? std::min(plan.blocks, shares / std::gcd(plan.group_count, shares))
                   : 1;
}

/// Returns the bytes for one thread.
size_t LayOutScratch(const GemmKernel& gemm, AttentionPlan& plan) {
  const int64_t rows = plan.block_heads * plan.block_queries;
  plan.score_stride = RoundUp<int64_t>(plan.keys, gemm.panel_columns / 2);
  ScratchLayout layout;
  const auto reserve_rows = [&](int64_t columns) {
    return layout.Reserve(CheckedMultiply<size_t>(columns, rows * sizeof(float)));
  };
  AttentionPlan::ThreadScratch& scratch = plan.scratch = {};
  if (plan.packs) {
    layout.Reserve(gemm.scratch_bytes(rows, std::max(plan.depth, plan.keys)));
    scratch.pointers = layout.Reserve(rows * sizeof(void*));
    scratch.packed_keys = layout.Reserve(gemm.packed_bytes(plan.keys, plan.depth));
    scratch.packed_values = layout.Reserve(gemm.packed_bytes(plan.width, plan.keys));
  } else {
    scratch.sums = reserve_rows(plan.width);
  }
  scratch.shares = reserve_rows(1);
  scratch.queries = reserve_rows(plan.depth);
  scratch.scores = reserve_rows(plan.score_stride);
  return layout.Bytes();
}

}  // namespace

AttentionPlan::AttentionPlan(const Layer& layer)
    : op(&layer.Op().As<Attention>()),
      new_key_count(layer.Input(Attention::kNewKeys)),
      has_lengths(layer.Input(Attention::kLengths) != nullptr),
      bias(layer.Input(Attention::kBias) != nullptr ? std::optional(Matrices()) : std::nullopt),
      condition(layer.Input(Attention::kCondition) != nullptr ? std::optional(Matrices())
                                                              : std::nullopt) {}

void PlanAttention(const Request& request, AttentionPlan& plan, ScratchLayout& scratch) {
  const GemmKernel& gemm = request.resources.kernels.float_gemm;
  FindOperands(request, plan);
  ChooseBlocks(request.resources.pool, gemm.tile_rows, plan);
  plan.thread_parts = scratch.ReserveForEach(plan.threads, LayOutScratch(gemm, plan));
}

}  // namespace tenon::cpu
