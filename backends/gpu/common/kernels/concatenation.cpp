#include "gpu/common/kernel.h"
#include "tenon/ops.h"

namespace tenon::gpu {
namespace {

// One launch for each part, in order. Parts that meet inside a quad each keep the other's lanes.
constexpr std::string_view kPart = R"(
<SCALAR> Lane(TAKE int row, int position, <SCALAR> other) {
  return UINT(position) < UINT($data_last) ? At_elements(PASS row * $data_stride + position) : other;
}
void Run(TAKE int index) {
  int source = index / $quads;
  int row = source / $part_rows * $whole_rows + $first_row + source % $part_rows;
  int quad = ($first_column >> 2) + index % $quads;
  if (($first_column & 3) == 0) {
    Finish(PASS row, quad, Load_data(PASS source, index % $quads));
    return;
  }
  int at = 4 * quad - $first_column;
  <VALUE> v = at < 0 ? Load_result(PASS row, quad) : <ZERO>;
  Finish(PASS row, quad, <MAKE>(Lane(PASS source, at, v.x), Lane(PASS source, at + 1, v.y),
                                Lane(PASS source, at + 2, v.z), Lane(PASS source, at + 3, v.w)));
}
)";

void WriteConcatenation(Source& source, const Node& node) {
  source.ReadToMove(node);
  source.Add(kPart);
}

void PlanConcatenation(LaunchBuilder& builder, const Node& node) {
  const Shape& whole = builder.Result().info.shape;
  const int last = whole.Rank() - 1;
  const int axis = AxisOf(node.op.As<ops::Concat>().axis, whole);
  int64_t start = 0;
  for (const Operand* operand : node.inputs) {
    const PlacedTensor& part = builder.Find(*operand);
    const Shape& shape = part.layout.info.shape;
    const int64_t column = axis == last ? start : 0;
    const int64_t quads = DivideRoundingUp(column % 4 + part.layout.Last(), 4);
    builder.Add(shape.ElementCount() > 0 ? part.layout.Rows() * quads : 0)
        .Bind("data", part)
        .Bind("elements", part)
        .Set("quads", quads)
        .Set("part_rows", ProductOf(shape, axis, last))
        .Set("whole_rows", ProductOf(whole, axis, last))
        .Set("first_row", axis == last ? 0 : start * ProductOf(whole, axis + 1, last))
        .Set("first_column", column)
        .SkipIfInPlace(part, builder.Find(*node.outputs[0]), axis, start);
    start += shape[axis];
  }
}

}  // namespace

Kernel MakeConcatenation(const Node& /*node*/) {
  return {"concatenate", WriteConcatenation, PlanConcatenation, /*takes_epilogue=*/false};
}

}  // namespace tenon::gpu
