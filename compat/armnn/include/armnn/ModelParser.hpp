#pragma once

#include <map>
#include <string>
#include <vector>

#include "armnn/INetwork.hpp"

namespace armnn::detail {

/// What the three readers share. A model becomes its inputs, one `PreCompiled` layer and its
/// outputs.
class ModelParser {
 protected:
  using Shapes = std::map<std::string, TensorShape>;
  using Bindings = std::vector<std::pair<std::string, BindingPointInfo>>;

  INetworkPtr ParseFile(const char* path, const Shapes& shapes = {});
  INetworkPtr ParseBytes(std::vector<uint8_t> bytes, const Shapes& shapes = {});
  static BindingPointInfo Find(const Bindings& bindings, const std::string& name);
  static std::vector<std::string> NamesOf(const Bindings& bindings);

  Bindings inputs_;
  Bindings outputs_;

 private:
  template <class Load>
  INetworkPtr Parse(const Load& load, const Shapes& shapes);
};

}  // namespace armnn::detail
