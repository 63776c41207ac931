#include "passes/match.h"
#include "passes/rewrites.h"
#include "tenon/backend/fused_ops.h"
#include "tenon/ops/reduction.h"
#include "tenon/ops/reshaping.h"

namespace tenon {
namespace {

using ops::UnaryFunction;

/// Walks back from a result. Whatever else uses a value on the way keeps its layers.
class NormalizationFinder {
 public:
  explicit NormalizationFinder(int rank) : rank_(rank) {}

  /// Whether `y` is data over its deviation, or times the reciprocal of that.
  bool Find(const Value* y) {
    if (const Layer* quotient = Binary(y, Divide)) {
      const Layer* root = Unary(quotient->Input(1), UnaryFunction::Sqrt);
      return root != nullptr && IsOverVariance(quotient->Input(0), root->Input(0));
    }
    const Layer* product = Binary(y, Multiply);
    for (int slot = 0; product != nullptr && slot < 2; ++slot) {
      if (const Value* variance = UnderReciprocalRoot(product->Input(slot))) {
        return IsOverVariance(product->Input(1 - slot), variance);
      }
    }
    return false;
  }

  const Value* data = nullptr;
  ops::Normalize op{};
  /// The outermost comes first.
  std::vector<const Layer*> layers;

 private:
  const Layer* Note(const Layer* layer) {
    if (layer != nullptr) {
      layers.push_back(layer);
    }
    return layer;
  }
  const Layer* Binary(const Value* value, ops::BinaryFunction function) {
    return Note(match::Step<ops::Binary>(value, function));
  }
  const Layer* Unary(const Value* value, UnaryFunction function) {
    return Note(match::Step<ops::Unary>(value, function));
  }

  /// The x in 1 / sqrt(x), or null.
  const Value* UnderReciprocalRoot(const Value* value) {
    const Layer* root = Unary(value, UnaryFunction::ReciprocalSqrt);
    if (const Layer* reciprocal = Unary(value, UnaryFunction::Reciprocal)) {
      root = Unary(reciprocal->Input(0), UnaryFunction::Sqrt);
    } else if (const Layer* quotient = Binary(value, Divide)) {
      root = match::Scalar(quotient->Input(0), rank_) == 1.0F
                 ? Unary(quotient->Input(1), UnaryFunction::Sqrt)
                 : nullptr;
    }
    return root != nullptr ? root->Input(0) : nullptr;
  }

  /// What `value` is the mean of along the last axis, or null.
  const Value* UnderMean(const Value* value) {
    const Layer* mean = Note(match::Step<ops::Reduce>(value, ops::ReduceFunction::Mean));
    const std::optional<int> axis = mean != nullptr ? match::OnlyAxis(*mean) : std::nullopt;
    const bool is_last = value->Info().shape.Rank() == rank_ && (axis == -1 || axis == rank_ - 1);
    return is_last ? mean->Input(0) : nullptr;
  }

  /// The x in x - mean(x), for a layer of two such operands, or null.
  const Value* UnderCentering(const Layer* difference) {
    return difference != nullptr && UnderMean(difference->Input(1)) == difference->Input(0)
               ? difference->Input(0)
               : nullptr;
  }

  const Value* UnderSquare(const Value* value) {
    if (const Layer* power = Binary(value, Power)) {
      return match::Scalar(power->Input(1), rank_) == 2.0F ? power->Input(0) : nullptr;
    }
    const Layer* product = Binary(value, Multiply);
    return product != nullptr && product->Input(0) == product->Input(1) ? product->Input(0)
                                                                        : nullptr;
  }

  bool IsOverVariance(const Value* numerator, const Value* variance) {
    const Layer* sum = Binary(variance, Add);
    const int slot = sum != nullptr && match::Scalar(sum->Input(0), rank_) ? 0 : 1;
    const auto epsilon = sum != nullptr ? match::Scalar(sum->Input(slot), rank_) : std::nullopt;
    const Value* squares = epsilon ? UnderMean(sum->Input(1 - slot)) : nullptr;
    if (squares == nullptr) {
      return false;
    }
    op.epsilon = *epsilon;
    const Value* squared = UnderSquare(squares);
    const size_t count = layers.size();
    data = UnderCentering(Binary(numerator, Subtract));
    op.centers = data != nullptr;
    if (!op.centers) {
      layers.resize(count);
      data = numerator;
      return squared == numerator;
    }
    return squared == numerator ||
           data == UnderCentering(squared != nullptr ? Binary(squared, Subtract)
                                                     : Binary(squares, SquaredDifference));
  }

  int rank_;
};

}  // namespace

void RecognizeNormalization(Graph& graph, const Layer& layer) {
  const Value* y = layer.Output();
  const int rank = y->Info().shape.Rank();
  NormalizationFinder found(rank);
  if (!layer.Op().Is<ops::Binary>() || y->Info().type != DataType::Float32 || rank < 1 ||
      !found.Find(y)) {
    return;
  }
  std::vector<const Value*> inputs{found.data};
  for (const ops::BinaryFunction function : {Multiply, Add}) {
    inputs.push_back(match::NextChannelConstant(y, function));
    if (inputs.back() != nullptr) {
      found.layers.push_back(y->SoleConsumer());
      y = y->SoleConsumer()->Output();
    }
  }
  graph.BeginRewrite(found.layers);
  for (const Value*& vector : std::span(inputs).subspan(1)) {
    vector =
        vector != nullptr ? graph.Add(ops::Reshape{}, {vector, graph.AddIntegers({-1})}) : nullptr;
  }
  graph.ReplaceUses(y, graph.Add(found.op, inputs));
}

}  // namespace tenon
