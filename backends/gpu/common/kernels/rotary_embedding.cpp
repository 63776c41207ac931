#include <array>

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

class RotaryEmbedding final : public Kernel {
 public:
  explicit RotaryEmbedding(const Node& node)
      : Kernel(node), rotary_(node.op.As<ops::RotaryEmbedding>()) {}

  std::string_view Name() const override { return "rotary"; }

  void Write(Source& source, const Form& /*form*/) const override {
    constexpr std::array kNames = {"data", "cosines", "sines"};
    for (size_t slot = 0; slot < kNames.size(); ++slot) {
      const Operand& input = *GetNode().inputs[slot];
      source.ReadElements(kNames[slot], input, input.info);
    }
    if (Positions() != nullptr) {
      source.AddArray("positions", "int", false, {Positions()});
      source.AddArray("status", "int", true);
    }
    source.Define("HAS_POSITIONS", Positions() != nullptr);
    source.Define("INTERLEAVED", rotary_.interleaved);
    source.Add(kRotary);
  }

  void Plan(LaunchBuilder& builder) const override {
    const Shape& shape = builder.ShapeOf(Data());
    const Shape& cosines = builder.ShapeOf(*GetNode().inputs[1]);
    const RotaryGeometry sizes = ResolveRotary(
        rotary_, shape, Positions() != nullptr ? builder.ShapeOf(*Positions()) : cosines);
    Launch& launch = builder.AddForQuads(Result())
                         .Set("head_size", sizes.head_size)
                         .Set("pairs", sizes.pairs)
                         .Set("tokens", sizes.tokens)
                         .Set("batch_rows", ProductOf(shape, 1, shape.Rank() - 1))
                         .Set("batch_step", sizes.batch_step)
                         .Set("token_step", sizes.token_step);
    if (Positions() != nullptr) {
      launch.Set("size", cosines[0]).Bind("status", builder.Status());
    }
  }

 private:
  const Operand* Positions() const { return GetNode().Input(kPositions); }

  const ops::RotaryEmbedding& rotary_;
};

}  // namespace

std::unique_ptr<Kernel> MakeRotaryEmbedding(const Node& node) {
  return MakeFor<RotaryEmbedding, ops::RotaryEmbedding>(node);
}

}  // namespace tenon::gpu
