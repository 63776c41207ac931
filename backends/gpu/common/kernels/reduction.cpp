// Pooling and reduction, which combine many elements into one.
#include <numeric>

#include "gpu/common/expressions.h"
#include "gpu/common/kernel.h"
#include "gpu/common/kernels/windows.h"
#include "tenon/backend/quantized.h"
#include "tenon/ops.h"

namespace tenon::gpu {
namespace {

using ops::ReduceFunction;

constexpr std::string_view kPooling = R"(
void Run(TAKE int index) {
  int row = index / $quads;
  int quad = index % $quads;
  int left = row % $x_output * $x_stride - $x_pad_before;
  int top = row / $x_output % $y_output * $y_stride - $y_pad_before;
  int image = row / $x_output / $y_output * $y_input;
  <VALUE> total = <MAKE>(<START>, <START>, <START>, <START>);
  int count = 0;
  for (int y = top; y < top + $y_kernel * $y_dilation; y += $y_dilation) {
    for (int x = left; x < left + $x_kernel * $x_dilation; x += $x_dilation) {
      bool is_data = UINT(y) < UINT($y_input) && UINT(x) < UINT($x_input);
      if (is_data) total = Combine(PASS total, Load_data(PASS (image + y) * $x_input + x, quad));
      bool is_padding = y < $y_input + $y_pad_after && x < $x_input + $x_pad_after;
      count += is_data || (is_padding && $counts_padding != 0) ? 1 : 0;
    }
  }
  count = max(count, $least_count);
  Finish(PASS row, quad, Conclude(PASS total, I4(count, count, count, count)));
}
)";

// A line is the quads that reduce to one: those of a column, or, `$across` the last axis, those of
// whole rows. The first phase reduces parts of lines, and the second the parts.
constexpr std::string_view kReduction = R"(
<SCALAR> CombineLanes(TAKE int split, int element) {
  <VALUE> v = partials[split * $lines + min(element, $lines - 1)];
  return Combine_lane(PASS Combine_lane(PASS v.x, v.y), Combine_lane(PASS v.z, v.w));
}

void Run(TAKE int index) {
  <VALUE> total = <MAKE>(<START>, <START>, <START>, <START>);
  if ($phase == 0) {
    int line = index % $lines;
    int first = kept_rows(PASS $across != 0 ? line : line / $quads);
    int begin = index / $lines * $chunk;
    for (int term = begin; term < min(begin + $chunk, $terms); ++term) {
      int quad = $across != 0 ? term % $row_terms : line % $quads;
      <VALUE> v = Load_data(PASS first + reduced_rows(PASS term / $row_terms), quad);
      total = Combine(PASS total, <KEEP_FIRST>(v, $data_last - 4 * quad, <START>));
    }
    partials[index] = total;
    return;
  }
  int row = index / $quads;
  int quad = index % $quads;
  int first = row * $result_last + 4 * quad;
  for (int split = 0; split < $splits; ++split) {
    total = Combine(PASS total, $across == 0 ? partials[split * $lines + index]
        : <MAKE>(CombineLanes(PASS split, first), CombineLanes(PASS split, first + 1),
                 CombineLanes(PASS split, first + 2), CombineLanes(PASS split, first + 3)));
  }
  Finish(PASS row, quad, Conclude(PASS total, I4($elements, $elements, $elements, $elements)));
}
)";

/// The result for `a`, the total of `b` elements.
std::string ConclusionOf(Source& source, const Node& node, ReduceFunction function) {
  const TensorInfo& from = node.Data();
  const TensorInfo& to = node.Result();
  if (function == ReduceFunction::Minimum || function == ReduceFunction::Maximum) {
    const char* sign = function == ReduceFunction::Maximum ? "-" : "";
    return FromReal(source, to,
                    Format("(b == 0 ? {}INFINITE : {})", sign, ToReal(source, from, "a")));
  }
  const bool is_mean = function == ReduceFunction::Mean;
  RefuseUnless(IsFloat(from.type) ? IsFloat(to.type) : is_mean,
               "it cannot give the exact quantized result of {}", node.op.Describe());
  if (IsFloat(to.type)) {
    return is_mean ? Format("b == 0 ? NOT_A_NUMBER : {} / FLOAT(b)", ToReal(source, from, "a"))
                   : "a";
  }
  const float ratio = quantized::Ratio(from.quantization.Scale(), to.quantization.Scale());
  return FromSteps(source, to,
                   Format("FLOAT(a) * Divide({}, FLOAT(max(b, 1)))", source.Real(ratio)));
}

