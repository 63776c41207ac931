// ONNX's types and stored tensors as Tenon's.
#pragma once

#include <filesystem>
#include <map>
#include <memory>
#include <set>
#include <string>
#include <vector>

#include "formats/model_bytes.h"
#include "formats/onnx/proto.h"
#include "tenon/network.h"

namespace tenon::onnx {

/// Each throws `Unsupported` for a type that Tenon lacks.
DataType ToDataType(int64_t code);
/// From the name in ONNX's enumeration: "FLOAT".
DataType ToDataType(std::string_view name);
TensorInfo ToTensorInfo(const ValueInfoProto& declared);

/// Finds a tensor's values, in the model or in a file beside it.
class TensorStore {
 public:
  /// `path` is empty for a model in memory.
  TensorStore(ModelBytes model, std::filesystem::path path, const LoadOptions& options);

  Constant Read(const TensorProto& tensor);
  /// The external files that have been read so far, in that order.
  const std::vector<std::shared_ptr<const SourceFile>>& OpenedFiles() const { return opened_; }
  /// The files that were read so far, and those of the graph's initializers that no node uses.
  std::set<std::string> ExternalFiles(const GraphProto& graph) const;

 private:
  Constant ReadStored(const TensorProto& tensor, const TensorInfo& info);
  Constant ReadExternal(const TensorProto& tensor, const TensorInfo& info);
  const ModelBytes& OpenExternal(std::string_view location);

  ModelBytes model_;
  std::filesystem::path path_;
  std::filesystem::path folder_;
  bool copies_files_;
  /// By resolved path, so that each file is opened once.
  std::map<std::string, ModelBytes> external_files_;
  std::vector<std::shared_ptr<const SourceFile>> opened_;
};

}  // namespace tenon::onnx
