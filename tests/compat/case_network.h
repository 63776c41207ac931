// A small network with seeded data, built with only the API that Arm NN 20.08 and 24.02 share.
// The same source is compiled against Arm NN and against Tenon, so it is C++17 and uses nothing of
// Tenon's.

#pragma once

#include <armnn/ArmNN.hpp>

#include <algorithm>
#include <cmath>
#include <cstdint>
#include <cstring>
#include <deque>
#include <functional>
#include <random>
#include <string>
#include <vector>

namespace layer_cases {

using Bytes = std::vector<uint8_t>;
using Slot = armnn::IOutputSlot*;

/// The real values that a tensor holds. They decide its quantization.
struct Range {
  float low = 0;
  float high = 0;
};

/// Lopsided, so that a zero point which is dropped shows.
constexpr Range kSigned = {-2, 3};
constexpr Range kPositive = {0.5F, 3};
constexpr Range kWeights = {-0.6F, 0.5F};

class Network {
 public:
  Network(const std::string& seed, armnn::DataType data_type, armnn::DataLayout data_layout)
      : type(data_type), layout(data_layout), random_(MakeRandom(seed)) {}

  armnn::INetwork* operator->() const { return graph.get(); }

  armnn::TensorShape Image(unsigned batch, unsigned height, unsigned width,
                           unsigned channels) const {
    if (layout == armnn::DataLayout::NHWC) {
      return {batch, height, width, channels};
    }
    return {batch, channels, height, width};
  }

  static armnn::TensorInfo Info(const armnn::TensorShape& shape, Range range,
                                armnn::DataType data_type) {
    const float low = std::min(range.low, 0.0F);
    const float scale = (range.high - low) / 255;
    const auto zero = static_cast<int>(std::round(-low / scale));
    switch (data_type) {
      case armnn::DataType::QAsymmU8:
        return {shape, data_type, scale, zero};
      case armnn::DataType::QAsymmS8:
        return {shape, data_type, scale, zero - 128};
      case armnn::DataType::QSymmS8:
        return {shape, data_type, std::max(-low, range.high) / 127, 0};
      case armnn::DataType::QSymmS16:
        return {shape, data_type, std::max(-low, range.high) / 32767, 0};
      default:
        return {shape, data_type};
    }
  }

  armnn::TensorInfo Info(const armnn::TensorShape& shape, Range range = kSigned) const {
    return Info(shape, range, type);
  }

  /// The standard's distributions differ between libraries, and its generators do not.
  std::vector<float> Draw(unsigned count, Range range) {
    std::vector<float> values(count);
    for (float& value : values) {
      value = range.low + (range.high - range.low) * static_cast<float>(random_() % 65536) / 65536;
    }
    return values;
  }

  Slot Input(const armnn::TensorInfo& info, const std::vector<float>& values) {
    const auto id = static_cast<int>(inputs.size());
    inputs.push_back(Encode(info, values));
    return Apply(graph->AddInputLayer(id, ("input_" + std::to_string(id)).c_str()), {}, info);
  }

  Slot Input(const armnn::TensorInfo& info, Range range) {
    return Input(info, Draw(info.GetNumElements(), range));
  }

  Slot Input(const armnn::TensorShape& shape, Range range = kSigned) {
    return Input(Info(shape, range), range);
  }

  /// The result lives as long as the network, since LSTM parameters are pointers.
  const armnn::ConstTensor& Weights(const armnn::TensorInfo& info,
                                    const std::vector<float>& values) {
    return tensors_.emplace_back(info, storage_.emplace_back(Encode(info, values)).data());
  }

  const armnn::ConstTensor& Weights(const armnn::TensorInfo& info, Range range) {
    return Weights(info, Draw(info.GetNumElements(), range));
  }

  const armnn::ConstTensor& Weights(const armnn::TensorShape& shape, Range range = kSigned) {
    return Weights(Info(shape, range), range);
  }

  Slot Constant(const armnn::ConstTensor& tensor) {
    return Apply(graph->AddConstantLayer(tensor), {}, tensor.GetInfo());
  }

  static Slot Apply(armnn::IConnectableLayer* layer, const std::vector<Slot>& sources,
                    const armnn::TensorInfo& result) {
    for (unsigned index = 0; index < sources.size(); ++index) {
      sources[index]->Connect(layer->GetInputSlot(index));
    }
    layer->GetOutputSlot(0).SetTensorInfo(result);
    return &layer->GetOutputSlot(0);
  }

  /// Applies the layer, and makes each of its results an output of the network.
  template <typename... Infos>
  void Finish(armnn::IConnectableLayer* layer, const std::vector<Slot>& sources,
              const Infos&... infos) {
    const std::vector<armnn::TensorInfo> results = {infos...};
    Apply(layer, sources, results[0]);
    for (unsigned index = 0; index < results.size(); ++index) {
      const int id = output_count++;
      auto* output = graph->AddOutputLayer(id, ("output_" + std::to_string(id)).c_str());
      layer->GetOutputSlot(index).SetTensorInfo(results[index]);
      layer->GetOutputSlot(index).Connect(output->GetInputSlot(0));
    }
  }

  armnn::DataType type;
  armnn::DataLayout layout;
  armnn::INetworkPtr graph = armnn::INetwork::Create();
  std::vector<Bytes> inputs;
  int output_count = 0;

 private:
  static std::mt19937 MakeRandom(const std::string& seed) {
    std::seed_seq sequence(seed.begin(), seed.end());
    return std::mt19937(sequence);
  }

  template <typename Element>
  static void Append(Bytes& bytes, Element value) {
    bytes.resize(bytes.size() + sizeof value);
    std::memcpy(&bytes[bytes.size() - sizeof value], &value, sizeof value);
  }

  /// Values are quantized by the first scale, so each further scale gives its channel other values.
  static Bytes Encode(const armnn::TensorInfo& info, const std::vector<float>& values) {
    const std::vector<float> scales = info.GetQuantizationScales();
    const float scale = scales.empty() || scales[0] == 0 ? 1 : scales[0];
    Bytes bytes;
    for (const float value : values) {
      const int step = static_cast<int>(std::round(value / scale)) + info.GetQuantizationOffset();
      switch (info.GetDataType()) {
        case armnn::DataType::Float32:
          Append(bytes, value);
          break;
        case armnn::DataType::Signed32:
          Append(bytes, step);
          break;
        case armnn::DataType::QSymmS16:
          Append(bytes, static_cast<int16_t>(std::clamp(step, -32767, 32767)));
          break;
        case armnn::DataType::QAsymmU8:
          Append(bytes, static_cast<uint8_t>(std::clamp(step, 0, 255)));
          break;
        default:
          Append(bytes, static_cast<int8_t>(std::clamp(step, -128, 127)));
      }
    }
    return bytes;
  }

  std::mt19937 random_;
  std::deque<Bytes> storage_;
  std::deque<armnn::ConstTensor> tensors_;
};

using Build = std::function<void(Network&)>;
using Types = std::vector<armnn::DataType>;

struct Case {
  std::string name;
  armnn::DataType type;
  armnn::DataLayout layout;
  Build build;
};

class Table {
 public:
  static Types Usual() {
    return {armnn::DataType::Float32, armnn::DataType::QAsymmU8, armnn::DataType::QAsymmS8};
  }

  /// A case for each type.
  void Add(const std::string& name, const Build& build, const Types& types = Usual(),
           armnn::DataLayout layout = armnn::DataLayout::NHWC) {
    for (const armnn::DataType type : types) {
      cases.push_back({name + "-" + armnn::GetDataTypeName(type), type, layout, build});
    }
  }

  /// A case for each type in each layout.
  void AddImage(const std::string& name, const Build& build, const Types& types = Usual()) {
    Add(name + "-NHWC", build, types, armnn::DataLayout::NHWC);
    Add(name + "-NCHW", build, types, armnn::DataLayout::NCHW);
  }

  std::vector<Case> cases;
};

/// Layers that keep no weights and have no window.
void AddTensorCases(Table& table);

/// Convolutions, pooling, normalization and detection.
void AddNeuralCases(Table& table);

void AddRecurrentCases(Table& table);

}  // namespace layer_cases
