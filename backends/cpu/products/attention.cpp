// Attention, a block of queries at a time, and only as far as the last key that the block sees. The
// whole matrix of scores never exists, and keys and values are read where they lie.
//
// Many queries fill the lanes of one kernel. A few, as in decoding, are scored, weighed and
// multiplied by the values in turn, for all the heads of a group together.
#include "ops/attention.h"

#include <cmath>
#include <limits>

#include "cpu/parallel.h"
#include "cpu/products/attention_plan.h"
#include "cpu/routines.h"

namespace tenon::cpu {
namespace {

using enum ops::BinaryFunction;
using Matrices = AttentionPlan::Matrices;

/// One thread's work on one group.
class GroupTask {
 public:
  GroupTask(const AttentionPlan& plan, const KernelTable& kernels, const Addresses& addresses,
            int64_t group, int thread)
      : op_(*plan.op),
        plan_(plan),
        kernels_(kernels),
        addresses_(addresses),
        scratch_(plan.thread_parts.Of(addresses.scratch, thread)),
        position_(PositionOf(group, plan.groups, plan.groups.Rank())),
        visible_(op_, plan.covered_keys, Length(), plan.new_keys) {}

  /// All the queries of some heads.
  void RunFewQueries(int64_t first_head, int64_t heads) const {
    RunBlock({first_head, heads, 0, plan_.queries, visible_.Count(plan_.queries - 1)});
  }

  void RunInLanes(int64_t head, int64_t first_query, int64_t queries) const {
    const Block block{head, 1, first_query, queries, visible_.Count(first_query + queries - 1)};
    const RowOperand bias = Bias(block, 0);
    const RowOperand condition = Condition(block, 0);
    float* output = Output(block, 0);
    float* totals = Scratch(plan_.scratch.shares);
    if (block.keys > 0) {
      CountWork(queries * block.keys * (plan_.depth + plan_.width + 16) / 16);
      kernels_.attention.run(
          {.query_count = queries,
           .key_count = block.keys,
           .depth = plan_.depth,
           .width = plan_.width,
           .queries = RowsOf<float>(0, plan_.query, block, 0),
           .keys = {Input<float>(1) + GroupOffset(plan_.key), plan_.key.column, plan_.key.row},
           .values = {Input<float>(2) + GroupOffset(plan_.value), plan_.value.row,
                      plan_.value.column},
           .query_scale = op_.ScalesQueries() ? op_.scale : 1,
           .score_scale = op_.ScalesQueries() ? 1 : op_.scale,
           .soft_cap = op_.soft_cap,
           .condition = condition,
           .bias = bias,
           .fill = op_.fill,
           .fills_where = op_.fills_where,
           .diagonal = visible_.Diagonal(first_query),
           .output = output,
           .output_stride = plan_.output.row,
           .totals = totals,
           .scratch = scratch_});
    }
    for (int64_t row = 0; row < queries; ++row) {
      const int64_t keys = visible_.Count(first_query + row);
      if (keys == 0 || (!(totals[row] > 0) && ZeroesNan(bias, condition, row, keys))) {
        std::fill_n(output + row * plan_.output.row, plan_.width, 0.0F);
      }
    }
  }

 private:
  /// Its rows are the queries of one head after another.
  struct Block {
    int64_t first_head;
    int64_t heads;
    int64_t first_query;
    int64_t queries;
    int64_t keys;

    int64_t RowCount() const { return heads * queries; }
  };

  int64_t Length() const {
    return plan_.has_lengths ? Input<int64_t>(ops::Attention::kLengths)[position_[0]] : plan_.keys;
  }

  template <class Element>
  const Element* Input(int slot) const {
    return reinterpret_cast<const Element*>(addresses_.inputs[slot]);
  }

  float* Scratch(size_t offset) const { return reinterpret_cast<float*>(scratch_ + offset); }

  int64_t GroupOffset(const Matrices& matrices) const {
    return OffsetAt(position_, matrices.groups, plan_.groups.Rank());
  }

  int64_t Offset(const Matrices& matrices, const Block& block, int64_t head) const {
    return GroupOffset(matrices) + (block.first_head + head) * matrices.head +
           block.first_query * matrices.row;
  }

  template <class Element>
  RowOperand RowsOf(int slot, const Matrices& matrices, const Block& block, int64_t head) const {
    return {Input<Element>(slot) + Offset(matrices, block, head), matrices.row,
            matrices.column == 0};
  }

