#include "formats/armnn/schema.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/check.h"
#include "lowering/block.h"

namespace tenon::armnn {
namespace {

/// By their tags in the schema's union, which start at 1.
constexpr std::string_view kLayerTypes[] = {
    // clang-format off
    "Activation", "Addition", "BatchToSpaceNd", "BatchNormalization", "Constant", "Convolution2d",
    "DepthwiseConvolution2d", "FullyConnected", "Input", "Multiplication", "Output", "Permute",
    "Pooling2d", "Reshape", "Softmax", "SpaceToBatchNd", "Division", "Minimum", "Equal", "Maximum",
    "Normalization", "Pad", "Rsqrt", "Floor", "Greater", "ResizeBilinear", "Subtraction",
    "StridedSlice", "Gather", "Mean", "Merger", "L2Normalization", "Splitter",
    "DetectionPostProcess", "Lstm", "QuantizedLstm", "Quantize", "Dequantize", "Merge", "Switch",
    "Concat", "SpaceToDepth", "Prelu", "TransposeConvolution2d", "Resize", "Stack", "Abs",
    "ArgMinMax", "Slice", "DepthToSpace", "InstanceNormalization", "LogSoftmax", "Comparison",
    "StandIn", "ElementwiseUnary", "Transpose", "QLstm", "Fill", "Rank", "LogicalBinary", "Reduce",
    "Cast", "Shape", "UnidirectionalSequenceLstm", "ChannelShuffle", "Convolution3d", "Pooling3d",
    "GatherNd", "BatchMatMul", "ElementwiseBinary", "ReverseV2", "Tile", "ScatterNd",
    // clang-format on
};

/// Arm NN has this layer and cannot store it, so the tag is Tenon's own.
constexpr uint8_t kBroadcastTo = 200;

std::string LayerType(uint8_t tag) {
  Require(tag != 0, "a layer has no type");
  if (tag <= std::size(kLayerTypes)) {
    return std::string(kLayerTypes[tag - 1]);
  }
  return tag == kBroadcastTo ? "BroadcastTo" : Format("number {}", static_cast<int>(tag));
}

DataType ParseType(uint8_t number) {
  using enum DataType;
  constexpr DataType kTypes[] = {Float16, Float32, UInt8, Int32, Bool, Int16,
                                 UInt8,   Int16,   Int8,  Int8,  Int64};
  RequireSupported(number < std::size(kTypes), "data type number {} is not supported",
                   static_cast<int>(number));
  return kTypes[number];
}

enum class Dimensionality : uint32_t { NotSpecified, Specified, Scalar };
constexpr Field<Dimensionality> kDimensionality{6, Dimensionality::Specified};

Shape ParseShape(const FlatTable& tensor) {
  constexpr int kDimensions = 0;
  constexpr int kSpecificity = 7;
  const Dimensionality dimensionality = tensor.Get(kDimensionality);
  Require(dimensionality <= Dimensionality::Scalar, "there is no dimensionality number {}",
          static_cast<uint32_t>(dimensionality));
  if (dimensionality == Dimensionality::Scalar) {
    return {};
  }
  const std::vector<uint32_t> sizes = tensor.List<uint32_t>(kDimensions);
  if (dimensionality == Dimensionality::NotSpecified || sizes.empty()) {
    return Shape::Unranked();
  }
  const std::vector<uint8_t> is_known = tensor.List<uint8_t>(kSpecificity);
  Require(is_known.empty() || is_known.size() == sizes.size(),
          "a tensor has {} dimensions, and says of {} whether they are known", sizes.size(),
          is_known.size());
  Shape shape;
  for (size_t axis = 0; axis < sizes.size(); ++axis) {
    shape.Append(is_known.empty() || is_known[axis] != 0 ? int64_t{sizes[axis]} : Shape::kUnknown);
  }
  return shape;
}

/// The slots in the order of their numbers, which is not always that of the file.
FlatTables NumberedSlots(const FlatTables& listed) {
  FlatTables slots(listed.size());
  std::vector<bool> is_taken(listed.size());
  for (const FlatTable& slot : listed) {
    const auto [number] = slot.Fields<uint32_t>();
    Require(number < slots.size() && !is_taken[number], "its {} slots are not numbered from 0 up",
            slots.size());
    is_taken[number] = true;
    slots[number] = slot;
  }
  return slots;
}

/// Each source is given by its index, which `Connect` turns into a position.
std::vector<InputSlot> ParseInputs(const FlatTables& slots) {
  struct Connection {
    uint32_t layer;
    uint32_t output;
  };
  std::vector<InputSlot> inputs;
  for (const FlatTable& slot : NumberedSlots(slots)) {
    const auto [number, source, is_overridden, tensor] =
        slot.Fields<Unread, Connection, bool, FlatTable>();
    Require(slot.Has(1), "input {} is not connected", inputs.size());
    inputs.push_back({source.layer, source.output, is_overridden ? tensor : FlatTable()});
  }
  return inputs;
}

LayerEntry ParseLayer(const FlatTable& any) {
  constexpr int kInputSlots = 3;
  constexpr int kOutputSlots = 4;
  constexpr int kSlotTensor = 1;
  const auto [tag, table] = any.Fields<uint8_t, FlatTable>();
  LayerEntry layer{.type = LayerType(tag), .name = {}, .table = table};
  Require(layer.table.Has(0), "a layer of type {} is empty", layer.type);
  FlatTable base = layer.table.Table(0);
  // The file's lists of inputs and outputs repeat these, as indices or as binding ids by its age.
  if (layer.type == "Input" || layer.type == "Output") {
    std::tie(base, layer.binding) = base.Fields<FlatTable, int32_t>();
  }
  std::tie(layer.index, layer.name) = base.Fields<uint32_t, std::string_view>();
  const auto parse_slots = [&] {
    // Arm NN passes over the slots that an input or an output cannot have.
    if (layer.type != "Input") {
      layer.inputs = ParseInputs(base.Tables(kInputSlots));
    }
    if (layer.type != "Output") {
      for (const FlatTable& slot : NumberedSlots(base.Tables(kOutputSlots))) {
        layer.outputs.push_back(slot.Table(kSlotTensor));
      }
    }
  };
  WithContext(parse_slots, [&] { return Format("layer '{}'", layer.Label()); });
  return layer;
}

void Connect(std::vector<LayerEntry>& layers) {
  std::map<size_t, size_t> positions;
  for (const LayerEntry& layer : layers) {
    Require(positions.emplace(layer.index, positions.size()).second, "two layers have the index {}",
            layer.index);
  }
  for (LayerEntry& layer : layers) {
    for (InputSlot& input : layer.inputs) {
      const auto found = positions.find(input.layer);
      Require(found != positions.end() && input.output < layers[found->second].outputs.size(),
              "layer '{}' reads output {} of layer {}, which does not exist", layer.Label(),
              input.output, input.layer);
      input.layer = found->second;
    }
  }
}

/// It keeps the file's order wherever it can.
std::vector<size_t> OrderBySources(const std::vector<LayerEntry>& layers) {
  std::vector<std::vector<size_t>> readers(layers.size());
  std::vector<size_t> awaited(layers.size());
  std::set<size_t> ready;
  for (size_t position = 0; position < layers.size(); ++position) {
    for (const InputSlot& input : layers[position].inputs) {
      readers[input.layer].push_back(position);
      ++awaited[position];
    }
    if (awaited[position] == 0) {
      ready.insert(position);
    }
  }
  std::vector<size_t> order;
  while (!ready.empty()) {
    order.push_back(*ready.begin());
    ready.erase(ready.begin());
    for (const size_t reader : readers[order.back()]) {
      if (--awaited[reader] == 0) {
        ready.insert(reader);
      }
    }
  }
  for (size_t position = 0; position < layers.size(); ++position) {
    Require(awaited[position] == 0, "layer '{}' depends on a cycle of layers",
            layers[position].Label());
  }
  return order;
}

}  // namespace

Encoding TensorEntry::GetEncoding() const {
  if (!IsInteger(stored.type) || SizeOf(stored.type) > 2) {
    return {stored.type};
  }
  if (scales.size() > 1) {
    return {stored.type, {scales, std::vector<int32_t>(scales.size()), axis}};
  }
  return {stored.type, {scales.empty() ? 1 : scales[0], zero_point}};
}

std::optional<TensorEntry> ParseTensor(const FlatTable& table) {
  constexpr Field<uint8_t> kType{1};
  constexpr Field<float> kScale{2, 1};
  constexpr Field<int32_t> kZeroPoint{3};
  constexpr int kScales = 4;
  constexpr Field<uint32_t> kAxis{5};
  if (table.FieldCount() == 0) {
    return std::nullopt;
  }
  TensorEntry tensor{{ParseType(table.Get(kType)), ParseShape(table)}};
  if (tensor.stored.type == DataType::Float32 && !tensor.stored.shape.HasRank() &&
      table.Get(kDimensionality) == Dimensionality::Specified) {
    return std::nullopt;
  }
  if (IsInteger(tensor.stored.type)) {
    tensor.scales = table.List<float>(kScales);
    // In older releases, a scale that was never set is 0.
    if (tensor.scales.empty() && table.Get(kScale) != 0) {
      tensor.scales = {table.Get(kScale)};
    }
    tensor.zero_point = table.Get(kZeroPoint);
    tensor.axis = static_cast<int>(std::min<uint32_t>(table.Get(kAxis), Shape::kMaxRank));
  }
  return tensor;
}

ConstantEntry ParseConstant(const FlatTable& table) {
  // The union's members are vectors of 1, 2, 4 and 8 bytes.
  const auto [info, tag, data] = table.Fields<FlatTable, uint8_t, FlatTable>();
  const std::optional<TensorEntry> tensor = ParseTensor(info);
  Require(tensor && tensor->stored.shape.IsKnown(), "a constant is missing, or has no shape");
  // Release 20.08 writes the bytes of a QAsymmS8 constant, and leaves out their tag.
  const bool is_untagged = tag == 0 && tensor->stored.type == DataType::Int8;
  Require(is_untagged || (tag >= 1 && tag <= 4), "a constant has no data");
  return {*tensor, data.Bytes(0, is_untagged ? 1 : size_t{1} << (tag - 1))};
}

std::string LayerEntry::Label() const {
  return name.empty() ? Format("{}_{}", type, index) : name;
}

Model ParseModel(const ModelBytes& bytes) {
  constexpr Field<uint32_t> kWeightsLayout{1};
  const auto [layers, input_ids, output_ids, versions] =
      FlatTable::Root(bytes).Fields<FlatTables, Unread, Unread, FlatTable>();
  Model model;
  RequireOperatorCount(layers.size());
  for (const FlatTable& layer : layers) {
    model.layers.push_back(ParseLayer(layer));
  }
  Connect(model.layers);
  model.order = OrderBySources(model.layers);
  const uint32_t layout = versions.Get(kWeightsLayout);
  RequireSupported(layout <= 1, "version {} of the layout of weights is not supported", layout);
  model.has_old_depthwise_weights = layout == 0;
  return model;
}

}  // namespace tenon::armnn
