#include <bit>

#include "gpu/common/expressions.h"
#include "gpu/common/kernel.h"
#include "tenon/backend/geometry.h"
#include "tenon/backend/quantized.h"
#include "tenon/ops.h"

namespace tenon::gpu {
namespace {

// `taps` holds pairs of a position and a weight. There is a function for each axis, from the last
// outwards, which sums the next one in.
constexpr std::string_view kLastAxis = R"(
float Lane(TAKE int source, int position) {
  float sum = 0.0f;
  int at = 2 * min(position, $result_last - 1) * $taps0;
  for (int tap = 0; tap < $taps0; ++tap, at += 2) {
    float value = FLOAT(At_elements(PASS source * $data_stride + taps[at]));
    sum = AddTap_lane(PASS sum, AsFloat(taps[at + 1]), value);
  }
  return sum;
}
vec4 Along0(TAKE int source, int row, int quad) {
  if ($keeps_last != 0) return VEC4(Load_data(PASS source, quad));
  return V4(Lane(PASS source, 4 * quad), Lane(PASS source, 4 * quad + 1),
            Lane(PASS source, 4 * quad + 2), Lane(PASS source, 4 * quad + 3));
}
)";

constexpr std::string_view kOuterAxis = R"(
vec4 Along<A>(TAKE int source, int row, int quad) {
  vec4 sum = SPLAT(0.0f);
  int at = $start<A> + 2 * (row / $below<A> % $output<A>) * $taps<A>;
  for (int tap = 0; tap < $taps<A>; ++tap, at += 2) {
    vec4 value = Along<INNER>(PASS source * $input<A> + taps[at], row, quad);
    sum = AddTap(PASS sum, SPLAT(AsFloat(taps[at + 1])), value);
  }
  return sum;
}
)";

constexpr std::string_view kRun = R"(
void Run(TAKE int index) {
  int row = index / $quads;
  int quad = index % $quads;
  Finish(PASS row, quad, Rescale(PASS Along<A>(PASS 0, row, quad)));
}
)";

void WriteResize(Source& source, const Node& node) {
  const TensorInfo real{DataType::Float32, {}};
  const TensorInfo& to = node.Result();
  const float ratio = quantized::Ratio(node.Data().quantization.Scale(), to.quantization.Scale());
  source.ReadQuads("data", *node.inputs[0]);
  source.ReadElements("elements", *node.inputs[0]);
  source.AddArray("taps", "int", false);
  source.AddLanewise("AddTap", real, {real, real, real}, "a + ROUNDED(b * c)");
  source.AddLanewise("Rescale", to, {real},
                     IsFloat(to.type) ? "a" : FromSteps(source, to, "a * " + source.Real(ratio)));
  source.Define("A", 0);
  source.Add(kLastAxis);
  for (int axis = 1; axis < node.Data().shape.Rank(); ++axis) {
    source.Define("A", axis);
    source.Define("INNER", axis - 1);
    source.Add(kOuterAxis);
  }
  source.Add(kRun);
}

void PlanResize(LaunchBuilder& builder, const Node& node) {
  const auto& resize = node.op.As<ops::Resize>();
  const ResizeGeometry geometry = ResolveResize(resize, builder.Inputs());
  const int last = geometry.shape.Rank() - 1;
  Launch& launch = builder.AddForQuads(builder.Result());
  std::vector<int32_t> table;
  for (int back = 0; back <= last; ++back) {
    const ResizeAxis& axis = geometry.axes[last - back];
    const ResizeTaps taps = ComputeResizeTaps(resize, axis);
    launch.Set(Format("start{}", back), std::ssize(table))
        .Set(Format("taps{}", back), taps.count)
        .Set(Format("input{}", back), axis.input)
        .Set(Format("output{}", back), axis.output)
        .Set(Format("below{}", back), ProductOf(geometry.shape, last - back + 1, last));
    for (size_t tap = 0; tap < taps.indices.size(); ++tap) {
      table.push_back(static_cast<int32_t>(taps.indices[tap]));
      table.push_back(std::bit_cast<int32_t>(static_cast<float>(taps.weights[tap])));
    }
  }
  launch.Set("keeps_last", geometry.axes[last].IsUnchanged()).Bind("taps", builder.Upload(table));
}

}  // namespace

Kernel MakeResize(const Node& node) {
  const auto& resize = node.op.As<ops::Resize>();
  const TensorInfo& from = node.Data();
  RefuseUnless(from.shape.Rank() >= 1 && from.shape.Rank() <= 5, "it has kernels for ranks 1 to 5");
  RefuseUnless(!resize.antialias, "it has no kernel for antialiasing");
  RefuseUnless(resize.mapping != ops::CoordinateMapping::CropAndResize,
               "it has no kernel that crops");
  RequireReal(from);
  RefuseUnless(from.GetEncoding() == node.Result().GetEncoding() ||
                   (IsQuantizedByte(from) && IsQuantizedByte(node.Result()) &&
                    resize.interpolation != ops::Interpolation::Nearest),
               "it changes the encoding");
  return {"resize", WriteResize, PlanResize};
}

}  // namespace tenon::gpu