  RowOperand Bias(const Block& block, int64_t head) const {
    return plan_.bias ? RowsOf<float>(ops::Attention::kBias, *plan_.bias, block, head)
                      : RowOperand{};
  }

  RowOperand Condition(const Block& block, int64_t head) const {
    return plan_.condition
               ? RowsOf<uint8_t>(ops::Attention::kCondition, *plan_.condition, block, head)
               : RowOperand{};
  }

  float* Output(const Block& block, int64_t head) const {
    return reinterpret_cast<float*>(addresses_.outputs[0]) + Offset(plan_.output, block, head);
  }

  /// The right side of a product. One of its strides is 1.
  WeightMatrix WeightsOf(int slot, const Matrices& matrices, int64_t rows, int64_t columns) const {
    return {Input<float>(slot) + GroupOffset(matrices), columns, rows,
            columns > 1 ? matrices.column : 1, rows > 1 ? matrices.row : 1};
  }

  WeightMatrix Keys(int64_t count) const {
    return WeightsOf(1, plan_.key, plan_.depth, std::min(count, plan_.own_keys));
  }
  WeightMatrix Values(int64_t count) const { return WeightsOf(2, plan_.value, count, plan_.width); }

  void Combine(ops::BinaryFunction function, const Rows& rows) const {
    kernels_.combine_floats(function, {}, rows);
  }

  void MultiplyBy(const WeightMatrix& weights, const Rows& rows) const {
    auto* output = static_cast<float*>(rows.output);
    if (weights.depth == 0) {
      for (int64_t row = 0; row < rows.rows; ++row) {
        std::fill_n(output + row * rows.output_stride, rows.columns, 0.0F);
      }
      return;
    }
    CountWork((rows.rows + 4) * weights.depth * weights.columns / 16);
    kernels_.multiply_unpacked(weights, rows);
  }

  RowOperand Queries(const Block& block) const {
    if (plan_.depth == 0) {
      return {};
    }
    if (block.heads == 1 && !op_.ScalesQueries()) {
      return RowsOf<float>(0, plan_.query, block, 0);
    }
    const float scale = op_.ScalesQueries() ? op_.scale : 1;
    float* scaled = Scratch(plan_.scratch.queries);
    for (int64_t head = 0; head < block.heads; ++head) {
      Combine(Multiply, {block.queries,
                         plan_.depth,
                         RowsOf<float>(0, plan_.query, block, head),
                         {&scale, 0, true},
                         scaled + head * block.queries * plan_.depth,
                         plan_.depth});
    }
    return {scaled, plan_.depth, false};
  }

  void Score(const Block& block) const {
    float* scores = Scratch(plan_.scratch.scores);
    const WeightMatrix keys = Keys(block.keys);
    const int64_t columns = RoundUp<int64_t>(keys.columns, kernels_.attention.lanes);
    MultiplyBy(keys, {block.RowCount(), columns, Queries(block), {}, scores, plan_.score_stride});
    for (int64_t row = 0; keys.columns < block.keys && row < block.RowCount(); ++row) {
      float* first = scores + row * plan_.score_stride;
      std::fill_n(first + 1, block.keys - 1, *first);
    }
  }

  /// Leaves the weights in place of the scores, each row still to be multiplied by its share.
  void Weigh(const Block& block, int64_t head) const {
    const int64_t stride = plan_.score_stride;
    ScoreRows rows{Scratch(plan_.scratch.scores) + head * block.queries * stride,
                   block.queries,
                   block.keys,
                   stride,
                   op_.ScalesQueries() ? 1 : op_.scale,
                   {},
                   Scratch(plan_.scratch.shares) + head * block.queries,
                   visible_.Diagonal(block.first_query)};
    const RowOperand bias = Bias(block, head);
    const RowOperand condition = Condition(block, head);
    // The rare forms take passes of their own.
    const RowOperand own{rows.scores, stride, false};
    const auto with = [&](const RowOperand& other) {
      return Rows{rows.rows, rows.columns, own, other, rows.scores, stride};
    };
    if (op_.soft_cap != 0) {
      const float factor = std::exchange(rows.scale, op_.soft_cap) / op_.soft_cap;
      Combine(Multiply, with({&factor, 0, true}));
      kernels_.activate({Activation::Kind::Unary, {}, {ops::UnaryFunction::Tanh}}, with({}));
    }
    if (rows.scale != 1 && (plan_.condition || bias.repeats)) {
      Combine(Multiply, with({&rows.scale, 0, true}));
      rows.scale = 1;
    }
    if (plan_.condition) {
      const RowOperand fill{&op_.fill, 0, true};
      kernels_.find_selection(sizeof(float))({rows.rows, rows.columns, condition,
                                              op_.fills_where ? fill : own, rows.scores, stride,
                                              op_.fills_where ? own : fill});
    }
    if (bias.repeats) {
      Combine(Add, with(bias));
    } else {
      rows.bias = bias;
    }
    kernels_.weigh_scores(rows);
    for (int64_t row = 0; row < rows.rows; ++row) {
      if (std::isnan(rows.shares[row]) && ZeroesNan(bias, condition, row, visible_.Count(row))) {
        std::fill_n(rows.scores + row * stride, rows.columns, 0.0F);
        rows.shares[row] = 1;
      }
    }
  }

