// Softmax and layer normalization. Both take two statistics of each line, in parts; merge the
// parts; and then apply the result. A line is a row, or else four columns along another axis.
#include <cmath>

#include "gpu/common/expressions.h"
#include "gpu/common/kernel.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops.h"

namespace tenon::gpu {
namespace {

constexpr std::string_view kLines = R"(
vec4 Term(TAKE int line, int term) {
  if ($across != 0) return Real(PASS Load_data(PASS line, term));
  int column = line / $quads;
  int row = (column / $inner * $terms + term) * $inner + column % $inner;
  return Real(PASS Load_data(PASS row, line % $quads));
}
int LanesOf(TAKE int term) { return $across != 0 ? $data_last - 4 * term : 4; }
vec4 Total(TAKE vec4 v) { return $across != 0 ? SPLAT(SumOfLanes(v)) : v; }
void SetPair(TAKE int part, vec4 first, vec4 second) {
  pairs[2 * part] = first;
  pairs[2 * part + 1] = second;
}
)";

// The statistics are the largest element, and the sum of exponentials relative to it, less one. The
// peaks' terms are counted apart, so that a sum near 1 keeps its small part.
constexpr std::string_view kSoftmax = R"(
void Measure(TAKE int part, int line, int begin, int end) {
  vec4 peak = SPLAT(-3.40282347e38f);
  for (int term = begin; term < end; ++term) {
    peak = max(peak, KeepFirst(Term(PASS line, term), LanesOf(PASS term), -INFINITE));
  }
  if ($across != 0) peak = SPLAT(max(max(peak.x, peak.y), max(peak.z, peak.w)));
  vec4 peaks = SPLAT(0.0f);
  vec4 rest = SPLAT(0.0f);
  for (int term = begin; term < end; ++term) {
    vec4 powers = KeepFirst((Term(PASS line, term) - peak) * <BETA>, LanesOf(PASS term), -INFINITE);
    peaks += IsZero(PASS powers);
    rest += ExpUnlessZero(PASS powers);
  }
  SetPair(PASS part, peak, Total(PASS rest) + Less1(PASS Total(PASS peaks)));
}
void Merge(TAKE int line) {
  vec4 peak = pairs[2 * line];
  for (int part = line; part < $parts; part += $lines) peak = max(peak, pairs[2 * part]);
  vec4 peaks = SPLAT(0.0f);
  vec4 rest = SPLAT(0.0f);
  for (int part = line; part < $parts; part += $lines) {
    vec4 powers = (pairs[2 * part] - peak) * <BETA>;
    peaks += IsZero(PASS powers);
    rest += pairs[2 * part + 1] * ExpOfEach(powers) + ExpUnlessZero(PASS powers);
  }
  SetPair(PASS line, peak, Factor(PASS rest + Less1(PASS peaks)));
}
vec4 Apply(TAKE vec4 v, int quad, vec4 peak, vec4 factor) {
  @if LOGARITHM: return (v - peak) * <BETA> - factor;
  @unless LOGARITHM: return ExpOfEach((v - peak) * <BETA>) * factor;
}
)";

// The statistics are the mean, and the sum of squared distances from it.
constexpr std::string_view kNormalize = R"(
float ElementsOf(TAKE int begin) { return FLOAT(min(4 * $chunk, $data_last - 4 * begin)); }
void Measure(TAKE int part, int line, int begin, int end) {
  vec4 mean = SPLAT(0.0f);
  @if CENTERS:
    for (int term = begin; term < end; ++term) {
      mean += KeepFirst(Term(PASS line, term), LanesOf(PASS term), 0.0f);
    }
    mean = Total(PASS mean) / ElementsOf(PASS begin);
  vec4 squares = SPLAT(0.0f);
  for (int term = begin; term < end; ++term) {
    vec4 away = KeepFirst(Term(PASS line, term) - mean, LanesOf(PASS term), 0.0f);
    squares += away * away;
  }
  SetPair(PASS part, mean, Total(PASS squares));
}
void Merge(TAKE int line) {
  vec4 first = pairs[2 * line];
  vec4 shift = SPLAT(0.0f);
  for (int part = line; part < $parts; part += $lines) {
    shift += (pairs[2 * part] - first) * ElementsOf(PASS part / $lines * $chunk);
  }
  vec4 mean = first + shift / FLOAT($data_last);
  vec4 squares = SPLAT(0.0f);
  for (int part = line; part < $parts; part += $lines) {
    vec4 away = pairs[2 * part] - mean;
    squares += pairs[2 * part + 1] + away * away * ElementsOf(PASS part / $lines * $chunk);
  }
  SetPair(PASS line, mean, SPLAT(1.0f / Sqrt(squares.x / FLOAT($data_last) + <EPSILON>)));
}
vec4 Apply(TAKE vec4 v, int quad, vec4 mean, vec4 factor) {
  v = (v - mean) * factor;
  @if HAS_SCALES: v *= Load_scales(PASS 0, quad);
  @if HAS_BIASES: v += Load_biases(PASS 0, quad);
  return v;
}
)";

