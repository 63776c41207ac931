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

/// What a port holds. An ONNX sequence or optional takes several of the first three, in this order.
enum class PortRole {
  /// A tensor, or all the elements of a sequence's tensors, one after another in a vector.
  Values,
  /// The shapes of a sequence's tensors as int64 [count, 8], with -1 after each one's last axis.
  Shapes,
  /// One bool: whether an optional has a value. If not, its other ports mean nothing.
  Presence,
  /// The state of a TFLite operator's seeded random generator. It holds nothing of the inputs.
  Generator,
  /// The state that `Compile` adds for seeded `ops::Random` layers: int64 [1], the runs so far.
  RunCount,
};

/// One of a network's inputs, outputs or states.
struct Port {
  std::string name;
  TensorInfo info;
  /// The model's name for each dimension ("batch"), or no entries if it names none.
  std::vector<std::string> dimension_names{};
  PortRole role = PortRole::Values;
};

/// A named way to call a network, as a TFLite SignatureDef is. Signatures share weights and state.
struct Signature {
  std::string name;
  /// The signature's own name for each port, with the port's index.
  std::map<std::string, int> inputs{};
  std::map<std::string, int> outputs{};
  /// The network's own ports, unless the signature calls a graph of its own.
  std::vector<Port> input_ports{};
  std::vector<Port> output_ports{};

  TENON_FIELDS(name, inputs, outputs, input_ports, output_ports)
};

/// A layer as the model's author wrote it. It may become several of Tenon's, or part of one.
struct SourceLayer {
  Guid guid{};
  std::string name;
  /// The operator, in the model format's own words.
  std::string kind;

  TENON_FIELDS(guid, name, kind)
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
  /// all other tensors follow from them, whatever the file declares. A shape for one of
  /// `Network::OverridableInputs` makes it an input.
  std::map<std::string, Shape> input_shapes{};
  /// Where an ONNX model's external data is. By default that is the folder of the model's file; a
  /// model given as bytes has none.
  std::filesystem::path external_data_folder{};
  /// Load this signature's graph as the main one, and no other.
  std::string signature{};
  /// Read the file and its external data into memory, so that they are never needed again.
  bool copy_file = false;
  /// For bytes that the application wrote itself: what messages call them. They then give no advice
  /// about downloading or exporting a model.
  std::string label{};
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

  /// Reads a TFLite, ONNX or Arm NN model, told apart by content. Large weights stay in the file
  /// until an engine packs them, which fails with `Io` if the file has been written to meanwhile.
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

  /// A tensor that each context keeps from one run to the next. It starts as a copy of `initial`.
  /// If its shape may change, `shape` says what stays the same.
  TensorId AddState(const std::string& name, const TensorView& initial,
                    const std::optional<Shape>& shape = std::nullopt);
  /// Gives a state the value that it has after a run. Without one, it stays as it is.
  void UpdateState(std::string_view name, TensorId next);
  /// Lets contexts call a copy of `network` too. States with the same name are one state.
  void AddSignature(const std::string& name, const Network& network);

  /// The tensor that the model calls `name`. A built layer's first output has the layer's name.
  TensorId FindTensor(std::string_view name) const;
  /// The names of the tensors that layers compute from the inputs, in an order of execution.
  std::vector<std::string> TensorNames() const;
  /// All that is known of a tensor before a run.
  TensorInfo GetInfo(TensorId tensor) const;
  /// The model's layers that compute `tensor`: none for an input or a stored constant.
  std::vector<SourceLayer> SourcesOf(TensorId tensor) const;

  std::vector<Port> Inputs() const;
  /// The initializers that an ONNX model also lists as inputs, and that are constants here. To feed
  /// one, load the model with its shape in `LoadOptions::input_shapes`.
  std::vector<Port> OverridableInputs() const;
  std::vector<Port> Outputs() const;
  /// Those of every signature.
  std::vector<Port> States() const;
  /// Those of signatures, branches and loops too.
  std::vector<SourceLayer> Layers() const;
  /// What the model's file says about itself. docs/formats.md lists the keys.
  std::map<std::string, std::string> Metadata() const;
  /// In the file's order. One that needs what Tenon lacks is left out.
  std::vector<Signature> Signatures() const;

 private:
  friend const Graph& GraphOf(const Network& network);
  friend Graph TakeGraph(Network network);
  friend Network NetworkOf(Graph graph);

  std::unique_ptr<Graph> graph_;
};

}  // namespace tenon
