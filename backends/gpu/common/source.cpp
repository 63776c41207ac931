#include "gpu/common/source.h"

#include <algorithm>
#include <bit>
#include <cctype>

#include "gpu/common/maths.h"
#include "gpu/common/text.h"

namespace tenon::gpu {
namespace {

constexpr std::string_view kLoad = R"(
<VALUE> Load_<NAME>(TAKE int row, int quad) {
  int at = row * ($<NAME>_stride >> 2) + quad;
  @if IS_WORD: return <NAME>[at];
  @if IS_HALF:
    uvec2 two = <NAME>[at];
    @if IS_RESIDENT: return WidenHalves(two);
    @unless IS_RESIDENT:
      return V4(FromHalf(two.x), FromHalf(two.x >> 16), FromHalf(two.y), FromHalf(two.y >> 16));
  @if IS_BYTE:
    int word = INT(<NAME>[at]) ^ <FLIP>;
    return (I4(word, word >> 8, word >> 16, word >> 24) & 255) - <OFFSET>;
}
)";

constexpr std::string_view kStore = R"(
void Store_<NAME>(TAKE int row, int quad, <VALUE> v) {
  int at = row * ($<NAME>_stride >> 2) + quad;
  @if IS_WORD: <NAME>[at] = v;
  @if IS_HALF:
    <NAME>[at] = U2(ToHalf(v.x) | (ToHalf(v.y) << 16), ToHalf(v.z) | (ToHalf(v.w) << 16));
  @if IS_BYTE:
    v = (v + <OFFSET>) & 255;
    <NAME>[at] = (UINT(v.x | (v.y << 8) | (v.z << 16)) | (UINT(v.w) << 24)) ^ UINT(<FLIP>);
}
)";

constexpr std::string_view kAt = R"(
<SCALAR> At_<NAME>(TAKE int at) {
  @if IS_WORD: return <NAME>[at];
  @if IS_HALF: return FromHalf(<NAME>[at >> 1] >> UINT(16 * (at & 1)));
  @if IS_BYTE: return (((INT(<NAME>[at >> 2]) ^ <FLIP>) >> (8 * (at & 3))) & 255) - <OFFSET>;
}
int Spread_<NAME>(TAKE int at) {
  return at + at / $<NAME>_last * ($<NAME>_stride - $<NAME>_last);
}
)";

constexpr std::string_view kBroadcast = R"(
<VALUE> Broadcast_<NAME>(TAKE int row, int quad) {
  bool repeats = $<NAME>_last == 1;
  <VALUE> v = Load_<NAME>(PASS <NAME>_rows(PASS row), repeats ? 0 : quad);
  return repeats ? v.xxxx : v;
}
)";

constexpr std::string_view kRowMap = R"(
int <NAME>(TAKE int position) {
  int row = 0;
  @each a INNER:
    if ($<NAME>_inner == <a>) return row + position * $<NAME>_outer;
    row += position % $<NAME>_size<a> * $<NAME>_stride<a>;
    position /= $<NAME>_size<a>;
  return row + position * $<NAME>_outer;
}
)";

bool IsNameLetter(char letter) {
  return std::isalnum(static_cast<unsigned char>(letter)) != 0 || letter == '_';
}

}  // namespace

bool IsByte(DataType type) {
  return type == DataType::Int8 || type == DataType::UInt8;
}

bool IsQuantizedByte(const TensorInfo& info) {
  return IsByte(info.type) && info.quantization;
}

void RequireStorable(const TensorInfo& info) {
  using enum DataType;
  RefuseUnless(!info.quantization.IsPerAxis(), "it has no kernel for a tensor with {}",
               ToString(info.quantization));
  const bool is_plain =
      info.type == Float32 || info.type == Float16 || info.type == Int32 || info.type == Bool;
  RefuseUnless(IsByte(info.type) || (is_plain && !info.quantization), "it has no kernel for {}{}",
               info.quantization ? "quantized " : "", ToString(info.type));
  // Kernels divide by a scale's bits, and devices may flush denormals.
  RefuseUnless(info.quantization.Scale() >= 0x1p-40F && info.quantization.Scale() <= 0x1p40F,
               "the scale {} is too far from 1", info.quantization.Scale());
}

