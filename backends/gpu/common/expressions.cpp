#include "gpu/common/expressions.h"

#include <bit>
#include <cstring>
#include <numeric>

#include "gpu/common/text.h"
#include "tenon/backend/quantized.h"
#include "tenon/ops.h"

namespace tenon::gpu {
namespace {

int32_t LowestCentered(const TensorInfo& info) {
  return (info.type == DataType::Int8 ? -128 : 0) - info.quantization.ZeroPoint();
}

/// What `reference` makes of each byte, from the lowest up, as the bits of a kernel's elements.
std::vector<int32_t> Tabulate(const Node& node) {
  const TensorInfo& from = node.Data();
  const TensorInfo& to = node.Result();
  std::array<uint8_t, 256> bytes{};
  std::iota(bytes.begin(), bytes.end(), from.type == DataType::Int8 ? 128 : 0);
  const TensorView input(bytes.data(), {from.type, {256}, from.quantization});
  Tensor results({to.type, {256}, to.quantization});
  const std::array inputs{&input};
  const std::array outputs{results.MutableView()};
  node.op.GetDefinition().evaluate(node.op, Operands(inputs), outputs);
  std::vector<int32_t> table(bytes.size());
  if (SizeOf(to.type) == sizeof(int32_t)) {
    std::memcpy(table.data(), results.Data(), results.Info().ByteSize());
    return table;
  }
  for (size_t index = 0; index < table.size(); ++index) {
    const uint8_t stored = static_cast<const uint8_t*>(results.Data())[index];
    table[index] = (to.type == DataType::Int8 ? static_cast<int8_t>(stored) : int32_t{stored}) -
                   to.quantization.ZeroPoint();
  }
  return table;
}

std::string FunctionOfByte(const Node& node, Source& source) {
  const TensorInfo& to = node.Result();
  if (node.op.Is<ops::Dequantize>()) {
    return ToReal(source, node.Data(), "a");
  }
  RefuseUnless(to.type != DataType::Float16, "it has no kernel from bytes to float16");
  const std::vector<int32_t> table = Tabulate(node);
  if (node.op.Is<ops::Clamp>() && to.GetEncoding() == node.Data().GetEncoding()) {
    const std::string lowest = source.Integer(table.front());
    return Format("min(max(a, {}), {})", lowest, source.Integer(table.back()));
  }
  const std::string entry =
      source.LookUp(table, "a - " + source.Integer(LowestCentered(node.Data())));
  return IsFloat(to.type) ? Format("AsFloat({})", entry) : entry;
}

std::string UnaryOfFloat(const Node& node, Source& source) {
  using enum ops::UnaryFunction;
  const auto& unary = node.op.As<ops::Unary>();
  static const std::map<ops::UnaryFunction, std::string_view> kExpressions = {
      {Abs, "Abs(a)"},
      {Negate, "-a"},
      {Exp, "Exp(a)"},
      {Log, "Log(a)"},
      {Sqrt, "Sqrt(a)"},
      {ReciprocalSqrt, "1.0f / Sqrt(a)"},
      {Reciprocal, "1.0f / a"},
      {Floor, "floor(a)"},
      {Ceil, "ceil(a)"},
      {Round, "RoundEven(a)"},
      {Sigmoid, "Sigmoid(a)"},
      {Tanh, "Tanh(a)"},
      {Erf, "Erf(a)"},
      {LeakyRelu, "a < 0.0f ? <alpha> * a : a"},
      {Elu, "a < 0.0f ? <alpha> * Expm1(a) : a"},
      {HardSigmoid, "Bound(<alpha> * a + <beta>, 0.0f, 1.0f)"},
      {HardSwish, "a * Bound(a * 0.166666672f + 0.5f, 0.0f, 1.0f)"},
      {Silu, "a * Sigmoid(a)"},
      {Gelu, "Gelu(a)"},
      {GeluTanh, "a * Sigmoid(a * (1.59576912f + 0.0713548163f * a * a))"},
      {Softplus, "Softplus(a)"},
      {Sign, "IsNan(a) || a == 0.0f ? a : WithSignOf(1.0f, a)"},
      {Log1p, "Log1p(a)"},
      {Expm1, "Expm1(a)"}};
  const auto found = kExpressions.find(unary.function);
  RefuseUnless(found != kExpressions.end(), "it has no kernel for {}", node.op.Describe());
  return Expand(found->second,
                {{"alpha", source.Real(unary.alpha)}, {"beta", source.Real(unary.beta)}});
}

std::string CastOf(const Node& node) {
  const DataType from = node.Data().type;
  const DataType to = node.Result().type;
  RefuseUnless(!node.Data().quantization, "it has no kernel that casts quantized numbers");
  if (to == DataType::Bool) {
    return IsFloat(from) ? "(AsInt(a) & 0x7FFFFFFF) != 0 ? 1 : 0" : "a != 0 ? 1 : 0";
  }
  std::string value = from == DataType::Bool ? "min(a, 1)" : "a";
  if (IsFloat(to)) {
    std::string real = Format("FLOAT({})", value);
    return to == DataType::Float16 ? Format("FromHalf(ToHalf({}))", real) : real;
  }
  RefuseUnless(from == DataType::Bool || from == to, "it has no kernel from {} to {}",
               ToString(from), ToString(to));
  return value;
}

std::string FunctionOfOne(const Node& node, Source& source) {
  const TensorInfo& from = node.Data();
  const TensorInfo& to = node.Result();
  if (IsByte(from.type)) {
    return FunctionOfByte(node, source);
  }
  if (node.op.Is<ops::Cast>()) {
    return CastOf(node);
  }
  RequireReal(from);
  RequireReal(to);
  if (const auto* clamp = node.op.If<ops::Clamp>()) {
    const std::string lowest = source.Real(clamp->lowest);
    return FromReal(source, to, Format("Bound(a, {}, {})", lowest, source.Real(clamp->highest)));
  }
  if (node.op.Is<ops::Unary>()) {
    RefuseUnless(IsFloat(to.type), "it cannot quantize {} of floats exactly", node.op.Describe());
    return UnaryOfFloat(node, source);
  }
  return FromReal(source, to, "a");
}

std::string PowerOf(const Node& node, const std::string& base) {
  const Constant* exponent = node.inputs[1]->GetConstant();
  const bool is_one_float = exponent != nullptr && exponent->Info().type == DataType::Float32 &&
                            exponent->Info().shape.ElementCount() == 1;
  const float value = is_one_float ? exponent->Load().As<float>()[0] : 0;
  RefuseUnless((value == 2 || value == 3) && IsFloat(node.Result().type),
               "its only powers are the squares and cubes of floats");
  return value == 2 ? Format("{0} * {0}", base) : Format("{0} * {0} * {0}", base);
}

std::string BinaryOfReals(const Node& node, Source& source) {
  using enum ops::BinaryFunction;
  const ops::BinaryFunction function = node.op.As<ops::Binary>().function;
  const std::string a = ToReal(source, node.Data(), "a");
  const std::string b = ToReal(source, node.inputs[1]->info, "b");
  const bool is_exact = !IsFloat(node.Result().type);
  switch (function) {
    case Add:
      return a + " + " + b;
    case Subtract:
      return a + " - " + b;
    case Multiply:
      return a + " * " + b;
    case Divide:
      return is_exact ? Format("Divide({}, {})", a, b) : a + " / " + b;
    case Minimum:
      return Format("Least({}, {})", a, b);
    case Maximum:
      return Format("Most({}, {})", a, b);
    case PRelu:
      return Format("{0} < 0.0f ? {0} * {1} : {0}", a, b);
    case SquaredDifference:
      RefuseUnless(!is_exact || IsByte(node.Data().type), "it cannot quantize this exactly");
      return Format("({0} - {1}) * ({0} - {1})", a, b);
    case Power:
      return PowerOf(node, a);
    default:
      Fail(ErrorCode::Unsupported, "it has no kernel for {}", node.op.Describe());
  }
}

std::string BinaryOfBooleans(const Node& node) {
  using enum ops::BinaryFunction;
  const ops::BinaryFunction function = node.op.As<ops::Binary>().function;
  const bool needs_both = function == Minimum || function == BitwiseAnd;
  return Format("min(a, 1) {} min(b, 1)", needs_both ? '&' : function == BitwiseXor ? '^' : '|');
}

std::string BinaryOf(const Node& node, Source& source) {
  using enum ops::BinaryFunction;
  const ops::BinaryFunction function = node.op.As<ops::Binary>().function;
  const TensorInfo& to = node.Result();
  if (to.type == DataType::Bool && node.Data().type == DataType::Bool) {
    return BinaryOfBooleans(node);
  }
  RequireReal(node.Data());
  RequireReal(to);
  const bool has_formula = function == Add || function == Subtract || function == Multiply;
  if (!has_formula || !IsByte(node.Data().type) || !IsByte(to.type)) {
    return FromReal(source, to, BinaryOfReals(node, source));
  }
  const float a = node.Data().quantization.Scale();
  const float b = node.inputs[1]->info.quantization.Scale();
  const float result = to.quantization.Scale();
  if (function == Multiply) {
    return FromSteps(source, to,
                     "FLOAT(a * b) * " + source.Real(quantized::ProductRatio(a, b, result)));
  }
  const std::string a_ratio = source.Real(quantized::Ratio(a, result));
  const std::string b_ratio = source.Real(quantized::Ratio(function == Add ? b : -b, result));
  return FromSteps(source, to,
                   Format("ROUNDED(FLOAT(a) * {}) + ROUNDED(FLOAT(b) * {})", a_ratio, b_ratio));
}

std::string ComparisonOf(const Node& node, Source& source) {
  constexpr std::array kSigns = {"==", "!=", "<", "<=", ">", ">="};
  const ops::Relation relation = node.op.As<ops::Compare>().relation;
  const char* sign = kSigns.at(static_cast<size_t>(relation));
  if (node.Data().type == DataType::Bool) {
    return Format("min(a, 1) {} min(b, 1) ? 1 : 0", sign);
  }
  if (!IsReal(node.Data()) && !IsReal(node.inputs[1]->info)) {
    return Format("a {} b ? 1 : 0", sign);
  }
  const std::string a = ToReal(source, node.Data(), "a");
  const std::string b = ToReal(source, node.inputs[1]->info, "b");
  return Format("IsNan({0}) || IsNan({1}) ? {3} : {0} {2} {1} ? 1 : 0", a, b, sign,
                relation == ops::Relation::NotEqual ? 1 : 0);
}

std::string AdjustmentOf(const Adjust& adjust, Source& source) {
  constexpr std::array kExpressions = {"a * <n>", "<n> * Tanh(a / <n>)", "b != 0 ? <n> : a",
                                       "b != 0 ? a : <n>", "IsNan(a) ? 0.0f : a"};
  return Expand(kExpressions.at(static_cast<size_t>(adjust.kind)),
                {{"n", source.Real(adjust.number)}});
}

}  // namespace

bool IsReal(const TensorInfo& info) {
  return IsFloat(info.type) || IsQuantizedByte(info);
}

void RequireReal(const TensorInfo& info) {
  RequireStorable(info);
  RefuseUnless(IsReal(info), "it has no kernel for plain {}", ToString(info.type));
}

std::string ToReal(Source& source, const TensorInfo& info, const std::string& element) {
  return IsFloat(info.type)
             ? element
             : Format("ROUNDED(FLOAT({}) * {})", element, source.Real(info.quantization.Scale()));
}

std::string FromReal(Source& source, const TensorInfo& info, const std::string& real) {
  return IsFloat(info.type)
             ? real
             : FromSteps(source, info,
                         Format("Divide({}, {})", real, source.Real(info.quantization.Scale())));
}

std::string FromSteps(Source& source, const TensorInfo& info, const std::string& steps) {
  const std::string lowest = source.Integer(LowestCentered(info));
  return Format("Narrow({0}, {1}, {1} + 255)", steps, lowest);
}

bool IsElementwise(const Node& node) {
  return IsOneOf<ops::Unary, ops::Clamp, ops::Binary, ops::Quantize, ops::Dequantize, ops::Cast,
                 ops::Compare, ops::Select, Adjust>(node);
}

std::string ExpressionOf(const Node& node, Source& source) {
  for (const Operand* input : node.inputs) {
    RequireStorable(input->info);
  }
  RequireStorable(node.Result());
  if (const auto* adjust = node.op.If<Adjust>()) {
    return AdjustmentOf(*adjust, source);
  }
  if (node.op.Is<ops::Select>()) {
    return "a != 0 ? b : c";
  }
  if (node.op.Is<ops::Compare>()) {
    return ComparisonOf(node, source);
  }
  return node.op.Is<ops::Binary>() ? BinaryOf(node, source) : FunctionOfOne(node, source);
}

}  // namespace tenon::gpu
