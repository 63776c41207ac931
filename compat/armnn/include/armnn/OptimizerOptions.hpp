#pragma once

#include "armnn/BackendOptions.hpp"
#include "armnn/Types.hpp"

namespace armnn {

struct OptimizerOptions {
  OptimizerOptions() = default;
  OptimizerOptions(bool to_fp16, bool debug, bool to_bf16, bool imports, ModelOptions model = {},
                   bool exports = false, bool debug_to_file = false)
      : OptimizerOptions(to_fp16, debug, to_bf16, ShapeInferenceMethod::ValidateOnly, imports,
                         std::move(model), exports, debug_to_file) {}
  OptimizerOptions(bool to_fp16, bool debug, bool to_bf16 = false,
                   ShapeInferenceMethod inference = ShapeInferenceMethod::ValidateOnly,
                   bool imports = false, ModelOptions model = {}, bool exports = false,
                   bool debug_to_file = false, bool expanded_dims = false)
      : m_ReduceFp32ToFp16(to_fp16),
        m_Debug(debug),
        m_DebugToFile(debug_to_file),
        m_ReduceFp32ToBf16(to_bf16),
        m_shapeInferenceMethod(inference),
        m_ImportEnabled(imports),
        m_ModelOptions(std::move(model)),
        m_ExportEnabled(exports),
        m_AllowExpandedDims(expanded_dims) {}

  std::string ToString() const;

  bool m_ReduceFp32ToFp16 = false;
  bool m_Debug = false;
  bool m_DebugToFile = false;
  bool m_ReduceFp32ToBf16 = false;
  ShapeInferenceMethod m_shapeInferenceMethod = ShapeInferenceMethod::ValidateOnly;
  bool m_ImportEnabled = false;
  ModelOptions m_ModelOptions;
  bool m_ProfilingEnabled = false;
  bool m_ExportEnabled = false;
  bool m_AllowExpandedDims = false;
};

class OptimizerOptionsOpaque : public OptimizerOptions {
 public:
  using OptimizerOptions::OptimizerOptions;
  OptimizerOptionsOpaque() = default;
  OptimizerOptionsOpaque(const OptimizerOptions& options) : OptimizerOptions(options) {}

  bool GetReduceFp32ToFp16() const { return m_ReduceFp32ToFp16; }
  void SetReduceFp32ToFp16(bool is_on) { m_ReduceFp32ToFp16 = is_on; }
  bool GetDebugEnabled() const { return m_Debug; }
  void SetDebugEnabled(bool is_on) { m_Debug = is_on; }
  bool GetDebugToFileEnabled() const { return m_DebugToFile; }
  void SetDebugToFileEnabled(bool is_on) { m_DebugToFile = is_on; }
  bool GetImportEnabled() const { return m_ImportEnabled; }
  void SetImportEnabled(bool is_on) { m_ImportEnabled = is_on; }
  bool GetExportEnabled() const { return m_ExportEnabled; }
  void SetExportEnabled(bool is_on) { m_ExportEnabled = is_on; }
  bool GetProfilingEnabled() const { return m_ProfilingEnabled; }
  void SetProfilingEnabled(bool is_on) { m_ProfilingEnabled = is_on; }
  bool GetAllowExpandedDims() const { return m_AllowExpandedDims; }
  void SetAllowExpandedDims(bool is_on) { m_AllowExpandedDims = is_on; }
  bool GetReduceFp32ToBf16() const { return m_ReduceFp32ToBf16; }
  ShapeInferenceMethod GetShapeInferenceMethod() const { return m_shapeInferenceMethod; }
  void SetShapeInferenceMethod(ShapeInferenceMethod method) { m_shapeInferenceMethod = method; }
  ModelOptions GetModelOptions() const { return m_ModelOptions; }
  void AddModelOption(BackendOptions options) { m_ModelOptions.push_back(std::move(options)); }
};

}  // namespace armnn
