// Classifies a drawing of a digit with examples/digits/model.onnx.
#include <tenon/tenon.h>

#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <string_view>
#include <vector>

namespace {

constexpr std::string_view kDrawing =
    "  ####  "
    "     #  "
    "     #  "
    "  ##### "
    "    #   "
    "   ##   "
    "   #    "
    "   #    ";

void Classify(const char* model) {
  std::vector<float> pixels;
  for (const char character : kDrawing) {
    pixels.push_back(character == '#' ? 1 : 0);
  }

  const auto network = tenon::Network::Load(model);
  const auto engine = tenon::Compile(network, {.threads = 1});
  auto context = engine.CreateContext();
  context.SetInput("image", tenon::TensorView(pixels, {1, 1, 8, 8}));
  context.Run();

  const std::span<const float> probabilities = context.Output("probabilities").As<float>();
  const auto best = std::ranges::max_element(probabilities);
  std::printf("digit %td, with probability %.2f\n", best - probabilities.begin(), *best);
}

}  // namespace

int main(int argc, char** argv) {
  if (argc != 2) {
    std::fprintf(stderr, "usage: %s examples/digits/model.onnx\n", argv[0]);
    return 2;
  }
  try {
    Classify(argv[1]);
  } catch (const tenon::Error& error) {
    std::fprintf(stderr, "%s\n", error.what());
    return EXIT_FAILURE;
  }
  return EXIT_SUCCESS;
}
