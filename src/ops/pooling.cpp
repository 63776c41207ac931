#include "tenon/ops/pooling.h"

#include <cmath>
#include <limits>

#include "base/arithmetic.h"
#include "ops/elements.h"
#include "ops/strided_walk.h"
#include "ops/validation.h"
#include "tenon/backend/geometry.h"
#include "tenon/backend/quantized.h"

namespace tenon {
namespace {

constexpr auto kPoolingNames = std::to_array<std::string_view>({"MaxPooling", "AveragePooling"});

/// The elements of one channel under one position of the window.
struct Patch {
  const WindowGeometry& geometry;
  std::array<int64_t, 3> position;
  std::array<TapRange, 3> taps;
  /// The index of the image's first element in this channel.
  int64_t first;
  int64_t channels;

  /// Calls `visit` with the index of each element.
  template <class Visit>
  void ForEach(const Visit& visit) const {
    const auto& [outer, middle, inner] = geometry.axes;
    for (int64_t i = taps[0].begin; i < taps[0].end; ++i) {
      for (int64_t j = taps[1].begin; j < taps[1].end; ++j) {
        const int64_t row =
            outer.Source(position[0], i) * middle.input + middle.Source(position[1], j);
        for (int64_t k = taps[2].begin; k < taps[2].end; ++k) {
          visit(first + (row * inner.input + inner.Source(position[2], k)) * channels);
        }
      }
    }
  }
};

/// Calls `pool` with the index of each result, and its patch.
template <class Pool>
void ForEachPatch(const ops::Pooling& pooling, const Shape& data, const Pool& pool) {
  const WindowGeometry geometry = ResolveWindow(pooling, data);
  const auto& [outer, middle, inner] = geometry.axes;
  const int64_t channels = data[data.Rank() - 1];
  const int64_t image_size = DenseStrides(data)[0];
  const Shape positions{data[0], outer.output, middle.output, inner.output};
  StridedWalk walk(positions);
  for (int64_t left = positions.ElementCount(); left > 0; --left, walk.Next()) {
    Patch patch{geometry, {}, {}, walk.Position(0) * image_size, channels};
    for (int axis = 0; axis < WindowGeometry::kMaxRank; ++axis) {
      patch.position[axis] = walk.Position(axis + 1);
      patch.taps[axis] = geometry.axes[axis].TapsInData(patch.position[axis]);
    }
    for (int64_t channel = 0; channel < channels; ++channel, ++patch.first) {
      pool(walk.Offset() * channels + channel, patch);
    }
  }
}

/// The index of the first NaN or else the first maximum, or -1 if the patch is all padding.
int64_t FindMaximum(const ElementReader& reader, const Patch& patch) {
  int64_t best = -1;
  double largest = 0;
  patch.ForEach([&](int64_t index) {
    const double value = reader.Stored(index);
    if (best < 0 || value > largest || (std::isnan(value) && !std::isnan(largest))) {
      best = index;
      largest = value;
    }
  });
  return best;
}

/// The divisor of an average. It is at least 1, so that a patch of padding alone gives zero.
int64_t CountAveraged(const ops::Pooling& pooling, const Patch& patch) {
  int64_t count = 1;
  for (int axis = 0; axis < patch.geometry.rank; ++axis) {
    const TapRange taps = pooling.count_padding
                              ? patch.geometry.axes[axis].TapsInPadding(patch.position[axis])
                              : patch.taps[axis];
    count *= taps.Count();
  }
  return std::max<int64_t>(count, 1);
}

int64_t KernelSize(const ops::Pooling& pooling) {
  int64_t size = 1;
  for (const int64_t length : pooling.kernel) {
    size = CheckedMultiply(size, length);
  }
  return size;
}

Shape PooledShape(const ops::Pooling& pooling, const TensorInfo& data) {
  RequireEnumerator(pooling.function, ops::PoolingFunction::Average, "pooling function");
  RequireNumbers(data);
  RequireWholeTensorScale(data);
  RequireSupported(IsFloat(data.type) || SizeOf(data.type) <= 4, "pooling of {} is not supported",
                   data.type);
  const WindowGeometry geometry = ResolveWindow(pooling, data.shape);
  KernelSize(pooling);
  const Shape shape = data.shape.HasRank() ? data.shape : Shape::OfRank(geometry.rank + 2);
  return geometry.OutputShape(shape[0], shape[geometry.rank + 1]);
}

std::vector<TensorInfo> InferPooling(const Operator& op, const Operands& inputs) {
  const auto& pooling = op.As<ops::Pooling>();
  const TensorInfo& data = inputs[0].Info();
  const Shape shape = PooledShape(pooling, data);
  RequireSupported(pooling.function == ops::PoolingFunction::Max || !IsExact(data),
                   "average pooling of {} needs a quantization", data.type);
  return {WithShape(data, shape)};
}

void PoolMaximum(const ops::Pooling& pooling, const TensorView& input,
                 const MutableTensorView& output) {
  const ElementReader reader(input);
  const ElementWriter writer(output);
  const bool same_encoding = input.Info().GetEncoding() == output.Info().GetEncoding();
  ForEachPatch(pooling, input.GetShape(), [&](int64_t index, const Patch& patch) {
    const int64_t best = FindMaximum(reader, patch);
    if (best < 0) {
      writer.SetReal(index, -std::numeric_limits<double>::infinity());
    } else if (same_encoding) {
      writer.SetStored(index, reader.Stored(best));
    } else {
      writer.SetReal(index, reader.Real(best));
    }
  });
}

void PoolAverage(const ops::Pooling& pooling, const TensorView& input,
                 const MutableTensorView& output) {
  const ElementReader reader(input);
  const ElementWriter writer(output);
  ForEachPatch(pooling, input.GetShape(), [&](int64_t index, const Patch& patch) {
    const int64_t count = CountAveraged(pooling, patch);
    if (reader.IsQuantized() && writer.IsQuantized()) {
      int64_t sum = 0;
      patch.ForEach([&](int64_t source) { sum = WrappingAdd(sum, reader.Centered(source)); });
      const float ratio = quantized::MeanRatio(reader.Scale(0), writer.Scale(index), count);
      writer.SetSteps(index, quantized::ScaledSteps(sum, ratio));
    } else {
      double sum = 0;
      patch.ForEach([&](int64_t source) { sum += reader.Real(source); });
      writer.SetReal(index, sum / static_cast<double>(count));
    }
  });
}

void EvaluatePooling(const Operator& op, const Operands& inputs,
                     std::span<const MutableTensorView> outputs) {
  const auto& pooling = op.As<ops::Pooling>();
  if (pooling.function == ops::PoolingFunction::Max) {
    PoolMaximum(pooling, inputs[0], outputs[0]);
  } else {
    PoolAverage(pooling, inputs[0], outputs[0]);
  }
}

int64_t CountPooling(const Operator& op, const Operands& /*inputs*/,
                     std::span<const TensorInfo> outputs) {
  const auto* indices = op.If<ops::MaxPoolingIndices>();
  const int64_t kernel = KernelSize(indices != nullptr ? indices->pooling : op.As<ops::Pooling>());
  int64_t count = 0;
  const bool overflows = __builtin_mul_overflow(outputs[0].shape.ElementCount(), kernel, &count);
  return overflows ? std::numeric_limits<int64_t>::max() : count;
}

std::string DescribePooling(const Operator& op) {
  return std::string(EntryFor(kPoolingNames, op.As<ops::Pooling>().function));
}

std::vector<TensorInfo> InferIndices(const Operator& op, const Operands& inputs) {
  const ops::Pooling& pooling = op.As<ops::MaxPoolingIndices>().pooling;
  Require(pooling.function == ops::PoolingFunction::Max, "only max pooling has indices");
  return {{DataType::Int64, PooledShape(pooling, inputs[0].Info())}};
}

int64_t ToColumnMajor(const WindowGeometry& geometry, int64_t pixel) {
  const auto& [outer, middle, inner] = geometry.axes;
  const int64_t row = pixel / inner.input;
  return (pixel % inner.input * middle.input + row % middle.input) * outer.input +
         row / middle.input;
}

void EvaluateIndices(const Operator& op, const Operands& inputs,
                     std::span<const MutableTensorView> outputs) {
  const auto& indices = op.As<ops::MaxPoolingIndices>();
  const ElementReader reader(inputs[0]);
  const ElementWriter writer(outputs[0]);
  ForEachPatch(indices.pooling, inputs[0].GetShape(), [&](int64_t index, const Patch& patch) {
    const int64_t best = FindMaximum(reader, patch);
    if (best < 0) {
      return writer.SetInteger(index, -1);
    }
    const int64_t pixel = (best - patch.first) / patch.channels;
    writer.SetInteger(index, indices.column_major ? ToColumnMajor(patch.geometry, pixel) : pixel);
  });
}

}  // namespace

const OperatorDefinition& ops::Pooling::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "Pooling",
                                                  .can_requantize = true,
                                                  .infer = InferPooling,
                                                  .evaluate = EvaluatePooling,
                                                  .count_operations = CountPooling,
                                                  .describe = DescribePooling};
  return kDefinition;
}

const OperatorDefinition& ops::MaxPoolingIndices::Definition() {
  static constexpr OperatorDefinition kDefinition{.name = "MaxPoolingIndices",
                                                  .infer = InferIndices,
                                                  .evaluate = EvaluateIndices,
                                                  .count_operations = CountPooling};
  return kDefinition;
}

}  // namespace tenon
