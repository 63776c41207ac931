#include "serializer.h"

#include <algorithm>
#include <unordered_map>

#include "armnnSerializer/ISerializer.hpp"
#include "depthwise_weights.h"
#include "errors.h"
#include "graph.h"

namespace armnn::detail {
namespace {

using enum LayerType;

struct Codes {
  LayerType type;
  /// In the file's union of layers, and in its enumeration of their types.
  uint8_t member;
  uint32_t enumerator;
  /// Some descriptors end in fields that a file has no place for.
  size_t stored_fields = SIZE_MAX;
};

// Arm NN's files have no table for BroadcastTo, so its codes are Tenon's own.
constexpr auto kCodes = std::to_array<Codes>({{Activation, 1, 9},
                                              {Addition, 2, 0},
                                              {ArgMinMax, 48, 47, 2},
                                              {BatchMatMul, 69, 68},
                                              {BatchNormalization, 4, 23},
                                              {BatchToSpaceNd, 3, 14},
                                              {Cast, 62, 61},
                                              {ChannelShuffle, 65, 64},
                                              {Comparison, 53, 52},
                                              {Concat, 41, 39},
                                              {Constant, 5, 12},
                                              {Convolution2d, 6, 7},
                                              {Convolution3d, 66, 65},
                                              {DepthToSpace, 50, 49},
                                              {DepthwiseConvolution2d, 7, 8},
                                              {Dequantize, 38, 36},
                                              {DetectionPostProcess, 34, 33},
                                              {Division, 17, 15},
                                              {ElementwiseBinary, 70, 69},
                                              {ElementwiseUnary, 55, 54},
                                              {Fill, 58, 57},
                                              {Floor, 24, 22},
                                              {FullyConnected, 8, 11},
                                              {Gather, 29, 28},
                                              {GatherNd, 68, 67},
                                              {Input, 9, 1},
                                              {InstanceNormalization, 51, 50},
                                              {L2Normalization, 32, 31},
                                              {LogSoftmax, 52, 51},
                                              {LogicalBinary, 60, 59},
                                              {Lstm, 35, 34, 7},
                                              {Maximum, 20, 18},
                                              {Mean, 30, 29},
                                              {Merge, 39, 37},
                                              {Minimum, 18, 16},
                                              {Multiplication, 10, 2},
                                              {Normalization, 21, 19},
                                              {Output, 11, 3},
                                              {Pad, 22, 20},
                                              {Permute, 12, 10},
                                              {Pooling2d, 13, 4},
                                              {Pooling3d, 67, 66},
                                              {Prelu, 43, 41},
                                              {QLstm, 57, 56},
                                              {Quantize, 37, 35},
                                              {QuantizedLstm, 36, 45},
                                              {Rank, 59, 58},
                                              {Reduce, 61, 60},
                                              {Reshape, 14, 5},
                                              {Resize, 45, 43},
                                              {ReverseV2, 71, 70},
                                              {ScatterNd, 73, 72},
                                              {Shape, 63, 62},
                                              {Slice, 49, 48},
                                              {Softmax, 15, 6},
                                              {SpaceToBatchNd, 16, 13},
                                              {SpaceToDepth, 42, 40},
                                              {Splitter, 33, 32},
                                              {Stack, 46, 44},
                                              {StandIn, 54, 53},
                                              {StridedSlice, 28, 27},
                                              {Subtraction, 27, 26},
                                              {Switch, 40, 38},
                                              {Tile, 72, 71},
                                              {Transpose, 56, 55},
                                              {TransposeConvolution2d, 44, 42, 8},
                                              {UnidirectionalSequenceLstm, 64, 63, 8},
                                              {BroadcastTo, 200, 200}});

class GraphWriter {
 public:
  explicit GraphWriter(bool renames) : renames_(renames) {}

