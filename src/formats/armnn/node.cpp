#include "formats/armnn/node.h"

#include <algorithm>
#include <cmath>
#include <utility>

#include "graph/evaluation.h"
#include "tenon/ops/conversion.h"

namespace tenon::armnn {

Term ToChannelsLast(const Term& x, Layout layout) {
  return layout == Layout::ChannelsFirst ? x.MoveAxis(1, -1) : x;
}

Term FromChannelsLast(const Term& x, Layout layout) {
  return layout == Layout::ChannelsFirst ? x.MoveAxis(-1, 1) : x;
}

Term Convert(const Term& x, const Encoding& encoding) {
  const TensorInfo& info = x->Info();
  if (info.GetEncoding() == encoding) {
    return x;
  }
  Require((info.type == DataType::Bool) == (encoding.type == DataType::Bool),
          "{} stands where {} is due", info.type, encoding.type);
  if (encoding.quantization) {
    return x.Apply(ops::Quantize{encoding});
  }
  return x.Dequantized().Cast(encoding.type);
}

Term Real(const Term& x) {
  return Convert(x, {DataType::Float32});
}

Term Relabel(const Term& x, const Encoding& encoding) {
  Require(x.Type() == encoding.type, "{} stands where {} is due", x.Type(), encoding.type);
  return x.Reinterpret(encoding);
}

Term AtLeastVector(const Term& x) {
  return ShapeOf(x) == Shape() ? x.Reshape({1}) : x;
}

Term InUnitsOfSums(const Term& bias, const std::vector<float>& scales, const Quantization& data,
                   const Quantization& weights) {
  // Far more than the rounding of a scale to float32.
  constexpr double kTolerance = 1e-5;
  const int64_t count = std::ssize(scales);
  Require(count <= 1 || !weights.IsPerAxis() || count == weights.Count(),
          "the bias has {} scales, and the weights have {}", count, weights.Count());
  std::vector<float> ratios;
  for (int64_t channel = 0; count > 0 && channel < std::max(count, weights.Count()); ++channel) {
    ratios.push_back(scales[count == 1 ? 0 : channel] / (data.Scale() * weights.Scale(channel)));
  }
  if (std::ranges::all_of(ratios, [](float ratio) { return std::abs(ratio - 1) < kTolerance; })) {
    return bias;
  }
  const Term factors = bias.Builder().Floats(ratios);
  const Term sums = bias.Cast(DataType::Float64) * factors.Cast(DataType::Float64);
  return sums.Apply(Round).Cast(bias.Type());
}

Node::Node(Graph& graph, const Reading& reading, const LayerEntry& entry,
           std::vector<Operand> inputs)
    : Lowering(graph),
      reading_(reading),
      entry_(entry),
      inputs_(std::move(inputs)),
      inputs_read_(inputs_.size()) {
  for (const FlatTable& output : entry.outputs) {
    outputs_.push_back(ParseTensor(output));
  }
}

const Operand& Node::InputOperand(int slot) {
  Require(slot < InputCount(), "input {} is missing", slot);
  inputs_read_[slot] = true;
  return inputs_[slot];
}

Shape Node::WrittenShape(int slot) {
  const Operand& input = InputOperand(slot);
  if (!reading_.is_reshaped) {
    return ShapeOf(input.value);
  }
  return input.declared ? input.declared->stored.shape : Shape::Unranked();
}

const std::optional<TensorEntry>& Node::Output(int slot) const {
  Require(slot < OutputCount(), "output {} is missing", slot);
  return outputs_[slot];
}

Shape Node::OutputShape() const {
  const std::optional<TensorEntry>& output = Output();
  return output ? output->stored.shape : Shape::Unranked();
}

Encoding Node::OutputEncoding(int slot, int like) {
  const std::optional<TensorEntry>& output = Output(slot);
  return output ? output->GetEncoding() : InputOperand(like).value->Info().GetEncoding();
}

Operand Node::Stored(const FlatTable& table) {
  const ConstantEntry constant = ParseConstant(table);
  TensorInfo info = constant.tensor.stored;
  info.quantization = constant.tensor.GetEncoding().quantization;
  CheckInfo(info);
  return {AddConstant(reading_.bytes.ConstantAt(info, constant.data)), constant.tensor};
}

Term Node::Plain(const ConstantEntry& constant) {
  return AddConstant(reading_.bytes.ConstantAt(constant.tensor.stored, constant.data));
}

int Node::Choice(int id, size_t count, std::string_view what, uint8_t fallback) const {
  const int number = Descriptor().Get(Field{id, fallback});
  RequireSupported(std::cmp_less(number, count), "{} number {} is not supported", what, number);
  return number;
}

Layout Node::ReadLayout(int id, Layout fallback) const {
  // NHWC, NCHW, NDHWC and NCDHW.
  return static_cast<Layout>(Choice(id, 4, "data layout", static_cast<uint8_t>(fallback)) % 2);
}

Term Node::Compute(const Operator& op, Values inputs) {
  const TensorInfo& input = inputs[0]->Info();
  const Encoding output = OutputEncoding();
  RequireSupported(
      input.quantization ? output.quantization.Count() == 1 : input.GetEncoding() == output,
      "an input of {} with an output of {} is not supported", input.type, output.type);
  return Add(op, std::move(inputs), output);
}

void Node::RequireAllRead(int fields) const {
  const FlatTable descriptor = fields > 0 ? Descriptor() : FlatTable();
  const int count = descriptor.FieldCount();
  for (int id = fields; id < count; ++id) {
    RequireSupported(!descriptor.Has(id), "field {} of its descriptor is not supported", id);
  }
  for (int slot = 0; slot < InputCount(); ++slot) {
    Require(inputs_read_[slot], "it takes no input {}", slot);
  }
}

}  // namespace tenon::armnn
