#pragma once

#include <cstddef>
#include <cstdint>
#include <filesystem>
#include <functional>
#include <map>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <vector>

#include "tenon/export.h"
#include "tenon/operator.h"
#include "tenon/tensor.h"

namespace tenon {

class Graph;

/// Identifies a layer or a workload. No two in a process have the same one.
enum class Guid : uint64_t {};

/// One of a network's inputs or outputs.
struct Port {
  std::string name;
  TensorInfo info;
  /// The model's name for each dimension ("batch"), or no entries if it names none.
  std::vector<std::string> dimension_names{};
};

/// A named way to call a network, as a TFLite SignatureDef is.
struct Signature {
  std::string name;
  /// The signature's own name for each port, with the port's index.
  std::map<std::string, int> inputs{};
  std::map<std::string, int> outputs{};
};

/// A layer as the model's author wrote it. It may become several of Tenon's, or part of one.
struct SourceLayer {
  Guid guid{};
  std::string name;
  /// The operator, in the model format's own words.
  std::string kind;
};

/// A tensor of a network that is being built. The default stands for an optional input left out.
struct TensorId {
  int index = -1;
};

struct LayerOptions {
  std::string name{};
  /// How the result is stored, for operators that compute. By default, as input 0 is.
  std::optional<Encoding> output{};
};

/// A use of a custom operator in a model file.
struct CustomLayer {
  /// An ONNX node's integer, float and string attributes, each as a list.
  std::map<std::string, std::vector<int64_t>> integers{};
  std::map<std::string, std::vector<float>> floats{};
  std::map<std::string, std::vector<std::string>> strings{};
  /// A TFLite operator's custom options. Valid only during the call.
  std::span<const std::byte> options{};
};

struct LoadOptions {
  /// Operators that the application defines, by TFLite custom code or by ONNX "domain.OpType".
  std::map<std::string, std::function<Operator(const CustomLayer&)>> custom_operators{};
  /// Shapes that replace the file's, by input name. They may have unknown dimensions. The shapes of
  /// all other tensors follow from them, whatever the file declares.
  std::map<std::string, Shape> input_shapes{};
  /// Where an ONNX model's external data is. By default that is the folder of the model's file; a
  /// model given as bytes has none.
  std::filesystem::path external_data_folder{};
};

/// What to compute: a graph of layers, loaded or built. It is a value, and copies share weights.
class TENON_API Network {
 public:
  /// An empty network to build on.
  Network();
  Network(const Network& other);
  Network(Network&& other) noexcept;
  Network& operator=(const Network& other);
  Network& operator=(Network&& other) noexcept;
  ~Network();

  /// Reads a TFLite or ONNX model, told apart by content. The file is mapped and its weights are
  /// used in place, so it must not change while the network or an engine made from it lives.
  static Network Load(const std::filesystem::path& path, const LoadOptions& options = {});
  /// Reads a model from memory. The bytes are copied unless `owner` keeps them alive and unchanged.
  static Network Load(std::span<const std::byte> bytes, std::shared_ptr<const void> owner = nullptr,
                      const LoadOptions& options = {});

  TensorId AddInput(const std::string& name, const TensorInfo& info);
  /// The values are copied unless `owner` keeps them alive and unchanged.
  TensorId AddConstant(const TensorView& values, std::shared_ptr<const void> owner = nullptr);
  /// Adds a layer and returns its outputs. An invalid layer throws and leaves the network as it
  /// was.
  std::vector<TensorId> AddLayer(const Operator& op, const std::vector<TensorId>& inputs,
                                 const LayerOptions& options = {});
  /// `AddLayer`, returning the first output.
  TensorId Add(const Operator& op, const std::vector<TensorId>& inputs,
               const LayerOptions& options = {});
  /// Any tensor can be an output, also one that would otherwise vanish in a fusion.
  void AddOutput(const std::string& name, TensorId tensor);

  /// The tensor that the model calls `name`. A built layer's first output has the layer's name.
  TensorId FindTensor(std::string_view name) const;
  /// The names of the tensors that layers compute from the inputs, in an order of execution.
  std::vector<std::string> TensorNames() const;
  /// All that is known of a tensor before a run.
  TensorInfo GetInfo(TensorId tensor) const;
  /// The model's layers that compute `tensor`: none for an input or a stored constant.
  std::vector<SourceLayer> SourcesOf(TensorId tensor) const;

  std::vector<Port> Inputs() const;
  std::vector<Port> Outputs() const;
  std::vector<SourceLayer> Layers() const;
  /// What the model's file says about itself. docs/formats.md lists the keys.
  std::map<std::string, std::string> Metadata() const;
  /// In the file's order. Only those that call the model's main graph are listed.
  std::vector<Signature> Signatures() const;

 private:
  friend const Graph& GraphOf(const Network& network);

  std::unique_ptr<Graph> graph_;
};

}  // namespace tenon
