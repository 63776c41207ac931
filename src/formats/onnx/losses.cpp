// The losses of a classifier.
#include "formats/onnx/node.h"
#include "tenon/ops/indexing.h"

namespace tenon::onnx {
namespace {

enum class Reduction { Mean, Sum, None };

/// `logarithms` are of the classes' probabilities, along axis 1.
Term NegativeLikelihood(Node& node, const Term& logarithms) {
  const Term given = node.Input(1);
  Require(IsFloat(logarithms.Type()) && IsInteger(given.Type()),
          "it takes float scores and integer labels");
  const Term labels =
      given.Cast(DataType::Int64).Reshape({logarithms.Size(0), logarithms.Sizes(2)});
  const Term ignored = node.Has("ignore_index")
                           ? labels.Is(Equal, node.Integers({node.Integer("ignore_index")}))
                           : nullptr;
  const auto or_zero = [&](const Term& x) { return ignored ? ignored.Select(x.Number(0), x) : x; };
  const Term classes = or_zero(labels).FromStart();
  const Term table = node.OptionalInput(2);
  const Term weights =
      or_zero(table ? table.Widened().Reshape({logarithms.Size(1)}).Gather(0, classes)
                    : logarithms.Number(1).Expand({labels.Sizes()}));
  const Term picked =
      logarithms.Apply(ops::GatherElements{1}, {classes.Unsqueeze({1})}).Squeeze({1});
  const Term losses = or_zero(picked.Apply(Negate)) * weights;
  const auto reduction = node.Choice<Reduction>(
      "reduction", {{"mean", Reduction::Mean}, {"sum", Reduction::Sum}, {"none", Reduction::None}});
  if (reduction == Reduction::None) {
    return losses;
  }
  const Term total = losses.Apply(ops::Reduce{});
  return reduction == Reduction::Sum ? total : total / weights.Apply(ops::Reduce{});
}

Term ReadNegativeLogLikelihood(Node& node) {
  const Term x = node.Input(0);
  return NegativeLikelihood(node, x.Widened()).Cast(x.Type());
}

Values ReadSoftmaxCrossEntropy(Node& node) {
  const Term x = node.Input(0);
  const Term logarithms = x.Widened().Apply(ops::Softmax{.axis = 1, .logarithm = true});
  return {NegativeLikelihood(node, logarithms).Cast(x.Type()), logarithms.Cast(x.Type())};
}

constexpr Translation kLossTable[] = {
    {"NegativeLogLikelihoodLoss", ReadNegativeLogLikelihood},
    {"SoftmaxCrossEntropyLoss", ReadSoftmaxCrossEntropy},
};

}  // namespace

constexpr Translations kLossOperators = kLossTable;

}  // namespace tenon::onnx
