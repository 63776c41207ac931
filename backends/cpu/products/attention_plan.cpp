#include "cpu/products/attention_plan.h"

#include "cpu/parallel.h"
#include "ops/attention.h"
#include "ops/axes.h"

namespace tenon::cpu {
namespace {

using ops::Attention;

/// Up to this many queries would leave half of the widest vector idle.
constexpr int64_t kFewQueries = 8;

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

int ThreadsForRows(const ThreadPool& pool, const AttentionPlan& plan, int64_t group_rows) {
  return ThreadsFor(pool, static_cast<double>(plan.group_count * group_rows) *
                              static_cast<double>(plan.keys) *
                              static_cast<double>(plan.depth + plan.width) / 16);
}

/// No result depends on which queries share a block, so that may follow the number of threads. But
/// under a causal mask a block's last query decides which keys are read, so its blocks are fixed.
void PlanLanes(const ThreadPool& pool, const AttentionKernel& kernel, AttentionPlan& plan,
               ScratchLayout& scratch) {
  // A few tasks for each thread let a quick one help a slow one.
  constexpr int64_t kMostTurns = 4;
  const int64_t lanes = RoundUp<int64_t>(plan.queries, kernel.lanes);
  plan.threads = ThreadsForRows(pool, plan, plan.group_heads * lanes);
  plan.block_queries = std::min<int64_t>(lanes, kernel.block_queries);
  plan.unit_queries = plan.op->is_causal ? plan.block_queries : kernel.lanes;
  const int64_t units =
      plan.group_count * plan.group_heads * DivideRoundingUp(plan.queries, plan.unit_queries);
  const int64_t shares = SharesFor(pool, plan.threads);
  const int64_t turns = std::clamp<int64_t>(
      units * plan.unit_queries / (4 * shares * kernel.block_queries), 1, kMostTurns);
  plan.tasks = shares == 1 ? 1 : plan.op->is_causal ? units : std::min(units, shares * turns);
  scratch.Reserve(kernel.scratch_bytes(plan.block_queries, plan.depth, plan.width));
  plan.scratch.shares = scratch.Reserve(plan.block_queries * sizeof(float));
}

/// Threads take whole groups if they can, as each reads what it needs. No sum depends on which
/// heads share a block, so that may follow the number of threads.
void PlanFewQueries(const ThreadPool& pool, const AttentionKernel& kernel, AttentionPlan& plan,
                    ScratchLayout& scratch) {
  constexpr int64_t kScoreBytes = 128 * 1024;
  const int64_t most_heads =
      std::clamp<int64_t>(kScoreBytes / (4 * std::max<int64_t>(plan.keys, 1)), 32, 128);
  // Fetching a key costs as much as some queries do.
  plan.threads = ThreadsForRows(pool, plan, plan.group_heads * plan.queries + 16);
  const int64_t spare_threads = std::max<int64_t>(plan.threads / plan.group_count, 1);
  plan.block_heads = std::min(DivideRoundingUp(plan.group_heads, spare_threads), most_heads);
  plan.head_blocks = DivideRoundingUp(plan.group_heads, plan.block_heads);
  plan.tasks = plan.group_count * plan.head_blocks;
  plan.score_stride = RoundUp<int64_t>(plan.keys, kernel.lanes);
  const auto reserve_rows = [&](int64_t columns) {
    return scratch.Reserve(
        CheckedMultiply<size_t>(columns, plan.block_heads * plan.queries * sizeof(float)));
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
  (plan.fills_lanes ? PlanLanes : PlanFewQueries)(request.resources.pool,
                                                  request.resources.kernels.attention, plan, own);
  plan.thread_parts = scratch.ReserveForEach(plan.threads, own.Bytes());
}

}  // namespace tenon::cpu
