// Runs networks through the Arm NN API, and writes what they give. check_armnn.py compares the
// results of this program as compiled against Arm NN and against Tenon.
//
//   layer_cases list                          the names of the cases
//   layer_cases build BACKEND FOLDER          build, serialize and run each case
//   layer_cases run BACKEND FOLDER MODEL...   run .tflite or .armnn files on the inputs beside them
//
// Each network gets a folder in FOLDER, with input_N.npy and output_N.npy, or else error.txt.

#include <sys/wait.h>
#include <unistd.h>

#include <armnnDeserializer/IDeserializer.hpp>
#include <armnnSerializer/ISerializer.hpp>
#include <armnnTfLiteParser/ITfLiteParser.hpp>

#include <filesystem>
#include <fstream>
#include <iostream>
#include <iterator>
#include <stdexcept>

#include "case_network.h"

namespace layer_cases {
namespace {

using Path = std::filesystem::path;
using Ids = std::vector<armnn::LayerBindingId>;

/// A .npy file of version 1 starts with a mark, a version and the two bytes of its header's size.
constexpr size_t kArrayPreamble = 10;

Bytes ReadFile(const Path& path) {
  std::ifstream file(path, std::ios::binary);
  if (!file) {
    throw std::runtime_error("cannot read " + path.string());
  }
  return {std::istreambuf_iterator<char>(file), {}};
}

Bytes ReadArray(const Path& path) {
  const Bytes file = ReadFile(path);
  const size_t start = kArrayPreamble + file.at(8) + size_t{256} * file.at(9);
  return {file.begin() + static_cast<ptrdiff_t>(std::min(start, file.size())), file.end()};
}

std::string ArrayType(armnn::DataType type) {
  switch (type) {
    case armnn::DataType::Float32:
      return "<f4";
    case armnn::DataType::Signed32:
      return "<i4";
    case armnn::DataType::QSymmS16:
      return "<i2";
    case armnn::DataType::QAsymmU8:
      return "|u1";
    case armnn::DataType::QAsymmS8:
    case armnn::DataType::QSymmS8:
      return "|i1";
    case armnn::DataType::Boolean:
      return "|b1";
    default:
      throw std::runtime_error(std::string("cannot write ") + armnn::GetDataTypeName(type));
  }
}

void WriteArray(const Path& path, const armnn::TensorInfo& info, const Bytes& data) {
  std::string header = "{'descr': '" + ArrayType(info.GetDataType());
  header += "', 'fortran_order': False, 'shape': (";
  if (info.GetShape().GetDimensionality() != armnn::Dimensionality::Scalar) {
    for (unsigned axis = 0; axis < info.GetNumDimensions(); ++axis) {
      header += std::to_string(info.GetShape()[axis]) + ",";
    }
  }
  header += ")}";
  header.resize(128 - kArrayPreamble - 1, ' ');
  header += '\n';
  std::ofstream file(path, std::ios::binary);
  file << "\x93NUMPY\x01" << '\0' << static_cast<char>(header.size()) << '\0' << header;
  file.write(reinterpret_cast<const char*>(data.data()), static_cast<std::streamsize>(data.size()));
}

std::string ArrayName(const std::string& kind, size_t index) {
  return kind + "_" + std::to_string(index) + ".npy";
}

void Execute(const armnn::INetwork& network, const std::string& backend, const Ids& input_ids,
             const std::vector<Bytes>& inputs, const Ids& output_ids, const Path& folder) {
  const armnn::IRuntimePtr runtime = armnn::IRuntime::Create(armnn::IRuntime::CreationOptions());
  armnn::NetworkId id = 0;
  std::string message;
  auto optimized = armnn::Optimize(network, {backend}, runtime->GetDeviceSpec());
  if (runtime->LoadNetwork(id, std::move(optimized), message) != armnn::Status::Success) {
    throw std::runtime_error(message);
  }
  armnn::InputTensors sources;
  for (size_t index = 0; index < input_ids.size(); ++index) {
    const armnn::TensorInfo info = runtime->GetInputTensorInfo(id, input_ids[index]);
    if (info.GetNumBytes() != inputs[index].size()) {
      throw std::runtime_error(ArrayName("input", index) + " has the wrong size");
    }
    sources.emplace_back(input_ids[index], armnn::ConstTensor(info, inputs[index].data()));
    WriteArray(folder / ArrayName("input", index), info, inputs[index]);
  }
  armnn::OutputTensors targets;
  std::deque<Bytes> outputs;
  for (const armnn::LayerBindingId output : output_ids) {
    const armnn::TensorInfo info = runtime->GetOutputTensorInfo(id, output);
    targets.emplace_back(output,
                         armnn::Tensor(info, outputs.emplace_back(info.GetNumBytes()).data()));
  }
  if (runtime->EnqueueWorkload(id, sources, targets) != armnn::Status::Success) {
    throw std::runtime_error("the run failed");
  }
  for (size_t index = 0; index < targets.size(); ++index) {
    WriteArray(folder / ArrayName("output", index), targets[index].second.GetInfo(),
               outputs[index]);
  }
}

Ids CountTo(size_t count) {
  Ids ids;
  while (ids.size() < count) {
    ids.push_back(static_cast<int>(ids.size()));
  }
  return ids;
}

void BuildCase(const Case& one, const std::string& backend, const Path& folder) {
  // Cases that differ only in their type, or after a plus sign, draw the same numbers.
  const std::string seed = one.name.substr(0, std::min(one.name.find('+'), one.name.rfind('-')));
  Network network(seed, one.type, one.layout);
  one.build(network);
  Execute(*network.graph, backend, CountTo(network.inputs.size()), network.inputs,
          CountTo(network.output_count), folder);
  const auto serializer = armnnSerializer::ISerializer::Create();
  serializer->Serialize(*network.graph);
  std::ofstream file(folder / "model.armnn", std::ios::binary);
  if (!serializer->SaveSerializedToStream(file)) {
    throw std::runtime_error("the network was not saved");
  }
}

/// 20.08 cannot list a deserialized network's ports, so they must be named as the cases name them.
Ids FindPorts(const armnnDeserializer::IDeserializer& reader, bool inputs) {
  Ids ids;
  while (true) {
    const std::string number = std::to_string(ids.size());
    try {
      const auto port = inputs ? reader.GetNetworkInputBindingInfo(0, "input_" + number)
                               : reader.GetNetworkOutputBindingInfo(0, "output_" + number);
      ids.push_back(port.m_BindingId);
    } catch (const armnn::ParseException&) {
      return ids;
    }
  }
}

void RunModel(const Path& model, const std::string& backend, const Path& folder) {
  const auto execute = [&](const armnn::INetwork& network, const Ids& input_ids,
                           const Ids& output_ids) {
    std::vector<Bytes> inputs;
    while (inputs.size() < input_ids.size()) {
      inputs.push_back(ReadArray(model.parent_path() / ArrayName("input", inputs.size())));
    }
    Execute(network, backend, input_ids, inputs, output_ids, folder);
  };
  if (model.extension() == ".armnn") {
    const auto reader = armnnDeserializer::IDeserializer::Create();
    const armnn::INetworkPtr network = reader->CreateNetworkFromBinary(ReadFile(model));
    execute(*network, FindPorts(*reader, true), FindPorts(*reader, false));
    return;
  }
  const auto parser = armnnTfLiteParser::ITfLiteParser::Create();
  const armnn::INetworkPtr network = parser->CreateNetworkFromBinaryFile(model.c_str());
  Ids input_ids;
  Ids output_ids;
  for (const std::string& name : parser->GetSubgraphInputTensorNames(0)) {
    input_ids.push_back(parser->GetNetworkInputBindingInfo(0, name).first);
  }
  for (const std::string& name : parser->GetSubgraphOutputTensorNames(0)) {
    output_ids.push_back(parser->GetNetworkOutputBindingInfo(0, name).first);
  }
  execute(*network, input_ids, output_ids);
}

/// Works in a process of its own, so that a crash is the result of one network and not of all.
void Isolate(const Path& folder, const std::function<void(const Path&)>& work) {
  std::filesystem::create_directories(folder);
  const pid_t child = fork();
  if (child == 0) {
    try {
      work(folder);
    } catch (const std::exception& error) {
      std::ofstream(folder / "error.txt") << error.what();
    }
    _exit(0);
  }
  int status = 0;
  if (child < 0 || waitpid(child, &status, 0) != child || status != 0) {
    std::ofstream(folder / "error.txt") << "crashed with wait status " << status;
  }
}

int Main(const std::vector<std::string>& words) {
  Table table;
  AddTensorCases(table);
  AddNeuralCases(table);
  AddRecurrentCases(table);
  if (words.size() == 1 && words[0] == "list") {
    for (const Case& one : table.cases) {
      std::cout << one.name << "\n";
    }
  } else if (words.size() == 3 && words[0] == "build") {
    for (const Case& one : table.cases) {
      Isolate(Path(words[2]) / one.name,
              [&](const Path& folder) { BuildCase(one, words[1], folder); });
    }
  } else if (words.size() > 3 && words[0] == "run") {
    for (const Path& model : std::vector<Path>(words.begin() + 3, words.end())) {
      Isolate(words[2] / model.parent_path().filename(),
              [&](const Path& folder) { RunModel(model, words[1], folder); });
    }
  } else {
    std::cerr << "usage: layer_cases list | build BACKEND FOLDER | run BACKEND FOLDER MODEL...\n";
    return 2;
  }
  return 0;
}

}  // namespace
}  // namespace layer_cases

int main(int count, char** words) {
  try {
    return layer_cases::Main({words + 1, words + count});
  } catch (const std::exception& error) {
    std::cerr << error.what() << "\n";
    return 1;
  }
}