constexpr std::string_view kPhases = R"(
void Run(TAKE int index) {
  if ($phase == 0) {
    int begin = index / $lines * $chunk;
    Measure(PASS index, index % $lines, begin, min(begin + $chunk, $terms));
  }
  if ($phase == $merging_phase) Merge(PASS index);
  if ($phase == 2) {
    int row = index / $quads;
    int quad = index % $quads;
    int line = $across != 0 ? row : (row / $inner / $terms * $inner + row % $inner) * $quads + quad;
    vec4 v = Real(PASS Load_data(PASS row, quad));
    Finish(PASS row, quad, Apply(PASS v, quad, pairs[2 * line], pairs[2 * line + 1]));
  }
}
)";

/// Adds the data, and the functions that walk its lines. `sign` is put before each element.
void WriteLines(Source& source, const Node& node, const char* sign) {
  source.ReadQuads("data", *node.inputs[0]);
  source.AddArray("pairs", "vec4", true);
  source.AddLanewise("Real", node.Result(), {node.Data()}, sign + ToReal(source, node.Data(), "a"));
  source.Add(kLines);
}

void WriteSoftmax(Source& source, const Node& node) {
  const auto& softmax = node.op.As<ops::Softmax>();
  // With a negative beta, the smallest element is the peak.
  WriteLines(source, node, softmax.beta < 0 ? "-" : "");
  source.Define("BETA", source.Real(std::abs(softmax.beta)));
  source.Define("LOGARITHM", softmax.logarithm);
  const auto add = [&](const std::string& name, const std::string& expression) {
    source.AddLanewise(name, node.Result(), {node.Result()}, expression);
  };
  add("IsZero", "a == 0.0f && !IsNan(a) ? 1.0f : 0.0f");
  add("ExpUnlessZero", "a == 0.0f && !IsNan(a) ? 0.0f : Exp(a)");
  add("Less1", "ROUNDED(a - 1.0f)");
  add("Factor", Format("a == -1.0f ? NOT_A_NUMBER : {}",
                       softmax.logarithm ? "Log1p(a)" : "1.0f / (a + 1.0f)"));
  source.Add(kSoftmax);
  source.Add(kPhases);
}

void WriteNormalize(Source& source, const Node& node) {
  const auto& normalize = node.op.As<ops::Normalize>();
  WriteLines(source, node, "");
  source.Define("CENTERS", normalize.centers);
  source.Define("EPSILON", source.Real(normalize.epsilon));
  source.Define("HAS_SCALES", node.Input(1) != nullptr);
  source.Define("HAS_BIASES", node.Input(2) != nullptr);
  for (const size_t slot : {1, 2}) {
    if (const Operand* vector = node.Input(slot)) {
      source.ReadQuads(slot == 1 ? "scales" : "biases", *vector);
    }
  }
  source.Add(kNormalize);
  source.Add(kPhases);
}

void PlanLines(LaunchBuilder& builder, const Node& node) {
  const auto* softmax = node.op.If<ops::Softmax>();
  const Layout& data = builder.Data();
  const Shape& shape = data.info.shape;
  const int axis = AxisOf(softmax != nullptr ? softmax->axis : -1, shape);
  const bool is_across = axis == shape.Rank() - 1;
  const int64_t terms = is_across ? data.Quads() : shape[axis];
  const int64_t lines = data.Rows() * data.Quads() / terms;
  const int64_t chunk = DivideRoundingUp(terms, builder.SplitsFor(terms, lines));
  const int64_t parts = DivideRoundingUp(terms, chunk) * lines;
  builder.Add(parts)
      .Set("phase", 0)
      .Set("merging_phase", parts > lines ? 1 : 0)
      .Set("across", is_across)
      .Set("quads", data.Quads())
      .Set("inner", ProductOf(shape, axis + 1, shape.Rank() - 1))
      .Set("terms", terms)
      .Set("lines", lines)
      .Set("chunk", chunk)
      .Set("parts", parts)
      .Bind("pairs", builder.Scratch(2 * parts * kQuadBytes));
  if (parts > lines) {
    builder.Repeat(lines).Set("phase", 1);
  }
  builder.Repeat(data.Rows() * data.Quads()).Set("phase", 2);
}

}  // namespace

Kernel MakeNormalization(const Node& node) {
  RequireReal(node.Data());
  RefuseUnless(IsFloat(node.Result().type), "it cannot give the exact quantized result of {}",
               node.op.Describe());
  return node.op.Is<ops::Softmax>() ? Kernel{"softmax", WriteSoftmax, PlanLines}
                                    : Kernel{"normalize", WriteNormalize, PlanLines};
}

}  // namespace tenon::gpu