  void Add(const Layer& layer) {
    const auto* const codes = std::ranges::find(kCodes, layer.type, &Codes::type);
    Require<UnimplementedException>(codes != kCodes.end(), "an .armnn file cannot hold ",
                                    layer.Describe());
    const std::shared_ptr<const StoredTensor> rearranged =
        layer.has_old_depthwise_layout ? RearrangeDepthwiseWeights(layer) : nullptr;
    std::vector<TableOffset> fields{Base(layer, codes->enumerator, rearranged.get())};
    if (layer.type == Input || layer.type == Output) {
      fields[0] = writer_.Table(fields[0], layer.binding);
      (layer.type == Input ? input_ids_ : output_ids_).push_back(layer.binding);
    }
    if (layer.parameters.write != nullptr) {
      fields.push_back(
          layer.parameters.write(writer_, layer.GetParameters(), codes->stored_fields));
    }
    std::vector<TableOffset> tensors;
    tensors.reserve(layer.tensors.size());
    for (const std::shared_ptr<const StoredTensor>& tensor : layer.tensors) {
      tensors.push_back(tensor != nullptr ? Tensor(rearranged != nullptr ? *rearranged : *tensor)
                                          : TableOffset());
    }
    if (layer.type == Lstm || layer.type == QLstm || layer.type == QuantizedLstm ||
        layer.type == UnidirectionalSequenceLstm) {
      tensors = {writer_.TableOf(tensors)};
    }
    fields.insert(fields.end(), tensors.begin(), tensors.end());
    indices_[&layer] = layers_.size();
    layers_.push_back(writer_.Table(codes->member, writer_.TableOf(fields)));
  }

  void AddOutputOf(const OutputSlot& slot) {
    const Codes& codes = *std::ranges::find(kCodes, Output, &Codes::type);
    LayerBindingId id = 0;
    while (std::ranges::count(output_ids_, id = next_id_--) > 0) {
    }
    const std::vector inputs{writer_.Table(0U, ConnectionTo(slot))};
    const TableOffset base = writer_.Table(static_cast<uint32_t>(layers_.size()), std::string(),
                                           codes.enumerator, inputs, std::vector<TableOffset>());
    layers_.push_back(writer_.Table(codes.member, writer_.Table(writer_.Table(base, id))));
    output_ids_.push_back(id);
  }

  flatbuffers::DetachedBuffer Finish() {
    // Binding ids are given, depthwise weights are [1, H, W, I * M], and weights are inputs.
    const TableOffset versions = writer_.Table(1U, 1U, 1U);
    writer_.Builder().Finish(writer_.Table(layers_, input_ids_, output_ids_, versions), "ARMN");
    return writer_.Builder().Release();
  }

 private:
  TableWriter::Connection ConnectionTo(const OutputSlot& slot) const {
    return {indices_.at(&slot.Owner()), slot.CalculateIndexOnOwner()};
  }

  /// Some of what a descriptor says of its result, a file has only in the result's info.
  static std::optional<TensorInfo> InfoOf(const Layer& layer, const OutputSlot& slot) {
    if (slot.IsTensorInfoSet()) {
      return slot.GetTensorInfo();
    }
    const BaseDescriptor* descriptor = &layer.GetParameters();
    if (const auto* search = dynamic_cast<const ArgMinMaxDescriptor*>(descriptor)) {
      return TensorInfo(TensorShape(), search->m_Output_Type);
    }
    const auto* transposed = dynamic_cast<const TransposeConvolution2dDescriptor*>(descriptor);
    Require<LayerValidationException>(
        layer.type != Input && (transposed == nullptr || !transposed->m_OutputShapeEnabled),
        "the output slot of ", layer.Describe(), " needs SetTensorInfo");
    return std::nullopt;
  }

