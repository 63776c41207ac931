#include "lowering/compounds.h"

#include "base/arithmetic.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/pooling.h"
#include "tenon/ops/selection.h"

namespace tenon {

UniqueSlices FindUnique(const Term& x, int axis, bool sorted) {
  Lowering& lowering = x.Builder();
  const Values found = lowering.AddLayer(ops::Unique{axis, sorted}, {x});
  const Term count(lowering, found[3]);
  const Term firsts = Term(lowering, found[0]).Slice(0, 0, count);
  return {x.Gather(axis, firsts), firsts, Term(lowering, found[1]),
          Term(lowering, found[2]).Slice(0, 0, count)};
}

Term ReverseSequences(const Term& x, const Term& lengths, int batch_axis, int time_axis) {
  using enum ops::Relation;
  batch_axis = ResolveAxis(batch_axis, RankOf(x));
  time_axis = ResolveAxis(time_axis, RankOf(x));
  Require(batch_axis != time_axis, "the batch and the time are both on axis {}", time_axis);
  RequireRank(lengths, 1, "lengths");
  const Term steps = x.Size(time_axis).Count();
  const Term length = lengths.FromStart().Cast(DataType::Int64).Reshape({x.Size(batch_axis), 1});
  const Term sources = steps.Is(Less, length).Select(length - 1 - steps, steps);
  const ops::Gather gather{.axis = time_axis + (time_axis < batch_axis ? 1 : 0), .batch_axes = 1};
  return x.MoveAxis(batch_axis, 0).Apply(gather, {sources}).MoveAxis(0, batch_axis);
}

Term NormalizeLocalResponse(const Term& x, const ResponseWindow& window) {
  Require(IsFloat(x.Type()), "the data is {}, and must be floats", x.Type());
  Require(window.before >= 0 && window.after >= 0, "its window is empty");
  const int64_t size = CheckedAdd(CheckedAdd(window.before, window.after), 1);
  const ops::Pooling pooling{
      .function = ops::PoolingFunction::Average,
      .kernel = {size},
      .window = {.pads_before = {window.before}, .pads_after = {window.after}},
      .count_padding = true};
  const int axis = window.axis;
  const Term wide = x.Widened();
  const Term lines = (wide * wide)
                         .Reshape({x.Volume(0, axis), x.Size(axis),
                                   x.Volume(axis == -1 ? Shape::kMaxRank : axis + 1)});
  const Term means = lines.Apply(pooling).Reshape({x.Sizes()});
  const Term base = means * (window.alpha * static_cast<double>(size)) + window.bias;
  return (wide * base.Apply(ops::BinaryFunction::Power, base.Number(-window.beta))).Cast(x.Type());
}

}  // namespace tenon
