#include "formats/tflite/complex.h"

#include <algorithm>

#include "formats/tflite/node.h"
#include "tenon/ops/bits.h"
#include "tenon/ops/fourier.h"

namespace tenon::tflite {
namespace {

// clang-format off
constexpr std::string_view kTakeComplex[] = {
    "BATCH_TO_SPACE_ND", "BITCAST", "BROADCAST_TO", "CAST", "COMPLEX_ABS", "CONCATENATION",
    "DILATE", "DYNAMIC_UPDATE_SLICE", "EMBEDDING_LOOKUP", "EXPAND_DIMS", "FILL", "GATHER",
    "GATHER_ND", "HASHTABLE_LOOKUP", "IMAG", "MIRROR_PAD", "MUL", "PACK", "PAD", "RANK", "REAL",
    "RESHAPE", "REVERSE_V2", "RFFT2D", "SELECT", "SELECT_V2", "SHAPE", "SLICE", "SPACE_TO_BATCH_ND",
    "SPLIT", "SPLIT_V", "SQUEEZE", "STABLEHLO_GATHER", "STABLEHLO_PAD", "STRIDED_SLICE", "TILE",
    "TRANSPOSE", "UNPACK",
};
// clang-format on

/// From float32 [..., 2].
Term FromPairs(const Term& pairs) {
  return pairs.Apply(ops::Bitcast{DataType::UInt64});
}

Term FromParts(const Term& real, const Term& imaginary) {
  return FromPairs(real.Unsqueeze({-1}).Append(-1, imaginary.Unsqueeze({-1})));
}

/// The real parts and the imaginary ones.
Terms Parts(const Term& x) {
  return x.Apply(ops::Bitcast{DataType::Float32}).Unstack(-1, 2);
}

Terms InputParts(Node& node) {
  const Term x = node.Input(0);
  Require(IsComplex(node.InputEntry(0)), "the input is {}, and must be complex", x.Type());
  return Parts(x);
}

template <int Part>
Values ReadPart(Node& node) {
  return {InputParts(node)[Part]};
}

/// The larger part is taken out of the root, so that no square overflows or underflows.
Values ReadMagnitude(Node& node) {
  const Terms parts = InputParts(node);
  const Term a = parts[0].Apply(Abs);
  const Term b = parts[1].Apply(Abs);
  const Term larger = a.AtLeast(b);
  const Term ratio = a.Is(Equal, b).Select(a.Number(1), a.AtMost(b) / larger);
  const Term square = ratio * ratio + 1;
  return {larger * square.Apply(Sqrt)};
}

Values ReadRealFourier2d(Node& node) {
  Term x = node.Input(0);
  Require(x.Type() == DataType::Float32 && IsComplex(node.OutputEntry()),
          "it takes float32, and gives complex numbers");
  const Term lengths = node.IntegerInput(1).Reshape({2});
  x = node.Add(ops::FourierTransform{.one_sided = true},
               {x.Unsqueeze({-1}), lengths.Slice(0, 1, 2)});
  // A spectrogram's frames are images of one row, whose second transform changes nothing.
  const bool is_one_row = lengths->GetConstant() != nullptr && ShapeOf(x).Rank() >= 3 &&
                          ShapeOf(x)[RankOf(x) - 3] == 1 &&
                          ConstantIntegers(lengths, "lengths")[0] == 1;
  if (!is_one_row) {
    x = node.Add(ops::FourierTransform{}, {x, lengths.Slice(0, 0, 1), node.Integers({-3})});
  }
  return {FromPairs(x)};
}

constexpr Translation kComplexTable[] = {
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
    RequireSupported(std::ranges::count(kTakeComplex, model.codes[entry.code].name) > 0,
                     "the type COMPLEX64 is not supported");
  }
}

Term CastComplex(Node& node) {
  Term x = node.Input(0);
  if (!IsComplex(node.InputEntry(0))) {
    x = x.Cast(DataType::Float32);
    return FromParts(x, x.Number(0).Expand({x.Sizes()}));
  }
  return IsComplex(node.OutputEntry()) ? x : Parts(x)[0].Cast(node.OutputEncoding().type);
}

Term MultiplyComplex(const Term& a, const Term& b) {
  const Terms x = Parts(a);
  const Terms y = Parts(b);
  const auto product = [&](int i, int j) { return x[i] * y[j]; };
  const Term real = product(0, 0) - product(1, 1);
  return FromParts(real, product(0, 1) + product(1, 0));
}

constexpr Translations kComplexOperators = kComplexTable;

}  // namespace tenon::tflite
