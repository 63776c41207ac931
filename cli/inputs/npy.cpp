#include "inputs/npy.h"

#include <algorithm>
#include <array>
#include <bit>
#include <charconv>
#include <cstring>
#include <numeric>
#include <optional>

#include "inputs/conversion.h"
#include "reports/text.h"

namespace tenon::cli {
namespace {

constexpr std::string_view kMagic = "\x93NUMPY";
constexpr char kNativeOrder = std::endian::native == std::endian::little ? '<' : '>';

struct TypeCode {
  std::string_view code;
  DataType type;
};

/// NumPy has no bfloat16 of its own, and saves the ml_dtypes package's as two opaque bytes.
constexpr auto kTypeCodes = std::to_array<TypeCode>({
    {"f4", DataType::Float32},
    {"f2", DataType::Float16},
    {"V2", DataType::BFloat16},
    {"f8", DataType::Float64},
    {"i1", DataType::Int8},
    {"u1", DataType::UInt8},
    {"i2", DataType::Int16},
    {"u2", DataType::UInt16},
    {"i4", DataType::Int32},
    {"u4", DataType::UInt32},
    {"i8", DataType::Int64},
    {"u8", DataType::UInt64},
    {"b1", DataType::Bool},
});

/// How it saves that package's narrower types, apart from float8_e5m2, which is "f1". The file does
/// not say which type it was.
constexpr std::string_view kOpaqueByte = "V1";

struct Header {
  std::string_view description;
  bool fortran_order = false;
  Shape shape;
};

/// Reads the Python dictionary that describes the array.
class HeaderParser {
 public:
  explicit HeaderParser(std::string_view text) : text_(text) {}

  Header Parse() {
    std::optional<std::string_view> description;
    std::optional<bool> fortran_order;
    std::optional<Shape> shape;
    Expect("{");
    while (!Accept("}")) {
      const std::string_view key = String();
      Expect(":");
      if (key == "descr") {
        description = Description();
      } else if (key == "fortran_order") {
        fortran_order = Boolean();
      } else if (key == "shape") {
        shape = Tuple();
      } else {
        Damaged();
      }
      Accept(",");
    }
    if (!description || !fortran_order || !shape) {
      Damaged();
    }
    return {*description, *fortran_order, *shape};
  }

 private:
  [[noreturn]] static void Damaged() {
    Fail("the .npy header is damaged; save the array again with numpy.save");
  }

  bool Accept(std::string_view token) {
    text_ = Trim(text_);
    const bool found = text_.starts_with(token);
    text_.remove_prefix(found ? token.size() : 0);
    return found;
  }

  void Expect(std::string_view token) {
    if (!Accept(token)) {
      Damaged();
    }
  }

  std::string_view String() {
    const bool doubled = Accept("\"");
    if (!doubled) {
      Expect("'");
    }
    const size_t end = text_.find(doubled ? '"' : '\'');
    if (end == std::string_view::npos) {
      Damaged();
    }
    const std::string_view value = text_.substr(0, end);
    text_.remove_prefix(end + 1);
    return value;
  }

  std::string_view Description() {
    if (Accept("[")) {
      Fail("the array has named fields; save one field as a plain array of numbers");
    }
    return String();
  }

  bool Boolean() {
    const bool value = Accept("True");
    if (!value) {
      Expect("False");
    }
    return value;
  }

  Shape Tuple() {
    Shape shape;
    Expect("(");
    while (!Accept(")")) {
      int64_t size = 0;
      const auto [end, error] = std::from_chars(text_.data(), text_.data() + text_.size(), size);
      if (error != std::errc() || size < 0) {
        Damaged();
      }
      text_.remove_prefix(end - text_.data());
      shape.Append(size);
      Accept("L");  // Python 2's long integers
      Accept(",");
    }
    return shape;
  }

