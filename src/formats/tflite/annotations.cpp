#include "formats/tflite/annotations.h"

#include "base/check.h"
#include "formats/tflite/input_metadata.h"

namespace tenon::tflite {
namespace {

using Metadata = std::map<std::string, std::string>;

/// What LiteRT tells of a port, and `Port` does not.
void DescribePorts(const Subgraph& subgraph, bool inputs, Metadata& metadata) {
  const std::vector<int32_t>& indices = inputs ? subgraph.inputs : subgraph.outputs;
  for (size_t port = 0; port < indices.size(); ++port) {
    const TensorEntry& tensor = subgraph.tensors[indices[port]];
    const std::string key = Format("tflite.{}.{}", inputs ? "input" : "output", port);
    metadata[key + ".index"] = Format("{}", indices[port]);
    if (inputs) {
      metadata[key + ".shape"] = Join(tensor.shape, "x");
    }
    if (tensor.scales.size() == 1 && !EncodingOf(tensor).quantization) {
      // As a double, the scale is printed exactly.
      metadata[key + ".scale"] = Format("{}", static_cast<double>(tensor.scales[0]));
      metadata[key + ".zero_point"] =
          Format("{}", tensor.zero_points.empty() ? 0 : tensor.zero_points[0]);
    }
  }
}

/// `listed` has the index of each port's tensor.
std::map<std::string, int> FindPorts(const SignatureEntry::Tensors& tensors,
                                     const std::vector<int32_t>& listed) {
  std::multimap<int64_t, int> ports;
  for (int port = 0; port < std::ssize(listed); ++port) {
    ports.emplace(listed[port], port);
  }
  std::map<std::string, int> aliases;
  for (const auto& [alias, tensor] : tensors) {
    const auto found = ports.lower_bound(tensor);
    RequireSupported(found != ports.end() && found->first == tensor,
                     "'{}' has no port of its own in its subgraph", alias);
    aliases[std::string(alias)] = found->second;
    ports.erase(found);
  }
  return aliases;
}

}  // namespace

std::map<std::string, std::string> MetadataOf(const Model& model, const Subgraph& main) {
  Metadata metadata = {{"format", "tflite"}};
  if (!model.description.empty()) {
    metadata["description"] = model.description;
  }
  metadata.merge(InputMetadata(model.metadata, &main - model.subgraphs.data(), main.inputs.size()));
  DescribePorts(main, true, metadata);
  DescribePorts(main, false, metadata);
  for (const SignatureEntry& signature : model.signatures) {
    metadata[Format("tflite.signature.{}.subgraph", signature.name)] =
        Format("{}", signature.subgraph);
  }
  return metadata;
}

Signature SignatureOf(const SignatureEntry& entry, const Subgraph& subgraph) {
  return {std::string(entry.name), FindPorts(entry.inputs, subgraph.inputs),
          FindPorts(entry.outputs, subgraph.outputs)};
}

}  // namespace tenon::tflite
