// Matrix products.
#include "tenon/ops/matmul.h"

#include "formats/onnx/node.h"

namespace tenon::onnx {
namespace {

using enum ops::BinaryFunction;

Values ReadMatMul(Node& node) {
  return {node.Add(ops::MatMul{}, {node.Input(0), node.Input(1)})};
}

const Value* Scaled(Node& node, const Value* x, float factor) {
  RequireSupported(factor == 1 || IsFloat(TypeOf(x)),
                   "alpha and beta other than 1 are not supported for {}", TypeOf(x));
  return factor == 1 ? x : node.Binary(Multiply, x, factor);
}

/// Whether `c` has one value for each column of the product, the same in every row.
bool IsBias(const Value* c, const Value* b, bool transpose_b) {
  const int64_t columns = ShapeOf(b).HasRank() ? ShapeOf(b)[transpose_b ? 0 : 1] : Shape::kUnknown;
  return columns > 0 && (ShapeOf(c) == Shape{columns} || ShapeOf(c) == Shape{1, columns});
}

Values ReadGemm(Node& node) {
  const Value* a = node.Input(0);
  const Value* b = node.Input(1);
  const Value* c = node.OptionalInput(2);
  if (node.Opset() < 29) {
    RequireRank(a, 2, "A");
  }
  RequireRank(b, 2, "B");
  // From opset 29, A may have any rank, and a vector is its own transpose.
  const bool transpose_a = node.Flag("transA") && (node.Opset() < 29 || RankOf(a) > 1);
  const ops::MatMul op{.transpose_a = transpose_a, .transpose_b = node.Flag("transB")};
  const float alpha = node.Float("alpha", 1);
  const float beta = node.Float("beta", 1);
  if (node.Opset() < 7) {
    node.Ignore("broadcast");  // It only permits what later opsets always do.
  }
  if (c == nullptr || beta == 0) {
    return {Scaled(node, node.Add(op, {a, b}), alpha)};
  }
  c = Scaled(node, c, beta);
  if (alpha == 1 && IsBias(c, b, op.transpose_b)) {
    return {node.Add(op, {a, b, node.AsVector(c)})};
  }
  const Value* product = Scaled(node, node.Add(op, {a, b}), alpha);
  RequireBroadcastsTo(ShapeOf(c), ShapeOf(product));
  return {node.Binary(Add, product, c)};
}

constexpr Translation kTranslations[] = {
    {"Gemm", ReadGemm},
    {"MatMul", ReadMatMul},
};

}  // namespace

std::span<const Translation> MatMulOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx
