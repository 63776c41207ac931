// `Network::Load`: tells the format by content, and gives every failure its file and its remedy.
//
// The readers report a broken file with `Require`, as the graph's own checks do. That code,
// `InvalidArgument`, becomes `InvalidModel` here.
#include <algorithm>
#include <utility>

#include "base/check.h"
#include "base/limits.h"
#include "base/memory_budget.h"
#include "base/source_file.h"
#include "formats/armnn/reader.h"
#include "formats/foreign_files.h"
#include "formats/model_bytes.h"
#include "formats/onnx/reader.h"
#include "formats/tflite/reader.h"
#include "graph/graph.h"
#include "tenon/network.h"

namespace tenon {
namespace {

/// The start of a file, by which the readers and `DescribeForeignFile` tell its kind.
constexpr size_t kSignatureBytes = 1024;

/// Messages quote the model's names, which may hold anything.
std::string WithoutControlCharacters(std::string text) {
  std::ranges::replace_if(text, [](unsigned char byte) { return byte < ' ' || byte == 0x7f; }, '?');
  return text;
}

void RequireShapedInputsExist(const Graph& graph, const LoadOptions& options) {
  std::vector<std::string> names;
  for (const Port& input : graph.InputPorts()) {
    names.push_back(input.name);
  }
  for (const auto& [name, shape] : options.input_shapes) {
    Require(std::ranges::count(names, name) > 0, "there is no input '{}' among {}", name,
            Join(names));
  }
}

/// Runs `read`. If it finds a rule broken, `blame` throws in its place.
template <class Reader, class Blame>
std::unique_ptr<Graph> Attempt(const Reader& read, const Blame& blame) {
  try {
    return std::make_unique<Graph>(read());
  } catch (const Error& error) {
    const std::string message = WithoutControlCharacters(error.what());
    if (error.Code() == ErrorCode::InvalidArgument) {
      blame(message);
    }
    Throw(error.Code(), message);
  }
}

template <class Reader>
std::unique_ptr<Graph> ReadAs(std::string_view format, const LoadOptions& options,
                              const Reader& read) {
  const auto blame_model = [&](const std::string& message) {
    if (!options.label.empty()) {
      Throw(ErrorCode::InvalidModel, message);
    }
    Fail(ErrorCode::InvalidModel, "not a valid {} model: {}; download or export it again", format,
         message);
  };
  if (options.input_shapes.empty() && options.signature.empty()) {
    return Attempt([&] { return read(options); }, blame_model);
  }
  const auto read_reshaped = [&] {
    Graph graph = read(options);
    RequireShapedInputsExist(graph, options);
    return graph;
  };
  return Attempt(read_reshaped, [&](const std::string& message) {
    // The caller's choices are to blame only if the model can be read without them.
    LoadOptions as_written = options;
    as_written.input_shapes.clear();
    as_written.signature.clear();
    Attempt([&] { return read(as_written); }, blame_model);
    Fail(ErrorCode::InvalidArgument, "it cannot take the given {}: {}",
         options.signature.empty() ? "input shapes" : "options", message);
  });
}

/// A FlatBuffer's offsets are read in place, so a misaligned one is copied.
ModelBytes Aligned(const ModelBytes& model) {
  const bool aligned = reinterpret_cast<uintptr_t>(model.Bytes().data()) % alignof(uint64_t) == 0;
  return aligned ? model : ModelBytes(model.Bytes(), nullptr);
}

/// `path` is empty for a model in memory.
std::unique_ptr<Graph> Read(const ModelBytes& model, const std::filesystem::path& path,
                            const LoadOptions& options) {
  const auto budget = std::make_shared<MemoryBudget>(
      kFreeLoadedBytes + kFoldedPerStoredByte * model.Text().size(), MemoryBudget::Kind::Loading);
  const BudgetScope budgeted(budget.get());
  model.Fetch(size_t{0}, kSignatureBytes);
  // Finding that a file is not ONNX takes an exception, and a process's first is slow.
  // A FlatBuffer starts with a small offset, whose zeros no ONNX file has there.
  const bool is_surely_flat = (tflite::IsModel(model.Text()) || armnn::IsModel(model)) &&
                              model.Text()[2] == 0 && model.Text()[3] == 0;
  if (!is_surely_flat && onnx::IsModel(model)) {
    return ReadAs("ONNX", options,
                  [&](const LoadOptions& chosen) { return onnx::Read(model, path, chosen); });
  }
  if (tflite::IsModel(model.Text())) {
    return ReadAs("TFLite", options,
                  [&](const LoadOptions& chosen) { return tflite::Read(Aligned(model), chosen); });
  }
  if (armnn::IsModel(model)) {
    return ReadAs("Arm NN", options,
                  [&](const LoadOptions& chosen) { return armnn::Read(Aligned(model), chosen); });
  }
  Throw(ErrorCode::InvalidModel, DescribeForeignFile(model.Text()));
}

}  // namespace

Network Network::Load(const std::filesystem::path& path, const LoadOptions& options) {
  const auto load = [&] {
    const ModelBytes model(path, options.copy_file);
    Network network;
    network.graph_ = Read(model, path, options);
    auto& files = network.graph_->EditAnnotations().files;
    files.insert(files.begin(), model.File());
    for (const auto& file : files) {
      file->RequireUnchanged();
    }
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
  return WithContext(load,
                     [&] { return options.label.empty() ? "the model in memory" : options.label; });
}

}  // namespace tenon
