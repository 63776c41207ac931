#include "commands/kernel_samples.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <random>
#include <utility>

#include "reports/text.h"
#include "tenon/ops.h"

namespace tenon::cli {
namespace {

using enum DataType;

/// Normal values reach about this many steps of an 8-bit type.
constexpr float kSteps = 20;

Encoding EncodingOf(DataType type, float size = 1) {
  const float steps = type == Int16 ? 256 * kSteps : type == Int4 ? 2 : kSteps;
  return {type,
          IsFloat(type) ? Quantization() : Quantization(size / steps, type == UInt8 ? 120 : 0)};
}

/// Normal numbers, as trained weights are: some kernels are slower on large bytes.
Tensor Random(DataType type, const Shape& shape, std::mt19937& random) {
  const Quantization quantization = EncodingOf(type).quantization;
  Tensor tensor({type, shape, quantization});
  std::normal_distribution<float> normal;
  void* data = tensor.MutableView().MutableData();
  for (int64_t index = 0; index < shape.ElementCount(); ++index) {
    const float value = std::clamp(normal(random), -3.5F, 3.5F);
    const int64_t code = std::lround(value / quantization.Scale()) + quantization.ZeroPoint();
    if (type == Float32) {
      static_cast<float*>(data)[index] = value;
    } else if (type == Int16) {
      static_cast<int16_t*>(data)[index] = static_cast<int16_t>(code);
    } else {
      static_cast<uint8_t*>(data)[index] = static_cast<uint8_t>(code);
    }
  }
  return tensor;
}

class Sampler {
 public:
  explicit Sampler(int64_t odd) : odd_(odd) {}

  std::vector<KernelSample> All() && {
    for (const DataType weights : {Float32, Float16, Int8, Int4}) {
      AddProducts(Float32, weights);
    }
    for (const auto& [data, weights] :
         {std::pair(Int8, Int8), {UInt8, UInt8}, {Int16, Int8}, {Int16, Int16}}) {
      AddProducts(data, weights);
    }
    for (const DataType type : {Float32, Int8}) {
      AddOtherConvolutions(type);
      AddPasses(type);
    }
    AddSequences();
    return std::move(samples_);
  }

 private:
  static ops::Convolution Sliding(int64_t stride, int64_t groups = 1) {
    return {{.strides = {stride, stride}, .padding = ops::Padding::SameUpper}, groups};
  }

  Shape Image(int64_t side, int64_t channels) const {
    return {1, side + odd_, side + odd_, channels};
  }

  void Describe(const Tensor& tensor) {
    next_.operands += Format("{}{}", next_.operands.empty() ? "" : ", ",
                             ToString(TensorInfo{tensor.Info().type, tensor.Info().shape}));
  }

  TensorId Input(DataType type, const Shape& shape) {
    const Tensor& values = next_.inputs.emplace_back(Random(type, shape, random_));
    Describe(values);
    return next_.network.AddInput(Format("input{}", next_.inputs.size()), values.Info());
  }

  TensorId Constant(DataType type, const Shape& shape) {
    const Tensor values = Random(type, shape, random_);
    Describe(values);
    return next_.network.AddConstant(values.View());
  }

  void Finish(const Operator& op, const std::vector<TensorId>& inputs,
              const std::optional<Encoding>& output = std::nullopt) {
    next_.network.AddOutput("result", next_.network.AddLayer(op, inputs, {.output = output})[0]);
    samples_.push_back(std::exchange(next_, {}));
  }

  /// Output channels come first in the weights. Float16 ones are given as float32.
  void AddProduct(const Operator& op, DataType type, const Shape& data, DataType weights_type,
                  const Shape& weights) {
    const int64_t depth = weights.ElementCount() / weights[0];
    next_.is_product = true;
    next_.float16_storage = weights_type == Float16;
    Finish(op,
           {Input(type, data), Constant(next_.float16_storage ? Float32 : weights_type, weights)},
           EncodingOf(type, std::sqrt(static_cast<float>(depth))));
  }

  void AddProducts(DataType type, DataType weights) {
    const ops::MatMul product{.transpose_b = true};
    const int64_t depth = 256 + odd_;
    const int64_t channels = 64 + odd_;
    AddProduct(product, type, {48 + odd_, depth}, weights, {128 + odd_, depth});
    AddProduct(product, type, {1, depth}, weights, {256 + odd_, depth});
    AddProduct(Sliding(2), type, Image(16, channels), weights, {channels, 3, 3, channels});
    if (type == Float32 && weights != Float32) {
      return;
    }
    for (const auto& [side, stride] : {std::pair(3, 1), {3, 2}, {5, 1}}) {
      AddProduct(Sliding(stride, channels), type, Image(32, channels), weights,
                 {channels, side, side, 1});
    }
  }

