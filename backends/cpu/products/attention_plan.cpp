#include "cpu/products/attention_plan.h"

#include <algorithm>

#include "cpu/parallel.h"
#include "ops/attention.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

using ops::Attention;

/// Up to this many queries would leave half of the widest vector idle.
constexpr int64_t kFewQueries = 8;
/// Fetching a key from memory costs as much as this many queries do.
constexpr int64_t kFetchQueries = 16;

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

int ThreadsForRows(const Resources& resources, const AttentionPlan& plan, int64_t group_rows) {
  return ThreadsFor(resources.pool, static_cast<double>(plan.group_count * group_rows) *
                                        static_cast<double>(plan.keys) *
                                        static_cast<double>(plan.depth + plan.width) /
                                        resources.machine.rates.floats);
}

/// No result depends on which queries share a block, so that may follow the number of threads. But
/// under a causal mask a block's last query decides which keys are read, so its blocks are fixed.
void PlanLanes(const Resources& resources, AttentionPlan& plan, ScratchLayout& scratch) {
  const AttentionKernel& kernel = resources.kernels.attention;
  plan.threads = ThreadsForRows(resources, plan,
                                plan.group_heads * RoundUp<int64_t>(plan.queries, kernel.lanes));
  plan.blocks = PartitionWork(plan.group_count * plan.group_heads,
                              {.size = plan.queries,
                               .unit = plan.op->is_causal ? kernel.block_queries : kernel.lanes,
                               .longest = kernel.block_queries,
                               .overhead = kFetchQueries / 4.0},
                              {.size = 1}, SharesFor(resources.pool, plan.threads));
  const int64_t queries = RoundUp<int64_t>(plan.blocks.rows.Longest(), kernel.lanes);
  scratch.Reserve(kernel.scratch_bytes(queries, plan.depth, plan.width));
  plan.scratch.shares = scratch.Reserve(queries * sizeof(float));
}

/// Threads take whole groups if they can, as each reads what it needs. No sum depends on which
/// heads share a block, so that may follow the number of threads.
void PlanFewQueries(const Resources& resources, AttentionPlan& plan, ScratchLayout& scratch) {
  const AttentionKernel& kernel = resources.kernels.attention;
  const int64_t score_bytes = resources.machine.cache_bytes / 4;
  plan.threads = ThreadsForRows(resources, plan, plan.group_heads * plan.queries + kFetchQueries);
  plan.blocks = PartitionWork(
      plan.group_count,
      {.size = plan.group_heads,
       .longest = std::clamp<int64_t>(score_bytes / (4 * std::max<int64_t>(plan.keys, 1)), 32, 128),
       .overhead = kFetchQueries / static_cast<double>(plan.queries)},
      {.size = 1}, SharesFor(resources.pool, plan.threads));
  plan.score_stride = RoundUp<int64_t>(plan.keys, kernel.lanes);
  const auto reserve_rows = [&](int64_t columns) {
    return scratch.Reserve(CheckedMultiply<size_t>(
        columns, plan.blocks.rows.Longest() * plan.queries * sizeof(float)));
  };
  plan.scratch.sums = reserve_rows(plan.width);
  plan.scratch.shares = reserve_rows(1);
  plan.scratch.queries = reserve_rows(plan.depth);
  plan.scratch.scores = reserve_rows(plan.score_stride);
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
  FindOperands(request, plan);
  plan.fills_lanes = plan.queries > kFewQueries;
  ScratchLayout own;
  (plan.fills_lanes ? PlanLanes : PlanFewQueries)(request.resources, plan, own);
  plan.thread_parts = scratch.ReserveForEach(plan.threads, own.Bytes());
}

}  // namespace tenon::cpu
