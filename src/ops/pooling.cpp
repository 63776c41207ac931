#include "tenon/ops/pooling.h"

#include <limits>

#include "base/arithmetic.h"
#include "ops/generic_reducer.h"
#include "ops/pooling_windows.h"
#include "ops/validation.h"
#include "tenon/backend/geometry.h"

namespace tenon {
namespace {

constexpr auto kPoolingNames = std::to_array<std::string_view>({"MaxPooling", "AveragePooling"});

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

PoolingWindows DenseWindows(const ops::Pooling& pooling, const TensorInfo& input,
                            const TensorInfo& output) {
  return {pooling, input, DenseStrides(input.shape), output, DenseStrides(output.shape)};
}

void EvaluatePooling(const Operator& op, const Operands& inputs,
                     std::span<const MutableTensorView> outputs) {
  const auto& pooling = op.As<ops::Pooling>();
  const TensorInfo& input = inputs[0].Info();
  const TensorInfo& output = outputs[0].Info();
  const bool is_max = pooling.function == ops::PoolingFunction::Max;
  // Within one encoding, the maximum keeps its stored value.
  const GenericReducer reducer = is_max && input.GetEncoding() == output.GetEncoding()
                                     ? GenericReducer({input.type}, {output.type})
                                     : GenericReducer(input, output, /*saturates=*/true);
  const PoolingWindows windows = DenseWindows(pooling, input, output);
  auto* const results = static_cast<std::byte*>(outputs[0].MutableData());
  windows.Run(inputs[0].Data(), results, 0, windows.Lines(),
              [&](WindowReduction reduction, const WindowSpans& spans) {
                const int64_t offset = static_cast<std::byte*>(reduction.output) - results;
                reduction.output = results;
                reducer.Run(reduction, CountAveraged(spans),
                            offset / static_cast<int64_t>(SizeOf(output.type)));
              });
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

void EvaluateIndices(const Operator& op, const Operands& inputs,
                     std::span<const MutableTensorView> outputs) {
  const auto& indices = op.As<ops::MaxPoolingIndices>();
  const PoolingWindows windows = DenseWindows(indices.pooling, inputs[0].Info(), outputs[0].Info());
  windows.Run(inputs[0].Data(), outputs[0].MutableData(), 0, windows.Lines(),
              MaximumFinder(indices, inputs[0].Info(), windows));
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