  void AddOtherConvolutions(DataType type) {
    const int64_t channels = 64 + odd_;
    AddProduct(Sliding(1), type, {1, 8, 8, 2 * channels}, type, {channels, 3, 3, 2 * channels});
    AddProduct(Sliding(1), type, Image(24, channels), type, {channels, 3, 3, channels});
    AddProduct(Sliding(1), type, Image(24, channels), type, {2, 1, 1, channels});
    AddProduct(Sliding(1, 16), type, Image(16, 64), type, {64, 3, 3, 4});
    for (const int64_t groups : {int64_t{1}, channels}) {
      AddProduct(ops::TransposedConvolution{{.strides = {2, 2}}, groups}, type, Image(8, channels),
                 type, {channels, 2, 2, channels / groups});
    }
  }

  void AddPasses(DataType type) {
    const Shape image = Image(16, 64 + odd_);
    const std::vector<Operator> operators = {
        ops::Clamp{0, 6},
        ops::Unary{ops::UnaryFunction::Sigmoid},
        ops::Unary{ops::UnaryFunction::Tanh},
        ops::Unary{ops::UnaryFunction::Gelu},
        ops::Softmax{},
        ops::Pooling{ops::PoolingFunction::Max, {3, 3}, {.strides = {2, 2}}},
        ops::Pooling{ops::PoolingFunction::Average, {image[1], image[2]}},
        ops::ArgReduce{},
        ops::Transpose{{0, 3, 1, 2}}};
    for (const Operator& op : operators) {
      Finish(op, {Input(type, image)});
    }
    for (const auto function : {ops::BinaryFunction::Add, ops::BinaryFunction::Multiply}) {
      Finish(ops::Binary{function}, {Input(type, image), Input(type, image)}, EncodingOf(type, 2));
    }
    Finish(type == Float32 ? Operator(ops::Quantize{EncodingOf(Int8)}) : ops::Dequantize{},
           {Input(type, image)});
    const std::vector<int64_t> size = {32, 32};
    Finish(ops::Resize{{1, 2}, ops::Interpolation::Linear},
           {Input(type, image), {}, {}, next_.network.AddConstant(TensorView(size.data(), {2}))});
  }

  /// Attention and normalization are written as their layers, which `Compile` then joins.
  void AddSequences() {
    const Shape heads{2, 64 + odd_, 64 + odd_};
    Network& network = next_.network;
    const TensorId scores = network.Add(ops::MatMul{.transpose_b = true},
                                        {Input(Float32, heads), Input(Float32, heads)});
    next_.is_product = true;
    Finish(ops::MatMul{}, {network.Add(ops::Softmax{}, {scores}), Input(Float32, heads)});

    const int64_t last_axis = -1;
    const float epsilon = 1e-5F;
    const TensorId x = Input(Float32, {32 + odd_, 384 + odd_});
    const TensorId mean_square =
        network.Add(ops::Reduce{ops::ReduceFunction::Mean, true},
                    {network.Add(ops::Binary{ops::BinaryFunction::Multiply}, {x, x}),
                     network.AddConstant(TensorView(&last_axis, {1}))});
    const TensorId raised =
        network.Add(ops::Binary{ops::BinaryFunction::Add},
                    {mean_square, network.AddConstant(TensorView(&epsilon, Shape{}))});
    Finish(ops::Binary{ops::BinaryFunction::Divide},
           {x, network.Add(ops::Unary{ops::UnaryFunction::Sqrt}, {raised})});

    // Two steps, since weights this large would magnify each step's rounding in the next.
    const int64_t units = 64 + odd_;
    const std::vector<std::pair<Operator, int>> cells = {
        {ops::Rnn{}, 1}, {ops::Gru{}, 3}, {ops::Lstm{}, 4}};
    for (const auto& [cell, gates] : cells) {
      next_.is_product = true;
      Finish(cell,
             {Input(Float32, {2, 8, gates * units}), Constant(Float32, {gates * units, units})});
    }
  }

  int64_t odd_;
  std::mt19937 random_{0};  // NOLINT(cert-msc*,bugprone-random-generator-seed): runs should repeat
  KernelSample next_;
  std::vector<KernelSample> samples_;
};

}  // namespace

std::vector<KernelSample> KernelSamples(int64_t odd) {
  return Sampler(odd).All();
}

}  // namespace tenon::cli
