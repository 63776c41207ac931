#include "support/networks.h"

#include <algorithm>
#include <stdexcept>

namespace tenon::testing {
namespace {

Network Applying(ops::UnaryFunction function) {
  Network network;
  network.AddOutput("y", network.Add(ops::Unary{function}, {network.AddInput("x", Floats({2}))}));
  return network;
}

}  // namespace

TensorId AddConvolution(Network& network, TensorId input, int64_t channels,
                        const std::string& name) {
  const auto seed = static_cast<uint32_t>(network.Layers().size());
  Tensor weights = RandomTensor(Floats({channels, 3, 3, network.GetInfo(input).shape[3]}), seed);
  for (float& weight : weights.MutableView().AsMutable<float>()) {
    weight /= 4;
  }
  const Tensor bias = RandomTensor(Floats({channels}), seed + 100);
  return network.Add(ops::Convolution{.window = {.padding = ops::Padding::SameUpper}},
                     {input, network.AddConstant(weights.View()), network.AddConstant(bias.View())},
                     {.name = name});
}

Network SmallConvolutionalNetwork(const Shape& image) {
  Network network;
  const TensorId x = network.AddInput("image", Floats(image));
  const TensorId stem =
      network.Add(kRelu, {AddConvolution(network, x, 8, "stem")}, {.name = "stem_relu"});
  const TensorId sum = network.Add(ops::Binary{}, {AddConvolution(network, stem, 8, "body"), stem},
                                   {.name = "residual"});
  const TensorId left = AddConvolution(network, sum, 5, "left");
  const TensorId right = AddConvolution(network, sum, 7, "right");
  const TensorId joined = network.Add(ops::Concat{-1}, {left, right}, {.name = "join"});
  network.AddOutput("scores", network.Add(ops::Flatten{}, {joined}, {.name = "flatten"}));
  return network;
}

Network SteeredNetwork() {
  const TensorInfo flag{DataType::Bool};
  Network body;
  body.AddInput("i", {DataType::Int64});
  const TensorId carried = body.AddInput("x", Floats({2}));
  body.AddOutput("more", body.AddConstant(MakeTensor<bool>({}, {true}).View()));
  body.AddOutput("x", body.Add(ops::Binary{ops::BinaryFunction::Add}, {carried, carried}));
  body.AddOutput("before", carried);

  Network network;
  const TensorId sum = network.Add(
      ops::Binary{ops::BinaryFunction::Add},
      {network.AddState("kept", Tensor(Floats({2})).View()), network.AddInput("x", Floats({2}))});
  const TensorId doubled = network.Add(
      ops::Loop{body, 1}, {network.AddConstant(Integers({3}).View()),
                           network.AddConstant(MakeTensor<bool>({}, {true}).View()), sum});
  network.UpdateState("kept", doubled);
  const ops::If branch{Applying(ops::UnaryFunction::Negate), Applying(ops::UnaryFunction::Abs)};
  network.AddOutput("y", network.Add(branch, {network.AddInput("negate", flag), doubled, doubled}));
  return network;
}

std::vector<Tensor> RunOnce(const Engine& engine, const std::vector<Tensor>& inputs) {
  Context context = engine.CreateContext();
  for (size_t index = 0; index < inputs.size(); ++index) {
    context.SetInput(index, inputs[index].View());
  }
  context.Run();
  std::vector<Tensor> outputs;
  outputs.reserve(engine.Outputs().size());
  for (const Port& port : engine.Outputs()) {
    outputs.emplace_back(context.Output(port.name));
  }
  return outputs;
}

std::vector<Tensor> RunOnce(const Network& network, const std::vector<Tensor>& inputs,
                            const CompileOptions& options) {
  return RunOnce(Compile(network, options), inputs);
}

std::vector<Tensor> Expected(const Network& network, const std::vector<Tensor>& inputs) {
  return RunOnce(network, inputs, {.backends = {"reference"}, .optimize = false});
}

PlacedLayer PlaceOf(const Engine& engine, const std::string& layer) {
  const std::vector<PlacedLayer>& layers = engine.GetPlacement().layers;
  const auto found = std::ranges::find(layers, layer, &PlacedLayer::name);
  if (found == layers.end()) {
    throw std::logic_error("no layer named " + layer);
  }
  return *found;
}

std::vector<std::string> WorkDone(Context& context) {
  context.SetProfiling(true);
  context.Run();
  context.SetProfiling(false);
  std::vector<std::string> work;
  for (const ProfileEvent& event : context.TakeProfile()) {
    if (event.kind == ProfileEvent::Kind::Workload) {
      work.push_back(event.op);
    }
  }
  return work;
}

}  // namespace tenon::testing
