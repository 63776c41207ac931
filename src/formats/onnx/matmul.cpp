// Matrix products.
#include "tenon/ops/matmul.h"

#include "formats/onnx/node.h"
#include "tenon/ops/linear_algebra.h"
#include "tenon/ops/movement.h"

namespace tenon::onnx {
namespace {

using enum ops::BinaryFunction;

Values ReadMatMul(Node& node) {
  return {node.Add(ops::MatMul{}, {node.Input(0), node.Input(1)})};
}

const Value* Scaled(Node& node, const Value* x, float factor) {
  return factor == 1 ? x : node.Binary(Multiply, x, factor);
}

/// Whether `c` has one value for each column of the product, the same in every row.
bool IsBias(const Value* c, const Value* b, bool transpose_b) {
  const int64_t columns = ShapeOf(b).HasRank() ? ShapeOf(b)[transpose_b ? 0 : 1] : Shape::kUnknown;
  return columns > 0 && (ShapeOf(c) == Shape{columns} || ShapeOf(c) == Shape{1, columns});
}

/// A vector is its own transpose.
bool Transposes(Node& node, std::string_view flag, const Value* x) {
  return node.Flag(flag) && ShapeOf(x).Rank() != 1;
}

Values ReadGemm(Node& node) {
  const Value* a = node.Input(0);
  const Value* b = node.Input(1);
  const Value* c = node.OptionalInput(2);
  if (node.Opset() < 29) {
    RequireRank(a, 2, "A");
  }
  RequireRank(b, 2, "B");
  const ops::MatMul op{Transposes(node, "transA", a), Transposes(node, "transB", b)};
  const float alpha = node.Float("alpha", 1);
  const float beta = node.Float("beta", 1);
  if (node.Opset() < 7) {
    node.Ignore("broadcast");  // It only permits what later opsets always do.
  }
  if (const DataType type = TypeOf(a); !IsFloat(type) && (alpha != 1 || beta != 1)) {
    // The factors may be fractions, so only the final sum is rounded.
    const Term y = Term(node, node.Add(op, {a, b})).Cast(DataType::Float64) * alpha;
    return {(c != nullptr ? y + Term(node, c).Cast(DataType::Float64) * beta : y).Cast(type)};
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

Values ReadFusedGemm(Node& node) {
  std::vector<float> parameters;
  for (const std::string_view name : {"activation_alpha", "activation_beta"}) {
    if (!node.Has(name)) {
      break;
    }
    parameters.push_back(node.Float(name));
  }
  return {FusedActivation(node, Term(node, ReadGemm(node)[0]), parameters)};
}

Values ReadFusedMatMul(Node& node) {
  const auto read = [&](int slot, std::string_view batch_flag) {
    return node.Flag(batch_flag) ? node.Operand(slot).MoveAxis(0, -2) : node.Operand(slot);
  };
  const Term a = read(0, "transBatchA");
  const Term b = read(1, "transBatchB");
  const ops::MatMul op{Transposes(node, "transA", a), Transposes(node, "transB", b)};
  return {Scaled(node, a.Apply(op, {b}), node.Float("alpha", 1))};
}

/// Every row meets every group's weights in one product, which can be packed ahead, and the
/// selected results are then picked.
Values ReadGroupedMatMul(Node& node) {
  const Term x = node.Operand(0).OfRank(2, "input");
  const Term weights = node.Operand(1).OfRank(3, "weights").Widened();
  const Term groups = node.Operand(2).OfRank(2, "group_indices").FromStart();
  const Term rows = node.Flag("transB") ? weights : weights.Transpose({0, 2, 1});
  const Term matrix = rows.Reshape({rows.Volume(0, 2), rows.Size(2)});
  const std::optional<Term> bias = node.OptionalOperand(3);
  const Term all =
      x.Widened().Apply(ops::MatMul{.transpose_b = true},
                        {matrix, bias ? bias->Widened().Reshape({matrix.Size(0)}).Get() : nullptr});
  const ops::Gather pick{.axis = 1, .batch_axes = 1};
  return {all.Reshape({x.Size(0), rows.Sizes(0, 2)}).Apply(pick, {groups}).Cast(x.Type())};
}

Values ReadDeterminant(Node& node) {
  return {node.Add(ops::Determinant{}, {node.Input(0)})};
}

constexpr Translation kTranslations[] = {
    {"Det", ReadDeterminant},
    {"Gemm", ReadGemm},
    {"GroupedMatMul", ReadGroupedMatMul},
    {"MatMul", ReadMatMul},
    {"com.microsoft.FusedGemm", ReadFusedGemm},
    {"com.microsoft.FusedMatMul", ReadFusedMatMul},
    {"com.microsoft.TransposeMatMul", ReadFusedMatMul},
};

}  // namespace

std::span<const Translation> MatMulOperators() {
  return kTranslations;
}

}  // namespace tenon::onnx