  TableOffset Base(const Layer& layer, uint32_t enumerator, const StoredTensor* rearranged) {
    std::vector<TableOffset> inputs;
    for (const InputSlot& slot : layer.inputs) {
      const bool is_overridden = slot.IsTensorInfoOverridden();
      inputs.push_back(
          writer_.Table(slot.GetSlotIndex(), ConnectionTo(slot.Source()), is_overridden,
                        is_overridden ? writer_.Encode(slot.GetTensorInfo()) : TableOffset()));
    }
    std::vector<TableOffset> outputs;
    for (const OutputSlot& slot : layer.outputs) {
      const std::optional<TensorInfo> info =
          rearranged != nullptr ? rearranged->info : InfoOf(layer, slot);
      outputs.push_back(writer_.Table(slot.CalculateIndexOnOwner(),
                                      info ? writer_.Encode(*info) : TableOffset()));
    }
    return writer_.Table(static_cast<uint32_t>(layers_.size()),
                         renames_ ? SourceName(layer) : layer.name, enumerator, inputs, outputs);
  }

  /// The file has a kind of vector for each size of element.
  TableOffset Tensor(const StoredTensor& tensor) {
    flatbuffers::FlatBufferBuilder& builder = writer_.Builder();
    Require(builder.GetSize() + tensor.bytes.size() < FLATBUFFERS_MAX_BUFFER_SIZE - (1U << 24),
            "a network cannot have 2 GiB of weights");
    const unsigned int size = GetDataTypeSize(tensor.info.GetDataType());
    const TableOffset info = writer_.Encode(tensor.info);
    uint8_t* bytes = nullptr;
    const TableOffset values =
        builder.CreateUninitializedVector(tensor.bytes.size() / size, size, &bytes);
    std::ranges::copy(tensor.bytes, bytes);
    return writer_.Table(info, static_cast<uint8_t>(std::bit_width(size)), writer_.Table(values));
  }

  bool renames_;
  TableWriter writer_;
  std::vector<TableOffset> layers_;
  std::unordered_map<const Layer*, uint32_t> indices_;
  std::vector<int32_t> input_ids_;
  std::vector<int32_t> output_ids_;
  LayerBindingId next_id_ = INT32_MAX;
};

}  // namespace

std::string SourceName(const Layer& layer) {
  return (layer.name.empty() ? GetLayerTypeAsCString(layer.type) : layer.name) + "#" +
         std::to_string(layer.guid);
}

tenon::Network Lower(const std::vector<const Layer*>& layers,
                     const std::vector<const OutputSlot*>& shown) {
  GraphWriter writer(true);
  for (const Layer* layer : layers) {
    writer.Add(*layer);
  }
  for (const OutputSlot* slot : shown) {
    writer.AddOutputOf(*slot);
  }
  const auto file = std::make_shared<flatbuffers::DetachedBuffer>(writer.Finish());
  return Translated<LayerValidationException>([&] {
    return tenon::Network::Load(std::as_bytes(std::span(file->data(), file->size())), file,
                                {.label = "the network"});
  });
}

}  // namespace armnn::detail

namespace armnnSerializer {

void ISerializer::Serialize(const armnn::INetwork& network) {
  using namespace armnn::detail;
  const Graph& graph = Graph::Of(network);
  if (const Model* model = graph.GetModel()) {
    Require<armnn::UnimplementedException>(model->serialized != nullptr,
                                           "a TFLite or ONNX model cannot be saved as .armnn: keep "
                                           "its own file, which IDeserializer reads too");
    bytes_ = *model->serialized;
    return;
  }
  GraphWriter writer(false);
  for (const Layer* layer : graph.Sorted()) {
    writer.Add(*layer);
  }
  const flatbuffers::DetachedBuffer file = writer.Finish();
  bytes_.assign(file.data(), file.data() + file.size());
}

bool ISerializer::SaveSerializedToStream(std::ostream& stream) {
  return !bytes_.empty() &&
         stream.write(reinterpret_cast<const char*>(bytes_.data()), std::ssize(bytes_))
             .flush()
             .good();
}

}  // namespace armnnSerializer
