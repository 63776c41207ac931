#include <algorithm>
#include <cstring>

#include "gpu/common/kernel.h"

namespace tenon::gpu {
namespace {

using ops::Attention;

// A masked score is -infinity. A row of them has weights of NaN, which the second form zeroes.
constexpr std::string_view kMask = R"(
float Masked(TAKE float x, float b, int c, bool is_seen) {
  bool fills = <HAS_CONDITION> != 0 && (c != 0 ? 1 : 0) == <FILLS_WHERE>;
  @if OF_WEIGHTS:
    int lowest = AsInt(-INFINITE);
    bool is_masked = AsInt(b) == lowest || (fills && AsInt(<FILL>) == lowest);
    return !is_seen || (is_masked && <ZEROES_MASKED> != 0) ? 0.0f : x;
  @unless OF_WEIGHTS: return is_seen ? (fills ? <FILL> : x) + b : -INFINITE;
}
void Run(TAKE int index) {
  int row = index / $quads;
  int quad = index % $quads;
  int valid = $keys;
  @if HAS_LENGTHS:
    int low = lengths[2 * (row / $batch_rows)];
    int high = lengths[2 * (row / $batch_rows) + 1];
    valid = high < 0 ? 0 : high > 0 || low < 0 ? $longest : min(low, $longest);
  int seen = min(valid, $covered);
  @if IS_CAUSAL: seen = min(seen, row % $queries + 1 + ($new_keys < 0 ? 0 : valid - $new_keys));
  int left = seen - 4 * quad;
  vec4 x = Broadcast_data(PASS row, quad);
  vec4 b = SPLAT(0.0f);
  ivec4 c = I4(0, 0, 0, 0);
  if (left > 0) {
    @if HAS_BIAS: b = Broadcast_bias(PASS row, quad);
    @if HAS_CONDITION: c = Broadcast_condition(PASS row, quad);
  }
  Finish(PASS row, quad, V4(Masked(PASS x.x, b.x, c.x, left > 0), Masked(PASS x.y, b.y, c.y, left > 1),
                            Masked(PASS x.z, b.z, c.z, left > 2), Masked(PASS x.w, b.w, c.w, left > 3)));
}
)";

void WriteMask(Source& source, const Node& node) {
  const auto& [attention, of_weights] = node.op.As<Mask>();
  const Operand& result = *node.outputs[0];
  source.ReadBroadcast("data", *node.inputs[0], result);
  const Operand* bias = node.Input(Attention::kBias);
  const Operand* condition = node.Input(Attention::kCondition);
  const Operand* lengths = node.Input(Attention::kLengths);
  if (bias != nullptr) {
    source.ReadBroadcast("bias", *bias, result);
  }
  if (condition != nullptr) {
    source.ReadBroadcast("condition", *condition, result);
  }
  if (lengths != nullptr) {
    source.AddArray("lengths", "int", false, {lengths});
  }
  source.Define("HAS_BIAS", bias != nullptr);
  source.Define("HAS_CONDITION", condition != nullptr);
  source.Define("HAS_LENGTHS", lengths != nullptr);
  source.Define("FILL", source.Real(attention.fill));
  source.Define("FILLS_WHERE", attention.fills_where);
  source.Define("ZEROES_MASKED", attention.zeroes_masked);
  source.Define("IS_CAUSAL", attention.is_causal);
  source.Define("OF_WEIGHTS", of_weights);
  source.Add(kMask);
}

void PlanMask(LaunchBuilder& builder, const Node& node) {
  const bool pads_masks = node.op.As<Mask>().attention.pads_masks;
  const Shape& shape = builder.Result().info.shape;
  const Operands inputs = builder.Inputs();
  const int64_t keys = LastOf(shape);
  int64_t covered = keys;
  for (const int slot : {Attention::kBias, Attention::kCondition}) {
    if (pads_masks && inputs.Has(slot) && inputs[slot].GetShape().Rank() > 0) {
      covered = std::min(covered, LastOf(inputs[slot].GetShape()));
    }
  }
  int64_t new_keys = -1;
  if (inputs.Has(Attention::kNewKeys)) {
    std::memcpy(&new_keys, inputs[Attention::kNewKeys].Data(), sizeof new_keys);
  }
  builder.AddForQuads(builder.Result())
      .Set("keys", keys)
      .Set("covered", covered)
      .Set("new_keys", new_keys)
      .Set("longest", keys + std::max<int64_t>(new_keys, 0))
      .Set("queries", shape[shape.Rank() - 2])
      .Set("batch_rows", ProductOf(shape, 1, shape.Rank() - 1));
}

}  // namespace

Kernel MakeMask(const Node& /*node*/) {
  return {"mask", WriteMask, PlanMask};
}

}  // namespace tenon::gpu
