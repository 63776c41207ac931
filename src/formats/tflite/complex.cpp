#include "formats/tflite/complex.h"

#include <algorithm>

#include "formats/tflite/positions.h"
#include "tenon/ops/bits.h"
#include "tenon/ops/fourier.h"
#include "tenon/ops/movement.h"
#include "tenon/ops/reshaping.h"

namespace tenon::tflite {
namespace {

using enum ops::BinaryFunction;

// clang-format off
constexpr std::string_view kComplexOperators[] = {
    "BATCH_TO_SPACE_ND", "BITCAST", "BROADCAST_TO", "CAST", "COMPLEX_ABS", "CONCATENATION",
    "DILATE", "DYNAMIC_UPDATE_SLICE", "EMBEDDING_LOOKUP", "EXPAND_DIMS", "FILL", "GATHER",
    "GATHER_ND", "HASHTABLE_LOOKUP", "IMAG", "MIRROR_PAD", "MUL", "PACK", "PAD", "RANK", "REAL",
    "RESHAPE", "REVERSE_V2", "RFFT2D", "SELECT", "SELECT_V2", "SHAPE", "SLICE", "SPACE_TO_BATCH_ND",
    "SPLIT", "SPLIT_V", "SQUEEZE", "STABLEHLO_GATHER", "STABLEHLO_PAD", "STRIDED_SLICE", "TILE",
    "TRANSPOSE", "UNPACK",
};
// clang-format on

/// From float32 [..., 2].
const Value* FromPairs(Node& node, const Value* pairs) {
  return node.Add(ops::Bitcast{DataType::UInt64}, {pairs});
}

const Value* FromParts(Node& node, const Value* real, const Value* imaginary) {
  return FromPairs(node, node.Add(ops::Concat{-1},
                                  {WithAxes(node, real, {-1}), WithAxes(node, imaginary, {-1})}));
}

/// The real parts and the imaginary ones.
Values Parts(Node& node, const Value* x) {
  Values parts = node.AddLayer(ops::Split{-1, 2}, {node.Add(ops::Bitcast{DataType::Float32}, {x})});
  for (const Value*& part : parts) {
    part = node.Add(ops::Squeeze{}, {part, node.Integers({-1})});
  }
  return parts;
}

Values InputParts(Node& node) {
  const Value* x = node.Input(0);
  Require(IsComplex(node.InputEntry(0)), "the input is {}, and must be complex", TypeOf(x));
  return Parts(node, x);
}

template <int Part>
Values ReadPart(Node& node) {
  return {InputParts(node)[Part]};
}

/// The larger part is taken out of the root, so that no square overflows or underflows.
Values ReadMagnitude(Node& node) {
  const Values parts = InputParts(node);
  const Value* a = node.Unary(ops::UnaryFunction::Abs, parts[0]);
  const Value* b = node.Unary(ops::UnaryFunction::Abs, parts[1]);
  const Value* larger = node.Binary(Maximum, a, b);
  const Value* ratio =
      Choose(node, node.Compare(ops::Relation::Equal, a, b), node.Scalar(1, DataType::Float32),
             node.Binary(Divide, node.Binary(Minimum, a, b), larger));
  const Value* square = node.Binary(Add, node.Binary(Multiply, ratio, ratio), 1);
  return {node.Binary(Multiply, larger, node.Unary(ops::UnaryFunction::Sqrt, square))};
}

Values ReadRealFourier2d(Node& node) {
  const Value* x = node.Input(0);
  Require(TypeOf(x) == DataType::Float32 && IsComplex(node.OutputEntry()),
          "it takes float32, and gives complex numbers");
  const Value* lengths = node.Reshape(node.IntegerInput(1), {2});
  x = node.Add(ops::FourierTransform{.one_sided = true},
               {WithAxes(node, x, {-1}), Entries(node, lengths, 1, 2)});
  // A spectrogram's frames are images of one row, whose second transform changes nothing.
  const bool is_one_row = lengths->GetConstant() != nullptr && ShapeOf(x).Rank() >= 3 &&
                          ShapeOf(x)[RankOf(x) - 3] == 1 &&
                          ConstantIntegers(lengths, "lengths")[0] == 1;
  if (!is_one_row) {
    x = node.Add(ops::FourierTransform{}, {x, Entries(node, lengths, 0, 1), node.Integers({-3})});
  }
  return {FromPairs(node, x)};
}

constexpr Translation kTranslations[] = {
    {"COMPLEX_ABS", ReadMagnitude},
    {"IMAG", ReadPart<1>},
    {"REAL", ReadPart<0>},
    {"RFFT2D", ReadRealFourier2d},
};

}  // namespace

void RequireComplexUnderstood(const Model& model, const Subgraph& subgraph,
                              const OperatorEntry& entry) {
  const auto is_complex = [&](int32_t index) {
    return index >= 0 && IsComplex(subgraph.tensors[index]);
  };
  if (std::ranges::any_of(entry.inputs, is_complex) ||
      std::ranges::any_of(entry.outputs, is_complex)) {
    RequireSupported(std::ranges::count(kComplexOperators, model.codes[entry.code].name) > 0,
                     "the type COMPLEX64 is not supported");
  }
}

const Value* CastComplex(Node& node) {
  const Value* x = node.Input(0);
  if (!IsComplex(node.InputEntry(0))) {
    x = node.Cast(x, DataType::Float32);
    return FromParts(node, x, node.FillLike(node.Scalar(0, DataType::Float32), x));
  }
  return IsComplex(node.OutputEntry()) ? x
                                       : node.Cast(Parts(node, x)[0], node.OutputEncoding().type);
}

const Value* MultiplyComplex(Node& node, const Value* a, const Value* b) {
  const Values x = Parts(node, a);
  const Values y = Parts(node, b);
  const auto product = [&](int i, int j) { return node.Binary(Multiply, x[i], y[j]); };
  const Value* real = node.Binary(Subtract, product(0, 0), product(1, 1));
  return FromParts(node, real, node.Binary(Add, product(0, 1), product(1, 0)));
}

std::span<const Translation> ComplexOperators() {
  return kTranslations;
}

}  // namespace tenon::tflite
