#pragma once

#include <istream>
#include <iterator>

#include "armnn/ModelParser.hpp"

namespace armnnDeserializer {

struct BindingPointInfo {
  armnn::LayerBindingId m_BindingId;
  armnn::TensorInfo m_TensorInfo;
};

class IDeserializer;
using IDeserializerPtr = std::unique_ptr<IDeserializer, void (*)(IDeserializer*)>;

class IDeserializer : private armnn::detail::ModelParser {
 public:
  static IDeserializer* CreateRaw() { return new IDeserializer(); }
  static IDeserializerPtr Create() { return {CreateRaw(), Destroy}; }
  static void Destroy(IDeserializer* object) { delete object; }

  armnn::INetworkPtr CreateNetworkFromBinary(const std::vector<uint8_t>& bytes) {
    return ParseBytes(bytes);
  }
  armnn::INetworkPtr CreateNetworkFromBinary(std::istream& stream) {
    return ParseBytes({std::istreambuf_iterator<char>(stream), {}});
  }
  /// Tenon's addition: its messages name the file.
  armnn::INetworkPtr CreateNetworkFromBinaryFile(const char* path) { return ParseFile(path); }

  BindingPointInfo GetNetworkInputBindingInfo(unsigned int /*layer*/,
                                              const std::string& name) const {
    const auto [id, info] = Find(inputs_, name);
    return {id, info};
  }
  BindingPointInfo GetNetworkOutputBindingInfo(unsigned int /*layer*/,
                                               const std::string& name) const {
    const auto [id, info] = Find(outputs_, name);
    return {id, info};
  }
};

}  // namespace armnnDeserializer
