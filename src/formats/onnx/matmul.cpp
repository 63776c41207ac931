// Matrix products.
#include "tenon/ops/matmul.h"

#include "formats/onnx/node.h"
#include "tenon/ops/linear_algebra.h"
#include "tenon/ops/movement.h"

namespace tenon::onnx {
namespace {

Term Scaled(const Term& x, float factor) {
  return factor == 1 ? x : x * factor;
}

/// A vector is its own transpose.
bool Transposes(Node& node, std::string_view flag, const Term& x) {
  return node.Flag(flag) && ShapeOf(x).Rank() != 1;
}

Term ReadGemm(Node& node) {
  const Term a = node.Input(0);
  const Term b = node.Input(1);
  Term c = node.OptionalInput(2);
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
  if (const DataType type = a.Type(); !IsFloat(type) && (alpha != 1 || beta != 1)) {
    // The factors may be fractions, so only the final sum is rounded.
    const Term y = node.Add(op, {a, b}).Cast(DataType::Float64) * alpha;
    return (c != nullptr ? y + c.Cast(DataType::Float64) * beta : y).Cast(type);
  }
  if (c == nullptr || beta == 0) {
    return Scaled(node.Add(op, {a, b}), alpha);
  }
  c = Scaled(c, beta);
  if (alpha == 1 && IsBias(c, b, op.transpose_b)) {
    return node.Add(op, {a, b, c.AsVector()});
  }
  const Term product = Scaled(node.Add(op, {a, b}), alpha);
  RequireBroadcastsTo(ShapeOf(c), ShapeOf(product));
  return product + c;
}

Term ReadFusedGemm(Node& node) {
  std::vector<float> parameters;
  for (const std::string_view name : {"activation_alpha", "activation_beta"}) {
    if (!node.Has(name)) {
      break;
    }
    parameters.push_back(node.Float(name));
  }
  return FusedActivation(node, ReadGemm(node), parameters);
}

Term ReadFusedMatMul(Node& node) {
  const auto read = [&](int slot, std::string_view batch_flag) {
    return node.Flag(batch_flag) ? node.Input(slot).MoveAxis(0, -2) : node.Input(slot);
  };
  const Term a = read(0, "transBatchA");
  const Term b = read(1, "transBatchB");
  const ops::MatMul op{Transposes(node, "transA", a), Transposes(node, "transB", b)};
  return Scaled(a.Apply(op, {b}), node.Float("alpha", 1));
}

/// Every row meets every group's weights in one product, which can be packed ahead, and the
/// selected results are then picked.
Term ReadGroupedMatMul(Node& node) {
  const Term x = node.Input(0).OfRank(2, "input");
  const Term weights = node.Input(1).OfRank(3, "weights").Widened();
  const Term groups = node.Input(2).OfRank(2, "group_indices").FromStart();
  const Term rows = node.Flag("transB") ? weights : weights.Transpose({0, 2, 1});
  const Term matrix = rows.Reshape({rows.Volume(0, 2), rows.Size(2)});
  const Term bias = node.OptionalInput(3);
  const Term all =
      x.Widened().Apply(ops::MatMul{.transpose_b = true},
                        {matrix, bias ? bias.Widened().Reshape({matrix.Size(0)}) : nullptr});
  const ops::Gather pick{.axis = 1, .batch_axes = 1};
  return all.Reshape({x.Size(0), rows.Sizes(0, 2)}).Apply(pick, {groups}).Cast(x.Type());
}

constexpr Translation kMatMulTable[] = {
    {"Det", [](Node& node) { return node.AsLayer(ops::Determinant{}); }},
    {"Gemm", ReadGemm},
    {"GroupedMatMul", ReadGroupedMatMul},
    {"MatMul", [](Node& node) { return node.AsLayer(ops::MatMul{}, 2); }},
    {"com.microsoft.FusedGemm", ReadFusedGemm},
    {"com.microsoft.FusedMatMul", ReadFusedMatMul},
    {"com.microsoft.TransposeMatMul", ReadFusedMatMul},
};

}  // namespace

bool IsBias(const Term& c, const Term& b, bool transpose_b) {
  const int64_t columns = ShapeOf(b).HasRank() ? ShapeOf(b)[transpose_b ? 0 : 1] : Shape::kUnknown;
  return columns > 0 && (ShapeOf(c) == Shape{columns} || ShapeOf(c) == Shape{1, columns});
}

constexpr Translations kMatMulOperators = kMatMulTable;

}  // namespace tenon::onnx