/// Adds the data, <START>, `Combine(a, b)` and `Conclude(total, count)`.
void WriteReducer(Source& source, const Node& node, ReduceFunction function) {
  struct Rule {
    const char* float_start;
    const char* of_floats;
    const char* integer_start;
    const char* of_integers;
  };
  // In the order of the enumeration.
  constexpr auto kRules = std::to_array<Rule>({{"0.0f", "a + b", "0", "a + b"},
                                               {"0.0f", "a + b", "0", "a + b"},
                                               {"1.0f", "a * b", "1", "a * b"},
                                               {"INFINITE", "Least(a, b)", "255", "min(a, b)"},
                                               {"-INFINITE", "Most(a, b)", "-255", "max(a, b)"}});
  const Rule& rule = kRules.at(static_cast<size_t>(function));
  const TensorInfo& from = node.Data();
  RequireReal(from);
  RequireReal(node.Result());
  const bool is_float = IsFloat(from.type);
  source.DefineTypes(from);
  source.Define("START", is_float ? rule.float_start : rule.integer_start);
  source.Define("KEEP_FIRST", is_float ? "KeepFirst" : "KeepFirstInts");
  source.ReadQuads("data", *node.inputs[0]);
  source.AddLanewise("Combine", from, {from, from}, is_float ? rule.of_floats : rule.of_integers);
  source.AddLanewise("Conclude", node.Result(), {from, {DataType::Int32, {}}},
                     ConclusionOf(source, node, function));
}

bool IsAverage(const Node& pooling) {
  return pooling.op.As<ops::Pooling>().function == ops::PoolingFunction::Average;
}

void WritePooling(Source& source, const Node& node) {
  WriteReducer(source, node, IsAverage(node) ? ReduceFunction::Mean : ReduceFunction::Maximum);
  source.Add(kPooling);
}

void PlanPooling(LaunchBuilder& builder, const Node& node) {
  const auto& pooling = node.op.As<ops::Pooling>();
  Launch& launch = builder.AddForQuads(builder.Result());
  SetPlane(launch, ResolveWindow(pooling, builder.Data().info.shape));
  launch.Set("counts_padding", IsAverage(node) && pooling.count_padding)
      .Set("least_count", IsAverage(node));
}

void RequireTotalsToFit(const Node& node, int64_t elements) {
  RefuseUnless(IsFloat(node.Data().type) || std::in_range<int32_t>(elements * 255),
               "its sums may not fit in 32 bits");
}

void WriteReduction(Source& source, const Node& node) {
  WriteReducer(source, node, node.op.As<ops::Reduce>().function);
  source.AddArray("partials", VectorOf(node.Data()), true);
  source.AddRowMap("kept_rows", node.Data().shape);
  source.AddRowMap("reduced_rows", node.Data().shape);
  source.Add(kReduction);
}

void PlanReduction(LaunchBuilder& builder, const Node& node) {
  const Layout& data = builder.Data();
  const Layout& result = builder.Result();
  const Shape& shape = data.info.shape;
  ops::Reduce keeping = node.op.As<ops::Reduce>();
  keeping.keep_axes = true;
  const Shape kept = ops::Reduce::Definition().infer(keeping, builder.Inputs())[0].shape;
  RowMap kept_rows;
  RowMap reduced_rows;
  int64_t stride = 1;
  for (int axis = shape.Rank() - 2; axis >= 0; stride *= shape[axis--]) {
    (kept[axis] == shape[axis] ? kept_rows : reduced_rows).AddOuter(shape[axis], stride);
  }
  const bool is_across = LastOf(kept) != data.Last() || result.Last() != data.Last();
  const int64_t lines = kept_rows.Positions() * (is_across ? 1 : data.Quads());
  const int64_t row_terms = is_across ? data.Quads() : 1;
  const int64_t terms = reduced_rows.Positions() * row_terms;
  const int64_t elements = reduced_rows.Positions() * (is_across ? data.Last() : 1);
  const int64_t splits = builder.SplitsFor(terms, lines);
  RequireTotalsToFit(node, elements);
  builder.Add(splits * lines)
      .Set("phase", 0)
      .Set("kept_rows", kept_rows)
      .Set("reduced_rows", reduced_rows)
      .Set("across", is_across)
      .Set("quads", result.Quads())
      .Set("lines", lines)
      .Set("row_terms", row_terms)
      .Set("terms", terms)
      .Set("elements", elements)
      .Set("splits", splits)
      .Set("chunk", DivideRoundingUp(terms, splits))
      .Set("result_last", result.Last())
      .Bind("partials", builder.Scratch(splits * lines * kQuadBytes));
  builder.Repeat(result.Rows() * result.Quads()).Set("phase", 1);
}

}  // namespace

Kernel MakePooling(const Node& node) {
  RequireAtMostTwoSpatialAxes(node.Result().shape);
  const auto& lengths = node.op.As<ops::Pooling>().kernel;
  const int64_t taps = std::reduce(lengths.begin(), lengths.end(), int64_t{1}, std::multiplies());
  RefuseUnless(taps <= kMostTerms, "its window has more than {} elements", kMostTerms);
  return {"pooling", WritePooling, PlanPooling};
}

Kernel MakeReduction(const Node& node) {
  const Shape& from = node.Data().shape;
  const Shape& to = node.Result().shape;
  if (from.IsKnown() && to.IsKnown()) {
    RequireTotalsToFit(node, from.ElementCount() / std::max<int64_t>(to.ElementCount(), 1));
  }
  return {"reduction", WriteReduction, PlanReduction};
}

}  // namespace tenon::gpu