  /// Whether a row whose weights are NaN gives zeros.
  bool ZeroesNan(const RowOperand& bias, const RowOperand& condition, int64_t row,
                 int64_t keys) const {
    return op_.zeroes_nan || (op_.zeroes_masked && MasksAll(bias, condition, row, keys));
  }

  /// Whether the bias or the fill is -infinity for each of a row's first `keys`.
  bool MasksAll(const RowOperand& bias, const RowOperand& condition, int64_t row,
                int64_t keys) const {
    constexpr float kMasked = -std::numeric_limits<float>::infinity();
    for (int64_t key = 0; key < keys; ++key) {
      const auto at = [&](const RowOperand& mask) {
        return row * mask.row_stride + (mask.repeats ? 0 : key);
      };
      const bool fills =
          plan_.condition &&
          (static_cast<const uint8_t*>(condition.data)[at(condition)] != 0) == op_.fills_where;
      if (!(fills && op_.fill == kMasked) &&
          !(plan_.bias && static_cast<const float*>(bias.data)[at(bias)] == kMasked)) {
        return false;
      }
    }
    return true;
  }

  void RunBlock(const Block& block) const {
    float* shares = Scratch(plan_.scratch.shares);
    if (block.keys > 0) {
      Score(block);
      for (int64_t head = 0; head < block.heads; ++head) {
        Weigh(block, head);
      }
    } else {
      std::fill_n(shares, block.RowCount(), 0.0F);
    }
    float* sums = Scratch(plan_.scratch.sums);
    const int64_t stride = plan_.width;
    const RowOperand weights{Scratch(plan_.scratch.scores), plan_.score_stride, false};
    MultiplyBy(block.keys > 0 ? Values(block.keys) : WeightMatrix{},
               {block.RowCount(), plan_.width, weights, {}, sums, stride});
    for (int64_t head = 0; head < block.heads; ++head) {
      const int64_t row = head * block.queries;
      Combine(Multiply, {block.queries,
                         plan_.width,
                         {sums + row * stride, stride, false},
                         {shares + row, 1, true},
                         Output(block, head),
                         plan_.output.row});
    }
  }

  const ops::Attention& op_;
  const AttentionPlan& plan_;
  const KernelTable& kernels_;
  const Addresses& addresses_;
  std::byte* scratch_;
  /// The group's, on the axes of `plan_.groups`.
  Strides position_;
  VisibleKeys visible_;
};

class AttentionRoutine final : public Routine {
 public:
  explicit AttentionRoutine(const Request& request)
      : Routine("attention_f32", request), plan_(request.layer) {
    Resize(request);
  }

  bool Resize(const Request& request) override {
    Scratch() = {};
    PlanAttention(request, plan_, Scratch());
    return true;
  }

  void Run(const Addresses& addresses) const override {
    const int64_t tasks = plan_.blocks.Tasks();
    RunTasks(Pool(), plan_.threads, tasks, [&](int64_t index, int thread) {
      // Under a causal mask later queries cost more, and short tasks are best left for last.
      const Partition::Task task = plan_.blocks.At(plan_.op->is_causal ? tasks - 1 - index : index);
      const int64_t count = task.end_row - task.first_row;
      if (plan_.fills_lanes) {
        GroupTask(plan_, Kernels(), addresses, task.item / plan_.group_heads, thread)
            .RunInLanes(task.item % plan_.group_heads, task.first_row, count);
      } else {
        GroupTask(plan_, Kernels(), addresses, task.item, thread)
            .RunFewQueries(task.first_row, count);
      }
    });
  }

 private:
  AttentionPlan plan_;
};

bool AcceptsRows(int slot, const Layout& layout) {
  return slot >= 0 && layout.HasDenseChannels();
}

}  // namespace

const Implementation kAttention{SupportsAny, Plan<AttentionRoutine>, AcceptsRows};

}  // namespace tenon::cpu
