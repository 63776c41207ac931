#pragma once

#include <ostream>

#include "armnn/INetwork.hpp"

namespace armnnSerializer {

class ISerializer;
using ISerializerPtr = std::unique_ptr<ISerializer, void (*)(ISerializer*)>;

class ISerializer {
 public:
  static ISerializer* CreateRaw() { return new ISerializer(); }
  static ISerializerPtr Create() { return {CreateRaw(), Destroy}; }
  static void Destroy(ISerializer* object) { delete object; }

  /// The network must have been built layer by layer, or read by `IDeserializer`.
  void Serialize(const armnn::INetwork& network);
  bool SaveSerializedToStream(std::ostream& stream);

 private:
  std::vector<uint8_t> bytes_;
};

}  // namespace armnnSerializer