  std::string_view text_;
};

/// Removes `count` bytes from the front of `bytes` and returns them.
std::string_view Take(std::string_view& bytes, size_t count, std::string_view part) {
  if (bytes.size() < count) {
    Fail("the .npy file is truncated: it has {} of the {} bytes of its {}; save or copy it again",
         bytes.size(), count, part);
  }
  const std::string_view taken = bytes.substr(0, count);
  bytes.remove_prefix(count);
  return taken;
}

Header TakeHeader(std::string_view& bytes) {
  const int version =
      static_cast<uint8_t>(Take(bytes, kMagic.size() + 2, "version")[kMagic.size()]);
  if (version < 1 || version > 3) {
    Fail("version {} of .npy is not supported; save the array as version 1, 2 or 3", version);
  }
  size_t length = 0;
  int shift = 0;
  for (const char byte : Take(bytes, version == 1 ? 2 : 4, "header's length")) {
    length |= size_t{static_cast<uint8_t>(byte)} << shift;
    shift += 8;
  }
  return HeaderParser(Take(bytes, length, "header")).Parse();
}

DataType TypeOf(std::string_view description, DataType expected) {
  const std::string_view code = description.substr(description.find_first_of("<>|=") == 0 ? 1 : 0);
  if (code == kOpaqueByte || code == "f1") {
    const bool suits = code == kOpaqueByte ? IsNarrow(expected) : expected == DataType::Float8E5M2;
    if (!suits) {
      Fail(
          "the array has a one-byte type of ml_dtypes ('{}'), but the input takes {}; convert it "
          "with astype('{}') and save it again",
          description, ToString(expected), ToString(expected));
    }
    return expected;
  }
  const auto* entry = std::ranges::find(kTypeCodes, code, &TypeCode::code);
  if (entry == kTypeCodes.end()) {
    Fail("arrays of type '{}' are not supported; save floats, integers or booleans", description);
  }
  return entry->type;
}

void SwapBytes(const MutableTensorView& tensor) {
  char* bytes = static_cast<char*>(tensor.MutableData());
  const size_t width = SizeOf(tensor.Type());
  const size_t size = tensor.Info().ByteSize();
  for (size_t offset = 0; offset < size; offset += width) {
    std::reverse(bytes + offset, bytes + offset + width);
  }
}

/// Fortran order is the C order of the array with its axes reversed.
Tensor FromFortranOrder(const Tensor& tensor) {
  const Shape& shape = tensor.Info().shape;
  std::vector<int> reversal(shape.Rank());
  std::iota(reversal.rbegin(), reversal.rend(), 0);
  TensorInfo stored{tensor.Info().type};
  for (const int axis : reversal) {
    stored.shape.Append(shape[axis]);
  }
  return Transpose(tensor.WithInfo(stored).View(), reversal);
}

/// All that comes before the values.
std::string EncodeHeader(std::string_view description, const Shape& shape) {
  std::string header = Format("{{'descr': '{}', 'fortran_order': False, 'shape': (", description);
  for (const int64_t size : shape) {
    header += Format("{}, ", size);
  }
  header += ")}";

  // The values start at a multiple of 64 bytes, after the magic, the version and the length.
  constexpr size_t kAlignment = 64;
  const size_t used = kMagic.size() + 4 + header.size() + 1;
  header.append((kAlignment - used % kAlignment) % kAlignment, ' ');
  header += '\n';

  std::string bytes(kMagic);
  bytes += {1, 0, static_cast<char>(header.size() & 0xFF), static_cast<char>(header.size() >> 8)};
  return bytes + header;
}

}  // namespace

bool IsNpy(std::string_view bytes) {
  return bytes.starts_with(kMagic);
}

Tensor DecodeNpy(std::string_view bytes, DataType expected) {
  const Header header = TakeHeader(bytes);
  const TensorInfo info{TypeOf(header.description, expected), header.shape};
  const std::string_view values = Take(bytes, info.ByteSize(), "values");
  if (!bytes.empty()) {
    Fail("the .npy file has {} after its array; save one array in each file",
         Counted(bytes.size(), "byte"));
  }
  Tensor tensor(info);
  std::memcpy(tensor.MutableView().MutableData(), values.data(), values.size());
  if (header.description.starts_with(kNativeOrder == '<' ? '>' : '<')) {
    SwapBytes(tensor.MutableView());
  }
  return header.fortran_order && info.shape.Rank() > 1 ? FromFortranOrder(tensor) : tensor;
}

std::string NpyHeader(const TensorInfo& info) {
  const auto* entry = std::ranges::find(kTypeCodes, info.type, &TypeCode::type);
  const std::string_view code = IsNarrow(info.type) ? kOpaqueByte : entry->code;
  return EncodeHeader(Format("{}{}", SizeOf(info.type) == 1 ? '|' : kNativeOrder, code),
                      info.shape);
}

bool IsOwnNpy(std::string_view bytes) {
  std::string_view values = bytes;
  const Header header = TakeHeader(values);
  return bytes.starts_with(EncodeHeader(header.description, header.shape));
}

}  // namespace tenon::cli