std::string ScalarOf(const TensorInfo& info) {
  return IsFloat(info.type) ? "float" : "int";
}

std::string VectorOf(const TensorInfo& info) {
  return IsFloat(info.type) ? "vec4" : "ivec4";
}

int OuterAxesFor(const Shape& shape) {
  constexpr int kUsual = 3;
  return shape.HasRank() && shape.Rank() <= kUsual + 1 ? kUsual : Shape::kMaxRank - 1;
}

Source::Source(const Form& form, bool float16_storage) : float16_storage_(float16_storage) {
  recipe_.form = form;
  recipe_.places["count"] = 0;
  recipe_.fixed["zero"] = 0;
  recipe_.text.functions = kMathsLibrary;
}

void Source::DefineTypes(const TensorInfo& info) {
  Define("VALUE", VectorOf(info));
  Define("SCALAR", ScalarOf(info));
  Define("MAKE", IsFloat(info.type) ? "V4" : "I4");
  Define("ZERO", IsFloat(info.type) ? "SPLAT(0.0f)" : "I4(0, 0, 0, 0)");
}

void Source::Add(std::string_view text, const Variables& own) {
  Variables all = own;
  all.insert(variables_.begin(), variables_.end());
  recipe_.text.functions += Expand(text, all);
}

std::string Source::Integer(int32_t value) {
  const std::string name = Format("fixed{}", recipe_.fixed.size());
  recipe_.fixed[name] = value;
  return "$" + name;
}

std::string Source::Real(float value) {
  return "$" + Integer(std::bit_cast<int32_t>(value));
}

void Source::AddArray(const std::string& name, const std::string& type, bool is_written,
                      ArraySource source) {
  RefuseUnless(recipe_.arrays.size() < kMostArrays, "a kernel would need more than {} buffers",
               kMostArrays);
  recipe_.text.arrays.push_back({name, type, is_written});
  recipe_.arrays.push_back(std::move(source));
}

Variables Source::AccessTo(const std::string& name, const TensorInfo& encoding) {
  const auto is = [&](size_t size) { return SizeOf(encoding.type) == size ? "1" : "0"; };
  Variables access{{"NAME", name},
                   {"VALUE", VectorOf(encoding)},
                   {"SCALAR", ScalarOf(encoding)},
                   {"IS_WORD", is(4)},
                   {"IS_HALF", is(2)},
                   {"IS_BYTE", is(1)},
                   {"IS_RESIDENT", "0"}};
  if (SizeOf(encoding.type) == 1) {
    // Signed bytes are read as unsigned ones, so that one program serves both.
    const bool is_signed = encoding.type == DataType::Int8;
    access["FLIP"] = Integer(is_signed ? std::bit_cast<int32_t>(0x80808080U) : 0);
    access["OFFSET"] = Integer(encoding.quantization.ZeroPoint() + (is_signed ? 128 : 0));
  }
  return access;
}

void Source::ReadQuads(const std::string& name, const TensorInfo& encoding, ArraySource source) {
  const size_t size = SizeOf(encoding.type);
  Variables access = AccessTo(name, encoding);
  access["IS_RESIDENT"] = source.resident ? "1" : "0";
  AddArray(name,
           size == 4   ? VectorOf(encoding)
           : size == 2 ? "uvec2"
                       : "uint",
           false, std::move(source));
  Add(kLoad, access);
}

void Source::ReadQuads(const std::string& name, const Operand& operand) {
  RequireStorable(operand.info);
  ReadQuads(name, operand.info, {&operand});
}

void Source::ReadBroadcast(const std::string& name, const Operand& operand, const Operand& target) {
  ReadQuads(name, operand);
  recipe_.arrays.back().broadcast_to = &target;
  AddRowMap(name + "_rows", target.info.shape);
  Add(kBroadcast, {{"NAME", name}, {"VALUE", VectorOf(operand.info)}});
}

