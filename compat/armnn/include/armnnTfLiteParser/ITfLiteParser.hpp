#pragma once

#include "armnn/ModelParser.hpp"

namespace armnnTfLiteParser {

using BindingPointInfo = armnn::BindingPointInfo;
class ITfLiteParser;
using ITfLiteParserPtr = std::unique_ptr<ITfLiteParser, void (*)(ITfLiteParser*)>;

/// Subgraph 0 is the model. Any others are the bodies of its branches and loops, and are not shown.
class ITfLiteParser : private armnn::detail::ModelParser {
 public:
  /// None has an effect: shapes are always inferred, and what Tenon cannot run is refused.
  struct TfLiteParserOptions {
    bool m_AllowExpandedDims = false;
    bool m_StandInLayerForUnsupported = false;
    bool m_InferAndValidate = false;
  };

  static ITfLiteParser* CreateRaw(
      const armnn::Optional<TfLiteParserOptions>& /*options*/ = armnn::EmptyOptional()) {
    return new ITfLiteParser();
  }
  static ITfLiteParserPtr Create(
      const armnn::Optional<TfLiteParserOptions>& options = armnn::EmptyOptional()) {
    return {CreateRaw(options), Destroy};
  }
  static void Destroy(ITfLiteParser* object) { delete object; }

  armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path) { return ParseFile(path); }
  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<uint8_t>& bytes) {
    return ParseBytes(bytes);
  }

  size_t GetSubgraphCount() const { return outputs_.empty() ? 0 : 1; }
  BindingPointInfo GetNetworkInputBindingInfo(size_t subgraph, const std::string& name) const {
    return Find(Of(subgraph, inputs_), name);
  }
  BindingPointInfo GetNetworkOutputBindingInfo(size_t subgraph, const std::string& name) const {
    return Find(Of(subgraph, outputs_), name);
  }
  std::vector<std::string> GetSubgraphInputTensorNames(size_t subgraph) const {
    return NamesOf(Of(subgraph, inputs_));
  }
  std::vector<std::string> GetSubgraphOutputTensorNames(size_t subgraph) const {
    return NamesOf(Of(subgraph, outputs_));
  }

 private:
  Bindings Of(size_t subgraph, const Bindings& bindings) const {
    armnn::ConditionalThrow<armnn::ParseException>(
        subgraph < GetSubgraphCount(), "there is no subgraph " + std::to_string(subgraph));
    return bindings;
  }
};

}  // namespace armnnTfLiteParser
