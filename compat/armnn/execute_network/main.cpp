// ExecuteNetwork: runs a model on text files, for scripts written for Arm NN's program of that
// name. It runs it through the Arm NN API alone.

#include <armnn/ArmNN.hpp>
#include <armnn/IProfiler.hpp>
#include <armnn/IStrategy.hpp>
#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnOnnxParser/IOnnxParser.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>

#include <algorithm>
#include <chrono>
#include <filesystem>
#include <fstream>
#include <iostream>
#include <map>
#include <sstream>
#include <tuple>

#include "options.h"
#include "reports/text.h"
#include "result_files.h"
#include "text_tensor.h"

namespace execute_network {
namespace {

using namespace tenon::cli;

using Clock = std::chrono::steady_clock;

struct Port {
  std::string name;
  armnn::LayerBindingId id = 0;
  armnn::TensorInfo info;
};

struct PortFinder : armnn::IStrategy {
  void ExecuteStrategy(const armnn::IConnectableLayer* layer, const armnn::BaseDescriptor&,
                       const std::vector<armnn::ConstTensor>&, const char* name,
                       armnn::LayerBindingId id) override {
    const std::string label = name == nullptr ? "" : name;
    if (layer->GetType() == armnn::LayerType::Input) {
      inputs.push_back({label, id, layer->GetOutputSlot(0).GetTensorInfo()});
    } else if (layer->GetType() == armnn::LayerType::Output) {
      outputs.push_back({label, id, layer->GetInputSlot(0).GetConnection()->GetTensorInfo()});
    }
  }

