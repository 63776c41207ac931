#include "gpu/common/kernel.h"

namespace tenon::gpu {
namespace {

constexpr int kPositions = ops::RotaryEmbedding::kPositions;

// A position that is out of range reads nothing, and is left in `status` for the queue to report.
constexpr std::string_view kRotary = R"(
float Element(TAKE int row, int angles, int wanted) {
  int column = min(wanted, $data_last - 1);
  int at = row * $data_stride + column;
  int place = column % $head_size;
  float x = At_data(PASS at);
  if (place >= 2 * $pairs) return x;
  @if INTERLEAVED:
    bool is_first = (place & 1) == 0;
    int pair = place >> 1;
    int apart = 1;
  @unless INTERLEAVED:
    bool is_first = place < $pairs;
    int pair = place % $pairs;
    int apart = $pairs;
  float other = is_first ? -At_data(PASS at + apart) : At_data(PASS at - apart);
  return x * At_cosines(PASS angles * $cosines_stride + pair) +
         other * At_sines(PASS angles * $sines_stride + pair);
}
void Run(TAKE int index) {
  int row = index / $quads;
  int quad = index % $quads;
  int angles = row / $batch_rows * $batch_step + row % $tokens * $token_step;
  @if HAS_POSITIONS:
    int place = angles + angles / $positions_last * ($positions_stride - $positions_last);
    int high = positions[2 * place + 1];
    angles = positions[2 * place];
    if (high != 0 || angles < 0 || angles >= $size) {
      status[0] = 1;
      status[1] = angles;
      status[2] = high;
      status[3] = $size;
      return;
    }
  int first = 4 * quad;
  Finish(PASS row, quad, V4(Element(PASS row, angles, first), Element(PASS row, angles, first + 1),
                            Element(PASS row, angles, first + 2), Element(PASS row, angles, first + 3)));
}
)";

void WriteRotary(Source& source, const Node& node) {
  const Operand* positions = node.Input(kPositions);
  source.ReadElements("data", *node.inputs[0]);
  source.ReadElements("cosines", *node.inputs[1]);
  source.ReadElements("sines", *node.inputs[2]);
  if (positions != nullptr) {
    source.AddArray("positions", "int", false, {positions});
    source.AddArray("status", "int", true);
  }
  source.Define("HAS_POSITIONS", positions != nullptr);
  source.Define("INTERLEAVED", node.op.As<ops::RotaryEmbedding>().interleaved);
  source.Add(kRotary);
}

void PlanRotary(LaunchBuilder& builder, const Node& node) {
  const Operand* positions = node.Input(kPositions);
  const Shape& shape = builder.Data().info.shape;
  const Shape& cosines = builder.ShapeOf(*node.inputs[1]);
  const RotaryGeometry sizes =
      ResolveRotary(node.op.As<ops::RotaryEmbedding>(), shape,
                    positions != nullptr ? builder.ShapeOf(*positions) : cosines);
  Launch& launch = builder.AddForQuads(builder.Result())
                       .Set("head_size", sizes.head_size)
                       .Set("pairs", sizes.pairs)
                       .Set("tokens", sizes.tokens)
                       .Set("batch_rows", ProductOf(shape, 1, shape.Rank() - 1))
                       .Set("batch_step", sizes.batch_step)
                       .Set("token_step", sizes.token_step);
  if (positions != nullptr) {
    launch.Set("size", cosines[0]).Bind("status", builder.Status());
  }
}

}  // namespace

Kernel MakeRotaryEmbedding(const Node& /*node*/) {
  return {"rotary", WriteRotary, PlanRotary};
}

}  // namespace tenon::gpu
