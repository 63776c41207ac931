#include "formats/foreign_files.h"

#include <algorithm>

#include "base/format.h"

namespace tenon {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kGiveModel = "give a .tflite, .onnx or .armnn file";
constexpr std::string_view kExport = "export the model to ONNX or TFLite";
constexpr std::string_view kUnpack = "unpack it first";
constexpr std::string_view kIsInput = "give the model here, and this file as its input";

struct FileSignature {
  size_t offset;
  std::string_view bytes;
  std::string_view kind;
  std::string_view remedy;
};

constexpr FileSignature kSignatures[] = {
    {0, "version https://git-lfs", "a Git LFS pointer",
     "fetch the file that it stands for, with 'git lfs pull'"},
    {0, "PK\x03\x04", "a zip archive, such as a PyTorch or Keras checkpoint",
     "unpack it, or export the model to ONNX or TFLite"},
    {0, "\x89HDF\r\n", "an HDF5 file, such as a Keras model", kExport},
    {0, "GGUF", "a GGUF file", kExport},
    {0, "\x80\x02", "a Python pickle, such as a PyTorch checkpoint", kExport},
    {0, "\x80\x03", "a Python pickle", kExport},
    {0, "\x80\x04", "a Python pickle", kExport},
    {0, "\x80\x05", "a Python pickle", kExport},
    {4, "\0\0\0\0{"sv, "a safetensors file, which holds weights and no network", kExport},
    {4, "ORTM", "in ONNX Runtime's own format", "give the .onnx file that it was made from"},
    {4, "ET12", "an ExecuTorch program", kExport},
    {0, "\x1f\x8b", "compressed with gzip", kUnpack},
    {0, "BZh", "compressed with bzip2", kUnpack},
    {0, "\xfd\x37zXZ", "compressed with xz", kUnpack},
    {0, "\x28\xb5\x2f\xfd", "compressed with Zstandard", kUnpack},
    {257, "ustar", "a tar archive", kUnpack},
    {0, "\x89PNG", "a PNG image", kIsInput},
    {0, "\xff\xd8\xff", "a JPEG image", kIsInput},
    {0, "BM", "a BMP image", kIsInput},
    {0, "GIF8", "a GIF image", kGiveModel},
    {8, "WEBP", "a WebP image", kGiveModel},
    {8, "WAVE", "a WAV recording", kGiveModel},
    {0, "\x93NUMPY", "a NumPy array", kIsInput},
    {0, "%PDF", "a PDF document", kGiveModel},
    {0, "\177ELF", "a program or a library", kGiveModel},
};

/// As much of a file as is examined to tell whether it is text.
constexpr size_t kSampleBytes = 512;

bool IsText(std::string_view sample) {
  return std::ranges::all_of(sample, [](unsigned char byte) {
    return byte >= ' ' || byte == '\t' || byte == '\n' || byte == '\r';
  });
}

std::string Describe(std::string_view kind, std::string_view remedy) {
  return Format("it is {}, not a TFLite, ONNX or Arm NN model; {}", kind, remedy);
}

std::string DescribeText(std::string_view sample) {
  std::string lower(sample);
  for (char& letter : lower) {
    letter = letter >= 'A' && letter <= 'Z' ? static_cast<char>(letter - 'A' + 'a') : letter;
  }
  if (lower.find("<!doctype html") != std::string::npos ||
      lower.find("<html") != std::string::npos) {
    return Describe("an HTML page", "download the raw file and not the page that shows it");
  }
  return Describe("text", kGiveModel);
}

}  // namespace

std::string DescribeForeignFile(std::string_view contents) {
  if (contents.empty()) {
    return "it is empty; download or export the model again";
  }
  for (const FileSignature& signature : kSignatures) {
    if (contents.size() > signature.offset &&
        contents.substr(signature.offset).starts_with(signature.bytes)) {
      return Describe(signature.kind, signature.remedy);
    }
  }
  if (const std::string_view sample = contents.substr(0, kSampleBytes); IsText(sample)) {
    return DescribeText(sample);
  }
  return Format(
      "it is not a TFLite, ONNX or Arm NN model, or its start is damaged or truncated; {}",
      kGiveModel);
}

}  // namespace tenon
