// `Network::Load`: tells the format by content, and gives every failure its file and its remedy.
//
// The readers report a broken file with `Require`, as the graph's own checks do. That code,
// `InvalidArgument`, becomes `InvalidModel` here.
#include <algorithm>
#include <utility>

#include "base/check.h"
#include "formats/foreign_files.h"
#include "formats/model_bytes.h"
#include "formats/onnx/reader.h"
#include "formats/tflite/reader.h"
#include "graph/graph.h"
#include "tenon/network.h"

namespace tenon {
namespace {

/// Messages quote the model's names, which may hold anything.
std::string WithoutControlCharacters(std::string text) {
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '?');
  return text;
}

template <class Reader>
std::unique_ptr<Graph> ReadAs(std::string_view format, const Reader& read) {
  try {
    return std::make_unique<Graph>(read());
  } catch (const Error& error) {
    const std::string message = WithoutControlCharacters(error.what());
    if (error.Code() != ErrorCode::InvalidArgument) {
      Throw(error.Code(), message);
    }
    Fail(ErrorCode::InvalidModel, "not a valid {} model: {}; download or export it again", format,
         message);
  }
}

/// `path` is empty for a model in memory.
std::unique_ptr<Graph> Read(const ModelBytes& model, const std::filesystem::path& path,
                            const LoadOptions& options) {
  if (onnx::IsModel(model.Text())) {
    return ReadAs("ONNX", [&] { return onnx::Read(model, path, options); });
  }
  if (tflite::IsModel(model.Text())) {
    return ReadAs("TFLite", [&] { return tflite::Read(model, options); });
  }
  Throw(ErrorCode::InvalidModel, DescribeForeignFile(model.Text()));
}

}  // namespace

Network Network::Load(const std::filesystem::path& path, const LoadOptions& options) {
  const auto load = [&] {
    const ModelBytes model(path);
    Network network;
    network.graph_ = Read(model, path, options);
    model.DropPages();
    return network;
  };
  return WithContext(load, [&] { return Format("'{}'", path.native()); });
}

Network Network::Load(std::span<const std::byte> bytes, std::shared_ptr<const void> owner,
                      const LoadOptions& options) {
  const auto load = [&] {
    Network network;
    network.graph_ = Read(ModelBytes(bytes, std::move(owner)), {}, options);
    return network;
  };
  return WithContext(load, [] { return "the model in memory"; });
}

}  // namespace tenon
