// Comparisons, and choosing by them.
#include "tenon/ops/logic.h"

#include "formats/tflite/node.h"
#include "formats/tflite/positions.h"

namespace tenon::tflite {
namespace {

template <ops::Relation Kind>
Values ReadComparison(Node& node) {
  return {node.Input(0).Is(Kind, node.Input(1))};
}

Values ReadLogicalNot(Node& node) {
  return {node.Input(0).Is(Equal, 0)};
}

Values Select(Node& node, const Term& condition) {
  return {condition.Select(node.StoredInput(1), node.StoredInput(2))};
}

Values ReadSelectV2(Node& node) {
  return Select(node, node.Input(0));
}

/// Here a vector of conditions goes with the first axis.
Values ReadSelect(Node& node) {
  Term condition = node.Input(0);
  if (RankOf(condition) == 1 && RankOf(node.Input(1)) > 1) {
    condition = Along(condition, 0, RankOf(node.Input(1)));
  }
  return Select(node, condition);
}

constexpr Translation kLogicTable[] = {
    {"EQUAL", ReadComparison<Equal>},
    {"GREATER", ReadComparison<Greater>},
    {"GREATER_EQUAL", ReadComparison<GreaterOrEqual>},
    {"LESS", ReadComparison<Less>},
    {"LESS_EQUAL", ReadComparison<LessOrEqual>},
    {"LOGICAL_NOT", ReadLogicalNot},
    {"NOT_EQUAL", ReadComparison<NotEqual>},
    {"SELECT", ReadSelect},
    {"SELECT_V2", ReadSelectV2},
};

}  // namespace

constexpr Translations kLogicOperators = kLogicTable;

}  // namespace tenon::tflite
