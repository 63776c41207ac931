// Convolutions and matrix products are one kernel. An invocation keeps a tile of ROWS pixels by
// QUADS quads of channels in registers, and reads the pixels under each tap where they lie.
#include "gpu/common/kernel.h"
#include "gpu/common/kernels/product_weights.h"
#include "gpu/common/kernels/windows.h"
#include "tenon/ops.h"

namespace tenon::gpu {
namespace {

// A sum has `$steps` steps for each tap. Too few or too long sums are split, and a second phase
// adds up the parts.
constexpr std::string_view kProduct = R"(
void Keep(TAKE int split, int row, int quad, <VALUE> sum) {
  if ($splits == 1 || $phase == 1) {
    Complete(PASS row, quad, sum);
  } else {
    partials[split * $sums + row * $quads + quad] = sum;
  }
}

void Run(TAKE int index) {
  if ($phase == 1) {
    <VALUE> sum = partials[index];
    for (int split = 1; split < $splits; ++split) sum += partials[split * $sums + index];
    Keep(PASS 0, index / $quads, index % $quads, sum);
    return;
  }
  int tile = index / $span % $tiles;
  int rest = index / $span / $tiles;
  int column = rest % $bands * <QUADS> * $span + index % $span;
  int batch = rest / $bands % $batches;
  int split = rest / $bands / $batches;

  @if IS_MATMUL:
    int first_weight = b_rows(PASS batch) * $depth;
    int first_row = a_rows(PASS batch) * $rows;
    @each r ROWS:
      int source<r> = first_row + min(tile * <ROWS> + <r>, $rows - 1);
      int row<r> = tile * <ROWS> + <r> < $rows ? batch * $rows + tile * <ROWS> + <r> : -1;
  @if IS_CONVOLUTION:
    @each r ROWS:
      int pixel<r> = min(tile * <ROWS> + <r>, $rows - 1);
      int x<r> = pixel<r> % $x_output * $x_stride - $x_pad_before;
      int y<r> = pixel<r> / $x_output % $y_output * $y_stride - $y_pad_before;
      int image<r> = pixel<r> / $x_output / $y_output * $y_input;
      int row<r> = tile * <ROWS> + <r> < $rows ? pixel<r> : -1;
  @if IS_TRANSPOSED:
    // A tile's pixels are a stride apart, so the same taps reach them all.
    int line = tile / $line_tiles;
    int left = tile % $line_tiles / $x_phases * <ROWS> * $x_stride + tile % $x_phases;
    @each r ROWS:
      int row<r> = left + <r> * $x_stride < $x_output ? line * $x_output + left + <r> * $x_stride : -1;
  @each q QUADS:
    int quad<q> = batch * $batch_quads + min(column + <q> * $span, $columns - 1);
    ivec4 zero<q> = ZeroPoints(PASS quad<q>);
    @each r ROWS: <VALUE> sum<r>_<q> = <ZERO>;
  @if BY_LANES:
    ivec4 lanes = min(I4(0, 1, 2, 3) + 4 * quad0, I4(-1, -1, -1, -1) + $channels);
    lanes = lanes / $group_channels * $depth;

  int begin = split * $chunk;
  int end = min(begin + $chunk, $terms);
  for (int tap = begin / $steps; tap * $steps < end; ++tap) {
    @unless IS_MATMUL:
      int first_weight = tap * $depth;
      int down = tap / $x_kernel * $y_dilation;
      int along = tap % $x_kernel * $x_dilation;
    @if IS_CONVOLUTION:
      @each r ROWS:
        int source<r> = UINT(y<r> + down) < UINT($y_input) && UINT(x<r> + along) < UINT($x_input)
            ? (image<r> + y<r> + down) * $x_input + x<r> + along : -1;
    @if IS_TRANSPOSED:
      int y = line % $y_output + $y_pad_before - down;
      int x = left + $x_pad_before - along + <ROWS> * $x_stride;
      if (y < 0 || x < 0 || y % $y_stride != 0 || x % $x_stride != 0 || y / $y_stride >= $y_input) {
        continue;
      }
      x = x / $x_stride - <ROWS>;
      y = line / $y_output * $y_input + y / $y_stride;
      @each r ROWS: int source<r> = UINT(x + <r>) < UINT($x_input) ? y * $x_input + x + <r> : -1;
    int k = max(begin - tap * $steps, 0);
    int stop = min(end - tap * $steps, $steps);
    @if BY_QUADS:
      int first_quad = batch * $batch_depth;
      for (; k < min(stop, $depth >> 2); ++k) {
        @each r ROWS: <VALUE> a<r> = source<r> < 0 ? <ZERO> : Load_data(PASS source<r>, first_quad + k);
        @each q QUADS:
          @each j FOUR: <VALUE> b<q>_<j> = Weight(PASS first_weight + 4 * k + <j>, quad<q>, zero<q>);
          @each r ROWS:
            // A transposed convolution has no padding, whose zeros an infinite weight would meet.
            @if IS_TRANSPOSED: if (source<r> >= 0)
            {
              sum<r>_<q> += a<r>.x * b<q>_0;
              sum<r>_<q> += a<r>.y * b<q>_1;
              sum<r>_<q> += a<r>.z * b<q>_2;
              sum<r>_<q> += a<r>.w * b<q>_3;
            }
      }
      if (k < stop) {
        @each r ROWS: <VALUE> a<r> = source<r> < 0 ? <ZERO> : Load_data(PASS source<r>, first_quad + k);
        for (int term = 4 * k; term < $depth; ++term) {
          @each q QUADS:
            <VALUE> b<q> = Weight(PASS first_weight + term, quad<q>, zero<q>);
            @each r ROWS:
              @if IS_TRANSPOSED: if (source<r> >= 0)
              sum<r>_<q> += a<r>.x * b<q>;
          @each r ROWS: a<r> = a<r>.yzwx;
        }
      }
    @if IS_DEPTHWISE:
      <VALUE> b = Weight(PASS tap, quad0, zero0);
      @each r ROWS: if (source<r> >= 0) sum<r>_0 += Load_data(PASS source<r>, quad0) * b;
    @if BY_LANES:
      for (; k < stop; ++k) {
        <VALUE> b = Weight(PASS first_weight + k, quad0, zero0);
        @each r ROWS:
          if (source<r> >= 0) {
            ivec4 at = lanes + (source<r> * $data_stride + k);
            sum<r>_0 += b * <MAKE>(At_data(PASS at.x), At_data(PASS at.y), At_data(PASS at.z),
                                   At_data(PASS at.w));
          }
      }
  }

  // The rows pass through the first one, so that the epilogue after the sums is compiled once.
  for (int turn = 0; turn < <ROWS> + $zero && row0 >= 0; ++turn) {
    @each q QUADS:
      if (column + <q> * $span < $columns) Keep(PASS split, row0, quad<q>, sum0_<q>);
    <SHIFT>
  }
}
)";

/// How a step of a sum reads the data.
enum class Reading {
  /// A quad of channels, for all of the tile's columns.
  Quads,
  /// The column's own quad.
  Depthwise,
  /// An element for each lane, where groups do not divide into quads.
  Lanes,
};

/// Statements that move each row of a tile up by one.
std::string ShiftOfRows(const Form& form) {
  std::string text;
  for (int row = 1; row < form.rows; ++row) {
    text += Format("row{} = row{}; ", row - 1, row);
    for (int quad = 0; quad < form.quads; ++quad) {
      text += Format("sum{0}_{2} = sum{1}_{2}; ", row - 1, row, quad);
    }
  }
  return text;
}

int64_t GroupsOf(const Node& node) {
  if (const auto* transposed = node.op.If<ops::TransposedConvolution>()) {
    return transposed->groups;
  }
  return node.op.Is<ops::MatMul>() ? 1 : node.op.As<ops::Convolution>().groups;
}

Reading ReadingOf(const Node& node) {
  const int64_t groups = GroupsOf(node);
  const Shape& weights = node.inputs[1]->info.shape;
  const int64_t depth = LastOf(weights);
  const int64_t columns = weights[0] / groups;
  if (groups == 1 || (depth % 4 == 0 && columns % 4 == 0)) {
    return Reading::Quads;
  }
  return depth == 1 && columns == 1 ? Reading::Depthwise : Reading::Lanes;
}

void WriteProduct(Source& source, const Node& node) {
  const Reading reading = ReadingOf(node);
  source.DefineTypes(node.Data());
  if (reading == Reading::Lanes) {
    source.ReadElements("data", *node.inputs[0]);
  } else {
    source.ReadQuads("data", *node.inputs[0]);
  }
  WriteWeights(source, node);
  source.AddArray("partials", VectorOf(node.Data()), true);
  if (node.op.Is<ops::MatMul>()) {
    source.AddRowMap("a_rows", node.Result().shape);
    source.AddRowMap("b_rows", node.Result().shape);
  }
  source.Define("IS_MATMUL", node.op.Is<ops::MatMul>());
  source.Define("IS_CONVOLUTION", node.op.Is<ops::Convolution>());
  source.Define("IS_TRANSPOSED", node.op.Is<ops::TransposedConvolution>());
  source.Define("BY_QUADS", reading == Reading::Quads);
  source.Define("IS_DEPTHWISE", reading == Reading::Depthwise);
  source.Define("BY_LANES", reading == Reading::Lanes);
  source.Define("ROWS", source.GetForm().rows);
  source.Define("QUADS", source.GetForm().quads);
  source.Define("FOUR", 4);
  source.Add(kProduct, {{"SHIFT", ShiftOfRows(source.GetForm())}});
}

/// Each of `batches` has `tiles` of rows and `columns` quads.
struct Sizes {
  int64_t batches;
  int64_t tiles;
  int64_t columns;
  int64_t taps;
  int64_t depth;
};

Sizes PlanMatMul(const LaunchBuilder& builder, const Node& node, Launch& launch) {
  Shape a = builder.Data().info.shape;
  const Shape& b = builder.ShapeOf(*node.inputs[1]);
  if (node.groups_heads) {
    // The heads of a group are more rows of one matrix.
    const int heads = a.Rank() - 3;
    a[heads + 1] *= a[heads] / b[heads];
    a[heads] = b[heads];
  }
  MatMulGeometry geometry = ResolveMatMul(node.op.As<ops::MatMul>(), a, b);
  if (geometry.b_batch.ElementCount() == 1) {
    geometry.rows *= geometry.batch.ElementCount();
    geometry.a_batch = geometry.b_batch = geometry.batch = Shape();
  }
  launch.Set("a_rows", RowMap::Broadcast(geometry.a_batch, geometry.batch, 0))
      .Set("b_rows", RowMap::Broadcast(geometry.b_batch, geometry.batch, 0))
      .Set("rows", geometry.rows)
      .Set("batch_quads", 0)
      .Set("batch_depth", 0);
  return {geometry.batch.ElementCount(), DivideRoundingUp(geometry.rows, builder.GetForm().rows),
          DivideRoundingUp(geometry.columns, 4), 1, geometry.depth};
}

Sizes PlanConvolution(const LaunchBuilder& builder, const Node& node, Launch& launch) {
  const auto* transposed = node.op.If<ops::TransposedConvolution>();
  const Shape& data = builder.Data().info.shape;
  const Shape& weights = node.inputs[1]->info.shape;
  const auto [y, x] = SetPlane(
      launch, transposed != nullptr ? ResolveWindow(*transposed, data, weights)
                                    : ResolveWindow(node.op.As<ops::Convolution>(), data, weights));
  const int tile = builder.GetForm().rows;
  const int64_t rows = builder.Result().Rows();
  const int64_t phases = std::min(x.stride, x.output);
  const int64_t line_tiles = phases * DivideRoundingUp(DivideRoundingUp(x.output, x.stride), tile);
  const int64_t batches = ReadingOf(node) == Reading::Quads ? GroupsOf(node) : 1;
  const int64_t columns = DivideRoundingUp(weights[0] / batches, 4);
  launch.Set("rows", rows)
      .Set("x_phases", phases)
      .Set("line_tiles", line_tiles)
      .Set("batch_quads", columns)
      .Set("batch_depth", LastOf(weights) / 4)
      .Set("channels", weights[0])
      .Set("group_channels", weights[0] / GroupsOf(node));
  return {batches,
          transposed != nullptr ? data[0] * y.output * line_tiles : DivideRoundingUp(rows, tile),
          columns, y.kernel * x.kernel, LastOf(weights)};
}

void PlanProduct(LaunchBuilder& builder, const Node& node) {
  Launch& launch = builder.Add(0);
  const Sizes sizes = node.op.Is<ops::MatMul>() ? PlanMatMul(builder, node, launch)
                                                : PlanConvolution(builder, node, launch);
  const Form& form = builder.GetForm();
  const Layout& result = builder.Result();
  const int64_t steps =
      ReadingOf(node) == Reading::Quads ? DivideRoundingUp(sizes.depth, 4) : sizes.depth;
  const int64_t terms = sizes.taps * steps;
  const int64_t sums = result.Rows() * result.Quads();
  // The order of a sum must not depend on the form, so this counts the default form's tiles.
  const int64_t tiles = DivideRoundingUp(result.Rows(), 4) * DivideRoundingUp(result.Quads(), 2);
  const int64_t splits = builder.SplitsFor(terms, tiles);
  const int64_t span = std::min<int64_t>(form.span, DivideRoundingUp(sizes.columns, form.quads));
  const int64_t bands = DivideRoundingUp(sizes.columns, span * form.quads);
  launch.Set("count", span * sizes.tiles * bands * sizes.batches * splits)
      .Set("phase", 0)
      .Set("span", span)
      .Set("tiles", sizes.tiles)
      .Set("bands", bands)
      .Set("batches", sizes.batches)
      .Set("columns", sizes.columns)
      .Set("depth", sizes.depth)
      .Set("steps", std::max<int64_t>(steps, 1))
      .Set("terms", terms)
      .Set("splits", splits)
      .Set("chunk", DivideRoundingUp(terms, splits))
      .Set("sums", sums)
      .Set("quads", result.Quads());
  if (PacksWeights(node)) {
    launch.Set("weights_stride", 4 * result.Quads());
  }
  if (splits > 1) {
    launch.Bind("partials", builder.Scratch(splits * sums * kQuadBytes));
    builder.Repeat(sums).Set("phase", 1);
  }
}

std::string_view NameOfProduct(const Node& node) {
  return node.op.Is<ops::MatMul>()                  ? "gemm"
         : ReadingOf(node) == Reading::Depthwise    ? "depthwise"
         : node.op.Is<ops::TransposedConvolution>() ? "transposed_convolution"
                                                    : "convolution";
}

std::vector<Form> FormsFor(Reading reading) {
  if (reading != Reading::Quads) {
    return {{64, 4, 1, 16}, {64, 1, 1, 64}, {128, 2, 1, 32}, {256, 1, 1, 32}};
  }
  return {{64, 4, 2, 8}, {64, 1, 1, 64},  {64, 2, 1, 16},  {64, 4, 1, 16},
          {32, 2, 2, 4}, {128, 4, 2, 16}, {128, 8, 2, 16}, {64, 4, 4, 8}};
}

}  // namespace

Kernel MakeProduct(const Node& node) {
  const Shape& weights = node.inputs[1]->info.shape;
  RefuseUnless(weights.Rank() >= 2, "its second operand may be a vector");
  RequireExactProduct(node);
  if (!node.op.Is<ops::MatMul>()) {
    RequireAtMostTwoSpatialAxes(weights);
  }
  return {.name = NameOfProduct(node),
          .write = WriteProduct,
          .plan = PlanProduct,
          .forms = FormsFor(ReadingOf(node))};
}

}  // namespace tenon::gpu
