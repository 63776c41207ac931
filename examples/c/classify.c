// Classifies a drawing of a digit with examples/digits/model.onnx.
#include <stdio.h>
#include <stdlib.h>
#include <tenon/c_api.h>

#define SIDE 8

// clang-format off
static const char kDrawing[] =
    "  ####  "
    "     #  "
    "     #  "
    "  ##### "
    "    #   "
    "   ##   "
    "   #    "
    "   #    ";
// clang-format on

static tenon_status Classify(tenon_context* context) {
  float pixels[SIDE * SIDE];
  for (int pixel = 0; pixel < SIDE * SIDE; ++pixel) {
    pixels[pixel] = kDrawing[pixel] == '#' ? 1.0F : 0.0F;
  }
  const int64_t shape[] = {1, 1, SIDE, SIDE};
  const tenon_tensor image = {.struct_size = sizeof(image),
                              .data = pixels,
                              .byte_size = sizeof(pixels),
                              .type = TENON_FLOAT32,
                              .rank = 4,
                              .shape = shape};
  tenon_tensor output = {.struct_size = sizeof(output)};

  tenon_status status = tenon_context_set_input(context, 0, &image);
  if (status == TENON_OK) {
    status = tenon_context_run(context, NULL);
  }
  if (status == TENON_OK) {
    status = tenon_context_get_output(context, 0, &output);
  }
  if (status != TENON_OK) {
    return status;
  }

  const float* probabilities = output.data;
  size_t best = 0;
  for (size_t digit = 1; digit < output.byte_size / sizeof(float); ++digit) {
    best = probabilities[digit] > probabilities[best] ? digit : best;
  }
  printf("digit %zu, with probability %.2f\n", best, probabilities[best]);
  return TENON_OK;
}

int main(int argc, char** argv) {
  if (argc != 2) {
    fprintf(stderr, "usage: %s examples/digits/model.onnx\n", argv[0]);
    return 2;
  }
  tenon_network* network = NULL;
  tenon_engine* engine = NULL;
  tenon_context* context = NULL;
  const tenon_compile_options options = {.struct_size = sizeof(options), .threads = 1};

  const int failed = tenon_network_load_file(argv[1], NULL, &network) != TENON_OK ||
                     tenon_compile(network, &options, &engine) != TENON_OK ||
                     tenon_context_create(engine, &context) != TENON_OK ||
                     Classify(context) != TENON_OK;
  if (failed) {
    fprintf(stderr, "%s\n", tenon_last_error());
  }

  tenon_context_destroy(context);
  tenon_engine_destroy(engine);
  tenon_network_destroy(network);
  return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