  std::vector<Port> inputs;
  std::vector<Port> outputs;
};

void PrintTime(const char* what, Clock::duration time) {
  const std::chrono::duration<double, std::milli> milliseconds = time;
  std::cout << Format("Info: {} time: {:.2f} ms\n", what, milliseconds.count());
}

armnn::TensorShape ToShape(const std::vector<unsigned>& sizes) {
  return {static_cast<unsigned>(sizes.size()), sizes.data()};
}

std::string ShapeText(const armnn::TensorShape& shape) {
  std::vector<std::string> sizes(shape.GetNumDimensions());
  for (unsigned axis = 0; axis < sizes.size(); ++axis) {
    sizes[axis] = std::to_string(shape[axis]);
  }
  return Format("[{}]", Join(sizes, ","));
}

armnn::INetworkPtr ReadModel(const Options& options) {
  if (!std::filesystem::is_regular_file(options.model)) {
    Fail("there is no model file '{}'", options.model);
  }
  const std::filesystem::path extension = std::filesystem::path(options.model).extension();
  if (extension == ".tflite") {
    return armnnTfLiteParser::ITfLiteParser::Create()->CreateNetworkFromBinaryFile(
        options.model.c_str());
  }
  if (extension == ".onnx") {
    std::map<std::string, armnn::TensorShape> shapes;
    for (size_t index = 0; index < options.input_shapes.size(); ++index) {
      shapes[options.input_names[index]] = ToShape(options.input_shapes[index]);
    }
    return armnnOnnxParser::IOnnxParser::Create()->CreateNetworkFromBinaryFile(
        options.model.c_str(), shapes);
  }
  if (extension == ".armnn") {
    return armnnDeserializer::IDeserializer::Create()->CreateNetworkFromBinaryFile(
        options.model.c_str());
  }
  Fail("'{}' does not end in .tflite, .onnx or .armnn; `tenon run` goes by a file's content",
       options.model);
}

armnn::IOptimizedNetworkPtr OptimizeModel(const Options& options, const armnn::IRuntime& runtime) {
  std::vector<armnn::BackendId> backends;
  for (const std::string& name : options.backends) {
    if (name != "CpuRef" && name != "CpuAcc" && name != "GpuAcc") {
      Fail("'{}' is not a back end: choose from CpuRef, CpuAcc and GpuAcc", name);
    }
    if (std::ranges::find(backends, armnn::BackendId(name)) == backends.end()) {
      backends.emplace_back(name);
    }
  }
  armnn::OptimizerOptionsOpaque settings;
  settings.SetReduceFp32ToFp16(options.float16);
  settings.SetProfilingEnabled(options.profile);
  settings.AddModelOption(armnn::BackendOptions(
      "CpuAcc", {{"FastMathEnabled", options.fast_math}, {"NumberOfThreads", options.threads}}));
  settings.AddModelOption(
      armnn::BackendOptions("GpuAcc", {{"FastMathEnabled", options.fast_math}}));
  const armnn::INetworkPtr network = ReadModel(options);
  const Clock::time_point start = Clock::now();
  auto optimized = armnn::Optimize(*network, backends, runtime.GetDeviceSpec(), settings);
  PrintTime("Optimization", Clock::now() - start);
  return optimized;
}

std::string ToDot(const armnn::IOptimizedNetwork& network) {
  std::ostringstream text;
  if (network.SerializeToDot(text) != armnn::Status::Success) {
    Fail("cannot draw the graph");
  }
  return text.str();
}

/// The ports of these names in this order, or all of them if there are no names.
std::vector<Port> Choose(const std::vector<Port>& ports, const std::vector<std::string>& names,
                         const char* kind) {
  std::vector<Port> chosen;
  for (const std::string& name : names) {
    const auto found = std::ranges::find(ports, name, &Port::name);
    if (found == ports.end()) {
      Fail("the model has no {} '{}', only {}", kind, name,
           JoinEach(ports, [](const Port& port) { return "'" + port.name + "'"; }));
    }
    if (std::ranges::count(names, name) > 1) {
      Fail("the {} '{}' is named twice", kind, name);
    }
    chosen.push_back(*found);
  }
  for (const Port& port : names.empty() ? ports : chosen) {
    if (!port.info.GetShape().AreAllDimensionsSpecified()) {
      Fail(
          "the {} '{}' has dimensions that the model leaves open: give an ONNX model's inputs "
          "their shapes with -i and -s, or use `tenon run MODEL`",
          kind, port.name);
    }
  }
  return names.empty() ? ports : chosen;
}

std::vector<Port> ChooseInputs(const std::vector<Port>& ports, const Options& options) {
  std::vector<Port> inputs = Choose(ports, options.input_names, "input");
  if (inputs.size() != ports.size()) {
    Fail("--input-name must name all {} of the model's inputs", ports.size());
  }
  // Only the ONNX parser takes shapes, and a shape that had no effect must not pass unnoticed.
  for (size_t index = 0; index < options.input_shapes.size(); ++index) {
    const std::string actual = ShapeText(inputs[index].info.GetShape());
    const std::string wanted = ShapeText(ToShape(options.input_shapes[index]));
    if (actual != wanted) {
      Fail("the input '{}' has the shape {}, not {}", inputs[index].name, actual, wanted);
    }
  }
  return inputs;
}

void CheckFileCount(size_t files, size_t ports, const char* kind) {
  if (files > 0 && (ports == 0 || files % ports != 0)) {
    Fail("{0} {1} files do not make whole sets for {2} {1}s", files, kind, ports);
  }
}

void PrintPorts(const char* heading, const std::vector<Port>& ports) {
  std::cout << heading << " in order:\n";
  for (const auto& [name, id, info] : ports) {
    std::cout << name << ", " << ShapeText(info.GetShape()) << ", "
              << armnn::GetDataTypeName(info.GetDataType());
    if (info.IsQuantized()) {
      std::cout << " Quantization Offset: " << info.GetQuantizationOffset();
      if (info.HasMultipleQuantizationScales()) {
        const auto print = [](float scale) { return Format("{:g}", scale); };
        std::cout << " Quantization scales: " << JoinEach(info.GetQuantizationScales(), print)
                  << ", ";
      } else {
        std::cout << " Quantization scale: " << info.GetQuantizationScale();
      }
    }
    std::cout << "\n";
  }
}

/// Owns the memory of the tensors that it makes.
class Buffers {
 public:
  /// The sets of inputs, for the iterations to take in turn. With no files, one set of zeros.
  std::vector<armnn::InputTensors> Inputs(const std::vector<Port>& ports,
                                          const std::vector<std::string>& files) {
    std::vector<armnn::InputTensors> sets(files.empty() ? 1 : files.size() / ports.size());
    auto file = files.begin();
    for (armnn::InputTensors& set : sets) {
      for (auto [name, id, info] : ports) {
        info.SetConstant(true);
        void* data = Keep(files.empty() ? std::vector<std::byte>(info.GetNumBytes())
                                        : ReadTensor(*file++, name, info));
        set.emplace_back(id, armnn::ConstTensor(info, data));
      }
    }
    return sets;
  }