void Source::ReadElements(const std::string& name, const Operand& operand,
                          const TensorInfo* read_as) {
  const TensorInfo& encoding = read_as != nullptr ? *read_as : operand.info;
  RequireStorable(encoding);
  AddArray(name, SizeOf(encoding.type) == 4 ? ScalarOf(encoding) : "uint", false, {&operand});
  Add(kAt, AccessTo(name, encoding));
}

void Source::ReadToMove(const Node& node) {
  RefuseUnless(node.Data().GetEncoding() == node.Result().GetEncoding(), "it changes the encoding");
  DefineTypes(node.Data());
  ReadQuads("data", *node.inputs[0]);
  ReadElements("elements", *node.inputs[0]);
}

void Source::Write(const std::string& name, const Operand& operand) {
  ReadQuads(name, operand);
  recipe_.text.arrays.back().is_written = true;
  Add(kStore, AccessTo(name, operand.info));
}

void Source::AddRowMap(const std::string& name, const Shape& shape) {
  Add(kRowMap, {{"NAME", name}, {"INNER", std::to_string(OuterAxesFor(shape) - 1)}});
}

void Source::AddLanewise(const std::string& name, const TensorInfo& result,
                         const std::vector<TensorInfo>& arguments, const std::string& expression) {
  std::string scalars;
  std::string vectors;
  std::array<std::string, 4> lanes;
  for (size_t index = 0; index < arguments.size(); ++index) {
    const char* comma = index == 0 ? "" : ", ";
    const char letter = "abc"[index];
    scalars += Format("{}{} {}", comma, ScalarOf(arguments[index]), letter);
    vectors += Format("{}{} {}", comma, VectorOf(arguments[index]), letter);
    for (size_t lane = 0; lane < lanes.size(); ++lane) {
      lanes[lane] += Format("{}{}.{}", comma, letter, "xyzw"[lane]);
    }
  }
  recipe_.text.functions +=
      Format("{} {}_lane(TAKE {}) {{ return {}; }}\n", ScalarOf(result), name, scalars,
             expression) +
      Format(
          "{0} {1}(TAKE {2}) {{ return {3}({1}_lane(PASS {4}), {1}_lane(PASS {5}), "
          "{1}_lane(PASS {6}), {1}_lane(PASS {7})); }}\n",
          VectorOf(result), name, vectors, IsFloat(result.type) ? "V4" : "I4", lanes[0], lanes[1],
          lanes[2], lanes[3]);
}

std::string Source::LookUp(const std::vector<int32_t>& entries, const std::string& index) {
  const auto start = static_cast<int32_t>(tables_.size());
  tables_.insert(tables_.end(), entries.begin(), entries.end());
  return Format("tables[{} + {}]", Integer(start), index);
}

Recipe Source::Finish() && {
  if (!tables_.empty()) {
    const auto bytes = std::as_bytes(std::span(tables_));
    const auto make = [copy = std::vector(bytes.begin(), bytes.end())] { return copy; };
    const std::string name(reinterpret_cast<const char*>(bytes.data()), bytes.size());
    AddArray("tables", "int", false, {.resident = Resident{nullptr, name, bytes.size(), make}});
  }
  std::string text;
  std::string_view rest = recipe_.text.functions;
  for (size_t sign = 0; (sign = rest.find('$')) != std::string_view::npos;) {
    text += rest.substr(0, sign);
    const bool is_real = rest[sign + 1] == '$';
    rest.remove_prefix(sign + (is_real ? 2 : 1));
    const std::string name(rest.begin(), std::ranges::find_if_not(rest, IsNameLetter));
    rest.remove_prefix(name.size());
    const int place = recipe_.places.emplace(name, recipe_.places.size()).first->second;
    text += is_real ? Format("AsFloat(PARAMETER({}))", place) : Format("PARAMETER({})", place);
  }
  recipe_.text.functions = text.append(rest);
  recipe_.text.parameter_count = static_cast<int>(recipe_.places.size() + 3) / 4 * 4;
  recipe_.text.group = recipe_.form.group;
  return std::move(recipe_);
}

}  // namespace tenon::gpu
