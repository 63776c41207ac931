#pragma once

#include "armnn/ModelParser.hpp"

namespace armnnOnnxParser {

using BindingPointInfo = armnn::BindingPointInfo;
class IOnnxParser;
using IOnnxParserPtr = std::unique_ptr<IOnnxParser, void (*)(IOnnxParser*)>;

class IOnnxParser : private armnn::detail::ModelParser {
 public:
  static IOnnxParser* CreateRaw() { return new IOnnxParser(); }
  static IOnnxParserPtr Create() { return {CreateRaw(), Destroy}; }
  static void Destroy(IOnnxParser* object) { delete object; }

  armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path, const Shapes& shapes = {}) {
    return ParseFile(path, shapes);
  }
  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<uint8_t>& bytes,
                                             const Shapes& shapes = {}) {
    return ParseBytes(bytes, shapes);
  }
  static armnn::INetworkPtr CreateNetworkFromString(const std::string& /*text*/,
                                                    const Shapes& /*shapes*/ = {}) {
    throw armnn::ParseException("Tenon does not read ONNX as text: save the model with onnx.save");
  }
  static armnn::INetworkPtr CreateNetworkFromTextFile(const char* /*path*/,
                                                      const Shapes& shapes = {}) {
    return CreateNetworkFromString("", shapes);
  }

  BindingPointInfo GetNetworkInputBindingInfo(const std::string& name) const {
    return Find(inputs_, name);
  }
  BindingPointInfo GetNetworkOutputBindingInfo(const std::string& name) const {
    return Find(outputs_, name);
  }
};

}  // namespace armnnOnnxParser
