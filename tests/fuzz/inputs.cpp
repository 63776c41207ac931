// Fuzzes the command's own readers: .npy and WAV files, EXIF and label lists.
#include <cstdlib>
#include <functional>
#include <string>

#include "fuzz/dice.h"
#include "inputs/conversion.h"
#include "inputs/exif.h"
#include "inputs/labels.h"
#include "inputs/npy.h"
#include "inputs/wav.h"
#include "reports/text.h"

namespace tenon::fuzz {
namespace {

/// An array whose header is well formed, and whose length may not be that of its values.
std::string MakeNpy(Dice& dice) {
  static constexpr std::array kOrders = {"<", ">", "|", "=", ""};
  static constexpr std::string_view kKinds = "fiubV";
  const size_t width = size_t{1} << dice.Below(4);
  std::string sizes;
  size_t bytes = width;
  for (size_t axis = dice.Below(10); axis > 0; --axis) {
    const int64_t size = dice.OneIn(4) ? dice.Integer(1) : dice.Between(1, 2);
    sizes += cli::Format("{},", size);
    bytes *= size;
  }
  const std::string header =
      cli::Format("{{'descr': '{}{}{}', 'fortran_order': {}, 'shape': ({})}}", dice.Pick(kOrders),
                  dice.Pick(kKinds), width, dice.OneIn(2) ? "True" : "False", sizes);
  return std::string("\x93NUMPY\x01", 8) + static_cast<char>(header.size()) + '\0' + header +
         std::string(bytes % 4096, static_cast<char>(dice.Below(256)));
}

std::string Save(const Tensor& array) {
  return cli::NpyHeader(array.Info()) +
         std::string(static_cast<const char*>(array.Data()), array.Info().ByteSize());
}

void TryArray(std::string_view bytes, DataType expected) {
  const Tensor array = cli::DecodeNpy(bytes, expected);
  const std::string saved = Save(array);
  if (Save(cli::DecodeNpy(saved, expected)) != saved) {
    std::abort();
  }
  cli::RealValues(array.View());
}

void TryFile(std::string_view bytes) {
  if (cli::IsNpy(bytes)) {
    Dice dice(std::hash<std::string_view>()(bytes));
    TryArray(bytes, dice.OneIn(2) ? DataType::Float32 : DataType::Float8E5M2);
  } else if (cli::IsWav(bytes)) {
    cli::DecodeWav(bytes);
  } else {
    const auto find = bytes.starts_with("\x89PNG") ? cli::FindPngExif : cli::FindJpegExif;
    const int orientation = cli::ExifOrientation(find(bytes));
    if (orientation < 1 || orientation > 8) {
      std::abort();
    }
    cli::ParseLabels(bytes);
  }
}

}  // namespace
}  // namespace tenon::fuzz

using namespace tenon::fuzz;

extern "C" size_t LLVMFuzzerCustomMutator(uint8_t* data, size_t size, size_t max_size,
                                          unsigned seed) {
  Dice dice(seed);
  return dice.OneIn(8) ? Deliver(MakeNpy(dice), data, max_size)
                       : LLVMFuzzerMutate(data, size, max_size);
}

extern "C" int LLVMFuzzerTestOneInput(const uint8_t* data, size_t size) {
  try {
    TryFile(AsText(data, size));
  } catch (const tenon::Error&) {  // NOLINT(bugprone-empty-catch): a refusal is no finding
  }
  return 0;
}