  armnn::OutputTensors Outputs(const std::vector<Port>& ports) {
    armnn::OutputTensors tensors;
    for (const auto& [name, id, info] : ports) {
      tensors.emplace_back(id,
                           armnn::Tensor(info, Keep(std::vector<std::byte>(info.GetNumBytes()))));
    }
    return tensors;
  }

 private:
  void* Keep(std::vector<std::byte> bytes) {
    return storage_.emplace_back(std::move(bytes)).data();
  }

  std::vector<std::vector<std::byte>> storage_;
};

void Report(const Options& options, const std::vector<Port>& shown,
            const armnn::OutputTensors& results, ResultFiles& files) {
  for (const Port& port : shown) {
    const auto result =
        std::ranges::find(results, port.id, &armnn::OutputTensors::value_type::first);
    if (!options.output_files.empty()) {
      files.AddTensor(TensorText(port.name, result->second));
    }
    if (!options.quiet) {
      PrintTensor(port.name, result->second);
    }
  }
}

void Execute(const Options& options) {
  const armnn::IRuntimePtr runtime = armnn::IRuntime::Create(armnn::IRuntime::CreationOptions());
  armnn::IOptimizedNetworkPtr network = OptimizeModel(options, *runtime);
  ResultFiles files(options);
  if (options.write_dot) {
    files.WriteGraph(ToDot(*network));
  }
  PortFinder ports;
  network->ExecuteStrategy(ports);
  const std::vector<Port> inputs = ChooseInputs(ports.inputs, options);
  std::vector<Port> shown = Choose(ports.outputs, options.output_names, "output");
  CheckFileCount(options.input_files.size(), inputs.size(), "input");
  CheckFileCount(options.output_files.size(), shown.size(), "output");
  files.RequireAllWritten(options.iterations * shown.size());
  Buffers buffers;
  const std::vector<armnn::InputTensors> sets = buffers.Inputs(inputs, options.input_files);
  const armnn::OutputTensors results = buffers.Outputs(ports.outputs);

  armnn::NetworkId id = 0;
  std::string message;
  const armnn::INetworkProperties properties(false, armnn::MemorySource::Undefined,
                                             armnn::MemorySource::Undefined, options.profile);
  if (runtime->LoadNetwork(id, std::move(network), message, properties) != armnn::Status::Success) {
    Fail("{}", message);
  }
  if (options.input_files.empty() && !inputs.empty()) {
    std::cerr << "Warning: there is no --input-tensor-data, so every input is zeros\n";
  }
  std::cout << "===== Network Info =====\n";
  PrintPorts("Inputs", inputs);
  PrintPorts("Outputs", shown);
  std::cout << "\n";
  // The original lists outputs in the model's order, but pairs them with files in that of their
  // names.
  if (options.output_names.empty()) {
    std::ranges::sort(shown, {}, [](const Port& port) { return std::tie(port.name, port.id); });
  }

  for (size_t iteration = 0; iteration < options.iterations; ++iteration) {
    const Clock::time_point start = Clock::now();
    if (runtime->EnqueueWorkload(id, sets[iteration % sets.size()], results) !=
        armnn::Status::Success) {
      Fail("the run failed");
    }
    const Clock::duration time = Clock::now() - start;
    if (options.profile && iteration + 1 == options.iterations) {
      runtime->GetProfiler(id)->Print(std::cout);
    }
    Report(options, shown, results, files);
    PrintTime("Inference", time);
  }
  files.WriteTensors();
}

}  // namespace
}  // namespace execute_network

int main(int count, char** words) {
  try {
    armnn::ConfigureLogging(true, false, armnn::LogSeverity::Warning);
    if (const auto options = execute_network::ParseOptions(count, words)) {
      execute_network::Execute(*options);
    }
    if (!std::cout.flush()) {
      tenon::cli::Fail("cannot write to standard output");
    }
    return 0;
  } catch (const std::exception& error) {
    std::cerr << "Fatal: " << error.what() << "\n";
    return 1;
  }
}
