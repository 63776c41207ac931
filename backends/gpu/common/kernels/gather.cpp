#include "gpu/common/kernel.h"
#include "tenon/ops.h"

namespace tenon::gpu {
namespace {

// It moves whole rows, or elements if the axis is the last. An index that is out of range reads
// nothing, and is left in `status` for the queue to report.
constexpr std::string_view kGather = R"(
int SourceOf(TAKE int target) {
  int outer = target / $inner / $picks;
  int place = outer / $batch_outer * $picks + target / $inner % $picks;
  place += place / $indices_last * ($indices_stride - $indices_last);
  int low = indices[<WORDS> * place];
  int high = <WORDS> == 2 ? indices[<WORDS> * place + <WORDS> - 1] : low >> 31;
  if (high != low >> 31 || low < -$size || low >= $size) {
    status[0] = 1;
    status[1] = low;
    status[2] = high;
    status[3] = $size;
    return -1;
  }
  return (outer * $size + (low < 0 ? low + $size : low)) * $inner + target % $inner;
}
<SCALAR> Element(TAKE int row, int position) {
  int source = SourceOf(PASS row * $result_last + min(position, $result_last - 1));
  return source < 0 ? <ZERO>.x : At_elements(PASS Spread_elements(PASS source));
}
void Run(TAKE int index) {
  int row = index / $quads;
  int quad = index % $quads;
  @if IS_LAST:
    Finish(PASS row, quad, <MAKE>(Element(PASS row, 4 * quad), Element(PASS row, 4 * quad + 1),
                                  Element(PASS row, 4 * quad + 2), Element(PASS row, 4 * quad + 3)));
  @unless IS_LAST:
    int source = SourceOf(PASS row);
    Finish(PASS row, quad, source < 0 ? <ZERO> : Load_data(PASS source, quad));
}
)";

void WriteGather(Source& source, const Node& node) {
  const Shape& shape = node.Data().shape;
  source.ReadToMove(node);
  source.AddArray("indices", "int", false, {node.inputs[1]});
  source.AddArray("status", "int", true);
  source.Define("WORDS", node.inputs[1]->info.type == DataType::Int64 ? 2 : 1);
  source.Define("IS_LAST", AxisOf(node.op.As<ops::Gather>().axis, shape) == shape.Rank() - 1);
  source.Add(kGather);
}

void PlanGather(LaunchBuilder& builder, const Node& node) {
  const auto& gather = node.op.As<ops::Gather>();
  const Shape& shape = builder.Data().info.shape;
  const Shape& indices = builder.ShapeOf(*node.inputs[1]);
  const int axis = AxisOf(gather.axis, shape);
  const int batch_axes = AxisOf(gather.batch_axes, indices);
  builder.AddForQuads(builder.Result())
      .Set("size", shape[axis])
      .Set("inner", ProductOf(shape, axis + 1, shape.Rank() - 1))
      .Set("picks", ProductOf(indices, batch_axes, indices.Rank()))
      .Set("batch_outer", ProductOf(shape, 0, axis) / ProductOf(shape, 0, batch_axes))
      .Bind("status", builder.Status());
}

}  // namespace

Kernel MakeGather(const Node& node) {
  const DataType type = node.inputs[1]->info.type;
  RefuseUnless(type == DataType::Int32 || type == DataType::Int64,
               "it has no kernel for {} indices", ToString(type));
  RefuseUnless(node.Data().shape.HasRank(), "the rank of its data is unknown");
  return {"gather", WriteGather, PlanGather};
}

}  // namespace tenon::gpu
